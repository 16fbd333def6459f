"""DeepFashion In-shop's conventions: its two image sizes, and the flat names that PATN gave its photos."""

import re

import numpy as np

MARGIN = 40  # pixels that PATN and its successors crop from each side
SQUARE_SIZE = 256, 256  # (width, height) as distributed
CROPPED_SIZE = SQUARE_SIZE[0] - 2 * MARGIN, SQUARE_SIZE[1]

_PATH_PATTERN = re.compile(r"((?:WO)?MEN)/([^/]+)/id_(\d+)/(\d+_\d+)_([\w.]+)$")


def crop_margins(image: np.ndarray) -> np.ndarray:
    """Return the middle 176 columns of a (256, 256, ...) array, and an array of any other size unchanged."""
    return image[:, MARGIN:-MARGIN] if image.shape[1::-1] == SQUARE_SIZE else image


def pad_margins(image: np.ndarray, value: int) -> np.ndarray:
    """Return a (256, 176, ...) array padded to 256 columns with `value`, and an array of any other size unchanged."""
    if image.shape[1::-1] != CROPPED_SIZE:
        return image
    return np.pad(image, [(0, 0), (MARGIN, MARGIN)] + [(0, 0)] * (image.ndim - 2), constant_values=value)


def compute_annotation_offset(photo_size: tuple[int, int], median_x: float) -> int:
    """Return the pixels to add to x in a keypoint table, which may describe either size, for a photo of `photo_size`.

    People are centred, so the table's `median_x` tells which size it describes.
    """
    if photo_size not in (SQUARE_SIZE, CROPPED_SIZE):
        return 0
    annotated_width = min(CROPPED_SIZE[0], SQUARE_SIZE[0], key=lambda width: abs(width / 2 - median_x))
    return (photo_size[0] - annotated_width) // 2


def make_flat_name(path: str) -> str | None:
    """Return PATN's name for a path such as `MEN/Denim/id_00000080/01_1_front.jpg`; None for any other path."""
    match = _PATH_PATTERN.search(path)
    return "fashion{}{}id{}{}{}".format(*match.groups()) if match else None
