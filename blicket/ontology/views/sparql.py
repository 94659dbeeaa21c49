"""SPARQL queries. They run in another process, since nothing less can stop any query in time and bound its memory."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rdflib import Variable
from rdflib.plugins.sparql.results.jsonresults import parseJsonTerm
from rdflib.query import Result

from blicket.errors import BlicketError
from blicket.ontology.database import Database
from blicket.ontology.views.store import graph_of

MAX_CHARACTERS = 1_000_000
MAX_MEMORY = 2 * 2**30
NARROW = "Narrow it, add a LIMIT, or see that its patterns share variables"

_turns = threading.BoundedSemaphore(4)
# Starting a worker takes far longer than most queries. They go by process, so that a fork does not take its parent's.
_idle: defaultdict[int, list[subprocess.Popen[str]]] = defaultdict(list)


def run_query(database: Database, query: str, timeout: float) -> Result:
    if not isinstance(query, str) or len(query) > MAX_CHARACTERS:
        raise BlicketError(f"A query is a text of at most {MAX_CHARACTERS:,} characters.")
    if not isinstance(timeout, Real) or not timeout > 0:
        raise BlicketError(f"The timeout is a number of seconds above 0, not {timeout!r}.")
    with _turns, _file_of(database) as file:
        reply = _ask(file=str(file), query=query, timeout=float(timeout), memory=MAX_MEMORY)
    if "error" in reply:
        raise BlicketError(reply["error"])
    return _result(reply)


@contextmanager
def _file_of(database: Database) -> Iterator[Path]:
    """The worker cannot read this process's memory, so a database that lives there is lent as a temporary copy."""
    with database.transaction():  # it refuses a database that is closed, or of a newer format
        file = database.file
    if file:
        yield file
        return
    with TemporaryDirectory() as folder:
        database.copy_to(copy := Path(folder) / "copy.kb")
        yield copy


def _ask(**request: Any) -> Any:
    worker, began, reply = _worker(), time.monotonic(), None
    assert worker.stdin and worker.stdout
    try:
        with suppress(BrokenPipeError, json.JSONDecodeError):
            print(json.dumps(request), file=worker.stdin, flush=True)
            reply = json.loads(worker.stdout.readline())
    finally:
        if reply and "exhausted" not in reply:
            _idle[os.getpid()].append(worker)
        else:
            _stop(worker)
    if reply is None and time.monotonic() - began < request["timeout"]:
        raise BlicketError(f"The process that ran the query ended with status {worker.returncode}. {NARROW}.")
    if reply is None:
        raise BlicketError(
            f"The query was stopped at its time limit of {request['timeout']:g} s. {NARROW}. "
            "Or allow it more time with --timeout."
        )
    if "exhausted" in reply:
        raise BlicketError(f"The query was stopped at its memory limit of {MAX_MEMORY / 2**30:g} GB. {NARROW}.")
    return reply


def _worker() -> subprocess.Popen[str]:
    with suppress(IndexError):
        while (worker := _idle[os.getpid()].pop()).poll() is not None:
            _stop(worker)
        return worker
    # It finds the packages that we found. Each of numpy's threads would count towards its memory.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-m", "blicket.ontology.views.worker"]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment, text=True
    )


def _stop(worker: subprocess.Popen[str]) -> None:
    with suppress(BrokenPipeError), worker:
        worker.kill()


@atexit.register
def _stop_idle() -> None:
    for worker in _idle.pop(os.getpid(), ()):
        _stop(worker)


def _result(reply: dict[str, Any]) -> Result:
    result = Result(reply["type"])
    rows: Any = ([node and parseJsonTerm(node) for node in row] for row in reply["rows"])
    if result.type == "ASK":
        result.askAnswer = reply["answer"]
    elif result.type == "SELECT":
        result.vars = [*map(Variable, reply["variables"])]
        result.bindings = [
            {variable: node for variable, node in zip(result.vars, row, strict=True) if node is not None}
            for row in rows
        ]
    else:
        result.graph = graph_of(map(tuple, rows))
    return result
