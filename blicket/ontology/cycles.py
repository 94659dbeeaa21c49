"""Cycles among many links, found in one pass and without recursion."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from typing import TypeVar

import networkx as nx

Node = TypeVar("Node", bound=Hashable)


def knots(links: Collection[tuple[Node, Node]]) -> list[set[Node]]:
    """The groups of nodes that lead to each other."""
    rest = _beyond_the_leaves(links)  # which is nothing for a sound hierarchy, and far quicker than a graph
    graph = nx.DiGraph([link for link in links if link[0] in rest] if rest else [])
    return [nodes for nodes in nx.strongly_connected_components(graph) if len(nodes) > 1]


def closing_links(links: Collection[tuple[Node, Node]]) -> tuple[list[tuple[Node, Node]], int]:
    """Some (child, parent) links without which there is no cycle, and how many links lie on cycles in all.

    The walk goes down from where a cycle hangs in the hierarchy, so the link that leads back up is the one blamed.
    """
    knot_of = {node: number for number, nodes in enumerate(knots(links)) for node in nodes}
    inner = [(a, b) for a, b in links if a in knot_of and knot_of[a] == knot_of.get(b)]
    downwards = nx.DiGraph()
    downwards.add_nodes_from(a for a, b in links if a in knot_of and knot_of[a] != knot_of.get(b))
    downwards.add_edges_from((parent, child) for child, parent in inner)
    finished = {node: time for time, node in enumerate(nx.dfs_postorder_nodes(downwards))}
    return [(child, parent) for child, parent in inner if finished[child] > finished[parent]], len(inner)


def _beyond_the_leaves(links: Collection[tuple[Node, Node]]) -> set[Node]:
    """The nodes that remain when those without children are taken away, again and again."""
    parents, children = defaultdict(list), Counter(parent for _, parent in links)
    for child, parent in links:
        parents[child].append(parent)
    leaves = [node for node in parents if node not in children]
    while leaves:
        for parent in parents.pop(leaves.pop(), ()):
            children[parent] -= 1
            if not children[parent]:
                leaves.append(parent)
    return set(parents)
