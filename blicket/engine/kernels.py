"""Compiled loops that run a tape on the CPU, a program at a time, so that its scene stays in the cache.

They check no index. The compiler and the executor have checked every size by the time that they run.
"""

import math

import numpy as np
from numba import njit

from blicket.engine.measures import Box
from blicket.engine.tape import ALL, AND, COUNT, EXIST, FILTER, OR, PICK, QUERY, RELATE, SAME, Code
from blicket.engine.world import ALMOST_SURE, NEVER, PICK_BOUNDS

Array = np.ndarray
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
inlined = njit(inline="always", fastmath=True, error_model="numpy")

# An object that lies t outside a box's side loses t * (SLOPE - P(t) / Q(t)) of log probability. The ratio
# is a minimax fit to Box.score, within 2e-6, which vectorises where a logarithm of a softplus does not.
SLOPE = np.float32(0.5 / Box.TEMPERATURE)
P = tuple(np.float32(c) for c in (0.696838111, 0.30389738, 0.234516488, 0.0679632598, 0.0257029603))
Q = tuple(np.float32(c) for c in (1.0, 1.15291253, 1.04383137, 0.610994862, 0.187030863, 0.0700705334))
POINT, ZERO, FAR = np.float32(Box.OBJECT_HALF_WIDTH), np.float32(0), np.float32(1e4)


@inlined
def _side_loss(coordinate: float, centre: float, half_width: float) -> np.float32:
    outside = max(abs(coordinate - centre) - half_width + POINT, ZERO)
    t = min(outside, FAR)
    p = P[0] + t * (P[1] + t * (P[2] + t * (P[3] + t * P[4])))
    q = Q[0] + t * (Q[1] + t * (Q[2] + t * (Q[3] + t * (Q[4] + t * Q[5]))))
    return outside * SLOPE - t * p / q


@inlined
def _object_score(objects: Array, i: int, boxes: Array, box: int) -> np.float32:
    loss, dim = ZERO, np.uint64(objects.shape[1])
    for d in range(dim):
        loss += _side_loss(objects[i, d], boxes[box, d], boxes[box, dim + d])
    return -loss


@inlined
def _pair_score(pairs: Array, i: int, j: int, boxes: Array, box: int) -> np.float32:
    loss, dim = ZERO, np.uint64(pairs.shape[2])
    for d in range(dim):
        loss += _side_loss(pairs[i, 0, d] + pairs[j, 1, d], boxes[box, d], boxes[box, dim + d])
    return -loss


@kernel
def score_boxes(objects: Array, boxes: Array, scores: Array) -> None:
    for i in range(len(objects)):
        for box in range(len(boxes)):
            scores[i, box] = _object_score(objects, i, boxes, box)


@inlined
def _log(probability: float) -> float:
    return min(math.log(probability), 0.0) if probability > 1e-300 else NEVER


@inlined
def _log_odds(log_p: float) -> float:
    return log_p - math.log(-math.expm1(min(np.float64(log_p), ALMOST_SURE)))


@inlined
def _log_add(x: float, y: float) -> float:
    return min(max(x, y) + math.log1p(math.exp(-abs(np.float64(x) - y))), 0.0)


@inlined
def _argmax(registers: Array, at: int, size: int) -> int:
    best, top = 0, PICK_BOUNDS[0]
    for i in range(size):
        member = min(registers[at + i], PICK_BOUNDS[1])
        if member > top:
            best, top = i, member
    return best


@kernel
def _exactly_one(row: Array, size: int) -> None:
    """Turn log probabilities into those of each being the one that holds."""
    top, total = -1e300, 0.0
    for i in range(size):
        row[i] = _log_odds(row[i])
        top = max(top, row[i])
    for i in range(size):
        total += math.exp(row[i] - top)
    log_total = math.log(max(total, 1.0))
    for i in range(size):
        row[i] = row[i] - top - log_total


