"""Browsing concepts: look-up by name, search, the flat list and the tree. Callers hold a transaction.

Summaries are read only for the concepts that are found, so a short list is quick in a large knowledge base.
"""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from blicket.common.serializing import Serializable
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.ontology.database import AMONG
from blicket.ontology.hierarchy import IS_KIND_OR_VALUE
from blicket.ontology.knowledge import MAIN_IRI, MAIN_NAME, Concept, KnowledgeBase

MAX_SEARCH_CHARACTERS = 1000


@dataclass(frozen=True)
class Branch(Serializable):
    """One line of the tree."""

    depth: int
    concept: Concept
    repeated: bool
    """Whether it has another parent, under which its children are listed."""
    hidden: int
    """How many children lie past the depth that was asked for."""


def look_up(knowledge: KnowledgeBase, name: str) -> int:
    """The concept that a name or an id stands for."""
    _check_name(name)
    if word := knowledge.find(name):
        return knowledge.concept(word.name)
    if fold(name) in taught_relations(knowledge):
        raise BlicketError(f'"{name}" is a taught relation, and no concept. `blicket concepts --taught` lists it.')
    found = _with_iri_ending(knowledge, name)
    advice = "`blicket concepts --search` lists what fits a part of a name."
    if len(found) > 1:
        raise BlicketError(f'{len(found)} IRIs end in "{name}". {advice}')
    try:
        return found[0] if found else knowledge.concept(knowledge.require(name))
    except BlicketError as error:  # the word is unknown, and the error names the nearest ones
        raise error.with_message(f"{error} {advice}") from None


def listing(knowledge: KnowledgeBase, search: str | None = None, taught: bool = False) -> list[Concept]:
    among = selected(knowledge, search, taught)
    everything = "SELECT id FROM concept"
    return [*summaries(knowledge, knowledge.database.column(everything) if among is None else among).values()]


def selected(knowledge: KnowledgeBase, search: str | None, taught: bool) -> set[int] | None:
    """The concepts that pass both filters, or None if there is no filter."""
    found = None if search is None else _search(knowledge, search)
    if not taught:
        return found
    named = knowledge.database.column(
        "SELECT concept FROM event CROSS JOIN term ON term.event = event.id WHERE origin = 'taught'"
    )
    own = {*named, *knowledge.examples.taught(), *knowledge.examples.denied(), *knowledge.defined()}
    return own if found is None else own & found


def summaries(knowledge: KnowledgeBase, among: Collection[int]) -> dict[int, Concept]:
    """A `Concept` for each of these numbers, in the order of their names."""
    rows, chosen = knowledge.database.rows, json.dumps([*among])
    parents = defaultdict(list)
    for child, _, name in rows(
        f"""SELECT DISTINCT subject, object, {MAIN_NAME} FROM fact CROSS JOIN concept ON concept.id = object
            WHERE subject {AMONG} AND relation != 'same_kind'""",
        chosen,
    ):
        parents[child].append(name)
    definitions = {concept: knowledge.definition(concept) for concept in {*knowledge.defined()}.intersection(among)}
    denied, computed = knowledge.examples.denied(), knowledge.functions()
    ruled = knowledge.ruled()
    found = rows(
        f"""SELECT id, {MAIN_NAME}, {MAIN_IRI}, role, (SELECT count(*) FROM example WHERE example.concept = concept.id),
                   id IN (SELECT concept FROM embedding) FROM concept WHERE id {AMONG}""",
        chosen,
    )
    return {
        c: Concept(
            name,
            iri,
            role,
            tuple(parents[c]),
            shown,
            bool(grounded),
            definitions.get(c),
            denied.get(c, 0),
            c in computed,
            c in ruled,
        )
        for c, name, iri, role, shown, grounded in sorted(found, key=lambda row: (row[1].casefold(), row[2]))
    }


def taught_relations(knowledge: KnowledgeBase) -> dict[str, int]:
    """Each taught relation, with its number of stored pairs."""
    return dict(knowledge.database.optional_rows("SELECT relation, count(*) FROM pair GROUP BY 1 ORDER BY 1"))


def tree(knowledge: KnowledgeBase, root: int | None, depth: int | None, among: set[int] | None) -> list[Branch]:
    """The hierarchy in display order. With `among`, only the paths that lead to those concepts."""
    if depth is not None and (not isinstance(depth, int) or depth < 0):
        raise BlicketError(f"The depth is a whole number from 0, not {depth!r}.")
    kept = None if among is None else _with_ancestors(knowledge, among)
    roots_sql = (
        f"SELECT id FROM concept WHERE NOT EXISTS (SELECT 1 FROM fact WHERE subject = id AND {IS_KIND_OR_VALUE})"
    )
    roots = [c for c in (knowledge.database.column(roots_sql) if root is None else [root]) if kept is None or c in kept]
    levels, children = _breadth_first(knowledge, roots, depth, kept)
    concepts = summaries(knowledge, levels)
    order = {concept: place for place, concept in enumerate(concepts)}

    branches, listed = [], set()
    pending = [(0, concept) for concept in sorted(roots, key=order.__getitem__, reverse=True)]
    while pending:
        level, concept = pending.pop()
        # Children are listed under the shallowest occurrence of their parent, so the depth limit hides the least.
        is_expanded = level == levels[concept] and concept not in listed
        hidden = len(children[concept]) if is_expanded and level == depth else 0
        branches.append(Branch(level, concepts[concept], not is_expanded, hidden))
        if is_expanded:
            listed.add(concept)
        if is_expanded and not hidden:
            pending += [(level + 1, child) for child in sorted(children[concept], key=order.__getitem__, reverse=True)]
    return branches


def _search(knowledge: KnowledgeBase, text: str) -> set[int]:
    """The concepts with a label that contains all the words, and those that the text names by spelling or IRI."""
    _check_name(text)
    words = fold(text).split()
    holds_all = " AND ".join(["TRUE", *["instr(key, ?)"] * len(words)])
    labelled = knowledge.database.column(f"SELECT concept FROM label WHERE {holds_all}", *words)
    named = [knowledge.concept(word.name) for word in knowledge.matches(text)]
    return {*labelled, *named, *_with_iri_ending(knowledge, text)}


def _with_iri_ending(knowledge: KnowledgeBase, text: str) -> list[int]:
    """The concepts whose IRI ends in the text. An id such as GO:0008150 matches GO_0008150."""
    sql = "SELECT DISTINCT concept FROM term WHERE substr(iri, -1 - length(?1)) IN ('/' || ?1, '#' || ?1)"
    return knowledge.database.column(sql, text.strip().replace(":", "_"))


def _check_name(text: str) -> None:
    if not isinstance(text, str) or len(text) > MAX_SEARCH_CHARACTERS:
        raise BlicketError(f"A name is a text of at most {MAX_SEARCH_CHARACTERS:,} characters.")
    if text.encode(errors="ignore").decode() != text:
        raise BlicketError(f"{text!a} is not valid text. Check the terminal's encoding.")


def _breadth_first(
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
