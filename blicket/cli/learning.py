"""Commands that make a knowledge base and teach it."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.answers.answer import Answer, Suggestions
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
    Seed,
    TypedBoxes,
    kb_exists,
    open_kb,
    raised,
)
from blicket.cli.output import show
from blicket.common.display import meter, status
from blicket.common.tables import columns
from blicket.errors import BlicketError
from blicket.reasoner import Reasoner

app = typer.Typer()


@app.command()
def demo(as_json: Json = False) -> None:
    """Teach a new shape and a new colour from one picture each, and ask about other pictures."""
    from blicket.cli.demo import story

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
        Path | None, Option(help="In place of a text: a folder with a subfolder of pictures for each word.")
    ] = None,
) -> None:
    """Teach a word by a sentence and a picture ("This is a wug."), or many words from a folder."""
    if folder is not None:
        if text is not None or box or boxes:
            raise BlicketError("--folder takes no text, pictures or boxes: its subfolders name the words.")
        with open_kb(kb, detector=detector) as reasoner, meter("Seeing") as progress:
            taught = reasoner.teach_folder(folder, progress=progress)
        show(as_json, taught, taught)
        return
    if text is None:
        raise BlicketError(
            'Say what to teach: `blicket teach "This is a wug." PICTURE` or `blicket teach --folder DIR`.'
        )
    with open_kb(kb, parser, parser_file, detector) as reasoner:
        shown = with_boxes(reasoner, pictures or (), box or (), boxes, detector)
        lesson = reasoner.teach(text, *[raised(picture) for picture in shown])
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
    from blicket.research.datasets.answered import read_answered
    from blicket.research.datasets.clevr import read_scenes

    rows, known = read_answered(answers), read_scenes(scenes) if scenes else None
    pictures = {name: answers.parent / name for *_, name in rows if name} if known is None else known
    if lacking := [name for *_, name in rows if name and name not in pictures]:
        print(f"{scenes} lacks the scenes of {len(lacking)} questions, such as {lacking[0]}.", file=sys.stderr)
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
