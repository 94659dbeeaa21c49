"""Learning from labels: all that they say is stored as one change, in place of what it contradicts."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from numbers import Real
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from blicket.collection.corrections import Label, LabelLesson, quoted
from blicket.collection.label_files import LabelFile, read_label_file
from blicket.collection.label_objects import LabelledPicture
from blicket.collection.lookup import IndexedScenes
from blicket.collection.regions import Regions, to_deny
from blicket.collection.reports import Progress, Skipped
from blicket.collection.teaching import Teaching, concept_of, lineage_of, short_name, words_for
from blicket.common.tables import counted, one_line
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError, attempt
from blicket.ontology.examples import LABELLED, Box, Stored
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase
from blicket.perception.geometry import overlaps
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.spare_regions import INSIDE, SAME
from blicket.reasoning.state import State

REMAINING = 0.05  # the probability that is left to the words which a picture is said not to hold
OVERHANG = 1.1  # times the picture's side, up to which a file's box is just cut to size


class Claim(NamedTuple):
    """A label in stored words, with its object."""

    label: Label
    picture: LabelledPicture
    subject: PictureScene
    """A scene of that one object."""

    @property
    def key(self) -> tuple[str, Box]:
        return self.subject.picture_hash, self.subject.boxes[0]


def teach_labels(
    state: State, indexed: IndexedScenes, labels: Iterable[Label], progress: Progress | None
) -> LabelLesson:
    def refusal(name: str, problem: str) -> BlicketError:
        return BlicketError(f'The label "{one_line(name):.200}" {problem}. Nothing was changed.')

    labels = [*map(_checked, labels)]
    with state.same_model():
        with state.knowledge.transaction():  # a wrong name is reported before the pictures are encoded
            labels = _in_words(labels, words_for(state, _names(labels), refusal, typed=False))
            if unknown := _unknown(state, labels):
                raise state.knowledge.unknown_word(min(unknown))
            if torn := next((label for label in labels if label.concept in label.denied), None):
                raise refusal(torn.concept or "", "is both given and denied")
        claims = []
        for _, outcome in _claims(state, indexed, labels, progress):
            if isinstance(outcome, BlicketError):
                raise outcome
            claims.append(outcome)
        with state.knowledge.transaction(write=True):
            teaching = Teaching(state, _described(claims))
            _Storing(state, teaching, claims).store()
            return teaching.lesson()


def teach_file(
    state: State, indexed: IndexedScenes, path: Path, folder: Path | None, progress: Progress | None
) -> LabelLesson:
    """A picture that cannot be found or read is left out, as in a folder of classes."""

    def refusal(name: str, problem: str) -> BlicketError:
        return BlicketError(f'In {path}, the label "{one_line(name):.200}" {problem}. Nothing was changed.')

    def is_word(name: str) -> bool:
        with state.knowledge.transaction():
            return bool(state.knowledge.matches(name, inflect=False))

    file = read_label_file(path, folder, cache(is_word))
    with state.same_model():
        with state.knowledge.transaction():
            words = words_for(state, _names(file.labels), refusal)
            labels = _in_words(file.labels, words)
            labels = [*_certain(state, labels, _unknown(state, labels))]
        labels = [label for label in _with_erased(state, indexed, labels, file.erased) if label.concept or label.denied]
        if not labels:
            raise BlicketError(f'{path} names no word, so it is not clear what "none" is none of. Add a labelled row.')
        claims, skipped = [], [*file.skipped]
        for label, outcome in _claims(state, indexed, labels, progress):
            if isinstance(claim := attempt(_fitting, file, label, outcome), BlicketError):
                skipped.append(Skipped(str(label.picture), str(claim)))
            else:
                claims.append(claim)
        if not claims:
            raise BlicketError(f"No picture that {path} names can be learned from. {skipped[0].reason}")
        with state.knowledge.transaction(write=True):
            pictures = counted(len({claim.picture for claim in claims}), "picture")
            teaching = Teaching(state, f"{LABELLED}{pictures} from {short_name(path)}")
            _Storing(state, teaching, claims, classes={*words.values()}).store()
            return teaching.lesson([*dict.fromkeys(skipped)])


def _checked(label: Label) -> Label:
    """With a tuple of floats as its box."""
    if not isinstance(label, Label):
        raise BlicketError(f"Expected a `blicket.Label`, and not {label!r:.80}.")
    if not (isinstance(label.concept, str | None) and all(isinstance(name, str) for name in label.denied)):
        raise BlicketError("A label's `concept` is a word, and its `is_not` is one or several.")
    if label.concept is None and not label.denied:
        raise BlicketError("A label must say what the object is (`concept`), or what it is not (`is_not`).")
    if label.box is None:
        return label
    box = label.box.tolist() if hasattr(label.box, "tolist") else label.box
    is_box = isinstance(box, Sequence) and len(box) == 4
    if not (is_box and all(isinstance(side, Real) and abs(cast(float, side)) < sys.maxsize for side in box)):
        raise BlicketError(f"A label's box is four numbers, (x0, y0, x1, y1) in pixels, and not {label.box!r:.80}.")
    return replace(label, box=tuple(map(float, box)))


def _names(labels: Iterable[Label]) -> list[str]:
    return [*dict.fromkeys(name for label in labels for name in (label.concept, *label.denied) if name is not None)]


def _in_words(labels: Iterable[Label], words: Mapping[str, str]) -> list[Label]:
    denied = cache(lambda names: tuple(dict.fromkeys(words[name] for name in names)))
    return [replace(one, concept=one.concept and words[one.concept], is_not=denied(one.denied)) for one in labels]


def _unknown(state: State, labels: Sequence[Label]) -> set[str]:
    """The words that are only denied, and mean nothing."""
    denied = {*_names(labels)} - {label.concept for label in labels}
    return {word for word in denied if not _has_meaning(state.knowledge, word)}


def _has_meaning(knowledge: KnowledgeBase, word: str) -> bool:
    return knowledge.is_known(word) or knowledge.open_concept(word) is not None


def _certain(state: State, labels: Iterable[Label], unknown: set[str]) -> Iterator[Label]:
    """A file's labels without what they need not deny. "Bird" beside the answer "vireo" may only be less exact."""
    lineage = cache(partial(lineage_of, state.knowledge))
    for label in labels:
        denied = [word for word in label.denied if word not in unknown]
        if label.concept and lineage(label.concept):
            denied = [word for word in denied if not lineage(label.concept) <= lineage(word)]
        yield replace(label, is_not=tuple(word for word in denied if word != label.concept))


