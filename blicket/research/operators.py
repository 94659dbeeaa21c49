"""Training a model's metaconcept operators: its own words are taught again, as if new, and asked about."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from blicket.common.display import status
from blicket.learners.operators import fit_operator, summarised
from blicket.learners.samples import Fact
from blicket.models.folder import ModelFolder
from blicket.models.model import load_model, pack_heads
from blicket.ontology.evidence import ABSENT, AGAINST, FOR, OTHER, OWN, Evidence
from blicket.ontology.graphs import reachable
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.predicting import Leans

MOST_HIDDEN = 0.5  # of the other words, in a trial
QUESTIONS = 48  # of each metaconcept, in a trial
PART_QUESTIONS, SAID = 8, (1, 1, 2, 3, 5, 10, 100)  # how many wholes were said to have a part, or to lack it

Parts = Mapping[str, Mapping[str, bool]]
"""For each part, which wholes have it and which lack it."""


class Trial(NamedTuple):
    name: str
    forms: np.ndarray
    """What it was learned as."""
    known: Mapping[str, np.ndarray]
    """The other words' embeddings, made from other pictures. With the word itself among them, it is a duplicate."""


def with_operators(
    folder: ModelFolder, trials: Iterable[Trial], facts: Sequence[Fact], parts: Parts, leans: Leans, steps: int
) -> ModelFolder:
    """`facts` place the trials' words. A metaconcept whose trials all have one answer keeps the operator it has."""
    asked: defaultdict[str, list[tuple[Tensor, np.ndarray]]] = defaultdict(list)
    with status("Training the metaconcept operators"):
        model, examiner = load_model(folder.settings, folder.heads, "cpu"), _Examiner(folder, facts, parts)
        for trial in trials:
            table = np.stack([trial.known.get(name, folder.embeddings[name]) for name in examiner.words])
            comparisons = model.compare(trial.forms[:1], table)
            for metaconcept, groups, answers in examiner.questions(trial):
                asked[metaconcept].append((summarised(comparisons, torch.from_numpy(groups))[0], answers))
        operators = {}
        for metaconcept, questions in asked.items():
            summaries, truth = torch.cat([s for s, _ in questions]), np.concatenate([a for _, a in questions])
            if truth.any() and not truth.all():
                operators[metaconcept] = fit_operator(summaries, torch.from_numpy(truth), steps)
    heads = pack_heads(**{f"{name}_operator": operator for name, operator in operators.items()})
    return _with_heads(folder, {name: leans[name] for name in operators}, safetensors.torch.load(heads))


def with_operators_of(source: ModelFolder, folder: ModelFolder) -> ModelFolder:
    """They see only likenesses, so they serve any space of the same kind."""
    weights = {name: tensor for name, tensor in safetensors.torch.load(source.heads).items() if "_operator." in name}
    return _with_heads(folder, source.settings.get("operators", {}), weights)


def _with_heads(folder: ModelFolder, leans: Leans, weights: dict[str, Tensor]) -> ModelFolder:
    settings = folder.settings | {"operators": {**folder.settings.get("operators", {}), **leans}}
    return replace(
        folder, settings=settings, heads=safetensors.torch.save(safetensors.torch.load(folder.heads) | weights)
    )


class _Examiner:
    """It groups the words as a knowledge base of the model would. It draws from torch's global generator."""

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
        shown = random.random(len(self.words)) > random.uniform(0, MOST_HIDDEN)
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
        """What a user might have said of a part. Half of them deny nothing."""
        random, groups = self._random, np.where(self.words == part, OWN, OTHER)
        for group, holds in [(FOR, True), (AGAINST, False)][: random.integers(1, 3)]:
            wholes = np.flatnonzero(among & [self._parts[part].get(name) is holds for name in self.words])
            groups[random.permutation(wholes)[: random.choice(SAID)]] = group
        return groups
