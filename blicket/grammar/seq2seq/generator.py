"""Generating training sentences with their forms, from templates.toml."""

from __future__ import annotations

import ast
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from random import Random
from typing import NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.forms import FRAMES, Form, build
from blicket.grammar.lessons import LessonSoFar
from blicket.grammar.questions import Question
from blicket.grammar.seq2seq.coverage import left_out
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence, lesson_sentence, question_sentence
from blicket.grammar.tokens import Token, split
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary

MAX_TOKENS, MAX_CHARACTERS = 45, 400  # CLEVR's longest have about as many tokens
TEMPLATE = re.compile(r"(?:(?P<weight>[\d.]+):)? ?(?P<text>.*?)(?: -> (?P<form>.*))?")
CHOICE = re.compile(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]")
NUMBERS = {"number": ["one", "two", "three", "four", "2", "3", "5"], "ordinal": ["first", "second", "third", "2nd"]}


class Example(NamedTuple):
    text: str
    sentence: Sentence
    form: Form


class Words(NamedTuple):
    vocabulary: Vocabulary
    classes: Mapping[str, Sequence[str]]
    """The words for the slots noun, nouns, adjective, attribute, attributes, relation and new."""


def made_up_name(random: Random) -> str:
    """A random name of one to three words."""

    def syllable() -> str:
        return random.choice("bdfgjklmnprtvwz") + random.choice("aeiou") + random.choice("bdgkmnp")

    return " ".join(syllable() + syllable() for _ in range(random.randint(1, 3)))


def made_up_words(random: Random) -> Words:
    classes = {name: [made_up_name(random) for _ in range(9)] for name in ("noun", "adjective", "new", "relation")}
    classes["attribute"] = ["shape", "color", "size", made_up_name(random)]
    lexicon = Lexicon()
    for name, role in (("noun", Role.CONCEPT), ("attribute", Role.ATTRIBUTE), ("relation", Role.RELATION)):
        for word in classes[name]:
            lexicon.add(word, role)
    for word in classes["adjective"]:
        lexicon.add(word, Role.CONCEPT, attributes=["color"])
    return Words(lexicon, classes | {f"{name}s": [f"{w}s" for w in classes[name]] for name in ("noun", "attribute")})


def generate(start: str, words: Words, random: Random) -> Iterator[Example]:
    """Endless examples of "question", "lesson", "refused" or "refused_lesson"."""
    while True:
        try:
            writer = _SentenceWriter(words, random)
            root = writer.expand(start)
            if start.endswith("lesson"):
                sentence = lesson_sentence(LessonSoFar(writer.text, words.vocabulary).tokens(split(writer.text)))
            else:
                sentence = question_sentence(Question.read(writer.text, words.vocabulary).tokens)
            (form,) = [REFUSED] if start.startswith("refused") else _FormBuilder(sentence.tokens).forms(root)
        except (BlicketError, _Discarded):
            continue
        if len(sentence.tokens) <= MAX_TOKENS and (form == REFUSED or not left_out(form, sentence.tokens)):
            yield Example(writer.text, sentence, form)


class _Discarded(Exception):
    """The sentence is too long, or two templates' words ran together into another phrase: "right behind"."""


class _Template(NamedTuple):
    text: str
    form: ast.expr | None


class _Node(NamedTuple):
    """One expansion of a template: its form, its span in the text, and the expansions of its slots."""

    form: ast.expr | None
    start: int
    end: int
    slots: list[tuple[str, _Node]]


@cache
def _templates() -> dict[str, tuple[list[_Template], list[float]]]:
    lists: defaultdict[str, tuple[list[_Template], list[float]]] = defaultdict(lambda: ([], []))
    for name, lines in tomllib.loads(files(__package__).joinpath("templates.toml").read_text("utf-8")).items():
        for line in lines:
            match = TEMPLATE.fullmatch(line)
            assert match
            form = ast.parse(match["form"], mode="eval").body if match["form"] else None
            lists[name][0].append(_Template(match["text"], form))
            lists[name][1].append(float(match["weight"] or 1))
    return dict(lists)


class _SentenceWriter:
    def __init__(self, words: Words, random: Random) -> None:
        self.text, self._classes, self._random = "", {**NUMBERS, **words.classes}, random

    def expand(self, name: str) -> _Node:
        ((text, form),) = self._random.choices(*_templates()[name])
        while CHOICE.search(text):
            text = CHOICE.sub(self._choose, text)
        start, slots = len(self.text), []
        for index, part in enumerate(re.split(r"\{(\w+)\}", text)):
            slot = part.rstrip("0123456789")
            if index % 2 and slot not in self._classes:
                slots.append((part, self.expand(slot)))
            else:
                self._write(self._random.choice(self._classes[slot]) if index % 2 else part)
        return _Node(form, start, len(self.text), slots)

    def _choose(self, match: re.Match[str]) -> str:
        if match[1] is not None:
            return self._random.choice(match[1].split("|"))
        return self._random.choice(["", self._random.choice(match[2].split("|"))])

    def _write(self, words: str) -> None:
        words = re.sub(" +", " ", words)
        self.text += words.lstrip() if self.text[-1:] in ("", " ") else words
        if len(self.text) > MAX_CHARACTERS:
            raise _Discarded


class _FormBuilder:
    """Builds forms from the inside out. Each takes the first unused token in its span that it can hold."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._free = list(tokens)

    def forms(self, node: _Node) -> list[Form]:
        slots = {name: self.forms(slot) for name, slot in node.slots}
        parts = [form for forms in slots.values() for form in forms]

        def evaluated(expression: ast.expr) -> list[Form]:
            match expression:
                case ast.Name(name):
                    return slots.get(name, [])
                case ast.Tuple(items):
                    return [form for item in items for form in evaluated(item)]
                case ast.Call(ast.Name(name), arguments):
                    return [self._built(name, node, [form for one in arguments for form in evaluated(one)])]
            raise AssertionError(ast.dump(expression))

        if isinstance(node.form, ast.Name):
            return [self._built(node.form.id, node, parts)]
        return evaluated(node.form) if node.form else parts

    def _built(self, name: str, node: _Node, parts: list[Form]) -> Form:
        form = build(name, [token for token in self._free if token.end > node.start and token.start < node.end], parts)
        if form.held:
            self._free.remove(form.held)
        elif FRAMES[name].holds:
            raise _Discarded
        return form
