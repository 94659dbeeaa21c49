"""Writing a result to the file that a user names: whole or not at all, and never over a file that is no result."""

import filecmp
import hashlib
import os
import re
import shutil
import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import BinaryIO
from urllib.parse import unquote_to_bytes

from blicket.common.receipts import give_receipt, has_receipt, holds_labels
from blicket.errors import BlicketError

SHEET_MARK = "Blicket contact sheet"  # in its metadata
SNIFFED_BYTES = 4096
NETPBM, SAFETENSORS = re.compile(rb"P[1-7Ff]\s"), re.compile(rb'(?s).{4}\0{4}\{["}]')

# They are kept for the process, since an answer or a sorting may be saved after its reasoner has closed.
_sources: defaultdict[str, set[Path]] = defaultdict(set)
"""The files that were imported or read as input, by their names in lower case."""
_digests: set[str] = set()


def as_path(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path).expanduser()
    except (TypeError, RuntimeError):  # the second is for ~someone unknown
        raise BlicketError(f"{path!r} is not the path of a file.") from None


def path_of_uri(uri: str) -> Path:
    """The inverse of `Path.as_uri`."""
    path = os.fsdecode(unquote_to_bytes(uri.removeprefix("file:")))
    return Path(re.sub(r"^///(?=[A-Za-z]:)|^//(?=/)", "", path))


def sqlite_uri(file: PurePath) -> str:
    r"""SQLite refuses a URI that names a host, so a Windows share goes in the path.

    >>> from pathlib import PureWindowsPath
    >>> sqlite_uri(PureWindowsPath(r"\\nas\photos\my #1.kb")), sqlite_uri(PureWindowsPath("C:/my.kb"))
    ('file:////nas/photos/my%20%231.kb', 'file:///C:/my.kb')
    """
    return re.sub("^file://(?!/)", "file:////", file.as_uri())


def digest_of(file: Path) -> str:
    """Empty for a pipe, which cannot be read twice."""
    if not file.is_file():
        return ""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def protect(sources: Iterable[Path], digests: Iterable[str] = ()) -> None:
    """From now on, no result replaces these files, or a file with one of the digests."""
    _digests.update(digests)
    for source in sources:
        _sources[source.name.lower()].add(source.absolute())


def check_target(file: Path) -> None:
    """Call it before long work, whose result would be lost."""
    with reported(file):
        if file.is_dir() or not file.parent.is_dir():
            raise BlicketError(f"Cannot write to {file}. Name a file in a folder that exists.")
        if file.name.endswith("-journal"):
            raise BlicketError(f"SQLite would take {file} for its own journal, and delete it. Name another file.")
        if file.is_file() and file.stat().st_size and (what := _irreplaceable(file)):
            raise BlicketError(f"{file} is {what}, so it was left as it is. Name another file.")
        if file.is_file() and holds_labels(file) and not has_receipt(digest_of(file)):
            raise BlicketError(
                f"{file} holds labels that may have been written or corrected by hand, so it was left as it is. "
                "Name another file, or delete this one."
            )


def draft_in(folder: Path) -> Path:
    """A new name, which is hidden so that a draft left by a kill passes for nothing else."""
    return folder / f".{uuid.uuid4().hex}.draft"


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place once it is whole and on disk."""
    target = file.resolve()
    draft = draft_in(target.parent)
    with reported(file):
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # a private file stays so
                shutil.copymode(target, draft)
            draft.replace(target)
            _sync_folder(target.parent)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def creating(file: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file to write, which gets its name once it is whole and on disk. FileExistsError if that name is taken."""
    draft = draft_in(file.parent)
    try:
        draft.touch(mode)
        with draft.open("wb") as new:
            yield new
            new.flush()
            os.fsync(new.fileno())
        _name_new(draft, file)
    finally:
        draft.unlink(missing_ok=True)


def copy_new(source: Path, file: Path) -> None:
    """As `creating` writes a file, with the source's times."""
    with source.open("rb") as original:
        status = os.fstat(original.fileno())
        with creating(file, status.st_mode & 0o666 | 0o600) as copy:  # a private file stays so
            shutil.copyfileobj(original, copy)
            copy.flush()
            with suppress(OSError):  # some network drives keep their own
                os.utime(copy.name, ns=(status.st_atime_ns, status.st_mtime_ns))


def _name_new(draft: Path, file: Path) -> None:
    """Renaming would replace a file that has appeared meanwhile, and a hard link never does."""
    try:
        file.hardlink_to(draft)
    except FileExistsError:
        raise
    except OSError:  # FAT has no hard links, so an empty file reserves the name
        file.touch(exist_ok=False)
        try:
            draft.replace(file)
        except OSError:
            file.unlink()
            raise


def as_bytes(content: str | bytes) -> bytes:
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def save(file: Path, content: str | bytes) -> None:
    check_target(file)
    data = as_bytes(content)
    if file.exists() and not file.is_file():  # a pipe or a device, such as /dev/stdout
        with reported(file):
            file.write_bytes(data)
        return
    with replacing(file) as draft:
        draft.write_bytes(data)
    with suppress(OSError):
        if holds_labels(file):
            give_receipt(hashlib.sha256(data).hexdigest())


def _sync_folder(folder: Path) -> None:
    """So that a new name outlasts a power cut. Windows and some network drives cannot, and the file is whole anyway."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _irreplaceable(file: Path) -> str | None:
    if _is_database(file):
        return "a knowledge base or another database"
    if _is_source(file):
        return "a file that was imported or given as input"
    if not _could_be_result(file):
        return "a picture or another file that Blicket did not write"
    return None


def _is_source(file: Path) -> bool:
    """A namesake counts if the source is gone or has the same content, since their folder may be moved or copied."""
    if _digests and digest_of(file) in _digests:
        return True
    namesakes = [source for name in (file.name, file.resolve().name) for source in _sources.get(name.lower(), ())]
    return any(not os.path.isfile(source) or filecmp.cmp(source, file, shallow=False) for source in namesakes)  # noqa: PTH113


def _could_be_result(file: Path) -> bool:
    """Results are text, safetensors or contact sheets. Every format of picture but Netpbm has a zero byte early on."""
    with file.open("rb") as content:
        head = content.read(SNIFFED_BYTES)
        content.seek(max(0, file.stat().st_size - SNIFFED_BYTES))
        is_sheet = SHEET_MARK.encode() in head + content.read()  # WebP has its metadata at the end
    is_text = b"\0" not in head and not NETPBM.match(head)
    return is_text or is_sheet or bool(SAFETENSORS.match(head))


def _is_database(file: Path) -> bool:
    """Asked of SQLite, since closing any other handle on a database drops this process's locks on it."""
    with closing(sqlite3.connect(f"{sqlite_uri(file.absolute())}?immutable=1", uri=True)) as connection:
        try:
            return bool(connection.execute("PRAGMA schema_version").fetchone()[0])
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorname != "SQLITE_NOTADB"


@contextmanager
def reported(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise BlicketError(f"Cannot write to {file}: {getattr(error, 'strerror', None) or error}.") from None
