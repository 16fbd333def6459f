"""A regular triangle mesh over a texture, and its rasterization into texture coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from shature.imageops import geometry

_SUBPIXEL_BITS = 4
_MAX_OVERSHOOT = 3  # texture pixels by which a sample on the edge of a thin triangle may lie outside it


class Fragments(NamedTuple):
    """A rasterized mesh. Maps cover `box` of the image."""

    box: tuple[slice, slice]
    uv: np.ndarray  # (h, w, 2) float32, in the texture's pixels
    coverage: np.ndarray  # (h, w) bool: where `uv` is defined

    def crop(self, rows: slice, columns: slice) -> Fragments:
        """Return a part of these fragments. The slices are relative to `box`, and give both their ends."""
        top, left = self.box[0].start, self.box[1].start
        box = np.s_[top + rows.start : top + rows.stop, left + columns.start : left + columns.stop]
        return Fragments(box, self.uv[rows, columns], self.coverage[rows, columns])


@dataclass(frozen=True, eq=False)
class TriangleMesh:
    uv: np.ndarray  # (V, 2) vertices in the texture's pixels
    triangles: np.ndarray  # (T, 3) vertex indices, in drawing order

    @staticmethod
    def from_mask(mask: np.ndarray, opacity: np.ndarray, cell_size: int) -> TriangleMesh:
        """Return two triangles for each square of `cell_size` pixels that touches `mask`.

        They are ordered by `opacity`, so that where the mesh folds over, its transparent margin hides nothing.
        """
        padded = np.pad(mask * (1 + opacity), [(0, -side % cell_size) for side in mask.shape])
        sums = padded.reshape(len(padded) // cell_size, cell_size, -1, cell_size).sum((1, 3))
        cells = np.argsort(sums, None, stable=True)[np.count_nonzero(sums == 0) :]
        rows, columns = np.unravel_index(cells, sums.shape)
        stride = padded.shape[1] // cell_size + 1
        corners = (rows * stride + columns)[:, None] + np.array([0, 1, stride, 1, stride + 1, stride])
        used, triangles = np.unique(corners, return_inverse=True)
        uv = np.column_stack([used % stride, used // stride]) * cell_size - 0.5
        return TriangleMesh(uv, triangles.reshape(-1, 3))

    @cached_property
    def _corner_uv(self) -> np.ndarray:
        """(3, 2, T): each triangle's corners in the texture."""
        return self._gather_corners(self.uv)

    def _gather_corners(self, vertices: np.ndarray) -> np.ndarray:
        """Return (3, 2, T) for (V, 2) `vertices`. NumPy is several times faster along a long last axis."""
        return vertices.T.take(self.triangles.T, 1).swapaxes(0, 1)

    def compute_strain(self, vertices: np.ndarray) -> np.ndarray:
        """Return for each vertex the largest |log| of the ratio between a deformed edge's length and its own."""
        before, after = (
            np.square(corners - corners[[2, 0, 1]]).sum(1)
            for corners in (self._corner_uv, self._gather_corners(vertices))
        )
        strain = np.zeros(len(vertices))
        np.maximum.at(strain, self.triangles.T.ravel(), np.abs(np.log(np.sqrt(after / before) + 1e-3)).ravel())
        return strain

    def rasterize(self, vertices: np.ndarray, size: tuple[int, int], step: int) -> Fragments | None:
        """Draw the mesh with its `vertices` in the pixels of an image of `size`; None if it lies outside.

        Coordinates are computed every `step` pixels and interpolated, which is exact within a triangle.
        """
        low = np.maximum(np.floor(vertices.min(0)), 0).astype(int)
        high = np.minimum(np.ceil(vertices.max(0)), size).astype(int)
        if (high - low < 1).any():
            return None
        # One extra sample on each side, so that upsampling never extrapolates.
        width, height = ((high - low) // step + 3).tolist()
        points = (vertices - low + 0.5) / step + 0.5
        indices = np.zeros((height, width), np.uint16)
        fixed_point = np.round(np.clip(points, -1e5, 1e5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        for index, triangle in enumerate(fixed_point.take(self.triangles, 0), 1):
            cv2.fillConvexPoly(indices, triangle, index, cv2.LINE_4, _SUBPIXEL_BITS)

        x_gradient, y_gradient, offset, minimum, maximum = self._fit_affine_maps(points).take(indices, 2)
        x, y = geometry.make_grid((width, height))
        uv = cv2.merge([*np.minimum(np.maximum(x_gradient * x + y_gradient * y + offset, minimum), maximum)])
        coverage = indices > 0
        if step > 1:
            uv, fraction = (cv2.resize(array, None, fx=step, fy=step) for array in (uv, coverage.astype(np.float32)))
            coverage = fraction > 0.9999
        crop = np.s_[step : step + high[1] - low[1], step : step + high[0] - low[0]]
        return Fragments(np.s_[low[1] : high[1], low[0] : high[0]], uv[crop], coverage[crop])

    def _fit_affine_maps(self, points: np.ndarray) -> np.ndarray:
        """Return (5, 2, 1 + T) float32: each triangle's map from the plane of the (V, 2) `points` to the texture.

        The rows are the gradients along x and y, the offset, and the lower and upper limits. Index 0, no triangle, maps
        to 0, and a collapsed triangle to its first vertex.
        """
        corners, uv = self._gather_corners(points), self._corner_uv
        ((x1, y1), (x2, y2)), (uv1, uv2) = corners[1:] - corners[0], uv[1:] - uv[0]
        determinant = x1 * y2 - x2 * y1
        determinant[np.abs(determinant) <= 1e-3] = np.inf
        x_gradient, y_gradient = (y2 * uv1 - y1 * uv2) / determinant, (x1 * uv2 - x2 * uv1) / determinant
        offset = uv[0] - corners[0, 0] * x_gradient - corners[0, 1] * y_gradient
        maps = np.zeros((5, 2, 1 + len(self.triangles)), np.float32)
        maps[..., 1:] = x_gradient, y_gradient, offset, uv.min(0) - _MAX_OVERSHOOT, uv.max(0) + _MAX_OVERSHOOT
        return maps
