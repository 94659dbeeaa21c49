"""`blicket eval coco`: searching and counting in everyday photographs, beside plain DETR and SigLIP 2."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blicket.common.display import meter, progress
from blicket.errors import BlicketError, attempt
from blicket.models.folder import ModelFolder, model_name
from blicket.reasoner import Reasoner
from blicket.research import photos_recipe, plain_parts
from blicket.research.datasets.coco import (
    Photograph,
    Search,
    classes,
    composed_searches,
    plural,
    read_captions,
    read_coco,
    read_twins,
)
from blicket.research.datasets.tabletop.wording import article
from blicket.research.metrics import average_precision, percent
from blicket.research.one_shot import Report
from blicket.research.plain_parts import Detections
from blicket.research.workspace import Workspace

MOST_COUNTED = 6
DETR_THRESHOLD = 0.9  # for counting, as in its model card


class Scores(NamedTuple):
    """One system's results. Each table is [searches, photographs], and None where the system has no such result."""

    nouns: np.ndarray
    composed: np.ndarray | None = None
    captions: np.ndarray | None = None
    counts: Sequence[object] | None = None
    twins: np.ndarray | None = None
    """A row for each false caption."""
    are_probabilities: bool = True


class Task:
    def __init__(self, folder: Path, split: str) -> None:
        self.photographs = read_coco(folder, split)
        self.nouns, self.searches = classes(self.photographs), composed_searches(self.photographs)
        self.captions = read_captions(folder, self.photographs)
        self.twins = read_twins(folder, self.photographs)
        self.counted = [
            (place, name, count)
            for place, photograph in enumerate(self.photographs)
            for name in photograph.centres
            if (count := photograph.count(name)) and count <= MOST_COUNTED
        ]

    def figures(self, scores: Scores) -> dict[str, float | None]:
        present = np.array([[photograph.has(name) for photograph in self.photographs] for name in self.nouns])
        figures = {"nouns, mAP": percent(map(average_precision, scores.nouns, present))}
        if scores.composed is not None:
            precisions = {
                search: average_precision(row, [*map(search.truth, self.photographs)])
                for search, row in zip(self.searches, scores.composed, strict=True)
            }
            figures["composed searches, mAP"] = percent(precisions.values())
            for kind in dict.fromkeys(search.kind for search in self.searches):
                figures[f'of those, "{kind}"'] = percent(p for search, p in precisions.items() if search.kind == kind)
        if scores.are_probabilities:
            figures["right, of the nouns found at 90%"] = percent(present[scores.nouns >= 0.9])
            figures["found at 50%, of the present nouns"] = percent(scores.nouns[present] >= 0.5)
        if scores.counts is not None:
            pairs = zip(scores.counts, self.counted, strict=True)
            figures["counts of up to six"] = percent(given == count for given, (_, _, count) in pairs)
        if scores.captions is not None:
            rows = zip(scores.captions, self.captions, strict=True)
            firsts = ((row >= row[place]).sum() == 1 for row, (_, place) in rows)
            figures["a caption's picture comes first"] = percent(firsts)
        if scores.captions is not None and scores.twins is not None:
            twins = zip(scores.twins, self.twins, strict=True)
            figures["a caption beats its false twin"] = percent(
                scores.captions[true, self.captions[true][1]] > row[self.captions[true][1]] for row, (_, true) in twins
            )
        return figures


