"""From a program's operations to instructions, by the lowerings in the table of operations.

A step, which is an operation with its word, is lowered once for each vocabulary, to a template. A batch's templates are
joined in the order of execution, and cpu/lowering.py runs through them as a stack machine.

A template is rows of int32. The first holds its numbers of inputs and of instructions, the slot of its result, what it
is as a whole program, and whether it runs on a tape. Each other row is an instruction: op, a, b, word, its fixed width,
and the variable that it reads. The inputs take the first slots, and the instructions those after them.
"""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from blicket.engine.instructions import INSTRUCTIONS, Gives
from blicket.engine.sharing import variable
from blicket.engine.words import NOUNS, Words
from blicket.errors import BlicketError
from blicket.grammar.operations import CIRCUIT, NEARNESS, OBJECTS, OPERATIONS, OPTION, TIMES, WORD, half
from blicket.grammar.programs import Program, reworded, steps
from blicket.grammar.vocabulary import Role

ROW = 6
A_QUESTION, A_SET, NO_QUESTION = range(3)
FIXED_WIDTHS = {"set": 0, "object": 0, "count": 1, "truth": 2}  # the scene's size is added to the first three
NO_ANSWERS = {
    OPTION: "is no question. Put it in Choose, beside another option.",
    TIMES: "is no question. Put it in RelateAtLeast.",
    WORD: "gives a word, which is no answer. Put it in MetaVerify.",
}

Templates = dict[str, bytes]
"""By a step, as a program's `postfix` has it."""
PROPOSITION = '"{0}" has no places, so ask Holds({0}).'
HELPER = (
    '"{0}" is a helper, which only rules can use: a program takes heads of one or two objects. Where a place is meant '
    "for an object, say so with object(X). For a number, use an operation such as Sum or Add."
)


def joined_templates(programs: Sequence[Program], words: Words) -> tuple[bytes, list[int]]:
    """Those of all the steps, and each program's number of steps. No Python runs for a step that was lowered before."""
    with suppress(KeyError, AttributeError):  # a new step, or something that is no program
        return _joined(programs, words.templates)
    check(programs, words)
    return _joined(programs, words.templates)


def _joined(programs: Sequence[Program], templates: Templates) -> tuple[bytes, list[int]]:
    postfixes = [program.postfix for program in programs]
    return b"".join(map(templates.__getitem__, chain.from_iterable(postfixes))), [*map(len, postfixes)]


def check(programs: Sequence[Program], words: Words) -> None:
    """Raises at the first program that cannot be run in these words."""
    lowering = Lowering(words, words.templates)
    for program in programs:
        lowering.add(program)


def relations_needed(program: Program, words: Words) -> list[str]:
    """Raises if the program cannot be run in these words. The relations in the bodies of rules are not listed."""
    lowering = Lowering(words, {})
    lowering.add(program)
    return [name for name in words.relations if name in lowering.relations]


