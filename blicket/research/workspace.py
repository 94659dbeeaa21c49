"""New knowledge bases over indexes that are kept in the user's cache, so that no picture is seen twice."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from blicket.models.folder import ModelFolder
from blicket.reasoner import Reasoner


class Workspace:
    """One for each experiment, split, data folder and way of seeing. An index follows a change of heads by itself."""

    def __init__(self, experiment: str, split: str, data: Path, model: ModelFolder) -> None:
        key = repr((str(data.resolve()), model.settings.get("features"), model.settings.get("detector")))
        name = f"{experiment}-{split}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
        self._home = user_cache_path("blicket", ensure_exists=True).resolve() / "eval" / name
        (self._home / "index").mkdir(parents=True, exist_ok=True)

    def folder(self, name: str, pictures: Mapping[str, Path]) -> Path:
        """A folder that stays in one place, and so keeps its index."""
        return link(self._home / "pictures" / name, pictures)

    @contextmanager
    def reasoner(self, model: ModelFolder) -> Iterator[Reasoner]:
        with TemporaryDirectory(prefix="blicket-") as temporary:
            folder = Path(temporary)
            model.write(folder)
            (folder / "eval.kb-index").symlink_to(self._home / "index", target_is_directory=True)
            with Reasoner.open(folder / "eval.kb", folder) as reasoner:
                yield reasoner


def link(folder: Path, pictures: Mapping[str, Path]) -> Path:
    """Make the folder hold links to these pictures, by their relative paths, and to no others."""
    wanted = {folder / name: picture.resolve() for name, picture in pictures.items()}
    for path in [*folder.rglob("*")]:
        if path.is_symlink() and path.readlink() != wanted.get(path):
            path.unlink()
    for path, picture in wanted.items():
        if not path.is_symlink():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(picture)
    return folder
