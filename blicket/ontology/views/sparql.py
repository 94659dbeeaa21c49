"""Running SPARQL queries in a worker process, which is the only way to enforce limits on their time and memory."""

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
from blicket.ontology.views.rdf_store import graph_of

MAX_CHARACTERS = 1_000_000
MAX_MEMORY = 2 * 2**30
NARROWING_ADVICE = "Narrow it, add a LIMIT, or see that its patterns share variables"

_worker_slots = threading.BoundedSemaphore(4)
# Workers are reused, since starting one takes far longer than most queries. They are keyed by process id, so that a
# forked child does not use its parent's.
_idle_workers: defaultdict[int, list[subprocess.Popen[str]]] = defaultdict(list)


def run_query(database: Database, query: str, timeout: float) -> Result:
    if not isinstance(query, str) or len(query) > MAX_CHARACTERS:
        raise BlicketError(f"A query is a text of at most {MAX_CHARACTERS:,} characters.")
    if not isinstance(timeout, Real) or not timeout > 0:
        raise BlicketError(f"The timeout is a number of seconds above 0, not {timeout!r}.")
    with _worker_slots, _file_of(database) as file:
        reply = _send_to_worker(file=str(file), query=query, timeout=float(timeout), memory=MAX_MEMORY)
    if "error" in reply:
        raise BlicketError(reply["error"])
    return _result(reply)


@contextmanager
def _file_of(database: Database) -> Iterator[Path]:
    """The database's file. The worker cannot read an in-memory database, so that is copied to a temporary file."""
    with database.transaction():  # it refuses a database that is closed, or of a newer format
        file = database.file
    if file:
        yield file
        return
    with TemporaryDirectory() as folder:
        database.copy_to(copy := Path(folder) / "copy.kb")
        yield copy


def _send_to_worker(**request: Any) -> Any:
    worker, began, reply = _worker(), time.monotonic(), None
    assert worker.stdin and worker.stdout
    try:
        with suppress(BrokenPipeError, json.JSONDecodeError):
            print(json.dumps(request), file=worker.stdin, flush=True)
            reply = json.loads(worker.stdout.readline())
    finally:
        if reply and "exhausted" not in reply:
            _idle_workers[os.getpid()].append(worker)
        else:
            _stop(worker)
    if reply is None and time.monotonic() - began < request["timeout"]:
        raise BlicketError(f"The process that ran the query ended with status {worker.returncode}. {NARROWING_ADVICE}.")
    if reply is None:
        raise BlicketError(
            f"The query was stopped at its time limit of {request['timeout']:g} s. {NARROWING_ADVICE}. "
            "Or allow it more time with --timeout."
        )
    if "exhausted" in reply:
        raise BlicketError(
            f"The query was stopped at its memory limit of {MAX_MEMORY / 2**30:g} GB. {NARROWING_ADVICE}."
        )
    return reply


def _worker() -> subprocess.Popen[str]:
    with suppress(IndexError):
        while (worker := _idle_workers[os.getpid()].pop()).poll() is not None:
            _stop(worker)
        return worker
    # The worker gets our import path. It has one BLAS thread, since each would count towards its memory limit.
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
    for worker in _idle_workers.pop(os.getpid(), ()):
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
