"""Scenes of facts, with the knowledge base's rules that a question needs."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from blicket.engine.exact.stated import NO_TENSOR, Stated
from blicket.engine.given import fact_relation, fact_scores, stated_facts
from blicket.engine.scene import FactScene
from blicket.engine.tape import Tape
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.operations import NEARNESS, sameness
from blicket.grammar.programs import Program
from blicket.grammar.rules import Rules
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rule_book import Needs, in_rules_for
from blicket.ontology.rules import Sort, Use
from blicket.ontology.vocabularies import SceneRuleBook
from blicket.reasoning import selections
from blicket.reasoning.firings import LikeliestWorld


@dataclass(frozen=True, eq=False)
class RuledScene(FactScene):
    needs: Needs = field(default_factory=Needs.empty, repr=False)

    @cached_property
    def rules(self) -> Rules:
        return self.needs.checked(lambda use: _has(self, use), self.kinds.get)

    def likeliest_world(self) -> LikeliestWorld:
        return LikeliestWorld(len(self), self.members, self._pairs, self._likeliest_values)

    def _pairs(self, relation: str) -> np.ndarray:
        kind = next((kind for kind in self.kinds if sameness(kind) == relation), None)
        if kind is None or self.stated(relation):
            return self.related(relation)
        values = self._likeliest_values(kind)
        return np.array([[one is not None and one == other for other in values] for one in values])

    def _likeliest_values(self, attribute: str) -> list[Any]:
        if attribute not in self.kinds:
            return [None if np.isnan(number) else number for number in self.quantity(attribute).tolist()]
        values = self.kinds[attribute]
        table = self.values(attribute, words_of(self).kinds)
        return [values[row.argmax()] if row.any() else None for row in table]


def words_of(scene: FactScene) -> Words:
    rules = scene.rules if isinstance(scene, RuledScene) else None
    names = scene.concepts, scene.kinds, [*scene.relation_names, NEARNESS]
    # Certain facts need no exclusion, and may give an object two values of an attribute.
    return Words(*names, quantities=scene.quantities, rules=rules, exclusive=scene.has_doubts)


def vocabulary_of(scene: FactScene) -> Hashable:
    """Equal for scenes that have the same `words_of`, and quicker to find."""
    rules = scene.rules if isinstance(scene, RuledScene) else None
    return scene.concepts, (*scene.kinds.items(),), scene.relation_names, (*scene.quantities,), rules


class SceneRules:
    """Use it within one transaction."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._has_rules = knowledge.rules.any()
        self._book = cache(lambda scene: SceneRuleBook(knowledge, scene.vocabulary))
        self._ruled = cache(self._with_heads)

    def scene_for(self, program: Program, scene: FactScene) -> FactScene:
        """Raises if the scene lacks a word that the program's rules need."""
        heads = self._book(scene).heads_in(program) if self._has_rules else ()
        return self._ruled(scene, heads) if heads else scene

    def _with_heads(self, scene: FactScene, heads: tuple[Use, ...]) -> RuledScene:
        with in_rules_for(heads):
            needs = self._book(scene).needs(heads)
            chosen = {name: self._members(program, scene) for name, program in needs.selections.items()}
            own = {one.name: getattr(scene, one.name) for one in fields(FactScene)}
            ruled = replace(RuledScene(**own), quantities={**scene.quantities, **chosen}, needs=needs)
            for use in needs.words:
                if not _has(ruled, use):
                    raise BlicketError(f'This scene of facts lacks the word "{use.key}".')
                if use.sort is Sort.RELATION:
                    fact_relation(scene, use.key)  # raises if that takes coordinates which it lacks
            _ = ruled.rules
        return ruled

    def _members(self, selection: Program, given: FactScene) -> np.ndarray:
        scene = self.scene_for(selection, given)

        def facts(tape: Tape) -> tuple[World, Stated]:
            return World.given(*fact_scores(tape, [scene])), stated_facts(tape, [scene], NO_TENSOR)

        return selections.members(selection, words_of(scene), np.array([len(scene)]), facts)


def _has(scene: FactScene, use: Use) -> bool:
    words = {
        Sort.CONCEPT: scene.concepts,
        Sort.RELATION: scene.relation_names,
        Sort.ATTRIBUTE: (*scene.kinds, *scene.quantities),
        Sort.SAMENESS: (*scene.kinds,),
    }
    return use.key in words.get(use.sort, ())
