"""The hierarchy as an outline. It has one row for each link, however many paths run through that."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from blicket.common.serializing import Serializable
from blicket.errors import BlicketError
from blicket.ontology.database import AMONG
from blicket.ontology.hierarchy import IS_KIND_OR_VALUE
from blicket.ontology.knowledge import Concept, KnowledgeBase
from blicket.ontology.views.listing import summaries


@dataclass(frozen=True)
class Branch(Serializable):
    depth: int
    concept: Concept
    repeated: bool
    """Whether it has another parent, under which its children are listed."""
    hidden: int
    """How many children lie past the depth that was asked for."""


def tree(knowledge: KnowledgeBase, root: int | None, depth: int | None, among: set[int] | None) -> list[Branch]:
    """With `among`, only the ways to those concepts."""
    if depth is not None and (not isinstance(depth, int) or depth < 0):
        raise BlicketError(f"The depth is a whole number from 0, not {depth!r}.")
    kept = None if among is None else _with_ancestors(knowledge, among)
    tops = f"SELECT id FROM concept WHERE NOT EXISTS (SELECT 1 FROM fact WHERE subject = id AND {IS_KIND_OR_VALUE})"
    roots = [c for c in (knowledge.database.column(tops) if root is None else [root]) if kept is None or c in kept]
    levels, children = _descend(knowledge, roots, depth, kept)
    concepts = summaries(knowledge, levels)
    order = {concept: place for place, concept in enumerate(concepts)}

    branches, listed = [], set()
    pending = [(0, concept) for concept in sorted(roots, key=order.__getitem__, reverse=True)]
    while pending:
        level, concept = pending.pop()
        # Children go where their parent is highest, so that a depth cuts off nothing that is within it.
        is_expanded = level == levels[concept] and concept not in listed
        hidden = len(children[concept]) if is_expanded and level == depth else 0
        branches.append(Branch(level, concepts[concept], not is_expanded, hidden))
        if is_expanded:
            listed.add(concept)
        if is_expanded and not hidden:
            pending += [(level + 1, child) for child in sorted(children[concept], key=order.__getitem__, reverse=True)]
    return branches


def _descend(
    knowledge: KnowledgeBase, roots: list[int], depth: int | None, kept: set[int] | None
) -> tuple[dict[int, int], dict[int, list[int]]]:
    """The least depth of each concept within reach, and its children."""
    levels: dict[int, int] = {}
    children = defaultdict(list)
    sql = f"SELECT DISTINCT object, subject FROM fact WHERE object {AMONG} AND {IS_KIND_OR_VALUE}"
    level, layer = 0, set(roots)
    while layer and (depth is None or level <= depth):
        levels |= dict.fromkeys(layer, level)
        for parent, child in knowledge.database.rows(sql, json.dumps([*layer])):
            if kept is None or child in kept:
                children[parent].append(child)
        level, layer = level + 1, {child for parent in layer for child in children[parent] if child not in levels}
    return levels, children


def _with_ancestors(knowledge: KnowledgeBase, concepts: Collection[int]) -> set[int]:
    return {*concepts, *(parent for _, parent in knowledge.hierarchy.stated_above(concepts, IS_KIND_OR_VALUE))}
