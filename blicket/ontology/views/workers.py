"""Starting, asking and stopping worker processes, which is the only way to limit a query's time and memory."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import ref

from blicket.errors import BlicketError
from blicket.ontology.database import Database
from blicket.ontology.views.faults import TOO_COMPLEX
from blicket.ontology.views.terms import PREFIXES, Term

MAX_MEMORY = 2 * 2**30
MAX_WORKERS = 4
REMEMBERED_QUERIES = 100
LARGE_STORE = 2_000_000  # characters of triples, past which a new process is quicker than emptying the store
NARROWING_ADVICE = "Narrow it, add a LIMIT, or see that its patterns share variables"
# Rust aborts when an allocation fails. Windows reports a stack overflow by a status of its own.
OUT_OF_MEMORY, STACK_OVERFLOW = (-signal.SIGABRT,), (-signal.SIGSEGV, -getattr(signal, "SIGBUS", 0), 0xC00000FD)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    def left(self) -> float:
        """The seconds that are left. Raises if there are none."""
        left = self._end - time.monotonic()
        if left <= 0:
            raise BlicketError(
                f"The query was stopped at its time limit of {self._seconds:g} s. {NARROWING_ADVICE}. "
                "Or give it a longer timeout."
            )
        return left


@dataclass
class Contents:
    """What a worker holds, of one revision of one knowledge base."""

    database: ref[Database] | None = None
    revision: object = None
    size: int = 0
    whole: set[Term] = field(default_factory=set)
    """The predicates of which it has every triple."""
    cost: Counter[Term] = field(default_factory=Counter)
    """What was spent on looking up single triples of each other predicate."""
    served: dict[str, str] = field(default_factory=dict)
    """The latest queries for which it has all that is needed, each with its stand-in triples."""

    def remember(self, query: str, stand_ins: str) -> None:
        self.served[query] = stand_ins
        if len(self.served) > REMEMBERED_QUERIES:
            del self.served[next(iter(self.served))]


class Worker:
    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self.contents = Contents()
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
        )

    def stop(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()

    def serves(self, database: Database) -> bool:
        return self.contents.database == ref(database)

    def turn_to(self, database: Database) -> None:
        """Drop the triples, unless they are those of the knowledge base as it is now. Callers hold a transaction."""
        revision = database.revision()
        if self.serves(database) and self.contents.revision == revision:
            return
        if self.contents.size > LARGE_STORE:
            self.stop()
            self._start()
        else:
            self._send("clear")
        self.contents = Contents(ref(database), revision)

    def load(self, triples: str) -> None:
        if triples:
            self._send("load", triples)
            self.contents.size += len(triples)

    def query(self, text: str, deadline: Deadline, stand_ins: str = "", is_dry_run: bool = False) -> tuple[str, Any]:
        """The reply of `worker.Session.query`."""
        assert self.process.stdout
        self._send("query", text, PREFIXES, stand_ins, is_dry_run, deadline.left(), MAX_MEMORY)
        reply = None
        try:
            with suppress(EOFError, pickle.UnpicklingError):
                reply = pickle.load(self.process.stdout)
        finally:
            if reply is None or reply[0] == "memory":
                self.stop()
        if reply is not None and reply[0] != "memory":
            return tuple(reply)
        if reply is not None or self.process.returncode in OUT_OF_MEMORY:
            raise BlicketError(
                f"The query was stopped at its memory limit of {MAX_MEMORY / 2**30:g} GB. {NARROWING_ADVICE}."
            )
        if self.process.returncode in STACK_OVERFLOW:
            raise BlicketError(TOO_COMPLEX)
        deadline.left()
        raise BlicketError(
            f"The process that ran the query ended with status {self.process.returncode}. {NARROWING_ADVICE}."
        )

    def _send(self, *request: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # a worker that has ended is noticed when it gives no reply
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()


_slots = threading.BoundedSemaphore(MAX_WORKERS)
_lock = threading.Lock()
# They are keyed by process id, so that a forked child does not use its parent's.
_idle: defaultdict[int, list[Worker]] = defaultdict(list)


@contextmanager
def worker_for(database: Database) -> Iterator[Worker]:
    """An idle worker, if possible one that has this knowledge base's triples, or else a new one."""
    with _slots:
        worker = _take_idle(database) or Worker()
        try:
            yield worker
        except BlicketError:
            raise
        except BaseException:  # such as Ctrl-C, which may have cut a request short
            worker.stop()
            raise
        finally:
            if worker.process.poll() is None:
                with _lock:
                    _idle[os.getpid()].append(worker)


def _take_idle(database: Database) -> Worker | None:
    with _lock:
        idle = _idle[os.getpid()]
        idle.sort(key=lambda worker: (worker.serves(database), worker.contents.size))
        while idle:
            if (worker := idle.pop()).process.poll() is None:
                return worker
            worker.stop()
    return None


def release(database: Database) -> None:
    """Free the memory that a closed knowledge base's triples take, if it is much."""
    with _lock:
        for worker in _idle[os.getpid()]:
            if worker.serves(database) and worker.contents.size > LARGE_STORE:
                worker.stop()


@atexit.register
def _stop_idle() -> None:
    for worker in _idle.pop(os.getpid(), ()):
        worker.stop()
