"""A query's result in the W3C's formats for SELECT and ASK."""

import re
from decimal import Decimal
from xml.sax.saxutils import escape, quoteattr

from blicket.common.tables import csv_text, printable
from blicket.ontology.views.query_result import QueryResult
from blicket.ontology.views.syntaxes import valid_xml
from blicket.ontology.views.terms import Term, parts

NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# With those that turn the direction of text. A file keeps the rest of what is unprintable, such as a no-break space.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def as_json(result: QueryResult) -> dict[str, object]:
    if result.form == "ASK":
        return {"head": {}, "boolean": result.columns == [["true"]]}
    return {"head": {"vars": result.variables}, "results": {"bindings": _bindings(result)}}


def as_xml(result: QueryResult) -> str:
    head = "".join(f"<variable name={quoteattr(name)}/>" for name in result.variables)
    if result.form == "ASK":
        body = f"<boolean>{result.columns[0][0]}</boolean>"
    else:
        rows = ("".join(_xml_binding(name, **term) for name, term in row.items()) for row in _bindings(result))
        body = "<results>\n" + "".join(f"<result>{row}</result>\n" for row in rows) + "</results>"
    document = f'<sparql xmlns="http://www.w3.org/2005/sparql-results#">\n<head>{head}</head>\n{body}\n</sparql>\n'
    return valid_xml(f'<?xml version="1.0"?>\n{document}')


def as_csv(result: QueryResult) -> str:
    """A graph gives a row for each triple."""
    rows = sorted(result.rows()) if result.is_graph else result.rows()
    heading = [] if result.form == "ASK" else [result.variables]
    return csv_text([*heading, *([*map(_csv_cell, row)] for row in rows)])


def as_tsv(result: QueryResult) -> str:
    heading = [] if result.form == "ASK" else [[f"?{name}" for name in result.variables]]
    return "".join("\t".join(row) + "\n" for row in (*heading, *result.rows()))


def _bindings(result: QueryResult) -> list[dict[str, dict[str, str]]]:
    return [
        {name: _json_term(term) for name, term in zip(result.variables, row, strict=True) if term}
        for row in result.rows()
    ]


def _json_term(term: Term) -> dict[str, str]:
    text, language, datatype = parts(term)
    kind = {"<": "uri", "_": "bnode"}.get(term[0], "literal")
    details = {"xml:lang": language, "datatype": datatype}
    return {"type": kind, "value": text} | {key: value for key, value in details.items() if value}


def _xml_binding(name: str, type: str, value: str, **details: str) -> str:
    attributes = "".join(f" {key}={quoteattr(detail)}" for key, detail in details.items())
    return f"<binding name={quoteattr(name)}><{type}{attributes}>{escape(value)}</{type}></binding>"


def _csv_cell(term: Term) -> str | Decimal:
    """A negative number is no formula. A line break stays one, and other control characters are spelt out."""
    text = parts(term).text if term and not term.startswith("_") else term
    if text.startswith("-") and parts(term).datatype and NUMBER.fullmatch(text):
        return Decimal(text)
    return CONTROLS.sub(lambda found: printable(found[0]), text)
