"""Learning from answers alone, by maximum marginal likelihood: any form that gives the right answer is made likelier.

A wrong form can give the right answer by luck. The network's own odds weigh the forms against each other, and
sentences with known forms are mixed in, so that it forgets nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from random import Random

import torch

from blicket.grammar.forms import Form
from blicket.grammar.seq2seq.beam import decode
from blicket.grammar.seq2seq.coverage import left_out
from blicket.grammar.seq2seq.network import Network, log_likelihoods
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence
from blicket.grammar.seq2seq.steps import steps_of
from blicket.grammar.seq2seq.symbols import Coded
from blicket.grammar.seq2seq.training import Track, descend, is_held_out, supervised_loss

ROUNDS, QUESTIONS, RATE = 3, 16, 5e-4
PASSES, FEWEST_STEPS = 2, 20  # in a round
WIDTH, LEAST, KEPT = 16, 1e-5, 4
ANSWER_WEIGHT = 0.3  # beside the sentences with known forms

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
