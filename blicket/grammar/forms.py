"""Forms: a sentence's logical form, as a typed tree over its tokens. Both parsers produce them.

A form stays close to the wording ("the cube on the left"), so a parser need not learn how that becomes a program.
meanings.py and lessons.py do the translating.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from blicket.grammar.tokens import Token


class Kind(Enum):
    QUESTION = auto()
    REFERENT = auto()  # a phrase with its determiner
    PHRASE = auto()
    PROPERTY = auto()
    ATTRIBUTES = auto()
    AMOUNT = auto()
    TERM = auto()
    LESSON = auto()
    STATEMENT = auto()
    NAMES = auto()
    NAME = auto()


QUESTION, REFERENT, PHRASE, PROPERTY, ATTRIBUTES, AMOUNT, TERM, LESSON, STATEMENT, NAMES, NAME = Kind


class Frame(NamedTuple):
    """A form's signature: its own `kind`, the kinds of its parts (`slots`), and the token kinds that it `holds`."""

    kind: Kind
    slots: tuple[Kind, ...] = ()
    holds: tuple[str, ...] = ()
    repeats: Kind | None = None
    """The kind of its parts, if it has any number of them."""


CONCEPT = ("NOUN", "PLURAL", "ADJECTIVE")
ATTRIBUTE = ("ATTRIBUTE", "SHAPE")
RELATION, NUMBER = ("RELATION",), ("NUMBER",)


def _each(names: str, frame: Frame) -> dict[str, Frame]:
    return dict.fromkeys(names.split(), frame)


