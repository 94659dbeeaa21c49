"""No reading may leave out a word that matters. The grammar cannot, and this holds the network to the same."""

from collections.abc import Sequence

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
    return negations[0] if len(negations) > ("without" in names) else None


def _adds_nothing(token: Token, before: Token | None, held: Sequence[Token]) -> bool:
    """An attribute that is named twice, or "one" as a pronoun."""
    if token.kind == "ATTRIBUTE":
        return any(other.text.lower() == token.text.lower() for other in held)
    return (token.kind, token.text) == ("NUMBER", "1") and before is not None and before.kind in ("this", "that")
