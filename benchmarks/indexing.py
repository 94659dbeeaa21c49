"""Indexing beside the bare models, a second run beside the first, and a cluster that loses a worker beside one machine.

python benchmarks/indexing.py FOLDER --model tabletop --pictures 200
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from distributed import LocalCluster

import blicket
from blicket.collection.seeing import list_pictures
from blicket.perception.pictures import read_picture

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def sample(source, folder, count):
    """Links to pictures from all over the source."""
    names = [*list_pictures(source).pictures]
    folder.mkdir()
    for number, name in enumerate(names[:: max(1, len(names) // count)][:count]):
        (folder / f"{number:06}{Path(name).suffix}").symlink_to((source / name).resolve())
    return sorted(folder.iterdir())


def bare(perception, images):
    """Decoded pictures, full batches of crops, and nothing stored. On a CPU, the detectors gain nothing by batches."""
    boxes = [[thing.box for thing in perception._detect(image)] for image in images]
    perception.encoder().encode_pictures(zip(images, boxes, strict=True))


def throughput(reasoner, folder, files):
    reasoner.see(files[0])  # loads the networks, for both sides
    images = [*map(read_picture, files)]
    halves = images[::2], images[1::2]  # one before and one after, in case the machine's speed drifts
    before = seconds(bare, reasoner._state.perception(), halves[0])
    indexing = seconds(reasoner.index, folder)
    models = before + seconds(bare, reasoner._state.perception(), halves[1])
    print(f"bare models: {len(files) / models:.2f} pictures a second")
    print(f"indexing: {len(files) / indexing:.2f} pictures a second, {models / indexing:.1%} of the bare models'")
    print(f"a second call: {seconds(reasoner.index, folder) / indexing:.2%} of the first one's time")


def second_run(kb, folder):
    command = [sys.executable, "-m", "blicket", "index", folder, "--kb", kb]
    first, second = (seconds(partial(subprocess.run, command, check=True, capture_output=True)) for _ in range(2))
    print(f"the command, with its start: {first:.1f} s, and then {second:.2f} s, which is {second / first:.2%}")


def on_a_cluster(reasoner, folder, local):
    def kill(done, total):
        if done >= total // 3:
            workers[0].kill()

    with LocalCluster(n_workers=0, processes=False, protocol="tcp://", **LOOPBACK) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
        alone = os.environ | {"OMP_NUM_THREADS": "1"}
        workers = [subprocess.Popen(command, env=alone, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, 120)
            reasoner.index(folder, scheduler=cluster.scheduler_address, progress=kill)
            assert workers[0].wait(10) < 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    ours, theirs = (dict(one._store.index(folder).scenes()) for one in (local, reasoner))
    pairs = [(ours[name], scene) for name, scene in theirs.items() if len(scene) == len(ours[name])]
    boxes = max(np.abs(np.subtract(one.boxes, other.boxes)).max(initial=0) for one, other in pairs)
    features = max(np.abs(one.features - other.features).max(initial=0) for one, other in pairs)
    print(f"two workers, one killed: {len(pairs)} of {len(ours)} pictures have as many objects as on one machine")
    print(f"the largest differences: {boxes:.2g} pixels in a box, and {features:.2g} in a feature")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="tabletop")
    parser.add_argument("--pictures", type=int, default=200)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        folder, kbs = Path(home) / "pictures", [Path(home) / f"{name}.kb" for name in ("local", "command", "cluster")]
        files = sample(given.folder, folder, given.pictures)
        print(f"{len(files)} pictures, {given.model}, {torch.get_num_threads()} threads")
        blicket.Reasoner.open(kbs[1], given.model).close()
        with blicket.Reasoner.open(kbs[0], given.model) as local, blicket.Reasoner.open(kbs[2], given.model) as remote:
            throughput(local, folder, files)
            second_run(kbs[1], folder)
            on_a_cluster(remote, folder, local)
