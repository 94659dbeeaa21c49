"""Made-up features: ten families of three species, each a cloud around its own centre."""

from pathlib import Path

import numpy as np
import torch

from blicket.learners.samples import Samples
from blicket.ontology.knowledge import Relation
from blicket.research.datasets.corpus import Corpus, Region, lineage

SPECIES = [f"species {number}" for number in range(30)]
HYPERNYMS = {name: f"family {number // 3}" for number, name in enumerate(SPECIES)}
HYPERNYMS |= dict.fromkeys(HYPERNYMS.values(), "bird")


def features(labels, seed, size=64):
    centres = torch.Generator().manual_seed(0)
    means = torch.randn(10, size, generator=centres).repeat_interleave(3, 0) + torch.randn(30, size, generator=centres)
    return means[labels] + 1.5 * torch.randn(len(labels), size, generator=torch.Generator().manual_seed(seed))


def samples(seed):
    """Two objects share each picture."""
    labels = np.arange(30).repeat(12)
    members = {name: labels == number for number, name in enumerate(SPECIES)}
    members |= {f"family {number}": labels // 3 == number for number in range(10)}
    facts = [(name, Relation.KIND_OF, HYPERNYMS[name]) for name in SPECIES]
    return Samples(features(labels, seed), np.array(SPECIES)[labels], np.arange(len(labels)) // 2, members, facts)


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
