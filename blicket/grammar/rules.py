"""A set of Datalog rules, checked against the words that it may use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from fractions import Fraction
from typing import NamedTuple

from blicket.errors import BlicketError, UnknownWord
from blicket.grammar.names import fold
from blicket.grammar.rule_clauses import Clause, Goal, Predicate, Source, clause_of, components, postorder, wildcards
from blicket.grammar.rule_syntax import MAX_RULES, Atom, Comparison, Rule, Value, Variable, written
from blicket.grammar.rule_types import RuleTypes, Slot, Type, type_of_values

__all__ = ["Reads", "Rule", "Rules", "parse_rules"]

OBJECT = Predicate("object", Source.OBJECT)
PLACES = {Source.OBJECT: 1, Source.CONCEPT: 1, Source.ATTRIBUTE: 2, Source.RELATION: 2}

Attributes = Mapping[str, Iterable[Value] | Type | None]


class Reads(NamedTuple):
    """The base words on which a head depends."""

    concepts: frozenset[str]
    relations: frozenset[str]
    attributes: frozenset[str]


class Rules:
    """Rules that are well typed, safe and stratified. Anything else raises an `UnreadableText` that shows the rule.

    Args:
        rules: Their text, or what `parse_rules` gives.
        concepts: The base words with one place. An attribute's named values are concepts too.
        relations: The base words with two places.
        attributes: Each attribute's values, or None for a measured quantity, or just the `Type` of its values.
        limited: Whether MAX_RULES applies. It does not to rules that a program wrote.

    >>> rules = Rules("big(X) :- width(X, W), W > 100. holds(X, Y) :- big(X), on(Y, X).", [], ["on"], {"width": None})
    >>> rules.concepts, rules.relations, rules.reads("holds").attributes
    (('big',), ('holds',), frozenset({'width'}))
    """

    def __init__(
        self,
        rules: str | Iterable[Rule],
        concepts: Iterable[str] = (),
        relations: Iterable[str] = (),
        attributes: Attributes | None = None,
        limited: bool = True,
    ) -> None:
        self.rules = tuple(dict.fromkeys(_parsed(rules, limited)))
        words = _Words(concepts, relations, attributes or {})
        for rule in self.rules:
            words.add_head(rule)
        clauses = [words.clause(rule) for rule in self.rules]
        self.names = words.names
        """The one spelling of each name that may be a value, by its folded form."""
        self.places = {head: len(slots) for head, slots in words.slots.items()}
        """How many places each head has."""
        self.clauses: dict[str, list[Clause]] = {head: [] for head in self.places}
        for head, base in words.extended.items():
            terms = (Variable("X"), Variable("Y"))[: self.places[head]]
            self.clauses[head].append(Clause(Goal(Predicate(head, Source.RULES), terms), (Goal(base, terms),), None))
        for clause, types in clauses:
            types.check_results()
            self.clauses[clause.head.predicate.name].append(words.within_scene(clause, types))

        about_objects = [head for head, slots in words.slots.items() if all(slot.is_object for slot in slots)]
        self.propositions = tuple(head for head in about_objects if self.places[head] == 0)
        self.concepts = tuple(head for head in about_objects if self.places[head] == 1)
        self.relations = tuple(head for head in about_objects if self.places[head] == 2)

        self._heads = {fold(head): head for head in self.places}
        self._uses = {
            head: [*dict.fromkeys(used.name for used in self._used(head) if used.source is Source.RULES)]
            for head in self.places
        }
        self._strata = components(self._uses)
        self._check_stratification()
        self._identity = repr([(clause.head, clause.body) for own in self.clauses.values() for clause in own])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __len__(self) -> int:
        return len(self.rules)

    def __str__(self) -> str:
        return "\n".join(map(str, self.rules))

    def head(self, predicate: str) -> str:
        """The head that is spelled so, as it was first given."""
        if fold(predicate) not in self._heads:
            raise BlicketError(f'No rule has the head "{predicate}".')
        return self._heads[fold(predicate)]

    def needs(self, predicate: str) -> set[str]:
        """The head itself and all heads on which it depends."""
        return set(postorder([self.head(predicate)], self._uses, set()))

    def strata(self, predicate: str) -> list[tuple[str, ...]]:
        """The groups of mutually recursive heads that a head needs, in the order of evaluation."""
        needed = self.needs(predicate)
        return [stratum for stratum in self._strata if stratum[0] in needed]

    def reads(self, predicate: str) -> Reads:
        used = {base for head in self.needs(predicate) for base in self._used(head)}
        sources = (Source.CONCEPT, Source.RELATION, Source.ATTRIBUTE)
        return Reads(*(frozenset(base.name for base in used if base.source is source) for source in sources))

    def _used(self, head: str) -> list[Predicate]:
        return [goal.predicate for clause in self.clauses[head] for goal in clause.goals]

    def _check_stratification(self) -> None:
        for stratum in self._strata:
            own = {Predicate(head, Source.RULES) for head in stratum}
            for clause in (clause for head in stratum for clause in self.clauses[head]):
                for goal in clause.goals:
                    if goal.negated and goal.predicate in own and clause.rule:
                        head, negated = clause.head.predicate.name, goal.predicate.name
                        circle = "itself" if head == negated else f'"{negated}", which depends on "{head}"'
                        raise clause.rule.refusal(
                            f'These rules are not stratified: "{head}" depends on the negation of {circle}.'
                        )


def parse_rules(text: str) -> tuple[Rule, ...]:
    """Read the syntax only. `Rules` checks the meaning.

    >>> print(*parse_rules("lone(X) <- object(X) and !edge(X,_)"))
    lone(X) :- object(X), not edge(X, _).
    """
    from blicket.grammar.rule_parsing import parse  # only now, since Lark takes a while to import

    return parse(text)


def _parsed(rules: str | Iterable[Rule], limited: bool) -> tuple[Rule, ...]:
    if isinstance(rules, str):
        return parse_rules(rules)
    given = tuple(rules) if isinstance(rules, Iterable) else (rules,)
    if not all(isinstance(rule, Rule) for rule in given):
        raise BlicketError("Rules are given as one text, such as `reached(X) :- start(X).`")
    if limited and len(given) > MAX_RULES:
        raise BlicketError(f"There may be at most {MAX_RULES:,} rules and facts.")
    return given


class _Words:
    """Finds the word for each predicate, and the types of the heads' places."""

    def __init__(self, concepts: Iterable[str], relations: Iterable[str], attributes: Attributes) -> None:
        self._values = {name: () if isinstance(own, Type | None) else tuple(own) for name, own in attributes.items()}
        self._types = {
            name: own if isinstance(own, Type) else type_of_values(self._values[name])
            for name, own in attributes.items()
        }
        self._owners = {
            value: name for name, values in self._values.items() for value in values if isinstance(value, str)
        }
        self.names = {fold(value): value for value in reversed(self._owners)}
        self._base: dict[str, list[Predicate]] = {OBJECT.name: [OBJECT]}
        sources = {Source.CONCEPT: [*self._owners, *concepts], Source.ATTRIBUTE: attributes, Source.RELATION: relations}
        for source, names in sources.items():
            for name in names:
                self._base.setdefault(fold(name), []).append(Predicate(name, source))
        for name, values in self._values.items():  # a number's concept is named as "digit 3" is
            self._owners |= {f"{name} {written(value)}": name for value in values if isinstance(value, int | Fraction)}
        self._heads: dict[str, str] = {}
        self.slots: dict[str, list[Slot]] = {}
        self.extended: dict[str, Predicate] = {}
        """The base word to which a head adds."""

    def add_head(self, rule: Rule) -> None:
        atom, key = rule.head, fold(rule.head.predicate)
        if key in self._heads:
            if len(atom.terms) != len(self.slots[self._heads[key]]):
                raise self._wrong_places(rule, atom)
        elif key in self._base:
            base = self._base_word(rule, atom)
            if base == OBJECT:
                raise rule.refusal('"object" is built in, so it cannot be a head.')
            if base.source is Source.ATTRIBUTE or (base.source is Source.CONCEPT and base.name in self._owners):
                what = "an attribute" if base.source is Source.ATTRIBUTE else f'a value of "{self._owners[base.name]}"'
                raise rule.refusal(
                    f'"{base.name}" is {what}. An object has just one value of an attribute, so no rule can add one. '
                    "Give the head another name."
                )
            self._heads[key], self.extended[base.name] = base.name, base
            self.slots[base.name] = self._slots(base)
        else:
            self._heads[key] = atom.predicate
            self.slots[atom.predicate] = [Slot() for _ in atom.terms]

    def clause(self, rule: Rule) -> tuple[Clause, RuleTypes]:
        types = RuleTypes(rule)
        for atom in (*rule.atoms, rule.head):
            predicate = self._resolve(rule, atom)
            for number, (term, slot) in enumerate(zip(atom.terms, self._slots(predicate), strict=True), 1):
                if term != Variable("_"):
                    types.place(term, slot, f'place {number} of "{predicate.name}"')
            if predicate.source is Source.ATTRIBUTE:
                check_values(rule, atom, self._values[predicate.name])
        for literal in rule.body:
            if isinstance(literal, Comparison):
                types.compare(literal)
        return clause_of(rule, lambda atom: self._resolve(rule, atom), self._spell), types

    def _spell(self, name: str) -> str:
        return self.names.setdefault(fold(name), name)

    def within_scene(self, clause: Clause, types: RuleTypes) -> Clause:
        """With `object(X)` for each object that is written or computed as a number, since the scene may lack it."""
        objects = [variable for variable, slot in types.slots.items() if slot.must_be_object]
        for goal in (clause.head, *clause.goals):
            places = zip(goal.terms, self._slots(goal.predicate), strict=True)
            objects += [variable for variable, slot in places if slot.must_be_object]
        found = wildcards(clause) | {variable for goal in clause.goals if not goal.negated for variable in goal.terms}
        checks = [Goal(OBJECT, (variable,)) for variable in dict.fromkeys(objects) if variable not in found]
        return clause._replace(body=(*clause.body, *checks))

    def _resolve(self, rule: Rule, atom: Atom) -> Predicate:
        key = fold(atom.predicate)
        if key in self._heads and len(self.slots[self._heads[key]]) == len(atom.terms):
            return Predicate(self._heads[key], Source.RULES)
        if key in self._heads or key in self._base:
            return self._base_word(rule, atom)
        known = [*self._heads.values(), *(words[0].name for words in self._base.values())]
        raise _unknown(rule, atom.predicate, known, f'Unknown word "{atom.predicate}".')

    def _base_word(self, rule: Rule, atom: Atom) -> Predicate:
        fitting = [word for word in self._base.get(fold(atom.predicate), ()) if PLACES[word.source] == len(atom.terms)]
        if not fitting:
            raise self._wrong_places(rule, atom)
        return next((word for word in fitting if word.name == atom.predicate), fitting[0])

    def _wrong_places(self, rule: Rule, atom: Atom) -> BlicketError:
        key = fold(atom.predicate)
        places = len(self.slots[self._heads[key]]) if key in self._heads else PLACES[self._base[key][0].source]
        return rule.refusal(
            f'"{atom.predicate}" has {places} place{"" if places == 1 else "s"}, not {len(atom.terms)}.'
        )

    def _slots(self, predicate: Predicate) -> list[Slot]:
        if predicate.source is Source.RULES:
            return self.slots[predicate.name]
        if predicate.source is Source.ATTRIBUTE:
            return [Slot(Type.OBJECT), Slot(self._types[predicate.name])]
        return [Slot(Type.OBJECT) for _ in range(PLACES[predicate.source])]


def check_values(rule: Rule, atom: Atom, values: Iterable[Value]) -> None:
    """Refuse a name that an attribute's atom can never hold, since a misspelt one would silently fail."""
    names = [value for value in values if isinstance(value, str)]
    compared = (one.terms for one in rule.body if isinstance(one, Comparison) and atom.terms[1] in one.terms)
    for term in (atom.terms[1], *(term for terms in compared for term in terms)):
        if names and isinstance(term, str) and fold(term) not in map(fold, names):
            raise _unknown(rule, term, names, f'"{term}" is no value of "{atom.predicate}".')


def _unknown(rule: Rule, word: str, known: Iterable[str], problem: str) -> UnknownWord:
    spellings = {fold(name): name for name in known}
    nearest = [spellings[key] for key in get_close_matches(fold(word)[:100], spellings)]
    if nearest:
        problem += " The nearest known words are " + ", ".join(f'"{name}"' for name in nearest) + "."
    return UnknownWord(rule.located(problem), word, nearest)
