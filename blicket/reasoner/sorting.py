"""Sorting a folder's pictures among words, and choosing which pictures to label."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from blicket.collection.classification import Classification
from blicket.collection.found import Found
from blicket.collection.reports import Progress
from blicket.common.saving import as_path
from blicket.errors import BlicketError
from blicket.grammar.vocabulary import Role
from blicket.reasoner.searches import Searches

if TYPE_CHECKING:
    from blicket.collection.labels import Labels
    from blicket.collection.store import Index

AT_ONCE = 4096  # pictures


class Sorting(Searches):
    def classify(
        self,
        folder: str | os.PathLike[str],
        among: str | Iterable[str] = "taught",
        *,
        threshold: float | None = None,
        labels: Labels | None = None,
        progress: Progress | None = None,
    ) -> Classification:
        """Give each picture in a folder its most specific confident concept, or None for "none of these".

        `among` is one or more words, each with its kinds or values, or "taught" for your own. No concept is given whose
        probability is below `threshold`. `labels` add a `score`: a CSV file, a mapping from pictures, or "folders".
        """
        from blicket.collection.candidates import candidates
        from blicket.collection.classifying import Classifier
        from blicket.collection.indexing import seen_folder
        from blicket.collection.labels import read_labels, scored
        from blicket.reasoning.grounding import Grounding

        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise BlicketError(f"The threshold is a probability from 0 to 1, such as 0.9, and not {threshold!r}.")
        names = [*among] if isinstance(among, Iterable) and not isinstance(among, str) else [among]
        folder, knowledge = Path(os.path.realpath(as_path(folder))), self._knowledge
        truths = None if labels is None else read_labels(labels, folder)
        seeing = seen_folder(self._store, folder, self._eyes(), progress)
        with self._one_model(), knowledge.transaction():  # so that a wrong name is told before the wait
            candidates(knowledge, Grounding(knowledge, self._model), names)
        with self._one_model(), seeing as (index, report), knowledge.transaction():
            classifier = Classifier(knowledge, self._model, names, threshold)
            rows = [row for shard in index.chunks(AT_ONCE) for row in classifier.classify(folder, shard)]
            rows.sort(key=attrgetter("picture"))
            concepts = sorted(map(knowledge.name, classifier.words.chosen), key=str.casefold)
            result = Classification(str(folder), tuple(rows), tuple(concepts), report.broken)
            return result if truths is None else scored(result, truths, knowledge, classifier.words)

    def uncertain(self, name: str, *, limit: int = 20) -> list[Found]:
        """The indexed pictures whose labels would teach a word the most: doubtful, unlike each other, and untaught."""
        from blicket.collection.candidates import concept_named
        from blicket.collection.presence import present
        from blicket.collection.uncertainty import most_instructive

        if not isinstance(limit, Integral) or limit < 1:
            raise BlicketError(f"The limit is a whole number from 1 up, and not {limit!r}.")

        def ranked(indexes: Sequence[Index], limit: int) -> list[Found]:
            shards = ((index.folder, shard) for index in indexes for shard in index.chunks())
            with self._knowledge.transaction():
                concept = concept_named(self._knowledge, name, Role.CONCEPT)
                return most_instructive(self._knowledge, self._model, concept, shards, limit)

        with self._one_model():
            return present(self._store.searchable(), limit, ranked)
