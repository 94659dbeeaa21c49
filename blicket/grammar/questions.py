"""English questions to programs."""

import re
from itertools import takewhile

from lark import Token, v_args

from blicket.errors import BlicketError
from blicket.grammar.english import Reader
from blicket.grammar.programs import SCENE, Program, Type, reworded, steps, within
from blicket.grammar.tokens import unquoted
from blicket.grammar.vocabulary import Role, Vocabulary


def parse_question(question: str | Program, vocabulary: Vocabulary) -> Program:
    """The program, with each word's main name, of a question in English, in the notation, or already built."""
    if isinstance(question, str) and re.match(r"\s*\w+\(", question):
        question = Program.parse(question)
    if not isinstance(question, Program):
        return _QuestionReader(question, vocabulary).read()
    if question.type is Type.OBJECTS:
        raise BlicketError(f"{question} gives a set of objects, which is no answer. Put it in Exist, Count or Query.")
    return reworded(question, vocabulary.require)


def _with_attribute(operation: str, parts: tuple[Program | str, ...]) -> Program:
    """English puts the attribute before, between or after the objects."""
    (attribute,) = (part for part in parts if isinstance(part, str))
    return Program(operation, tuple(part for part in parts if isinstance(part, Program)), attribute)


def _last_clause(sentence: list[Token]) -> list[Token]:
    return [*takewhile(lambda token: token.type != "SEMICOLON", reversed(sentence))][::-1]


@v_args(inline=True)
class _QuestionReader(Reader):
    start = "question"
    example = "Is there a red cube left of the sphere?"

    def read(self) -> Program:
        sentences = list(self._sentences())
        if not sentences:
            raise BlicketError(f"The question is empty. A question looks like: {self.example}")
        *before, last = sentences
        if len(before) > 1 or (before and not before[0][0].lower().startswith("there")):
            raise self._error_at(sentences[1][0], "Ask one question at a time:")
        joint = [Token("SEMICOLON", ".", start_pos=before[0][-1].end_pos)] if before else []
        sentence = [*(before[0] if before else []), *joint, *last]
        self._mark_predicate(sentence)
        program: Program = self._read(sentence)
        self._check_others(sentence, program)
        return program

    def _mark_predicate(self, sentence: list[Token]) -> None:
        clause = _last_clause(sentence)
        ends_in_two_words = [token.type for token in clause[-2:]] == ["WORD", "WORD"]
        if ends_in_two_words and clause[0].lower() in ("is", "are") and [*map(self._adjective, clause[-2:])] == [0, 1]:
            clause[-1].type = "PREDICATE"

    def _adjective(self, token: Token) -> bool:
        """Attributes' values are adjectives, except that shapes are nouns."""
        words = self.vocabulary.matches(unquoted(token))
        return any(set(self.vocabulary.attributes(word.name)) - {"shape"} for word in words)

    def _check_others(self, sentence: list[Token], program: Program) -> None:
        """Only a relation to the mentioned object leaves that object out, as "other" asks."""
        anchors = [step.inputs[0] for step in steps(program) if step.operation in ("Relate", "AERelate")]
        for token in _last_clause(sentence):
            if token.lower() in ("other", "another", "anything else") and self.antecedent not in (SCENE, *anchors):
                raise self._error_at(token, "Say how the others stand to it:", "Such as: the same shape as it.")

    def _hint(self, sentence: list[Token], token: Token) -> str:
        read = takewhile(lambda word: word is not token, sentence)
        words = [unquoted(word) for word in [*read, token][1:] if word.type == "WORD"]
        unknown = [word for word in words if not self.vocabulary.matches(word)]
        return self.vocabulary.unknown(unknown[0]) if unknown else super()._hint(sentence, token)

    def question(self, *parts: Program) -> Program:
        return parts[-1]

    def mention(self, objects: Program) -> Program:
        self.antecedent = objects
        return objects

    def its(self) -> Program:
        return self.antecedent

    def exist(self, objects: Program) -> Program:
        return Program("Exist", (objects,))

    def count(self, objects: Program, modifier: Program = SCENE) -> Program:
        return Program("Count", (within(objects, modifier),))

    def union(self, *sets: Program) -> Program:
        return Program("Union", sets)

    def verify(self, subject: Program, complement: Program) -> Program:
        return Program("Exist", (within(complement, subject),))

    def verify_word(self, subject: Program, word: Token) -> Program:
        return self.verify(subject, self.nominal(word))

    def query(self, *parts: Program | str) -> Program:
        return _with_attribute("Query", parts)

    def same(self, *parts: Program | str) -> Program:
        return _with_attribute("AEQuery", parts)

    def made_of(self) -> str:
        return self.vocabulary.require("material", Role.ATTRIBUTE)

    def how_big(self) -> str:
        return self.vocabulary.require("size", Role.ATTRIBUTE)

    def fewer(self, *sets: Program) -> Program:
        return Program("CountLessThan", sets)

    def more(self, *sets: Program) -> Program:
        return Program("CountGreaterThan", sets)

    def as_many(self, *sets: Program) -> Program:
        return Program("CountEqual", sets)
