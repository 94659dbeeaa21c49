"""The evaluation of rules, against a naive evaluator that looks at one world at a time."""

import itertools
import operator
import random
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce

import pytest
from oxidd.bdd import BDDManager

from blicket.engine.exact import datalog
from blicket.engine.exact.datalog import Derivation
from blicket.errors import BlicketError
from blicket.grammar.rule_syntax import Arithmetic, Atom, Variable, variables
from blicket.grammar.rules import Rules, parse_rules

WORLDS = 6
REACH = "reached(X) :- start(X). reached(Y) :- reached(X), edge(X, Y)."


@dataclass
class Facts:
    size: int
    concepts: dict = field(default_factory=dict)
    relations: dict = field(default_factory=dict)
    attributes: dict = field(default_factory=dict)
    true: object = -1
    false: object = 0

    def concept(self, name):
        return self.concepts[name]

    def relation(self, name):
        return self.relations[name]

    def attribute(self, name):
        return self.attributes[name]


def derive(text, facts, limit=10**7):
    def spend(steps):
        nonlocal limit
        limit -= steps
        if limit < 0:
            raise BlicketError("too much work")

    values = {name: [value for _, value in rows] for name, rows in facts.attributes.items()}
    return Derivation(Rules(text, facts.concepts, facts.relations, values), facts, spend)


def certain(*rows):
    return dict.fromkeys(rows, -1)


OPERATORS = {"+": operator.add, "mod": operator.mod, "=": operator.eq, "!=": operator.ne, "<": operator.lt}


def value(term, values):
    if isinstance(term, Arithmetic):
        return OPERATORS[term.operator](value(term.left, values), value(term.right, values))
    return values[term] if isinstance(term, Variable) else term


def holds(literal, values, world):
    if not isinstance(literal, Atom):
        return OPERATORS[literal.operator](*(value(term, values) for term in literal.terms))
    wanted = [None if term == Variable("_") else value(term, values) for term in literal.terms]
    rows = world[literal.predicate]
    return literal.negated != any(all(a in (None, b) for a, b in zip(wanted, row, strict=True)) for row in rows)


def naive(strata, world):
    """Objects and digits are both 0, 1 and 2, so every variable is tried with each."""
    for rules in strata:
        before = None
        while before != (before := sum(map(len, world.values()))):
            for rule in rules:
                names = {one for part in (rule.head, *rule.body) for one in variables(*part.terms)} - {Variable("_")}
                for chosen in itertools.product(range(3), repeat=len(names)):
                    values = dict(zip(names, chosen, strict=True))
                    if all(holds(literal, values, world) for literal in rule.body):
                        world[rule.head.predicate].add(tuple(value(term, values) for term in rule.head.terms))
    return world


def random_rules(rng):
    """Strata of rules. A signature has "o" for an object and "n" for a number."""
    known = {"red": "o", "edge": "oo", "digit": "on", "object": "o"}
    strata = []
    for level in range(3):
        heads = {f"p{level}{n}": rng.choice(["", "o", "o", "oo", "oo", "on", "oon"]) for n in range(2)}
        strata.append([random_rule(rng, head, known, heads) for head in heads for _ in range(rng.randint(1, 3))])
        known |= heads
    return strata


def random_rule(rng, head, lower, own):
    def atom(name, pools):
        terms = [rng.choice(pools[sort]) for sort in (lower | own)[name]]
        return f"{name}({', '.join(terms)})"

    free = {"o": [*"XXYYZ_1"], "n": [*"AAB_2"]}
    body = [atom(rng.choice([*lower, *own]), free) for _ in range(rng.randint(1, 3))]
    bound = {sort: [one for one in names if one in "".join(body)] for sort, names in {"o": "XYZ", "n": "AB"}.items()}
    if bound["n"] and rng.random() < 0.5:
        body.append(f"C = ({rng.choice(bound['n'])} + {rng.choice([*bound['n'], '1'])}) mod 3")
        bound["n"].append("C")
    if (pool := bound[rng.choice("on")]) and rng.random() < 0.5:
        body.append(f"{rng.choice(pool)} {rng.choice(['=', '!=', '<'])} {rng.choice([*pool, '1'])}")
    if rng.random() < 0.5:
        body.append("not " + atom(rng.choice([*lower]), {sort: [*pool, "_", "0"] for sort, pool in bound.items()}))
    rng.shuffle(body)
    return parse_rules(f"{atom(head, {sort: pool or ['0'] for sort, pool in bound.items()})} :- {', '.join(body)}")[0]