def _with_erased(
    state: State, indexed: IndexedScenes, labels: Iterable[Label], erased: Mapping[str, Box]
) -> Iterator[Label]:
    """The word that was erased from a row may be in no other row. It is then the taught one that fits the row's box.

    `classify` gives no box to a picture that a taught word wins which was not asked for.
    """
    knowledge = state.knowledge
    for label in labels:
        box = erased.get(str(label.picture)) if label.is_absence else None
        if box and (scene := next(indexed.of(label.picture, whole_pictures=True), None)) is not None:
            regions = Regions(state, label.picture, scene)
            with knowledge.transaction():
                is_new = all(one.holds for one in knowledge.examples.in_picture(scene.picture_hash))
                if is_new and (place := regions.at(box)) is not None:
                    label = replace(label, is_not=(*label.denied, *_winner(state, regions, place, label.denied)))
        yield label


def _winner(state: State, regions: Regions, place: int, words: Sequence[str]) -> list[str]:
    """The taught word that the region is taken for, if it beats all the `words` and describes what they do."""
    knowledge, grounding = state.knowledge, state.new_grounding()
    adjectives = Neighbourhoods(knowledge).adjectives
    if any(lineage_of(knowledge, word) & adjectives for word in words):
        return []
    taught = [knowledge.name(concept) for concept in knowledge.examples.taught() if concept not in adjectives]
    if not (names := [*dict.fromkeys([*filter(partial(_has_meaning, knowledge), words), *taught])]):
        return []
    best, column = grounding.logits(state.model().embed(regions.scene.features[[place]]), names)[0].max(0)
    return [names[column]] if best > 0 and names[column] not in words else []


