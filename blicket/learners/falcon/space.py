"""FALCON's first stage: a linear map into a measure's space, and the base concepts' embeddings there."""

from typing import Self

import torch
from torch import Tensor, nn

from blicket.engine.measures import Box, Hyperplane, Measure
from blicket.engine.segments import complement
from blicket.learners.samples import QUESTIONS
from blicket.learners.views import ViewSpace, unit

STEPS = 300
RATE = 0.03  # in units of the points' spread


class ObjectSpace(ViewSpace):
    def __init__(self, measure: Measure, features: int, dim: int, views: int) -> None:
        super().__init__(features, dim, views)
        self.measure = measure

    @classmethod
    def around(cls, measure: Measure, space: ViewSpace) -> Self:
        """Each view is turned at random. Boxes measure along the axes, so none should hold a whole difference."""
        turned = cls(measure, len(space.mean), *space.views.shape)
        turned.load_state_dict(space.state_dict())
        turns = (torch.linalg.qr(torch.randn(size, size))[0] for size in space.views.sum(0).int().tolist())
        turned.weight = space.weight @ torch.block_diag(*turns)
        return turned

    def forward(self, features: Tensor) -> Tensor:
        return self.placed(self.mapped(features))

    def placed(self, mapped: Tensor) -> Tensor:
        dim, views = self.views.shape
        length = dim**0.5 if isinstance(self.measure, Hyperplane) else 1  # which takes a mean, not a sum
        return self.measure.embed(unit(mapped, self.views) * length / views**0.5)


def pretrain(space: ObjectSpace, features: Tensor, members: Tensor, space_rate: float, steps: int) -> Tensor:
    """Embeddings [concepts, width], learned from yes and no questions about `members` [concepts, objects].

    The space is trained too, but only within the directions that it starts with.
    """
    mapped, shares = space.mapped(features), members / members.sum(1, keepdim=True)
    points = space.placed(mapped)
    first = shares @ points
    if isinstance(space.measure, Box):
        deviations = (shares @ points.square() - first.square()).clamp(min=0).sqrt()
        first = torch.cat([first, deviations + points.std() / 2], -1)
    embeddings, mixing = nn.Parameter(first), nn.Parameter(torch.eye(points.shape[1]))
    rates = {embeddings: RATE * float(points.std()), mixing: space_rate}
    optimiser = torch.optim.Adam([{"params": [weight], "lr": rate} for weight, rate in rates.items()])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    asked = [torch.multinomial(side + 1e-30, steps * QUESTIONS, True).chunk(steps, 1) for side in (members, ~members)]
    for both in zip(*asked, strict=True):
        yes, no = (space.measure.score(space.placed(mapped[side] @ mixing), embeddings[:, None]) for side in both)
        optimiser.zero_grad()
        (-yes - complement(no) * ~members.all(1, keepdim=True)).mean().backward()
        optimiser.step()
        schedule.step()
    space.weight = space.weight @ mixing.detach()
    return embeddings.detach()
