"""Words that link two things by one of a model's learned relations: "a cup on the table", "wearing a hat".

Most of them have other jobs ("on the left", "made of"), or could be a new name. So a sentence is read this way only
if it has no reading without.
"""

from collections.abc import Sequence
from itertools import dropwhile

from blicket.grammar.forms import CONCEPT
from blicket.grammar.names import fold
from blicket.grammar.phrases import phrases
from blicket.grammar.tokens import Token
from blicket.grammar.vocabulary import Vocabulary

ARTICLES = ("a", "the")
OPENING = (*ARTICLES, "this", "these", "that", "any", "all", "both", "other", "sole", "non", "NUMBER", "ORDINAL")
NOUNS = (*CONCEPT, "thing", "things", "UNKNOWN")
PRONOUNS = ("it", "they", "anything")


def linked(tokens: Sequence[Token], vocabulary: Vocabulary) -> list[Token]:
    """Makes relations of the words that name a model's learned relations: "a cup on the table", "wearing a hat".

    Most of them have other uses ("on the left", "made of"), or could be a new name. So a sentence is read this way only
    if it has no other reading.
    """
    tables, learned = phrases(), vocabulary.learned_relations()
    done: list[Token] = []
    for place, token in enumerate(tokens):
        word, ahead = fold(token.text), [after.kind for after in tokens[place + 1 :]]
        relation = tables.verbs.get(word) or tables.prepositions.get(word, word)
        if relation not in learned or not _links(token, done[-1].kind if done else "", ahead):
            done.append(token)
            continue
        if word in tables.verbs:
            done = _with_is(done, token)
        if not ahead:
            done = _asking_for_the_other(done)
        done.append(token._replace(kind="RELATION", text=relation))
        if ahead and ahead[0] in CONCEPT and ahead != ["ADJECTIVE"]:
            done.append(token._replace(kind="a", text="a"))  # "wearing jeans" does not presume just one pair
    return done


def is_phrasal(token: Token) -> bool:
    """Whether it is a taught relation of several words: "perched on"."""
    return token.kind == "RELATION" and " " in fold(token.text)


def _links(token: Token, before: str, ahead: list[str]) -> bool:
    """`before` and `ahead` are the kinds of the tokens around it."""
    if token.kind == "UNKNOWN" or is_phrasal(token):
        return before not in ARTICLES
    if token.kind not in (*phrases().verbs, *phrases().prepositions) or before in ("RELATION", "ATTRIBUTE", "SHAPE"):
        return False
    if token.kind == "of" and before not in CONCEPT:
        return False
    return _names_a_thing(ahead) if ahead else token.kind not in phrases().verbs


def _names_a_thing(kinds: list[str]) -> bool:
    """ "The table" and "the largest table" do. "The left" and "a red color" do not."""
    kinds = [*dropwhile(OPENING.__contains__, kinds)]
    first, *rest = (kinds[2:] if kinds[:2] == ["most", "RELATION"] else kinds) or [""]
    following = next(dropwhile(CONCEPT.__contains__, rest), "")
    return first in PRONOUNS or (first in NOUNS and following not in ("ATTRIBUTE", "SHAPE"))


def _asking_for_the_other(before: list[Token]) -> list[Token]:
    """ "What is the man holding?" and "What kind of animal is he holding?" do not ask what the man is."""
    match before:
        case [Token("what") as what, Token("is" | "are"), *_]:
            return [what, what._replace(kind="thing", text="thing"), *before[1:]]
        case [Token("what" | "which") as what, Token("kind"), Token("of"), *rest]:
            return [what, *rest]
    return before


def _with_is(before: list[Token], verb: Token) -> list[Token]:
    """ "Does he wear" becomes "is he wearing", and "that wears" becomes "that is wearing"."""
    helpers = [place for place, token in enumerate(before) if token.kind == "does"]
    if not helpers or before[-1].kind in ("that", "which"):
        return [*before, verb._replace(kind="is", text="is")]
    return [token._replace(kind="is", text="is") if n == helpers[-1] else token for n, token in enumerate(before)]
