"""Arguments in, text and JSON out."""

import atexit
import gc
import json
import sys
from itertools import takewhile

from blicket.cli.commands import app
from blicket.errors import BlicketError

USER_ERROR = 2
COLLECTED_AFTER = 50_000  # new objects. With Python's 700, garbage collection takes much of torch's import time.


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(COLLECTED_AFTER)
    atexit.register(gc.freeze)  # skips the collection at exit
    try:
        app(prog_name="blicket")
    except BlicketError as error:
        as_json = "--json" in takewhile(lambda argument: argument != "--", sys.argv[1:])
        print(json.dumps({"error": error.to_json()}) if as_json else error, file=sys.stderr)
        sys.exit(USER_ERROR)
