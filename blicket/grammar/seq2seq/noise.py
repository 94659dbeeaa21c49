"""Slips of grammar, and words in another class, for training. The lexer mends slips of spelling by itself."""

from collections.abc import Iterator
from random import Random

from blicket.grammar.forms import LESSON, Form
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence
from blicket.grammar.tokens import Token

FUNCTION_WORDS = ("the", "a", "is", "are", "of", "to", "that", "as", "there", "in", "on", "does", "than")
MEANINGFUL_WORDS = (
    "if",
    "would",
    "like",
    "only",
    "for",
    "with",
    "has",
    "about",
    "call",
    "contain",
    "want",
    "whose",
    "each",
)
MISTAKEN = {"is": "are", "are": "is", "as": "of", "of": "to", "than": "that", "that": "the", "to": "the", "in": "on"}
MISTAKEN |= {
    "on": "in",
    "there": "their",
    "its": "it",
    "what": "which",
    "PLURAL": "NOUN",
    "NOUN": "PLURAL",
}
MISTAKEN |= {"things": "thing", "thing": "things"}
# A word's class depends on the knowledge base, which may not know that red is a color, or may treat shapes like colors.
CLASS_CHANGES = ({"ADJECTIVE": "NOUN"}, {"NOUN": "ADJECTIVE", "SHAPE": "ATTRIBUTE"}, {"NOUN": "ADJECTIVE"})


def with_grammar_error(sentence: Sentence, form: Form, random: Random) -> tuple[Sentence, Form]:
    """Drop, double, add, move or replace a function word. Typos need no noise, since the lexer corrects them."""
    tokens = list(sentence.tokens)
    place = random.randrange(len(tokens))
    token = tokens[place]
    error = random.choice(["drop", "drop", "double", "add", "move", "mistake", "mistake"])
    if error == "mistake" and token.kind in MISTAKEN:
        return _replaced(sentence, form, {token: token._replace(kind=MISTAKEN[token.kind])})
    if error == "add" and sentence.kind is not LESSON:
        tokens.insert(place, Token(word := random.choice(FUNCTION_WORDS), word, 0, 0))
    elif token.kind in FUNCTION_WORDS and error != "mistake":
        tokens[place : place + 1] = [token, token] if error == "double" else []
        if error == "move":
            tokens.insert(place + 1, token)
    return sentence._replace(tokens=tuple(tokens) or sentence.tokens), form


def with_changed_classes(sentence: Sentence, form: Form, random: Random) -> tuple[Sentence, Form]:
    kinds, share = random.choice(CLASS_CHANGES), random.choice([0.3, 1])
    changed = [token for token in sentence.tokens if token.kind in kinds and random.random() < share]
    return _replaced(sentence, form, {token: token._replace(kind=kinds[token.kind]) for token in changed})


def nonsense(sentence: Sentence, random: Random) -> Iterator[tuple[Sentence, Form]]:
    """Perhaps yield a corrupted sentence that must be refused: with a stray name, an extra word, or shuffled."""
    tokens = list(sentence.tokens)
    if sentence.kind is LESSON and random.random() < 0.5:
        place = random.randrange(len(tokens))
        if all(token.kind.islower() and token.kind != "a" for token in tokens[max(place - 1, 0) : place + 1]):
            tokens.insert(place, Token("UNKNOWN", "", 0, 0))
            yield sentence._replace(tokens=tuple(tokens)), REFUSED
    elif random.random() < 0.6:
        tokens.insert(random.randrange(1, len(tokens) + 1), Token(word := random.choice(MEANINGFUL_WORDS), word, 0, 0))
        yield sentence._replace(tokens=tuple(tokens)), REFUSED
    elif len(tokens) > 5:
        random.shuffle(tokens)
        yield sentence._replace(tokens=tuple(tokens)), REFUSED


def _replaced(sentence: Sentence, form: Form, changes: dict[Token, Token]) -> tuple[Sentence, Form]:
    def changed(form: Form) -> Form:
        return Form(form.name, form.held and changes.get(form.held, form.held), tuple(map(changed, form.parts)))

    return sentence._replace(tokens=tuple(changes.get(token, token) for token in sentence.tokens)), changed(form)
