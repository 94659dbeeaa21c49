"""Translating a search, such as "a red cube left of a sphere", into a yes-or-no program for each picture."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import dropwhile
from typing import NamedTuple

from blicket.errors import BlicketError, UnreadableText, attempt
from blicket.grammar import open_words
from blicket.grammar.captions import NO_CHECKS, PHOTOS, Captions, Checks, is_about_the_picture
from blicket.grammar.english import Unparsed
from blicket.grammar.operations import Logic, Type
from blicket.grammar.programs import SCENE, Program, reworded, steps
from blicket.grammar.questions import ASKING, Question
from blicket.grammar.tokens import RELATIONS, Token, check_text, error_at, plain
from blicket.grammar.vocabulary import Lexicon, OpenVocabulary, Role, Vocabulary, Word

NOUNS = ("NOUN", "PLURAL", "SHAPE")
HEADS = (*NOUNS, "thing", "things")
WITHOUT = "without"  # the question grammar lacks this word, so it is lexed as a relation
MINUS = re.compile(r"(?<!\S)-\w")
MOST_COMPOSED = 2  # concepts that bear on each other. With more, a caption ranks pictures better.
DENIAL = re.compile(
    r"""(^ | \s*[,;]\s* | ,?\s+(but|and)\s+) ((with\s+)?no\s+ | without\s+ | not\s+(?=an?\s))
      | (?P<attached>(?<!\ba)\s+ (((where\s+there|that)\s+(is|are|has|have)\s+ | with\s+)? no | without)\s+)
      | (?<!\S)-(?=[^\W\d])""",
    re.IGNORECASE | re.VERBOSE,
)
TIME = re.compile(r"\s+(at|by|during)\s+(the\s+)?(?P<time>\w+)\W*$", re.IGNORECASE)
SHORTHAND = {r" & ": " and ", r"\bw/o ": "without ", r"\bw/ ": "with ", r"\b(nobody|no[- ]one)\b": "no people"}
IDLE_END = re.compile(r"\s+((in|on)\s+(it|them|sight)|around)\W*$", re.IGNORECASE)
SCOPE = 'Cannot tell how much is denied. Put what must not be there last, after "but no":'
AMBIGUOUS = 'Write "or" if neither may be there, and "but" before what must be there:'
DANGLING = 'A search cannot point back at a thing. Write it as in "a cube that is not left of a sphere":'

EXAMPLE = 'Describe what the pictures should show, as in "a red cube left of a sphere", or ask a yes-or-no question.'
PREAMBLE = re.compile(
    rf"""\s* ((find|show)(\s+me)?\s+ | (search|look)\s+for\s+)? (all\s+)?
        (((which|an?|any|the|my)\s+)? {PHOTOS}\s+
         ((of | with | showing | containing | where | (that\s+)? (have|has|(show|contain|include|depict|feature)s?))\s+
          | (?=without\s)))?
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


def parse_search(text: str | Program, vocabulary: Vocabulary, checks: Checks = NO_CHECKS) -> Program | None:
    """A program that gives a truth or a set. None if the text is a full question, which the caller must parse."""
    if not isinstance(text, Program):
        check_text(text)
        if (name := _concept(text.strip(), vocabulary)) is not None:
            return Program("Filter", (SCENE,), name)
        if not re.match(r"\s*\w+\(", text):
            return _parse_description(text, vocabulary, checks)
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


def _parse_description(text: str, vocabulary: Vocabulary, checks: Checks) -> Program | None:
    if not re.search(r"\w", text):
        raise UnreadableText(f"There is nothing to search for. {EXAMPLE}", text, 0)
    description = PREAMBLE.sub("", text, count=1).strip() or text
    is_asked = plain(text).split()[0] in ASKING
    if (names := vocabulary.open_vocabulary()) and not (is_asked and description == text.strip()):
        program = attempt(_Reader(vocabulary, names, checks).program, description)
    else:
        program = attempt(_parse_clauses, description, vocabulary)
    if isinstance(program, Program):
        return program.inputs[0] if program.traits.logic is Logic.EXISTS else program
    if is_asked:
        return None
    raise program


