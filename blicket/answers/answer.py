"""The results of parsing, asking and teaching. The renderers are imported on first use, since they need numpy."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from blicket.answers.records import AnswerData, Box
from blicket.common.saving import as_path, save
from blicket.common.serializing import Serializable
from blicket.grammar.programs import Program

if TYPE_CHECKING:
    from rich.text import Text

    from blicket.perception.pictures import Picture


@dataclass(frozen=True)
class Reading(Serializable):
    """What a question or a lesson was taken to mean."""

    program: Program | None
    """None for a lesson, which has `statements`."""
    parser: str
    """Which parser read it: "grammar", "neural", or "notation" if the text was a program already."""
    confidence: float
    statements: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Which words were left out, and whether a phrase of known words was read as those words or as one name."""

    def __str__(self) -> str:
        meaning = [str(self.program)] if self.program else self.statements
        return "\n".join([*meaning, *self.notes, f"parser: {self.parser}", f"confidence: {self.confidence:.1%}"])


@dataclass(frozen=True)
class Answer(AnswerData):
    """What `Reasoner.ask` returns: a value, its probability, and the steps that gave it.

    Args:
        value: A bool, a number, a word or a tuple of words. None, with a `reason`, where there is no answer.
        probability: That `value` is right, or that `reason` holds. It includes `confidence`. Except with `photos`, it
            assumes that each "the" found the right object. It is 0 for a pair that failed in `ask_many`.
        program: The program that was run, in main names and with definitions expanded. None for a pair that failed.
        trace: Its steps, in the order of execution.
        boxes: Where the trace's objects are in the picture.
        reason: Why there is no answer.
        parser: What read the question: "grammar", "neural" or "notation".
        confidence: That `program` is what the question means.
        source: For an answer about words, "stated" or "predicted".
        facts: The chain of facts that it follows from, or what the prediction rests on.
        rests_on: For each word that was looked for in a picture: any of "examples", "detector" and "name", or
            "function" or "rules".
        notes: Which words of the question were left out, such as "please".
        items: For an answer that names objects, each one's `name`, `object` number, `box` and `probability`.
        fired: For the heads of rules, each derived `fact` with its `rule`, `bindings` and `conditions`.
        approximation: Why a probability in the answer or its trace is not exact. None if all are.
        failed_step: The place in `trace` of the step that `reason` is about.

    It keeps its words' examples and facts as they were when it was asked, so it can be explained after further lessons,
    after `close` or after pickling. A copy made by `dataclasses.replace` has only the steps and the boxes.

    >>> print(Answer(True, 0.975))
    yes (97.5%)
    >>> print(Answer(None, 1.0, reason="there is no cube"))
    no answer: there is no cube
    """

    def tree(self) -> str:
        """The steps as a tree of text, with the weakest marked."""
        from blicket.answers.text import tree_text

        return tree_text(self)

    def to_html(self, picture: Picture | None = None) -> str:
        """One self-contained page that explains the answer. It loads nothing and runs no script.

        A picture's file is read again. If it has changed or gone since the question, only the boxes are drawn.

        Args:
            picture: The picture to draw the boxes on. Pass it if the question was about a scene, which keeps only
                its objects' crops.
        """
        from blicket.answers.page import page

        return page([(self, picture)])

    def explain(self, file: str | os.PathLike[str], picture: Picture | None = None) -> None:
        """Write the page of `to_html` to a file.

        Args:
            file: The HTML file. It holds the text of lessons, and the examples' crops and file names.
            picture: As in `to_html`.

        Example:
            reasoner.ask("Is there a wug?", "tray.jpg").explain("why.html")
        """
        save(as_path(file), self.to_html(picture))

    def _repr_html_(self) -> str:
        from blicket.answers.page import fragment

        return fragment(self)

    def __rich__(self) -> Text:
        from rich.text import Text

        return Text(self.tree())


@dataclass(frozen=True)
class Suggestion(Serializable):
    """A word that may be a parent, a sibling or a duplicate of another."""

    name: str
    probability: float
    lesson: str
    """To accept the suggestion, teach this."""


@dataclass(frozen=True)
class Doubt(Serializable):
    """A stored fact that the pictures speak against."""

    fact: str
    probability: float
    """The fact's probability from the pictures alone, without assuming that it is plausible."""
    instead: Suggestion | None


@dataclass(frozen=True)
class Suggestions(Serializable):
    """What `Reasoner.suggest` returns. In each list, the likeliest or the most doubtful comes first."""

    parents: tuple[Suggestion, ...] = ()
    siblings: tuple[Suggestion, ...] = ()
    duplicates: tuple[Suggestion, ...] = ()
    contradicted: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class Learned(Serializable):
    """One new example of `name`. `picture` indexes the lesson's pictures, and `object` that picture's objects."""

    name: str
    picture: int
    object: int
    box: Box
    holds: bool = True
    """False for a counter-example."""
    anchor: int | None = None
    """For a relation, the second object: `object` is `name` of `anchor`."""


@dataclass(frozen=True)
class Lesson(Serializable):
    """What `Reasoner.teach` returns: the examples, facts and words that it stored."""

    learned: tuple[Learned, ...]
    facts: tuple[str, ...]
    """The facts that were stored, in words."""
    new_words: tuple[str, ...]
    """The names that were not known before, so that a misspelt one is noticed."""
    reading: Reading | None = field(default=None, compare=False)

    def __str__(self) -> str:
        examples = [
            f'Learned {"" if example.holds else "what is not "}"{example.name}" from picture {example.picture + 1}, '
            f"the object at ({', '.join(f'{side:.0f}' for side in example.box)})."
            for example in self.learned
        ]
        words = [f'"{word}" is a new word.' for word in self.new_words]
        if self.reading and self.reading.parser == "neural":
            read = "; ".join(self.reading.statements)
            words.insert(0, f"The neural parser read that {read} (confidence {self.reading.confidence:.1%}).")
        notes = self.reading.notes if self.reading else ()
        return "\n".join([*notes, *words, *examples, *(f"Noted that {fact}." for fact in self.facts)])


@dataclass(frozen=True)
class Tuning(Serializable):
    """The result of tuning the parser on questions with known answers."""

    questions: int
    learned_from: int
    """The number of questions for which some parse gave the right answer."""
    skipped: tuple[str, ...]
    """Why each of the others was of no use."""

    def __str__(self) -> str:
        return "\n".join([*self.skipped, f"Learned from {self.learned_from} of {self.questions} questions."])
