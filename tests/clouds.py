"""Made-up features: ten families of three species, each a cloud around its own centre."""

from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize, pad

from blicket.learners.samples import Samples
from blicket.ontology.facts import Relation
from blicket.perception.encoders.crops import COLOUR_BINS
from blicket.perception.encoders.region_features import CLASSES, NAMED, TRAITS
from blicket.research.datasets.corpus import Corpus, Region, lineage

SPECIES = [f"species {number}" for number in range(30)]
HYPERNYMS = {name: f"family {number // 3}" for number, name in enumerate(SPECIES)}
HYPERNYMS |= dict.fromkeys(HYPERNYMS.values(), "bird")


def features(labels, seed, size=64):
    centres = torch.Generator().manual_seed(0)
    means = torch.randn(10, size, generator=centres).repeat_interleave(3, 0) + torch.randn(30, size, generator=centres)
    return means[labels] + 1.5 * torch.randn(len(labels), size, generator=torch.Generator().manual_seed(seed))


def region_features(labels, seed):
    """As a `TileEncoder` lays them out."""
    named, looks = map(normalize, features(labels, seed, NAMED + 32).split([NAMED, 32], 1))
    return pad(torch.cat([named, looks, torch.ones(len(labels), COLOUR_BINS)], 1), (0, CLASSES + TRAITS))


def samples(seed):
    """Two objects share each picture."""
    labels = np.arange(30).repeat(12)
    members = {name: labels == number for number, name in enumerate(SPECIES)}
    members |= {f"family {number}": labels // 3 == number for number in range(10)}
    facts = [(name, Relation.KIND_OF, HYPERNYMS[name]) for name in SPECIES]
    pictures = np.arange(len(labels)) // 2
    return Samples(region_features(labels, seed), np.array(SPECIES)[labels], pictures, members, facts)


def corpus():
    """In CUB's shape. The last family is new as a whole, so its species are two hops from a base concept."""
    regions = [
        Region(Path(f"{name}/{number}"), (0, 0, 9, 9), name, frozenset(lineage(name, HYPERNYMS)))
        for name in SPECIES
        for number in range(10)
    ]
    splits = {"val": SPECIES[2:12:3], "test": [*SPECIES[14:27:3], *SPECIES[27:], "family 9"]}
    base = [name for name in ["bird", *HYPERNYMS] if name not in splits["val"] + splits["test"]]
    return Corpus(regions, {"base": base, **splits}, HYPERNYMS, {})
