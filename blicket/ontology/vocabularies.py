"""The knowledge base's words as a parser sees them: with its taught relations, or over a scene of facts."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from blicket.errors import BlicketError, UnknownWord
from blicket.grammar.names import fold
from blicket.grammar.open_phrases import converse
from blicket.grammar.open_words import entry_of
from blicket.grammar.programs import reworded
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary, Word
from blicket.ontology.definitions import Meaning
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase
from blicket.ontology.rule_book import QUANTITIES, RuleBook, named
from blicket.ontology.rules import Sort, Use

MOST_KINDS = 10  # that are counted


def other_forms(heads: Sequence[str]) -> dict[str, str]:
    """What English makes of the names of relations that rules derive. A name alone must not answer in their place.

    >>> other_forms(["guards"])["guarding"], other_forms(["connected"])["connected to"]
    ('guards', 'connected')
    """
    forms = {}
    for head in heads:
        first, *rest = head.split()
        listed = entry_of(first)
        if listed.gerund and not listed.is_past and rest != ["of"]:
            forms[" ".join([listed.gerund, *rest])] = head
        if not (rest or first.endswith("ing") or (first.endswith("s") and listed.gerund)):
            forms[f"{head} to"] = head
    forms = {form: head for form, head in forms.items() if form not in heads}
    return forms | {converse(form): converse(head) for form, head in forms.items()}


class WithTaughtRelations(Lexicon):
    """Like a model's own, they take no name from a concept. Use it within one transaction."""

    def __init__(self, beneath: Vocabulary, knowledge: KnowledgeBase) -> None:
        super().__init__(beneath)
        self._knowledge = knowledge
        self._learned = dict(beneath.learned_relations())
        self._ruled = [head.key for head in knowledge.rules.heads(Sort.RELATION)]
        self._taught = [name for name in (*knowledge.examples.relations(), *self._ruled) if name not in self._learned]
        known = {name for own in (*self._learned, *self._taught) for name in (own, converse(own))}
        new = [name for name in self._ruled if name in self._taught and not beneath.labelled(name)]
        self._forms = {form: head for form, head in other_forms(new).items() if form not in known}
        self.add_learned((), {name: converse(name) for name in (*self._taught, *self._forms)})

    def relation_forms(self) -> Mapping[str, str]:
        return self._forms

    def named_relations(self) -> Iterable[str]:
        return [*super().named_relations(), *(name for name in self._taught if " " in name or name in self._ruled)]

    def other_heads(self) -> Mapping[str, int]:
        return self._knowledge.rules.other_heads()

    def resolve(self, phrase: str, role: Role = Role.ANY) -> str:
        """A box's quantities have no labels, so they take no name from a concept."""
        is_quantity = role is Role.ATTRIBUTE and fold(phrase) in QUANTITIES
        if is_quantity and all(word.role is not role for word in self.matches(phrase)):
            return fold(phrase)
        return super().resolve(phrase, role)

    def labelled(self, key: str) -> list[tuple[str, Word]]:
        """A single taught word has no label. It is a relation where a sentence has no other reading."""
        found = super().labelled(key)
        if not found and key in self._taught and (" " in key or key in self._ruled):
            return [(key, Word(key, Role.RELATION))]
        return found

    def kinds(self, name: str) -> int:
        knowledge = self._knowledge
        return (
            len(knowledge.hierarchy.seen_kinds(knowledge.concept(name), MOST_KINDS)) if knowledge.matches(name) else 0
        )

    def begins(self, word: str) -> bool:
        return super().begins(word) or any(name.startswith(f"{word} ") for name in self._taught)


