"""Saving, loading and listing generator checkpoints."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import torch

from shature.errors import ShaTureError
from shature.io.files import PathLike
from shature.io.images import MAX_SIDE
from shature.io.weights import SUFFIX, Header, load_weights, read_header, save_weights, to_half_precision
from shature.models.config import IncarnationConfig, ModelConfig, ShaTureConfig, config_from_json, config_to_json
from shature.models.registry import VARIANTS, Generator, build_generator
from shature.resources import CHECKPOINTS

RUN_CHECKPOINT = f"generator{SUFFIX}"  # within a training run's directory
_MAX_DIMENSION = 8192  # of a config's image size, strides, channel counts and kernel sizes
_MAX_CAUSE_LENGTH = 160  # characters


def save_generator(path: PathLike, model: Generator, provenance: dict[str, Any]) -> None:
    save_weights(
        path, to_half_precision(model.state_dict()), Header("generator", config_to_json(model.config), provenance)
    )


def load_generator(path: PathLike) -> tuple[Generator, Header]:
    """Return the generator in `path`, on the CPU and in evaluation mode, and the file's header."""
    weights, header = load_weights(path, "generator")
    try:
        config = config_from_json(header.config)
        if not isinstance(config, ModelConfig) and all(config != variant.config for variant in VARIANTS.values()):
            _check_config(config, weights)
        model = build_generator(config)
        model.load_state_dict(weights)
    except (LookupError, TypeError, ValueError, RuntimeError, AttributeError, ArithmeticError, ShaTureError) as error:
        cause = str(error).partition("\n")[0].partition(": ")[0][:_MAX_CAUSE_LENGTH]
        raise ShaTureError(
            f"The weights in {path} don't fit its config ({cause}): upgrade ShaTure, or use another file."
        ) from error
    if not all(torch.isfinite(parameter).all() for parameter in model.parameters()):
        raise ShaTureError(f"{path} holds weights that are not finite: use an earlier checkpoint.")
    return model.eval(), header


def _check_config(config: ShaTureConfig | IncarnationConfig, weights: dict[str, torch.Tensor]) -> None:
    """Raise `ValueError` unless `config` describes the shapes of `weights`, without allocating a parameter."""
    fields = config_to_json(config)
    for name, value in fields.items():
        if isinstance(value, tuple) and not all(type(item) is int and 0 < item <= _MAX_DIMENSION for item in value):
            raise ValueError(f"{name} must be integers from 1 to {_MAX_DIMENSION}")
    for name, annotation in get_type_hints(type(config)).items():
        choices = (
            (False, True) if annotation is bool else get_args(annotation) if get_origin(annotation) is Literal else ()
        )
        if choices and fields[name] not in choices:
            raise ValueError(f"{name} must be {' or '.join(map(json.dumps, choices))}")
    if len(config.size) != 2 or max(config.size) > MAX_SIDE:  # no tensor bounds it, yet it sets the memory of a call
        raise ValueError(f"size must be a width and a height of up to {MAX_SIDE}")
    # Even on the meta device each module takes time and memory, so their number is bounded first.
    if isinstance(config, IncarnationConfig):
        module_count = max(len(config.widths), config.blocks if config.generation != "none" else 0)
    else:
        module_count = len(config.strides) * len(config.wiring.replace("|", ""))
        module_count = max(module_count, len(config.fields) if config.style == "adass" else 0)
    if module_count > len(weights):
        raise ValueError(f"it describes {module_count} modules, but the file has {len(weights)} tensors")
    with torch.device("meta"):
        expected_shapes = {key: value.shape for key, value in build_generator(config).state_dict().items()}
    shapes = {key: value.shape for key, value in weights.items()}
    if mismatches := shapes.items() ^ expected_shapes.items():
        raise ValueError(f"{min(mismatches)[0]} is missing, unexpected or of another shape")


def list_checkpoints(directories: Iterable[PathLike] = ()) -> dict[str, Path]:
    """Return generator paths by name: the bundled ones, then those in `directories` and in their run directories."""
    paths: dict[str, Path] = {}
    for directory in (CHECKPOINTS, *map(Path, directories)):
        for path in sorted([*directory.glob(f"*{SUFFIX}"), *directory.glob(f"*/{RUN_CHECKPOINT}")]):
            try:
                read_header(path, "generator")
            except ShaTureError:
                continue
            name = path.resolve().parent.name if path.name == RUN_CHECKPOINT else path.stem
            while name in paths:
                name += "+"
            paths[name] = path
    return dict(sorted(paths.items(), key=lambda item: item[0] != "default"))


def find_checkpoint(name: PathLike) -> Path:
    """Return the path for `name`, which is a bundled checkpoint's name, a file or a run directory."""
    if not isinstance(name, str | os.PathLike):
        raise ShaTureError(f"Can't use a value of type {type(name).__name__} as the checkpoint: pass a name or a path.")
    if isinstance(name, str) and name in (bundled := list_checkpoints()):
        return bundled[name]
    path = Path(name) / RUN_CHECKPOINT if Path(name).is_dir() else Path(name)
    if not path.is_file():
        raise ShaTureError(
            f"There is no checkpoint {name}: give a file, a run directory, or one of {', '.join(list_checkpoints())}."
        )
    return path


def record_scores(path: PathLike, scores: dict[str, float]) -> None:
    """Merge `scores` into the provenance of the checkpoint in `path`."""
    weights, header = load_weights(path, "generator")
    scores = header.provenance.get("scores", {}) | scores
    save_weights(path, weights, replace(header, provenance=header.provenance | {"scores": scores}))


def _sum_over_runs(provenance: Any, name: str) -> float:
    """Return the sum of the field `name` over a run and the runs that it was initialized from."""
    total: float = 0
    while isinstance(provenance, dict):
        total += value if isinstance(value := provenance.get(name), int | float) else 0
        provenance = provenance.get("started_from")
    return total


def describe_checkpoint(path: PathLike) -> dict[str, Any]:
    """Return a JSON-serializable summary of architecture, training budget and scores, from the header alone."""
    header = read_header(path, "generator")
    config, provenance = header.config, header.provenance
    if config.get("model") == IncarnationConfig.model:
        generation = config.get("generation")
        wiring = "no blocks" if generation == "none" else f"{config.get('blocks')} {generation} blocks"
        warp = "mesh" if config.get("guide") else "learned flow" if config.get("transfer") else "none"
    elif config.get("model") != ShaTureConfig.model:
        wiring, warp = str(config.get("model")), "none"
    else:
        wiring = f"{config.get('wiring')}, " + ("AdaSS" if config.get("style") == "adass" else "no AdaSS")
        warp = "mesh" if config.get("guide") else "none" if config.get("stn") == "none" else "affine STN"
    return {
        "variant": provenance.get("variant"),
        "wiring": wiring,
        "warp": warp,
        "megabytes": round(Path(path).stat().st_size / 1e6, 1),
        "steps": _sum_over_runs(provenance, "steps"),
        "minutes": _sum_over_runs(provenance, "minutes"),
        "device": provenance.get("device"),
        "scores": provenance.get("scores", {}),
    }
