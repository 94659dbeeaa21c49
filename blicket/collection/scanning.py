"""The one pass over every object of a search, which bounds each word's log odds.

Its kernels read a shard's 16-bit points straight from the memory map.
"""

import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate, repeat
from typing import Any, NamedTuple

import numpy as np
import torch
import xxhash
from cachetools import LRUCache
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from blicket.collection.shards import LENGTH, Shard, quantised
from blicket.engine.cpu.compiling import cached
from blicket.engine.cpu.lanes import prefetch
from blicket.learners.learner import UpperBound

BLOCK = 8  # forms, which share each load of a point
LANES = 32
TILE = 4  # points, which share each load of a block into the first-level cache. Memory fetches the next meanwhile.

Array = np.ndarray


class Linear(NamedTuple):
    """The forms of several words. Zeros fill the weights up to whole blocks and lanes."""

    weights: np.ndarray
    scales: np.ndarray
    lost: np.ndarray
    """The most that the rounding of each one's weights can take from a product."""
    biases: np.ndarray
    starts: np.ndarray
    """Of each word's forms, then the total."""

    @staticmethod
    def of(words: Sequence[tuple[Tensor, Tensor]]) -> "Linear":
        weights, biases = (torch.cat(column).cpu().numpy() for column in zip(*words, strict=True))
        whole, scales = quantised(weights)
        lost = LENGTH * np.linalg.norm(weights - whole * scales[:, None], axis=1)
        filled = np.pad(whole, [(0, -len(whole) % BLOCK), (0, -whole.shape[1] % LANES)])
        return Linear(_aligned(filled), scales, lost, biases, np.cumsum([0, *(len(own) for _, own in words)]))


@intrinsic
def _dots(typing: Any, point: Any, weights: Any, first: Any) -> Any:
    """The point's products with a block of rows. LLVM knows this pattern as the CPU's multiply-and-add of pairs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        point, weights = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in range(2))
        whole, dim = ir.IntType(32), point.nitems
        narrow, wide, sums = (
            ir.VectorType(*shape) for shape in ((ir.IntType(16), LANES), (whole, LANES), (whole, LANES // 2))
        )
        totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in range(BLOCK)]

        def load(array: Any, at: Any) -> Any:
            return builder.sext(
                builder.load(builder.bitcast(builder.gep(array.data, [at]), narrow.as_pointer()), align=2), wide
            )

        with cgutils.for_range_slice(builder, dim.type(0), dim, dim.type(LANES)) as (at, _):
            values = load(point, at)
            for row, total in enumerate(totals):
                start = builder.mul(builder.add(arguments[2], dim.type(row)), dim)
                products = builder.mul(values, load(weights, builder.add(start, at)))
                halves = (builder.shuffle_vector(products, products, sums([*range(odd, LANES, 2)])) for odd in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(*halves)), total)
        name = f"llvm.vector.reduce.add.v{sums.count}i32"
        summed = cgutils.get_or_insert_function(builder.module, ir.FunctionType(whole, [sums]), name)
        return cgutils.pack_array(builder, [builder.call(summed, [builder.load(total)]) for total in totals])

    return types.UniTuple(types.int32, BLOCK)(point, weights, first), generate


def highest(shard: Shard, forms: Linear, bounds: np.ndarray, first: int) -> None:
    """Set `bounds` [words, objects], from the object `first` on, to the best of each word's forms."""
    count, width = forms.weights.shape
    tile, logits = _aligned(np.zeros((TILE, width), np.int16)), np.empty((TILE, count), np.float32)
    _highest(shard.points, shard.scales, forms, tile, logits, bounds, first)


def _aligned(array: np.ndarray) -> np.ndarray:
    """Torch starts its arrays at a cache line, so that no vector lies across two."""
    return torch.tensor(array).numpy()


