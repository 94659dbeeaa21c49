"""The nearest neighbours of a concept, by cosine similarity. It uses numpy, since the learners' code needs torch."""

import numpy as np
import safetensors.numpy

from blicket.ontology.knowledge import KnowledgeBase

CALIBRATED = ("graph", "attribute", "fitting")  # the learners whose embeddings end with a scale and a bias


def nearest(knowledge: KnowledgeBase, concept: int) -> list[tuple[int, float]]:
    """(concept, similarity), the most similar first. Two words are as similar as their closest embeddings."""
    embeddings = knowledge.embeddings.all()
    owners, table = np.array([row.concept for row in embeddings]), np.stack([row.vector for row in embeddings])
    similarities = _similarities(knowledge, table, owners == concept).max(0)
    ranked: dict[int, float] = {}
    for row in np.argsort(-similarities, kind="stable"):
        if owners[row] != concept and np.isfinite(similarities[row]):
            ranked.setdefault(int(owners[row]), float(similarities[row]))
    return [*ranked.items()]


def _similarities(knowledge: KnowledgeBase, table: np.ndarray, own: np.ndarray) -> np.ndarray:
    """[own embeddings, all embeddings]"""
    settings = knowledge.model.settings()
    if settings["learner"] == "forms":
        return _form_similarities(table, own, safetensors.numpy.load(knowledge.model.heads())["projection.views"])
    if settings["learner"] == "named":
        return _named_similarities(table, own, safetensors.numpy.load(knowledge.model.heads())["learner.measure.views"])
    if settings["learner"] in CALIBRATED:
        table = table[:, :-2]
    centres = np.split(table, 2, axis=1)[0] if settings["measure"] == "box" else table
    cosines = _cosines(centres, own)
    if settings["learner"] == "attribute":  # a value is 0 outside its attribute, so a colour is near no shape
        cosines[np.abs(centres[own]) @ np.abs(centres).T == 0] = -np.inf
    return cosines


def _form_similarities(table: np.ndarray, own: np.ndarray, views: np.ndarray) -> np.ndarray:
    """The mean of the cosines in each view, weighted by the product of the two gains, as in `compare_forms`."""
    means, gains, _ = np.split(table, np.cumsum(views.shape), axis=1)
    cosines = np.stack([_cosines(means[:, view > 0], own) for view in views.T], -1)
    weights = gains[own, None] * gains
    return (cosines * weights).sum(-1) / weights.sum(-1)


def _named_similarities(table: np.ndarray, own: np.ndarray, views: np.ndarray) -> np.ndarray:
    """As for cones between two words that have examples. Otherwise by their names, or one's name and one's examples."""
    start, width = sum(views.shape), int(views[:, 0].sum())
    names, has_examples = table[:, start : start + width], table[:, -1] > 0
    by_name = _cosines(np.where(has_examples[:, None], table[:, :width], names - names.mean(0)), own)
    with np.errstate(invalid="ignore"):  # a name has no gains
        return np.where(has_examples[own, None] & has_examples, _form_similarities(table, own, views), by_name)


def _cosines(vectors: np.ndarray, own: np.ndarray) -> np.ndarray:
    units = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
    return units[own] @ units.T
