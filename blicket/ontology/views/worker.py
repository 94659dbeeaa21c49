"""The process in which SPARQL queries run. It answers each line of JSON on its input with one on its output.

It translates a query to rdflib's algebra, and adds what rdflib's evaluation needs on a large graph: a good order of
joins, and paths of any length.
"""

import faulthandler
import json
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from typing import Any
from urllib.parse import urljoin

from pyparsing import ParseBaseException, col, lineno
from rdflib import RDF, BNode, Graph, Literal, URIRef, Variable
from rdflib.paths import InvPath, MulPath, SequencePath
from rdflib.plugins.sparql import CUSTOM_EVALS, algebra, parser
from rdflib.plugins.sparql.evaluate import evalAggregateJoin, evalBGP, evalQuery
from rdflib.plugins.sparql.parserutils import CompValue
from rdflib.plugins.sparql.results.jsonresults import termToJSON
from rdflib.plugins.sparql.sparql import Query, QueryContext
from rdflib.term import Node

from blicket.errors import BlicketError, point_at
from blicket.ontology.database import Database
from blicket.ontology.views.rdf_store import MAX_ESTIMATE, NOT_IN_IRIS, PREFIXES, SnapshotStore, Triple
from blicket.ontology.views.snapshot import snapshot

IMPORT_ADVICE = "Download the data, add it with `blicket import`, and query it here."
REFUSED = {
    "ServiceGraphPattern": f"SERVICE is refused, since a query never reaches the network. {IMPORT_ADVICE}",
    "DatasetClause": f"FROM and FROM NAMED are refused, since a query reads the knowledge base alone. {IMPORT_ADVICE}",
    "GraphGraphPattern": "The knowledge base is one graph, without named ones. Leave GRAPH out.",
}

TYPICAL_IN_DEGREE = 5  # a guess at how many triples lead to one node

RECURSION_LIMIT = 10_000  # the parser takes a dozen frames for each triple pattern, and fifty for each bracket
LONGEST_TIMEOUT = 1e6  # faulthandler does not accept infinity


def translate(text: str) -> Query:
    prologue, form = tree = _parse(text)
    prefixes, base = dict(PREFIXES), ""
    for declaration in prologue:
        iri = declaration.iri if ":" in declaration.iri else urljoin(base, declaration.iri)
        if declaration.name == "Base":
            base = iri
        else:
            prefixes[declaration.prefix or ""] = iri
    variables: dict[Variable, int] = {}

    def visit(part: Any) -> URIRef | None:
        if isinstance(part, Variable):
            variables.setdefault(part, len(variables))
        elif isinstance(part, CompValue) and part.name in REFUSED:
            raise BlicketError(REFUSED[part.name])
        elif isinstance(part, CompValue) and part.name == "pname":
            # rdflib would keep only the last of two prefixes for one namespace.
            return _expanded(part.prefix or "", part.localname or "", prefixes, text)
        return None

    algebra.traverse(form, visitPre=visit)
    query = algebra.translateQuery(tree)
    if form.name == "SelectQuery" and not form.projection:  # rdflib would give the columns of * in any order
        query.algebra.PV.sort(key=lambda variable: variables.get(variable, 0))
    return query


def _parse(text: str) -> Any:
    if re.search("[\ud800-\udfff]", parser.expandUnicodeEscapes(text)):
        raise BlicketError("The query holds a character that is not valid text. Check the terminal's encoding.")
    # The parser backtracks, and reports the start of a faulty statement. The furthest position at which it tried to
    # read a variable is closer to the mistake.
    furthest = [0]
    parser.VAR1.set_fail_action(lambda _, position, *__: furthest.append(max(furthest.pop(), position)))
    parser.Query.parse_with_tabs()  # or tabs in a string would become spaces
    try:
        return parser.parseQuery(text)
    except ParseBaseException as error:
        read, position = error.pstr, max(error.loc, *furthest)
    _refuse_update(text)
    problem = "is not valid SPARQL" if read[position:].strip() else "ends too early"
    raise BlicketError(f"The query {problem} {_place(read, min(position, len(read.rstrip())))}")


def _refuse_update(text: str) -> None:
    try:
        operations = [operation.name for operation in parser.parseUpdate(text).request or ()]
    except ParseBaseException:
        return
    if "Load" in operations:
        raise BlicketError(f"LOAD is refused, since a query reads the knowledge base alone. {IMPORT_ADVICE}")
    if operations:
        raise BlicketError(
            "Updates are refused, since a query only reads. Change the knowledge base with `blicket teach`, "
            "`blicket import` or `blicket forget`."
        )


def _expanded(prefix: str, name: str, prefixes: dict[str, str], text: str) -> URIRef:
    if prefix not in prefixes:
        use = re.search(rf"(?<![\w<-]){re.escape(prefix)}:", text)
        raise BlicketError(
            f'The query has the unknown prefix "{prefix}:" {_place(text, use.start() if use else 0)}\n'
            f"Declare it with PREFIX {prefix}: <IRI>. These need no declaring: {', '.join(PREFIXES)}."
        )
    return URIRef(str(prefixes[prefix]) + name.replace("\\", ""))


def _place(text: str, position: int) -> str:
    return f"at line {lineno(position, text)}, column {col(position, text)}:\n{point_at(text, position)}"


