"""Run settings as TOML."""

import json
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from shature.errors import ShaTureError
from shature.io.checkpoints import list_checkpoints
from shature.io.files import atomic_write, read_bytes
from shature.resources import BUILTIN_DATA
from shature.training.overrides import NONE_VALUE, check_names, check_type
from shature.training.run_config import RunConfig
from shature.training.settings import RunSettings

FORMAT_VERSION = 1
_MAX_BYTES = 50_000
_BUILTIN_NAME = "builtin"
_FIELD_TYPES = {
    "format_version": int,
    "variant": str,
    "preset": str,
    "data": tuple[str, ...],
    "start_from": str,
    "validation_samples": int,
    "network": dict,
    "training": dict,
}


def read_config_file(path: Path) -> RunSettings:
    """Return the settings in `path`. Relative paths in it start at its directory."""
    content = read_bytes(path, _MAX_BYTES)
    try:
        document = tomllib.loads(content.decode(json.detect_encoding(content)))
    except (ValueError, RecursionError) as error:
        raise ShaTureError(f"{path} is not valid TOML ({str(error)[:160]}): correct it.") from error
    try:
        return _parse_document(document, path.parent)
    except ShaTureError as error:
        raise ShaTureError(f"In {path}: {error}") from error


def write_config_file(path: Path, config: RunConfig) -> None:
    """Write every field of `config`, so that `read_config_file` reproduces it whatever the presets become."""
    header = {
        "format_version": FORMAT_VERSION,
        "variant": config.variant,
        "preset": config.preset,
        "data": [_BUILTIN_NAME if each == BUILTIN_DATA.resolve() else str(each) for each in config.data],
        "start_from": config.start_from and str(config.start_from.resolve()),
        "validation_samples": config.validation_samples,
    }
    lines = [_format_field(name, value) for name, value in header.items() if value is not None]
    for section, values in (("network", asdict(config.config)), ("training", asdict(config.training_config))):
        lines += ["", f"[{section}]", *(_format_field(name, value) for name, value in values.items())]
    with atomic_write(path) as temporary_path:
        temporary_path.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="replace")


def _format_field(name: str, value: Any) -> str:
    """JSON's strings, finite numbers, booleans and arrays are also TOML."""
    return f"{name} = {json.dumps(NONE_VALUE if value is None else value, ensure_ascii=False)}"


def _parse_document(document: dict[str, Any], directory: Path) -> RunSettings:
    version = document.pop("format_version", FORMAT_VERSION)
    check_type("format_version", version, int)
    if version > FORMAT_VERSION:
        raise ShaTureError(f"format_version is {version}, above {FORMAT_VERSION}: upgrade ShaTure.")
    check_names(document, _FIELD_TYPES)
    for name, value in document.items():
        check_type(name, value, _FIELD_TYPES[name])
    data, start_from = document.pop("data", ()), document.pop("start_from", "")
    if "\0" in "".join([*data, start_from]):
        raise ShaTureError("A path contains a null character: remove it.")
    if start_from and start_from not in list_checkpoints():
        start_from = directory / start_from
    paths = tuple(BUILTIN_DATA if name == _BUILTIN_NAME else directory / name for name in data)
    return RunSettings(data=paths, start_from=start_from or None, **document)
