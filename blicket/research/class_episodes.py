"""Episodes for meta-training on a model's own classes.

Each class is taught in a space, and among relatives, that never saw its objects nor those asked about. A class that had
helped to make them would be easier than any that a user brings.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from blicket.grammar.vocabulary import Role
from blicket.learners.named_forms import NamedCones, RegionSpace
from blicket.learners.named_training import Domain, Word
from blicket.learners.pretraining import pretrain
from blicket.learners.samples import CLUTTER_SHARE, Samples
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

CLASS_FOLDS, PICTURE_FOLDS = 4, 4
NEGATIVES = 400  # for each class in a fold
TWINS = 0.015  # the share of the known classes that are taught again, as by a user who has another name for one


def cross_fitted_domains(
    samples: Samples,
    fit_space: Callable[[Samples], RegionSpace],
    measure: NamedCones,
    names: Mapping[str, Tensor],
    near_share: float,
) -> Iterator[Domain]:
    """`names` has the packed form of each concept's name. `near_share` of the negatives are close relatives."""
    for part in range(PICTURE_FOLDS):
        shuffled = [samples.leaves[place] for place in torch.randperm(len(samples.leaves))]
        for first in range(CLASS_FOLDS):
            new = shuffled[first::CLASS_FOLDS]
            asked = np.isin(samples.names, new) | (samples.pictures % PICTURE_FOLDS == part)
            if len(new) > 1 and (seen := samples.only(~asked)).leaves:
                space = fit_space(seen)
                known = pretrain(seen, space(seen.features), measure, {name: names[name] for name in seen.members})
                cohort = torch.stack([known[name] for name in seen.leaves])
                yield _domain(samples.only(asked), space, new, names, known, cohort, near_share)


def _domain(
    samples: Samples,
    space: RegionSpace,
    new: Sequence[str],
    names: Mapping[str, Tensor],
    known: Mapping[str, Tensor],
    cohort: Tensor,
    near_share: float,
) -> Domain:
    twins = [name for name in samples.leaves if name in known and samples.picture_count(name) > 1]
    taught = [*new, *(name for name in twins if torch.rand(()) < TWINS)]
    is_new, words = np.isin(samples.names, new), []
    for name, relatives in zip(taught, _relatives(samples, [*known], taught), strict=True):
        # The model knows some of a word's closest relatives, and has never seen others.
        weights = np.sum([samples.negative_weights(name, near_share, among) for among in (~is_new, is_new)], 0)
        near = {*samples.names[samples.relatives(name, is_new)]}
        words.append(
            Word(
                examples=torch.from_numpy(np.flatnonzero(samples.members[name])),
                others=torch.multinomial(torch.from_numpy(weights), NEGATIVES, replacement=True),
                name=names[name],
                relatives=torch.stack([known[other] for other in relatives]) if relatives else cohort[:0],
                near=[place for place, other in enumerate(taught) if other in near],
            )
        )
    points = space(samples.features)
    strangers = points[~np.isin(samples.names, taught) if samples.in_domain.all() else ~samples.in_domain]
    return Domain(points, torch.from_numpy(samples.pictures), words, strangers, CLUTTER_SHARE / 2, cohort=cohort)


def _relatives(samples: Samples, known: Sequence[str], new: Sequence[str]) -> list[list[str]]:
    """The hypernyms and the siblings that a knowledge base of the `known` concepts would give each new one."""
    knowledge = KnowledgeBase(None)
    with closing(knowledge.database), knowledge.transaction(write=True):
        event = knowledge.create("episodes", {}, b"")

        def number(name: str) -> int:
            return knowledge.intern(name, Role.CONCEPT, event)

        names = {number(name): name for name in known}
        for concept in names:
            knowledge.embeddings.replace(concept, Origin.BUNDLED, np.zeros(1))
        for subject, relation, other in samples.facts:
            knowledge.facts.add(number(subject), relation, number(other), event)
        graphs = map(Neighbourhoods(knowledge).concept_graph, [*map(number, new)])
        return [[names[node] for _, node, kind in graph.edges(data="type") if kind != "hyponym"] for graph in graphs]
