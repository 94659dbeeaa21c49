"""The engine on a device: `python benchmarks/device.py --out gpu.json`. It needs no network and no data.

It runs the engine's tests there, then times the public `Executor` beside the CPU's kernels and the torch back end.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import torch
from reasoning import TASKS, check_agreement, milliseconds
from torch.profiler import ProfilerActivity, profile

from blicket import BlicketError, Program
from blicket.common.devices import find_device
from blicket.engine.measures import MEASURES
from blicket.research.bench import Batch, Setup, load_workload, timings

REPEATS = 5
CHECKED = 2500  # programs that the reference interpreter runs too
RED, CUBES = "Filter(Scene(), red)", "Filter(Scene(), cube)"
OTHER_OPERATIONS = [
    f"Count(Exclude(RelateAny({RED}, left), {CUBES}))",
    f"Query(Extreme({CUBES}, left), color)",
    f"Exist(Filter(Side({CUBES}, behind), red))",
    f"Query(Nearest({CUBES}, {RED}), size)",
    f"Query(Middle({CUBES}), material)",
    f"Count(Between({RED}))",
    f"AtLeast(CountValues({CUBES}, color), 2)",
    f"Difference(Count({RED}), Count({CUBES}))",
    f"Or(Not(Exist({RED})), Equals(Count({CUBES}), 1))",
    f"Shared({RED}, shape)",
    f"MostCommon({CUBES}, color)",
    f"Choose(Option(Exist({RED}), red), Option(Exist({CUBES}), cube))",
]


def run_tests(device):
    with tempfile.TemporaryDirectory() as folder:
        report, workers = Path(folder) / "report.xml", min(os.cpu_count() or 1, 16)
        options = [f"--device={device}", "-m=not cpu", f"--numprocesses={workers}", f"--junitxml={report}"]
        options += ["-q", "-p", "no:benchmark"]
        command, environment = [sys.executable, "-m", "pytest", "tests/engine"], os.environ | {"OMP_NUM_THREADS": "1"}
        status = subprocess.run([*command, *options], cwd=Path(__file__).parents[1], env=environment).returncode
        suite = ElementTree.parse(report).find("testsuite").attrib if report.exists() else {}
    counts = {name: int(suite.get(name, 0)) for name in ("tests", "failures", "errors", "skipped")}
    return {"passed": status == 0, **counts}


def median_seconds(*runs):
    return [*map(statistics.median, timings(*runs, repeats=REPEATS))]


def speeds(batch):
    """Programs a second."""
    seconds = median_seconds(batch.forward, batch.training)
    return {name: round(len(batch.tape) / each) for name, each in zip(("forward", "training"), seconds, strict=True)}


def beside_baselines(setup):
    """The device's own back end, then each baseline with how many times faster that is."""
    batch = Batch(setup)
    rows = {"device": speeds(batch)}
    batch.executor.backend = "torch"
    rows["device, torch back end"] = speeds(batch)
    batch = Batch(replace(setup, device="cpu"))
    for threads in sorted({1, os.cpu_count() or 1}):
        batch.setup = replace(batch.setup, threads=threads)
        rows[f"cpu, {threads} threads"] = speeds(batch)
    for row in [*rows.values()][1:]:
        row |= {f"{name}, times slower": round(rows["device"][name] / row[name], 1) for name in [*row]}
    return rows


def exact_reasoning(name, batch, device):
    """Milliseconds for a training step of one of reasoning.py's tasks."""
    task, on_cpu = (TASKS[name](batch, each) for each in (device, "cpu"))
    steps = {"device": task.step(), "device, torch back end": task.step("torch")}
    check_agreement(task, steps["device"])
    steps |= {f"device, by hand in {baseline}": step for baseline, step in task.baseline_steps().items()}
    times = milliseconds(steps, REPEATS)
    for threads in sorted({1, os.cpu_count() or 1}):
        torch.set_num_threads(threads)
        times |= milliseconds({f"cpu, {threads} threads": on_cpu.step()}, REPEATS)
    return {
        row: {"milliseconds": round(each, 3), "times slower": round(each / times["device"], 2)}
        for row, each in times.items()
    }


def latency(setup):
    """Microseconds for one question alone, with its compilation."""
    setups = {"device": setup, "device, torch back end": replace(setup, backend="torch")}
    batches = {name: Batch(each.resized(50)) for name, each in (setups | {"cpu": replace(setup, device="cpu")}).items()}
    return {name: round(1e6 * median_seconds(batch.singly)[0] / 50) for name, batch in batches.items()}


