"""The statements of a lesson's sentences about words: hypernyms, synonyms and parts."""

from collections.abc import Iterator, Sequence
from functools import reduce

from blicket.errors import BlicketError
from blicket.grammar import open_words
from blicket.grammar.lesson_names import Name, Names
from blicket.grammar.name_syntax import is_number, is_plural
from blicket.grammar.names import singulars
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import Defines, KindOf, Link, Statement, Synonym, ValueOf
from blicket.grammar.tokens import error_at, plain
from blicket.grammar.vocabulary import Role

VAGUE_AMOUNTS = {"some", "many", "several"}


def hypernym_statements(
    subjects: Sequence[str], parent: Name, names: Names, says_kind: bool, are_things: bool = False
) -> list[Statement]:
    """Make the subjects kinds of `parent`, or values of it if it is an attribute.

    Without "a kind of", several subjects introduce an unknown parent as an attribute (FALCON, Table 8), and with one
    that is ambiguous, and so an error. But an English noun for a thing is their hypernym if it is a kind of an everyday
    thing, or if the subjects `are_things`, as an article or a plural shows.
    """
    parent = names.without_new(parent)
    if says_kind:
        parent = names.noun_of(parent)
    elif len(names.described(parent)) > 1 or (not names.known(parent) and names.has_only_known_words(parent)):
        raise error_at(names.text, parent.place, "These are known words:", "Define one word at a time by them.")
    is_term = open_words.entry(parent.spelling) or names.open_name(parent)
    is_noun = bool(is_term) and open_words.word_class(parent.spelling) == "noun"
    forms = filter(open_words.entry, singulars(parent.spelling))  # "colors" are flags, too
    is_thing = is_noun and (are_things or all(map(open_words.broader, [parent.spelling, *forms])))
    is_concept = says_kind or is_thing or (len(subjects) == 1 and names.open_name(parent))
    if not is_concept and len(subjects) == 1 and not names.known(parent):
        raise names.unknown_parent(parent)
    word = names.introduce(parent, Role.CONCEPT if is_concept else Role.ATTRIBUTE, not says_kind or are_things)
    if word.role is Role.ATTRIBUTE:
        return [ValueOf(subject, word.name) for subject in subjects]
    return [KindOf(subject, names.concept(parent)) for subject in subjects]


def synonym_statements(said: Sequence[Name], names: Names) -> list[Synonym]:
    """New words take the role of the known ones."""
    if len(said) < 2:
        raise BlicketError("It takes two or more words to be synonyms.")
    plural = all(is_plural(name.spelling) for name in said)
    for name in said:
        names.refuse_description(name)
    role = next((word.role for name in said if (word := names.known(name))), Role.CONCEPT)
    words = [names.introduce(name, role, plural) for name in said]
    for name, word in zip(said, words, strict=True):
        if word.role is Role.RELATION:
            raise error_at(names.text, name.place, f'"{word.name}" is a relation, and relations take no synonyms:')
        if word.role is not role:
            problem = f'"{word.name}" is {word.role.with_article}, so it is no synonym of {role.with_article}:'
            raise error_at(names.text, name.place, problem)
    return [Synonym(word.name, words[-1].name, role) for word in words[:-1]]


def part_statements(wholes: Sequence[str], said: Sequence[Name], names: Names, holds: bool) -> Iterator[Statement]:
    for name, is_some in (_without_amount(one, names) for one in said):
        is_new = not names.known(name)
        part = names.concept(name, plural=True)
        part = part if name.quoted else names.words.singular(part)
        if is_new and not name.quoted:
            yield from _compound(name._replace(spelling=part), names)
        yield from (Link(part, "meronym", whole, holds and is_some) for whole in wholes)


def _without_amount(name: Name, names: Names) -> tuple[Name, bool]:
    """The name without a leading amount, so "two wings" gives "wings", and whether the amount is above zero."""
    first, _, rest = name.spelling.partition(" ")
    if name.quoted or not rest or not (plain(first) in VAGUE_AMOUNTS or is_number(plain(first))):
        return name, True
    if is_some := plain(first) not in ("0", "zero"):
        names.notes.append(f'"{first}" was left out: parts are not counted.')
    start = name.place.end - len(names.text[name.place.start : name.place.end].split(maxsplit=1)[1])
    return Name(name.place._replace(start=start), rest, quoted=False), is_some


def _compound(name: Name, names: Names) -> Iterator[Statement]:
    """Statements for a new compound name: a red crest is a kind of crest.

    If "red" is known, the name is also defined as a crest that is red, so the phrase keeps the meaning that it had.
    """
    *before, last = name.spelling.split()
    if not before or "of" in before:
        return
    head = names.concept(name._replace(spelling=last))
    known = [names.words.find(word) for word in before]
    words = [word.name for word in known if word and word.role is Role.CONCEPT]
    yield KindOf(name.spelling, head)
    if len(words) == len(before):
        yield Defines(name.spelling, reduce(lambda scope, w: Program("Filter", (scope,), w), [*words, head], SCENE))
