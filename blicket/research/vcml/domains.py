"""VCML's data sets: scenes of labelled objects, words for the labels, facts about the words, and frozen features."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from blicket.common.streams import read_json
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_SYNONYMS
from blicket.learners.relation_head import as_shares
from blicket.research.datasets.corpus import Region, SceneGraph, by_name, lineage
from blicket.research.datasets.cub import read_cub
from blicket.research.datasets.episodes import PICTURES
from blicket.research.datasets.gqa import is_tested, read_scene_graphs
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH
from blicket.research.datasets.tabletop.describing import WORD_ORDER
from blicket.research.datasets.tabletop.shots import Shot, clevr_folder, read_shots
from blicket.research.falcon.task_features import see_shots
from blicket.research.features import cached_features
from blicket.research.rendering import cached_shots
from blicket.research.tabletop.detections import matches

PARTS = ("train", "val", "test")
MIN_PICTURES = 4  # for a GQA concept to be used
MIN_SPECIES = 5  # that must have a part for it to be used

Pair = tuple[str, str]

COMPONENTS = 256
COGENT_A, COGENT_B = 200, {"train": 200, "val": 30, "test": 80}  # pictures
RENDERING_SEED = 1  # seed 0 made the pictures that the detector was trained on


@dataclass(frozen=True, eq=False)
class Domain:
    scenes: Sequence[SceneGraph]
    pools: Mapping[str, Sequence[int]]
    """The scenes of "train", "val" and "test"."""
    meanings: Mapping[str, str]
    """The label that each word stands for."""
    facts: Mapping[str, Mapping[Pair, bool]]
    """For each metaconcept, all pairs of words that can be asked about."""
    unasked: Mapping[str, Collection[int]] = field(default_factory=dict)
    """For each word, the scenes on which no question may name it."""
    slots: Sequence[Sequence[str]] = ()
    """If words combine, as in "red cube": the words allowed in each position. The last position has the nouns."""

    def synonyms(self) -> list[list[str]]:
        """The words for each label, starting with the label itself."""
        groups = defaultdict(list)
        for word, label in self.meanings.items():
            groups[label].append(word)
        return [*groups.values()]


def clevr_domain(shots: Mapping[str, Sequence[Shot]]) -> Domain:
    labels = [value for values in CLEVR_KINDS.values() for value in values]
    meanings = {word: label for label in labels for word in (label, *CLEVR_SYNONYMS.get(label, ()))}
    del meanings["grey"]  # not among CLEVR's own 22 words
    scenes = [(part, _labelled(shot)) for part in PARTS for shot in shots[part]]
    slots = [[word for word in meanings if meanings[word] in CLEVR_KINDS[kind]] for kind in WORD_ORDER]
    return Domain(*_pooled(scenes), meanings, _lexical_facts(meanings, CLEVR_KINDS), slots=slots)


def gqa_domain(folder: Path) -> Domain:
    """Each frequent label gets one synonym: the first from WordNet that is not itself a label."""
    graphs = [graph for graph in read_scene_graphs(folder) if graph.regions]
    parts = ["test" if is_tested(graph) else "train" if number % 6 else "val" for number, graph in enumerate(graphs)]
    shown = [{label for region in graph.regions for label in region.concepts} for graph in graphs]
    counts = Counter(label for part, own in zip(parts, shown, strict=True) if part == "train" for label in own)
    synonyms, meanings = read_json(folder / "knowledge/gqa_synonym.json"), dict[str, str]()
    taken = set[str]().union(*shown)
    for label in sorted(label for label, count in counts.items() if count >= MIN_PICTURES):
        free = [word for word in map(str.lower, synonyms.get(label, ())) if word not in taken and word not in meanings]
        meanings |= dict.fromkeys([label, *free[:1]], label)
    facts = _lexical_facts(meanings, read_json(folder / "knowledge/gqa_isinstanceof.json"))
    return Domain(*_pooled(zip(parts, graphs, strict=True)), meanings, facts)


def cub_domain(folder: Path, with_parts: bool = False) -> Domain:
    """A picture has the parts of its species. A part that is unlabelled for a species is not asked about there."""
    corpus = read_cub(folder)
    species = {name: regions[:PICTURES] for name, regions in by_name(corpus.regions).items()}
    taxa = [*dict.fromkeys(taxon for name in species for taxon in lineage(name, corpus.hypernyms))]
    above = {taxon: lineage(taxon, corpus.hypernyms) for taxon in taxa}
    facts = {"hypernym": {(general, own): general in above[own] for general, own in permutations(taxa, 2)}}
    meronyms = _meronyms(read_json(folder / "knowledge/cub_meronym.json")) if with_parts else {}
    parts = [*dict.fromkeys(part for part, _ in meronyms)]
    has = {name: {part for part in parts if meronyms.get((part, name))} for name in species}
    scenes, pools = _pooled(
        (PARTS[max(0, place % 5 - 2)], SceneGraph((0, 0), [replace(region, concepts=region.concepts | has[name])], []))
        for name, regions in species.items()
        for place, region in enumerate(regions)
    )
    unasked = {part: {n for n, s in enumerate(scenes) if (part, s.regions[0].name) not in meronyms} for part in parts}
    return Domain(scenes, pools, {word: word for word in (*taxa, *parts)}, facts | {"meronym": meronyms}, unasked)


def _labelled(shot: Shot) -> SceneGraph:
    labels = (frozenset(thing[kind] for kind in CLEVR_KINDS) for thing in shot.objects)
    return SceneGraph((0, 0), [Region(shot.picture, (0, 0, 0, 0), "", own) for own in labels], [])


def _pooled(scenes: Iterable[tuple[str, SceneGraph]]) -> tuple[list[SceneGraph], dict[str, list[int]]]:
    listed = [*scenes]
    return [s for _, s in listed], {part: [n for n, (own, _) in enumerate(listed) if own == part] for part in PARTS}


def _lexical_facts(meanings: Mapping[str, str], kinds: Mapping[str, Sequence[str]]) -> dict[str, dict[Pair, bool]]:
    own = {word: {kind for kind in kinds if label in kinds[kind]} for word, label in meanings.items()}
    return {
        "synonym": {(a, b): meanings[a] == meanings[b] for a, b in permutations(meanings, 2)},
        "same_kind": {(a, b): bool(own[a] & own[b]) for a, b in permutations(meanings, 2) if own[a] and own[b]},
    }


def _meronyms(table: Mapping[str, Mapping[str, Sequence[str]]]) -> dict[Pair, bool]:
    """From "has_crown_color::red" under "Cardinal" to ("red crown color", "Cardinal")."""
    counts = Counter(part for sides in table.values() for part in sides["true"])
    return {
        (" ".join(part.removeprefix("has_").split("::")[::-1]).replace("_", " "), name.replace("_", " ")): truth
        for name, sides in table.items()
        for truth in (True, False)
        for part in sides[str(truth).lower()]
        if counts[part] >= MIN_SPECIES
    }


class DomainFeatures(NamedTuple):
    domain: Domain
    objects: Sequence[Tensor]
    """[objects, features] for each scene. A last, empty scene is used for questions about words."""
    found: Sequence[Mapping[int, int]] = ()
    """For each scene, a map from detected objects to true ones. Empty if the boxes are the data set's."""
    noise: float = 1.0
    """The standard deviation of feature noise, which replaces image augmentation because features are cached."""


