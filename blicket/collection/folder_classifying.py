"""Classifying a folder: bring its index up to date, name each picture, and score the names against any labels."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

from blicket.collection.classification import Classification, Classified
from blicket.collection.classifying import Classifier, candidates
from blicket.collection.freshness import only_fresh
from blicket.collection.indexing import current_index
from blicket.collection.labels import Labels, read_labels, scored
from blicket.collection.reports import Progress
from blicket.collection.store import Store
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.state import State

AT_ONCE = 4096  # pictures


def classify(
    state: State,
    store: Store,
    folder: Path,
    names: Sequence[str],
    threshold: float | None,
    labels: Labels | None,
    progress: Progress | None,
) -> Classification:
    knowledge = state.knowledge
    truths = None if labels is None else read_labels(labels, folder)
    with state.same_model(), knowledge.transaction():  # a wrong name is reported before the pictures are encoded
        words = candidates(knowledge, state.model(), Grounding(knowledge, state.model()), names)
        whole_pictures = state.model().has_regions and words.are_nouns
    updated = current_index(state, store, folder, progress, whole_pictures)
    with state.same_model(), updated as (index, broken), knowledge.transaction():
        classifier = Classifier(knowledge, state.model(), names, threshold)
        rows: list[Classified] = []
        for shard in only_fresh(index).chunks(AT_ONCE):  # an index keeps what is out of reach
            knowledge.database.give_way()
            rows += classifier.classify(folder, shard)
        rows.sort(key=attrgetter("picture"))
        concepts = sorted(map(knowledge.name, classifier.words.chosen), key=str.casefold)
        result = Classification(str(folder), tuple(rows), tuple(concepts), broken)
        return result if truths is None else scored(result, truths, knowledge, classifier.words)
