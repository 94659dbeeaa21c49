"""How much a word gives up to what else an object could be."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from blicket.learners.forms import Forms, experience

COHORT, WORD, COUNTER_EXAMPLE = KINDS = range(3)
NEAREST = 3  # rivals count, for each object
HIDDEN = 32
ROUNDING = 1e-3  # of 1 - cosine


class Field(NamedTuple):
    """A word's rivals."""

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

    def forward(self, forms: Forms, cosines: Tensor, field: Field) -> Tensor:
        """The log odds [episodes, objects, forms], from the objects' `cosines` [episodes, objects, forms, views]."""
        alone = (cosines * forms.gains[:, None]).sum(-1) + forms.biases[:, None]
        weights = forms.gains / forms.gains.sum(-1, keepdim=True)
        own = (cosines * weights[:, None]).sum(-1, keepdim=True)
        theirs = torch.einsum("eorv,efv->eofr", field.to_objects, weights)
        apart = torch.einsum("erfv,efv->efr", field.to_forms, weights)[:, None]
        counts = field.counts[:, None, None]
        nearest = theirs.detach().masked_fill(counts == 0, -2).topk(min(NEAREST, len(field.kinds))).indices
        theirs, apart, counts = (part.expand_as(theirs).gather(-1, nearest) for part in (theirs, apart, counts))

        evidence = 4 * apart - 2, 4 * own - 2, experience(counts), experience(forms.counts)[:, None, :, None]
        kinds = one_hot(field.kinds, len(KINDS))[nearest]
        slope, offset = self.network(
            torch.cat([torch.stack(torch.broadcast_tensors(*evidence), -1), kinds], -1)
        ).unbind(-1)
        lead = (1 - own + ROUNDING).log() - (1 - theirs + ROUNDING).log()
        against = (5 * slope.tanh().exp() * (lead - 0.3 - 0.5 * offset)).masked_fill(counts == 0, -1e4)
        return -torch.cat([-alone[..., None], against], -1).logsumexp(-1)
