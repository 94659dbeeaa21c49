"""Commands that import, browse and export what is known."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from blicket.cli.options import DEFAULT_KB, Json, Kb, open_kb
from blicket.cli.output import show
from blicket.common.lazy import lazy_imports
from blicket.common.tables import columns, counted
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.ontology.knowledge import Concept
from blicket.reasoner import QUERY_SECONDS

with lazy_imports(__name__):
    from blicket.cli import query_text

if TYPE_CHECKING:
    from blicket.ontology.views.details import ConceptDetails, ExampleDetails
    from blicket.ontology.views.listing import Branch

app = typer.Typer()


@app.command("import")
def import_(
    file: Annotated[Path, Argument(help="RDF, OBO, a table (CSV or .xlsx), an indented list, or WordNet.")],
    language: Annotated[str | None, Option(help="The language of the main names, such as de.")] = None,
    context: Annotated[Path | None, Option(help="A local copy of a JSON-LD file's remote context.")] = None,
    format: Annotated[str | None, Option(help="The file's format, where it is not recognised.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="ROLE=HEADING", help="What a table's column holds, as in parent=Oberbegriff.")
    ] = None,
    replaces: Annotated[str | None, Option(metavar="FILE", help="The imported file that this one revises.")] = None,
    separate: Annotated[bool, Option("--separate", help="It revises no other file.")] = False,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Add an ontology, or replace what its earlier version stated."""
    with open_kb(kb) as reasoner:
        report = reasoner.import_ontology(
            file,
            language=language,
            context=context,
            format=format,
            columns=_headings_by_role(column or []),
            replaces=replaces,
            separate=separate,
        )
    show(as_json, report, report)


def _headings_by_role(options: list[str]) -> dict[str, list[str]]:
    headings: dict[str, list[str]] = {}
    for option in options:
        role, equals, heading = option.partition("=")
        if not equals:
            raise BlicketError(f'--column takes a role and a heading, as in --column "name={option}".')
        headings.setdefault(role.strip(), []).append(heading.strip())
    return headings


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
    if as_json and layout not in (None, Layout.JSON):
        raise BlicketError(f"--json and --format {layout} both say what to print. Leave one out.")
    with open_kb(kb) as reasoner:
        result = query_text.evaluate(reasoner, query, timeout)
    sys.stdout.write(query_text.result_text(result, "json" if as_json else layout))


DEEPEST_INDENT = 30  # past it, a row gives its depth as a number
NOTHING = "No concept was found."
UNSEEN = "not seen"


def concepts_text(concepts: Iterable[Concept], relations: Mapping[str, int]) -> str:
    def placing(concept: Concept) -> str:
        return ", ".join([*concept.parents, *([f"= {concept.definition}"] if concept.definition else [])])

    lines = columns([(concept.name, _evidence(concept), placing(concept)) for concept in concepts])
    lines += columns([(name, f"relation, {counted(pairs, 'pair')}") for name, pairs in relations.items()])
    return "\n".join(lines) or NOTHING


def _evidence(concept: Concept) -> str:
    if concept.definition and not concept.examples:
        return "defined"
    if concept.derived and not concept.grounded:
        return "derived"
    if concept.computed:
        return "computed"
    against = f", {concept.counter_examples} against" if concept.counter_examples else ""
    if concept.examples:
        return counted(concept.examples, "example") + against
    if concept.role == "attribute":
        return "attribute"
    return ("pretrained" if concept.grounded else UNSEEN) + against


def tree_text(branches: Iterable[Branch]) -> str:
    return "\n".join(map(_branch_text, branches)) or NOTHING


def _branch_text(branch: Branch) -> str:
    line = "  " * min(branch.depth, DEEPEST_INDENT)
    if branch.depth > DEEPEST_INDENT:
        line += f"[{branch.depth}] "
    line += branch.concept.name
    notes = []
    if (evidence := _evidence(branch.concept)) != UNSEEN:
        notes.append(evidence)
    if branch.repeated:
        notes.append("repeated")
    if branch.hidden:
        notes.append(f"{branch.hidden:,} more below")
    return f"{line}  ({', '.join(notes)})" if notes else line


def details_text(concept: ConceptDetails) -> str:
    def relatives(relation: str) -> str:
        names = [relative.name for relative in concept.relatives[relation]]
        more = concept.relative_counts[relation] - len(names)
        return ", ".join(names) + (f" and {more:,} more" if more else "")

    labels = [f"{label.text} ({label.language})" if label.language else label.text for label in concept.labels]
    sections = {
        "IRI": concept.iris,
        "labels": [", ".join(labels)],
        "from": concept.sources,
        "definition": [str(concept.definition or "")],
        **{relation.replace("_", " "): [relatives(relation)] for relation in concept.relatives},
        "examples": [_shown_text(shown) for shown in concept.shown if shown.holds],
        "against": [_shown_text(shown) for shown in concept.shown if not shown.holds],
        "nearest": [", ".join(f"{other.name} {other.similarity:.2f}" for other in concept.neighbours)],
    }
    rows = [
        ("" if place else title, line) for title, lines in sections.items() for place, line in enumerate(lines) if line
    ]
    return "\n".join([f"{concept.name}: {_evidence(concept)}", *(f"  {line}" for line in columns(rows))])


def _shown_text(shown: ExampleDetails) -> str:
    box = ",".join(f"{corner:.0f}" for corner in shown.box)
    return f"{shown.number}  {shown.time}  {shown.picture or f'picture {shown.picture_hash[:12]}'}  box {box}"
