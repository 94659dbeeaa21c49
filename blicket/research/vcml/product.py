"""Zero-shot synonyms as a user gets them: a sentence to a `Reasoner`, and no training."""

import tempfile
from dataclasses import replace
from pathlib import Path

from blicket.common.display import progress
from blicket.models.folder import ModelFolder
from blicket.research.datasets.vcml.domains import Domain
from blicket.research.datasets.vcml.studies import Study
from blicket.research.scratch import scratch_reasoner
from blicket.research.vcml.pupils import share_right


def taught_accuracy(domain: Domain, study: Study) -> float:
    """Of `tabletop` without the held-out words, from English and pictures. A refused question counts as wrong."""
    model = ModelFolder.read("tabletop")
    words = {word: [label for label in labels if label not in study.held_out] for word, labels in model.words.items()}
    with tempfile.TemporaryDirectory() as folder:
        replace(model, words=words).write(Path(folder))
        with scratch_reasoner(folder) as reasoner:
            for word in study.held_out if study.verbal else ():
                reasoner.teach(f"{word.capitalize()} is a synonym of {domain.meanings[word]}.")
            asked = sorted({question.scene for question in study.test})
            scenes = {n: reasoner.see(domain.scenes[n].regions[0].picture) for n in progress(asked, "Seeing")}
            answers = reasoner.ask_many((question.text, scenes[question.scene]) for question in study.test)
    return share_right(study.test, [answer.value for answer in answers])
