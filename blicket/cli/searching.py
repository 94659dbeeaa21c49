"""Commands that index, search and classify pictures."""

import math
import os
import shlex
import sys
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.cli.options import (
    DEFAULT_KB,
    DetectorChoice,
    Json,
    Kb,
    ParserChoice,
    ParserFile,
    open_kb,
    raised,
    with_boxes,
)
from blicket.cli.output import json_text, show
from blicket.collection.classification import FORMATS, Classification, format_of
from blicket.collection.reports import Findings, Found, IndexedFolder
from blicket.collection.result_text import findings_text
from blicket.common.display import meter, status
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_path, check_target, save
from blicket.common.tables import columns, counted, printable
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.open_words import is_caption
from blicket.grammar.programs import Program, steps
from blicket.reasoner import DEFAULT_LIMIT

with lazy_imports(__name__):
    from blicket.collection import sheet as sheets
    from blicket.collection import sheet_contents, sorting

app = typer.Typer()


@app.command()
def index(
    folder: Annotated[Path | None, Argument(help="A folder of pictures, at any depth.", show_default=False)] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    detector: DetectorChoice = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers then do the work.")
    ] = None,
    listed: Annotated[bool, Option("--list", help="List the folders that have an index.")] = False,
    drop: Annotated[bool, Option("--drop", help="Delete the folder's index, and none of its pictures.")] = False,
) -> None:
    """See each picture of a folder once, for `find`. A second run takes only what is new or changed."""
    if listed == (folder is not None) or (listed and drop):
        raise BlicketError("Use `blicket index FOLDER`, `blicket index FOLDER --drop` or `blicket index --list`.")
    with open_kb(kb, detector=detector) as reasoner:
        if folder is None:
            folders = reasoner.indexes()
            show(as_json, folders, _folders_text(folders) or "No folder has an index.")
        elif drop:
            reasoner.drop_index(folder)
            show(as_json, {"dropped": folder}, f"Deleted the index of {folder}.")
        else:
            try:
                with meter("Indexing") as progress:
                    report = reasoner.index(folder, scheduler=scheduler, progress=progress)
            except KeyboardInterrupt:
                print("Stopped. What was done is kept, and the same command goes on from there.", file=sys.stderr)
                raise
            show(as_json, report, report)


def _folders_text(folders: Sequence[IndexedFolder]) -> str:
    def note(one: IndexedFolder) -> str:
        notes = {
            f"{one.broken:,} broken": one.broken,
            "for classify only": not one.searchable,
            "of another encoder: index it again": one.stale,
            "its pictures are missing": one.missing,
            "of another release: index it again": one.outdated,
            "damaged: index it again": one.damaged,
        }
        return ", ".join(text for text, holds in notes.items() if holds)

    rows = [
        (one.folder, counted(one.pictures, "picture"), counted(one.objects, "object"), note(one)) for one in folders
    ]
    return "\n".join(columns(rows))


PLAIN_FORMATS = FORMATS | {".json": "json"}  # for what cannot be COCO

Out = Annotated[
    Path | None, Option(metavar="FILE", help="Write the rows to this file. Its extension tells the format.")
]
Sheet = Annotated[Path | None, Option(metavar="FILE", help="Draw a contact sheet in this .png or .jpg.")]


