"""`Pipeline` and the steps of a transfer."""

from shature.pipeline.animation import Animation
from shature.pipeline.pipeline import Pipeline
from shature.pipeline.result import Result

__all__ = ["Animation", "Pipeline", "Result"]
