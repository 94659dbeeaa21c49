"""Rewriting a lesson's sentence into plain clauses, by the patterns of lesson_phrases.toml. Both parsers read those."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from blicket.errors import UnreadableText
from blicket.grammar import open_words
from blicket.grammar.lesson_checks import CHECKS
from blicket.grammar.lesson_patterns import compiled, fits, lesson_phrases
from blicket.grammar.name_syntax import is_everyday
from blicket.grammar.open_words import entry_of
from blicket.grammar.tokens import MAX_SENTENCE_TOKENS, Piece, Token, error_at, plain, sentences
from blicket.grammar.vocabulary import Vocabulary

PLAIN = "plain"
"""The kind of a piece that a rewriting put in. It is a word of the grammar, and takes no room in the text."""

VERBS = ("is", "are", "has", "have", "means")
PRONOUNS = ("it", "they")
# What may stand between two clauses, the likeliest first.
SEPARATORS = ((";",), (",", "and"), (",", "but"), (",",), ("and",), ("but",))
PAUSES = {":", "-", "--", "–", "—"}
REMARKS = {"a", "an", "it", "it's", "not", "which", "also", "aka", "i", "we"}  # their first words, in brackets

Pieces = list[Piece]


class Wording(NamedTuple):
    clauses: list[Pieces]
    """A clause about "it" stays with the one before, after a semicolon."""
    asides: Pieces
    """The words that were left out."""


def cannot_understand(text: str, place: Token | Piece, cause: str) -> UnreadableText:
    return error_at(text, Token("", "", place.start, place.end), "Cannot understand this lesson:", cause)


def whole_sentences(text: str, vocabulary: Vocabulary) -> Iterator[Pieces]:
    """One that only points stays with the next: "See the bird on the fence? That's a wug"."""
    pointer: Pieces = []
    for sentence in sentences(text, vocabulary):
        if not pointer and fits("^ @pointer $", _line(sentence)):
            pointer = sentence
        else:
            yield [*pointer, _plain(";", sentence[0].start), *sentence] if pointer else sentence
            pointer = []
    if pointer:
        yield pointer


def plain_wording(text: str, sentence: Pieces, vocabulary: Vocabulary, without_chat: bool) -> Wording:
    """Raises if a clause says what no statement can."""
    if len(sentence) > 2 * MAX_SENTENCE_TOKENS:  # which the lexer refuses
        return Wording([sentence], [])
    rewriter, clauses = _Rewriter(text, vocabulary, fits("@request", _line(sentence))), list[Pieces]()
    sentence = rewriter.rewritten([*_separated([*_with_compounds(text, sentence)])], "spellings")
    for typed in _clauses(text, rewriter.rewritten(sentence, "chat") if without_chat else sentence):
        for clause in rewriter.plain_clauses(typed):
            if clauses and _word(clause[0]) in PRONOUNS:
                clauses[-1] += [_plain(";", clause[0].start), *clause]
            else:
                clauses.append(clause)
    return Wording(clauses, rewriter.asides)


def rewritten(text: str, clause: Pieces, vocabulary: Vocabulary, table: str) -> Pieces:
    return _Rewriter(text, vocabulary).rewritten(clause, table)


class _Rewriter:
    def __init__(self, text: str, vocabulary: Vocabulary, is_request: bool = False) -> None:
        self._text, self._vocabulary, self._is_request = text, vocabulary, is_request
        self.asides: Pieces = []

    def plain_clauses(self, clause: Pieces) -> Iterator[Pieces]:
        clause = self.rewritten(clause, "paraphrases")
        if (stop := _stop(clause)) is not None:
            yield from self.plain_clauses(clause[:stop])
            yield from self.plain_clauses(clause[stop + 1 :])
        elif clause:
            self._refuse_what_is_no_statement(clause)
            yield clause

    def rewritten(self, pieces: Pieces, table: str) -> Pieces:
        """Rewrites until no pattern fits, or until one has made two clauses."""
        while _stop(pieces) is None and (found := next(self._matches(pieces, table), None)):
            whole, slots, wording = found
            self.asides += [piece for name, taken in slots.items() if name.startswith("aside") for piece in taken]
            at, put = pieces[whole.start].start, list[Piece]()
            for word in wording.split():
                put += slots[word[1:-1]] if word.startswith("{") else [_plain(word, at)]
                if put and put[-1].kind != PLAIN:  # the lexer finds a phrase's end by the place of the next word
                    at = min(put[-1].end + 1, len(self._text))
            pieces = [*pieces[: whole.start], *put, *pieces[whole.stop :]]
        return pieces

    def _refuse_what_is_no_statement(self, clause: Pieces) -> None:
        for _, slots, cause in self._matches(clause, "refusals"):
            (place,) = filter(None, slots.values())
            raise cannot_understand(self._text, place[0]._replace(end=place[-1].end), cause)
        end = max(piece.end for piece in clause)
        if self._text[end:].lstrip().startswith("?") and not self._is_request:
            raise cannot_understand(self._text, clause[0]._replace(end=end), "It is a question.")

    def _matches(self, pieces: Pieces, table: str) -> Iterator[tuple[slice, dict[str, Pieces], str]]:
        """For each pattern that fits: the pieces that it covers, those in its slots, and its entry in the table."""
        words = [f"{_word(piece)} " for piece in pieces]
        line, places = "".join(words), {offset: n for n, offset in enumerate(accumulate(map(len, words), initial=0))}
        for pattern, entry in lesson_phrases()[table].items():
            if (match := compiled(pattern).search(line)) and match[0]:
                slots = {
                    name: pieces[places[match.start(name)] : places[match.end(name)]] if taken else []
                    for name, taken in match.groupdict().items()
                }
                checked = ((CHECKS[name], " ".join(p.text for p in slots[name])) for name in CHECKS.keys() & slots)
                if all(check(said, self._vocabulary) for check, said in checked if said):
                    yield slice(places[match.start()], places[match.end()]), slots, entry


def _plain(word: str, at: int) -> Piece:
    return Piece(word, PLAIN, at, at)


def _stop(pieces: Pieces) -> int | None:
    return next((n for n, piece in enumerate(pieces) if piece[:2] == (".", PLAIN)), None)


def _word(piece: Piece) -> str:
    return '"' if piece.kind == "quoted" else plain(piece.text).replace(" ", "-")


def _line(pieces: Pieces) -> str:
    return " ".join(map(_word, pieces))


def _with_compounds(text: str, sentence: Pieces) -> Iterator[Piece]:
    """One piece for a listed noun that the grammar's words would cut: "a forget me not", "a mother in law".

    "A man on a horse" is listed too, but a phrase that begins with an everyday word describes.
    """
    words, start = [*map(_word, sentence)], 0
    while start < len(words):
        ends = range(start + 3, min(start + 5, len(words) + 1)) if words[start - 1 : start] in (["a"], ["an"]) else ()
        cut = (
            end
            for end in ends
            if not is_everyday(words[start]) and {"not", "in", "on", "at", "to"} & {*words[start + 1 : end]}
        )
        end = max((end for end in cut if open_words.entry(" ".join(words[start:end]))), default=start + 1)
        first, last = sentence[start], sentence[end - 1]
        yield (
            first._replace(text=" ".join(text[first.start : last.end].split()), end=last.end)
            if first != last
            else first
        )
        start = end


def _separated(sentence: Pieces) -> Iterator[Piece]:
    """Dashes and the brackets around a remark become commas, an 's is spelt out, and a smiley goes."""
    while sentence and not any(letter.isalnum() for letter in sentence[-1].text) and len(sentence) > 3:
        if _word(sentence[-2]) in ("a", "an", *VERBS):  # it is the name
            break
        sentence = sentence[:-1]
    in_brackets, has_verb = False, fits("@verb", _line(sentence))
    for piece, following in zip(sentence, [*map(_word, sentence[1:]), ""], strict=True):
        word = _word(piece)
        if word in PAUSES and (word != ":" or following[:2] != "//"):
            yield piece._replace(text=",")
        elif word.startswith("(") and word[1:] in REMARKS and following:
            in_brackets = True
            yield from (_plain(",", piece.start), piece._replace(text=piece.text[1:], start=piece.start + 1))
        elif in_brackets and word.endswith(")"):
            in_brackets = False
            yield from (piece._replace(text=piece.text[:-1], end=piece.end - 1), _plain(",", piece.end))
        elif word.endswith("'s") and word[:-2] not in ("", "let", "he", "she") and _follows_is(following, has_verb):
            yield from (piece._replace(text=piece.text[:-2], end=piece.end - 2), _plain("is", piece.end))
        elif word.endswith("'s") and following == "name":
            yield from (piece._replace(text=piece.text[:-2], end=piece.end - 2), _plain("own", piece.end))
        else:
            yield piece


