"""The instructions of a tape. They are plain integers, which compiled kernels take as constants."""

import hashlib
from pathlib import Path

import numpy as np

# Compiled kernels are cached under this, since neither numba nor Triton sees a constant change in another file.
VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))).hexdigest()[:12]

ALL = 0  # every object
FILTER = 1  # set a, under the concept `word`
RELATE = 2  # the objects in the relation `word` to the object a
AND = 3
OR = 4
PICK = 5  # the one object of set a
COUNT = 6  # the size of set a
QUERY = 7  # the value of the attribute `word` for the object a
EXIST = 8  # whether set a has a member
SAME = 9  # whether the choices a and b fall alike
LESS = 10  # whether the count a is below the count b
VERIFY = 30  # the verdict on the tape's question about words number `word`, which is worked out before the run

# Of those below, the CPU kernels have only RELATE_ANY, and without its gradient.
EXCLUDE = 11  # set a without set b
RELATE_ANY = 12  # the objects in the relation `word` to some member of set a
EXTREME = 13  # the members of set a to which no other is in the relation `word`
SIDE = 14  # the members of set a that are in the relation `word` to more others than are to them
HIGHEST = 15  # the members of set a that are likeliest in set b
LOWEST = 16
MIDDLE = 17  # the member of set a in its middle, by the nearness `word`
BETWEEN = 18  # the objects between the members of set a, by the nearness `word`
FIRSTS = 19  # the first member of set a for each value of the attribute `word`
DIFFERENCE = 20  # the count a less the count b, or 0
AT_LEAST = 21  # whether the choice a is the number `word` or above
EQUALS = 22
BOTH = 23  # whether the truths a and b hold
EITHER = 24
JOIN = 25  # the registers a and b, end to end
# The last outcome of these is that there is no answer.
SHARED = 26  # the value of the attribute `word` that all of set a have
MOST_COMMON = 27
LEAST_COMMON = 28
CHOOSE = 29  # the one that holds of the joined truths a


def _marked(*ops: int) -> np.ndarray:
    """To be indexed by instructions."""
    return np.isin(np.arange(VERIFY + 1), ops)


FUSED_FORWARD = _marked(*range(ALL, EXCLUDE), VERIFY, RELATE_ANY)
GIVES_SET = _marked(*range(ALL, PICK), *range(EXCLUDE, DIFFERENCE))
GIVES_TRUTH = _marked(EXIST, SAME, LESS, AT_LEAST, EQUALS, BOTH, EITHER, VERIFY)
GIVES_COUNT = _marked(COUNT, DIFFERENCE)
GIVES_NAME = _marked(QUERY, SHARED, MOST_COMMON, LEAST_COMMON, CHOOSE)
GROWS_WITH_SCENE = GIVES_SET | GIVES_COUNT | _marked(PICK)
READS_ALL_PAIRS = _marked(RELATE_ANY, EXTREME, SIDE, MIDDLE, BETWEEN)
READS_ALL_VALUES = _marked(FIRSTS, SHARED, MOST_COMMON, LEAST_COMMON)
