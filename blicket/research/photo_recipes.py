"""The recipes of `birds`, of `photos`, and of a model of a user's own classes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from blicket.grammar.names import plurals, singulars
from blicket.learners.samples import CLUTTER
from blicket.models.folder import ModelFolder
from blicket.models.model import PhotoModel, pack_heads
from blicket.perception.detectors.choice import SETTINGS
from blicket.research.datasets.corpus import by_name
from blicket.research.datasets.cub import read_cub, read_parts
from blicket.research.datasets.episodes import CubTask
from blicket.research.datasets.folders import Domain
from blicket.research.datasets.gqa import everyday_parts, is_tested, read_gqa
from blicket.research.falcon import runs
from blicket.research.falcon.falcon_tables import MEASURES, PAPER_LEARNERS, Plan
from blicket.research.falcon.meta_learning import ConceptModel
from blicket.research.photo_training import Recipe, words_of

MIN_PICTURES = 3  # for a name outside FALCON's split to become a word of the model
BIRD_PICTURES, CLUTTER_OBJECTS = 32, 150  # per species; in total
PHOTO_VIEWS = {"class": (0.1, 384), "patches": (0.1, 384), "colours": (0.3, 48)}
ENCODERS = {"birds": "dinov2-base"}

DATA_SETS = {"birds": "cub", "photos": "gqa"}


def birds(data: Path) -> Recipe:
    """GQA's objects serve as negatives that are not birds."""
    cub, things = read_cub(data / "cub"), read_gqa(data / "gqa").named("base")
    task = CubTask(cub)
    clutter = [
        replace(thing, name=CLUTTER, concepts=frozenset()) for thing in things[:: len(things) // CLUTTER_OBJECTS + 1]
    ]
    asked = {*task.regions} - {task.regions[number] for number in task.training}
    species = by_name(region for region in cub.named("base") if region not in asked)
    training = [region for regions in species.values() for region in regions[:BIRD_PICTURES]] + clutter
    validation = [region for region in task.regions if region.name in cub.splits["val"]]
    views, synonyms, parts = {"class": (0.5, 384)}, {"Aves": ["bird"]}, read_parts(data / "cub")
    return Recipe(cub, training, views, 0.1, "detr", "bird", synonyms, validation=validation, parts=parts)


def photos(data: Path) -> Recipe:
    gqa = read_gqa(data / "gqa")
    base, words = set(gqa.splits["base"]), [word for split in gqa.splits.values() for word in split]
    for name, regions in sorted(by_name(gqa.regions).items()):
        is_new = not {name, *singulars(name), *plurals(name)} & {*words, *gqa.attributes.values()}
        if is_new and len({region.picture for region in regions}) >= MIN_PICTURES:
            words.append(name)

    graphs = [graph for graph in gqa.graphs if not is_tested(graph)]
    open_objects = [region for graph in graphs for region in graph.regions]
    return Recipe(
        gqa,
        [region for region in open_objects if region.name in base],
        PHOTO_VIEWS,
        0.1,
        "detr+proposals",
        synonyms={"gray": ["grey"], "color": ["colour"], "large": ["big"]},
        starter_words=[word for word in words if word not in base],
        open_objects=open_objects,
        validation=[region for region in open_objects if region.name in gqa.splits["val"]],
        parts=everyday_parts(base),
    )


def own(domain: Domain) -> Recipe:
    """Whitening is weaker with fewer pictures, which estimate the within-class variance less well."""
    regions = domain.corpus.regions
    whitening = 0.3 * len(regions) / (len(regions) + 500)
    views = dict.fromkeys(PHOTO_VIEWS, (whitening, 384))
    start = ModelFolder.read("photos")
    return Recipe(
        domain.corpus, regions, views, 0.3, "detr+proposals", None, domain.synonyms, links=domain.links, start=start
    )


RECIPES: dict[str, Callable[[Path], Recipe]] = {"birds": birds, "photos": photos}


def train_paper_model(
    name: str, data: Path, learner: str, measure: str, encoder: str, steps: int | None, seed: int
) -> ModelFolder:
    """`blicket train birds --learner falcon-g`: a model with one of FALCON's learners and only the base concepts."""
    (cell,) = Plan(data, learner=learner, measure=measure).cells(PAPER_LEARNERS, MEASURES)
    model = cast(ConceptModel, runs.trained(runs.Source(data, DATA_SETS[name], encoder), *cell, seed, steps, False))
    recipe = RECIPES[name](data)
    settings = PhotoModel.settings(SETTINGS[recipe.detector], encoder, recipe.subject, measure, learner)
    return replace(
        words_of(recipe, recipe.corpus.splits["base"]),
        settings=settings,
        heads=pack_heads(projection=model.pretrained.space, learner=model.learner),
        embeddings={word: row.numpy() for word, row in model.pretrained.embeddings.items()},
    )
