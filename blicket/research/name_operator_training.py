"""Training the operators that compare two words' names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from random import Random
from typing import NamedTuple, cast

import numpy as np
import safetensors.torch
import torch

from blicket.common.display import status
from blicket.learners.name_operators import NAME_OPERATORS
from blicket.learners.samples import Samples
from blicket.models.folder import ModelFolder
from blicket.models.model import NamedModel, load_model, pack_heads
from blicket.ontology.facts import Relation
from blicket.ontology.graphs import reachable

STEPS = 100
SHOTS = (0, 0, 0, 1, 1, 2, 3, 5, 10)  # examples of a word in a pair
REPEATS = 16  # of each pair of synonyms, with other examples
NEAREST = 12  # names, from which a word's hard negatives are drawn
SAME_CLASS_SHARE = 0.4
MOST_SIBLING_PAIRS = 150  # of one kind, so that the large kinds do not swamp the small ones


class TrainingPairs(NamedTuple):
    names: Sequence[str]
    examples: Sequence[Sequence[np.ndarray]]
    """The features of each name's examples."""
    pairs: Sequence[tuple[int, int, bool]]
    """The places of two names, and the answer."""


def with_name_operators(folder: ModelFolder, training: Mapping[str, TrainingPairs], steps: int | None) -> ModelFolder:
    """The model with a new name operator for each metaconcept of `training`, and with no other."""
    model, operators = _model(folder), {}
    for metaconcept, (names, examples, pairs) in training.items():
        operator, table = NAME_OPERATORS[metaconcept](), torch.tensor(pairs).T
        operator.fit(model.words(names, examples), table[:2], table[2], steps or STEPS)
        operators[f"{metaconcept}_by_name"] = operator
    heads = {name: tensor for name, tensor in safetensors.torch.load(folder.heads).items() if "_by_name." not in name}
    heads |= safetensors.torch.load(pack_heads(**operators))
    settings = folder.settings | {"name_operators": [*training]}
    return replace(folder, settings=settings, heads=safetensors.torch.save(heads))


def with_everyday_name_operators(
    folder: ModelFolder, samples: Samples, attributes: Mapping[str, Sequence[str]], seed: int
) -> ModelFolder:
    """Trained on the model's own synonyms and kinds, and on the values of further `attributes`."""
    torch.manual_seed(seed)
    random = Random(seed)
    with status("Training the name operators"):
        training = {
            "synonym": _synonym_pairs(folder, samples, random),
            "same_kind": _sibling_pairs(folder, attributes, random),
        }
        return with_name_operators(folder, {name: own for name, own in training.items() if own.pairs}, None)


def _model(folder: ModelFolder) -> NamedModel:
    return cast(NamedModel, load_model(folder.settings, folder.heads, "cpu"))


def _synonym_pairs(folder: ModelFolder, samples: Samples, random: Random) -> TrainingPairs:
    """People ask about plausible pairs, so each true pair comes with a false one of similar names and a random one."""
    words = [*folder.words]
    vectors = _model(folder).words(words, [[] for _ in words]).names
    ranked = (vectors @ vectors.T).argsort(descending=True)
    nearest = dict(zip(words, ranked[:, 1 : NEAREST + 1].tolist(), strict=True))

    def some_examples(word: str, half: int) -> list[np.ndarray]:
        rows = np.flatnonzero(samples.members.get(word, False) & (samples.pictures % 2 == half)).tolist()
        return [*samples.features[random.sample(rows, min(len(rows), random.choice(SHOTS)))].numpy()]

    names: list[str] = []
    examples: list[list[np.ndarray]] = []
    pairs = []
    synonyms = [(word, synonym) for word in words for synonym in folder.words[word]]
    for word, synonym in REPEATS * synonyms:
        for other in word, words[random.choice(nearest[word])], random.choice(words):
            pairs.append((len(names), len(names) + 1, other == word))
            names += synonym, other
            examples += some_examples(word, 0), some_examples(other, 1)  # no picture shows both
    return TrainingPairs(names, examples, pairs)


def _sibling_pairs(folder: ModelFolder, attributes: Mapping[str, Sequence[str]], random: Random) -> TrainingPairs:
    """Two words of a true pair have one parent, and those of a false pair have no ancestor in common.

    Many false pairs are two adjectives or two nouns, or the operator would rely on the word class.
    """
    parents, children = defaultdict(set), defaultdict(set)
    listed = [(value, Relation.VALUE_OF, attribute) for attribute, own in attributes.items() for value in own]
    facts = [*folder.facts, *listed]
    values = {child for child, relation, _ in facts if relation is Relation.VALUE_OF}
    for child, _, parent in facts:
        parents[child].add(parent)
        children[parent].add(child)
    names = sorted(parents)
    places = {name: place for place, name in enumerate(names)}
    lineages = {name: reachable([name], parents.__getitem__) for name in names}

    pairs: list[tuple[int, int, bool]] = []
    for siblings in children.values():
        own = [*combinations(sorted(siblings), 2)]
        for first, second in random.sample(own, min(len(own), MOST_SIBLING_PAIRS)):
            first, second = random.sample((first, second), 2)
            strangers = [name for name in names if lineages[name].isdisjoint(lineages[first])]
            if random.random() < SAME_CLASS_SHARE:
                strangers = [name for name in strangers if (name in values) == (first in values)]
            if strangers:
                stranger = random.choice(strangers)
                pairs += (places[first], places[second], True), (places[first], places[stranger], False)
    return TrainingPairs(names, [[] for _ in names], pairs)
