"""Applies a user's values to the fields of a config, and checks them before anything is allocated."""

import difflib
import math
import reprlib
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import torch

from shature.errors import ShaTureError
from shature.models.config import Config
from shature.models.example_inputs import make_example_inputs
from shature.models.registry import build_generator
from shature.training.config import TrainingConfig
from shature.training.features import BACKBONES

NONE_VALUE = "none"  # stands for None, which TOML lacks
_MAX_INTEGER = 2**63 - 1
_MAX_DIMENSION = 8192  # of an image size, a stride, a channel count or a kernel size
_MAX_LENGTH = 64  # of a network's lists and strings, and its count of `blocks`
_MAX_PARAMETER_COUNT = 2 * 10**9
_CROP_MULTIPLE = 16  # pixels
_TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "a non-negative integer",
    float: "a non-negative finite number",
    str: "a string",
    NoneType: f'"{NONE_VALUE}"',
}


def override_training_config(config: TrainingConfig, values: Mapping[str, Any]) -> TrainingConfig:
    """Return `config` with `values`. `epochs` without `steps` replaces the number of steps."""
    if "epochs" in values:
        values = {"steps": None, **values}
    config = _replace_fields(config, values, "training")
    requirements = {
        "features": (config.features in BACKBONES, f"one of {', '.join(BACKBONES)}"),
        "learning_rate": (config.learning_rate > 0, "above 0"),
        "betas": (max(config.betas) < 1, "below 1"),
        "decay_start_fraction": (config.decay_start_fraction < 1, "below 1"),
        "discriminator_width": (2 <= config.discriminator_width <= _MAX_DIMENSION, f"from 2 to {_MAX_DIMENSION}"),
        "crop_size": (
            all(0 < side <= _MAX_DIMENSION and side % _CROP_MULTIPLE == 0 for side in config.crop_size),
            f"multiples of {_CROP_MULTIPLE} up to {_MAX_DIMENSION}",
        ),
    }
    for name in ("epochs", "epoch_size", "crops_per_sample"):
        requirements[name] = getattr(config, name) != 0, "at least 1"
    for name in ("ema_decay", "pair_fraction", "adversarial_start_fraction"):
        requirements[name] = getattr(config, name) <= 1, "at most 1"
    for name, (is_met, requirement) in requirements.items():
        if not is_met:
            raise ShaTureError(f"training.{name} must be {requirement}, not {reprlib.repr(getattr(config, name))}.")
    return config


def override_network_config(config: Config, values: Mapping[str, Any]) -> Config:
    """Return `config` with `values`. Raise ShaTureError unless that network maps an input to an image of its size."""
    overridden = _replace_fields(config, values, "network")
    if overridden == config:
        return config
    for name, value in values.items():
        items = value if isinstance(value, list | tuple) else [value]
        length = value if name == "blocks" else len(value if isinstance(value, str) else items)
        if length > _MAX_LENGTH or any(type(item) is int and item > _MAX_DIMENSION for item in items):
            raise ShaTureError(f"network.{name} exceeds a length of {_MAX_LENGTH} or a value of {_MAX_DIMENSION}.")
        if isinstance(value, list | tuple) and any(type(item) is int and item == 0 for item in items):
            raise ShaTureError(f"network.{name} must be positive, not {reprlib.repr(value)}.")
    _check_network(overridden)
    return overridden


def check_names(names: Collection[str], known_names: Collection[str], prefix: str = "") -> None:
    """Raise ShaTureError, with the closest known name, if one of `names` is unknown."""
    for name in names:
        if name not in known_names:
            matches = difflib.get_close_matches(name[:_MAX_LENGTH], list(known_names), 1)
            remedy = f"write {matches[0]}" if matches else f"use {', '.join(known_names)}"
            raise ShaTureError(f"There is no field {prefix}{reprlib.repr(name)[1:-1]}: {remedy}.")


def check_type(name: str, value: Any, annotation: Any) -> None:
    if not _has_type(value, annotation):
        raise ShaTureError(f"{name} must be {_describe_type(annotation)}, not {reprlib.repr(value)}.")


def _replace_fields[T: (Config, TrainingConfig)](config: T, values: Mapping[str, Any], section: str) -> T:
    check_names(values, [field.name for field in fields(config)], f"{section}.")
    annotations, converted = get_type_hints(type(config)), dict[str, Any]()
    for name, value in values.items():
        converted[name] = None if value == NONE_VALUE and _has_type(None, annotations[name]) else value
        check_type(f"{section}.{name}", converted[name], annotations[name])
        if isinstance(value, list):
            converted[name] = tuple(value)
    return replace(config, **converted)


def _has_type(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return value in arguments
    if origin in (Union, UnionType):
        return any(_has_type(value, argument) for argument in arguments)
    if origin is tuple:
        if not isinstance(value, list | tuple):
            return False
        item_types = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return len(value) == len(item_types) and all(_has_type(*pair) for pair in zip(value, item_types, strict=True))
    if annotation in (int, float):
        is_number = isinstance(value, int | annotation) and not isinstance(value, bool)
        return is_number and 0 <= value <= _MAX_INTEGER and math.isfinite(value)
    return isinstance(value, origin or annotation)


def _describe_type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " or ".join(f'"{argument}"' for argument in arguments)
    if origin in (Union, UnionType):
        return " or ".join(map(_describe_type, arguments))
    if origin is tuple:
        count = "values" if arguments[-1] is ... else f"{len(arguments)} values"
        return f"a list of {count}, each {_describe_type(arguments[0])}"
    return _TYPE_DESCRIPTIONS.get(annotation, "a table")


def _check_network(config: Config) -> None:
    """Run the network on the meta device, which computes shapes only."""
    try:
        with torch.device("meta"):
            generator, inputs = build_generator(config).eval(), make_example_inputs(config)
            shape = generator(inputs).image.shape
        if shape != inputs.image.shape:
            raise ValueError(f"an input of shape {tuple(inputs.image.shape)} gives {tuple(shape)}")
    except (LookupError, TypeError, ValueError, RuntimeError, ArithmeticError, AssertionError) as error:
        cause = str(error).partition("\n")[0][:160]
        raise ShaTureError(f"The network's fields don't fit together ({cause}): check its size and strides.") from error
    if (count := sum(parameter.numel() for parameter in generator.parameters())) > _MAX_PARAMETER_COUNT:
        raise ShaTureError(f"The network has {count:,} parameters, above {_MAX_PARAMETER_COUNT:,}: reduce its widths.")
