"""Meta-training the default learner: a concept is taught as if it were new, among rivals, and then asked about."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from blicket.grammar.vocabulary import Role
from blicket.learners.cones import MOST_SHOTS
from blicket.learners.form_learner import FormLearner, Relatives
from blicket.learners.rivals import COHORT, COUNTER_EXAMPLE, WORD, RivalCosines
from blicket.learners.samples import QUESTIONS, Samples
from blicket.learners.views import View, ViewSpace, cosines, fit_space, unit
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

SHOTS = (1, 1, 1, 1, 2, 3, 5, MOST_SHOTS)
NEIGHBOURS = 4  # examples at most, of what a word is corrected on
LIKENESS = 8  # log odds of being that, for each unit of cosine
AGAIN = 0.7  # of the negatives after a correction, which show more of it
VALUE_SHARE = 0.7  # of a value's negatives, which have another value of its attribute
# Shares of the episodes.
NO_SUPPLEMENT = 0.3
TWO_FORMS = 0.1  # the word stands for two concepts
TWIN = 0.1  # the model knows the concept already, by another name
TAUGHT_WORDS = 0.25  # the user has taught other words too
CORRECTED = 0.25  # a neighbour was shown, as a counter-example or under its own name
# Of the known concepts, in each episode. Their objects then stand for those that no model was trained on.
HIDDEN = 0.3


class Episodes(NamedTuple):
    examples: Tensor
    """[episodes, shots]: numbers of objects."""
    present: Tensor
    relatives: Relatives
    known: Tensor
    """[episodes, cohort]"""
    rivals: Tensor
    """[rivals, dim]: those that all episodes draw on."""
    own_rivals: Tensor
    """[episodes, further rivals, dim]"""
    counts: Tensor
    """[episodes, all rivals]: as in `RivalCosines`."""
    kinds: Tensor
    questions: Tensor
    """[episodes, 2 * QUESTIONS]: numbers of objects, first those that are to get a yes."""


class Fold:
    """Some concepts, among others that were made without them. The pictures that are `asked` about make nothing."""

    def __init__(
        self, samples: Samples, space: ViewSpace, new: Collection[str], asked: np.ndarray, relative_share: float
    ) -> None:
        self.points, self._views = space(samples.features), space.views
        members, seen = samples.members, ~asked & ~np.isin(samples.names, list(new))
        known = [name for name in members if name not in new and (members[name] & seen).any()]
        negatives = {
            name: samples.negative_weights(name, VALUE_SHARE if name in samples.values else relative_share, asked)
            for name in new
        }
        self.concepts = [
            name
            for name in new
            if (members[name] & asked).any() and (members[name] & ~asked).any() and negatives[name].any()
        ]

        def table(rows: Mapping[str, np.ndarray], names: Sequence[str], among: np.ndarray | bool = True) -> Tensor:
            return torch.from_numpy(np.array([rows[name] * among for name in names], np.float32)).view(-1, len(asked))

        self._counts = (objects := table(members, known, seen)).sum(1)
        self._means = objects @ self.points / self._counts[:, None]
        nouns = [name for name in samples.leaves if name not in samples.values]
        self._in_cohort = torch.tensor([name in nouns for name in known], dtype=torch.bool)
        self.cohort = unit(self._means[self._in_cohort], self._views)
        self._edges = _edges(samples, known, self.concepts)
        self._is_noun = torch.tensor([name not in samples.values for name in self.concepts])
        self._shown, self._yes = (table(members, self.concepts, side) for side in (~asked, asked))
        self._members, self._classes, self._asked = self._shown + self._yes, samples.classes, torch.from_numpy(asked)
        self._no = table(negatives, self.concepts)
        self._denied = table({name: samples.negative_weights(name, 0.7, ~asked) for name in new}, self.concepts)
        self._taught = table(members, [name for name in nouns if (members[name] & ~asked).any()], ~asked)

    def draw(self, size: int) -> Episodes:
        """From torch's global generator."""

        def chance(share: float, *shape: int) -> Tensor:
            return torch.rand(size, *shape) < share

        first, second = torch.randint(len(self.concepts), (2, size))
        is_noun, shots = self._is_noun[first], torch.tensor(SHOTS)[torch.randint(len(SHOTS), (size,))]
        double = chance(TWO_FORMS) & (shots > 1) & is_noun & self._is_noun[second] & (first != second)
        second = second.where(double, first)
        picks = [_some(self._shown[concepts], MOST_SHOTS) for concepts in (first, second)]
        from_second = double[:, None] & (torch.arange(MOST_SHOTS) % 2 == 1)
        examples, present = (other.where(from_second, one) for one, other in zip(*picks, strict=True))
        present &= torch.arange(MOST_SHOTS) < shots[:, None]
        yes = torch.multinomial(self._yes[first] + self._yes[second], QUESTIONS, replacement=True)
        no = torch.multinomial(self._no[first] * (1 - self._yes[second]) + 1e-30, QUESTIONS, replacement=True)

        there = ~chance(HIDDEN, len(self._means))
        edges = self._edges[first] & there[:, None] & (~chance(NO_SUPPLEMENT) & ~double)[:, None, None]
        known = there[:, self._in_cohort]

        objects, real = _some(self._taught, int(shots[0]))
        taught = (self.points[objects] * real[..., None]).sum(1)
        apart = (self._shown[first] + self._shown[second]) @ self._taught.T == 0
        others = apart & (chance(TAUGHT_WORDS) & is_noun)[:, None] & (torch.rand(apart.shape) < torch.rand(size, 1))
        rest = self._shown[first].scatter_reduce(1, examples, 1 - present.float(), "amin")

        # Users correct a word on what it mistakes, and then ask about more of the same.
        alike = (LIKENESS * self.points[examples[:, 0]] @ self.points.T / self._views.shape[1]).exp()
        mistaken = torch.multinomial(self._denied[first] * (1 - self._shown[second]) * alike + 1e-30, 1)
        neighbours = (
            (self._classes == self._classes[mistaken]) * (1 - self._members[first]) * (1 - self._members[second])
        )
        shown, real_shown = _some(neighbours * ~self._asked, NEIGHBOURS)
        real_shown &= torch.arange(NEIGHBOURS) < torch.randint(-2, NEIGHBOURS + 1, (size, 1)).clamp(min=1)
        corrected, by_denial = chance(CORRECTED, 1) & real_shown[:, :1], chance(0.5, 1)
        again = torch.multinomial(neighbours * self._asked + 1e-30, QUESTIONS, replacement=True)
        no = again.where(corrected & chance(AGAIN, QUESTIONS) & (neighbours * self._asked).any(1, keepdim=True), no)
        neighbour = (self.points[shown] * real_shown[..., None]).sum(1, keepdim=True)

        counts = {
            "cohort": self._counts[self._in_cohort] * (known & is_noun[:, None] & ~edges[:, 1, self._in_cohort]),
            "siblings": self._counts * edges[:, 1],
            "taught": real.sum(1) * others,
            "twin": (rest.sum(1) * (chance(TWIN) & is_noun))[:, None],
            "neighbour": real_shown.sum(1, keepdim=True) * (corrected & ~by_denial),
            "denied": real_shown & corrected & by_denial,
        }
        sizes = torch.tensor([part.shape[1] for part in counts.values()])
        return Episodes(
            examples,
            present,
            Relatives.of(self._means, self._counts, edges, self._views),
            known,
            unit(torch.cat([self.cohort, self._means, taught]), self._views),
            unit(torch.cat([(rest @ self.points)[:, None], neighbour, self.points[shown]], 1), self._views),
            torch.cat([*counts.values()], 1),
            torch.tensor([COHORT, WORD, WORD, COHORT, WORD, COUNTER_EXAMPLE]).repeat_interleave(sizes),
            torch.cat([yes, no], 1),
        )


