"""Reading and checking rules."""

import pickle
import re

import pytest

from blicket.errors import BlicketError, UnknownWord, UnreadableText
from blicket.grammar.rules import Rules, parse_rules

ATTRIBUTES = {"color": ["red", "light blue"], "digit": range(10), "width": None}


def checked(text):
    return Rules(text, ["start", "Sea Bird"], ["edge", "left"], ATTRIBUTES)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("p(X) <- q(X) and !r(X)", "p(X) :- q(X), not r(X)."),
        ("\ufeff% one\r\np(X) :- # two\r\n  q(X), // three\r\n  \\+ r(X). % 4\r\n", "p(X) :- q(X), not r(X)."),
        (
            "p(X):-q(X),~r(X,_),not(s(X)),notable(X),android",
            "p(X) :- q(X), not r(X, _), not s(X), notable(X), android.",
        ),
        (
            "p(X) :- “light blue”(X), c(X, 'Wilson\\'s'), c(X, ‘a’).",
            'p(X) :- "light blue"(X), c(X, "Wilson\'s"), c(X, a).',
        ),
        ("p() :- A == 1, A \\= 2, A =< 3, A<-1, not A > 2.", "p :- A = 1, A != 2, A <= 3, A < -1, A <= 2."),
        ("p(S) :- S is (A+B)*-C - (1-0.250) mod 2.", "p(S) :- S = (A + B) * (0 - C) - (1 - 0.25) mod 2."),
        ("p(R) :- R = X % 2 + X // N.", "p(R) :- R = X mod 2 + X div N."),
        ("p(R) :- R = X % The rest", "p(R) :- R = X."),
        ('Größe(Ü, "not", "X", "a\\"b").', '"Größe"(Ü, "not", "X", "a\\"b").'),
    ],
)
def test_rules_are_read_as_people_type_them_and_read_back(typed, read):
    (rule,) = parse_rules(typed)
    assert str(rule) == read
    assert parse_rules(read) == (rule,) == pickle.loads(pickle.dumps((rule,)))


def test_heads_are_sorted_by_their_types_and_keep_the_given_spelling():
    rules = checked("""
        sea_bird(X) :- LightBlue(X).
        lightblue(X) :- light_blue(X), start(X).
        edge(X, Y) :- edge(Y, X).
        total(X, Y, S) :- digit(X, A), digit(Y, B), S = A + B.
        ten(X, Y) :- total(X, Y, 10), edge(X, Y).
        hue(X, C) :- color(X, C).
        goal(15).
        limit(100).
        done :- limit(L), width(_, W), W > L.
    """)
    assert rules.concepts == ("Sea Bird", "lightblue", "goal")
    assert (rules.relations, rules.propositions) == (("edge", "ten"), ("done",))
    assert rules.reads("sea bird") == ({"Sea Bird", "light blue", "start"}, set(), set())
    assert rules.reads("ten") == (set(), {"edge"}, {"digit"})
    assert [rule.line for rule in rules.rules] == [*range(2, 11)]


def test_rules_are_equal_by_content():
    one, other = checked("p(X) :- start(X)."), checked("% again\np(X) <- start(X)")
    assert len({one, other, pickle.loads(pickle.dumps(one))}) == 1
    assert one != checked("p(X) :- red(X).")
    assert not checked("% nothing")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("p(X) :- not red(X).", "unsafe: no positive condition gives X a value. If it is any object, add object(X)"),
        ("p(X) :- red(X), not edge(X, Y).", "gives Y a value"),
        ("p(X) :- red(X), A = B + 1, B = A - 1.", "gives A a value"),
        ("p(_) :- red(X).", "unsafe"),
        ("p(X) :- red(X), not p(X).", 'not stratified: "p" depends on the negation of itself'),
        ("p(X) :- red(X), not q(X).\nq(X) :- p(X).", 'negation of "q", which depends on "p"'),
        ("p(X) :- digit(X, D), red(D).", 'D is a number, but place 1 of "red" needs an object'),
        ("p(X) :- color(X, C), C > 1.", 'C is a name, but ">" needs'),
        ("p(X) :- color(X, C), D = C + 1.", "C is a name, but arithmetic needs"),
        ("p(X) :- width(X, W), X > W.", "W is a number, but comparing it with X needs an object"),
        ("p(x) :- red(x).", "A variable begins with a capital letter"),
        ("p(X) :- edge(X).", '"edge" has 2 places, not 1'),
        ("ok(X, Y) :- edge(X, Y).", '"ok" has 1 place, not 2'),
        ("red(X) :- start(X).", '"red" is a value of "color"'),
        ("color(X, red) :- start(X).", '"color" is an attribute'),
        ("object(3).", "built in"),
        ("p(X) :- color(X, C), C != rde.", '"rde" is no value of "color". The nearest known words are "red"'),
        ("p(X) :- red(X); start(X).", "write two rules"),
        ('p("\x1b[0m").', "unprintable"),
        ("p(X) :- red(X", "Cannot read"),
        ('p(X) :- ""(X).', "needs a name"),
        (f"p({'1, ' * 20}1).", "at most 20 places"),
        (f"p :- {'ok(0), ' * 100}ok(0).", "at most 100 conditions"),
        (f"p({'1 + ' * 5000}1).", "nested at most 50"),
        (f"p({'9' * 5000}).", "at most 100 digits"),
        ("p. " * 5000, "at most 5,000 rules"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_rule_is_refused_at_its_line(text, problem):
    with pytest.raises(UnreadableText, match=re.escape(problem)) as caught:
        checked(f"ok(0).\n{text}")
    assert str(caught.value).startswith("Line 2: ")


def test_an_unknown_word_gets_the_nearest_spelling():
    with pytest.raises(UnknownWord, match=r"p\(X\) :- egde\(X, X\)") as caught:
        checked("p(X) :- egde(X, X).")
    assert (caught.value.word, caught.value.nearest) == ("egde", ("edge",))


def test_a_missing_full_stop_is_named():
    with pytest.raises(UnreadableText, match="full stop"):
        parse_rules("p(X) :- red(X)\nq(X) :- p(X)")


@pytest.mark.parametrize("given", [None, 3, b"p.", ["p."], " " * 200_001], ids=lambda given: repr(given)[:9])
def test_what_is_no_text_of_rules_is_refused(given):
    with pytest.raises(BlicketError):
        checked(given)


def test_a_long_chain_of_rules_needs_no_recursion():
    rules = checked("p0(X) :- red(X)." + "".join(f"p{n + 1}(X) :- p{n}(X)." for n in range(1500)))
    assert rules.reads("p1500").concepts == {"red"}
