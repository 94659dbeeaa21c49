"""What a search asks of each picture, from a description such as "a red cube left of a sphere"."""

import re
from functools import reduce

from blicket.errors import BlicketError, UnreadableText, attempt
from blicket.grammar.english import Unparsed, parse
from blicket.grammar.programs import SCENE, Program, Type, reworded, steps
from blicket.grammar.questions import ASKING, Question
from blicket.grammar.search_clauses import WITHOUT, clauses
from blicket.grammar.tokens import Token, check_text, plain
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary

EXAMPLE = 'Describe what the pictures should show, as in "a red cube left of a sphere", or ask a yes-or-no question.'
PREAMBLE = re.compile(
    r"""\s* ((find|show)(\s+me)?\s+ | (search|look)\s+for\s+)? (all\s+)?
        (((which|an?|any|the)\s+)? (photo|picture|image)s?\s+
         ((of | with | showing | containing | (that\s+)? (have|show|contain))\s+ | (?=without\s)))?
        ((there\s+(is|are) | (is|are)\s+there)\s+)?""",
    re.IGNORECASE | re.VERBOSE,
)


def written_search(text: str | Program, vocabulary: Vocabulary) -> Program | None:
    """A program that gives a truth or a set, or None for a whole question, which is the parsers' to read."""
    if not isinstance(text, Program):
        check_text(text)
        if (name := _concept(text.strip(), vocabulary)) is not None:
            return Program("Filter", (SCENE,), name)
        if not re.match(r"\s*\w+\(", text):
            return _described(text, vocabulary)
        text = Program.parse(text)
    return reworded(text, vocabulary.require)


def as_truth(program: Program) -> Program:
    if any(step.type is Type.WORD for step in steps(program)):
        raise BlicketError(f"This asks about words, and not about what a picture shows. {EXAMPLE}")
    if program.type is Type.OBJECTS:
        return Program("Exist", (program,))
    if program.type is not Type.TRUTH:
        raise BlicketError(f"This asks for {program.type.value}, by which pictures cannot be ranked. {EXAMPLE}")
    return program


def _concept(text: str, vocabulary: Vocabulary) -> str | None:
    """A name may be made of any words, even the grammar's own."""
    word = vocabulary.find(text)
    return word.name if word and word.role is Role.CONCEPT else None


def _described(text: str, vocabulary: Vocabulary) -> Program | None:
    if not re.search(r"\w", text):
        raise UnreadableText(f"There is nothing to search for. {EXAMPLE}", text, 0)
    program = attempt(_asked, PREAMBLE.sub("", text, count=1).strip() or text, vocabulary)
    if isinstance(program, Program):
        return program
    if plain(text).split()[0] in ASKING:
        return None
    raise program


def _asked(text: str, vocabulary: Vocabulary) -> Program:
    lexicon = Lexicon(vocabulary)
    lexicon.add(WITHOUT, Role.RELATION)
    question, parts = Question.read(text, lexicon), []
    for wanted, tokens in clauses(question.text, question.tokens):
        shown = _shown(question, tokens)
        parts.append(shown if wanted else Program("Not", (shown,)))
    return reduce(lambda first, second: Program("And", (first, second)), parts)


def _shown(question: Question, tokens: list[Token]) -> Program:
    """As "Is there ...?". The two words take no room, so that an error points into the user's own text."""
    start, stops = tokens[0].start if tokens else len(question.text), []
    asking = [Token(word, "", start, start) for word in ("is", "there")]
    for variant in question._replace(tokens=[*asking, *tokens]).variants():
        try:
            return variant.program(parse(variant.tokens, "question"))
        except Unparsed as error:
            stops.append(error)
    raise max(stops, key=lambda error: error.token.start).explained(question.text, "search", EXAMPLE)
