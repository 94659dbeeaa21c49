"""A SPARQL query from the command line, and its result as text."""

import json
import os
import sys
from numbers import Number

from rdflib.query import Result

from blicket.cli.output import json_text
from blicket.common.saving import as_path
from blicket.common.tables import columns, csv_text, one_line
from blicket.errors import BlicketError
from blicket.ontology.views.exporting import json_ld, turtle
from blicket.ontology.views.sparql import MAX_CHARACTERS

MAX_BYTES = 4 * (MAX_CHARACTERS + 2)  # enough for any query, and to tell that one is too long


def read_query(argument: str) -> str:
    could_be_query = "{" in argument or len(argument.split()) > 1
    if could_be_query and not os.path.exists(argument):  # noqa: PTH110 (Path.exists raises for a long text)
        return argument
    try:
        with sys.stdin.buffer if argument == "-" else as_path(argument).open("rb") as source:
            return source.read(MAX_BYTES).decode("utf-8-sig")
    except OSError as error:
        raise BlicketError(f'"{argument}" is neither a query nor a file to read one from: {error.strerror}.') from None
    except UnicodeError:
        raise BlicketError(f"{argument} is not UTF-8 text, as SPARQL must be. Save it as UTF-8.") from None


def result_text(result: Result, layout: str | None) -> str:
    graph = result.graph
    if layout == "json":
        return json_text(json.loads(result.serialize(format="json") or "") if graph is None else json_ld(graph)) + "\n"
    if graph is not None and layout in (None, "turtle"):
        return turtle(graph)
    if layout == "turtle":
        raise BlicketError("Only CONSTRUCT and DESCRIBE give Turtle. Choose --format table, csv or json.")
    rows = _rows(result)
    if layout == "csv":
        return csv_text([_harmless(cell) if sys.stdout.isatty() else cell for cell in row] for row in rows)
    return "".join(f"{line}\n" for line in columns([[str(_harmless(cell)) for cell in row] for row in rows]))


def _rows(result: Result) -> list[list[object]]:
    if result.type == "ASK":
        return [["true" if result.askAnswer else "false"]]
    if result.graph is not None:
        return [["subject", "predicate", "object"], *([*map(_cell, triple)] for triple in sorted(result.graph))]
    variables = result.vars or []
    return [[*map(str, variables)], *([_cell(row.get(variable)) for variable in variables] for row in result.bindings)]


def _cell(node: object) -> object:
    value = getattr(node, "value", None)
    return value if isinstance(value, Number) and not isinstance(value, bool) else "" if node is None else str(node)


def _harmless(cell: object) -> object:
    """For a terminal, and on one line."""
    return one_line(cell) if isinstance(cell, str) else cell
