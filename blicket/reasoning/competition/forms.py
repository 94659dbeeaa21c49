"""For the default models of photographs: a word yields to its rivals and its counter-examples, by a learned rule."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.learners.forms import Forms
from blicket.learners.rivals import COHORT, COUNTER_EXAMPLE, WORD, Field
from blicket.learners.views import cosines, unit
from blicket.models.kinds import FormModel
from blicket.models.table import Table
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import Embedding, KnowledgeBase
from blicket.reasoning.competition.base import Competition, Unopposed, stacked

FLOOR = -9.0  # rivals lower no log odds past this, so a word that plainly does not hold needs none
COSINES_AT_ONCE = 2**21  # of objects with the table's rows


class Opponents(NamedTuple):
    """A word's rows of the table, then its counter-examples."""

    rows: Tensor
    denied: Tensor
    counts: Tensor
    kinds: Tensor


class FormRivalry(Competition[FormModel]):
    def __init__(self, knowledge: KnowledgeBase, model: FormModel, neighbourhoods: Neighbourhoods) -> None:
        super().__init__(knowledge, model, neighbourhoods)
        self._opponents = cache(self._find_opponents)

    def logits(self, points: Tensor, embeddings: Sequence[Embedding]) -> Tensor:
        rows, views = stacked(embeddings, points), self._model.views
        table, words = Forms.unpack(rows, views).logits(points, views), defaultdict(list)
        for place in (table > FLOOR).any(0).nonzero()[:, 0].tolist():
            if len(self._opponents(*embeddings[place][:2]).kinds):
                words[embeddings[place][:2]].append(place)
        if words:
            contested = (table[:, [place for places in words.values() for place in places]] > FLOOR).any(1)
            for objects in contested.nonzero()[:, 0].split(max(64, COSINES_AT_ONCE // len(self._table.concepts))):
                table[objects] = self._competed(table[objects], points[objects], rows, words)
        return table

    def unopposed(self, embeddings: Sequence[Embedding]) -> Unopposed:
        views = self._model.views
        forms = Forms.unpack(self._stacked(embeddings), views)
        return Unopposed(partial(forms.logits, views=views), (forms.weights(views), forms.biases))

    def _competed(
        self, table: Tensor, points: Tensor, rows: Tensor, words: dict[tuple[int, Origin], list[int]]
    ) -> Tensor:
        """Lowers `table` [objects, rows] at each word's places, among the objects that it may hold of."""
        views, wanted = self._model.views, [place for places in words.values() for place in places]
        both = torch.cat([points, unit(Forms.unpack(rows[wanted], views).means, views)])
        to_table, first = cosines(both, self._table.directions, views), len(points)  # so that it is read once
        for word, places in words.items():
            forms, opponents = Forms.unpack(rows[None, places], views), self._opponents(*word)
            objects = (table[:, places] > FLOOR).any(1).nonzero()[:, 0]
            own = torch.cat([objects, torch.arange(first, first := first + len(places), device=objects.device)])
            to_all = to_table.index_select(0, own).index_select(1, opponents.rows)
            if len(opponents.denied):
                to_all = torch.cat([to_all, cosines(both[own], opponents.denied, views)], 1)
            to_objects, to_forms = to_all[None].split([len(objects), len(places)], 1)
            field = Field(to_objects, to_forms.transpose(1, 2), opponents.counts[None], opponents.kinds)
            competed = self._model.rivals(forms, forms.cosines(points[objects][None], views), field)[0]
            cells = objects[:, None], objects.new_tensor(places)
            table[cells] = table[cells].minimum(competed.clamp(min=FLOOR))
        return table

    def _find_opponents(self, concept: int, origin: Origin) -> Opponents:
        table, (is_word, in_cohort) = self._table, self._rivals(concept, origin)
        rows = np.flatnonzero(is_word | in_cohort)
        if (denied := self._counter_examples(concept)) is None:
            denied = table.directions[:0]
        kinds = np.append(np.where(is_word[rows], WORD, COHORT), np.full(len(denied), COUNTER_EXAMPLE))
        places, counts = torch.from_numpy(rows).to(denied.device), denied.new_ones(len(denied))
        return Opponents(places, denied, torch.cat([table.counts[places], counts]), places.new_tensor(kinds))

    def _rivals(self, concept: int, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
        """The table's rows that it yields to as words, and as the cohort."""
        around, rows = self._neighbourhoods, self._table.concepts
        if origin is Origin.BUNDLED:  # it was trained among the other bundled words, so only taught ones bear on it
            siblings = around.siblings(concept) if self._taught else ()
            return self._table.taught & np.isin(rows, [*siblings]), np.zeros(len(rows), bool)
        cohort = () if concept in around.properties else self._cohort - around.companions(concept)
        return np.isin(rows, [*around.rivals(concept, self._taught)]), np.isin(rows, [*cohort])

    @cached_property
    def _table(self) -> Table:
        return self._model.table.of(self._knowledge.all_embeddings())

    @cached_property
    def _taught(self) -> set[int]:
        return set(self._table.concepts[self._table.taught].tolist())

    @cached_property
    def _cohort(self) -> set[int]:
        return self._knowledge.pretrained(self._model.cohort)
