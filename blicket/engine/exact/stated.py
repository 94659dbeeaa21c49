"""Probabilities and quantities that a caller states outright, and checking them."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine.exact.evaluating import first_unfit
from blicket.engine.exact.scopes import Block
from blicket.engine.tape import Tape, once
from blicket.engine.words import Words
from blicket.errors import BlicketError
from blicket.grammar.operations import sameness
from blicket.grammar.vocabulary import Role

ROUNDED, HALF_ADDS_UP = 1e-5, 0.02  # how far from 1 a softmax may add up to, in single and in half precision
NO_TENSOR = torch.empty(0, device="cpu")

Alike = tuple[tuple[str, str], ...]


class Stated(NamedTuple):
    chances: Mapping[Block, Tensor] = {}
    """A number for each object of a concept, each object and value of an attribute, and each pair of a relation. They
    keep the shapes that they came in, since a view costs a step of autograd. They go before a world's scores."""
    quantities: Mapping[str, np.ndarray] = {}
    """[objects], with NaN where an object has none."""
    alike: Alike = ()
    """Each relation `same_KIND` that follows from its attribute's chances, with that attribute."""
    is_certain: bool = False
    """Whether every fact is known to be, in the world too."""
    like: Tensor = NO_TENSOR
    """It has the chances' device and precision."""
    partial: tuple[str, ...] = ()
    """The attributes of which some object may have no value. A tape takes it that each has one."""
    tolerance: float = 0
    """How far off a probability may be, to spare work on relations. It is for answers that need no gradient."""

    def rows(self, block: Block) -> Tensor:
        """[objects, values] for an attribute, and else flat."""
        chances = self.chances[block]
        return chances.reshape(-1, chances.shape[-1]) if block.kind == "values" else chances.flatten()


def checked(
    tape: Tape, probabilities: Any, quantities: Any, like: Tensor | None, functions: Mapping[str, Any]
) -> Stated:
    """From the arguments of an `Executor`. `like` is as its embeddings are, if they take part."""
    for argument, given in ("probabilities", probabilities), ("quantities", quantities):
        if not isinstance(given, Mapping):
            raise BlicketError(f"`{argument}` must be a dict from words to tensors, not a {type(given).__name__}.")
    chances = dict(_chances(tape, name, given) for name, given in probabilities.items())
    tensors = [*chances.values(), *(() if like is None else [like])]
    if len({(own.dtype, own.device) for own in tensors}) > 1:
        chances = _made_alike(chances, like)
    if like is None:
        like = next(iter(chances.values()), NO_TENSOR)
    measured = {name: _quantity(tape, name, given) for name, given in quantities.items()}
    if not (attributes := [block.word for block in chances if block.kind == "values"]):
        return Stated(chances, measured, like=like)
    for block in chances:
        if block.kind == "concept" and tape.words.owner(block.word)[0] in attributes:
            raise BlicketError(f'"{block.word}" has probabilities of its own, and in its attribute\'s. Give it one.')
    alike = [(same, k) for k in attributes if (same := sameness(k)) not in probabilities and same not in functions]
    partial = [] if tape.is_all_off else [k for k in attributes if (chances[Block("values", k)].sum(-1) == 0).any()]
    return Stated(chances, measured, tuple(alike), False, like, tuple(partial))


def _made_alike(chances: dict[Block, Tensor], like: Tensor | None) -> dict[Block, Tensor]:
    """On one device and in one precision. What is on the CPU may have been a list, so it is moved."""
    if like is None:
        like = max(chances.values(), key=lambda own: (not own.is_cpu, own.itemsize))
    for block, own in chances.items():
        if own.device != like.device and not own.is_cpu:
            raise BlicketError(
                f'The probabilities of "{block.word}" are on {own.device}, and the rest on {like.device}.'
            )
    return {block: own.to(like) for block, own in chances.items()}


def concepts_among(stated: Collection[Block], words: Words) -> set[str]:
    """Those that are stated, by themselves or as an attribute's values."""
    values = (name for block in stated if block.kind == "values" for name in words.kinds[block.word])
    return {*values, *(block.word for block in stated if block.kind == "concept")}


