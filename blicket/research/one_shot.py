"""`blicket eval cub` and `gqa`: new words for a model of photographs, through `teach` and `ask`."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np

from blicket.common.display import progress
from blicket.engine.scene import PictureScene
from blicket.models.folder import ModelFolder, model_name
from blicket.perception.encoders.region_features import traits_of
from blicket.perception.encoders.tiles import is_of_tiles
from blicket.reasoner import Reasoner
from blicket.research.datasets.corpus import Corpus, Region, SceneGraph, by_name, lineage
from blicket.research.datasets.cub import read_cub
from blicket.research.datasets.episodes import EPISODES, QUESTIONS, STANDARD, CubTask
from blicket.research.datasets.gqa import is_tested, read_gqa
from blicket.research.features import cached_scenes

SHOTS = 5
MADE_UP = "wug"  # a name that gives nothing away
MIN_SIDE = 48  # pixels, for a GQA object to be used
BINS = 10  # for the expected calibration error

Report = dict[str, Any]


class Episode(NamedTuple):
    name: str
    examples: Sequence[Region]
    yes: Sequence[Region]
    no: Mapping[str, Sequence[Region]]
    """The negatives, grouped by kind."""
    neighbour: Region | None = None
    """A near relative, in a picture that is not asked about."""


class Verdict(NamedTuple):
    name: str
    kind: str
    right: bool
    probability: float


class Evaluation:
    def __init__(self, reasoner: Reasoner, episodes: Sequence[Episode], scenes: Mapping[Region, PictureScene]) -> None:
        self._reasoner, self._episodes, self._scenes = reasoner, episodes, scenes

    def taught(
        self, shots: int = 1, supplement: Callable[[str], str] = lambda name: "", later: str = "", made_up: bool = False
    ) -> list[Verdict]:
        """Teach and test each episode, under the concept's own name or a `made_up` one.

        `supplement` gives a concept's further sentence, and `later` is a further lesson on the neighbour's picture. In
        both, {0} is the word. In `later`, {1} is the neighbour's name.
        """
        verdicts = []
        for episode in progress(self._episodes, "Teaching and asking"):
            word, neighbour, reasoner = MADE_UP if made_up else episode.name, episode.neighbour, self._reasoner
            examples = map(self._scenes.__getitem__, episode.examples[:shots])
            reasoner.teach(f'This is a "{word}". {supplement(episode.name).format(word)}', *examples)
            if later and neighbour:
                reasoner.teach(later.format(word, neighbour.name), self._scenes[neighbour])
            verdicts += self.asked(episode, word)
            for name in [word, neighbour.name] if neighbour and "{1}" in later else [word]:
                reasoner.forget(name)
        return verdicts

    def asked(self, episode: Episode, word: str) -> list[Verdict]:
        program = self._reasoner.parse(f'Is there a "{word}"?').program
        assert program
        yes, *others = (
            self._reasoner.ask_many((program, self._scenes[region]) for region in regions)
            for regions in (episode.yes, *episode.no.values())
        )
        return [
            Verdict(episode.name, kind, answer.value is truth, answer.probability)
            for kind, no in zip(episode.no, others, strict=True)
            for truth, answers in ((True, yes), (False, no))
            for answer in answers
        ]


def cub(data: Path, model: str | None, split: str, seed: int, detect: bool = False) -> Report:
    corpus, model = read_cub(data / "cub"), model or "birds"
    task = CubTask(corpus)
    episodes = [*_species(task, split, Random(seed))]

    def kind(name: str) -> str:
        return f'It is a kind of "{corpus.hypernyms[name]}".'

    parts = (part for e in episodes for part in (e.examples, e.yes, *e.no.values(), filter(None, [e.neighbour])))
    regions = [*dict.fromkeys(region for part in parts for region in part)]
    with Reasoner.open(":memory:", model) as reasoner:
        if detect:
            scenes = {region: reasoner.see(region.picture) for region in progress(regions, "Seeing")}
        else:
            scenes = object_scenes([SceneGraph((1, 1), [region], []) for region in regions], model)
        evaluation = Evaluation(reasoner, episodes, scenes)
        runs = {"example_alone": evaluation.taught(), "example_alone_made_up": evaluation.taught(made_up=True)}
        reasoner.import_ontology(data / "cub/taxonomy.ttl")
        runs |= {
            "with_taxonomy": evaluation.taught(1, kind),
            "with_taxonomy_made_up": evaluation.taught(1, kind, made_up=True),
            "five_examples": evaluation.taught(SHOTS, kind),
            "five_examples_made_up": evaluation.taught(SHOTS, kind, made_up=True),
            "with_a_counter_example": evaluation.taught(1, kind, 'This is not a "{0}".'),
            "with_a_later_relative": evaluation.taught(1, kind, 'This is a "{1}".'),
            "parent_only": [v for e in episodes for v in evaluation.asked(e, task.known_ancestor(e.name))],
        }
    return {
        "species": len({episode.name for episode in episodes}),
        "episodes": len(episodes),
        **{name: accuracies(verdicts) for name, verdicts in runs.items()},
        "calibration_error": calibration_error(runs["with_taxonomy"] + runs["five_examples"]),
        "calibration_error_made_up": calibration_error(runs["with_taxonomy_made_up"] + runs["five_examples_made_up"]),
    }


def gqa_episodes(
    corpus: Corpus, graphs: Sequence[SceneGraph], split: str, draw: Random
) -> tuple[list[Episode], list[Episode]]:
    """Of object names, and of attributes' values. Test questions, yes and no alike, are about held-out photographs."""
    objects = [region for graph in graphs for region in graph.regions]
    askable = [region for graph in graphs if is_tested(graph) == (split == "test") for region in graph.regions]
    pictures = {region.picture for region in askable}

    def episodes(name: str, own: Sequence[Region], kind: str, others: Sequence[Region]) -> Iterable[Episode]:
        sides = [region for region in own if region.picture in pictures], others
        for example in draw.choices(own, k=EPISODES) if own else ():
            yes, no = ([region for region in side if region.picture != example.picture] for side in sides)
            if yes and no:
                yield Episode(name, [example], draw.choices(yes, k=QUESTIONS), {kind: draw.choices(no, k=QUESTIONS)})

    names: list[Episode] = []
    for name, regions in by_name(filter(_is_large, objects)).items():
        if _is_new_name(name, corpus, split):
            others = [region for region in askable if _is_large(region) and name not in region.concepts]
            names += episodes(name, regions, "any_other", others)
    values: list[Episode] = []
    for name in filter(corpus.attributes.get, corpus.splits[split]):
        rivals = {value for value, attribute in corpus.attributes.items() if attribute == corpus.attributes[name]}
        others = [region for region in askable if region.concepts & rivals and name not in region.concepts]
        values += episodes(name, [region for region in objects if name in region.concepts], "same_kind", others)
    return names, values


