"""What can be a new name, and where a phrase describes instead. Both go by the lexicon's parts of speech."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from blicket.grammar import open_words
from blicket.grammar.lesson_patterns import lesson_phrases
from blicket.grammar.names import fold, singulars
from blicket.grammar.open_phrases import tables
from blicket.grammar.open_words import entry_of
from blicket.grammar.tokens import kind_of, phrases, plain
from blicket.grammar.vocabulary import Role, Vocabulary

ARTICLES = ("a", "an", "the", "my", "our", "another")
LINKS = ("of", "and")
# The species and varieties of these are named by an adjective: a black tern, a floury potato.
VARIED = {"bird", "fish", "insect", "plant", "fruit", "vegetable"}
# A listed compound of everyday words is a name if it is one of these (a brown bear), unless its noun is tame.
NATURAL, TAME = {"animal", "plant", "food", "drink"}, {"animal", "bird", "cat", "cow", "dog", "horse", "sheep"}
SIZES, AGES = {"big", "huge", "large", "small", "tiny"}, {"little", "old", "young"}
LONGEST_DESCRIPTION = 8  # words after the second, which bounds the time that a phrase takes


def fault_in_name(words: Sequence[str], before: str, after: str, vocabulary: Vocabulary) -> tuple[int, str] | None:
    """The first word that cannot be part of the name, and what it is instead.

    `before` and `after` are the words around the name. A capital within a sentence marks a proper name, and the caller
    has removed any other.
    """
    if (len(words) == 1 and before in ARTICLES) or _is_listed("".join(words)):  # "a can", "whip poor will"
        return None
    listed = {n for start, end in _compounds(words) for n in range(start, end)}
    line = [before, *map(plain, words), after]
    for n, word in enumerate(words):
        is_proper = word.istitle() or (word.isupper() and len(word) == 2)
        if n not in listed and not (is_proper and word != "I") and (fault := _fault(line, n + 1, vocabulary)):
            return n, fault
    return None


def _fault(line: list[str], n: int, vocabulary: Vocabulary) -> str | None:
    """`line` is the name between its neighbours."""
    before, word, after = line[n - 1 : n + 2]
    is_first, is_last, found = n == 1, n == len(line) - 2, entry_of(word)
    if word.endswith(","):
        return "set apart by a comma"
    if word in _listed_in("modals"):
        is_modal = after in ("have", "be", "not") or entry_of(after).parts_of_speech[:1] in (["verb"], ["adverb"])
        return "a verb" if is_modal or (not is_first and is_plural(before)) else None
    if re.search("(n't|'d|'ll|'re|'ve|'m)$|^(cant|wont)$", word):
        return "a verb"
    if (word in LINKS or (before, word) == ("of", "the")) and not (is_first or is_last):
        return None
    if (word, after) == ("in", "the") or (before, word) == ("in", "the"):
        is_subject = line[-1] in ("is", "are", "has", "have") and not any(map(is_plural, line[1:n]))
        return None if is_subject else "a function word"
    if after == "of" and is_plural(line[-2]) and not found.word_class and (found.flags or not word.isalpha()):
        return "an amount"  # "the majority of birds", but "a deck of cards"
    if is_number(word):
        is_amount = is_first and not is_last and before not in ("a", "an") and not _is_feature(after)
        return (
            "an amount" if (is_amount and is_plural(line[-2])) or (word == "one" and (is_amount or is_last)) else None
        )
    if is_first and before in ("a", "an") and word in _listed_in("first_words"):
        return None
    if found.is_function_word and _listed_in("function_words").isdisjoint([word, *singulars(word)]):
        return None if vocabulary.matches(word, inflect=False) or before.isdigit() else "a function word"
    if found.parts_of_speech[:1] == ["adverb"] and not (
        is_first and (found.word_class or "adjective" in found.parts_of_speech) and before in (*ARTICLES, "")
    ):
        return "an adverb"
    if is_first and not is_last and before in ("is", "are") and word in tables().transitive:
        return "a verb"  # "He is wearing glasses"
    if is_first:
        is_verb = found.parts_of_speech[:1] == ["verb"] and not found.word_class and not found.is_past
        may_lead = is_last or before in ARTICLES or ("noun" in found.parts_of_speech and not is_plural(after))
        return "a verb" if is_verb and not may_lead else None
    if is_last and is_plural(word) and is_plural(before) and entry_of(before).word_class:
        return "a second noun"  # "we call these cubes blickets"
    if is_last and "adverb" in found.parts_of_speech and not found.word_class:
        return "an adverb"  # "a wug today"
    return "a verb" if _is_verb_after_noun(line, n) else None


def _is_verb_after_noun(line: list[str], n: int) -> bool:
    before, word, after = line[n - 1 : n + 2]
    found, is_last = entry_of(word), n == len(line) - 2
    follows_noun = entry_of(before).word_class not in ("adjective", "activity") and before not in LINKS
    if not ("verb" in found.parts_of_speech and follows_noun) or (_is_feature(word) and not is_last):
        return False
    if found.word_class == "activity":  # "a dog eating food", but not "a worm eating warbler" or "an oil painting"
        is_species = (
            ("animal" in open_words.broader(after) or _is_technical(after))
            and not is_plural(line[-2])
            and bool(entry_of(before).flags)
        )
        return found.parts_of_speech[:1] != ["noun"] and (is_last or not is_species)
    if "noun" not in found.parts_of_speech and not found.word_class:
        return True
    if is_plural(word):  # "a wug bites", "John says wugs"
        return after not in LINKS and (not is_last or line[0] in ("a", "an"))
    is_mainly_verb = found.parts_of_speech[:1] == ["verb"]
    return (found.is_past and found.word_class != "noun") or (is_plural(before) and is_mainly_verb)


def describes(first: str, rest: str, vocabulary: Vocabulary) -> bool:
    """Whether a known word says what the rest of a phrase is like, so that the two are no name.

    It does in "a red car" and "a green wug", and not in "a blue jay", "a white eyed vireo" or "a pizza box".
    """
    is_joined, rest = rest.startswith("and "), rest.removeprefix("and ")
    second, *others = rest.split()
    if len(others) > LONGEST_DESCRIPTION:
        return False
    if first.istitle() or not _is_known(first, vocabulary) or (others and _is_feature(second)):
        return False
    first, kinds = plain(first), {*open_words.broader(rest)}
    is_plain = is_everyday(first) or first in SIZES or bool(_attributes(first, vocabulary))
    words = [first, *["and"] * is_joined, second, *others]
    if compound := max((" ".join(words[:end]) for start, end in _compounds(words) if start == 0), default=None):
        is_natural = NATURAL & {*open_words.broader(compound)} and open_words.singular(rest) not in TAME
        is_basic = is_everyday(rest) or (vocabulary.matches(rest) and not kinds)
        if is_natural or not (is_basic and (is_plain or first in AGES)):
            return False
    if first in SIZES:
        return True
    if not _is_modifier(first, kinds, vocabulary):
        return False
    is_adjective = open_words.word_class(rest) == "adjective" and vocabulary.noun_named(rest) == rest
    if is_adjective and not others and not is_joined:  # "dark red" is one shade
        ours, theirs = _attributes(first, vocabulary), _attributes(rest, vocabulary)
        return bool(ours and theirs) and ours.isdisjoint(theirs)
    is_described = bool(others) and describes(second, " ".join(others), vocabulary)
    if is_joined and others:
        return is_described
    if _is_technical(first) and not is_plain:  # "a hex bolt"
        return False
    if is_made_up(rest) and not rest.istitle():
        return True
    is_varied = kinds & VARIED or (_is_technical(words[-1]) and kinds <= {"person"} and not vocabulary.matches(rest))
    if is_varied and not (is_plain and (is_everyday(rest) or is_described)):
        return False
    return is_described or _is_known(rest, vocabulary)


def are_known(words: Sequence[str], vocabulary: Vocabulary) -> bool:
    return all(_is_known(word, vocabulary) for word in words)


def singular_of(name: str) -> str:
    """The singular of a new name that is used as a plural, in the case in which it was written.

    >>> singular_of("Fezzes"), singular_of("buzzes")
    ('Fez', 'buzz')
    """
    guesses, last = singulars(name), name.split()[-1]
    if noun := next(filter(_is_listed, (name, last)), None):
        return next((guess for guess in guesses if fold(guess).endswith(fold(open_words.singular(noun)))), name)
    if listed := [guess for guess in guesses if "noun" in entry_of(guess.split()[-1]).parts_of_speech]:
        return listed[0]
    if last.endswith(("us", "is")) or (last.endswith(("ies", "ves")) and guesses[1:]):
        return name  # "zombies" could be the plural of "zombie" or "zomby"
    if re.search("(ss|x|ch|sh)es$", last):
        return guesses[0]
    return guesses[0] if len(guesses) == 1 else name


def is_plural(word: str) -> bool:
    """By its spelling, so a made-up word in -s is one."""
    return (
        bool(word.strip())
        and "'" not in plain(word)
        and singular_of(word) != word
        and not entry_of(word).is_function_word
    )


def is_number(word: str) -> bool:
    return [kind_of(one)[0] for one in phrases().common.get(word, [word])] == ["NUMBER"]


def is_filler(word: str) -> bool:
    """Whether the lexer may drop it."""
    return phrases().common.get(plain(word)) == [] or plain(word) in phrases().idle_after


def is_everyday(word: str) -> bool:
    return "e" in entry_of(word).flags


def is_made_up(word: str) -> bool:
    return " " not in word and not (open_words.entry(word) or open_words.word_class(word))


def is_adverb(word: str) -> bool:
    return entry_of(word).parts_of_speech[:1] == ["adverb"]


def _is_modifier(word: str, kinds: set[str], vocabulary: Vocabulary) -> bool:
    """An English noun before another makes a compound. So does an activity before a thing: "a charging cable"."""
    word_class = open_words.word_class(word)
    if word_class == "activity":
        return bool(kinds & {"animal", "person"})
    return word_class != "noun" or bool(_attributes(word, vocabulary) - {"shape", "place"})


def _is_feature(word: str) -> bool:
    """Whether it is a noun with -ed, which takes the word before it: "white eyed", "ring billed"."""
    stems = (word[:-1], word[:-2], word[:-3]) if word.endswith("ed") and not is_everyday(word) else ()
    if stems and "adjective" in entry_of(word).parts_of_speech:
        return any("noun" in entry_of(stem).parts_of_speech for stem in stems)
    return any(entry_of(stem).word_class == "noun" or stem in _listed_in("function_words") for stem in stems)


def _is_known(phrase: str, vocabulary: Vocabulary) -> bool:
    """Whether it is a stored concept, or the model knows each of its words by name."""
    if words := vocabulary.matches(phrase):
        return words[0].role is Role.CONCEPT
    is_english = all(_is_listed(word) or word.istitle() for word in phrase.split())
    return vocabulary.open_vocabulary() is not None and is_english and open_words.word_class(phrase) is not None


def _attributes(word: str, vocabulary: Vocabulary) -> set[str]:
    return {attribute for found in vocabulary.matches(word) for attribute in vocabulary.attributes(found.name)}


def _compounds(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    spans = ((start, end) for start in range(len(words)) for end in range(start + 2, min(start + 5, len(words) + 1)))
    return (span for span in spans if _is_listed(" ".join(words[slice(*span)])))


def _is_listed(phrase: str) -> bool:
    return entry_of(phrase).word_class is not None


def _is_technical(word: str) -> bool:
    return _is_listed(word) and "c" not in entry_of(word).flags


@cache
def _listed_in(table: str) -> frozenset[str]:
    return frozenset(lesson_phrases()["names"][table].split())
