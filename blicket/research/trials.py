"""A model's own words, taught again from a few of their objects. They draw from torch's global generator."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import cast

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from blicket.learners.attribute_learner import AttributeLearner
from blicket.learners.cones import Forms
from blicket.learners.form_learner import FormLearner
from blicket.learners.samples import Samples
from blicket.models.folder import ModelFolder
from blicket.models.model import load_model
from blicket.ontology.knowledge import Relation
from blicket.research.operators import Parts, Trial, with_operators

TRIALS_A_STEP = 8  # of the operators' training
SHOTS = (1, 1, 1, 2, 3, 5, 10)
DUPLICATES = 0.15  # of the trials: the model knows the word already, by another name
PICTURE_FOLDS = 3
ATTRIBUTE_LEANS = {"synonym": 2.0, "same_kind": 2.0, "hypernym": 3.0}
FORM_LEANS = ATTRIBUTE_LEANS | {"hypernym": 10.0, "meronym": 1.0}  # more hypernyms, so each is rarer in the trials


def with_form_operators(folder: ModelFolder, samples: Samples, parts: Parts, steps: int) -> ModelFolder:
    trials = _form_trials(folder, samples, TRIALS_A_STEP * steps)
    return with_operators(folder, trials, samples.facts, parts, FORM_LEANS, steps)


def with_attribute_operators(
    folder: ModelFolder, points: Tensor, values: Tensor, kinds: Mapping[str, Sequence[str]], steps: int
) -> ModelFolder:
    """`values` [objects, attributes] number those of `kinds`, which may have some that the model has no word for."""
    columns = zip(kinds.values(), values.T, strict=True)
    objects = {name: points[column == number] for names, column in columns for number, name in enumerate(names)}
    facts = [(name, Relation.VALUE_OF, kind) for kind, names in kinds.items() for name in names]
    trials = _attribute_trials(folder, objects, kinds, TRIALS_A_STEP * steps)
    return with_operators(folder, trials, facts, {}, ATTRIBUTE_LEANS, steps)


def _form_trials(folder: ModelFolder, samples: Samples, count: int) -> Iterator[Trial]:
    """A word's examples come from pictures that had no part in the other words' means."""
    model = load_model(folder.settings, folder.heads, "cpu")
    points, learner = model.embed(samples.features.numpy()), cast(FormLearner, deepcopy(model.learner))
    cohort, in_cohort = learner.cohort, np.array(folder.settings["cohort"])
    for fold in range(PICTURE_FOLDS):
        shown, known = samples.pictures % PICTURE_FOLDS == fold, {}
        for name in samples.leaves:
            if (others := samples.members[name] & ~shown).any():
                forms = Forms.unpack(torch.tensor(folder.embeddings[name]), learner.views)
                known[name] = (
                    forms._replace(means=points[others].mean(0), counts=torch.tensor(others.sum())).pack().numpy()
                )
        objects = {name: points[samples.members[name] & shown] for name in samples.leaves}
        for name, examples, is_duplicate in _lessons(objects, count // PICTURE_FOLDS):
            learner.cohort = cohort[(in_cohort != name) | is_duplicate]
            rest = {other: row for other, row in known.items() if other != name or is_duplicate}
            yield Trial(name, learner.predict(examples, _graph([])).numpy(), rest)


def _attribute_trials(
    folder: ModelFolder, objects: Mapping[str, Tensor], kinds: Mapping[str, Sequence[str]], count: int
) -> Iterator[Trial]:
    for name, examples, is_duplicate in _lessons(objects, count):
        known = {other: row for other, row in folder.embeddings.items() if other != name or is_duplicate}
        siblings = [known[other] for values in kinds.values() if name in values for other in values if other in known]
        learner = AttributeLearner(torch.tensor(np.stack([*known.values()])))
        told = siblings if torch.rand(()) < 0.5 else []  # which attribute it is a value of
        yield Trial(name, learner.predict(examples, _graph(told)).numpy(), known)


def _lessons(objects: Mapping[str, Tensor], count: int) -> Iterator[tuple[str, Tensor, bool]]:
    names = [name for name, points in objects.items() if len(points)]
    for number in torch.randint(len(names), (count,)).tolist() if names else ():
        points, shots = objects[names[number]], SHOTS[torch.randint(len(SHOTS), ())]
        yield names[number], points[torch.randperm(len(points))[:shots]], bool(torch.rand(()) < DUPLICATES)


def _graph(siblings: Sequence[np.ndarray]) -> nx.DiGraph:
    graph = nx.DiGraph({0: {}}, concept=0)
    for node, embedding in enumerate(siblings, 1):
        graph.add_node(node, embedding=embedding)
        graph.add_edge(0, node, type="same_kind")
    return graph
