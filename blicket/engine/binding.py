"""Putting stated probabilities in the place of a world's scores, so that a tape can run on them."""

from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor

from blicket.engine.compiler import compile_tape
from blicket.engine.exact.scopes import Block
from blicket.engine.exact.stated import Stated
from blicket.engine.segments import logarithm, pair_members
from blicket.engine.tape import Tape, once
from blicket.engine.words import Words
from blicket.engine.world import World

ODDS = "\0odds of "  # no word starts so


def bound(tape: Tape, world: World, stated: Stated, keep_sets: bool) -> tuple[Tape, World]:
    """The same programs, in words that number the stated ones among those that are given."""
    concepts, relations = _scores(tape, stated)
    embedded = len(world.concepts), len(world.relations)
    rebound = once(tape, _recompiled, tuple(concepts), tuple(relations), embedded, keep_sets)
    old, new = tape.words, rebound.words
    concept_rows = _rearranged(old.concepts, new.concepts, world.concepts, world.given_concepts, concepts)
    relation_rows = _rearranged(old.relations, new.relations, world.relations, world.given_relations, relations)
    return rebound, World(
        *world[:3], concept_rows[0], relation_rows[0], concept_rows[1], relation_rows[1], world.verdicts
    )


def _scores(tape: Tape, stated: Stated) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """By name, the log probabilities of the concepts and the relations."""
    words, concepts, relations = tape.words, {}, {}
    rows = {block: stated.rows(block) for block in stated.chances}
    for block, chances in rows.items():
        if block.kind == "concept":
            concepts[block.word] = logarithm(chances)
        elif block.kind == "relation" and words.relations[block.word] in tape.relations_used:
            relations[block.word] = logarithm(chances)
    for block, chances in reversed(rows.items()):
        if block.kind == "values":
            names = words.kinds[block.word]
            if not stated.is_certain:  # else the world has them, also where two attributes share one
                concepts |= zip(names, logarithm(chances.T), strict=True)
            # Instructions let an attribute's values compete in proportion to their odds, so these odds are the chances.
            odds = logarithm(chances.T / (1 + chances.T))
            concepts |= zip((f"{ODDS}{block.word}{ODDS}{name}" for name in names), odds, strict=True)
    for relation, attribute in stated.alike:
        if words.relations[relation] in tape.relations_used:
            chances = rows[Block("values", attribute)]
            anchors, others = (torch.from_numpy(own).to(chances.device) for own in pair_members(tape.scene_sizes))
            relations[relation] = logarithm((chances[anchors] * chances[others]).sum(1))
    return concepts, relations


def _recompiled(
    tape: Tape, concepts: tuple[str, ...], relations: tuple[str, ...], embedded: tuple[int, int], keep_sets: bool
) -> Tape:
    words = _renumbered(tape.words, concepts, relations, embedded)
    rebound = compile_tape(tape.programs, words, tape.scene_sizes, tape.scenes, keep_sets)  # type: ignore[arg-type]
    names = [(f"{ODDS}{kind}{ODDS}{name}", name) for kind, own in words.kinds.items() for name in own]
    values = words.values.copy()
    values[:] = [words.concepts.get(odds, words.concepts[name]) for odds, name in names]
    return replace(rebound, code=rebound.code._replace(values=values))


@lru_cache(256)
def _renumbered(old: Words, concepts: tuple[str, ...], relations: tuple[str, ...], embedded: tuple[int, int]) -> Words:
    given = (
        dict.fromkeys([*(name for name in [*names][count:] if name not in stated), *stated])
        for names, stated, count in zip((old.concepts, old.relations), (concepts, relations), embedded, strict=True)
    )
    others = {
        "metaconcepts": old.metaconcepts,
        "quantities": old.quantities,
        "rules": old.rules,
        "exclusive": old.exclusive,
    }
    return Words(old.concepts, old.outcomes, old.relations, *given, **others)  # type: ignore[arg-type]


def _rearranged(
    old: dict[str, int], new: dict[str, int], embeddings: Tensor, given: Tensor, stated: dict[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """The embeddings and the given scores, by the new numbers."""
    if not stated:
        return embeddings, given
    kept = [old[name] for name in new if name not in stated]
    rows = [given[row - len(embeddings)] for row in kept if row >= len(embeddings)]
    return embeddings[[row for row in kept if row < len(embeddings)]], torch.stack([*rows, *stated.values()])