def _fitting(file: LabelFile, label: Label, outcome: Claim | BlicketError) -> Claim:
    """Raises if the file's box is for another picture, or was garbled."""
    path = str(label.picture)
    if isinstance(outcome, BlicketError):
        raise outcome if path in str(outcome) else outcome.with_message(f"{path}: {outcome}")
    width, height = outcome.subject.size
    if entry := file.entries.get(path):
        entry.check_size((width, height))
    if label.box and (label.box[2] > OVERHANG * width or label.box[3] > OVERHANG * height):
        raise BlicketError(f"The box {[*label.box]} reaches far beyond {path}, which has {width} x {height} pixels.")
    return outcome


def _claims(
    state: State, indexed: IndexedScenes, labels: Sequence[Label], progress: Progress | None
) -> Iterator[tuple[Label, Claim | BlicketError]]:
    """A picture is read once for all its labels."""
    with state.knowledge.transaction():
        adjectives = Neighbourhoods(state.knowledge).adjectives
        qualities = {word for word in _names(labels) if lineage_of(state.knowledge, word) & adjectives}
    groups: dict[object, list[Label]] = defaultdict(list)
    for label in labels:
        is_file = isinstance(label.picture, str | os.PathLike)
        groups[str(label.picture) if is_file else id(label.picture)].append(label)
    report = progress or (lambda done, total: None)
    report(0, len(groups))
    for done, group in enumerate(groups.values(), 1):
        picture = LabelledPicture(state, indexed, group, qualities)
        subjects = attempt(picture.objects)
        for place, label in enumerate(group):
            subject = subjects if isinstance(subjects, BlicketError) else subjects[place]
            yield label, subject if isinstance(subject, BlicketError) else Claim(label, picture, subject)
        report(done, len(groups))


def _described(claims: Sequence[Claim]) -> str:
    """For the history."""
    if len(claims) != 1:
        words = [*dict.fromkeys(claim.label.concept for claim in claims if claim.label.concept)]
        pictures = counted(len({claim.picture for claim in claims}), "picture")
        return f"{LABELLED}{pictures}" + (f" as {quoted(words, 'or')}" if words else "")
    label = claims[0].label
    if label.is_absence:
        return f"{LABELLED}{short_name(label.picture)} as showing no {quoted(label.denied, 'or')}"
    said = [f'"{label.concept}"'] if label.concept else []
    said += [f"not {quoted(label.denied, 'or')}"] if label.denied else []
    return f"{LABELLED}{short_name(label.picture)} as {', '.join(said)}"