def coco(data: Path, model: str | None, split: str, seed: int) -> Report:
    """Index the split's photographs, and rank them by `find`. The figures are percentages.

    Each class that is present is searched for as "a NAME", and so is each of `composed_searches`, each true caption
    and each false twin. Each present class with up to six objects and no crowd is counted by `ask`. A refused search
    gives all photographs 0, so its average precision is chance. A refused count, a refused caption or twin, and a tie
    are wrong.
    """
    task, folder = Task(data / "coco", split), ModelFolder.read(model_name(model or "photos"))
    workspace = Workspace("coco", split, data, folder)
    pictures = workspace.folder("coco", {photograph.file.name: photograph.file for photograph in task.photographs})
    texts = {
        "nouns": [*map(article, task.nouns)],
        "composed": [*map(str, task.searches)],
        "captions": [caption for caption, _ in task.captions],
        "twins": [twin for twin, _ in task.twins],
    }
    tables, refused = {}, {}
    with workspace.reasoner(folder) as reasoner:
        with meter("Seeing") as seeing:
            reasoner.index(pictures, progress=seeing)
        for kind, searches in texts.items():
            tables[kind], refused[kind] = found(reasoner, searches, task.photographs)
        answers = reasoner.ask_many(
            (f"How many {plural(name)} are there?", pictures / task.photographs[place].file.name)
            for place, name, _ in task.counted
        )
    tables["twins"][np.isin(texts["twins"], refused["twins"])] = np.inf  # no caption beats it
    counts = [answer.value for answer in answers]
    systems = {
        "Blicket": task.figures(
            Scores(tables["nouns"], tables["composed"], tables["captions"], counts, tables["twins"])
        ),
        "DETR": task.figures(_detr(task)),
        "SigLIP 2": task.figures(_siglip(task)),
    }
    if "names" in folder.settings:
        with workspace.reasoner(photos_recipe.without_classes(folder)) as reasoner:
            hidden, _ = found(reasoner, texts["nouns"], task.photographs)
        systems["Blicket"]["nouns without the detector's classes, mAP"] = task.figures(Scores(hidden))["nouns, mAP"]
    return {
        "photographs": len(task.photographs),
        "rows": [
            {"figure": figure} | {system: own[figure] for system, own in systems.items() if figure in own}
            for figure in systems["Blicket"]
        ],
        "asked": {kind: len(searches) for kind, searches in texts.items()} | {"counts": len(counts)},
        "refused": {kind: len(searches) for kind, searches in refused.items()} | {"counts": counts.count(None)},
        "refused_searches": refused["nouns"] + refused["composed"],
    }


def found(reasoner: Reasoner, texts: Sequence[str], photographs: Sequence[Photograph]) -> tuple[np.ndarray, list[str]]:
    """The probabilities [texts, photographs], and the texts that were refused."""
    places = {photograph.file.name: place for place, photograph in enumerate(photographs)}
    table, refused = np.zeros((len(texts), len(photographs))), []
    for row, text in enumerate(progress(texts, "Searching")):
        results = attempt(lambda text: reasoner.find(text, limit=None), text)
        if isinstance(results, BlicketError):
            refused.append(text)
            continue
        for one in results:
            table[row, places[Path(one.picture).name]] = one.probability
    return table, refused


def _detr(task: Task) -> Scores:
    """A noun's probability is that any query is of its class. A count is of the queries over the threshold.

    Here and in `detr_probability`, each rule is the better of the two usual ones on the development photographs.
    """
    seen = plain_parts.detr([photograph.file for photograph in task.photographs])
    return Scores(
        nouns=np.array(
            [[1 - (1 - one.probabilities[name].astype(float)).prod() for one in seen] for name in task.nouns]
        ),
        composed=np.array([[detr_probability(search, one) for one in seen] for search in task.searches]),
        counts=[(seen[place].probabilities[name] > DETR_THRESHOLD).sum() for place, name, _ in task.counted],
    )


def detr_probability(search: Search, seen: Detections) -> float:
    """The search's logic on DETR's queries: "and" is a product, and "there is" takes the likeliest."""
    own = seen.probabilities[search.name].astype(float)
    if search.kind == "at least":
        return float(np.sort(own)[-search.number :].prod())
    other = seen.probabilities[search.other].astype(float)
    if search.kind == "and no":
        return float(own.max() * (1 - other.max()))
    return float(np.outer(own, other)[seen.centres[:, None] < seen.centres].max(initial=0))


def _siglip(task: Task) -> Scores:
    """The cosine of the whole picture and the text. A caption needs no prompt."""
    pictures = plain_parts.siglip([photograph.file for photograph in task.photographs]).T
    return Scores(
        nouns=plain_parts.siglip_names(task.nouns) @ pictures,
        composed=plain_parts.siglip_texts([*map(plain_parts.PROMPT.format, task.searches)]) @ pictures,
        captions=plain_parts.siglip_texts([caption for caption, _ in task.captions]) @ pictures,
        twins=plain_parts.siglip_texts([twin for twin, _ in task.twins]) @ pictures,
        are_probabilities=False,
    )
