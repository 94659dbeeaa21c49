"""Rival words share an object by its distances to their examples, as sharply as those examples bear out."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.learners.calibrated import logit_table
from blicket.learners.known import KnownWords
from blicket.learners.learner import BaseLearner
from blicket.ontology.embeddings import Embedding

SHARPNESS = 20.0  # log odds, for each unit of the log of a distance, until examples show otherwise
SHARPNESS_SPREAD = 1.0  # the standard deviation of its log, in the prior
SHARPNESSES = SHARPNESS * 2 ** torch.linspace(-5, 1, 25)
MOST_HELD_OUT = 512
# Shares of the examples' length. Within the first, an object is that example again, but for rounding.
SAME_DISTANCE, LEAST_DISTANCE = 1e-3, 1e-7


class NearestLearner(BaseLearner):
    """The measure says which words could hold of an object. Of rivals that could, the nearer is the likelier."""

    def against_rivals(self, table: Tensor, points: Tensor, embeddings: Sequence[Embedding], known: KnownWords) -> None:
        if (taught := known.cached(_taught_examples, known)) is None:
            super().against_rivals(table, points, embeddings, known)
            return
        weights = taught.log_weights(points)
        fits = logsigmoid(logit_table(self.measure, points, taught.vectors))
        claims = weights + torch.stack([part.amax(-1) for part in fits.split(taught.form_counts, 1)], 1)
        for column, embedding in zip(table.T, embeddings, strict=True):
            place = taught.places[embedding.concept]
            odds_against = claims[:, taught.are_rivals[place]].logsumexp(-1) - weights[:, place]
            column.copy_(-torch.logaddexp(-column, odds_against))


class TaughtExamples:
    """Those of all words that have an embedding. A word's weight falls as a power of its distance (Shepard's method).

    That distance is the geometric mean of those to the word's nearest example and to its examples' mean.
    """

    def __init__(self, known: KnownWords, forms: dict[int, list[Embedding]], examples: dict[int, Tensor]) -> None:
        self.places = {word: place for place, word in enumerate(examples)}
        self.vectors = known.vectors([embedding for word in examples for embedding in forms[word]])
        self.form_counts = [len(forms[word]) for word in examples]
        rivals = (known.graph.rivals(word, known.taught) for word in examples)
        rows = [[word in own for word in examples] for own in rivals]
        self.are_rivals = torch.tensor(rows, device=self.vectors.device)
        self._counts = [len(own) for own in examples.values()]
        points = torch.cat([*examples.values()])
        self._unit = points.norm(dim=-1).mean().clamp(min=1e-30)  # points may have any scale
        self._points = points / self._unit
        self._means = torch.stack([own.mean(0) for own in self._points.split(self._counts)])
        self._sharpness = self._fit_sharpness()

    def log_weights(self, points: Tensor) -> Tensor:
        """[objects, words]. However much the words overlap, each keeps its very examples."""
        points = points / self._unit
        nearest = torch.stack([_log_distances(points, own).amin(-1) for own in self._points.split(self._counts)], 1)
        sameness = (math.log(SAME_DISTANCE) - nearest).relu()
        return SHARPNESS * sameness - self._sharpness * (nearest + _log_distances(points, self._means)) / 2

    def _fit_sharpness(self) -> float:
        """The likeliest, if each example in turn is left out and must be told from its word's rivals."""
        counts = torch.tensor(self._counts, device=self._points.device)
        owners = torch.repeat_interleave(counts)
        (held,) = (counts[owners] > 1).nonzero(as_tuple=True)
        if not len(held):
            return SHARPNESS
        held = held[:: math.ceil(len(held) / MOST_HELD_OUT)]
        points, words = self._points[held], owners[held, None]
        to_others = _log_distances(points, self._points).scatter(1, held[:, None], math.inf)
        nearest = torch.stack([own.amin(-1) for own in to_others.split(self._counts, 1)], 1)
        # Without an example, the mean of n lies n / (n - 1) times as far from it.
        shifts = (counts[words] / (counts[words] - 1)).log()
        distances = (nearest + _log_distances(points, self._means).scatter_add(1, words, shifts)) / 2
        margins = (distances.gather(1, words) - distances).masked_fill(~self.are_rivals[words[:, 0]], -math.inf)
        losses = torch.stack([-logsigmoid(-(one * margins).logsumexp(-1)).sum() for one in SHARPNESSES.tolist()])
        prior = ((SHARPNESSES / SHARPNESS).log() / SHARPNESS_SPREAD).square() / 2
        return float(SHARPNESSES[(losses.cpu() + prior).argmin()])


def _taught_examples(known: KnownWords) -> TaughtExamples | None:
    """None if there is no word to tell from another, or one that has an embedding and no examples."""
    forms: dict[int, list[Embedding]] = {}
    for embedding in known.embeddings:
        forms.setdefault(embedding.concept, []).append(embedding)
    examples = {word: own.unique(dim=0) for word in forms if (own := known.examples(word)) is not None}
    return TaughtExamples(known, forms, examples) if len(examples) == len(forms) > 1 else None


def _log_distances(points: Tensor, others: Tensor) -> Tensor:
    return torch.cdist(points, others, compute_mode="donot_use_mm_for_euclid_dist").clamp(min=LEAST_DISTANCE).log()
