"""Finding and listing concepts, in a time that grows with what is found. Callers hold a transaction."""

import json
from collections import defaultdict
from collections.abc import Collection

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.ontology.database import AMONG
from blicket.ontology.knowledge import MAIN_IRI, MAIN_NAME, Concept, KnowledgeBase

MAX_SEARCH_CHARACTERS = 1000


def summaries(knowledge: KnowledgeBase, among: Collection[int]) -> dict[int, Concept]:
    """By name."""
    rows, chosen = knowledge.database.rows, json.dumps([*among])
    parents = defaultdict(list)
    for child, _, name in rows(
        f"""SELECT DISTINCT subject, object, {MAIN_NAME} FROM fact CROSS JOIN concept ON concept.id = object
            WHERE subject {AMONG} AND relation != 'same_kind'""",
        chosen,
    ):
        parents[child].append(name)
    definitions = {concept: knowledge.definition(concept) for concept in {*knowledge.defined()}.intersection(among)}
    denied = knowledge.examples.denied()
    found = rows(
        f"""SELECT id, {MAIN_NAME}, {MAIN_IRI}, role, (SELECT count(*) FROM example WHERE example.concept = concept.id),
                   id IN (SELECT concept FROM embedding) FROM concept WHERE id {AMONG}""",
        chosen,
    )
    return {
        c: Concept(name, iri, role, tuple(parents[c]), shown, bool(grounded), definitions.get(c), denied.get(c, 0))
        for c, name, iri, role, shown, grounded in sorted(found, key=lambda row: (row[1].casefold(), row[2]))
    }


def listing(knowledge: KnowledgeBase, search: str | None = None, taught: bool = False) -> list[Concept]:
    among = selected(knowledge, search, taught)
    everything = "SELECT id FROM concept"
    return [*summaries(knowledge, knowledge.database.column(everything) if among is None else among).values()]


def selected(knowledge: KnowledgeBase, search: str | None, taught: bool) -> set[int] | None:
    """None stands for all."""
    found = None if search is None else _searched(knowledge, search)
    if not taught:
        return found
    named = knowledge.database.column(
        "SELECT concept FROM event CROSS JOIN term ON term.event = event.id WHERE origin = 'taught'"
    )
    own = {*named, *knowledge.examples.taught(), *knowledge.examples.denied(), *knowledge.defined()}
    return own if found is None else own & found


def _searched(knowledge: KnowledgeBase, text: str) -> set[int]:
    """Those with a label that holds all the words, and those that the text names in any other way."""
    _check(text)
    words = fold(text).split()
    holds_all = " AND ".join(["TRUE", *["instr(key, ?)"] * len(words)])
    labelled = knowledge.database.column(f"SELECT concept FROM label WHERE {holds_all}", *words)
    named = [knowledge.concept(word.name) for word in knowledge.matches(text)]
    return {*labelled, *named, *_identified(knowledge, text)}


def _identified(knowledge: KnowledgeBase, text: str) -> list[int]:
    """By an IRI's last part, which for an id such as GO:0008150 is GO_0008150."""
    sql = "SELECT DISTINCT concept FROM term WHERE substr(iri, -1 - length(?1)) IN ('/' || ?1, '#' || ?1)"
    return knowledge.database.column(sql, text.strip().replace(":", "_"))


def look_up(knowledge: KnowledgeBase, name: str) -> int:
    _check(name)
    if word := knowledge.find(name):
        return knowledge.concept(word.name)
    if fold(name) in taught_relations(knowledge):
        raise BlicketError(f'"{name}" is a taught relation, and no concept. `blicket concepts --taught` lists it.')
    found = _identified(knowledge, name)
    advice = "`blicket concepts --search` lists what fits a part of a name."
    if len(found) > 1:
        raise BlicketError(f'{len(found)} IRIs end in "{name}". {advice}')
    try:
        return found[0] if found else knowledge.concept(knowledge.require(name))
    except BlicketError as error:  # the word is unknown, and the error names the nearest ones
        raise error.with_message(f"{error} {advice}") from None


def _check(text: str) -> None:
    if not isinstance(text, str) or len(text) > MAX_SEARCH_CHARACTERS:
        raise BlicketError(f"A name is a text of at most {MAX_SEARCH_CHARACTERS:,} characters.")
    if text.encode(errors="ignore").decode() != text:
        raise BlicketError(f"{text!a} is not valid text. Check the terminal's encoding.")


def taught_relations(knowledge: KnowledgeBase) -> dict[str, int]:
    return dict(knowledge.database.optional_rows("SELECT relation, count(*) FROM pair GROUP BY 1 ORDER BY 1"))
