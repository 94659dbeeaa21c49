"""The compiler's kernel: from the templates of engine/lowering.py to a tape's arrays."""

import numpy as np

from blicket.engine.cpu.compiling import entry, inlined
from blicket.engine.cpu.factoring import factor
from blicket.engine.cpu.graph import ABSENT, CAPACITY, EVERYTHING, FIRST, NODE, NOTHING, SIZE, Graph, add, begin
from blicket.engine.cpu.sharing import analyse
from blicket.engine.instructions import GROWS_WITH_SCENE, PICK, READS_RELATION
from blicket.engine.lowering import A_QUESTION, A_SET, NO_QUESTION, ROW
from blicket.engine.sharing import ENTANGLED, FACTORED, OFF_TAPE, OWN_VARIABLE
from blicket.grammar.programs import MAX_OPERATIONS

Array = np.ndarray
OP, A, B, WORD, WIDTH = range(5)
UNUSED, USED = -1, 0  # a node's place, before it has one


def scratch() -> tuple[Array, Array]:
    """Room for the nodes. Then for the graph's two counts, each step's node, and the stack."""
    return np.empty(CAPACITY, NODE), np.empty(2 + MAX_OPERATIONS + CAPACITY, np.int64)


@entry
def compile_programs(
    templates: Array,
    lengths: Array,
    sizes: Array,
    keep_sets: bool,
    nodes: Array,
    stack: Array,
    columns: Array,
    start: Array,
    sharing: Array,
    results: Array,
) -> int:
    """Returns the number of instructions, or -1 if a program is no question. Past the room in `columns` it only counts.

    `templates` holds those of all the steps, and `lengths` says how many steps each program has. `sizes` are those of
    the scenes that the programs are about, where a lone program is about them all. `nodes` and `stack` are scratch.
    """
    graph, stack, copies = Graph(nodes, stack[:2]), stack[2:], len(sizes) if len(lengths) == 1 else 1
    begin(graph)
    at = step = start[0] = 0
    for program, length in enumerate(lengths):
        steps, stack_of_steps = stack[:length], stack[length:]
        at, ending, on_tape = _expand_templates(graph, templates, at, steps, stack_of_steps)
        if ending == NO_QUESTION:
            return -1
        answer = steps[-1]
        if ending == A_SET and not keep_sets:  # a referring expression's answer is its object
            answer = add(graph, PICK, answer, ABSENT, -1, 0)
            nodes[answer].reads = OWN_VARIABLE
        mark = analyse(graph) if on_tape else OFF_TAPE
        if mark == OFF_TAPE:
            answer = steps[:] = EVERYTHING
        elif mark == FACTORED and factor(graph):
            answer = nodes[answer].exact
            for index in range(length):
                steps[index] = nodes[steps[index]].exact
        elif mark == FACTORED:
            mark = ENTANGLED

        count = _place(graph, steps, answer)
        for copy in range(program, program + copies):
            first = start[copy]
            sharing[copy], start[copy + 1] = mark, first + count
            if first + count <= columns.shape[1]:
                _write(graph, answer, sizes[copy], columns, first, count)
            for node in steps:
                results[step] = first + nodes[node].place
                step += 1
    return int(start[-1])


@inlined
def _expand_templates(graph: Graph, templates: Array, at: int, steps: Array, stack: Array) -> tuple[int, int, bool]:
    """Builds one program's graph, and lists each step's node. Gives the next template, and this program's traits."""
    graph.counts[SIZE], top, ending, on_tape = FIRST, 0, A_QUESTION, True
    for step in range(len(steps)):
        inputs, count, result, ending = templates[at], templates[at + 1], templates[at + 2], templates[at + 3]
        on_tape &= templates[at + 4] != 0
        base, at = top - inputs, at + ROW
        for _ in range(count):
            a, b = templates[at + A], templates[at + B]
            a, b = ABSENT if a < 0 else stack[base + a], ABSENT if b < 0 else stack[base + b]
            op, word, width = templates[at + OP], templates[at + WORD], templates[at + WIDTH]
            stack[top] = add(graph, op, a, b, word, width)
            graph.nodes[stack[top]].reads = templates[at + ROW - 1]
            top, at = top + 1, at + ROW
        steps[step] = stack[base] = stack[base + result]
        top = base + 1
    return at, ending, on_tape


@inlined
def _place(graph: Graph, steps: Array, answer: int) -> int:
    """Numbers the nodes that the answer or a step needs. The answer must come last, and is repeated if it does not."""
    nodes, size = graph.nodes, graph.counts[SIZE]
    for index in range(EVERYTHING, size):
        nodes[index].place = UNUSED
    for index in steps:
        nodes[index].place = USED
    nodes[answer].place = USED
    for index in range(size - 1, NOTHING - 1, -1):
        if nodes[index].place == USED:
            nodes[nodes[index].a].place = nodes[nodes[index].b].place = USED
    nodes[ABSENT].place, count = -1, 0
    for index in range(EVERYTHING, size):
        if nodes[index].place == USED:
            nodes[index].place = count
            count += 1
    return count if nodes[answer].place == count - 1 else count + 1


@inlined
def _write(graph: Graph, answer: int, size: int, columns: Array, first: int, count: int) -> None:
    for index in range(EVERYTHING, graph.counts[SIZE]):
        if graph.nodes[index].place != UNUSED:
            _write_node(graph, index, size, columns, first, first + graph.nodes[index].place)
    _write_node(graph, answer, size, columns, first, first + count - 1)


@inlined
def _write_node(graph: Graph, index: int, size: int, columns: Array, first: int, at: int) -> None:
    node = graph.nodes[index]
    columns[OP, at], columns[WORD, at] = node.op, node.word
    columns[A, at] = -1 if node.a == ABSENT else first + graph.nodes[node.a].place
    columns[B, at] = -1 if node.b == ABSENT else first + graph.nodes[node.b].place
    columns[WIDTH, at] = node.width + (size if GROWS_WITH_SCENE[node.op] else 0)


@entry
def lay_out(
    columns: Array,
    start: Array,
    scene_sizes: Array,
    offset: Array,
    answer_starts: Array,
    objects: Array,
    pairs: Array,
    relations: Array,
) -> tuple[int, int, int, int, int]:
    """Gives each instruction its register, and says where each scene's `objects` and `pairs` start.

    Lists the relations used at the start of `relations`, which comes as zeros. Returns the numbers of objects, pairs,
    registers' entries and relations, and a mask of the instructions used.
    """
    objects[0] = pairs[0] = answer_starts[0] = 0
    for scene, size in enumerate(scene_sizes):
        objects[scene + 1], pairs[scene + 1] = objects[scene] + size, pairs[scene] + size * size
    for program in range(len(start) - 1):
        answer_starts[program + 1] = answer_starts[program] + columns[WIDTH, start[program + 1] - 1]
    total = answer_starts[-1]
    for program in range(len(start) - 1):
        last = start[program + 1] - 1
        for at in range(start[program], last):
            offset[at] = total
            total += columns[WIDTH, at]
        offset[last] = answer_starts[program]

    used = count = 0
    for at in range(start[-1]):
        used |= 1 << columns[OP, at]
        if READS_RELATION[columns[OP, at]]:
            relations[columns[WORD, at]] = 1
    for relation in range(len(relations)):
        if relations[relation]:
            relations[count] = relation
            count += 1
    return objects[-1], pairs[-1], total, count, used
