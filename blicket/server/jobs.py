"""Indexing in the background, one folder at a time."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

from blicket.collection.reports import IndexReport
from blicket.errors import BlicketError
from blicket.reasoner import Reasoner
from blicket.server.errors import NotFound, Stopped, TooLarge, unexpected

MOST_JOBS = 100  # that may wait, and that are remembered once they have ended


@dataclass(frozen=True)
class Job:
    id: int
    folder: str
    state: Literal["waiting", "running", "done", "stopped", "failed"] = "waiting"
    done: int = 0
    total: int | None = None
    """How many pictures are new or changed, once that is known."""
    report: IndexReport | None = None
    error: dict[str, Any] | None = None
    stopping: bool = False
    """Whether it was told to stop."""

    def has_ended(self) -> bool:
        return self.state not in ("waiting", "running")


class Jobs:
    def __init__(self, reasoner: Reasoner) -> None:
        self._reasoner, self._worker = reasoner, ThreadPoolExecutor(1, "indexing")
        self._jobs: dict[int, Job] = {}
        self._ids, self._lock = count(1), threading.RLock()

    def all(self) -> list[Job]:
        with self._lock:
            return [*self._jobs.values()]

    def get(self, id: int) -> Job:
        if (job := self._jobs.get(id)) is None:
            raise NotFound(f"There is no job {id}. The last {MOST_JOBS} are kept, until the server stops.")
        return job

    def start(self, folder: Path) -> Job:
        """A folder that is waiting already is not queued twice."""
        with self._lock:
            waiting = {job.folder: job for job in self.all() if job.state == "waiting"}
            if str(folder) in waiting:
                return waiting[str(folder)]
            if len(waiting) >= MOST_JOBS:
                raise TooLarge(f"{MOST_JOBS} folders are waiting to be indexed. Try again when some are done.")
            for old in [job for job in self.all() if job.has_ended()][:-MOST_JOBS]:
                del self._jobs[old.id]
            job = Job(next(self._ids), str(folder))
            self._jobs[job.id] = job
            self._worker.submit(self._run, job)
            return job

    def stop(self, id: int) -> Job:
        """A running job ends after the pictures that it is on."""
        with self._lock:
            job = self.get(id)
            if job.has_ended():
                return job
            return self._update(job, stopping=True, state="stopped" if job.state == "waiting" else job.state)

    def close(self) -> None:
        for job in self.all():
            self.stop(job.id)
        self._worker.shutdown()

    def _run(self, job: Job) -> None:
        def progress(done: int, total: int) -> None:
            if self._update(job, done=done, total=total).stopping:
                raise Stopped

        with self._lock:
            if self._jobs.get(job.id) != job:  # it was stopped as it waited
                return
            self._update(job, state="running")
        try:
            self._update(job, report=self._reasoner.index(job.folder, progress=progress), state="done")
        except Stopped:
            self._update(job, state="stopped")
        except BlicketError as error:
            self._update(job, state="failed", error=error.to_json())
        except Exception as error:
            logging.getLogger("blicket").exception("Indexing %s failed.", job.folder)
            self._update(job, state="failed", error=unexpected(error).to_json())

    def _update(self, job: Job, **changes: Any) -> Job:
        with self._lock:
            self._jobs[job.id] = replace(self._jobs[job.id], **changes)
            return self._jobs[job.id]
