"""What a reader makes of a file. Its statements go into a list, since indexing them would take longer than parsing."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, Self
from urllib.parse import quote

from rdflib import OWL, RDF, RDFS, SKOS, Graph, Literal, URIRef
from rdflib.term import Node

from blicket.errors import BlicketError

Triple = tuple[Node, Node, Node]

MAX_BYTES = 500 * 2**20
NOT_IN_IRIS = re.compile(r'[\x00-\x20<>"{}|\\^`\x7f\ud800-\udfff]')
BOOLEAN = "http://www.w3.org/2001/XMLSchema#boolean"
TRUTHS = {"true": Literal(True), "1": Literal(True), "false": Literal(False), "0": Literal(False)}
TYPE, CLASS, LABEL, SYNONYM, KIND_OF = RDF.type, OWL.Class, RDFS.label, SKOS.altLabel, RDFS.subClassOf


@dataclass(frozen=True)
class Source:
    name: str
    """The file's URI. A later file of this name is a revision of it."""
    format: str
    triples: list[Triple]
    """In the file's order, in which one may stand twice. Literals are text or truth values."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How often each thing was skipped, by a phrase that says what and why."""


class Sink(Graph):
    """As much of a graph as rdflib's parsers write to."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.uri = path.resolve().as_uri()
        self.stated: list[Triple] = []
        self.left_out: Counter[str] = Counter()
        self._iris: dict[str, URIRef] = {}
        self._characters = 0

    def add(self, triple: Triple) -> Self:
        self.stated.append(triple)
        return self

    def bind(self, *_: Any, **__: Any) -> None:
        pass

    def iri(self, text: str) -> URIRef:
        """One object for each IRI, which saves memory and comparisons. What no IRI may hold is percent-encoded."""
        if (known := self._iris.get(text)) is None:
            self._characters += len(text)
            if self._characters > MAX_BYTES:  # a long prefix is repeated in each name
                self.refuse(f"has IRIs of more than {MAX_BYTES // 2**20} MB in all, the limit for an ontology")
            known = self._iris[text] = URIRef(NOT_IN_IRIS.sub(_encoded, text))
        return known

    def add_class(self, iri: URIRef, name: str = "", synonyms: Iterable[str] = (), language: str | None = None) -> None:
        self.add((iri, TYPE, CLASS))
        if name:
            self.add((iri, LABEL, literal(name, language)))
        self.stated.extend((iri, SYNONYM, literal(synonym, language)) for synonym in synonyms)

    def refuse(self, predicate: str) -> NoReturn:
        raise BlicketError(f"{self.path} {predicate}.") from None

    def syntax_error(self, format: str, line: int, cause: object) -> NoReturn:
        self.refuse(f"is not valid {format}: line {line}: {brief(cause)}")


def brief(text: object) -> str:
    return str(text).split("\n")[0][:200].rstrip(". ")


def literal(text: str, language: str | None = None, datatype: str | None = None) -> Literal:
    """Text, or a truth value. rdflib would warn of each odd date, and write out the decimal 1e999999999 in full.

    >>> literal("colour", "en_GB").language
    'en-GB'
    """
    if datatype and str(datatype) == BOOLEAN and (truth := TRUTHS.get(text.strip().lower())) is not None:
        return truth
    if not text.isascii():  # escapes may spell a character as its two surrogates, or as one that cannot be stored
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Literal(text, language and language.strip().replace("_", "-"), normalize=False)


def _encoded(match: re.Match[str]) -> str:
    return quote(match[0], errors="surrogatepass")
