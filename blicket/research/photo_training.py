"""Training a model of photographs, with the default learner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from blicket.common.display import status
from blicket.learners.cones import Forms
from blicket.learners.form_learner import FormLearner, unlikeness
from blicket.learners.meta_training import Fold, accuracy, cross_fitted_folds, meta_train
from blicket.learners.pretraining import pretrain
from blicket.learners.samples import Fact, Samples
from blicket.learners.views import View, fit_space, unit
from blicket.models.folder import ModelFolder
from blicket.models.model import PhotoModel, pack_heads, unpack_heads
from blicket.ontology.knowledge import Relation
from blicket.perception.detectors.choice import SETTINGS
from blicket.perception.encoders.crops import view_columns
from blicket.research.datasets.corpus import Corpus, Region
from blicket.research.features import cached_features
from blicket.research.operator_training import Parts, with_form_operators, with_operators_of
from blicket.research.relations import learn_relations

STEPS = 1000  # of meta-training, and of each operator's training
VALIDATION_EPISODES = 500
MIN_CONCEPTS = 25


@dataclass(frozen=True)
class Recipe:
    corpus: Corpus
    training: list[Region]
    """The only objects that the projection and the learner are trained on."""
    views: dict[str, tuple[float, int]]
    """The whitening strength and the dimension of each view of the features."""
    relative_share: float
    """The share of training negatives that are close relatives. A higher one makes new words stricter."""
    detector: str
    subject: str | None = None
    synonyms: dict[str, list[str]] = field(default_factory=dict)
    starter_words: list[str] = field(default_factory=list)
    """Further words that the model has, besides the base concepts."""
    open_objects: list[Region] = field(default_factory=list)
    """All objects outside the test set, if there are more than `training`."""
    validation: list[Region] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)
    """(kind, hypernym) pairs, besides the corpus's own."""
    parts: Parts = field(default_factory=dict)
    """Training data for the meronym operator. The parts do not become words of the model."""
    start: ModelFolder | None = None
    """A model whose learner initialises meta-training. With too few concepts, its learner and operators are kept."""


def train_photo_model(recipe: Recipe, encoder: str, steps: int | None, seed: int) -> tuple[ModelFolder, float | None]:
    """The model, and its accuracy on episodes of the validation concepts."""
    torch.manual_seed(seed)
    corpus, base, steps = recipe.corpus, recipe.corpus.splits["base"], steps or STEPS
    samples = _samples(recipe, recipe.training, base, encoder)
    views = views_of(recipe.views, samples.features)
    space = fit_space(samples.features[samples.in_domain], samples.classes[samples.in_domain], views)
    cohort = [name for name in samples.leaves if name not in samples.values]

    words = [*base, *recipe.starter_words]
    embeddings: dict[str, torch.Tensor] = {}
    # Known words compete with taught ones, so their embeddings avoid the test photographs wherever possible.
    stages = [([*base, *corpus.attributes], recipe.open_objects or recipe.training)]
    if recipe.starter_words:
        stages.append((words, corpus.regions))
    for wanted, regions in stages:
        starters = _samples(recipe, regions, words, encoder)
        if shown := [word for word in dict.fromkeys(wanted) if word not in embeddings and starters.members[word].any()]:
            with status("Pretraining"):
                embeddings |= pretrain(starters, space(starters.features), space.views, shown)
    rows = torch.stack([embeddings[name] for name in cohort])
    unlike = unlikeness(space(samples.features[samples.in_domain]), samples.classes[samples.in_domain], space.views)
    learner = FormLearner(space.views, unit(Forms.unpack(rows, space.views).means, space.views), unlike)
    if recipe.start:
        _start_from(recipe.start, learner)
    if not recipe.start or len(cohort) >= MIN_CONCEPTS:
        with status("Meta-training"):
            meta_train(learner, cross_fitted_folds(samples, views, recipe.relative_share), steps)

    score = None
    if recipe.validation:
        unseen = corpus.splits["val"]
        both = _samples(recipe, recipe.training + recipe.validation, base + unseen, encoder)
        new = [name for name in both.leaves if name in unseen]
        folds = [Fold(both, space, new, both.pictures % 2 == half, recipe.relative_share) for half in (0, 1)]
        score = accuracy(learner, folds, VALIDATION_EPISODES)
    with status("Learning relations"):
        relations, named = learn_relations(corpus.graphs, encoder, space, max(1, steps // 8), seed)

    settings = PhotoModel.settings(SETTINGS[recipe.detector], encoder, recipe.subject, "cone", learner.name)
    settings |= named | {"cohort": cohort}
    heads = pack_heads(projection=space, learner=learner, relations=relations)
    vectors = {word: embedding.numpy() for word, embedding in embeddings.items()}
    model = replace(words_of(recipe, words), settings=settings, heads=heads, embeddings=vectors)
    if recipe.start:
        model = with_operators_of(recipe.start, model)
    if not recipe.start or len(cohort) >= MIN_CONCEPTS:
        torch.manual_seed(seed)
        model = with_form_operators(model, samples, recipe.parts, steps)
    return model, score


def views_of(wanted: dict[str, tuple[float, int]], features: torch.Tensor) -> list[View]:
    return [View(view_columns(features.shape[1])[name], *settings) for name, settings in wanted.items()]


def words_of(recipe: Recipe, words: Sequence[str]) -> ModelFolder:
    facts = _facts(recipe, set(words))
    vocabulary = {word: recipe.synonyms.get(word, []) for word in [*words, *(other for *_, other in facts)]}
    return ModelFolder({}, b"", vocabulary, facts, {})


def _start_from(model: ModelFolder, learner: FormLearner) -> None:
    """Copy the learner's weights. Its inputs are cosines, so they work in any space with the same views."""
    heads = torch.nn.ModuleDict({"learner": learner})
    weights = unpack_heads(model.heads)
    heads.load_state_dict({name: weights[name] for name, _ in heads.named_parameters()}, strict=False)


def _samples(recipe: Recipe, regions: Sequence[Region], concepts: Sequence[str], encoder: str) -> Samples:
    return Samples(
        features=cached_features(regions, encoder, coloured=True),
        names=np.array([region.name for region in regions]),
        pictures=np.unique([str(region.picture) for region in regions], return_inverse=True)[1],
        members={concept: np.array([concept in region.concepts for region in regions]) for concept in concepts},
        facts=_facts(recipe, set(concepts)),
    )


def _facts(recipe: Recipe, concepts: Collection[str]) -> list[Fact]:
    links = [*recipe.corpus.hypernyms.items(), *recipe.links]
    kinds = [(child, Relation.KIND_OF, parent) for child, parent in links if parent in concepts]
    values = [(value, Relation.VALUE_OF, attribute) for value, attribute in recipe.corpus.attributes.items()]
    return [fact for fact in kinds + values if fact[0] in concepts]