@app.command()
def find(
    text: Annotated[
        str | None, Argument(help='A description, such as "a red cube left of a sphere".', show_default=False)
    ] = None,
    like: Annotated[Path | None, Option(metavar="PICTURE", help="In place of a text: an example picture.")] = None,
    box: Annotated[
        str | None, Option(metavar="X0,Y0,X1,Y1", help="The example's corners, if it is not the prominent object.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, help=f"How many pictures to list: {DEFAULT_LIMIT}, or all that reach --threshold.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="List no picture whose probability is below this, such as 0.9.")
    ] = None,
    uncertain: Annotated[
        bool, Option("--uncertain", help="List the pictures whose labels would teach this word the most.")
    ] = False,
    layout: Annotated[str | None, Option("--format", help="table (the default), csv or json.")] = None,
    out: Out = None,
    sheet: Sheet = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
) -> None:
    """Rank the indexed pictures by how surely they hold what is described, or something like an example."""
    # Before torch loads. Its idle threads would spin between a search's many short steps, and on a busy machine
    # keep the working one from its core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if (text is None) == (like is None):
        raise BlicketError('Give either a text or an example: `blicket find "a wug"` or `blicket find --like PICTURE`.')
    if box is not None and like is None:
        raise BlicketError("--box points at the example in the picture of --like, so it needs one.")
    if uncertain and (like is not None or threshold is not None):
        raise BlicketError("--uncertain takes a word, and neither --like nor --threshold.")
    format, limit = _format(layout, out, PLAIN_FORMATS, as_json), limit or DEFAULT_LIMIT
    _refuse_one_file(out, sheet)
    if sheet:
        sheets.check_sheet(as_path(sheet))
    with open_kb(kb, parser, parser_file) as reasoner, status("Searching"):
        if text is not None and uncertain:
            found = reasoner.uncertain(text, limit=limit)
            title, verdict = f"Is it {text}?", _lessons(text, found)
        else:
            example = like and raised(with_boxes(reasoner, [like], [] if box is None else [box], None, None)[0])
            found = reasoner.find(text, like=example, limit=limit, threshold=threshold)
            title, verdict = text or f"Like {like}", _shortfall(found, threshold)
    _deliver(findings_text(found, format), out, json_text(found) if as_json else None)
    if sheet:
        _draw(found, sheet, title)
    for note in found.notes if isinstance(found, Findings) else ():
        _note(note)
    if isinstance(found, Findings) and found.program and _is_reworded(text or "", found.program):
        _note(f"Searched for {found.program}")
    if verdict:
        _note(verdict)


def _is_reworded(text: str, program: Program) -> bool:
    """Whether the program holds a caption, in which a typo may have been corrected, or a word that was not typed."""
    typed = fold(text)
    concepts = [fold(step.concept) for step in steps(program) if step.concept]
    return any(is_caption(concept) or concept not in typed for concept in concepts)


def _shortfall(found: Findings, threshold: float | None) -> str:
    """What to say if nothing likely was found, and otherwise nothing."""
    if (best := found.best_probability) is None:
        return "The index holds no picture that is still there. Run `blicket index FOLDER` again."
    if not found:
        return f"No indexed picture reaches the threshold of {threshold}. The likeliest has {_rounded_down(best):.1%}."
    return f"No indexed picture is likely to hold that. The likeliest has {best:.1%}." if best < 0.5 else ""


def _rounded_down(probability: float) -> float:
    """So that one just under a threshold does not seem to reach it."""
    return math.floor(1000 * probability) / 1000