@cached
def _highest(
    points: Array, scales: Array, forms: Linear, tile: Array, logits: Array, bounds: Array, first: int
) -> None:
    weights, gains, lost, biases, starts = forms
    dim = points.shape[1]
    for start in range(0, len(points), TILE):
        count = min(TILE, len(points) - start)
        for row in range(count):
            point, stored = tile[row], points[start + row]
            for at in range(dim):
                point[at] = stored[at]
        for block in range(0, len(weights), BLOCK):
            for row in range(count):
                if block == 0:
                    for at in range(0, dim, LANES):
                        prefetch(points, (start + TILE + row) * dim + at)
                products = _dots(tile[row], weights, block)
                for form in range(BLOCK):
                    logits[row, block + form] = products[form]
        for row in range(count):
            own, scale = logits[row], scales[start + row]
            for form in range(len(biases)):
                own[form] = (own[form] * gains[form] + lost[form]) * scale + biases[form]
            for word in range(len(bounds)):
                best = own[starts[word]]
                for form in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
                    best = max(best, own[form])
                bounds[word, first + start + row] = best


@cached
def restore(points: Array, scales: Array, objects: Array, restored: Array) -> None:
    """Write these objects' points to `restored`, in single precision."""
    for row in range(len(objects)):
        place = objects[row]
        scale = scales[place]
        for at in range(points.shape[1]):
            restored[row, at] = np.float32(points[place, at]) * scale


SLACK = 0.01  # log odds, for the rounding of single precision
NUMBERS_AT_ONCE = 2**19
KEPT_BYTES = 2**26

# A person who corrects a search repeats it after each mark, and a counter-example seldom changes a word's forms.
recent: LRUCache[Any, np.ndarray] = LRUCache(KEPT_BYTES, getsizeof=lambda bounds: max(bounds.nbytes, 2**16))
_recent_lock = threading.Lock()


def scan(shards: Sequence[Shard], words: Sequence[UpperBound], device: torch.device) -> np.ndarray:
    """Upper bounds [words, objects] on the log odds, with the shards' objects end to end."""
    firsts = [0, *accumulate(len(shard.points) for shard in shards)]
    bounds = np.empty((len(words), firsts[-1]), np.float32)
    forms = [word.linear for word in words if word.linear]
    if forms and len(forms) == len(words):
        np.stack(_by_forms(shards, firsts, forms), out=bounds)
    elif words:  # on torch's own threads
        for shard, first in zip(shards, firsts, strict=False):
            _by_measure(shard, words, device, bounds[:, first : first + len(shard.points)])
    bounds += SLACK
    return bounds


def _by_forms(shards: Sequence[Shard], firsts: list[int], words: list[tuple[Tensor, Tensor]]) -> list[np.ndarray]:
    """Each word's bounds. Only those whose forms have not met these shards lately are scanned for."""
    contents = (b"".join(part.numpy(force=True).tobytes() for part in forms) for forms in words)
    keys = [(xxhash.xxh3_128_digest(content), *map(weakref.ref, shards)) for content in contents]
    with _recent_lock:
        known = {key: recent[key] for key in keys if key in recent}
    if new := {key: forms for key, forms in zip(keys, words, strict=True) if key not in known}:
        bounds = np.empty((len(new), firsts[-1]), np.float32)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(highest, shards, repeat(Linear.of([*new.values()])), repeat(bounds), firsts))
        known |= {key: row.copy() for key, row in zip(new, bounds, strict=True)}
        with _recent_lock, suppress(ValueError):  # too large to keep
            recent.update(known)
    return [known[key] for key in keys]


def _by_measure(shard: Shard, words: Sequence[UpperBound], device: torch.device, bounds: np.ndarray) -> None:
    count, dim = shard.points.shape
    room = np.empty((max(1, NUMBERS_AT_ONCE // dim), dim), np.float32)
    for start in range(0, count, len(room)):
        part, points = slice(start, start + len(room)), room[: count - start]
        restore(shard.points, shard.scales, np.arange(start, start + len(points)), points)
        for row, word in zip(bounds, words, strict=True):
            row[part] = word.logits(torch.from_numpy(points).to(device)).amax(-1).cpu().numpy()
