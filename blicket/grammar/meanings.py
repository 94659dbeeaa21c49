"""Translating a question's form, as either parser gives it, into a program."""

from collections.abc import Sequence

from blicket.errors import BlicketError
from blicket.grammar import open_words
from blicket.grammar.attachment import with_object_asked, with_relation_of
from blicket.grammar.forms import FRAMES, REFERENT, Form
from blicket.grammar.noun_phrases import (
    NounPhrases,
    Referent,
    alternatives,
    combine,
    concept_words,
    is_mutual,
    is_plural,
    numbers,
    operate,
    with_noun_of,
)
from blicket.grammar.open_phrases import ENDS, tables
from blicket.grammar.programs import PROMINENT, SCENE, Program, within
from blicket.grammar.tokens import Token, error_at
from blicket.grammar.vocabulary import Role

COMPARISONS = {"more": "CountGreaterThan", "fewer": "CountLessThan", "as_many": "CountEqual"}
SEVERAL_KINDS = 3  # with fewer, "the dog" would always be called a puppy
ONLY_PAIRWISE = "The engine compares objects only two at a time:"


def negate(truth: Program) -> Program:
    return operate("Not", truth)


class Meanings(NounPhrases):
    """Translates one question. Each `case` is the name of a form in forms.py."""

    def question(self, form: Form) -> Program:
        parts = form.parts
        match form.name:
            case "given":
                self.antecedent = self.definite(parts[0])
                if self.antecedent.quantifier == "plural" and _has_no_noun(parts[1]):
                    self.scope = self.antecedent.objects
                return self.question(parts[1])
            case "among":
                self.scope = self.objects(parts[0])
                return self.question(parts[1])
            case "without":
                self.scope = operate("Exclude", self.scope, self.referent(parts[0]).objects)
                return self.question(parts[1])
            case "exist" if is_mutual(form) and (fewer := _without_two(parts[0])):
                return self.question(form._replace(parts=(fewer,)))
            case "exist":
                return operate("Exist", *self._sets(parts))
            case "exist_both":
                phrases = [parts[0], *alternatives(parts[1])]
                listed = self._sets([self.with_shared_ending(phrase, phrases[-1]) for phrase in phrases])
                return combine("And", (operate("Exist", objects) for objects in listed))
            case "exist_without":
                there, absent = (operate("Exist", self.objects(part, self.scope)) for part in parts)
                return operate("And", there, negate(absent))
            case "listing" if not parts[0].parts or is_plural(parts[0]):
                return operate("List", *self._sets(parts))
            case "listing":
                return self._naming(self.definite(parts[0], self.scope), parts[0], any_will_do=True)
            case "fronted":  # "On what furniture is the lamp?"
                phrase = parts[0]._replace(parts=(*parts[0].parts, Form("inverse", form.held, parts[1:])))
                return self.question(Form("identify", None, (Form("the", None, (phrase,)),)))
            case "offered" if FRAMES[parts[0].name].slots[:1] == (REFERENT,):  # "What is he holding, a cup or a pen?"
                asked = with_object_asked(parts[0].parts[0], self.text)
                return self.question(
                    Form("choose", None, (asked if asked.name != "others" else Form("it"), *parts[1:]))
                )
            case "offered":
                raise BlicketError(
                    'The engine cannot choose here. Ask "Is it a cube or a ball?", or leave the options out.'
                )
            case "differs":
                return negate(self.question(form._replace(name="same")))
            case "no_fewer" | "no_more":
                return negate(operate(COMPARISONS[form.name.removeprefix("no_")], *self._sets(parts)))
            case "side_of_it":
                left, right = (Token("RELATION", side, 0, 0) for side in ("left", "right"))
                return self.question(Form("choose_side", left, (parts[1], Form("placed", right, parts[:1]))))
            case "identify":
                form = form._replace(parts=(parts := (with_object_asked(parts[0], self.text),)))
            case "query" if parts[0].name == "others":  # "How is the weather?"
                form = form._replace(parts=(parts := (Form("it"),)))
            case "none":
                return negate(operate("Exist", *self._sets(parts)))
            case "count":
                return self._count(parts[0])
            case "at_least" | "at_most" | "more_than" | "fewer_than" | "exactly":
                name, number = form.name, int(form.token.text)
                if is_mutual(form):  # "of the same color" is tested in pairs, which cannot find a group of three
                    name = "at_least" if name == "exactly" else name
                    if _threshold(name, number) != 2:
                        raise error_at(self.text, form.token, ONLY_PAIRWISE)
                return self._compare_with_number(name, number, self._count(parts[0]))
            case "more" | "fewer" | "as_many":
                return operate(COMPARISONS[form.name], *self._sets(parts))
            case "more_of" | "fewer_of":
                operation, sets = COMPARISONS[form.name.removesuffix("_of")], self._sets(parts)
                return self._choose([operate(operation, *sets), operate(operation, *sets[::-1])], parts)
            case "difference":
                return operate("Difference", *(operate("Count", objects) for objects in self._sets(parts)))
            case "commonest" | "rarest" | "commonest_kind" | "rarest_kind":
                operation = "MostCommon" if form.name.startswith("commonest") else "LeastCommon"
                return operate(operation, *self._sets(parts), word=self._attribute_or_shape(form))
            case "repeated":
                return self._repeated(form)
            case "choose_one":
                return self._choose_one(*parts)
            case "synonym" | "hypernym" | "meronym" | "same_kind" | "hyponym" | "holonym" | "hyponyms":
                words = [self.word(term.token, Role.ANY) for term in parts]
                if form.name == "holonym" and self.text[parts[1].token.end - 1] not in "\"”'’":
                    words[1] = self.vocabulary.singular(words[1])
                return _about_words(form.name, [operate("Word", word=word) for word in words])
            case "same_of":
                if self.attributes(parts[0]) != self.attributes(parts[2]):
                    raise error_at(self.text, parts[2].token, "Only values of one attribute can be the same:")
                return self.question(Form("same", None, (parts[1], parts[0], parts[3])))
            case "uniform" if parts[0].name in ("some", "bare") and (fewer := _without_two(parts[0].parts[0])):
                return self.question(form._replace(parts=(Form("some", None, (fewer,)), parts[1])))
            case "uniform" if parts[0].name in ("some", "bare") and (counts := numbers(parts[0].parts[0])):
                raise error_at(self.text, counts[0].token, ONLY_PAIRWISE)
        subject = self.referent(parts[0], self.scope)
        if subject.objects not in (SCENE, PROMINENT):
            self.antecedent = self.antecedent or subject
        return self._about_subject(subject, form)

    def _about_subject(self, subject: Referent, form: Form) -> Program:
        """Translate a question whose first part is its subject, such as "Is the cube red?" or "What is it?"."""
        parts = form.parts
        match form.name:
            case "verify" if [part.name for part in parts[1].parts] == ["alike"] and not is_mutual(form):
                return self._same(subject, *parts[1].parts[0].parts)
            case "verify":
                return self._verify(subject, parts[1])
            case "choose" if subject.quantifier in ("every", "some"):
                return self._verify(subject, Form("phrase", None, (Form("either", None, parts[1:]),)))
            case "choose_anchor":
                anchors = [self.referent(part).objects for part in parts[1:]]
                nearest = operate("Nearest", operate("Union", *anchors), subject.objects)
                return self._choose([operate("Exist", within(one, nearest)) for one in anchors], parts[1:])
            case "choose":
                options = [parts[1], *(with_relation_of(parts[1], option) for option in alternatives(parts[2]))]
                return self._choose_for(subject, [with_noun_of(option, options[-1]) for option in options])
            case "choose_side":
                return self._choose_for(subject, _phrases(parts[1]._replace(held=form.held), parts[1]))
            case "which_side":
                sides = (Form("side", Token("RELATION", side, 0, 0)) for side in ("left", "right"))
                return self._choose_for(subject, _phrases(*sides))
            case "how":
                antonym = form.token._replace(text=open_words.entry_of(form.token.text).antonym)
                return self._choose_for(subject, _phrases(Form("word", form.token), Form("word", antonym)))
            case "where":
                places = (
                    operate("Relate", subject.objects, word=self.vocabulary.converse(way)) for way in ("on", "in")
                )
                larger = operate("Relate", subject.objects, word="larger")  # or a man would be in his shirt
                return operate("Identify", operate("Any", within(combine("Union", places), larger)))
            case "same":
                return self._same(subject, parts[1], parts[2])
            case "uniform" | "varied":
                answer = self._uniform if form.name == "uniform" else self._varied
                return combine("And", (answer(subject, attribute) for attribute in self.attributes(parts[1])))
            case "query":
                return self._value(subject, self.word(form.token, Role.ATTRIBUTE))
            case "material":
                return self._value(subject, self.vocabulary.require("material", Role.ATTRIBUTE))
            case "classify":
                return operate("Classify", subject.objects, word=self.word(form.token, Role.CONCEPT))
        phrase = parts[0].parts[0] if parts[0].name in ("the", "bare", "some", "every") else Form("phrase")
        if form.name == "which_kind" and self.has_names and (nouns := self._nouns(phrase)):
            return operate("Classify", subject.objects, word=nouns[-1])
        is_open = _is_left_open(phrase)
        if subject.quantifier == "one" or (subject.quantifier == "some" and self.has_names):
            return self._naming(subject, phrase, is_open)
        if not is_open and self._knows_shapes() and not self.has_names:
            return self._value(subject, self._attribute_or_shape(form))
        return operate("List", subject.objects)

    def _naming(self, subject: Referent, phrase: Form, any_will_do: bool) -> Program:
        """In a photograph, "What is he wearing?" has several right answers, and each is a kind of clothing."""
        objects = subject.objects
        if not self.has_names:
            return operate("Identify", objects)
        nouns = self._nouns(phrase)
        asked = (tables().objects.get(part.token.text) for part in phrase.parts if part.name == "inverse")
        if not nouns and (noun := next(asked, None)) and self.vocabulary.kinds(noun):
            nouns, objects = [noun], operate("Filter", objects, word=noun)
        objects = operate("Any", objects) if any_will_do else objects
        if nouns and self.vocabulary.kinds(nouns[-1]) >= SEVERAL_KINDS:
            return operate("Classify", objects, word=nouns[-1])
        return operate("Identify", objects)

    def _nouns(self, phrase: Form) -> list[str]:
        return [self.word(word.token, Role.CONCEPT) for word in concept_words(phrase) if word.token.kind != "ADJECTIVE"]

    def _choose_for(self, subject: Referent, options: Sequence[Form]) -> Program:
        subject = self._as_one(subject)
        return self._choose([self._verify(subject, option) for option in options], options)

    def _as_one(self, subject: Referent) -> Referent:
        """In a photograph, "the shoes" are asked about as one thing. Equals among them must still agree."""
        is_one = self.has_names and subject.quantifier == "plural" and not subject.members
        return Referent(subject.objects) if is_one else subject

    def _sets(self, phrases: Sequence[Form]) -> list[Program]:
        """The set of objects that each phrase describes."""
        return [self.objects(with_noun_of(phrase, phrases[-1]), self.scope) for phrase in phrases]

    def _count(self, form: Form) -> Program:
        if form.name == "objects":
            return operate("Count", *self._sets(form.parts))
        return operate("CountValues", *self._sets(form.parts), word=self._attribute_or_shape(form))

    def _knows_shapes(self) -> bool:
        return any(word.role is Role.ATTRIBUTE for word in self.vocabulary.matches("shape"))

    def _attribute_or_shape(self, form: Form) -> str:
        """The attribute that the form names. If it names none, as in "what kind of thing", the shape is meant."""
        return self.word(form.token, Role.ATTRIBUTE) if form.held else self.vocabulary.require("shape", Role.ATTRIBUTE)

    def _compare_with_number(self, name: str, number: int, amount: Program) -> Program:
        if name == "exactly":
            return operate("Equals", amount, word=str(number))
        reached = operate("AtLeast", amount, word=str(_threshold(name, number)))
        return negate(reached) if name in ("at_most", "fewer_than") else reached

    def _repeated(self, form: Form) -> Program:
        """Translate "What color are two of the cubes?" and "What shape is there only one of?"."""
        counts = numbers(form.parts[0])
        objects = self.objects(
            Form("phrase", None, tuple(p for p in form.parts[0].parts if p not in counts)), self.scope
        )
        attribute = self.word(form.token, Role.ATTRIBUTE)
        matching = operate("AERelateAny", objects, word=attribute)
        if counts and counts[0].token.text == "1":
            return operate("Query", operate("Exclude", objects, matching), word=attribute)
        alike = within(objects, matching)
        return operate(
            "Shared", operate("Exactly", alike, word=counts[0].token.text) if counts else alike, word=attribute
        )

    def _choose_one(self, predicate: Form, *options: Form) -> Program:
        """Translate "Which is larger, the cube or the ball?"."""
        pair = self.referent(Form("pair", None, options), self.scope)
        chosen = self.objects(predicate, pair.objects, single=True)
        return self._choose([operate("Exist", within(member.objects, chosen)) for member in pair.members], options)

    def _value(self, subject: Referent, attribute: str) -> Program:
        operation = {"one": "Query", "most": "MostCommon"}.get(self._as_one(subject).quantifier, "Shared")
        return operate(operation, subject.objects, word=attribute)

    def _verify(self, subject: Referent, predicate: Form) -> Program:
        """Whether the predicate holds of the subject: of all, most, half or some of it, as its quantifier says."""
        if subject == self.antecedent and any(part.parts == (Form("it"),) for part in predicate.parts):
            raise BlicketError('Nothing is related to itself. Say what "it" is.')
        if Form("sole") in predicate.parts:
            predicate = predicate._replace(parts=tuple(part for part in predicate.parts if part.name != "sole"))
            others = operate("Exclude", self.objects(predicate), subject.objects)
            return operate("And", self._verify(subject, predicate), negate(operate("Exist", others)))
        if subject.members and not is_mutual(predicate):
            return combine("And", (self._verify(member, predicate) for member in subject.members))
        if subject.quantifier == "one" and subject.objects != PROMINENT and not is_mutual(predicate):
            return operate("Exist", self.said_of(operate("Unique", subject.objects), predicate))
        if subject.quantifier in ("one", "some"):
            return operate("Exist", self.said_of(subject.objects, predicate))
        fitting = self.objects(predicate, subject.objects if is_mutual(predicate) else SCENE)
        exceptions = operate("Exclude", operate("Some", subject.objects), fitting)
        if subject.quantifier in ("most", "half"):
            comparison = "CountGreaterThan" if subject.quantifier == "most" else "CountEqual"
            return operate(comparison, self.said_of(subject.objects, predicate), exceptions)
        return negate(operate("Exist", exceptions))

    def _choose(self, truths: Sequence[Program], options: Sequence[Form]) -> Program:
        """A choice among the options. Each is named in the answer by a word that no other option has."""
        phrases = [option.parts[0] if option.name in ("the", "bare") else option for option in options]
        words = [self._option_words(with_noun_of(phrase, phrases[-1])) for phrase in phrases]
        names = [next((word for word in own if sum(word in other for other in words) == 1), None) for own in words]
        if None in names:
            raise BlicketError("No word tells the choices apart, so none could be the answer. Ask about each.")
        return operate("Choose", *(operate("Option", truth, word=n) for truth, n in zip(truths, names, strict=True)))

    def _option_words(self, option: Form) -> list[str]:
        """The words that could name an option in an answer, the best first."""
        relations = [part for part in option.parts if part.held and part.held.kind == "RELATION"]
        anchors = [word for part in option.walk() if part.name == "phrase" for word in concept_words(part)[::-1]]
        return [self._option_word(part) for part in concept_words(option)[::-1] + relations + anchors]

    def _option_word(self, part: Form) -> str:
        """Of a photograph, the answer is in the asker's own word: "wooden", and not "wood"."""
        if part.token.kind == "RELATION":
            name = self.word(part.token, Role.RELATION)
            return ENDS.get(name, name) if self.has_names and part.name == "side" else name
        name = self.word(part.token, Role.ANY)
        is_synonym = self.has_names and self.vocabulary.matches(part.token.text, inflect=False)
        return part.token.text.lower() if is_synonym and part.token.text.lower() != name.lower() else name

    def _same(self, subject: Referent, attributes: Form, other: Form) -> Program:
        """Whether the subject has the same values of these attributes as `other`."""
        anchor = self.referent(other)
        if subject.quantifier == anchor.quantifier == "one":
            names = self.attributes(attributes)
            return combine("And", (operate("AEQuery", subject.objects, anchor.objects, word=name) for name in names))
        return self._verify(subject, Form("phrase", None, (Form("alike", None, (attributes, other)),)))

    def _uniform(self, subject: Referent, attribute: str) -> Program:
        """Whether the subject's objects share one value of the attribute."""
        if [member.quantifier for member in subject.members] == ["one", "one"]:
            return operate("AEQuery", *(member.objects for member in subject.members), word=attribute)
        if subject.quantifier == "some":
            matching = operate("AERelateAny", subject.objects, word=attribute)
            return operate("Exist", operate("Intersection", subject.objects, matching))
        if subject.quantifier in ("most", "half"):
            raise BlicketError(f'The engine cannot express this. Ask "What {attribute} are most of them?"')
        values = operate("CountValues", operate("Some", subject.objects), word=attribute)
        return operate("Equals", values, word="1")

    def _varied(self, subject: Referent, attribute: str) -> Program:
        """ "Of different colors" means not all of one color. "All of different colors" means that no two share one."""
        alike = subject._replace(quantifier="some" if subject.quantifier == "every" else "plural")
        return negate(self._uniform(alike, attribute))


