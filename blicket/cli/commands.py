"""The commands. Each imports what it needs when it runs, so that the light ones stay quick."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from typer import Argument, Option

from blicket.answer import Answer
from blicket.cli.boxes import with_boxes
from blicket.cli.output import answer_text, concepts_text, report_text, show, suggestions_text, write_json
from blicket.errors import BlicketError
from blicket.reasoner import Reasoner

app = typer.Typer(
    help="Learn a visual word from one picture and a sentence, and answer questions with it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Item = TypeVar("Item")

PAPER_LEARNERS, PAPER_MEASURES = "falcon-g, falcon-r, nscl-gnn or nscl-lstm", "box, hyperplane or hypercone"
ENCODERS = "dinov2, dinov2-base, resnet18 or resnet50, in place of the recipe's own."
EXPERIMENTS = (
    "cub, gqa, relations, new-relations, taxonomy, clevr, language, tabletop or new-words. FALCON's tables: "
    "falcon-cub, falcon-clevr, falcon-gqa, continual, biased, graph-types, fewer-concepts, related-concepts or "
    "entailment. VCML's: vcml-synonyms, vcml-biased, vcml-few-shot, vcml-referring or vcml-metaconcepts."
)

DEFAULT_KB = Path("blicket.kb")
Kb = Annotated[Path, Option("--kb", envvar="BLICKET_KB", help="The knowledge base.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Pictures = Annotated[list[Path] | None, Argument(help="Picture files.", show_default=False)]
ParserChoice = Annotated[str, Option(help="auto (the grammar, and then the neural parser), grammar or neural.")]
ParserFile = Annotated[Path | None, Option(envvar="BLICKET_PARSER_FILE", help="A neural parser from `tune`.")]
DetectorChoice = Annotated[
    str | None, Option(help="detr, proposals, detr+proposals or a Mask R-CNN weights file, in place of the model's.")
]
TypedBoxes = Annotated[
    list[str] | None, Option("--box", metavar="X0,Y0,X1,Y1", help="An object's corners in pixels. Repeat it for each.")
]
BoxesFile = Annotated[Path | None, Option("--boxes", help="A COCO file that holds the pictures' boxes.")]
Seed = Annotated[int, Option(min=0, help="The seed of all random choices.")]


def _exists(kb: Path) -> bool:
    path = Path(os.path.expanduser(kb))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    return path.exists() and path.stat().st_size > 0


def _open(kb: Path, parser: str = "auto", parser_file: Path | None = None, detector: str | None = None) -> Reasoner:
    """Only `init` creates a file, so that a mistyped --kb does not start a second knowledge base."""
    if not _exists(kb):
        raise BlicketError(f"There is no knowledge base at {kb}. Make one with `blicket init`, or name one with --kb.")
    return Reasoner.open(kb, parser=parser, parser_file=parser_file, detector=detector)


def _raised(outcome: Item | BlicketError) -> Item:
    if isinstance(outcome, BlicketError):
        raise outcome
    return outcome


@app.command()
def demo(as_json: Json = False) -> None:
    """Teach a new shape and a new colour from one picture each, and ask about other pictures."""
    from blicket.experiments.demo import story

    turns = []
    for turn in story():
        text = answer_text(turn.result) if isinstance(turn.result, Answer) else turn.result
        turns.append({"picture": turn.picture, "text": turn.text, "result": turn.result})
        if not as_json:
            show(False, None, f"[{turn.picture}]\n> {turn.text}\n{text}\n")
    if as_json:
        show(True, turns, None)


@app.command()
def init(
    model: Annotated[
        str | None, Option(help="photos (the default), birds, tabletop, or a folder from `train`.")
    ] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Make a knowledge base. One that exists is left as it is."""
    created = not _exists(kb)
    with Reasoner.open(kb, model) as reasoner:
        count = len(reasoner.concepts())
    text = f"Made {kb}, with {count} concepts." if created else f"{kb} exists, with {count} concepts."
    show(as_json, {"kb": str(kb), "created": created, "concepts": count}, text)


@app.command()
def teach(
    text: Annotated[str, Argument(help="One or more sentences.")],
    pictures: Pictures = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
    detector: DetectorChoice = None,
    box: TypedBoxes = None,
    boxes: BoxesFile = None,
) -> None:
    """Teach a word: "This is a wug. It is a kind of bird."."""
    with _open(kb, parser, parser_file, detector) as reasoner:
        shown = with_boxes(reasoner, pictures or (), box or (), boxes, detector)
        lesson = reasoner.teach(text, *[_raised(picture) for picture in shown])
    show(as_json, lesson, lesson)