def gqa(data: Path, model: str | None, split: str, seed: int) -> Report:
    """The controls teach each word from a random object, so they show what a score owes to anything but the example."""
    corpus, model, draw = read_gqa(data / "gqa"), model or "photos", Random(seed)
    graphs = [graph for graph in corpus.graphs if graph.regions and (split == "test" or not is_tested(graph))]
    objects = [region for graph in graphs for region in graph.regions]
    names, values = gqa_episodes(corpus, graphs, split, draw)

    def unrelated(own: Sequence[Episode]) -> list[Episode]:
        return [episode._replace(examples=[draw.choice(objects)]) for episode in own]

    def attribute(name: str) -> str:
        return f'"{{0}}" is a {corpus.attributes[name]}.'

    scenes = object_scenes(graphs, model)
    with Reasoner.open(":memory:", model) as reasoner:
        report = {"names": len({episode.name for episode in names}), "episodes": len(names)}
        report["values"] = len({episode.name for episode in values})
        runs = {"example_alone": Evaluation(reasoner, names, scenes).taught(made_up=True)}
        runs["example_alone_control"] = Evaluation(reasoner, unrelated(names), scenes).taught(made_up=True)
        for name in {concept.name for concept in reasoner.concepts()} & {*corpus.splits[split], *corpus.splits["test"]}:
            reasoner.forget(name)
        evaluation = Evaluation(reasoner, values, scenes)
        runs["concepts"] = evaluation.taught(1, attribute)
        runs["concepts_made_up"] = evaluation.taught(1, attribute, made_up=True)
        runs["concepts_control"] = Evaluation(reasoner, unrelated(values), scenes).taught(1, attribute, made_up=True)
    scores = {name: accuracies(verdicts) for name, verdicts in runs.items()}
    return report | scores | {"calibration_error": calibration_error([*runs["example_alone"], *runs["concepts"]])}


