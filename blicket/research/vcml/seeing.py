"""A domain's pictures as frozen features, which every learner shares."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from blicket.learners.relation_head import as_shares
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH
from blicket.research.datasets.tabletop.shots import Shot, clevr_folder, read_shots
from blicket.research.datasets.vcml.domains import PARTS, Domain, clevr_domain, cub_domain, gqa_domain
from blicket.research.falcon.seeing import see_shots
from blicket.research.features import cached_features
from blicket.research.rendering import cached_shots
from blicket.research.tabletop.seeing import matches

COMPONENTS = 256
COGENT_A, COGENT_B = 200, {"train": 200, "val": 30, "test": 80}  # pictures
RENDERING_SEED = 1  # seed 0 made the pictures that the detector was trained on


class Sights(NamedTuple):
    domain: Domain
    objects: Sequence[Tensor]
    """[objects, features] of each scene, and then of one without objects: that of the questions about words."""
    found: Sequence[Mapping[int, int]] = ()
    """Where a detector gave the objects: which of its scene's true ones each is."""
    noise: float = 1.0
    """Features are cached, so noise of this size stands in for augmented pictures."""


@cache
def see_clevr(data: Path) -> Sights:
    return _see_tables({part: read_shots(clevr_folder(data), part) for part in PARTS})


@cache
def see_cogent(from_b: int) -> Sights:
    """Training has split A and so many pictures of split B. The others are of split B."""
    a, b = (cached_shots(f"cogent-{s}", n, RENDERING_SEED) for s, n in (("a", COGENT_A), ("b", sum(COGENT_B.values()))))
    test = len(b) - COGENT_B["test"]
    return _see_tables({"train": a + b[:from_b], "val": b[COGENT_B["train"] : test], "test": b[test:]})


@cache
def see_gqa(data: Path, encoder: str) -> Sights:
    return _see_boxes(gqa_domain(data / "gqa"), encoder)


@cache
def see_cub(data: Path, encoder: str, with_parts: bool = False) -> Sights:
    return _see_boxes(cub_domain(data / "cub", with_parts), encoder)


def _see_tables(shots: Mapping[str, Sequence[Shot]]) -> Sights:
    domain, seen = clevr_domain(shots), see_shots([shot for part in PARTS for shot in shots[part]])
    found = [{box: thing for thing, box in matches(as_shares(s.shot.boxes, (WIDTH, HEIGHT)), s.boxes)} for s in seen]
    return Sights(domain, _reduced([own.features for own in seen], domain.pools["train"]), found, noise=0.5)


def _see_boxes(domain: Domain, encoder: str) -> Sights:
    features = cached_features([region for scene in domain.scenes for region in scene.regions], encoder, coloured=True)
    return Sights(domain, _reduced(features.split([len(s.regions) for s in domain.scenes]), domain.pools["train"]))


def _reduced(scenes: Sequence[Tensor], training: Sequence[int]) -> list[Tensor]:
    """To the principal components of the training scenes' objects. No label has a part in it."""
    known = torch.cat([scenes[number] for number in training])
    mean, spread = known.mean(0), known.std(0) + 1e-3
    _, axes = torch.linalg.eigh(((known - mean) / spread).T.cov())
    count = min(COMPONENTS, len(known) - 1)
    weight = axes[:, -count:] / spread[:, None]
    weight /= ((known - mean) @ weight).std()
    return [(scene - mean) @ weight for scene in (*scenes, known[:0])]