@app.command()
def ask(
    question: Annotated[str, Argument(help="English, or a program.")],
    pictures: Pictures = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
    detector: DetectorChoice = None,
    box: TypedBoxes = None,
    boxes: BoxesFile = None,
) -> None:
    """Answer a question about each picture ("Is there a wug?"), or one about words, which needs none."""
    with _open(kb, parser, parser_file, detector) as reasoner:
        shown = with_boxes(reasoner, pictures or (), box or (), boxes, detector)
        if not pictures or len(pictures) == 1:
            answer = reasoner.ask(question, _raised(shown[0]) if shown else None)
            show(as_json, answer, answer_text(answer))
            return
        answered = iter(reasoner.ask_many((question, each) for each in shown if not isinstance(each, BlicketError)))
    answers = {
        str(path): Answer(None, 0.0, reason=str(each)) if isinstance(each, BlicketError) else next(answered)
        for path, each in zip(pictures, shown, strict=True)
    }
    failures = "\n".join(dict.fromkeys(answer.reason or "" for answer in answers.values() if answer.program is None))
    if any(answer.program for answer in answers.values()):
        rows = [{"picture": picture, **vars(answer)} for picture, answer in answers.items()]
        show(as_json, rows, "\n".join(f"{picture}: {answer}" for picture, answer in answers.items()))
    if failures:
        raise BlicketError(failures)


@app.command()
def parse(
    text: Annotated[str, Argument(help="A question or a lesson.")],
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser: ParserChoice = "auto",
    parser_file: ParserFile = None,
) -> None:
    """Show what a text is taken to mean, which parser read it, and how sure it is."""
    with _open(kb, parser, parser_file) as reasoner:
        reading = reasoner.parse(text)
    show(as_json, reading, reading)


