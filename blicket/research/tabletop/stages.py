"""The stages of one run, each of which resumes where it was interrupted."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from blicket.research.checkpoints import Checkpoint

Loss = Callable[[float, np.random.Generator], Tensor]
"""Its first argument is the fraction of the stage that is done."""

WARM_UP = 0.08  # of the steps
MAX_GRADIENT = 5


class Stages(ExitStack):
    """The stages of one training run. Their checkpoints are kept until the `with` block ends without an error."""

    def __init__(self, folder: Path, settings: Mapping[str, object], seed: int) -> None:
        super().__init__()
        self._folder, self._settings, self.seed = folder, settings, seed

    def fit(self, name: str, rates: Mapping[nn.Module, float], loss: Loss, steps: int, decay: float = 0.05) -> None:
        """`rates` gives the modules to train, with their highest learning rates."""
        modules = nn.ModuleList(rates)
        groups = [{"params": [*module.parameters()], "lr": rate} for module, rate in rates.items()]
        optimiser = torch.optim.AdamW(groups, weight_decay=decay, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (WARM_UP * steps), 1 - step / steps)
        )
        file = self._folder / f"{name}.checkpoint"
        checkpoint = self.enter_context(
            Checkpoint(file, self._settings, modules=modules, optimiser=optimiser, schedule=schedule)
        )
        for step, random in checkpoint.steps(steps, self.seed, f"Training the {name}"):
            optimiser.zero_grad()
            loss(step / steps, random).backward()
            nn.utils.clip_grad_norm_(modules.parameters(), MAX_GRADIENT)
            optimiser.step()
            schedule.step()
        modules.eval()
