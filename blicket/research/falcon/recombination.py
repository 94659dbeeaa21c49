"""More CLEVR episodes for the end-to-end baselines, about new scenes made of the training pictures' objects.

A hundred pictures are too few to learn reasoning from answers: a network memorises them. A new scene has the boxes and
relations of one training picture, filled with objects from any of them, so nothing has to be rendered or encoded.
"""

from collections import Counter, defaultdict
from random import Random
from typing import NamedTuple

from blicket.engine.clevr import CLEVR_RELATIONS
from blicket.grammar.programs import SCENE
from blicket.research.datasets import clevr
from blicket.research.datasets.episodes import STANDARD, ClevrTask, Episode, Question
from blicket.research.datasets.tabletop.generation import generate_questions
from blicket.research.datasets.tabletop.placement import Record
from blicket.research.falcon.task_features import TaskFeatures

QUESTIONS_PER_SCENE, QUESTIONS_PER_EPISODE = 12, 64
UNNAMED = "unnamed"  # stands for every value that is not a base concept


class Layout(NamedTuple):
    """A scene, as rows of a `TaskFeatures`: object i has the features of `objects[i]` and the box of `places[i]`."""

    objects: list[int]
    places: list[int]


def recombined(seen: TaskFeatures, count: int, seed: int) -> tuple[list[Layout], list[Episode]]:
    """`count` new scenes, which are numbered after those of `seen`, and about as many episodes of base concepts."""
    task, random = seen.task, Random(seed)
    assert isinstance(task, ClevrTask)
    layouts, records = _scenes(seen, count, random)
    base = task.splits["base"]
    questions, episodes = _questions(records, task, seed), []
    for record in records:
        concept = random.choice(base)
        examples = [index for index, thing in enumerate(record["objects"]) if concept in thing.values()]
        if examples and (lesson := task.lesson(concept, record, random.choice(examples), random)):
            scene = record["image_index"]
            drawn = random.choices(questions[concept], k=QUESTIONS_PER_EPISODE) if questions[concept] else []
            # A new concept's supplement names every base value of its attribute. So must this one, or the missing
            # name would give the concept away.
            relatives = {"same_kind": task.words(base)[task.attribute_of(concept) or ""]}
            if asked := [question for question in drawn if question.scene != scene]:
                episodes.append(Episode(concept, *lesson, scene, relatives, {STANDARD: asked}))
    return layouts, episodes


def _scenes(seen: TaskFeatures, count: int, random: Random) -> tuple[list[Layout], list[Record]]:
    """The layouts, and their records in CLEVR's format. False detections have no concepts, and are left out."""
    kinds, base = seen.task.kinds, {*seen.task.splits["base"]}
    originals, things = [], {}
    for number in seen.training:
        scene, rows = seen.scenes[number], seen.objects[number].tolist()
        kept = [index for index, region in enumerate(scene.regions) if region.concepts]
        related = {
            name: [[n for n, other in enumerate(kept) if (other, name, anchor) in scene.links] for anchor in kept]
            for name in CLEVR_RELATIONS
        }
        originals.append(([rows[index] for index in kept], related))
        for index in kept:
            named = scene.regions[index].concepts & base
            things[rows[index]] = {kind: min(named & {*values}, default=UNNAMED) for kind, values in kinds.items()}

    layouts, records, pool = [], [], [*things]
    for number, (places, related) in enumerate(random.choices(originals, k=count), len(seen.scenes)):
        objects = random.sample(pool, len(places))
        layouts.append(Layout(objects, places))
        picture = {"split": "train", "image_index": number, "image_filename": str(number)}
        records.append({**picture, "objects": [things[row] for row in objects], "relationships": related})
    return layouts, records


def _questions(records: list[Record], task: ClevrTask, seed: int) -> dict[str, list[Question]]:
    """For each base concept, the questions that name it once or have it as their answer."""
    about = defaultdict(list)
    for record in generate_questions(records, task.words(task.splits["base"]), QUESTIONS_PER_SCENE, seed):
        asked = clevr.asked(record)
        question = Question(asked.text, SCENE, record["image_index"], asked.answer)  # the baselines read no programs
        named = Counter(word for step in record["program"] for word in step["value_inputs"])
        for concept in task.splits["base"]:
            if named[concept] == 1 or (not named[concept] and asked.answer == concept):
                about[concept].append(question)
    return about
