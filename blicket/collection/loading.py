"""Decoding files in a child process, so that one which crashes its decoder is an error like any other."""

from __future__ import annotations

import faulthandler
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

from blicket.collection.stamps import Stamp
from blicket.common.lazy import lazy_imports
from blicket.errors import BadPicture, BlicketError, attempt

with lazy_imports(__name__):
    import fcntl
    import resource

    from PIL import Image

    from blicket.perception import pictures

PREFETCH = 1  # decoded pictures. The child holds one more.
TRIES = 2  # each in a new process, since a first death may be the work of an earlier file, or of a stray signal
FORKS = sys.platform == "linux"  # as torch's loaders do. Elsewhere a fork is unsafe or impossible.
READY = b"\n"
STRIP_PIXELS = 2**18  # they fit the pipe and the cache. Those of `perception.strips` take three times as long.
PIPE_BYTES = 2**20  # the most that Linux gives anyone. The reader waits for the GIL after each read.
# Not `multiprocessing`, which would run the user's script again, and refuses to start from one of its own workers.
CHILD = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from blicket.collection import loading; loading.serve_standard_streams()"
)

Decoded: TypeAlias = "Image.Image | BlicketError"
Child = tuple[IO[bytes], Callable[[], None]]
"""The pipe from a process, and what kills it."""


class File(NamedTuple):
    path: Path
    name: str
    stamp: Stamp


class Unreachable(BadPicture):
    """The file could not be opened. That may be temporary, so the index does not record it as broken."""


def decoded(files: Sequence[File]) -> Generator[Decoded, None, None]:
    """The files' pictures, in order. The next few are decoded meanwhile."""
    done = deaths = 0
    while done < len(files):
        with closing(_until_death(files[done:])) as images:
            for image in images:
                done, deaths = done + 1, 0
                yield image
        if done < len(files) and (deaths := deaths + 1) == TRIES:
            path, done, deaths = files[done].path, done + 1, 0
            yield BadPicture(f"Cannot read the picture {path}: it crashes the decoder, or takes too much memory.", path)


def content_of(file: File) -> bytes:
    pictures.check_length(file.stamp.size, str(file.path))
    try:
        return file.path.read_bytes()
    except OSError as error:
        raise Unreachable(cannot_read(file.path, error), file.path) from None


def cannot_read(path: str | Path, error: OSError) -> str:
    return f"Cannot read {path}: {error.strerror}."


def _until_death(files: Sequence[File]) -> Generator[Decoded, None, None]:
    """What one child gives."""
    with ExitStack() as stack:
        pipe, kill = _started(files, stack)
        thread = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(kill)  # first, since that ends the thread's wait
        jobs = deque(thread.submit(_receive, pipe) for _ in range(PREFETCH))
        for _ in files:
            jobs.append(thread.submit(_receive, pipe))
            if (image := jobs.popleft().result()) is None:
                return
            yield image


def _receive(pipe: IO[bytes]) -> Decoded | None:
    """None once the child has ended."""
    try:
        if isinstance(sent := pickle.load(pipe), BlicketError):
            return sent
        mode, size = sent
        image, top = Image.new(mode, size, None), 0
        while top < image.height:
            image.paste(strip := Image.frombytes(*pickle.load(pipe)), (0, top))
            top += strip.height
    except (EOFError, pickle.UnpicklingError):
        return None
    return image


def _started(files: Sequence[File], stack: ExitStack) -> Child:
    """One that has started well, so that its death can be laid to a file."""
    # In a server's thread, a fork would inherit whatever locks the other threads hold, such as that of an import.
    forks = FORKS and threading.current_thread() is threading.main_thread()
    for _ in range(TRIES):
        with suppress(OSError):
            pipe, kill = stack.enter_context(_forked(files) if forks else _spawned(files))
            if pipe.read(1) == READY:
                return pipe, kill
    raise BlicketError("Cannot start the process that decodes pictures. Is the machine short of memory?")


@contextmanager
def _forked(files: Sequence[File]) -> Iterator[Child]:
    """It starts at once, and has the host's settings and plug-ins for Pillow."""
    _ = (
        pictures.decode_picture,
        resource.setrlimit,
        Image.init(),
    )  # imported here, and not by every child
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe:
        with os.fdopen(writing, "wb") as end:
            with suppress(OSError):
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            if not (child := os.fork()):
                try:
                    _leave_parent(writing)
                    # In a new thread, since OpenMP would wait for ever for the forking thread's old team.
                    ThreadPoolExecutor(1).submit(_serve, files, end).result()
                finally:
                    os._exit(0)

        def kill() -> None:
            with suppress(ProcessLookupError):  # the host has its children reaped
                os.kill(child, signal.SIGKILL)

        try:
            yield pipe, kill
        finally:
            kill()
            with suppress(ChildProcessError):
                os.waitpid(child, 0)


def _leave_parent(pipe: int) -> None:
    """Let go of its locks and sockets, die without a trace, and be the first to go when memory runs out."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()  # or the parent's garbage would be finalised here too
    os.closerange(3, pipe)
    os.closerange(pipe + 1, os.sysconf("SC_OPEN_MAX"))
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


@contextmanager
def _spawned(files: Sequence[File]) -> Iterator[Child]:
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-P", "-c", CHILD], start_new_session=True, **streams) as child:  # type: ignore[call-overload]
        try:
            with child.stdin:
                pickle.dump(sys.path, child.stdin)
                pickle.dump((files, Image.MAX_IMAGE_PIXELS), child.stdin)
            yield child.stdout, child.kill
        finally:
            child.kill()


# ---- In the child


def serve_standard_streams() -> None:
    files, Image.MAX_IMAGE_PIXELS = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # a library may print
        _ = pictures.decode_picture  # a failed import is no file's fault
        _serve(files, pipe)


def _serve(files: Sequence[File], pipe: IO[bytes]) -> None:
    """It ends at its next write if the parent has gone."""
    pipe.write(READY)
    pipe.flush()
    for file in files:
        _send(attempt(_decode, file), pipe)
        pipe.flush()


def _decode(file: File) -> Image.Image:
    return pictures.decode_picture(content_of(file), str(file.path))


def _send(image: Decoded, pipe: IO[bytes]) -> None:
    """In strips, so that neither process holds the pixels twice."""
    if isinstance(image, BlicketError):
        pickle.dump(image, pipe)
        return
    pickle.dump((image.mode, image.size), pipe)
    rows = max(1, STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        pickle.dump((strip.mode, strip.size, strip.tobytes()), pipe)
