"""Bringing a folder's index up to date. If nothing has changed, no picture is opened and no model is loaded."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from blicket.collection import seeing
from blicket.collection.index import Broken, Index
from blicket.collection.loading import File, Unreachable
from blicket.collection.locating import is_missing
from blicket.collection.picture_files import SUFFIXES
from blicket.collection.reports import IndexedFolder, IndexReport, Progress, Skipped
from blicket.collection.reusing import already_indexed
from blicket.collection.seeing import EncodeFiles, Listing, Outcomes, list_pictures
from blicket.collection.shards import MAPPED, REVISION, Entry
from blicket.collection.stamps import Stamp
from blicket.collection.store import BeingIndexed, Store
from blicket.collection.writer import Writer
from blicket.common.devices import check_device
from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError, attempt, with_command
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

SAVE_SECONDS = 4
MOST_SEEN_TWICE = 50  # pictures, which `classify` encodes itself while another run is indexing their folder


class Plan(NamedTuple):
    """What a folder holds now, the index that it has, and the detector that its index is to have."""

    folder: Path
    listing: Listing
    old: Index | None
    detector: str

    def undone(self) -> list[str]:
        """The pictures that are new or have changed."""
        pictures = self.listing.pictures.items()
        return [name for name, stamp in pictures if self.old is None or not _is_done(self.old, name, stamp)]


def index_folder(
    state: State, store: Store, folder: Path, scheduler: str | None, progress: Progress | None
) -> IndexReport:
    """Update the folder's index, and make it searchable."""
    state.check_writable()
    with state.same_model():
        if scheduler is not None and has_own_encoder(state.settings):
            raise BlicketError("An encoder of your own runs only in this process. Index without a scheduler.")
        plan = _plan(state, store, folder, whole_pictures=False)
        _, report = _update(state, store, plan, progress, searchable=True, scheduler=scheduler)
    return report


@contextmanager
def current_index(
    state: State, store: Store, folder: Path, progress: Progress | None, whole_pictures: bool
) -> Iterator[tuple[Index, tuple[Skipped, ...]]]:
    """The folder's updated index and its unreadable files, for `classify`.

    If the index needs updating but cannot be written just now, a temporary one stands in.
    With `whole_pictures`, no objects are needed, so a new index is made without a detector.
    """
    plan = _plan(state, store, folder, whole_pictures)
    if plan.old is not None and _is_current(plan.old, plan, store.encoder()):
        if progress:
            progress(0, 0)
        yield plan.old, _skipped(plan.old, plan.listing.unreadable)
        return
    with ExitStack() as stack:
        updated = None
        if store.is_writable():
            try:
                updated = _update(state, store, plan, progress, searchable=False)
            except BeingIndexed:
                if len(plan.undone()) > MOST_SEEN_TWICE:
                    raise
        if updated is None:
            updated = _update(state, stack.enter_context(store.scratch(folder)), plan, progress, searchable=False)
        index, report = updated
        yield index, report.broken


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
            outdated=index.is_outdated,
            damaged=index.damage is not None,
        )
        for index in store.indexes()
    ]


def _plan(state: State, store: Store, folder: Path, whole_pictures: bool) -> Plan:
    check_device(state.parts.device)  # before an index is made or emptied
    state.check_parts()
    listing, old = list_pictures(folder, may_follow=store.may_follow), store.index(folder)
    _check_listing(folder, listing, old)
    kept = old if old is not None and old.encoder == store.encoder() and old.detector != WHOLE_PICTURES else None
    needs_no_detector = whole_pictures and kept is None and state.parts.detector is None
    return Plan(folder, listing, old, WHOLE_PICTURES if needs_no_detector else _detector_name(state, kept))


def _is_current(index: Index, plan: Plan, encoder: str) -> bool:
    """Whether an update would add, remove and repair nothing."""
    return (
        (index.encoder, index.detector, index.revision) == (encoder, plan.detector, REVISION)
        and not _gone(index, plan.listing)
        and not plan.undone()
        and attempt(index.verify, *MAPPED) is None
    )


def _update(
    state: State, store: Store, plan: Plan, progress: Progress | None, *, searchable: bool, scheduler: str | None = None
) -> tuple[Index, IndexReport]:
    """An index that is searchable stays so."""
    with store.writing(plan.folder, plan.detector, searchable) as writer:
        update = Update(writer, plan.listing, lambda: _compatible_indexes(store, writer.index), progress)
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
        advice = "Name that detector again for its new pictures, or delete the index and start anew."
        problem = f"{index.folder} was indexed with the detector {index.detector}."
        raise BlicketError(with_command(f"{problem} {advice}", "blicket index FOLDER --drop"))
    return index.detector


