"""Running a scope in listed worlds, all at once: an event is a number with a bit for each world.

Scenes of certain facts are one world each. Past the size of a circuit, a scene's worlds are drawn at random.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine.exact import facts
from blicket.engine.exact.limits import MAX_STEPS, Budget
from blicket.engine.exact.meanings import Meanings
from blicket.engine.exact.outcomes import Outcomes
from blicket.engine.exact.scopes import Block, Scope
from blicket.engine.words import Number
from blicket.grammar.operations import OBJECTS

WORLDS = 2048  # so a sampled probability is within about 0.02, and a rarer answer may never be seen
Quantities = Mapping[str, Sequence[Number | None]]


class SampledBlock(NamedTuple):
    """A block in some worlds."""

    pattern: np.ndarray
    outcomes: np.ndarray
    """[worlds, uncertain variables]"""


def meanings_in(
    scope: Scope, size: int, worlds: Mapping[Block, SampledBlock], quantities: Quantities, steps: int = MAX_STEPS
) -> Meanings:
    budget = Budget(steps)

    def outcomes(block: Block) -> facts.Outcomes:
        pattern, drawn = worlds[block]
        is_uncertain = pattern.sum(1) > 1
        budget.spend(int(pattern[:, :-1].sum()))
        certain = np.argwhere(pattern[:, :-1] & ~is_uncertain[:, None]).tolist()
        events: dict[Any, int] = dict.fromkeys(map(tuple, certain), -1)
        for number, column in zip(np.flatnonzero(is_uncertain).tolist(), drawn.T, strict=True):
            for outcome in np.unique(column[column < pattern.shape[1] - 1]).tolist():
                events[number, outcome] = _event(column == outcome)
        return events

    return Meanings(facts.Facts(scope, size, -1, outcomes, quantities), budget)


def run_in(
    scope: Scope, size: int, worlds: Mapping[Block, SampledBlock], count: int, quantities: Quantities
) -> tuple[np.ndarray, Outcomes | None]:
    """[worlds, outcomes]: whether that is the answer there. For a set, whether each object is in it."""
    meanings, outcomes = meanings_in(scope, size, worlds, quantities, MAX_STEPS // (1 + count // 1024)), None
    if scope.root.type is OBJECTS:
        events = meanings.members(scope.root)
    else:
        cases = meanings.cases(meanings.value(scope.root))
        outcomes = Outcomes(scope, size, cases)
        events = [cases.get(result, 0) for result in outcomes.results]
    length, mask = -(-count // 8), 2**count - 1
    packed = np.frombuffer(b"".join((event & mask).to_bytes(length, "little") for event in events), np.uint8)
    return np.unpackbits(packed.reshape(-1, length), 1, count, "little").T, outcomes


def estimate(
    scope: Scope,
    size: int,
    weights: Mapping[Block, Tensor],
    patterns: Mapping[Block, np.ndarray],
    quantities: Quantities,
    seed: int,
) -> tuple[Tensor, Outcomes | None]:
    """[1, outcomes] for one scene, whose `weights` are [variables, listed]. The gradient is the score function's."""
    random, worlds, log_weights = (
        np.random.default_rng(seed),
        {},
        torch.zeros(WORLDS, dtype=torch.float64, device="cpu"),
    )
    for block, pattern in patterns.items():
        is_uncertain = pattern.sum(1) > 1
        listed = weights[block].cpu().double()[torch.from_numpy(is_uncertain)]
        chances = torch.cat([listed, 1 - listed.sum(1, keepdim=True)], 1) * torch.from_numpy(pattern[is_uncertain])
        bounds, drawn = chances.detach().numpy().cumsum(1), np.empty((len(listed), WORLDS), np.int64)
        for own, row in zip(bounds, drawn, strict=True):
            row[:] = own.searchsorted(own[-1] * random.random(WORLDS), "right")
        worlds[block] = SampledBlock(pattern, drawn.T)
        if chances.requires_grad:
            log_weights = log_weights + chances.clamp(min=1e-300).log().gather(1, torch.from_numpy(drawn)).sum(0)
    holds, outcomes = run_in(scope, size, worlds, WORLDS, quantities)
    shares = (log_weights - log_weights.detach()).softmax(0)
    return (shares @ torch.from_numpy(holds).double())[None], outcomes


def _event(holds: np.ndarray) -> int:
    """The bits past the last world repeat the first one, so that what holds in all worlds is -1."""
    bits = np.packbits(holds ^ holds[0], bitorder="little")
    return int.from_bytes(bits.tobytes(), "little") ^ -int(holds[0])
