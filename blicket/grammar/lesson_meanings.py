"""Translating the form of a lesson's sentence into statements, whichever parser gave it."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from blicket.errors import BlicketError
from blicket.grammar import open_words
from blicket.grammar.english import Unparsed
from blicket.grammar.forms import Form
from blicket.grammar.lesson_facts import hypernym_statements, part_statements, synonym_statements
from blicket.grammar.lesson_names import MAX_NAME_CHARACTERS, Name, Names
from blicket.grammar.lesson_wording import cannot_understand
from blicket.grammar.name_syntax import is_adverb, is_everyday, is_plural
from blicket.grammar.names import fold
from blicket.grammar.noun_phrases import NounPhrases
from blicket.grammar.open_words import entry_of
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import Absent, Defines, Relates, SameKind, Shows, Statement
from blicket.grammar.tokens import (
    Piece,
    Token,
    error_at,
    phrases,
    unquoted,
)
from blicket.grammar.vocabulary import Vocabulary

# No form expresses these, so a reading that has them outside its names has dropped them.
QUALIFIERS = {"can", "could", "will", "would", "want", "like", "only", "if", "whether", "about"}
CALLING = re.compile(r"\b(call|name|known)", re.IGNORECASE)
DEGREES = {"almost", "ever", "just", "never", "only", "rather", "very", "likely", "still"}


class LessonMeanings:
    """Translates one sentence. It takes over from the one `before` what "it" stands for."""

    def __init__(
        self, text: str, tokens: list[Token], words: Vocabulary, before: "LessonMeanings | None" = None
    ) -> None:
        self.text, self.tokens, self.names = text, tokens, Names(text, tokens, words)
        self._subjects: list[str] = before._subjects if before else []
        self._referent: Program | None = before._referent if before else None  # the object last pointed at
        self._relations: set[str] = {*before._relations} if before else set()  # of which the lesson has an example

    def statements(self, form: Form) -> list[Statement]:
        statements = [said for part in form.parts for said in self._statements_of(part)]
        if token := next(self._dropped(form), None):
            raise cannot_understand(self.text, token, 'No statement can say this. Say plainly: "This is a wug".')
        return statements

    def _dropped(self, form: Form) -> Iterator[Token]:
        """The words that the network may pass over, though they change what a lesson says."""
        yield from (token for token in self.tokens if token.kind in QUALIFIERS and not self.is_in_a_name(token))
        words = [part.held for part in form.walk() if part.name == "word"]
        for noun, that, verb in zip(self.tokens, self.tokens[1:], self.tokens[2:], strict=False):
            if that.kind in ("that", "which") and noun in words and verb in words and verb.kind != "ADJECTIVE":
                yield verb  # "birds that fly" are no flies

    def is_in_a_name(self, word: Token | Piece) -> bool:
        return any(place.start <= word.start < place.end for place in self.names.places)

    def _statements_of(self, form: Form) -> Iterator[Statement]:
        parts, names = form.parts, self.names
        match form.name:
            case "this_is" | "these_are" | "described" | "it_is" | "it_is_a":
                yield from self._labelled(form)
            case "absent":
                self._subjects, self._referent = [], SCENE
                yield Absent(names.known_concept(names.read(parts[0])))
            case "this_is_not" | "described_not" | "it_is_not":
                if form.name == "described_not":
                    self._subjects, self._referent = [], self._objects(parts[0], single=True)
                elif form.name == "this_is_not" and not (self._referent and self._is_about_it(parts[0].token)):
                    self._subjects, self._referent = [], SCENE
                yield Shows(names.known_concept(names.read(parts[-1])), self._pointed_at(parts[-1]), holds=False)
            case "relates":
                subject, anchor = (self._objects(phrase, single=True) for phrase in parts[::2])
                self._subjects, self._referent = [], subject
                relation = self._relation(parts[1].token, form.held is None)
                if active := self._active(relation):
                    relation, subject, anchor = active, anchor, subject
                yield Relates(relation, subject, anchor, holds=form.held is None)
            case "defines" | "defines_plural":
                yield self._definition(parts[0], parts[1], plural=form.name == "defines_plural")
            case "same_property":
                if len(set(self._set_subjects(parts[0]))) < 2:
                    raise BlicketError("It takes two or more words to describe the same property.")
                yield SameKind(tuple(self._subjects))
            case "synonyms" | "synonym_of" | "means":
                said = synonym_statements([names.read(name) for name in form.walk() if name.name == "name"], names)
                self._subjects, self._referent = [said[0].name], None
                yield from said
            case "hypernym_of":
                parent = names.read(parts[0].parts[0])
                yield from hypernym_statements(self._set_subjects(parts[1]), parent, names, says_kind=True)
            case "have" | "it_has" | "parts_of":
                *wholes, had = parts[::-1] if form.name == "parts_of" else parts
                subjects = self._subjects_of(wholes)
                yield from part_statements(subjects, [*map(names.read, had.parts)], names, holds=form.held is None)
            case _:
                says_kind = form.name in ("kinds", "it_is_a_kind")
                subjects = self._subjects_of(parts[:-1], names.read(parts[-1]) if says_kind else None)
                are_things = all(self._is_thing(names.read(name)) for own in parts[:-1] for name in own.parts)
                yield from hypernym_statements(subjects, names.read(parts[-1]), names, says_kind, are_things)

    def _labelled(self, form: Form) -> Iterator[Statement]:
        """The statements of a clause that gives an object a label. The words before it decide, for either parser."""
        names, label = self.names, self.names.read(form.parts[-1])
        before = self._before(label.place)
        may_be_plural = "the" not in before or label.spelling.islower()  # not in "The shoes are Adidas"
        plural = form.name == "these_are" or (before[-1:] != ["a"] and "are" in before and may_be_plural)
        if form.name == "described":
            self._subjects, self._referent = [], self._objects(form.parts[0], single=True)
        elif form.name in ("this_is", "these_are") and not (self._is_about_it(label.place) and self._subjects):
            is_same = self._referent and self._is_about_it(label.place)
            self._subjects, self._referent = [], self._referent if is_same else SCENE
        elif self._gives_a_hypernym(label, before):
            *modifiers, noun = names.described(label) if self._referent else [label]
            yield from (Shows(names.concept(word), self._pointed_at(form.parts[-1])) for word in modifiers)
            yield from hypernym_statements(self._subjects_of([]), noun, names, says_kind=False, are_things=True)
            return
        referent = self._pointed_at(form.parts[-1])  # "It is white" does not make every dog white
        words = names.concepts(label, plural)
        if not self._subjects or before[-1:] == ["a"] or "called" in before:
            self._subjects = words[-1:]
        yield from (Shows(word, referent) for word in words)

    def _is_about_it(self, label: Token) -> bool:
        return bool({"it", "they"} & {*self._before(label)})

    def _gives_a_hypernym(self, label: Name, before: list[str]) -> bool:
        """ "It is a bird" does after "This is a wug", but "It is a beagle" does not after "This is a dog"."""
        is_noun = before[-1:] == ["a"] or (before[-1:] == ["are"] and is_plural(label.spelling))
        is_further = before[-2:] == ["and", "a"]
        if not is_noun or is_further or "called" in before or (self._referent and not self._subjects):
            return False
        if not self._referent:
            return True
        subject, noun = self._subjects[-1], self.names.described(label)[-1].spelling
        if open_words.singular(noun) in open_words.broader(subject):
            return True
        is_general = subject in open_words.broader(noun) or is_everyday(subject)
        return not (is_general or (self.names.words.attributes(subject) and not self.names.known(label)))

    def _subjects_of(self, names: Sequence[Form], parent: Name | None = None) -> list[str]:
        """The sentence's subjects: those that it lists, or else "it"."""
        if not (self._set_subjects(names[0], parent) if names else self._subjects):
            raise BlicketError('The lesson does not say what "it" is. Begin with its name: "This is a wug."')
        return self._subjects

    def _pointed_at(self, name: Form) -> Program:
        if self._referent is None:
            problem = 'No object was pointed at. For a fact about the word, say "a kind of":'
            raise error_at(self.text, name.token, problem)
        return self._referent

    def _relation(self, place: Token, holds: bool) -> str:
        """The name of the known relation that the words stand for, or else the words themselves as a new name."""
        tokens = [token for token in self.tokens if place.start <= token.start < token.end <= place.end]
        self.names.places.append(place)
        kinds, name = [token.kind for token in tokens], fold(unquoted(self.text[place.start : place.end]))
        if (first := name.split()[0]) in DEGREES or is_adverb(first):
            raise cannot_understand(self.text, tokens[0], "A relation holds or does not. Say the lesson without this.")
        if "RELATION" in kinds and not {"UNKNOWN", "ADJECTIVE"} & {*kinds}:
            return fold(tokens[kinds.index("RELATION")].text)
        name = phrases().prepositions.get(name, name)
        if name in self.names.words.learned_relations():
            return name
        article = next(token.kind for token in self.tokens if token.start >= place.end)
        if name.endswith("ly") or (article == "a" and kinds[-1].isupper() and not name.endswith("ing")):
            raise Unparsed("This is no relation.")  # "The cube is hardly a wug"
        if word := self.names.words.find(name, inflect=False):
            raise error_at(self.text, place, f'"{word.name}" is {word.role.with_article}, but a relation belongs here:')
        if len(name) > MAX_NAME_CHARACTERS or (name in phrases().reserved and name not in phrases().prepositions):
            raise error_at(self.text, place, "This cannot be a relation's name:", 'Add a word, as in "looking at".')
        if not holds and name not in self._relations:
            raise error_at(self.text, place, f'Unknown relation "{name}". Show first what it holds of:')
        self._relations.add(name)
        return name

    def _active(self, relation: str) -> str | None:
        """ "Nuzzling" for "nuzzled by", unless the passive is stored itself."""
        verb, _, rest = relation.partition(" ")
        is_passive = rest == "by" and entry_of(verb).is_past and relation not in self.names.words.learned_relations()
        return entry_of(verb).gerund if is_passive else None

    def _objects(self, phrase: Form, single: bool = False) -> Program:
        return NounPhrases(self.text, self.names.words).objects(phrase, single=single)

    def _definition(self, name: Form, phrase: Form, plural: bool) -> Defines:
        word = self.names.read(name)
        is_last = {"is", "are"} & {*self._before(word.place)} and not CALLING.search(self.text)
        if is_last and (len(phrase.parts) == 1 or open_words.word_class(word.spelling) or self.names.known(word)):
            # "A red cube is a blicket" defines its last word, but "A black dog is a mammal" does not.
            raise Unparsed("Only a made-up word is defined at the end of a sentence.", word.place, self.text)
        if [part.held and part.held.kind for part in phrase.parts] == ["UNKNOWN"]:
            raise self.names.unknown_parent(self.names.read(phrase.parts[0]))
        if all(part.name == "negated" for part in phrase.parts):
            problem = "A word is not defined by what it is not:"
            raise error_at(self.text, name.token, problem, 'For all other things, say "a thing that is not".')
        if plural and not word.quoted and " and " in word.spelling and not self.names.known(word):
            raise error_at(self.text, word.place, "Define one word at a time:", "Or quote these as one name.")
        defined = self.names.one_concept(word, plural)  # first, so that a circular definition is reported as one
        self._subjects, self._referent = [defined], None
        if (objects := self._objects(phrase)) == SCENE:
            raise error_at(self.text, name.token, "This would be a word for everything:", "Say what it is like.")
        return Defines(defined, objects)

    def _set_subjects(self, listed: Form, parent: Name | None = None) -> list[str]:
        if not (names := [self.names.read(name) for name in listed.parts]):
            raise Unparsed("The sentence has no subject.")
        is_capitalised = any(name.spelling[0].isupper() for name in names)  # "Gaviiformes" is no plural
        plural = (
            self._has_plural_verb()
            and not is_capitalised
            and sum(is_plural(n.spelling) for n in names) * 2 >= len(names)
        )
        self._subjects, self._referent = [self.names.one_concept(name, plural, parent) for name in names], None
        self._refuse_interjection(names)
        return self._subjects

    def _refuse_interjection(self, names: list[Name]) -> None:
        """In "Mom, birds have wings", the first word is unlike the others of its list. "Fish" can be a plural."""
        first, *others = names
        if others and self.text[first.place.end :].lstrip()[:1] in ",:-–—" and all(map(self._is_thing, others)):
            may_be_plural = {"animal", "food"} & {*open_words.broader(first.spelling)}
            if not (first.quoted or self._is_thing(first) or may_be_plural):
                raise cannot_understand(self.text, first.place, "Leave this word out or, if it is a name, quote it.")

    def _is_thing(self, name: Name) -> bool:
        """Whether it has an article or is a plural, as an attribute's values seldom are."""
        return self._before(name.place)[-1:] in (["a"], ["all"]) or is_plural(name.spelling)

    def _has_plural_verb(self) -> bool:
        verb = next((token for token in self.tokens if token.kind in ("is", "are", "has")), None)
        return verb is not None and verb.kind != "is" and self.text[verb.start : verb.end].lower() != "has"

    def _before(self, place: Token) -> list[str]:
        """The kinds of the tokens that come before a name in its clause."""
        kinds = [
            token.kind for token in takewhile(lambda t: not place.start <= t.start < t.end <= place.end, self.tokens)
        ]
        return kinds[len(kinds) - kinds[::-1].index(";") :] if ";" in kinds else kinds
