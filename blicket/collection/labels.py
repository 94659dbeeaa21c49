"""True labels: reading them, finding their pictures, and scoring predictions against them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from blicket.collection.classes import class_name
from blicket.collection.classification import Classification
from blicket.collection.confusion import NONE, Score
from blicket.collection.seeing import SUFFIXES
from blicket.common.saving import as_path
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.ontology.chains import Chains
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.reading.headings import heading
from blicket.ontology.reading.sheets import Row, Sheet, read_sheets

if TYPE_CHECKING:
    from blicket.collection.classifying import Candidates

Labels: TypeAlias = "str | os.PathLike[str] | Mapping[str, str | None]"
Parts = tuple[str, ...]

FOLDERS = "folders"
# Headings, the likeliest first. A label goes before a concept, so that a corrected result can serve.
PICTURE = ("(?:picture|image|img|photo|file) ?(?:file)? ?(?:name|path)?", "path", "(?:picture|image|photo) id")
LABEL = (
    "(?:true|correct|corrected) ?(?:label|class|category|species|concept)|(?:actual|expected).*|(?:ground )?truth",
    "label",
    "(?:class|category|species)(?: name)?",
    "concept|word|name|taxon|kind|type|colou?r|shape",
)


class LabelRow(NamedTuple):
    picture: str
    label: str
    place: str
    """For a message."""


def read_labels(labels: Labels, folder: Path) -> list[LabelRow] | Path:
    """A table's rows, or the folder whose subfolders' names are the labels."""
    if isinstance(labels, Mapping):
        return [LabelRow(str(picture), str(label or NONE), "The labels") for picture, label in labels.items()]
    path = folder if labels == FOLDERS else as_path(labels)
    if path.is_dir():
        return Path(os.path.realpath(path))
    if not path.exists():
        raise BlicketError(f'There is no {path}. Name a CSV file of labels, or "{FOLDERS}" for the subfolders\' names.')
    if not (sheets := read_sheets(path, has_labels)):
        raise BlicketError(f'{path} has no header with the columns "picture" and "label". Add them.')
    if not (truths := [row for sheet in sheets for row in _label_rows(sheet, path) if row.picture and row.label]):
        raise BlicketError(f"No row of {path} has both a picture and a label.")
    return truths


def _label_rows(sheet: Sheet, path: Path) -> list[LabelRow]:
    picture, label, rows = labelled_rows(sheet, path)
    return [LabelRow(cells[picture], cells[label], f"{path}, {place}") for place, cells in rows]


def labelled_rows(sheet: Sheet, path: Path) -> tuple[int, int, list[Row]]:
    """The column of the pictures, that of the labels, and the rows."""
    pictures, names = _columns(sheet.header)
    if len(pictures) > 1 or len(names) > 1:
        headings = " and ".join(f'"{sheet.header[place]}"' for place in max(pictures, names, key=len))
        raise BlicketError(f"{path} has the columns {headings}, and it is not clear which counts. Keep one.")
    rows = sheet.rows
    if is_picture(sheet.header[pictures[0]]):  # two columns need no header, so the first row may be data
        rows = [Row("the first row", sheet.header), *rows]
    return pictures[0], names[0], rows


def has_labels(header: Sequence[str]) -> bool:
    return bool(_columns(header))


def columns_headed(header: Sequence[str], *patterns: str) -> list[int]:
    """The columns that fit the first of the patterns which any fits."""
    headings = [*map(heading, header)]
    places = ([place for place, text in enumerate(headings) if re.fullmatch(pattern, text)] for pattern in patterns)
    return next(filter(None, places), [])


def _columns(header: Sequence[str]) -> list[list[int]]:
    """Those of the pictures and those of the labels, if there are both."""
    found = [columns_headed(header, *patterns) for patterns in (PICTURE, LABEL)]
    if len(filled := [place for place, cell in enumerate(header) if cell]) == 2:  # the other can only be the label
        found[0] = found[0] or [place for place in filled if is_picture(header[place])][:1]
        found[1] = [place for place in filled if place not in found[0]]
    return found if all(found) else []


def is_picture(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def scored(
    result: Classification, source: list[LabelRow] | Path, knowledge: KnowledgeBase, words: Candidates
) -> Classification:
    """Call it within a transaction."""
    matcher, unmatched = _LabelMatcher(knowledge, words), list[str]()
    labels: dict[str, str] = {}
    truths = _by_folders(result, source, matcher) if isinstance(source, Path) else _matched(result, source, unmatched)
    for picture, truth in truths:
        if labels.setdefault(picture, label := matcher.name(truth.label)) != label:
            raise BlicketError(f'{truth.place}: {picture} is both "{labels[picture]}" and "{label}". Keep one label.')
    if not labels:
        problem = f"lies in a subfolder of {source}" if isinstance(source, Path) else "is named by the labels"
        example = f' They name "{unmatched[0]}", for one.' if unmatched else ""
        raise BlicketError(f"No picture of {result.folder} {problem}.{example}")

    rows, confusion, correct = [], defaultdict[str, Counter[str]](Counter), Counter[str]()
    too_general = 0
    for row in result:
        if (true := labels.get(row.picture)) is not None:
            is_right, is_general = matcher.verdict(true, row.concept)
            row = replace(row, label=true, correct=is_right)
            confusion[true][row.concept or NONE] += 1
            correct[true] += is_right
            too_general += is_general
        rows.append(row)
    names = sorted(confusion, key=str.casefold)
    score = Score(
        accuracy=correct.total() / len(labels),
        pictures=len(labels),
        correct={name: correct[name] for name in names},
        confusion={name: dict(confusion[name].most_common()) for name in names},
        too_general=too_general,
        outside=tuple(name for name in names if name != NONE and matcher.verdict(name, None)[0]),
        unlabelled=len(rows) - len(labels),
        unmatched=tuple(unmatched),
    )
    return replace(result, rows=tuple(rows), score=score)


class _LabelMatcher:
    def __init__(self, knowledge: KnowledgeBase, words: Candidates) -> None:
        chains, self._knowledge = Chains(knowledge), knowledge
        self._words, self._known = {*words.chosen}, {*words.concepts}
        self._hypernyms = cache(lambda concept: {*chains.hypernyms(concept)})
        self._concepts: dict[str, int] = {}
        self._spellings = {"none": NONE, NONE: NONE}
        self.name, self.verdict = cache(self._name), cache(self._verdict)

    def knows(self, label: str) -> bool:
        """Whether it is one of the words, or a kind or a hypernym of any."""
        concept = self._concepts.get(self.name(label))
        return concept is not None and (concept in self._known or bool(self._hypernyms(concept) & self._words))

    def _name(self, label: str) -> str:
        """A concept's main name, or else one spelling for all that fold alike."""
        knowledge = self._knowledge
        label, plain = (self._sense(text) for text in (label, class_name(label)))
        found = knowledge.matches(label, inflect=False) or knowledge.matches(plain)
        concepts = {knowledge.meant(knowledge.concept(word.name)) for word in found}
        if not concepts and (named := knowledge.open_concept(plain)) is not None and named in self._known:
            concepts = {named}
        if not concepts:
            return self._spellings.setdefault(fold(plain), plain)
        if len(meant := concepts & self._known or concepts) > 1 and meant & self._known:
            knowledge.find(plain)  # raises, with the choices
        self._concepts[name := knowledge.name(min(meant))] = min(meant)
        return name

    def _sense(self, text: str) -> str:
        """Of "orange", the fruit if that is among the words."""
        noun = self._knowledge.noun_named(text)
        return noun if noun != text and self._knowledge.concept(noun) in self._known else text

    def _verdict(self, label: str, answer: str | None) -> tuple[bool, bool]:
        """Whether it is right, and whether it is too general. It need be no finer than the label or the words are."""
        truth = self._concepts.get(label)
        fitting = set() if truth is None else self._hypernyms(truth) & self._words
        if answer is None:
            return not fitting and truth not in self._known, False
        if truth is None:
            return False, False
        given = self._knowledge.concept(answer)
        finest = given in fitting and not any(
            given in self._hypernyms(word) for word in fitting - self._hypernyms(given)
        )
        right = finest or truth in self._hypernyms(given)
        return right, not right and given in self._hypernyms(truth)


