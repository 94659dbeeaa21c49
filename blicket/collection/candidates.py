"""The words among which pictures are sorted, and the hierarchy above them. Callers hold a transaction."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from blicket.errors import BlicketError, attempt
from blicket.grammar.names import fold
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.tokens import check_text
from blicket.grammar.vocabulary import Role
from blicket.ontology.chains import Chains
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.grounding import Grounding

TAUGHT = "taught"
ARTICLES = ("a", "an", "the")


class Group(NamedTuple):
    """Seen words that compete for an object: the nouns, or the values of one attribute."""

    places: list[int]
    outsiders: list[int]
    """Taught concepts that were not asked for. What they win is "none of these"."""


class Candidates(NamedTuple):
    """Words go by their places in `concepts`: the seen ones, the defined ones, and then mere hypernyms of either."""

    concepts: list[int]
    groups: list[Group]
    definitions: dict[int, Program]
    under: np.ndarray
    """[kinds, hypernyms]: whether whatever is the one is the other."""

    @property
    def chosen(self) -> list[int]:
        """Without the mere hypernyms."""
        return self.concepts[: sum(len(group.places) for group in self.groups) + len(self.definitions)]


def concept_named(knowledge: KnowledgeBase, text: str, role: Role = Role.ANY) -> int:
    """From "wug", "a wug" or "Wugs". A synonym gives the word that it stands for."""
    check_text(text)
    first, _, rest = text.strip().partition(" ")
    if not knowledge.matches(text):
        text = (rest if rest and first.lower() in ARTICLES else text).strip(' "“”.?')
    return knowledge.meant(knowledge.concept(knowledge.require(text, role)))


def candidates(knowledge: KnowledgeBase, grounding: Grounding, among: Sequence[str]) -> Candidates:
    """`grounding` is told the words that the definitions need."""
    chains, around = Chains(knowledge), Neighbourhoods(knowledge)
    above = cache(lambda concept: {*chains.hypernyms(concept)})

    def recognisable(concept: int) -> Program:
        program = expand(Program("Filter", (SCENE,), knowledge.name(concept)), meanings(knowledge))
        grounding.include(program)
        return program

    outcomes = {word: attempt(recognisable, word) for word in knowledge.defined() if knowledge.meant(word) == word}
    programs = {word: program for word, program in outcomes.items() if isinstance(program, Program)}
    words: set[int] = set()
    for name in _names(knowledge, among):
        if fold(name) == TAUGHT:
            found = {*knowledge.examples.taught(), *programs}
            problem = "No word has been taught from pictures or defined yet. Teach one, or name words with --among."
        elif knowledge.role(root := concept_named(knowledge, name)) is Role.ATTRIBUTE:
            values = around.values(root)
            found = {*knowledge.seen_under(values), *values & programs.keys()}
            problem = f'No value of "{knowledge.name(root)}" has been seen yet. Teach one from a picture.'
        else:
            found = {*knowledge.seen_under([root]), *(word for word in programs if root in above(word))}
            problem = str(
                outcomes.get(root, f'No "{knowledge.name(root)}" has been seen yet. Teach it from a picture.')
            )
        if not found:
            raise BlicketError(problem)
        words |= found

    # The newest first, so that of two words that fit alike, the user's own is given.
    seen, defined = sorted(words - programs.keys(), reverse=True), sorted(words & programs.keys(), reverse=True)
    concepts = [*seen, *defined, *sorted(set().union(*map(above, words)) - words)]
    places, under = {concept: place for place, concept in enumerate(concepts)}, np.zeros((len(concepts),) * 2, bool)
    for place, concept in enumerate(concepts):
        under[place, [places[hypernym] for hypernym in above(concept)]] = True

    def attribute(concept: int) -> int | None:
        """A number for the property that it describes, named or not. None for a noun."""
        value = min(around.lineage(concept) & around.properties, default=None)
        return value and min({value, *around.covalues(value)})

    groups: dict[int | None, Group] = {}
    for concept in seen:
        groups.setdefault(attribute(concept), Group([], [])).places.append(places[concept])
    if others := {*knowledge.examples.taught()} - words:
        for concept in sorted(others.difference(*map(around.companions, seen))):
            groups.get(attribute(concept), Group([], [])).outsiders.append(concept)
    return Candidates(concepts, [*groups.values()], {places[word]: programs[word] for word in defined}, under)


def _names(knowledge: KnowledgeBase, among: Sequence[str]) -> Iterator[str]:
    """Commas part several names, unless they are in one."""
    if not among or not all(isinstance(text, str) and fold(text.replace(",", "")) for text in among):
        raise BlicketError(f'Name the words to sort among, or "{TAUGHT}" for all of your own.')
    for text in among:
        check_text(text)
        yield from [text] if knowledge.matches(text) else filter(None, map(str.strip, text.split(",")))
