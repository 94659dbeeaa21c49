"""The recipes of `birds` and `photos`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from blicket.datasets.corpus import Corpus, Region
from blicket.datasets.cub import read_cub
from blicket.datasets.gqa import read_gqa
from blicket.experiments.display import status
from blicket.experiments.features import cached_features
from blicket.experiments.relations import learn_relations
from blicket.grammar.names import plurals, singulars
from blicket.learners.episodes import tasks
from blicket.learners.meta_training import accuracy, cross_fitted_tasks, meta_train
from blicket.learners.pretraining import pretrain
from blicket.learners.projection import Projection, fit_projection
from blicket.learners.samples import CLUTTER, Fact, Samples
from blicket.models.folder import ModelFolder
from blicket.models.kinds import PhotoModel
from blicket.models.model import pack_heads
from blicket.ontology.knowledge import Relation
from blicket.perception.detectors.choice import SETTINGS

MIN_PICTURES = 3  # for a concept to be an episode's subject, or a starter word beyond the split
VALIDATION_ROUNDS = 50
STEPS = 2000  # of meta-training


@dataclass(frozen=True)
class Recipe:
    corpus: Corpus
    view_weights: tuple[float, float]
    """Of the encoder's class token and its patches."""
    whitening: float
    starter_words: list[str]
    synonyms: dict[str, list[str]]
    detector: str
    subject: str | None = None
    clutter: list[Region] = field(default_factory=list)
    """Objects from outside the domain, which no concept should accept."""


def birds(data: Path) -> Recipe:
    cub, gqa = read_cub(data / "cub"), read_gqa(data / "gqa")
    clutter = [replace(region, name=CLUTTER, concepts=frozenset()) for region in gqa.named("base")]
    return Recipe(cub, (1, 0), 0.2, cub.splits["base"], {"Aves": ["bird"]}, "detr", "bird", clutter)


def photos(data: Path) -> Recipe:
    gqa = read_gqa(data / "gqa")
    words = [word for split in gqa.splits.values() for word in split]
    pictures = defaultdict(set)
    for region in gqa.regions:
        pictures[region.name].add(region.picture)
    for name in sorted(pictures):
        if len(pictures[name]) >= MIN_PICTURES and not {name, *singulars(name), *plurals(name)} & {
            *words,
            *gqa.attributes.values(),
        }:
            words.append(name)
    synonyms = {"gray": ["grey"], "color": ["colour"], "large": ["big"]}
    return Recipe(gqa, (0.5, 1), 0.1, words, synonyms, "detr+proposals")


RECIPES: dict[str, Callable[[Path], Recipe]] = {"birds": birds, "photos": photos}


def train_photo_model(recipe: Recipe, encoder: str, out: Path, steps: int | None, seed: int) -> dict[str, object]:
    steps = steps or STEPS
    torch.manual_seed(seed)
    random, corpus = np.random.default_rng(seed), recipe.corpus
    base, unseen = corpus.splits["base"], corpus.splits["val"]

    # The heads and the learner see base concepts, on objects whose names are base concepts, and nothing else.
    samples = _samples(corpus, corpus.named("base") + recipe.clutter, base, encoder)

    def fit(chosen: np.ndarray) -> Projection:
        chosen = chosen & samples.in_domain
        classes = torch.from_numpy(np.unique(samples.names[chosen], return_inverse=True)[1])
        return fit_projection(samples.features[chosen], classes, recipe.view_weights, recipe.whitening)

    with status("Meta-training"):
        learner = meta_train(cross_fitted_tasks(samples, _teachable(samples, base), fit), steps, random)
    projection = fit(samples.in_domain)

    validation = _samples(corpus, corpus.named("base") + corpus.named("val"), base + unseen, encoder)
    score = accuracy(learner, tasks(validation, projection, _teachable(validation, unseen)), VALIDATION_ROUNDS, random)

    words = recipe.starter_words
    if words != base:
        samples = _samples(corpus, corpus.regions + recipe.clutter, words, encoder)
    with status("Pretraining"):
        shown = [word for word in words if samples.members[word].any()]
        embeddings = pretrain(samples, projection(samples.features), shown, max(1, steps // 10), random)

    with status("Learning relations"):
        relations, named = learn_relations(corpus.graphs, encoder, projection, max(1, steps // 10), seed)

    facts = _facts(corpus, words)
    vocabulary = {word: recipe.synonyms.get(word, []) for word in [*words, *(other for *_, other in facts)]}
    vectors = {word: embedding.numpy() for word, embedding in embeddings.items()}
    settings = PhotoModel.settings(SETTINGS[recipe.detector], encoder, recipe.subject) | named
    heads = pack_heads(projection=projection, learner=learner, relations=relations)
    ModelFolder(settings, heads, vocabulary, facts, vectors).write(out)
    return {
        "model": str(out),
        "words": len(vocabulary),
        "embeddings": len(vectors),
        "validation_accuracy": score,
    }


def _samples(corpus: Corpus, regions: Sequence[Region], concepts: Sequence[str], encoder: str) -> Samples:
    return Samples(
        features=cached_features(regions, encoder),
        names=np.array([region.name for region in regions]),
        pictures=np.unique([str(region.picture) for region in regions], return_inverse=True)[1],
        members={concept: np.array([concept in region.concepts for region in regions]) for concept in concepts},
        facts=_facts(corpus, concepts),
    )


def _facts(corpus: Corpus, concepts: Collection[str]) -> list[Fact]:
    kinds = [(child, Relation.KIND_OF, parent) for child, parent in corpus.hypernyms.items() if parent in concepts]
    values = [(value, Relation.VALUE_OF, attribute) for value, attribute in corpus.attributes.items()]
    return [fact for fact in kinds + values if fact[0] in concepts]


def _teachable(samples: Samples, concepts: Sequence[str]) -> list[str]:
    """One picture can show a species or a colour, but hardly a family."""
    parents = {parent for *_, parent in samples.facts}
    return [
        concept for concept in concepts if concept not in parents and samples.picture_count(concept) >= MIN_PICTURES
    ]
