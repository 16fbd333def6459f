"""Affine maps and distances in the image plane. An affine map is a (2, 3) float64 array."""

import cv2
import numpy as np

_MAX_LINEAR_MINIFICATION = 1.7  # source pixels per output pixel; above it, bilinear sampling aliases


def make_affine(origin: np.ndarray, x_axis: np.ndarray, y_axis: np.ndarray) -> np.ndarray:
    """Return the map that takes (x, y) to `origin + x * x_axis + y * y_axis`."""
    return np.array([x_axis, y_axis, origin], np.float64).T


def make_scaling(scale: float, offset: np.ndarray | tuple[float, float] = (0.0, 0.0)) -> np.ndarray:
    """Return the map that takes a point p to `scale * p + offset`."""
    return np.array([[scale, 0, offset[0]], [0, scale, offset[1]]], np.float64)


def invert_affine(matrix: np.ndarray) -> np.ndarray:
    return cv2.invertAffineTransform(matrix)


def compose_affine(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Return the map that applies `inner`, then `outer`."""
    result = outer[:, :2] @ inner
    result[:, 2] += outer[:, 2]
    return result


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply the affine map `matrix` to (..., 2) `points`."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def get_scale(matrix: np.ndarray) -> float:
    """Return the geometric mean of the factors by which `matrix` scales lengths."""
    return float(np.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0])))


def get_length(vector: np.ndarray) -> float:
    """Return the Euclidean norm of a 1-D `vector`."""
    return float(np.sqrt(vector @ vector))


def normalize_vector(vector: np.ndarray) -> np.ndarray:
    """Return `vector` with length 1, or (0, 1), which points down, for a zero vector."""
    norm = get_length(vector)
    return vector / norm if norm > 1e-6 else np.array([0.0, 1.0])


def get_perpendicular(down: np.ndarray) -> np.ndarray:
    """Return the (2,) vector `down` rotated by 90°, so that (0, 1) becomes (1, 0)."""
    return np.array([down[1], -down[0]])


def make_grid(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 coordinates x (1, w) and y (h, 1) of an image of `size` (w, h), for broadcasting."""
    return np.arange(size[0], dtype=np.float32)[None], np.arange(size[1], dtype=np.float32)[:, None]


def compute_segment_distance(x: np.ndarray, y: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the distance of each point (`x`, `y`) from the line segment between the (2,) points `start` and `end`."""
    (x0, y0), (dx, dy) = start.tolist(), (end - start).tolist()
    fraction = np.clip(((x - x0) * dx + (y - y0) * dy) / max(dx * dx + dy * dy, 1e-9), 0, 1)
    return np.sqrt((x - x0 - fraction * dx) ** 2 + (y - y0 - fraction * dy) ** 2)


def linear_step(value: np.ndarray, zero: float, one: float) -> np.ndarray:
    """Return a ramp that is 0 where `value` equals `zero` and 1 where it equals `one`, clipped to [0, 1]."""
    return np.clip((value - zero) / (one - zero), 0, 1)


def warp_affine(
    pixels: np.ndarray,
    to_source: np.ndarray,
    size: tuple[int, int],
    *,
    nearest: bool = False,
    border_value: float | None = 0,
) -> np.ndarray:
    """Return an antialiased image of `size` (width, height) whose pixel p is `pixels` sampled at `to_source`(p).

    `nearest` selects nearest-neighbor sampling, for label maps. Samples beyond the border equal `border_value`,
    or replicate the border if it is None.
    """
    while not nearest and get_scale(to_source) > _MAX_LINEAR_MINIFICATION and min(pixels.shape[:2]) > 8:
        pixels, to_source = cv2.pyrDown(pixels), to_source / 2
    return cv2.warpAffine(
        pixels,
        to_source,
        size,
        flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR),
        borderMode=cv2.BORDER_REPLICATE if border_value is None else cv2.BORDER_CONSTANT,
        borderValue=(border_value or 0,) * 4,
    )
