"""The complete description of a training run, as it is stored in the header of the run's state."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from shature.errors import ShaTureError
from shature.io.weights import read_header
from shature.models.config import Config, config_from_json, config_to_json
from shature.training.config import TrainingConfig
from shature.training.migration import migrate_metadata

RUN_FORMAT_VERSION = 2
STATE_FILE = "state.safetensors"
DEFAULT_VALIDATION_SAMPLES = 16


@dataclass(frozen=True)
class RunConfig:
    """Two configs are equal if their network, hyperparameters and data are."""

    variant: str
    config: Config  # of the network
    training_config: TrainingConfig
    data: tuple[Path, ...]  # directories of prepared data
    preset: str | None = field(default=None, compare=False)  # None in runs of releases up to 0.4.0
    start_from: Path | None = field(default=None, compare=False)  # the checkpoint with the initial weights
    validation_samples: int = field(default=DEFAULT_VALIDATION_SAMPLES, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", tuple(path.resolve() for path in self.data))

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": RUN_FORMAT_VERSION,
            "variant": self.variant,
            "config": config_to_json(self.config),
            "training_config": asdict(self.training_config),
            "data": [str(path) for path in self.data],
            "preset": self.preset,
            "start_from": self.start_from and str(self.start_from.resolve()),
            "validation_samples": self.validation_samples,
        }

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """Return the config of the run in `directory`, or None if there is no run."""
        if not (path := directory / STATE_FILE).is_file():
            return None
        stored = migrate_metadata(read_header(path, "run").config)
        if (version := stored.get("format_version", 1)) > RUN_FORMAT_VERSION:
            raise ShaTureError(f"{path} has run format version {version}, above {RUN_FORMAT_VERSION}: upgrade ShaTure.")
        return cls(
            stored["variant"],
            config_from_json(stored["config"]),
            TrainingConfig(**stored["training_config"]),
            tuple(map(Path, stored["data"])),
            stored.get("preset"),
            Path(stored["start_from"]) if stored.get("start_from") else None,
            stored.get("validation_samples", DEFAULT_VALIDATION_SAMPLES),
        )
