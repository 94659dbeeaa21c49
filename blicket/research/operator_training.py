"""Training a model's metaconcept operators.

A trial teaches one of the model's own words again from a few objects, as if it were new, and asks how it relates to
the other words. Trials draw from torch's global generator.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from typing import NamedTuple, cast

import networkx as nx
import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from blicket.common.display import status
from blicket.learners.attribute_learner import AttributeLearner
from blicket.learners.operators import fit_operator, summarised
from blicket.learners.pretraining import moved
from blicket.learners.samples import Fact, Samples
from blicket.models.folder import ModelFolder
from blicket.models.model import NamedModel, load_model, pack_heads
from blicket.ontology.evidence import ABSENT, AGAINST, FOR, OTHER, OWN, Evidence
from blicket.ontology.facts import Relation
from blicket.ontology.graphs import reachable
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.predicting import Leans

MAX_HIDDEN = 0.5  # the largest share of the other words that a trial hides
NEGATIVES = 48  # per metaconcept and trial
# Meronym questions per trial; choices for the number of stated wholes.
PART_QUESTIONS, SAID = 8, (1, 1, 2, 3, 5, 10, 100)

Parts = Mapping[str, Mapping[str, bool]]
"""For each part, which wholes have it and which lack it."""

ATTRIBUTE_TRIALS, NAMED_TRIALS = 8, 2  # per step of training
SHOTS = (1, 1, 1, 2, 3, 5, 10)
DUPLICATES = 0.15  # the share of trials in which the model already has the word under another name
PICTURE_FOLDS = 3
SHOWN_SHARES = (0, 0.5, 1)  # of the words that have only a name, those that get examples in a round
ATTRIBUTE_LEANS = {"synonym": 2.0, "same_kind": 2.0, "hypernym": 3.0}
NAMED_LEANS = ATTRIBUTE_LEANS | {"hypernym": 10.0, "meronym": 1.0}  # there are more hypernyms, so each is rarer


class Trial(NamedTuple):
    name: str
    form: np.ndarray
    """The embedding that was learned for it."""
    is_duplicate: bool
    """Whether the model's own embedding of the word stays among the others."""


class Round(NamedTuple):
    known: Mapping[str, np.ndarray]
    """The embeddings of the words that are present, from other pictures than the trials'."""
    trials: Sequence[Trial]


class Questions(NamedTuple):
    metaconcept: str
    groups: np.ndarray
    """[questions, words]"""
    answers: np.ndarray
    skipped: int = 0
    """How many more have the answer no."""


def with_operators(
    folder: ModelFolder, rounds: Iterable[Round], facts: Sequence[Fact], parts: Parts, leans: Leans, steps: int
) -> ModelFolder:
    """The model with trained operators. `facts` give the true answers.

    If all of a metaconcept's questions have the same answer, its operator is left as it was.
    """
    asked: defaultdict[str, list[tuple[Tensor, np.ndarray]]] = defaultdict(list)
    skipped: Counter[str] = Counter()
    with status("Training the metaconcept operators"):
        model, sampler = load_model(folder.settings, folder.heads, "cpu"), _QuestionSampler(folder, facts, parts)
        for known, trials in filter(lambda own: own.trials, rounds):
            embeddings, present = folder.embeddings | {**known}, np.isin(sampler.words, [*known])
            table = np.vstack([embeddings[name] for name in dict.fromkeys(sampler.words)], dtype=np.float32)
            comparisons = model.compare(np.stack([trial.form for trial in trials]), table)
            for trial, own in zip(trials, comparisons.split(1), strict=True):
                for metaconcept, groups, answers, more in sampler.questions(trial, present):
                    asked[metaconcept].append((summarised(own, torch.from_numpy(groups))[0], answers))
                    skipped[metaconcept] += more
        operators = {}
        for metaconcept, questions in asked.items():
            summaries, truth = torch.cat([s for s, _ in questions]), np.concatenate([a for _, a in questions])
            if truth.any() and not truth.all():
                operators[metaconcept] = operator = fit_operator(summaries, torch.from_numpy(truth), steps)
                # Skipping negatives raised the odds of yes.
                bias = operator.get_parameter("network.2.bias")
                bias.data -= math.log1p(skipped[metaconcept] / (~truth).sum())
    heads = pack_heads(**{f"{name}_operator": operator for name, operator in operators.items()})
    return _with_heads(folder, {name: leans[name] for name in operators}, safetensors.torch.load(heads))