def random_facts(rng):
    def events(rows):
        return {row: event for row in rows if (event := rng.choice([0, -1, *[rng.getrandbits(WORLDS)] * 3]))}

    digits = {}
    for number, world in itertools.product(range(3), range(WORLDS)):
        row = (number, rng.randrange(3))
        digits[row] = digits.get(row, 0) | 1 << world
    edges = events(itertools.product(range(3), repeat=2))
    return Facts(3, {"red": events([(0,), (1,), (2,)])}, {"edge": edges}, {"digit": digits})


def in_world(table, world):
    return {row for row, event in table.items() if event >> world & 1}


def test_random_rules_agree_with_naive_evaluation_and_explanations_are_well_founded():
    explained = 0
    for seed in range(100):
        rng = random.Random(seed)
        strata, facts = random_rules(rng), random_facts(rng)
        rules = [rule for stratum in strata for rule in stratum]
        rng.shuffle(rules)
        heads = sorted({rule.head.predicate for rule in rules})
        derivation = derive(rules, facts)
        for world in range(WORLDS):
            tables = facts.concepts | facts.relations | facts.attributes
            base = {name: in_world(table, world) for name, table in tables.items()}
            expected = naive(strata, base | {"object": {(0,), (1,), (2,)}} | {head: set() for head in heads})
            for head in heads:
                assert in_world(derivation.table(head), world) == expected[head], (seed, head)
                assert 0 not in derivation.table(head).values()

        red, edge, digit = ({name: certain(*rows)} for name, rows in base.items())
        sure = derive(rules, Facts(3, red, edge, digit))

        def check(head, row, above, sure=sure, expected=expected, heads=heads):
            assert (head, row) not in above
            firing = sure.explain(head, row)
            values = {Variable(name): bound for name, bound in firing.bindings.items()}
            assert tuple(value(term, values) for term in firing.rule.head.terms) == row
            for literal in firing.body:
                assert holds(literal, {}, expected)
                if isinstance(literal, Atom) and not literal.negated and literal.predicate in heads:
                    check(literal.predicate, literal.terms, {*above, (head, row)})

        for head in heads:
            for row in expected[head]:
                check(head, row, set())
                explained += 1
    assert explained > 300


def diagrams(count):
    manager = BDDManager(1 << 20, 1 << 16, 1)
    manager.add_vars(count)
    return manager, [manager.var(count - 1 - number) for number in range(count)]


def test_corner_to_corner_in_a_grid_counts_the_right_worlds():
    pairs = [(a, b) for b in range(16) for a in (b - 4, b - 1) if a >= 0 and (b - a == 4 or b % 4)]
    manager, edges = diagrams(len(pairs))
    facts = Facts(16, {}, {"edge": dict(zip(pairs, edges, strict=True))}, {}, manager.true(), manager.false())
    text = "edge(X, Y) :- edge(Y, X). reached(0). reached(Y) :- reached(X), edge(X, Y)."
    assert derive(text, facts).table("reached")[15,].sat_count(24) == 3_329_245


def test_there_are_288_sudokus_of_four_by_four():
    manager, bits = diagrams(32)
    digits = {
        (cell, digit + 1): reduce(
            operator.and_, [bits[2 * cell + n] if digit >> n & 1 else ~bits[2 * cell + n] for n in (0, 1)]
        )
        for cell in range(16)
        for digit in range(4)
    }
    text = """
        peer(X, Y) :- object(X), object(Y), X < Y, X div 4 = Y div 4.
        peer(X, Y) :- object(X), object(Y), X < Y, X mod 4 = Y mod 4.
        peer(X, Y) :- object(X), object(Y), X < Y, X // 8 = Y // 8, X % 4 // 2 = Y % 4 // 2.
        clash :- digit(X, D), digit(Y, D), peer(X, Y).
        valid :- not clash.
    """
    facts = Facts(16, {}, {}, {"digit": digits}, manager.true(), manager.false())
    assert derive(text, facts, limit=10_000).table("valid")[()].sat_count(32) == 288


