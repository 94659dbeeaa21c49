"""What programs mean on a CLEVR record, in Python's own sets and numbers."""

import math
from collections import Counter
from itertools import combinations
from statistics import fmean


class Unanswerable(Exception):
    """A presumption fails."""


def presume(condition):
    if not condition:
        raise Unanswerable


def the(members):
    presume(len(members) == 1)
    return next(iter(members))


def least(members, cost):
    return {i for i in members if cost(i) < min(map(cost, members)) + 1e-9}


def answer(program, record):
    try:
        return evaluate(program, record)
    except Unanswerable:
        return None


def evaluate(program, record):
    things, word = record["objects"], program.word
    everything, places = set(range(len(things))), [thing["3d_coords"][:2] for thing in things]
    inputs = [evaluate(part, record) for part in program.inputs]
    a, b = [*inputs, None, None][:2]

    def related(i):
        return set(record["relationships"][word][i])

    def alike(i):
        return {j for j in everything - {i} if things[j][word] == things[i][word]}

    def distance(i, j):
        return math.dist(places[i], places[j])

    def tally():
        return Counter(things[i][word] for i in a)

    def by_distance(sign):
        anchor = the(b)
        return least(a - b, lambda i: sign * distance(i, anchor))

    def between():
        presume(len(a) > 1)
        direct = fmean(distance(*pair) for pair in combinations(a, 2))
        longest = direct * (len(a) - 1 + 0.2) * (1 - 2e-5)
        return {j for j in everything - a if sum(distance(i, j) for i in a) < longest}

    meanings = {
        "Scene": lambda: everything,
        "Filter": lambda: {i for i in a if word in things[i].values()},
        "Relate": lambda: related(the(a)),
        "AERelate": lambda: alike(the(a)),
        "Intersection": lambda: a & b,
        "Union": lambda: a | b,
        "Query": lambda: things[the(a)][word],
        "AEQuery": lambda: things[the(a)][word] == things[the(b)][word],
        "Exist": lambda: bool(a),
        "Count": lambda: len(a),
        "CountLessThan": lambda: len(a) < len(b),
        "CountGreaterThan": lambda: len(a) > len(b),
        "CountEqual": lambda: len(a) == len(b),
        "Exclude": lambda: a - b,
        "RelateAny": lambda: set().union(*map(related, a)),
        "AERelateAny": lambda: set().union(*map(alike, a)),
        "RelateAtLeast": lambda: {j for j in everything if sum(j in related(i) for i in a) >= b},
        "Times": lambda: int(word),
        "Unique": lambda: {the(a)},
        "Any": lambda: {the(a)},
        "Object": lambda: {int(word)} & everything,
        "Extreme": lambda: {i for i in a if not related(i) & a},
        "Side": lambda: {i for i in a if sum(i in related(j) for j in a) > len(related(i) & a)},
        "Nearest": lambda: by_distance(1),
        "Farthest": lambda: by_distance(-1),
        "Middle": lambda: least(a, lambda i: math.dist(places[i], [fmean(places[j][k] for j in a) for k in (0, 1)])),
        "Between": between,
        "Some": lambda: presume(a) or a,
        "Exactly": lambda: presume(len(a) == int(word)) or a,
        "CountValues": lambda: len(tally()),
        "Difference": lambda: max(a - b, 0),
        "AtLeast": lambda: a >= int(word),
        "Equals": lambda: a == int(word),
        "Not": lambda: not a,
        "And": lambda: a and b,
        "Or": lambda: a or b,
        "Shared": lambda: the(tally()),
        "MostCommon": lambda: the(least(tally(), lambda value: -tally()[value])),
        "LeastCommon": lambda: the(least(tally(), tally().get)),
        "Identify": lambda: things[the(a)]["shape"],
        "Option": lambda: [word] * a,
        "Choose": lambda: the([word for option in inputs for word in option]),
    }
    return meanings[program.operation]()