def object_scenes(graphs: Sequence[SceneGraph], model: str) -> dict[Region, PictureScene]:
    """A scene of each true box alone. A picture's boxes are encoded together, and kept in the user's cache."""
    settings, scenes = ModelFolder.read(model_name(model)).settings, dict[Region, PictureScene]()
    for graph, scene in zip(graphs, cached_scenes(graphs, settings), strict=True):
        if is_of_tiles(scene.encoder):
            traits_of(scene.features).crowding[:] = 0  # type: ignore[index]
        scenes |= {region: scene.only([place]) for place, region in enumerate(graph.regions)}
    return scenes


def accuracies(verdicts: Iterable[Verdict]) -> Report:
    """For each kind of negatives: the accuracy, and its standard error over the concepts."""
    scores: defaultdict[str, defaultdict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for name, kind, right, _ in verdicts:
        scores[kind][name].append(right)
    means = {kind: [*map(statistics.fmean, concepts.values())] for kind, concepts in sorted(scores.items())}
    return {
        kind: {
            "accuracy": statistics.fmean(own),
            "standard_error": statistics.pstdev(own) / max(len(own) - 1, 1) ** 0.5,
        }
        for kind, own in means.items()
    }


def calibration_error(verdicts: Sequence[Verdict]) -> float:
    """The expected calibration error (ECE) of the answers' probabilities."""
    right, probabilities = np.array([verdict[2:] for verdict in verdicts], float).reshape(-1, 2).T
    gaps, _ = np.histogram(probabilities.clip(0.5, 1), BINS, (0.5, 1), weights=right - probabilities)
    return float(np.abs(gaps).sum() / max(len(right), 1))


def _species(task: CubTask, split: str, draw: Random) -> Iterable[Episode]:
    species = by_name(task.regions)
    for name in [name for name in task.splits[split] if name in species] * EPISODES:
        if drawn := task.draw(name, SHOTS, draw):
            examples, yes = ([task.regions[number] for number in part] for part in drawn[:2])
            no = {"any_other" if k == STANDARD else k: [task.regions[n] for n in part] for k, part in drawn[2].items()}
            asked = {region for regions in no.values() for region in regions}
            near = [region for other in no.get("untrained_relatives", ())[:1] for region in species[other.name]]
            yield Episode(name, examples, yes, no, next((region for region in near if region not in asked), None))


def _is_large(region: Region) -> bool:
    return min(region.box[2] - region.box[0], region.box[3] - region.box[1]) >= MIN_SIDE


def _is_new_name(name: str, corpus: Corpus, split: str) -> bool:
    """Test names are all those outside FALCON's 105 concepts, except kinds and plurals of base concepts."""
    if split == "val":
        return name in corpus.splits["val"]
    trained = {*corpus.splits["base"], *(f"{concept}s" for concept in corpus.splits["base"])}
    is_listed = any(name in concepts for concepts in corpus.splits.values())
    return not is_listed and not trained & {*lineage(name, corpus.hypernyms)}