@app.command()
def classify(
    folder: Annotated[Path, Argument(help="A folder of pictures, at any depth.")],
    among: Annotated[
        list[str] | None,
        Option(
            metavar="WORD", help='A word with its kinds, an attribute, or "taught" (the default). Repeat it for more.'
        ),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Give no concept whose probability is below this, such as 0.9.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help='True labels: a CSV file, or "folders" for the subfolders\' names.')
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="With labels: write the figures as .json, or the matrix as .csv.")
    ] = None,
    layout: Annotated[str | None, Option("--format", help="table (the default), csv, json or coco.")] = None,
    out: Out = None,
    sheet: Sheet = None,
    into: Annotated[
        Path | None, Option(metavar="DIR", help="Copy each picture into a subfolder of this one, by its concept.")
    ] = None,
    link: Annotated[bool, Option("--link", help="With --into: make symbolic links in place of copies.")] = False,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    detector: DetectorChoice = None,
) -> None:
    """Give each picture its most specific confident concept, or "none of these"."""
    if report and labels is None:
        raise BlicketError("--report holds the accuracy and the confusion matrix, so it needs --labels.")
    if (
        labels
        and Path(labels).is_file()
        and any(file and file.exists() and file.samefile(labels) for file in (out, report))
    ):
        raise BlicketError(f"{labels} holds the labels, so it was left as it is. Name another file to write.")
    format, report_format = _format(layout, out, FORMATS, as_json), _format(None, report, PLAIN_FORMATS, False)
    _refuse_one_file(out, report, sheet, into)
    if link and into is None:
        raise BlicketError("--link tells how to sort into folders, so it needs --into DIR.")
    if sheet:
        sheets.check_sheet(as_path(sheet))
    if into:
        sorting.check_destination(as_path(folder), as_path(into), link)
    with open_kb(kb, detector=detector) as reasoner, meter("Seeing") as progress:
        result = reasoner.classify(folder, among or "taught", threshold=threshold, labels=labels, progress=progress)
    _deliver(result.text(format), out, result.text("json").rstrip() if as_json else None)
    for file in result.broken:
        _note(file.reason)
    _note(result.summary())
    if score := result.score:
        rows_are_data = as_json or (format != "table" and not out)
        print(printable(score), file=sys.stderr if rows_are_data else sys.stdout)
        if report:
            texts = {"csv": score.csv(), "json": f"{json_text(score)}\n", "table": f"{score}\n"}
            _deliver(texts[report_format], report, None)
    if sheet:
        _draw(result, sheet, str(folder))
        if as_path(sheet).resolve().is_relative_to(result.folder):
            _note(f"{sheet} lies among the pictures. Move it away, or the next run will take it for one of them.")
    if into:
        with meter("Sorting") as progress:
            sorted_pictures = result.sort_into(into, link, progress=progress)
        _note(str(sorted_pictures))


def _draw(found: Findings | Classification, file: Path, title: str) -> None:
    with status("Drawing"):
        sheets.contact_sheet(found, file, title)
    shown = sheet_contents.contents(found)
    _note(f"Drew {counted(len(shown), 'picture')} in {file}. {shown.left_out}".rstrip())


def _format(layout: str | None, out: Path | None, formats: dict[str, str], as_json: bool) -> str:
    """Settled before the work, so that no result is lost to a wrong name."""
    known = sorted({*formats.values(), "json"})
    if layout is not None and (layout := layout.lower()) not in known:
        raise BlicketError(f'There is no format "{layout}" here. Choose {", ".join(known)}.')
    if out is not None:
        check_target(as_path(out))
        return layout or format_of(out, formats)
    if as_json and layout not in (None, "json", "coco"):
        raise BlicketError(f"--json and --format {layout} both say what to print. Leave one out, or add --out FILE.")
    return layout or ("json" if as_json else "table")


def _refuse_one_file(*files: Path | None) -> None:
    for one, other in combinations(filter(None, files), 2):
        if as_path(one).resolve() == as_path(other).resolve():
            raise BlicketError(f"Both results would go to {one}. Name a file for each.")


def _deliver(text: str, out: Path | None, as_json: str | None) -> None:
    """With a file, `as_json` is what is printed."""
    if out is None:
        sys.stdout.write(printable(text.replace("\r\n", "\n")) if sys.stdout.isatty() else text)
        return
    save(as_path(out), text)
    _note(f"Wrote {out}.")
    if as_json:
        print(as_json)


def _note(text: str) -> None:
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def _lessons(text: str, found: Sequence[Found]) -> str:
    if not found:
        return "Every indexed picture with an object has been labelled for this word."
    word = text.strip(" .?") if text.lower().startswith(("a ", "an ")) else f"a {text.strip(' .?')}"
    lessons = (f"  blicket teach {shlex.quote(f'This is {no}{word}.')} PICTURE --box BOX" for no in ("", "not "))
    return "\n".join(["Look at each one, and give one of these lessons:", *lessons])