FRAMES = {
    **_each("given among", Frame(QUESTION, (PHRASE, QUESTION))),
    "without": Frame(QUESTION, (REFERENT, QUESTION)),
    **_each("exist listing commonest_kind rarest_kind", Frame(QUESTION, (PHRASE,))),
    "none": Frame(QUESTION, (PHRASE,), ("no", "none")),
    **_each("exist_both difference more fewer as_many more_of fewer_of", Frame(QUESTION, (PHRASE, PHRASE))),
    **_each("exist_without no_fewer no_more", Frame(QUESTION, (PHRASE, PHRASE))),
    "verify": Frame(QUESTION, (REFERENT, PHRASE)),
    "choose": Frame(QUESTION, (REFERENT, PHRASE, PHRASE)),
    "choose_side": Frame(QUESTION, (REFERENT, PROPERTY), RELATION),
    "choose_one": Frame(QUESTION, (PHRASE, REFERENT, REFERENT)),
    "choose_anchor": Frame(QUESTION, (REFERENT, REFERENT, REFERENT)),
    "offered": Frame(QUESTION, (QUESTION, PHRASE, PHRASE)),
    "differs": Frame(QUESTION, (REFERENT, ATTRIBUTES, REFERENT)),
    "same": Frame(QUESTION, (REFERENT, ATTRIBUTES, REFERENT)),
    "same_of": Frame(QUESTION, (ATTRIBUTES, REFERENT, ATTRIBUTES, REFERENT)),
    **_each("uniform varied", Frame(QUESTION, (REFERENT, ATTRIBUTES))),
    "count": Frame(QUESTION, (AMOUNT,)),
    **_each("at_least at_most more_than fewer_than exactly", Frame(QUESTION, (AMOUNT,), NUMBER)),
    "query": Frame(QUESTION, (REFERENT,), ATTRIBUTE),
    **_each("material identify where which_side which_kind", Frame(QUESTION, (REFERENT,))),
    "fronted": Frame(QUESTION, (PHRASE, REFERENT), RELATION),
    "side_of_it": Frame(QUESTION, (REFERENT, REFERENT)),
    "how": Frame(QUESTION, (REFERENT,), ("ADJECTIVE",)),
    "classify": Frame(QUESTION, (REFERENT,), CONCEPT),
    **_each("commonest rarest repeated", Frame(QUESTION, (PHRASE,), ATTRIBUTE)),
    **_each("synonym hypernym hyponym meronym holonym same_kind", Frame(QUESTION, (TERM, TERM))),
    "hyponyms": Frame(QUESTION, (TERM,)),
    "term": Frame(TERM, (), CONCEPT + ATTRIBUTE),
    **_each("objects kinds_of", Frame(AMOUNT, (PHRASE,))),
    "values": Frame(AMOUNT, (PHRASE,), ATTRIBUTE),
    "attribute": Frame(ATTRIBUTES, (), ATTRIBUTE),
    "attribute_and": Frame(ATTRIBUTES, (ATTRIBUTES,), ATTRIBUTE),
    **_each("the some bare every most half", Frame(REFERENT, (PHRASE,))),
    **_each("at_least_of at_most_of more_than_of fewer_than_of exactly_of", Frame(REFERENT, (PHRASE,), NUMBER)),
    "none_of": Frame(REFERENT, (PHRASE,)),
    **_each("it others", Frame(REFERENT)),
    "pair": Frame(REFERENT, (REFERENT, REFERENT)),
    "phrase": Frame(PHRASE, repeats=PROPERTY),
    "word": Frame(PROPERTY, (), (*CONCEPT, "SHAPE", "thing", "things", "UNKNOWN")),
    **_each("other sole middle closest furthest owner_it he she", Frame(PROPERTY)),
    "owner_noun": Frame(PROPERTY, (), ("OWNER",)),
    "aspect": Frame(PROPERTY, (), ("ATTRIBUTE",)),
    "number": Frame(PROPERTY, (), NUMBER),
    **_each("side extreme remotest", Frame(PROPERTY, (), RELATION)),
    "rank": Frame(PROPERTY, (PROPERTY,), ("ORDINAL",)),
    "negated": Frame(PROPERTY, (PHRASE,), ("not", "non", "neither", "no")),
    "being": Frame(PROPERTY, (PHRASE,)),
    **_each("joined either", Frame(PROPERTY, (PHRASE, PHRASE))),
    **_each("placed directly inverse", Frame(PROPERTY, (REFERENT,), RELATION)),
    **_each("between nearest farthest member", Frame(PROPERTY, (REFERENT,))),
    **_each("alike unlike", Frame(PROPERTY, (ATTRIBUTES, REFERENT))),
    "lesson": Frame(LESSON, repeats=STATEMENT),
    **_each("this_is these_are it_is_a_kind it_is_a it_is", Frame(STATEMENT, (NAME,))),
    **_each("this_is_not it_is_not absent", Frame(STATEMENT, (NAME,))),
    **_each("described described_not", Frame(STATEMENT, (PHRASE, NAME))),
    "relates": Frame(STATEMENT, (PHRASE, NAME, PHRASE), ("not",)),
    **_each("kinds members", Frame(STATEMENT, (NAMES, NAME))),
    **_each("same_property synonyms", Frame(STATEMENT, (NAMES,))),
    **_each("synonym_of hypernym_of", Frame(STATEMENT, (NAMES, NAMES))),
    "means": Frame(STATEMENT, (NAME, NAME)),
    **_each("have parts_of", Frame(STATEMENT, (NAMES, NAMES), ("no", "not"))),
    "it_has": Frame(STATEMENT, (NAMES,), ("no", "not")),
    **_each("defines defines_plural", Frame(STATEMENT, (NAME, PHRASE))),
    "names": Frame(NAMES, repeats=NAME),
    "name": Frame(NAME, (), (*CONCEPT, *ATTRIBUTE, "UNKNOWN")),
}


class Form(NamedTuple):
    """A node of the tree. `name` is a key of FRAMES, and `held` is the token that the node stands for, if any."""

    name: str
    held: Token | None = None
    parts: tuple[Form, ...] = ()

    @property
    def token(self) -> Token:
        assert self.held, f"{self.name} holds no token"
        return self.held

    def walk(self) -> Iterator[Form]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def __str__(self) -> str:
        inside = ([self.held.text] if self.held else []) + [str(part) for part in self.parts]
        return f"{self.name}({', '.join(inside)})" if inside else self.name


DEFAULT_PARTS = {PHRASE: Form("phrase"), REFERENT: Form("others")}


def build(name: str, tokens: Sequence[Token], parts: Sequence[Form]) -> Form:
    """Make a form from parts in any order, with defaults for missing ones. Nested phrases are flattened."""
    frame = FRAMES[name]
    held = next((token for token in tokens if token.kind in frame.holds), None)
    if frame.repeats:
        return Form(name, held, tuple(one for part in parts for one in (part.parts if part.name == name else [part])))
    by_kind = {kind: iter([part for part in parts if FRAMES[part.name].kind is kind]) for kind in frame.slots}
    return Form(name, held, tuple(next(by_kind[kind], None) or DEFAULT_PARTS[kind] for kind in frame.slots))
