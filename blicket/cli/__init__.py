"""Arguments in, text and JSON out."""

import atexit
import gc
import json
import logging
import sys
from itertools import takewhile

from blicket.cli.commands import app
from blicket.common.tables import printable
from blicket.errors import BlicketError

USER_ERROR = 2
# New objects between garbage collections. With Python's 700, they take much of the time of imports. The first waits
# for longer still, since a question's imports make half a million objects and almost no garbage.
FIRST_COLLECTED_AFTER, COLLECTED_AFTER = 700_000, 50_000


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(FIRST_COLLECTED_AFTER)
    gc.callbacks.append(lambda *_: gc.set_threshold(min(gc.get_threshold()[0], COLLECTED_AFTER)))
    atexit.register(gc.freeze)  # skips the collection at exit
    logging.lastResort.setFormatter(_Printable())  # type: ignore[union-attr]
    try:
        app(prog_name="blicket")
    except BlicketError as error:
        as_json = "--json" in takewhile(lambda argument: argument != "--", sys.argv[1:])
        print(json.dumps({"error": error.to_json()}) if as_json else printable(error), file=sys.stderr)
        sys.exit(USER_ERROR)
