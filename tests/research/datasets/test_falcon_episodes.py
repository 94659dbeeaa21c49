"""FALCON's episodes of the real data sets: what they say, and that nothing leaks."""

import re
from random import Random

import pytest
import torch

from blicket import Scene
from blicket.engine.clevr import CLEVR_KINDS
from blicket.grammar.programs import steps
from blicket.research import photo_recipes
from blicket.research.datasets.corpus import lineage
from blicket.research.datasets.cub import read_cub
from blicket.research.datasets.episodes import SPLITS, ClevrTask, CubTask, GqaTask
from blicket.research.datasets.gqa import is_tested, read_gqa
from blicket.research.datasets.tabletop.shots import read_shots
from blicket.research.falcon.task_features import TaskFeatures
from blicket.research.one_shot import gqa_episodes


@pytest.fixture(scope="module")
def tasks(data):
    parts = {"base": "train", "val": "val", "test": "test"}
    shots = {split: read_shots(data / "clevr", part)[:10] for split, part in parts.items()}
    return {
        "cub": CubTask(read_cub(data / "cub")),
        "fewer": CubTask(read_cub(data / "cub"), 50),
        "gqa": GqaTask(read_gqa(data / "gqa")),
        "clevr": ClevrTask(shots, 0),
    }


@pytest.mark.parametrize("name", ["cub", "fewer", "gqa", "clevr"])
def test_nothing_leaks(tasks, name):
    task = tasks[name]
    new = {*task.splits["val"], *task.splits["test"]}
    episodes = {split: task.episodes(split, 0, 1) for split in ("base", "val", "test")}
    assert episodes["test"] == task.episodes("test", 0, 1) != task.episodes("test", 1, 1)
    for split, own in episodes.items():
        assert len(own) >= len(task.splits[split]) / 3
        for episode in own:
            programs = [episode.referent, *(question.program for question in episode.all_questions)]
            words = {step.word for program in programs for step in steps(program)}
            words.update(*episode.relatives.values(), (question.answer for question in episode.all_questions))
            assert words & new <= {episode.concept}
            assert episode.concept not in {step.word for step in steps(episode.referent)}
            assert episode.scene not in {question.scene for question in episode.all_questions}
            if split == "base":
                assert {episode.scene, *(question.scene for question in episode.all_questions)} <= {*task.training}

    seen = TaskFeatures(
        task, task.scenes, torch.zeros(sum(len(scene.regions) for scene in task.scenes), 0), task.training
    )
    assert len(seen.labels) == len(task.splits["base"])
    assert not seen.labels[:, ~seen.trained].any()
    assert not {q.scene for e in episodes["val"] + episodes["test"] for q in e.all_questions} & {*task.training}
    if name != "gqa":  # whose photographs are too few to part with their examples
        assert not {episode.scene for episode in episodes["test"]} & {*task.training}
    if isinstance(task, CubTask):
        assert not any(task.regions[number].concepts & new for number in task.training)
        tuned = (task.regions[e.scene] for own in episodes["val"] for e in (own, *own.all_questions))
        assert not any(region.name in task.splits["test"] for region in tuned)


def test_eval_gqa_asks_only_about_held_out_photographs(data):
    corpus = read_gqa(data / "gqa")
    held_out = {graph.regions[0].picture for graph in corpus.graphs if is_tested(graph)}
    for episodes in gqa_episodes(corpus, corpus.graphs, "test", Random(0)):
        assert episodes
        for episode in episodes:
            asked = {region.picture for side in (episode.yes, *episode.no.values()) for region in side}
            assert asked <= held_out - {episode.examples[0].picture}


def test_a_backbone_trains_on_no_new_species_and_nothing_that_is_asked_about(tasks):
    task = tasks["cub"]
    episodes = task.episodes("val", 0) + task.episodes("test", 0)
    assert not {task.regions[e.scene] for own in episodes for e in (own, *own.all_questions)} & {*task.base_regions}
    assert {region.name for region in task.base_regions} <= {*task.splits["base"]}
    assert {task.regions[number] for number in task.training} < {*task.base_regions}


def test_clevrs_four_splits_test_every_colour_and_shape():
    assert not any({*val} & {*test} for val, test in SPLITS)
    assert {name for _, test in SPLITS for name in test} == {*CLEVR_KINDS["color"], *CLEVR_KINDS["shape"]}


def test_birds_trains_on_nothing_that_it_is_asked_about(tasks, data):
    task, birds = tasks["cub"], photo_recipes.birds(data)
    asked = {task.regions[q.scene] for episode in task.episodes("test", 0) for q in episode.all_questions}
    assert not asked & {*birds.training}
    assert {region.name for region in birds.training} <= {"", *task.splits["base"]}


def test_cubs_sentences_and_wrong_answers(tasks):
    task, name = tasks["cub"], "Yellow throated Vireo"
    episode = task.episode(name, Random(0), task.splits["base"])
    assert (episode.lesson, episode.all_questions[0].text) == (f"There is a {name}.", f"Is there a {name}?")
    assert re.fullmatch(rf"([\w ]+ Vireo, )+{name} are a kind of Vireo\.", task.supplement(episode))
    assert task.supplement(episode.keeping(0, Random(0))) == ""
    for episode in task.episodes("test", 0, 1):
        for kind, own in episode.questions.items():
            shown = [task.regions[question.scene] for question in own]
            assert [episode.concept in region.concepts for region in shown] == [True] * 15 + [False] * 15
            assert [question.answer for question in own] == [True] * 15 + [False] * 15
            if kind == "untrained_relatives":
                assert not {region.name for region in shown} & {*task.splits["base"]}
            if kind == "nearest_relatives" and list(task.hypernyms.values()).count(task.hypernyms[episode.concept]) > 1:
                assert all(lineage(episode.concept, task.hypernyms)[1] in region.concepts for region in shown)


def test_clevrs_sentences_are_read_and_answered_by_the_product(tasks, reasoner):
    task = tasks["clevr"]
    for episode in task.biased_episodes("test", 0, 1):
        scenes = [Scene.from_clevr(shot.record) for shot in task.shots]
        own = episode.all_questions[::10]
        assert [a.value for a in reasoner.ask_many((q.text, scenes[q.scene]) for q in own)] == [q.answer for q in own]
        shape, color = (
            reasoner.ask(f"Query({episode.referent}, {k})", scenes[episode.scene]).value for k in ("shape", "color")
        )
        assert (shape, color in ("purple", "cyan")) == ("cylinder", True)
        assert re.fullmatch(rf"There is an? .+; it is a {episode.concept}( object)?\.", episode.lesson)
        assert task.supplement(episode).endswith(
            (f"and {episode.concept} are colors.", "cube, sphere and cylinder are shapes.")
        )


def test_gqas_wrong_answers_are_of_the_same_kind_which_no_description_names(tasks):
    task = tasks["gqa"]
    episode = task.episode("green", Random(0), task.splits["base"])
    assert task.supplement(episode).endswith("yellow, green describes the same property of an object.")
    for question in episode.all_questions:
        words = {step.word for step in steps(question.program)} - {None, "green"}
        (thing,) = (region for region in task.scenes[question.scene].regions if region.concepts >= words)
        assert ("green" in thing.concepts) == question.answer
        assert thing.concepts & {*task.kinds["color"]}
        assert not words & {*task.kinds["color"]}
