"""What holds of every learner."""

import importlib
import inspect
import pkgutil
from itertools import product
from pathlib import Path

import networkx as nx
import pytest
import torch

import blicket.learners
from blicket.learners import Learner
from blicket.learners.falcon import LEARNERS
from blicket.models.folder import ModelFolder
from blicket.models.kinds import load_model

STORED = ["photos", "birds", "tabletop", str(Path(__file__).parents[1] / "fixtures/model-1")]
PAPERS = [*product(LEARNERS, ("box", "hyperplane", "hypercone"))]


def make(case):
    """A learner, four examples, and three known embeddings."""
    torch.manual_seed(0)
    if case in PAPERS:
        learner = LEARNERS[case[0]](case[1], 8).eval()
        return learner, learner.measure.embed(torch.randn(4, 8) / 5), [*learner.measure.prior(3, 8)]
    folder = ModelFolder.read(case)
    model = load_model(folder.settings, folder.heads, "cpu")
    width = len(model._heads["projection"].mean.flatten())
    examples = model.embed((torch.randn(width) + torch.randn(4, width) / 9).numpy())
    return model.learner, examples, [torch.tensor(row) for row in [*folder.embeddings.values()] * 3][:3]


def star(known, kinds=("hypernym", "same_kind", "hyponym")):
    graph = nx.DiGraph({"new": {}}, concept="new")
    for number, (row, kind) in enumerate(zip(known, kinds, strict=False)):
        graph.add_node(number, embedding=row.numpy())
        graph.add_edge("new", number, type=kind)
    return graph


@pytest.mark.parametrize("case", [*STORED, *PAPERS], ids=lambda case: Path(str(case)).name)
def test_a_learner(case):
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


def test_no_learner_is_left_out():
    modules = pkgutil.walk_packages(blicket.learners.__path__, "blicket.learners.")
    classes = {
        own
        for module in modules
        for _, own in inspect.getmembers(importlib.import_module(module.name), inspect.isclass)
    }
    learners = {own for own in classes - {Learner} if hasattr(own, "predict") and not inspect.isabstract(own)}
    assert learners == {type(make(case)[0]) for case in [*STORED, *PAPERS]}
