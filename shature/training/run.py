"""A generator's training run: a directory with the state to resume from, the checkpoint, image grids and logs."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from PIL import Image
from torch.utils.tensorboard import SummaryWriter

from shature.data.prepared import PreparedData
from shature.errors import ShaTureError
from shature.io.checkpoints import RUN_CHECKPOINT, load_generator, save_generator
from shature.io.images import save_image
from shature.io.weights import Header, load_weights, read_header, save_weights
from shature.training.batch import Batch
from shature.training.config import TrainingConfig
from shature.training.config_file import write_config_file
from shature.training.distributed import DistributedContext
from shature.training.loop import TrainingTask
from shature.training.migration import migrate_metadata, migrate_tensors
from shature.training.run_config import STATE_FILE, RunConfig
from shature.training.trainer import Trainer
from shature.training.validation import SELECTION_SCORE, Validator

BEST_CHECKPOINT = "best.safetensors"
CONFIG_FILE = "resolved.toml"
_GRID_DIRECTORY = "sheets"


@contextmanager
def lock_run_directory(directory: Path) -> Iterator[None]:
    """Exclude other training processes from `directory`, since they would overwrite each other's saves."""
    try:
        lock = FileLock(directory / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise ShaTureError(f"Another process is training in {directory}: stop it, or change --output.") from error
    except OSError as error:
        raise ShaTureError(f"Can't write in {directory} ({error.strerror}): change --output.") from error
    with lock:
        yield


class Run(TrainingTask[Batch]):
    """Resumes the state in `directory` if there is one, and otherwise starts from `start_from` or random weights."""

    def __init__(
        self, config: RunConfig, directory: Path, context: DistributedContext, start_from: Path | None = None
    ) -> None:
        has_state = (directory / STATE_FILE).is_file()
        if not has_state and (directory / RUN_CHECKPOINT).exists():
            raise ShaTureError(
                f"{directory} has {RUN_CHECKPOINT} but no {STATE_FILE} to resume from, and a new run would overwrite "
                "those weights: change --output."
            )
        self.config, self.directory = replace(config, start_from=config.start_from or start_from), directory
        self.datasets = [PreparedData.open(path) for path in config.data]
        _validate_datasets(config.training_config, self.datasets)
        super().__init__(_count_steps(config.training_config, self.datasets))
        self.trainer = Trainer(config.config, replace(config.training_config, steps=self.total_steps), context)
        self._validator = Validator(config, self.datasets, self.trainer)
        self._inherited_provenance: dict[str, Any] = {}
        if has_state:
            self._load_state()
        elif self.config.start_from:
            self._load_initial_weights(self.config.start_from)

    @property
    def training_config(self) -> TrainingConfig:
        """The hyperparameters, with `steps` resolved."""
        return self.trainer.config

    def train_step(self, batch: Batch) -> dict[str, float]:
        return self.trainer.train_step(batch, self.completed_steps)

    def set_total_steps(self, total_steps: int) -> None:
        super().set_total_steps(total_steps)
        self.trainer.config = replace(self.training_config, steps=total_steps)
        self.config = replace(self.config, training_config=self.training_config)

    def save_checkpoint(self, mean_metrics: dict[str, float]) -> None:
        scores, grid = self._validator.validate()
        provenance = self._build_provenance() | {"validation": scores, "validation_key": self._validator.key}
        write_config_file(self.directory / CONFIG_FILE, self.config)
        if scores and scores[SELECTION_SCORE] < self._read_best_score():
            save_generator(self.directory / BEST_CHECKPOINT, self.trainer.ema_generator, provenance)
        # Both orders survive a kill between the writes: a finished state implies the final checkpoint, and an
        # unfinished checkpoint implies a state to resume from.
        if self.is_finished:
            save_generator(self.directory / RUN_CHECKPOINT, self.trainer.ema_generator, provenance)
        header = Header("run", self.config.to_json(), provenance)
        save_weights(self.directory / STATE_FILE, self.trainer.state_dict(), header)
        if not self.is_finished:
            save_generator(self.directory / RUN_CHECKPOINT, self.trainer.ema_generator, provenance)
        self._write_logs(mean_metrics | scores, grid)

    def _read_best_score(self) -> float:
        """Return the best checkpoint's score; infinity if there is none that was measured on the same samples."""
        path = self.directory / BEST_CHECKPOINT
        provenance = read_header(path, "generator").provenance if path.exists() else {}
        is_comparable = provenance.get("validation_key") == self._validator.key
        return provenance["validation"][SELECTION_SCORE] if is_comparable else math.inf

    def _load_state(self) -> None:
        tensors, header = load_weights(self.directory / STATE_FILE, "run")
        try:
            self.trainer.load_state_dict(migrate_tensors(tensors))
        except RuntimeError as error:  # a discriminator's width follows the feature network's
            raise ShaTureError(
                f"The weights in {self.directory} don't fit features={self.training_config.features!r}: "
                "resume with the run's own --features, or change --output."
            ) from error
        self._inherited_provenance = migrate_metadata(header.provenance)
        self.completed_steps, self.elapsed_minutes = header.provenance["steps"], header.provenance["minutes"]

    def _load_initial_weights(self, path: Path) -> None:
        model, header = load_generator(path)
        if model.config != self.config.config:
            raise ShaTureError(f"{path} has another architecture than {self.config.variant!r}: change --variant.")
        for network in (self.trainer.generator, self.trainer.ema_generator):
            network.load_state_dict(model.state_dict())
        self._inherited_provenance = {"started_from": migrate_metadata(header.provenance)}

    def _build_provenance(self) -> dict[str, Any]:
        return self._inherited_provenance | {
            "variant": self.config.variant,
            "data": [
                {"name": dataset.root.name, "photos": len(dataset.train.photos), "pairs": len(dataset.train.pairs)}
                for dataset in self.datasets
            ],
            "training_config": asdict(self.training_config),
            "device": self.trainer.context.device.type,
            "steps": self.completed_steps,
            "minutes": round(self.elapsed_minutes, 2),
        }

    def _write_logs(self, mean_metrics: dict[str, float], grid: np.ndarray) -> None:
        step = self.completed_steps
        save_image(Image.fromarray(grid), self.directory / _GRID_DIRECTORY / f"{step:07}.jpg")
        with (self.directory / "log.jsonl").open("a") as log, SummaryWriter(self.directory / "tensorboard") as writer:
            print(json.dumps({"step": step, **mean_metrics}), file=log)
            for name, mean in mean_metrics.items():
                writer.add_scalar(name, mean, step)
            writer.add_image("image_grid", grid, step, dataformats="HWC")


def _validate_datasets(config: TrainingConfig, datasets: list[PreparedData]) -> None:
    for dataset in datasets:
        if not dataset.train.photos:
            raise ShaTureError(f"{dataset.root} has no training photos: prepare it again with `--test-share 0`.")
    count = len(datasets)
    if (weights := config.sampling_weights) and (len(weights) != count or min(weights) <= 0):
        raise ShaTureError(f"--mix needs one positive weight for each of the {count} data sets, not {weights}.")
    if (weights := config.adversarial_weights) and (len(weights) != count or min(weights) < 0):
        raise ShaTureError(f"--real needs one non-negative weight for each of the {count} data sets, not {weights}.")


def _count_steps(config: TrainingConfig, datasets: list[PreparedData]) -> int:
    sample_count = sum(len(dataset.train.pairs) or len(dataset.train.photos) for dataset in datasets)
    return config.count_steps(sample_count)
