"""Reading and checking what a caller states about a scene's objects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from blicket.engine.words import ADDS_UP, exact_value, value_name
from blicket.errors import BlicketError
from blicket.grammar.names import fold

MAX_OBJECTS = 4096
MAX_IN_PICTURE = 1000

Chances = dict[str, float]


class SceneFacts(NamedTuple):
    """The fields of a `FactScene`, which describes them."""

    objects: Sequence[tuple[str, ...]]
    relations: Mapping[str, np.ndarray]
    kinds: Mapping[str, tuple[Any, ...]]
    doubts: Mapping[tuple[int, str], float] = {}
    quantities: Mapping[str, np.ndarray] = {}
    keyed: Mapping[tuple[int, str], Mapping[str, float]] = {}


def check_size(objects: int, limit: int = MAX_OBJECTS) -> None:
    if objects > limit:
        raise BlicketError(f"A scene may have at most {limit:,} objects, not {objects:,}.")


def read_facts(
    objects: Sequence[Any], relations: Iterable[Any], kinds: Mapping[str, Sequence[Any]] | None
) -> SceneFacts:
    """From the arguments of `Scene.from_facts`."""
    try:
        check_size(size := len(objects))
        known = {checked_word(kind): [*map(_value, _listed(values))] for kind, values in (kinds or {}).items()}
        things = [_thing(thing, known) for thing in objects]
        matrices: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros((size, size), np.float32))
        for other, name, anchor, *chance in relations:
            pair = _object(anchor, size), _object(other, size)
            matrices[checked_word(name)][pair] = _chance(*chance) if chance else 1
    except (TypeError, AttributeError, ValueError) as error:
        raise BlicketError(
            "A scene's objects are lists of words, or mappings from attributes to values, and its relations are "
            f'triples such as (0, "left", 1). Here: {error}'
        ) from None
    numbers: defaultdict[str, np.ndarray] = defaultdict(lambda: np.full(size, np.nan))
    for thing, (_, own, _) in enumerate(things):
        for key, number in own.items():
            numbers[key][thing] = number
            known.get(key, []).append(number)
    held = [tuple(words) for words, *_ in things]
    doubts = {(thing, word): p for thing, (words, *_) in enumerate(things) for word, p in words.items() if p < 1}
    values = {kind: tuple(dict.fromkeys(words)) for kind, words in known.items() if words}
    quantities = {key: own for key, own in numbers.items() if key not in values}
    keyed = {(thing, key): own for thing, (*_, keys) in enumerate(things) for key, own in keys.items()}
    return SceneFacts(held, dict(matrices), values, doubts, quantities, keyed)


def _thing(thing: Any, kinds: dict[str, list[Any]]) -> tuple[Chances, dict[str, float], dict[str, Chances]]:
    """An object's words, its plain numbers, and its words by attribute. The attributes' values are added to `kinds`."""
    words, numbers, keyed = Chances(), dict[str, float](), dict[str, Chances]()
    if not isinstance(thing, Mapping):
        pairs = [(word, 1) if isinstance(word, str) else word for word in _listed(thing)]
        return {checked_word(word): _chance(chance) for word, chance in pairs}, numbers, keyed
    for key, value in thing.items():
        if isinstance(value, bool | np.bool_):
            words[checked_word(key)] = float(value)
            continue
        chances = value if isinstance(value, Mapping) else {_value(value): 1}
        named = {value_name(checked_word(key), _value(own)): _chance(chance) for own, chance in chances.items()}
        if abs((whole := sum(named.values())) - 1) > ADDS_UP:
            raise ValueError(f'the probabilities of an object\'s "{key}" add up to {whole:g}, not to 1')
        if isinstance(value, str | Mapping):
            kinds.setdefault(key, []).extend(map(_value, chances))
        else:
            numbers[key] = _value(value)
        words |= named
        keyed[fold(key)] = {fold(name): chance for name, chance in named.items()}
    return words, numbers, keyed


def _plain(number: Any) -> Any:
    if getattr(number, "requires_grad", False):
        raise BlicketError("A scene of facts keeps no gradients. Give that tensor in the executor's `probabilities`.")
    return number.item() if hasattr(number, "item") else number


def _value(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, bool) or not isinstance(value, Real):
        return checked_word(value)
    if not isfinite(value):
        raise ValueError(f"{value!r} is no finite number")
    return exact_value(value)


def _chance(chance: Any) -> float:
    if isinstance(chance, str) or not 0 <= float(_plain(chance)) <= 1:
        raise ValueError(f"{chance!r} is no probability")
    return float(chance)


def checked_word(value: Any) -> str:
    if not isinstance(value, str) or not fold(value):
        raise ValueError(f"{value!r} is no word")
    return value


def _listed(words: Iterable[Any]) -> Iterable[Any]:
    if isinstance(words, str):
        raise ValueError(f"{words!r} is no list")
    return words


def _object(number: int, size: int) -> int:
    if number not in range(size):
        raise ValueError(f"there is no object {number!r} among {size}")
    return int(number)
