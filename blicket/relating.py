"""How surely each relation holds among a picture's objects: by geometry, by the model, or by taught examples."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.engine.given import log_nearness
from blicket.engine.scene import PictureScene
from blicket.engine.words import NEARNESS
from blicket.engine.world import NEVER
from blicket.geometry import DIRECTIONS, FURTHER, Boxes
from blicket.learners.pairs import taught_relation
from blicket.models.model import Model
from blicket.ontology.examples import Pair
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.relations import converse

GEOMETRIC = (*DIRECTIONS, *FURTHER, NEARNESS)


class Relations:
    """It lives within one transaction."""

    def __init__(self, knowledge: KnowledgeBase, model: Model) -> None:
        self._model, self._pairs = model, dict[str, list[Pair]]()
        for name in knowledge.examples.relations():
            pairs = knowledge.examples.pairs(name)
            turned = [Pair(holds, anchor, subject) for holds, subject, anchor in pairs]
            self._pairs.setdefault(name, []).extend(pairs)
            self._pairs.setdefault(model.converses.get(name) or converse(name), []).extend(turned)
        self.names = [*GEOMETRIC, *model.relations, *self._pairs]
        self._learned = cache(lambda scene: model.relate(model.embed(scene.features), scene.boxes, scene.size))

    def scores(self, name: str, scene: PictureScene) -> Tensor:
        """Log probabilities [anchors, others]."""
        if name == NEARNESS:
            return torch.from_numpy(log_nearness(Boxes(scene.boxes).distances()))
        if name in self._model.relations:
            logits = self._learned(scene)[name]
        elif name in GEOMETRIC:
            logits = torch.from_numpy(Boxes(scene.boxes, scene.prominent).logits(name))
        else:
            logits = torch.full((len(scene), len(scene)), NEVER)
        if name in self._pairs:
            shown, ceiling = map(logits.new_tensor, taught_relation(self._pairs[name], scene.boxes))
            logits = logits.maximum(shown).minimum(ceiling)
        return logsigmoid(logits).clamp(min=NEVER)
