"""`blicket eval domains`: sorting other kinds of picture by names and by examples, beside the plain encoders."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from blicket.collection.classification import Classification
from blicket.common.display import meter
from blicket.errors import BlicketError, attempt
from blicket.models.folder import ModelFolder, model_name
from blicket.reasoner import Reasoner
from blicket.research import plain_parts
from blicket.research.datasets.coco import read_coco
from blicket.research.datasets.folders import Classes, halves
from blicket.research.metrics import percent
from blicket.research.one_shot import Report
from blicket.research.photos_recipe import PhotosRecipe
from blicket.research.plain_parts import unit
from blicket.research.workspace import Workspace, link

DRAWS, SHOTS = 3, (1, 5)


class Trial(NamedTuple):
    setting: str
    accuracies: dict[str, float]
    """Blicket's, and the plain parts'."""
    rejected: float
    """The share of COCO's photographs that got "none of these"."""
    refused: int
    """The number of names that Blicket did not take."""


def domains(data: Path, model: str | None, split: str, seed: int) -> Report:
    """For each folder of domains/, the accuracy of `classify`, in percent.

    Each class's files are sorted and halved. Five examples are drawn from the first half, three times, and the one
    example is the first of the five. The split "test" sorts the second half, and "val" the first without those five.
    The first draw is taught again under made-up names. "None of these", a hypernym and a refused name are wrong.
    COCO's photographs of the split are sorted among the same words, and should get "none of these".

    With no `model`, each domain gets the bundled model's learner, trained without that domain.
    """
    if not (folders := sorted(path for path in (data / "domains").glob("*") if path.is_dir())):
        raise BlicketError(f"There is no folder of classes in {data / 'domains'}. Check the data folder's layout.")
    given = ModelFolder.read(model_name(model or "photos"))
    workspace = Workspace("domains", split, data, given)
    strangers = workspace.folder("coco", {one.file.name: one.file for one in read_coco(data / "coco", split)})
    report = {}
    for folder in folders:
        own = given
        if model is None and "names" in given.settings:
            own = PhotosRecipe(data, without=folder.name).train(None, seed)
        trials = [*Sorting(folder, split, workspace, strangers).trials(own, seed)]
        settings = dict.fromkeys(trial.setting for trial in trials)
        report[folder.name] = [_row([trial for trial in trials if trial.setting == setting]) for setting in settings]
    return report


def _row(trials: Sequence[Trial]) -> Report:
    return {
        "setting": trials[0].setting,
        "refused names": max(trial.refused for trial in trials),
        "none for COCO": percent(trial.rejected for trial in trials),
    } | {system: percent(trial.accuracies[system] for trial in trials) for system in trials[0].accuracies}