def with_operators_of(source: ModelFolder, folder: ModelFolder) -> ModelFolder:
    """Copy the operators of `source`. Their inputs are similarities, so they work in any space of the same kind."""
    weights = {name: tensor for name, tensor in safetensors.torch.load(source.heads).items() if "_operator." in name}
    return _with_heads(folder, source.settings.get("operators", {}), weights)


def _with_heads(folder: ModelFolder, leans: Leans, weights: dict[str, Tensor]) -> ModelFolder:
    settings = folder.settings | {"operators": {**folder.settings.get("operators", {}), **leans}}
    return replace(
        folder, settings=settings, heads=safetensors.torch.save(safetensors.torch.load(folder.heads) | weights)
    )


class _QuestionSampler:
    """Samples a trial's questions, with the evidence grouped as a knowledge base of the model would group it."""

    def __init__(self, folder: ModelFolder, facts: Sequence[Fact], parts: Parts) -> None:
        self._random = np.random.default_rng(int(torch.randint(2**31, ())))
        self._parents = defaultdict(set)
        for child, _, parent in facts:
            self._parents[child].add(parent)
        knowledge = KnowledgeBase(None)
        with closing(knowledge.database), knowledge.transaction(write=True):
            folder.install(knowledge, "trials")
            evidence = Evidence(knowledge)
            seen = [*map(knowledge.name, evidence.owners.tolist())]
            owners = [*dict.fromkeys(seen)]
            self._candidates = {"hypernym": [*folder.words], "same_kind": owners, "synonym": owners}
            self._groups = {
                metaconcept: np.stack([evidence.groups(metaconcept, knowledge.concept(name)) for name in names])
                for metaconcept, names in self._candidates.items()
            }
        self._witnesses = {
            metaconcept: np.isin(groups, [OWN, FOR] if metaconcept == "hypernym" else [OWN])
            for metaconcept, groups in self._groups.items()
        }
        self.words, self._parts = np.array(seen), parts
        self._wholes = {
            (part, holds): np.array([wholes.get(name) is holds for name in seen])
            for part, wholes in parts.items()
            for holds in (True, False)
        }
        self._had = [part for part, wholes in parts.items() for name in self.words if wholes.get(name)]

    def questions(self, trial: Trial, known: np.ndarray) -> Iterator[Questions]:
        """`known` marks the words that may be present."""
        random, name = self._random, trial.name
        shown = random.random(len(self.words)) > random.uniform(0, MAX_HIDDEN)
        present = known & np.where(self.words == name, trial.is_duplicate, shown)
        lineage, parents = reachable([name], self._parents.__getitem__), self._parents[name]
        truths = {
            "hypernym": lineage.__contains__,
            "same_kind": lambda other: other == name or bool(parents & self._parents[other]),
            "synonym": name.__eq__,
        }
        for metaconcept, names in self._candidates.items():
            answers = np.array([*map(truths[metaconcept], names)], bool)
            askable = (self._witnesses[metaconcept] & present).any(1)
            yes, no = np.flatnonzero(askable & answers), random.permutation(np.flatnonzero(askable & ~answers))
            rows = np.concatenate([yes, no[:NEGATIVES]])
            groups = np.where(present, self._groups[metaconcept][rows], ABSENT)
            yield Questions(metaconcept, groups, answers[rows], len(no[NEGATIVES:]))
        drawn = random.choice(self._had, PART_QUESTIONS).tolist() if self._had else []
        asked = [(self._stated(part, present & (self.words != name)), self._parts[part].get(name)) for part in drawn]
        if asked := [
            (np.where(present, groups, ABSENT), has) for groups, has in asked if has is not None and FOR in groups
        ]:
            yield Questions("meronym", np.stack([groups for groups, _ in asked]), np.array([has for _, has in asked]))

    def _stated(self, part: str, among: np.ndarray) -> np.ndarray:
        """Simulate a user's statements about which words have a part. Half of the time none is negative."""
        random, groups = self._random, np.where(self.words == part, OWN, OTHER)
        for group, holds in [(FOR, True), (AGAINST, False)][: random.integers(1, 3)]:
            wholes = np.flatnonzero(among & self._wholes[part, holds])
            groups[random.permutation(wholes)[: random.choice(SAID)]] = group
        return groups


