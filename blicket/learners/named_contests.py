"""For the learner that knows names: how much a word yields to its rivals, and which of some words fits best."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from blicket.learners.cones import log_shots
from blicket.learners.named_forms import EVIDENCE, VIEWS, NamedCones, NamedForms
from blicket.learners.views import cosines, unit
from blicket.perception.encoders.region_features import CLASSES, NAMED

HIDDEN = 32
NEAREST = 3  # rivals count, for each object
ROUNDING = 1e-3  # of 1 - cosine
OWN = 0.8  # the cosine with its examples, from which no bundled value takes an object from a taught one
ABSENT = -1e4


def perceptron(inputs: int, outputs: int) -> nn.Module:
    """It starts by giving zeros."""
    output = nn.Linear(HIDDEN, outputs)
    nn.init.zeros_(output.weight)
    nn.init.zeros_(output.bias)
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.Tanh(), output)


class Contest(nn.Module):
    """The odds against a form are those that it has alone and those of each rival, summed. So a rival never helps.

    A rival's log odds are linear in the log of the ratio of the object's two distances, and in how much better its name
    fits. A form that has no examples keeps one distance from all objects, so that a counter-example takes from it only
    what is much like that counter-example.
    """

    def __init__(self) -> None:
        super().__init__()
        self.network = perceptron(7, 3)
        self.views = nn.Parameter(torch.tensor([1.0, 0.5, -1.0]))
        self.reach = nn.Parameter(torch.zeros(()))
        self.of_values = nn.Parameter(torch.tensor([1.0, -0.5, -1.0]))

    @property
    def view_weights(self) -> Tensor:
        """Those of a form that has no examples."""
        return self.views.softmax(0)

    def forward(
        self, measure: NamedCones, alone: Tensor, points: Tensor, own: Tensor, rivals: Tensor, is_denied: Tensor
    ) -> Tensor:
        """The log odds `alone` [objects, forms] of the packed forms `own`, lowered by the packed forms `rivals`."""
        forms, others, views = NamedForms.unpack(own), NamedForms.unpack(rivals), measure.views
        has_examples, looks = forms.counts > 0, measure.looks(points)
        weights = normalize(forms.gains, p=1, dim=-1).where(has_examples[:, None], self.view_weights)
        near = (cosines(looks, forms.prototypes, views) * weights).sum(-1).where(has_examples, self.reach.sigmoid())
        theirs = torch.einsum("orv,fv->ofr", cosines(looks, others.prototypes, views), weights)
        apart = torch.einsum("frv,fv->fr", cosines(forms.prototypes, others.prototypes, views), weights)
        both_named = (forms.names.any(-1) & has_examples)[:, None] & others.names.any(-1)
        name_lead = both_named.to(points)
        if both_named.any():  # counter-examples have no names, and may be hundreds
            named = points[:, :NAMED] - forms.prototypes[:, :NAMED].mean(0)
            name_lead = ((named @ others.names.T)[:, None] - (named @ forms.names.T)[..., None]) * both_named

        nearest = theirs.detach().masked_fill(others.counts == 0, -2).topk(min(NEAREST, len(rivals))).indices
        theirs, apart, name_lead, both_named, counts, denied = (
            part.expand_as(theirs).gather(-1, nearest)
            for part in (theirs, apart, name_lead, both_named, others.counts, is_denied)
        )
        of_forms = 4 * near[..., None] - 2, log_shots(forms.counts)[:, None], has_examples[:, None]
        evidence = torch.broadcast_tensors(4 * apart - 2, log_shots(counts), denied, both_named, *of_forms)
        slope, offset, trust = self.network(torch.stack(evidence, -1)).unbind(-1)
        lead = (1 - near[..., None] + ROUNDING).log() - (1 - theirs + ROUNDING).log()
        against = 6 * slope.tanh().exp() * (lead - 0.2 - 0.5 * offset) + 30 * trust.sigmoid() * name_lead
        odds = [-alone[..., None], against.masked_fill(counts == 0, ABSENT)]
        if (is_value := others.is_quality).any():  # a bundled value has log odds, but no place to measure from
            best = measure.logit_table(points, rivals[is_value]).amax(-1, keepdim=True)
            by_value = self.of_values[0] * best + self.of_values[1] * alone + self.of_values[2]
            odds.append(by_value.minimum(30 * (OWN - near))[..., None])
        return -torch.cat(odds, -1).logsumexp(-1)


class Shown(NamedTuple):
    """Some words to choose among."""

    forms: Tensor
    """[words, width]: one of each, for its name."""
    gains: Tensor
    """[VIEWS]: the sum of all their forms'."""
    examples: Tensor
    """[examples, dim]"""
    owners: Tensor
    """[examples]: the place of each one's word."""
    weights: Tensor | None = None
    """[examples]: how many examples each counts as, if bundled prototypes stand beside a user's examples."""


