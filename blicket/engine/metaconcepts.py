"""VCML's metaconcept operators: whether two words stand in a relation, judged from their embeddings."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from blicket.engine.measures import Measure
from blicket.engine.segments import log_odds
from blicket.engine.tape import Tape
from blicket.engine.world import NEVER

SUREST = -1e-6  # an entailment's log probability; nearer to 0, its logit would be rounding noise
HIDDEN = 32
# The weights with which an operator starts: synonyms entail each other, and a kind or a whole entails the other word.
# From random ones, it tells pairs apart by any quirk of their embeddings, and teaches those nothing about pictures.
DEFINITIONS = {"synonym": (1.0, 1.0, 0.0), "hypernym": (2.0, 0.0, 0.0), "meronym": (2.0, 0.0, 0.0)}


def entailment_features(measure: Measure, first: Tensor, second: Tensor) -> Tensor:
    """[..., 3] for concepts [..., width]: logit P(first | second), logit P(second | first), and ln lift.

    The lift is P(both) / (P(first) P(second)). Where the measure has no `marginal`, each concept's is taken for 1.
    """
    first, second = torch.broadcast_tensors(first, second)
    entailed = _finite(torch.stack([measure.entailment(second, first), measure.entailment(first, second)], -1))
    lifts = entailed
    if marginal := getattr(measure, "marginal", None):
        lifts = entailed - _finite(torch.stack([marginal(first), marginal(second)], -1))
    return torch.cat([log_odds(entailed), lifts.mean(-1, keepdim=True)], -1)  # by Bayes' rule, the lifts are equal


def _finite(log_p: Tensor) -> Tensor:
    return log_p.nan_to_num(NEVER).clamp(NEVER, SUREST)


class Operator(nn.Module):
    """One metaconcept's perceptron, with a linear path beside it."""

    def __init__(self, metaconcept: str) -> None:
        super().__init__()
        self.direct = nn.Parameter(torch.tensor(DEFINITIONS.get(metaconcept, (0.0, 0.0, 0.0))))
        self.layers = nn.Sequential(nn.Linear(3, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, 1))

    def forward(self, measure: Measure, first: Tensor, second: Tensor) -> Tensor:
        """The log odds [...] that the concepts [..., width] stand in the relation."""
        features = entailment_features(measure, first, second).asinh()  # those of boxes run into the hundreds
        features = features.to(self.direct)
        return (features @ self.direct + self.layers(features)[..., 0]).to(first)


def verify(tape: Tape, operators: nn.ModuleList, measure: Measure, concepts: Tensor) -> Tensor:
    """[questions about words, 2]: the log probabilities of no and yes."""
    questions = np.array([*tape.word_questions])
    logits = concepts.new_zeros(len(questions))
    for number in np.unique(questions[:, 2]).tolist():
        asked = np.flatnonzero(questions[:, 2] == number)
        rows, first, second = torch.from_numpy(np.vstack([asked, questions[asked, :2].T])).to(concepts.device)
        logits = logits.index_copy(0, rows, operators[number](measure, concepts[first], concepts[second]))
    return logsigmoid(torch.stack([-logits, logits], -1))


def with_verdicts(registers: Tensor, tape: Tape, verdicts: Tensor | None) -> Tensor:
    if verdicts is None:
        return registers
    entries, sources = (torch.from_numpy(places).to(registers.device) for places in tape.verdict_places)
    return registers.index_copy(0, entries, verdicts.flatten()[sources])
