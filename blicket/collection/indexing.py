"""Bringing a folder's index up to date. If nothing has changed, no picture is opened and no model is loaded."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from blicket.collection import seeing
from blicket.collection.index import Broken, DamagedIndex, Index, Writer, is_missing
from blicket.collection.reports import IndexedFolder, IndexReport, Progress, Skipped
from blicket.collection.seeing import (
    SUFFIXES,
    EncodeFiles,
    File,
    Listing,
    Outcomes,
    Unreachable,
    decoded,
    list_pictures,
)
from blicket.collection.shards import Entry, Shard, Stamp
from blicket.collection.store import Store
from blicket.common.devices import check_device
from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError
from blicket.models.parts import has_own_encoder
from blicket.perception.detectors.choice import (
    CUSTOM_PREFIX,
    SERIAL_MARK,
    SETTINGS,
    WHOLE_PICTURES,
    Source,
    detector_name,
)
from blicket.reasoning.state import State

with lazy_imports(__name__):
    from blicket.collection import cluster
    from blicket.perception import scenes

SAVE_SECONDS = 4


def index_folder(
    state: State, store: Store, folder: Path, scheduler: str | None, progress: Progress | None
) -> IndexReport:
    """Update the folder's index, and make it searchable."""
    with state.same_model():
        _, report = _update(state, store, folder, progress, searchable=True, scheduler=scheduler)
    return report


@contextmanager
def current_index(
    state: State, store: Store, folder: Path, progress: Progress | None, glance: bool
) -> Iterator[tuple[Index, IndexReport]]:
    """The folder's updated index, for `classify`. If the store is read-only, it is a temporary copy.

    With `glance`, whole pictures will do, and a new index is made without a detector.
    """
    is_writable = os.access(store.root if store.root.exists() else store.root.parent, os.W_OK)
    with nullcontext() if is_writable else TemporaryDirectory(ignore_cleanup_errors=True) as home:
        yield _update(
            state, store, folder, progress, searchable=False, glance=glance, home=Path(home) if home else None
        )


def indexed_folders(store: Store) -> list[IndexedFolder]:
    return [
        IndexedFolder(
            folder=str(index.folder),
            pictures=len(index),
            objects=index.objects,
            broken=len(index.broken),
            searchable=index.searchable,
            stale=index.encoder != store.encoder(),
            missing=is_missing(index),
        )
        for index in store.indexes()
    ]


def _update(
    state: State,
    store: Store,
    folder: Path,
    progress: Progress | None,
    *,
    searchable: bool,
    glance: bool = False,
    scheduler: str | None = None,
    home: Path | None = None,
) -> tuple[Index, IndexReport]:
    """An index that is searchable stays so. With `home`, a copy in that folder is updated instead."""
    check_device(state.parts.device)  # before an index is made or emptied
    state.check_parts()
    if scheduler is not None and has_own_encoder(state.settings):
        raise BlicketError("An encoder of your own runs only in this process. Index without a scheduler.")
    listing, old = list_pictures(folder), _current(store, folder)
    _check_listing(folder, listing, old)
    kept = old if old is not None and old.encoder == store.encoder() and old.detector != WHOLE_PICTURES else None
    glances = glance and kept is None and state.parts.detector is None
    detector = WHOLE_PICTURES if glances else _detector_name(state, kept)
    with (store if home is None else _copied(store, old, home)).writing(folder, detector, searchable) as writer:
        update = Update(writer, listing, lambda: _compatible_indexes(store, writer.index), progress)
        report = update.run(partial(_encode_files, state, scheduler, writer.index))
    return writer.index, report


def _detector_name(state: State, index: Index | None) -> str:
    """An index keeps its detector until the user names another, so that a plain command never empties it."""
    if state.parts.detector is not None:
        return detector_name(state.parts.detector)
    return str(state.settings["detector"]) if index is None else index.detector


def _detector_of(state: State, index: Index) -> Source | None:
    """The detector that made the index, or None for the model's own."""
    if _detector_name(state, None) in (index.detector, index.detector.partition(SERIAL_MARK)[0]):
        return state.parts.detector
    if index.detector not in (*SETTINGS.values(), WHOLE_PICTURES):
        raise BlicketError(
            f"{index.folder} was indexed with the detector {index.detector}. Name that detector again for its new "
            "pictures, or start anew after `blicket index FOLDER --drop`."
        )
    return index.detector


def _encode_files(state: State, scheduler: str | None, index: Index, files: Sequence[File]) -> Iterator[Outcomes]:
    """With the index's detector, on this machine or on a cluster."""
    detector = _detector_of(state, index)
    if scheduler is not None:
        device = None if state.parts.device is None else str(state.parts.device)
        with state.knowledge.transaction():
            settings = state.settings.get("base", state.settings)  # seeing needs no measure or learner
            setup = cluster.WorkerSetup(settings, state.knowledge.heads(), detector, device)
        return cluster.see_on_cluster(scheduler, setup, files)
    for part in index.parts:
        state.model().check_dim(part.shard.features.shape[1])
    perception = state.perception()
    if detector is not state.parts.detector:
        perception = replace(perception, detector=index.detector)
    return seeing.see_files(perception, files)


def _copied(store: Store, index: Index | None, home: Path) -> Store:
    (store := copy(store)).root = home
    if index is not None:
        (directory := home / index.directory.name).mkdir()
        for file in index.directory.iterdir():
            shutil.copyfile(file, directory / file.name)  # without its permissions
    return store


