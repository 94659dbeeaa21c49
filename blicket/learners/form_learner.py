"""The learner of stored models whose `learner` setting is "forms". A word is some cones, and yields to its rivals."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, normalize, softplus

from blicket.common.lazy import lazy_imports
from blicket.learners.cones import GAIN, THRESHOLD, Cones, Forms, agreement, log_shots
from blicket.learners.known import KnownWords
from blicket.learners.learner import LOGIT_SCALE, BaseLearner, UpperBound
from blicket.learners.rivals import COHORT, COUNTER_EXAMPLE, WORD, FormTable, RivalCosines, Rivals
from blicket.learners.views import ViewSpace, cosines, unit
from blicket.ontology.embeddings import Embedding
from blicket.ontology.history import Origin

with lazy_imports(__name__):
    import networkx as nx

HIDDEN = 32
MOST_FORMS = 16
COVERED = 0.5  # an example that has this weight in a form needs no form of its own
APART = 2.2  # times the distance from a seed to its nearest example, beyond which the others stay out
COPY = 0.05  # 1 - cosine, within which two examples are one picture
FOCUS = 10.0  # of the attention to the cohort, for each unit of cosine
FLOOR = -9.0  # rivals lower no log odds past this, so a word that plainly does not hold needs none
COSINES_AT_ONCE = 2**21  # of objects with the table's rows
# For `choose`, set on CUB's validation species.
BY_COSINE, BY_MEASURE = 30.0, 0.5  # the weights of a word's nearest prototype and of its measure's log odds
PRIOR_POWER = 0.5  # among n words, each one's odds are multiplied by n to this power
SCATTER = 1.0  # the variance of a word's objects, in units of their true mean's squared length


class Relatives(NamedTuple):
    """A summary of a word's graph. Each part is 0 where the graph has no such relatives."""

    hypernym: Tensor
    """[episodes, dim]"""
    siblings: Tensor
    """[episodes, dim]"""
    agreement: Tensor
    """[episodes, views]: of a sibling's objects. It tells that colours are about colour."""

    @staticmethod
    def of(means: Tensor, counts: Tensor, edges: Tensor, views: Tensor) -> Relatives:
        """`edges` [episodes, 2, relatives] marks the hypernyms and the siblings among `means` [relatives, dim]."""
        hypernym, siblings = (_shares(edges.float()) @ unit(means, views)).unbind(1)
        return Relatives(hypernym, siblings, _shares(edges[:, 1] * log_shots(counts)) @ agreement(means, counts, views))


class Opponents(NamedTuple):
    """What a word yields to: some rows of the table of all forms, then its counter-examples."""

    rows: Tensor
    counter_examples: Tensor
    counts: Tensor
    kinds: Tensor


class WordRows:
    """Some rows for each of several words, end to end."""

    def __init__(self, parts: Sequence[Tensor]) -> None:
        self.rows, self._count = torch.cat([*parts]), len(parts)
        self._words = self.rows.new_tensor([word for word, part in enumerate(parts) for _ in part], dtype=torch.long)

    def best(self, table: Tensor) -> Tensor:
        """[objects, rows] to each word's highest [objects, words]."""
        best = table.new_full((len(table), self._count), -math.inf)
        return best.scatter_reduce_(1, self._words.expand(len(table), -1), table, "amax")