def test_transitive_closure_takes_work_in_proportion_to_its_size():
    facts = Facts(300, relations={"edge": certain(*((n, n + 1) for n in range(299)))})
    derivation = derive("path(X, Y) :- edge(X, Y). path(X, Z) :- edge(Y, Z), path(X, Y).", facts, limit=300_000)
    assert derivation.table("path") == certain(*itertools.combinations(range(300), 2))


def test_a_long_body_forgets_variables_as_it_goes():
    steps = [f"digit({n}, D{n})" for n in range(15)] + [f"S{n + 1} = S{n} + D{n}" for n in range(15)]
    random.Random(0).shuffle(steps)
    facts = Facts(15, attributes={"digit": certain(*itertools.product(range(15), range(10)))})
    derivation = derive(f"total(S15) :- S0 = 0, {', '.join(steps)}.", facts, limit=100_000)
    assert set(derivation.table("total")) == {(total,) for total in range(136)}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("p(X, R) :- width(X, W), R is 1 / W.", [(1, 10), (2, Fraction(1, 3))]),
        ("p(X) :- width(X, W), W + 0.2 = 0.3.", [(1,)]),
        ("p(X, W * 2 - 1) :- width(X, W), W >= 3.", [(2, 5)]),
        ("p(Y) :- object(X), Y = X + 1, not width(Y, 3).", [(1,)]),
        ("p(1). p(7).", [(1,)]),
        ("age(0, 35). age(1, 35). age(2, 9). p(X, Y) :- age(X, A), age(Y, A), X != Y.", [(0, 1), (1, 0)]),
        ("limit(2.5). p(X) :- limit(L), width(X, W), W > L.", [(2,)]),
        ("p(X, C) :- sign(X, C), C = light_blue.", [(0, "Light blue")]),
        ("p(X, N) :- sign(X, S), N = S * 2.", [(1, 8)]),
        ("p(X) :- sign(X, S), S > 1.", [(1,)]),
        ("p :- not width(_, 4).", [()]),
        ("p.", [()]),
    ],
)
def test_numbers_names_and_objects(text, rows):
    attributes = {"width": certain((0, 0), (1, 0.1), (2, 3)), "sign": certain((0, "Light blue"), (1, 4))}
    facts = Facts(3, attributes=attributes)
    rules = Rules(text, attributes={"width": None, "sign": ["Light blue", 4]})
    assert Derivation(rules, facts, lambda steps: None).table("p") == certain(*rows)


def test_only_the_strata_that_are_needed_are_evaluated():
    derivation = derive("n(0). n(N + 1) :- n(N). first(0).", Facts(2), limit=10_000)
    assert derivation.table("first") == certain((0,))
    for _ in range(2):
        with pytest.raises(BlicketError, match="too much work"):
            derivation.table("n")


def test_growing_numbers_and_huge_joins_are_stopped(monkeypatch):
    with pytest.raises(BlicketError, match="more than 100 digits"):
        derive("n(2). n(N * N) :- n(N).", Facts(1)).table("n")
    monkeypatch.setattr(datalog, "MAX_ROWS", 5000)
    with pytest.raises(BlicketError, match="more than 5,000 rows"):
        derive("p(A, B, C, D) :- object(A), object(B), object(C), object(D).", Facts(1000)).table("p")


def test_an_explanation_gives_the_rule_and_its_ground_body():
    facts = Facts(3, {"start": certain((0,))}, {"edge": certain((0, 1), (1, 2), (2, 1))})
    derivation = derive(f"{REACH} start(X) :- object(X), not edge(_, X), X > 5.", facts)
    firing = derivation.explain("reached", (1,))
    assert str(firing.rule) == "reached(Y) :- reached(X), edge(X, Y)."
    assert firing.bindings == {"Y": 1, "X": 0}
    assert [*map(str, firing.body)] == ["reached(0)", "edge(0, 1)"]
    assert derivation.explain("start", (0,)) is None
    assert derivation.explain("start", (1,)) is None