@app.command()
def suggest(
    name: Annotated[str | None, Argument(help="A word that was seen.", show_default=False)] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Rank a word's likely parents, siblings and duplicates. With no word, list the facts that pictures contradict."""
    with _open(kb) as reasoner:
        found = reasoner.suggest(name)
    nothing = (
        "No stated fact was found that the pictures contradict." if name is None else "There is nothing to suggest."
    )
    show(as_json, found, suggestions_text(found) or nothing)


@app.command()
def tune(
    answers: Annotated[Path, Argument(help="A CSV or JSON file of question, answer and picture.")],
    out: Annotated[Path, Option(help="The new file to write the parser to.")],
    scenes: Annotated[Path | None, Option(help="A CLEVR scenes file, in place of the pictures.")] = None,
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
    parser_file: ParserFile = None,
    seed: Seed = 0,
) -> None:
    """Teach the neural parser your way of asking, from questions and their answers alone."""
    from blicket.datasets.answered import read_answered
    from blicket.datasets.clevr import read_scenes
    from blicket.experiments.display import status

    rows, known = read_answered(answers), read_scenes(scenes) if scenes else None
    pictures = {name: answers.parent / name for *_, name in rows if name} if known is None else known
    if lacking := [name for *_, name in rows if name and name not in pictures]:
        print(f"{scenes} lacks the scenes of {len(lacking)} questions, such as {lacking[0]}.", file=sys.stderr)
    with _open(kb, "auto", parser_file) as reasoner, status("Learning from answers"):
        tuning = reasoner.tune_parser([(text, answer, pictures.get(name)) for text, answer, name in rows], out, seed)
    show(as_json, tuning, f"{tuning}\nUse the new parser with --parser-file {out}")


@app.command("import")
def import_(file: Annotated[Path, Argument(help="A Turtle file.")], kb: Kb = DEFAULT_KB, as_json: Json = False) -> None:
    """Add an ontology's classes and their hierarchy."""
    with _open(kb) as reasoner:
        report = reasoner.import_ontology(file)
    show(as_json, report, report_text(asdict(report)))


@app.command()
def concepts(kb: Kb = DEFAULT_KB, as_json: Json = False) -> None:
    """List the concepts, how each is known, and what it is a kind of."""
    with _open(kb) as reasoner:
        known = reasoner.concepts()
    show(as_json, known, concepts_text(known))


@app.command()
def forget(
    name: Annotated[str, Argument(help="A concept's name or IRI.")],
    kb: Kb = DEFAULT_KB,
    as_json: Json = False,
) -> None:
    """Drop all that was taught or bundled about a word. What was imported stays."""
    with _open(kb) as reasoner:
        name = reasoner.forget(name)
    show(as_json, {"forgotten": name}, f'Forgot all that was taught or bundled about "{name}".')


@app.command()
def train(
    out: Annotated[Path, Option(help="The folder to write the model to.")],
    recipe: Annotated[
        str | None,
        Argument(help="Your folder, with a subfolder for each class. Or birds, photos, tabletop, parser or mask-rcnn."),
    ] = None,
    ontology: Annotated[Path | None, Option(help="For your folder: a Turtle file that places its classes.")] = None,
    learner: Annotated[str | None, Option(help=f"For birds and photos: {PAPER_LEARNERS}.")] = None,
    measure: Annotated[str | None, Option(help=f"With --learner: {PAPER_MEASURES}.")] = None,
    data: Annotated[
        Path | None, Option(help="The folder that holds the data sets, or for mask-rcnn a COCO file.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Steps of training, in place of the recipe's own.")] = None,
    encoder: Annotated[str | None, Option(help=ENCODERS)] = None,
    supervision: Annotated[str | None, Option(help="For tabletop: labels (the default) or answers.")] = None,
    render: Annotated[int | None, Option(min=0, help="For tabletop: how many pictures to render and add.")] = None,
    detector_from: Annotated[str | None, Option(help="For tabletop: a model whose detector to keep.")] = None,
    fine_tune: Annotated[bool, Option("--fine-tune", help="For tabletop: train the backbone too.")] = False,
    pictures: Annotated[Path | None, Option(help="For mask-rcnn: the folder of the COCO file's pictures.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Build a bundled model from its data, or a model or a Mask R-CNN from yours."""
    from blicket.experiments.train import Options, train

    options = Options(
        encoder, supervision, render, detector_from, fine_tune or None, pictures, ontology, learner, measure
    )
    report = train(recipe, data, out, steps, seed, options)
    show(as_json, report, report_text(report))


@app.command()
def render(
    out: Annotated[Path, Option(help="The folder to write the data set to.")],
    count: Annotated[int, Option(min=1, max=1_000_000, help="How many pictures.")] = 10,
    split: Annotated[str, Option(help="clevr, novel, practice, cogent-a, cogent-b or biased[-COLOR-SHAPE].")] = "clevr",
    questions: Annotated[int, Option(min=0, max=1000, help="Questions, and expressions, for each picture.")] = 10,
    seed: Seed = 1,  # with 0, these would be the pictures that `train` renders
    as_json: Json = False,
) -> None:
    """Render tabletop scenes in CLEVR's layout, with boxes, masks, questions and referring expressions."""
    from blicket.experiments.rendering import render_data_set

    report = render_data_set(out, split, count, questions, seed)
    show(as_json, report, report_text(report))


@app.command("eval")
def eval_(
    experiment: Annotated[str, Argument(help=EXPERIMENTS)],
    data: Annotated[Path | None, Option(help="The folder that holds cub/, gqa/ and clevr/.")] = None,
    model: Annotated[str | None, Option(help="A model in place of the experiment's bundled one.")] = None,
    split: Annotated[str, Option(help="test, or val for tuning.")] = "test",
    learner: Annotated[str | None, Option(help="For a table: only this one of its learners.")] = None,
    measure: Annotated[str | None, Option(help=f"For a table: only {PAPER_MEASURES}.")] = None,
    encoder: Annotated[str | None, Option(help=f"For a table: {ENCODERS}")] = None,
    steps: Annotated[int | None, Option(min=1, help="For a table: the steps of each stage of training.")] = None,
    seeds: Annotated[int | None, Option(min=1, max=100, help="For a table: how many, from --seed on.")] = None,
    detect: Annotated[bool, Option("--detect", help="For cub: find the birds, in place of the true boxes.")] = False,
    out: Annotated[Path | None, Option(help="A file to write the result to, as JSON.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Measure accuracy on a public data set."""
    from blicket.experiments.evaluate import Options, evaluate

    if out and (out.is_dir() or not out.parent.is_dir()):
        raise BlicketError(f"Cannot write to {out}. Name a file in a folder that exists.")
    options = Options(learner, measure, encoder, steps, seeds, detect or None)
    report = evaluate(experiment, data, model, split, seed, options)
    show(as_json, report, report_text(report))
    if out:
        write_json(out, report)


@app.command()
def bench(
    measure: Annotated[str, Option(help="box, hyperplane, hypercone or halfspace.")] = "box",
    backend: Annotated[str, Option(help="auto, fused, torch or reference.")] = "auto",
    threads: Annotated[int, Option(min=1, max=1024, help="CPU threads.")] = 1,
    questions: Annotated[Path | None, Option(help="A CLEVR questions file, in place of random programs.")] = None,
    scenes: Annotated[Path | None, Option(help="The CLEVR scenes file that goes with it.")] = None,
    device: Annotated[str, Option(help="cpu, or a torch device such as cuda.")] = "cpu",
    sweep: Annotated[bool, Option("--sweep", help="Also vary one thing at a time.")] = False,
    plot: Annotated[Path | None, Option(help="Draw the sweep in a PNG, SVG or PDF file.")] = None,
    stream: Annotated[int | None, Option(min=1, help="Also stream this many programs, in batches.")] = None,
    as_json: Json = False,
) -> None:
    """Measure the executor's speed and memory."""
    from blicket.experiments import bench, sweeps

    if plot:
        sweeps.check_plot(plot)
    setup = bench.Setup(*bench.load_workload(questions, scenes), measure, backend, threads, device)
    report = bench.bench(setup)
    if stream:
        report["stream"] = bench.stream(setup, stream)
    if sweep or plot:
        report["sweeps"] = sweeps.sweep(setup)
    if plot:
        sweeps.plot(report["sweeps"], plot)
    show(as_json, report, report_text(report))
