"""Why a question has no answer: what it takes for granted, and is not so."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from blicket.descriptions import describe
from blicket.grammar.programs import SIGNATURES, Program, Type, steps
from blicket.tracing import Trace, likeliest_count


class Failure(NamedTuple):
    reason: str
    probability: float


def failed_presumption(program: Program, trace: Trace) -> Failure | None:
    """The first in the order of execution."""
    return next(filter(None, _checks(program, trace)), None)


def _checks(program: Program, trace: Trace) -> Iterator[Failure | None]:
    for part in steps(program):
        if SIGNATURES[part.operation].singular:
            yield from (_one(referent, trace) for referent in part.inputs)
        match part.operation:
            case "Nearest" | "Farthest":
                yield _one(part.inputs[1], trace)
            case "Some":
                yield _some(part, trace)
            case "Exactly":
                yield _exactly(part, trace)
            case "Between":
                yield _several(part.inputs[0], trace)
            case "Shared" | "MostCommon" | "LeastCommon" if trace.value is None:
                yield _some(part.inputs[0], trace) or _no_value(part, trace)
            case "Choose" if trace.value is None:
                yield _no_option(part, trace)
    if program.type is Type.OBJECTS:
        yield _one(program, trace)


def _members(objects: Program, trace: Trace) -> np.ndarray:
    return np.array(trace[objects].objects, float)


def _counts(objects: Program, trace: Trace) -> np.ndarray:
    """The probability of each size of the set, from 0 up."""
    return reduce(np.convolve, ([1 - member, member] for member in _members(objects, trace)), np.ones(1))


def _some(objects: Program, trace: Trace) -> Failure | None:
    none = float(np.prod(1 - _members(objects, trace)))
    return Failure(f"there is no {describe(objects)}", none) if none >= 0.5 else None


def _one(objects: Program, trace: Trace) -> Failure | None:
    if failure := _some(objects, trace):
        return failure
    members = _members(objects, trace)
    likely = (members > 0.5).sum()
    if likely == 0:
        return Failure(f"no one object is clearly the {describe(objects)}", 1 - float(members.max()))
    if likely > 1:
        return Failure(f"there is more than one {describe(objects)}", float(_counts(objects, trace)[2:].sum()))
    return None


def _several(objects: Program, trace: Trace) -> Failure | None:
    if (fewer := float(_counts(objects, trace)[:2].sum())) < 0.5:
        return None
    return _some(objects, trace) or Failure(f"there is only one {describe(objects)}", fewer)


def _exactly(objects: Program, trace: Trace) -> Failure | None:
    """Goes by the answer that "how many" would get."""
    counts, wanted = _counts(objects, trace), int(objects.word or 0)
    found = likeliest_count(counts.tolist())
    if found == wanted:
        return None
    there = f"is one {describe(objects)}" if found == 1 else f"are {found} {describe(objects, plural=True)}"
    reason = f"there {there}, not {wanted}" if found else f"there is no {describe(objects)}"
    return Failure(reason, 1 - float(counts[wanted : wanted + 1].sum()))


def _no_value(question: Program, trace: Trace) -> Failure:
    members, attribute = describe(question.inputs[0], plural=True), question.word
    reasons = {
        "Shared": f"the {members} have no {attribute} in common",
        "MostCommon": f"no one {attribute} is the most common among the {members}",
        "LeastCommon": f"no one {attribute} is the least common among the {members}",
    }
    return Failure(reasons[question.operation], trace.probability)


def _no_option(question: Program, trace: Trace) -> Failure:
    options = [trace[option] for option in question.inputs]
    holding = [f'"{option.word}"' for option in options if option.value]
    if not holding:
        reason = "neither " + " nor ".join(f'"{option.word}"' for option in options) + " fits"
    elif len(holding) > 1:
        reason = f"more than one option fits: {' and '.join(holding)}"
    else:
        reason = "no one option clearly fits"
    return Failure(reason, trace.probability)
