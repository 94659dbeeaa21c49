"""Copying another knowledge base's imports, as if the files were imported here. Callers hold both transactions."""

from collections import defaultdict
from functools import cache

from blicket.errors import Conflict
from blicket.ontology.conflicts import keeping_denials
from blicket.ontology.importing.homonyms import homonym_iris
from blicket.ontology.importing.identifying import Outline, counterpart
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.revising import stored_ontology
from blicket.ontology.importing.storing import store_if_news
from blicket.ontology.importing.table_ids import IS_NAME, TABLE_PREFIX, TableIds, program_with, tables_in
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rules import Use
from blicket.ontology.sources import Source
from blicket.ontology.tombstones import Item


def take_import(ours: KnowledgeBase, theirs: KnowledgeBase, source: Source) -> bool:
    """Copy what they imported from a file. Returns whether it added anything."""
    ontology = stored_ontology(theirs, source)
    own = counterpart(ours, theirs, ontology)
    if own and own.new.statements <= own.old.statements:  # an earlier release took less from the same file
        return False
    if own and own.old.terms:
        raise Conflict("Another version of it was imported here. Import the one that is right.")
    with ours.database.savepoint(), keeping_denials(ours):
        return store_if_news(ours, ontology, own.source if own else None)


def import_items(knowledge: KnowledgeBase, source: Source) -> list[Item]:
    """What a forgotten import is known by: each place where its file has been, and all that it states."""
    statements = sorted(map(repr, Outline(stored_ontology(knowledge, source)).statements))
    return [("import", statements), *(("import", uri) for uri in knowledge.sources.all_uris(source.number))]


def match_table_terms(ours: KnowledgeBase, theirs: KnowledgeBase) -> None:
    """Give the rows of their tables the IRIs that they have or would get here. `theirs` must be a private copy.

    A merge matches words by their IRIs, and the same one may stand for an apple here and for a hammer there.
    """
    sql = f"""SELECT term.iri, source, key FROM term LEFT JOIN import USING (event)
              LEFT JOIN label ON label.concept = term.concept AND {IS_NAME}
              WHERE term.iri > ?1 AND term.iri < ?1 || '\x7f' ORDER BY term.rowid"""
    names, sources = defaultdict(set), dict[str, int]()
    for iri, source, key in theirs.database.rows(sql, TABLE_PREFIX):
        names[iri].update([key] if key else [])
        sources.setdefault(iri.partition("/")[0], source)

    @cache
    def our_version(source: int) -> Ontology | None:
        own = counterpart(ours, theirs, stored_ontology(theirs, theirs.sources.numbered(source)))
        return own.old.ontology if own else None

    iris, taken = dict[str, str](), set[str]()
    for namespace, rows in tables_in(names.items()).items():
        earlier = our_version(sources[namespace]) if sources[namespace] else None
        found = TableIds(ours, earlier).iris(namespace, rows, taken)
        iris |= {old: new for old, new in found.items() if old != new}
        taken.update(found.values())
    _replace_iris(theirs, iris | _homonyms(ours, theirs))


def _homonyms(ours: KnowledgeBase, theirs: KnowledgeBase) -> dict[str, str]:
    iris: dict[str, str] = {}
    for source in (source for source in theirs.sources.current() if source.is_tree):
        ontology = stored_ontology(theirs, source)
        own = counterpart(ours, theirs, ontology)
        iris |= homonym_iris(ours, ontology, own.source.number if own else None)
    return {old: new for old, new in iris.items() if not theirs.with_iri(new)}


def _replace_iris(knowledge: KnowledgeBase, iris: dict[str, str]) -> None:
    database = knowledge.database
    database.rows("PRAGMA defer_foreign_keys = ON")
    # In two steps, since two IRIs may change places. No IRI begins with a space.
    for step in ([(f" {new}", old) for old, new in iris.items()], [(new, f" {new}") for new in iris.values()]):
        for table, column in (("term", "iri"), ("mention", "iri"), ("alignment", "subject"), ("alignment", "object")):
            database.many(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", step)
    programs = [(program_with(text, iris), concept) for concept, text in knowledge.stored_definitions()]
    database.many("UPDATE definition SET program = ? WHERE concept = ?", programs)
    knowledge.rules.reword(lambda use: Use(use.sort, f"<{iris.get(use.iri, use.iri)}>") if use.iri else use)
