"""The third stage: FALCON's tables. Each row has a learner, and its accuracy with a 95% interval over the concepts."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, cast

import numpy as np
import torch
from scipy import stats  # type: ignore[import-untyped, unused-ignore]

from blicket.engine.result import Value
from blicket.errors import BlicketError
from blicket.grammar.programs import Program
from blicket.learners.falcon import PaperLearner
from blicket.learners.lookup import LEARNERS
from blicket.perception.encoders.backbones import find_checkpoint, is_resnet
from blicket.research.datasets.corpus import lineage
from blicket.research.datasets.episodes import SPLITS, STANDARD, ClevrTask, CubTask, Episode
from blicket.research.falcon import runs
from blicket.research.falcon.baselines import BASELINES
from blicket.research.falcon.meta_learning import ConceptModel, EpisodeModel, episode_accuracies
from blicket.research.falcon.runs import Source

MEASURES = ("box", "hyperplane", "hypercone")
PAPER_LEARNERS = [name for name, kind in LEARNERS.items() if issubclass(kind, PaperLearner)]
ALL, ABLATED = (*BASELINES, *PAPER_LEARNERS), ("mac", "nscl-gnn", "falcon-g")
SHARES = (0, 0.25, 0.5, 0.75, 1)
FEWER_SPECIES = 50
BIASED_EPISODES = 50  # for each concept

Row = dict[str, Any]
Accuracies = list[tuple[str, dict[str, float]]]
"""Each episode's concept, and its accuracy on each kind of questions."""


@dataclass(frozen=True)
class Plan:
    """The options of a table. For an option that is None, the table runs every choice."""

    data: Path
    split: str = "test"
    seeds: Sequence[int] = (0,)
    learner: str | None = None
    measure: str | None = None
    encoder: str | None = None
    steps: int | None = None
    fine_tune: bool = False

    def sources(self, name: str) -> list[Source]:
        if self.fine_tune and not (name == "cub" and self.encoder and is_resnet(find_checkpoint(self.encoder))):
            raise BlicketError("--fine-tune is for the tables on CUB, and needs a ResNet, such as --encoder resnet50.")
        if name == "clevr":
            if self.encoder:
                raise BlicketError("CLEVR is seen with the encoder of `tabletop`, so it does not take --encoder.")
            return [Source(self.data, name, split=split) for split in range(len(SPLITS))]
        encoder = find_checkpoint(self.encoder or ("dinov2-base" if name == "cub" else "dinov2"))
        return [Source(self.data, name, encoder, fine_tune=self.fine_tune)]

    def cells(self, learners: Sequence[str], measures: Sequence[str] = ("box",)) -> Iterator[tuple[str, str]]:
        for what, chosen, choices in (("learner", self.learner, learners), ("measure", self.measure, measures)):
            if chosen and chosen not in choices:
                raise BlicketError(f'This experiment has no {what} "{chosen}". It has: {", ".join(choices)}.')
        for learner in [self.learner] if self.learner else learners:
            for measure in [""] if learner in BASELINES else [self.measure] if self.measure else measures:
                yield learner, measure

    def row(
        self,
        sources: Sequence[Source],
        cell: tuple[str, str],
        test: Callable[[EpisodeModel, Source, int], Accuracies],
        type_two: bool = False,
    ) -> Row:
        by_seed = [
            [
                (f"{source.split} {concept}", accuracy)
                for source in sources
                for concept, accuracy in test(runs.trained(source, *cell, seed, self.steps, type_two), source, seed)
            ]
            for seed in self.seeds
        ]
        return {"learner": cell[0], "measure": cell[1], **_summary(by_seed)}

    def keeping(self, share: float) -> Callable[[EpisodeModel, Source, int], Accuracies]:
        """A test in which this share of the related concepts stays in the supplement."""
        return lambda model, source, seed: _accuracies(model, runs.episodes(source, self.split, seed), share)

    def control(self, source: Source) -> Row:
        """A control that ignores the example: the parent alone on CUB, and no lesson at all on GQA."""
        name, answer = CONTROLS[source.name]
        by_seed = []
        for seed in self.seeds:
            model = ConceptModel(runs.pretrained(source, "box", seed, self.steps), "nscl-gnn")
            episodes = runs.episodes(source, self.split, seed)
            answers = [value for episode in episodes for value in answer(model, episode)]
            by_seed.append(
                [*zip((episode.concept for episode in episodes), episode_accuracies(episodes, answers), strict=True)]
            )
        return {"learner": name, "measure": "box", **_summary(by_seed)}


