"""`blicket eval`: the figures of docs/results.md, measured through the public interface."""

import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from blicket.datasets.clevr import read_questions
from blicket.datasets.corpus import Region, lineage
from blicket.datasets.cub import read_cub
from blicket.datasets.gqa import read_gqa
from blicket.engine import Executor, Scene
from blicket.engine.backends import BACKENDS
from blicket.engine.result import Value
from blicket.engine.scene import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.errors import BlicketError
from blicket.experiments.display import progress
from blicket.experiments.language import language
from blicket.experiments.relations import relations
from blicket.experiments.scratch import scratch_reasoner
from blicket.experiments.tabletop.figures import tabletop
from blicket.experiments.tabletop.new_words import new_words
from blicket.reasoner import Reasoner

EPISODES, QUESTIONS = 5, 15  # for each concept, and of each answer in an episode, as in FALCON
PICTURES_OF_TESTED, PICTURES_OF_OTHERS = (
    20,
    3,
)  # for each species, since each picture goes through the detector
MIN_SIDE = 48  # pixels, of a GQA object

Report = dict[str, Any]


class Episode(NamedTuple):
    name: str
    example: Region
    questions: dict[str, list[Region]]
    """Under "yes", other pictures of the concept; under each other key, one kind of negatives."""


def cub(data: Path, model: str | None, split: str, seed: int) -> Report:
    """Each species from one whole picture, with the taxonomy and from the example alone."""
    corpus, draw = read_cub(data / "cub"), random.Random(seed)
    tested = sorted({region.name for region in corpus.named(split)})
    pool = {
        name: draw.sample(regions, min(len(regions), PICTURES_OF_TESTED if name in tested else PICTURES_OF_OTHERS))
        for name, regions in _by_name(corpus.regions).items()
    }

    def negatives(species: list[str]) -> list[Region]:
        return [draw.choice(pool[name]) for name in draw.choices(species, k=QUESTIONS)]

    episodes = []
    for name in tested * EPISODES:
        others = [other for other in pool if other != name]
        kin = (
            [other for other in others if parent in pool[other][0].concepts]
            for parent in lineage(name, corpus.hypernyms)
        )
        example, *positives = draw.sample(pool[name], min(len(pool[name]), QUESTIONS + 1))
        questions = {
            "yes": positives,
            "any_other": negatives(others),
            "nearest_relatives": negatives(next(filter(None, kin))),
        }
        episodes.append(Episode(name, example, questions))

    with scratch_reasoner(model or "birds") as reasoner:
        scenes = {region: reasoner.see(region.picture) for region in progress(_regions(episodes), "Seeing")}
        alone = _score(reasoner, episodes, scenes, lambda name: "")
        reasoner.import_ontology(data / "cub/taxonomy.ttl")
        informed = _score(reasoner, episodes, scenes, lambda name: f' It is a kind of "{corpus.hypernyms[name]}".')
    return {
        "species": len(tested),
        "episodes": len(episodes),
        "with_taxonomy": informed,
        "example_alone": alone,
    }


