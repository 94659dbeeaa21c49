"""The senses that a sentence's words may have, among which the grammar chooses.

So the grammar is the tagger: "rides" is a verb in "Who rides a horse?", since that is the reading that parses.

A separate tagger would need a download, and would know no made-up word.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

from blicket.errors import BlicketError, attempt
from blicket.grammar import open_words
from blicket.grammar.english import Sense
from blicket.grammar.forms import CONCEPT
from blicket.grammar.names import fold
from blicket.grammar.open_phrases import open_relation, tables
from blicket.grammar.open_tokens import named_token
from blicket.grammar.relational_nouns import RelationalNouns
from blicket.grammar.tokens import Token, is_possessive, kind_of, phrases, plain
from blicket.grammar.vocabulary import Vocabulary

# What a sense adds to a parse's priority. The lexer's own has 0.
PHRASAL, USUAL, APART, UNUSUAL, UNKNOWN = 1, -1, -3, -5, -30
LONGEST_PREPOSITION = 4  # words
# The kind of token that a form holds for each terminal.
KINDS = {"LINK": "RELATION", "VERB": "RELATION", "SETTING": "ATTRIBUTE", "DOING": "ATTRIBUTE"}
KINDS |= dict.fromkeys(("SWITCHED", "SCALE", "PARTICIPLE", "INTRANSITIVE"), "ADJECTIVE")
LEADING = ("side", "end", "corner", "place")
IN_THE_PICTURE = re.compile(r"\b(here|visible|shown|present|pictured|in (this|the|my) \w+)\W*$", re.IGNORECASE)
WORD = re.compile(r"\S+")
WORD_END = r"(?:(?![\w'])|(?<!\w))"


def with_senses(text: str, tokens: Sequence[Token], vocabulary: Vocabulary) -> tuple[list[Token], list[Sense]]:
    """The tokens with each open name of several words taken apart, and the senses of runs of those."""
    words, senses = list[Token](), list[Sense]()
    for token in tokens:
        start, parts = len(words), _parts(text, token, vocabulary)
        words += parts
        senses.append(Sense.of(start, len(words), token, UNKNOWN if token.kind == "UNKNOWN" else 0))
        for first, last in combinations(range(len(parts) + 1), 2):
            name = last - first < len(parts) and named_token(text, parts[first].start, parts[last - 1].end, vocabulary)
            if name:
                senses.append(Sense.of(start + first, start + last, name, APART))
    reader = _Reader(text, words, vocabulary)
    is_typed = [word.start < word.end for word in words]  # a word that a paraphrase put in has one sense
    found = (sense for place in range(len(words)) if is_typed[place] for sense in reader.senses(place))
    senses += [sense for sense in found if all(is_typed[sense.start : sense.end])]
    senses = RelationalNouns(text, words, vocabulary).among(senses)
    if IN_THE_PICTURE.search(text):  # a filler, but for "Is Rex in this picture?"
        here = ("HERE", Token("HERE", "", len(text), len(text)))
        senses += [sense._replace(words=(*sense.words, here)) for sense in senses if sense.end == len(words)]
    return words, [*senses, *_after_pauses(text, words, senses)]


def _after_pauses(text: str, words: list[Token], senses: list[Sense]) -> Iterator[Sense]:
    """A comma or a colon before a choice counts: "What is he holding, a cup or a pen?"."""
    for sense in senses:
        before, first = words[max(sense.start - 1, 0)], words[sense.start]
        if re.search("[,:;?–—-]", text[before.end : first.start]) and any(w.kind == "or" for w in words[sense.start :]):
            yield sense._replace(words=(("PAUSE", first._replace(kind="PAUSE")), *sense.words))


def _parts(text: str, token: Token, vocabulary: Vocabulary) -> list[Token]:
    written = text[token.start : token.end]
    if token.kind not in CONCEPT or written != token.text or " " not in written or vocabulary.matches(written):
        return [token]
    return [Token("UNKNOWN", w[0], token.start + w.start(), token.start + w.end()) for w in WORD.finditer(written)]


@cache
def _idioms(with_names: bool) -> list[tuple[re.Pattern[str], list[str], int]]:
    idioms = phrases().senses | (phrases().open_senses if with_names else {})
    return [
        (re.compile(rf"(?:{typed}){WORD_END}"), meant.rstrip("?").split(), UNUSUAL if meant.endswith("?") else PHRASAL)
        for meant, typed in idioms.items()
    ]


class _Reader:
    def __init__(self, text: str, tokens: list[Token], vocabulary: Vocabulary) -> None:
        self._text, self._tokens, self._vocabulary = text, tokens, vocabulary
        self._plain = "".join(plain(letter)[0] for letter in text)
        self._has_names, self._learned = vocabulary.open_vocabulary() is not None, vocabulary.learned_relations()

    def senses(self, place: int) -> Iterator[Sense]:
        token = self._tokens[place]
        if (place and self._tokens[place - 1].end > token.start) or self._text[token.start] in "\"“'‘":
            return  # it is not the first of a phrase's plain words, or it is a name
        yield from self._idioms(place)
        if is_possessive(self._text, token) and self._plain[token.end - 2 : token.end] == "'s":  # "the door's blue"
            words = (token.kind, token._replace(end=token.end - 2)), ("is", Token("is", "is", token.end - 2, token.end))
            yield Sense(place, place + 1, words, PHRASAL)
        if self._has_names or self._learned:
            yield from self._relations(place)
        if self._has_names:
            yield from self._classes(place)

    def _idioms(self, place: int) -> Iterator[Sense]:
        start = self._tokens[place].start
        for pattern, meant, priority in _idioms(self._has_names):
            if (match := pattern.match(self._plain, start)) and (end := self._end(place, match.end())):
                words = [self._idiom_word(word, start, match.end()) for word in meant]
                if all(words) and not self._is_users(place, end):
                    yield Sense(place, end, tuple(filter(None, words)), priority)

    def _idiom_word(self, word: str, start: int, end: int) -> tuple[str, Token] | None:
        """A word of the table is a plain word, or a terminal with its text: "NOUN:person"."""
        terminal, _, text = word.partition(":")
        text = text.replace("_", " ")
        if not text:
            token = Token(*kind_of(word), start, end)
            return token.kind, token
        kind = KINDS.get(terminal, terminal)
        if kind in CONCEPT and isinstance(attempt(self._vocabulary.resolve, text), BlicketError):
            return None
        return terminal, Token(kind, text, start, end)

    def _is_users(self, start: int, end: int) -> bool:
        names = self._vocabulary.open_vocabulary()
        words = (word for token in self._tokens[start:end] for word in self._vocabulary.matches(token.text))
        return bool(names and any(names.is_users(word.name) for word in words))

    def _end(self, place: int, position: int) -> int | None:
        """The place after the tokens from `place` up to a position in the text. None if that lies within a token."""
        end = next((end for end in range(place, len(self._tokens)) if self._tokens[end].end > position), None)
        if end is None:
            return len(self._tokens)
        return end if end > place and self._tokens[end].start >= position else None

    def _classes(self, place: int) -> Iterator[Sense]:
        """Those that the lexer has passed over."""
        token = self._tokens[place]
        word = fold(token.text)
        if (attribute := word.removesuffix("s")) in tables().attributes and token.kind not in ("ATTRIBUTE", "SHAPE"):
            terminal = "SETTING" if attribute in tables().settings else "ATTRIBUTE"
            yield self._sense(place, place + 1, terminal, attribute, PHRASAL)
        if token.kind in ("UNKNOWN", "ATTRIBUTE") and (name := self._with_next_noun(place)):
            yield Sense.of(place, place + 2, name, APART)
        if not token.kind.isupper() or token.kind == "RELATION" or not (listed := open_words.entry(word)):
            return
        names, is_listed = self._vocabulary.open_vocabulary(), self._kind_after(place) in ("or", "and")
        if token.kind == "ADJECTIVE" and not is_listed and names and (noun := names.noun(word)):
            yield self._sense(place, place + 1, "NOUN", noun, USUAL)
        if word == listed.gerund and self._kind_after(place) in ("a", "the", "any", "NUMBER"):
            return  # it has an object
        is_adjective = token.kind == "ADJECTIVE" or listed.word_class in ("adjective", "activity")
        if token.kind == "UNKNOWN" and (named := named_token(self._text, token.start, token.end, self._vocabulary)):
            yield Sense.of(place, place + 1, named, UNUSUAL)
        if listed.word_class == "noun" and "adjective" in listed.parts_of_speech and token.kind == "NOUN":
            yield Sense.of(place, place + 1, token._replace(kind="ADJECTIVE"), USUAL)
        if listed.antonym and open_words.word_class(listed.antonym) and listed.word_class:
            yield self._sense(place, place + 1, "SCALE", word, USUAL)
        if is_adjective and (word == listed.gerund or listed.is_past):
            yield self._sense(place, place + 1, "PARTICIPLE", word, USUAL)
        if word != listed.gerund and open_relation(listed.gerund) and open_words.word_class(listed.gerund):
            yield self._sense(place, place + 1, "INTRANSITIVE", listed.gerund, UNUSUAL)

    def _kind_after(self, place: int) -> str:
        return "".join(token.kind for token in self._tokens[place + 1 : place + 2])

    def _with_next_noun(self, place: int) -> Token | None:
        """A word that cannot be seen alone may begin a name: "side table", "picnic table"."""
        token, following = self._tokens[place], self._tokens[place + 1 : place + 2]
        listed = open_words.entry_of(token.text)
        may_lead = listed.parts_of_speech[:1] in (["noun"], ["adjective"]) or fold(token.text) in LEADING
        if may_lead and following and following[0].kind in ("NOUN", "PLURAL") and not listed.word_class:
            return named_token(self._text, token.start, following[0].end, self._vocabulary)
        return None

    def _relations(self, place: int) -> Iterator[Sense]:
        token, before = self._tokens[place], self._tokens[max(place - 1, 0)]
        words = [*re.compile(r"[^\s,.?!;]+").finditer(self._plain, token.start)][: LONGEST_PREPOSITION + 2]
        if is_possessive(self._text, token) or (token.kind == "of" and before.kind not in CONCEPT):
            return
        for length, last in enumerate(words, 1):
            if not (end := self._end(place, last.end())):
                continue
            typed = [fold(word[0]) for word in words[:length]]
            for terminal, name, priority in self._relation_names(typed):
                is_lexed = any(own[:2] == ("RELATION", name) for own in self._tokens[place:end])
                if not (is_lexed and terminal == "LINK") and self._is_relation(name):
                    yield self._sense(place, end, terminal, name, priority)

    def _relation_names(self, typed: list[str]) -> Iterator[tuple[str, str, int]]:
        """Each relation that the words could name, with its terminal and its priority."""
        first, *rest = typed
        listed = open_words.entry_of(first)
        priority = PHRASAL if rest else USUAL
        if rest and listed.gerund in tables().transitive and " ".join([listed.gerund, *rest]) not in tables().verbs:
            priority = UNUSUAL  # "What is he eating at the table?" asks for the food
        yield "LINK", self._spelling(typed), priority
        gerund = "has" if first in ("has", "have") and not rest else listed.gerund
        if listed.is_past and rest == ["by"] and self._is_relation(active := self._spelling([gerund])):
            # "A cat chased by a dog" is no "cat chased" near one, but a "wild rose by a wall" is a rose.
            is_no_noun = active in self._learned or (listed.word_class == "noun" and first.endswith("ed"))
            yield "LINK", self._vocabulary.converse(active) or "", PHRASAL + 1 - (APART if is_no_noun else 0)
        is_usual = listed.parts_of_speech[:1] in ([], ["verb"])
        is_finite = gerund == "has" or gerund not in ("", first)
        if is_finite and (is_usual or open_words.is_common(gerund)):
            yield "VERB", self._spelling([gerund, *rest]), priority + (0 if is_usual else APART)

    def _spelling(self, typed: list[str]) -> str:
        name = " ".join(typed)
        if name in self._learned:
            return name
        return tables().spellings.get(name) or phrases().prepositions.get(name, name)

    def _is_relation(self, name: str) -> bool:
        is_open = open_relation(name) or name in tables().spellings.values()
        return name in self._learned or bool(self._has_names and is_open)

    def _sense(self, start: int, end: int, terminal: str, text: str, priority: int) -> Sense:
        token = Token(KINDS.get(terminal, terminal), text, self._tokens[start].start, self._tokens[end - 1].end)
        return Sense(start, end, ((terminal, token),), priority)
