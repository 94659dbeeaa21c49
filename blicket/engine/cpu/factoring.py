"""Rewriting a program that shares facts, so that every instruction's inputs are independent or disjoint.

A Boolean function of one object's facts is split into cases by each variable that it repeats (Shannon expansion).
Constants are folded on the way, so "red cubes or red balls" becomes "red, and cube plus ball".
"""

from blicket.engine import instructions as ops
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.graph import (
    ABSENT,
    CAPACITY,
    EVERYTHING,
    FIRST,
    NOTHING,
    SIZE,
    SPLITS,
    Graph,
    add,
    constants,
    is_boolean,
)

MOST_SPLITS = 200  # the cases can be exponentially many, and past this a circuit does better
AND, OR, EXCLUDE, PLUS, SCALED = constants(ops.AND, ops.OR, ops.EXCLUDE, ops.PLUS, ops.SCALED)
COINCIDE, EXIST, EITHER, FEWER, AS_MANY = constants(ops.COINCIDE, ops.EXIST, ops.EITHER, ops.FEWER, ops.AS_MANY)
(NO_FACTS,) = constants(0)


@called
def factor(graph: Graph) -> bool:
    """Gives each analysed node its `exact` one. False if it gave up."""
    nodes, graph.counts[SPLITS] = graph.nodes, 0
    for index in range(FIRST, graph.counts[SIZE]):
        node = nodes[index]
        a, b = nodes[node.a], nodes[node.b]
        if not node.shared:
            if a.exact != node.a or b.exact != node.b:
                node.exact = _like(graph, index, a.exact, b.exact)
        elif is_boolean(node.op):
            node.exact = _expand(graph, index, node.repeated, node.facts)
        elif a.op == ops.COUNT:  # what is in both sets cancels
            first, second = a.a, b.a
            repeated = node.shared | nodes[first].repeated | nodes[second].repeated
            gains = _expand(graph, _combine(graph, EXCLUDE, first, second), repeated, node.facts)
            losses = _expand(graph, _combine(graph, EXCLUDE, second, first), repeated, node.facts)
            node.exact = _combine(graph, FEWER if node.op == ops.LESS else AS_MANY, gains, losses)
        else:  # an object has the same value as itself
            one_object = _combine(graph, EXIST, _coincide(graph, node.a, node.b), ABSENT)
            node.exact = _combine(graph, EITHER, one_object, _like(graph, index, a.exact, b.exact))
    return bool(graph.counts[SIZE] < CAPACITY and graph.counts[SPLITS] < MOST_SPLITS)


@called
def _expand(graph: Graph, members: int, repeated: int, facts: int) -> int:
    """The exact marginals of a set in which only the `repeated` variables occur twice. `facts` are its scope's."""
    repeated &= graph.nodes[members].variables
    if not repeated or graph.counts[SPLITS] >= MOST_SPLITS:
        return members
    graph.counts[SPLITS] += 1
    variable, values = repeated & -repeated, 0
    for node in graph.nodes[FIRST : graph.counts[SIZE]]:
        if node.variable == variable:
            values |= node.fact & facts
    exclusive, others = graph.nodes[_reader(graph, values)].op == ops.FILTER, values & (values - 1)
    if not exclusive and others & (others - 1):
        graph.counts[SPLITS] = MOST_SPLITS  # `_case` knows a relation to two picks, but not to three

    total, holding = NOTHING, NO_FACTS  # each case is the facts that hold in it
    first, all_alike = NOTHING, True
    while True:
        rest = _expand(graph, _restrict(graph, members, repeated, holding), repeated ^ variable, facts)
        first = rest if holding == NO_FACTS else first
        all_alike &= rest == first
        if rest != NOTHING:
            total = _plus(graph, total, _combine(graph, AND, _case(graph, values, holding), rest))
        if exclusive:
            later = values & -(holding << 1) if holding else values
            holding = later & -later
        else:
            holding = (holding - values) & values
        if holding == NO_FACTS or graph.counts[SPLITS] >= MOST_SPLITS:
            return first if all_alike else total  # cases that add up to 1 would round, and so decide a tied pick


@called
def _plus(graph: Graph, a: int, b: int) -> int:
    """Rival values are added before they are scaled, so that all of them together make exactly 1."""
    first, second = graph.nodes[a], graph.nodes[b]
    if first.op == second.op == SCALED and first.b == second.b:
        return _combine(graph, SCALED, _combine(graph, PLUS, first.a, second.a), first.b)
    return _combine(graph, PLUS, a, b)


