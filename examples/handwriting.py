"""What the four examples on handwriting share: their options, the pictures, a small network and its training.

None of it is Blicket's. The examples use the pictures' labels only to work out the answers, and to mark the results.
"""

import argparse
import gzip
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn


class Pictures(NamedTuple):
    images: Tensor  # [pictures, 1, 28, 28], light on black
    labels: Tensor

    def take(self, rows: Tensor) -> "Pictures":
        return Pictures(self.images[rows], self.labels[rows])

    def draw(self, labels: Tensor) -> Tensor:
        """A random picture of each of these labels."""
        counts = self.labels.bincount()
        places = (counts.cumsum(0) - counts)[labels] + (torch.rand(labels.shape) * counts[labels]).long()
        return self.images[self.labels.argsort(stable=True)[places.flatten()]]


def option_parser(description: str | None, steps: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="of the pictures")
    parser.add_argument("--steps", type=int, default=steps, help="of training")
    parser.add_argument("--validate", action="store_true", help="test on a fifth of the training part: for tuning")
    return parser


def read_mnist(folder: Path) -> Pictures:
    """From MNIST's t10k-images-idx3-ubyte.gz and t10k-labels-idx1-ubyte.gz."""
    images, labels = (
        torch.tensor(np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header))
        for name, header in (("t10k-images-idx3-ubyte.gz", 16), ("t10k-labels-idx1-ubyte.gz", 8))
    )
    return Pictures(images.view(-1, 1, 28, 28) / 255, labels.long())


def read_folders(folder: Path, names: Sequence[str]) -> Pictures:
    """From a folder for each name, of pictures that are dark on white."""
    files = [(file, label) for label, name in enumerate(names) for file in sorted((folder / name).iterdir())]
    images = np.stack([Image.open(file).convert("L").resize((28, 28)) for file, _ in files])
    return Pictures(1 - torch.tensor(images)[:, None] / 255, torch.tensor([label for _, label in files]))


def split(pictures: Pictures, validate: bool = False) -> tuple[Pictures, Pictures]:
    """Four fifths to train on, and every fifth picture to test on."""
    is_held_out = torch.arange(len(pictures.labels)) % 5 == 4
    training, held_out = pictures.take(~is_held_out), pictures.take(is_held_out)
    return split(training) if validate else (training, held_out)


class Jitter(nn.Module):
    """In training, it turns, stretches and shifts each picture a little."""

    def forward(self, images: Tensor) -> Tensor:
        if not self.training:
            return images
        maps = torch.eye(2, 3) + torch.empty(len(images), 2, 3).uniform_(-0.15, 0.15)
        points = nn.functional.affine_grid(maps, [*images.shape], align_corners=False)
        return nn.functional.grid_sample(images, points, align_corners=False)


def small_network(outputs: int) -> nn.Module:
    """Two convolutions and two linear layers: 47,000 weights."""
    return nn.Sequential(
        Jitter(),
        *(nn.Conv2d(1, 16, 5, stride=2), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 5, stride=2), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(512, 64), nn.BatchNorm1d(64), nn.ReLU()),
        nn.Linear(64, outputs),
    )


def train(network: nn.Module, next_loss: Callable[[], Tensor], steps: int, rate: float = 0.01) -> None:
    """It leaves the network ready to be tested."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    for _ in range(steps):
        optimiser.zero_grad()
        next_loss().backward()
        optimiser.step()
        schedule.step()
    network.eval().requires_grad_(False)


def accuracy(found: Sequence | Tensor, true: Sequence | Tensor) -> float:
    return sum(bool(a == b) for a, b in zip(found, true, strict=True)) / len(true)
