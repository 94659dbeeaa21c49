"""Defined words: storing and checking their definitions, and expanding them in programs.

A definition by several words is a description. It holds of all that the word names, but may hold of other things too.
So it stands in for the word only until there is better evidence. In a picture, an object is one of a described word:

- if it fits the description, while the word has no examples. Counter-examples count only once it has one;
- if it fits the description and resembles the examples, once there are some;
- by its examples or its name alone, where `descriptions.is_judged_by_appearance` holds.

In a scene of facts, the description always decides. Defining a word again also changes the definitions that use it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, reduce
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.operations import Type
from blicket.grammar.programs import MAX_OPERATIONS, SCENE, Program, sole_word, steps, within
from blicket.grammar.vocabulary import Role
from blicket.ontology.chains import Chains
from blicket.ontology.descriptions import defined_kinds, is_judged_by_appearance, is_phrase, listed_words
from blicket.ontology.editing import Selection
from blicket.ontology.facts import Relation
from blicket.ontology.hierarchy import reachable
from blicket.ontology.knowledge import KnowledgeBase

MAX_LISTED = 10


class Meaning(NamedTuple):
    """A word's objects are the union of the first three. If all are empty, the word is not expanded."""

    definition: Program | None = None
    defined_kinds: Sequence[str] = ()
    has_embeddings: bool = False
    """Whether it, or any of its kinds, has an embedding, or it is the head of a rule."""
    is_shown: bool = False
    """Whether it has examples of a description. Then an object must both look like them and fit it."""


Meanings = Callable[[str], Meaning]


def meanings(knowledge: KnowledgeBase) -> Meanings:
    """Looks up each concept's full meaning in a picture: its definition, defined kinds and embeddings."""

    def meaning(name: str) -> Meaning:
        concept = knowledge.concept(name)
        definition = None if is_judged_by_appearance(knowledge, concept) else knowledge.definition(concept)
        kinds = [*map(knowledge.name, defined_kinds(knowledge, concept))]
        if not definition and not kinds:
            return Meaning()
        is_shown = bool(knowledge.embeddings.of(concept)) and not is_phrase(knowledge, concept)
        is_scored = bool(knowledge.embeddings.under(concept)) or concept in knowledge.ruled()
        return Meaning(definition, kinds, is_scored, is_shown)

    return meaning


def definitions_alone(knowledge: KnowledgeBase) -> Meanings:
    """Like `meanings`, but it ignores kinds and embeddings."""
    return lambda name: Meaning(knowledge.definition(knowledge.concept(name)))


def define(knowledge: KnowledgeBase, name: str, objects: Program, event: int) -> Program | None:
    """Store a known word's definition, and give the one that it replaces. `check_definitions` must follow."""
    concept = knowledge.concept(knowledge.require(name, Role.CONCEPT))
    if objects.type is not Type.OBJECTS:
        raise BlicketError(f'The definition of "{name}" must describe objects, but it gives {objects.type.value}.')
    if not may_define(knowledge, concept, objects):
        raise BlicketError(
            f'"{name}" came with the model, so it cannot be defined too. Choose another name, or forget it first. '
            'For a fact about it, say "is a kind of". Nothing was changed.'
        )
    old = knowledge.definition(concept)
    drop_described_kinds(knowledge, concept)
    knowledge.set_definition(concept, objects, event)
    return old


def add_described_kinds(knowledge: KnowledgeBase, concept: int) -> list[int]:
    """Store that a word with examples is a kind of its description's nouns, and give those that are news.

    Learners read only stored facts, and a sparrow would else compete with "bird". The facts belong to the lesson that
    gave the description, and go when it does.
    """
    if not (knowledge.is_defined(concept) and knowledge.embeddings.of(concept)):
        return []
    lineage = knowledge.hierarchy.lineage(concept)
    nouns = [noun for noun in Chains(knowledge).nouns(concept) if noun not in lineage]
    for noun in nouns:
        knowledge.facts.add(concept, Relation.KIND_OF, noun, knowledge.definition_event(concept))
    return nouns


def drop_described_kinds(knowledge: KnowledgeBase, concept: int) -> None:
    """Call it before the word loses its description or its last embedding."""
    if knowledge.is_defined(concept) and knowledge.embeddings.of(concept):
        facts = Selection.facts([concept], Relation.KIND_OF, Chains(knowledge).nouns(concept))
        facts.where("event = ?", knowledge.definition_event(concept)).delete(knowledge)


