"""Mending what a form attaches to what, where syntax alone misleads. It serves both parsers' forms."""

import re
from itertools import pairwise

from blicket.grammar import open_words
from blicket.grammar.forms import CONCEPT, Form
from blicket.grammar.open_phrases import open_relation, tables
from blicket.grammar.tokens import Token, is_possessive, plain

NOUNS = ("NOUN", "PLURAL", "UNKNOWN")
_PAIRS = {"left": "right", "front": "behind", "above": "below", "larger": "smaller"}
OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}
ANIMATE = {"person", "animal"}
# How a relation is written if its object is to follow. "On the left" and "in front" are places.
NEEDS_OBJECT = re.compile(
    r"(next to|close to|near( to)?|beside|behind|touching|hiding|blocking|covering|above|over|below|under(neath)?"
    r"|beneath|[\w ]+ (of|by|with|than))\W*"
)


def with_owner(phrase: Form, text: str, determiner: str) -> Form:
    """ "The old man's shirt" is the shirt of the old man, and "his parent" is whatever is parent of him."""
    relatives = _relational_nouns(phrase)
    words = [part.token.start for part in phrase.parts if part.name == "word" and part.token.kind in NOUNS]
    words = [*words, *(part.token.start for part in relatives)] or [0]
    owners = [
        place
        for place, part in enumerate(phrase.parts)
        if part.name in ("owner_noun", "owner_it")
        or (part.name == "word" and _owns(text, part.token) and part.token.start < max(words))
    ]
    if not owners:
        return phrase
    *before, last = phrase.parts[: owners[-1] + 1]
    if last.name == "owner_it":
        owner = Form("it")
    else:
        noun = last.token._replace(kind="NOUN") if last.name == "owner_noun" else last.token
        owner = Form(determiner, None, (Form("phrase", None, (*before, Form("word", noun))),))
    rest = phrase.parts[owners[-1] + 1 :]
    of = (last.held or Token("", "", 0, 0))._replace(kind="RELATION", text="of")
    owned = Form("placed", next((part.token for part in rest if part in relatives), of), (owner,))
    return phrase._replace(parts=(*(part for part in rest if part not in relatives), owned))


def _relational_nouns(phrase: Form) -> list[Form]:
    """Each is a relation, and a "thing" that has the same place in the text."""
    heads = {part.token[2:] for part in phrase.parts if part.name == "word" and part.token.kind in ("thing", "things")}
    return [part for part in phrase.parts if part.name == "side" and part.token[2:] in heads]


def with_doer(phrase: Form) -> Form:
    """In "a man in a hat holding a cup" the man holds it, though the hat is the nearer noun."""
    match phrase.parts:
        case (*parts, Form("placed", _, (Form(_, _, (Form("phrase") as inner,)) as anchor,)) as placed) if (
            _is_animate(phrase) and not _is_animate(inner) and inner.parts[1:] and _needs_doer(inner.parts[-1])
        ):
            shorter = anchor._replace(parts=(inner._replace(parts=inner.parts[:-1]),))
            return phrase._replace(parts=(*parts, placed._replace(parts=(shorter,)), inner.parts[-1]))
    return phrase


def with_object_asked(referent: Form, text: str) -> Form:
    """ "What is the cube next to?" asks for the other thing, and not for a cube that is next to something."""
    match referent:
        case Form("the", _, (Form("phrase", _, (_, *_, Form("side", Token() as relation))) as phrase,)):
            before, rest = plain(text[: relation.start]).split(), plain(text[relation.start :])
            if NEEDS_OBJECT.fullmatch(rest) and before[-1] not in ("the", "is", "are"):
                subject = referent._replace(parts=(phrase._replace(parts=phrase.parts[:-1]),))
                return referent._replace(parts=(Form("phrase", None, (Form("inverse", relation, (subject,)),)),))
    return referent


def with_relation_of(first: Form, option: Form) -> Form:
    """In "Is he holding a cup or a phone?" the second option is holding a phone.

    In "Is it left of the cup or to the right?" it is right of the cup.
    """
    match first.parts, option.parts:
        case (Form("placed", Token(text=relation)) as placed,), (Form("side", Token() as side),) if (
            OPPOSITES.get(relation) == side.text
        ):
            return first._replace(parts=(placed._replace(held=side),))
        case (Form("placed", _, (Form("some" | "the" | "bare") as anchor,)) as placed,), (*_, Form("word", noun)) if (
            noun and noun.kind != "ADJECTIVE"
        ):
            return first._replace(parts=(placed._replace(parts=(anchor._replace(parts=(option,)),)),))
    return option


def _owns(text: str, token: Token) -> bool:
    """The apostrophe is often left out: "the birds wings"."""
    return is_possessive(text, token) or (token.kind == "PLURAL" and text[token.end - 1 : token.end + 1] == "s ")


def stray_comma(phrase: Form, text: str) -> Token | None:
    """A word after a noun and a comma is no further word of its phrase, as in "cats, sorry, dogs"."""
    words = sorted((part.token for part in phrase.parts if part.name == "word"), key=lambda token: token.start)
    pairs = pairwise(words)
    return next(
        (word for noun, word in pairs if noun.kind in NOUNS and text[noun.end : word.start].strip() == ","), None
    )


def _is_animate(phrase: Form) -> bool:
    nouns = [part.token.text for part in phrase.parts if part.name == "word" and part.token.kind in CONCEPT]
    return any(ANIMATE & {open_words.singular(noun), *open_words.broader(noun)} for noun in nouns)


def _needs_doer(part: Form) -> bool:
    if part.name not in ("placed", "word"):
        return False
    verb = part.token.text.partition(" ")[0]
    is_verb = verb.endswith("ing") and open_relation(verb) is not None
    return is_verb and (verb not in tables().placing or verb in ("sitting", "standing"))
