"""Which facts a program uses twice, and whether its instructions are exact all the same."""

from blicket.engine import instructions as ops
from blicket.engine.cpu.compiling import inlined
from blicket.engine.cpu.graph import ABSENT, FIRST, SIZE, Graph, is_boolean
from blicket.engine.sharing import ENTANGLED, FACTORED, INDEPENDENT, NO_VARIABLE, OWN_VARIABLE

MOST_FACTS = 62  # they are the bits of a positive integer. A program with more is taken to be entangled.


@inlined
def analyse(graph: Graph) -> int:
    """Fills in the nodes' masks. FACTORED says that `factor` can make the program exact."""
    nodes, sharing, facts = graph.nodes, INDEPENDENT, 0
    for index in range(FIRST, graph.counts[SIZE]):
        node = nodes[index]
        if node.reads != NO_VARIABLE:
            if facts == MOST_FACTS:
                return ENTANGLED
            facts += _name_fact(graph, index, 1 << facts)
        if node.op == ops.PICK or node.op == ops.RELATE or node.op == ops.QUERY:
            node.facts, node.variables = node.fact, node.variable  # what lies below is another scope
            continue

        # These two compare distances, which are no facts.
        a, b = nodes[node.a], nodes[ABSENT if node.op == ops.HIGHEST or node.op == ops.LOWEST else node.b]
        given = a.variables | b.variables
        node.facts, node.variables = a.facts | b.facts | node.fact, given | node.variable
        node.shared = (a.variables & b.variables) | (given & node.variable)
        if is_boolean(node.op):
            node.repeated, node.opaque = a.repeated | b.repeated | node.shared, a.opaque | b.opaque
            node.dependent = a.dependent or b.dependent
        elif a.dependent or b.dependent or _approximates(node.op, given != 0):
            return ENTANGLED
        else:
            node.opaque, node.dependent = node.variables, given != 0 and ops.GIVES_SET[node.op]
        if node.shared:
            if not _can_factor(graph, index):
                return ENTANGLED
            sharing = FACTORED
    return sharing


@inlined
def _name_fact(graph: Graph, index: int, fresh: int) -> bool:
    """Gives a node the bits of what it reads, and says whether it took the `fresh` one."""
    node = graph.nodes[index]
    node.fact = node.variable = fresh
    if node.reads != OWN_VARIABLE:
        for other in graph.nodes[FIRST:index]:
            if other.reads == node.reads:
                node.variable = other.variable
                if node.op == other.op == ops.FILTER and node.word == other.word:
                    node.fact = other.fact
                    return False
    return True


@inlined
def _approximates(op: int, uncertain: bool) -> bool:
    """Whether the instruction is inexact even on a set of independent members."""
    if op == ops.MIDDLE or op == ops.BETWEEN:
        return uncertain
    return op == ops.SIDE or op == ops.FIRSTS or op == ops.MOST_COMMON or op == ops.LEAST_COMMON


@inlined
def _can_factor(graph: Graph, index: int) -> bool:
    nodes, node = graph.nodes, graph.nodes[index]
    a, b = nodes[node.a], nodes[node.b]
    if is_boolean(node.op):
        return not node.shared & node.opaque
    if (node.op == ops.SAME or node.op == ops.LESS) and a.op == b.op == ops.COUNT:
        return not node.shared & (nodes[a.a].opaque | nodes[b.a].opaque)
    return bool(node.op == ops.SAME and a.op == b.op == ops.QUERY and a.word == b.word)
