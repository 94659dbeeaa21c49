"""Storing a user's rules: finding the word for each predicate, and making words of the heads."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from blicket.answers.answer import Lesson
from blicket.common.tables import counted
from blicket.errors import BlicketError, UnknownWord, attempt
from blicket.grammar.lesson_names import MAX_NAME_CHARACTERS
from blicket.grammar.names import fold
from blicket.grammar.open_phrases import tables
from blicket.grammar.rule_parsing import advice_on_predicate
from blicket.grammar.rule_syntax import MAX_RULES, Atom, Rule
from blicket.grammar.rules import check_values, parse_rules
from blicket.grammar.tokens import phrases
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.ontology.database import Rollback
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import NOT_IMPORTED, Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rule_book import QUANTITIES, RuleBook, check_rules, named, named_rules
from blicket.ontology.rule_editing import drop_rules
from blicket.ontology.rules import OBJECT, Sort, Use, head_of, typed_name, used_by, with_text, with_words
from blicket.reasoning.state import State, as_facts

PLACES = {Sort.CONCEPT: 1, Sort.RELATION: 2, Sort.ATTRIBUTE: 2, Sort.SAMENESS: 2}


def rules_in(text: str) -> tuple[Rule, ...]:
    """Those of a lesson that is written in Datalog. With an arrow after a head it must be, so its errors are raised."""
    if isinstance(text, str) and re.search(r"\)\s*(:-(?![()])|<-|←)|^\s*\w+\s*:-\s*\w", text):
        return parse_rules(text)
    facts = attempt(parse_rules, text) if isinstance(text, str) and re.match(r"\s*[a-z]\w*\(", text) else ()
    return () if isinstance(facts, BlicketError) else facts


def add_rules(state: State, text: str, scene: object = None, replace: bool = False) -> Lesson:
    if not (rules := parse_rules(text)):
        raise BlicketError("The text holds no rule. One looks like `pet(X) :- dog(X), not wild(X).`")
    facts = as_facts(scene)  # type: ignore[arg-type]
    if scene is not None and facts is None:
        raise BlicketError("Only a scene of facts can lend its words to rules.")
    knowledge = state.knowledge
    with knowledge.transaction(write=True), knowledge.database.savepoint():
        event = knowledge.history.record(Origin.TAUGHT, "\n".join(map(str, rules)))
        before = named_rules(knowledge, knowledge.rules.rules())
        if replace:
            _drop_earlier(knowledge, rules)
        tagger = Tagger(knowledge, state.vocabulary(), None if facts is None else facts.vocabulary, event, rules)
        tagged = tagger.with_words_for_heads()
        known = {*named_rules(knowledge, knowledge.rules.rules())}
        pairs = zip(tagged, named_rules(knowledge, tagged), strict=True)
        knowledge.rules.add([rule for rule, by_name in pairs if by_name not in known], event)
        after = named_rules(knowledge, knowledge.rules.rules())
        if {*after} == {*before}:
            raise Rollback
        if len(after) > MAX_RULES:
            raise BlicketError(f"A knowledge base may have at most {MAX_RULES:,} rules and facts. Nothing was changed.")
        check_rules(knowledge)
        heads = [named(knowledge, head) for head in dict.fromkeys(map(head_of, tagged))]
        new_relations = [head.key for head in heads if head.sort is Sort.RELATION and head.key in tagger.new_relations]
        notes = tuple(_notes(knowledge, state.model_vocabulary, heads, before, after))
        return Lesson((), notes, (*knowledge.introduced(event), *new_relations))
    return Lesson((), ("these rules were known already",), ())


def _drop_earlier(knowledge: KnowledgeBase, rules: Sequence[Rule]) -> None:
    heads = {fold(rule.head.predicate) for rule in rules}
    rows = knowledge.rules.stored(NOT_IMPORTED)
    drop_rules(knowledge, [row for row in rows if fold(named(knowledge, head_of(row.rule)).key) in heads])


def _notes(
    knowledge: KnowledgeBase, own_words: Vocabulary, heads: Sequence[Use], before: Sequence[Rule], after: Sequence[Rule]
) -> Iterator[str]:
    kept, counts = Counter(map(head_of, {*before} & {*after})), Counter(map(head_of, {*after}))
    places = knowledge.rules.other_heads()
    for head in heads:
        sort = "proposition" if head.sort is Sort.HELPER and places[head.key] == 0 else head.sort
        note = f'the {sort} "{head.key}" has {counted(counts[head], "rule")}'
        if kept[head]:
            note += f", {kept[head]:,} of them from before"
        if _is_recognised(knowledge, own_words, head):
            note += ", and still holds wherever it did without any"
        yield note


def _is_recognised(knowledge: KnowledgeBase, own_words: Vocabulary, head: Use) -> bool:
    if head.sort is Sort.CONCEPT:
        concept = knowledge.meant(knowledge.concept(head.key))
        return bool(knowledge.embeddings.under(concept)) or concept in knowledge.functions()
    is_own = isinstance(attempt(own_words.require, head.key, Role.RELATION), str)
    return head.sort is Sort.RELATION and (is_own or head.key in knowledge.examples.relations())


class Tagger:
    """Says which word each predicate and name of some rules is. A word that is known by its name alone gets stored."""

    def __init__(
        self, knowledge: KnowledgeBase, words: Vocabulary, lent: Vocabulary | None, event: int, rules: Sequence[Rule]
    ) -> None:
        self._knowledge, self._words, self._lent, self._event, self._rules = knowledge, words, lent, event, rules
        self._stored = knowledge.rules.rules()
        self._found: dict[tuple[str, int], Use] = {(OBJECT.key, 1): OBJECT}
        """By folded name and number of places. It begins with the words that only the stored rules know."""
        for atom in (atom for rule in self._stored for atom in (rule.head, *rule.atoms)):
            if not (use := Use.of(atom.predicate)).iri:
                self._found[fold(use.name), len(atom.terms)] = use
        self._unsorted: dict[Use, Rule] = {}
        """The new heads. They count as helpers until their types are known."""
        self.new_relations: set[str] = set()
        for rule in rules:
            self._add_head(rule)

    def with_words_for_heads(self) -> list[Rule]:
        """The tagged rules, once they are checked together with the stored ones."""
        tagged = [*map(self._tagged, self._rules)]
        checked = RuleBook(self._knowledge, [*self._stored, *tagged]).check()
        words: dict[Use, Use] = {}
        for head, rule in self._unsorted.items():
            if head.key in checked.concepts:
                words[head] = self._by_iri(Sort.CONCEPT, self._new_name(rule, Sort.CONCEPT))
            elif head.key in checked.relations:
                words[head] = Use(Sort.RELATION, fold(self._new_name(rule, Sort.RELATION)))
                self.new_relations.add(words[head].key)
        return [with_words(rule, lambda use: words.get(use, use)) for rule in tagged]

    def _add_head(self, rule: Rule) -> None:
        name, places = rule.head.predicate, len(rule.head.terms)
        if fold(name) == OBJECT.key:
            raise rule.refusal('"object" is built in, so it cannot be a head.')
        use = self._found.get((fold(name), places))
        if use is None or use.sort is Sort.CONCEPT:  # a scene's concept becomes a stored one
            use = self._known_head(rule) if places in (1, 2) else None
        if use is None:
            use = Use(Sort.HELPER, fold(name))
            self._unsorted[use] = rule
        if use.sort in (Sort.ATTRIBUTE, Sort.SAMENESS):
            raise rule.refusal(f'"{name}" belongs to an attribute, to which no rule can add. Choose another name.')
        self._found[fold(name), places] = use

    def _known_head(self, rule: Rule) -> Use | None:
        name = rule.head.predicate
        if len(rule.head.terms) == 2:
            return self._attribute(name) or self._relation(name, is_open=False)
        word = self._knowledge.find(name)
        return word and self._by_iri(Sort.CONCEPT if word.role is Role.CONCEPT else Sort.ATTRIBUTE, word.name)

    def _new_name(self, rule: Rule, sort: Sort) -> str:
        name = " ".join(rule.head.predicate.replace("_", " ").split())
        is_relation = self._words.matches(name, inflect=False) and not self._words.is_fallback_relation(fold(name))
        if fold(name) in phrases().reserved or (sort is Sort.CONCEPT and is_relation):
            raise rule.refusal(f'"{name}" has a meaning in questions already. Give the head another name.')
        if not (name.isprintable() and any(map(str.isalnum, name))) or len(name) > MAX_NAME_CHARACTERS:
            raise rule.refusal(f"A name has a letter or a digit, and at most {MAX_NAME_CHARACTERS} characters.")
        return name

    def _tagged(self, rule: Rule) -> Rule:
        def predicate(atom: Atom) -> str:
            key = fold(atom.predicate), len(atom.terms)
            if key not in self._found:
                self._found[key] = self._body_word(rule, atom)
            if self._found[key].sort is Sort.ATTRIBUTE:
                check_values(rule, atom, self._values(self._found[key]))
            return str(self._found[key])

        return with_text(rule, predicate, lambda name: str(self._value(name)))

    def _body_word(self, rule: Rule, atom: Atom) -> Use:
        name, places = atom.predicate, len(atom.terms)
        finders = {1: self._concept, 2: self._with_two_places}
        try:
            if use := self._lent_word(name, places) or (places in finders and finders[places](name)):
                return use
        except BlicketError as error:  # it names several concepts
            raise error.with_message(rule.located(str(error))) from None
        others = [count for key, count in self._found if key == fold(name)]
        if others := others or [count for count, find in finders.items() if find(name)]:
            raise rule.refusal(f'"{name}" has {counted(others[0], "place")}, not {places}.')
        own = get_close_matches(fold(name)[:MAX_NAME_CHARACTERS], [*QUANTITIES, *(key for key, _ in self._found)])
        near = (label for words in (self._lent, self._words) if words for label in words.nearest(name[:100]))
        nearest = [*dict.fromkeys(map(typed_name, (*own, *near)))][:3]
        advice = "Teach it, write a rule for it, or give a scene of facts that has it."
        if nearest:
            advice = "The nearest known words are " + ", ".join(f'"{word}"' for word in nearest) + "."
        advice = advice_on_predicate(name) or advice
        raise UnknownWord(rule.located(f'Unknown word "{name}". {advice}'), name, nearest)

    def _lent_word(self, name: str, places: int) -> Use | None:
        """The scene's word goes by its name, unless that is the main name of such a word here."""
        for word in self._lent.matches(name, inflect=False) if self._lent else ():
            if PLACES[sort := Sort(word.role.value)] == places:
                is_shared = word in self._knowledge.matches(word.name, inflect=False)
                is_measured = sort is Sort.ATTRIBUTE and not self._lent_values(word.name)
                return self._by_iri(sort, word.name) if is_shared and not is_measured else Use(sort, word.name)
        return None

    def _concept(self, name: str) -> Use | None:
        phrase = name if self._knowledge.matches(name) else name.replace("_", " ")
        if (word := self._knowledge.find(phrase)) and word.role is not Role.CONCEPT:
            return None
        found = attempt(self._knowledge.resolve, phrase, Role.CONCEPT)
        return self._by_iri(Sort.CONCEPT, found) if isinstance(found, str) else None

    def _with_two_places(self, name: str) -> Use | None:
        return self._attribute(name) or self._relation(name, is_open=True) or self._open_attribute(name)

    def _attribute(self, name: str) -> Use | None:
        """Or its sameness."""
        key = fold(name)
        for sort, phrase in ((Sort.ATTRIBUTE, key), (Sort.SAMENESS, key.removeprefix("same "))):
            for word in self._knowledge.matches(phrase, inflect=False):
                if word.role is Role.ATTRIBUTE:
                    return self._by_iri(sort, word.name)
        if key.startswith("same ") and (lent := self._lent_word(key.removeprefix("same "), 2)):
            return Use(Sort.SAMENESS, lent.key) if lent.sort is Sort.ATTRIBUTE else None
        return Use(Sort.ATTRIBUTE, key) if key in QUANTITIES else None

    def _open_attribute(self, name: str) -> Use | None:
        attribute = fold(name).removeprefix("same ")
        if self._words.open_vocabulary() and attribute in tables().attributes:
            return Use(Sort.ATTRIBUTE if attribute == fold(name) else Sort.SAMENESS, attribute)
        return None

    def _relation(self, name: str, is_open: bool) -> Use | None:
        """As a question reads it: "left of" is "left", unless it was taught under that very name."""
        key = fold(name)
        usual = tables().spellings.get(key) or phrases().prepositions.get(key, key)
        attempts = [(self._words.require, key), (self._words.resolve if is_open else self._words.require, usual)]
        found = (attempt(find, spelling, Role.RELATION) for find, spelling in attempts)
        return next((Use(Sort.RELATION, one) for one in found if isinstance(one, str)), None)

    def _value(self, name: str) -> Use:
        words = self._knowledge.matches(name, inflect=False)
        is_value = len(words) == 1 and self._knowledge.attributes(words[0].name)
        is_lent = self._lent and any(word not in words for word in self._lent.matches(name, inflect=False))
        return self._by_iri(Sort.VALUE, words[0].name) if is_value and not is_lent else Use(Sort.VALUE, name or " ")

    def _values(self, attribute: Use) -> list[str]:
        """The names that it is known to have. Without any, no name is refused."""
        knowledge, name = self._knowledge, named(self._knowledge, attribute).key
        stored = Neighbourhoods(knowledge).values(knowledge.concept(name)) if attribute.iri else ()
        values = [*self._lent_values(name), *(label for value in stored for label in knowledge.labels_of(value))]
        earlier = (use.key for rule in self._stored for use in used_by(rule) if use.sort is Sort.VALUE and not use.iri)
        return values and [*values, *earlier]

    def _lent_values(self, attribute: str) -> list[str]:
        lent = self._lent
        words = (
            ((label, word) for key in map(fold, lent.labels()) for label, word in lent.labelled(key)) if lent else ()
        )
        return [label for label, word in words if lent and attribute in lent.attributes(word.name)]

    def _by_iri(self, sort: Sort, name: str) -> Use:
        return Use(sort, f"<{self._knowledge.iri(self._knowledge.intern(name, Role.CONCEPT, self._event))}>")