def gqa(data: Path, model: str | None, split: str, seed: int) -> Report:
    """Object names from one box each. Those for testing are all the names outside FALCON's 105 concepts."""
    corpus, draw = read_gqa(data / "gqa"), random.Random(seed)
    pool = [
        region
        for region in corpus.regions
        if min(region.box[2] - region.box[0], region.box[3] - region.box[1]) >= MIN_SIDE
    ]
    listed = {concept for concepts in corpus.splits.values() for concept in concepts}
    trained = {*corpus.splits["base"], *(f"{concept}s" for concept in corpus.splits["base"])}
    episodes = []
    for name, regions in _by_name(pool).items():
        # A skier is a person and trees are a tree, which are base concepts.
        tested = (
            name in corpus.splits["val"]
            if split == "val"
            else name not in listed and not trained & {*lineage(name, corpus.hypernyms)}
        )
        if tested and len({region.picture for region in regions}) > 1:
            for example in draw.choices(regions, k=EPISODES):
                positives = [region for region in regions if region.picture != example.picture]
                others = [
                    region for region in pool if name not in region.concepts and region.picture != example.picture
                ]
                # A made-up word, so that a starter word of the same name plays no part.
                questions = {
                    "yes": draw.choices(positives, k=QUESTIONS),
                    "any_other": draw.choices(others, k=QUESTIONS),
                }
                episodes.append(Episode(f"new {name}", example, questions))

    with scratch_reasoner(model or "photos") as reasoner:
        scenes = {
            region: reasoner.see(region.picture, [region.box]) for region in progress(_regions(episodes), "Seeing")
        }
        alone = _score(reasoner, episodes, scenes, lambda name: "")
    return {"names": len(episodes) // EPISODES, "episodes": len(episodes), "example_alone": alone}


def clevr(data: Path, model: str | None, split: str, seed: int) -> Report:
    """Programs on true scenes on every back end, and the same questions in English."""
    part = "val" if split == "test" else "train"
    questions = read_questions(
        data / f"clevr/questions/CLEVR_{part}_questions.json", data / f"clevr/scenes/CLEVR_{part}_scenes.json"
    )
    scenes = [question.scene for question in questions]

    def right(values: Iterable[Value]) -> int:
        return sum(
            (type(value), value) == (type(q.answer), q.answer) for value, q in zip(values, questions, strict=True)
        )

    report = {"questions": len(questions)}
    for backend in BACKENDS:
        executor = Executor(kinds=CLEVR_KINDS, relations=CLEVR_RELATIONS, backend=backend).eval()
        tape = executor.compile([question.program for question in questions], [*map(len, scenes)])
        report[f"right_on_{backend}"] = right(executor(tape, scenes).values())
    with scratch_reasoner(model or "photos") as reasoner:
        answers = reasoner.ask_many((question.text, question.scene) for question in questions)
    return report | {"right_from_english": right(answer.value for answer in answers)}


EXPERIMENTS = {
    "cub": cub,
    "gqa": gqa,
    "relations": relations,
    "clevr": clevr,
    "language": language,
    "tabletop": tabletop,
}


def evaluate(name: str, data: Path | None, model: str | None, split: str, seed: int) -> Report:
    if name not in (*EXPERIMENTS, "new-words"):
        raise BlicketError(f'There is no experiment "{name}". There are: {", ".join(EXPERIMENTS)}, new-words.')
    if split not in ("val", "test"):
        raise BlicketError(f'The split is "val" or "test", not "{split}".')
    if name == "new-words":  # renders its own pictures
        return new_words(model, split, seed)
    if data is None:
        raise BlicketError(f'The experiment "{name}" needs its data sets. Name their folder with --data.')
    return EXPERIMENTS[name](data, model, split, seed)


def _by_name(regions: Iterable[Region]) -> dict[str, list[Region]]:
    groups = defaultdict(list)
    for region in regions:
        groups[region.name].append(region)
    return groups


def _regions(episodes: Sequence[Episode]) -> list[Region]:
    asked = (region for episode in episodes for regions in episode.questions.values() for region in regions)
    return list(dict.fromkeys([*(episode.example for episode in episodes), *asked]))


def _score(
    reasoner: Reasoner,
    episodes: Sequence[Episode],
    scenes: Mapping[Region, Scene],
    supplement: Callable[[str], str],
) -> Report:
    """For each kind of negatives, the balanced accuracy, and its standard error over the concepts."""
    scores: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, example, questions in progress(episodes, "Teaching and asking"):
        reasoner.teach(f'This is a "{name}".{supplement(name)}', scenes[example])
        right = {
            kind: statistics.mean(
                reasoner.ask(f'Is there a "{name}"?', scenes[r]).value is (kind == "yes") for r in regions
            )
            for kind, regions in questions.items()
        }
        reasoner.forget(name)
        for kind in right.keys() - {"yes"}:
            scores[kind][name].append((right["yes"] + right[kind]) / 2)
    means = {kind: [*map(statistics.mean, concepts.values())] for kind, concepts in sorted(scores.items())}
    return {
        kind: {
            "accuracy": statistics.mean(values),
            "standard_error": statistics.stdev(values) / len(values) ** 0.5,
        }
        for kind, values in means.items()
    }
