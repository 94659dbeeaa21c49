"""`blicket train`: which recipe runs, and with which options."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from blicket.errors import BlicketError
from blicket.models.folder import ModelFolder
from blicket.perception.encoders.backbones import find_checkpoint, is_resnet
from blicket.research.checkpoints import make_folder
from blicket.research.datasets.folders import read_classes
from blicket.research.mask_rcnn_training import train_mask_rcnn
from blicket.research.parser import train_parser
from blicket.research.photo_recipes import ENCODERS, birds, own, train_paper_model, train_photos
from blicket.research.photo_training import train_close_model
from blicket.research.tabletop.recipe import Plan, train_tabletop


@dataclass(frozen=True)
class Options:
    """The options that only some recipes take. None means not given."""

    encoder: str | None = None
    supervision: str | None = None
    render: int | None = None
    detector_from: str | None = None
    fine_tune: bool | None = None
    pictures: Path | None = None
    ontology: Path | None = None
    learner: str | None = None
    measure: str | None = None


TAKES = {
    "birds": {"encoder", "learner", "measure"},
    "photos": {"encoder", "learner", "measure"},
    "classes": {"encoder", "ontology"},
    "tabletop": {"encoder", "supervision", "render", "detector_from", "fine_tune"},
    "parser": set(),
    "mask-rcnn": {"pictures"},
}


def train(
    name: str | None, data: Path | None, out: Path, steps: int | None, seed: int, options: Options | None = None
) -> dict[str, object]:
    options = options or Options()
    if name is None:
        name = "classes"
    elif data is None and name != "tabletop" and Path(name).is_dir():  # tabletop can render its own data
        name, data = "classes", Path(name)
    if name not in TAKES:
        raise BlicketError(f'There is no recipe "{name}". Name a folder of classes, or one of: {", ".join(TAKES)}.')
    given: dict[str, Any] = {
        field.name: value for field in fields(options) if (value := getattr(options, field.name)) is not None
    }
    if foreign := sorted(given.keys() - TAKES[name]):
        raise BlicketError(f'The recipe "{name}" does not take --{foreign[0].replace("_", "-")}.')
    encoder = find_checkpoint(options.encoder or ENCODERS.get(name, "dinov2"))
    if name == "tabletop":
        if data and not data.is_dir():
            raise BlicketError(f"There is no folder {data}.")
        given["encoder"] = encoder
        plan = Plan(steps=steps, seed=seed, **given)
        return train_tabletop(data, make_folder(out), plan)
    if data is None:
        own_data = {"mask-rcnn": "a COCO file. Name it", "classes": "a folder with one subfolder for each. Name it"}
        needs = own_data.get(name, "its data sets. Name their folder")
        raise BlicketError(f'The recipe "{name}" needs {needs} with --data.')
    if name == "mask-rcnn":
        return train_mask_rcnn(data, options.pictures, out, steps, seed)
    if name == "parser":
        return train_parser(data, make_folder(out), steps, seed)
    if name == "classes":
        domain = read_classes(data, options.ontology)
        report = _written(make_folder(out), train_close_model(own(domain), encoder, steps, seed))
        return report | {"pictures": len(domain.corpus.regions), "notes": domain.notes}
    if options.learner or options.measure:
        choices = options.learner or "falcon-g", options.measure or "box"
        return _written(make_folder(out), train_paper_model(name, data, *choices, encoder, steps, seed))
    if name == "birds":
        recipe = birds(data)
        return _written(make_folder(out), train_close_model(recipe, encoder, steps, seed))
    if is_resnet(encoder):
        raise BlicketError(
            'The recipe "photos" pools the patches of a DINOv2, so it takes a ResNet only together with --learner.'
        )
    return _written(make_folder(out), train_photos(data, encoder, steps, seed))


def _written(out: Path, model: ModelFolder) -> dict[str, object]:
    model.write(out)
    return {"model": str(out), "words": len(model.words), "embeddings": len(model.embeddings)}
