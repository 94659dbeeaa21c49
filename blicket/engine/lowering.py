"""From a program's operations to instructions, by the lowerings in the table of operations."""

from array import array
from collections.abc import Callable

from blicket.engine.instructions import ALL, FILTER, FIRST_RARE, INSTRUCTIONS, Gives
from blicket.engine.words import NOUNS, Words
from blicket.errors import BlicketError
from blicket.grammar.operations import NEARNESS, OBJECTS, OPERATIONS, OPTION, TIMES, WORD, half
from blicket.grammar.programs import Program, reworded, steps

FIXED_WIDTHS = {"set": 0, "object": 0, "count": 1, "truth": 2}  # the scene's size is added to the first three

# The instructions as plain tuples, which unpack fastest. Each has its fixed width, if it has one, and whether it is
# a common one.
ROWS = {
    name: (op, gives, reads, FIXED_WIDTHS.get(gives), op < FIRST_RARE)
    for name, (op, gives, reads) in INSTRUCTIONS.items()
}
LOWERINGS = {name: operation.lowering for name, operation in OPERATIONS.items()}


class Lowering:
    """The `Emitter`. It collects five numbers for each instruction: op, a, b, word, and its fixed width."""

    def __init__(self, words: Words) -> None:
        self.words, self.flat, self.length = words, array("i"), 0
        self.relations: set[int] = set()
        self.word_questions: dict[tuple[int, int, int], int] = {}
        self.falcon_only = True

    def add(self, program: Program) -> int:
        """Returns the number of instructions so far."""
        if not isinstance(program, Program):
            raise BlicketError(f"A {type(program).__name__} is no program. Use Program.parse on text.")
        try:
            last = self._lower(program)
        except KeyError as error:
            reworded(program, self.words.lexicon().require)  # names the nearest words, if it is unknown however spelt
            if error.args == (NEARNESS,):
                raise BlicketError(f'{program} takes distances from a relation called "{NEARNESS}". Add one.') from None
            if error.args[0] in (half(step.word) for step in steps(program) if step.word):
                raise BlicketError(f"{program} takes a picture's halves from a concept called {error}.") from None
            raise BlicketError(f"In {program}, write {error} as the executor's words were written.") from None
        result = OPERATIONS[program.operation].result
        if result is OBJECTS:  # a referring expression's answer is its object
            self.emit("pick", last)
        elif result is OPTION:
            raise BlicketError(f"{program} is no question. Put it in Choose, beside another option.")
        elif result is TIMES:
            raise BlicketError(f"{program} is no question. Put it in RelateAtLeast.")
        elif result is WORD:
            raise BlicketError(f"{program} gives a word, which is no answer. Put it in MetaVerify.")
        return self.length

    def emit(self, instruction: str, a: int = -1, b: int = -1, word: str = "") -> int:
        op, gives, reads, width, is_fused = ROWS[instruction]
        if not is_fused:
            self.falcon_only = False
        if reads is None:
            number = -1
        elif reads in ("relation", "pairs"):
            number = self.words.relations[word]
            self.relations.add(number)
        elif reads in ("attribute", "values"):
            number = self.words.attributes[word]
        else:
            number = self.words.concepts[word] if reads == "concept" else int(word)
        if width is None:
            width = self._width(gives, a, b, word)
        self.flat.fromlist([op, a, b, number, width])
        self.length += 1
        return self.length - 1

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
        return words.concepts[concept]

    def verify(self, first: int, second: int, metaconcept: str) -> int:
        known = self.words.metaconcepts
        if metaconcept not in known:
            raise BlicketError(f'There is no metaconcept "{metaconcept}". There are: {", ".join(known)}.')
        number = self.word_questions.setdefault((first, second, known[metaconcept]), len(self.word_questions))
        return self.emit("verify", word=str(number))

    def _lower(self, program: Program) -> int:
        lowering = LOWERINGS[program.operation]
        # Four in five steps are these two instructions, so they are emitted without a further call.
        if lowering == "filter":
            members = self._lower(program.inputs[0])
            self.flat.fromlist([FILTER, members, -1, self.words.concepts[program.word or ""], 0])
        elif lowering == "all":
            self.flat.fromlist([ALL, -1, -1, -1, 0])
        else:
            return self._lower_by(lowering, program)
        self.length += 1
        return self.length - 1

    def _lower_by(self, lowering: str | Callable[..., int] | None, program: Program) -> int:
        inputs, word = program.inputs, program.word or ""
        if lowering == "circuit":
            raise BlicketError(f"{program} cannot be run yet.")
        if lowering is None:
            raise BlicketError(f"{program} gives a list, so it is answered from a knowledge base. Ask a Reasoner.")
        a = self._lower(inputs[0]) if inputs else -1
        if isinstance(lowering, str):
            return self.emit(lowering, a, self._lower(inputs[1]) if len(inputs) > 1 else -1, word)
        if len(inputs) == 1:  # a call without unpacking is faster
            return lowering(self, word, a)
        return lowering(self, word, a, *map(self._lower, inputs[1:])) if inputs else lowering(self, word)

    def _width(self, gives: Gives, a: int, b: int, word: str) -> int:
        if gives == "value":
            return len(self.words.kinds[word])
        if gives == "value or none":
            return len(self.words.kinds[word]) + 1
        if gives == "truths":
            return self.flat[5 * a + 4] + self.flat[5 * b + 4]
        return self.flat[5 * a + 4] // 2 + 1  # an outcome for each of the joined truths, and one for none


class TracedLowering(Lowering):
    """Also notes the instruction that gives each part's result, in the order of `steps`."""

    def __init__(self, words: Words) -> None:
        super().__init__(words)
        self.results: list[int] = []

    def _lower(self, program: Program) -> int:
        self.results.append(result := super()._lower(program))
        return result


def relations_needed(program: Program, words: Words) -> list[str]:
    """Raises if the program cannot be run in these words."""
    lowering = Lowering(words)
    lowering.add(program)
    return [name for name, number in words.relations.items() if number in lowering.relations]
