"""The senses of a relation that is named by a noun: "a parent of the cube", "the cube's parents"."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from blicket.grammar.english import Sense
from blicket.grammar.forms import CONCEPT
from blicket.grammar.names import fold, singulars
from blicket.grammar.tokens import RELATIONS, Token, plain
from blicket.grammar.vocabulary import Vocabulary

# What a sense adds to a parse's priority.
LIKELY, POSSIBLE, LAST_RESORT = 2, -5, -10
LONGEST = 3  # tokens
COMPASS = re.compile(r"(north|south)? ?(east|west)?")  # "the north of" is a place, as "the left of" is
OWNING = re.compile(r".+('s|s')|its|their|his|her")
DETERMINERS = ("a", "the", "any", "no", "all", "both", "this", "these", "other", "sole", "many", "NUMBER", "ORDINAL")


class RelationalNoun(NamedTuple):
    start: int
    end: int
    """Places among the tokens. It includes a following "of"."""
    relation: Token
    head: Token
    """ "thing" or "things", at the same place in the text."""
    has_of: bool


class RelationalNouns:
    """Those of one sentence. `R` and `R of` are both named by the noun R."""

    def __init__(self, text: str, tokens: Sequence[Token], vocabulary: Vocabulary) -> None:
        self._text, self._tokens = text, tokens
        names = sorted(map(fold, vocabulary.named_relations()))
        nouns = {name.removesuffix(" of"): name for name in names}
        self._relations = {n: name for n, name in nouns.items() if n not in RELATIONS and not COMPASS.fullmatch(n)}
        self._nouns = [*self._find()] if self._relations else []

    def need_grammar(self) -> bool:
        """Without these senses, such a noun is taken for its object: a parent that is a sphere."""
        return any(
            self._is_noun_with_object(noun) or self._typed(noun.end - 1).split()[-1:] == ["of"] for noun in self._nouns
        )

    def among(self, senses: list[Sense]) -> list[Sense]:
        """The sentence's other senses, less those that would part a noun from its object, and the nouns' own."""
        own = [sense for noun in self._nouns for sense in self._senses(noun)]
        for noun in self._nouns:
            rivals = [sense for sense in senses if sense.start < noun.end and noun.start < sense.end]
            if self._is_noun_with_object(noun) and not self._may_be_place(noun):
                senses = [sense for sense in senses if sense not in rivals]
            elif noun.has_of:
                senses = [one._replace(priority=one.priority + LAST_RESORT) if one in rivals else one for one in senses]
        return [*senses, *own]

    def _find(self) -> Iterator[RelationalNoun]:
        place = 0
        while place < len(self._tokens):
            ends = range(min(place + LONGEST, len(self._tokens)), place, -1)
            noun = next(filter(None, (self._noun(place, end) for end in ends)), None)
            yield from [noun] if noun else []
            place = noun.end if noun else place + 1

    def _noun(self, start: int, end: int) -> RelationalNoun | None:
        first, last = self._tokens[start], self._tokens[end - 1]
        if not last.kind.isupper() or first.start == first.end:
            return None
        typed = fold(re.sub("'s$", "", plain(self._text[first.start : last.end]).strip('"“”')))
        word, is_followed = typed.removesuffix(" of"), self._is_of(end)
        if (noun := next((one for one in (word, *singulars(word)) if one in self._relations), None)) is None:
            return None
        head = "thing" if noun == word else "things"
        relation = Token("RELATION", self._relations[noun], first.start, self._tokens[end - 1 + is_followed].end)
        has_of = is_followed or word != typed
        return RelationalNoun(start, end + is_followed, relation, relation._replace(kind=head, text=head), has_of)

    def _is_of(self, place: int) -> bool:
        """Or the "to" of "a neighbor to the cube", but not that of "a neighbor to the left"."""
        kinds = self._kinds(place, place + 3)
        return kinds[:1] == ["of"] or (kinds[:1] == ["to"] and "RELATION" not in kinds)

    def _senses(self, noun: RelationalNoun) -> Iterator[Sense]:
        head = noun.head.kind, noun.head
        if noun.has_of:
            link = "LINK", noun.relation
            yield Sense(noun.start, noun.end, (head, link), LIKELY if self._is_noun_with_object(noun) else POSSIBLE)
            yield Sense(noun.start, noun.end, (link,), 0)  # "Is the cube parent of the sphere?"
            if noun.end == len(self._tokens) and self._kinds(noun.start - 1, noun.start) in (["a"], ["the"]):
                whole = noun.relation._replace(start=self._tokens[noun.start - 1].start)
                yield Sense(noun.start - 1, noun.end, (("LINK", whole),), LIKELY)  # "What is it the parent of?"
        elif (owner := self._owner(noun)) is not None:
            yield from self._with_owner(owner, noun)
        elif (verb := self._having(noun)) is not None:
            between = [(token.kind, token) for token in self._tokens[verb + 1 : noun.start]]
            having = "HAS_RELATIVE", noun.relation._replace(start=self._tokens[verb].start)
            yield Sense(verb, noun.end, (having, *between, head), LIKELY)
        elif self._is_had(noun):
            yield Sense(noun.start, noun.end, (head, ("HAD", noun.relation)), LIKELY)
        elif not self._has_object(noun) and not {"has", "with"} & {*self._kinds(0, len(self._tokens))}:
            yield Sense(noun.start, noun.end, (("RELATIVE", noun.relation), head), POSSIBLE)

    def _with_owner(self, start: int, noun: RelationalNoun) -> Iterator[Sense]:
        """One sense covers the owner too, or "Is Ann Bob's parent?" could ask about an Ann Bob."""
        own = ("RELATIVE", noun.relation), (noun.head.kind, noun.head)
        words = (*((token.kind, token) for token in self._tokens[start + 1 : noun.start]), *own)
        owner = self._tokens[start]
        if outer := next((other for other in self._nouns if other.end == start + 1), None):  # "Bob's parent's parent"
            for sense in self._senses(outer):
                yield sense._replace(end=noun.end, words=(*sense.words, *words))
        elif "'" in self._typed(start):
            owner = owner if owner.kind == "PLURAL" else owner._replace(kind="NOUN")
            yield Sense(start, noun.end, (("POSSESSOR", owner), *words), LIKELY)
        else:
            yield Sense(start + 1, noun.end, words, LIKELY)

    def _is_noun_with_object(self, noun: RelationalNoun) -> bool:
        if noun.has_of:
            before = self._before(noun, ("ADJECTIVE", "RELATION", "most"))
            return noun.head.kind == "things" or (before is not None and self._tokens[before].kind in DETERMINERS)
        return self._owner(noun) is not None or self._having(noun) is not None or self._is_had(noun)

    def _may_be_place(self, noun: RelationalNoun) -> bool:
        """As in "at the edge of the table"."""
        before = self._kinds(max(noun.start - 2, 0), noun.start)
        return noun.has_of and before[1:] == ["the"] and before[0] in ("to", "on", "at", "in")

    def _owner(self, noun: RelationalNoun) -> int | None:
        """The place of the possessive before it. But "the cube's guarding a ball" has a verb."""
        place = self._before(noun, ("ADJECTIVE", "NUMBER", "other"))
        is_verb = self._has_object(noun) and not {"is", "are", "does"} & {*self._kinds(0, noun.start)}
        return place if place is not None and OWNING.fullmatch(self._typed(place)) and not is_verb else None

    def _having(self, noun: RelationalNoun) -> int | None:
        """The place of the verb in "has a red parent"."""
        place = self._before(noun, ("ADJECTIVE", "a", "any", "no", "NUMBER"))
        is_had = place is not None and self._tokens[place].kind in ("has", "with") and not self._has_object(noun)
        return place if is_had else None

    def _is_had(self, noun: RelationalNoun) -> bool:
        """As in "How many parents does it have?"."""
        return self._kinds(noun.end, noun.end + 1) == ["does"] and self._tokens[-1].kind == "has"

    def _has_object(self, noun: RelationalNoun) -> bool:
        return bool({*self._kinds(noun.end, noun.end + 1)} & {*DETERMINERS, *CONCEPT, "it", "they", "anything"})

    def _before(self, noun: RelationalNoun, skipped: Sequence[str]) -> int | None:
        def is_skipped(place: int) -> bool:
            return self._tokens[place].kind in skipped and not OWNING.fullmatch(self._typed(place))

        return next(dropwhile(is_skipped, reversed(range(noun.start))), None)

    def _kinds(self, start: int, end: int) -> list[str]:
        return [token.kind for token in self._tokens[start:end]]

    def _typed(self, place: int) -> str:
        return plain(self._text[self._tokens[place].start : self._tokens[place].end])
