"""The recipe of the bundled neural parser."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from random import Random

import torch

from blicket.common.display import progress, status
from blicket.engine.scene import FactScene
from blicket.errors import BlicketError, attempt
from blicket.grammar.english import parse
from blicket.grammar.programs import Program
from blicket.grammar.seq2seq.coverage import left_out
from blicket.grammar.seq2seq.sentences import question_sentence
from blicket.grammar.seq2seq.training import Pair, generated, train
from blicket.reasoner import Reasoner
from blicket.reasoning.parsing import BUNDLED
from blicket.reasoning.tuning import Asked, ParserTuner, can_give
from blicket.research.datasets.clevr import Clevr

STEPS = 16_000
GENERATED_PER_STEP = 12
CLEVR_COPIES, PEOPLE_COPIES = 3, 2


def train_parser(data: Path, out: Path, steps: int | None, seed: int) -> dict[str, object]:
    """Train on sentences labelled by the generator or the grammar, then fine-tune on CLEVR-Humans' answers."""
    torch.manual_seed(seed)
    steps, random, clevr = steps or STEPS, Random(seed), Clevr(data / "clevr")
    generated_by_clevr, (learning, _, sceneless) = clevr.generated("train"), clevr.by_people()
    scene = generated_by_clevr[0].scene
    assert isinstance(scene, FactScene)
    with Reasoner.open(":memory:", "tabletop") as reasoner:
        tuner = ParserTuner(lambda _: nullcontext(scene.vocabulary), reasoner.ask_many, lambda scene: scene)
        with status("Reading and generating sentences"):
            by_clevr, by_people, without_scenes = (
                [read for row in rows if isinstance(read := attempt(tuner.read, *row), Asked)]
                for rows in (generated_by_clevr, learning, sceneless)
            )
            known = generated(GENERATED_PER_STEP * steps, random)
            known += CLEVR_COPIES * [*_by_grammar(by_clevr)] + PEOPLE_COPIES * [*_by_grammar(without_scenes)]
        network = train(known, steps, random, lambda steps: progress(steps, "Learning from forms"))
        network.save(out / "before-answers.safetensors")
        parsed = {sentence for sentence, _ in known}
        asked = by_people + [one for one in without_scenes if question_sentence(one.question.tokens) not in parsed]
        learned = tuner.tune(network, asked, known, random, lambda steps: progress(steps, "Learning from answers"))
    network.save(out / BUNDLED.name)
    counts = {"sentences": len(parsed), "answers": len(asked), "learned_from": len(learned)}
    return {"parser": str(out / BUNDLED.name), **counts}


def _by_grammar(questions: Iterable[Asked]) -> Iterator[Pair]:
    """The grammar's parses, except those that could not give the known answer."""
    for question, answer, _ in questions:
        form = attempt(parse, question.tokens, "question")
        if isinstance(form, BlicketError) or left_out(form, question.tokens):
            continue
        program = attempt(question.program, form)
        if isinstance(program, Program) and can_give(program, answer, question.vocabulary):
            yield question_sentence(question.tokens), form
