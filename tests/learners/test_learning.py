"""The default learner's training, on made-up features."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blicket.learners.cones import Cones, Forms
from blicket.learners.form_learner import FormLearner
from blicket.learners.meta_training import Fold, accuracy, cross_fitted_folds, meta_train
from blicket.learners.pretraining import pretrain
from blicket.learners.rivals import RivalCosines, Rivals
from blicket.learners.views import View, fit_space
from tests.clouds import SPECIES, samples

VIEWS = [View(slice(40), 0.3, 40), View(slice(40, 64), 0.3, 16)]


def fold(data, new):
    asked = data.pictures % 2 == 0
    seen = ~asked & ~np.isin(data.names, new)
    return Fold(data, fit_space(data.features[seen], data.classes[seen], VIEWS), new, asked, 0.2)


def test_meta_training_carries_over_to_new_concepts():
    data = samples(1)
    learner = FormLearner(fit_space(data.features, data.classes, VIEWS).views, torch.zeros(0, 56), torch.tensor(0.1))
    untrained = copy.deepcopy(learner)
    data.leaves[:] = [name for name in SPECIES if name not in SPECIES[::3]]
    meta_train(learner, cross_fitted_folds(data, VIEWS, 0.2), 60)
    trained, before = (accuracy(each, [fold(samples(2), SPECIES[::3])], 300) for each in (learner, untrained))
    assert trained > max(0.8, before)


def test_an_episode_never_asks_about_an_examples_picture():
    data = samples(1)
    episodes = fold(data, ["species 4"]).draw(200)
    assert not {*data.pictures[episodes.examples[episodes.present]]} & {*data.pictures[episodes.questions].ravel()}
    assert (data.members["species 4"][episodes.questions] == [True] * 8 + [False] * 8).all()


def test_a_new_concepts_objects_shape_neither_its_relatives_nor_the_cohort():
    data, other = samples(1), samples(1)
    other.features[other.members["species 4"]] += 9
    kin = []
    for each in (data, other):
        torch.manual_seed(0)
        made = fold(each, ["species 4"])
        kin.append([made.cohort, *made.draw(20).relatives])
    assert all(part.any() for part in kin[0])
    torch.testing.assert_close(*kin)


def test_pretrained_concepts_recognise_new_objects():
    data, fresh = samples(1), samples(2)
    space = fit_space(data.features, data.classes, VIEWS)
    rows = torch.stack([*pretrain(data, space(data.features), space.views, SPECIES).values()])
    table = Cones(space.views).logit_table(space(fresh.features), rows)
    truth = torch.from_numpy(np.stack([fresh.members[name] for name in SPECIES], 1))
    assert (table[truth] > 0).float().mean() > 0.85
    assert (table[~truth] < 0).float().mean() > 0.9


@given(st.integers(0, 999), st.integers(1, 3))
def test_a_rival_never_helps(seed, count):
    torch.manual_seed(seed)
    rivals, forms = Rivals(), Forms(None, 9 * torch.rand(1, 2, 3) + 0.1, torch.randn(1, 2), torch.ones(1, 2))
    torch.nn.init.normal_(rivals.network[-1].weight)
    own, present = torch.rand(1, 5, 2, 3), torch.arange(3)[None] < torch.tensor([[0], [count - 1], [count]])
    tables = torch.rand(1, 5, 3, 3), torch.rand(1, 3, 2, 3)
    alone, fewer, more = (
        rivals(forms, own, RivalCosines(*tables, counts[None].float(), torch.arange(3))) for counts in present
    )
    assert alone.detach() == pytest.approx((own * forms.gains).sum(-1) + forms.biases, abs=1e-4)
    assert (more <= fewer + 1e-5).all()
