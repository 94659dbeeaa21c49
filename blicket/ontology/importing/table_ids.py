"""Keeping the ids of different tables apart.

A reader makes a row's IRI from the file's name and the row's id. But two tables may have one name, and one table may be
renamed or numbered anew. So the rows get their final IRIs here, by what the knowledge base holds.

A row keeps its IRI when it or its file is renamed. The rows of a second table of the same name get a namespace with a
hash in it. Rows that are numbered anew get new IRIs, and examples stay with the names.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.term_labels import LabelKind
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.sources import file_name

TABLE_PREFIX = "urn:blicket:table:"
TABLE_IRI = re.compile(rf"{TABLE_PREFIX}[\w.~%-]*/[\w.~%-]+")
IS_NAME = "language = '' AND label.id NOT IN makeshift_label"  # a table gives no other labels

Names = Mapping[str, set[str]]
"""The folded names of each of a table's rows, by its id."""


class Name(NamedTuple):
    key: str
    source: int | None
    uri: str


def tables_in(names: Iterable[tuple[str, set[str]]]) -> dict[str, Names]:
    """The (IRI, names) of tables' rows, grouped by their IRIs' namespace."""
    tables = defaultdict[str, dict[str, set[str]]](dict)
    for iri, keys in names:
        namespace, _, id = iri.partition("/")
        tables[namespace][id] = keys
    return dict(tables)


def rows_of(ontology: Ontology) -> Iterator[tuple[str, set[str]]]:
    """(IRI, names) for the terms that a table gave an id."""
    for iri, labels in ontology.labels.items():
        if iri.startswith(TABLE_PREFIX):
            keys = {label.key for label in labels if not label.language and label.kind != LabelKind.DERIVED}
            yield from ((own, keys) for own in (iri, *ontology.aliases.get(iri, ())) if own.startswith(TABLE_PREFIX))
        elif iri in ontology.aliases:
            aliases = (alias for alias in ontology.aliases[iri] if alias.startswith(TABLE_PREFIX))
            yield from ((alias, {label.key for label in labels}) for alias in aliases)


class TableIds:
    """`earlier` is another version of the table. If this one revises it, `source` is its number."""

    def __init__(self, knowledge: KnowledgeBase, earlier: Ontology | None = None, source: int | None = None) -> None:
        self._database, self._source = knowledge.database, source
        self._file = file_name(earlier.source) if earlier else ""
        self._earlier = dict(rows_of(earlier)) if earlier else {}

    def iris(self, namespace: str, rows: Names, taken: Container[str] = ()) -> dict[str, str]:
        """From the IRI that each row has to the one that it gets, which is none of those `taken`."""
        own = {iri.partition("/")[2]: iri for iri in self._earlier}
        if own:
            ((namespace_here, _),) = Counter(iri.partition("/")[0] for iri in own.values()).most_common(1)
        else:
            namespace_here = namespace if self._is_free(namespace, rows) else self._spare(namespace, rows, taken)
        iris = {id: own.get(id) or f"{namespace_here}/{id}" for id in rows}
        held, old_names, new_names = self._names(iris.values()), set[str](), set[str]().union(*rows.values())
        old_names.update(*self._earlier.values())

        def fits(iri: str, names: set[str]) -> bool:
            others = [name for name in held[iri] if name.source != self._source]
            if self._source is None or iri not in self._earlier:
                return _agree(names, held[iri])
            if not names.isdisjoint(before := self._earlier[iri]):  # older formats fused the tables of one name
                return _agree(names, [name for name in others if name.source and file_name(name.uri) == self._file])
            is_numbered_anew = before & new_names or names & old_names
            return not (is_numbered_anew or any(name.source and name.key in before for name in others))

        if unfit := [id for id, iri in iris.items() if iri in taken or not fits(iri, rows[id])]:
            spare = self._spare(namespace, rows, taken)
            iris |= {id: f"{spare}/{id}" for id in unfit}
        return {f"{namespace}/{id}": iri for id, iri in iris.items()}

    def _is_free(self, namespace: str, rows: Names) -> bool:
        """Whether nothing has named a term in the namespace, or else mostly as these rows do."""
        sql = f"SELECT 1 FROM term CROSS JOIN label USING (concept) WHERE iri > ? AND iri < ? AND {IS_NAME} LIMIT 1"
        if not self._database.rows(sql, f"{namespace}/", f"{namespace}0"):  # the character after the slash
            return True
        agreements = self._agreements(namespace, rows)
        return 2 * sum(agreements) > len(agreements)

    def _spare(self, namespace: str, rows: Names, taken: Container[str]) -> str:
        """A namespace from the table's content, so that a colleague's copy gets the same."""
        content = sorted((id, sorted(names)) for id, names in rows.items())
        digests = (hashlib.sha256(json.dumps([attempt, content]).encode()).hexdigest() for attempt in count())
        spares = (f"{namespace}-{digest[:6]}" for digest in digests)
        untaken = (spare for spare in spares if not any(f"{spare}/{id}" in taken for id in rows))
        return next(spare for spare in untaken if all(self._agreements(spare, rows)))

    def _agreements(self, namespace: str, rows: Names) -> list[bool]:
        """For each id that names a term in the namespace, whether that is the row's."""
        held = self._names(f"{namespace}/{id}" for id in rows)
        return [_agree(rows[iri.partition("/")[2]], names) for iri, names in held.items()]

    def _names(self, iris: Iterable[str]) -> defaultdict[str, list[Name]]:
        sql = f"""SELECT term.iri, label.key, source, event.text FROM json_each(?) CROSS JOIN term ON term.iri = value
                  CROSS JOIN label USING (concept) CROSS JOIN event ON event.id = label.event
                  LEFT JOIN import ON import.event = label.event WHERE {IS_NAME}"""
        names = defaultdict(list)
        for iri, *name in self._database.rows(sql, json.dumps([*iris])):
            names[iri].append(Name(*name))
        return names


def _agree(names: set[str], held: list[Name]) -> bool:
    return not names or not held or any(name.key in names for name in held)


def with_iris(ontology: Ontology, iris: Mapping[str, str]) -> Ontology:
    """The ontology with some of its IRIs replaced."""
    if all(old == new for old, new in iris.items()):
        return ontology

    def own(iri: str) -> str:
        return iris.get(iri, iri)

    return replace(
        ontology,
        labels={own(iri): labels for iri, labels in ontology.labels.items()},
        skos_terms={*map(own, ontology.skos_terms)},
        facts=[(own(one), how, own(other)) for one, how, other in ontology.facts],
        links=[(own(one), how, own(other), holds) for one, how, other, holds in ontology.links],
        alignments={(own(one), how, own(other)) for one, how, other in ontology.alignments},
        exported={*map(own, ontology.exported)},
        attributes={*map(own, ontology.attributes)},
        aliases={own(iri): [*map(own, aliases)] for iri, aliases in ontology.aliases.items()},
        definitions={own(iri): program_with(text, iris) for iri, text in ontology.definitions.items()},
        rules=[program_with(text, iris) for text in ontology.rules],
    )


def program_with(text: str, iris: Mapping[str, str]) -> str:
    return TABLE_IRI.sub(lambda match: iris.get(match[0], match[0]), text)
