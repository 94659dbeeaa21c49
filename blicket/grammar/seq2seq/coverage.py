"""Checking that the network's parse accounts for every meaningful word. A parse that does not is rejected."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from blicket.grammar.forms import CONCEPT, Form
from blicket.grammar.tokens import Token, phrases

# Some node of the form must hold each token of these kinds.
MUST_BE_HELD = {
    *CONCEPT,
    "ATTRIBUTE",
    "RELATION",
    "NUMBER",
    "ORDINAL",
    "UNKNOWN",
    "UNREADABLE",
    "no",
    "none",
    "non",
    "neither",
}
_SAME = "alike same same_of uniform as_many synonym same_kind same_property"
_CHOICES = "either choose choose_side choose_one choose_anchor more_of fewer_of at_least at_most"
# If the sentence has the function word, its parse must contain one of these forms.
REQUIRED_FORMS = {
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
# Before "a cube" or "the cube", these relate two things, unless the parse contains one of these forms.
_OF_A_GROUP = "commonest rarest repeated values among this_is"
RELATIONAL_WORDS = {
    word: set(names.split())
    for word, names in {
        "on": _OF_A_GROUP,
        "in": _OF_A_GROUP,
        "with": "aspect inverse alike same pair",
        "has": "aspect inverse alike unlike exist this_is",
    }.items()
}
RELATING = ("on", "in", "with", "has", "of")
ASKING = ("me", "know", "say", "check", "see")  # before an "if" that means "whether"
HEADS = ("NOUN", "PLURAL", "thing", "things")


def left_out(form: Form, tokens: Sequence[Token]) -> Token | None:
    """The first token that the form does not account for."""
    parts = list(form.walk())
    names, held = {part.name for part in parts}, [part.held for part in parts if part.held]
    if tokens[0].kind in ("is", "are", "does") and form.name in ("query", "material", "identify", "classify"):
        return tokens[0]  # "Is the bed made?" asks for yes or no
    if "as_many" in names and not {"number", "many", "equal", "equals", "count"} & {token.kind for token in tokens}:
        return tokens[0]  # "Does the hat match the scarf?" counts nothing
    if "given" in names and not names & {"it", "other"}:
        return held[0] if held else tokens[0]  # "There is a cube." is followed by nothing that refers to it
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.kind in REQUIRED_FORMS and not REQUIRED_FORMS[token.kind] & names:
            return token
        if token.kind in MUST_BE_HELD and token not in held and not _is_redundant(token, before, held):
            return token
    for before, token in pairwise(tokens):
        if (before.kind, token.kind) == ("and", "no"):
            return token  # "a table and no dog" is no table that is not a dog
    negations = [token for token in tokens if token.kind == "not" and token not in held]
    if len(negations) > ("without" in names):
        return negations[0]
    if "without" in names and not negations and all(token.kind != "remove" for token in tokens):
        return tokens[0]  # "if the cube were red" removes nothing
    return next(chain(_misused(tokens, names), *(_between_nouns(part, tokens) for part in parts)), None)


def is_loose(token: Token) -> bool:
    """Whether it is one of the words that only the network reads, and that no form need account for."""
    return token.kind in phrases().loose and token.kind not in REQUIRED_FORMS


def _misused(tokens: Sequence[Token], names: set[str]) -> Iterator[Token]:
    """The function words that are used in a way that no form can express."""
    for place, token in enumerate(tokens):
        if token.kind == "if" and "without" not in names and not (place and tokens[place - 1].kind in ASKING):
            yield token  # a supposition
        is_stranded = place == len(tokens) - 1 or (not place and tokens[1].kind in ("what", "which"))
        if token.kind in ("on", "in", "with") and is_stranded and len(tokens) > 1:
            yield token  # "On what does he sit?"
        match token.kind, *(after.kind for after in tokens[place + 1 : place + 3]):
            case word, "a" | "the", "NOUN" | "PLURAL" | "ADJECTIVE" if (
                word in RELATIONAL_WORDS and not RELATIONAL_WORDS[word] & names
            ):
                yield token
            case ("ADJECTIVE", "of", "NOUN" | "PLURAL") | ("picture", "ADJECTIVE", *_):
                yield token  # "Is the picture free of people?"
            case ("not", "equal" | "outnumber" | "as" | "more" | "fewer", *_) | ("remove", "a" | "NUMBER", *_):
                yield token  # no form can negate a comparison, or remove an arbitrary object


def _between_nouns(phrase: Form, tokens: Sequence[Token]) -> Iterator[Token]:
    """The conjunctions between two nouns of one phrase: "a cube and a ball" must not be parsed as one object."""
    places = sorted(tokens.index(part.token) for part in phrase.parts if part.name == "word")
    heads = [place for place in places if tokens[place].kind in HEADS]
    for first, second in pairwise(heads):
        gap = tokens[first + 1 : second]
        if not {"is", "are", "made"} & {token.kind for token in gap}:
            yield from (
                token for token in gap if token.kind in ("and", "or", "as", "than", "at", "RELATION", *RELATING)
            )


def _is_redundant(token: Token, before: Token | None, held: Sequence[Token]) -> bool:
    """Whether the token is an attribute that is named twice, or "one" as a pronoun."""
    if token.kind == "ATTRIBUTE":
        return any(other.text.lower() == token.text.lower() for other in held)
    return (token.kind, token.text) == ("NUMBER", "1") and before is not None and before.kind in ("this", "that")
