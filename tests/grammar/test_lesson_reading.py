"""Lessons as people type them: each is read as it was meant, or refused."""

import re
from functools import cache
from pathlib import Path

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from blicket import BlicketError, Reasoner
from blicket.errors import attempt
from blicket.grammar import open_words
from blicket.grammar.names import fold
from blicket.grammar.programs import steps
from blicket.grammar.statements import Defines, KindOf, Link, Relates, Shows, Synonym, ValueOf
from blicket.reasoning.parsing import Parser

TYPED = Path(__file__).with_name("typed_lessons.txt")


@cache
def reasoner_of(model):
    reasoner = Reasoner.open(":memory:", model)
    reasoner.teach("A zib is a kind of gift. A toma is a kind of bird.")
    return reasoner


def read(text, model="photos", pictured=True, parser="auto"):
    """The statements, and the notes on them."""
    state = reasoner_of(model)._state
    with state.knowledge.transaction():
        statements, reading = Parser(parser, None).lesson(text, state.vocabulary(), pictured)
    return statements, reading.notes


def words_of(program):
    return " ".join(sorted(step.word for step in steps(program) if step.word))


def short(statement):
    """The notation of typed_lessons.txt. A program is given by its words, in alphabetical order."""
    match statement:
        case Shows(name, referent, holds):
            return f"{'+' if holds else '-'}{name} @ {words_of(referent)}".removesuffix(" @ ")
        case Relates(relation, subject, anchor, True):
            return f"{words_of(subject)} {relation} {words_of(anchor)}"
        case Link(part, "meronym", whole, holds):
            return f"{whole} {'has' if holds else 'lacks'} {part}"
        case Defines(name, objects):
            return f"{name} := {words_of(objects)}"
        case KindOf(name, other) | ValueOf(name, other) | Synonym(name, other):
            return f"{name} { {KindOf: '<', ValueOf: ':', Synonym: '='}[type(statement)] } {other}"
    return str(statement)


def meaning(text, model="photos", pictured=True, parser="auto"):
    try:
        return "; ".join(map(short, read(text, model, pictured, parser)[0]))
    except BlicketError:
        return "refused"


def typed_lessons():
    model = ""
    for line in TYPED.read_text("utf-8").splitlines():
        if line.startswith("["):
            model = line.strip("[]")
        elif " => " in line and not line.startswith("#"):
            text, meant = line.split(" => ")
            pictured = meant[0] in "+-" or meant.endswith("+") or " riding " in meant
            yield text.replace("\\n", "\n"), model, pictured, meant.removesuffix(" +")


def test_typed_lessons():
    lessons = [*typed_lessons()]
    assert len(lessons) > 400
    outcomes = [(text, meaning(text, model, pictured), meant) for text, model, pictured, meant in lessons]
    assert [(text, found, meant) for text, found, meant in outcomes if found != meant] == []


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("This is a metal cube.", "+metal; +cube"),
        ("This is a wug and a dax.", "+wug; +dax"),
        ("Sorry, a wug is a kind of cube.", "wug < cube"),
        ("This is a wug again.", "+wug"),
        ("These are two wugs.", "+wug"),
        ("A small red cube is called a blicket.", "blicket := cube red small"),
        ("Wugs typically are cubes.", "refused"),
        ("Only wugs are cubes.", "refused"),
        ("Riding means sitting on.", "refused"),
    ],
)
def test_the_networks_readings_pass_the_same_checks(text, meant):
    assert meaning(text, "tabletop", parser="neural") == meant


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("This is a red car.", '"red car" was read as the words "red" and "car". For one name, put it in quotes.'),
        ("This is a blue jay.", '"blue jay" was read as one name.'),
        ("OK so, by the way, these are two wugs again", 'Left out: "OK so", "by the way", "two", "again".'),
        ("A wug is a kind of small bird.", '"small" was left out: a hypernym is one word.'),
        ("A wug has two legs.", '"two" was left out: parts are not counted.'),
        ("a green wug", '"green wug" was read as the words "green" and "wug". For one name, put it in quotes.'),
        ("I took this yesterday, it's a moorhen", 'Left out: "I took this yesterday".'),
        ("This is a very wug.", 'Left out: "very".'),
    ],
)
def test_the_result_says_how_it_was_read(text, note):
    assert read(text)[1] == (note,)


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("Birds typically have crests.", "typically", "an adverb"),
        ("Usually, birds have crests.", "Usually", "an adverb"),
        ("Only birds have crests.", "Only", "no exceptions"),
        ("Birds may have crests.", "may", "Only what is certain"),
        ("John says wugs are birds.", "says", "a verb"),
        ("Riding means sitting on.", "on.", "A relation is not defined in words"),
        ("Red cars are a kind of toy.", "Red", "a description"),
        ("ok, that's not a red car", "red", "which of these words is denied"),
    ],
)
def test_a_refusal_names_its_cause(text, place, cause):
    with pytest.raises(BlicketError, match=cause) as refusal:
        read(text)
    assert refusal.value.position == text.index(place)


def test_a_passive_teaches_the_active_relation():
    assert meaning("The dog is being nuzzled by the horse.") == "horse nuzzling dog"


def test_the_names_of_species_and_classes_stay_whole(data):
    species = [line.split(".")[1].replace("_", " ") for line in (data / "cub/classes.txt").read_text().splitlines()]
    classes = {folder.name for folder in data.glob("domains/*/*/")} - {"orange", "buildings", "shoes", "satsumas"}
    for name in [*species[::5], *map(str.lower, species), *sorted(classes)]:
        assert fold(meaning(f"This is a {name}.", parser="grammar")).removesuffix("s") == fold(f"+{name}").removesuffix(
            "s"
        )


LESSONS = [
    "this is a wug",
    "these are wugs",
    "this is not a zib , it is a wug",
    "the red cube is a wug",
    "a wug is a kind of bird",
    "wugs and daxes are birds",
    "wugs have tails",
    "a wug is a small red cube",
    "wug is a synonym of zib",
    "there is no zib",
]
COMMON = [line.split("\t")[0] for line in open_words._lines() if re.match(r"[a-z]{4,}\t[a-z]*c", line)]
ADVERBS = [word for word in COMMON if open_words.entry(word).parts_of_speech == ["adverb"]]
HEDGES = ["only", "almost", "most", "some", "never", "might", "can", "two", "again", "very", "likely", "perhaps"]


@settings(max_examples=60)
@given(
    st.sampled_from(LESSONS),
    st.integers(0, 10),
    st.sampled_from(COMMON) | st.sampled_from(ADVERBS) | st.sampled_from(HEDGES),
    st.sampled_from(["photos", "tabletop"]),
)
@example("wugs have tails", 1, "typically", "photos")
def test_no_word_is_dropped_or_taken_into_a_name_in_silence(lesson, place, word, model):
    words = lesson.split()
    words.insert(place % (len(words) + 1), word)
    assume(words[:2] != ["the", "only"])
    outcome = attempt(read, " ".join(words), model, False, "grammar")
    if isinstance(outcome, BlicketError):
        return
    statements, notes = outcome
    said = " ".join([*map(str, statements), *notes])
    state = reasoner_of(model)._state
    with state.knowledge.transaction():
        stored = [found.name for found in state.vocabulary().matches(word)]
    assert any(form in said for form in (word, open_words.singular(word), *stored)) or (
        word in HEDGES and statements != read(lesson, model, False, "grammar")[0]  # "never" denies, "two" counts
    )
    if word in ADVERBS:
        assert word not in re.findall(r"\w+", " ".join(map(str, statements)))
