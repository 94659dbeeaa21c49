"""Calibrating names at the frequencies at which things are in photographs, and fitting the attributes' values."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment  # type: ignore[import-untyped, unused-ignore]
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from blicket.engine.segments import complement
from blicket.learners.named_contests import ABSENT
from blicket.learners.named_forms import EVIDENCE, NamedCones, NamedForms, trait
from blicket.learners.named_learner import NamedLearner
from blicket.learners.named_training import presence
from blicket.learners.naming import Name
from blicket.learners.views import unit
from blicket.perception.encoders.texts import text_embedding
from blicket.perception.geometry import overlaps
from blicket.research.photographs import Labelled

FOUND, MATCHED = 0.3, 0.5  # intersection over union, from which a region shows a labelled object, and is that object
MISPLACED = 0.3  # the weight of finding a word where it is not labelled, as in the man and not in his hat
COUNTING = 0.3  # the weight of which objects are a word's, beside whether any is
ITERATIONS = 40
SHRINKAGE = 1.0  # of the coefficients, towards where they start
NOUN_SHRINKAGE = (0.1, 0.1, 0.5)  # of what a noun's weights add to its name's, in each view
VALUE_SHRINKAGE = (0.3, 1.0, 0.3)  # of a value's weights in each view, towards its name's

Loss = Callable[[], Tensor]


class Names(NamedTuple):
    """As `Naming` takes them."""

    texts: Tensor
    sorts: Tensor
    classes: Tensor

    @staticmethod
    def of(names: Sequence[Name], checkpoint: str) -> "Names":
        texts = np.stack([text_embedding(checkpoint, name.prompts) for name in names])
        return Names(torch.tensor(texts), *torch.tensor([name[1:] for name in names]).T)

    def forms(self, learner: NamedLearner) -> Callable[[], Tensor]:
        """Gives them packed, under the learner's calibration at that time."""
        return lambda: learner.naming(*self).pack()


