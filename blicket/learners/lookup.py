"""Finding a learner by its name, its class or an instance. This is the only list of the built-in ones."""

from __future__ import annotations

import torch
from torch import Tensor

from blicket.common.lazy import lazy_imports
from blicket.engine.measures import Measure, find_measure
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.learners.attribute_learner import AttributeLearner
from blicket.learners.calibrated import uncalibrated
from blicket.learners.exemplars import ExemplarLearner
from blicket.learners.falcon import FalconG, FalconR, NsclGnn, NsclLstm
from blicket.learners.fitting import FittingLearner
from blicket.learners.form_learner import FormLearner
from blicket.learners.learner import BaseLearner, Learner
from blicket.learners.named_learner import NamedLearner
from blicket.learners.retired import GraphLearner

with lazy_imports(__name__):
    import networkx as nx

_UNTRAINED = FittingLearner, ExemplarLearner  # these have no weights
_PAPERS = NsclLstm, NsclGnn, FalconG, FalconR
_BUILT_IN = NamedLearner, FormLearner, AttributeLearner, *_UNTRAINED, *_PAPERS, GraphLearner
LEARNERS: dict[str, type[BaseLearner]] = {kind.name: kind for kind in _BUILT_IN}


def find_learner(
    learner: str | Learner | type[Learner] | None = None,
    measure: str | Measure | type[Measure] | None = None,
    dim: int = 100,
) -> BaseLearner:
    """A learner that can also score, bound and compare words.

    Args:
        learner: A name such as "nscl-gnn", a class, or an instance. `predict` is all that it must have. By default it
            is a `FittingLearner`, which suits any measure.
        measure: What its embeddings are scored by. By default the learner's own `measure`, or else "hypercone".
        dim: The length of an object's point, for a learner that is made here.

    >>> class Prototype:
    ...     def predict(self, examples, graph):
    ...         return examples.mean(0, keepdim=True)
    >>> type(find_learner(Prototype, "halfspace").measure).__name__
    'HalfSpace'
    >>> type(find_learner("nscl-gnn", "box", dim=8)).__name__
    'NsclGnn'
    """
    found: object = FittingLearner if learner is None else learner
    if isinstance(found, str):
        found = _by_name(found)
    if isinstance(found, type):
        found = _instance(found, measure, dim)
    if isinstance(found, BaseLearner):
        if measure is not None and type(find_measure(measure)) is not type(own := uncalibrated(found.measure)):
            raise BlicketError(f"This learner was made for the measure {type(own).__name__}. Name no other.")
        return found
    if not isinstance(found, Learner):
        raise BlicketError(f"{learner!r} is no learner. It needs a method `predict(examples, graph)`.")
    return PluggedLearner(found, getattr(found, "measure", "hypercone") if measure is None else measure, dim)


def untrained_name(learner: str | Learner | type[Learner]) -> str | None:
    """The name of a built-in learner that is given as a name or a class. Raises if it would have random weights."""
    kind = _by_name(learner) if isinstance(learner, str) else learner
    if kind in _UNTRAINED:
        return next(name for name, own in LEARNERS.items() if own is kind)
    if kind in _BUILT_IN:
        raise BlicketError(
            f"The learner {learner!r} needs trained weights. Pass a trained instance, or make a model with "
            "`blicket train --learner`."
        )
    return None


def brings_measure(learner: str | Learner | type[Learner]) -> bool:
    is_whole = isinstance(learner, str) or (isinstance(learner, type) and issubclass(learner, BaseLearner))
    return is_whole or hasattr(learner, "measure")


def _by_name(name: str) -> type[BaseLearner]:
    for kind in LEARNERS.values():
        if fold(kind.name) == fold(name):
            return kind
    raise BlicketError(f'There is no learner "{name}". Name one of {", ".join(LEARNERS)}, or implement Learner.')


def _instance(kind: type, measure: str | Measure | type[Measure] | None, dim: int) -> object:
    try:
        if not issubclass(kind, BaseLearner):
            return kind()
        return kind(dim=dim) if measure is None else kind(measure=measure, dim=dim)
    except TypeError as error:
        if kind in LEARNERS.values():
            raise BlicketError(f"{kind.__name__} needs trained weights, so it comes only with a model.") from None
        raise BlicketError(f"Pass an instance of this learner, not its class: {error}") from None


class PluggedLearner(BaseLearner):
    """A user's learner that has only `predict`, with the defaults for all else."""

    def __init__(self, learner: Learner, measure: str | Measure | type[Measure], dim: int) -> None:
        super().__init__(measure, dim)
        self._predict = learner.predict

    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        graph = graph.copy()
        for _, node in graph.nodes(data=True):
            if "embedding" in node:  # a knowledge base gives arrays
                node["embedding"] = torch.asarray(node["embedding"], copy=True).to(examples)
        return check_forms(self._predict(examples, graph), self.measure, examples.shape[1])


def check_forms(forms: object, measure: Measure, dim: int) -> Tensor:
    """What a user's `predict` gave, if it is fit to be stored."""
    with torch.random.fork_rng(devices=[]):
        width = measure.prior(1, dim).shape[1]
    if not isinstance(forms, Tensor) or forms.shape[1:] != (width,) or not len(forms):
        given = [*forms.shape] if isinstance(forms, Tensor) else type(forms).__name__
        raise BlicketError(
            f"A learner's `predict` must give a tensor [forms, {width}] for the measure "
            f"{type(measure).__name__}, not {given}."
        )
    if not forms.float().isfinite().all():
        raise BlicketError("A learner's `predict` gave numbers that are not finite.")
    return forms
