"""One image with thumbnails of many image files."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps

from shature.io.image_grid import make_image_grid
from shature.io.images import load_photo, save_image

_MAX_CELL_SIDE = 384  # pixels
_MAX_SHEET_SIDE = 6000  # pixels, without captions and gaps
_CHARACTER_WIDTH = 9  # pixels


def write_contact_sheet(paths: Sequence[Path], output: Path) -> None:
    """Write a square grid of the images at `paths`, each captioned with its file name's stem."""
    column_count = math.ceil(math.sqrt(len(paths)))
    side = min(_MAX_CELL_SIDE, _MAX_SHEET_SIDE // column_count)
    cells = []
    for path in paths:
        thumbnail = ImageOps.pad(Image.fromarray(load_photo(path).pixels), (side, side), color="white")
        cells.append((_shorten_caption(path.stem, side // _CHARACTER_WIDTH), thumbnail))
    save_image(make_image_grid(cells, column_count, side), output)


def _shorten_caption(text: str, max_length: int) -> str:
    half = max(1, (max_length - 2) // 2)
    return text if len(text) <= max_length else f"{text[:half]}..{text[-half:]}"
