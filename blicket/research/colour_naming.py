"""`blicket eval colours`: naming the colour of GQA's true boxes, beside plain SigLIP 2."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from blicket.common.display import progress
from blicket.errors import BlicketError
from blicket.reasoner import Reasoner
from blicket.research import plain_parts
from blicket.research.datasets.corpus import Region
from blicket.research.datasets.gqa import is_tested, read_scene_graphs
from blicket.research.metrics import percent
from blicket.research.one_shot import Report

COLOURS = ("black", "blue", "brown", "gray", "green", "orange", "pink", "purple", "red", "white", "yellow")
MOST_VAL_BOXES = 400
QUESTION = "What color is it?"


def colours(data: Path, model: str | None, split: str, seed: int) -> Report:
    """The accuracy, in percent, of "What color is it?" about a scene of one true box.

    A refusal, and any answer outside the 11 basic colours, is wrong. SigLIP 2 chooses among the 11 for the crop.
    """
    boxes = coloured_boxes(data / "gqa", split, seed)
    with Reasoner.open(":memory:", model or "photos") as reasoner:
        scenes = [reasoner.see(region.picture, [region.box]) for region in progress([*boxes], "Seeing")]
        answers = [answer.value for answer in reasoner.ask_many((QUESTION, scene) for scene in scenes)]
    crops = plain_parts.siglip([(region.picture, region.box) for region in boxes])
    prompts = plain_parts.siglip_names([f"{colour} object" for colour in COLOURS])
    plain = [COLOURS[best] for best in (crops @ prompts.T).argmax(1)]
    systems: dict[str, Sequence[object]] = {"Blicket": answers, "SigLIP 2": plain}
    return {
        "boxes": len(boxes),
        "rows": [
            {"system": system, "right": percent(a == colour for a, colour in zip(own, boxes.values(), strict=True))}
            for system, own in systems.items()
        ],
        "refused": answers.count(None),
        "outside_the_eleven": sum(answer not in (*COLOURS, None) for answer in answers),
    }


def coloured_boxes(folder: Path, split: str, seed: int) -> dict[Region, str]:
    """The boxes that have exactly one basic colour: all of the test photographs', or a sample of the others'."""
    boxes = [
        (region, own.pop())
        for graph in read_scene_graphs(folder)
        if is_tested(graph) == (split == "test")
        for region in graph.regions
        if len(own := {*COLOURS} & region.concepts - {region.name}) == 1 and region.picture.exists()
    ]
    if not boxes:
        raise BlicketError(f'No photograph of the split "{split}" in {folder} has a box with a colour.')
    return dict(Random(seed).sample(boxes, MOST_VAL_BOXES) if split == "val" and len(boxes) > MOST_VAL_BOXES else boxes)
