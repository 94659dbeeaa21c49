"""English questions to programs."""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile
from typing import NamedTuple

from blicket.errors import BlicketError, UnreadableText, attempt
from blicket.grammar.english import Derivation, Unparsed, derive, form_of
from blicket.grammar.forms import ATTRIBUTE, CONCEPT, Form
from blicket.grammar.meanings import Meanings
from blicket.grammar.names import fold
from blicket.grammar.normalising import (
    tokenise_corrected,
    with_learned_relations,
    without_commas,
    without_idioms,
)
from blicket.grammar.open_tokens import with_open_words
from blicket.grammar.operations import Type
from blicket.grammar.programs import ANSWERS, Program, reworded
from blicket.grammar.relational_nouns import RelationalNouns
from blicket.grammar.senses import with_senses
from blicket.grammar.tokens import (
    QUOTED_END,
    Piece,
    Token,
    check_text,
    error_at,
    note_on_left_out,
    phrases,
    plain,
    sentences,
    split,
)
from blicket.grammar.vocabulary import Vocabulary

EXAMPLE = "A question looks like: Is there a red cube left of the sphere?"
WITHOUT_NAMES = {"where": "places", "who": "people's names"}  # what a model that knows no names cannot tell
ASKING = {"is", "are", "does", "do", "what", "what's", "whats", "which", "how"}
ASKING |= {"who", "who's", "whos", "where", "where's", "wheres", "why", "when"}
ASIDES = ("OPENER", "ASKING", "CLOSER", "IDLE", "ADVERB")  # terminals that add nothing to a program
REQUESTS = {"any", "count", "find", "tell", "list"}
OF_THE_SCENE = re.compile(
    r"(?:is (?:it true that|it|(?:this|the) (?:scene|picture|image|photo)) |does (?=.* hold$))(.+)"
)


def sounds_asked(text: str) -> bool:
    """Without its question mark, "the cube is red" sounds told."""
    check_text(text)
    first = re.match(r"\W*([\w']*)(\(?)", plain(text))
    return "?" in text or bool(first and (first[1] in ASKING | REQUESTS or first[2]))


def as_program(question: str | Program, vocabulary: Vocabulary) -> Program | None:
    """If the question is already a program, or is written in the notation."""
    if isinstance(question, str) and re.match(r"\s*\w+\(", question):
        question = Program.parse(question)
    if not isinstance(question, Program):
        check_text(question)
        return None
    if question.type not in ANSWERS:
        raise BlicketError(
            f"{question} gives {question.type.value}, which is no answer. Put it in Exist, Count or Query."
        )
    return reworded(question, vocabulary.resolve)


