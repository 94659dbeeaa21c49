"""Ranking a term's labels by kind and language, so that the first is its main name."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from blicket.errors import BlicketError
from blicket.grammar.names import fold

LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{1,8})*")
WORDS = re.compile(r"[a-z]{3}[a-z ]*")
CAMEL_CASE = re.compile("(?:[A-Z][a-z]+){2,}")
EXACT, RELATED, FALLBACK, FOREIGN = range(4)


class LabelKind(IntEnum):
    """A derived label was made from the IRI, since the file gave none. The table `makeshift_label` lists them."""

    PREFERRED, ALTERNATIVE, DERIVED = range(3)


class Label(NamedTuple):
    text: str
    language: str
    key: str
    kind: int


StatedLabel = tuple[LabelKind, int, str, str]
"""A label's kind, the rank of its predicate, its text and its language."""


class Ranking:
    """Orders labels for a preferred language. Without one, English labels go first."""

    def __init__(self, language: str | None) -> None:
        self.language = None if language is None else str(language).strip().lower().replace("_", "-")
        if self.language is not None and not LANGUAGE_TAG.fullmatch(self.language):
            raise BlicketError(f'"{language}" is no language tag. Write one such as "de", "fr" or "pt-BR".')
        self.language_rank = cache(self._language_rank)

    def labels(self, iri: str, stated: Iterable[StatedLabel], name: str | None = None) -> list[Label]:
        """The term's labels, the main one first.

        `name` is an exported concept's main name. It goes first, unless a label is in the preferred language and it is
        not.
        """
        ranked = sorted(
            (kind, self.language_rank(language), rank, _tidy(text), language) for kind, rank, text, language in stated
        )
        labels: dict[tuple[str, str], Label] = {}
        for kind, _, _, text, language in ranked:
            if key := fold(text):
                labels.setdefault((text, language), Label(text, language, key, kind))
        found = [*labels.values()]
        if name and fold(name := _tidy(name)):
            if all(label.text != name for label in found):
                found.append(Label(name, "", fold(name), LabelKind.PREFERRED))
            main = next(label for label in found if label.text == name)
            if self.language_rank(found[0].language) >= min(self.language_rank(main.language), FALLBACK):
                found.sort(key=lambda label: label is not main)
        if name:
            return found
        if english := next((label for label in found if _is_english(label.language)), None):
            return found + _split_camel_case(english.text, found)
        # Some ontologies have their English names in the IRIs, and label only the translations.
        derived = Label(text := local_name(iri), "", fold(text), LabelKind.DERIVED)
        if found and (not WORDS.fullmatch(derived.key) or any(label.key == derived.key for label in found)):
            return found
        if found and self.language_rank("en") <= RELATED:
            return [derived._replace(kind=LabelKind.PREFERRED), *found]
        return [*found, derived]

    def _language_rank(self, language: str) -> int:
        tag = language.lower() or "en"
        if self.language and tag.partition("-")[0] == self.language.partition("-")[0]:
            return EXACT if tag == self.language else RELATED
        return FALLBACK if _is_english(tag) else FOREIGN


def has_translated_name(labels: list[Label]) -> bool:
    """Whether the main name is a translation of the one in the IRI."""
    return labels[-1].kind is LabelKind.DERIVED and not _is_english(labels[0].language)


def _split_camel_case(text: str, stated: list[Label]) -> list[Label]:
    """An extra label with spaces for one in camel case, since people type MediaObject as two words."""
    if not CAMEL_CASE.fullmatch(text):
        return []
    key = fold(words := local_name(text))
    return [] if any(label.key == key for label in stated) else [Label(words, "", key, LabelKind.ALTERNATIVE)]


def _is_english(language: str) -> bool:
    """A label without a language counts as English."""
    return language.lower().partition("-")[0] in ("", "en")


def local_name(iri: str) -> str:
    """A name for a term without a label.

    >>> local_name("http://example.org/birds#WhiteEyed_Vireo")
    'White Eyed Vireo'
    """
    name = _tidy(re.sub("(?<=[a-z])(?=[A-Z])|_", " ", unquote(last_part(iri))))
    return name if fold(name) else iri


def last_part(iri: str) -> str:
    return re.split("[/#:]", iri.rstrip("/#"))[-1]


def _tidy(text: str) -> str:
    return " ".join(text.split())
