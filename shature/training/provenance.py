"""Queries on the provenance that training stores in a generator's checkpoint."""

from typing import Any

from shature.training.migration import migrate_metadata


def is_trained_without_background(provenance: dict[str, Any]) -> bool:
    """Return whether the generator was trained on people composited on a uniform color."""
    return bool(migrate_metadata(provenance).get("training_config", {}).get("remove_background", False))
