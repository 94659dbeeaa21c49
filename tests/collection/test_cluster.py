"""On a real cluster, which listens on loopback alone."""

import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from distributed import Future, LocalCluster, get_worker
from PIL import Image, ImageOps

import blicket
from blicket import BlicketError
from blicket.cli.demo import PICTURES
from blicket.collection import cluster as remote
from blicket.collection import seeing
from blicket.perception import Detection

ANY_PORT = "127.0.0.1:0"
POISON = (13, 13)
running = {}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """It has no workers yet. Those that `scale` adds run in this process, and so share its networks."""
    monkeypatch.setattr(seeing, "BATCH_PICTURES", 2)
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 600)
    monkeypatch.setattr(remote, "NO_WORKER_SECONDS", 600)
    with LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=ANY_PORT,
        scheduler_kwargs={"dashboard": False, "worker_ttl": "1h"},
        memory_limit=0,
        local_directory=tmp_path / "dask",
    ) as cluster:
        monkeypatch.setitem(running, "cluster", cluster)
        yield cluster


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pictures").mkdir()
    Image.new("RGB", (20, 20)).save(tmp_path / "pictures/a.png")
    return tmp_path / "pictures"


def indexed(kb, folder, **options):
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        return reasoner.index(folder, **options), dict(reasoner._store.index(folder).scenes())


def test_two_workers_of_which_one_is_killed_agree_with_one_machine(cluster, tmp_path):
    folder = shutil.copytree(PICTURES, tmp_path / "table")
    for name in ("color.png", "shape.png"):
        ImageOps.mirror(Image.open(folder / name)).save(folder / f"mirrored {name}")
    (folder / "cut.png").write_bytes((folder / "shape.png").read_bytes()[:500])
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--host", "127.0.0.1"]
    command += ["--no-nanny", "--no-dashboard", "--dashboard-address", ANY_PORT, "--nthreads", "1"]
    victim = subprocess.Popen([*command, "--memory-limit", "0", "--local-directory", tmp_path / "victim"])

    def kill(done, total):
        """It has made the first batch, holds the second and the model, and there is a third to come."""
        if done == 2:
            cluster.scale(1)
            cluster.wait_for_workers(2)
            victim.kill()

    try:
        report, scenes = indexed(tmp_path / "remote.kb", folder, scheduler=cluster.scheduler_address, progress=kill)
        assert victim.wait(600) < 0
    finally:
        victim.kill()
    local_report, local = indexed(tmp_path / "local.kb", folder)
    assert (report, scenes.keys(), len(report.broken)) == (local_report, local.keys(), 1)
    for name, scene in scenes.items():
        assert (scene.prominent, scene.picture_hash) == (local[name].prominent, local[name].picture_hash)
        np.testing.assert_allclose(scene.boxes, local[name].boxes, atol=0.01)
        np.testing.assert_allclose(scene.features, local[name].features, rtol=2e-3, atol=2e-3)


def deadly(image):
    """To the scheduler, the worker that gets a picture of one size dies of it."""
    if image.size == POISON:
        cluster = running["cluster"]
        cluster.sync(cluster.scheduler.remove_worker, get_worker().address, stimulus_id="died", asynchronous=False)
    return [Detection((0, 0, 9, 9))]


def test_a_picture_that_kills_workers_is_listed_and_the_others_are_indexed(cluster, kb, folder):
    Image.new("RGB", POISON).save(folder / "b.png")
    Image.new("RGB", (30, 30)).save(folder / "c.png")
    cluster.scheduler.allowed_failures = 0
    cluster.scale(4)  # two will die
    with blicket.Reasoner.open(kb, detector=deadly) as reasoner:
        report = reasoner.index(folder, scheduler=cluster.scheduler_address)
    assert (report.pictures, [file.path for file in report.broken]) == (2, [str(folder / "b.png")])
    assert "died" in report.broken[0].reason


def test_a_cluster_without_workers_is_not_waited_for_without_end(cluster, reasoner, folder, monkeypatch):
    monkeypatch.setattr(remote, "NO_WORKER_SECONDS", 0)
    with pytest.raises(BlicketError, match="no worker"):
        reasoner.index(folder, scheduler=cluster.scheduler_address)


def test_nor_is_one_whose_last_worker_dies_as_its_result_is_fetched(cluster, perceiver, folder, monkeypatch):
    def fetch_too_late(future, *arguments):
        monkeypatch.setattr(remote, "NO_WORKER_SECONDS", 0)
        for worker in [*cluster.scheduler.workers]:
            cluster.sync(cluster.scheduler.remove_worker, worker, stimulus_id="died")
        return fetch(future, *arguments)

    fetch = Future.result
    monkeypatch.setattr(Future, "result", fetch_too_late)
    monkeypatch.setattr(remote, "FETCH_SECONDS", 0.2)
    cluster.scale(1)
    with pytest.raises(BlicketError, match="no worker"):
        perceiver.index(folder, scheduler=cluster.scheduler_address)


def test_a_scheduler_that_cannot_be_reached(reasoner, folder, monkeypatch):
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(BlicketError, match="Cannot reach a Dask scheduler"):
            reasoner.index(folder, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(BlicketError, match=r"blicket\[dask\]"):
            reasoner.index(folder, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