def _by_folders(result: Classification, root: Path, matcher: _LabelMatcher) -> Iterator[tuple[str, LabelRow]]:
    """Of nested folders, as in birds/vireo/2024, the deepest that names a concept. Otherwise the outermost."""
    for row in result:
        path = Path(row.picture)
        if path.is_relative_to(root) and (folders := path.relative_to(root).parts[:-1]):
            yield row.picture, LabelRow(row.picture, next(filter(matcher.knows, folders[::-1]), folders[0]), str(root))


class PictureNames:
    """A name is the end of a picture's path or, as from another machine, it ends in its path from the folder."""

    def __init__(self, folder: str, pictures: Iterable[str]) -> None:
        self._depth, self._endings = len(_parts(folder)), defaultdict[Parts, list[str]](list)
        for picture in pictures:
            *folders, file = _parts(picture)
            for name in {file, file.rpartition(".")[0] if is_picture(file) else file}:
                for start in range(len(folders) + 1):
                    self._endings[*folders[start:], name].append(picture)

    def match(self, name: str, place: str) -> tuple[str, int] | None:
        """The picture, and how many parts of its path agree. `place` is for the message if there are several."""
        parts = _parts(name)
        ending = next((parts[start:] for start in range(len(parts)) if parts[start:] in self._endings), ())
        found = self._endings.get(ending, [])
        if len(found) > 1 or ending != parts:
            whole = [picture for picture in found if len(_parts(picture)) - self._depth <= len(ending)]
            if whole or ending != parts:
                found = whole
        if len(found) > 1:  # they may differ by their case alone
            found = [picture for picture in found if picture.endswith(name)] or found
        if len(found) > 1:
            raise BlicketError(f'{place}: "{name}" may be {found[0]} or {found[1]}. Add its folder.')
        return (found[0], len(ending) if ending != parts else len(_parts(found[0]))) if found else None


def _matched(result: Classification, truths: list[LabelRow], unmatched: list[str]) -> Iterator[tuple[str, LabelRow]]:
    names = PictureNames(result.folder, [*(row.picture for row in result), *(file.path for file in result.broken)])
    best: dict[str, list[tuple[int, LabelRow]]] = defaultdict(list)
    for truth in truths:
        if match := names.match(truth.picture, truth.place):
            best[match[0]].append((match[1], truth))
        else:
            unmatched.append(truth.picture)
    for row in result:
        longest = max((length for length, _ in best[row.picture]), default=0)
        yield from ((row.picture, truth) for length, truth in best[row.picture] if length == longest)
        unmatched += (truth.picture for length, truth in best[row.picture] if length < longest)


def _parts(path: str) -> Parts:
    """Systems differ in their slashes, in minding case, and in how they spell accents."""
    parts = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))
