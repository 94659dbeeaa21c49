"""From a program's operations to instructions."""

from array import array
from functools import reduce

from blicket.engine import instructions as ops
from blicket.engine.instructions import ALL, FILTER
from blicket.engine.words import NEARNESS, NOUNS, Words, sameness
from blicket.errors import BlicketError
from blicket.grammar.programs import Program, Type, reworded


class Lowering:
    """Collects five numbers for each instruction: op, a, b, word, and its width apart from the scene's size."""

    def __init__(self, words: Words) -> None:
        self.words, self.flat, self.length = words, array("i"), 0
        self.relations: set[int] = set()
        self.word_questions: dict[tuple[int, int, int], int] = {}
        self.falcon_only = True

    def add(self, program: Program) -> int:
        """The number of instructions so far."""
        if not isinstance(program, Program):
            raise BlicketError(f"A {type(program).__name__} is no program. Use Program.parse on text.")
        try:
            last = self._lower(program)
        except KeyError as error:
            reworded(program, self.words.lexicon().require)  # names the nearest words, if it is unknown however spelt
            raise BlicketError(f"In {program}, write {error} as the executor's words were written.") from None
        if program.type is Type.OBJECTS:  # a referring expression's answer is its object
            self._emit(ops.PICK, last)
        elif program.operation == "Option":
            raise BlicketError(f"{program} is no question. Put it in Choose, beside another option.")
        return self.length

    def _emit(self, op: int, a: int = -1, b: int = -1, word: int = -1, width: int = 0) -> int:
        self.flat.fromlist([op, a, b, word, width])
        self.length += 1
        return self.length - 1

    def _lower(self, program: Program) -> int:
        operation, word, emit = program.operation, program.word or "", self._emit
        if operation == "Filter":  # with Scene, four in five of all operations
            return emit(FILTER, self._lower(program.inputs[0]), -1, self.words.concepts[word])
        if operation == "Scene":
            return emit(ALL)
        if operation in ("Word", "MetaVerify"):
            return self._verify(program)
        if operation == "Kinds":
            raise BlicketError(
                f"{program} lists stated facts, so it is answered from a knowledge base. Ask a Reasoner."
            )
        a = self._lower(program.inputs[0])
        b = self._lower(program.inputs[1]) if len(program.inputs) > 1 else -1
        match operation:
            case "Relate" | "AERelate":
                relation = self._relation(word if operation == "Relate" else sameness(word))
                return emit(ops.RELATE, emit(ops.PICK, a), -1, relation)
            case "Query":
                return self._query(a, word)
            case "Count":
                return self._count(a)
            case "Exist":
                return emit(ops.EXIST, a, width=2)
            case "Intersection":
                return emit(ops.AND, a, b)
            case "Union":
                return emit(ops.OR, a, b)
            case "AEQuery":
                return emit(ops.SAME, self._query(a, word), self._query(b, word), width=2)
            case "CountEqual":
                return emit(ops.SAME, self._count(a), self._count(b), width=2)
            case "CountLessThan":
                return emit(ops.LESS, self._count(a), self._count(b), width=2)
            case "CountGreaterThan":
                return emit(ops.LESS, self._count(b), self._count(a), width=2)
            case "Some" | "Exactly" | "Option":  # presumptions are checked on the trace, and Choose reads the words
                return a
            case "Identify":
                problem = 'To say what an object is, there must be an attribute "shape".'
                return self._query(a, NOUNS if NOUNS in self.words.kinds else self._kinds("shape", problem))
            case "Classify":
                return self._query(a, self._kinds(word, f'No kinds of "{word}" are known here.'))
        self.falcon_only = False
        return self._lower_further(program, a, b)

    def _lower_further(self, program: Program, a: int, b: int) -> int:
        """The operations that need instructions beyond FALCON's."""
        operation, word, emit = program.operation, program.word or "", self._emit
        match operation:
            case "Exclude":
                return emit(ops.EXCLUDE, a, b)
            case "RelateAny":
                return emit(ops.RELATE_ANY, a, word=self._relation(word))
            case "AERelateAny":
                return emit(ops.RELATE_ANY, a, word=self._relation(sameness(word)))
            case "Extreme":
                return emit(ops.EXTREME, a, word=self._relation(word))
            case "Side":
                return emit(ops.SIDE, a, word=self._relation(word))
            case "Nearest" | "Farthest":
                anchor = emit(ops.PICK, b)
                others, nearness = emit(ops.EXCLUDE, a, anchor), emit(ops.RELATE, anchor, -1, self._nearness(operation))
                return emit(ops.HIGHEST if operation == "Nearest" else ops.LOWEST, others, nearness)
            case "Middle":
                return emit(ops.MIDDLE, a, word=self._nearness(operation))
            case "Between":
                return emit(ops.BETWEEN, a, word=self._nearness(operation))
            case "CountValues":
                return self._count(emit(ops.FIRSTS, a, word=self.words.attributes[word]))
            case "Difference":
                return emit(ops.DIFFERENCE, a, b, width=1)
            case "AtLeast":
                return emit(ops.AT_LEAST, a, word=int(word), width=2)
            case "Equals":
                return emit(ops.EQUALS, a, word=int(word), width=2)
            case "Not":
                return emit(ops.EQUALS, a, word=0, width=2)
            case "And":
                return emit(ops.BOTH, a, b, width=2)
            case "Or":
                return emit(ops.EITHER, a, b, width=2)
            case "Shared":
                return self._survey(ops.SHARED, a, word)
            case "MostCommon":
                return self._survey(ops.MOST_COMMON, a, word)
            case "LeastCommon":
                return self._survey(ops.LEAST_COMMON, a, word)
            case "Choose":
                truths = [a, b, *map(self._lower, program.inputs[2:])]
                return emit(ops.CHOOSE, reduce(self._join, truths), width=len(truths) + 1)
        raise NotImplementedError(operation)

    def _verify(self, program: Program) -> int:
        words = self.words
        if not words.metaconcepts:
            raise BlicketError(
                "A question about words is answered from a knowledge base, or by an executor with `metaconcepts`, "
                "not from a scene."
            )
        if program.operation == "Word":
            raise BlicketError(f"{program} gives a word, which is no answer. Put it in MetaVerify.")
        if program.word not in words.metaconcepts:
            raise BlicketError(f'There is no metaconcept "{program.word}". There are: {", ".join(words.metaconcepts)}.')
        first, second = (self._embedded(part.word or "") for part in program.inputs)
        question = first, second, words.metaconcepts[program.word]
        return self._emit(ops.VERIFY, word=self.word_questions.setdefault(question, len(self.word_questions)), width=2)

    def _embedded(self, name: str) -> int:
        words = self.words
        if name not in words.concepts and (name in words.attributes or name in words.relations):
            raise BlicketError(f'MetaVerify compares concepts, and "{name}" is an attribute or a relation.')
        if words.concepts[name] >= words.embedded_count:
            raise BlicketError(f'MetaVerify compares embeddings, and "{name}" is a function.')
        return words.concepts[name]

    def _relation(self, name: str) -> int:
        self.relations.add(number := self.words.relations[name])
        return number

    def _nearness(self, operation: str) -> int:
        if NEARNESS not in self.words.relations:
            raise BlicketError(f'{operation} takes distances from a relation called "{NEARNESS}". Add one.')
        return self._relation(NEARNESS)

    def _kinds(self, attribute: str, problem: str) -> str:
        if attribute not in self.words.kinds:
            raise BlicketError(problem)
        return attribute

    def _query(self, members: int, attribute: str) -> int:
        number, width = self.words.attributes[attribute], len(self.words.kinds[attribute])
        return self._emit(ops.QUERY, self._emit(ops.PICK, members), -1, number, width)

    def _survey(self, op: int, members: int, attribute: str) -> int:
        return self._emit(op, members, -1, self.words.attributes[attribute], len(self.words.kinds[attribute]) + 1)

    def _count(self, members: int) -> int:
        return self._emit(ops.COUNT, members, width=1)

    def _join(self, truths: int, truth: int) -> int:
        return self._emit(ops.JOIN, truths, truth, width=self.flat[5 * truths + 4] + 2)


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