def _by_parent(model: ConceptModel, episode: Episode) -> list[Value]:
    """The new concept gets the box of its nearest known ancestor."""
    parent = cast(CubTask, model.pretrained.seen.task).known_ancestor(episode.concept)
    return model.run([episode], model.known[parent][None]).values()


def _without_lesson(model: ConceptModel, episode: Episode) -> list[Value]:
    """The new concept is left out of each question, so the answer is yes if the description finds an object."""
    described = [(question.program.inputs[0].inputs[0], question.scene) for question in episode.all_questions]
    return model.pretrained.run([(Program("Exist", (objects,)), scene) for objects, scene in described]).values()


CONTROLS = {"cub": ("parent only", _by_parent), "gqa": ("no lesson", _without_lesson)}


def main_table(plan: Plan, name: str) -> list[Row]:
    """With a supplement and without (Tables 1, 2, 3 and 11)."""
    sources = plan.sources(name)
    rows = [
        {"supplement": bool(share), **plan.row(sources, cell, plan.keeping(share))}
        for cell in plan.cells(ALL, ["box"] if name == "clevr" else MEASURES)
        for share in (1, 0)
    ]
    return rows + [{"supplement": True, **plan.control(source)} for source in sources if name in CONTROLS]


def continual(plan: Plan) -> list[Row]:
    """Tables 7a and 7b. Each concept keeps the embedding from its first episode, and later supplements may name it."""

    @torch.no_grad()
    def test(share: float, model: EpisodeModel, source: Source, seed: int) -> Accuracies:
        model, task, random = cast(ConceptModel, model), cast(CubTask, runs.seen(source).task), Random(seed)
        scored, accuracies = runs.episodes(source, plan.split, seed), []
        episodes = [*scored, *(task.episodes("val", seed, 1) if plan.split == "test" else ())]
        model.known = known = dict(model.pretrained.embeddings)
        for hop in sorted({task.hops(episode.concept) for episode in episodes}):
            now = [
                e._replace(relatives=task.relatives(e.concept, random, known) if share else {})
                for e in episodes
                if task.hops(e.concept) == hop
            ]
            tested = _accuracies(model, [episode for episode in now if task.split_of(episode.concept) == plan.split])
            accuracies += [(concept, {**accuracy, f"hop_{hop}": accuracy[STANDARD]}) for concept, accuracy in tested]
            firsts = {episode.concept: episode for episode in reversed(now)}
            known |= {concept: model.learn([episode])[0] for concept, episode in firsts.items()}
        model.known = model.pretrained.embeddings
        return accuracies

    sources = plan.sources("cub")
    rows = [
        {"supplement": bool(share), **plan.row(sources, cell, partial(test, share))}
        for cell in plan.cells(PAPER_LEARNERS, MEASURES)
        for share in (1, 0)
    ]
    return [*rows, {"supplement": True, **plan.control(*sources)}]


def biased(plan: Plan) -> list[Row]:
    """Table 9."""

    def test(share: float) -> Callable[[EpisodeModel, Source, int], Accuracies]:
        return lambda model, source, seed: _accuracies(
            model, cast(ClevrTask, runs.seen(source).task).biased_episodes(plan.split, seed, BIASED_EPISODES), share
        )

    sources = plan.sources("clevr")
    return [
        {"supplement": bool(share), **plan.row(sources, cell, test(share))}
        for cell in plan.cells(ALL)
        for share in (1, 0)
    ]


def graph_types(plan: Plan) -> list[Row]:
    """Section C.2."""
    measures = MEASURES if plan.measure else ["box"]
    cells = replace(plan, learner=plan.learner or "falcon-g").cells(PAPER_LEARNERS, measures)
    return [
        {"graph": name, **plan.row(plan.sources("clevr"), cell, plan.keeping(1), type_two=name == "II")}
        for cell in cells
        for name in ("I", "II")
    ]


