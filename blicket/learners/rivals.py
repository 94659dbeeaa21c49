"""For the default learner: how much a word gives up to what else an object could be."""

import operator
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from blicket.learners.cones import Forms, log_shots
from blicket.learners.views import unit
from blicket.ontology.embeddings import Embedding
from blicket.ontology.history import Origin

COHORT, WORD, COUNTER_EXAMPLE = KINDS = range(3)
NEAREST = 3  # rivals count, for each object
HIDDEN = 32
ROUNDING = 1e-3  # of 1 - cosine


class RivalCosines(NamedTuple):
    """How alike a word's rivals are to the objects, and to the word's forms."""

    to_objects: Tensor
    """[episodes, objects, rivals, views]: cosines."""
    to_forms: Tensor
    """[episodes, rivals, forms, views]"""
    counts: Tensor
    """[episodes, rivals]: how many objects each rests on, and 0 for one that is absent."""
    kinds: Tensor
    """[rivals]"""


class Rivals(nn.Module):
    """The odds against a word are those that it has alone, and those of each rival, summed. So a rival never helps.

    A rival's log odds are linear in the log of the ratio of the object's two distances. A ratio has no scale, so the
    rule holds in a domain where all things are closer together than any were in training.
    """

    def __init__(self) -> None:
        super().__init__()
        output = nn.Linear(HIDDEN, 2)
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        self.network = nn.Sequential(nn.Linear(4 + len(KINDS), HIDDEN), nn.Tanh(), output)

    def forward(self, forms: Forms, cosines: Tensor, rivals: RivalCosines) -> Tensor:
        """The log odds [episodes, objects, forms], from the objects' `cosines` [episodes, objects, forms, views]."""
        alone = (cosines * forms.gains[:, None]).sum(-1) + forms.biases[:, None]
        weights = forms.gains / forms.gains.sum(-1, keepdim=True)
        own = (cosines * weights[:, None]).sum(-1, keepdim=True)
        theirs = torch.einsum("eorv,efv->eofr", rivals.to_objects, weights)
        apart = torch.einsum("erfv,efv->efr", rivals.to_forms, weights)[:, None]
        counts = rivals.counts[:, None, None]
        nearest = theirs.detach().masked_fill(counts == 0, -2).topk(min(NEAREST, len(rivals.kinds))).indices
        theirs, apart, counts = (part.expand_as(theirs).gather(-1, nearest) for part in (theirs, apart, counts))

        evidence = 4 * apart - 2, 4 * own - 2, log_shots(counts), log_shots(forms.counts)[:, None, :, None]
        kinds = one_hot(rivals.kinds, len(KINDS))[nearest]
        slope, offset = self.network(
            torch.cat([torch.stack(torch.broadcast_tensors(*evidence), -1), kinds], -1)
        ).unbind(-1)
        lead = (1 - own + ROUNDING).log() - (1 - theirs + ROUNDING).log()
        against = (5 * slope.tanh().exp() * (lead - 0.3 - 0.5 * offset)).masked_fill(counts == 0, -1e4)
        return -torch.cat([-alone[..., None], against], -1).logsumexp(-1)


class FormTable:
    """All the forms of a knowledge base as one tensor, kept from question to question."""

    def __init__(self) -> None:
        self._rows: Tensor = torch.empty(0, 0, device="cpu")
        self._embeddings: Sequence[Embedding] = []
        self.concepts, self.taught = np.empty(0, int), np.empty(0, bool)

    @property
    def directions(self) -> Tensor:
        return self._rows[: len(self._embeddings), :-1]

    @property
    def counts(self) -> Tensor:
        return self._rows[: len(self._embeddings), -1]

    def refresh(self, embeddings: Sequence[Embedding], views: Tensor) -> "FormTable":
        """A lesson mostly adds to the end, so the rows before the first change stay."""
        kept = sum(takewhile(bool, map(operator.is_, self._embeddings, embeddings)))
        if len(embeddings) > len(self._rows):
            self._rows, kept = views.new_empty(2 * len(embeddings), len(views) + 1), 0
        if new := embeddings[kept:]:
            forms = Forms.unpack(views.new_tensor(np.stack([row.vector for row in new])), views)
            rows = self._rows[kept : len(embeddings)].data  # it may have been made in the host's inference mode
            rows[:, :-1], rows[:, -1] = unit(forms.means, views), forms.counts
        self.concepts = np.append(self.concepts[:kept], np.array([row.concept for row in new], int))
        self.taught = np.append(self.taught[:kept], np.array([row.origin is Origin.TAUGHT for row in new], bool))
        self._embeddings = embeddings
        return self
