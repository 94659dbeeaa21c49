"""Words that a user's own functions of boxes compute.

A concept function's word is a stored concept with an IRI that names the function, so it can be part of facts and
definitions, and be renamed, merged and forgotten. Relations are no concepts, so the model's settings list theirs.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from blicket.errors import BlicketError, Conflict
from blicket.grammar.lesson_names import MAX_NAME_CHARACTERS
from blicket.grammar.names import fold
from blicket.grammar.open_phrases import converse
from blicket.grammar.tokens import phrases
from blicket.grammar.vocabulary import Vocabulary
from blicket.models.parts import Functions
from blicket.ontology.knowledge import KnowledgeBase

RELATIONS = "relation_functions"
"""The setting that lists them."""


def checked_functions(concepts: object, relations: object) -> Functions:
    """From the arguments of `Reasoner.open`."""
    functions = Functions(_checked("concept_functions", concepts), _checked("relation_functions", relations))
    return Functions(functions.concepts, {fold(name): function for name, function in functions.relations.items()})


def _checked(argument: str, given: object) -> dict[str, Callable[..., Any]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(n, str) and callable(f) for n, f in given.items()):
        raise BlicketError(f"`{argument}` must be a dict from names to functions, not {given!r}.")
    for name in given:
        is_word = name == " ".join(name.split()) and all(letter.isalnum() or letter in " -_" for letter in name)
        if not (is_word and name[:1].isalpha() and len(name) <= MAX_NAME_CHARACTERS):
            raise BlicketError(f"{name!r} cannot be a word. A function's name is a word or a short phrase.")
        if fold(name) in phrases().reserved:
            raise BlicketError(f'"{name}" is one of the grammar\'s own words. Give the function another name.')
    if len({*map(fold, given)}) < len(given):
        raise BlicketError(f"Two names in `{argument}` are spellings of one word.")
    return dict(given)


def new_words(knowledge: KnowledgeBase, functions: Functions) -> tuple[list[str], list[str]]:
    """The concept functions and the relation functions that the knowledge base has no word for yet."""
    concepts, relations = knowledge.functions().values(), knowledge.model.settings().get(RELATIONS, ())
    return [n for n in functions.concepts if n not in concepts], [n for n in functions.relations if n not in relations]


def add_words(knowledge: KnowledgeBase, functions: Functions, vocabulary: Callable[[], Vocabulary]) -> None:
    """Store the new ones, in a write transaction. That is configuration, so `undo` does not count it as a change."""
    concepts, relations = new_words(knowledge, functions)
    if not concepts and not relations:
        return
    event = knowledge.history.configure()
    for name in concepts:
        _refuse_known(knowledge, vocabulary(), name)
        knowledge.add_function(name, event)
    for name in relations:
        _refuse_known(knowledge, vocabulary(), name)
        set_relations(knowledge, [*knowledge.model.settings().get(RELATIONS, ()), name])


def restore_words(knowledge: KnowledgeBase, functions: Functions, vocabulary: Callable[[], Vocabulary]) -> None:
    """After an undo, which drops the words that were added since the change. A word that it brought back goes first."""
    singles = [Functions(concepts={name: function}) for name, function in functions.concepts.items()]
    singles += [Functions(relations={name: function}) for name, function in functions.relations.items()]
    for single in singles:
        with suppress(Conflict):
            add_words(knowledge, single, vocabulary)


def still_given(name: str, argument: str) -> BlicketError:
    return BlicketError(
        f'"{name}" is computed by a function that you gave, so the next opening would bring it back. '
        f"Leave the function out of `{argument}=`, and then forget the word. Nothing was changed."
    )


def computed_relations(knowledge: KnowledgeBase) -> dict[str, str]:
    """Each relation that a function computes, and its converse, with the function's name."""
    return {word: name for name in knowledge.model.settings().get(RELATIONS, ()) for word in (name, converse(name))}


def set_relations(knowledge: KnowledgeBase, names: list[str]) -> None:
    knowledge.model.replace(
        knowledge.model.name(), knowledge.model.settings() | {RELATIONS: names}, knowledge.model.heads()
    )


def refuse_other_meanings(knowledge: KnowledgeBase) -> None:
    """After a lesson: a function alone decides its word."""
    for concept in knowledge.functions():
        is_shown = any(knowledge.examples.numbers(concept, holds) for holds in (True, False))
        if is_shown or knowledge.is_defined(concept):
            raise computed(knowledge.name(concept))


def computed(name: str) -> BlicketError:
    return BlicketError(f'"{name}" is computed by a function, so it is not taught or defined. Nothing was changed.')


def _refuse_known(knowledge: KnowledgeBase, words: Vocabulary, name: str) -> None:
    if knowledge.matches(name, inflect=False):
        raise Conflict(
            f'"{name}" is a known word already. Give the function another name, or forget or rename the word. '
            "Nothing was changed."
        )
    if words.matches(name, inflect=False) or fold(name) in words.learned_relations():
        raise Conflict(f'"{name}" is a relation already. Give the function another name. Nothing was changed.')