def fewer_concepts(plan: Plan) -> list[Row]:
    """Table 13."""
    (full,), cells = plan.sources("cub"), [*plan.cells(ABLATED)]
    return [
        {"base_concepts": len(runs.seen(source).task.splits["base"]), **row}
        for source in (replace(full, species=FEWER_SPECIES), full)
        for row in (*(plan.row([source], cell, plan.keeping(1)) for cell in cells), plan.control(source))
    ]


def related_concepts(plan: Plan) -> list[Row]:
    """Table 14."""
    sources = plan.sources("cub")
    rows = [
        {"share": share, **plan.row(sources, cell, plan.keeping(share))}
        for cell in plan.cells(ABLATED)
        for share in SHARES
    ]
    return [*rows, {"share": 1, **plan.control(*sources)}]


def entailment(plan: Plan) -> list[Row]:
    """Table 12: how well the measure ranks the pairs of a concept and its hypernym above all other pairs."""
    (source,), rows = plan.sources("cub"), []
    for learner, measure in replace(plan, learner=plan.learner or "falcon-g").cells(PAPER_LEARNERS, MEASURES):
        areas = [
            _area(cast(ConceptModel, runs.trained(source, learner, measure, seed, plan.steps, False)), plan.split, seed)
            for seed in plan.seeds
        ]
        everything, new = np.mean(areas, 0).round(3).tolist()
        rows.append({"learner": learner, "measure": measure, "auc": everything, "auc_of_new_concepts": new})
    return rows


TABLES: dict[str, Callable[[Plan], list[Row]]] = {
    "falcon-cub": lambda plan: main_table(plan, "cub"),
    "falcon-clevr": lambda plan: main_table(plan, "clevr"),
    "falcon-gqa": lambda plan: main_table(plan, "gqa"),
    "continual": continual,
    "biased": biased,
    "graph-types": graph_types,
    "fewer-concepts": fewer_concepts,
    "related-concepts": related_concepts,
    "entailment": entailment,
}


def _accuracies(model: EpisodeModel, episodes: Sequence[Episode], share: float = 1) -> Accuracies:
    random = Random(0)
    accuracies = model.accuracies([episode.keeping(share, random) for episode in episodes])
    return [(episode.concept, accuracy) for episode, accuracy in zip(episodes, accuracies, strict=True)]


@torch.no_grad()
def _area(model: ConceptModel, split: str, seed: int) -> tuple[float, float]:
    """The ROC AUC over all pairs, and over the pairs whose first concept is new."""
    task = cast(CubTask, model.pretrained.seen.task)
    episodes = [episode for part in dict.fromkeys(["val", split]) for episode in task.episodes(part, seed, 1)]
    embeddings = {**model.known, **{episode.concept: model.learn([episode])[0] for episode in episodes}}
    rows = torch.stack([*embeddings.values()])
    scores = torch.stack([model.pretrained.measure.entailment(row, rows) for row in rows]).numpy()
    truths = np.array([np.isin([*embeddings], lineage(name, task.hypernyms)[1:]) for name in embeddings])
    others = ~truths & ~np.eye(len(rows), dtype=bool)

    def area(first: int) -> float:
        yes, no = (scores[first:][side[first:]] for side in (truths, others))
        return float(stats.mannwhitneyu(yes, no).statistic / len(yes) / len(no))

    return area(0), area(len(model.known))


def _summary(by_seed: Sequence[Accuracies]) -> Row:
    """Accuracies in percent, averaged first over each concept's episodes and then over the concepts."""

    def means(accuracies: Accuracies) -> dict[str, list[float]]:
        groups: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for concept, accuracy in accuracies:
            for kind, share in accuracy.items():
                groups[kind][concept].append(100 * share)
        return {kind: [*map(statistics.fmean, concepts.values())] for kind, concepts in groups.items()}

    if not all(by_seed):
        raise BlicketError("The data holds too few pictures of the new concepts for an episode.")
    kinds = means([accuracy for accuracies in by_seed for accuracy in accuracies])
    own = kinds.pop(STANDARD)
    return {
        STANDARD: round(statistics.fmean(own), 2),
        "interval": round(float(stats.t.ppf(0.975, len(own) - 1) * stats.sem(own)), 2) if own[1:] else None,
        "by_seed": [round(statistics.fmean(means(accuracies)[STANDARD]), 2) for accuracies in by_seed],
        "concepts": len(own),
        **{kind: round(statistics.fmean(shares), 2) for kind, shares in kinds.items()},
    }
