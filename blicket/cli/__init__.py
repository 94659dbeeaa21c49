"""Arguments in, text and JSON out."""

import sys

from blicket.cli.commands import app
from blicket.errors import BlicketError

USER_ERROR = 2


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="blicket")
    except BlicketError as error:
        print(error, file=sys.stderr)
        sys.exit(USER_ERROR)