def _current(store: Store, folder: Path) -> Index | None:
    """A damaged index counts as none, since this run repairs it."""
    with suppress(DamagedIndex):
        return store.index(folder)
    return None


def _compatible_indexes(store: Store, index: Index) -> list[Index]:
    """Those with its encoder and detector, itself included. Two detectors of a user's own cannot be compared."""
    with suppress(BlicketError):  # another folder's damage does not stop this one
        if not index.detector.startswith(CUSTOM_PREFIX):
            return [
                other for other in store.indexes() if (other.encoder, other.detector) == (index.encoder, index.detector)
            ]
    return [index]


def _check_listing(folder: Path, listing: Listing, index: Index | None) -> None:
    """A drive that is not mounted looks like an empty folder, and must not cost its index."""
    if listing.pictures or listing.unreadable:
        return
    if index is None:
        raise BlicketError(f"There are no pictures in {folder}. Their names end in {', '.join(SUFFIXES)}.")
    if len(index) and not listing.others:
        raise BlicketError(
            f"{folder} is empty now, so its index was left as it is. Is its drive mounted? "
            "If the pictures are gone for good, delete the index with `blicket index FOLDER --drop`."
        )


class Update:
    """One run of indexing. `reusable` gives the indexes whose scenes can be copied instead of encoded."""

    def __init__(
        self, writer: Writer, listing: Listing, reusable: Callable[[], Iterable[Index]], progress: Progress | None
    ) -> None:
        self._writer, self._listing, self._reusable, self._progress = writer, listing, reusable, progress
        self._unreadable = dict(listing.unreadable)
        self._waiting: dict[str, File] = {}
        self._total = 0

    def run(self, encode: EncodeFiles) -> IndexReport:
        index, listing, known = self._writer.index, self._listing, self._writer.stamps()
        gone = [name for name in known if name not in listing.pictures and not listing.hides(name)]
        removed = sum(name not in index.broken for name in gone)
        unchanged = sum(known.get(name) == s and name not in index.broken for name, s in listing.pictures.items())
        for name, stamp in listing.pictures.items():
            if known.get(name) != stamp:
                self._enqueue(File(index.folder / name, name, stamp))
        self._total = len(self._waiting)

        reused = self._store(_already_indexed([*self._waiting.values()], self._reusable())) if self._waiting else 0
        if gone:  # not before, so that a run that is killed does not lose the pictures that were only moved
            self._writer.remove(gone)
        encoded = self._store(encode([*self._waiting.values()])) if self._waiting else 0

        reasons = {name: file.reason for name, file in index.broken.items()} | self._unreadable
        broken = tuple(Skipped(str(index.folder / name), reason) for name, reason in sorted(reasons.items()))
        counts = len(index), index.objects, encoded, reused, unchanged, removed, len(listing.others)
        return IndexReport(str(index.folder), *counts, broken)

    def _enqueue(self, file: File) -> None:
        if os.access(file.path, os.R_OK):
            self._waiting[file.name] = file
        else:  # reported here, or every later run would load the networks for it
            self._unreadable[file.name] = f"Cannot read {file.path}: Permission denied."

    def _store(self, batches: Iterable[Outcomes]) -> int:
        """Returns the number of scenes stored. What has arrived is saved even if the run is stopped."""
        entries: list[Entry] = []
        broken: dict[str, Broken] = {}
        count, saved = 0, time.monotonic()
        self._report_progress()
        try:
            for outcomes in batches:
                for file, outcome in outcomes.items():
                    del self._waiting[file.name]
                    if isinstance(outcome, Unreachable):
                        self._unreadable[file.name] = str(outcome)
                    elif isinstance(outcome, BlicketError):
                        broken[file.name] = Broken(file.stamp, str(outcome))
                    else:
                        entries.append((file.name, file.stamp, outcome))
                        count += 1
                if time.monotonic() - saved >= SAVE_SECONDS:
                    self._writer.add(entries, broken)
                    entries, broken, saved = [], {}, time.monotonic()
                self._report_progress()
        finally:
            if entries or broken:
                self._writer.add(entries, broken)
        return count

    def _report_progress(self) -> None:
        if self._progress:
            self._progress(self._total - len(self._waiting), self._total)


def _already_indexed(files: Sequence[File], reusable: Iterable[Index]) -> Iterator[Outcomes]:
    """The files whose pixels were indexed before. Only those whose metadata matches are decoded to confirm it."""
    keys: set[tuple[int, int | str]] = set()
    places: dict[str, tuple[Shard, int, str]] = {}
    for index in reusable:
        for shard in (part.shard for part in index.parts):
            for row, (name, stamp) in enumerate(zip(shard.names, shard.stamps(), strict=True)):
                keys.update(_metadata_keys(name, stamp))
                places[shard.pictures["hash"][row].decode()] = shard, row, index.encoder
    likely = [file for file in files if not keys.isdisjoint(_metadata_keys(file.name, file.stamp))]
    for file, image in zip(likely, decoded(likely), strict=True):
        if not isinstance(image, BlicketError) and (place := places.get(scenes.picture_hash(image))):
            shard, row, encoder = place
            yield {file: shard.scene(row, encoder)}


def _metadata_keys(name: str, stamp: Stamp) -> list[tuple[int, int | str]]:
    """Renaming a file keeps its time, and copying it keeps its name."""
    return [stamp, (stamp.size, name.rpartition("/")[2])]
