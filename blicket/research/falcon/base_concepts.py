"""FALCON's first stage: pretrain the base concepts, freeze them, and run programs with one new concept added."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from blicket.engine import backends
from blicket.engine.compiler import compile_tape
from blicket.engine.measures import find_measure
from blicket.engine.result import Result
from blicket.engine.segments import pair_members
from blicket.engine.words import Words
from blicket.engine.world import NEVER, World
from blicket.grammar.operations import sameness
from blicket.grammar.programs import Program
from blicket.learners.falcon.space import STEPS, ObjectSpace, pretrain
from blicket.learners.relation_head import RelationHead
from blicket.research.datasets.episodes import ClevrTask
from blicket.research.falcon.task_features import TaskFeatures

DIRECTIONS = ("left", "right", "front", "behind")
# Learning rates of the feature space. On photographs, a higher one loses the features that new concepts need.
CLEVR_RATE, PHOTO_RATE = 2e-3, 1e-4
RELATION_RATE, PAIRS = 0.01, 512


class Pretrained:
    def __init__(self, seen: TaskFeatures, measure: str, steps: int = STEPS) -> None:
        task, self.seen, self.measure = seen.task, seen, find_measure(measure)
        self.space = ObjectSpace.around(self.measure, seen.space)
        shown, is_clevr = seen.labels.any(1), isinstance(task, ClevrTask)
        labels, features = seen.labels[shown][:, seen.trained], seen.features[seen.trained]
        rows = pretrain(self.space, features, labels, CLEVR_RATE if is_clevr else PHOTO_RATE, steps)
        self.embeddings = dict(zip(np.array(task.splits["base"])[shown.numpy()].tolist(), rows, strict=True))
        self.points = self.space(seen.features)

        self._words = Words([name for names in task.splits.values() for name in names], task.kinds, DIRECTIONS)
        self._scores = torch.full((len(self._words.concepts), len(self.points)), NEVER)
        known = [self._words.concepts[name] for name in self.embeddings]
        self._scores[known] = backends.score_all(self.measure, self.points, rows).T
        self._pairs = np.split(np.arange((seen.sizes**2).sum()), np.cumsum(seen.sizes**2)[:-1])
        self._related = self._learn_relations(steps) if is_clevr else None

    def run(
        self,
        asked: Sequence[tuple[Program, int]],
        new: Sequence[str] = (),
        embeddings: Tensor | None = None,
        soft: bool = False,
    ) -> Result:
        """Run (program, scene) pairs. In program i, the concept `new[i]` has the embedding `embeddings[i]`."""
        programs, scenes = zip(*asked, strict=True)
        sizes = self.seen.sizes[[*scenes]]
        tape = compile_tape(programs, self._words, sizes.tolist())
        objects = np.concatenate([self.seen.objects[scene] for scene in scenes])
        scores = self._scores[:, objects]
        if embeddings is not None:
            owners = np.repeat(np.arange(len(asked)), sizes)
            rows = torch.tensor([self._words.concepts[name] for name in new])[owners]
            own = self.measure.score(self.points[objects], embeddings[owners]).clamp(min=NEVER)
            scores = scores.index_put((rows, torch.arange(len(objects))), own)
        if self._related is None:
            related = scores.new_zeros(len(self._words.relations), tape.pair_count)
        else:
            related = self._related[:, np.concatenate([self._pairs[scene] for scene in scenes])]
        return Result(tape, backends.run(tape, World.given(scores.contiguous(), related.contiguous()), soft=soft))

    def _learn_relations(self, steps: int) -> Tensor:
        """Log probabilities [relations, pairs]. "Same colour" is learned from pairs of which one has a base colour."""
        seen, kinds = self.seen, [*self.seen.task.kinds]
        assert [*self._words.relations] == [*DIRECTIONS, *map(sameness, kinds)]
        anchors, others = map(torch.from_numpy, pair_members(seen.sizes))
        values = torch.stack([*map(seen.values, kinds)], -1)
        truths = torch.cat([torch.zeros(len(anchors), len(DIRECTIONS)), values[anchors] == values[others]], -1)
        for scene in seen.training:
            for other, name, anchor in seen.scenes[scene].links:
                truths[self._pairs[scene][anchor * seen.sizes[scene] + other], DIRECTIONS.index(name)] = 1
        judged = torch.ones_like(truths)
        judged[:, len(DIRECTIONS) :] = values[anchors].maximum(values[others]) >= 0
        alike = (self.points[anchors] * self.points[others]) @ self.space.views
        alike = (alike - alike.mean(0)) / alike.std(0)

        head, compare = RelationHead(len(DIRECTIONS), self.points.shape[1]), torch.nn.Linear(len(kinds), len(kinds))
        blank = torch.zeros_like(self.points)  # a direction does not depend on appearance

        def logits(pairs: Tensor) -> Tensor:
            return torch.cat([head(blank, seen.boxes, anchors[pairs], others[pairs]), 5 * compare(alike[pairs])], -1)

        optimiser = torch.optim.Adam([*head.parameters(), *compare.parameters()], RELATION_RATE)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 2 * steps)
        usable = (seen.trained[anchors] & (anchors != others)).nonzero()[:, 0]
        for pairs in usable[torch.randint(len(usable), (2 * steps, PAIRS))]:
            optimiser.zero_grad()
            binary_cross_entropy_with_logits(logits(pairs), truths[pairs], judged[pairs]).backward()
            optimiser.step()
            schedule.step()
        return logsigmoid(logits(torch.arange(len(anchors))).detach()).T
