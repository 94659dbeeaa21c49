"""Translating a search, such as "a red cube left of a sphere", into a yes-or-no program for each picture."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import dropwhile
from typing import NamedTuple

from blicket.errors import BlicketError, UnreadableText, attempt
from blicket.grammar import open_words
from blicket.grammar.english import Unparsed, parse
from blicket.grammar.operations import Type
from blicket.grammar.programs import SCENE, Program, reworded, steps
from blicket.grammar.questions import ASKING, Question
from blicket.grammar.tokens import Token, check_text, error_at, phrases, plain
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary

NOUNS = ("NOUN", "PLURAL", "SHAPE")
HEADS = (*NOUNS, "thing", "things")
WITHOUT = "without"  # the question grammar lacks this word, so it is lexed as a relation
MINUS = re.compile(r"(?<!\S)-\w")
# What a text-image model would overlook in a caption: negations, choices and counts.
# A text encoder reads a small number fairly well, and these not at all.
LOGICAL = re.compile(
    r"""\d\d | n't | \b(no|not|non|none|nobody|nothing|never|without|except|excluding|lacking|missing|but|n?either|n?or
      | only|more|fewer|less|least|most|every|exactly|hundred|thousand
      | zero|eleven|twelve|\w+teen|(twen|thir|for|fif|six)ty)s?\b""",
    re.VERBOSE,
)
CAPTION_WORDS, MOST_COMPOSED = 6, 3
AMBIGUOUS = 'Write "or" if neither may be there, and "but" before what must be there:'
DANGLING = 'A search cannot point back at a thing. Write it as in "a cube that is not left of a sphere":'

EXAMPLE = 'Describe what the pictures should show, as in "a red cube left of a sphere", or ask a yes-or-no question.'
PREAMBLE = re.compile(
    r"""\s* ((find|show)(\s+me)?\s+ | (search|look)\s+for\s+)? (all\s+)?
        (((which|an?|any|the)\s+)? (photo|picture|image)s?\s+
         ((of | with | showing | containing | (that\s+)? (have|show|contain))\s+ | (?=without\s)))?
        ((there\s+(is|are) | (is|are)\s+there)\s+)?""",
    re.IGNORECASE | re.VERBOSE,
)


class Clause(NamedTuple):
    """A part of a search: something that a picture must show or, if not `wanted`, must not show."""

    wanted: bool
    tokens: list[Token]


def _clauses(text: str, tokens: list[Token]) -> Iterator[Clause]:
    if pronoun := next((token for token in tokens if token.kind in ("it", "its", "they", "their")), None):
        raise error_at(text, pronoun, DANGLING)
    clause, ahead = Clause(True, []), _with_implied_words(text, tokens)
    has_choice = any(token.kind == "or" for token in tokens)
    while ahead:
        length, wanted = _clause_start(text, clause, ahead, has_choice) or (0, None)
        if wanted is not None:
            if clause.tokens:
                yield clause
            clause, ahead = Clause(wanted, []), ahead[length:]
        clause.tokens.extend(ahead[:1])
        ahead = ahead[1:]
    yield clause


def _clause_start(text: str, clause: Clause, ahead: list[Token], has_choice: bool) -> tuple[int, bool] | None:
    """If a new clause starts here, the number of tokens that introduce it and whether it is wanted."""
    before = [token.kind for token in clause.tokens]
    connectives = len(ahead) - len(rest := [*dropwhile(lambda token: token.kind in ("and", "with"), ahead)])
    follows_noun = any(kind in HEADS for kind in before[-1:])
    match rest:
        case [Token("without"), *_]:
            return connectives + 1, False
        case [Token("no"), *_] if connectives or follows_noun or not before:
            return connectives + 1, False
        # "Not red" and "other than a vireo" are about the thing itself.
        case [Token("not") as word, *after] if _spelling(text, word) == "not" and (
            not before or ((connectives or follows_noun) and _names_a_thing(after))
        ):
            return connectives + 1, False
    if connectives and not clause.wanted and _spelling(text, ahead[0]) == "but" and _names_a_thing(rest):
        return connectives, True
    if ahead[0].kind == "and" and follows_noun and "between" not in before and _names_a_thing(rest):
        if not clause.wanted:
            raise error_at(text, ahead[0], AMBIGUOUS)
        if has_choice:  # a question would read "a cube or a ball and a cone" as a choice of three
            return connectives, True
    return None


def _with_implied_words(text: str, tokens: list[Token]) -> list[Token]:
    """Insert the words that punctuation implies ("-" is "without"), and the articles that the grammar needs."""
    explicit: list[Token] = []
    for index, token in enumerate(tokens):
        previous, words = explicit[-1] if explicit else Token("and", "", 0, 0), ""
        if token[:2] == ("RELATION", WITHOUT):
            token = token._replace(kind=WITHOUT)
        elif MINUS.match(text, token.start) and token.kind in (*NOUNS, "ADJECTIVE"):
            words = WITHOUT
        elif previous.kind in HEADS and _names_a_thing(tokens[index:]):
            words = "and" if re.search("[,;.]", text[previous.end : token.start]) else ""
        elif previous.kind == "between" and [word.kind for word in _from_noun(tokens[index:])[:2]] == ["NOUN", "and"]:
            words = "" if token.kind in ("a", "the") else "a"
        elif previous.kind == "and" and token.kind in ("NOUN", "ADJECTIVE") and "between" in [t.kind for t in explicit]:
            words = "a" if _names_a_thing(tokens[index:]) else ""
        if token.kind == "the" and (words or previous.kind in ("and", "or", "not", WITHOUT)):
            token = token._replace(kind="a")  # a search does not presume that the object is unique
        explicit += [*(Token(word, "", token.start, token.start) for word in words.split()), token]
    return explicit


def _names_a_thing(tokens: list[Token]) -> bool:
    return any(token.kind in NOUNS for token in _from_noun(tokens)[:1])


def _from_noun(tokens: list[Token]) -> list[Token]:
    return [*dropwhile(lambda token: token.kind in ("a", "the", "any", "NUMBER", "ADJECTIVE"), tokens)]


def _spelling(text: str, token: Token) -> str:
    return plain(text[token.start : token.end])


def parse_search(text: str | Program, vocabulary: Vocabulary) -> Program | None:
    """A program that gives a truth or a set. None if the text is a full question, which the caller must parse."""
    if not isinstance(text, Program):
        check_text(text)
        if (name := _concept(text.strip(), vocabulary)) is not None:
            return Program("Filter", (SCENE,), name)
        if not re.match(r"\s*\w+\(", text):
            return _parse_description(text, vocabulary)
        text = Program.parse(text)
    return reworded(text, vocabulary.resolve)


def as_truth(program: Program) -> Program:
    """The program as a yes-or-no question. A set becomes the question whether it has a member."""
    if any(step.type is Type.WORD for step in steps(program)):
        raise BlicketError(f"This asks about words, and not about what a picture shows. {EXAMPLE}")
    if program.type is Type.OBJECTS:
        return Program("Exist", (program,))
    if program.type is not Type.TRUTH:
        raise BlicketError(f"This asks for {program.type.value}, by which pictures cannot be ranked. {EXAMPLE}")
    return program


def _concept(text: str, vocabulary: Vocabulary) -> str | None:
    """The concept that the whole text names, if any. This goes first, since a name may hold the grammar's words."""
    word = vocabulary.find(text, inflect=False) or vocabulary.find(vocabulary.noun_named(text))
    return word.name if word and word.role is Role.CONCEPT else None


