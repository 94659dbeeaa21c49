"""A ResNet fine-tuned on CUB's base species, since the paper trains its backbone. It is kept in the user's cache."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import cast

import torch
from platformdirs import user_cache_path
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from blicket.common.devices import find_device
from blicket.common.display import progress
from blicket.common.saving import digest_of, replacing
from blicket.perception import pretrained
from blicket.perception.encoders.backbones import ResNet, load_backbone
from blicket.perception.pictures import read_picture
from blicket.research.datasets.corpus import Region, augmented, by_name
from blicket.research.features import cut_out

# The side of the pictures in each epoch. Small ones are quicker, and the last is the size that the encoder uses.
SIDES = (128, 128, 128, 160, 160, 160, 192, 224)
STAGES = ("layer3", "layer4")  # the earlier ones stay frozen, which saves a third of the time
BATCH, RATE, HEAD_RATE, WEIGHT_DECAY, LABEL_SMOOTHING = 32, 5e-4, 5e-3, 0.05, 0.1


def fine_tuned(checkpoint: str, regions: Sequence[Region]) -> Path:
    """The file of the backbone's weights after it has learned to classify the regions by name."""
    recipe = SIDES, STAGES, BATCH, RATE, HEAD_RATE, WEIGHT_DECAY, LABEL_SMOOTHING
    examples = [(digest_of(region.picture), region.box, region.name) for region in regions]
    key = hashlib.sha256(repr((checkpoint, recipe, examples)).encode()).hexdigest()[:16]
    file = user_cache_path("blicket", ensure_exists=True) / f"resnet-{key}.safetensors"
    if not file.exists():
        backbone = cast(ResNet, load_backbone(checkpoint))
        _train(backbone, regions, find_device(None))
        with replacing(file) as draft:
            save_file({name: weight.cpu().contiguous() for name, weight in backbone.state_dict().items()}, draft)
    return file


def _train(backbone: ResNet, regions: Sequence[Region], device: torch.device) -> None:
    random, names = Random(0), [*by_name(regions)]
    backbone.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    stages = nn.ModuleList(map(backbone.network.get_submodule, STAGES)).train().requires_grad_()
    head = nn.Linear(cast(int, backbone.network.num_features), len(names), bias=False, device=device)
    nn.init.zeros_(head.weight)
    batches = []
    for side in SIDES:
        shuffled = random.sample(regions, len(regions))
        batches += [(shuffled[start : start + BATCH], side) for start in range(0, len(regions), BATCH)]
    groups = [{"params": part.parameters()} for part in (stages, head)]
    optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [RATE, HEAD_RATE], len(batches), pct_start=0.15)
    for batch, side in progress(batches, "Fine-tuning"):
        with torch.autocast(device.type, enabled=pretrained.fastest_dtype(device) == torch.bfloat16):
            summary = backbone(_pixels(batch, side, random).to(device)).summary
        classes = torch.tensor([names.index(region.name) for region in batch], device=device)
        optimiser.zero_grad()
        cross_entropy(head(summary), classes, label_smoothing=LABEL_SMOOTHING).backward()
        optimiser.step()
        schedule.step()


def _pixels(regions: Sequence[Region], side: int, random: Random) -> Tensor:
    """A new random crop of each region, mirrored half of the time."""
    views = [replace(augmented(region, random), mirrored=random.random() < 0.5) for region in regions]
    crops = [cut_out(read_picture(view.picture), view) for view in views]
    return pretrained.as_batch(crops, (side, side)).contiguous(memory_format=torch.channels_last)
