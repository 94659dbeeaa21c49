"""The command that indexes a folder."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.cli.options import DEFAULT_KB, DetectorChoice, Json, Kb, open_kb
from blicket.cli.output import show
from blicket.collection.reports import IndexedFolder
from blicket.common.display import meter
from blicket.common.tables import columns, counted
from blicket.errors import BlicketError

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
        }
        return ", ".join(text for text, holds in notes.items() if holds)

    rows = [
        (one.folder, counted(one.pictures, "picture"), counted(one.objects, "object"), note(one)) for one in folders
    ]
    return "\n".join(columns(rows))
