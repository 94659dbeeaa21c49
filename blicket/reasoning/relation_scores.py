"""How surely each relation holds among a picture's objects: by geometry, the model, examples or a function."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.engine.given import log_nearness, log_probabilities
from blicket.engine.scene import PictureScene
from blicket.engine.segments import log_odds
from blicket.engine.world import NEVER
from blicket.grammar.open_phrases import CONTACT, OpenRelation, converse, open_relation
from blicket.grammar.operations import NEARNESS
from blicket.learners.taught_relations import taught_relation
from blicket.models.model import Model
from blicket.ontology.examples import Pair
from blicket.ontology.knowledge import KnowledgeBase
from blicket.perception.geometry import DIRECTIONS, FURTHER, SURE, Boxes
from blicket.reasoning.functions import computed_relations

GEOMETRIC = (*DIRECTIONS, *FURTHER, NEARNESS)
DOING_LEAN = 3.0  # log odds of an activity, once the two things are placed as it needs
# The relations that each takes in: a man has what he wears, and is in it.
IMPLIED = {"has": ("wearing", "holding"), "of": ("worn", "held"), "in": ("wearing",), "on": ("worn",)}
IMPLIED |= {"containing": ("worn",), "supporting": ("wearing",)}
UNPLACED = -2.0  # log odds
WITHIN = ("in", "on", "of")


class Seen(NamedTuple):
    """The objects of some pictures, end to end."""

    sizes: np.ndarray
    """[pictures]: how many objects each has."""
    points: Tensor
    boxes: np.ndarray
    """[objects, 4], in pixels."""
    frames: np.ndarray
    """[objects, 2]: the width and the height of each one's picture."""
    prominent: np.ndarray
    """The objects that "this" points at."""
    wholes: Tensor | None = None
    """[objects, dim]: the point of each one's whole picture, or else its own. None if no picture has one."""

    @property
    def owners(self) -> np.ndarray:
        """[objects]: each one's picture."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @property
    def is_whole(self) -> np.ndarray:
        """[objects]: whether its box is all of its picture."""
        return np.asarray((self.boxes[:, 2:] - self.boxes[:, :2] >= self.frames).all(1))

    @staticmethod
    def of(scenes: Sequence[PictureScene], model: Model) -> "Seen":
        sizes = np.array([*map(len, scenes)])
        wholes = None
        if model.has_regions:
            rows = [one.spare.features[[-1] * len(one)] if one.spare else one.features for one in scenes]
            wholes = model.embed(np.concatenate(rows))
        return Seen(
            sizes,
            model.embed(np.concatenate([scene.features for scene in scenes])),
            np.array([box for scene in scenes for box in scene.boxes], np.float32).reshape(-1, 4),
            np.array([scene.size for scene in scenes], np.float32).repeat(sizes, 0),
            (sizes.cumsum() - sizes + [scene.prominent for scene in scenes])[sizes > 0],
            wholes,
        )


def run_function(name: str, function: Callable[..., object], like: Tensor, *boxes: np.ndarray) -> Tensor:
    """Log probabilities [rows] from a user's function. It gets copies of the boxes, on the CPU."""
    if not (count := len(boxes[0])):
        return like.new_empty(0)
    with torch.no_grad():
        return log_probabilities(name, function(*map(torch.tensor, boxes)), count, like)


class Relations:
    """It lives within one transaction."""

    def __init__(self, knowledge: KnowledgeBase, model: Model, looks: Callable[[str, Seen], Tensor]) -> None:
        """`looks` gives the log odds [objects] of an activity."""
        self._looks, self._open = looks, dict[str, OpenRelation]()
        self._model, self._pairs = model, dict[str, list[Pair]]()
        for name in knowledge.examples.relations():
            pairs = knowledge.examples.pairs(name)
            turned = [Pair(holds, anchor, subject) for holds, subject, anchor in pairs]
            self._pairs.setdefault(name, []).extend(pairs)
            self._pairs.setdefault(model.converses.get(name) or converse(name), []).extend(turned)
        self._computed = computed_relations(knowledge)
        self.own = (*GEOMETRIC, *model.relations, *self._pairs, *self._computed)
        """Those that have more behind them than their names."""
        self.names = [*self.own]

    def include(self, name: str) -> None:
        """Raises if it is computed by a function that was not given."""
        if name in self._computed:
            self._model.functions.relation(self._computed[name])
        elif (
            name not in (*GEOMETRIC, *self._model.relations)
            and self._model.has_regions
            and (own := open_relation(name))
        ):
            self._open[name] = own
            self.names.append(name)

    def scores(self, name: str, seen: Seen, anchors: np.ndarray, others: np.ndarray) -> Tensor:
        """Log probabilities [pairs], for pairs of objects of one picture each. Nearness needs all of them, in order."""
        if own := self._computed.get(name):
            first, second = (others, anchors) if name == own else (anchors, others)
            function = self._model.functions.relation(own)
            return run_function(own, function, seen.points, seen.boxes[first], seen.boxes[second])
        boxes = Boxes(seen.boxes, seen.prominent, (anchors, others))
        if name == NEARNESS:
            distances = np.split(boxes.distances(), (seen.sizes**2).cumsum()[:-1])
            return seen.points.new_tensor(np.concatenate([*map(log_nearness, distances)]))
        if relation := self._open.get(name):
            ends = (others, anchors) if relation.is_reversed else (anchors, others)
            logits = log_odds(self._by_name(relation, seen, *ends))
        elif name in self._model.relations:
            shares = seen.points.new_tensor(seen.boxes / np.tile(seen.frames, 2))
            logits = self._model.relate(name, seen.points, shares, anchors, others)
            for way in IMPLIED.get(name, ()) if self._model.has_regions else ():
                if way in self._model.relations:
                    logits = logits.maximum(self._model.relate(way, seen.points, shares, anchors, others))
            if self._model.has_regions:  # the head never saw a place, which all things are in: a dog on the beach
                in_place, around = (seen.is_whole[ends] & (anchors != others) for ends in (anchors, others))
                holds = (in_place & (name in WITHIN)) | (around & (self._model.converses.get(name) in WITHIN))
                # What only the whole picture shows has no place, so any other relation to it is in doubt.
                logits = logits.masked_fill(torch.from_numpy(in_place | around).to(logits.device), UNPLACED)
                logits = logits.masked_fill(torch.from_numpy(holds).to(logits.device), SURE)
        else:
            logits = seen.points.new_tensor(boxes.logits(name) if name in GEOMETRIC else np.full(len(anchors), NEVER))
        if name in self._pairs:
            taught = taught_relation(self._pairs[name], seen.boxes[others], seen.boxes[anchors])
            shown, cap = map(logits.new_tensor, taught)
            logits = logits.maximum(shown).minimum(cap)
        return logsigmoid(logits).clamp(min=NEVER)

    def _by_name(self, relation: OpenRelation, seen: Seen, anchors: np.ndarray, others: np.ndarray) -> Tensor:
        ways = [way for way in relation.placed if way in self.names] or CONTACT
        placed = torch.stack([self.scores(way, seen, anchors, others) for way in ways]).amax(0)
        if relation.activity is None:
            return placed
        doing = logsigmoid(self._looks(relation.activity, seen) + DOING_LEAN)
        return (placed + doing[torch.from_numpy(others).to(doing.device)]).clamp(min=NEVER)