def _some(members: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`count` different objects [rows, count] of each row of `members`, and which are real, where it has fewer."""
    keys, objects = torch.nn.functional.pad(members * (1 + torch.rand(members.shape)), (0, count)).topk(count)
    return objects * (keys > 0), keys > 0


def _edges(samples: Samples, known: Sequence[str], new: Sequence[str]) -> Tensor:
    """[new, 2, known]: the hypernyms and the siblings that a knowledge base would give each new concept."""
    knowledge = KnowledgeBase(None)
    with knowledge.transaction(write=True):
        event = knowledge.create("episodes", {}, b"")

        def number(name: str) -> int:
            return knowledge.intern(name, Role.CONCEPT, event)

        places = {number(name): place for place, name in enumerate(known)}
        for concept in places:
            knowledge.set_embedding(concept, Origin.BUNDLED, np.zeros(1))
        for subject, relation, other in samples.facts:
            knowledge.add_fact(number(subject), relation, number(other), event)
        neighbourhoods, edges = Neighbourhoods(knowledge), torch.zeros(len(new), 2, len(known), dtype=torch.bool)
        for row, name in zip(edges, new, strict=True):
            for _, node, kind in neighbourhoods.concept_graph(number(name)).edges(data="type"):
                row[int(kind == "same_kind"), places[node]] = kind != "hyponym"
    knowledge.database.close()
    return edges


CONCEPT_FOLDS, PICTURE_FOLDS = 5, 3
EPISODES = 48  # in a step
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.05
ANSWERS = torch.tensor([1.0, 0.0]).repeat_interleave(QUESTIONS)


def cross_fitted_folds(samples: Samples, views: Sequence[View], relative_share: float) -> list[Fold]:
    """Each concept is taught in a space, and among relatives, that never saw its objects nor those asked about.

    A concept that had helped to make them would be easier than any that a user brings.
    """
    folds = []
    for first in range(CONCEPT_FOLDS):
        new = samples.leaves[first::CONCEPT_FOLDS]
        for part in range(PICTURE_FOLDS):
            asked = samples.pictures % PICTURE_FOLDS == part
            seen = samples.in_domain & ~asked & ~np.isin(samples.names, new)
            if new and seen.any():
                space = fit_space(samples.features[seen], samples.classes[seen], views)
                folds.append(Fold(samples, space, new, asked, relative_share))
    return [fold for fold in folds if fold.concepts]


def meta_train(learner: FormLearner, folds: Sequence[Fold], steps: int) -> None:
    weights = [*learner.parameters()]
    optimiser = torch.optim.AdamW(weights, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in range(steps if folds else 0):
        fold = folds[step % len(folds)]
        predicted = _answer(learner, fold, fold.draw(EPISODES))
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(predicted, ANSWERS.expand_as(predicted)).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        schedule.step()


@torch.no_grad()
def accuracy(learner: FormLearner, folds: Sequence[Fold], episodes: int) -> float | None:
    """None if the folds allow no episode."""
    predicted = [_answer(learner, fold, fold.draw(episodes)) for fold in folds if fold.concepts]
    return float(((torch.cat(predicted) > 0) == ANSWERS).float().mean()) if predicted else None


def _answer(learner: FormLearner, fold: Fold, episodes: Episodes) -> Tensor:
    """The log odds [episodes, questions]."""
    inputs = fold.points[episodes.examples], episodes.present, episodes.relatives, episodes.known
    forms = torch.func.functional_call(learner, {"cohort": fold.cohort}, inputs)
    asked, views, both = fold.points[episodes.questions], learner.views, (episodes.rivals, episodes.own_rivals)
    rivals = RivalCosines(
        torch.cat([cosines(asked, part, views) for part in both], 2),
        torch.cat([forms.cosines(part, views) for part in both], 1),
        episodes.counts,
        episodes.kinds,
    )
    logits: Tensor = learner.rivals(forms, forms.cosines(asked, views), rivals)
    return logits.masked_fill(~episodes.present[:, None], -1e4).amax(-1)
