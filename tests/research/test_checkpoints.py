import pytest
import torch
from torch import nn

from blicket import BlicketError
from blicket.research import checkpoints
from blicket.research.checkpoints import Checkpoint


@pytest.fixture(autouse=True)
def saving_every_step(monkeypatch):
    monkeypatch.setattr(checkpoints, "SAVE_EVERY", 0)


def train(folder, seed=0, data="a", stop_at=None):
    """The weights, and the steps that this call ran."""
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, total_steps=8)
    ran = []
    with Checkpoint(folder / "run", {"data": (data,)}, model=model, optimiser=optimiser, schedule=schedule) as run:
        for step, random in run.steps(8, seed, "Training"):
            optimiser.zero_grad()
            model(torch.tensor(random.normal(size=(4, 3))).float()).square().mean().backward()
            optimiser.step()
            if step == stop_at:
                raise KeyboardInterrupt
            schedule.step()
            ran.append(step)
    return torch.cat([value.flatten() for value in model.state_dict().values()]), ran


def test_an_interrupted_run_ends_as_an_unbroken_one(tmp_path):
    unbroken, _ = train(tmp_path)
    for stop in (2, 5):
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path, stop_at=stop)
    resumed, ran = train(tmp_path)
    assert ran == [5, 6, 7]
    assert torch.equal(resumed, unbroken)
    assert not any(tmp_path.iterdir())
    assert not torch.equal(train(tmp_path, seed=1)[0], unbroken)


def test_another_runs_checkpoint_is_refused_and_kept(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=3)
    with pytest.raises(BlicketError, match="differs in: data, seed"):
        train(tmp_path, seed=1, data="b")
    assert train(tmp_path)[1][0] == 3


def test_an_interrupted_save_leaves_the_one_before(tmp_path, monkeypatch):
    def half_a_save(state, file):
        file.write(b"PK")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop_at=3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch, "save", half_a_save)
        train(tmp_path)
    assert train(tmp_path)[1][0] == 3


@pytest.mark.parametrize("content", [b"", b"no checkpoint", b"PK\x03\x04"])
def test_a_damaged_checkpoint(tmp_path, content):
    (tmp_path / "run").write_bytes(content)
    with pytest.raises(BlicketError, match="Delete it to start again"):
        train(tmp_path)
