"""How words that vie for an object share its probability. It lives within one transaction."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.learners.forms import Forms
from blicket.learners.views import unit
from blicket.models.kinds import FormModel
from blicket.models.model import Model
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import Embedding, KnowledgeBase
from blicket.reasoning.competition import competition
from blicket.reasoning.competition.base import Competition, stacked

# Chosen on CUB's validation species.
BY_ODDS, BY_MEAN, BY_NEAREST = 0.5, 15.0, 5.0  # the weights of a word's log odds, and of two cosines
BENEFIT, LIFT, MANY = 3.0, 0.5, 50  # log odds against their look-alikes, and outright, for so many words or more
SCATTER = 1.0  # of a word's objects, in units of their mean's squared length
SHORTLIST = 10  # words for each object, whose rivals are heard
HOPELESS = -6.0  # log odds


class Sharing:
    """By default a word keeps its own probability, unless together they would have more than 1."""

    def __init__(self, knowledge: KnowledgeBase, model: Model, words: Sequence[int], kinds: np.ndarray) -> None:
        """`kinds` [words, words] marks each word's hypernyms. A word does not vie with its own kinds."""
        self._rule = competition(knowledge, model, Neighbourhoods(knowledge))
        self._embeddings: dict[int, list[Embedding]] = {word: [] for word in words}
        for embedding in knowledge.all_embeddings():
            self._embeddings.get(embedding.concept, []).append(embedding)
        self.leaves = np.asarray(~kinds.any(0))
        self._kinds = kinds

    def probabilities(self, points: Tensor, sizes: np.ndarray, prominent: np.ndarray) -> np.ndarray:
        """[objects, words], from each object's scene's size, and whether it is that scene's prominent one."""
        rule = self._rule
        priors, meanings = _priors(rule, sizes, prominent, points), set()
        table = points.new_zeros(len(points), len(self._embeddings))
        for column, embeddings in zip(table.T, self._embeddings.values(), strict=True):
            if (meaning := rule.meaning(embeddings)) not in meanings:  # two words of one meaning must not split it
                meanings.add(meaning)
                column.copy_((rule.logits(points, embeddings).amax(-1) + priors).sigmoid())
        chances = table.double().numpy(force=True)
        return np.where(self.leaves, chances / chances[:, self.leaves].sum(-1, keepdims=True).clip(min=1), chances)


class FormSharing(Sharing):
    """A word must be the nearest of them, and it must hold.

    Its log odds tell whether it holds. Which is nearest, its examples tell better, since they have no bias each.
    """

    def __init__(self, knowledge: KnowledgeBase, model: FormModel, words: Sequence[int], kinds: np.ndarray) -> None:
        super().__init__(knowledge, model, words, kinds)
        # The more words there are, the likelier it is that a picture shows one of them. One alone is as in a question.
        self._trust = min(1, math.log(len(words), MANY))
        views = self._views = model.views
        anchors = []
        for word, embeddings in self._embeddings.items():
            bundled = [embedding for embedding in embeddings if embedding.origin is Origin.BUNDLED]
            parts = [unit(Forms.unpack(stacked(bundled, views), views).means, views)] if bundled else []
            if features := knowledge.examples.features(word):
                parts.append(model.embed(np.stack(features)))
            anchors.append(torch.cat(parts or [unit(Forms.unpack(stacked(embeddings, views), views).means, views)]))
        own = [*self._embeddings.values()]
        self._forms = Forms.unpack(stacked([embedding for embeddings in own for embedding in embeddings], views), views)
        gains = self._forms.gains.sum(0)
        weights = views @ (gains / gains.sum())  # colours look at colours
        counts = torch.stack([forms.sum() for forms in self._forms.counts.split([*map(len, own)])])
        # The mean of few examples points a little astray, which would favour the words that have many.
        means = unit(torch.stack([points.mean(0) for points in anchors]), views)
        self._means = means * weights * (1 + SCATTER / counts[:, None]).sqrt()
        self._anchors = torch.cat(anchors) * weights
        self._form_owners, self._anchor_owners = (
            torch.repeat_interleave(views.new_tensor([*map(len, parts)], dtype=torch.long)) for parts in (own, anchors)
        )

    def probabilities(self, points: Tensor, sizes: np.ndarray, prominent: np.ndarray) -> np.ndarray:
        rule = self._rule
        priors = _priors(rule, sizes, prominent, points)[:, None]
        alone = self._best(self._forms.logits(points, self._views), self._form_owners)
        nearest = self._best(points @ self._anchors.T, self._anchor_owners)
        likeness = BY_MEAN * points @ self._means.T + BY_NEAREST * nearest

        best = (BY_ODDS * alone + likeness).topk(min(SHORTLIST, alone.shape[1])).indices
        heard = torch.zeros_like(alone, dtype=torch.bool).scatter_(1, best, True) & (alone + priors > HOPELESS)
        logits = torch.full_like(alone, -math.inf)
        for column, rows, embeddings in zip(logits.T, heard.T, self._embeddings.values(), strict=True):
            if rows.any():
                column[rows] = rule.logits(points[rows], embeddings).amax(-1)
        trust = self._trust * points.new_tensor(prominent)[:, None]
        holds = alone.minimum(logits + BENEFIT * trust) + LIFT * trust + priors

        # Taught words yield to bundled ones and not the other way round, so `logits` would favour the bundled.
        scores = (BY_ODDS * holds + likeness).double().cpu()
        odds = (scores - scores.amax(-1, keepdim=True).clamp(min=-1e4)).exp().numpy()
        vying = odds[:, self.leaves].sum(-1, keepdims=True).repeat(len(self.leaves), 1)
        vying[:, ~self.leaves] = (
            odds[:, ~self.leaves] + odds[:, self.leaves] @ ~self._kinds[self.leaves][:, ~self.leaves]
        )
        return np.asarray(odds / vying.clip(min=1e-300) * logsigmoid(holds).cpu().double().exp().numpy())

    def _best(self, table: Tensor, owners: Tensor) -> Tensor:
        """[objects, columns] to the greatest [objects, words] among each word's columns."""
        best = table.new_full((len(table), len(self._embeddings)), -math.inf)
        return best.scatter_reduce_(1, owners.expand(len(table), -1), table, "amax")


def sharing(knowledge: KnowledgeBase, model: Model, words: Sequence[int], kinds: np.ndarray) -> Sharing:
    if isinstance(model, FormModel):
        return FormSharing(knowledge, model, words, kinds)
    return Sharing(knowledge, model, words, kinds)


def _priors(rule: Competition, sizes: np.ndarray, prominent: np.ndarray, like: Tensor) -> Tensor:
    """The prominent object is what the picture is of. Any other is one of a crowd."""
    return like.new_tensor([*map(rule.prior, np.where(prominent, 1, sizes).tolist())])
