"""Commands that read and answer questions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.answers.answer import Answer
from blicket.cli.boxes import with_boxes
from blicket.cli.options import (
    DEFAULT_KB,
    BoxesFile,
    DetectorChoice,
    Json,
    Kb,
    ParserChoice,
    ParserFile,
    Pictures,
    TypedBoxes,
    open_kb,
    raised,
)
from blicket.cli.output import show
from blicket.common.saving import as_path, check_target, save
from blicket.common.serializing import to_json
from blicket.errors import BlicketError

MOST_EXPLAINED = 500  # pictures on one page

app = typer.Typer()


@app.command()
def ask(
    question: Annotated[str, Argument(help="English, or a program.")],
    pictures: Pictures = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
    detector: DetectorChoice = None,
    box: TypedBoxes = None,
    boxes: BoxesFile = None,
    explain: Annotated[Path | None, Option(metavar="FILE.html", help="Write a page that shows why.")] = None,
) -> None:
    """Answer a question about each picture ("Is there a wug?"), or one about words, which needs none."""
    pictures, page_file = pictures or [], explain and _page_file(as_path(explain), pictures or ())
    with open_kb(kb, parser, parser_file, detector) as reasoner:
        shown = with_boxes(reasoner, pictures, box or (), boxes, detector)
        if len(pictures) <= 1:
            answer = reasoner.ask(question, raised(shown[0]) if shown else None)
            show(as_json, answer, answer.tree())
            if page_file:
                answer.explain(page_file, pictures[0] if pictures else None)
            return
        answered = iter(reasoner.ask_many((question, each) for each in shown if not isinstance(each, BlicketError)))
    answers = {
        str(path): Answer(None, 0.0, reason=str(each)) if isinstance(each, BlicketError) else next(answered)
        for path, each in zip(pictures, shown, strict=True)
    }
    failures = "\n".join(dict.fromkeys(answer.reason or "" for answer in answers.values() if answer.program is None))
    if any(answer.program for answer in answers.values()):
        rows = [{"picture": picture, **to_json(answer)} for picture, answer in answers.items()]
        show(as_json, rows, "\n".join(f"{picture}: {answer}" for picture, answer in answers.items()))
        if page_file:
            from blicket.answers.page import page

            save(page_file, page([(answer, picture) for picture, answer in answers.items()]))
    if failures:
        raise BlicketError(failures)


def _page_file(file: Path, pictures: Sequence[Path]) -> Path:
    """Refused before any work. With its name left out, --explain would take a picture for the file to write."""
    if file.suffix.lower() not in (".html", ".htm") and (file.is_file() or file.suffix):
        raise BlicketError(f"--explain takes the page to write, whose name ends in .html, and not {file}.")
    if len(pictures) > MOST_EXPLAINED:
        raise BlicketError(f"--explain shows at most {MOST_EXPLAINED} pictures, not {len(pictures):,}. Name fewer.")
    check_target(file)
    return file


@app.command()
def parse(
    text: Annotated[str, Argument(help="A question or a lesson.")],
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
) -> None:
    """Show what a text is taken to mean, which parser read it, and how sure it is."""
    with open_kb(kb, parser, parser_file) as reasoner:
        reading = reasoner.parse(text)
    show(as_json, reading, reading)