def _parse_description(text: str, vocabulary: Vocabulary) -> Program | None:
    if not re.search(r"\w", text):
        raise UnreadableText(f"There is nothing to search for. {EXAMPLE}", text, 0)
    description = PREAMBLE.sub("", text, count=1).strip() or text
    program = attempt(_parse_clauses, description, vocabulary)
    if isinstance(program, Program) and _is_worth_composing(description, program, vocabulary):
        return program
    if isinstance(program, BlicketError) and plain(text).split()[0] in ASKING:
        return None
    if isinstance(program, Program | UnreadableText) and (caption := _caption(description, vocabulary)):
        return Program("Filter", (SCENE,), caption)
    if isinstance(program, BlicketError):
        raise program
    return program


def _is_worth_composing(text: str, program: Program, vocabulary: Vocabulary) -> bool:
    """A long description in loose words is found better as one phrase, since each of its many parts can be missed.

    A text encoder knows nothing of the user's own words, or of left and right.
    """
    names, words = vocabulary.open_vocabulary(), {step.concept for step in steps(program) if step.concept}
    if names is None or len(text.split()) < CAPTION_WORDS or any(map(names.is_users, words)):
        return True
    is_short = len(words) <= MOST_COMPOSED and all(map(vocabulary.matches, words))
    return is_short or any(step.word in ("left", "right") for step in steps(program))


def _caption(text: str, vocabulary: Vocabulary) -> str | None:
    """The whole text as one name, if it is plain English that a text-image model can take in at once."""
    if not (names := vocabulary.open_vocabulary()) or MINUS.search(text) or LOGICAL.search(plain(text)):
        return None
    caption = open_words.spoken(text)
    words = caption.split()
    if not (open_words.is_caption(caption) and all(map(open_words.entry, words))):
        return None
    is_cut_off = words[-1] in phrases().reserved and words[-1] != "it"
    return None if is_cut_off else names.name(caption)


def _parse_clauses(text: str, vocabulary: Vocabulary) -> Program:
    lexicon = Lexicon(vocabulary)
    lexicon.add(WITHOUT, Role.RELATION)
    question, parts = Question.read(text, lexicon), []
    for wanted, tokens in _clauses(question.text, question.tokens):
        shown = _parse_clause(question, tokens)
        parts.append(shown if wanted else Program("Not", (shown,)))
    return reduce(lambda first, second: Program("And", (first, second)), parts)


def _parse_clause(question: Question, tokens: list[Token]) -> Program:
    """Parse the clause as "Is there ...?". The added tokens are empty, so errors point into the user's text."""
    start, errors = tokens[0].start if tokens else len(question.text), []
    asking = [Token(word, "", start, start) for word in ("is", "there")]
    for variant in question._replace(tokens=[*asking, *tokens]).variants():
        try:
            return variant.program(parse(variant.tokens, "question"))
        except Unparsed as error:
            errors.append(error)
    raise max(errors, key=lambda error: error.token.start).explained(question.text, "search", EXAMPLE)
