"""Checking an `Executor`'s arguments: its words when it is made, and its tensors at each call."""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import isfinite
from numbers import Real
from typing import Any, TypeVar

import torch
from torch import Tensor

from blicket.engine.exact.scopes import Block
from blicket.engine.exact.stated import Stated, concepts_among
from blicket.engine.given import needs_of
from blicket.engine.tape import Tape, once
from blicket.errors import BlicketError

Value = TypeVar("Value")
MAX_WORDS = 1_000_000


def check_words(kinds: Mapping[str, Sequence[str | float]], quantities: Sequence[str], *others: Sequence[str]) -> None:
    for names in (*others, quantities):
        _check_list(names, "names", lambda name: isinstance(name, str))
    for values in kinds.values():
        _check_list(values, "names or numbers", _is_value)
    if both := [name for name in quantities if name in kinds]:
        raise BlicketError(f'"{both[0]}" is in `kinds` and in `quantities`. It is either listed or measured.')


def _is_value(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Real) and not isinstance(value, bool) and isfinite(value))


def _check_list(given: Any, items: str, fits: Callable[[Any], bool]) -> None:
    """A set is refused, since the embeddings' rows need an order."""
    is_ordered = isinstance(given, Collection) and not isinstance(given, str | set | frozenset)
    if is_ordered and len(given) > MAX_WORDS:
        raise BlicketError(f"A list may have at most {MAX_WORDS:,} {items}.")
    if not (is_ordered and all(map(fits, given))):
        raise BlicketError(f"Expected a list of {items}, not {given!r}.")


def checked_mapping(name: str, given: Mapping[str, Value] | None) -> dict[str, Value]:
    if given is not None and not (isinstance(given, Mapping) and all(isinstance(key, str) for key in given)):
        raise BlicketError(f"`{name}` must be a dict whose keys are names, not {given!r}.")
    return dict(given or {})


def checked_tensor(
    name: str, tensor: Tensor, device: torch.device, dtype: torch.dtype, *shapes: tuple[int, ...]
) -> Tensor:
    if not isinstance(tensor, Tensor) or tensor.layout != torch.strided or tensor.is_nested or tensor.is_complex():
        raise BlicketError(f"`{name}` must be a dense tensor of real numbers.")
    if tensor.shape not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise BlicketError(f"`{name}` must be a tensor of shape {wanted}, not {list(tensor.shape)}.")
    if tensor.device != device:
        raise BlicketError(f"`{name}` is on {tensor.device}, but the executor is on {device}.")
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def check_given(tape: Tape, stated: Stated, shapes: tuple[torch.Size, torch.Size], has_objects: bool) -> None:
    """That no program needs an embedding of the objects, or of the pairs, that was not given.

    `shapes` are those of the concepts' and the relations' embeddings.
    """
    embedded = 0 if has_objects else shapes[0][0], shapes[1][0]
    if missing := once(tape, _first_missing, frozenset(stated.chances), stated.alike, embedded):
        role, word = missing
        embeddings = "`pairs`" if has_objects else "`objects` and `pairs`" if role == "relation" else "`objects`"
        raise BlicketError(f'The programs use the {role} "{word}": give {embeddings}, or its `probabilities`.')


def _first_missing(
    tape: Tape, stated: frozenset[Block], alike: tuple[tuple[str, str], ...], embedded: tuple[int, int]
) -> tuple[str, str] | None:
    """The role and the name of a word that is needed, is among the first `embedded`, and is not stated."""
    words, needs, covered = tape.words, needs_of(tape), concepts_among(stated, tape.words)
    for name, number in words.concepts.items():
        if number in needs.concepts and number < embedded[0] and name not in covered:
            attribute, _ = words.owner(name)
            return ("attribute", attribute) if attribute else ("concept", name)
    for name, number in words.relations.items():
        is_stated = Block("relation", name) in stated or name in dict(alike)
        if number in needs.relations and number < embedded[1] and not is_stated:
            return "relation", name
    return None
