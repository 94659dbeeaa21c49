"""A measure and a learner of one's own, in a Reasoner.

A concept is a ball, and a new word borrows its radius from its siblings, which one example could not tell.
"""

import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import logsigmoid

import blicket

SHARPNESS = 100.0
SKINS = {"apple": (200, 50, 40), "pear": (150, 190, 70), "quince": (220, 190, 50)}


class Ball:
    """A concept is a centre and then a radius. The leading dimensions of all arguments broadcast."""

    def embed(self, features: Tensor) -> Tensor:
        return features / 255

    def score(self, objects: Tensor, concepts: Tensor) -> Tensor:
        return logsigmoid(SHARPNESS * (concepts[..., -1] - (objects - concepts[..., :-1]).norm(dim=-1)))

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        """One ball lies within another if its centre does, with its own radius to spare."""
        shrunk = torch.cat([general[..., :-1], general[..., -1:] - specific[..., -1:]], -1)
        return self.score(specific[..., :-1], shrunk)

    def prior(self, count: int, dim: int) -> Tensor:
        return torch.cat([torch.rand(count, dim), torch.ones(count, 1)], -1)


class SiblingRadius:
    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        edges = graph[graph.graph["concept"]]
        radii = [graph.nodes[node]["embedding"][-1] for node, edge in edges.items() if edge["type"] == "same_kind"]
        own = torch.cdist(examples, examples).max()
        return torch.cat([examples.mean(0), torch.stack([own, *radii]).max()[None]])[None]


class MeanColour:
    name = "mean colour"

    def __call__(self, image: Image.Image, boxes: list[tuple[float, ...]]) -> np.ndarray:
        return np.array([np.mean(image.crop(box), (0, 1)) for box in boxes])


def bowl(*fruits: str) -> tuple[np.ndarray, list[tuple[int, ...]]]:
    """A picture of patches of their skins, no two alike, and their boxes."""
    colours = [np.add(SKINS[fruit], random.integers(-12, 13, 3)) for fruit in fruits]
    picture = np.hstack([np.full((50, 50, 3), colour, np.uint8) for colour in colours])
    return picture, [(50 * place, 0, 50 * place + 50, 50) for place in range(len(fruits))]


random = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "fruit.kb")
    with blicket.Reasoner.open(file, encoder=MeanColour(), measure=Ball, learner=SiblingRadius()) as reasoner:
        reasoner.teach("Apple, pear and quince are varieties.")
        for name, examples in (("apple", 20), ("pear", 20), ("quince", 1)):
            reasoner.teach(f"This is a {name}.", *(reasoner.see(*bowl(name)) for _ in range(examples)))

        scene = reasoner.see(*bowl("apple", "quince", "pear", "quince", "quince"))
        quinces, pears = (reasoner.ask(f"How many {word} are there?", scene).value for word in ("quinces", "pears"))
        print(f"quinces: {quinces}, pears: {pears}")

    # The file has the parts' names, and none of their code.
    with blicket.Reasoner.open(file, encoder=MeanColour(), measure=Ball) as reasoner:
        try:
            reasoner.ask("Is there a quince?", scene)
        except blicket.MissingPart as error:
            print(f"Without the {error.part}: {error.name}")