def _about_words(asked: str, words: Sequence[Program]) -> Program:
    match asked:
        case "hyponyms":
            return operate("Kinds", *words)
        case "hyponym":
            return operate("MetaVerify", *words[::-1], word="synonym" if words[0] == words[1] else "hypernym")
        case "holonym":
            return operate("MetaVerify", *words[::-1], word="meronym")
    return operate("MetaVerify", *words, word=asked)


def _threshold(comparison: str, number: int) -> int:
    """The count at which the answer flips: "more than 2" and "at most 2" both ask whether there are at least 3."""
    return number + 1 if comparison in ("more_than", "at_most") else number


def _phrases(*parts: Form) -> list[Form]:
    return [Form("phrase", None, (part,)) for part in parts]


def _is_left_open(phrase: Form) -> bool:
    """Whether it is "what is red" or "what he holds", and not "the red thing"."""
    names = {part.name for part in phrase.parts}
    return bool(names and "word" not in names) or bool(names & {"being", "inverse"})


def _without_two(phrase: Form) -> Form | None:
    """The phrase without its "two", or None if it has none. "Any two cubes" does not presume exactly two."""
    kept = tuple(part for part in phrase.parts if part.name != "number" or part.token.text != "2")
    return None if kept == phrase.parts else phrase._replace(parts=kept)


def _has_no_noun(question: Form) -> bool:
    """Whether the subject has no noun or pronoun, as in "There are two cubes. Which is larger?"."""
    subject = next((form for form in question.walk() if form.name == "phrase"), Form("phrase"))
    has_head = any(part.name == "word" and part.token.kind != "ADJECTIVE" for part in subject.parts)
    return not has_head and all(form.name not in ("it", "other") for form in question.walk())