def _chances(tape: Tape, name: str, given: Any) -> tuple[Block, Tensor]:
    words = tape.words
    if name in words.kinds:
        return Block("values", name), _distributions(tape, name, _tensor(name, given))
    if name in words.relations:
        if _is_listed(tape, name, given):
            return Block("relation", name), _from_pairs(tape, name, given)
        return Block("relation", name), _within_bounds(
            name, _counted(name, _tensor(name, given), tape.pair_count, "pair")
        )
    if name in words.concepts:
        return Block("concept", name), _within_bounds(
            name, _counted(name, _tensor(name, given), tape.object_count, "object")
        )
    if name in words.derived:
        raise BlicketError(f'"{name}" is derived by rules. To give it probabilities too, name it among the words.')
    if name in words.quantities:
        raise BlicketError(f'"{name}" is measured, so it goes in `quantities`.')
    meant = words.lexicon().require(str(name), Role.ANY)
    raise BlicketError(f'In `probabilities`, write {name!r} as the executor\'s words were written: "{meant}".')


def _tensor(name: str, given: Any) -> Tensor:
    try:
        tensor = given if isinstance(given, Tensor) else _stacked(given)
    except (TypeError, ValueError, RuntimeError):
        raise BlicketError(f'What is given for "{name}" must be a tensor of numbers.') from None
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_complex():
        raise BlicketError(f'What is given for "{name}" must be a dense tensor of real numbers.')
    return tensor


def _stacked(given: Any) -> Tensor:
    """Lists of tensors keep their gradients."""
    if _holds_tensors(given) and not isinstance(given, Tensor):
        return torch.stack([*map(_stacked, given)])
    return torch.as_tensor(np.ascontiguousarray(given) if isinstance(given, np.ndarray) else given)


def _holds_tensors(given: Any) -> bool:
    return isinstance(given, Tensor) or (isinstance(given, list | tuple) and any(map(_holds_tensors, given)))


def _counted(name: str, tensor: Tensor, count: int, unit: str) -> Tensor:
    if tensor.numel() != count:
        raise BlicketError(
            f'"{name}" needs a number for each of {count:,} {unit}s, not the shape {list(tensor.shape)}.'
        )
    return tensor


def _within_bounds(name: str, tensor: Tensor) -> Tensor:
    tensor = tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()
    if (place := first_unfit(tensor, 1, 0)) >= 0:
        raise BlicketError(
            f'The probabilities of "{name}" must be from 0 to 1, and number {place} is {tensor.flatten()[place]:g}.'
        )
    return tensor


def _distributions(tape: Tape, name: str, tensor: Tensor) -> Tensor:
    count, listed = tape.object_count, len(tape.words.kinds[name])
    if tensor.shape[-1:] != (listed,) or tensor.numel() != count * listed:
        raise BlicketError(
            f'The probabilities of "{name}" must have the shape {[count, listed]}, not {list(tensor.shape)}.'
        )
    tensor = tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()
    if first_unfit(tensor, listed, ROUNDED) < 0:
        return tensor
    tensor = tensor.reshape(count, listed)
    if (place := first_unfit(tensor, listed, HALF_ADDS_UP)) >= 0:
        raise BlicketError(
            f"The probabilities of an object's \"{name}\" must be from 0 to 1 and add up to 1, as a softmax's do. "
            f"Object {place}'s add up to {tensor[place].sum():g}, and the least is {tensor[place].min():g}."
        )
    return tensor / tensor.sum(1, keepdim=True).clamp(min=0.5)


def _is_listed(tape: Tape, name: str, given: Any) -> bool:
    """Whether it lists some pairs. Square nested lists are a matrix of them all."""
    if not isinstance(given, list | tuple) or (
        given and (isinstance(given[0], Real) or getattr(given[0], "ndim", 1) == 0)
    ):
        return False
    if not given or not all(isinstance(row, list) for row in given):
        return True
    if {*map(len, given)} != {len(given)} or len(given) ** 2 != tape.pair_count:
        return not all(row and isinstance(row[0], list) for row in given)
    if len(given) in (2, 3) and all(isinstance(number, int) for row in given for number in row[:2]):
        raise BlicketError(f'"{name}" could be a matrix or a list of pairs. Give a tensor, or a tuple for each pair.')
    return False


