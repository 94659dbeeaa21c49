"""Collecting the triples that a reader parses. They are plain tuples, since term objects cost more than parsing.

They go into a list, since an import needs no indexed graph.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NoReturn
from unicodedata import normalize
from urllib.parse import quote, urljoin

from pyoxigraph import Literal, NamedNode, Quad

from blicket.errors import BlicketError
from blicket.ontology.iris import OWL, RDF, RDFS, SKOS

Node = Hashable
"""An IRI is a `str`, a literal is a pair of its text and its language, and anything else is a blank node.
The language may be empty. Datatypes are dropped, so an invalid date does no harm."""
Triple = tuple[Node, str, Node]

MAX_BYTES = 500 * 2**20
NOT_IN_IRIS = re.compile(r'[\x00-\x20<>"{}|\\^`\x7f\ud800-\udfff]')
LANGUAGE_TAG = re.compile(r"[a-z]{1,8}(-[a-z0-9]{1,8})*(?![a-z0-9])")
TYPE, CLASS, LABEL, SYNONYM, KIND_OF = RDF.type, OWL.Class, RDFS.label, SKOS.altLabel, RDFS.subClassOf


@dataclass(frozen=True)
class Source:
    """A parsed file."""

    name: str
    """The file's URI."""
    format: str
    triples: list[Triple]
    """In the file's order, with any duplicates."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How often each thing was skipped, by a phrase that says what and why."""
    is_tree: bool = False
    """Whether a name under two parents is two terms, as in a table of ranks or an indented list."""


class Sink:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.uri = path.resolve().as_uri()
        self.stated: list[Triple] = []
        self.left_out: Counter[str] = Counter()
        self.is_tree = False
        self._iris: dict[str, str] = {}
        self._characters = 0

    def add(self, triple: Triple) -> None:
        self.stated.append(triple)

    def iri(self, text: str) -> str:
        """The interned, absolute IRI, which saves memory and comparisons. Illegal characters are percent-encoded."""
        if (known := self._iris.get(text)) is None:
            self._characters += len(text)
            self.limit_iris(self._characters)
            known = NOT_IN_IRIS.sub(_encoded, text)
            known = self._iris[text] = known if ":" in known else urljoin(self.uri, quote(known, safe="/#?%=&"))
        return known

    def limit_iris(self, characters: int) -> None:
        """A small file can expand a long prefix in every name."""
        if characters > MAX_BYTES:
            self.refuse(f"has IRIs of more than {MAX_BYTES // 2**20} MB in all, the limit for an ontology")

    def add_class(self, iri: str, name: str = "", synonyms: Iterable[str] = (), language: str = "") -> None:
        self.stated.append((iri, TYPE, CLASS))
        if name:
            self.stated.append((iri, LABEL, (name, language)))
        for synonym in synonyms:
            self.stated.append((iri, SYNONYM, (synonym, language)))

    def deprecate(self, iri: str) -> None:
        self.stated.append((iri, OWL.deprecated, ("true", "")))

    def add_quads(self, quads: Iterable[Quad]) -> None:
        """Add what pyoxigraph parses, with all its graphs as one. If it fails, nothing is added."""
        known, iri, triples = self._iris.get, self.iri, list[Triple]()
        for quad in quads:  # most of an import's reading time is spent in this loop
            subject: Node = quad.subject
            value: Node = quad.object
            if type(subject) is NamedNode:
                subject = known(text := subject.value) or iri(text)
            if type(value) is NamedNode:
                value = known(text := value.value) or iri(text)
            elif type(value) is Literal:
                value = value.value, language_tag(value.language)
            if ":" in (text := quad.predicate.value):  # or else it is a JSON key that no context defines
                triples.append((subject, known(text) or iri(text), value))
        self.stated += triples

    def refuse(self, predicate: str) -> NoReturn:
        """Raise an error that is the file's path followed by `predicate`, such as "is empty"."""
        raise BlicketError(f"{self.path} {predicate}.") from None

    def syntax_error(self, format: str, line: int, cause: object) -> NoReturn:
        self.refuse(f"is not valid {format}: line {line}: {brief(cause)}")


def brief(text: object) -> str:
    return str(text).split("\n")[0][:200].rstrip(". ")


@lru_cache(1024)
def language_tag(stated: str | None) -> str:
    """The tag in the usual letter case of BCP 47, as far as it is well formed. "und" is an undetermined language.

    >>> [language_tag(tag) for tag in ("en_gb", "ZH-HANT", "en, de", "?", None)]
    ['en-GB', 'zh-Hant', 'en', 'und', '']
    """
    if not (stated := normalize("NFKC", stated or "").strip()):
        return ""
    if not (valid := LANGUAGE_TAG.match(stated.lower().replace("_", "-"))):
        return "und"
    tag = re.sub(r"(?<=\w\w-)[a-z]{4}\b", lambda script: script[0].title(), valid[0])
    return re.sub(r"(?<=\w\w-)[a-z]{2}\b", lambda region: region[0].upper(), tag)


def _encoded(match: re.Match[str]) -> str:
    return quote(match[0], errors="surrogatepass")
