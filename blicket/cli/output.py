"""Results as text and as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from blicket.answer import Answer, Suggestions
from blicket.errors import BlicketError
from blicket.grammar.programs import Program
from blicket.ontology.knowledge import Concept

SOURCES = {"stated": "from what is stated", "predicted": "predicted, and not stored"}


def show(as_json: bool, data: Any, text: object) -> None:
    if as_json:
        print(json.dumps(data, default=_plain, indent=2))
    else:  # names come from other people's ontologies, and must not steer the terminal
        print("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text)))


def write_json(file: Path, data: Any) -> None:
    try:
        file.write_text(json.dumps(data, default=_plain, indent=2) + "\n", "utf-8")
    except OSError as error:
        raise BlicketError(f"Cannot write to {file}: {error.strerror}.") from None


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Program) else vars(value)


def answer_text(answer: Answer) -> str:
    """The answer, its program, and each step's probability for each object."""
    steps = [
        (f"{step.operation} {step.word or ''}", " ".join(f"{member:.2f}" for member in step.objects))
        for step in answer.trace
        if step.objects is not None
    ]
    lines = [
        str(answer),
        *([f"  {answer.program}"] if answer.program else []),
        *([f"  read by the neural parser, with confidence {answer.confidence:.1%}"] * (answer.parser == "neural")),
        *(f"    {line}" for line in _columns(steps)),
        *([f"  {SOURCES[answer.source]}:"] if answer.source and answer.facts else []),
        *(f"    {fact}" for fact in answer.facts),
    ]
    return "\n".join(lines)


def suggestions_text(found: Suggestions) -> str:
    lines = []
    for sort, suggestions in ("parents", found.parents), ("siblings", found.siblings), ("duplicates", found.duplicates):
        rows = [(one.name, f"{one.probability:6.1%}", one.lesson) for one in suggestions]
        lines += [f"{sort}:", *(f"  {line}" for line in _columns(rows))] if rows else []
    lines += ["To accept one, teach its sentence."] if lines else []
    for doubt in found.contradicted:
        lines.append(f"{doubt.fact}: {doubt.probability:.2%} by the pictures")
        lines += [f"  likelier, at {doubt.instead.probability:.1%}: {doubt.instead.lesson}"] if doubt.instead else []
    return "\n".join(lines)


def concepts_text(concepts: Iterable[Concept]) -> str:
    def knowledge(concept: Concept) -> str:
        if concept.definition:
            return "defined"
        against = f", {concept.counter_examples} against" * bool(concept.counter_examples)
        if concept.examples:
            return f"{concept.examples} example{'s' * (concept.examples > 1)}{against}"
        return (
            "attribute" if concept.role == "attribute" else ("pretrained" if concept.grounded else "not seen") + against
        )

    def placing(concept: Concept) -> str:
        return ", ".join([*concept.parents, *([f"= {concept.definition}"] if concept.definition else [])])

    return "\n".join(_columns([(concept.name, knowledge(concept), placing(concept)) for concept in concepts]))


def report_text(report: Mapping[str, Any], indent: str = "") -> str:
    lines = []
    for key, value in report.items():
        if isinstance(value, Mapping):
            value = "\n" + report_text(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            names = [*dict.fromkeys(name for row in value for name in row)]
            cells = (tuple(str(row.get(name, "")) for name in names) for row in value)
            table = [tuple(name.replace("_", " ") for name in names), *cells]
            value = "".join(f"\n{indent}  {line}" for line in _columns(table))
        elif isinstance(value, list) and all(isinstance(line, str) for line in value):
            value = "".join(f"\n{indent}  {line}" for line in value) or " none"
        else:
            value = f" {value:.4f}" if isinstance(value, float) else f" {value}"
        lines.append(f"{indent}{key.replace('_', ' ')}:{value}")
    return "\n".join(lines)


def _columns(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [min(40, max(map(len, column))) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
