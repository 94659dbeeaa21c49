"""Whole commands beside `python -c "import torch"`, in turns, once their words have been used.

python benchmarks/starting.py FOLDER --model photos --pictures 24
python benchmarks/starting.py my.kb --ask "Is there a wug?" --find "a wug"
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import blicket
from blicket.collection.seeing import list_pictures

TORCH = ["-c", "import torch"]
QUESTIONS = {
    "photos": [
        "Is there a person?",
        "Is there a teapot?",
        "What color is the largest thing?",
        "How many chairs are left of a table?",
        "Is a man wearing a hat?",
        "What is this?",
    ],
    "birds": ["Is there a gull?", "What is this?", "How many warblers are there?"],
    "tabletop": ["Is there a red cube?", "How many things are behind the largest sphere?", "What color is the cube?"],
}
SEARCHES = {
    "photos": ["a red bus", "a teapot", "a person left of a car", "two people and no dog", "a sunny day at the beach"],
    "birds": ["a gull", "a yellow bird"],
    "tabletop": ["a red cube", "a sphere left of a cube"],
}


class Cost(NamedTuple):
    wall: float
    cpu: float


def cost(arguments: Sequence[str]) -> Cost:
    """The seconds of a Python process, from its start to its exit."""
    before, start = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    wall, after = time.perf_counter() - start, os.times()
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed: {done.stderr}")
    return Cost(wall, after.children_user + after.children_system - before.children_user - before.children_system)


def compare(kb: Path, command: Sequence[str], pictures: Sequence[Path], runs: int) -> None:
    """With `pictures`, each run takes the next. The first is not timed, since it compiles kernels and embeds names."""

    def run(number: int) -> Cost:
        picture = [str(pictures[number % len(pictures)])] if pictures else []
        return cost(["-m", "blicket", *command, *picture, "--kb", str(kb)])

    run(0)
    pairs = [(cost(TORCH), run(number + 1)) for number in range(runs)]
    wall = median(ours.wall / torch.wall for torch, ours in pairs)
    cpu = median(ours.cpu / torch.cpu for torch, ours in pairs)
    torch_seconds, seconds = (median(one.wall for one in side) for side in zip(*pairs, strict=True))
    print(f"{wall:5.2f} {cpu:5.2f} {seconds:7.2f} {torch_seconds:7.2f}  {' '.join(command)}", flush=True)


def indexed_sample(source: Path, home: Path, model: str, count: int) -> Path:
    """A new knowledge base, with an index of links to pictures from all over the source."""
    names, folder = [*list_pictures(source).pictures], home / "pictures"
    folder.mkdir()
    for number, name in enumerate(names[:: max(1, len(names) // count)][:count]):
        (folder / f"{number:06}{Path(name).suffix}").symlink_to((source / name).resolve())
    with blicket.Reasoner.open(home / "sample.kb", model) as reasoner:
        reasoner.index(folder)
    return home / "sample.kb"


def measure(kb: Path, questions: Sequence[str], searches: Sequence[str], runs: int, may_teach: bool) -> None:
    with blicket.Reasoner.open(kb) as reasoner:
        indexes, knowledge = reasoner.indexes(), reasoner._state.knowledge
        with knowledge.transaction():
            model = knowledge.model.name()
    if not indexes:
        sys.exit(f"{kb} has no index. Make one with `blicket index FOLDER`.")
    folder = Path(indexes[0].folder)
    pictures = [folder / name for name in list_pictures(folder).pictures]
    print(f"{model}, {len(pictures)} pictures. Medians of {runs} runs, as times `import torch` and in seconds:")
    print(" wall   CPU blicket   torch")
    if not (questions or searches):
        questions, searches = (texts.get(model, texts["photos"]) for texts in (QUESTIONS, SEARCHES))
        compare(kb, ["ask", f"How many pictures have {searches[0]}?"], (), runs)
    if may_teach:
        compare(kb, ["teach", "This is a wug."], pictures, runs)
        questions, searches = [*questions, "Is there a wug?"], [*searches, "a wug"]
    for question in questions:
        compare(kb, ["ask", question], pictures, runs)
    for search in searches:
        compare(kb, ["find", search], (), runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="a folder of pictures, or a knowledge base, which is not changed")
    parser.add_argument("--model", default="photos", help="for a folder")
    parser.add_argument("--pictures", type=int, default=24, help="how many of a folder's to index")
    parser.add_argument("--ask", action="append", default=[], help="a question, in place of the usual ones")
    parser.add_argument("--find", action="append", default=[], help="a search, likewise")
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    if not given.source.exists():
        parser.error(f"there is no folder or knowledge base at {given.source}")
    with tempfile.TemporaryDirectory() as home:
        is_own = given.source.is_dir()
        kb = indexed_sample(given.source, Path(home), given.model, given.pictures) if is_own else given.source
        measure(kb, given.ask, given.find, given.runs, may_teach=is_own)
