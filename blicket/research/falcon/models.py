"""`blicket train birds --learner falcon-g`: a run of one of the paper's learners, as a model folder."""

from dataclasses import replace
from pathlib import Path
from typing import cast

from blicket.models.folder import ModelFolder
from blicket.models.model import PhotoModel, pack_heads
from blicket.perception.detectors.choice import SETTINGS
from blicket.research.falcon import runs
from blicket.research.falcon.pupils import ConceptPupil
from blicket.research.falcon.tables import MEASURES, PAPER_LEARNERS, Plan
from blicket.research.photo_recipes import RECIPES
from blicket.research.photo_training import words_of

DATA_SETS = {"birds": "cub", "photos": "gqa"}


def train_paper_model(
    name: str, data: Path, learner: str, measure: str, encoder: str, steps: int | None, seed: int
) -> ModelFolder:
    """It has the base concepts alone."""
    (cell,) = Plan(data, learner=learner, measure=measure).cells(PAPER_LEARNERS, MEASURES)
    pupil = cast(ConceptPupil, runs.trained(runs.Source(data, DATA_SETS[name], encoder), *cell, seed, steps, False))
    recipe = RECIPES[name](data)
    settings = PhotoModel.settings(SETTINGS[recipe.detector], encoder, recipe.subject, measure, learner)
    return replace(
        words_of(recipe, recipe.corpus.splits["base"]),
        settings=settings,
        heads=pack_heads(projection=pupil.pretrained.space, learner=pupil.learner),
        embeddings={word: row.numpy() for word, row in pupil.pretrained.embeddings.items()},
    )
