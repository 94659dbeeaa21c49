"""Fitting the space of a model that knows names."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from blicket.learners.named_forms import RegionSpace
from blicket.learners.named_learner import NamedLearner
from blicket.learners.views import View, fit_space
from blicket.perception.encoders.region_features import NAMED, widths


def fit_region_space(
    features: np.ndarray, classes: np.ndarray, wholes: np.ndarray, views: Sequence[tuple[float, int]], names: Tensor
) -> RegionSpace:
    """`views` has the whitening and the dimension of DINOv2's view and of the colours'.

    SigLIP's view is centred midway between the objects and `wholes`, the features of any whole pictures.
    """
    _, looks, colours, *_ = widths(features.shape[1])
    columns = slice(looks), slice(looks, looks + colours)
    own, numbers = torch.from_numpy(features), torch.from_numpy(np.unique(classes, return_inverse=True)[1])
    wanted = [View(part, *view) for part, view in zip(columns, views, strict=True)]
    space = RegionSpace(
        features.shape[1], fit_space(own[:, NAMED : NAMED + looks + colours], numbers, wanted), len(names)
    )
    means = [part[:, :NAMED].mean(0) for part in (features, wholes) if len(part)]
    space.mean[:NAMED] = torch.from_numpy(np.mean(means, 0))
    space.spread, space.names = (1 - space.mean.square().sum()).sqrt(), names.half()
    return space


def new_learner(space: RegionSpace, adjectives: Tensor) -> NamedLearner:
    """An untrained one, from the text embeddings of some adjectives."""
    learner = NamedLearner(space.views())
    learner.naming.origin, learner.naming.usual = space.mean[:NAMED] / space.spread, adjectives.mean(0)
    learner.measure.usual = space.names.float().mean(0)
    return learner.requires_grad_(False)
