"""Reading Turtle and N-Triples with rdflib's parsers."""

import re
from collections.abc import MutableSequence
from typing import Any

from rdflib import Literal, URIRef
from rdflib.exceptions import ParserError
from rdflib.plugins.parsers.notation3 import BadSyntax, RDFSink, SinkParser
from rdflib.plugins.parsers.ntriples import NTGraphSink, W3CNTriplesParser, r_literal, r_uriref, unquote

from blicket.errors import BlicketError
from blicket.ontology.reading.sink import Sink, literal

MAX_DEPTH = 64  # each level takes nine of Python's thousand frames
PLAIN_NAME = re.compile(r"[ \t]*(?:<(https?://[^\s>\\]*)>|(\w*):(\w[\w-]*+)(?=[\s,;]))", re.ASCII)


def read_turtle(text: str, sink: Sink) -> None:
    parser = _Turtle(_Terms(sink), baseURI=sink.uri, turtle=True)
    try:
        parser.loadBuf(text)
        return
    except BlicketError:
        raise
    except BadSyntax as error:  # its line number is wrong, since backtracking counts lines twice
        place, cause = error._i, error._why
    except RecursionError:
        place, cause = parser.startOfLine, f"its brackets are nested too deeply (the limit is {MAX_DEPTH} levels)"
    except (IndexError, AssertionError):
        place, cause = parser.startOfLine, "it ends in the middle of a statement"
    except Exception as error:  # for other mistakes, such as a variable, rdflib may raise anything
        place, cause = parser.startOfLine, str(error) if isinstance(error, ValueError) else "it cannot be read"
    sink.syntax_error("Turtle", text.rstrip().count("\n", 0, place) + 1, cause)


def read_n_triples(text: str, sink: Sink) -> None:
    parser = _NTriples(sink)
    for number, line in enumerate(text.split("\n"), 1):
        parser.line = line
        try:
            parser.parseline()
        except (ParserError, ValueError):
            cause = (
                f"cannot read {parser.line.strip()[:60]}" if parser.line.strip() else "the statement is not complete"
            )
            sink.syntax_error("N-Triples", number, cause)


class _Terms(RDFSink):
    graph: Sink

    def newSymbol(self, *args: str) -> URIRef:
        return self.graph.iri(args[0])

    def newLiteral(self, s: str, dt: URIRef | None, lang: str | None) -> Literal:
        return literal(s, lang, dt)

    def normalise(self, f: Any, n: Any) -> Any:
        return n if type(n) in (URIRef, Literal) else super().normalise(f, n)


class _Turtle(SinkParser):
    _store: _Terms
    depth = 0

    def item(self, argstr: str, i: int, res: MutableSequence[Any]) -> int:
        """A fast path for plain names. Most items are such, and rdflib tries them last and letter by letter."""
        if (name := PLAIN_NAME.match(argstr, i)) and (start := name[1] or self._bindings.get(name[2])):
            res.append(self._store.graph.iri(str(start) + (name[3] or "")))
            return name.end()
        return super().item(argstr, i, res)

    def node(self, argstr: str, i: int, res: MutableSequence[Any], subjectAlready: Any = None) -> int:
        if self.depth > MAX_DEPTH:
            raise RecursionError
        self.depth += 1
        end = super().node(argstr, i, res, subjectAlready)
        self.depth -= 1
        return end


class _NTriples(W3CNTriplesParser):
    line: str

    def __init__(self, sink: Sink) -> None:
        super().__init__(NTGraphSink(sink))
        self.iri = sink.iri

    def uriref(self) -> Any:
        return self.peek("<") and self.iri(unquote(self.eat(r_uriref)[1]))

    def literal(self) -> Any:
        if not self.peek('"'):
            return False
        text, language, datatype = self.eat(r_literal).groups()
        return literal(unquote(text), language, datatype)
