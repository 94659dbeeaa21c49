"""Training on sentences whose forms are known, with noise added, and on questions of which only the answer is known.

Learning from answers is by maximum marginal likelihood: any form that gives the right answer is made likelier. A wrong
form can give it by luck, so the network's own probabilities weigh the forms. Sentences with known forms are mixed in,
so that it forgets nothing.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from random import Random

import torch

from blicket.grammar.forms import LESSON, Form
from blicket.grammar.seq2seq.coverage import left_out
from blicket.grammar.seq2seq.generator import generate, made_up_words
from blicket.grammar.seq2seq.network import Network, decode, log_likelihoods
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence
from blicket.grammar.seq2seq.symbols import EncodedExample, Symbols, steps_of
from blicket.grammar.tokens import Token

BATCH, SORTED_BATCHES = 64, 32
GENERATED_SHARES = {"question": 0.87, "lesson": 0.08, "refused": 0.035, "refused_lesson": 0.015}
UNGRAMMATICAL, RECLASSED, NONSENSE = 0.3, 0.2, 0.05  # the probability of each kind of noise
# (outer, inner) nestings of forms that are kept out of training, to test generalisation to new combinations.
HELD_OUT = {
    ("alike", "alike"),
    ("nearest", "alike"),
    ("between", "placed"),
    ("negated", "nearest"),
    ("choose", "alike"),
    ("fewer", "negated"),
    ("at_least", "placed"),
    ("either", "extreme"),
}

# For the noise:
FUNCTION_WORDS = ("the", "a", "is", "are", "of", "to", "that", "as", "there", "in", "on", "does", "than")
MEANINGFUL_WORDS = (
    *("if", "would", "like", "only", "for", "with", "has", "about", "call", "contain", "want", "whose", "each"),
)
MISTAKEN = {
    **{"is": "are", "are": "is", "as": "of", "of": "to", "than": "that", "that": "the", "to": "the"},
    **{"in": "on", "on": "in", "there": "their", "its": "it", "what": "which"},
    **{"PLURAL": "NOUN", "NOUN": "PLURAL", "things": "thing", "thing": "things"},
}
# A word's class depends on the knowledge base, which may not know that red is a color, or may treat shapes like colors.
CLASS_CHANGES = ({"ADJECTIVE": "NOUN"}, {"NOUN": "ADJECTIVE", "SHAPE": "ATTRIBUTE"}, {"NOUN": "ADJECTIVE"})

# For learning from answers:
ROUNDS, QUESTIONS_PER_STEP, LEARNING_RATE = 3, 16, 5e-4
PASSES, MIN_STEPS = 2, 20  # in a round
BEAM_WIDTH, MIN_PROBABILITY, FORMS_PER_QUESTION = 16, 1e-5, 4
ANSWER_WEIGHT = 0.3  # relative to the supervised loss


Pair = tuple[Sentence, Form]
Track = Callable[[range], Iterable[int]]


def is_held_out(form: Form) -> bool:
    return any(
        (outer.name, inner.name) in HELD_OUT
        for outer in form.walk()
        if outer.name in _OUTER
        for part in outer.parts
        for inner in part.walk()
    )


_OUTER = {outer for outer, _ in HELD_OUT}


def generated(count: int, random: Random) -> list[Pair]:
    words = made_up_words(random)
    return [
        (example.sentence, example.form)
        for start, share in GENERATED_SHARES.items()
        for example in islice(generate(start, words, random), round(share * count))
    ]


def batches(symbols: Symbols, pairs: Sequence[Pair], random: Random) -> Iterator[list[EncodedExample]]:
    """Endless batches, with fresh noise each time. The sentences of a batch are of similar length."""
    pairs = [(sentence, form) for sentence, form in pairs if not is_held_out(form)]
    while True:
        noisy = [_noisy(*pair, random) for pair in random.choices(pairs, k=BATCH * SORTED_BATCHES)]
        coded = [symbols.encode(s, steps_of(form, s.tokens)) for s, form in noisy if not symbols.unknown(s)]
        coded.sort(key=lambda one: len(one.steps) + len(one.tokens))
        starts = range(0, len(coded), BATCH)
        yield from (coded[start : start + BATCH] for start in random.sample(starts, len(starts)))


def _noisy(sentence: Sentence, form: Form, random: Random) -> Pair:
    if random.random() < NONSENSE and form != REFUSED:
        return next(nonsense(sentence, random), (sentence, form))
    while random.random() < UNGRAMMATICAL:
        sentence, form = with_grammar_error(sentence, form, random)
    return with_changed_classes(sentence, form, random) if random.random() < RECLASSED else (sentence, form)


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


def supervised_loss(network: Network, batch: Sequence[EncodedExample]) -> torch.Tensor:
    return -log_likelihoods(network, *network.symbols.batch(batch)).mean()


def optimise(network: Network, loss: Callable[[], torch.Tensor], steps: int, rate: float, track: Track) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    warm_up = max(steps // 50, 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / warm_up, 1 - step / steps))
    network.train()
    for _ in track(range(steps)):
        optimiser.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
    network.eval()


def train(pairs: Sequence[Pair], steps: int, random: Random, track: Track = iter) -> Network:
    network = Network(Symbols.of(sentence for sentence, _ in pairs))
    stream = batches(network.symbols, pairs, random)
    optimise(network, lambda: supervised_loss(network, next(stream)), steps, 3e-3, track)
    return network


Judge = Callable[[Sequence[tuple[int, Form]]], Sequence[bool]]
"""Whether each form gives the answer to the question of that number."""


def learn_from_answers(
    network: Network,
    sentences: Sequence[Sentence],
    judge: Judge,
    known: Iterator[list[EncodedExample]],
    random: Random,
    track: Track = iter,
) -> set[int]:
    """Fine-tune the network on answers. Returns the indices of the questions that some form answered correctly."""
    correct: dict[int, list[EncodedExample]] = {}
    for _ in range(ROUNDS):
        correct = _correct_forms(network, sentences, judge)
        if not correct:
            break

        def loss(forms: Sequence[list[EncodedExample]] = tuple(correct.values())) -> torch.Tensor:
            questions = random.sample(forms, min(QUESTIONS_PER_STEP, len(forms)))
            return ANSWER_WEIGHT * _marginal_loss(network, questions) + supervised_loss(network, next(known))

        optimise(network, loss, max(PASSES * len(correct) // QUESTIONS_PER_STEP, MIN_STEPS), LEARNING_RATE, track)
    return set(correct)


def _correct_forms(network: Network, sentences: Sequence[Sentence], judge: Judge) -> dict[int, list[EncodedExample]]:
    tried = [
        (number, form)
        for number, candidates in enumerate(decode(network, sentences, BEAM_WIDTH, MIN_PROBABILITY))
        for form, _ in candidates
        if form != REFUSED and not left_out(form, sentences[number].tokens)
    ]
    correct: dict[int, list[EncodedExample]] = {}
    for (number, form), is_correct in zip(tried, judge(tried), strict=True):
        if is_correct and not is_held_out(form):
            sentence = sentences[number]
            correct.setdefault(number, []).append(network.symbols.encode(sentence, steps_of(form, sentence.tokens)))
    return {number: forms[:FORMS_PER_QUESTION] for number, forms in correct.items()}


def _marginal_loss(network: Network, questions: Sequence[Sequence[EncodedExample]]) -> torch.Tensor:
    scores = log_likelihoods(network, *network.symbols.batch([form for forms in questions for form in forms]))
    return -torch.stack([own.logsumexp(0) for own in scores.split([*map(len, questions)])]).mean()
