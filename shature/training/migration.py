"""Conversion of training runs and checkpoint provenance from format version 1 (releases up to 0.4.0) to version 2."""

from typing import Any

from torch import Tensor

_FIELD_NAMES = {
    "batch": "batch_size",
    "decay_from": "decay_start_fraction",
    "warm_up": "warmup_steps",
    "ema": "ema_decay",
    "close_ups": "roi_perceptual",
    "cosine": "cosine_distance",
    "adversarial_from": "adversarial_start_fraction",
    "mix": "sampling_weights",
    "real": "adversarial_weights",
    "pool": "replay_capacity",
    "pair_share": "pair_fraction",
    "cut_out": "remove_background",
    "views": "crops_per_sample",
    "crop": "crop_size",
}
_TENSOR_PREFIXES = {"average": "ema_generator", "optimiser": "optimizer"}


def migrate_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return a run's config or a generator's provenance with version 2 keys. Version 2 input is unchanged."""
    migrated = dict(metadata)
    if "recipe" in migrated:
        fields = migrated.pop("recipe")
        migrated["training_config"] = {_FIELD_NAMES.get(name, name): value for name, value in fields.items()}
    if "started_from" in migrated:
        migrated["started_from"] = migrate_metadata(migrated["started_from"])
    return migrated


def migrate_tensors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return a run's state with version 2 tensor names. Version 2 input is unchanged."""
    migrated = {}
    for name, tensor in tensors.items():
        prefix, _, suffix = name.partition(".")
        migrated[f"{_TENSOR_PREFIXES.get(prefix, prefix)}.{suffix}"] = tensor
    return migrated
