"""The recipes of `birds`, of `photos`, and of a model of a user's own classes."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch

from blicket.learners.samples import CLUTTER, Samples
from blicket.models.folder import ModelFolder
from blicket.models.model import PhotoModel, pack_heads
from blicket.perception.detectors.choice import SETTINGS
from blicket.research.datasets.cub import read_cub, read_parts
from blicket.research.datasets.episodes import CubTask
from blicket.research.datasets.folders import Domain
from blicket.research.datasets.gqa import everyday_parts, is_tested, read_attributes, read_gqa
from blicket.research.falcon import runs
from blicket.research.falcon.falcon_tables import MEASURES, PAPER_LEARNERS, Plan
from blicket.research.falcon.meta_learning import ConceptModel
from blicket.research.name_operator_training import with_everyday_name_operators
from blicket.research.operator_training import with_named_operators
from blicket.research.photo_training import STEPS, Recipe, words_of
from blicket.research.photos_recipe import PhotosRecipe

CLUTTER_OBJECTS = 100
ENCODERS = {"birds": "dinov2-base"}
DATA_SETS = {"birds": "cub", "photos": "gqa"}


def birds(data: Path) -> Recipe:
    """GQA's objects serve as negatives that are not birds."""
    cub, gqa = read_cub(data / "cub"), read_gqa(data / "gqa")
    task, base = CubTask(cub), set(gqa.splits["base"])
    things = [thing for graph in gqa.graphs if not is_tested(graph) for thing in graph.regions if thing.name in base]
    clutter = [
        replace(thing, name=CLUTTER, concepts=frozenset()) for thing in things[:: len(things) // CLUTTER_OBJECTS + 1]
    ]
    training = [task.regions[number] for number in task.training] + clutter
    views, synonyms = [(0.5, 384), (0.3, 48)], {"Aves": ["bird"]}
    return Recipe(cub, training, views, 0.85, "detr", "bird", synonyms, parts=read_parts(data / "cub"))


def own(domain: Domain) -> Recipe:
    """Whitening is weaker with fewer pictures, which estimate the within-class variance less well."""
    regions = domain.corpus.regions
    whitening = 0.3 * len(regions) / (len(regions) + 500)
    views = [(whitening, 384), (whitening, 48)]
    return Recipe(domain.corpus, regions, views, 0.3, "detr+proposals", None, domain.synonyms, domain.links)


def train_photos(data: Path, encoder: str, steps: int | None, seed: int) -> ModelFolder:
    recipe = PhotosRecipe(data, encoder)
    return with_photo_operators(recipe.train(steps, seed), recipe, steps, seed)


def with_photo_operators(folder: ModelFolder, recipe: PhotosRecipe, steps: int | None, seed: int) -> ModelFolder:
    """Trained on GQA's true boxes, without FALCON's test concepts."""
    torch.manual_seed(seed)
    photographs = recipe.photographs
    splits, graphs = read_gqa(photographs.data / "gqa").splits, photographs.graphs
    regions = [region for graph in graphs for region in graph.regions]
    labels = [{photographs.word(own.name), *(own.concepts & recipe.everyday.adjectives)} for own in regions]
    words = [word for word in folder.embeddings if word not in splits["test"]]
    samples = Samples(
        features=torch.from_numpy(np.concatenate([one.scene.features for one in photographs.boxed])),
        names=np.array([region.name for region in regions]),
        pictures=np.array([number for number, graph in enumerate(graphs) for _ in graph.regions]),
        members={word: np.array([word in own for own in labels]) for word in words},
        facts=folder.facts,
    )
    folder = with_named_operators(folder, samples, everyday_parts(splits["base"]), steps or STEPS)
    return with_everyday_name_operators(folder, samples, read_attributes(photographs.data / "gqa"), seed)


def train_paper_model(
    name: str, data: Path, learner: str, measure: str, encoder: str, steps: int | None, seed: int
) -> ModelFolder:
    """`blicket train birds --learner falcon-g`: a model with one of FALCON's learners and only the base concepts."""
    (cell,) = Plan(data, learner=learner, measure=measure).cells(PAPER_LEARNERS, MEASURES)
    model = cast(ConceptModel, runs.trained(runs.Source(data, DATA_SETS[name], encoder), *cell, seed, steps, False))
    recipe = birds(data) if name == "birds" else _gqa_words(data)
    return replace(
        words_of(recipe),
        settings=PhotoModel.settings(SETTINGS[recipe.detector], encoder, recipe.subject, measure, learner),
        heads=pack_heads(projection=model.pretrained.space, learner=model.learner),
        embeddings={word: row.numpy() for word, row in model.pretrained.embeddings.items()},
    )


def _gqa_words(data: Path) -> Recipe:
    synonyms = {"gray": ["grey"], "color": ["colour"], "large": ["big"]}
    return Recipe(read_gqa(data / "gqa"), [], [], 0, "detr+proposals", synonyms=synonyms)
