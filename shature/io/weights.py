"""The file format of all weights: safetensors, with a JSON header in the metadata."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from shature.errors import ShaTureError
from shature.io.files import PathLike, atomic_write

FORMAT_VERSION = 1
SUFFIX = ".safetensors"


@dataclass(frozen=True)
class Header:
    kind: str  # for example "generator", "parser" or "run"
    config: dict[str, Any]  # the arguments that build the network
    provenance: dict[str, Any]  # data, budget and losses of the training run


def save_weights(path: PathLike, tensors: dict[str, Tensor], header: Header) -> None:
    metadata = {"shature": json.dumps({"format_version": FORMAT_VERSION, **vars(header)})}
    tensors = {key: value.detach().cpu().contiguous() for key, value in tensors.items()}
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(save(tensors, metadata))


def read_header(path: PathLike, kind: str | None) -> Header:
    """Return the header without reading any tensor. Raises `ShaTureError` unless it is of `kind`, or None for any."""
    if not Path(path).is_file():
        raise ShaTureError(f"There is no checkpoint at {path}: check the path.")
    try:
        with safe_open(path, "pt") as file:
            fields = json.loads((file.metadata() or {})["shature"])
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise ShaTureError(f"{path} has format version {version}, newer than this ShaTure reads: upgrade ShaTure.")
        header = Header(**fields)
        if not (isinstance(header.config, dict) and isinstance(header.provenance, dict)):
            raise TypeError("config and provenance must be JSON objects")
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ShaTureError(
            f"{path} is damaged or not a ShaTure checkpoint: use one that `shature train` wrote."
        ) from error
    if kind not in (None, header.kind):
        raise ShaTureError(f"{path} holds a {header.kind}, not a {kind}: choose another file.")
    return header


def load_weights(path: PathLike, kind: str) -> tuple[dict[str, Tensor], Header]:
    """Return the CPU tensors by name and the header of a file of this `kind`."""
    header = read_header(path, kind)
    with safe_open(path, "pt") as file:
        return {key: file.get_tensor(key) for key in file.keys()}, header  # noqa: SIM118


def to_half_precision(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return `tensors` with floating-point values as float16, the storage type of released weights."""
    return {key: value.half() if value.is_floating_point() else value for key, value in tensors.items()}
