"""The product's rows in VCML's tables. Each answer comes from a `Reasoner`, and a refused question counts as wrong."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import safetensors.torch

from blicket.common.display import progress
from blicket.engine.scene import PictureScene
from blicket.grammar.programs import steps as program_steps
from blicket.models.folder import ModelFolder
from blicket.reasoner import Reasoner
from blicket.research.datasets.episodes import Question
from blicket.research.name_operator_training import TrainingPairs, with_name_operators
from blicket.research.one_shot import object_scenes
from blicket.research.vcml.domains import Domain
from blicket.research.vcml.qa_models import share_correct
from blicket.research.vcml.studies import Study


def taught_accuracy(domain: Domain, study: Study) -> float:
    """Zero-shot synonyms as a user gets them: one sentence, and no training.

    The model is `tabletop` without the held-out words.
    """
    model = ModelFolder.read("tabletop")
    words = {word: [label for label in labels if label not in study.held_out] for word, labels in model.words.items()}
    with _opened(replace(model, words=words)) as reasoner:
        for word in study.held_out if study.verbal else ():
            reasoner.teach(f"{word.capitalize()} is a synonym of {domain.meanings[word]}.")
        asked = sorted({question.scene for question in study.test})
        scenes = {n: reasoner.see(domain.scenes[n].regions[0].picture) for n in progress(asked, "Seeing")}
        answers = reasoner.ask_many((question.text, scenes[question.scene]) for question in study.test)
    return share_correct(study.test, [answer.value for answer in answers])


def predicted_accuracy(domain: Domain, study: Study, steps: int | None) -> float:
    """Metaconcept generalisation by the name operators of `photos`, trained anew on the study's pairs alone.

    The model loses its words, its facts and its other operators. Each tested word is then taught from its objects.
    """
    examples, training = _examples(domain, study), _word_pairs(study.verbal)
    names = sorted({word for pair in training for word in pair})
    features = [[scene.features[0] for scene in examples[name]] for name in names]
    places = {name: place for place, name in enumerate(names)}
    pairs = [(places[a], places[b], bool(q.answer)) for (a, b), q in zip(training, study.verbal, strict=True)]
    metaconcept = str(study.verbal[0].program.word)
    model = with_name_operators(_blank_photos(), {metaconcept: TrainingPairs(names, features, pairs)}, steps)

    tested = _word_pairs(study.test)
    with _opened(model) as reasoner:
        for word in progress(sorted({word for pair in tested for word in pair}), "Teaching"):
            reasoner.teach(f'This is a "{word}".', *examples[word])
        answers = reasoner.ask_many((question.program, None) for question in study.test)
    return share_correct(study.test, [answer.value for answer in answers])


def _blank_photos() -> ModelFolder:
    photos = ModelFolder.read("photos")
    heads = {name: tensor for name, tensor in safetensors.torch.load(photos.heads).items() if "_operator." not in name}
    return ModelFolder(photos.settings | {"operators": {}, "nouns": {}}, safetensors.torch.save(heads), {}, [], {})


def _examples(domain: Domain, study: Study) -> dict[str, list[PictureScene]]:
    """Each word's objects, in the pictures for which a training question says that there is one."""
    objects = object_scenes([domain.scenes[scene] for scene in domain.pools["train"]], "photos")
    answered_yes = {(question.program, question.scene) for question in study.visual if question.answer}
    shown = {(step.word, scene) for program, scene in answered_yes for step in program_steps(program) if step.word}
    examples: defaultdict[str, list[PictureScene]] = defaultdict(list)
    for word, scene in sorted(shown):
        examples[word] += [objects[r] for r in domain.scenes[scene].regions if domain.meanings[word] in r.concepts]
    return examples


def _word_pairs(questions: Sequence[Question]) -> list[list[str]]:
    return [[str(word.word) for word in question.program.inputs] for question in questions]


@contextmanager
def _opened(model: ModelFolder) -> Iterator[Reasoner]:
    with tempfile.TemporaryDirectory() as folder:
        model.write(Path(folder))
        with Reasoner.open(":memory:", folder) as reasoner:
            yield reasoner