def _follows_is(word: str, has_verb: bool) -> bool:
    """Whether an 's before the word means "is". It does not in "The man's riding boots are red"."""
    is_predicate = entry_of(word).word_class == "activity" or fits("^ (@preposition | the)", word)
    return word in ("a", "an", "called", "not") or (is_predicate and not has_verb)


def _clauses(text: str, pieces: Pieces) -> Iterator[Pieces]:
    """Cuts at semicolons, and between two main verbs where the place is clear."""
    words = [*map(_word, pieces)]
    for cut in (n for n, word in enumerate(words) if word == ";"):
        yield from _clauses(text, pieces[:cut])
        yield from _clauses(text, pieces[cut + 1 :])
        return
    verbs = [n for n, word in enumerate(words) if word in VERBS and _is_main(words[:n])]
    for first, second in pairwise(verbs):
        if gap := _gap(text, pieces, first, second):
            yield pieces[: gap.start]
            yield from _clauses(text, pieces[gap.stop :])
            return
    yield pieces


def _is_main(before: list[str]) -> bool:
    """Whether a verb after these words has a subject of its own, and is in no relative clause."""
    if before[-1:] == ["that"]:
        return not before[1:] or before[-2] in (",", "no", "and", "but")
    return bool(before) and before[-1] not in ("which", "who", "and", "or", "but")


def _gap(text: str, pieces: Pieces, first: int, second: int) -> slice | None:
    """What stands between the clauses of two verbs, if one place is likelier than the others."""
    words = [*map(_word, pieces)]
    subject = second - (3 if words[second - 2 : second] == ["does", "not"] else 1)
    if words[subject - 1] == "and" and {words[0], words[subject]} <= {"this", "that"}:
        return None  # two objects, which the refusals tell the user to describe
    if words[subject] in (*PRONOUNS, "this", "these", "that") and subject > first + 1:
        joins = [len(one) for one in SEPARATORS if tuple(words[subject - len(one) : subject]) == one]
        if joins or words[subject] in PRONOUNS:
            return slice(subject - max(joins, default=0), subject)
    between = range(first + 2, second)
    lines = [slice(n, n) for n in between if "\n" in text[pieces[n - 1].end : pieces[n].start]]
    marks = ([slice(n, n + len(one)) for n in between if tuple(words[n : n + len(one)]) == one] for one in SEPARATORS)
    gaps = next(filter(None, (lines, *marks)), [])
    return gaps[0] if len(gaps) == 1 and gaps[0].stop < second else None
