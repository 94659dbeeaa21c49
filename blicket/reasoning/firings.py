"""Which rule fired for each object of an answer. It is derived in the likeliest world, where each fact is certain."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

from blicket.answers.answer import Answer
from blicket.answers.records import LIKELY, Fired, Node, step_tree
from blicket.engine.exact.datalog import Derivation, Firing
from blicket.engine.exact.limits import Budget, TooLarge
from blicket.engine.words import plain_value
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.rule_syntax import Atom, Rule
from blicket.grammar.rules import Rules
from blicket.grammar.vocabulary import Role
from blicket.ontology.rule_book import Needs
from blicket.ontology.rules import as_typed, typed_name, untagged

MOST_OBJECTS = 6  # for one step
MOST_FIRED = 12  # for one answer
MOST_STEPS = 500_000
PLACES: dict[Role | None, int] = {Role.PROPOSITION: 0, Role.CONCEPT: 1, Role.RELATION: 2}


@dataclass(frozen=True)
class LikeliestWorld:
    """A scene's facts for a `Derivation`."""

    size: int
    members: Callable[[str], np.ndarray]
    """A concept's probabilities [objects]."""
    pairs: Callable[[str], np.ndarray]
    """A relation's probabilities [anchors, others]."""
    values: Callable[[str], Sequence[Any]]
    """Each object's likeliest value of an attribute, or None."""
    true: int = -1
    false: int = 0

    def concept(self, name: str) -> dict[tuple[int], int]:
        return {(thing,): self.true for thing in np.flatnonzero(self.members(name) > LIKELY).tolist()}

    def relation(self, name: str) -> dict[tuple[int, int], int]:
        likely = np.argwhere(self.pairs(name) > LIKELY).tolist()
        return {(other, anchor): self.true for anchor, other in likely if other != anchor}

    def attribute(self, name: str) -> dict[tuple[int, Any], int]:
        return {(thing, value): self.true for thing, value in enumerate(self.values(name)) if value is not None}


def with_firings(answer: Answer, needs: Needs, rules: Rules, world: LikeliestWorld) -> Answer:
    """First the heads that the question asks for, then the derived facts that those rest on."""
    originals = {untagged(rule): as_typed(own) for rule, own in needs.rules.items() if own}
    derivation, fired = Derivation(rules, world, Budget(MOST_STEPS).spend), list[Fired]()
    with suppress(TooLarge, BlicketError):  # the answer stands without its explanation
        waiting = [*dict.fromkeys(_asked(root, rules, derivation))] if (root := step_tree(answer)) else []
        for fact in waiting:
            if len(fired) == MOST_FIRED:
                break
            if firing := derivation.explain(fact.predicate, fact.terms):
                if firing.rule in originals:
                    fired.append(_record(fact, originals[firing.rule], firing))
                derived = (one for one in firing.body if isinstance(one, Atom) and one.predicate in rules.places)
                waiting += [one for one in derived if not one.negated and one not in waiting]
    return replace(answer, fired=tuple(fired))


def _asked(node: Node, rules: Rules, derivation: Derivation, wanted: Sequence[int] = ()) -> Iterator[Atom]:
    """`wanted` are the objects of the step that uses this one. If there are any, the others made no difference."""
    word, places = node.step.word or "", PLACES.get(node.program.traits.word)
    objects = [one for one in _likely(node) if one in wanted] or _likely(node)
    if any(fold(head) == fold(word) and own == places for head, own in rules.places.items()):
        columns = [objects, _likely(node.inputs[0]) if node.inputs else []][:places]
        holding = (row for row in product(*columns) if row in derivation.table(word))
        yield from (Atom(rules.head(word), row) for row in islice(holding, MOST_OBJECTS))
    keeps_objects = node.program.traits.subset or node.program.traits.picks
    for part in node.inputs:
        yield from _asked(part, rules, derivation, objects if keeps_objects else ())


def _likely(node: Node) -> list[int]:
    """The members of its set, the likeliest first."""
    members = node.step.objects or ()
    return sorted((n for n, chance in enumerate(members) if chance > LIKELY), key=lambda n: -members[n])


def _record(fact: Atom, rule: Rule, firing: Firing) -> Fired:
    # A defined word ran as a helper, so the predicates come from the user's rule.
    conditions = (
        replace(ground, predicate=own.predicate) if isinstance(ground, Atom) and isinstance(own, Atom) else ground
        for own, ground in zip(rule.body, firing.body, strict=True)
    )
    bindings = {name: plain_value(value) for name, value in firing.bindings.items()}
    return Fired(str(Atom(typed_name(fact.predicate), fact.terms)), str(rule), bindings, tuple(map(str, conditions)))
