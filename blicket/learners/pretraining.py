"""Pretraining: a form for each concept that a model starts with, from all its objects and its name."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from blicket.learners.named_forms import EVIDENCE, VIEWS, NamedCones, NamedForms
from blicket.learners.named_learner import GAIN, THRESHOLD
from blicket.learners.samples import CLUTTER_SHARE, Samples
from blicket.learners.views import unit

STEPS, LEARNING_RATE = 300, 0.05
QUESTIONS = 128  # of each answer, for each concept
RELATIVE_SHARE = 0.2  # of the negatives
SHRINKAGE = 0.1  # holds a concept's gains and threshold to the common ones, the more firmly the fewer its pictures


def pretrain(samples: Samples, points: Tensor, measure: NamedCones, names: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """`names` has the packed form of each concept's name, or zeros.

    A form lies at the mean of its objects' `points`. Its gains, its trust in its name and its bias are learned from yes
    and no questions. An object is always judged by the mean of the other pictures. With its own included, a rare
    concept would learn to accept its few examples and nothing else.
    """
    table = torch.stack([_evidence(samples, points, measure, *named) for named in names.items()])
    answers = torch.tensor([1.0, 0.0]).repeat_interleave(QUESTIONS).expand(len(names), -1)
    pictures = torch.tensor([samples.picture_count(concept) for concept in names])
    common = torch.zeros(VIEWS + 2, requires_grad=True)
    own = torch.zeros(len(names), len(common), requires_grad=True)

    def shapes() -> tuple[Tensor, Tensor, Tensor]:
        gains, trusts, shifts = (common + own).split([VIEWS, 1, 1], -1)
        gains = GAIN / VIEWS * softplus(2 * gains + 0.5) + 1e-3
        return gains, (2 * trusts - 2).sigmoid(), -gains.sum(-1) * (THRESHOLD + shifts[:, 0] / 5)

    optimiser = torch.optim.Adam([common, own], LEARNING_RATE)
    with torch.enable_grad():
        for _ in range(STEPS):
            gains, trusts, biases = shapes()
            logits = (table * torch.cat([gains, trusts], -1)[:, None]).sum(-1) + biases[:, None]
            errors = binary_cross_entropy_with_logits(logits, answers, reduction="none").mean(-1)
            optimiser.zero_grad()
            (errors * (pictures > 1) + SHRINKAGE / pictures * own.square().sum(-1)).mean().backward()
            optimiser.step()
    gains, trusts, biases = (part.detach() for part in shapes())
    named = NamedForms.unpack(torch.stack([*names.values()]))
    forms = named._replace(
        gains=gains,
        trusts=trusts[:, 0] * named.trusts,
        weights=trusts * named.weights,
        biases=trusts[:, 0] * named.biases + biases,
    )
    return {
        concept: moved(measure, form, points[samples.members[concept]])
        for concept, form in zip(names, forms.pack(), strict=True)
    }


def moved(measure: NamedCones, form: Tensor, points: Tensor) -> Tensor:
    """The packed form, with its prototype at the mean of these objects."""
    prototype = unit(measure.looks(points).mean(0), measure.views)
    return NamedForms.unpack(form)._replace(prototypes=prototype, counts=torch.tensor(float(len(points)))).pack()


def _evidence(samples: Samples, points: Tensor, measure: NamedCones, concept: str, name: Tensor) -> Tensor:
    """[2 * QUESTIONS, VIEWS + 1]: the cosines and the name's log odds, of members and then of others."""
    members, others = np.flatnonzero(samples.members[concept]), samples.negative_weights(concept, RELATIVE_SHARE)
    yes, looks = members[torch.randint(len(members), (QUESTIONS,))], measure.looks(points[members])
    beside = torch.from_numpy(samples.pictures[yes, None] == samples.pictures[members]).float() @ looks
    no = points[torch.multinomial(torch.from_numpy(others + 1e-30), QUESTIONS, True)]
    if samples.in_domain.all():  # what is from another domain lies at right angles to all of this one
        no[: round(CLUTTER_SHARE * QUESTIONS) if others.any() else None] = 0
    asked, means = torch.cat([points[yes], no]), looks.sum(0) - torch.cat([beside, 0 * beside])
    cosines = (asked[:, :-EVIDENCE] * unit(means, measure.views)) @ measure.views
    unshaped = NamedForms.unpack(name[None])._replace(gains=torch.zeros(1, VIEWS))  # the examples replace a quality's
    return torch.cat([cosines, measure.logit_table(asked, unshaped.pack())], -1)
