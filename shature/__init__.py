"""Pose and attribute transfer for photos of people. Start with `Pipeline.load()`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shature.errors import ShaTureError
    from shature.pipeline import Animation, Pipeline, Result
    from shature.structures.labels import Label
    from shature.structures.person import Person
    from shature.structures.pose import HandShape, Joint, Pose

__all__ = ["Animation", "HandShape", "Joint", "Label", "Person", "Pipeline", "Pose", "Result", "ShaTureError"]

_MODULES = {
    "Animation": "pipeline",
    "HandShape": "structures.pose",
    "Joint": "structures.pose",
    "Label": "structures.labels",
    "Person": "structures.person",
    "Pipeline": "pipeline",
    "Pose": "structures.pose",
    "Result": "pipeline",
    "ShaTureError": "errors",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `shature --help` doesn't wait for PyTorch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'shature' has no attribute {name!r}")
    return getattr(import_module(f"shature.{_MODULES[name]}"), name)
