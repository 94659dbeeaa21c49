"""What lessons say of synonyms and of parts."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce

from blicket.errors import BlicketError
from blicket.grammar.naming import Name, Names
from blicket.grammar.phrases import kind_of, phrases
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import Defines, KindOf, Link, Statement, Synonym
from blicket.grammar.tokens import error_at, plain
from blicket.grammar.vocabulary import Role

# Inside a new name, these would turn a denial, or a fact about only some, into a fact about all.
HEDGE = re.compile(
    r"""^(some|most|many|few|several|not|neither)\s | \b(nor|never|cannot|\w+n't|do(es)?nt)\b
      | \s(usually|often|sometimes|always|mostly|rarely|seldom|can|could|may|might|should|must|will)$""",
    re.VERBOSE,
)
UNCOUNTED = {"some", "many", "several"}


def synonyms(said: Sequence[Name], names: Names) -> list[Synonym]:
    """New words take the role of the known ones."""
    if len(said) < 2:
        raise BlicketError("It takes two or more words to be synonyms.")
    role = next((word.role for name in said if (word := names.known(name))), Role.CONCEPT)
    words = [names.introduce(name, role) for name in said]
    for name, word in zip(said, words, strict=True):
        if word.role is Role.RELATION:
            raise error_at(names.text, name.place, f'"{word.name}" is a relation, and relations take no synonyms:')
        if word.role is not role:
            problem = f'"{word.name}" is {word.role.with_article}, so it is no synonym of {role.with_article}:'
            raise error_at(names.text, name.place, problem)
    return [Synonym(word.name, words[-1].name, role) for word in words[:-1]]


def refuse_hedges(wholes: Sequence[Name], parts: Sequence[Name], names: Names) -> None:
    for name in (*wholes, *(_uncounted(part)[0] for part in parts)):
        if not (name.quoted or names.known(name)) and HEDGE.search(plain(name.spelling)):
            advice = 'Say "A wug has a tail" or "A wug has no tail and wings". If this is a name, put it in quotes.'
            raise error_at(names.text, name.place, "A word has a part or lacks it, with no exceptions:", advice)


def parts_had(wholes: Sequence[str], said: Sequence[Name], names: Names, holds: bool) -> Iterator[Statement]:
    for name, is_some in map(_uncounted, said):
        is_new = not names.known(name)
        part = names.concept(name, plural=True)
        part = part if name.quoted else names.words.singular(part)
        if is_new and not name.quoted:
            yield from _compound(name._replace(spelling=part), names)
        yield from (Link(part, "meronym", whole, holds and is_some) for whole in wholes)


def _uncounted(name: Name) -> tuple[Name, bool]:
    """What has two wings has a wing. With it comes whether there are any."""
    first, _, rest = name.spelling.partition(" ")
    first = plain(first)
    words = phrases().common.get(first, [first])
    is_amount = first in UNCOUNTED or [kind_of(word)[0] for word in words] == ["NUMBER"]
    return (name._replace(spelling=rest), words != ["0"]) if rest and is_amount and not name.quoted else (name, True)


def _compound(name: Name, names: Names) -> Iterator[Statement]:
    """A red crest is a crest. Where "red" is known, it is a red one, so that the new name hides no old reading."""
    *before, last = name.spelling.split()
    if not before or "of" in before:
        return
    head = names.concept(name._replace(spelling=last))
    known = [names.words.find(word) for word in before]
    words = [word.name for word in known if word and word.role is Role.CONCEPT]
    yield KindOf(name.spelling, head)
    if len(words) == len(before):
        yield Defines(name.spelling, reduce(lambda scope, w: Program("Filter", (scope,), w), [*words, head], SCENE))
