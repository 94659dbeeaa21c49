"""Noun phrases that pick out one object of a scene."""

from collections.abc import Iterable, Iterator, Mapping
from random import Random
from typing import Any, NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.programs import Program
from blicket.research.datasets.tabletop.bitsets import Bitsets
from blicket.research.datasets.tabletop.describing import (
    ALIKE,
    BOTH,
    ONE_HOP,
    PLAIN,
    TWO_HOPS,
    DeadEnd,
    Describer,
    Form,
    Kinds,
    checked_kinds,
)
from blicket.research.datasets.tabletop.queries import Phrase, phrase_steps
from blicket.research.datasets.tabletop.wording import Wording

SHARES = {PLAIN: 35, ONE_HOP: 35, BOTH: 10, ALIKE: 10, TWO_HOPS: 10}  # percentages, the simplest form first
DRAWS = 100  # of one form for one object
PATIENCE = 20  # objects in a row that give nothing new, before a scene is left


class Expression(NamedTuple):
    picture: str
    """Its file's name."""
    text: str
    program: Program
    """It gives a set of one object."""
    referent: int
    """That object's index."""


def refer(scene: Mapping[str, Any], index: int, kinds: Kinds, random: Random) -> tuple[str, Program] | None:
    """A phrase of the simplest form that fits just this object of a CLEVR scene, in the words of `kinds`."""
    known, facts = checked_kinds(kinds), Bitsets.from_clevr(scene)
    if index not in range(len(facts.objects)):
        raise BlicketError(f"There is no object {index!r} among the scene's {len(facts.objects)}.")
    describer = Describer(facts, known, random)
    for form in SHARES:
        if phrase := _describe(describer, int(index), form):
            return _expressed(phrase, Wording(known, random))
    return None


def referring_expressions(
    scenes: Iterable[Mapping[str, Any]], kinds: Kinds, per_scene: int, seed: int
) -> Iterator[Expression]:
    """`per_scene` different ones of all forms for each CLEVR scene, or fewer where the scene allows no more."""
    if per_scene < 0:
        raise BlicketError(f"The number of expressions for each scene cannot be {per_scene}.")
    known, random = checked_kinds(kinds), Random(seed)
    wording = Wording(known, random)
    for record in scenes:
        facts = Bitsets.from_clevr(record)
        if "image_filename" not in record:
            raise BlicketError('A scene has no "image_filename", which its expressions need to name their picture.')
        describer, said, failures = Describer(facts, known, random), set[Phrase](), 0
        while facts.objects and len(said) < per_scene and failures < PATIENCE:
            index, (form,) = describer.pick(set()), random.choices([*SHARES], [*SHARES.values()])
            failures += 1
            if (phrase := _describe(describer, index, form)) and phrase not in said:
                said.add(phrase)
                failures = 0
                yield Expression(record["image_filename"], *_expressed(phrase, wording), index)


def _describe(describer: Describer, index: int, form: Form) -> Phrase | None:
    for _ in range(DRAWS):
        try:
            return describer.one(index, form, {index})
        except DeadEnd:
            continue
    return None


def _expressed(phrase: Phrase, wording: Wording) -> tuple[str, Program]:
    return wording.the(phrase), Program.from_clevr(phrase_steps(phrase))
