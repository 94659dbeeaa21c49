"""The torch back end, for any device and any measure.

Instructions of one kind whose inputs are ready run together, whichever programs they belong to. All indices are
worked out from the tape alone, once, and stay on the device. So a run copies nothing to it or from it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine import dense
from blicket.engine import instructions as ops
from blicket.engine.metaconcepts import with_verdicts
from blicket.engine.scorer import Scorer
from blicket.engine.segments import (
    complement,
    log_odds,
    poisson_binomial,
    row_argmax,
    row_log_softmax,
    row_logsumexp,
    row_sum,
    some,
    spread,
)
from blicket.engine.tape import Code, Tape, once
from blicket.engine.world import NEVER, PICK_BOUNDS, World

Array = np.ndarray


class _State(NamedTuple):
    registers: Tensor
    scorer: Scorer
    holds: Tensor
    """The scores that the plan lists beforehand. Likewise `related`."""
    related: Tensor


Step = Callable[[_State], Tensor]


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    with torch.inference_mode(False):  # or training could not reuse the plan
        plan = once(tape, _Plan, world.concepts.device, soft)
    scorer = Scorer(world)
    # Joined to the concepts, so that a loss has a gradient even where no program scores any.
    registers = world.concepts.new_zeros(tape.register_count) + world.concepts[:0].sum()
    registers = with_verdicts(registers, tape, world.verdicts)
    state = _State(registers, scorer, scorer.holds(*plan.objects_to_score), scorer.related(*plan.pairs_to_score))
    for addresses, step in plan.steps:
        registers.index_copy_(0, addresses, step(state))
    return registers


def _schedule(code: Code) -> Iterator[tuple[int, Array]]:
    """Groups of ready instructions. Those that give sets go first, so that the others gather into few groups."""
    # Registers start at log 1 or at their verdict, and the last stands for an absent input.
    done = np.append((code.op == ops.ALL) | (code.op == ops.VERIFY), True)
    waiting = np.flatnonzero(~done)
    while len(waiting):
        ready = waiting[done[code.a[waiting]] & done[code.b[waiting]]]
        sets = ready[ops.GIVES_SET[code.op[ready]]]
        op = code.op[sets if len(sets) else ready].min()
        group = ready[code.op[ready] == op]
        yield int(op), group
        done[group] = True
        waiting = waiting[~done[waiting]]


class _Table:
    """A row of scores for each word and scene that some instruction needs, however many do."""

    def __init__(self, words: Array, scenes: Array, lengths: Array) -> None:
        self._stride = max(len(lengths), 1)
        self._keys = np.unique(words.astype(np.int64) * self._stride + scenes)
        words, scenes = np.divmod(self._keys, self._stride)
        self._starts = np.cumsum(lengths[scenes]) - lengths[scenes]
        rows, self.places = spread(lengths[scenes])
        self.words, self.scenes = words[rows], scenes[rows]

    def starts(self, words: Array, scenes: Array) -> Array:
        return self._starts[self._keys.searchsorted(words.astype(np.int64) * self._stride + scenes)]


class _Plan:
    """Each instruction's method takes a group of instructions, and gives the step that computes their registers."""

    def __init__(self, tape: Tape, device: torch.device, soft: bool) -> None:
        self.code, self.device, self.soft = tape.code, device, soft
        code, self.scene = tape.code, np.repeat(tape.scenes, np.diff(tape.code.start))
        self.size = tape.scene_sizes[self.scene]

        # A hard pick's object is known only on the device, so what it needs is scored when it is reached.
        filters = np.flatnonzero(code.op == ops.FILTER)
        queries = np.flatnonzero(ops.READS_ALL_VALUES[code.op] | (soft & (code.op == ops.QUERY)))
        relates = np.flatnonzero(ops.READS_ALL_PAIRS[code.op] | (soft & (code.op == ops.RELATE)))
        rows, places = spread(self.value_counts(queries))
        words = np.concatenate([code.word[filters], self.values(queries[rows], places)])
        self.concepts = table = _Table(words, self.scene[np.concatenate([filters, queries[rows]])], tape.scene_sizes)
        self.objects_to_score = self.on_device(table.words, code.object_starts[table.scenes] + table.places)
        self.relations = table = _Table(code.word[relates], self.scene[relates], tape.scene_sizes**2)
        members = np.divmod(table.places, tape.scene_sizes[table.scenes]) + code.object_starts[table.scenes]
        self.pairs_to_score = self.on_device(table.words, *members, code.pair_starts[table.scenes] + table.places)

        methods: dict[int, Callable[[Array], Step]] = {
            ops.FILTER: self.filter,
            ops.RELATE: self.relate if soft else self.relate_to_one,
            ops.AND: self.intersect,
            ops.OR: self.unite,
            ops.PICK: self.pick,
            ops.COUNT: self.count,
            ops.QUERY: self.query if soft else self.query_one,
            ops.EXIST: self.exist,
            ops.SAME: lambda group: self.compare(group, np.equal),
            ops.LESS: lambda group: self.compare(group, np.less),
            ops.BOTH: lambda group: self.compare(group, np.logical_and),
            ops.EITHER: lambda group: self.compare(group, np.logical_or),
            ops.DIFFERENCE: lambda group: self.compare(group, lambda left, right: np.maximum(left - right, 0)),
            ops.AT_LEAST: lambda group: self.compare_with_number(group, np.greater_equal),
            ops.EQUALS: lambda group: self.compare_with_number(group, np.equal),
            ops.NTH: self.one_hot,
            ops.NUMBER: self.one_hot,
        }
        formulas = dense.formulas(soft)
        self.steps: list[tuple[Tensor, Step]] = []
        for op, group in _schedule(code):
            if op in formulas:
                steps = [(stack, self.stacked(stack, formulas[op])) for stack in self.stacks(group)]
            else:
                group = group[np.argsort(self.size[group], kind="stable")]  # as counting needs them
                steps = [(group, methods[op](group))]
            self.steps += [(self.on_device(self.addresses(part))[0], step) for part, step in steps]
        del self.scene, self.size, self.concepts, self.relations

    def on_device(self, *arrays: Array) -> list[Tensor]:
        return [torch.from_numpy(array.astype(np.int64, copy=False)).to(self.device) for array in arrays]

    def addresses(self, group: Array) -> Array:
        rows, places = spread(self.code.width[group])
        return self.code.offset[group][rows] + places

    def reader(self, group: Array) -> Step:
        (addresses,) = self.on_device(self.addresses(group))
        return lambda state: state.registers.index_select(0, addresses)

    def values(self, queries: Array, places: Array) -> Array:
        return self.code.values[self.code.value_starts[self.code.word[queries]] + places]

    def value_counts(self, queries: Array) -> Array:
        return np.diff(self.code.value_starts)[self.code.word[queries]]

    def filter(self, group: Array) -> Step:
        rows, places = spread(self.size[group])
        (entries,) = self.on_device(self.concepts.starts(self.code.word[group], self.scene[group])[rows] + places)
        members = self.reader(self.code.a[group])
        return lambda state: members(state) + state.holds.index_select(0, entries)

    def intersect(self, group: Array) -> Step:
        first, second = self.reader(self.code.a[group]), self.reader(self.code.b[group])
        return lambda state: first(state) + second(state)

    def unite(self, group: Array) -> Step:
        readers = self.reader(self.code.a[group]), self.reader(self.code.b[group])

        def step(state: _State) -> Tensor:
            first, second = (read(state) for read in readers)
            return some(complement(first) + complement(second), torch.logaddexp(first, second))

        return step

    def chooser(self, sets: Array) -> Step:
        """The place of each set's likeliest member."""
        members, (rows, places) = self.reader(sets), self.on_device(*spread(self.size[sets]))
        return lambda state: row_argmax(members(state).clamp(*PICK_BOUNDS), rows, places, len(sets))

    def pick(self, group: Array) -> Step:
        sets, (rows, places) = self.code.a[group], self.on_device(*spread(self.size[group]))
        if self.soft:
            members = self.reader(sets)
            return lambda state: row_log_softmax(log_odds(members(state).clamp(*PICK_BOUNDS)), rows, len(group))
        chosen = self.chooser(sets)
        return lambda state: state.registers.new_zeros(len(rows)).masked_fill(places != chosen(state)[rows], NEVER)

    def mixer(self, group: Array) -> tuple[Array, Array, Array, Callable[[_State, Tensor], Tensor]]:
        """For every object that a soft pick may stand for, and every outcome: the instruction, the object and the
        outcome. Then the function that weighs such terms and adds them up.
        """
        widths = self.code.width[group]
        rows, places = spread(self.size[group] * widths)
        objects, outcomes = np.divmod(places, widths[rows])
        firsts, count = np.cumsum(widths) - widths, int(widths.sum())
        weights, targets = self.on_device(self.code.offset[self.code.a[group]][rows] + objects, firsts[rows] + outcomes)

        def mix(state: _State, terms: Tensor) -> Tensor:
            return row_logsumexp(state.registers.index_select(0, weights) + terms, targets, count).clamp(max=0)

        return group[rows], objects, outcomes, mix

    def relate(self, group: Array) -> Step:
        steps, anchors, others, mix = self.mixer(group)
        starts = self.relations.starts(self.code.word[steps], self.scene[steps])
        (entries,) = self.on_device(starts + anchors * self.size[steps] + others)
        return lambda state: mix(state, state.related.index_select(0, entries))

    def relate_to_one(self, group: Array) -> Step:
        chosen, (rows, places) = self.chooser(self.code.a[group]), spread(self.size[group])
        steps, scenes = group[rows], self.scene[group[rows]]
        firsts = self.code.object_starts[scenes], self.code.pair_starts[scenes]
        each, words, sizes, others, first, first_pair = self.on_device(
            rows, self.code.word[steps], self.size[steps], places, *firsts
        )

        def step(state: _State) -> Tensor:
            anchors = chosen(state)[each]
            return state.scorer.related(words, first + anchors, first + others, first_pair + anchors * sizes + others)

        return step

    def unless_empty(self, group: Array, query: Step) -> Step:
        """An empty scene's object has every value alike. Such queries come first in their group."""
        widths = self.code.width[group[self.size[group] == 0]]
        (choices,) = self.on_device(np.repeat(widths, widths))
        return lambda state: torch.cat([-choices.to(state.registers.dtype).log(), query(state)])

    def query(self, group: Array) -> Step:
        steps, objects, places, mix = self.mixer(group[self.size[group] > 0])
        starts = self.concepts.starts(self.values(steps, places), self.scene[steps])
        (entries, rows), count = self.on_device(starts + objects, np.cumsum(places == 0) - 1), int((places == 0).sum())
        return self.unless_empty(
            group,
            lambda state: mix(state, row_log_softmax(log_odds(state.holds.index_select(0, entries)), rows, count)),
        )

    def query_one(self, group: Array) -> Step:
        filled = group[self.size[group] > 0]
        chosen, (rows, places) = self.chooser(self.code.a[filled]), spread(self.code.width[filled])
        each, words, first = self.on_device(
            rows, self.values(filled[rows], places), self.code.object_starts[self.scene[filled[rows]]]
        )

        def step(state: _State) -> Tensor:
            return row_log_softmax(log_odds(state.scorer.holds(words, first + chosen(state)[each])), each, len(filled))

        return self.unless_empty(group, step)

    def count(self, group: Array) -> Step:
        sizes = self.size[group]
        rows, places = spread(sizes)
        (addresses,) = self.on_device(self.addresses(self.code.a[group])[np.lexsort((rows, places))])
        longer = np.bincount(places).tolist()
        return lambda state: poisson_binomial(state.registers.index_select(0, addresses), len(group), longer)

    def exist(self, group: Array) -> Step:
        read, (rows,) = self.reader(self.code.a[group]), self.on_device(spread(self.size[group])[0])

        def step(state: _State) -> Tensor:
            members = read(state)
            none = row_sum(complement(members), rows, len(group))
            return torch.stack([none, some(none, row_logsumexp(members, rows, len(group)))], -1).flatten()

        return step

    def compare(self, group: Array, outcome: Callable[[Array, Array], Array]) -> Step:
        widths, a, b = self.code.width[group], self.code.a[group], self.code.b[group]
        rows, places = spread(self.code.width[a] ** 2)
        left, right = np.divmod(places, self.code.width[a][rows])
        firsts, count = np.cumsum(widths) - widths, int(widths.sum())
        lefts, rights, targets = self.on_device(
            self.code.offset[a][rows] + left, self.code.offset[b][rows] + right, firsts[rows] + outcome(left, right)
        )

        def step(state: _State) -> Tensor:
            joint = state.registers.index_select(0, lefts) + state.registers.index_select(0, rights)
            return row_logsumexp(joint, targets, count).clamp(max=0)

        return step

    def compare_with_number(self, group: Array, comparison: np.ufunc) -> Step:
        read, (rows, places) = self.reader(self.code.a[group]), spread(self.code.width[self.code.a[group]])
        (targets,) = self.on_device(2 * rows + comparison(places, self.code.word[group][rows]))
        return lambda state: row_logsumexp(read(state), targets, 2 * len(group)).clamp(max=0)

    def one_hot(self, group: Array) -> Step:
        rows, places = spread(self.code.width[group])
        (others,) = self.on_device(places != self.code.word[group][rows])
        return lambda state: others.to(state.registers.dtype) * NEVER

    def stacks(self, group: Array) -> list[Array]:
        """The group in parts whose inputs have one shape."""
        shapes = self.code.width[self.code.a[group]].astype(np.int64)
        if ops.READS_ALL_VALUES[self.code.op[group[0]]]:
            shapes += self.value_counts(group) * (shapes.max() + 1)
        return [group[shapes == shape] for shape in np.unique(shapes)]

    def stacked(self, stack: Array, formula: Callable[..., Tensor]) -> Step:
        """Gathers the arguments for a formula of dense.py."""
        code, first, scenes = self.code, stack[0], self.scene[stack]
        objects, op = np.arange(self.size[first]), code.op[first]
        inputs = [registers for registers in (code.a[stack], code.b[stack]) if registers[0] >= 0]
        arguments = [("registers", code.offset[each][:, None] + np.arange(code.width[each[0]])) for each in inputs]
        if ops.READS_ALL_PAIRS[op]:
            starts = self.relations.starts(code.word[stack], scenes)
            arguments.append(("related", starts[:, None, None] + len(objects) * objects[:, None] + objects))
        if ops.READS_ALL_VALUES[op]:
            values = self.values(stack[:, None], np.arange(self.value_counts(stack)[0]))
            arguments.append(("holds", self.concepts.starts(values, scenes[:, None])[:, None] + objects[:, None]))
        entries = [(source, self.on_device(places)[0]) for source, places in arguments]
        return lambda state: formula(*(getattr(state, source)[places] for source, places in entries)).flatten()
