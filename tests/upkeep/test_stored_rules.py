"""Rules in a knowledge base: storing them, and every change that they must survive."""

import sqlite3
from contextlib import closing

import pytest

import blicket
from blicket import BlicketError, Scene

RULES = [
    "gem(X) :- color(X, red), metal(X), not blicket(X).",
    "guarding(X, Y) :- gem(Y), near(X, Y), same_shape(X, Y).",
    "twice(X, S) :- width(X, W), S = 2 * W.",
    "vast(X) :- twice(X, S), S > 100.",
]


def opened(path=":memory:"):
    return blicket.Reasoner.open(path, "tabletop")


def listed(reasoner):
    return [*map(str, reasoner.rules())]


@pytest.fixture
def ruled(kb):
    with opened(kb) as reasoner:
        reasoner.teach("A blicket is a small cube.")
        reasoner.add_rules("\n".join(RULES))
        yield reasoner
        assert reasoner.check() == []


def test_rules_are_listed_and_their_heads_are_words(ruled):
    assert listed(ruled) == RULES
    assert [concept.name for concept in ruled.concepts() if concept.derived] == ["gem", "vast"]
    assert str(ruled.parse("Is there a cube guarding a gem?").program) == (
        "Exist(Filter(RelateAny(Filter(Scene(), gem), guarding), cube))"
    )
    ruled.teach("A sentry is a vast thing guarding a gem. A gem is a kind of treasure.")


def test_relations_are_read_as_in_questions_and_a_head_goes_before_its_name_alone():
    with blicket.Reasoner.open(":memory:", "photos") as reasoner:
        reasoner.add_rules("chases(X, Y) :- left_of(X, Y), next_to(X, Y). connected(X, Y) :- touching(X, Y).")
        assert listed(reasoner)[0] == "chases(X, Y) :- left(X, Y), near(X, Y)."
        assert ", chases)" in str(reasoner.parse("Is there a dog chasing a cat?").program)
        assert '"connected reversed"' in str(reasoner.parse("What is the cup connected to?").program)


def test_a_lesson_tells_what_was_stored_and_is_one_change(ruled):
    lesson = ruled.teach("gem(X) :- Balls(X), cyan(X). shiny_thing(X) <- shiny(X)")
    assert lesson.new_words == ("shiny thing",)
    assert lesson.facts == (
        'the concept "gem" has 2 rules, 1 of them from before',
        'the concept "shiny thing" has 1 rule',
    )
    assert listed(ruled)[4:] == ["gem(X) :- sphere(X), cyan(X).", "shiny_thing(X) :- metal(X)."]
    assert "still holds" in ruled.add_rules("left(X, Z) :- left(X, Y), left(Y, Z).").facts[0]
    events = ruled.history()
    assert "known already" in ruled.add_rules(RULES[0]).facts[0]
    assert ruled.history() == events
    ruled.undo()
    ruled.undo()
    assert listed(ruled) == RULES
    assert not ruled.concepts("shiny thing")


def test_replacing_drops_the_earlier_rules_of_the_heads(ruled):
    ruled.add_rules("twice(X, S) :- height(X, H), S = H + H.", replace=True)
    assert listed(ruled) == [*RULES[:2], RULES[3], "twice(X, S) :- height(X, H), S = H + H."]
    ruled.undo()
    assert listed(ruled) == RULES


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda r: r.add_rules("ok(X) :- red(X).\np(X) :- cueb(X)."), 'Line 2: Unknown word "cueb".* are "cube"'),
        (lambda r: r.add_rules("p(X) :- color(X, rde)."), '"rde" is no value'),
        (lambda r: r.add_rules("p(X) :- color(X, C), C > 1."), "C is a name"),
        (lambda r: r.add_rules("p(X) :- twice(X, S), red(S)."), "W is a number, but it is used as an object"),
        (lambda r: r.add_rules("p(X) :- left(X)."), '"left" has 2 places, not 1'),
        (lambda r: r.add_rules("gem(X) :- cube(X), not guarding(X, _)."), "not stratified"),
        (lambda r: r.add_rules("red(X) :- cube(X)."), 'a value of "color"'),
        (lambda r: r.add_rules("color(X, red) :- cube(X)."), "attribute"),
        (lambda r: r.add_rules("blicket(X) :- cube(X)."), "definition"),
        (lambda r: r.add_rules("thing(X) :- cube(X)."), "another name"),
        (lambda r: r.add_rules("% nothing"), "no rule"),
        (lambda r: r.add_rules(RULES[0], "picture.png"), "scene of facts"),
        (lambda r: r.teach(RULES[0], "picture.png"), "takes none"),
        (lambda r: r.teach("A gem is a red cube."), "definition"),
        (lambda r: r.teach("Gem is a color."), 'a value of "color"'),
        (lambda r: r.teach("A blicket is a small gem."), "not stratified"),
        (lambda r: r.forget("gem"), 'used by the rules for "guarding"'),
        (lambda r: r.forget("blicket"), 'used by the rules for "gem"'),
        (lambda r: r.forget("red"), 'used by the rules for "gem"'),
        (lambda r: r.forget("shape"), 'used by the rules for "guarding"'),
        (lambda r: r.forget("twice"), 'used by the rules for "vast"'),
        (lambda r: r.forget_fact(RULES[2]), 'used by the rules for "vast"'),
        (lambda r: r.forget_fact("gem(X) :- red(X)."), "No such rule"),
        (lambda r: r.rename("gem", "twice"), "another word"),
        (lambda r: r.rename("guarding", "left"), "another word"),
    ],
)
def test_what_would_break_the_rules_is_refused_and_changes_nothing(ruled, change, problem):
    before = ruled.history(), ruled.concepts()
    with pytest.raises(BlicketError, match=problem):
        change(ruled)
    assert (ruled.history(), ruled.concepts()) == before
    assert listed(ruled) == RULES


