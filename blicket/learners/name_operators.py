"""Metaconcept operators for English words, which compare the text embeddings of the two names.

They need no picture. The operators of `operators.py` judge by looks alone, so they also serve for made-up names.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from blicket.learners.named_forms import NamedCones
from blicket.learners.operators import Operator, fit_operator
from blicket.perception.encoders.region_features import NAMED

SYNONYM_FEATURES = 3
PROPERTY_DIM = 32  # of the space in which the values of one property lie together
LEARNING_RATE, WEIGHT_DECAY, HEAD_LEARNING_RATE = 0.01, 3.0, 0.05


class Words(NamedTuple):
    names: Tensor
    """[words, NAMED]: unit vectors, centred on the everyday names."""
    looks: Tensor
    """[words, NAMED]: the direction of the mean of each word's examples in SigLIP's view, or zeros if it has none."""

    @staticmethod
    def of(measure: NamedCones, texts: Tensor, examples: Sequence[Tensor]) -> "Words":
        """`texts` [words, NAMED] are text embeddings, and `examples` has each word's points [examples, dim]."""
        sums = torch.stack([measure.looks(points)[:, :NAMED].sum(0) for points in examples])
        return Words(normalize(texts - measure.usual, dim=-1), normalize(sums, dim=-1))


class SynonymOperator(nn.Module):
    """A perceptron on how alike the names are, and on how well either name fits the other word's examples."""

    def __init__(self) -> None:
        super().__init__()
        self.perceptron = Operator(SYNONYM_FEATURES)

    def forward(self, words: Words, pairs: Tensor) -> Tensor:
        """The log odds of `pairs` [2, pairs], which index the words. Their order does not matter."""
        logits: Tensor = self.perceptron(self._features(words, pairs)[None])
        return logits

    def fit(self, words: Words, pairs: Tensor, answers: Tensor, steps: int) -> None:
        self.perceptron = fit_operator(self._features(words, pairs), answers, steps)

    @staticmethod
    def _features(words: Words, pairs: Tensor) -> Tensor:
        names, looks = words.names[pairs], words.looks[pairs]
        best_fit = (names.flip(0) * looks).sum(-1).amax(0)
        with_examples = looks.any(-1).sum(0)
        return torch.stack([names.prod(0).sum(-1), best_fit, with_examples], -1)


class SameKindOperator(nn.Module):
    """Logistic regression on the names' cosine, and on their cosine after a learned linear map.

    It ignores the examples: two colours describe one property, and yet look as different as any two words.
    """

    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Parameter(torch.empty(NAMED, PROPERTY_DIM).normal_(std=0.01))
        self.gains, self.bias = nn.Parameter(torch.tensor([3.0, 3.0])), nn.Parameter(torch.tensor(-1.0))

    def forward(self, words: Words, pairs: Tensor) -> Tensor:
        """The log odds of `pairs` [2, pairs], which index the words. Their order does not matter."""
        spaces = words.names, normalize(words.names @ self.projection, dim=-1)
        cosines = torch.stack([(vectors @ vectors.T)[pairs[0], pairs[1]] for vectors in spaces], -1)
        return cosines @ self.gains + self.bias

    def fit(self, words: Words, pairs: Tensor, answers: Tensor, steps: int) -> None:
        optimiser = torch.optim.AdamW([self.projection], LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        optimiser.add_param_group({"params": [self.gains, self.bias], "lr": HEAD_LEARNING_RATE, "weight_decay": 0})
        for _ in range(steps):
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(self(words, pairs), answers.float()).backward()
            optimiser.step()


NAME_OPERATORS: dict[str, type[SynonymOperator | SameKindOperator]] = {
    "synonym": SynonymOperator,
    "same_kind": SameKindOperator,
}