class Sorting:
    """One domain's trials."""

    def __init__(self, folder: Path, split: str, workspace: Workspace, strangers: Path) -> None:
        self._workspace, self._strangers = workspace, strangers
        self._first, second = halves(folder)
        self._sorted = self._first if split == "val" else second
        self._folder = workspace.folder(f"domains/{folder.name}", _layout(self._sorted))

    def trials(self, model: ModelFolder, seed: int) -> Iterator[Trial]:
        real = {name: name for name in self._first}
        with self._workspace.reasoner(model) as reasoner:
            among = _accepted(lambda names: self._classify(reasoner, self._folder, names), [*real])
            right, rejected = self._measure(reasoner, among, real, self._sorted)
            accuracies = {"Blicket": right} | plain_accuracies({}, self._sorted, named=True)
            yield Trial("names alone", accuracies, rejected, len(real) - len(among))
        random = Random(seed)
        draws = [{name: random.sample(files, max(SHOTS)) for name, files in self._first.items()} for _ in range(DRAWS)]
        for examples in draws:
            yield from self._taught(model, examples, real, "")
        # Renaming would not do: a word keeps its relatives and its bundled embedding.
        yield from self._taught(model, draws[0], dict(zip(real, made_up(len(real)), strict=True)), ", made-up names")

    def _taught(self, model: ModelFolder, drawn: Classes, words: Mapping[str, str], remark: str) -> Iterator[Trial]:
        """One knowledge base gains the examples step by step, so that each is seen once."""
        asked = {name: [file for file in files if file not in drawn[name]] for name, files in self._sorted.items()}
        with self._workspace.reasoner(model) as reasoner:
            for start, shots in zip((0, *SHOTS), SHOTS, strict=False):
                taught = _teach(reasoner, {words[name]: files[start:shots] for name, files in drawn.items()})
                right, rejected = self._measure(reasoner, ["taught"] if taught else [], words, asked)
                examples = {name: files[:shots] for name, files in drawn.items()}
                accuracies = {"Blicket": right} | plain_accuracies(examples, asked, named=not remark)
                yield Trial(f"{shots}-shot{remark}", accuracies, rejected, len(words) - len(taught))

    def _measure(
        self, reasoner: Reasoner, among: Sequence[str], words: Mapping[str, str], asked: Classes
    ) -> tuple[float, float]:
        """The accuracy, and the share of COCO's photographs that get no word. With no words, both count as wrong."""
        if not among:
            return 0.0, 0.0
        labels = {path: words[path.partition("/")[0]] for path in _layout(asked)}
        rows = [row for row in self._classify(reasoner, self._folder, among, labels) if row.label]
        names = {row.label for row in rows}
        # A kind of the label is right, unless it is a class itself: a t-shirt is then no shirt.
        right = [row for row in rows if row.concept and row.correct and row.concept not in names - {row.label}]
        strangers = self._classify(reasoner, self._strangers, among)
        return len(right) / len(labels), sum(row.concept is None for row in strangers) / len(strangers)

    @staticmethod
    def _classify(
        reasoner: Reasoner, folder: Path, among: Sequence[str], labels: Mapping[str, str] | None = None
    ) -> Classification:
        with meter("Seeing") as progress:
            return reasoner.classify(folder, among, labels=labels, progress=progress)


def made_up(count: int) -> list[str]:
    syllables = ["".join(letters) for letters in product("bdgkvz", "aiou")]
    return Random(0).sample(["".join(parts) + "x" for parts in product(syllables, repeat=3)], count)


def plain_accuracies(examples: Classes, asked: Classes, named: bool) -> dict[str, float]:
    """The nearest class by cosine: to its name with no examples, and else to the mean of its examples.

    "Both" adds the two encoders' cosines, and the name's if it is `named`, each standardised over the classes.
    """
    files = [file for own in asked.values() for file in own]
    truth = np.repeat(range(len(asked)), [*map(len, asked.values())])
    by_name = [plain_parts.siglip(files) @ plain_parts.siglip_names([*asked]).T] if named else []
    scores = {}
    if examples:
        for system, encode in ("SigLIP 2", plain_parts.siglip), ("DINOv2-small", plain_parts.dinov2):
            shown = encode([file for name in asked for file in examples[name]])
            scores[system] = encode(files) @ unit(shown.reshape(len(asked), -1, shown.shape[1]).mean(1)).T
        scores["both, with any name"] = sum(table / table.std(1).mean() for table in (*scores.values(), *by_name))
    else:
        scores["SigLIP 2"] = by_name[0]
    return {system: float(np.mean(table.argmax(1) == truth)) for system, table in scores.items()}


def _teach(reasoner: Reasoner, examples: Classes) -> list[str]:
    """Returns the words that were taken."""

    def teach(words: Sequence[str]) -> None:
        with TemporaryDirectory(prefix="blicket-") as folder, meter("Teaching") as progress:
            pictures = _layout({word: examples[word] for word in words})
            reasoner.teach_folder(link(Path(folder), pictures), progress=progress)

    return _accepted(teach, [*examples])


def _accepted(action: Callable[[Sequence[str]], object], names: list[str]) -> list[str]:
    """One refused name fails the whole action, so the names are then tried one by one."""
    if not isinstance(attempt(action, names), BlicketError):
        return names
    return [name for name in names if not isinstance(attempt(action, [name]), BlicketError)]


def _layout(classes: Classes) -> dict[str, Path]:
    return {f"{name}/{file.name}": file for name, files in classes.items() for file in files}
