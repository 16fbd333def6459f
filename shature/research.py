"""The Python API for experiments: register, train, evaluate and export a generator. It needs the `train` extra."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from shature.data.benchmark import Benchmark
from shature.errors import ShaTureError
from shature.evaluation.evaluate import Evaluation
from shature.evaluation.protocols import PROTOCOLS
from shature.evaluation.reports import Report, raise_for_failures
from shature.imageops.tensors import choose_device
from shature.io.files import PathLike
from shature.models.config import ModelConfig
from shature.models.registry import register_model
from shature.models.signals import Inputs, Output, render_heatmaps
from shature.pipeline import Pipeline
from shature.pipeline.onnx_export import export_onnx
from shature.resources import BUILTIN_DATA
from shature.training import generator
from shature.training.config_file import read_config_file
from shature.training.loop import Progress, TrainerOptions
from shature.training.settings import RunSettings

__all__ = [
    "Inputs",
    "ModelConfig",
    "Output",
    "Progress",
    "Report",
    "evaluate",
    "export_onnx",
    "register_model",
    "render_heatmaps",
    "train",
]


def train(
    output_directory: PathLike,
    data: PathLike | Sequence[PathLike] = (),
    *,
    config: PathLike | None = None,
    variant: str | None = None,
    preset: str | None = None,
    start_from: str | Path | None = None,
    validation_samples: int | None = None,
    network: Mapping[str, Any] | None = None,
    training: Mapping[str, Any] | None = None,
    device: str | torch.device | None = None,
    minutes: float = math.inf,
    fit: bool = False,
    save_every: int = 250,
    workers: int = 0,
) -> Progress:
    """Train a run in `output_directory`, or resume it, as `shature train` does.

    The arguments from `data` to `training` are the fields of a config file, and override those in the file `config`.
    With `workers` above 0, call this under `if __name__ == "__main__":`.
    """
    paths = tuple(map(_parse_data_path, data if isinstance(data, list | tuple) else [data]))  # type: ignore[arg-type]
    settings = RunSettings(variant, preset, paths, start_from, validation_samples, network or {}, training or {})
    if config:
        settings = read_config_file(Path(config)).merge(settings)
    options = TrainerOptions(choose_device(device), minutes, fit, save_every, workers)
    return generator.train({Path(output_directory): settings.resolve(Path(output_directory))}, options)


def evaluate(
    checkpoint: PathLike,
    images: PathLike,
    *,
    pairs: PathLike | None = None,
    annotations: Sequence[PathLike] = (),
    protocol: str = "local",
    training_images: PathLike | None = None,
    max_pairs: int | None = None,
    device: str | torch.device | None = None,
) -> Report:
    """Return the scores of `checkpoint`, as `shature evaluate` does. Raise ShaTureError if a pair fails."""
    if protocol not in PROTOCOLS:
        raise ShaTureError(f"There is no protocol {protocol!r}: choose from {', '.join(PROTOCOLS)}.")
    table, training_directory = (None if path is None else Path(path) for path in (pairs, training_images))
    benchmark = Benchmark.open(_parse_data_path(images), table, list(map(Path, annotations)), max_pairs)
    pipeline = Pipeline.load(checkpoint, device)
    report = Evaluation(benchmark, PROTOCOLS[protocol], pipeline.device, training_directory).score_checkpoint(pipeline)
    raise_for_failures(report.failures)
    return report


def _parse_data_path(path: PathLike) -> Path:
    return BUILTIN_DATA if path == "builtin" else Path(path)
