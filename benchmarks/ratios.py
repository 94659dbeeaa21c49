"""The executor beside a baseline, in one run: `python benchmarks/ratios.py [FOLDER]`.

FOLDER holds yardstick.py, a one-question-at-a-time torch interpreter, and data/clevr. Without it, the reference
interpreter and random programs stand in. The operations beyond FALCON's are always set against the reference
interpreter. All rows take turns, and each figure is a median.
"""

import json
import runpy
import statistics
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from device import other_operations

from blicket.engine.clevr import CLEVR_KINDS
from blicket.engine.measures import MEASURES
from blicket.research.bench import Batch, Setup, load_workload, stream, timings, training_megabytes

ROUNDS = 5


def speed(run, programs):
    return programs / timings(run, repeats=1)[0][0]


def yardstick(folder):
    """The workload, and functions that measure the baseline's forward and training speeds on it."""
    files = [folder / f"data/clevr/{part}/CLEVR_val_{part}.json" for part in ("questions", "scenes")]
    questions, scenes = (json.loads(file.read_text())[file.parent.name] for file in files)
    measure = runpy.run_path(str(folder / "yardstick.py"))["programs_per_second"]
    records = {scene["image_filename"]: scene for scene in scenes}
    return Setup(*load_workload(*files)), *(partial(measure, questions, records, CLEVR_KINDS, t) for t in (False, True))


def reference():
    setup = Setup(*load_workload())
    batch = Batch(replace(setup, backend="reference").resized(400))
    return setup, *(partial(speed, run, len(batch.tape)) for run in (batch.forward, batch.training))


def main():
    setup, forward, training = yardstick(Path(sys.argv[1])) if sys.argv[1:] else reference()
    count, tenfold = len(setup.programs), setup.resized(10 * len(setup.programs))
    batches = {measure: Batch(replace(setup, measure=measure)) for measure in MEASURES}
    box, threaded, large = batches["box"], Batch(replace(setup, threads=2)), Batch(tenfold)

    rows = {  # how to measure it, and what it is set against
        "baseline, forward": (forward, "baseline, forward"),
        "baseline, training": (training, "baseline, training"),
    }
    for kind in ("forward", "training"):
        for measure, batch in batches.items():
            rows[f"{measure}, {kind}"] = partial(speed, getattr(batch, kind), count), f"baseline, {kind}"
            if batch is box:
                rows[f"two threads, {kind}"] = partial(speed, getattr(threaded, kind), count), f"box, {kind}"
                rows[f"tenfold batch, {kind}"] = partial(speed, getattr(large, kind), 10 * count), f"box, {kind}"
    rows["box, with compilation"] = partial(speed, box.cold, count), "baseline, forward"
    rows["box, one question at a time"] = partial(speed, box.singly, len(box.questions)), "baseline, forward"
    dense = Batch(replace(setup, factored=False))  # as the baseline has its pairs
    for kind in ("forward", "training"):
        rows[f"unfactored, {kind}"] = partial(speed, getattr(dense, kind), count), f"baseline, {kind}"
    rows["unfactored, with compilation"] = partial(speed, dense.cold, count), "baseline, forward"
    rows["unfactored, one question at a time"] = partial(speed, dense.singly, len(dense.questions)), "baseline, forward"
    others = other_operations(setup)
    others = Batch(others), Batch(replace(others, backend="reference"))
    for kind in ("forward", "training"):
        fused, oracle = (partial(speed, getattr(batch, kind), len(batch.tape)) for batch in others)
        rows[f"others by the reference, {kind}"] = oracle, f"others by the reference, {kind}"
        rows[f"other operations, {kind}"] = fused, f"others by the reference, {kind}"

    rounds = [{name: measure() for name, (measure, _) in rows.items()} for _ in range(ROUNDS)]
    median = {name: statistics.median(speeds[name] for speeds in rounds) for name in rows}
    for name, (_, other) in rows.items():
        print(f"{name:34} {median[name]:10,.0f} programs a second {median[name] / median[other]:8.2f} times {other}")
    print(f"memory of training: {training_megabytes(setup)} MB; of the tenfold batch: {training_megabytes(tenfold)} MB")
    print(f"streaming: {stream(setup, 1_000_000)}")


if __name__ == "__main__":
    main()
