"""Commands that look after a knowledge base."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.cli.options import DEFAULT_KB, Json, Kb, open_kb
from blicket.cli.output import show
from blicket.common.tables import columns, counted
from blicket.errors import BlicketError
from blicket.ontology.history import summary

UNSOUND = 1  # an exit status

app = typer.Typer()


@app.command()
def history(
    limit: Annotated[int | None, Option(min=0, help="Only this many of the newest events.")] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """List what was taught, imported and changed, the oldest first."""
    with open_kb(kb) as reasoner:
        events = reasoner.history(limit)
    rows = [(str(event.number), event.time, event.kind, " ".join(event.text.split())) for event in events]
    show(as_json, events, "\n".join(columns(rows)))


@app.command()
def undo(kb: Kb = DEFAULT_KB, as_json: Json = False) -> None:
    """Take back the last change. Repeat it to go further back. There is no redo."""
    with open_kb(kb) as reasoner:
        events = reasoner.undo()
    show(as_json, {"undone": events}, f"Undid number {events[0].number}, {summary(events)}")


@app.command()
def forget(
    name: Annotated[str | None, Argument(help="A concept's name or IRI.", show_default=False)] = None,
    examples: Annotated[bool, Option("--examples", help="Only all its examples and counter-examples.")] = False,
    example: Annotated[int | None, Option(help="Only this example, by its number in `concepts NAME`.")] = None,
    counter_example: Annotated[int | None, Option(help="Only this counter-example.")] = None,
    picture: Annotated[
        Path | None, Option(help="Only what the word learned from this picture, found by its pixels or its old path.")
    ] = None,
    fact: Annotated[str | None, Option(help='A fact, and no word: "A wug is a kind of bird."')] = None,
    imported: Annotated[str | None, Option("--import", metavar="FILE", help="All that this file stated.")] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Drop all that was taught or bundled about a word, or just an example, a fact or an import."""
    shown = {"example": example, "counter-example": counter_example, "what came from": picture}
    parts = " and ".join(f"{what} {which}" for what, which in shown.items() if which is not None)
    parts = "the examples" if examples else parts
    if [name, fact, imported].count(None) != 2 or (parts and name is None):
        raise BlicketError(
            "Say one thing to forget: NAME, NAME --examples, NAME --example N, NAME --picture FILE, --fact SENTENCE "
            "or --import FILE."
        )
    with open_kb(kb) as reasoner:
        if fact is not None:
            forgotten = "; ".join(reasoner.forget_fact(fact))
            text = f"Forgot that {forgotten}."
        elif imported is not None:
            forgotten = reasoner.forget_import(imported)
            text = f"Forgot all that {forgotten} stated."
        else:
            forgotten = reasoner.forget(
                name or "", examples=examples, example=example, counter_example=counter_example, picture=picture
            )
            text = f'Of "{forgotten}", forgot {parts}.'
            text = text if parts else f'Forgot all that was taught or bundled about "{forgotten}".'
    show(as_json, {"forgotten": forgotten}, text)


@app.command()
def rename(
    old: Annotated[str, Argument(help="A concept's name or IRI, or a taught relation.")],
    new: Annotated[str, Argument(help="Its new main name.")],
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Give a word another name. All that is known of it stays."""
    with open_kb(kb) as reasoner:
        new = reasoner.rename(old, new)
    show(as_json, {"old": old, "new": new}, f'"{old}" is now called "{new}".')


@app.command()
def merge(
    other: Annotated[Path, Argument(help="A colleague's knowledge base. It is only read.")],
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Add what another knowledge base was taught and has imported."""
    with open_kb(kb) as reasoner:
        report = reasoner.merge(other)
    show(as_json, report, report)


@app.command()
def relearn(
    model: Annotated[str | None, Option(help="photos, birds, tabletop, or a folder from `train`.")] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Learn every taught word anew from its stored examples, under another model or the file's own."""
    with open_kb(kb) as reasoner:
        report = reasoner.relearn(model)
    show(as_json, report, report)


@app.command()
def backup(
    file: Annotated[Path, Argument(help="A new file.")],
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Copy the knowledge base, even while it is in use."""
    with open_kb(kb) as reasoner:
        reasoner.backup(file)
    show(as_json, {"backup": file}, f"Copied {kb} to {file}.")


@app.command()
def erase(kb: Kb = DEFAULT_KB, as_json: Json = False) -> None:
    """Remove the crops and paths of forgotten pictures from the file. Their forgetting can then not be undone."""
    with open_kb(kb) as reasoner:
        changes = reasoner.erase()
    final = f" {counted(changes, 'change')} can no longer be undone." if changes else ""
    show(as_json, {"final_changes": changes}, f"{kb} holds no forgotten picture.{final}")


@app.command()
def check(
    accept: Annotated[bool, Option("--accept", help="Go on with a file that fails its checksum, as it is.")] = False,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Look for damage. The exit status is 0 only if there is none."""
    with open_kb(kb) as reasoner:
        problems = reasoner.check(accept=accept)
    sound = f"{kb} is taken as it is. Nothing else was found wrong in it." if accept else f"{kb} is sound."
    show(as_json, {"ok": not problems, "problems": problems}, "\n".join(problems) or sound)
    if problems:
        raise typer.Exit(UNSOUND)