def test_forgetting_a_head_drops_its_rules_until_that_is_undone(ruled):
    ruled.teach("A sentry is a thing guarding a cube.")
    with pytest.raises(BlicketError, match='definition of "sentry"'):
        ruled.forget("guarding")
    for name in ("sentry", "guarding", "gem", "vast", "twice"):
        assert ruled.forget(name) == name
    assert listed(ruled) == []
    with pytest.raises(BlicketError, match="Unknown word"):
        ruled.parse("Is there a gem?")
    for _ in range(4):
        ruled.undo()
    assert listed(ruled) == RULES


def test_heads_that_need_each_other_are_forgotten_by_their_rules(ruled):
    text = "even(0). even(Y) :- odd(X), left(X, Y). odd(Y) :- even(X), left(X, Y)."
    ruled.add_rules(text)
    with pytest.raises(BlicketError, match="--fact"):
        ruled.forget("odd")
    assert len(ruled.forget_fact(text)) == 3
    assert listed(ruled) == RULES


def test_rules_follow_renaming_and_synonyms(ruled):
    names = {"gem": "fine stone", "red": "crimson", "shape": "form", "guarding": "watching", "twice": "double"}
    for old, new in names.items():
        ruled.rename(old, new)
    expected = "\n".join(RULES)
    for old, new in names.items():
        expected = expected.replace(old, new.replace(" ", "_"))
    assert listed(ruled) == expected.splitlines()
    assert "known already" in ruled.add_rules(expected).facts[0]
    ruled.teach("Vast is a synonym of fine stone.")
    assert len([concept for concept in ruled.concepts() if concept.derived]) == 1
    ruled.forget_fact("Vast is a synonym of fine stone.")
    assert listed(ruled) == expected.splitlines()


def test_a_scene_of_facts_lends_its_words(ruled):
    text = "reached(X) :- start(X). reached(Y) :- reached(X), edge(X, Y), terrain(Y, grass)."
    with pytest.raises(BlicketError, match='Unknown word "start"'):
        ruled.add_rules(text)
    scene = Scene.from_facts([["start"], {"terrain": "grass"}], [(0, "edge", 1)])
    assert ruled.add_rules(text, scene).new_words == ("reached",)
    ruled.add_rules("edge(X, Y) :- edge(Y, X).")


def test_a_merge_takes_their_rules_once_and_ours_stand(ruled, kb):
    with opened() as ours:
        assert ours.merge(kb).added["rules"] == 4
        assert sorted(listed(ours)) == sorted(RULES)
        assert ours.merge(kb).added == {}
        ours.forget("guarding")
        ours.add_rules("vast(X) :- large(X).", replace=True)
        ruled.add_rules("watched(X) :- guarding(_, X). gem(X) :- cyan(X).")
        report = ours.merge(kb)
        assert report.added["rules"] == 1
        assert [conflict.split('"')[1] for conflict in sorted(report.conflicts)] == ["guarding", "vast", "watched"]
        assert {rule.head.predicate for rule in ours.rules()} == {"gem", "twice", "vast"}
        assert ours.check() == []


@pytest.mark.parametrize("suffix", ["ttl", "jsonld", "rdf"])
def test_an_export_carries_the_rules(ruled, tmp_path, suffix):
    ruled.export(file := tmp_path / f"words.{suffix}")
    assert not ruled.import_ontology(file).left_out
    assert listed(ruled) == RULES
    with opened(tmp_path / "other.kb") as other, opened() as third:
        assert not other.import_ontology(file).left_out
        third.merge(tmp_path / "other.kb")
        assert sorted(listed(other)) == sorted(listed(third)) == sorted(RULES)
        with pytest.raises(BlicketError, match="imported"):
            other.forget("guarding")
        other.add_rules("tiny_one(X) :- twice(X, S), S < 9.")
        with pytest.raises(BlicketError, match='"tiny one"'):
            other.forget_import(file)
        other.add_rules("tiny_one(X) :- small(X), gem(X).", replace=True)
        other.forget_import(file)
        assert listed(other) == ["tiny_one(X) :- small(X), gem(X)."]
        assert other.check() == third.check() == []


def test_a_backup_a_query_and_another_model_keep_the_rules(ruled, tmp_path):
    assert len(ruled.sparql("SELECT ?rule { blicket:rules blicket:rule ?rule }")) == 4
    ruled.erase()
    ruled.backup(tmp_path / "copy.kb")
    with blicket.Reasoner.open(tmp_path / "copy.kb") as copy:
        copy.relearn("birds")
        assert listed(copy) == RULES
        assert copy.check() == []


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE rule SET text = 'p(' WHERE rowid = 1", "cannot be read"),
        ("UPDATE rule SET text = 'p(X) :- q(X).' WHERE rowid = 1", "cannot be read"),
        ("UPDATE rule SET text = replace(text, 'urn:uuid', 'urn:lost')", "unknown urn:lost"),
        ("DELETE FROM rule WHERE rowid = 3", '"twice", for which there is no rule'),
    ],
)
def test_check_finds_damaged_rules(ruled, tmp_path, damage, problem):
    ruled.backup(file := tmp_path / "copy.kb")
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(damage)
    with blicket.Reasoner.open(file) as copy:
        assert problem in copy.check()[0]
