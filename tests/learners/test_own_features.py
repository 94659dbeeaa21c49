"""The learners without weights, on features of which nothing is known."""

import networkx as nx
import numpy as np
import pytest
import torch
from PIL import Image

from blicket import Reasoner
from blicket.engine.measures import MEASURES
from blicket.learners import find_learner
from blicket.learners.exemplars import ExemplarLearner
from blicket.models.assembled import AssembledModel
from blicket.models.folder import ModelFolder
from blicket.models.parts import OwnParts
from tests.learners.test_contract import scored
from tests.test_own_parts import Ball, MeanColour, Prototype


def scored_features(measure, features, classes):
    """As `scored`, with the learner and the points that a Reasoner has for a user's encoder and this measure."""
    parts = OwnParts.checked(MeanColour(), measure, None)
    settings = parts.applied_to(ModelFolder.read("photos"), None).settings
    model = AssembledModel(settings, b"", "cpu", parts, None)
    points, *examples = (model.embed(rows.astype(np.float32)) for rows in (features, *classes))
    logits, bounds, chances = scored(model.learner, points, *examples)
    for column, bound in zip(logits.T, bounds, strict=True):
        assert (column <= bound.logits(points).amax(-1) + 1e-4).all()
    return logits.numpy(), chances.numpy()


def clusters(spread, words, dim):
    """Five examples of each word, and 100 further objects of each with their words. As colours do, all lie close."""
    random = np.random.default_rng(0)
    features = 8 + random.normal(size=(words, 1, dim)) + spread * random.normal(size=(words, 105, dim))
    return features[:, :5], features[:, 5:].reshape(-1, dim), np.arange(words).repeat(100)


@pytest.mark.parametrize("relearned", [False, True])
def test_a_box_holds_the_pure_colour_that_it_was_taught_from(kb, relearned):
    def answer(reasoner, colour):
        return reasoner.ask("Is there a wug?", see(reasoner, colour)).value

    def see(reasoner, colour):
        return reasoner.see(Image.new("RGB", (50, 50), colour), [(0, 0, 50, 50)])

    with Reasoner.open(kb, encoder=MeanColour(), measure=None if relearned else "box") as reasoner:
        reasoner.teach("This is a wug.", see(reasoner, "red"))
    with Reasoner.open(kb, encoder=MeanColour(), measure="box") as reasoner:
        if relearned:
            reasoner.relearn()
        assert [answer(reasoner, colour) for colour in ("red", (250, 10, 10), "blue")] == [True, True, False]


@pytest.mark.parametrize("measure", [None, *MEASURES, Ball])
@pytest.mark.parametrize(("scale", "dim"), [(1e-9, 8), (255, 3), (1e9, 64)])
def test_a_words_own_examples_hold_of_it(measure, scale, dim):
    """One word lies on an axis, and the other two are scattered among each other."""
    random = np.random.default_rng(dim)
    classes = [scale * rows for rows in (np.eye(dim)[:1], random.random((4, dim)), random.normal(size=(30, dim)))]
    logits, _ = scored_features(measure, np.concatenate(classes), classes)
    words = np.arange(3).repeat([*map(len, classes)])
    assert (logits[np.arange(len(words)), words] > 2.7).all()  # enough for a crowded scene
    assert ((logits > 0).sum(-1) == 1).all()


def test_a_word_keeps_as_many_exemplars_as_cover_it():
    learner, graph = ExemplarLearner(), nx.DiGraph(concept="wug")
    assert len(learner.predict(torch.eye(30), graph)) == 30
    assert len(learner.predict(1 + torch.eye(30) / 9, graph)) == 16


@pytest.mark.parametrize("measure", [None, *MEASURES])
def test_words_are_told_apart_about_as_well_as_by_the_nearest_mean(measure):
    classes, features, words = clusters(1.5, 4, 16)
    nearest = np.linalg.norm(features[:, None] - classes.mean(1), axis=-1).argmin(1)
    _, chances = scored_features(measure, features, classes)
    assert (chances.argmax(1) == words).mean() > (nearest == words).mean() - 0.06


@pytest.mark.parametrize("spread", [0.1, 0.7, 3])
def test_confidence_follows_accuracy(spread):
    classes, features, words = clusters(spread, 10, 3)
    _, chances = scored_features(None, features, classes)
    assert chances.max(1).mean() == pytest.approx((chances.argmax(1) == words).mean(), abs=0.1)


def test_a_users_learner_is_judged_by_its_embeddings_alone():
    wugs, dax = torch.tensor([[1.0, 0.0], [0.0, 1.0]]), torch.tensor([[1.0, 0.1]])
    logits, _, _ = scored(find_learner(Prototype), wugs[:1], wugs, dax)
    assert logits.argmax(1).tolist() == [1]
