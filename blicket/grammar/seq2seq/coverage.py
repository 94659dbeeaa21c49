"""A reading by the network is dropped if it has no place for a word that matters."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from blicket.grammar.forms import CONCEPT, Form
from blicket.grammar.tokens import Token

# A form must hold each of these.
HELD = {*CONCEPT, "ATTRIBUTE", "RELATION", "NUMBER", "ORDINAL", "UNKNOWN", "UNREADABLE", "no", "none", "non", "neither"}
_SAME = "alike same same_of uniform as_many synonym same_kind same_property"
_CHOICES = "either choose choose_side choose_one choose_anchor more_of fewer_of at_least at_most"
# A small word, and the forms of which one must be there.
NEEDS = {
    word: set(names.split())
    for word, names in {
        "not": "negated without",
        "or": _CHOICES,
        "between": "between among",
        "middle": "middle",
        "nearest": "nearest closest extreme middle choose_anchor",
        "farthest": "farthest furthest extreme remotest placed",
        "far": "extreme",
        "directly": "directly between as_many kinds defines",  # the last three have it as "just"
        "most": "most extreme commonest commonest_kind at_most middle",
        "least": "at_least rarest rarest_kind",
        "half": "half",
        "sole": "sole unlike",
        "more": "more more_of more_than at_least difference commonest placed",
        "fewer": "fewer fewer_of fewer_than at_most difference",
        "outnumber": "more",
        "same": _SAME,
        "alike": _SAME,
        "match": _SAME,
        "equal": f"{_SAME} exactly",
        "different": "unlike varied values kinds_of rarest",
        "differ": "unlike varied",
        "unlike": "unlike",
        "remove": "without",
        "many": "count difference as_many",
        "times": "count repeated commonest rarest",
    }.items()
}
# Before "a cube" or "the cube", these relate two things, unless one of the forms is there.
_OF_A_GROUP = "commonest rarest repeated values among this_is"
LINKS = {
    word: set(names.split())
    for word, names in {
        "on": _OF_A_GROUP,
        "in": _OF_A_GROUP,
        "with": "aspect inverse alike same pair",
        "has": "aspect inverse alike unlike exist this_is",
    }.items()
}
ASKING = ("me", "know", "say", "check", "see")  # before an "if" that means "whether"
HEADS = ("NOUN", "PLURAL", "thing", "things")


def left_out(form: Form, tokens: Sequence[Token]) -> Token | None:
    """The first token that the form does not account for."""
    parts = list(form.walk())
    names, held = {part.name for part in parts}, [part.held for part in parts if part.held]
    if "given" in names and not names & {"it", "other"}:
        return held[0] if held else tokens[0]  # nothing speaks of what there is said to be
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.kind in NEEDS and not NEEDS[token.kind] & names:
            return token
        if token.kind in HELD and token not in held and not _adds_nothing(token, before, held):
            return token
    negations = [token for token in tokens if token.kind == "not" and token not in held]
    if len(negations) > ("without" in names):
        return negations[0]
    if "without" in names and not negations and all(token.kind != "remove" for token in tokens):
        return tokens[0]  # "if the cube were red" removes nothing
    return next(chain(_misused(tokens, names), *(_between_heads(part, tokens) for part in parts)), None)


def _misused(tokens: Sequence[Token], names: set[str]) -> Iterator[Token]:
    for place, token in enumerate(tokens):
        if token.kind == "if" and "without" not in names and not (place and tokens[place - 1].kind in ASKING):
            yield token  # a supposition
        match token.kind, *(after.kind for after in tokens[place + 1 : place + 3]):
            case word, "a" | "the", "NOUN" | "PLURAL" | "ADJECTIVE" if word in LINKS and not LINKS[word] & names:
                yield token
            case ("not", "equal" | "outnumber" | "as" | "more" | "fewer", *_) | ("remove", "a" | "NUMBER", *_):
                yield token  # no form denies a comparison, or takes out just any one


def _between_heads(phrase: Form, tokens: Sequence[Token]) -> Iterator[Token]:
    """ "A cube and a ball" are not one thing that is both. Only "is" or "made of" can join two nouns."""
    places = sorted(tokens.index(part.token) for part in phrase.parts if part.name == "word")
    heads = [place for place in places if tokens[place].kind in HEADS]
    for first, second in pairwise(heads):
        gap = tokens[first + 1 : second]
        if not {"is", "are", "made"} & {token.kind for token in gap}:
            yield from (token for token in gap if token.kind in ("and", "or", "as", "than", "at"))


def _adds_nothing(token: Token, before: Token | None, held: Sequence[Token]) -> bool:
    """An attribute that is named twice, or "one" as a pronoun."""
    if token.kind == "ATTRIBUTE":
        return any(other.text.lower() == token.text.lower() for other in held)
    return (token.kind, token.text) == ("NUMBER", "1") and before is not None and before.kind in ("this", "that")
