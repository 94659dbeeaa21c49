"""Commands that read what is known."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.cli.concept_text import concepts_text, details_text, tree_text
from blicket.cli.options import DEFAULT_KB, Json, Kb, open_kb
from blicket.cli.output import show
from blicket.common.tables import counted
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.reasoner import QUERY_SECONDS

app = typer.Typer()


class Layout(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    TURTLE = "turtle"


@app.command()
def concepts(
    name: Annotated[str | None, Argument(help="Show this concept, by a label or an IRI.", show_default=False)] = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="Only those with these words in a label.")] = None,
    taught: Annotated[bool, Option("--taught", help="Only those that you named, defined or showed.")] = False,
    tree: Annotated[bool, Option("--tree", help="Show the hierarchy, or the part of it under NAME.")] = False,
    depth: Annotated[int | None, Option(min=0, help="How many levels of the tree to go down.")] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """List or search the concepts, show them as a tree, or show one with its examples and relatives."""
    with open_kb(kb) as reasoner:
        if tree or depth is not None:
            branches = reasoner.concept_tree(name, depth=depth, search=search, taught=taught)
            show(as_json, branches, tree_text(branches))
        elif name is None:
            known, words = reasoner.concepts(search, taught=taught), fold(search or "").split()
            relations = {name: n for name, n in reasoner.taught_relations().items() if all(w in name for w in words)}
            show(as_json, known, concepts_text(known, relations))
        elif search is None and not taught:
            concept = reasoner.concept(name)
            show(as_json, concept, details_text(concept))
        else:
            raise BlicketError(f'--search and --taught choose among all concepts. Leave out "{name}", or add --tree.')


@app.command()
def export(
    file: Annotated[Path, Argument(help="A .ttl, .jsonld, .nt, .rdf, .graphml or .safetensors file to write.")],
    format: Annotated[str | None, Option(help="The format, in place of the one that the extension tells.")] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Write the facts as RDF or GraphML, or the embeddings as safetensors."""
    with open_kb(kb) as reasoner:
        written = reasoner.export(file, format)
    if written.file.is_file():  # and no pipe, in which this would follow the export
        show(as_json, written, f"Wrote {counted(written.concepts, 'concept')} to {written.file}, as {written.format}.")


@app.command()
def sparql(
    query: Annotated[str, Argument(help="The query, a file that holds it, or - for standard input.")],
    layout: Annotated[
        Layout | None, Option("--format", case_sensitive=False, help="By default a table, or Turtle for a graph.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The query's time limit.")] = QUERY_SECONDS,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Answer a SPARQL query over the facts and what was learned."""
    from blicket.cli.query_text import read_query, result_text

    if as_json and layout not in (None, Layout.JSON):
        raise BlicketError(f"--json and --format {layout} both say what to print. Leave one out.")
    with open_kb(kb) as reasoner:
        result = reasoner.sparql(read_query(query), timeout=timeout)
    sys.stdout.write(result_text(result, "json" if as_json else layout))
