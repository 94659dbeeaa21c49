"""Training on sentences whose forms are known, and on questions of which only the answer is known.

Learning from answers is by maximum marginal likelihood: any form that gives the right answer is made likelier. A wrong
form can give it by luck, so the network's own probabilities weigh the forms. Sentences with known forms are mixed in,
so that it forgets nothing.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from random import Random

import torch

from blicket.grammar.forms import Form
from blicket.grammar.seq2seq.coverage import left_out
from blicket.grammar.seq2seq.generator import generate, made_up_words
from blicket.grammar.seq2seq.network import Network, decode, log_likelihoods
from blicket.grammar.seq2seq.noise import nonsense, reclassed, with_grammar_error
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence
from blicket.grammar.seq2seq.symbols import Coded, Symbols, steps_of

BATCH, SORTED_BATCHES = 64, 32
GENERATED = {"question": 0.87, "lesson": 0.08, "refused": 0.035, "refused_lesson": 0.015}
UNGRAMMATICAL, RECLASSED, NONSENSE = 0.3, 0.2, 0.05
# No training sentence has the second of a pair inside the first, so that they can test new combinations.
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

# For learning from answers:
ROUNDS, QUESTIONS, RATE = 3, 16, 5e-4
PASSES, FEWEST_STEPS = 2, 20  # in a round
WIDTH, LEAST, KEPT = 16, 1e-5, 4
ANSWER_WEIGHT = 0.3  # beside the sentences with known forms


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
        for start, share in GENERATED.items()
        for example in islice(generate(start, words, random), round(share * count))
    ]


def batches(symbols: Symbols, pairs: Sequence[Pair], random: Random) -> Iterator[list[Coded]]:
    """Endless, with fresh noise each time. A batch's sentences are of about one length."""
    pairs = [(sentence, form) for sentence, form in pairs if not is_held_out(form)]
    while True:
        noisy = [_noisy(*pair, random) for pair in random.choices(pairs, k=BATCH * SORTED_BATCHES)]
        coded = [symbols.coded(s, steps_of(form, s.tokens)) for s, form in noisy if not symbols.unknown(s)]
        coded.sort(key=lambda one: len(one.steps) + len(one.tokens))
        starts = range(0, len(coded), BATCH)
        yield from (coded[start : start + BATCH] for start in random.sample(starts, len(starts)))


def _noisy(sentence: Sentence, form: Form, random: Random) -> Pair:
    if random.random() < NONSENSE and form != REFUSED:
        return next(nonsense(sentence, random), (sentence, form))
    while random.random() < UNGRAMMATICAL:
        sentence, form = with_grammar_error(sentence, form, random)
    return reclassed(sentence, form, random) if random.random() < RECLASSED else (sentence, form)


def supervised_loss(network: Network, batch: Sequence[Coded]) -> torch.Tensor:
    return -log_likelihoods(network, *network.symbols.batch(batch)).mean()


def descend(network: Network, loss: Callable[[], torch.Tensor], steps: int, rate: float, track: Track) -> None:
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
    descend(network, lambda: supervised_loss(network, next(stream)), steps, 3e-3, track)
    return network


Judge = Callable[[Sequence[tuple[int, Form]]], Sequence[bool]]
"""Whether each form gives the answer to the question of that number."""


def learn_from_answers(
    network: Network,
    sentences: Sequence[Sentence],
    judge: Judge,
    known: Iterator[list[Coded]],
    random: Random,
    track: Track = iter,
) -> set[int]:
    """Gives the numbers of the questions for which some form gave the answer."""
    right: dict[int, list[Coded]] = {}
    for _ in range(ROUNDS):
        right = _right_forms(network, sentences, judge)
        if not right:
            break

        def loss(forms: Sequence[list[Coded]] = tuple(right.values())) -> torch.Tensor:
            questions = random.sample(forms, min(QUESTIONS, len(forms)))
            return ANSWER_WEIGHT * _marginal_loss(network, questions) + supervised_loss(network, next(known))

        descend(network, loss, max(PASSES * len(right) // QUESTIONS, FEWEST_STEPS), RATE, track)
    return set(right)


def _right_forms(network: Network, sentences: Sequence[Sentence], judge: Judge) -> dict[int, list[Coded]]:
    tried = [
        (number, form)
        for number, candidates in enumerate(decode(network, sentences, WIDTH, LEAST))
        for form, _ in candidates
        if form != REFUSED and not left_out(form, sentences[number].tokens)
    ]
    right: dict[int, list[Coded]] = {}
    for (number, form), is_right in zip(tried, judge(tried), strict=True):
        if is_right and not is_held_out(form):
            sentence = sentences[number]
            right.setdefault(number, []).append(network.symbols.coded(sentence, steps_of(form, sentence.tokens)))
    return {number: forms[:KEPT] for number, forms in right.items()}


def _marginal_loss(network: Network, questions: Sequence[Sequence[Coded]]) -> torch.Tensor:
    scores = log_likelihoods(network, *network.symbols.batch([form for forms in questions for form in forms]))
    return -torch.stack([own.logsumexp(0) for own in scores.split([*map(len, questions)])]).mean()
