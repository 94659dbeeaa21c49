"""`blicket bench --sweep`: throughput as one thing varies at a time, and a plot of it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Any

from blicket.common.display import progress
from blicket.engine.backends import BACKENDS
from blicket.engine.measures import MEASURES
from blicket.errors import BlicketError
from blicket.research.bench import Batch, Setup, best_seconds, training_megabytes
from blicket.research.datasets.synthetic import random_question

Sweeps = dict[str, list[dict[str, Any]]]
SPEEDS = {"forward_programs_per_second": "forward", "training_programs_per_second": "forward and backward"}
AXES = {
    "measure": "Measure",
    "backend": "Back end",
    "threads": "Threads",
    "batch": "Programs in a batch",
    "objects": "Objects in a scene",
    "depth": "Relations and set operations, nested",
}
PLOT_FORMATS = (".png", ".svg", ".pdf")


def variations(setup: Setup) -> Iterator[tuple[str, str | int, Setup]]:
    """Yield (axis, value, setup) for each point of the sweep. Slow setups get fewer programs."""
    count, draw = len(setup.programs), Random(0)
    for measure in MEASURES:
        yield "measure", measure, replace(setup, measure=measure)
    for backend in BACKENDS:
        kept = min(count, 250) if backend == "reference" else count
        yield "backend", backend, replace(setup, backend=backend).resized(kept)
    for threads in (2**power for power in range(min(os.cpu_count() or 1, 16).bit_length())):
        yield "threads", threads, replace(setup, threads=threads)
    for batch in sorted({1, *(count // part for part in (100, 10, 1)), 10 * count} - {0}):
        yield "batch", batch, setup.resized(batch)
    for size in (3, 10, 30, 100, 1000):
        programs = setup.programs[: max(1, 10 * count // size)]
        yield "objects", size, replace(setup, programs=programs, sizes=[size] * len(programs))
    for hops in (0, 1, 2, 4, 8, 16):
        yield "depth", hops, replace(setup, programs=[random_question(draw, hops) for _ in range(count)])


def sweep(setup: Setup) -> Sweeps:
    sweeps: Sweeps = {axis: [] for axis in AXES}
    for axis, value, varied in progress(list(variations(setup)), "Measuring"):
        batch = Batch(varied)
        speeds = (round(len(batch.tape) / seconds) for seconds in best_seconds(batch.forward, batch.training))
        memory = {"peak_memory_megabytes": training_megabytes(varied)} if axis == "batch" else {}
        sweeps[axis].append({axis: value, **dict(zip(SPEEDS, speeds, strict=True)), **memory})
    return sweeps


def check_plot(path: Path) -> None:
    """Fail before the measurements, which take minutes, if the plot could not be written."""
    if not find_spec("matplotlib"):
        raise BlicketError("A plot needs matplotlib: pip install matplotlib")
    if path.suffix.lower() not in PLOT_FORMATS or not path.parent.is_dir() or path.is_dir():
        raise BlicketError(f"{path} must be a file in a folder that exists, and end in {', '.join(PLOT_FORMATS)}.")


def plot(sweeps: Sweeps, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 6.5), layout="constrained")
    for panel, (axis, rows) in zip(figure.subplots(2, 3, sharey=True).flat, sweeps.items(), strict=True):
        ticks, style = [str(row[axis]) for row in rows], "o" if isinstance(rows[0][axis], str) else "o-"
        for speed, label in SPEEDS.items():
            panel.plot(ticks, [row[speed] for row in rows], style, label=label)
        panel.set(xlabel=AXES[axis], yscale="log", xmargin=0.15)
        panel.grid(axis="y", alpha=0.3)
    figure.supylabel("Programs a second")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path)
