"""The instructions of a tape. They are plain integers, which compiled kernels take as constants.

Every back end runs them all.
"""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

# Compiled kernels are cached under this, since neither numba nor Triton sees a constant change in another file.
SOURCES = (
    "cpu/*",
    "gpu/*",
    "box_fits",
    "circuits",
    "instructions",
    "lowering",
    "measures",
    "orthant",
    "sharing",
    "tape",
    "world",
)
_sources = sorted(path for pattern in SOURCES for path in Path(__file__).parent.glob(f"{pattern}.py"))
VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, _sources))).hexdigest()[:12]


SURE = math.log1p(-1e-6)  # a pick whose weight lies above this has chosen its object

# The last outcome of "value or none" and of "option" is that there is no answer.
Gives = Literal["set", "object", "truth", "count", "value", "value or none", "truths", "option"]
# What the word is. "pairs" is a relation between all objects, and "values" is an attribute of all objects.
Reads = Literal["concept", "relation", "pairs", "attribute", "values", "number"]


class Instruction(NamedTuple):
    number: int
    gives: Gives
    reads: Reads | None


INSTRUCTIONS: dict[str, Instruction] = {}


def _declare(name: str, gives: Gives, reads: Reads | None = None) -> int:
    INSTRUCTIONS[name] = Instruction(len(INSTRUCTIONS), gives, reads)
    return INSTRUCTIONS[name].number


ALL = _declare("all", "set")  # every object
FILTER = _declare("filter", "set", "concept")  # set a, under the concept
RELATE = _declare("relate", "set", "relation")  # the objects in the relation to the object a
AND = _declare("and", "set")
OR = _declare("or", "set")
PICK = _declare("pick", "object")  # the one object of set a
COUNT = _declare("count", "count")  # the size of set a
QUERY = _declare("query", "value", "attribute")  # the attribute's value for the object a
EXIST = _declare("exist", "truth")  # whether set a has a member
SAME = _declare("same", "truth")  # whether a and b have the same outcome
LESS = _declare("less", "truth")  # whether the count a is below the count b
BOTH = _declare("both", "truth")  # whether the truths a and b hold
EITHER = _declare("either", "truth")
EXCLUDE = _declare("exclude", "set")  # set a without set b
NTH = _declare("nth", "set", "number")  # the object of that number
NUMBER = _declare("number", "count", "number")
# The answer to the tape's question about words of that number, which is worked out before the run.
VERIFY = _declare("verify", "truth", "number")

# For programs that share facts.
PLUS = _declare("plus", "set")  # a + b as probabilities, which may exceed 1
SCALED = _declare("scaled", "set")  # a / max(1, b)
COINCIDE = _declare("coincide", "set")  # all if the picks a and b surely chose one object
# Each object is in set a, in set b, or in neither. Whether fewer are in a than in b, or as many.
FEWER = _declare("fewer", "truth")
AS_MANY = _declare("as_many", "truth")

# The kernels of the rest are compiled only when a tape needs them.
FIRST_RARE = len(INSTRUCTIONS)
RELATE_ANY = _declare("relate_any", "set", "pairs")  # those related to some member of a
RELATE_AT_LEAST = _declare("relate_at_least", "set", "pairs")  # those related to b, a number, of set a
EXTREME = _declare("extreme", "set", "pairs")  # the members of set a to which no other is related
SIDE = _declare("side", "set", "pairs")  # the members of set a that are related to more others than are to them
HIGHEST = _declare("highest", "set")  # the members of set a that are likeliest in set b
LOWEST = _declare("lowest", "set")
MIDDLE = _declare("middle", "set", "pairs")  # the member of set a in its middle, by nearness
BETWEEN = _declare("between", "set", "pairs")  # the objects between the members of set a, by nearness
FIRSTS = _declare("firsts", "set", "values")  # the first member of set a for each value of the attribute
DIFFERENCE = _declare("difference", "count")  # the count a less the count b, or 0
AT_LEAST = _declare("at_least", "truth", "number")  # whether the outcome of a is the number or above
EQUALS = _declare("equals", "truth", "number")
JOIN = _declare("join", "truths")  # the registers a and b, end to end
SHARED = _declare("shared", "value or none", "values")  # the value that all of set a have
MOST_COMMON = _declare("most_common", "value or none", "values")
LEAST_COMMON = _declare("least_common", "value or none", "values")
CHOOSE = _declare("choose", "option")  # the one that holds of the joined truths a


def _mask(test: Callable[[Instruction], bool]) -> np.ndarray:
    """To be indexed by instructions."""
    return np.array([*map(test, INSTRUCTIONS.values())])


GIVES_SET = _mask(lambda each: each.gives == "set")
GIVES_TRUTH = _mask(lambda each: each.gives == "truth")
GIVES_COUNT = _mask(lambda each: each.gives == "count")
GIVES_NAME = _mask(lambda each: each.gives in ("value", "value or none", "option"))
GROWS_WITH_SCENE = _mask(lambda each: each.gives in ("set", "object", "count"))
READS_RELATION = _mask(lambda each: each.reads in ("relation", "pairs"))
READS_ALL_PAIRS = _mask(lambda each: each.reads == "pairs")
READS_ALL_VALUES = _mask(lambda each: each.reads == "values")
