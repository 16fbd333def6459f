"""Triangle meshes whose per-vertex data survives cutting and subdivision.

All geometry is in metres: z up, the floor at z = 0, the person facing -y with their left towards +x.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from shature.structures.labels import Label


def smoothstep(value: np.ndarray, start: float | np.ndarray, end: float | np.ndarray) -> np.ndarray:
    """Return the cubic step from 0 at `start` to 1 at `end`, which may be the smaller of the two."""
    t = np.clip((value - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)


def normalize(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` scaled to unit length along the last axis."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


@dataclass(frozen=True, eq=False)
class SurfaceMesh:
    """`data` holds (V, ...) arrays: always "position", and others such as "normal", "weights", "uv" or "tint"."""

    faces: np.ndarray  # (F, 3), counter-clockwise from outside
    data: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.data[name]

    @property
    def points(self) -> np.ndarray:
        return self.data["position"]

    def with_attributes(self, **data: np.ndarray) -> SurfaceMesh:
        return SurfaceMesh(self.faces, self.data | data)

    def with_normals(self) -> SurfaceMesh:
        a, b, c = self.points[self.faces.T]
        areas = np.repeat(np.cross(b - a, c - a), 3, axis=0)
        sums = [np.bincount(self.faces.ravel(), areas[:, axis], len(self.points)) for axis in range(3)]
        return self.with_attributes(normal=normalize(np.stack(sums, 1)))

    def select_faces(self, vertices: np.ndarray) -> SurfaceMesh:
        """Return the submesh of faces that touch a vertex in the (V,) bool mask `vertices`."""
        return self._compact(self.faces[vertices[self.faces].any(1)])

    def cut(self, field: np.ndarray) -> SurfaceMesh:
        """Return the submesh where the (V,) `field` is positive, with faces split along its zero contour."""
        inside = (field > 0)[self.faces]
        count = inside.sum(1)
        crossing = (count == 1) | (count == 2)
        single_inside = count[crossing] == 1
        # Turn each crossing face so that `a` is the corner alone on its side of the line.
        first_corner = (inside[crossing] == single_inside[:, None]).argmax(1)
        a, b, c = np.take_along_axis(self.faces[crossing], (first_corner[:, None] + np.arange(3)) % 3, 1).T
        start, end = np.r_[a, a], np.r_[b, c]
        fraction = field[start] / (field[start] - field[end])
        data = {name: np.r_[v, v[start] + ((v[end] - v[start]).T * fraction).T] for name, v in self.data.items()}
        ab, ac = len(field) + np.arange(2 * len(a)).reshape(2, -1)
        faces = np.r_[
            self.faces[count == 3],
            np.c_[a, ab, ac][single_inside],
            np.c_[ab, b, c][~single_inside],
            np.c_[ab, c, ac][~single_inside],
        ]
        return SurfaceMesh(faces, data)._compact(faces)

    def subdivide(self, times: int = 1) -> SurfaceMesh:
        """Return the Loop subdivision, with the regular vertex rule everywhere and open borders fixed."""
        if times == 0:
            return self
        edges, edge_of, face_counts = self._edges
        size, rows = len(self.points), np.arange(len(edges))
        endpoints = sparse.csr_array((np.ones(edges.size), (np.repeat(rows, 2), edges.ravel())), (len(edges), size))
        opposite = np.roll(self.faces, -2, 1).ravel()
        opposite_corners = sparse.csr_array((np.ones(opposite.size), (edge_of.ravel(), opposite)), (len(edges), size))
        inner = (face_counts == 2)[:, None]
        odd = endpoints * np.where(inner, 3 / 8, 1 / 2) + opposite_corners * (inner / 8)
        subdivision_matrix = sparse.vstack(
            [sparse.eye_array(size) * (5 / 8) + self.averaging_matrix * (3 / 8), odd]
        ).tocsr()
        (a, b, c), (ab, bc, ca) = self.faces.T, edge_of.T + size
        faces = np.r_[np.c_[a, ab, ca], np.c_[b, bc, ab], np.c_[c, ca, bc], np.c_[ab, bc, ca]]
        return SurfaceMesh(faces, {name: subdivision_matrix @ values for name, values in self.data.items()}).subdivide(
            times - 1
        )

    def smooth(self, values: np.ndarray, steps: int) -> np.ndarray:
        """Return the per-vertex `values` after `steps` iterations of Laplacian smoothing."""
        for _ in range(steps):
            values = 0.3 * values + 0.7 * (self.averaging_matrix @ values)
        return values

    @cached_property
    def averaging_matrix(self) -> sparse.csr_array:
        """The (V, V) matrix that averages each vertex's neighbours. A vertex on an open border maps to itself."""
        edges, _, face_counts = self._edges
        border = np.unique(edges[face_counts == 1])
        rows, columns = np.r_[edges, edges[:, ::-1]].T
        interior = ~np.isin(rows, border)
        rows, columns = np.r_[rows[interior], border], np.r_[columns[interior], border]
        return sparse.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), (len(self.points),) * 2)

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The (E, 2) edges, the (F, 3) edges of each face, and how many faces use each edge."""
        a, b, size = self.faces, np.roll(self.faces, -1, 1), len(self.points)
        keys = np.minimum(a, b).astype(np.int64) * size + np.maximum(a, b)
        keys, edge_of, face_counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.c_[keys // size, keys % size], edge_of.reshape(-1, 3), face_counts

    def _compact(self, faces: np.ndarray) -> SurfaceMesh:
        used = np.bincount(faces.ravel(), minlength=len(self.points)) > 0
        return SurfaceMesh((np.cumsum(used) - 1)[faces], {name: values[used] for name, values in self.data.items()})


def make_grid_faces(rows: int, columns: int, closed: bool = False) -> np.ndarray:
    """Return the (F, 3) faces of a row-major grid, front-facing when rows run down and columns to the right."""
    index = np.arange(rows * columns).reshape(rows, columns)
    if closed:
        index = np.c_[index, index[:, 0]]
    a, b, c, d = (corner.ravel() for corner in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
    return np.r_[np.c_[a, b, c], np.c_[a, c, d]]


@dataclass(frozen=True)
class SurfaceMaterial:
    """Shading parameters."""

    gloss: float = 0.0  # strength of the highlight
    shininess: float = 10.0  # its Blinn-Phong exponent
    scatter: float = 0.0  # 1 for skin, whose shadows turn red


@dataclass(frozen=True, eq=False)
class MeshPrimitive:
    """A mesh with one label and one material. Its colour is the sRGB texture at "uv" times the linear "tint".

    An optional "seam" (V, 2) holds signed distances to two stitch lines.
    """

    mesh: SurfaceMesh
    label: Label
    texture: np.ndarray | None = None  # (H, W, 3) uint8
    material: SurfaceMaterial = SurfaceMaterial()
