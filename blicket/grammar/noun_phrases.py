"""Translating noun phrases into programs that give sets of objects."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import dropwhile
from typing import Literal, NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.attachment import OPPOSITES, stray_comma, with_doer, with_owner
from blicket.grammar.forms import CONCEPT, Form
from blicket.grammar.programs import PROMINENT, SCENE, Program, within
from blicket.grammar.tokens import Token, error_at
from blicket.grammar.vocabulary import Role, Vocabulary

CONVERSES = OPPOSITES | {"near": "near", "touching": "touching", "hidden": "hiding", "hiding": "hidden"}
# A selector, such as a superlative, picks among the objects that the rest of the phrase describes.
SELECTORS = {"extreme", "remotest", "closest", "furthest", "rank", "nearest", "farthest"}
_ADJECTIVAL = ({"ADJECTIVE"}, {"joined"}, {"ADJECTIVE", "joined"})
PRONOUNS = {"he": ("man", "boy"), "she": ("woman", "girl")}
NEED_AN_OBJECT = ("on", "in", "has", "of")
HALVES = ("left", "right", "above", "below")
# What to add to the number, for the least count that holds and for the least that is too high.
COUNTED: dict[str, tuple[int | None, int | None]] = {
    "at_least_of": (0, None),
    "more_than_of": (1, None),
    "exactly_of": (0, 1),
    "at_most_of": (None, 1),
    "fewer_than_of": (None, 0),
    "none_of": (None, 1),
}
PLURAL_PRONOUN = re.compile(r"\b(they|them|their|these|those)", re.IGNORECASE)
MAX_RANK = 4  # each further rank doubles the size of the program


class Referent(NamedTuple):
    """The objects that a noun phrase refers to, and how its determiner quantifies over them."""

    objects: Program
    quantifier: Literal["one", "some", "plural", "every", "most", "half"] = "one"
    members: tuple[Referent, ...] = ()
    """For a conjunction such as "the cube and the ball", the referent of each side."""


def operate(operation: str, *inputs: Program, word: str | None = None) -> Program:
    return Program(operation, inputs, word)


def combine(operation: str, programs: Iterable[Program]) -> Program:
    return reduce(lambda first, second: operate(operation, first, second), programs)


def is_plural(phrase: Form) -> bool:
    return any(
        (part.name == "number" and part.token.text != "1")
        or (part.name == "word" and part.token.kind in ("PLURAL", "things"))
        or (part.name == "word" and part.token.kind == "SHAPE" and part.token.text.lower().endswith("s"))
        for part in phrase.parts
    )


def numbers(phrase: Form) -> list[Form]:
    return [part for part in phrase.parts if part.name == "number"]


def is_mutual(form: Form) -> bool:
    """Whether the form compares objects with each other, as "of the same color" does with no "as"."""
    return any(part.name == "others" for part in form.walk())


def concept_words(phrase: Form) -> list[Form]:
    return [part for part in phrase.parts if part.name == "word" and part.token.kind in (*CONCEPT, "UNKNOWN")]


def with_noun_of(phrase: Form, following: Form) -> Form:
    """Give a phrase without a noun that of the following one: in "more red than blue cubes", red means red cubes."""
    if {part.token.kind if part.name == "word" else part.name for part in phrase.parts} not in _ADJECTIVAL:
        return phrase
    *_, last = alternatives(following)
    words = concept_words(last)
    described = words[1:] or any(part.name in ("joined", "either") for part in last.parts)
    shared = [word for word in words if word.token.kind != "ADJECTIVE"] if described else []
    return phrase._replace(parts=(*phrase.parts, *shared))


def alternatives(phrase: Form) -> Iterator[Form]:
    """The phrases that "or" joins, or else the phrase itself."""
    if [part.name for part in phrase.parts] == ["either"]:
        for side in phrase.parts[0].parts:
            yield from alternatives(side)
    else:
        yield phrase


def _negated_alike_as_unlike(part: Form) -> Form:
    """Read "not the same size as all the others" as having the size of none of them."""
    match part:
        case Form("negated", _, (Form("phrase", _, (Form("alike", _, (_, Form("every"))) as alike,)),)):
            return alike._replace(name="unlike")
    return part


def _with_direction(parts: list[Form]) -> list[Form]:
    """The farthest cube to the left is the leftmost, and the closest to the back is the rearmost."""
    for name, ends in (("furthest", ("left", "right", "front", "behind")), ("closest", ("front", "behind"))):
        sides = [part for part in parts if part.name == "side" and part.token.text in ends]
        if Form(name) in parts and sides:
            return [part._replace(name="extreme") if part is sides[-1] else part for part in parts if part.name != name]
    return parts


def _unsupported_quantifier(relation: str, anchor: Referent) -> BlicketError:
    share = "all" if anchor.quantifier == "every" else anchor.quantifier
    return BlicketError(f'The engine cannot relate a thing by {relation} to {share} of a set. Ask about one, or "any".')


class NounPhrases:
    """Translates the noun phrases of one sentence, and remembers what "it" and "other" refer to."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary = text, vocabulary
        self.antecedent: Referent | None = None
        self.has_names = vocabulary.open_vocabulary() is not None  # then the picture is a photograph
        self.scope = SCENE  # narrowed by "Of the cubes, ..."

    def word(self, token: Token, role: Role) -> str:
        try:
            if token.kind == "UNKNOWN" and not self.vocabulary.matches(token.text):
                # A name that the model can see has been given a class, wherever it may stand.
                raise self.vocabulary.unknown_word(token.text, context=token.text)
            return self.vocabulary.resolve(token.text, role)
        except BlicketError as error:
            raise error_at(self.text, token, error) from None

    def attributes(self, form: Form) -> list[str]:
        return [self.word(part.token, Role.ATTRIBUTE) for part in form.walk()]

    def referent(self, form: Form, scope: Program = SCENE) -> Referent:
        match form.name:
            case "it":
                return self.antecedent or self._pointed_at(scope)
            case "others":
                return Referent(SCENE, "some")
            case "pair":
                first, second = form.parts
                if first.name == second.name == "the":
                    first = first._replace(parts=(with_noun_of(first.parts[0], second.parts[0]),))
                members = (self.referent(first, scope), self.referent(second, scope))
                both = combine("Union", (operate("Some", member.objects) for member in members))
                return Referent(both, "plural", members)
            case "the":
                return self.definite(form.parts[0], scope)
            case "bare":  # "left of cubes", or with its "the" left out, "left of cube"
                vague = (self.has_names or is_plural(form.parts[0])) and not numbers(form.parts[0])
                return self.referent(form._replace(name="some" if vague else "the"), scope)
            case "some" | "every" | "most" | "half" as quantifier:
                return Referent(self.objects(form.parts[0], scope), quantifier)
        raise BlicketError('The engine counts only what a thing is related to, as in "holding two bags".')

    def _pointed_at(self, scope: Program) -> Referent:
        """A bare "this" is the most prominent object, as in a lesson. "These" are all, except in a photograph."""
        if scope != SCENE or (PLURAL_PRONOUN.search(self.text) and not self.has_names):
            return Referent(scope, "plural")
        return Referent(PROMINENT if self.vocabulary.matches("prominent") else SCENE)

    def definite(self, phrase: Form, scope: Program = SCENE) -> Referent:
        phrase = with_owner(phrase, self.text, "the")
        plural = is_plural(phrase)
        return Referent(self.objects(phrase, scope, single=not plural), "plural" if plural else "one")

    def objects(self, phrase: Form, scope: Program = SCENE, single: bool = False) -> Program:
        """The program for the objects in `scope` that a phrase describes.

        Its words and conditions filter the scope first, then its selectors pick among those objects, and the predicate
        of its verb applies last. If the phrase is about a `single` object, a vague place is a selector too: "the cube
        on the left" is the leftmost one.
        """
        if stray := stray_comma(phrase, self.text):
            raise error_at(self.text, stray, "Cannot tell what this word belongs to:")
        phrase = with_doer(with_owner(phrase, self.text, "the" if single else "some"))
        parts = [
            self._converse(part) if part.name == "inverse" else _negated_alike_as_unlike(part) for part in phrase.parts
        ]
        parts = _with_direction(parts)
        selectors = [part for part in parts if self._is_selector(part, single)]
        while selectors[1:] and (sides := [part for part in selectors if part.name == "side"]):
            selectors.remove(sides[-1])  # "the largest cube on the left" is not the leftmost
        rest = [part for part in parts if part not in selectors]
        names = [self.word(word.token, Role.CONCEPT) for word in concept_words(phrase)]
        nominal = reduce(lambda objects, name: operate("Filter", objects, word=name), names, scope)
        conditions = [found for part in rest if (found := self._condition(part, nominal, is_plural(phrase)))]
        objects = within(nominal, combine("Intersection", conditions)) if conditions else nominal
        for part in rest:
            if part.name == "negated":
                objects = operate(
                    "Exclude", objects, self.objects(part.parts[0], nominal if is_mutual(part) else SCENE)
                )
            elif part.name == "aspect" and not names:
                raise error_at(
                    self.text, part.token, f'"{part.token.text}" is an attribute, but a concept belongs here.'
                )
            elif part.name == "other" and self.antecedent and not self._names_its_anchor(phrase):
                objects = operate("Exclude", objects, self.antecedent.objects)
        number = next((int(part.token.text) for part in rest if part.name == "number"), 1)
        for part in reversed(selectors):
            objects = self._top(number, self._with_finer_scale(part) if single or number > 1 else part, objects)
        if number != 1 and not selectors:
            objects = operate("Exactly", objects, word=str(number))
        for predicate in (part.parts[0] for part in rest if part.name == "being"):
            picks = any(self._is_selector(part, single) for part in predicate.parts)
            objects = (
                self.objects(predicate, objects, single)
                if picks
                else self.said_of(objects, predicate, subject_first=True)
            )
        return objects

    def said_of(self, subject: Program, predicate: Form, subject_first: bool = False) -> Program:
        """The objects of `subject` of which the predicate holds."""
        if is_mutual(predicate):
            return self.objects(predicate, subject)
        return within(subject, self.objects(predicate)) if subject_first else within(self.objects(predicate), subject)

    def _with_finer_scale(self, selector: Form) -> Form:
        """Where sizes fall into a few classes, break ties for "the largest" by which object looks largest."""
        if selector.name == "rank":
            return selector._replace(parts=(self._with_finer_scale(selector.parts[0]),))
        if selector.name in ("extreme", "side") and self.vocabulary.matches(finer := f"looks {selector.token.text}"):
            return selector._replace(held=selector.token._replace(text=finer))
        return selector

    def _converse(self, inverse: Form) -> Form:
        """Rewrite with the converse relation: "what the cube is left of" becomes "what is right of the cube"."""
        relation = self.word(inverse.token, Role.RELATION)
        converse = CONVERSES.get(relation) or self.vocabulary.converse(relation)
        if not converse:
            raise error_at(self.text, inverse.token, f'The engine cannot turn "{relation}" around:')
        return Form("placed", inverse.token._replace(text=converse), inverse.parts)

    def _is_selector(self, part: Form, single: bool) -> bool:
        if part.name in SELECTORS:
            return True
        is_vague_place = (
            part.name in ("middle", "directly")
            or (part.name == "placed" and part.token.text == "near")
            or (part.name == "side" and part.token.text in OPPOSITES)
        )
        return single and is_vague_place and all(anchor.name not in ("others", *COUNTED) for anchor in part.parts)

    def _names_its_anchor(self, phrase: Form) -> bool:
        """Whether a comparison already excludes the antecedent, as in "other things of the same color as it"."""
        return any(part.name in ("alike", "unlike", "it") for part in phrase.walk())

    def _condition(self, part: Form, peers: Program, plural: bool) -> Program | None:
        """The objects that meet the condition, or None if the part is not one. "Each other" refers to `peers`."""
        match part.name:
            case "placed":
                return self._placed(self.word(part.token, Role.RELATION), part.parts[0], peers)
            case "alike" | "unlike":
                attributes, anchor = part.parts
                if attributes.parts and self._anchor(anchor, peers)[0].quantifier != "one":
                    raise BlicketError("The engine compares several attributes at once only with one named object.")
                compare = self._alike if part.name == "alike" else self._unlike
                return combine("Intersection", (compare(name, anchor, peers) for name in self.attributes(attributes)))
            case "side":
                relation = self.word(part.token, Role.RELATION)
                if relation in NEED_AN_OBJECT:
                    raise error_at(self.text, part.token, "Say what it is related to:")
                if self.has_names and relation in HALVES:
                    return operate("Half", SCENE, word=relation)
                return operate("Side" if relation in OPPOSITES else "RelateAny", SCENE, word=relation)
            case "middle" | "directly":
                return self._select(part, SCENE)
            case "he" | "she":
                nouns = (self.vocabulary.resolve(noun, Role.CONCEPT) for noun in PRONOUNS[part.name])
                return combine("Union", (operate("Filter", SCENE, word=noun) for noun in nouns))
            case "between":
                return operate("Between", self.referent(part.parts[0]).objects)
            case "member":
                return self.referent(part.parts[0]).objects
            case "either" | "joined":
                first, second = part.parts
                is_patched = self.has_names and not plural  # "a black and white cat"
                both = part.name == "joined" and (is_patched or not self._are_exclusive(first, second))
                first = self.with_shared_ending(with_noun_of(first, second), second)
                sets = self.objects(first), self.objects(second)
                return operate("Intersection" if both else "Union", *sets)
        return None

    def with_shared_ending(self, phrase: Form, following: Form) -> Form:
        """Of a photograph, "a cat or a dog on the bed" are both on it. In CLEVR's English only the dog is."""
        *_, last = alternatives(following)
        if not self.has_names or any(part.name != "word" for part in phrase.parts):
            return phrase
        ending = dropwhile(lambda part: part.name != "word" or part.token.kind == "ADJECTIVE", last.parts)
        return phrase._replace(parts=(*phrase.parts, *[*ending][1:])) if phrase is not last else phrase

    def _are_exclusive(self, *phrases: Form) -> bool:
        """Whether the words are values of one attribute. If so, "the red and blue cubes" are of either color."""
        words = [self.word(word.token, Role.CONCEPT) for phrase in phrases for word in concept_words(phrase)]
        return bool(words and set.intersection(*(set(self.vocabulary.attributes(word)) for word in words)))

    def _anchor(self, form: Form, peers: Program) -> tuple[Referent, bool]:
        """The object of a relation, and whether it is marked "other". No object is related to itself anyway."""
        if form.name == "others":
            return Referent(peers, "some"), True
        if form.name in ("some", "bare", "every", "the") and Form("other") in form.parts[0].parts:
            phrase = Form("phrase", None, tuple(part for part in form.parts[0].parts if part.name != "other"))
            if form.name != "the" or is_plural(phrase):
                return self.referent(form._replace(parts=(phrase,))), True
        return self.referent(form), False

    def _placed(self, relation: str, form: Form, peers: Program) -> Program:
        if form.name in COUNTED or (
            form.name in ("bare", "some") and relation not in CONVERSES and numbers(form.parts[0])
        ):
            return self._related_to_several(relation, form)
        if form.name == "bare" and relation not in CONVERSES:  # "wearing jeans" does not presume just one pair
            form = form._replace(name="some")
        anchor, other = self._anchor(form, peers)
        return combine("Intersection", (self._relate(relation, one, other) for one in anchor.members or [anchor]))

    def _related_to_several(self, relation: str, form: Form) -> Program:
        """Translate "holding at least two bags". A bare "two bags" is at least two."""
        counts = numbers(form.parts[0])
        objects = self.objects(Form("phrase", None, tuple(part for part in form.parts[0].parts if part not in counts)))
        number = 0 if form.name == "none_of" else int((form.held or counts[0].token).text)

        def at_least(count: int) -> Program:
            if count < 2:
                return operate("RelateAny", objects, word=relation) if count else SCENE
            return operate("RelateAtLeast", objects, operate("Times", word=str(count)), word=relation)

        lowest, excess = COUNTED.get(form.name, (0, None))
        enough = SCENE if lowest is None else at_least(number + lowest)
        return enough if excess is None else operate("Exclude", enough, at_least(number + excess))

    def _relate(self, relation: str, anchor: Referent, other: bool) -> Program:
        if anchor.quantifier == "one":
            return operate("Relate", anchor.objects, word=relation)
        is_loose = relation not in OPPOSITES or (self.has_names and not other)  # a photograph's trees are all around
        if anchor.quantifier == "some" or (anchor.quantifier == "plural" and is_loose):
            return operate("RelateAny", anchor.objects, word=relation)
        if anchor.quantifier in ("most", "half") or relation not in OPPOSITES:
            raise _unsupported_quantifier(f'"{relation}"', anchor)
        extreme = operate("Extreme", operate("Some", anchor.objects), word=relation)
        return extreme if other else operate("RelateAny", extreme, word=relation)

    def _alike(self, attribute: str, form: Form, peers: Program) -> Program:
        anchor, _ = self._anchor(form, peers)
        if anchor.quantifier in ("every", "most", "half"):
            raise _unsupported_quantifier(f'"the same {attribute}"', anchor)
        return combine(
            "Intersection",
            (
                operate("AERelate" if one.quantifier == "one" else "AERelateAny", one.objects, word=attribute)
                for one in anchor.members or [anchor]
            ),
        )

    def _unlike(self, attribute: str, form: Form, peers: Program) -> Program:
        anchor, other = self._anchor(form, peers)
        alike = operate("AERelate" if anchor.quantifier == "one" else "AERelateAny", anchor.objects, word=attribute)
        return operate("Exclude", SCENE, alike if other else operate("Union", alike, anchor.objects))

    def _top(self, number: int, selector: Form, objects: Program) -> Program:
        """The first `number` objects by the selector: the two largest are the largest, and the largest of the rest."""
        return objects if number == 0 else combine("Union", self._ranked(number, selector, objects))

    def _ranked(self, number: int, selector: Form, objects: Program) -> Sequence[Program]:
        """A program for each of the first `number` ranks."""
        if not 0 < number <= MAX_RANK:
            raise BlicketError(f"The engine ranks objects from the first to the {MAX_RANK}th, and no further.")
        places = [self._select(selector, objects)]
        for _ in range(number - 1):
            objects = operate("Exclude", objects, places[-1])
            places.append(self._select(selector, objects))
        return places

    def _select(self, part: Form, objects: Program) -> Program:
        match part.name:
            case "extreme" | "side":
                return operate("Extreme", objects, word=self.word(part.token, Role.RELATION))
            case "remotest" if (relation := self.word(part.token, Role.RELATION)) in OPPOSITES:
                return operate("Extreme", objects, word=self.vocabulary.require(OPPOSITES[relation], Role.RELATION))
            case "closest" | "furthest":
                relation = "front" if part.name == "closest" else "behind"
                return operate("Extreme", objects, word=self.vocabulary.require(relation, Role.RELATION))
            case "rank":
                return self._ranked(int(part.token.text), part.parts[0], objects)[-1]
            case "middle":
                return operate("Middle", objects)
            case "nearest" | "placed" | "farthest":
                operation = "Farthest" if part.name == "farthest" else "Nearest"
                return operate(operation, objects, self.referent(part.parts[0]).objects)
            case "directly":
                placed = self._placed(self.word(part.token, Role.RELATION), part.parts[0], objects)
                return operate("Nearest", within(objects, placed), self.referent(part.parts[0]).objects)
        raise BlicketError("The engine cannot express this order of objects.")
