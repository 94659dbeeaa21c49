"""`blicket train`: which recipe runs, and with which options."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from blicket.errors import BlicketError
from blicket.experiments.mask_rcnn import train_mask_rcnn
from blicket.experiments.parser import train_parser
from blicket.experiments.photo_recipes import RECIPES, train_photo_model
from blicket.experiments.tabletop.recipe import Plan, train_tabletop
from blicket.experiments.tabletop.words import write_words
from blicket.perception.encoders.backbones import find_checkpoint


@dataclass(frozen=True)
class Options:
    """Those that only some recipes take. None where not given."""

    encoder: str | None = None
    supervision: str | None = None
    render: int | None = None
    detector_from: str | None = None
    fine_tune: bool | None = None
    pictures: Path | None = None


TAKES = {
    "birds": {"encoder"},
    "photos": {"encoder"},
    "tabletop": {"encoder", "supervision", "render", "detector_from", "fine_tune"},
    "parser": set(),
    "mask-rcnn": {"pictures"},
}


def train(
    name: str, data: Path | None, out: Path, steps: int | None, seed: int, options: Options | None = None
) -> dict[str, object]:
    options = options or Options()
    if name not in TAKES:
        raise BlicketError(f'There is no recipe "{name}". There are: {", ".join(TAKES)}.')
    given: dict[str, Any] = {
        field.name: value for field in fields(options) if (value := getattr(options, field.name)) is not None
    }
    if foreign := sorted(given.keys() - TAKES[name]):
        raise BlicketError(f'The recipe "{name}" does not take --{foreign[0].replace("_", "-")}.')
    encoder = find_checkpoint(options.encoder or "dinov2")
    if name == "tabletop":
        if not given:
            return write_words(_made(out))
        if data and not data.is_dir():
            raise BlicketError(f"There is no folder {data}.")
        given["encoder"] = encoder
        plan = Plan(steps=steps, seed=seed, **given)
        return train_tabletop(data, _made(out), plan)
    if data is None:
        needs = "a COCO file. Name it" if name == "mask-rcnn" else "its data sets. Name their folder"
        raise BlicketError(f'The recipe "{name}" needs {needs} with --data.')
    if name == "mask-rcnn":
        return train_mask_rcnn(data, options.pictures, out, steps, seed)
    if name == "parser":
        return train_parser(data, _made(out), steps, seed)
    return train_photo_model(RECIPES[name](data), encoder, _made(out), steps, seed)


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BlicketError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    return folder
