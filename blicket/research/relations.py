"""The relations of `photos`: their training on GQA's scene graphs, and `blicket eval relations` and `new-relations`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import permutations, product
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.learners.relation_head import Pairs, RelationHead, as_shares, train_relations
from blicket.learners.taught_relations import taught_relation
from blicket.models.folder import ModelFolder, model_name
from blicket.models.model import Model, load_model
from blicket.ontology.examples import Pair
from blicket.perception.geometry import DIRECTIONS, Boxes
from blicket.reasoner import Reasoner
from blicket.research.datasets.corpus import SceneGraph
from blicket.research.datasets.gqa import CONVERSES, is_tested, labelled, read_scene_graphs
from blicket.research.features import cached_scenes, require_photo_model

MIN_PICTURES = 10  # for a relation to be learned
GEOMETRIC = (*DIRECTIONS, "near")
TAUGHT, LESSONS = ("on", "in", "wearing", "holding", "has", "front"), 30


def learn_relations(
    graphs: Sequence[SceneGraph], points: Tensor, steps: int, seed: int
) -> tuple[RelationHead | None, dict[str, Any]]:
    """Train a head for the relations that enough pictures show. Returns it, or None, and the model's settings.

    `points` are those of the graphs' regions, end to end.
    """
    points = points[[bool(graph.links) for graph in graphs for _ in graph.regions]]
    graphs = [graph for graph in graphs if graph.links]
    names = [name for name in CONVERSES if sum(bool(labelled(g, [name]).any()) for g in graphs) >= MIN_PICTURES]
    if not names:
        return None, {}
    torch.manual_seed(seed)
    head = train_relations(_pairs(graphs, points, names), steps, np.random.default_rng(seed))
    return head, {"learned_relations": names, "converses": {name: CONVERSES[name] for name in names}}


def relations(data: Path, model: str | None, split: str, seed: int) -> dict[str, Any]:
    """The accuracy of each relation on ground-truth boxes. "val" has the training photographs."""
    folder = ModelFolder.read(model_name(model or "photos"))
    require_photo_model(folder.settings)
    scorer = load_model(folder.settings, folder.heads, None)
    names = [*GEOMETRIC, *(name for name in CONVERSES if name in scorer.relations)]
    graphs = [g for g in read_scene_graphs(data / "gqa") if g.links and is_tested(g) == (split == "test")]
    if not graphs:
        raise BlicketError(f'No photograph of the split "{split}" in {data / "gqa"} has a labelled relation.')
    scenes = cached_scenes(graphs, folder.settings)

    verdicts: dict[str, defaultdict[str, list[bool]]] = {name: defaultdict(list) for name in names}
    for graph, scene in zip(graphs, scenes, strict=True):
        for name, said in zip(names, labelled(graph, names), strict=True):
            holds = _logits(scorer, name, scene) > 0
            for kind, chosen in _kinds_of_pairs(graph, said):
                verdicts[name][kind] += holds[chosen].tolist()

    verdicts["questions"], draw = defaultdict(list), Random(seed)
    with Reasoner.open(":memory:", model) as reasoner:
        for graph, scene in zip(graphs, scenes, strict=True):
            for kind, question in _questions(graph, names[len(GEOMETRIC) :], folder.embeddings.keys(), draw):
                verdicts["questions"][kind].append(reasoner.ask(question, scene).value is True)
    return {"photographs": len(graphs)} | {name: _accuracies(own) for name, own in verdicts.items() if own["yes"]}


def taught_relations(data: Path, model: str | None, split: str, seed: int) -> dict[str, Any]:
    """Teach each relation from one pair and from five, and test it on other photographs. Only boxes are used."""
    graphs = [g for g in read_scene_graphs(data / "gqa") if g.links and is_tested(g) == (split == "test")]
    draw, report = Random(seed), {}
    for name, shots in product(TAUGHT, (1, 5)):
        shown = [(graph, said) for graph in graphs if (said := labelled(graph, [name])[0]).any()]
        verdicts: defaultdict[str, list[bool]] = defaultdict(list)
        for _ in range(LESSONS if len(shown) > shots else 0):
            draw.shuffle(shown)
            ends = ([g.regions[end].box for end in draw.choice(np.argwhere(said))] for g, said in shown[:shots])
            pairs = [Pair(True, subject, anchor) for anchor, subject in ends]
            for graph, said in shown[shots:]:
                boxes = np.array([region.box for region in graph.regions], np.float32)
                holds = taught_relation(pairs, boxes[None], boxes[:, None])[0] > 0
                for kind, chosen in _kinds_of_pairs(graph, said):
                    verdicts[kind] += holds[chosen].tolist()
        if verdicts:
            report[f"{name}_from_{shots}"] = _accuracies(verdicts) | {
                "labelled": sum(int(said.sum()) for _, said in shown)
            }
    return report


def _pairs(graphs: Sequence[SceneGraph], points: Tensor, names: Sequence[str]) -> Pairs:
    ends, labels, start = [], [], 0
    for graph in graphs:
        distinct = ~np.eye(len(graph.regions), dtype=bool)
        ends.append(start + np.argwhere(distinct))
        labels.append(labelled(graph, names)[:, distinct])
        start += len(graph.regions)
    boxes = torch.cat([as_shares([region.box for region in graph.regions], graph.size) for graph in graphs])
    anchors, others = torch.from_numpy(np.concatenate(ends)).T
    return Pairs(points, boxes, anchors, others, torch.from_numpy(np.concatenate(labels, 1)))


def _logits(model: Model, name: str, scene: PictureScene) -> np.ndarray:
    """[anchors, others]"""
    if name not in model.relations:
        return Boxes(scene.boxes).logits(name)
    points, square = model.embed(scene.features), (len(scene), len(scene))
    logits = model.relate(
        name, points, as_shares(scene.boxes, scene.size).to(points), *np.indices(square).reshape(2, -1)
    )
    return logits.cpu().numpy().reshape(square)


def _kinds_of_pairs(graph: SceneGraph, said: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Masks [anchors, others]: under "yes" the labelled pairs, then each kind of unlabelled ones."""
    unsaid = ~said & ~np.eye(len(said), dtype=bool)
    names = np.array([region.name for region in graph.regions])
    namesakes = names == names[:, None]
    yield "yes", said
    yield "any_other", unsaid
    yield "touching", unsaid & (Boxes([region.box for region in graph.regions]).touching() > 0)
    yield "same_names", unsaid & (namesakes @ said @ namesakes)  # another man, or another hat
    yield "reversed", unsaid & said.T


