"""Reading JSON-LD with rdflib's parser. Remote contexts are first replaced by a local file, or refused."""

import json
from pathlib import Path
from typing import Any

from rdflib import Literal, URIRef
from rdflib.plugins.parsers.jsonld import Parser
from rdflib.plugins.shared.jsonld.context import Context, Term
from rdflib.term import Node

from blicket.errors import BlicketError
from blicket.ontology.reading.loading import load, text_of
from blicket.ontology.reading.sink import Sink, brief, literal

MAX_DEPTH = 200
TOO_DEEP = f"is nested too deeply (the limit is {MAX_DEPTH} levels)"


def read_json_ld(text: str, sink: Sink, context_file: Path | None = None) -> None:
    replacement = _read_context(context_file) if context_file else None
    contexts = _Contexts(sink, replacement)
    document = contexts.parse(text)
    try:
        # A document that names no context may have been served with one in an HTTP header.
        context = Context(None if contexts.replaced else replacement, base=sink.uri)
        _Parser(sink).parse(document if isinstance(document, dict | list) else [], context, sink)
    except BlicketError:
        raise
    except Exception as error:  # rdflib does not validate, so a value of the wrong type may raise anything
        sink.refuse(f"is not valid JSON-LD: a keyword or a context has a value that it cannot have ({brief(error)})")
    if not sink.stated:
        sink.refuse(
            "is JSON that states nothing as JSON-LD. Name a context for its keys with --context FILE, "
            "or import the ontology's OWL, OBO or Turtle edition"
        )
    sink.stated = [(_normalised(s, sink), _normalised(p, sink), _normalised(o, sink)) for s, p, o in sink.stated]


def _read_context(path: Path) -> list[Any]:
    sink = Sink(path)
    document = _Contexts(sink, None).parse(text_of(load(path), path))
    if not isinstance(document, dict):
        sink.refuse('is no JSON-LD context. For --context FILE it must hold an object, such as {"@context": {...}}')
    return [_Contexts(sink, None).local(document)]


class _Contexts:
    def __init__(self, sink: Sink, replacement: list[Any] | None) -> None:
        self.sink, self.replacement = sink, replacement
        self.replaced = False

    def parse(self, text: str) -> Any:
        try:
            document = json.loads(text, object_hook=self._object)
        except json.JSONDecodeError as error:
            self.sink.syntax_error("JSON", error.lineno, error.msg.removesuffix(" at").removesuffix(" starting"))
        except ValueError:
            self.sink.refuse("has a number with too many digits. Put it in quotes")
        except RecursionError:
            self.sink.refuse(TOO_DEEP)
        level = [[document]]
        for _ in range(MAX_DEPTH + 1):
            inner = (part.values() if isinstance(part, dict) else part for part in level)
            level = [value for values in inner for value in values if type(value) in (dict, list)]
        if level:
            self.sink.refuse(TOO_DEEP)
        return document

    def _object(self, members: dict[str, Any]) -> dict[str, Any]:
        """The hook that `json.loads` calls for every object, so it finds a context at any depth."""
        if "@context" in members:
            members["@context"] = self.local(members["@context"])
        if members.get("@index") == "@context":  # rdflib would fetch the keys of such an index
            self.sink.refuse('is not valid JSON-LD: "@index" cannot be "@context"')
        return members

    def local(self, context: Any) -> Any:
        if isinstance(context, list):
            return [self.local(part) for part in context]
        if isinstance(context, dict) and "@import" in context:
            return [self.local(str(context.pop("@import"))), context]
        if not isinstance(context, str):
            return context
        if self.replacement is None:
            self.sink.refuse(
                f"takes its context from {brief(context)}, and no other address or file is ever read. "
                "Save that context, with any that it refers to written out in it, and name it with --context FILE"
            )
        self.replaced = True
        return self.replacement


class _Parser(Parser):
    """Adds fast paths for the commonest values, and keeps rdflib from converting typed literals: see `literal`."""

    def __init__(self, sink: Sink) -> None:
        super().__init__()
        self.sink = sink

    def _to_rdf_id(self, context: Context, id_val: str) -> Any:
        is_plain = id_val.startswith(("http://", "https://"))
        return self.sink.iri(id_val) if is_plain else super()._to_rdf_id(context, id_val)

    def _to_object(
        self, dataset: Any, graph: Any, context: Context, term: Term | None, node: Any, inlist: bool = False
    ) -> Any:
        if isinstance(node, dict):
            if len(node) == 1 and isinstance(node.get("@id"), str):
                return self._to_rdf_id(context, node["@id"])
            if isinstance(text := context.get_value(node), str):
                return literal(text, context.get_language(node), context.expand(context.get_type(node)))
        elif isinstance(node, str) and term and term.type:
            if term.type not in ("@id", "@vocab"):
                return literal(node, datatype=context.expand(term.type))
            return self._to_rdf_id(context, (term.type == "@vocab" and context.expand(node)) or node)
        return super()._to_object(dataset, graph, context, term, node, inlist)


def _normalised(node: Node, sink: Sink) -> Node:
    if type(node) is URIRef:
        return sink.iri(str(node))
    return literal(str(node), node.language) if type(node) is Literal and not node.isascii() else node