def with_named_operators(folder: ModelFolder, samples: Samples, parts: Parts, steps: int) -> ModelFolder:
    """For a `NamedModel`. The trials teach those of its words that `samples` has objects of, each under no name."""
    rounds = _named_rounds(folder, samples, NAMED_TRIALS * steps)
    return with_operators(folder, rounds, samples.facts, parts, NAMED_LEANS, steps)


def with_attribute_operators(
    folder: ModelFolder, points: Tensor, values: Tensor, kinds: Mapping[str, Sequence[str]], steps: int
) -> ModelFolder:
    """`values` [objects, attributes] index the lists in `kinds`, which may include values that are no model word."""
    columns = zip(kinds.values(), values.T, strict=True)
    objects = {name: points[column == number] for names, column in columns for number, name in enumerate(names)}
    facts = [(name, Relation.VALUE_OF, kind) for kind, names in kinds.items() for name in names]
    trials = [*_attribute_trials(folder, objects, kinds, ATTRIBUTE_TRIALS * steps)]
    return with_operators(folder, [Round(folder.embeddings, trials)], facts, {}, ATTRIBUTE_LEANS, steps)


def _named_rounds(folder: ModelFolder, samples: Samples, trials: int) -> Iterator[Round]:
    """Cross-validated by picture: a word's examples are never used for the other words' prototypes.

    A user's words have examples, so in some rounds words that have only a name are taught too. Where all of them are,
    those without objects are absent, as in a model of a user's own classes.
    """
    model = cast(NamedModel, load_model(folder.settings, folder.heads, "cpu"))
    points, learner = model.embed(samples.features.numpy()), model.learner

    def taught(examples: Tensor) -> np.ndarray:
        return learner.predict(examples, _graph([]))[0].numpy()

    named = {word: rows for word, rows in folder.embeddings.items() if not rows[..., -1].any()}
    plans = [*product(range(PICTURE_FOLDS), SHOWN_SHARES)]
    for fold, share in plans:
        shown, known = samples.pictures % PICTURE_FOLDS == fold, {} if share == 1 else {**named}
        for name in samples.leaves:
            others, rows = points[samples.members[name] & ~shown], folder.embeddings[name]
            if len(others) and name not in named:
                known[name] = moved(learner.measure, torch.tensor(rows, dtype=torch.float32), others).numpy()
            elif len(others) and torch.rand(()) < share:
                known[name] = np.broadcast_to(taught(_some(others)), rows.shape)
        objects = {name: points[samples.members[name] & shown] for name in samples.leaves}
        lessons = _lessons(objects, math.ceil(trials / len(plans)))
        own = [Trial(name, taught(examples), is_duplicate) for name, examples, is_duplicate in lessons]
        by_name = [name for name in samples.leaves if name in named and share < 1]  # people ask about those too
        yield Round(known, own + [Trial(name, named[name][0].astype(np.float32), False) for name in by_name])


def _attribute_trials(
    folder: ModelFolder, objects: Mapping[str, Tensor], kinds: Mapping[str, Sequence[str]], count: int
) -> Iterator[Trial]:
    for name, examples, is_duplicate in _lessons(objects, count):
        known = {other: row for other, row in folder.embeddings.items() if other != name or is_duplicate}
        siblings = [known[other] for values in kinds.values() if name in values for other in values if other in known]
        learner = AttributeLearner(torch.tensor(np.stack([*known.values()])))
        told = siblings if torch.rand(()) < 0.5 else []  # half of the lessons name the attribute
        yield Trial(name, learner.predict(examples, _graph(told))[0].numpy(), is_duplicate)


def _lessons(objects: Mapping[str, Tensor], count: int) -> Iterator[tuple[str, Tensor, bool]]:
    names = [name for name, points in objects.items() if len(points)]
    for number in torch.randint(len(names), (count,)).tolist() if names else ():
        yield names[number], _some(objects[names[number]]), bool(torch.rand(()) < DUPLICATES)


def _some(points: Tensor) -> Tensor:
    shots = SHOTS[torch.randint(len(SHOTS), ())]
    return points[torch.randperm(len(points))[:shots]]


def _graph(siblings: Sequence[np.ndarray]) -> nx.DiGraph:
    graph = nx.DiGraph({0: {}}, concept=0)
    for node, embedding in enumerate(siblings, 1):
        graph.add_node(node, embedding=embedding)
        graph.add_edge(0, node, type="same_kind")
    return graph