def _from_pairs(tape: Tape, name: str, given: Sequence[Any]) -> Tensor:
    """From (pairs, probabilities), or from a list of (x, y) and (x, y, probability). The other pairs get 0."""
    try:
        if len(given) == 2 and (getattr(given[0], "ndim", 0) == 2 or np.ndim(given[0][0]) == 1):
            pairs, chances = given[0], _tensor(name, given[1])
        else:
            pairs, chances = [own[:2] for own in given], _stacked([own[2] if len(own) == 3 else 1.0 for own in given])
            assert all(len(own) in (2, 3) for own in given)
        pairs = (
            pairs.numpy(force=True)
            if isinstance(pairs, Tensor)
            else np.array(pairs if len(pairs) else np.zeros((0, 2), int))
        )
        assert pairs.shape == (chances.numel(), 2) and pairs.dtype.kind in "iu"
    except (AssertionError, IndexError, TypeError, ValueError, RuntimeError):
        raise BlicketError(
            f'"{name}" takes a tensor of all {tape.pair_count:,} pairs, or a list of (x, y, probability), '
            "or two tensors: pairs [E, 2] of objects' numbers, and their probabilities [E]."
        ) from None
    lately, key = once(tape, _latest_pairs), (pairs.tobytes(), pairs.dtype, chances.device)
    if (known := lately.get(name)) is None or known[0] != key:  # training gives the same pairs again and again
        with torch.inference_mode(False):
            known = lately[name] = key, torch.from_numpy(_pair_places(tape, name, pairs.astype(np.int64))).to(key[2])
    chances = _within_bounds(name, chances)
    return chances.new_zeros(tape.pair_count).index_add_(0, known[1], chances.flatten())


def _latest_pairs(_: Tape) -> dict[str, tuple[Any, Tensor]]:
    return {}


def _pair_places(tape: Tape, name: str, pairs: np.ndarray) -> np.ndarray:
    if pairs.min(initial=0) < 0 or pairs.max(initial=-1) >= tape.object_count:
        raise BlicketError(f'A pair of "{name}" has an object that is not among the {tape.object_count:,}.')
    if len(loops := pairs[pairs[:, 0] == pairs[:, 1]]):
        raise BlicketError(f'"{name}" has the pair {tuple(loops[0].tolist())}, but no object is related to itself.')
    scenes = np.arange(len(tape.scene_sizes)).repeat(tape.scene_sizes)[pairs]
    (others, anchors), own = (pairs - tape.code.object_starts[scenes]).T, scenes[:, 0]
    if len(apart := pairs[own != scenes[:, 1]]):
        raise BlicketError(
            f'The pair {tuple(apart[0].tolist())} of "{name}" joins two scenes. Objects count on through the scenes.'
        )
    places = tape.code.pair_starts[own] + anchors * tape.scene_sizes[own] + others
    if len(twice := np.flatnonzero(np.diff(np.sort(places)) == 0)):
        raise BlicketError(f'The pair {tuple(pairs[places.argsort()[twice[0]]].tolist())} of "{name}" is listed twice.')
    return np.asarray(places)


def _floats(name: str, given: Sequence[Any]) -> np.ndarray:
    try:
        return np.array(given, float)
    except (TypeError, ValueError, RuntimeError):
        raise BlicketError(f'What is given for "{name}" must be plain numbers.') from None


def _quantity(tape: Tape, name: str, given: Any) -> np.ndarray:
    if name not in tape.words.quantities:
        raise BlicketError(f"{name!r} is not among the executor's `quantities`.")
    tensor = _tensor(name, _floats(name, given) if isinstance(given, list | tuple) else given)
    tensor = _counted(name, tensor.float() if tensor.itemsize < 4 else tensor, tape.object_count, "object")
    if tensor.isinf().any():
        raise BlicketError(f'"{name}" holds an infinite number.')
    return tensor.numpy(force=True).ravel()
