"""What FALCON's end-to-end baselines need in order to learn, on CLEVR's scenes with made-up features."""

import re

import pytest
import torch

from blicket.engine.clevr import CLEVR_KINDS
from blicket.research.datasets.episodes import STANDARD, ClevrTask
from blicket.research.datasets.tabletop.shots import read_shots
from blicket.research.falcon.baselines import NEW, Mac, Vocabulary
from blicket.research.falcon.recombination import Layout, recombined
from blicket.research.falcon.task_features import TaskFeatures


@pytest.fixture(scope="module")
def seen(data):
    """The second split, whose new concepts are blue, yellow, red, green and sphere."""
    parts = {"base": "train", "val": "val", "test": "test"}
    task = ClevrTask({split: read_shots(data / "clevr", part)[:10] for split, part in parts.items()}, 1)
    values = [value for own in CLEVR_KINDS.values() for value in own]
    labels = torch.tensor([[value in r.concepts for value in values] for s in task.scenes for r in s.regions])
    noise = torch.randn(len(labels), 2 * len(values), generator=torch.Generator().manual_seed(0))
    return TaskFeatures(task, task.scenes, labels.repeat(1, 2) + noise / 10, task.training)


@pytest.fixture(scope="module")
def made(seen):
    return recombined(seen, 200, 0)


def test_new_scenes_hold_no_test_picture_and_name_no_new_concept(seen, made):
    layouts, episodes = made
    assert len({tuple(layout.objects) for layout in layouts}) == 200
    assert all(seen.trained[layout.objects + layout.places].all() for layout in layouts)
    for episode in episodes:
        said = [episode.lesson, seen.task.supplement(episode), *(f"{q.text} {q.answer}" for q in episode.all_questions)]
        assert not re.search("blue|yellow|\\bred|green|sphere|ball|unnamed", " ".join(said))
        assert episode.scene not in {question.scene for question in episode.all_questions}


def test_the_answers_are_true_of_the_recombined_objects(seen, made):
    layouts, episodes = made
    pattern = re.compile(r"How many (gray|brown|purple|cyan|large|small|metal|rubber) (things|objects) (are|can) ")
    counts = [(q, found[1]) for e in episodes for q in e.all_questions if (found := pattern.match(q.text))]
    counts = [(question, word) for question, word in counts if len(question.text.split()) <= 7]
    assert counts
    for question, word in counts:
        objects = layouts[question.scene - len(seen.scenes)].objects
        assert question.answer == sum(word in seen.regions[row].concepts for row in objects)


def test_a_training_supplement_does_not_give_the_concept_away(seen, made):
    vocabulary = Vocabulary(seen.task, made[1])
    colours = [episode for episode in made[1] if episode.concept in CLEVR_KINDS["color"]]
    assert len({episode.concept for episode in colours}) == 4
    (tokens,) = {tuple(vocabulary.tokens(seen.task.supplement(e), e.concept)) for e in colours}
    assert tokens.count(NEW) == 1


def test_a_synonym_of_the_new_concept_is_masked_too(seen, made):
    tokens = Vocabulary(seen.task, made[1]).tokens
    assert tokens("Are there any balls?", "sphere") == tokens("Are there any blocks?", "cube")
    assert tokens("Are there any balls?", "sphere")[-1] == NEW
    assert NEW not in tokens("Are there any blocks?", "sphere")


def test_the_lesson_the_supplement_and_the_number_of_objects_reach_macs_answer(seen, made):
    layouts, episodes = made
    torch.manual_seed(0)
    model = Mac(seen, episodes, [*layouts, Layout([0], [0]), Layout([0, 0], [0, 0])])
    one, episode = len(seen.scenes) + len(layouts), episodes[0]

    def logits(scene=one, **changes):
        question = episode.all_questions[0]._replace(scene=scene)
        return model._logits([episode._replace(questions={STANDARD: [question]}, **changes)])

    for other in (logits(one + 1), logits(relatives={"same_kind": []}), logits(lesson="There is a large thing.")):
        assert not torch.allclose(logits(), other, atol=1e-5)
