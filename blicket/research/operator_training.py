"""Training a model's metaconcept operators.

A trial teaches one of the model's own words again from a few objects, as if it were new, and asks how it relates to
the other words. Trials draw from torch's global generator.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple, cast

import networkx as nx
import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from blicket.common.display import status
from blicket.learners.attribute_learner import AttributeLearner
from blicket.learners.cones import Forms
from blicket.learners.form_learner import FormLearner
from blicket.learners.operators import fit_operator, summarised
from blicket.learners.samples import Fact, Samples
from blicket.models.folder import ModelFolder
from blicket.models.model import load_model, pack_heads
from blicket.ontology.evidence import ABSENT, AGAINST, FOR, OTHER, OWN, Evidence
from blicket.ontology.graphs import reachable
from blicket.ontology.knowledge import KnowledgeBase, Relation
from blicket.reasoning.predicting import Leans

MAX_HIDDEN = 0.5  # the largest share of the other words that a trial hides
QUESTIONS = 48  # per metaconcept and trial
# Meronym questions per trial; choices for the number of stated wholes.
PART_QUESTIONS, SAID = 8, (1, 1, 2, 3, 5, 10, 100)

Parts = Mapping[str, Mapping[str, bool]]
"""For each part, which wholes have it and which lack it."""

TRIALS_PER_STEP = 8  # trials per step of training
SHOTS = (1, 1, 1, 2, 3, 5, 10)
DUPLICATES = 0.15  # the share of trials in which the model already has the word under another name
PICTURE_FOLDS = 3
ATTRIBUTE_LEANS = {"synonym": 2.0, "same_kind": 2.0, "hypernym": 3.0}
FORM_LEANS = ATTRIBUTE_LEANS | {"hypernym": 10.0, "meronym": 1.0}  # there are more hypernyms, so each is rarer


class Trial(NamedTuple):
    name: str
    forms: np.ndarray
    """The embedding that was learned for it."""
    known: Mapping[str, np.ndarray]
    """The other words' embeddings, from other pictures. If the word itself is among them, it is a duplicate."""


def with_operators(
    folder: ModelFolder, trials: Iterable[Trial], facts: Sequence[Fact], parts: Parts, leans: Leans, steps: int
) -> ModelFolder:
    """The model with trained operators. `facts` give the true answers.

    If all of a metaconcept's questions have the same answer, its operator is left as it was.
    """
    asked: defaultdict[str, list[tuple[Tensor, np.ndarray]]] = defaultdict(list)
    with status("Training the metaconcept operators"):
        model, sampler = load_model(folder.settings, folder.heads, "cpu"), _QuestionSampler(folder, facts, parts)
        for trial in trials:
            table = np.stack([trial.known.get(name, folder.embeddings[name]) for name in sampler.words])
            comparisons = model.compare(trial.forms[:1], table)
            for metaconcept, groups, answers in sampler.questions(trial):
                asked[metaconcept].append((summarised(comparisons, torch.from_numpy(groups))[0], answers))
        operators = {}
        for metaconcept, questions in asked.items():
            summaries, truth = torch.cat([s for s, _ in questions]), np.concatenate([a for _, a in questions])
            if truth.any() and not truth.all():
                operators[metaconcept] = fit_operator(summaries, torch.from_numpy(truth), steps)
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
            candidates = {"hypernym": [*folder.words], "same_kind": seen, "synonym": seen}
            self._groups = {
                metaconcept: {name: evidence.groups(metaconcept, knowledge.concept(name)) for name in names}
                for metaconcept, names in candidates.items()
            }
        self.words, self._parts = np.array(seen), parts
        self._had = [part for part, wholes in parts.items() for name in self.words if wholes.get(name)]

    def questions(self, trial: Trial) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """For each metaconcept, the groups [questions, words] and the answers."""
        random, name = self._random, trial.name
        shown = random.random(len(self.words)) > random.uniform(0, MAX_HIDDEN)
        present = np.isin(self.words, [*trial.known]) & (shown | (self.words == name))
        lineage, parents = reachable([name], self._parents.__getitem__), self._parents[name]
        truths = {
            "hypernym": lineage.__contains__,
            "same_kind": lambda other: other == name or bool(parents & self._parents[other]),
            "synonym": name.__eq__,
        }
        for metaconcept, candidates in self._groups.items():
            groups, names = np.where(present, np.stack([*candidates.values()]), ABSENT), np.array([*candidates])
            witnesses = [OWN, FOR] if metaconcept == "hypernym" else [OWN]
            rows = random.permutation(np.flatnonzero(np.isin(groups, witnesses).any(1)))[:QUESTIONS]
            yield metaconcept, groups[rows], np.array([truths[metaconcept](str(n)) for n in names[rows]], bool)
        drawn = random.choice(self._had, PART_QUESTIONS).tolist() if self._had else []
        asked = [(self._stated(part, present & (self.words != name)), self._parts[part].get(name)) for part in drawn]
        if asked := [
            (np.where(present, groups, ABSENT), has) for groups, has in asked if has is not None and FOR in groups
        ]:
            yield "meronym", np.stack([groups for groups, _ in asked]), np.array([has for _, has in asked])

    def _stated(self, part: str, among: np.ndarray) -> np.ndarray:
        """Simulate a user's statements about which words have a part. Half of the time none is negative."""
        random, groups = self._random, np.where(self.words == part, OWN, OTHER)
        for group, holds in [(FOR, True), (AGAINST, False)][: random.integers(1, 3)]:
            wholes = np.flatnonzero(among & [self._parts[part].get(name) is holds for name in self.words])
            groups[random.permutation(wholes)[: random.choice(SAID)]] = group
        return groups


