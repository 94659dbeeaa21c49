"""Training a model that looks closely at each object, and whose words are classes of pictures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from blicket.common.display import status
from blicket.grammar import open_words
from blicket.learners.named_forms import NamedForms, RegionSpace
from blicket.learners.named_training import meta_train
from blicket.learners.pretraining import pretrain
from blicket.learners.samples import Fact, Samples
from blicket.models.folder import ModelFolder
from blicket.models.model import NamedModel, pack_heads, unpack_heads
from blicket.models.parts import Settings
from blicket.ontology.facts import Relation
from blicket.perception.detectors.choice import SETTINGS
from blicket.research.class_episodes import cross_fitted_domains
from blicket.research.datasets.corpus import Corpus, Region, SceneGraph
from blicket.research.features import cached_scenes
from blicket.research.named_space import fit_region_space, new_learner
from blicket.research.operator_training import Parts, with_named_operators, with_operators_of

STEPS = 1000  # of meta-training, and of each operator's training
UNLIKE_SHARE = 0.03  # Splitting a class's examples into forms costs more than it gains, unless they are very unlike.
MIN_CLASSES = 25  # with fewer, the learner and the operators stay those of `photos`


@dataclass(frozen=True)
class Recipe:
    corpus: Corpus
    training: list[Region]
    """The only objects that the model is trained on."""
    views: Sequence[tuple[float, int]]
    """The whitening strength and the dimension of the encoder's view and of the colours'."""
    near_share: float
    """The share of training negatives that are close relatives. A higher one makes new words stricter."""
    detector: str
    subject: str | None = None
    synonyms: dict[str, list[str]] = field(default_factory=dict)
    links: list[tuple[str, str]] = field(default_factory=list)
    """(kind, hypernym) pairs, besides the corpus's own."""
    parts: Parts = field(default_factory=dict)
    """Training data for the meronym operator. The parts do not become words of the model."""


def train_close_model(recipe: Recipe, encoder: str, steps: int | None, seed: int) -> ModelFolder:
    """Its learner starts as that of `photos`, whose inputs are cosines and so work in any space with the same views."""
    torch.manual_seed(seed)
    steps, photos, words = steps or STEPS, ModelFolder.read("photos"), words_of(recipe)
    settings = NamedModel.named_settings(SETTINGS[recipe.detector], encoder, recipe.subject, True, {})
    samples, start = _samples(recipe, settings), unpack_heads(photos.heads)
    space = _space(recipe, start, samples)
    learner = new_learner(space, start["learner.naming.usual"][None])
    kept = ["unlike", *dict(learner.named_parameters())]
    learner.load_state_dict({name: start[f"learner.{name}"] for name in kept}, strict=False)
    naming = NamedModel(settings, pack_heads(projection=space, learner=learner), "cpu")
    names = {word: _name_form(naming, [word, *words.words[word]]) for word in samples.members}

    def familiar_with(seen: Samples) -> RegionSpace:
        """A space of these objects, in which a name competes with their classes' names and with everyday ones."""
        texts = NamedForms.unpack(torch.stack([names[word] for word in seen.leaves])).names
        own = _space(recipe, start, seen)
        own.mean, own.spread = space.mean, space.spread  # which the names' forms depend on
        own.names = torch.cat([own.names, texts[texts.any(-1)].half()])
        return own

    space = familiar_with(samples)
    is_large = len(samples.leaves) >= MIN_CLASSES
    if is_large:
        with status("Meta-training"):
            domains = cross_fitted_domains(samples, familiar_with, learner.measure, names, recipe.near_share)
            meta_train(learner, [*domains], steps, seed, UNLIKE_SHARE)
        # Episodes sort without the model's own words as rivals. In use those already say "none of these".
        learner.chooser.shifts[1] = 0
    with status("Pretraining"):
        forms = pretrain(samples, space(samples.features), learner.measure, names)
    embeddings = {word: form.half().numpy() for word, form in forms.items()}
    model = replace(
        words, settings=settings, heads=pack_heads(projection=space, learner=learner), embeddings=embeddings
    )
    model = with_operators_of(photos, model)
    return with_named_operators(model, samples, recipe.parts, steps) if is_large else model


def words_of(recipe: Recipe) -> ModelFolder:
    """The base concepts, their synonyms and the facts among them."""
    words = recipe.corpus.splits["base"]
    facts = _facts(recipe, set(words))
    vocabulary = {word: recipe.synonyms.get(word, []) for word in [*words, *(other for *_, other in facts)]}
    return ModelFolder({}, b"", vocabulary, facts, {})


def _space(recipe: Recipe, start: dict[str, Tensor], samples: Samples) -> RegionSpace:
    """SigLIP's view is centred midway between the objects and the centre of `photos`."""
    features, classes = samples.features[samples.in_domain].numpy(), samples.names[samples.in_domain]
    everyday = start["projection.mean"][None].numpy()
    return fit_region_space(features, classes, everyday, recipe.views, start["projection.names"])


def _name_form(model: NamedModel, labels: Sequence[str]) -> Tensor:
    """That of the first label which can be seen, or zeros."""
    for label in filter(open_words.word_class, labels):
        return torch.from_numpy(model.name_forms([model.name(label)])[0])
    return torch.zeros(model.learner.width)


def _samples(recipe: Recipe, settings: Settings) -> Samples:
    regions, concepts = recipe.training, recipe.corpus.splits["base"]
    scenes = cached_scenes([SceneGraph((1, 1), [region], []) for region in regions], settings)
    members = {concept: np.array([concept in region.concepts for region in regions]) for concept in concepts}
    return Samples(
        features=torch.from_numpy(np.concatenate([scene.features for scene in scenes])),
        names=np.array([region.name for region in regions]),
        pictures=np.unique([str(region.picture) for region in regions], return_inverse=True)[1],
        members={concept: own for concept, own in members.items() if own.any()},
        facts=_facts(recipe, set(concepts)),
    )


def _facts(recipe: Recipe, concepts: Collection[str]) -> list[Fact]:
    links = [*recipe.corpus.hypernyms.items(), *recipe.links]
    kinds = [(child, Relation.KIND_OF, parent) for child, parent in links if parent in concepts]
    values = [(value, Relation.VALUE_OF, attribute) for value, attribute in recipe.corpus.attributes.items()]
    return [fact for fact in kinds + values if fact[0] in concepts]
