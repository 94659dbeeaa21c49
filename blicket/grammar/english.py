"""Parsing with english.lark, and what its noun phrases mean. Questions and lessons build on both."""

from collections.abc import Iterable, Iterator
from functools import cache, reduce
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedEOF, UnexpectedToken, v_args
from lark.exceptions import VisitError
from lark.lexer import Lexer

from blicket.errors import BlicketError, point_at
from blicket.grammar import tokens
from blicket.grammar.programs import SCENE, Program, within
from blicket.grammar.vocabulary import Role, Vocabulary


class _Tokenised(Lexer):
    """Tokens depend on the vocabulary and the parser does not, so they are made beforehand."""

    def __init__(self, configuration: Any) -> None: ...

    def lex(self, sentence: list[Token]) -> Iterator[Token]:  # type: ignore[override]
        return iter(sentence)


@cache
def _parser() -> Lark:
    return Lark.open_from_package("blicket.grammar", "english.lark", start=["question", "lesson"], lexer=_Tokenised)


@cache
def _keywords() -> dict[str, str]:
    return {terminal.pattern.value: terminal.name for terminal in _parser().terminals}


@v_args(inline=True)
class Reader(Transformer[Token, Any]):
    """Reads one text. A method named after a rule of the grammar gives that rule's meaning."""

    start: str
    example: str

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        super().__init__(visit_tokens=False)
        tokens.check_text(text)
        self.text, self.vocabulary = tokens.QUOTED_END.sub(r"\2\1", text), vocabulary
        self.antecedent = SCENE

    def _sentences(self) -> Iterator[list[Token]]:
        return tokens.sentences(self.text, _keywords(), self.vocabulary)

    def _read(self, sentence: list[Token]) -> Any:
        try:
            return self.transform(_parser().parse(sentence, self.start))
        except VisitError as error:
            raise error.orig_exc from None
        except UnexpectedToken as error:
            raise self._syntax_error(sentence, error.token, error.expected) from None
        except UnexpectedEOF as error:
            end = Token("END", " ", start_pos=sentence[-1].end_pos)
            raise self._syntax_error(sentence, end, error.expected) from None

    def _syntax_error(self, sentence: list[Token], token: Token, expected: Iterable[Any]) -> BlicketError:
        terminals = set(expected)
        choices = [f"a {noun}" for name, noun in (("WORD", "name"), ("RELATION", "relation")) if name in terminals]
        choices += sorted(f'"{phrase}"' for phrase, name in _keywords().items() if name in terminals)
        listed = ", ".join(choices[:12]) + (" and more" if choices[12:] else "")
        advice = f"What could stand there: {listed or 'the end of the sentence'}. {self._hint(sentence, token)}"
        return self._error_at(token, f"Cannot understand this {self.start}:", advice)

    def _hint(self, sentence: list[Token], token: Token) -> str:
        return f"A {self.start} looks like: {self.example}"

    def _error_at(self, token: Token, problem: str, advice: str = "") -> BlicketError:
        return BlicketError(f"{problem}\n{point_at(self.text, token.start_pos or 0, len(token))}\n{advice}".strip())

    def _span(self, first: Token, last: Token) -> str:
        return self.text[first.start_pos : last.end_pos]

    def _word(self, token: Token, role: Role, context: str | None = None) -> str:
        phrase = tokens.unquoted(token)
        if not self.vocabulary.matches(phrase):
            raise self._error_at(token, self.vocabulary.unknown(phrase, context))
        try:
            return self.vocabulary.require(phrase, role)
        except BlicketError as error:
            raise self._error_at(token, str(error)) from None

    def nominal(self, *words: Token) -> Program:
        names = [self._word(word, Role.CONCEPT, self._span(words[0], words[-1])) for word in words]
        return reduce(lambda objects, name: Program("Filter", (objects,), name), names, SCENE)

    def phrase(self, nominal: Program, modifier: Program = SCENE) -> Program:
        return within(nominal, modifier)

    def located(self, relation: Token, anchor: Program) -> Program:
        return Program("Relate", (anchor,), self._word(relation, Role.RELATION))

    def sameness(self, attribute: str, anchor: Program) -> Program:
        return Program("AERelate", (anchor,), attribute)

    def intersection(self, *sets: Program) -> Program:
        return Program("Intersection", sets)

    def attribute(self, word: Token) -> str:
        return self._word(word, Role.ATTRIBUTE)

    def it(self) -> Program:
        return self.antecedent
