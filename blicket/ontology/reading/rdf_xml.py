"""Reading RDF/XML with rdflib's handler. The XML parser expands only small internal entities."""

import re
from collections import Counter
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, NoReturn
from xml.parsers.expat import errors
from xml.sax import SAXParseException
from xml.sax.expatreader import ExpatLocator, ExpatParser

from rdflib import OWL, RDF, URIRef
from rdflib.plugins.parsers.rdfxml import RDFXMLHandler

from blicket.errors import BlicketError
from blicket.ontology.reading.loading import CONVERT
from blicket.ontology.reading.sink import Sink, literal

MAX_DEPTH = 2000  # some tools nest each member of a list in the one before
MAX_ENTITIES = 1000
MAX_ENTITY_BYTES = 2**16
MAX_GROWTH = 10
ENTITY_LIMITS = (
    f"has XML entities that expand past the limits: {MAX_ENTITIES:,} entities, {MAX_ENTITY_BYTES // 2**10} kB for one, "
    f"and {MAX_GROWTH} times the file's size for all. Write their text out in the file"
)
REFERENCE = re.compile(rb"&([^&;]+);")


def read_rdf_xml(content: bytes, sink: Sink) -> None:
    """It takes bytes, since XML declares its own encoding."""
    parser, handler = _Parser(content, sink), _Handler(sink)
    handler.setDocumentLocator(ExpatLocator(parser))
    parser.setContentHandler(handler)
    try:
        parser.feed(content)
        parser.close()
    except BlicketError:
        raise
    except SAXParseException as error:
        if error.getMessage() == errors.XML_ERROR_AMPLIFICATION_LIMIT_BREACH:
            sink.refuse(ENTITY_LIMITS)
        sink.syntax_error("RDF/XML", error.getLineNumber() or 1, error.getMessage())
    except Exception as error:  # an unknown encoding, a bad language tag, an element where rdflib expects none
        sink.syntax_error("RDF/XML", parser.getLineNumber() or 1, error)


class _Parser(ExpatParser):
    _parser: Any
    _source: Any

    def __init__(self, content: bytes, sink: Sink) -> None:
        super().__init__(namespaceHandling=True)
        self.content, self.sink = content, sink
        self.entities: dict[bytes, bytes] = {}
        self._source.setSystemId(sink.uri)  # the base of relative IRIs

    def reset(self) -> None:
        super().reset()
        self._parser.buffer_text, self._parser.buffer_size = True, 2**20  # rdflib copies a text for each of its pieces
        self._parser.StartDoctypeDeclHandler = self._begin_declarations
        self._parser.EntityDeclHandler = self._declare_entity
        self._parser.AttlistDeclHandler = self._declare_attribute
        self._parser.EndDoctypeDeclHandler = self._measure_entities

    def _begin_declarations(self, _name: str, address: str | None, *_: object) -> None:
        if address is not None:
            self._refuse("an external DTD, and no other file is ever read. Remove its address from the DOCTYPE")

    def _declare_entity(self, name: str, is_parameter: bool, text: str | None, *_: object) -> None:
        if text is None:
            self._refuse(f'the external entity "{name}", and no other file is ever read. Put its text in its place')
        if is_parameter:
            self._refuse(f'the parameter entity "{name}", which is not expanded. Put its text in its place')
        self.entities[name.encode()] = text.encode()
        if len(self.entities) > MAX_ENTITIES:
            self.sink.refuse(ENTITY_LIMITS)

    def _declare_attribute(self, _element: str, name: str, _type: str, default: str | None, *_: object) -> None:
        if default is not None:
            self._refuse(f'a default for the attribute "{name}", which is not expanded. State it in each element')

    def _measure_entities(self) -> None:
        """Refuse entities that would expand too far. This runs before any is expanded."""
        inner = {name: REFERENCE.findall(text) for name, text in self.entities.items()}
        sizes: dict[bytes, int] = {}
        try:
            for name in TopologicalSorter(inner).static_order():
                sizes[name] = len(self.entities.get(name, b"")) + sum(sizes[part] for part in inner.get(name, ()))
                if sizes[name] > MAX_ENTITY_BYTES:
                    self.sink.refuse(ENTITY_LIMITS)
        except CycleError:
            self.sink.refuse(ENTITY_LIMITS)
        uses = Counter(match[1] for match in REFERENCE.finditer(self.content))
        if sum(uses[name] * size for name, size in sizes.items()) > MAX_GROWTH * max(len(self.content), 2**16):
            self.sink.refuse(ENTITY_LIMITS)

    def _refuse(self, what: str) -> NoReturn:
        self.sink.refuse(f"has, in line {self.getLineNumber()}, {what}")


class _Handler(RDFXMLHandler):
    store: Sink
    current: Any
    next: Any

    def __init__(self, sink: Sink) -> None:
        super().__init__(sink)
        self.marked_up: list[str] = []
        resolve = super().absolutize
        self.resolved = lru_cache(2**16)(lambda _base, text: sink.iri(str(resolve(text))))

    def absolutize(self, uri: str) -> URIRef:
        return self.resolved(self.current.base, str(uri))

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)

    def document_element_start(self, name: tuple[str, str], qname: Any, attrs: Any) -> None:
        """Without rdf:RDF around it, rdflib would read any XML as one resource."""
        if str(RDF) not in (namespace for namespace, _ in (name, *attrs.keys())):
            if name == (str(OWL), "Ontology"):
                self.store.refuse(f"is in OWL/XML, which cannot be imported. {CONVERT}")
            self.store.refuse(f'is XML, but not RDF/XML: its outermost element is "{name[1]}". Save it as RDF')
        super().document_element_start(name, qname, attrs)

    def startElementNS(self, name: tuple[str | None, str], qname: Any, attrs: Any) -> None:
        if len(self.stack) - 2 >= MAX_DEPTH:
            self.error(f"its elements are nested too deeply (the limit is {MAX_DEPTH:,} levels)")
        super().startElementNS(name, qname, attrs)

    def property_element_end(self, name: tuple[str, str], qname: Any) -> None:
        element = self.current
        if self.marked_up:
            element.object, self.marked_up = literal("".join(self.marked_up), element.language), []
        elif element.data is not None and element.object is None:
            element.object = literal(element.data, None if element.datatype else element.language, element.datatype)
        super().property_element_end(name, qname)

    # Only the text of an XML literal is kept, since rdflib would parse it again for each tag. So namespace prefixes
    # need no tracking either.

    def literal_element_start(self, *_: Any) -> None:
        self.next.start, self.next.char, self.next.end = self.current.start, self.current.char, self.current.end

    def literal_element_char(self, data: str) -> None:
        self.marked_up.append(data)

    def literal_element_end(self, *_: Any) -> None:
        pass

    def startPrefixMapping(self, *_: Any) -> None:
        pass

    def endPrefixMapping(self, *_: Any) -> None:
        pass