@called
def _restrict(graph: Graph, members: int, repeated: int, holding: int) -> int:
    """The set, given that of the first `repeated` variable's facts just those in `holding` hold."""
    node, variable = graph.nodes[members], repeated & -repeated
    if not node.variables & variable:
        return members if node.variables & repeated else node.exact
    if node.variable == variable and not node.fact & holding:
        return NOTHING
    if not is_boolean(node.op):
        return EVERYTHING
    a = _restrict(graph, node.a, repeated, holding)
    if node.op != ops.FILTER:
        return _combine(graph, node.op, a, _restrict(graph, node.b, repeated, holding))
    return a if node.variable == variable or a == NOTHING else _like(graph, members, a, ABSENT)


@called
def _case(graph: Graph, values: int, holding: int) -> int:
    """The objects of which, among one variable's facts `values`, just those in `holding` hold."""
    first, others = values & -values, values & (values - 1)
    reader = _reader(graph, first)
    if not others:
        return _or_not(graph, _alone(graph, first), holding != 0)
    if graph.nodes[reader].op != ops.FILTER:  # a relation to two picks, which is one fact if they chose one object
        one_object = _coincide(graph, reader, _reader(graph, others))
        if holding & first:
            second = _combine(graph, OR, one_object, _alone(graph, others))
        else:
            second = _combine(graph, EXCLUDE, _alone(graph, others), one_object)
        given = _or_not(graph, _alone(graph, first), holding & first != 0)
        return _combine(graph, AND if holding & others else EXCLUDE, given, second)

    total = NOTHING
    while values:
        total, values = _combine(graph, PLUS, total, _alone(graph, values & -values)), values & (values - 1)
    return _or_not(graph, _combine(graph, SCALED, _alone(graph, holding) if holding else total, total), holding != 0)


@inlined
def _or_not(graph: Graph, members: int, holds: bool) -> int:
    return members if holds else _combine(graph, EXCLUDE, EVERYTHING, members)


@called
def _reader(graph: Graph, facts: int) -> int:
    """The first node that reads one of the facts."""
    index = FIRST
    while not graph.nodes[index].fact & facts:
        index += 1
    return index


@called
def _alone(graph: Graph, fact: int) -> int:
    """All the objects of which the fact holds."""
    reader = _reader(graph, fact)
    node = graph.nodes[reader]
    return _like(graph, reader, EVERYTHING, ABSENT) if node.op == ops.FILTER else node.exact


@called
def _coincide(graph: Graph, first: int, second: int) -> int:
    """Every object if these two nodes have one anchor, and else none."""
    a, b = graph.nodes[graph.nodes[first].a], graph.nodes[graph.nodes[second].a]
    return EVERYTHING if first == second else _combine(graph, COINCIDE, a.exact, b.exact)


@called
def _like(graph: Graph, index: int, a: int, b: int) -> int:
    """The same instruction on other inputs."""
    model, size = graph.nodes[index], graph.counts[SIZE]
    found = add(graph, model.op, a, b, model.word, model.width)
    if found == size:
        node = graph.nodes[found]
        node.fact, node.variable, node.variables = model.fact, model.variable, model.variable
        if is_boolean(node.op):
            node.variables |= graph.nodes[a].variables | graph.nodes[b].variables
    return found


@called
def _combine(graph: Graph, op: int, a: int, b: int) -> int:
    """An instruction that has no word, with constants folded."""
    if op == AND and graph.nodes[a].op == ops.EXCLUDE and graph.nodes[a].a == EVERYTHING:
        op, a, b = EXCLUDE, b, graph.nodes[a].b
    if op == EXCLUDE and (a == NOTHING or b == EVERYTHING):
        return NOTHING
    if op == EXCLUDE and b == NOTHING:
        return a
    if op == AND or op == OR or op == PLUS:  # noqa: SIM109
        neutral, absorbing = (EVERYTHING, NOTHING) if op == AND else (NOTHING, EVERYTHING)
        if a == neutral or (b == absorbing and op != PLUS):
            return b
        if b == neutral or (a == absorbing and op != PLUS):
            return a
    size = graph.counts[SIZE]
    found = add(graph, op, a, b, -1, 2 if ops.GIVES_TRUTH[op] else 0)
    if found == size and is_boolean(op):
        graph.nodes[found].variables = graph.nodes[a].variables | graph.nodes[b].variables
    return found