def _questions(
    graph: SceneGraph, names: Sequence[str], known: Collection[str], draw: Random
) -> Iterator[tuple[str, str]]:
    """ "Is there a man wearing a hat?" for what was labelled, and as often for two other nouns of the picture."""
    nouns = [region.name for region in graph.regions]
    possible = {*permutations({noun for noun in nouns if noun in known}, 2)}
    for name, said in zip(names, labelled(graph, names), strict=True):
        true = possible & {(nouns[other], nouns[anchor]) for anchor, other in np.argwhere(said)}
        others = sorted(possible - true)
        for kind, pairs in (("yes", true), ("any_other", draw.sample(others, min(len(true), len(others))))):
            for subject, anchor in pairs:
                yield kind, f'Exist(Filter(RelateAny(Filter(Scene(), "{anchor}"), {name}), "{subject}"))'


def _accuracies(verdicts: dict[str, list[bool]]) -> dict[str, float]:
    """The recall of labelled pairs, and the balanced accuracy against each kind of negatives."""
    found = float(np.mean(verdicts["yes"]))
    accepted = {kind: float(np.mean(said)) for kind, said in verdicts.items() if said and kind != "yes"}
    balanced = {kind: (found + 1 - share) / 2 for kind, share in accepted.items()}
    return {"labelled": len(verdicts["yes"]), "found": found, **balanced}
