"""Concepts as text: a list, a tree, and one in full."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from blicket.common.tables import columns, counted
from blicket.ontology.knowledge import Concept

if TYPE_CHECKING:
    from blicket.ontology.views.details import ConceptDetails, Shown
    from blicket.ontology.views.tree import Branch

DEEPEST_INDENT = 30  # past it, a row gives its depth as a number
NOTHING = "No concept was found."
UNSEEN = "not seen"


def concepts_text(concepts: Iterable[Concept], relations: Mapping[str, int]) -> str:
    def placing(concept: Concept) -> str:
        return ", ".join([*concept.parents, *([f"= {concept.definition}"] if concept.definition else [])])

    lines = columns([(concept.name, _knowledge(concept), placing(concept)) for concept in concepts])
    lines += columns([(name, f"relation, {counted(pairs, 'pair')}") for name, pairs in relations.items()])
    return "\n".join(lines) or NOTHING


def _knowledge(concept: Concept) -> str:
    if concept.definition:
        return "defined"
    against = f", {concept.counter_examples} against" * bool(concept.counter_examples)
    if concept.examples:
        return f"{concept.examples} example{'s' * (concept.examples > 1)}{against}"
    return "attribute" if concept.role == "attribute" else ("pretrained" if concept.grounded else UNSEEN) + against


def tree_text(branches: Iterable[Branch]) -> str:
    def line(branch: Branch) -> str:
        indent = "  " * min(branch.depth, DEEPEST_INDENT) + f"[{branch.depth}] " * (branch.depth > DEEPEST_INDENT)
        notes = [note for note in [_knowledge(branch.concept)] if note != UNSEEN]
        notes += ["repeated"] * branch.repeated + [f"{branch.hidden:,} more below"] * bool(branch.hidden)
        return indent + branch.concept.name + f"  ({', '.join(notes)})" * bool(notes)

    return "\n".join(map(line, branches)) or NOTHING


def details_text(concept: ConceptDetails) -> str:
    def relatives(relation: str) -> str:
        names = [relative.name for relative in concept.relatives[relation]]
        more = concept.relative_counts[relation] - len(names)
        return ", ".join(names) + f" and {more:,} more" * bool(more)

    sections = {
        "IRI": concept.iris,
        "labels": [", ".join(label.text + f" ({label.language})" * bool(label.language) for label in concept.labels)],
        "from": concept.sources,
        "definition": [str(concept.definition or "")],
        **{relation.replace("_", " "): [relatives(relation)] for relation in concept.relatives},
        "examples": [_shown_text(shown) for shown in concept.shown if shown.holds],
        "against": [_shown_text(shown) for shown in concept.shown if not shown.holds],
        "nearest": [", ".join(f"{other.name} {other.similarity:.2f}" for other in concept.neighbours)],
    }
    rows = [
        (title * (not place), line) for title, lines in sections.items() for place, line in enumerate(lines) if line
    ]
    return "\n".join([f"{concept.name}: {_knowledge(concept)}", *(f"  {line}" for line in columns(rows))])


def _shown_text(shown: Shown) -> str:
    box = ",".join(f"{corner:.0f}" for corner in shown.box)
    return f"{shown.number}  {shown.time}  {shown.picture or f'picture {shown.picture_hash[:12]}'}  box {box}"
