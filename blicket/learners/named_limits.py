"""For the learner that knows names: upper limits that the detector sets on a word's log odds.

Its classes were fitted to far more pictures than a name or a few examples were, so those do not overrule it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from blicket.learners.known import KnownWords
from blicket.learners.named_forms import EVIDENCE, EVIDENCE_SCALE, NamedCones, NamedForms
from blicket.ontology.embeddings import Embedding
from blicket.ontology.history import Origin
from blicket.perception.encoders.region_features import CLASSES, SUREST

# A taught kind is at even odds where its hypernym's log odds are `LEEWAY` below those of its examples, which count as
# `CLEAR` at most. From there it falls `STEEPNESS` times as fast. They were set on GQA's photographs.
CLEAR, LEEWAY, STEEPNESS = 1.5, 3.0, 2.0


def limit_by_categories(table: Tensor, points: Tensor, embeddings: Sequence[Embedding], known: KnownWords) -> None:
    """What is likely a couch is as unlikely an animal, although the cat on it makes that name fit its box."""
    odds = EVIDENCE_SCALE * points[:, -EVIDENCE:][:, 1:CLASSES] - SUREST
    best, classes = odds.max(-1)
    if not len(objects := (best > 0).nonzero()[:, 0]):
        return
    of_classes, of_words = known.categories
    own = objects.new_tensor([of_words.get(one.concept, 0) * (one.origin is Origin.BUNDLED) for one in embeddings])
    detected = objects.new_tensor([of_classes.get(number, 0) for number in range(1, CLASSES)])[classes[objects], None]
    is_excluded = (own > 0) & (detected > 0) & (own != detected)
    table[objects] = table[objects].minimum(torch.where(is_excluded, -best[objects, None], torch.inf))


def hypernym_limit(measure: NamedCones, points: Tensor, concept: int, known: KnownWords) -> Tensor:
    """[objects], for a taught word. One picture of a cat makes a broad word, and its dogs would all count as cats."""
    limit = points.new_full([len(points)], torch.inf)
    for weights, biases, level in known.cached(_hypernyms, measure, known, concept):
        limit = limit.minimum(STEEPNESS * ((points @ weights.T + biases).amax(-1) - level + LEEWAY))
    return limit


def _hypernyms(measure: NamedCones, known: KnownWords, concept: int) -> list[tuple[Tensor, Tensor, float]]:
    """Those that the detector bears on and that recognise all of the word's examples, which a toy cat may not be.

    Each has the weights and biases of its bundled forms, and its lowest log odds among the examples.
    """
    hypernyms: list[tuple[Tensor, Tensor, float]] = []
    if (examples := known.examples(concept)) is None:
        return hypernyms
    for word in sorted(known.graph.lineage(concept) - {concept}):
        if not (bundled := [one for one in known.embeddings_of(word) if one.origin is Origin.BUNDLED]):
            continue
        forms = known.vectors(bundled)
        level = float(measure.logit_table(examples, forms).amax(-1).min())
        if level > 0 and (NamedForms.unpack(forms).weights[:, 1:CLASSES] > 0).any():
            hypernyms.append((*measure.linear(forms), min(level, CLEAR)))
    return hypernyms
