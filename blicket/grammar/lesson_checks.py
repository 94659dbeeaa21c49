"""The checks that a pattern of lesson_phrases.toml can ask of the words in a slot. Each gets them as typed."""

import re
from collections.abc import Callable
from itertools import pairwise

from blicket.grammar import open_words
from blicket.grammar.lesson_patterns import fits, lesson_phrases
from blicket.grammar.name_syntax import is_everyday, is_made_up, is_plural
from blicket.grammar.names import edits
from blicket.grammar.open_words import entry_of
from blicket.grammar.tokens import phrases, plain
from blicket.grammar.vocabulary import Role, Vocabulary

LONGEST_LABEL = 5  # words


def _is_being(words: str, vocabulary: Vocabulary) -> bool:
    return bool({"animal", "person"} & {words, *open_words.broader(words)})


def _is_proper(words: str, vocabulary: Vocabulary) -> bool:
    is_first_name = open_words.broader(words) == ["person"] and not words.endswith("er")  # not "my cat carrier"
    return words.istitle() or (words.islower() and not open_words.entry(words)) or is_first_name


def _is_individual(words: str, vocabulary: Vocabulary) -> bool:
    """ "My dog Rex", "my dog rex" and "my nephew sam", but not "my dog bowl" or "my baby stroller"."""
    being, *_, name = words.replace(",", "").split()
    if _is_proper(name, vocabulary):
        return True
    is_unusual = not ("c" in entry_of(name).flags or open_words.broader(name))
    return not open_words.entry(words) and not is_everyday(name) and (fits("@relative", plain(being)) or is_unusual)


def _is_counted(words: str, vocabulary: Vocabulary) -> bool:
    """Whether a number before them is an amount, as it is not in "three toed sloths" or "2 euro coin"."""
    first, *others = words.split()
    return not others or (is_plural(words) and not (first.endswith("ed") and len(first) > 3))


def _is_attribute(words: str, vocabulary: Vocabulary) -> bool:
    return any(word.role is Role.ATTRIBUTE for word in vocabulary.matches(words.lower().replace("colour", "color")))


def _is_term(words: str, vocabulary: Vocabulary) -> bool:
    """Whether they are one word, stored name or listed compound."""
    is_listed = open_words.entry(words) and not is_everyday(words.split()[0])
    return bool(" " not in words or vocabulary.matches(words) or is_listed)


def _is_relation(words: str, vocabulary: Vocabulary) -> bool:
    said = plain(words)
    return (phrases().verbs | phrases().prepositions).get(said, said) in vocabulary.learned_relations()


def _is_label(words: str, vocabulary: Vocabulary) -> bool:
    """Whether they can stand alone as a name, and are no question or command, even with a slip."""
    if stored := vocabulary.matches(words):
        return stored[0].role is Role.CONCEPT
    first, *others = typed = plain(words).split()
    if len(typed) > LONGEST_LABEL or fits("^ (@command | @naming | @binding | @opener) | @picture | ,", plain(words)):
        return bool(others and entry_of(words).word_class)  # "tag line"
    commands = {word.strip() for word in lesson_phrases()["words"]["command"].split("|")}
    is_slip = not commands.isdisjoint(edits(first)) or not re.search("[aeiouy]", first)
    if is_made_up(first) and first.isascii() and not vocabulary.matches(first) and is_slip:
        return False
    if entry_of(words).word_class:
        return True
    is_verb = entry_of(first).parts_of_speech[:1] == ["verb"] and not entry_of(first).word_class
    is_worded = all(word[0].isalpha() and not entry_of(word).is_function_word for word in typed if word != "of")
    unlisted = [word for word in words.split() if is_made_up(word) and word.islower() and not vocabulary.matches(word)]
    has_noun = is_made_up(typed[-1]) or bool(entry_of(typed[-1]).word_class or vocabulary.matches(typed[-1]))
    return is_worded and has_noun and not is_verb and len(unlisted) < 2


def _is_description(words: str, vocabulary: Vocabulary) -> bool:
    """Whether a subject tells an object by its place, its owner or its looks: "left bird", "the man's jacket"."""
    first, *others = words.split()
    if not others or _is_term(words, vocabulary) or any(word[0].isupper() for word in others):
        return False
    is_owner = first.endswith(("s", "s'")) and bool(open_words.entry(first.rstrip("s'")) or first.istitle())
    is_placed = fits("^ @position | @preposition the | @located", plain(words))
    is_told = entry_of(first).word_class == "adjective" and (is_everyday(others[-1]) or others[-1] in ("one", "thing"))
    is_known = all(is_everyday(word) or vocabulary.matches(word) for word in words.split())
    return is_owner or is_placed or is_told or is_known


def _is_chat(words: str, vocabulary: Vocabulary) -> bool:
    """Whether it is a remark about the speaker, the listener or the picture that does not bear on a lesson."""
    said = plain(words)
    typed = said.split()
    if _may_matter(words, vocabulary):
        return False
    if fits("^ @remark", said):
        return True
    if fits("@verb", said):
        return False
    if any(entry_of(word).is_past and fits("^ (@shown | me | one) $", after) for word, after in pairwise(typed)):
        return True  # "my daughter drew this"
    is_told = entry_of(typed[0]).is_past and fits("^ * @adjunct", said)
    return is_told or (fits("@person | @picture | @time", said) and not fits("^ (@the | @a) !(* ... @person)", said))


def _may_matter(words: str, vocabulary: Vocabulary) -> bool:
    """Whether they could deny, hedge, restrict or teach, or have a word that is made up or the user's own."""
    names = vocabulary.open_vocabulary()
    for word in words.split():
        is_new = is_made_up(word) and word.isalpha() and word.islower()
        if is_new and not fits("^ (@person | @heading | @opener | @closer | @picture) $", word):
            return True
        if names and any(names.is_users(found.name) for found in vocabulary.matches(word)):
            return True
    return fits("@binding | @teaching", plain(words))


CHECKS: dict[str, Callable[[str, Vocabulary], bool]] = {
    "activity": lambda words, _: entry_of(words).word_class == "activity",
    "attribute": _is_attribute,
    "being": _is_being,
    "chat": _is_chat,
    "counted": _is_counted,
    "description": _is_description,
    "doer": lambda words, vocabulary: _is_being(words, vocabulary) or is_made_up(words),
    "individual": _is_individual,
    "label": _is_label,
    "new": lambda words, vocabulary: not vocabulary.matches(words) and not is_everyday(words),
    "phrase": lambda words, vocabulary: not (vocabulary.matches(words) or open_words.entry(words)),
    "plural": lambda words, _: is_plural(words),
    "proper": _is_proper,
    "rare": lambda words, _: not is_everyday(words),
    "relation": _is_relation,
    "setting": lambda words, _: open_words.is_place(words),
    "term": _is_term,
}