class Question(NamedTuple):
    """One question, all of whose words are known."""

    text: str
    tokens: list[Token]
    vocabulary: Vocabulary

    @classmethod
    def read(cls, text: str, vocabulary: Vocabulary) -> "Question":
        text = QUOTED_END.sub(r"\2\1", text)
        tokens = _without_marks(tokenise_corrected(text, _one_question(text, vocabulary), vocabulary))
        tokens = with_open_words(text, tokens, vocabulary)
        tokens = without_commas(without_idioms(tokens, vocabulary), vocabulary)
        if not tokens:
            raise UnreadableText(f"The question is empty. {EXAMPLE}", text, 0)
        question = cls(text, tokens, vocabulary)
        question._check_words()
        return question

    def variants(self) -> list["Question"]:
        """For the network, which takes one sense of each word: as it stands, then with "on" and the like relating."""
        ways = [self.tokens, with_learned_relations(self.tokens, self.vocabulary)]
        return [self._replace(tokens=[*tokens]) for tokens in dict.fromkeys(map(tuple, ways))]

    def needs_grammar(self) -> bool:
        """Whether the network would misread it."""
        return RelationalNouns(self.text, self.tokens, self.vocabulary).need_grammar()

    def by_grammar(self, pictured: bool | None = True) -> tuple[Program, tuple[str, ...]]:
        """With its notes. Without a picture, "Does a man have a hat?" is about words. With None, one may yet come."""
        generic = None if pictured else attempt(self._generic)
        if isinstance(generic, tuple) and (pictured is False or generic[0].type is Type.WORDS):
            return generic
        if isinstance(generic, BlicketError) and not isinstance(generic, Unparsed) and pictured is False:
            raise generic
        try:
            return self._read_as("question")
        except Unparsed as stop:
            if isinstance(generic, tuple):
                return generic
            raise stop.explained(self.text, "question", self._hint(stop.token)) from None

    def parsed(self) -> Form:
        return form_of(self._derived("question"))

    def program(self, form: Form) -> Program:
        return Meanings(self.text, self.vocabulary).question(form)

    def notes(self, read: Iterable[Token]) -> tuple[str, ...]:
        """On the words that none of the tokens stands for."""
        spans = [(token.start, token.end) for token in read]
        words = (piece for piece in split(self.text) if any(map(str.isalnum, piece.text)))
        unread = [word for word in words if not any(start < word.end and word.start < end for start, end in spans)]
        return tuple(note_on_left_out(self.text, unread))

    def _derived(self, start: str) -> Derivation:
        """By the grammar, which chooses among the senses of its words."""
        words, senses = with_senses(self.text, self.tokens, self.vocabulary)
        return derive(words, start, senses)

    def _read_as(self, start: str) -> tuple[Program, tuple[str, ...]]:
        derivation = self._derived(start)
        return self.program(form_of(derivation)), self.notes(
            one for one in derivation.tokens() if one.kind not in ASIDES
        )

    def _generic(self) -> tuple[Program, tuple[str, ...]]:
        """A part of several words is one name, so "blue crest" is unknown until some word has one."""
        tokens, part = self.tokens, [*takewhile(lambda token: token.kind in CONCEPT, self.tokens[::-1])]
        if part[1:] and any(token.kind == "has" for token in tokens):
            start, end = part[-1].start, part[0].end
            tokens = [*tokens[: -len(part)], Token("NOUN", self.text[start:end], start, end)]
        return self._replace(tokens=tokens)._read_as("generic")

    def _check_words(self) -> None:
        self._check_within_reach()
        is_known = all(token.kind != "UNKNOWN" for token in self.tokens)
        words, senses = ([], []) if is_known else with_senses(self.text, self.tokens, self.vocabulary)
        known = {word for sense in senses if sense.words[0][0] != "UNKNOWN" for word in words[sense.start : sense.end]}
        for index, token in enumerate(self.tokens):
            if index and token.kind == self.tokens[index - 1].kind == "NUMBER":
                raise error_at(self.text, token, "Write a number of two words in digits:")
            if token.kind != "UNKNOWN" or token in known:
                continue
            if not index and (cause := WITHOUT_NAMES.get(plain(token.text))):
                raise self._beyond(cause, token)
            nearby = [word for word in self.tokens[max(index - 2, 0) : index + 3] if word.kind in (*CONCEPT, "UNKNOWN")]
            context = self.text[nearby[0].start : nearby[-1].end]
            raise error_at(self.text, token, self.vocabulary.unknown_word(token.text, context))

    def _check_within_reach(self) -> None:
        """A phrase counts only where none of its words is a name that is stored."""
        asked = plain(self.text)
        for cause, pattern in phrases().beyond.items():
            if match := re.search(rf"(?<!\w)(?:{pattern})(?!\w)", asked.lstrip()):
                start, end = (place + len(asked) - len(asked.lstrip()) for place in match.span())
                last = [token for token in self.tokens if start <= token.start < end][-1:]
                if not any(token.kind == "ATTRIBUTE" or self._is_taught(token) for token in last):
                    raise self._beyond(cause, Token("", "", start, end))

    def _is_taught(self, token: Token) -> bool:
        names, words = self.vocabulary.open_vocabulary(), self.vocabulary.matches(token.text)
        return token.kind in CONCEPT and any(not names or names.is_users(word.name) for word in words)

    def _beyond(self, cause: str, place: Token) -> UnreadableText:
        advice = f"The engine cannot tell {cause}. It says whether, how many, and what a thing is like."
        return error_at(self.text, place, "Cannot understand this question:", advice)

    def _hint(self, token: Token) -> str:
        if token.kind in ATTRIBUTE:
            return f'"{token.text}" is an attribute.'
        return f'"{token.text}" is a concept.' if token.kind in CONCEPT else EXAMPLE


def of_proposition(text: str, vocabulary: Vocabulary) -> Program | None:
    """For "Is it crowded?" and "Does crowded hold?", if that is a head without places."""
    if not (asked := OF_THE_SCENE.fullmatch(fold(re.sub('[?.!"“”]', "", text)))):
        return None
    heads = vocabulary.other_heads()
    names = (name for name in (asked[1], asked[1].removesuffix(" hold")) if heads.get(name) == 0)
    return next((Program("Holds", (), name) for name in names), None)


def _one_question(text: str, vocabulary: Vocabulary) -> list[Piece]:
    """A sentence that sets the scene may come before it."""
    parts = list(sentences(text, vocabulary))
    for before, (first, *_) in pairwise(parts):
        if plain(before[0].text) in ASKING and plain(first.text) in ASKING | {"there"}:
            raise error_at(text, Token("", "", first.start, first.end), "Ask one question at a time:")
    return [piece for part in parts for piece in part]


def _without_marks(tokens: list[Token]) -> list[Token]:
    """People leave punctuation out, so it cannot count."""
    return [
        token._replace(kind="UNKNOWN") if token.kind == "UNREADABLE" else token
        for token in tokens
        if token.kind not in (";", "UNREADABLE") or any(map(str.isalnum, token.text))
    ]