class _Reader:
    """Chooses between composing a description and scoring it as a caption, for a model that can do both."""

    def __init__(self, vocabulary: Vocabulary, names: OpenVocabulary, checks: Checks) -> None:
        self._vocabulary, self._names, self._checks = vocabulary, names, checks
        self._captions = Captions(vocabulary, names, checks)

    def program(self, text: str) -> Program:
        for typed, meant in SHORTHAND.items():
            text = re.sub(typed, meant, text, flags=re.IGNORECASE)
        text = self._captions.corrected(text)
        if isinstance(composed := self._composed(text), Program) and self._is_reliable(text, composed):
            return composed
        parts = [self._part(part) if wanted else Program("Not", (self._part(part),)) for wanted, part in _parts(text)]
        return reduce(lambda first, second: Program("And", (first, second)), parts)

    def _part(self, text: str) -> Program:
        """A rough composition stands in where a caption would lose a negation, a comparison or a side."""
        composed = self._composed(text)
        if isinstance(composed, Program) and self._is_reliable(text, composed):
            return composed
        caption = attempt(self._captions.program, text)
        if isinstance(caption, Program):
            return caption
        if isinstance(composed, Program):
            return composed
        raise caption

    def _composed(self, text: str) -> Program | BlicketError:
        subject = re.sub(rf"(?i)\s+{PHOTOS}\W*$", "", text)
        if subject != text and open_words.word_class(subject) != "adjective" and not open_words.is_caption(subject):
            text = subject  # "dog photos"
        if self._is_proper_name(text):
            return Program("Exist", (Program("Filter", (SCENE,), self._vocabulary.resolve(text)),))
        if is_about_the_picture(text):
            return UnreadableText(f"Cannot understand this search. {EXAMPLE}", text)
        return attempt(_parse_clauses, text, self._vocabulary)

    def _is_proper_name(self, text: str) -> bool:
        """A Warbling Vireo need not warble. "Red Car" begins with a stored word, and is composed."""
        words = text.split()
        if not (text.istitle() and words[1:] and all(map(str.isalpha, words))) or self._vocabulary.matches(words[0]):
            return False
        is_own = any(self._names.is_users(word.name) for said in words for word in self._vocabulary.matches(said))
        is_english = all((listed := open_words.entry(word)) and listed.word_class for word in words)
        return is_english and not is_own and open_words.word_class(text) == "noun" and not open_words.is_caption(text)

    def _is_reliable(self, text: str, program: Program) -> bool:
        """Each part of a program can be missed, so only a simple one does better than a caption.

        But a text encoder knows nothing of the user's own words, and little of geometry or of what has which colour.
        """
        if _has_a_label(text):
            return False
        if any(map(self._is_beyond_captions, steps(program))):
            return True
        relations = {step.word for step in steps(program) if step.traits.word is Role.RELATION}
        words, learned = {step.concept for step in steps(program) if step.concept}, relations - RELATIONS
        are_stored = all(map(self._vocabulary.matches, words))
        if learned - {*self._vocabulary.learned_relations()}:  # only its name tells of it
            return False
        if relations & {"left", "right"}:
            return True
        if any(map(self._names.is_users, words)):
            return are_stored or not learned or len(words) <= MOST_COMPOSED
        if open_words.word_class(text.split()[0]) == "activity" and open_words.is_caption(text):
            return False  # in "eating pizza", it is not the pizza that eats
        if not learned:
            words = {word for word in words if "color" not in self._attributes(word)}
        if not relations:
            is_list = not any(step.concept in words and step.inputs[0].concept in words for step in steps(program))
            return is_list or len(words) <= MOST_COMPOSED
        if "of" in learned or (any(map(open_words.is_place, words)) and relations - {"in", "on"}):
            return False  # "a group of people", "a sunset over the ocean"
        is_counted = any(step.traits.word is Role.NUMBER for step in steps(program))
        if learned and (is_counted or not are_stored):
            return False
        return len(words) <= MOST_COMPOSED

    def _is_beyond_captions(self, step: Program) -> bool:
        """Whether it compares attributes, or has a relation of the user's."""
        if step.traits.word is not Role.RELATION:
            return step.traits.word is Role.ATTRIBUTE
        word = step.word or ""
        is_function = word not in RELATIONS and Word(word, Role.RELATION) in self._vocabulary.matches(word)
        return word in self._checks.relations or is_function

    def _attributes(self, concept: str) -> list[str]:
        return [name for word in self._vocabulary.matches(concept) for name in self._vocabulary.attributes(word.name)]


def _has_a_label(text: str) -> bool:
    """Whether a number follows a noun, and so counts nothing: "bus 42"."""
    return any(open_words.word_class(word) == "noun" for word in re.findall(r"(\w+)\s+\d", text))


def _parts(text: str) -> Iterator[tuple[bool, str]]:
    """The text between denials, and whether each part is wanted: "people playing tennis", but no "dog"."""
    denials, scene = [*DENIAL.finditer(text)], ""
    if denials and denials[0].start() and (time := TIME.search(text)) and open_words.is_place(time["time"]):
        text, scene = text[: time.start()], time[0]  # "a street with no cars at night"
    ends = [*(denial.start() for denial in denials), len(text)]
    if first := text[: ends[0]].strip():
        yield True, first + scene
    for denial, end in zip(denials, ends[1:], strict=True):
        denied, *rest = re.split(r"(?i),?\s+but\s+|\s*;\s*", text[denial.end() : end], maxsplit=1)
        denied, place = IDLE_END.sub("", denied), Token("", "", denial.end(), denial.end() + len(denied))
        if re.search(r"(?i)\band\b|,", denied) and not re.search(r"(?i)\bor\b", denied):
            raise error_at(text, place, AMBIGUOUS)
        # In "a man without a hat riding a horse", it is the man who rides.
        content = re.sub(r"(?i)\b(an?|any|the|or)\b", "", denied)
        is_vague = re.match(r"(?i)(much|many)\b", denied)
        if is_vague or (denial["attached"] and first and open_words.is_caption(content)):
            raise error_at(text, place, SCOPE)
        yield False, denied
        yield from ((True, part) for part in rest)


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
    start = tokens[0].start if tokens else len(question.text)
    asking = [Token(word, "", start, start) for word in ("is", "there")]
    try:
        return question.program(question._replace(tokens=[*asking, *tokens]).parsed())
    except Unparsed as error:
        raise error.explained(question.text, "search", EXAMPLE) from None
