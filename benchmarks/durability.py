"""Kills at random moments, a disk that fills up, and four writers at once. It exits with 1 if anything is lost.

    python benchmarks/durability.py [--kills 200] [--steps 40] [--disk FOLDER]

The workers are forked from a warm process and use a tiny model, so that they spend their time on the knowledge base.
A kill shows what survives a process. Against a power cut there is only SQLite's syncing, which this cannot try.
"""

import argparse
import itertools
import json
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

import blicket
from blicket.engine.scene import PictureScene
from blicket.models.folder import ModelFolder

MODEL = "photos"
FOLDER = ModelFolder.read(MODEL)
FINGERPRINT, FEATURES = FOLDER.settings["features"], len(safetensors.numpy.load(FOLDER.heads)["projection.mean"])
SHOTS, CLASSES, WRITERS, KILLS_A_FILE = 3, 100, 4, 10
SMALL_DISK = 50_000_000  # bytes
FULL = 3  # a worker's exit status


def scene(seed):
    features = np.random.default_rng(seed).standard_normal((1, FEATURES), np.float32)
    return PictureScene(((0.0, 0.0, 9.0, 9.0),), 0, features, FINGERPRINT, (b"",), str(seed), (9, 9))


def is_import(step):
    return step % 3 == 2


def take(reasoner, step, home):
    """Every word that a step brings starts with its number."""
    if is_import(step):
        file = home / f"{step}.nt"
        link = "<urn:x:/s{0}x{1}> <http://www.w3.org/2000/01/rdf-schema#subClassOf> <urn:x:/s{0}x{2}> .\n"
        file.write_text("".join(link.format(step, child, child // 4) for child in range(1, CLASSES)))
        reasoner.import_ontology(file)
    else:
        scenes = [scene([step, shot]) for shot in range(SHOTS)]
        reasoner.teach(f"This is a s{step}xwug. It is a kind of s{step}xbird.", *scenes)


def work(kb, steps, home, tell):
    with blicket.Reasoner.open(kb, MODEL) as reasoner:
        for step in steps:
            take(reasoner, step, home)
            tell(step)


class Worker:
    """A process that tells each step that was acknowledged to it."""

    def __init__(self, job):
        reading, writing = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                job(lambda step: os.write(writing, b"%d\n" % step))
                os._exit(0)
            except BaseException as error:
                if "disk is full" in str(error):
                    os._exit(FULL)
                traceback.print_exc()
                os._exit(1)
        os.close(writing)
        self._told = os.fdopen(reading)

    def first(self):
        return int(self._told.readline())

    def kill(self, after):
        time.sleep(after)
        os.kill(self._pid, signal.SIGKILL)
        return self.finish(0, -signal.SIGKILL)

    def finish(self, *statuses):
        with self._told:
            steps = [*map(int, self._told)]
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        assert status in statuses, f"A worker ended with {status}."
        return steps


def audit(kb, acknowledged):
    """Counts of what went wrong."""
    with blicket.Reasoner.open(kb, MODEL) as reasoner, reasoner._state.knowledge.transaction():  # all of one moment
        concepts, events, problems = reasoner.concepts(), reasoner.history(), reasoner.check()
    found = {}
    for concept in (concept for concept in concepts if concept.name not in FOLDER.words):
        step = int(concept.name[1:].partition("x")[0])
        found[step] = found.get(step, 0) + np.array([1, len(concept.parents), concept.examples, concept.grounded])
    whole = {True: [CLASSES, CLASSES - 1, 0, 0], False: [2, 1, SHOTS, 1]}
    halves = sum(counts.tolist() != whole[is_import(step)] for step, counts in found.items())
    halves += abs(len(events) - 1 - len(found))
    return Counter(lost=len({*acknowledged} - {*found}), half_done=halves, problems=len(problems))


def kills(home, count, seconds):
    """`seconds` is how long a round of lessons and an import takes."""
    tally, steps = Counter(), []
    for number in range(count):
        kb = home / f"killed-{number // KILLS_A_FILE}.kb"
        steps = steps if kb.exists() else []
        worker = Worker(partial(work, kb, itertools.count(10**7 * number), home))
        new = [worker.first(), *worker.kill(random.uniform(0, seconds))]
        journal = Path(f"{kb}-journal")  # its header is filled in just before the file itself is written
        header = journal.read_bytes()[:8] if journal.exists() else None
        tally.update(kills=1, acknowledged=len(new), while_writing=header is not None, in_a_commit=any(header or b""))
        steps += new
        tally.update(audit(kb, steps))
    return tally


def kills_of_init(home, count, seconds):
    tally = Counter()
    for number in range(count):
        kb = home / f"new-{number}.kb"
        worker = Worker(lambda tell, kb=kb: (tell(0), blicket.Reasoner.open(kb, MODEL)))
        worker.first(), worker.kill(random.uniform(0, seconds))
        work(kb, [0], home, int)
        tally.update(audit(kb, [0]), kills=1)
    return tally


def full_disk(kb, home, room=None):
    """With `room`, a limit on the size of files stands in for the disk. Afterwards there is room again."""

    def job(tell):
        if room:
            resource.setrlimit(resource.RLIMIT_FSIZE, (kb.stat().st_size + room,) * 2)
        work(kb, itertools.count(1), home, tell)

    work(kb, [0], home, int)
    steps = [0, *Worker(job).finish(FULL)]
    tally = audit(kb, steps)
    if room:
        work(kb, [30_000], home, int)
        tally.update(audit(kb, [*steps, 30_000]))
    tally.update(times=1, acknowledged=len(steps))
    return tally


def writers(home, count):
    """They make the file together, and it is read all the while."""
    kb = home / "shared.kb"
    shares = [range(count * number, count * (number + 1)) for number in range(WRITERS)]
    workers = [Worker(partial(work, kb, share, home)) for share in shares]
    tally, steps = Counter(), []
    for worker in workers:
        steps.append(worker.first())
        tally.update(audit(kb, steps))
    steps += [step for worker in workers for step in worker.finish(0)]
    tally.update(audit(kb, range(count * WRITERS)), acknowledged=len(steps))
    return tally


def timed(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def measure(home, options):
    work(home / "warm.kb", range(3), home, int)
    a_round = timed(work, home / "warm.kb", range(3, 6), home, int)
    an_init = timed(work, home / "blank.kb", [], home, int)
    few, full = max(2, options.kills // 10), Counter()
    for number in range(few):
        full.update(full_disk(home / f"full-{number}.kb", home, random.randrange(1, 200_000)))
    results = {
        "kills": kills(home, options.kills, 2 * a_round),
        "kills of init": kills_of_init(home, few, 1.5 * an_init),
        "full disk": full,
        "four writers": writers(home, options.steps),
    }
    if options.disk:
        with tempfile.TemporaryDirectory(dir=options.disk) as small:
            results["real full disk"] = full_disk(Path(small) / "full.kb", home)
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--steps", type=int, default=40, help="for each of the four writers")
    parser.add_argument("--disk", type=Path, help="a folder on a small disk, which will be filled up")
    options = parser.parse_args()
    if options.disk and shutil.disk_usage(options.disk).free > SMALL_DISK:
        parser.error(f"--disk is for one with at most {SMALL_DISK:,} bytes free")
    torch.set_num_threads(1)  # a pool of threads does not survive a fork
    os.environ["BLICKET_DEVICE"] = "cpu"  # nor does CUDA
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # nor does CUDA
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        results = measure(Path(folder), options)
    print(json.dumps(results, indent=2))
    sys.exit(any(tally[fault] for tally in results.values() for fault in ("lost", "half_done", "problems")))