def agreement(batch):
    """The whole batch runs. Its first programs' answers, probabilities and gradients are set against the oracle's."""
    count = min(CHECKED, len(batch.tape))
    oracle = Batch(replace(batch.setup.resized(count), backend="reference", device="cpu"))
    oracle.executor.load_state_dict(batch.executor.state_dict())
    rows = len(oracle.objects)
    oracle.objects.data, oracle.pairs.data = batch.objects[:rows].detach().cpu(), batch.pairs[:rows].detach().cpu()
    oracle.answers, probabilities = batch.answers[:count], []
    for each in batch, oracle:
        with each.mode(training=False):
            result = each.executor(each.tape, each.objects, each.pairs)
            probabilities.append(torch.cat([*map(result.distribution, range(count))]).cpu())
        each.training()
    found, expected = (
        len(each.tape) * torch.cat([each.objects.grad[:rows, None], each.pairs.grad[:rows]], 1).cpu()
        for each in (batch, oracle)
    )
    return {
        "programs": count,
        "same answers": sum(a == b for a, b in zip(result.values(), oracle.answers, strict=True)),
        "largest error of a probability": (probabilities[0] - probabilities[1]).abs().max().item(),
        "relative error of the gradients": ((found - expected).norm() / expected.norm()).item(),
    }


def bandwidth(device):
    """Bytes read and written a second by a large copy: the most that the memory gives."""
    source = torch.rand(2**28, device=device)
    target = torch.empty_like(source)

    def copy():
        for _ in range(10):
            target.copy_(source)
        torch.cuda.synchronize(device)

    return 20 * source.nbytes / median_seconds(copy)[0]


def profiled(batch, run, passes, limit):
    """Where a call's time goes. It must move the embeddings `passes` times."""
    (seconds,), least_bytes = median_seconds(run), passes * (batch.objects.nbytes + batch.pairs.nbytes)
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        for _ in range(REPEATS):
            run()
    events, parts = [event for event in profiler.events() if event.device_type.name == "CUDA"], Counter()
    for event in events:
        ours = event.name in ("score", "walk", "choose", "score_backward")
        part = (
            event.name if ours else "transfers" if "HtoD" in event.name or "DtoH" in event.name else "torch's kernels"
        )
        parts[part] += event.device_time / REPEATS / 1e3
    busy = parts.total() / 1e3
    return {
        "launches and transfers": round(len(events) / REPEATS),
        "milliseconds": {name: round(each, 3) for name, each in parts.items()}
        | {"whole call": round(1e3 * seconds, 3)},
        "share of the bandwidth": round(least_bytes / seconds / limit, 3),
        "share of the bandwidth, while the device works": round(least_bytes / busy / limit, 3),
    }


def on_cuda(setup):
    batch, limit = Batch(setup), bandwidth(setup.device)
    return {
        "name": torch.cuda.get_device_name(setup.device),
        "triton": version("triton"),
        "bandwidth, GB a second": round(limit / 1e9),
        "forward": profiled(batch, batch.forward, 1, limit),
        "training": profiled(batch, batch.training, 3, limit),  # read, read again, and their gradients written
    }


def other_operations(setup):
    """The same scenes, with programs of the operations beyond FALCON's."""
    programs = [*map(Program.parse, OTHER_OPERATIONS)] * len(setup.sizes)
    return replace(setup, programs=programs[: len(setup.sizes)])


def measurements(small, count):
    """Each one's name and the function that makes it."""
    full, medium = small.resized(count), small.resized(max(count // 10, 1))
    others = other_operations(small)
    crowds = replace(small, sizes=[300] * len(small.sizes)).resized(max(count // 2500, 1))
    yield "against the oracle", lambda: agreement(Batch(full))
    yield f"{count} programs", partial(beside_baselines, full)
    if torch.device(small.device).type == "cuda":
        yield "profile", partial(on_cuda, full)
    for size in 64, 2500:
        yield f"{size} programs", partial(beside_baselines, small.resized(size))
    yield "microseconds for one question", partial(latency, small)
    yield f"{len(crowds.sizes)} programs on 300 objects each", partial(beside_baselines, crowds)
    yield f"{len(medium.sizes)} of the other operations", partial(beside_baselines, others.resized(len(medium.sizes)))
    for measure in [*MEASURES][1:]:
        yield f"{len(medium.sizes)} programs, {measure}", partial(beside_baselines, replace(medium, measure=measure))
    for name, batch in product(("sum2", "sum15", "grid"), (64, max(count // 4, 1))):
        yield f"{name}, batch of {batch}", partial(exact_reasoning, name, batch, small.device)
    yield "sum1024, batch of 64", partial(exact_reasoning, "sum1024", 64, small.device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--out", type=Path, default=Path("device.json"), help="the JSON file to write")
    parser.add_argument("--programs", type=int, default=100_000, help="in the largest batch, on the device")
    parser.add_argument("--questions", type=Path, help="a CLEVR questions file, in place of random programs")
    parser.add_argument("--scenes", type=Path, help="the CLEVR scenes file that goes with it")
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args()
    try:
        device = str(find_device(options.device))
        setup = Setup(*load_workload(options.questions, options.scenes), device=device)
    except BlicketError as error:
        parser.error(str(error))

    report = {"device": device, "torch": torch.__version__, "programs": "CLEVR's" if options.questions else "random"}
    steps = [] if options.no_tests else [("tests", partial(run_tests, device))]
    for name, measure in [*steps, *measurements(setup, options.programs)]:
        report[name] = measure()
        print(name, json.dumps(report[name]), flush=True)
        options.out.write_text(json.dumps(report, indent=2) + "\n")  # so that a run that stops leaves what it has
    sys.exit(not (options.no_tests or report["tests"]["passed"]))


if __name__ == "__main__":
    main()
