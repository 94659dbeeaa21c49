"""Pretraining on scenes whose features are a noisy mix of their attributes, so that nothing need be rendered."""

from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.grammar.programs import Program
from blicket.learners.attribute_training import Batch, Curriculum
from blicket.learners.attributes import GAIN, REACH, distances, value_embedding
from blicket.learners.attributes import WIDTH as ATTRIBUTE_WIDTH
from blicket.learners.calibrated import CalibratedBox
from blicket.learners.relation_head import as_shares
from blicket.research.checkpoints import Stages
from blicket.research.datasets.clevr import asked
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH
from blicket.research.datasets.tabletop.catalogue import SPLITS
from blicket.research.datasets.tabletop.generation import generate_questions
from blicket.research.datasets.tabletop.placement import random_scene
from blicket.research.datasets.tabletop.shots import Shot
from blicket.research.tabletop.concepts import ByAnswers, ByLabels, Scenes, pretrain
from blicket.research.tabletop.detections import Seen

VALUES = [(kind, value) for kind, values in CLEVR_KINDS.items() for value in values]


@pytest.fixture(scope="module")
def seen():
    noise = torch.Generator().manual_seed(0)
    mixing, scenes = torch.randn(len(VALUES), 48, generator=noise), []
    for index in range(120):
        record = {"split": "clevr", "image_index": index, "image_filename": f"{index}.png"}
        shot = Shot(Path(f"{index}.png"), record | random_scene(SPLITS["clevr"], Random(index)))
        features = torch.tensor([[thing[kind] == value for kind, value in VALUES] for thing in shot.objects]).float()
        features = features @ mixing + torch.randn(len(features), 48, generator=noise) / 2
        scenes.append(Seen(shot, as_shares([thing["box"] for thing in shot.objects], (WIDTH, HEIGHT)), features))
    return scenes


def by_answers(scenes):
    questions = {own.shot.picture.name: [] for own in scenes.seen}
    for record in generate_questions((own.shot.record for own in scenes.seen), CLEVR_KINDS, 20, 0):
        question = asked(record, program=True)
        questions[question.picture].append((question.program, question.answer))
    return ByAnswers(scenes, [*questions.values()])


@pytest.mark.parametrize("teacher", [ByLabels, by_answers])
def test_values_directions_and_sameness_are_learned(seen, teacher, tmp_path):
    scenes = Scenes(seen[:100], CLEVR_KINDS, torch.device("cpu"))
    with Stages(tmp_path, {}, 0) as stages:
        concepts = pretrain(scenes, teacher(scenes), stages, 300)
    values, pairs = [], []
    for own in seen[100:]:
        labels, size = own.labels(CLEVR_KINDS, CLEVR_RELATIONS), len(own.boxes)
        same = (labels.values[:, None] == labels.values).flatten(0, 1)
        related = concepts(Batch(own.features, own.boxes, [size]))[1] > 0
        values.append(concepts.judge(own.features) == labels.values)
        pairs.append((related == torch.cat([labels.relations, same], -1))[~torch.eye(size, dtype=torch.bool).flatten()])
    assert torch.cat(values).float().mean(0).min() > 0.98
    assert torch.cat(pairs).float().mean(0).min() > 0.93


def test_the_curriculum_starts_with_looks_in_small_scenes():
    looks = Program.parse("Exist(Filter(Scene(), red))"), True
    places = Program.parse("Exist(Relate(Filter(Scene(), red), left))"), True
    curriculum, random = Curriculum([3, 9, 0], [[looks, places]] * 3), np.random.default_rng(0)
    for done, scenes, questions in ((0, {0}, {looks}), (0.5, {0}, {looks, places}), (1, {0, 1}, {looks, places})):
        numbers, drawn = curriculum.draw(done, 30, random)
        assert ({*numbers}, {question for own in drawn for question in own}) == (scenes, questions)


@given(st.integers(0, 1000), st.integers(0, 2))
def test_a_values_box_scores_by_the_distance_in_its_own_attribute(seed, attribute):
    noise = torch.randn(6, 3, ATTRIBUTE_WIDTH, generator=torch.Generator().manual_seed(seed))
    centre, *points = torch.nn.functional.normalize(noise, dim=-1).flatten(1)
    points, embedding = torch.stack(points), value_embedding(centre, torch.arange(3) == attribute)
    falls = REACH - CalibratedBox().logit_table(points, embedding[None])[:, 0] / GAIN
    assert falls == pytest.approx(distances(points, centre)[:, attribute], rel=0.15)
