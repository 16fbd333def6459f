"""Parsing of the `background` argument."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ImageColor

from shature.errors import ShaTureError
from shature.io.images import ImageSource, load_photo
from shature.structures.photo import Photo


@dataclass(frozen=True)
class BackgroundSpec:
    is_kept: bool = False
    is_transparent: bool = False
    replacement: Photo | None = None  # a color is a photo of one pixel


BackgroundSource = ImageSource | tuple[int, int, int] | BackgroundSpec


def is_background_name(text: str) -> bool:
    """Return whether `text` is "keep", "transparent" or a CSS color, as opposed to a path."""
    return text in ("keep", "transparent") or _parse_color(text) is not None


def parse_background(source: BackgroundSource) -> BackgroundSpec:
    """Return the meaning of "keep", "transparent", a CSS color, an RGB tuple or a photo."""
    if isinstance(source, BackgroundSpec):
        return source
    if isinstance(source, tuple):
        return _make_color_spec(source, source)
    if isinstance(source, str):
        if source in ("keep", "transparent"):
            return BackgroundSpec(is_kept=source == "keep", is_transparent=source == "transparent")
        if color := _parse_color(source):
            return _make_color_spec(color, source)
        if not source or not (Path(source).suffix or Path(source).exists()):
            raise ShaTureError(
                f"There is no background {source!r}: choose keep, transparent, a color such as #336699, or a photo."
            )
    return BackgroundSpec(replacement=load_photo(source, role="background"))


def _parse_color(text: str) -> tuple[int, ...] | None:
    try:
        return ImageColor.getrgb(text)
    except ValueError:
        return None


def _make_color_spec(color: tuple[int, ...], source: object) -> BackgroundSpec:
    if len(color) != 3 or not all(isinstance(value, int | np.integer) and 0 <= value <= 255 for value in color):
        raise ShaTureError(f"The background {source!r} is not an opaque color: give three integers from 0 to 255.")
    return BackgroundSpec(replacement=Photo(np.array([[color]], np.uint8), (1, 1), "the background"))
