"""`blicket train mask-rcnn`: the papers' detector, from a COCO file."""

import hashlib
import math
from dataclasses import replace
from pathlib import Path
from statistics import median_low

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from blicket.common.devices import find_device
from blicket.common.display import status
from blicket.errors import BlicketError
from blicket.perception.coco import Entry, read_coco
from blicket.perception.detectors.mask_rcnn import LONGER_SIDE, SHORTER_SIDE, STRIDE, as_input, write_weights
from blicket.perception.pictures import read_picture, sides
from blicket.perception.pretrained import fetch
from blicket.research.checkpoints import Checkpoint, Stateful, make_folder

BACKBONE = "timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef"
WEIGHTS = "mask_rcnn.safetensors"
STEPS = 2000
BATCH = 2
REGIONS = 128  # per picture; torchvision's 512 would take most of a step's time on a CPU
LEARNING_RATE = 2e-4
WARM_UP = 0.1  # of the steps
MAX_GRADIENT = 5.0


def train_mask_rcnn(
    coco_file: Path, pictures_folder: Path | None, out: Path, steps: int | None = None, seed: int = 0
) -> dict[str, object]:
    """Without `pictures_folder`, the pictures are beside the COCO file or in `images` there."""
    with status(f"Reading {coco_file}"):
        coco = read_coco(coco_file)
    entries = [replace(e, things=[thing for thing in e.things if min(sides(thing.box)) >= 1]) for e in coco.entries]
    things = [thing for entry in entries for thing in entry.things]
    if not things:
        raise BlicketError(f"{coco_file} has no boxes to learn from.")
    folder, steps = _folder(coco_file, pictures_folder, entries), steps or STEPS
    make_folder(out)

    # Small pictures are not enlarged: that costs time, and shows nothing more.
    side = median_low(min(entry.size or read_picture(folder / entry.name).size) for entry in entries)
    side = min(max(side, STRIDE), SHORTER_SIDE)
    labels = {category: label for label, category in enumerate(coco.categories, 1)}
    device = find_device(None)
    torch.manual_seed(seed)
    network = _network(len(labels) + 1, side).to(device).train()
    optimiser = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _rate(step, steps))

    with coco_file.open("rb") as file:
        settings = {"data": hashlib.file_digest(file, "sha256").hexdigest(), "backbone": BACKBONE}
    parts: dict[str, Stateful] = {"network": network, "optimiser": optimiser, "schedule": schedule}
    with Checkpoint(out / "mask_rcnn.checkpoint", settings, **parts) as checkpoint:
        for step, random in checkpoint.steps(steps, seed, "Training Mask R-CNN"):
            batch = [
                _example(entries[index], folder, labels, side, random.random() < 0.5)
                for index in _turn(len(entries), step, seed)
            ]
            targets = [{name: value.to(device) for name, value in target.items()} for _, target in batch]
            losses = network([pixels.to(device) for pixels, _ in batch], targets)
            optimiser.zero_grad()
            torch.stack([*losses.values()]).sum().backward()
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT)
            optimiser.step()
            schedule.step()
        write_weights(network, list(coco.categories.values()), side, out / WEIGHTS)
    return {
        "detector": str(out / WEIGHTS),
        "pictures": len(entries),
        "classes": len(labels),
        "objects": len(things),
        "objects_with_a_box_for_a_mask": sum(not thing.polygons and thing.runs is None for thing in things),
        "crowds_left_out": coco.crowds,
        "boxes_under_a_pixel_left_out": sum(len(entry.things) for entry in coco.entries) - len(things),
    }


def _folder(coco_file: Path, named: Path | None, entries: list[Entry]) -> Path:
    """Find the pictures' folder, and check now that none is missing, before an hour of training."""
    places = [named] if named else [coco_file.parent, coco_file.parent / "images"]
    folder = next((place for place in places if (place / entries[0].name).is_file()), places[0])
    if missing := [entry.name for entry in entries if not (folder / entry.name).is_file()]:
        raise BlicketError(
            f"{folder} lacks {len(missing):,} of the pictures in {coco_file}, such as {missing[0]}. "
            "Name their folder with --pictures."
        )
    return folder


def _network(classes: int, side: int) -> nn.Module:
    weights = safetensors.torch.load_file(fetch(BACKBONE) / "model.safetensors")
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)  # with frozen batch normalisation
    backbone.body.load_state_dict({key: value for key, value in weights.items() if not key.startswith("fc.")})
    return MaskRCNN(backbone, classes, min_size=side, max_size=LONGER_SIDE, box_batch_size_per_image=REGIONS)


def _rate(step: int, steps: int) -> float:
    return min(1, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


def _turn(pictures: int, step: int, seed: int) -> list[int]:
    """The pictures of a step's batch. Each epoch shows every picture once, in a new random order."""
    places = [divmod(place, pictures) for place in range(step * BATCH, (step + 1) * BATCH)]
    return [np.random.default_rng([seed, epoch, 1]).permutation(pictures)[place] for epoch, place in places]


def _example(
    entry: Entry, folder: Path, labels: dict[str, int], side: int, mirrored: bool
) -> tuple[Tensor, dict[str, Tensor]]:
    image = read_picture(folder / entry.name)
    entry.check_size(image.size)
    pixels = as_input(image, side)
    height, width = pixels.shape[1:]
    boxes = torch.tensor([thing.box for thing in entry.things]).reshape(-1, 4)
    boxes = boxes * torch.tensor([width / image.width, height / image.height] * 2)
    masks = torch.zeros(len(boxes), height, width, dtype=torch.uint8)
    for mask, thing in zip(masks, entry.things, strict=True):
        whole = torch.tensor(thing.mask(image.size), dtype=torch.uint8)
        mask[:] = nn.functional.interpolate(whole[None, None], (height, width), mode="nearest-exact")[0, 0]
    if mirrored:
        pixels, masks = pixels.flip(-1), masks.flip(-1)
        boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
    classes = torch.tensor([labels[thing.category] for thing in entry.things], dtype=torch.int64)
    return pixels, {"boxes": boxes, "labels": classes, "masks": masks}