class Chooser(nn.Module):
    """Gaussian process regression from the examples to their words, with the names' fits as its prior mean.

    How much the names count is estimated from the same examples. So names that do not tell these words apart, such as
    those of leaf diseases, are left out of it, and good names carry words that have one example each.
    """

    def __init__(self) -> None:
        super().__init__()
        self.views = nn.Parameter(torch.tensor([0.0, -0.3, -0.8]))
        # Logs of: the noise, the sharpness with examples, that without, the names' usual weight, and its precision.
        self.scales = nn.Parameter(torch.tensor([0.5, 12.0, 50.0, 3.0, 0.1]).log())
        # What several words add to the log odds that one holds: with names alone, and with examples.
        self.shifts = nn.Parameter(torch.zeros(2, 3))

    def forward(
        self, measure: NamedCones, origin: Tensor, logits: Tensor, points: Tensor, shown: Shown
    ) -> tuple[Tensor, Tensor]:
        """The log odds [objects] that one of the words holds, and logits [objects, words] of which one."""
        count, forms = len(shown.forms), NamedForms.unpack(shown.forms)
        shifts = self.shifts[int(len(shown.examples) > 0)]
        holds = logits.logsumexp(-1)
        holds = holds + (1 - 1 / count) * (4 * shifts[0] + shifts[1] * holds) + shifts[2] * math.log(count)
        detected = points[:, -EVIDENCE:][:, 1:CLASSES] @ forms.weights[:, 1:CLASSES].T
        if not len(shown.examples):
            return holds, self.scales[2].exp() * (points[:, :NAMED] + origin) @ forms.names.T + detected
        return holds, self._regressed(measure, points, shown) + detected

    def _regressed(self, measure: NamedCones, points: Tensor, shown: Shown) -> Tensor:
        noise, sharpness, _, usual, precision = self.scales.exp()
        names, views, count = NamedForms.unpack(shown.forms).names, measure.views, len(shown.examples)
        is_named = names.any(-1, keepdim=True)
        names = (names - names.sum(0) / is_named.sum().clamp(min=1)) * is_named
        looks = measure.looks(torch.cat([shown.examples, points]))
        looks = looks - looks[:count].sum(0) / (count + 1)  # what all the words have in common tells nothing
        weights = self.views.exp() * (VIEWS * normalize(shown.gains, p=1, dim=0) + 0.01).sqrt()
        examples, asked = normalize(unit(looks, views) * (views @ weights), dim=-1).split([count, len(points)])
        fits, asked_fits = (looks[:, :NAMED] @ names.T).split([count, len(points)])

        targets = one_hot(shown.owners, len(names)) - 1 / len(names)
        noise = noise if shown.weights is None else noise / shown.weights
        kernel = examples @ examples.T + noise * torch.eye(count, device=points.device)
        by_targets, by_fits = torch.linalg.solve(kernel, torch.cat([targets, fits], 1)).chunk(2, 1)
        trust = (((fits * by_targets).sum() + precision * usual) / ((fits * by_fits).sum() + precision)).clamp(min=0)
        regressed: Tensor = trust * asked_fits + asked @ (examples.T @ (by_targets - trust * by_fits))
        return sharpness * regressed
