"""The default learner for photographs: one forward pass from examples and a concept graph to a word's forms."""

from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from blicket.learners.forms import Forms, agreement, experience
from blicket.learners.views import cosines, unit

HIDDEN = 32
MOST_FORMS = 16
COVERED = 0.5  # an example that has this weight in a form needs no form of its own
APART = 2.2  # times the distance from a leader to its nearest example, beyond which the others stay out
UNLIKE = (0.08, 0.35)  # the bounds of `unlike`
COPY = 0.05  # 1 - cosine, within which two examples are one picture
GAIN, FOCUS = 12.0, 10.0  # units for the network's output, and for attention among cosines


class Kin(NamedTuple):
    """What a word's graph comes to. Each part is 0 where the graph has no such relatives."""

    hypernym: Tensor
    """[episodes, dim]"""
    siblings: Tensor
    """[episodes, dim]"""
    agreement: Tensor
    """[episodes, views]: of a sibling's objects. It tells that colours are about colour."""

    @staticmethod
    def of(means: Tensor, counts: Tensor, edges: Tensor, views: Tensor) -> "Kin":
        """`edges` [episodes, 2, relatives] marks the hypernyms and the siblings among `means` [relatives, dim]."""
        hypernym, siblings = (_shares(edges.float()) @ unit(means, views)).unbind(1)
        return Kin(hypernym, siblings, _shares(edges[:, 1] * experience(counts)) @ agreement(means, counts, views))


class FormLearner(nn.Module):
    """Each example gathers those that are like it into a form, and a network decides how far that form reaches.

    The network sees only cosines, never coordinates. So it has few weights, and carries over to new concepts.
    """

    views: Tensor
    cohort: Tensor
    """[concepts, dim]: the base concepts, by which it tells how crowded a form's surroundings are."""
    unlike: Tensor
    """The cosine below which two examples are of two forms."""

    def __init__(self, views: Tensor, cohort: Tensor, unlike: Tensor) -> None:
        super().__init__()
        self.register_buffer("views", views)
        self.register_buffer("cohort", cohort)
        self.register_buffer("unlike", unlike)
        count = views.shape[1]
        output = nn.Linear(HIDDEN, count + 4)
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        self.network = nn.Sequential(nn.Linear(2 + 7 * count, HIDDEN), nn.Tanh(), output)

    def forward(self, examples: Tensor, present: Tensor, kin: Kin, known: Tensor) -> Forms:
        """A form for each of `examples` [episodes, shots, dim].

        `present` [episodes, shots] marks the real examples, and `known` [episodes, concepts] the part of the cohort
        that is there.
        """
        return self._shape(self._gather(examples, examples, present, kin), examples, present, kin, known)

    @torch.no_grad()
    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        neighbours, views = graph[graph.graph["concept"]], self.views
        rows = np.array([graph.nodes[node]["embedding"] for node in neighbours], np.float32)
        relatives = Forms.unpack(examples.new_tensor(rows).reshape(-1, sum(views.shape) + 2), views)
        edges = [[edge["type"] == kind for edge in neighbours.values()] for kind in ("hypernym", "same_kind")]
        kin = Kin.of(relatives.means, relatives.counts, examples.new_tensor([edges]), views)

        present, known = examples.new_ones(1, len(examples)), examples.new_ones(1, len(self.cohort))
        # The most typical example leads the first form, and the one that is least covered leads the next.
        leader, weights = int((examples @ examples.mean(0)).argmax()), examples.new_zeros(0, len(examples))
        while len(weights) < MOST_FORMS:
            weights = torch.cat([weights, self._gather(examples[None, [leader]], examples[None], present, kin)[0]])
            weights[-1, leader] = 1
            least, place = weights.amax(0).min(0)
            if least >= COVERED:
                break
            leader = int(place)
        return self._shape(weights[None], examples[None], present, kin, known).pack()[0]

    def _gather(self, leaders: Tensor, examples: Tensor, present: Tensor, kin: Kin) -> Tensor:
        """[episodes, leaders, shots]: each example's weight in each leader's form.

        It stays out if it is less like the leader than members of one class mostly are, or far less than another is.
        """
        cares = _shares(kin.agreement.clamp(min=0) + 0.02)
        alike = (cosines(leaders, examples, self.views) * cares[:, None, None]).sum(-1)
        distances = (1 - alike).clamp(min=COPY)
        nearest = distances.masked_fill((present[:, None] == 0) | (distances <= COPY), 2).amin(-1, keepdim=True)
        return (
            (30 * (alike - self.unlike)).sigmoid()
            * (10 * (APART * nearest / distances).log()).sigmoid()
            * present[:, None]
        )

    def _shape(self, weights: Tensor, examples: Tensor, present: Tensor, kin: Kin, known: Tensor) -> Forms:
        views, counts = self.views, weights.sum(-1).clamp(min=1e-3)
        means = weights @ examples / counts[..., None]
        directions = unit(means, views)
        crowd = cosines(directions, self.cohort, views)
        attention = (FOCUS * crowd.mean(-1)).masked_fill(known[:, None] == 0, -1e4).softmax(-1)
        summaries = [part[:, None].expand_as(means) for part in kin[:2]] + [attention @ self.cohort]
        evidence = [
            experience(counts)[..., None],
            (counts / present.sum(-1, keepdim=True).clamp(min=1))[..., None],
            2 * agreement(means, counts.clamp(min=1), views),
            4 * kin.agreement[:, None].expand(-1, counts.shape[1], -1),
            *(2 * (directions * summary) @ views for summary in summaries),
            *(summary.square() @ views for summary in summaries[1:]),
        ]
        gains, bias, pulls = self.network(torch.cat(evidence, -1)).split([views.shape[1], 1, 3], -1)
        moved = directions + sum(pull * summary for pull, summary in zip(pulls.split(1, -1), summaries, strict=True))
        gains = GAIN / views.shape[1] * softplus(2 * gains + 0.5) + 1e-3
        lengths = (means.square() @ views + 1e-12).sqrt() @ views.T
        return Forms(unit(moved, views) * lengths, gains, 4 * bias[..., 0] - 0.3 * gains.sum(-1), counts)


def unlikeness(points: Tensor, classes: Tensor, views: Tensor) -> Tensor:
    """The cosine that all but a tenth of the pairs within a class exceed."""
    order = classes.argsort(stable=True)
    pairs = (points[order[1:]] * points[order[:-1]]).sum(-1)[classes[order].diff() == 0] / views.shape[1]
    return pairs.quantile(0.1).clamp(*UNLIKE) if len(pairs) else points.new_tensor(UNLIKE[0])


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-6)
