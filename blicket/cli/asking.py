"""Commands that make a knowledge base, teach it and ask it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.answers.answer import Answer, Suggestions
from blicket.cli.demo import story
from blicket.cli.options import (
    DEFAULT_KB,
    BoxesFile,
    DetectorChoice,
    Json,
    Kb,
    ParserChoice,
    ParserFile,
    Pictures,
    Seed,
    TypedBoxes,
    kb_exists,
    open_kb,
    raised,
    with_boxes,
)
from blicket.cli.output import show
from blicket.common.display import meter, status
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_path, check_target, save
from blicket.common.serializing import to_json
from blicket.common.tables import columns, printable
from blicket.errors import BlicketError, UnreadableText
from blicket.reasoner import Reasoner

with lazy_imports(__name__):
    from blicket.answers import page
    from blicket.common import streams
    from blicket.reasoning import question_files

app = typer.Typer()


@app.command()
def demo(as_json: Json = False) -> None:
    """Teach a new shape and a new colour from one picture each, and ask about other pictures."""
    turns = []
    for turn in story():
        text = turn.result.tree() if isinstance(turn.result, Answer) else turn.result
        turns.append({"picture": turn.picture, "text": turn.text, "result": turn.result})
        if not as_json:
            show(False, None, f"[{turn.picture}]\n> {turn.text}\n{text}\n")
    if as_json:
        show(True, turns, None)


@app.command()
def init(
    model: Annotated[
        str | None, Option(help="photos (the default), birds, tabletop, or a folder from `train`.")
    ] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Make a knowledge base. One that exists is left as it is."""
    created = not kb_exists(kb)
    with Reasoner.open(kb, model) as reasoner:
        count = len(reasoner.concepts())
    text = f"Made {kb}, with {count} concepts." if created else f"{kb} exists, with {count} concepts."
    show(as_json, {"kb": str(kb), "created": created, "concepts": count}, text)


@app.command()
def teach(
    text: Annotated[str | None, Argument(help="One or more sentences.", show_default=False)] = None,
    pictures: Pictures = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
    detector: DetectorChoice = None,
    box: TypedBoxes = None,
    boxes: BoxesFile = None,
    folder: Annotated[
        Path | None,
        Option(
            help="In place of a text: a folder with a subfolder of pictures for each word. "
            "With --labels: the folder of that file's pictures."
        ),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="In place of a text: a table of labels, such as a corrected CSV, or a COCO file."),
    ] = None,
) -> None:
    """Teach a word by a sentence and a picture ("This is a wug."), or many words from a folder or a file of labels."""
    if labels is not None:
        if text is not None or box or boxes:
            raise BlicketError("--labels takes no text, pictures or boxes. Name the pictures' folder with --folder.")
        with open_kb(kb, detector=detector) as reasoner, meter("Seeing") as progress:
            labelled = reasoner.teach_labels(labels, folder=folder, progress=progress)
        show(as_json, labelled, labelled)
        return
    if folder is not None:
        if text is not None or box or boxes:
            raise BlicketError("--folder takes no text, pictures or boxes: its subfolders name the words.")
        with open_kb(kb, detector=detector) as reasoner, meter("Seeing") as progress:
            taught = reasoner.teach_folder(folder, progress=progress)
        show(as_json, taught, taught)
        return
    if text is None:
        raise BlicketError(
            'Say what to teach: `blicket teach "This is a wug." PICTURE`, `blicket teach --folder DIR` '
            "or `blicket teach --labels FILE`."
        )
    with open_kb(kb, parser, parser_file, detector) as reasoner:
        shown = with_boxes(reasoner, pictures or (), box or (), boxes, detector)
        lesson = reasoner.teach(text, *[raised(picture) for picture in shown])
    show(as_json, lesson, lesson)