def minimise(weights: Sequence[Tensor], loss: Loss) -> None:
    optimiser = torch.optim.LBFGS(
        [w.requires_grad_() for w in weights], max_iter=ITERATIONS, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        optimiser.zero_grad()
        (value := loss()).backward()
        return value

    optimiser.step(step)
    for weight in weights:
        weight.requires_grad_(False)


def fit_naming(learner: NamedLearner, losses: Sequence[Loss]) -> None:
    coefficients = learner.naming.coefficients
    start = coefficients.detach().clone()
    minimise(
        [coefficients], lambda: sum((loss() for loss in losses), SHRINKAGE * (coefficients - start).square().sum())
    )


def of_objects(learner: NamedLearner, points: Tensor, names: Names, truths: Tensor, weights: Tensor) -> Loss:
    """The log loss of `truths` [objects, names]."""

    def loss() -> Tensor:
        logits = learner.measure.logit_table(points, learner.naming(*names).pack())
        return binary_cross_entropy_with_logits(logits, truths.float(), weights, reduction="sum")

    return loss


def of_photographs(
    measure: NamedCones,
    photographs: Sequence[Labelled],
    points: Sequence[Tensor],
    words: Sequence[str],
    *forms: Callable[[], Tensor],
) -> Loss:
    """The log loss of whether each word is in each photograph, and of which objects are its own where all are labelled.

    A word that is there must be found in the right place, which is the whole picture if no region is.
    Each of `forms` gives one packed form for each word.
    """
    regions, shape = pad_sequence([*points], batch_first=True), (len(points), max(map(len, points)), len(words))
    allowed, elsewhere, truths, counted = (torch.zeros(shape, dtype=torch.bool) for _ in range(4))
    absences = torch.tensor([[one.absence(word) * (word not in one.boxes) for word in words] for one in photographs])
    for number, (one, own) in enumerate(zip(photographs, points, strict=True)):
        objects, is_whole = (trait(own, "spare") < 0.5).nonzero()[:, 0], trait(own, "whole") > 0.5
        for column, word in ((column, word) for column, word in enumerate(words) if word in one.boxes):
            table, inside = overlaps(np.array(one.scene.boxes)[:, None], one.boxes[word])
            found = torch.from_numpy(table.max(1) >= FOUND)
            allowed[number, : len(own), column] = found if found.any() else is_whole
            elsewhere[number, : len(own), column] = ~(found | is_whole | torch.from_numpy(inside.max(1) >= MATCHED))
            if one.uncounted is not None and word not in one.uncounted and one.absence(word):
                rows, columns = linear_sum_assignment(table[objects.numpy()], maximize=True)
                truths[number, objects[rows[table[rows, columns] >= MATCHED]], column] = True
                counted[number, objects, column] = True

    def loss() -> Tensor:
        logits = torch.stack([measure.logit_table(regions, own()) for own in forms]).amax(0)
        found = presence(logits.masked_fill(~allowed, ABSENT), regions)[allowed.any(1)].sum()
        missed = (complement(presence(logits, regions).clamp(max=-1e-9)) * absences).sum()
        each = binary_cross_entropy_with_logits(logits[counted], truths[counted].float(), reduction="sum")
        misplaced = complement(presence(logits.masked_fill(~elsewhere, ABSENT), regions).clamp(max=-1e-9))
        return COUNTING * each - found - missed - MISPLACED * misplaced[allowed.any(1)].sum()

    return loss


def fitted_nouns(
    measure: NamedCones, start: Tensor, losses: Callable[[Callable[[], Tensor]], Sequence[Loss]]
) -> Tensor:
    """The packed forms of some names, each with its own bias and a direction among the looks.

    A name alone scores common things too low, such as the sky or a shirt. `losses` gives those of any such forms.
    """
    forms, views = NamedForms.unpack(start), measure.views
    change, shifts = torch.zeros_like(forms.prototypes), torch.zeros_like(forms.biases)
    shrinkage = views @ torch.tensor(NOUN_SHRINKAGE)
    own = losses(
        lambda: forms._replace(prototypes=change, gains=1 + 0 * forms.gains, biases=forms.biases + shifts).pack()
    )
    minimise(
        [change, shifts],
        lambda: sum((loss() for loss in own), (shrinkage * change.square()).sum() + 0.3 * shifts.square().sum()),
    )
    gains = (change.square() @ views).sqrt()
    return forms._replace(prototypes=unit(change, views), gains=gains, biases=forms.biases + shifts).pack()


def fitted_values(measure: NamedCones, start: Tensor, points: Tensor, truths: Tensor, unlabelled: float) -> Tensor:
    """An attribute's packed forms, by logistic regression from those of their names, for `truths` [objects, values].

    `unlabelled` is the weight of the objects that are labelled with none of the values.
    """
    forms, views, labelled = NamedForms.unpack(start), measure.views, truths.any(-1)
    named = measure.linear(start)[0][:, :-EVIDENCE]
    change, biases, scale = torch.zeros_like(named), forms.biases.clone(), torch.ones(())
    weights = torch.where(labelled, 1.0, unlabelled)[:, None]
    shrinkage = views @ torch.tensor(VALUE_SHRINKAGE)

    def loss() -> Tensor:
        logits = points[:, :-EVIDENCE] @ (scale * named + change).T + biases
        each = binary_cross_entropy_with_logits(logits, truths.float(), weights, reduction="sum")
        which = logits[labelled].log_softmax(-1).masked_fill(~truths[labelled], ABSENT).logsumexp(-1).sum()
        return each - which + (shrinkage * change.square()).sum() + 0.1 * (biases - biases.mean()).square().sum()

    minimise([change, biases, scale], loss)
    looks = scale * named + change
    gains = (looks.square() @ views).sqrt()
    return forms._replace(prototypes=unit(looks, views), gains=gains, weights=0 * forms.weights, biases=biases).pack()
