"""Copying another knowledge base's imports, as if the files were imported here. Callers hold both transactions."""

from blicket.errors import Conflict
from blicket.ontology.database import Rollback
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.revising import COLUMNS, OF_SOURCE, Row, Rows
from blicket.ontology.importing.storing import store
from blicket.ontology.knowledge import KnowledgeBase


def take_import(ours: KnowledgeBase, theirs: KnowledgeBase, source: str) -> bool:
    """Copy one import. Returns whether it added anything: the same file may have come from another path before."""
    ontology, known, before = _ontology(theirs, source), _ontology(ours, source), _size(ours)
    if _statements(ontology) <= _statements(known):  # an earlier release took less from the same file
        return False
    with ours.database.savepoint():
        if store(ours, ontology).changed and known.labels:
            raise Conflict("Another version of it was imported here. Import the one that is right.")
        if _size(ours) == before:
            raise Rollback
        return True
    return False


def _statements(ontology: Ontology) -> set[Row]:
    labels = ((iri, label.text) for iri, labels in ontology.labels.items() for label in labels)
    return {*labels, *ontology.facts, *ontology.links, *ontology.alignments, *ontology.definitions.items()}


def _size(knowledge: KnowledgeBase) -> list[int]:
    """The number of distinct rows in each table, whichever events stated them."""
    tables = COLUMNS | {"mention": ("iri",), "label": ("concept", "text")}
    counts = (f"SELECT count(*) FROM (SELECT DISTINCT {', '.join(of)} FROM {table})" for table, of in tables.items())
    return knowledge.database.column(" UNION ALL ".join(counts))


def _ontology(knowledge: KnowledgeBase, source: str) -> Ontology:
    """Rebuild what the file stated from its stored rows."""
    database, ontology = knowledge.database, Ontology(source, "knowledge base")
    rows, iris = Rows.stated_by(database, source), dict[int, str]()
    attributes = {*database.column("SELECT id FROM concept WHERE role = 'attribute'")}
    sql = (
        f"SELECT iri, concept, is_skos FROM mention JOIN term USING (iri) WHERE mention.{OF_SOURCE} ORDER BY term.rowid"
    )
    for iri, concept, is_skos in database.rows(sql, source):
        if concept in iris:
            ontology.aliases.setdefault(iris[concept], []).append(iri)
        elif concept in rows.labels:
            iris[concept], ontology.labels[iri] = iri, rows.labels[concept]
        if is_skos:
            ontology.skos_terms.add(iri)
    ontology.attributes = {iris[concept] for concept in attributes & iris.keys()}

    def between_terms(table: str) -> list[Row]:
        return [(iris[a], how, iris[b], *rest) for a, how, b, *rest in rows.tables[table] if a in iris and b in iris]

    ontology.facts, ontology.links = between_terms("fact"), between_terms("link")
    ontology.alignments = rows.tables["alignment"]
    ontology.definitions = {iris[concept]: text for concept, text in rows.tables["definition"] if concept in iris}
    return ontology