def with_form_operators(folder: ModelFolder, samples: Samples, parts: Parts, steps: int) -> ModelFolder:
    trials = _form_trials(folder, samples, TRIALS_PER_STEP * steps)
    return with_operators(folder, trials, samples.facts, parts, FORM_LEANS, steps)


def with_attribute_operators(
    folder: ModelFolder, points: Tensor, values: Tensor, kinds: Mapping[str, Sequence[str]], steps: int
) -> ModelFolder:
    """`values` [objects, attributes] index the lists in `kinds`, which may include values that are no model word."""
    columns = zip(kinds.values(), values.T, strict=True)
    objects = {name: points[column == number] for names, column in columns for number, name in enumerate(names)}
    facts = [(name, Relation.VALUE_OF, kind) for kind, names in kinds.items() for name in names]
    trials = _attribute_trials(folder, objects, kinds, TRIALS_PER_STEP * steps)
    return with_operators(folder, trials, facts, {}, ATTRIBUTE_LEANS, steps)


def _form_trials(folder: ModelFolder, samples: Samples, count: int) -> Iterator[Trial]:
    """Cross-validated by picture: a word's examples are never used for the other words' prototypes."""
    model = load_model(folder.settings, folder.heads, "cpu")
    points, learner = model.embed(samples.features.numpy()), cast(FormLearner, deepcopy(model.learner))
    cohort, in_cohort = learner.cohort, np.array(folder.settings["cohort"])
    for fold in range(PICTURE_FOLDS):
        shown, known = samples.pictures % PICTURE_FOLDS == fold, {}
        for name in samples.leaves:
            if (others := samples.members[name] & ~shown).any():
                forms = Forms.unpack(torch.tensor(folder.embeddings[name]), learner.views)
                known[name] = (
                    forms._replace(means=points[others].mean(0), counts=torch.tensor(others.sum())).pack().numpy()
                )
        objects = {name: points[samples.members[name] & shown] for name in samples.leaves}
        for name, examples, is_duplicate in _lessons(objects, count // PICTURE_FOLDS):
            learner.cohort = cohort[(in_cohort != name) | is_duplicate]
            rest = {other: row for other, row in known.items() if other != name or is_duplicate}
            yield Trial(name, learner.predict(examples, _graph([])).numpy(), rest)


def _attribute_trials(
    folder: ModelFolder, objects: Mapping[str, Tensor], kinds: Mapping[str, Sequence[str]], count: int
) -> Iterator[Trial]:
    for name, examples, is_duplicate in _lessons(objects, count):
        known = {other: row for other, row in folder.embeddings.items() if other != name or is_duplicate}
        siblings = [known[other] for values in kinds.values() if name in values for other in values if other in known]
        learner = AttributeLearner(torch.tensor(np.stack([*known.values()])))
        told = siblings if torch.rand(()) < 0.5 else []  # half of the lessons name the attribute
        yield Trial(name, learner.predict(examples, _graph(told)).numpy(), known)


def _lessons(objects: Mapping[str, Tensor], count: int) -> Iterator[tuple[str, Tensor, bool]]:
    names = [name for name, points in objects.items() if len(points)]
    for number in torch.randint(len(names), (count,)).tolist() if names else ():
        points, shots = objects[names[number]], SHOTS[torch.randint(len(SHOTS), ())]
        yield names[number], points[torch.randperm(len(points))[:shots]], bool(torch.rand(()) < DUPLICATES)


def _graph(siblings: Sequence[np.ndarray]) -> nx.DiGraph:
    graph = nx.DiGraph({0: {}}, concept=0)
    for node, embedding in enumerate(siblings, 1):
        graph.add_node(node, embedding=embedding)
        graph.add_edge(0, node, type="same_kind")
    return graph
