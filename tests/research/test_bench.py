"""What the benchmarks report. No test here depends on a speed."""

from PIL import Image

from blicket.cli.output import report_text
from blicket.research import bench, sweeps

SETUP = bench.Setup(*bench.load_workload())


def test_the_timed_runs_give_the_same_answers():
    batch = bench.Batch(SETUP.resized(50))
    assert batch.forward() == batch.cold() == batch.singly() == batch.answers
    batch.training()
    assert all(tensor.grad.any() for tensor in (batch.objects, batch.pairs, *batch.executor.parameters()))


def test_a_sweep_varies_each_thing_and_is_drawn(monkeypatch, tmp_path):
    monkeypatch.setattr(bench, "MIN_SECONDS", 0)
    found = sweeps.sweep(SETUP.resized(1))
    assert [row["measure"] for row in found["measure"]] == ["box", "hyperplane", "hypercone", "halfspace"]
    assert [row["batch"] for row in found["batch"]] == [1, 10]
    assert all(row["forward_programs_per_second"] > 0 for rows in found.values() for row in rows)
    assert report_text(found).splitlines()[2].split()[0] == "box"
    sweeps.plot(found, tmp_path / "speed.png")
    assert Image.open(tmp_path / "speed.png").size == (1200, 650)


def test_a_stream_answers_just_as_many_as_asked():
    assert bench.stream(SETUP.resized(40), 100)["programs"] == 100
