"""What holds of every learner, a user's included, and of the default learner under every measure."""

import importlib
import inspect
import pkgutil
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import pytest
import safetensors.torch
import torch
from torch.nn.functional import logsigmoid, normalize

import blicket.learners
from blicket import BlicketError
from blicket.engine import Measure
from blicket.engine.measures import MEASURES, Hypercone
from blicket.grammar.vocabulary import Role
from blicket.learners import BaseLearner, FalconG, FittingLearner, KnownWords, Learner, find_learner
from blicket.learners.calibrated import CalibratedBox, logit_table
from blicket.learners.cones import Cones
from blicket.learners.exemplars import RelativeDistance
from blicket.learners.lookup import LEARNERS, PluggedLearner
from blicket.models.folder import ModelFolder
from blicket.models.model import load_model, pack_heads
from blicket.ontology.examples import Example
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from tests.earlier import open_earlier
from tests.engine.batches import Ball


class Prototype:
    def predict(self, examples, graph):
        return examples.mean(0, keepdim=True)


CPU, DIM = torch.device("cpu"), 48
STORED = ["photos", "birds", "tabletop", str(Path(__file__).parents[1] / "fixtures/model-1")]
PAPER_LEARNERS = ("nscl-lstm", "nscl-gnn", "falcon-g", "falcon-r")
PAPERS = [*product(PAPER_LEARNERS, ("box", "hyperplane", "hypercone"))]
UNTRAINED = [("fitting", "hypercone"), ("exemplars", RelativeDistance)]
CASES = [*STORED, "earlier photos", *PAPERS, *UNTRAINED, (Prototype, "hypercone"), (Prototype, "halfspace")]
ALL_MEASURES = [*MEASURES.values(), Ball, CalibratedBox, lambda: Cones(torch.eye(2).repeat_interleave(DIM // 2, 0))]
every_learner = pytest.mark.parametrize("case", CASES, ids=lambda case: Path(str(case)).name)
every_measure = pytest.mark.parametrize("kind", ALL_MEASURES, ids=lambda kind: type(kind()).__name__)


def make(case):
    """A learner, four examples, and three known embeddings."""
    learner, draw, known = setting(case)
    return learner, draw(), known


def setting(case):
    """A learner, a function that draws four objects of a new class, and three known embeddings."""
    torch.manual_seed(0)
    if case == "earlier photos":
        settings, heads, embeddings = earlier_photos()
    elif case in STORED:
        folder = ModelFolder.read(case)
        settings, heads, embeddings = folder.settings, folder.heads, [*folder.embeddings.values()]
    else:
        learner = find_learner(*case, dim=8).eval()
        return learner, lambda: learner.measure.embed(around(8) / 5), [*learner.measure.prior(3, 8)]
    model = load_model(settings, heads, "cpu")
    width = len(model._heads["projection"].mean.flatten())
    known = [torch.tensor(np.atleast_2d(forms)[0]).float() for forms in embeddings * 3][:3]
    return model.learner, lambda: model.embed(around(width).numpy()), known


@cache
def earlier_photos():
    with TemporaryDirectory() as home, open_earlier(Path(home) / "a.kb") as reasoner:
        state = reasoner._state
        with state.knowledge.transaction():
            return (
                state.settings,
                state.knowledge.model.heads(),
                [row.vector for row in state.knowledge.embeddings.all()],
            )


def around(width):
    return torch.randn(width) + torch.randn(4, width) / 9


def star(known, kinds=("hypernym", "same_kind", "hyponym")):
    graph = nx.DiGraph({"new": {}}, concept="new")
    for number, (row, kind) in enumerate(zip(known, kinds, strict=False)):
        graph.add_node(number, embedding=row.numpy())
        graph.add_edge("new", number, type=kind)
    return graph


def taught(learner, *classes, denied=()):
    """A word for each class of points. `denied` are counter-examples of the first."""
    knowledge = KnowledgeBase(None)
    with knowledge.transaction(write=True):
        event = knowledge.create("test", {}, b"")
        words = [knowledge.intern(f"wug{number}", Role.CONCEPT, event) for number in range(len(classes))]
        shown = [(word, point, True) for word, points in zip(words, classes, strict=True) for point in points]
        for number, (word, point, holds) in enumerate([*shown, *((words[0], point, False) for point in denied)]):
            knowledge.examples.add(word, Example(point.numpy(), b"", (0, 0, 1, 1), str(number)), holds, event)
        for word, points in zip(words, classes, strict=True):
            knowledge.embeddings.replace(word, Origin.TAUGHT, learner.predict(points, star([])).numpy(force=True))
    return knowledge, words


@torch.no_grad()
def scored(learner, points, *classes, denied=()):
    """The log odds [objects, words], their upper bounds, and the probabilities if at most one word holds."""
    knowledge, words = taught(learner, *classes, denied=denied)
    with knowledge.transaction():
        known, embeddings = KnownWords(knowledge, torch.tensor, CPU), [*map(knowledge.embeddings.under, words)]
        logits = torch.stack([learner.logits(points, own, known).amax(-1) for own in embeddings], 1)
        bounds = [learner.upper_bound(own, known) for own in embeddings]
        chances = learner.choose(logits, points, words, known)
    knowledge.database.close()
    return logits, bounds, chances


@every_learner
def test_a_learner_learns(case):
    learner, examples, known = make(case)
    assert isinstance(learner, Learner)
    state, kept = torch.get_rng_state(), examples.clone()
    results = [learner.predict(examples[:shots], star(relatives)) for shots in (1, 4) for relatives in ([], known)]
    for forms in results:
        assert forms.ndim == 2
        assert forms.shape[1:] == known[0].shape
        assert 1 <= len(forms) <= 4
        assert forms.isfinite().all()
    assert not torch.equal(results[0], learner.predict(-examples[:1], star([])))
    assert torch.equal(results[-1], learner.predict(examples, star(known)))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(kept, examples)


@every_learner
def test_a_learner_scores_bounds_and_chooses(case):
    learner, draw, _ = setting(case)
    wugs, daxes, others = draw(), draw(), draw()
    points = torch.cat([wugs, daxes, others])
    logits, bounds, chances = scored(learner, points, wugs[:2], daxes[:2], denied=others[:1])
    assert logits.isfinite().all()
    assert logits[len(wugs) + len(daxes), 0] < 0  # the counter-example
    for column, bound in zip(logits.T, bounds, strict=True):
        assert (column <= bound.logits(points).amax(-1) + 1e-4).all()
        if bound.linear:
            torch.testing.assert_close(points @ bound.linear[0].T + bound.linear[1], bound.logits(points))
    assert (chances >= 0).all() and (chances.sum(-1) <= 1 + 1e-5).all()
    assert (learner.scene_prior(1), learner.scene_prior(5) <= 0) == (0, True)


@every_learner
def test_a_word_alone_has_its_measures_probability(case):
    learner, draw, _ = setting(case)
    wugs = draw()
    points = torch.cat([wugs, draw()])
    logits, _, chances = scored(learner, points, wugs[:1])
    measured = learner.measure.score(points[:, None], learner.predict(wugs[:1], star([]))).amax(-1).exp()
    for probabilities in logits.sigmoid(), chances:
        torch.testing.assert_close(probabilities[:, 0], measured, atol=1e-3, rtol=0)


@every_learner
def test_a_learner_compares(case):
    learner, _, known = make(case)
    table = learner.compare(torch.stack(known[:2]), torch.stack(known))
    assert table.shape[:2] == (2, 3) and table.isfinite().all()
    torch.testing.assert_close(table[0, 1, :3], table[1, 0, [0, 2, 1]])


def test_no_learner_is_left_out():
    modules = pkgutil.walk_packages(blicket.learners.__path__, "blicket.learners.")
    classes = {
        own
        for module in modules
        for _, own in inspect.getmembers(importlib.import_module(module.name), inspect.isclass)
    }
    learners = {own for own in classes - {Learner} if hasattr(own, "predict") and not inspect.isabstract(own)}
    assert learners == {type(make(case)[0]) for case in CASES} == {*LEARNERS.values(), PluggedLearner}


@pytest.mark.parametrize("name", STORED, ids=lambda name: Path(name).name)
def test_heads_are_stored_as_they_were_read(name):
    folder = ModelFolder.read(name)
    packed = pack_heads(**load_model(folder.settings, folder.heads, "cpu")._heads)
    torch.testing.assert_close(safetensors.torch.load(packed), safetensors.torch.load(folder.heads), atol=0, rtol=0)


@pytest.mark.parametrize("change", [{"learner": "newer"}, {"measure": "newer"}, {"features": "newer"}])
def test_a_part_of_a_newer_release_is_refused(change):
    folder = ModelFolder.read("birds")
    with pytest.raises(BlicketError, match="Upgrade Blicket"):
        load_model(folder.settings | change, folder.heads, "cpu")


# ---- Any measure


@every_measure
def test_a_measures_table_has_the_log_odds_of_its_scores(kind):
    torch.manual_seed(0)
    measure = kind()
    objects, concepts = measure.embed(torch.randn(5, DIM) / 5), measure.prior(3, DIM)
    assert isinstance(measure, Measure)
    scores = measure.score(objects[:, None], concepts)
    torch.testing.assert_close(logsigmoid(logit_table(measure, objects, concepts)), scores, atol=1e-3, rtol=1e-3)
    entailments = measure.entailment(concepts[:, None], concepts)
    assert (entailments <= 0).all()
    assert entailments.argmax(1).tolist() == [0, 1, 2]


@every_measure
def test_the_defaults_learn_words_under_any_measure(kind):
    torch.manual_seed(0)
    learner = find_learner(measure=kind(), dim=DIM)
    length = DIM**0.5 if kind is MEASURES["hyperplane"] else 1  # which takes a mean, not a sum
    wugs, daxes, others = (learner.measure.embed(length * normalize(around(DIM))) for _ in range(3))
    with torch.inference_mode():
        logits, _, _ = scored(learner, torch.cat([wugs, daxes, others]), wugs[:1], daxes[:1])
    assert (logits > 0).tolist() == [[True, False]] * 4 + [[False, True]] * 4 + [[False, False]] * 4


def test_by_default_a_word_gives_up_what_a_rival_fits_better():
    learner, (wug, other) = find_learner(Prototype), torch.eye(2)
    dax = normalize(wug + other, dim=0)
    points = torch.stack([wug, dax])
    assert (scored(learner, points, wug[None])[0] > 0).tolist() == [[True], [True]]
    assert (scored(learner, points, wug[None], dax[None])[0] > 0).tolist() == [[True, False], [False, True]]


# ---- Plugging in


def test_a_learner_is_found_by_name_class_or_instance():
    found = [find_learner(way, "box", 4) for way in ("falcon-g", "Falcon G", FalconG, FalconG("box", 4))]
    assert {(type(learner), learner.dim) for learner in found} == {(FalconG, 4)}
    assert type(find_learner()) is FittingLearner
    assert isinstance(find_learner(Prototype), BaseLearner)
    assert isinstance(find_learner(Prototype()).measure, Hypercone)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["falcon"], "Name one of named, forms"),
        (["forms"], "comes only with a model"),
        (["named"], "comes only with a model"),
        ([3], "needs a method"),
        ([PluggedLearner], "Pass an instance"),
        ([FalconG("box", 4), "hypercone"], "made for the measure Box"),
    ],
)
def test_what_is_no_learner(arguments, message):
    with pytest.raises(BlicketError, match=message):
        find_learner(*arguments)


def test_a_users_learner_gets_tensors_and_its_result_is_checked():
    class LikeItsSibling:
        def predict(self, examples, graph):
            return torch.stack([graph.nodes[1]["embedding"]])

    rows = torch.eye(3)
    assert find_learner(LikeItsSibling).predict(rows, star(rows)).tolist() == [[0, 1, 0]]
    with pytest.raises(BlicketError, match=r"\[forms, 6\] for the measure Box, not \[1, 3\]"):
        find_learner(Prototype, "box").predict(rows, star([]))
    with pytest.raises(BlicketError, match="not finite"):
        find_learner(Prototype).predict(np.nan * rows, star([]))
