"""What it says of a picture that it is a right or a wrong result of a search."""

from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from blicket.grammar.open_words import is_caption
from blicket.grammar.operations import Logic
from blicket.grammar.programs import PROMINENT, SCENE, Program
from blicket.ontology.definitions import Meaning, expand, meanings
from blicket.ontology.knowledge import KnowledgeBase

NARROWING = (Logic.FILTER, Logic.IDENTITY, Logic.AND_NOT)  # their members are members of their first input


class SearchedSet(NamedTuple):
    """A set that a search asks for, and a word that each of its members is."""

    objects: Program
    word: str

    @property
    def others(self) -> Program:
        """The objects that fit all else. Where the set is empty, none of them is that word."""
        return _without(self.objects, self.word)


class Marking(NamedTuple):
    sought: list[SearchedSet]
    is_plain: bool
    """Whether it asks only if any of the words is there, so that a wrong result holds none of them."""

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word for _, word in self.sought))

    @staticmethod
    def of(knowledge: KnowledgeBase, question: Program) -> "Marking":
        """Call it within a transaction. Captions, functions and rules are not learned from pictures."""
        question = expand(question, _definitions(knowledge))
        computed = {*map(knowledge.name, knowledge.derived())}
        options = [*_options(question)]
        is_plain = all(_is_one_word(option) for option in options)
        sets = options if is_plain else [*_required(question)]
        sought = [*dict.fromkeys(SearchedSet(objects, word) for objects in sets for word in _words(objects))]
        teachable = [one for one in sought if _is_teachable(knowledge, one.word, computed)]
        return Marking(teachable, is_plain and teachable == sought)


def _definitions(knowledge: KnowledgeBase) -> Callable[[str], Meaning]:
    """A defined word is corrected by the words of its definition. A hypernym is corrected as itself."""
    meaning = meanings(knowledge)
    return lambda name: meaning(name)._replace(defined_kinds=(), has_embeddings=False)


def _is_teachable(knowledge: KnowledgeBase, word: str, computed: Container[str]) -> bool:
    return word not in computed and (knowledge.is_known(word) or not is_caption(word))


def _options(program: Program) -> Iterator[Program]:
    """The parts that "or" joins."""
    if program.traits.logic in (Logic.OR, Logic.EXISTS):
        for part in program.inputs:
            yield from _options(part)
    else:
        yield program


def _is_one_word(objects: Program) -> bool:
    return objects.traits.logic is Logic.FILTER and objects.inputs[0] in (SCENE, PROMINENT)


def _required(truth: Program) -> Iterator[Program]:
    """The sets that have a member if it holds. A wrong count does not tell which object is at fault."""
    if truth.traits.logic is Logic.EXISTS:
        yield truth.inputs[0]
    elif truth.traits.logic is Logic.AND:
        for part in truth.inputs:
            yield from _required(part)


def _narrowed(objects: Program) -> tuple[Program, ...]:
    """The inputs that each member of the set is in."""
    if objects.traits.logic is Logic.AND:
        return objects.inputs
    return objects.inputs[:1] if objects.traits.logic in NARROWING else ()


def _words(objects: Program) -> Iterator[str]:
    for part in _narrowed(objects):
        yield from _words(part)
    if objects.traits.logic is Logic.FILTER and objects.word:
        yield objects.word


def _without(objects: Program, word: str) -> Program:
    parts = [_without(part, word) for part in _narrowed(objects)]
    if objects.traits.logic is Logic.FILTER and objects.word == word:
        return parts[0]
    return Program(objects.operation, (*parts, *objects.inputs[len(parts) :]), objects.word)