class Lowering:
    """The `Emitter`. It adds the templates that are missing, and notes the relations in them."""

    def __init__(self, words: Words, templates: Templates) -> None:
        self.words, self.templates = words, templates
        self.relations: set[str] = set()

    def add(self, program: Program) -> None:
        if not isinstance(program, Program):
            raise BlicketError(f"A {type(program).__name__} is no program. Use Program.parse on text.")
        try:
            if not all(map(self.templates.__contains__, program.postfix)):
                self._lower(program)
        except KeyError as error:
            if (rules := self.words.rules) and (head := error.args[0]) in rules.places.keys() - self.words.derived:
                raise BlicketError((PROPOSITION if head in rules.propositions else HELPER).format(head)) from None
            reworded(program, self.words.lexicon().require)  # names the nearest words, if it is unknown however spelt
            if error.args == (NEARNESS,):
                raise BlicketError(f'{program} takes distances from a relation called "{NEARNESS}". Add one.') from None
            if error.args[0] in (half(step.word) for step in steps(program) if step.word):
                raise BlicketError(f"{program} takes a picture's halves from a concept called {error}.") from None
            raise BlicketError(f"In {program}, write {error} as the executor's words were written.") from None
        if program.type in NO_ANSWERS:
            raise BlicketError(f"{program} {NO_ANSWERS[program.type]}")

    def emit(self, instruction: str, a: int = -1, b: int = -1, word: str = "") -> int:
        words, row = self.words, INSTRUCTIONS[instruction]
        if row.reads == "concept":
            number = self._number(word, Role.CONCEPT)
        elif row.reads in ("relation", "pairs"):
            number = self._number(word, Role.RELATION)
        elif row.reads in ("attribute", "values"):
            if word in words.quantities:
                raise BlicketError(f'"{word}" is measured, so it has no list of values. Read it with Value.')
            number = self._number(word, Role.ATTRIBUTE)
        else:
            number = int(word) if row.reads else -1
        width = FIXED_WIDTHS[row.gives] if row.gives in FIXED_WIDTHS else self._width(row.gives, a, b, word)
        self._rows += row.number, a, b, number, width, variable(row, number, words)
        self._widths.append(width)
        return len(self._widths) - 1

    def nouns(self, hypernym: str | None = None) -> str:
        kinds = self.words.kinds
        if hypernym is not None:
            if hypernym not in kinds:
                raise BlicketError(f'No kinds of "{hypernym}" are known here.')
            return hypernym
        if NOUNS not in kinds and "shape" not in kinds:
            raise BlicketError('To say what an object is, there must be an attribute "shape".')
        return NOUNS if NOUNS in kinds else "shape"

    def embedding(self, concept: str) -> int:
        words = self.words
        if not words.metaconcepts:
            raise BlicketError(
                "A question about words is answered from a knowledge base, or by an executor with `metaconcepts`, "
                "not from a scene."
            )
        if concept not in words.concepts and (concept in words.attributes or concept in words.relations):
            raise BlicketError(f'MetaVerify compares concepts, and "{concept}" is an attribute or a relation.')
        if words.concepts[concept] >= words.embedded_count:
            raise BlicketError(f'MetaVerify compares embeddings, and "{concept}" is a function.')
        return self.emit("number", word=str(words.concepts[concept]))

    def verify(self, first: int, second: int, metaconcept: str) -> int:
        """Once the tape is laid out, the number of the question takes the place of the inputs and the metaconcept."""
        known = self.words.metaconcepts
        if metaconcept not in known:
            raise BlicketError(f'There is no metaconcept "{metaconcept}". There are: {", ".join(known)}.')
        return self.emit("verify", first, second, str(known[metaconcept]))

    def _lower(self, step: Program) -> None:
        if step.operation not in OPERATIONS:  # it was unpickled
            raise BlicketError(f"The operation {step.operation} is not defined in this process.")
        if step.traits.lowering is None:
            raise BlicketError(f"{step} gives a list, so it is answered from a knowledge base. Ask a Reasoner.")
        for part in step.inputs:
            self._lower(part)
        if step.postfix[-1] not in self.templates:
            self.templates[step.postfix[-1]] = self._template(step)

    def _template(self, step: Program) -> bytes:
        lowering, word, inputs = step.traits.lowering, step.word or "", range(len(step.inputs))
        self._rows: list[int] = []
        self._widths, self._on_tape = [FIXED_WIDTHS["truth"]] * len(inputs), True  # only truths are joined
        if callable(lowering):
            result = lowering(self, word, *inputs)
        elif lowering and lowering != CIRCUIT:
            result = self.emit(lowering, *inputs, word=word)  # type: ignore[misc]
        else:
            if step.traits.word in (Role.CONCEPT, Role.RELATION, Role.ATTRIBUTE):
                self._number(word, step.traits.word)
            result, self._on_tape = self.emit("all"), False
        ending = NO_QUESTION if step.type in NO_ANSWERS else A_SET if step.type is OBJECTS else A_QUESTION
        head = len(inputs), len(self._rows) // ROW, result, ending, self._on_tape, 0
        return array("i", [*head, *self._rows]).tobytes()

    def _number(self, word: str, role: Role) -> int:
        """A word that rules derive takes its step off the tape, and may have no number. Nor has a quantity."""
        words = self.words
        if role is Role.ATTRIBUTE:
            self._on_tape &= words.derived.isdisjoint(words.kinds.get(word, ()))
            return -1 if word in words.quantities else words.attributes[word]
        if role is Role.RELATION:
            self.relations.add(word)
        if words.rules and word in (words.rules.concepts if role is Role.CONCEPT else words.rules.relations):
            self._on_tape = False
            return -1
        return (words.concept_numbers if role is Role.CONCEPT else words.relations)[word]

    def _width(self, gives: Gives, a: int, b: int, word: str) -> int:
        if gives == "value":
            return len(self.words.kinds[word])
        if gives == "value or none":
            return len(self.words.kinds[word]) + 1
        if gives == "truths":
            return self._widths[a] + self._widths[b]
        return self._widths[a] // 2 + 1  # an outcome for each of the joined truths, and one for none
