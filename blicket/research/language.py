"""`blicket eval language`: how well English is understood, as answers on true scenes. A refusal counts as wrong."""

import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch

from blicket.answers.answer import Answer
from blicket.common.display import progress
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_SYNONYMS
from blicket.engine.scene import FactScene, Scene
from blicket.errors import BlicketError, attempt
from blicket.grammar.questions import Question
from blicket.grammar.seq2seq.generator import Words, generate, made_up_name
from blicket.grammar.seq2seq.training import is_held_out
from blicket.reasoner import Reasoner
from blicket.reasoning.state import PARSERS
from blicket.research.datasets.clevr import Clevr, TextQuestion, same_answer

COMBINATIONS = 1000
CONCEPTS = [value for values in CLEVR_KINDS.values() for value in values]


def language(data: Path, model: str | None, split: str, seed: int) -> dict[str, Any]:
    """`model` is a parser's file. The split "val" has the CLEVR-Humans questions that the parser was trained on."""
    torch.set_num_threads(1)
    clevr, random = Clevr(data / "clevr"), Random(seed)
    learning, held_out, _ = clevr.by_people()
    official = clevr.generated("val_official" if split == "test" else "val")
    with ExitStack() as stack:
        reasoners = {
            parser: stack.enter_context(Reasoner.open(":memory:", "tabletop", parser=parser, parser_file=model))
            for parser in PARSERS
        }
        scenes = list(dict.fromkeys(question.scene for question in official if question.scene))
        sets = {
            "CLEVR": official,
            "made-up words": [with_made_up_words(question, random) for question in official],
            "new combinations": [*islice(new_combinations(scenes, reasoners["auto"], random), COMBINATIONS)],
            "CLEVR-Humans": held_out if split == "test" else learning,
        }
        return {
            "results": [
                {"set": name, "parser": parser, **_score(reasoner, questions, f"{name}, {parser}")}
                for name, questions in sets.items()
                for parser, reasoner in reasoners.items()
            ]
        }


def with_made_up_words(question: TextQuestion, random: Random) -> TextQuestion:
    """Replace the concepts by fresh made-up words, in the question, its answer and its scene."""
    text, answer, scene = question
    assert isinstance(scene, FactScene)
    names: Mapping[Any, str] = {concept: made_up_name(random) for concept in CONCEPTS}
    typed = {word: name for concept, name in names.items() for word in (concept, *CLEVR_SYNONYMS.get(concept, ()))}
    text = re.sub(rf"\b({'|'.join(typed)})(?=s?\b)", lambda match: typed[match[0]], text)
    relations = [(int(j), name, int(i)) for name, pairs in scene.relations.items() for i, j in np.argwhere(pairs)]
    kinds = {kind: [names[value] for value in values] for kind, values in scene.kinds.items()}
    renamed = Scene.from_facts([[names[word] for word in words] for words in scene.objects], relations, kinds)
    return TextQuestion(text, names.get(answer, answer), renamed)


def new_combinations(scenes: Sequence[Scene], reasoner: Reasoner, random: Random) -> Iterator[TextQuestion]:
    """Generated questions that nest clauses as no training sentence does.

    Each gets a scene on which its answer is neither no nor 0, since a wrong program gives those most readily.
    """
    assert isinstance(scenes[0], FactScene)
    vocabulary, shapes = scenes[0].vocabulary, CLEVR_KINDS["shape"]
    classes = {"noun": shapes, "attribute": [*CLEVR_KINDS], "relation": ["behind"]}
    classes |= {f"{name}s": [f"{word}s" for word in classes[name]] for name in ("noun", "attribute")}
    words = Words(vocabulary, classes | {"adjective": [word for word in CONCEPTS if word not in shapes]})
    for text, sentence, form in generate("question", words, random):
        if not is_held_out(form):
            continue
        program = attempt(Question(text, [*sentence.tokens], vocabulary).program, form)
        if not isinstance(program, BlicketError):
            tried = random.sample(scenes, min(len(scenes), 40))
            answers = reasoner.ask_many((program, scene) for scene in tried)
            yield from [TextQuestion(text, a.value, scene) for a, scene in zip(answers, tried, strict=True) if a.value][
                :1
            ]


def _score(reasoner: Reasoner, questions: Sequence[TextQuestion], description: str) -> dict[str, object]:
    counts, seconds = Counter(dict.fromkeys(("right", "refused", "no_answer", "wrong"), 0)), []
    for text, answer, scene in progress(questions, description):
        start = time.perf_counter()
        outcome = attempt(reasoner.ask, text, scene)
        seconds.append(time.perf_counter() - start)
        if not isinstance(outcome, Answer):
            counts["refused"] += 1
        elif outcome.value is None:
            counts["no_answer"] += 1
        else:
            counts["right" if same_answer(outcome.value, answer) else "wrong"] += 1
    accuracy, median = counts["right"] / len(questions), 1000 * statistics.median(seconds)
    return {"questions": len(questions), "accuracy": round(accuracy, 4), **counts, "median_ms": round(median, 1)}
