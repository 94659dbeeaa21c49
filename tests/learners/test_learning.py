"""Training a model of one's own classes, on made-up features."""

import copy
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blicket.learners import pretraining
from blicket.learners.cones import Forms
from blicket.learners.named_forms import NamedForms
from blicket.learners.named_training import Episode, meta_train
from blicket.learners.rivals import RivalCosines, Rivals
from blicket.perception.encoders.region_features import NAMED
from blicket.research.class_episodes import cross_fitted_domains
from blicket.research.named_space import fit_region_space, new_learner
from tests.clouds import SPECIES, samples


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    monkeypatch.setattr(pretraining, "STEPS", 60)
    torch.manual_seed(0)


def space_of(data):
    features = data.features.numpy()
    return fit_region_space(features, data.names, features[:0], [(0.3, 32), (0.3, 8)], torch.zeros(1, NAMED))


def untrained(data):
    """A learner, and names that say nothing."""
    learner = new_learner(space_of(data), torch.zeros(1, NAMED))
    return learner, dict.fromkeys(data.members, torch.zeros(learner.width))


def first_fold(data):
    torch.manual_seed(0)
    learner, names = untrained(data)
    return next(cross_fitted_domains(data, space_of, learner.measure, names, 0.2))


def test_meta_training_carries_over_to_new_objects():
    learner, fresh = untrained(samples(1))[0], first_fold(samples(2))
    start = copy.deepcopy(learner)
    meta_train(learner, [first_fold(samples(1))], 30, 0)
    after, before = (
        np.mean([float(Episode(each, fresh, Random(seed)).asked()) for seed in range(60)]) for each in (learner, start)
    )
    assert after < 0.8 * before


def test_a_new_class_shapes_neither_its_relatives_nor_the_cohort():
    data, other = samples(1), samples(1)
    fold = first_fold(data)
    word, looks = fold.words[0], slice(NAMED, None)
    other.features[np.isin(data.pictures, fold.pictures[word.examples])] += 9
    changed = first_fold(other)
    assert len(word.relatives) and not {*word.others.tolist()} & {*word.examples.tolist()}
    assert not fold.points[word.examples, looks].equal(changed.points[word.examples, looks])
    for ours, theirs in (fold.cohort, changed.cohort), (word.relatives, changed.words[0].relatives):
        torch.testing.assert_close(NamedForms.unpack(ours).prototypes, NamedForms.unpack(theirs).prototypes)


def test_pretrained_concepts_recognise_new_objects():
    data, fresh = samples(1), samples(2)
    space, (learner, names) = space_of(data), untrained(data)
    forms = pretraining.pretrain(data, space(data.features), learner.measure, names)
    table = learner.measure.logit_table(space(fresh.features), torch.stack([forms[name] for name in SPECIES]))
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
