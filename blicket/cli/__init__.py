"""Arguments in, text and JSON out."""

import sys

from blicket.cli.commands import app
from blicket.errors import BlicketError

USER_ERROR = 2


def main() -> None:
    try:
        app(prog_name="blicket")
    except BlicketError as error:
        print(error, file=sys.stderr)
        sys.exit(USER_ERROR)