class _Storing:
    """Within one write transaction. An object is no longer an example of any of the `classes` that it is not given."""

    def __init__(
        self, state: State, teaching: Teaching, claims: Iterable[Claim], classes: Collection[str] = ()
    ) -> None:
        self._state, self._teaching, self._knowledge = state, teaching, state.knowledge
        self._lineage = cache(partial(lineage_of, state.knowledge))
        self._concept = cache(partial(concept_of, state.knowledge))
        self._above = cache(state.knowledge.hierarchy.lineage)
        self._is_scored = cache(self._has_scores)
        self._classes = {*map(self._concept, classes)}
        self._adjectives = Neighbourhoods(state.knowledge).adjectives
        pictures: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            pictures[claim.subject.picture_hash].append(claim)
        self._pictures = {key: self._standing(own) for key, own in pictures.items()}

    def store(self) -> None:
        """Each word is learned once, so the time grows only with the number of labels."""
        teaching, claims = self._teaching, [claim for own in self._pictures.values() for claim in own]
        teaching.withdraw(one for key, own in self._pictures.items() for one in self._replaced(key, own))
        teaching.show_all((claim.label.concept, claim.subject) for claim in claims if claim.label.concept)
        denials = [(word, one.subject) for one in claims if not one.label.is_absence for word in one.label.denied]
        teaching.show_all(denials, holds=False)
        absences = [claim for claim in claims if claim.label.is_absence]
        teaching.show_all([one for claim in absences for one in self._suspects(claim)], holds=False)

    @cached_property
    def _grounding(self) -> Grounding:
        """Of the words as the examples have left them."""
        return Grounding(self._knowledge, self._state.model())

    def _standing(self, claims: Sequence[Claim]) -> list[Claim]:
        """One picture's, less what a later one contradicts. A label's own concept goes before what it denies."""
        standing: list[Claim] = []
        for claim in reversed(claims):
            if (concept := claim.label.concept) and any(
                self._is_kind(concept, word)
                for later in standing
                if later.label.is_absence or later.key == claim.key
                for word in later.label.denied
            ):
                continue
            shown = [one.label.concept for one in (claim, *standing) if claim.label.is_absence or one.key == claim.key]
            denied = [word for word in claim.label.denied if not any(c and self._is_kind(c, word) for c in shown)]
            if concept or denied:
                standing.append(claim._replace(label=replace(claim.label, is_not=tuple(denied))))
        return standing[::-1]

    def _is_kind(self, word: str, hypernym: str) -> bool:
        return word == hypernym or self._concept(hypernym) in self._lineage(word)

    def _replaced(self, picture_hash: str, claims: Sequence[Claim]) -> list[Stored]:
        """What is stored of the picture, is not said again, and does not go with its labels."""
        said = {(self._concept(one.label.concept), True, one.key[1]) for one in claims if one.label.concept}
        said |= {(self._concept(word), False, one.key[1]) for one in claims for word in one.label.denied}
        earlier = [one for one in self._knowledge.examples.in_picture(picture_hash) if one[:3] not in said]
        replaced = [one for one in earlier if any(self._replaces(claim, one) for claim in claims)]
        # That a picture holds none of a word is stored as several counter-examples, which fall together.
        absences = {(one.concept, one.lesson) for one in replaced if not one.holds}
        return replaced + [one for one in earlier if not one.holds and (one.concept, one.lesson) in absences]

    def _replaces(self, claim: Claim, stored: Stored) -> bool:
        label, box = claim.label, claim.key[1]
        lineage = self._lineage(label.concept) if label.concept else set()
        if not stored.holds:
            same, inside = overlaps(np.array(stored.box), np.array(box))
            return stored.concept in lineage and bool(same > SAME or inside > INSIDE)
        if not (label.is_absence or stored.box == box):
            return False
        above = self._above(stored.concept)
        if not above.isdisjoint(map(self._concept, label.denied)):
            return True
        if not label.concept or stored.concept not in self._classes:
            return False
        is_related = stored.concept in lineage or self._concept(label.concept) in above
        return not is_related and above.isdisjoint(self._adjectives) == lineage.isdisjoint(self._adjectives)

    def _has_scores(self, word: str) -> bool:
        return _has_meaning(self._knowledge, word) and not self._grounding.is_computed(word)

    def _suspects(self, claim: Claim) -> Iterator[tuple[str, PictureScene]]:
        """What is taken for any of the words, in a picture that holds none of them, and at least its subject."""
        if not (words := [*filter(self._is_scored, claim.label.denied)]):
            return
        regions = claim.picture.regions(claim.label)
        points = self._state.model().embed(regions.scene.features)
        chances = self._grounding.logits(points, words).sigmoid().numpy(force=True)
        subject = regions.at(claim.key[1])
        is_unclaimed = regions.is_spare[:, None] & (chances < 0.5)
        is_unclaimed[subject] = False
        rows, columns = np.divmod(to_deny(np.where(is_unclaimed, 0, chances).ravel(), REMAINING), len(words))
        cells = [*zip(rows.tolist(), columns.tolist(), strict=True)]
        if all(one.holds for one in self._knowledge.examples.in_picture(claim.key[0])):
            cells.append((subject, int(chances[subject].argmax())))
        example = cache(lambda row: claim.subject if row == subject else regions.example(row))
        yield from ((words[column], example(row)) for row, column in dict.fromkeys(cells))
