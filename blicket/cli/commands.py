"""All the commands, in one module for each panel of the help."""

from typing import Annotated

import typer

from blicket.cli import asking, querying, research, searching, serving, upkeep
from blicket.cli.options import with_device

app = typer.Typer(
    help="Learn a visual word from one picture and a sentence, and answer questions with it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
PANELS = {
    "Teach and ask": (asking,),
    "Search and sort pictures": (searching,),
    "Serve a page and other programs": (serving,),
    "Import, browse and export": (querying,),
    "Look after the knowledge base": (upkeep,),
    "Train and measure": (research,),
}
for panel, groups in PANELS.items():
    for group in groups:
        for command in group.app.registered_commands:
            assert command.callback
            command.rich_help_panel, command.callback = panel, with_device(command.callback)
        app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # here, since it would slow every command's start

        print(f"blicket {version('blicket')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """What stands before a command."""
