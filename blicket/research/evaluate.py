"""`blicket eval`: which experiment runs, and with which options."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from blicket.answers.records import Value
from blicket.engine import Executor
from blicket.engine.backends import BACKENDS
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.errors import BlicketError
from blicket.reasoner import Reasoner
from blicket.research.coco_search import coco
from blicket.research.colour_naming import colours
from blicket.research.datasets.clevr import read_questions, same_answer
from blicket.research.domain_sorting import domains
from blicket.research.falcon.falcon_tables import TABLES as FALCON_TABLES
from blicket.research.falcon.falcon_tables import Plan
from blicket.research.language import language
from blicket.research.one_shot import Report, cub, gqa
from blicket.research.photo_questions import questions
from blicket.research.relations import relations, taught_relations
from blicket.research.tabletop.accuracy import new_words, tabletop
from blicket.research.taxonomy import taxonomy
from blicket.research.vcml import vcml_tables

TABLES = FALCON_TABLES | vcml_tables.TABLES


@dataclass(frozen=True)
class Options:
    """The options that only some experiments take. None means not given."""

    learner: str | None = None
    measure: str | None = None
    encoder: str | None = None
    steps: int | None = None
    seeds: int | None = None
    detect: bool | None = None
    fine_tune: bool | None = None


def clevr(data: Path, model: str | None, split: str, seed: int) -> Report:
    """Accuracy on ground-truth scenes: from the programs on every back end, and from the English."""
    part = "val" if split == "test" else "train"
    questions = read_questions(
        data / f"clevr/questions/CLEVR_{part}_questions.json", data / f"clevr/scenes/CLEVR_{part}_scenes.json"
    )
    scenes = [question.scene for question in questions]

    def right(values: Iterable[Value]) -> int:
        return sum(same_answer(value, q.answer) for value, q in zip(values, questions, strict=True))

    report = {"questions": len(questions)}
    for backend in BACKENDS:
        executor = Executor(kinds=CLEVR_KINDS, relations=CLEVR_RELATIONS, backend=backend).eval()
        tape = executor.compile([question.program for question in questions], [*map(len, scenes)])
        report[f"right_on_{backend}"] = right(executor(tape, scenes).values())
    with Reasoner.open(":memory:", model or "photos") as reasoner:
        answers = reasoner.ask_many((question.text, question.scene) for question in questions)
    return report | {"right_from_english": right(answer.value for answer in answers)}


EXPERIMENTS = {
    "coco": coco,
    "domains": domains,
    "colours": colours,
    "questions": questions,
    "cub": cub,
    "gqa": gqa,
    "relations": relations,
    "new-relations": taught_relations,
    "taxonomy": taxonomy,
    "clevr": clevr,
    "language": language,
    "tabletop": tabletop,
}


def evaluate(
    name: str, data: Path | None, model: str | None, split: str, seed: int, options: Options | None = None
) -> Report:
    names, options = [*EXPERIMENTS, "new-words", *TABLES], options or Options()
    if name not in names:
        raise BlicketError(f'There is no experiment "{name}". There are: {", ".join(names)}.')
    if split not in ("val", "test"):
        raise BlicketError(f'The split is "val" or "test", not "{split}".')
    given = {option for option, value in {**asdict(options), "model": model}.items() if value is not None}
    takes = {*asdict(options)} - {"detect"} if name in TABLES else {"model", "detect"} if name == "cub" else {"model"}
    if name in vcml_tables.TABLES:  # each of VCML's learners fixes its measure, and its backbone is frozen
        takes -= {"measure", "fine_tune"}
    if foreign := sorted(given - takes):
        raise BlicketError(f'The experiment "{name}" does not take --{foreign[0].replace("_", "-")}.')
    if name == "new-words":  # renders its own pictures
        return new_words(model, split, seed)
    if data is None:
        raise BlicketError(f'The experiment "{name}" needs its data sets. Name their folder with --data.')
    if name in TABLES:
        seeds = [*range(seed, seed + (options.seeds or (vcml_tables.SEEDS if name in vcml_tables.TABLES else 1)))]
        plan = Plan(
            data,
            split,
            seeds,
            options.learner,
            options.measure,
            options.encoder,
            options.steps,
            bool(options.fine_tune),
        )
        return {"experiment": name, "split": split, "seeds": seeds, "rows": TABLES[name](plan)}
    if options.detect:
        return cub(data, model, split, seed, detect=True)
    return EXPERIMENTS[name](data, model, split, seed)
