"""Training that can resume after an interruption."""

import json
import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from time import monotonic
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from blicket.common.display import progress
from blicket.errors import BlicketError

SAVE_EVERY = 60  # seconds


def make_folder(folder: Path) -> Path:
    """Create a run's output folder before training, so that a bad path fails early."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BlicketError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    return folder


class Stateful(Protocol):
    """A module, an optimiser or a schedule."""

    def state_dict(self) -> Mapping[str, Any]: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


class Checkpoint:
    """One training loop's state, in a file that lasts until the `with` block ends without an error.

        with Checkpoint(out / "detector.checkpoint", {"data": digest}, model=model, optimiser=optimiser) as checkpoint:
            for step, random in checkpoint.steps(1000, seed, "Training"):
                ...
            write(model, out)

    A resumed run ends with the weights of an unbroken one, provided that each step depends only on the named parts,
    the step, `random` and torch's generator. `settings` is whatever else shapes the result. The last step is always
    saved, so a later stage that runs inside the block does not have to repeat this one.
    """

    def __init__(self, file: Path, settings: Mapping[str, object], **parts: Stateful) -> None:
        self._file, self._settings, self._parts = file, settings, parts
        self._partial = file.with_name(f"{file.name}.partial")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        self._partial.unlink(missing_ok=True)
        if error is None:
            self._file.unlink(missing_ok=True)

    def steps(self, count: int, seed: int, description: str) -> Iterator[tuple[int, np.random.Generator]]:
        """Yield the remaining steps, each with its own random generator. Torch's is reseeded at each step too."""
        run = json.loads(json.dumps({**self._settings, "steps": count, "seed": seed}, default=str))
        start, saved = self._restore(run), monotonic()
        for step in progress(range(start, count), f"{description}, from step {start:,}" if start else description):
            random = np.random.default_rng([seed, step])
            torch.manual_seed(int(random.integers(2**63)))
            yield step, random
            if step + 1 == count or monotonic() - saved >= SAVE_EVERY:
                self._save(run, step + 1)
                saved = monotonic()

    def _restore(self, run: dict[str, Any]) -> int:
        if not self._file.exists():
            return 0
        try:
            state = torch.load(self._file, map_location="cpu", weights_only=True)
            if changed := sorted(name for name in run | state["run"] if run.get(name) != state["run"].get(name)):
                raise BlicketError(
                    f"{self._file} is from an unfinished run that differs in: {', '.join(changed)}. "
                    "Repeat that run to finish it, name another --out, or delete the file to start again."
                )
            for name, part in self._parts.items():
                part.load_state_dict(state["parts"][name])
            return int(state["done"])
        except (OSError, EOFError, RuntimeError, ValueError, LookupError, TypeError, pickle.UnpicklingError) as error:
            raise BlicketError(f"Cannot resume from {self._file}. Delete it to start again.") from error

    def _save(self, run: dict[str, Any], done: int) -> None:
        parts = {name: part.state_dict() for name, part in self._parts.items()}
        try:
            with self._partial.open("wb") as file:
                torch.save({"run": run, "done": done, "parts": parts}, file)
                file.flush()
                os.fsync(file.fileno())
            self._partial.replace(self._file)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as RuntimeError
            raise BlicketError(f"Cannot write {self._file}: {error}. Check the folder and its free space.") from None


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
