"""Lessons and questions that were written without sight of the grammar: none may be misread, and few refused."""

import tomllib
from pathlib import Path

import pytest

from blicket import BlicketError, Program, Reasoner
from blicket.errors import attempt
from blicket.grammar import open_words
from blicket.grammar.names import fold
from blicket.grammar.operations import Logic, Type
from blicket.grammar.statements import Absent, Defines, KindOf, Link, Relates, Shows, Synonym, ValueOf
from blicket.reasoning.word_questions import is_about_words

SENTENCES = tomllib.loads(Path(__file__).with_name("typed_sentences.toml").read_text("utf-8"))
SAME_OPERATION = {"Relate": "RelateAny", "Side": "Half", "Shared": "Query"}
CONVERSES = {"supporting": "on", "containing": "in", "worn": "wearing", "held": "holding"}
SAME_WORD = {"carrying": "holding", "carrying reversed": "held", "atop": "on", "lying down": "lying"}


class Meanings:
    """Brings programs and statements to a normal form, in which those that mean the same are equal."""

    def __init__(self, vocabulary):
        self.vocabulary = vocabulary

    def word(self, name):
        if (name := SAME_WORD.get(name, name)) in CONVERSES:
            return f"{CONVERSES[name]} reversed"
        resolved = attempt(self.vocabulary.resolve, name)
        return fold(open_words.singular(name if isinstance(resolved, BlicketError) else resolved))

    def program(self, program):
        """A set is the set of its conditions."""
        name, inputs = program.operation, [*map(self.program, program.inputs)]
        word = program.word and self.word(program.word)
        if name in ("Unique", "Any", "Some"):
            return inputs[0]
        if name == "Scene" or (name, word) == ("Extreme", "prominent"):
            return frozenset(*inputs)
        if name in ("Filter", "Classify"):
            conditions = inputs[0] | {word}
            return conditions if name == "Filter" else ("Identify", None, conditions)
        if name == "Exclude":
            return inputs[0] | {("Not", inputs[1] - inputs[0])}
        if name == "Nearest":
            return inputs[0] | {("RelateAny", "near", inputs[1])}
        if name in ("Half", "Extreme", "Side"):
            return inputs[0] | {("At", word)}
        if program.traits.logic is Logic.AND and program.type is Type.OBJECTS:
            return inputs[0] | inputs[1]
        form = (SAME_OPERATION.get(name, name), None if name == "Option" else word, *inputs)
        return frozenset([form]) if program.type is Type.OBJECTS else form

    def labelled(self, line):
        head, *programs = line.split(" @ ")
        kind, names = head.split(" ", 1)
        words = [*map(self.word, names.split(" | "))]
        sets = [self.program(Program.parse(text)) for text in programs] or [frozenset()] * (kind in ("shows", "denies"))
        return kind, *(sorted(words) if kind == "synonym" else words), *sets

    def stated(self, statement):
        match statement:
            case Absent(name) | Shows(name):
                return "shows" if statement.holds else "denies", self.word(name), self.program(statement.referent)
            case Relates(relation, subject, anchor):
                return "relates", self.word(relation), self.program(subject), self.program(anchor)
            case KindOf(name, other) | ValueOf(name, other):
                return "kind" if isinstance(statement, KindOf) else "value", self.word(name), self.word(other)
            case Synonym(name, other):
                return "synonym", *sorted([self.word(name), self.word(other)])
            case Link(part, _, whole, holds):
                return "has" if holds else "lacks", self.word(whole), self.word(part)
            case Defines(name, objects):
                return "defines", self.word(name), self.program(objects)
        return statement


def outcome(state, kind, entry):
    """ "right", "refused", or else what the sentence was read as."""
    meanings = Meanings(vocabulary := state.vocabulary())
    accepted = [means for means in (entry["means"], *entry.get("also", ())) if means and means != "?"]
    if kind == "lesson":
        read = attempt(state.parser.lesson, entry["said"], vocabulary, entry["picture"])
    else:
        (read,) = state.parser.questions([(entry["said"], vocabulary, entry["picture"])])
    lacks_picture = kind == "question" and not (entry["picture"] or isinstance(read, BlicketError))
    if isinstance(read, BlicketError) or (lacks_picture and not is_about_words(read.program)):
        return "refused" if entry["means"] else "right"
    if kind == "lesson":
        wanted = [{*map(meanings.labelled, means)} for means in accepted]
        return "right" if {*map(meanings.stated, read[0])} in wanted else "; ".join(read[1].statements)
    wanted = [meanings.program(Program.parse(means)) for means in accepted]
    return "right" if meanings.program(read.program) in wanted else str(read.program)


def outcomes(kind):
    with Reasoner.open(":memory:") as reasoner:
        reasoner.teach("Wug and dax are kinds of bird. A fep is a kind of tool.")
        with reasoner._state.knowledge.transaction():
            return {entry["said"]: outcome(reasoner._state, kind, entry) for entry in SENTENCES[kind]}


@pytest.mark.parametrize("kind", SENTENCES)
def test_none_is_misread_and_few_are_refused(kind):
    read = outcomes(kind)
    assert {said: result for said, result in read.items() if result not in ("right", "refused")} == {}
    assert [*read.values()].count("refused") < 0.15 * len(read)
