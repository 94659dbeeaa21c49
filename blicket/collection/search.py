"""Ranking indexed pictures. They are run in the order of their bounds, until no other can be among the best.

One pass over all points bounds each word's score before competition, which can only lower it. Those bounds bound each
picture's answer: at first with every region and every relation, then without the spare regions that no word can claim,
and then with the likely pairs scored. The result is that of running every picture, except that two within 0.001 of
each other may change places where rules read a relation. An exact count runs most pictures that have any such object.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.collection.bounds import Bounds, Relate
from blicket.collection.index import Index
from blicket.collection.query import Query, Run
from blicket.collection.reports import Found
from blicket.collection.scanning import SLACK, restore, scan
from blicket.collection.shards import MAPPED, PICTURE
from blicket.collection.store import Store
from blicket.engine.segments import row_argmax, spread
from blicket.grammar.operations import Logic
from blicket.grammar.programs import Program, steps
from blicket.models.model import Model
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.relation_scores import Seen
from blicket.reasoning.spare_regions import VAGUE, least_claim


class Searched:
    """What `find` looks through. Removed pictures keep their numbers, and are not `live`."""

    def __init__(self, store: Store, indexes: Sequence[Index], has_regions: bool) -> None:
        heads, parts = store.heads(), [(index, part) for index in indexes for part in index.parts]
        for index in indexes:
            index.verify(*(["points"] if all(part.heads == heads for part in index.parts) else MAPPED))
        self.shards = [part.shard if part.heads == heads else part.shard.projected(store.embed) for _, part in parts]
        if not has_regions:  # a user's own learner has taken the place of the model's
            self.shards = [
                shard.only(np.zeros(len(shard.boxes), bool)) if shard.pictures["spare"].any() else shard
                for shard in self.shards
            ]
        self.turn = store.turns.taken
        self._folders = [index.folder for index, _ in parts]
        self._first_pictures = np.cumsum([0, *map(len, self.shards)])
        self.first_objects = np.cumsum([0, *(len(shard.boxes) for shard in self.shards)])
        columns = [np.empty(0, PICTURE), *(shard.pictures for shard in self.shards)]
        self.sizes, self._spare, self._frames, self._prominent = (
            np.concatenate([column[name] for column in columns], dtype=np.int64)
            for name in ("objects", "spare", "size", "prominent")
        )
        self.starts = np.append(0, self.sizes.cumsum())
        self.live = np.concatenate([np.empty(0, bool), *(part.live for _, part in parts)])

    def path(self, picture: int) -> str:
        shard, row = self._place(picture)
        return str(self._folders[shard] / self.shards[shard].names[row])

    def boxes(self, picture: int) -> np.ndarray:
        number, row = self._place(picture)
        shard = self.shards[number]
        return shard.boxes[shard.starts[row] : shard.starts[row + 1]]

    def objects(self, pictures: np.ndarray) -> np.ndarray:
        rows, places = spread(self.sizes[pictures])
        return np.asarray(self.starts[pictures][rows] + places)

    def are_spare(self, pictures: np.ndarray) -> np.ndarray:
        """[their objects]"""
        rows, places = spread(self.sizes[pictures])
        return np.asarray(places >= (self.sizes - self._spare)[pictures][rows])

    def seen(self, pictures: np.ndarray, device: torch.device, kept: np.ndarray | None = None) -> Seen:
        """`pictures` ascend. With `kept`, a mask over their objects, it is as if they had no others."""
        rows, places = (column if kept is None else column[kept] for column in spread(self.sizes[pictures]))
        owners = pictures[rows]
        objects = self.starts[owners] + places
        points = np.empty((len(objects), self.shards[0].points.shape[1]), np.float32)
        boxes = np.empty((len(objects), 4), np.float32)
        for number, (start, end) in enumerate(pairwise(objects.searchsorted(self.first_objects).tolist())):
            if start < end:
                shard, own = self.shards[number], objects[start:end] - self.first_objects[number]
                boxes[start:end] = shard.boxes.take(own, 0)
                restore(shard.points, shard.scales, own, points[start:end])
        return Seen(
            np.bincount(rows, minlength=len(pictures)),
            torch.from_numpy(points).to(device),
            boxes,
            self._frames[owners].astype(np.float32),
            np.flatnonzero(places == self._prominent[owners]),
        )

    def _place(self, picture: int) -> tuple[int, int]:
        shard = int(self._first_pictures.searchsorted(picture, "right")) - 1
        return shard, picture - int(self._first_pictures[shard])


FIRST_BATCH, LARGEST_BATCH = 2**12, 2**14  # objects, where 16 pairs count as one more
SIFTED = 4  # times as many pictures are first bounded closely as are first run
DECIMALS = 4  # of log odds. Pictures that agree so far go by their paths.


class Search:
    """One query. All of its pictures are ranked by the words as they are at one moment."""

    def __init__(self, knowledge: KnowledgeBase, model: Model, searched: Searched, question: Program) -> None:
        self._knowledge, self._model, self._searched = knowledge, model, searched
        for shard in searched.shards:
            model.check_dim(shard.features.shape[1])
        self._query = Query.of(question)
        self._odds, self._floor = np.full(len(searched.sizes), -np.inf), -np.inf
        self._fits = np.zeros(searched.starts[-1], np.float32)
        self._shortfalls = np.zeros(searched.starts[-1], np.float32)
        """How far a spare region is at least from being claimed, in log odds."""
        self._approximations: dict[int, str] = {}

    @torch.no_grad()
    def best(self, limit: int | None, confidence: float = 1.0, threshold: float = 0) -> list[Found]:
        """Of those that are less likely than `threshold`, it may give only the best."""
        pictures = np.flatnonzero(self._searched.live)
        self._floor = float(torch.tensor(min(threshold / confidence, 1), dtype=torch.float64).logit()) - 10**-DECIMALS
        limit = limit or len(pictures)
        with torch.autocast(self._model.device.type, enabled=False), self._knowledge.transaction():
            self._ground()
            if limit >= len(pictures) and not threshold:
                for batch in self._batches(pictures, LARGEST_BATCH, LARGEST_BATCH):
                    with self._searched.turn():
                        self._run(batch)
            else:
                self._run_best(pictures, limit)
                pictures = pictures[self._odds[pictures] >= self._threshold(limit)]
        paths = map(self._searched.path, pictures.tolist())
        ranked = sorted(zip((-self._odds[pictures]).tolist(), paths, pictures.tolist(), strict=True))[:limit]
        chances = confidence * torch.tensor([-odds for odds, _, _ in ranked], dtype=torch.float64).sigmoid()
        return [
            Found(path, chance, *self._boxes(picture), self._approximations.get(picture))
            for (_, path, picture), chance in zip(ranked, chances.tolist(), strict=True)
        ]

    def _ground(self) -> None:
        self._grounding = grounding = Grounding(
            self._knowledge, self._model, self._knowledge.shared(self._model.known_words)
        )
        grounding.include(self._query.program)
        names = dict.fromkeys(step.concept for step in steps(self._query.truths[0]) if step.concept)
        self._words = {name: grounding.upper_bound(name) for name in names if not grounding.is_computed(name)}
        self._computed = [*filter(grounding.is_computed, names)]
        claiming = grounding.claiming(self._query.program) if self._model.has_regions else []
        self._claiming = claiming if {*claiming} <= {*self._words} else []
        self._priors = grounding.priors(self._searched.sizes)

    def _run_best(self, pictures: np.ndarray, limit: int) -> None:
        """Run every picture that can be among the best `limit`."""
        with self._searched.turn():
            word_bounds = scan(self._searched.shards, [*self._words.values()], self._model.device)
        bounds = np.full(len(self._odds), -np.inf)
        for batch in self._batches(pictures, 16 * LARGEST_BATCH, 16 * LARGEST_BATCH):
            with self._searched.turn():
                bounds[batch] = self._bounds(batch, word_bounds)
        has_relation = any(step.traits.logic is Logic.RELATED_TO_ANY for step in steps(self._query.truths[0]))
        waiting = pictures[:0]
        for group in self._contenders(pictures, bounds, limit, SIFTED * FIRST_BATCH, SIFTED * LARGEST_BATCH):
            with self._searched.turn():
                self._score_best_regions(group, word_bounds)
                bounds[group] = self._bounds(group, word_bounds)
            group = group[bounds[group] >= self._threshold(limit)]
            for batch in self._batches(group, LARGEST_BATCH, LARGEST_BATCH) if has_relation else ():
                with self._searched.turn():
                    bounds[batch] = self._bounds(batch, word_bounds, partial(self._relate, batch))
            # The most promising raise the threshold. The others wait, since it may yet pass them.
            waiting = np.append(waiting, group)
            promising, waiting = np.split(waiting[np.argsort(-bounds[waiting])], [limit])
            self._run_contenders(promising, bounds, limit)
        self._run_contenders(waiting, bounds, limit)

    def _run_contenders(self, pictures: np.ndarray, bounds: np.ndarray, limit: int) -> None:
        for batch in self._contenders(pictures, bounds, limit, FIRST_BATCH, LARGEST_BATCH):
            with self._searched.turn():
                self._run(batch, self._threshold(limit))

    def _score_best_regions(self, pictures: np.ndarray, word_bounds: np.ndarray) -> None:
        """Score each word's likeliest region in each picture, which tells that most spare regions cannot be claimed."""
        objects = self._searched.objects(pictures := pictures[self._searched.sizes[pictures] > 0])
        if not (self._claiming and len(objects)):
            return
        sizes, shortfalls = self._searched.sizes[pictures], []
        rows, places = map(torch.from_numpy, spread(sizes))
        for name in self._claiming:
            own, is_best = word_bounds[[*self._words].index(name)], np.zeros(len(objects), bool)
            best = row_argmax(torch.from_numpy(own[objects]), rows, places, len(pictures)).numpy()
            is_best[sizes.cumsum() - sizes + best] = True
            seen = self._searched.seen(pictures, self._model.device, is_best)
            logits = self._grounding.logits(seen.points, [name])[:, 0].numpy(force=True)
            own[objects[is_best]] = logits + SLACK
            shortfalls.append(least_claim(logits, seen.is_whole).repeat(sizes) - own[objects])
        self._shortfalls[objects] = np.min(shortfalls, 0) * self._searched.are_spare(pictures)

    def _contenders(
        self, pictures: np.ndarray, bounds: np.ndarray, limit: int, first: int, largest: int
    ) -> Iterator[np.ndarray]:
        """Batches of those that can still be among the best when their turn comes, the highest bounds first."""
        order = pictures[np.argsort(-bounds[pictures])]
        for batch in self._batches(order, first, largest):
            if not len(batch := batch[bounds[batch] >= self._threshold(limit)]):
                return
            yield batch

    def _threshold(self, limit: int) -> float:
        known = self._odds[self._odds > -np.inf]
        last = float(np.partition(known, -limit)[-limit]) if len(known) >= limit else -np.inf
        return max(last, min(self._floor, known.max(initial=-np.inf)))

    def _batches(self, pictures: np.ndarray, first: int, largest: int) -> Iterator[np.ndarray]:
        """Each is twice as much work as the one before, and ascends."""
        sizes = self._searched.sizes[pictures]
        work, start, room = np.append(0, (1 + sizes + sizes**2 // 16).cumsum()), 0, first
        while start < len(pictures):
            end = max(start + 1, int(work.searchsorted(work[start] + room, "right")) - 1)
            self._knowledge.database.give_way()
            yield np.sort(pictures[start:end])
            start, room = end, min(2 * room, largest)

    def _bounds(self, pictures: np.ndarray, word_bounds: np.ndarray, relate: Relate | None = None) -> np.ndarray:
        objects, owners = self._searched.objects(pictures), spread(self._searched.sizes[pictures])[0]
        may_be_kept = self._shortfalls[objects] <= 0
        sizes = np.bincount(owners[may_be_kept], minlength=len(pictures))
        logits = word_bounds.take(objects[may_be_kept], 1) + self._priors[pictures].repeat(sizes)
        concepts = dict(zip(self._words, logsigmoid(torch.from_numpy(logits)), strict=True))
        concepts |= dict.fromkeys(self._computed, torch.zeros(int(sizes.sum())))  # a function may hold of any object
        return Bounds(sizes, concepts, relate).truth(self._query.truths[0]).numpy()

    def _relate(self, pictures: np.ndarray, relation: str, anchors: np.ndarray, others: np.ndarray) -> Tensor:
        """Reads only the objects that are in a pair."""
        shortfalls = self._shortfalls[self._searched.objects(pictures)]
        places, kept = np.flatnonzero(shortfalls <= 0), np.zeros(len(shortfalls), bool)
        anchors, others = places[anchors], places[others]
        kept[anchors] = kept[others] = True
        seen, numbers = self._searched.seen(pictures, self._model.device, kept), kept.cumsum() - 1
        return self._grounding.related(relation, seen, numbers[anchors], numbers[others]).cpu()

    def _run(self, pictures: np.ndarray, least: float = -np.inf) -> None:
        """A picture whose log odds are below `least` is no contender, so its figure need not be exact."""
        objects, program = self._searched.objects(pictures), self._query.program
        kept = self._shortfalls[objects] <= VAGUE  # so far behind, a part can still take the whole picture's place
        seen = self._searched.seen(pictures, self._model.device, kept)
        if self._model.has_regions and not (is_claimed := self._grounding.kept(program, seen)).all():
            kept[kept.copy()] = is_claimed
            seen = self._searched.seen(pictures, self._model.device, kept)
        objects = objects[kept]
        run = Run(program, self._grounding, seen)
        self._odds[pictures] = np.min([run.log_odds(truth, least) for truth in self._query.truths], 0).round(DECIMALS)
        self._fits[objects] = np.max([np.zeros(len(objects)), *map(run.members, self._query.shown)], 0)
        self._approximations.update((int(pictures[row]), reason) for row, reason in run.approximations.items())

    def _boxes(self, picture: int) -> tuple[tuple[tuple[float, ...], ...], tuple[float, ...]]:
        """Those that more likely fit than not, or else the likeliest."""
        fits = self._fits[slice(*self._searched.starts[picture : picture + 2])].tolist() if self._query.shown else []
        order = sorted(range(len(fits)), key=lambda place: -fits[place])
        order = [place for place in order if fits[place] >= 0.5] or order[:1]
        return tuple(map(tuple, self._searched.boxes(picture)[order].tolist())), tuple(fits[place] for place in order)
