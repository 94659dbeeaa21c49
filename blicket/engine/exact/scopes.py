"""The variables of a program. A pick ends a scope: the set that it picks from has variables of its own."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from blicket.engine.words import NOUNS, Words
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.operations import BUILT_IN, CIRCUIT, NEARNESS, NUMBER, OBJECTS, Size, half, sameness
from blicket.grammar.programs import Program
from blicket.grammar.vocabulary import Role

MOST_WEIGHED = 8  # objects, up to which Middle and Between are worked out for each subset


class Block(NamedTuple):
    """Like variables. Each has some listed outcomes, and one more: none of those, which for a fact is "no".

    concept, relation: a fact for each object, or for each anchor and other.
    values: for each object, the attribute's values that the scope mentions.
    quantity: no variables, since its numbers are certain.
    pick: which object is picked. With none of them, "row" and "value" stand in for the picked object's own facts.
    row, value: the picked object's relation to each other one, and its value. For a soft pick they are mixtures.
    picked: for each object, that it is the one picked.
    closer: for each anchor and other, that the other wins in Nearest or Farthest.
    central: for each subset and object, that Middle or Between of the subset has the object.
    verdict: the answer to a question about words.
    answer: each digit of a long number, and then its sign.
    """

    kind: Literal[
        "concept", "relation", "values", "quantity", "pick", "row", "value", "picked", "closer", "central", "verdict",
        "answer",
    ]  # fmt: skip
    word: str = ""
    step: Program | None = None
    """The set that is picked from, or for "closer", "central" and "verdict" the operation itself."""


class Scope:
    """`alike` maps each relation that follows from an attribute's values to that attribute."""

    def __init__(self, root: Program, words: Words, alike: Mapping[str, str]) -> None:
        self.root, self.words, self.alike = root, words, alike
        self.depths: dict[Block, int] = {}
        """The blocks in the order of use, each with the number of relations that lie between it and the root."""
        self.whole: set[str] = set()
        """The attributes that are read with all their values."""
        self.values: dict[str, dict[int, None]] = {}
        """For each attribute, the places of the values that are outcomes of its variables."""
        self.outgoing: set[str] = {NEARNESS}
        """The relations in which the object in question is the anchor."""
        self.steps: list[Program] = []
        self.has_rules = False
        self._trace: list[Hashable] = []
        self._through: dict[Program, dict[Block, None]] = {}
        self._visit(root, 0)
        self._add_picks()
        self.functions = {step.operation: step.traits.function for step in self.steps}
        """As they are now, since a user may define an operation again."""
        self.has_numbers = any(step.traits.lowering == CIRCUIT and step.type is NUMBER for step in self.steps)
        named = (words.rules, *(block.word for block in self.depths)) if self.has_rules else ()
        self.shape: Hashable = (*self._trace, *named)
        """Equal for scopes that differ only in which words stand where, and so have the same circuit."""

    def attribute_of(self, step: Program) -> str:
        return step.word or (NOUNS if NOUNS in self.words.kinds else "shape")

    def relation_of(self, step: Program) -> str:
        return sameness(step.word or "") if step.traits.word is Role.ATTRIBUTE else step.word or ""

    def is_fresh(self, read: Block) -> bool:
        """Whether a block can stand in for what is read through a pick. Else the pick is always an object."""
        if read.kind == "value":
            return read.word in self.words.kinds
        return read.word not in self.words.derived and read.word not in self.alike

    @cached_property
    def inner(self) -> dict[Program, Scope]:
        """The scopes of the sets whose members' probabilities decide some of this one's."""
        sets = (self._set_behind(block) for block in self.depths if block.step and block.kind != "verdict")
        return {objects: Scope(objects, self.words, self.alike) for objects in dict.fromkeys(sets)}

    @cached_property
    def is_tied_by_likeness(self) -> bool:
        """Whether it matters that the relations in `alike` share facts. It does not where one set is only filtered by
        other attributes and then picked from, since a pick needs each object's own probability alone.
        """
        likened = [step.word for step in self.steps if self.relation_of(step) in self.alike]
        owners = {self.words.owner(step.concept)[0] for step in self.steps if step.concept}
        is_chain = all(step.concept or step.operation == "AERelate" for step in self.steps)
        is_tied = bool(likened) and not (is_chain and owners.isdisjoint(likened))
        return is_tied or any(scope.is_tied_by_likeness for scope in self.inner.values())

    @cached_property
    def reads(self) -> list[Block]:
        """The words that this scope and its inner ones need."""
        return [*dict.fromkeys(self._reads())]

    def _reads(self) -> Iterator[Block]:
        for block in self.depths:
            if block.kind in ("concept", "relation", "quantity", "verdict"):
                yield block
            elif block.kind in ("values", "value"):
                yield Block("values", block.word)
                names = self.words.kinds[block.word]
                places = self.values[block.word] if block.kind == "values" else range(len(names))
                yield from (Block("concept", names[place]) for place in places)
            elif block.kind in ("row", "closer", "central"):
                yield Block("relation", block.word)
        for scope in self.inner.values():
            yield from scope.reads

    def _visit(self, step: Program, depth: int) -> None:
        traits, word, inputs = step.traits, step.word or "", [*step.inputs]
        self.steps.append(step)
        self._check(step)
        is_name = traits.word in (Role.CONCEPT, Role.RELATION, Role.ATTRIBUTE) and word not in self.words.derived
        self._trace.append((step.operation, traits.function, len(inputs), None if is_name else word))
        if step.operation == "Object":
            return
        if traits.is_about_words:
            self._use(Block("verdict", "", step), depth)
            return
        if step.operation == "Extreme":
            self.outgoing.add(word)
        if step.operation in ("Nearest", "Farthest"):
            self._use(Block("closer", NEARNESS, step), depth)
            self._use(Block("picked", "", inputs.pop()), depth)
            depth += 1
        elif step.operation in ("Middle", "Between"):
            self._use(Block("central", NEARNESS, step), depth)
            depth += 1
        elif traits.picks:
            self._use(Block("picked", "", inputs.pop()), depth)
        elif Size.ONE in traits.presumes.values():
            relates = step.type is OBJECTS
            while inputs:
                kind, name = ("row", self.relation_of(step)) if relates else ("value", self.attribute_of(step))
                self._read_through(Block(kind, name, inputs.pop(0)), depth)  # type: ignore[arg-type]
        elif step.operation == "Half":
            self._concept(half(word), depth)
        elif step.type is OBJECTS and traits.word in (Role.RELATION, Role.ATTRIBUTE):  # it reads every pair
            self._relation(self.relation_of(step), depth)
            depth += 1
        elif traits.word is Role.CONCEPT:
            self._concept(word, depth)
        elif traits.word is Role.ATTRIBUTE:
            self._attribute(word, depth)
        elif traits.word is Role.PROPOSITION:
            self._head(word, depth)
        for part in inputs:
            self._visit(part, depth)

    def _check(self, step: Program) -> None:
        words, word = self.words, step.word or ""
        propositions = map(fold, words.rules.propositions if words.rules else ())
        if step.traits.word is Role.PROPOSITION and fold(word) not in propositions:
            raise BlicketError(f'{step} needs a rule whose head is "{word}" with no places, such as: {word} :- red(X).')
        if step.traits.word is not Role.ATTRIBUTE or step.operation not in BUILT_IN:
            return
        values = words.outcomes.get(word, ())
        if step.traits.lowering != CIRCUIT and not values:
            raise BlicketError(f'{step.operation} takes an attribute with a list of values, and "{word}" is measured.')
        if step.traits.lowering == CIRCUIT and (names := [value for value in values if isinstance(value, str)]):
            raise BlicketError(
                f'{step.operation} takes an attribute whose values are numbers, and "{word}" has "{names[0]}".'
            )
        if step.operation == "Digits" and not (values and {*values} <= {*range(10)}):
            raise BlicketError(f'Digits takes an attribute whose values are from 0 to 9, which "{word}" is not.')

    def _use(self, block: Block, depth: int) -> None:
        self.depths[block] = max(depth, self.depths.get(block, 0))
        self._trace.append((block.kind, [*self.depths].index(block)))
        if block.word in self.words.kinds and (block.kind == "value" or block.word in self.whole):
            self._trace.append(
                (self.words.outcomes[block.word], *self.words.spoken_values[self.words.attributes[block.word]])
            )

    def _concept(self, name: str, depth: int, base: bool = False) -> None:
        if name in self.words.derived and not base:
            return self._head(name, depth)
        attribute, place = self.words.owner(name)
        if attribute is None:
            return self._use(Block("concept", name), depth)
        self.values.setdefault(attribute, {})[place] = None
        self._trace.append(place if attribute in self.whole else [*self.values[attribute]].index(place))
        return self._use(Block("values", attribute), depth)

    def _relation(self, name: str, depth: int, base: bool = False) -> None:
        if name in self.words.derived and not base:
            self._head(name, depth)
        elif name in self.alike:
            self._attribute(self.alike[name], depth)
        else:
            self._use(Block("relation", name), depth)

    def _attribute(self, name: str, depth: int) -> None:
        if name not in self.words.kinds:
            return self._use(Block("quantity", name), depth)
        self.whole.add(name)
        self._trace.append(tuple(self.values.get(name, ())))
        self.values[name] = dict.fromkeys(range(len(self.words.kinds[name])))
        return self._use(Block("values", name), depth)

    def _head(self, name: str, depth: int) -> None:
        assert self.words.rules
        self.has_rules, reads = True, self.words.rules.reads(name)
        for concept in sorted(reads.concepts):
            self._concept(concept, depth, base=True)
        for attribute in sorted(reads.attributes):
            self._attribute(attribute, depth)
        for relation in sorted(reads.relations):
            self._relation(relation, depth, base=True)

    def _read_through(self, read: Block, depth: int) -> None:
        assert read.step
        if read.step.operation == "Object" or not self.is_fresh(read):
            self._read_directly(read, depth)
        if read.step.operation == "Object":
            self._trace.append(read.step.word)
        else:
            self._through.setdefault(read.step, {})[read] = None
            self._trace.append([*self._through].index(read.step))
            if self.is_fresh(read):
                self._use(read, depth)

    def _read_directly(self, read: Block, depth: int) -> None:
        (self._relation if read.kind == "row" else self._attribute)(read.word, depth)

    def _add_picks(self) -> None:
        """A pick is a variable where it matters which object it is: where what it reads is read elsewhere too."""
        reads = [read for own in self._through.values() for read in own]
        direct = {block.word for block in self.depths if block.kind in ("relation", "values")}
        for read in reads:
            if not self.is_fresh(read) or read.word in direct or [r.word for r in reads].count(read.word) > 1:
                self._use(Block("pick", "", read.step), 0)
        for read in reads:
            if Block("pick", "", read.step) in self.depths:
                self._read_directly(read, self.depths.get(read, 0))

    def is_mixed(self, objects: Program) -> bool:
        """Whether an unsure pick from this set gives way to the mixtures of its "row" and "value" blocks."""
        return all(map(self.is_fresh, self._through[objects]))

    @staticmethod
    def _set_behind(block: Block) -> Program:
        assert block.step
        if block.kind == "closer":
            return block.step.inputs[1]
        return block.step.inputs[0] if block.kind == "central" else block.step