class SceneVocabulary(Vocabulary):
    """The scene's main names, then defined words and heads, then the scene's synonyms, then the knowledge base's.

    It lives within one transaction.
    """

    def __init__(self, scene: Vocabulary, knowledge: KnowledgeBase) -> None:
        self._scene, self._knowledge = scene, knowledge
        self._found: dict[str, list[tuple[str, Word]]] = {}

    @cached_property
    def _ruled(self) -> set[int]:
        return self._knowledge.ruled()

    @cached_property
    def _ruled_relations(self) -> list[str]:
        return [head.key for head in self._knowledge.rules.heads(Sort.RELATION)]

    def learned_relations(self) -> Mapping[str, str | None]:
        pairs = {
            name: converse(name) for name in (*self._ruled_relations, *self._forms) if not self._scene.labelled(name)
        }
        return pairs | {other: one for one, other in pairs.items()}

    @cached_property
    def _forms(self) -> dict[str, str]:
        return {
            form: head for form, head in other_forms(self._ruled_relations).items() if not self._scene.labelled(form)
        }

    def relation_forms(self) -> Mapping[str, str]:
        return self._forms

    def named_relations(self) -> Iterable[str]:
        return [*self._scene.named_relations(), *self._ruled_relations]

    def other_heads(self) -> Mapping[str, int]:
        return self._knowledge.rules.other_heads()

    def labelled(self, key: str) -> list[tuple[str, Word]]:
        if key not in self._found:
            self._found[key] = self._main(key) or self._beyond_main_names(key)
        return self._found[key]

    def begins(self, word: str) -> bool:
        is_ruled = any(name.startswith(f"{word} ") for name in self._ruled_relations)
        return is_ruled or self._scene.begins(word) or self._knowledge.begins(word)

    def identified(self, iri: str) -> Word | None:
        word = self._knowledge.identified(iri)
        return word and self._counterpart(word)

    def labels(self) -> Iterable[str]:
        own = list(self._scene.labels())
        shared = [
            self._knowledge.concept(word.name) for text in own for _, word in self._knowledge.labelled(fold(text))
        ]
        shared += [*self._knowledge.defined(), *self._ruled]
        added = [text for concept in shared for text in self._knowledge.labels_of(concept)]
        return dict.fromkeys(own + added + self._ruled_relations)

    def attributes(self, name: str) -> list[str]:
        return self._scene.attributes(name) if self._is_own(name) else self._knowledge.attributes(name)

    def unknown_word(self, phrase: str, context: str | None = None) -> UnknownWord:
        if self._knowledge.matches(phrase):
            return UnknownWord(
                f'Unknown word "{phrase}" for this scene of facts. The knowledge base has it, but only defined '
                "words, heads of rules and synonyms of the scene's own words apply here.",
                phrase,
            )
        return super().unknown_word(phrase, context)

    def meaning(self, name: str) -> Meaning:
        """Of one of these words. The scene's facts are certain, so the knowledge base's kinds add nothing to them."""

        def translated(used: str, role: Role) -> str:
            word = self._counterpart(Word(used, role)) if role in WITH_IRIS else self.find(used, role=role)
            word = word or (Word(used, role) if used in self.learned_relations() else None)
            if word is None or word.role is not role:
                raise BlicketError(
                    f'The definition of "{name}" uses the {role.value} "{used}", which this scene of facts lacks.'
                )
            return word.name

        definition = None if self._is_own(name) else self._knowledge.definition(self._knowledge.concept(name))
        return Meaning(definition and reworded(definition, translated))

    def _is_own(self, name: str) -> bool:
        return bool(self._main(fold(name)))

    def _main(self, key: str) -> list[tuple[str, Word]]:
        return [(text, word) for text, word in self._scene.labelled(key) if text == word.name]

    def _beyond_main_names(self, key: str) -> list[tuple[str, Word]]:
        known = [(text, here) for text, word in self._knowledge.labelled(key) if (here := self._counterpart(word))]
        defined = [(text, word) for text, word in known if not self._is_own(word.name)]
        ruled = [(key, Word(key, Role.RELATION))] if key in self._ruled_relations else []
        return defined or self._scene.labelled(key) or known or ruled

    def _counterpart(self, word: Word) -> Word | None:
        """What a word of the knowledge base stands for here."""
        concept = self._knowledge.concept(word.name)
        keys = [*map(fold, self._knowledge.labels_of(concept))]
        candidates = [
            *(own for key in keys for _, own in self._main(key)),
            *([word] if self._knowledge.is_defined(concept) or concept in self._ruled else []),
            *(own for key in keys for _, own in self._scene.labelled(key)),
        ]
        return next(iter(candidates), None)


class SceneRuleBook(RuleBook):
    """The rules in the words of a scene of facts. A word that the scene lacks keeps its name."""

    def __init__(self, knowledge: KnowledgeBase, scene: Vocabulary) -> None:
        super().__init__(knowledge)
        self._scene, self._words = scene, SceneVocabulary(scene, knowledge)

    def derives(self, use: Use) -> bool:
        """No rule adds to a value of the scene's attributes."""
        is_own = use.sort is Sort.CONCEPT and Word(use.key, Role.CONCEPT) in self._scene.matches(use.key, inflect=False)
        return super().derives(use) and not (is_own and self._scene.attributes(use.key))

    def _word_here(self, use: Use) -> Use:
        if use.sort is Sort.HELPER:
            return use
        if use.iri:
            word = self._words.identified(use.iri)
        else:
            word = (self._words if use.sort is Sort.CONCEPT else self._scene).find(use.key, inflect=False)
        return Use(use.sort, word.name) if word else named(self._knowledge, use)

    def _meaning_here(self, name: str) -> Meaning:
        return self._words.meaning(name) if self._knowledge.is_known(name) else Meaning()