class FormLearner(BaseLearner):
    """Each example gathers those that are like it into a form, and a network decides how far that form reaches.

    The network sees only cosines, never coordinates. So it has few weights, and carries over to new concepts.
    """

    name, measure_names = "forms", ("cone",)
    measure: Cones
    views: Tensor
    cohort: Tensor
    """[concepts, dim]: the base concepts, by which it tells how crowded a form's surroundings are."""
    unlike: Tensor
    """The cosine below which two examples are of two forms."""

    def __init__(self, views: Tensor, cohort: Tensor, unlike: Tensor, cohort_names: Sequence[str] = ()) -> None:
        """`cohort_names` are the bundled words that any taught noun yields to."""
        super().__init__(Cones(views), len(views))
        self._cohort_names, self._table = tuple(cohort_names), FormTable()
        self.register_buffer("views", views)
        self.register_buffer("cohort", cohort)
        self.register_buffer("unlike", unlike)
        count = views.shape[1]
        output = nn.Linear(HIDDEN, count + 4)
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        self.network = nn.Sequential(nn.Linear(2 + 7 * count, HIDDEN), nn.Tanh(), output)
        self.rivals = Rivals()

    @classmethod
    def for_weights(cls, settings: Mapping[str, Any], weights: Mapping[str, Tensor]) -> tuple[nn.Module, Self]:
        views = weights["projection.views"]
        learner = cls(views, weights["learner.cohort"], weights["learner.unlike"], settings["cohort"])
        return ViewSpace(len(weights["projection.mean"]), *views.shape), learner

    # ---- Learning

    @torch.no_grad()
    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        neighbours, views = graph[graph.graph["concept"]], self.views
        rows = np.array([graph.nodes[node]["embedding"] for node in neighbours], np.float32)
        forms = Forms.unpack(examples.new_tensor(rows).reshape(-1, sum(views.shape) + 2), views)
        edges = [[edge["type"] == kind for edge in neighbours.values()] for kind in ("hypernym", "same_kind")]
        relatives = Relatives.of(forms.means, forms.counts, examples.new_tensor([edges]), views)

        present, known = examples.new_ones(1, len(examples)), examples.new_ones(1, len(self.cohort))
        # The most typical example seeds the first form, and the one that is least covered seeds the next.
        seed, weights = int((examples @ examples.mean(0)).argmax()), examples.new_zeros(0, len(examples))
        while len(weights) < MOST_FORMS:
            gathered = self._gather(examples[None, [seed]], examples[None], present, relatives)
            weights = torch.cat([weights, gathered[0]])
            weights[-1, seed] = 1
            least, place = weights.amax(0).min(0)
            if least >= COVERED:
                break
            seed = int(place)
        return self._shape(weights[None], examples[None], present, relatives, known).pack()[0]

    def _gather(self, seeds: Tensor, examples: Tensor, present: Tensor, relatives: Relatives) -> Tensor:
        """[episodes, seeds, shots]: each example's weight in each seed's form.

        It stays out if it is less like the seed than members of one class mostly are, or far less than another is.
        """
        view_weights = _shares(relatives.agreement.clamp(min=0) + 0.02)
        alike = (cosines(seeds, examples, self.views) * view_weights[:, None, None]).sum(-1)
        distances = (1 - alike).clamp(min=COPY)
        nearest = distances.masked_fill((present[:, None] == 0) | (distances <= COPY), 2).amin(-1, keepdim=True)
        return (
            (30 * (alike - self.unlike)).sigmoid()
            * (10 * (APART * nearest / distances).log()).sigmoid()
            * present[:, None]
        )

    def _shape(self, weights: Tensor, examples: Tensor, present: Tensor, relatives: Relatives, known: Tensor) -> Forms:
        views, counts = self.views, weights.sum(-1).clamp(min=1e-3)
        means = weights @ examples / counts[..., None]
        directions = unit(means, views)
        crowd = cosines(directions, self.cohort, views)
        attention = (FOCUS * crowd.mean(-1)).masked_fill(known[:, None] == 0, -1e4).softmax(-1)
        summaries = [part[:, None].expand_as(means) for part in relatives[:2]] + [attention @ self.cohort]
        evidence = [
            log_shots(counts)[..., None],
            (counts / present.sum(-1, keepdim=True).clamp(min=1))[..., None],
            2 * agreement(means, counts.clamp(min=1), views),
            4 * relatives.agreement[:, None].expand(-1, counts.shape[1], -1),
            *(2 * (directions * summary) @ views for summary in summaries),
            *(summary.square() @ views for summary in summaries[1:]),
        ]
        gains, bias, pulls = self.network(torch.cat(evidence, -1)).split([views.shape[1], 1, 3], -1)
        moved = directions + sum(pull * summary for pull, summary in zip(pulls.split(1, -1), summaries, strict=True))
        gains = GAIN / views.shape[1] * softplus(2 * gains + 0.5) + 1e-3
        lengths = (means.square() @ views + 1e-12).sqrt() @ views.T
        return Forms(unit(moved, views) * lengths, gains, 4 * bias[..., 0] - THRESHOLD * gains.sum(-1), counts)

    # ---- Scoring

    def compete(
        self, table: Tensor, points: Tensor, embeddings: Sequence[Embedding], vectors: Tensor, known: KnownWords
    ) -> Tensor:
        """Only the objects and words that are above `FLOOR` go through the network for rivals."""
        words: dict[tuple[int, Origin], list[int]] = defaultdict(list)
        for place in (table > FLOOR).any(0).nonzero()[:, 0].tolist():
            concept, origin, _ = embeddings[place]
            if len(known.cached(self._opponents, known, concept, origin).kinds):
                words[concept, origin].append(place)
        if words:
            contested = (table[:, [place for places in words.values() for place in places]] > FLOOR).any(1)
            for objects in contested.nonzero()[:, 0].split(max(64, COSINES_AT_ONCE // len(known.embeddings))):
                table[objects] = self._yield_to_rivals(table[objects], points[objects], vectors, words, known)
        return table

    def upper_bound(self, embeddings: Sequence[Embedding], known: KnownWords) -> UpperBound:
        return super().upper_bound(embeddings, known)._replace(linear=self.measure.linear(known.vectors(embeddings)))

    def choose(self, logits: Tensor, points: Tensor, words: Sequence[int], known: KnownWords) -> Tensor:
        """A word must hold, and fit best of those that do. One word alone keeps its probability.

        The more words there are, the likelier it is that a picture shows one of them. `logits` cannot tell which fits
        best, since taught words yield to bundled ones but not the other way round.
        """
        holds = logsigmoid(logits + PRIOR_POWER * math.log(len(words)))
        prototypes, vectors = known.cached(self._prototypes, known, tuple(words))
        nearest = prototypes.best(points @ prototypes.rows.T)
        measured = vectors.best(self.measure.logit_table(points, vectors.rows))
        return holds.exp() * (holds + BY_COSINE * nearest + BY_MEASURE * measured).softmax(-1)

    def _prototypes(self, known: KnownWords, words: Sequence[int]) -> tuple[WordRows, WordRows]:
        """The directions of each word's forms and of its examples' mean, and its embeddings.

        The views are weighted as the words' forms weigh them on average, so that colours are told apart by colour.
        """
        views, vectors = self.views, [known.vectors(known.embeddings_of(word)) for word in words]
        gains, prototypes = Forms.unpack(torch.cat(vectors), views).gains.sum(0), []
        for word, own in zip(words, vectors, strict=True):
            forms, examples = Forms.unpack(own, views), known.examples(word)
            means = forms.means if examples is None else torch.cat([forms.means, examples.mean(0, keepdim=True)])
            # The mean of few examples is noisy, which lowers its cosines and would favour the words that have many.
            correction = (1 + SCATTER / forms.counts.sum()).sqrt()
            prototypes.append(unit(means, views) * correction * (views @ gains / gains.sum()))
        return WordRows(prototypes), WordRows(vectors)

    def _yield_to_rivals(
        self,
        table: Tensor,
        points: Tensor,
        vectors: Tensor,
        words: Mapping[tuple[int, Origin], list[int]],
        known: KnownWords,
    ) -> Tensor:
        """Lowers `table` [objects, vectors] in each word's columns, for the objects that it may hold of."""
        views, wanted = self.views, [place for places in words.values() for place in places]
        # The objects and the words' own forms are compared with the table together, so that it is read once.
        both = torch.cat([points, unit(Forms.unpack(vectors[wanted], views).means, views)])
        to_table, end = cosines(both, known.cached(self._forms, known).directions, views), len(points)
        for word, places in words.items():
            forms, opponents = Forms.unpack(vectors[None, places], views), known.cached(self._opponents, known, *word)
            objects = (table[:, places] > FLOOR).any(1).nonzero()[:, 0]
            start, end = end, end + len(places)
            own = torch.cat([objects, torch.arange(start, end, device=objects.device)])
            to_all = to_table.index_select(0, own).index_select(1, opponents.rows)
            if len(opponents.counter_examples):
                to_all = torch.cat([to_all, cosines(both[own], opponents.counter_examples, views)], 1)
            to_objects, to_forms = to_all[None].split([len(objects), len(places)], 1)
            rivals = RivalCosines(to_objects, to_forms.transpose(1, 2), opponents.counts[None], opponents.kinds)
            lowered = self.rivals(forms, forms.cosines(points[objects][None], views), rivals)[0]
            cells = objects[:, None], objects.new_tensor(places)
            table[cells] = table[cells].minimum(lowered.clamp(min=FLOOR))
        return table

    def _opponents(self, known: KnownWords, concept: int, origin: Origin) -> Opponents:
        table, (words, cohort) = known.cached(self._forms, known), self._rival_words(known, concept, origin)
        is_word = np.isin(table.concepts, [*words])
        if origin is Origin.BUNDLED:  # it was trained among the other bundled words, so only taught ones bear on it
            is_word &= table.taught
        rows = np.flatnonzero(is_word | np.isin(table.concepts, [*cohort]))
        if (denied := known.counter_examples(concept)) is None:
            denied = table.directions[:0]
        kinds = np.append(np.where(is_word[rows], WORD, COHORT), np.full(len(denied), COUNTER_EXAMPLE))
        places, counts = torch.from_numpy(rows).to(denied.device), denied.new_ones(len(denied))
        return Opponents(places, denied, torch.cat([table.counts[places], counts]), places.new_tensor(kinds))

    def _rival_words(self, known: KnownWords, concept: int, origin: Origin) -> tuple[set[int], set[int]]:
        """Those that it yields to as words, and as members of the cohort."""
        graph, taught = known.graph, known.cached(self._taught, known)
        if origin is Origin.BUNDLED:
            return graph.siblings(concept) if taught else set(), set()
        if concept in graph.properties:
            return graph.rivals(concept, taught), set()
        cohort = known.cached(known.bundled, self._cohort_names)
        return graph.rivals(concept, taught), cohort - graph.companions(concept)

    def _taught(self, known: KnownWords) -> set[int]:
        """As `known.taught`, but without a loop over all embeddings."""
        table = known.cached(self._forms, known)
        return set(table.concepts[table.taught].tolist())

    def _forms(self, known: KnownWords) -> FormTable:
        return self._table.refresh(known.embeddings, self.views)

    # ---- Comparing

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """The lift of two cones grows with their cosine, and one entails another by the log odds at its mean.

        Further channels tell whether the two weigh the same views, and on how many objects each rests.
        """
        views, table = self.views, self.measure.logit_table
        ones, others = Forms.unpack(first, views), Forms.unpack(second, views)
        weights = ones.gains[:, None] * others.gains
        channels = (
            (others.cosines(unit(ones.means, views), views) * weights).sum(-1) / weights.sum(-1),
            table(ones.means, second).asinh() / LOGIT_SCALE,
            table(others.means, first).T.asinh() / LOGIT_SCALE,
            normalize(ones.gains, dim=-1) @ normalize(others.gains, dim=-1).T,
            log_shots(ones.counts)[:, None] / 2,
            log_shots(others.counts) / 2,
        )
        return torch.stack(torch.broadcast_tensors(*channels), -1)


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-6)