def _encode_files(state: State, scheduler: str | None, index: Index, files: Sequence[File]) -> Iterator[Outcomes]:
    """With the index's detector, on this machine or on a cluster."""
    detector = _detector_of(state, index)
    if scheduler is not None:
        device = None if state.parts.device is None else str(state.parts.device)
        with state.knowledge.transaction():
            settings = state.settings.get("base", state.settings)  # seeing needs no measure or learner
            setup = cluster.WorkerSetup(settings, state.knowledge.model.heads(), detector, device)
        return cluster.see_on_cluster(scheduler, setup, files)
    for part in index.parts:
        state.model().check_dim(part.shard.features.shape[1])
    perception = state.perception()
    if detector is not state.parts.detector:
        perception = replace(perception, detector=index.detector)
    return seeing.see_files(perception, files)


def _compatible_indexes(store: Store, index: Index) -> list[Index]:
    """Those with its encoder and detector, itself included. Two detectors of a user's own cannot be compared."""
    if index.detector.startswith(CUSTOM_PREFIX):
        return [index]
    return [other for other in store.readable() if (other.encoder, other.detector) == (index.encoder, index.detector)]


def _check_listing(folder: Path, listing: Listing, index: Index | None) -> None:
    """A drive that is not mounted looks like an empty folder, and must not cost its index."""
    if listing.pictures or listing.unreadable:
        return
    if index is None:
        raise BlicketError(f"There are no pictures in {folder}. Their names end in {', '.join(SUFFIXES)}.")
    if len(index) and not listing.others:
        problem = f"{folder} is empty now, so its index was left as it is."
        advice = "Is its drive mounted? If the pictures are gone for good, delete the index."
        raise BlicketError(with_command(f"{problem} {advice}", "blicket index FOLDER --drop"))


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
        index, listing = self._writer.index, self._listing
        gone = _gone(index, listing)
        removed = sum(name not in index.broken for name in gone)
        for name, stamp in listing.pictures.items():
            if not _is_done(index, name, stamp):
                self._enqueue(File(index.folder / name, name, stamp))
        self._total = len(self._waiting)
        stamps = index.stamps().items()
        untouched = {name for name, stamp in stamps if stamp[:2] == listing.pictures.get(name, ())[:2]}

        reused = self._store(self._reused()) if self._waiting else set()
        if gone:  # not before, so that a run that is killed does not lose the pictures that were only moved
            self._writer.remove(gone)
        unchanged = untouched - self._waiting.keys()
        encoded = self._store(encode([*self._waiting.values()])) if self._waiting else set()

        counts = (
            len(index),
            index.objects,
            len(encoded),
            len(reused - unchanged),
            len(unchanged),
            removed,
            len(listing.others),
        )
        return IndexReport(str(index.folder), *counts, _skipped(index, self._unreadable))

    def _enqueue(self, file: File) -> None:
        if os.access(file.path, os.R_OK):
            self._waiting[file.name] = file
        else:  # reported here, or every later run would load the networks for it
            self._unreadable[file.name] = f"Cannot read {file.path}: Permission denied."

    def _reused(self) -> Iterator[Outcomes]:
        return ({file: scene} for file, scene in already_indexed([*self._waiting.values()], self._reusable()))

    def _store(self, batches: Iterable[Outcomes]) -> set[str]:
        """Returns the names of the scenes stored. What has arrived is saved even if the run is stopped."""
        entries: list[Entry] = []
        broken: dict[str, Broken] = {}
        stored, saved = set(), time.monotonic()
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
                        stamp = file.stamp if file.stamp.digest else file.stamp.with_digest(file.path)
                        entries.append((file.name, stamp, outcome))
                        stored.add(file.name)
                if time.monotonic() - saved >= SAVE_SECONDS:
                    self._writer.add(entries, broken)
                    entries, broken, saved = [], {}, time.monotonic()
                self._report_progress()
        finally:
            if isinstance(batches, Generator):  # which ends its decoder, though a traceback may keep it alive
                batches.close()
            if entries or broken:
                self._writer.add(entries, broken)
        return stored

    def _report_progress(self) -> None:
        if self._progress:
            self._progress(self._total - len(self._waiting), self._total)


def _gone(index: Index, listing: Listing) -> list[str]:
    return [name for name in (*index.places, *index.broken) if name not in listing.pictures and not listing.hides(name)]


def _skipped(index: Index, unreadable: dict[str, str]) -> tuple[Skipped, ...]:
    reasons = {name: file.reason for name, file in index.broken.items()} | unreadable
    return tuple(Skipped(str(index.folder / name), reason) for name, reason in sorted(reasons.items()))


def _is_done(index: Index, name: str, stamp: Stamp) -> bool:
    if name in index.broken:  # its status changes with every copy, and trying it again would load the networks
        return index.broken[name].stamp[:2] == stamp[:2]
    if name not in index.places:
        return False
    part, row = index.places[name]
    return part.shard.stamp(row).matches(stamp) and not part.shard.is_outdated(row)
