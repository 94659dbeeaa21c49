"""Pretrained networks, each as a summary of a crop and feature maps from several depths."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from blicket.common.lazy import lazy_imports
from blicket.common.once import once
from blicket.errors import BlicketError

with lazy_imports(__name__):
    import timm

    from blicket.perception import pretrained

DINOV2_SMALL = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
CHECKPOINTS = {
    "dinov2": DINOV2_SMALL,
    "dinov2-base": "facebook/dinov2-base@f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "resnet18": "timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50": "timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef",
}


class Views(NamedTuple):
    summary: Tensor
    """[crops, channels]"""
    maps: list[Tensor]
    """Each [crops, rows, columns, channels], from early to last."""


class Dinov2(nn.Module):
    EARLY = (3, 6, 9)  # layers

    def __init__(self, checkpoint: str) -> None:
        super().__init__()
        self.network = pretrained.load_network("Dinov2Model", checkpoint)

    def forward(self, pixels: Tensor) -> Views:
        output = self.network(pixels, output_hidden_states=True)
        early = (output.hidden_states[layer] for layer in self.EARLY)
        layers = [*(layer_norm(tokens, tokens.shape[-1:]) for tokens in early), output.last_hidden_state]
        grid = [side // self.network.config.patch_size for side in pixels.shape[2:]]
        return Views(layers[-1][:, 0].float(), [tokens[:, 1:].unflatten(1, grid).float() for tokens in layers])


class ResNet(nn.Module):
    def __init__(self, checkpoint: str) -> None:
        super().__init__()
        self.network = (
            timm.create_model(f"local-dir:{pretrained.fetch(checkpoint)}", pretrained=True).eval().requires_grad_(False)
        )

    def forward(self, pixels: Tensor) -> Views:
        maps = self.network.forward_intermediates(pixels, indices=[2, 3, 4], intermediates_only=True)  # type: ignore[operator]
        return Views(maps[-1].float().mean((2, 3)), [layer.permute(0, 2, 3, 1).float() for layer in maps])


def find_checkpoint(name: str) -> str:
    """As "name@revision", which is how a model stores it."""
    checkpoint = CHECKPOINTS.get(name.lower(), name)
    if "@" not in checkpoint or not checkpoint.startswith(("facebook/dinov2", "timm/resnet")):
        raise BlicketError(
            f'There is no encoder "{name}". Choose {", ".join(CHECKPOINTS)}, or another DINOv2 or ResNet of the hub '
            "with its revision, such as timm/resnet34.a1_in1k@REVISION."
        )
    return checkpoint


def is_resnet(checkpoint: str) -> bool:
    return checkpoint.startswith("timm/")


def load_backbone(checkpoint: str) -> nn.Module:
    with torch.random.fork_rng([]):  # a network is first made with random weights, which must not move the host's seed
        return (ResNet if is_resnet(checkpoint) else Dinov2)(checkpoint).eval()


@once
def shared_backbone(checkpoint: str, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """One for the process, which nobody may train."""
    return load_backbone(checkpoint).to(device, dtype)