@kernel
def _count(registers: Array, a: int, out: int, size: int, row: Array) -> None:
    row[0] = 1.0
    for i in range(size):
        log_p = np.float64(registers[a + i])
        inside, outside = math.exp(log_p), -math.expm1(log_p)
        row[i + 1] = row[i] * inside
        for k in range(i, 0, -1):
            row[k] = row[k] * outside + row[k - 1] * inside
        row[0] *= outside
    for k in range(size + 1):
        registers[out + k] = _log(row[k])


@kernel
def _exist(registers: Array, a: int, out: int, size: int) -> None:
    none, some = 1.0, 0.0
    for i in range(size):
        log_p = np.float64(registers[a + i])
        some += none * math.exp(log_p)
        none *= -math.expm1(log_p)
    registers[out], registers[out + 1] = _log(none), _log(some)


@kernel
def _compare(registers: Array, a: int, b: int, out: int, width: int, same: bool) -> None:
    less = equal = greater = left_below = right_below = 0.0
    for k in range(width):
        left, right = math.exp(np.float64(registers[a + k])), math.exp(np.float64(registers[b + k]))
        less += left_below * right
        equal += left * right
        greater += left * right_below
        left_below += left
        right_below += right
    registers[out] = _log(greater + (less if same else equal))
    registers[out + 1] = _log(equal if same else less)


@kernel
def forward(
    code: Code,
    given: bool,
    objects: Array,
    pairs: Array,
    concepts: Array,
    relations: Array,
    soft: bool,
    registers: Array,
    row: Array,
) -> None:
    """Fill the registers. If scores are `given`, `concepts` and `relations` hold them, and otherwise boxes."""
    for program in range(len(code.size)):
        size, first = code.size[program], code.first_object[program]
        for step in range(code.start[program], code.start[program + 1]):
            op, word, out, width = code.op[step], code.word[step], code.offset[step], code.width[step]
            a, b = code.offset[max(code.a[step], 0)], code.offset[max(code.b[step], 0)]
            if op == ALL:
                for i in range(size):
                    registers[out + i] = 0
            elif op == FILTER:
                for i in range(size):
                    score = concepts[first + i, word] if given else _object_score(objects, first + i, concepts, word)
                    registers[out + i] = registers[a + i] + score
            elif op == AND:
                for i in range(size):
                    registers[out + i] = registers[a + i] + registers[b + i]
            elif op == OR:
                for i in range(size):
                    not_a = registers[a + i] - _log_odds(registers[a + i])
                    registers[out + i] = _log_add(registers[a + i], not_a + registers[b + i])
            elif op == PICK and soft:
                for i in range(size):
                    row[i] = min(max(registers[a + i], PICK_BOUNDS[0]), PICK_BOUNDS[1])
                _exactly_one(row, size)
                for i in range(size):
                    registers[out + i] = row[i]
            elif op == PICK:
                chosen = _argmax(registers, a, size)
                for i in range(size):
                    registers[out + i] = 0 if i == chosen else NEVER
            elif op in (RELATE, QUERY):
                lowest = 0 if soft else _argmax(registers, a, size)
                for k in range(width):
                    registers[out + k] = NEVER if size else -math.log(width)
                for i in range(lowest, size if soft else min(lowest + 1, size)):
                    for k in range(width):
                        if op == QUERY:
                            value = code.values[code.value_starts[word] + k]
                            row[k] = (
                                concepts[first + i, value]
                                if given
                                else _object_score(objects, first + i, concepts, value)
                            )
                        elif k == i:
                            row[k] = NEVER
                        elif given:
                            row[k] = relations[code.first_pair[program] + i * size + k, word]
                        else:
                            row[k] = _pair_score(pairs, first + i, first + k, relations, word)
                    if op == QUERY:
                        _exactly_one(row, width)
                    for k in range(width):
                        registers[out + k] = _log_add(registers[out + k], registers[a + i] + row[k]) if soft else row[k]
            elif op == COUNT:
                _count(registers, a, out, size, row)
            elif op == EXIST:
                _exist(registers, a, out, size)
            else:
                _compare(registers, a, b, out, code.width[code.a[step]], op == SAME)
