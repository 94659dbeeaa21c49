"""Ranking indexed pictures by a word that is learned from one example, and never stored."""

from functools import partial

import networkx as nx
import numpy as np
import torch

from blicket.collection.reports import Found
from blicket.collection.scanning import SLACK, scan
from blicket.collection.search import Searched
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.learners.calibrated import LinearMeasure, logit_table
from blicket.learners.learner import UpperBound
from blicket.models.model import Model
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.spare_regions import subject

NEW_WORD = -1  # no stored concept has this number


def example_of(scene: PictureScene) -> np.ndarray:
    """The features of what the picture is an example of."""
    if not len(scene):
        raise BlicketError("No object was found in the example picture. Give the box of the one that you mean.")
    return np.asarray(scene.with_spare().features[subject(scene)])


class Likeness:
    """Scores every object in one pass. The word has no relatives and no rivals, so its measure alone decides."""

    def __init__(self, knowledge: KnowledgeBase, model: Model, searched: Searched, example: np.ndarray) -> None:
        for shard in searched.shards:
            model.check_dim(shard.features.shape[1])
        with knowledge.transaction():
            priors = Grounding(knowledge, model).priors(searched.sizes)
        with torch.no_grad(), torch.autocast(model.device.type, enabled=False):
            (bounds,) = scan(searched.shards, [_word(model, example)], model.device)
        owners = np.arange(len(searched.sizes)).repeat(searched.sizes)
        self._searched, self._logits = searched, bounds.astype(float) - SLACK + priors[owners]
        # -log P(no object fits). It still ranks the pictures whose probabilities round to 1.
        self._evidence = np.zeros(len(searched.sizes))
        # Spare regions overlap, so only the best counts.
        (np.maximum if model.has_regions else np.add).at(self._evidence, owners, np.logaddexp(0, self._logits))

    def best(self, limit: int) -> list[Found]:
        pictures = np.flatnonzero(self._searched.live)
        if limit < len(pictures):
            evidence = self._evidence[pictures]
            pictures = pictures[evidence >= np.partition(evidence, -limit)[-limit]]
        paths = map(self._searched.path, pictures.tolist())
        ranked = sorted(zip((-self._evidence[pictures]).tolist(), paths, pictures.tolist(), strict=True))
        return [self._found(path, picture) for _, path, picture in ranked[:limit]]

    def _found(self, path: str, picture: int) -> Found:
        logits = self._logits[slice(*self._searched.starts[picture : picture + 2])]
        if not len(logits):
            return Found(path, 0.0, (), ())
        box = tuple(self._searched.boxes(picture)[logits.argmax()].tolist())
        return Found(
            path, float(-np.expm1(-self._evidence[picture])), (box,), (float(np.exp(-np.logaddexp(0, -logits.max()))),)
        )


def _word(model: Model, example: np.ndarray) -> UpperBound:
    """Its bound is its score."""
    forms = model.learn(example[None], nx.DiGraph({NEW_WORD: {}}, concept=NEW_WORD))
    vectors, measure = torch.tensor(forms, dtype=torch.float32, device=model.device), model.learner.measure
    linear = measure.linear(vectors) if isinstance(measure, LinearMeasure) else None
    return UpperBound(partial(logit_table, measure, concepts=vectors), linear)
