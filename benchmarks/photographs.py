"""Pictures a second, of the bundled `photos` beside another model and beside plain DETR, in one run.

mkdir old && git archive 50e447f blicket/models/photos | tar -x -C old
python benchmarks/photographs.py DATA --against old/blicket/models/photos

It times `index` on COCO's development photographs, and `teach_folder` with `classify` on pictures of domains/: one
example of each of some classes, and three more of each to sort. Every run has a new knowledge base and index, and has
first done the same on other pictures, so that the networks are loaded. The runs take turns, and the median counts.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import torch

import blicket
from blicket.common.tables import columns
from blicket.perception.detectors.choice import DETR
from blicket.perception.pictures import read_picture
from blicket.perception.pretrained import as_batch, load_network
from blicket.research.datasets.coco import read_coco
from blicket.research.domain_sorting import halves
from blicket.research.workspace import link

SORTED = 3  # pictures for each example
PLAIN = "plain DETR at 800 x 600"


def lay_out(data, home, count):
    """The folders of a timed run, and those of its warm-up. An index would reuse a picture that was in both."""
    first, *photographs = (one.file for one in read_coco(data / "coco", "val"))
    domains = sorted(path for path in (data / "domains").iterdir() if path.is_dir())
    spare, *classes = (item for domain in domains for item in halves(domain)[0].items())
    wanted = max(1, count // (1 + SORTED))
    classes = dict(classes[:: max(1, len(classes) // wanted)][:wanted])
    for run, files, sample in ("timed", photographs[:count], classes), ("warm-up", [first], dict([spare])):
        link(home / run / "photographs", {file.name: file for file in files})
        for part, chosen in ("examples", slice(1)), ("others", slice(1, 1 + SORTED)):
            link(home / run / part, {f"{name}/{file.name}": file for name in sample for file in sample[name][chosen]})
    return home / "timed", home / "warm-up"


def indexing(reasoner, folder):
    return reasoner.index(folder / "photographs").encoded


def sorting(reasoner, folder):
    return sum(reasoner.teach_folder(folder / "examples").examples.values()) + len(reasoner.classify(folder / "others"))


@torch.inference_mode()
def detecting(network, folder):
    return len([network(as_batch([read_picture(file)], (800, 600))) for file in (folder / "photographs").iterdir()])


def speed(work, timed, warm_up):
    """`work` gives the number of pictures that it did."""
    work(warm_up)
    start = time.perf_counter()
    return work(timed) / (time.perf_counter() - start)


def model_speed(model, task, *folders):
    with tempfile.TemporaryDirectory() as home, blicket.Reasoner.open(Path(home) / "timed.kb", model) as reasoner:
        return speed(partial(task, reasoner), *folders)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds coco/ and domains/")
    parser.add_argument("--against", help="the baseline model's folder")
    parser.add_argument("--pictures", type=int, default=16, help="in each run")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    if min(given.pictures, given.rounds) < 1:
        parser.error("--pictures and --rounds are 1 or more")
    models = {"photos": "photos"} | ({"the baseline": given.against} if given.against else {})
    runs = {
        (task.__name__, name): partial(model_speed, model, task)
        for task in (indexing, sorting)
        for name, model in models.items()
    }
    runs["indexing", PLAIN] = partial(speed, partial(detecting, load_network("DetrForObjectDetection", DETR)))
    with tempfile.TemporaryDirectory() as home:
        folders = lay_out(given.data, Path(home), given.pictures)
        rounds = [{key: run(*folders) for key, run in runs.items()} for _ in range(given.rounds)]
    medians = {key: statistics.median(speeds[key] for speeds in rounds) for key in runs}
    rows = [["task", "by", "pictures a second", "photos / this"]]
    for task, name in sorted(medians, key=lambda key: key[0]):
        rows.append([task, name, f"{medians[task, name]:.2f}", f"{medians[task, 'photos'] / medians[task, name]:.2f}"])
    print(f"On {torch.get_num_threads()} threads, as the median of {given.rounds} runs.")
    print("\n".join(columns(rows)))


if __name__ == "__main__":
    main()
