"""Answering a question about all the indexed pictures, by running its search on each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from blicket.answers.answer import Answer
from blicket.answers.records import LIKELY, Value
from blicket.collection import finding
from blicket.collection.store import Store
from blicket.errors import BlicketError, attempt
from blicket.grammar.index_questions import IndexQuestion, index_question
from blicket.reasoning import ask
from blicket.reasoning.state import State

if TYPE_CHECKING:
    from blicket.reasoning.ask import Lookup, Pair

NEGLIGIBLE = 1e-12


def ask_many(state: State, store: Callable[[], Store], pairs: Iterable[Pair], indexed: Lookup) -> list[Answer]:
    """As `ask.ask_many`, with the questions about the index in their places."""

    def over_index(question: IndexQuestion) -> Answer:
        outcome = attempt(answer, state, store(), question)
        return Answer(None, 0.0, reason=str(outcome)) if isinstance(outcome, BlicketError) else outcome

    items = [(pair, _question_in(pair)) for pair in pairs]
    others = iter(ask.ask_many(state, [pair for pair, question in items if not question], indexed))
    return [over_index(question) if question else next(others) for _, question in items]


def _question_in(pair: object) -> IndexQuestion | None:
    match pair:
        case [text, None]:
            return index_question(text)
    return None


def answer(state: State, store: Store, question: IndexQuestion) -> Answer:
    """The pictures that count are those that `find` gives 50% or more.

    The likeliest count would grow with the index, since thousands of pictures at 0.1% add up to several.
    """
    if not question.search:
        return _of_all(question.asks, *finding.present_pictures(store))
    store.searchable()  # a missing index is reported first
    reading = finding.search_reading(state, question.search)
    found = finding.find(state, store, reading.program or "", 1 if question.asks == "any" else None, 0, LIKELY)
    chances = [one.probability for one in found]
    pictures = tuple(one.picture for one in found if one.probability >= LIKELY)
    value: Value
    if question.asks == "count":
        value, probability = len(pictures), chance_of_count(chances, len(pictures))
    else:
        value = pictures if question.asks == "list" else bool(pictures)
        probability = math.prod(max(chance, 1 - chance) for chance in chances)
    confidence = reading.confidence
    return Answer(
        value,
        probability * confidence,
        reading.program,
        parser=reading.parser,
        confidence=confidence,
        notes=found.notes,
        approximation=next((f"In {one.picture}: {one.approximation}" for one in found if one.approximation), None),
    )


def chance_of_count(chances: Sequence[float], count: int) -> float:
    """That exactly so many of these independent events happen.

    >>> chance_of_count([0.5, 0.5, 1.0], 2)
    0.5
    """
    distribution, least = np.ones(1), 0
    for chance in chances:
        distribution = np.convolve(distribution, [1 - chance, chance])
        first, last = np.flatnonzero(distribution > NEGLIGIBLE)[[0, -1]]  # without its tails it stays short
        distribution, least = distribution[first : last + 1], least + int(first)
    return float(distribution[count - least]) if 0 <= count - least < len(distribution) else 0.0


def _of_all(asks: str, pictures: Sequence[str], notes: Sequence[str]) -> Answer:
    values: dict[str, Value] = {"count": len(pictures), "list": tuple(pictures), "any": bool(pictures)}
    return Answer(values[asks], 1.0, parser="grammar", notes=tuple(notes))
