"""The torch back end, for any device and any measure.

Instructions of one kind whose inputs are ready run together, whichever programs they belong to. Indices
are worked out on the host from the tape alone, so nothing is read back from the device.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from blicket.engine import tape as ops
from blicket.engine.segments import (
    complement,
    log_odds,
    row_argmax,
    row_log_softmax,
    row_logsumexp,
    row_sum,
    spread,
)
from blicket.engine.tape import Code, Tape
from blicket.engine.world import NEVER, PICK_BOUNDS, Scores, World


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    """All the registers."""
    machine = _Machine(tape, world, soft)
    for op, group in _schedule(tape.code):
        machine.execute(op, group)
    return machine.registers


def _schedule(code: Code) -> Iterator[tuple[int, np.ndarray]]:
    """Groups of ready instructions. Those that give sets go first, so that the others gather into few groups."""
    done = np.zeros(len(code.op) + 1, bool)
    done[-1] = True  # an absent input
    waiting = np.arange(len(code.op))
    while len(waiting):
        ready = waiting[done[code.a[waiting]] & done[code.b[waiting]]]
        op = code.op[ready].min()
        group = ready[code.op[ready] == op]
        yield int(op), group
        done[group] = True
        waiting = waiting[~done[waiting]]


class _Machine:
    """Each instruction's method takes a group of instructions and gives their registers, end to end."""

    def __init__(self, tape: Tape, world: World, soft: bool) -> None:
        self.code, self.world, self.soft = tape.code, world, soft
        program = np.repeat(np.arange(len(tape)), np.diff(tape.code.start))
        self.size = tape.code.size[program]
        self.first_object, self.first_pair = tape.code.first_object[program], tape.code.first_pair[program]
        # Joined to the concepts, so that a loss has a gradient even where no program scores any.
        self.registers = world.concepts.new_zeros(tape.register_count) + world.concepts[:0].sum()

    def execute(self, op: int, group: np.ndarray) -> None:
        a, b = self.code.a[group], self.code.b[group]
        match op:
            case ops.ALL:
                return  # log 1 is what registers start with
            case ops.FILTER:
                rows, places = spread(self.size[group])
                objects = self.on_device(self.first_object[group][rows] + places)
                result = self.read(a) + self.holds(objects, self.code.word[group][rows])
            case ops.RELATE:
                result = self.relate(group)
            case ops.AND:
                result = self.read(a) + self.read(b)
            case ops.OR:
                first, second = self.read(a), self.read(b)
                result = _some(complement(first) + complement(second), torch.logaddexp(first, second))
            case ops.PICK:
                result = self.pick(a)
            case ops.QUERY:
                result = self.query(group)
            case ops.COUNT:
                for size in np.unique(self.size[group]):
                    alike = group[self.size[group] == size]
                    self.write(alike, _poisson_binomial(self.read(self.code.a[alike]).view(len(alike), size)))
                return
            case ops.EXIST:
                result = self.exist(a)
            case _:
                result = self.compare(a, b, np.equal if op == ops.SAME else np.less)
        self.write(group, result)

    def on_device(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(indices).to(self.registers.device, non_blocking=True)

    def addresses(self, group: np.ndarray) -> Tensor:
        rows, places = spread(self.code.width[group])
        return self.on_device(self.code.offset[group][rows] + places)

    def read(self, group: np.ndarray) -> Tensor:
        return self.registers[self.addresses(group)]

    def write(self, group: np.ndarray, values: Tensor) -> None:
        self.registers[self.addresses(group)] = values.flatten()

    def holds(self, objects: Tensor, concepts: np.ndarray) -> Tensor:
        world, words = self.world, self.on_device(concepts)
        if isinstance(world, Scores):
            return world.concepts[objects, words]
        return world.measure.score(world.objects.index_select(0, objects), world.concepts.index_select(0, words))

    def related(self, instructions: np.ndarray, anchors: Tensor, others: Tensor) -> Tensor:
        """`anchors` and `others` are places in the scenes of the RELATE `instructions`."""
        world, words = self.world, self.on_device(self.code.word[instructions])
        if isinstance(world, Scores):
            first, size = (
                self.on_device(self.first_pair[instructions]),
                self.on_device(self.size[instructions]),
            )
            return world.relations[first + anchors * size + others, words]
        first = self.on_device(self.first_object[instructions])
        pairs = world.pairs[:, 0].index_select(0, first + anchors) + world.pairs[:, 1].index_select(0, first + others)
        return world.measure.score(pairs, world.relations.index_select(0, words))

    def pick(self, sets: np.ndarray) -> Tensor:
        rows, places = map(self.on_device, spread(self.size[sets]))
        members = self.read(sets).clamp(*PICK_BOUNDS)
        if self.soft:
            return row_log_softmax(log_odds(members), rows, len(sets))
        chosen = row_argmax(members, rows, places, len(sets))
        return torch.where(places == chosen[rows], 0, NEVER).to(members.dtype)

    def candidates(self, picks: np.ndarray) -> tuple[np.ndarray, Tensor, Tensor]:
        """The objects that the picks may stand for: each one's pick, place and log weight."""
        rows, places = spread(self.size[picks])
        weights = self.read(picks)
        if self.soft:
            return rows, self.on_device(places), weights
        chosen = row_argmax(weights, self.on_device(rows), self.on_device(places), len(picks))
        rows = np.flatnonzero(self.size[picks])
        return rows, chosen[self.on_device(rows)], weights.new_zeros(len(rows))

    def mix(self, group: np.ndarray, rows: np.ndarray, places: np.ndarray, terms: Tensor) -> Tensor:
        """Add up the candidates' weighted `terms`, each at its place in the register of `group[row]`."""
        widths = self.code.width[group]
        targets = self.on_device((np.cumsum(widths) - widths)[rows] + places)
        return row_logsumexp(terms, targets, widths.sum()).clamp(max=0)

    def relate(self, group: np.ndarray) -> Tensor:
        rows, anchors, weights = self.candidates(self.code.a[group])
        candidate, places = spread(self.size[group][rows])
        each, others = self.on_device(candidate), self.on_device(places)
        scores = self.related(group[rows][candidate], anchors[each], others)
        return self.mix(
            group, rows[candidate], places, weights[each] + scores.masked_fill(anchors[each] == others, NEVER)
        )

    def query(self, group: np.ndarray) -> Tensor:
        rows, objects, weights = self.candidates(self.code.a[group])
        widths = self.code.width[group]
        candidate, places = spread(widths[rows])
        each, instructions = self.on_device(candidate), group[rows][candidate]
        values = self.code.values[self.code.value_starts[self.code.word[instructions]] + places]
        scores = self.holds(self.on_device(self.first_object[instructions]) + objects[each], values)
        choices = row_log_softmax(log_odds(scores), each, len(rows))
        mixture = self.mix(group, rows[candidate], places, weights[each] + choices)
        uniform = -self.on_device(np.repeat(widths, widths)).to(mixture.dtype).log()
        return torch.where(self.on_device(np.repeat(self.size[group] == 0, widths)), uniform, mixture)

    def exist(self, sets: np.ndarray) -> Tensor:
        rows, members = self.on_device(spread(self.size[sets])[0]), self.read(sets)
        none = row_sum(complement(members), rows, len(sets))
        return torch.stack([none, _some(none, row_logsumexp(members, rows, len(sets)))], -1)

    def compare(self, a: np.ndarray, b: np.ndarray, comparison: np.ufunc) -> Tensor:
        widths = self.code.width[a]
        rows, places = spread(widths**2)
        left, right = np.divmod(places, widths[rows])
        joint = self.registers[self.on_device(self.code.offset[a][rows] + left)]
        joint = joint + self.registers[self.on_device(self.code.offset[b][rows] + right)]
        return row_logsumexp(joint, self.on_device(2 * rows + comparison(left, right)), 2 * len(a)).clamp(max=0)


def _some(none: Tensor, total: Tensor) -> Tensor:
    """That any of some events happens. Where all are so unlikely that `none` is lost to rounding, they add up."""
    return torch.where(none < -1e-9, complement(none), total)


def _poisson_binomial(members: Tensor) -> Tensor:
    """[sets, size] to [sets, size + 1]: the log probability of each count."""
    counts = members.new_zeros(len(members), 1)
    for inside, outside in zip(members.T[..., None], complement(members).T[..., None], strict=True):
        same, one_more = counts + outside, counts + inside
        counts = torch.cat([same[:, :1], torch.logaddexp(same[:, 1:], one_more[:, :-1]), one_more[:, -1:]], 1)
    return counts
