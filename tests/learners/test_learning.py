"""Training on made-up features: families of three species, each a cloud around its own centre."""

import numpy as np
import pytest
import torch

from blicket.learners.embeddings import logit_table, logits
from blicket.learners.episodes import tasks
from blicket.learners.graph_learner import GraphLearner
from blicket.learners.meta_training import accuracy, cross_fitted_tasks, meta_train
from blicket.learners.pretraining import pretrain
from blicket.learners.projection import fit_projection
from blicket.learners.samples import Samples
from blicket.ontology.knowledge import Relation

SPECIES = [f"species {number}" for number in range(30)]


def samples(seed):
    centres = torch.Generator().manual_seed(0)
    means = torch.randn(10, 64, generator=centres).repeat_interleave(3, 0) + torch.randn(30, 64, generator=centres)
    labels = np.arange(30).repeat(12)
    features = means[labels] + 1.5 * torch.randn(len(labels), 64, generator=torch.Generator().manual_seed(seed))
    members = {name: labels == number for number, name in enumerate(SPECIES)}
    members |= {f"family {number}": labels // 3 == number for number in range(10)}
    facts = [(name, Relation.KIND_OF, f"family {number // 3}") for number, name in enumerate(SPECIES)]
    return Samples(features, np.array(SPECIES)[labels], np.arange(len(labels)) // 2, members, facts)


def fit(data, chosen):
    classes = torch.from_numpy(np.unique(data.names[chosen], return_inverse=True)[1])
    return fit_projection(data.features[chosen], classes, [1], 0.3)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_meta_training_carries_over_to_new_concepts(random):
    data, new = samples(1), SPECIES[::3]
    base = [name for name in SPECIES if name not in new]
    seen = np.isin(data.names, base)
    learner = meta_train(cross_fitted_tasks(data, base, lambda chosen: fit(data, chosen & seen)), 150, random)
    held_out = tasks(data, fit(data, seen), new)
    trained, untrained = (accuracy(each, held_out, 30, np.random.default_rng(1)) for each in (learner, GraphLearner()))
    assert trained > max(0.85, untrained)


def test_an_episode_never_asks_about_an_examples_picture(random):
    data = samples(1)
    (task,) = tasks(data, fit(data, data.in_domain), ["species 4"])
    for _ in range(200):
        examples, questions = task.draw(random)
        assert not set(data.pictures[examples]) & set(data.pictures[questions])
        assert data.members["species 4"][questions].tolist() == [True] * 8 + [False] * 8


def test_a_new_concepts_objects_do_not_shape_its_relatives():
    data, other = samples(1), samples(1)
    other.features[other.members["species 4"]] += 9
    projection = fit(data, ~data.members["species 4"])
    episodes = [tasks(each, projection, ["species 4"])[0].episode(np.random.default_rng(0)) for each in (data, other)]
    assert len(episodes[0].relatives) == 3
    assert torch.equal(episodes[0].relatives, episodes[1].relatives)


def test_pretrained_concepts_recognise_new_objects(random):
    data, fresh = samples(1), samples(2)
    projection = fit(data, data.in_domain)
    embeddings = torch.stack(list(pretrain(data, projection(data.features), SPECIES, 60, random).values()))
    points = projection(fresh.features)
    table = logit_table(points, embeddings)
    torch.testing.assert_close(table, logits(points[:, None], embeddings), atol=1e-3, rtol=1e-3)
    truth = torch.from_numpy(np.stack([fresh.members[name] for name in SPECIES], 1))
    assert (table[truth] > 0).float().mean() > 0.9
    assert (table[~truth] < 0).float().mean() > 0.9
