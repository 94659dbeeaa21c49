"""The words that a text-image model knows by their names alone. They are not stored, and have negative numbers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping

from blicket.grammar import open_words
from blicket.grammar.vocabulary import OpenVocabulary


class OpenNames(OpenVocabulary):
    """One knowledge base's. A name keeps its number for as long as this object lives."""

    def __init__(self, nouns: Callable[[], Mapping[str, str]], is_users: Callable[[str], bool]) -> None:
        self._nouns, self._is_users = nouns, is_users
        self._names: list[str] = []
        self._numbers: dict[str, int] = {}
        self._adding = threading.Lock()

    def name(self, phrase: str) -> str | None:
        if phrase in self._numbers:  # it may have been recognised by capitals that it has lost
            return phrase
        if open_words.word_class(phrase) is None:
            return None
        name = open_words.singular(phrase)
        with self._adding:
            if name not in self._numbers:
                self._names.append(name)
                self._numbers[name] = -len(self._names)
        return name

    def noun(self, adjective: str) -> str | None:
        return self._nouns().get(adjective)

    def is_users(self, name: str) -> bool:
        return self._is_users(name)

    def number(self, name: str) -> int:
        return self._numbers[name]

    def numbered(self, number: int) -> str:
        return self._names[-number - 1]
