"""Commands that train, render and measure."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from blicket.cli.options import Json, Seed
from blicket.cli.output import report_text, show, write_json
from blicket.common.devices import check_device, named_device
from blicket.common.lazy import lazy_imports
from blicket.common.saving import check_target

with lazy_imports(__name__):
    from blicket.research import bench as benchmark
    from blicket.research import evaluate, rendering, sweeps
    from blicket.research import train as training

app = typer.Typer()

PAPER_LEARNERS, PAPER_MEASURES = "falcon-g, falcon-r, nscl-gnn or nscl-lstm", "box, hyperplane or hypercone"
ENCODERS = "dinov2, dinov2-base, resnet18 or resnet50, in place of the recipe's own."
EXPERIMENTS = (
    "coco, domains, colours, questions, cub, gqa, relations, new-relations, taxonomy, clevr, language, tabletop "
    "or new-words. "
    "FALCON's tables: "
    "falcon-cub, falcon-clevr, falcon-gqa, continual, biased, graph-types, fewer-concepts, related-concepts or "
    "entailment. VCML's: vcml-synonyms, vcml-biased, vcml-few-shot, vcml-referring or vcml-metaconcepts."
)


@app.command()
def train(
    out: Annotated[Path, Option(help="The folder to write the model to.")],
    recipe: Annotated[
        str | None,
        Argument(help="Your folder, with a subfolder for each class. Or birds, photos, tabletop, parser or mask-rcnn."),
    ] = None,
    ontology: Annotated[Path | None, Option(help="For your folder: an ontology that places its classes.")] = None,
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
    check_device()
    options = training.Options(
        encoder, supervision, render, detector_from, fine_tune or None, pictures, ontology, learner, measure
    )
    report = training.train(recipe, data, out, steps, seed, options)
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
    report = rendering.render_data_set(out, split, count, questions, seed)
    show(as_json, report, report_text(report))


@app.command("eval")
def eval_(
    experiment: Annotated[str, Argument(help=EXPERIMENTS)],
    data: Annotated[Path | None, Option(help="The folder that holds the data sets, such as coco/ and cub/.")] = None,
    model: Annotated[str | None, Option(help="A model in place of the experiment's bundled one.")] = None,
    split: Annotated[str, Option(help="test, or val for tuning.")] = "test",
    learner: Annotated[str | None, Option(help="For a table: only this one of its learners.")] = None,
    measure: Annotated[str | None, Option(help=f"For a table: only {PAPER_MEASURES}.")] = None,
    encoder: Annotated[str | None, Option(help=f"For a table: {ENCODERS}")] = None,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="For FALCON's tables on CUB: first train a ResNet on the base species.")
    ] = False,
    steps: Annotated[int | None, Option(min=1, help="For a table: the steps of each stage of training.")] = None,
    seeds: Annotated[int | None, Option(min=1, max=100, help="For a table: how many, from --seed on.")] = None,
    detect: Annotated[bool, Option("--detect", help="For cub: find the birds, in place of the true boxes.")] = False,
    out: Annotated[Path | None, Option(help="A file to write the result to, as JSON.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Measure accuracy on a public data set."""
    check_device()
    if out:
        check_target(out)
    options = evaluate.Options(learner, measure, encoder, steps, seeds, detect or None, fine_tune or None)
    report = evaluate.evaluate(experiment, data, model, split, seed, options)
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
    sweep: Annotated[bool, Option("--sweep", help="Also vary one thing at a time.")] = False,
    plot: Annotated[Path | None, Option(help="Draw the sweep in a PNG, SVG or PDF file.")] = None,
    stream: Annotated[int | None, Option(min=1, help="Also stream this many programs, in batches.")] = None,
    as_json: Json = False,
) -> None:
    """Measure the executor's speed and memory."""
    if plot:
        sweeps.check_plot(plot)
    device = str(named_device() or "cpu")
    setup = benchmark.Setup(*benchmark.load_workload(questions, scenes), measure, backend, threads, device)
    report = benchmark.bench(setup)
    if stream:
        report["stream"] = benchmark.stream(setup, stream)
    if sweep or plot:
        report["sweeps"] = sweeps.sweep(setup)
    if plot:
        sweeps.plot(report["sweeps"], plot)
    show(as_json, report, report_text(report))