@app.command()
def rules(
    file: Annotated[Path | None, Argument(help="A file of Datalog rules.", show_default=False)] = None,
    replace: Annotated[bool, Option("--replace", help="Drop the earlier rules of the file's heads.")] = False,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Store a file's rules, whose heads are then words. Without a file, list the stored rules."""
    if file is None:
        if replace:
            raise BlicketError("--replace needs a file of rules.")
        with open_kb(kb) as reasoner:
            listed = [*map(str, reasoner.rules())]
        show(as_json, listed, "\n".join(listed) or "% There are no rules. Add some with `blicket rules FILE`.")
        return
    text = streams.read_text(as_path(file))
    with open_kb(kb) as reasoner:
        try:
            lesson = reasoner.add_rules(text, replace=replace)
        except UnreadableText as error:
            raise error.with_message(f"{file}: {error}") from None
    show(as_json, lesson, lesson)


@app.command()
def suggest(
    name: Annotated[str | None, Argument(help="A word that was seen.", show_default=False)] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Rank a word's likely parents, siblings and duplicates. With no word, list the facts that pictures contradict."""
    with open_kb(kb) as reasoner:
        found = reasoner.suggest(name)
    nothing = (
        "No stated fact was found that the pictures contradict." if name is None else "There is nothing to suggest."
    )
    show(as_json, found, suggestions_text(found) or nothing)


@app.command()
def tune(
    answers: Annotated[Path, Argument(help="A CSV or JSON file of question, answer and picture.")],
    out: Annotated[Path, Option(help="The new file to write the parser to.")],
    scenes: Annotated[Path | None, Option(help="A CLEVR scenes file, in place of the pictures.")] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser_file: ParserFile = None,
    seed: Seed = 0,
) -> None:
    """Teach the neural parser your way of asking, from questions and their answers alone."""
    rows, known = question_files.read_answered(answers), question_files.read_scenes(scenes) if scenes else None
    pictures = {name: answers.parent / name for *_, name in rows if name} if known is None else known
    if lacking := [name for *_, name in rows if name and name not in pictures]:
        note = f"{scenes} lacks the scenes of {len(lacking)} questions, such as {lacking[0]}."
        print(printable(note), file=sys.stderr)
    with open_kb(kb, "auto", parser_file) as reasoner, status("Learning from answers"):
        tuning = reasoner.tune_parser([(text, answer, pictures.get(name)) for text, answer, name in rows], out, seed)
    show(as_json, tuning, f"{tuning}\nUse the new parser with --parser-file {out}")


def suggestions_text(found: Suggestions) -> str:
    lines = []
    for sort, suggestions in ("parents", found.parents), ("siblings", found.siblings), ("duplicates", found.duplicates):
        rows = [(one.name, f"{one.probability:6.1%}", one.lesson) for one in suggestions]
        lines += [f"{sort}:", *(f"  {line}" for line in columns(rows))] if rows else []
    lines += ["To accept one, teach its sentence."] if lines else []
    for doubt in found.contradicted:
        lines.append(f"{doubt.fact}: {doubt.probability:.2%} by the pictures")
        lines += [f"  likelier, at {doubt.instead.probability:.1%}: {doubt.instead.lesson}"] if doubt.instead else []
    return "\n".join(lines)


MOST_EXPLAINED = 500  # pictures on one page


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
    """Answer a question about each picture ("Is there a wug?"), about words, or about the indexed pictures."""
    pictures, page_file = pictures or [], explain and _page_file(as_path(explain), pictures or ())
    with open_kb(kb, parser, parser_file, detector) as reasoner:
        shown = with_boxes(reasoner, pictures, box or (), boxes, detector)
        if len(pictures) <= 1:
            answer = reasoner.ask(question, raised(shown[0]) if shown else None)
            show(as_json, answer, _answer_text(answer))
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
            save(page_file, page.page([(answer, picture) for picture, answer in answers.items()]))
    if failures:
        raise BlicketError(failures)


def _answer_text(answer: Answer) -> str:
    """An answer about the indexed pictures has no one trace."""
    if answer.trace or answer.source or not answer.program or answer.program.traits.is_about_words:
        return answer.tree()
    lines = [*answer.value] or ["none"] if isinstance(answer.value, tuple) else [str(answer)]
    lines += [f"  {line}" for line in (f"on each indexed picture: {answer.program}", *answer.notes)]
    return printable("\n".join(lines))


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
