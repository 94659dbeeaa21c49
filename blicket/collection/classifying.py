"""Each picture's most specific confident concept. It lives within one transaction."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from blicket.collection.candidates import candidates
from blicket.collection.classification import Classified
from blicket.collection.query import registers_of
from blicket.collection.shards import Shard
from blicket.collection.sharing import sharing
from blicket.engine import backends
from blicket.engine.segments import spread
from blicket.engine.tape import repeat_tape
from blicket.engine.world import World
from blicket.models.model import Model
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.relating import Seen

# With no threshold, a word needs a lead over the second likeliest, and a part in the probability that any holds.
LEAD, LEAST, ENOUGH = 1.1, 1 / 3, 0.525
MOST_OBJECTS, MOST_CELLS = 2**13, 2**22  # at once; a cell is an object's probability for one word


class Classifier:
    def __init__(self, knowledge: KnowledgeBase, model: Model, among: Sequence[str], threshold: float | None) -> None:
        self._knowledge, self._model, self._threshold = knowledge, model, threshold
        self.words = words = candidates(knowledge, Grounding(knowledge, model), among)
        self.names = [*map(knowledge.name, words.concepts)]
        kinds = words.under & ~words.under.T
        self._kinds = kinds[:, kinds.any(0)].astype(np.float32), kinds.any(0)
        self._groups = []
        for places, outsiders in words.groups:
            vying = [*(words.concepts[place] for place in places), *outsiders]
            among_them = np.pad(kinds[np.ix_(places, places)], (0, len(outsiders)))
            self._groups.append((np.array(places), sharing(knowledge, model, vying, among_them)))

    def classify(self, folder: Path, shard: Shard) -> Iterator[Classified]:
        runs = shard.starts[:-1] // min(MOST_OBJECTS, MOST_CELLS // len(self.names))
        for run in np.unique(runs):
            yield from self._classify(folder, shard.take(np.flatnonzero(runs == run)))

    def _classify(self, folder: Path, shard: Shard) -> Iterator[Classified]:
        """The prominent object speaks for a picture. If it is none of the words, the surest other one does."""
        sizes, prominent = shard.pictures["objects"], np.zeros(len(shard.boxes), bool)
        mains = shard.starts[:-1] + shard.pictures["prominent"]
        prominent[mains[sizes > 0]] = True
        table, totals = self._probabilities(shard, prominent)
        choices = self._choose(table, totals)
        chances = np.where(choices >= 0, table[np.arange(len(table)), choices], 0)

        places = zip(shard.starts[:-1].tolist(), shard.starts[1:].tolist(), mains.tolist(), strict=True)
        for name, (start, end, main), size in zip(shard.names, places, shard.pictures["size"].tolist(), strict=True):
            picture = str(folder / name)
            if not chances[start:end].any():
                yield Classified(picture, None, 1 - float(totals[start:end].max(initial=0)), None, tuple(size))
                continue
            speaker = main if chances[main] else start + int(chances[start:end].argmax())
            concept, box = self.names[choices[speaker]], tuple(shard.boxes[speaker].tolist())
            yield Classified(picture, concept, float(chances[speaker]), box, tuple(size))

    def _probabilities(self, shard: Shard, prominent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[objects, words], and [objects] that any of them holds."""
        sizes, under = shard.pictures["objects"], self.words.under
        table, totals = np.zeros((len(prominent), len(self.names))), np.zeros(len(prominent))
        if not len(prominent):
            return table, totals
        own: dict[int, np.ndarray] = {}
        points = self._model.embed(shard.features.astype(np.float32))
        for places, group in self._groups:
            chances = group.probabilities(points, sizes.repeat(sizes), prominent)[:, : len(places)]
            is_leaf = group.leaves[: len(places)]
            leaves, shares = places[is_leaf], chances[:, is_leaf]
            above = under[leaves].sum(0) > 1
            table[:, above] = np.maximum(table[:, above], shares @ under[np.ix_(leaves, above)])
            totals = np.maximum(totals, shares.sum(-1))
            own.update(zip(places.tolist(), chances.T, strict=True))
        own.update(zip(self.words.definitions, self._defined(shard), strict=True))
        for place, chances in own.items():  # a hypernym is never less likely than a kind of it
            table[:, under[place]] = np.maximum(table[:, under[place]], chances[:, None])
        return table.clip(max=1), np.maximum(totals, table.max(-1)).clip(max=1)

    def _defined(self, shard: Shard) -> Iterator[np.ndarray]:
        """[objects] for each defined word. They may speak of relations, so they run on whole scenes."""
        if not self.words.definitions:
            return
        seen = Seen.of([shard.scene(row, self._model.fingerprint) for row in range(len(shard))], self._model)
        pictures, places = spread(seen.sizes)
        for program in self.words.definitions.values():
            grounding = Grounding(self._knowledge, self._model)
            grounding.include(program)
            tape = repeat_tape(program, grounding.words(), seen.sizes)
            registers = backends.run(tape, World.given(*grounding.scores(tape, seen))).numpy(force=True)
            (members,) = registers_of(tape, [program])
            yield np.exp(registers[members[pictures] + places])

    def _choose(self, table: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """[objects]: the likeliest confident word that has no confident kind, or -1."""
        kinds, hypernyms = self._kinds
        bar = _bar(np.where(hypernyms, 0, table), totals) if self._threshold is None else self._threshold
        confident = (table >= bar) & (table > 0)
        confident[:, hypernyms] &= confident.astype(np.float32) @ kinds == 0
        choices = np.where(confident, table, 0).argmax(-1)
        if self._threshold is not None:
            return np.where(confident.any(-1), choices, -1)
        # Where it is torn between words that have no hypernym in common, the likeliest is better than none.
        choices = np.where(confident.any(-1), choices, np.where(hypernyms, 0, table).argmax(-1))
        return np.where(totals >= 0.5, choices, -1)


def _bar(table: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """[objects, 1]: below this, it is torn between words."""
    second = np.partition(np.pad(table, [(0, 0), (0, 1)]), -2)[:, -2]
    return np.asarray((LEAD * second).clip(LEAST * totals, ENOUGH * totals)[:, None])
