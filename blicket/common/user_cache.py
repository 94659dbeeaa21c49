"""Small results that take long to compute, kept in the user's cache folder. Without the folder it is only slower."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from blicket.common.saving import replacing
from blicket.errors import BlicketError

CHECKSUM_BYTES = 32


def cached_bytes(kind: str, key: object, compute: Callable[[], bytes], most: int) -> bytes:
    """What `compute` gives, from a file if it has run for this `key` before. The key's `repr` must name all its inputs.

    The `most` newest results of each kind are kept. A damaged one is computed again.
    """
    name = hashlib.sha256(repr(key).encode()).hexdigest()
    with suppress(OSError, RuntimeError):  # the second for a user who has no home
        stored = (_folder(kind) / name).read_bytes()
        if stored[:CHECKSUM_BYTES] == _checksum(name, content := stored[CHECKSUM_BYTES:]):
            return content
    content = compute()
    with suppress(OSError, RuntimeError, BlicketError):
        folder = _folder(kind)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)  # the files would tell others what the user has searched for
        _make_room(folder, most)
        with replacing(folder / name) as draft:
            draft.write_bytes(_checksum(name, content) + content)
    return content


def _folder(kind: str) -> Path:
    return user_cache_path("blicket") / kind


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _make_room(folder: Path, most: int) -> None:
    """A full folder loses its oldest tenth, so that it is seldom sorted."""
    files = [*os.scandir(folder)]
    if len(files) >= most:
        files.sort(key=lambda file: file.stat().st_mtime_ns, reverse=True)
        for file in files[most * 9 // 10 :]:
            Path(file).unlink(missing_ok=True)
