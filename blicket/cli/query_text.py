"""A SPARQL query from the command line, and its result as text."""

import os
import sys
from pathlib import Path

from blicket.cli.output import json_text
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_path
from blicket.common.tables import columns, one_line
from blicket.errors import BlicketError
from blicket.ontology.views import result_formats, syntaxes
from blicket.ontology.views.query_result import QueryResult
from blicket.ontology.views.sparql import MAX_CHARACTERS
from blicket.ontology.views.terms import Term, parts
from blicket.reasoner import Reasoner, query_result

with lazy_imports(__name__):
    from blicket.common import streams

MAX_BYTES = 4 * (MAX_CHARACTERS + 2)  # enough for any query, and to tell that one is too long


def evaluate(reasoner: Reasoner, argument: str, timeout: float) -> QueryResult:
    """As `Reasoner.sparql`, without the time that importing rdflib takes."""
    return query_result(reasoner, read_query(argument), timeout)


def read_query(argument: str) -> str:
    could_be_query = "{" in argument or len(argument.split()) > 1
    if could_be_query and not os.path.exists(argument):  # noqa: PTH110 (Path.exists raises for a long text)
        return argument
    try:
        with sys.stdin.buffer if argument == "-" else as_path(argument).open("rb") as source:
            content = source.read(MAX_BYTES)
    except OSError as error:
        raise BlicketError(f'"{argument}" is neither a query nor a file to read one from: {error.strerror}.') from None
    return streams.decode(content, Path("The query" if argument == "-" else argument))


def result_text(result: QueryResult, layout: str | None) -> str:
    if layout == "json":
        return (
            syntaxes.json_ld(result.triples()) if result.is_graph else json_text(result_formats.as_json(result)) + "\n"
        )
    if result.is_graph and layout in (None, "turtle"):
        return syntaxes.turtle(result.triples())
    if layout == "turtle":
        raise BlicketError("Only CONSTRUCT and DESCRIBE give Turtle. Choose --format table, csv or json.")
    if layout == "csv":
        return result_formats.as_csv(result)
    rows = sorted(result.rows()) if result.is_graph else result.rows()
    heading = [] if result.form == "ASK" else [result.variables]
    cells = ([one_line(_text(term)) for term in row] for row in rows)
    return "".join(f"{line}\n" for line in columns([*([*map(one_line, names)] for names in heading), *cells]))


def _text(term: Term) -> str:
    return parts(term).text if term else ""
