import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import blicket
from blicket.research.rendering import render_data_set
from tests.drawings import draw_things

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # before anything imports Triton

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="the torch device on which the tests run")


def pytest_configure(config):
    config.addinivalue_line("markers", "cpu: an engine test that stays on the CPU, whatever --device says")
    if torch.cuda.is_available():  # which a reasoner would otherwise take
        os.environ["BLICKET_DEVICE"] = config.getoption("--device")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Opening a file with an earlier model leaves a marker there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("BLICKET_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("needs the CUB, CLEVR and GQA samples: set BLICKET_DATA to their folder")
    return folder


@pytest.fixture
def kb(tmp_path):
    return tmp_path / "test.kb"


@pytest.fixture
def reasoner(kb):
    with blicket.Reasoner.open(kb) as reasoner:
        yield reasoner


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """`drawn("wug", "dax", seed=1)` is the scene of a drawing of those things, from left to right."""
    with blicket.Reasoner.open(tmp_path_factory.mktemp("drawn") / "drawn.kb") as reasoner:
        scenes = {}

        def scene(*things, seed=0):
            if (things, seed) not in scenes:
                scenes[things, seed] = reasoner.see(*draw_things(things, seed))
            return scenes[things, seed]

        yield scene


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """A folder of two pictures in CLEVR's layout."""
    folder = tmp_path_factory.mktemp("rendered")
    render_data_set(folder, "clevr", 2, 10, seed=3)
    return folder