def may_define(knowledge: KnowledgeBase, concept: int, objects: Program) -> bool:
    """A model's word takes only a description that leaves it to its looks. A synonym keeps no examples."""
    if sole_word(objects):
        return not (knowledge.is_bundled(concept) or knowledge.embeddings.of(concept))
    return not knowledge.is_bundled(concept) or bool(knowledge.open_vocabulary() and listed_words(objects))


def check_definitions(knowledge: KnowledgeBase, names: Iterable[str]) -> None:
    """Raise if the definition of any of these words is circular, or too large to be used."""
    try:
        _expansions(names, definitions_alone(knowledge))
    except BlicketError as error:
        raise error.with_message(f"{error} Nothing was changed.") from None


def refuse_forgetting(knowledge: KnowledgeBase, name: str) -> None:
    """Raise if a definition needs the word."""
    users = [
        f'"{knowledge.name(concept)}"'
        for concept in knowledge.defined()
        if any(step.word == name for step in steps(knowledge.definition(concept) or SCENE))
    ]
    if users:
        raise BlicketError(
            f'"{name}" is part of the definition of {shortened(users, ", ")}. '
            f"Forget or redefine {'that word' if len(users) == 1 else 'those words'} first. Nothing was changed."
        )


def expand(program: Program, meaning: Meanings) -> Program:
    """The program with each defined word replaced by its meaning, so that only words which can be scored remain."""
    while program.traits.gives_noun and program.word and (definition := meaning(program.word).definition):
        if not sole_word(definition):
            raise BlicketError(f'"{program.word}" is a defined word, so its kinds cannot be asked for.')
        program = Program(program.operation, program.inputs, definition.word)
    expansions = _expansions(_concepts(program), meaning)
    try:
        return _substituted(program, expansions) if expansions else program
    except BlicketError:
        raise _too_large("this sentence") from None


def _expansions(names: Iterable[str], meaning: Meanings) -> dict[str, Program]:
    """The expansion of each defined word that the names depend on.

    Words are expanded once each, in topological order, so deep nesting neither repeats work nor recurses.
    """
    meaning = cache(meaning)

    @cache
    def dependencies(name: str) -> list[str]:
        return [*_concepts(meaning(name).definition or SCENE), *meaning(name).defined_kinds]

    @cache
    def kinds(name: str) -> list[str]:
        """Its defined kinds, except those defined in terms of it: "small red cube" adds nothing to "cube"."""
        return [kind for kind in meaning(name).defined_kinds if name not in reachable([kind], dependencies)]

    graph = {
        name: [*_concepts(meaning(name).definition or SCENE), *kinds(name)]
        for name in sorted(reachable(names, dependencies))
    }
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = shortened([f'"{name}"' for name in reversed(error.args[1])], " needs ")
        raise BlicketError(f"A definition may not be circular: {cycle}.") from None

    expansions: dict[str, Program] = {}
    for name in order:
        definition, _, has_embeddings, is_shown = meaning(name)
        parts = [definition] if definition else []
        parts += [Program("Filter", (SCENE,), kind) for kind in kinds(name)]
        if parts:
            try:
                sets = [_substituted(part, expansions) for part in parts]
                if definition and is_shown:
                    sets[0] = Program("Filter", (sets[0],), name)
                elif has_embeddings:
                    sets.insert(0, Program("Filter", (SCENE,), name))
                expansions[name] = reduce(lambda *both: Program("Union", both), sets)
            except BlicketError:
                raise _too_large(f'"{name}"') from None
    return expansions


def _concepts(program: Program) -> list[str]:
    return [concept for step in steps(program) if (concept := step.concept)]


def _substituted(program: Program, expansions: Mapping[str, Program]) -> Program:
    """The program with the expansions put in. Raises only if the result is too large."""
    inputs = tuple(_substituted(part, expansions) for part in program.inputs)
    if objects := expansions.get(program.concept or ""):
        return within(objects, inputs[0])
    return Program(program.operation, inputs, program.word)


def _too_large(what: str) -> BlicketError:
    return BlicketError(
        f"With the definitions written out, {what} takes more than {MAX_OPERATIONS} operations, "
        "the most that a program may have. Use shorter definitions, or nest fewer."
    )


def shortened(items: Sequence[str], separator: str) -> str:
    """Join the items, with "..." in place of the middle ones if there are too many."""
    return separator.join(items if len(items) <= MAX_LISTED else [*items[: MAX_LISTED - 1], "...", items[-1]])
