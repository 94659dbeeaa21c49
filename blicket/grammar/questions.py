"""English questions to programs."""

import re
from contextlib import suppress
from itertools import pairwise, takewhile
from typing import NamedTuple

from blicket.errors import BlicketError, UnreadableText
from blicket.grammar.english import Unparsed, parse
from blicket.grammar.forms import ATTRIBUTE, CONCEPT, Form
from blicket.grammar.meanings import Meanings
from blicket.grammar.normalising import (
    is_phrasal,
    tokenise_corrected,
    with_learned_relations,
    without_commas,
    without_idioms,
)
from blicket.grammar.open_tokens import with_open_words, with_predicate_apart
from blicket.grammar.programs import ANSWERS, Program, reworded
from blicket.grammar.tokens import QUOTED_END, Piece, Token, check_text, error_at, plain, sentences
from blicket.grammar.vocabulary import Vocabulary

EXAMPLE = "A question looks like: Is there a red cube left of the sphere?"
BEYOND = {"why": "causes", "where": "places", "when": "times", "who": "people's names", "how much": "measures"}
ASKING = {"is", "are", "does", "do", "what", "what's", "whats", "which", "how"}
REQUESTS = {"any", "count", "find", "tell"}


def sounds_asked(text: str) -> bool:
    """Without its question mark, "the cube is red" sounds told."""
    check_text(text)
    first = re.match(r"\W*([\w']*)(\(?)", plain(text))
    return "?" in text or bool(first and (first[1] in ASKING | REQUESTS | {*BEYOND} or first[2]))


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
        if any(token.kind == "UNKNOWN" or is_phrasal(token) for token in tokens):
            tokens = with_learned_relations(tokens, vocabulary)
        question = cls(text, tokens, vocabulary)
        question._check_words()
        return question

    def variants(self) -> list["Question"]:
        """As it stands, then with small words such as "on" as relations, then with a name's last noun apart."""
        related = with_learned_relations(self.tokens, self.vocabulary)
        ways = [self.tokens, related, with_predicate_apart(related, self.vocabulary)]
        return [self._replace(tokens=[*tokens]) for tokens in dict.fromkeys(map(tuple, ways))]

    def by_grammar(self, pictured: bool | None = True) -> Program:
        """Without a picture, "Does a man have a hat?" is about words. With None, a picture may yet come."""
        if pictured is False and (program := self._generic()):
            return program
        stops = []
        for variant in self.variants():
            try:
                return self.program(parse(variant.tokens, "question"))
            except Unparsed as error:
                stops.append(error)
        if pictured is None and (program := self._generic()):
            return program
        stop = max(stops, key=lambda error: error.token.start)
        raise stop.explained(self.text, "question", self._hint(stop.token))

    def program(self, form: Form) -> Program:
        return Meanings(self.text, self.vocabulary).question(form)

    def _generic(self) -> Program | None:
        """A part of several words is one name, so "blue crest" is unknown until some word has one."""
        tokens, part = self.tokens, [*takewhile(lambda token: token.kind in CONCEPT, self.tokens[::-1])]
        if part[1:] and any(token.kind == "has" for token in tokens):
            start, end = part[-1].start, part[0].end
            tokens = [*tokens[: -len(part)], Token("NOUN", self.text[start:end], start, end)]
        with suppress(Unparsed):
            return self.program(parse(tokens, "generic"))
        return None

    def _check_words(self) -> None:
        if self.vocabulary.open_vocabulary() and (side := re.search(r"\b(which|what) side\b", plain(self.text))):
            # The network would drop the word, and say what the thing is.
            advice = 'Ask "Is the cup on the left or on the right?"'
            raise error_at(self.text, Token("", "", *side.span()), "Cannot understand this question:", advice)
        for index, token in enumerate(self.tokens):
            if index and token.kind == self.tokens[index - 1].kind == "NUMBER":
                raise error_at(self.text, token, "Write a number of two words in digits:")
            if token.kind != "UNKNOWN":
                continue
            asked = " ".join(plain(word.text) for word in self.tokens[: index + 1])
            if asked in BEYOND:
                raise error_at(
                    self.text,
                    token,
                    "Cannot understand this question:",
                    f"The engine cannot tell {BEYOND[asked]}. It says whether, how many, and what a thing is like.",
                )
            nearby = [word for word in self.tokens[max(index - 2, 0) : index + 3] if word.kind in (*CONCEPT, "UNKNOWN")]
            context = self.text[nearby[0].start : nearby[-1].end]
            raise error_at(self.text, token, self.vocabulary.unknown_word(token.text, context))

    def _hint(self, token: Token) -> str:
        if token.kind in ATTRIBUTE:
            return f'"{token.text}" is an attribute.'
        return f'"{token.text}" is a concept.' if token.kind in CONCEPT else EXAMPLE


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