class PathGraph(Graph):
    """Evaluates property paths without recursion, and from their end if only that is known.

    rdflib recurses once for each step of `p+`, and always evaluates `p/q/r` from its start.
    """

    def triples(self, triple: Any) -> Any:
        start, path, end = triple
        if not isinstance(path, MulPath | SequencePath):
            return super().triples(triple)
        if start is None and end is not None:
            return ((found, path, end) for _, _, found in self.triples((end, _reversed(path), None)))
        if isinstance(path, SequencePath):
            return super().triples(triple)
        return ((node, path, found) for node in self._starts(start, path) for found in self._ends(node, path, end))

    def _starts(self, start: Node | None, path: MulPath) -> Any:
        if start is not None:
            return [start]
        return self.all_nodes() if path.zero else self.subjects(path.path, unique=True)

    def _ends(self, start: Node, path: MulPath, end: Node | None) -> Iterator[Node]:
        reached = self._reached(start, path)
        if end is None:
            return reached
        return iter([end] if end in reached else [])

    def _reached(self, start: Node, path: MulPath) -> Iterator[Node]:
        seen, pending = {start} if path.zero else set(), [start]
        yield from seen
        while pending:
            for _, _, node in self.triples((pending.pop(), path.path, None)):
                if node not in seen:
                    seen.add(node)
                    if path.more:
                        pending.append(node)
                    yield node


def _reversed(path: MulPath | SequencePath) -> MulPath | SequencePath:
    if isinstance(path, MulPath):
        return MulPath(InvPath(path.path), path.mod)
    return SequencePath(*map(InvPath, reversed(path.args)))


def evaluate(context: QueryContext, part: CompValue) -> Any:
    """The custom evaluation function for rdflib. NotImplementedError hands a part back to rdflib's own."""
    if part.name == "BGP":
        return evalBGP(context, _join_order(context, part.triples))
    if part.name == "AggregateJoin" and part.p.expr:  # where there is no group, rdflib would give one empty row
        return (group for group in evalAggregateJoin(context, part) if group)
    raise NotImplementedError


def _join_order(context: QueryContext, patterns: list[Any]) -> list[Any]:
    """Order the triple patterns greedily: next comes the one with the fewest estimated matches."""
    pending, ordered = list(patterns), []
    known = {node for pattern in pending for node in pattern if context[node] is not None}
    while pending:
        ordered.append(
            pending[0] if len(pending) == 1 else min(pending, key=lambda p: _estimated_matches(context, p, known))
        )
        pending.remove(ordered[-1])
        known.update(ordered[-1])
    return ordered


def _estimated_matches(context: Any, pattern: tuple[Any, Any, Any], known: set[Any]) -> int:
    subject, predicate, other = pattern
    if subject in known and other in known:
        return 0
    if subject in known:
        return 1 if isinstance(predicate, URIRef) else TYPICAL_IN_DEGREE
    if not isinstance(predicate, URIRef):
        return MAX_ESTIMATE - 1 if other in known else MAX_ESTIMATE + 1
    if not isinstance(other, Variable | BNode):
        return int(context.graph.store.estimate(predicate, other))
    if other in known and predicate != RDF.type:
        return TYPICAL_IN_DEGREE
    return int(context.graph.store.estimate(predicate, None))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's own exit aborts while a thread reads the input
    sys.setrecursionlimit(RECURSION_LIMIT)
    CUSTOM_EVALS.clear()  # other packages' evaluators might read files or the network
    CUSTOM_EVALS["blicket"] = evaluate
    requests = SimpleQueue[str]()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    while request := requests.get():
        try:
            reply = _reply(**json.loads(request))
        except BlicketError as error:
            reply = json.dumps({"error": str(error)})
        except RecursionError:
            reply = json.dumps({"error": "The query is nested too deeply, or has too many patterns. Simplify it."})
        except MemoryError:
            reply = '{"exhausted": true}'
        except Exception as error:  # rdflib raises many types, including plain Exception
            reply = json.dumps({"error": f"The query cannot be evaluated: {str(error)[:200] or repr(error)}"})
        faulthandler.cancel_dump_traceback_later()
        print(reply, flush=True)


def _listen(requests: SimpleQueue[str]) -> None:
    """Queue the requests. The input closes when the parent process ends, and then the worker exits at once."""
    for request in sys.stdin:
        requests.put(request)
    os._exit(0)


def _reply(file: str, query: str, timeout: float, memory: int) -> str:
    _limit_memory(memory + Path(file).stat().st_size)
    with closing(Database(Path(file), read_only=True)) as database, snapshot(database) as knowledge:
        # This watchdog does not need the GIL, so it can also stop a runaway regular expression.
        faulthandler.dump_traceback_later(min(timeout, LONGEST_TIMEOUT), exit=True)
        return json.dumps(_to_json(evalQuery(PathGraph(SnapshotStore(knowledge)), translate(query))))


def _limit_memory(size: int) -> None:
    if sys.platform == "linux":  # no other system enforces it
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (size if hard == resource.RLIM_INFINITY else min(size, hard), hard))


def _to_json(result: Any) -> dict[str, Any]:
    variables = result.get("vars_", [])
    solutions = ([*map(solution.get, variables)] for solution in result.get("bindings", ()))
    triples = filter(_is_legal, result.get("graph", ()))
    rows = [[termToJSON(None, node) for node in row] for row in chain(solutions, triples)]  # type: ignore[arg-type]
    return {"type": result["type_"], "variables": variables, "rows": rows, "answer": result.get("askAnswer")}


def _is_legal(triple: Triple) -> bool:
    """Whether it is valid RDF. SPARQL says to leave invalid triples out of a result, but rdflib keeps them."""
    iris = (node for node in triple if isinstance(node, URIRef))
    subject, predicate, _ = triple
    return not isinstance(subject, Literal) and isinstance(predicate, URIRef) and not any(map(NOT_IN_IRIS.search, iris))


if __name__ == "__main__":
    serve()