@cache
def clevr_features(data: Path) -> DomainFeatures:
    return _detected_features({part: read_shots(clevr_folder(data), part) for part in PARTS})


@cache
def cogent_features(from_b: int) -> DomainFeatures:
    """CoGenT. Training has split A and `from_b` pictures of split B. Validation and test are from split B."""
    a, b = (cached_shots(f"cogent-{s}", n, RENDERING_SEED) for s, n in (("a", COGENT_A), ("b", sum(COGENT_B.values()))))
    test = len(b) - COGENT_B["test"]
    return _detected_features({"train": a + b[:from_b], "val": b[COGENT_B["train"] : test], "test": b[test:]})


@cache
def gqa_features(data: Path, encoder: str) -> DomainFeatures:
    return _box_features(gqa_domain(data / "gqa"), encoder)


@cache
def cub_features(data: Path, encoder: str, with_parts: bool = False) -> DomainFeatures:
    return _box_features(cub_domain(data / "cub", with_parts), encoder)


def _detected_features(shots: Mapping[str, Sequence[Shot]]) -> DomainFeatures:
    domain, seen = clevr_domain(shots), see_shots([shot for part in PARTS for shot in shots[part]])
    found = [{box: thing for thing, box in matches(as_shares(s.shot.boxes, (WIDTH, HEIGHT)), s.boxes)} for s in seen]
    return DomainFeatures(domain, _reduced([own.features for own in seen], domain.pools["train"]), found, noise=0.5)


def _box_features(domain: Domain, encoder: str) -> DomainFeatures:
    features = cached_features([region for scene in domain.scenes for region in scene.regions], encoder, coloured=True)
    return DomainFeatures(
        domain, _reduced(features.split([len(s.regions) for s in domain.scenes]), domain.pools["train"])
    )


def _reduced(scenes: Sequence[Tensor], training: Sequence[int]) -> list[Tensor]:
    """Project onto the principal components of the training objects, without using labels."""
    known = torch.cat([scenes[number] for number in training])
    mean, spread = known.mean(0), known.std(0) + 1e-3
    _, axes = torch.linalg.eigh(((known - mean) / spread).T.cov())
    count = min(COMPONENTS, len(known) - 1)
    weight = axes[:, -count:] / spread[:, None]
    weight /= ((known - mean) @ weight).std()
    return [(scene - mean) @ weight for scene in (*scenes, known[:0])]
