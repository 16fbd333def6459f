"""What a user asks of a run, and its resolution against the presets, the data and a stored run."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from shature.data.prepared import PreparedData
from shature.errors import ShaTureError
from shature.io.checkpoints import find_checkpoint
from shature.io.weights import read_header
from shature.models.config import Config, config_from_json
from shature.models.registry import get_variant
from shature.training.config import PRESETS, get_training_config
from shature.training.migration import migrate_metadata
from shature.training.overrides import override_network_config, override_training_config
from shature.training.run_config import DEFAULT_VALIDATION_SAMPLES, STATE_FILE, RunConfig

# The training fields that a resumed run may change
RESUMABLE_FIELDS = (
    *("steps", "epochs", "batch_size", "learning_rate", "seed"),
    *("features", "sampling_weights", "adversarial_weights"),
)
_PRESET_VARIANTS = {"finetune": "default", "ablation": "full"}  # any other preset has a variant of its own name
# The parser's labels are too coarse on pedestrian crops to cut out, recolor or warp a person.
_WHOLE_PHOTO_FIELDS = {"remove_background": False, "augment": False, "pair_fraction": 1.0}
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunSettings:
    """A field that is None or empty keeps the stored run's value, or else the default."""

    variant: str | None = None
    preset: str | None = None
    data: tuple[Path, ...] = ()
    start_from: str | Path | None = None  # as `find_checkpoint` takes it
    validation_samples: int | None = None
    network: Mapping[str, Any] = field(default_factory=dict)  # fields of the variant's config
    training: Mapping[str, Any] = field(default_factory=dict)  # fields of `TrainingConfig`

    def __post_init__(self) -> None:
        if self.preset is not None and self.preset not in PRESETS:
            raise ShaTureError(f"There is no preset {self.preset!r}: choose from {', '.join(PRESETS)}.")
        if self.validation_samples is not None and self.validation_samples < 1:
            raise ShaTureError(f"validation_samples must be at least 1, not {self.validation_samples}.")

    def merge(self, overrides: RunSettings) -> RunSettings:
        """Return these settings with those that `overrides` sets."""
        merged = replace(self, **{name: value for name, value in vars(overrides).items() if value})
        network, training = {**self.network, **overrides.network}, {**self.training, **overrides.training}
        return replace(merged, network=network, training=training)

    def resolve(self, directory: Path) -> RunConfig:
        """Return the config with which the run in `directory` resumes, or that of a new run if there is none."""
        if stored := RunConfig.load(directory):
            return self._update_run_config(stored, directory)
        if not self.data:
            raise ShaTureError(f"{directory} holds no run to resume: name prepared data to train on, or `builtin`.")
        return self.build_run_config()

    def build_run_config(self) -> RunConfig:
        preset = self.preset or "default"
        variant = get_variant(self.variant or _PRESET_VARIANTS.get(preset, preset))
        network, start_from = variant.config, find_checkpoint(self.start_from) if self.start_from else None
        if start_from and (header := read_header(start_from, "generator")).provenance.get("variant") == variant.name:
            network = config_from_json(header.config)  # the architecture that it was trained with
        network = override_network_config(network, self.network)
        values = _get_data_defaults([PreparedData.open(path) for path in self.data], network) | dict(self.training)
        if variant.disabled_loss:
            values[variant.disabled_loss] = 0.0
        training = override_training_config(get_training_config(variant, preset), values)
        validation_samples = self.validation_samples or DEFAULT_VALIDATION_SAMPLES
        return RunConfig(variant.name, network, training, self.data, preset, start_from, validation_samples)

    def _update_run_config(self, stored: RunConfig, directory: Path) -> RunConfig:
        network = override_network_config(stored.config, self.network)
        training = override_training_config(stored.training_config, self.training)
        fixed_values = [
            ("variant", stored.variant, self.variant or stored.variant),
            ("preset", stored.preset or self.preset, self.preset or stored.preset),
        ]
        for section, old, new in (("network", stored.config, network), ("training", stored.training_config, training)):
            fixed_values += [
                (f"{section}.{name}", value, getattr(new, name))
                for name, value in asdict(old).items()
                if section == "network" or name not in RESUMABLE_FIELDS
            ]
        for name, old_value, new_value in fixed_values:
            if old_value != new_value:
                raise ShaTureError(
                    f"{directory} holds a run with {name} {old_value!r}, not {new_value!r}: "
                    "omit that setting to resume it, or change --output."
                )
        if self.preset and not stored.preset:
            _logger.warning("%s has no recorded preset, and resumes with its own hyperparameters.", directory)
        if self.start_from:
            _check_initial_weights(find_checkpoint(self.start_from), stored, directory)
        return replace(
            stored,
            training_config=training,
            data=self.data or stored.data,
            validation_samples=self.validation_samples or stored.validation_samples,
        )


def _get_data_defaults(datasets: list[PreparedData], network: Config) -> dict[str, Any]:
    """Return the training fields that the data implies."""
    defaults: dict[str, Any] = {}
    if len({dataset.is_rendered for dataset in datasets}) > 1:
        defaults["adversarial_weights"] = [float(not dataset.is_rendered) for dataset in datasets]
    if not network.guide and any(dataset.has_pedestrian_crops() for dataset in datasets):
        defaults |= _WHOLE_PHOTO_FIELDS
    return defaults


def _check_initial_weights(checkpoint: Path, stored: RunConfig, directory: Path) -> None:
    """Raise ShaTureError unless the run in `directory` started from `checkpoint`, judged by its provenance."""
    recorded = migrate_metadata(read_header(directory / STATE_FILE, "run").provenance).get("started_from")
    requested = migrate_metadata(read_header(checkpoint, "generator").provenance)
    if recorded is not None and recorded | {"scores": None} == requested | {"scores": None}:
        return
    if recorded is None or stored.preset:
        raise ShaTureError(
            f"{directory} holds a run that did not start from {checkpoint}: "
            "omit --start-from to resume it, or change --output."
        )
    # A run of release 0.4.0 started from that release's bundled weights, which had the same name.
    _logger.warning("%s started from other weights than %s, and resumes with its own.", directory, checkpoint)
