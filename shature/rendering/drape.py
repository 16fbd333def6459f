"""Converts a region of the body's surface into cloth, by relaxing it onto convex tubes and adding folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from shature.rendering.mesh import SurfaceMesh, normalize

SECTION_SPACING = 0.01  # metres between a tube's sections
ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
DIRECTIONS = np.c_[np.cos(ANGLES), np.sin(ANGLES)]


@dataclass(frozen=True, eq=False)
class Tube:
    """A stack of convex sections along an axis, each stored as its support function."""

    origin: np.ndarray
    frame: np.ndarray  # (3, 3) rows: across, towards the back, along
    support: np.ndarray  # (sections, 72)

    @classmethod
    def enclose(cls, points: np.ndarray, start: np.ndarray, end: np.ndarray) -> Tube:
        """Return the tightest tube from `start` to `end` that contains the (N, 3) `points`."""
        along = normalize(end - start)
        across = normalize(np.cross(along, (0, 1, 0)))
        frame = np.stack([across, np.cross(across, along), along])
        local = (points - start) @ frame.T
        projections = local[:, :2] @ DIRECTIONS.T
        sections = []
        for level in np.arange(0, np.linalg.norm(end - start) + SECTION_SPACING, SECTION_SPACING):
            distance = np.abs(local[:, 2] - level)
            sections.append(projections[distance < distance.min() + 1.6 * SECTION_SPACING].max(0))
        return cls(start, frame, np.array(sections))

    @property
    def levels(self) -> np.ndarray:
        """Each section's distance along the axis, in metres."""
        return np.arange(len(self.support)) * SECTION_SPACING

    def hang(self, taper: float, start: float = 0.0) -> Tube:
        """Return the tube as cloth hangs on it: from `start` metres on, its radius has a slope of at least -`taper`."""
        slope = taper * self.levels[:, None]
        envelope = np.maximum.accumulate(self.support * (self.levels >= start)[:, None] + slope) - slope
        return replace(self, support=np.maximum(self.support, envelope))

    def expand(self, ease: float | np.ndarray) -> Tube:
        """Return the tube smoothed, and wider by `ease` metres: a scalar, or one value for each section."""
        support = self.support + np.reshape(ease, (-1, 1))
        return replace(self, support=ndimage.gaussian_filter(support, (1.8, 1.2), mode=("nearest", "wrap")))

    def coordinates(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each point's (N, 2) offset from the centre of its section, and its (N,) distance along the axis."""
        local = (points - self.origin) @ self.frame.T
        return local[:, :2] - self._interpolate_centers(local[:, 2]), local[:, 2]

    def surface(self, angle: np.ndarray, level: np.ndarray) -> np.ndarray:
        """Return (N, 3) points at `angle` radians from +x towards the back, and `level` metres along the axis."""
        centered = self.support - self._interpolate_centers(self.levels) @ DIRECTIONS.T
        radii = (centered[:, None] / np.maximum(DIRECTIONS @ DIRECTIONS.T, 1e-3)).min(2)
        where = [np.clip(level / SECTION_SPACING, 0, len(radii) - 1), angle / ANGLES[1]]
        radius = ndimage.map_coordinates(radii, where, order=1, mode="grid-wrap")
        flat = self._interpolate_centers(level) + radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
        return self.origin + np.c_[flat, level] @ self.frame

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return (N, 3) `points` moved radially onto the surface."""
        offset, level = self.coordinates(points)
        return self.surface(np.arctan2(offset[:, 1], offset[:, 0]), level)

    def _interpolate_centers(self, level: np.ndarray) -> np.ndarray:
        steiner = self.support @ DIRECTIONS * 2 / len(ANGLES)
        return np.stack([np.interp(level, self.levels, column) for column in steiner.T], 1)


def drape(skin: SurfaceMesh, gap: float | np.ndarray, tubes: Sequence[tuple[Tube, np.ndarray]]) -> SurfaceMesh:
    """Return `skin` relaxed into a membrane that stays `gap` metres off it and follows each tube by its (V,) weight."""
    normal = normalize(skin.smooth(skin["normal"], 3))
    points = skin.points
    for _ in range(12):
        points = skin.smooth(points, 2)
        points = points + normal * np.maximum(gap - ((points - skin.points) * normal).sum(1), 0)[:, None]
        for tube, weight in tubes:
            constrained = weight > 0
            points[constrained] += (tube.project(points[constrained]) - points[constrained]) * weight[
                constrained, None
            ] ** 2
    return SurfaceMesh(skin.faces, {"position": skin.smooth(points, 1), "weights": skin.smooth(skin["weights"], 3)})


def make_noise(rng: np.random.Generator) -> Callable[..., np.ndarray]:
    """Return a smooth noise function, in about -1..1, of (N, 3) points and a feature size for each axis."""
    lattice = rng.normal(0, 1.4, (16, 16, 16))

    def sample(points: np.ndarray, *size: float) -> np.ndarray:
        return ndimage.map_coordinates(lattice, (points / size).T, order=3, mode="grid-wrap", prefilter=False)

    return sample


def make_ridges(values: np.ndarray) -> np.ndarray:
    """Return rounded ridges, in -0.4..0.6, along the zero crossings of the noise `values`."""
    return np.exp(-7 * values**2) - 0.4


def displace(mesh: SurfaceMesh, height: float | np.ndarray) -> SurfaceMesh:
    """Return `mesh` moved `height` metres along its normals."""
    return mesh.with_attributes(position=mesh.points + mesh["normal"] * np.reshape(height, (-1, 1)))
