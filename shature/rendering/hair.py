"""Hair as thousands of narrow ribbons, clumped around guide strands that are combed over the skull."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from shature.rendering.body import Body
from shature.rendering.drape import make_noise
from shature.rendering.looks import HeadAppearance, parse_linear_rgb
from shature.rendering.mesh import MeshPrimitive, SurfaceMaterial, SurfaceMesh, make_grid_faces, normalize, smoothstep
from shature.rendering.rig import make_rigid_weights
from shature.structures.labels import Label

# The hairline's height on the chart, in cm, by degrees around the head from the forehead.
_HAIRLINE = (
    (0, 30, 45, 58, 68, 74, 81, 86, 108, 120, 145, 180),
    (6.6, 6.5, 5.6, 3, 1, -1.5, -1.5, 1.3, 1.2, -3, -6.5, -7),
)
_GUIDE_COUNT = 600


def compute_scalp_distance(skin: SurfaceMesh) -> np.ndarray:
    """Return each vertex's (V,) height above the hairline, in cm."""
    x, y, z = skin["chart"].T
    return z - np.interp(np.degrees(np.arctan2(np.abs(x), 6.8 - y)), *_HAIRLINE)


@dataclass(frozen=True, eq=False)
class _SkullHull:
    center: np.ndarray
    planes: np.ndarray  # (P, 3): normals of the head's convex hull, divided by their distances from the centre

    def project(self, points: np.ndarray, height: float | np.ndarray) -> np.ndarray:
        """Return the points `height` metres above the hull, in the directions of `points` from its centre."""
        rays = normalize(points - self.center)
        return self.center + rays * (1 / (rays @ self.planes.T).max(-1) + height)[..., None]


def make_hair(body: Body, head: HeadAppearance, rng: np.random.Generator, detail: int) -> list[MeshPrimitive]:
    """Return the hair as one primitive of ribbons. `detail` multiplies the strand count."""
    chart = body.skin["chart"]
    scalp = body.skin.select_faces(compute_scalp_distance(body.skin) > 0).subdivide(2)
    scalp = scalp.cut(compute_scalp_distance(scalp) - 0.15)
    center = (scalp.points.min(0) + scalp.points.max(0)) / 2
    covers_ears = head.style in ("bob", "long")
    in_hull = (
        (chart[:, 2] > -9) & (chart[:, 1] > -1) & (covers_ears | (np.abs(chart[:, 0]) < 7.2) | (chart[:, 2] > 1.5))
    )
    planes = ConvexHull(body.skin.points[in_hull] - center).equations
    skull = _SkullHull(center, planes[:, :3] / -planes[:, 3:])

    if head.style in ("afro", "cropped"):
        strands = _make_coils(scalp, skull, 0.042 if head.style == "afro" else 0.007, 7000 * detail, rng)
    else:
        roots, depth = _sample_roots(scalp, _GUIDE_COUNT, rng)
        if head.style == "short":
            guides = _make_short_guides(roots, depth, skull, rng)
        elif head.style == "bun":
            guides = _make_bun_guides(roots, skull, rng)
        else:
            guides = _make_long_guides(roots, depth, skull, body, 0.135 if head.style == "bob" else 0.32, rng)
        strands = _make_clumps(guides, 5 * detail, rng)
    return [_make_ribbons(strands, skull, head, 0.0036 / detail, body, rng)]


def _sample_roots(scalp: SurfaceMesh, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return (count, 3) uniform samples of the scalp, and their distances from the hairline in cm."""
    a, b, c = scalp.points[scalp.faces.T]
    area = np.cumsum(np.linalg.norm(np.cross(b - a, c - a), axis=1))
    faces = scalp.faces[np.searchsorted(area, rng.random(count) * area[-1])]
    fractions = rng.dirichlet((1, 1, 1), count)
    return np.einsum("nk,nkd->nd", fractions, scalp.points[faces]), (
        fractions * compute_scalp_distance(scalp)[faces]
    ).sum(1)


def _project_to_tangent(skull: _SkullHull, points: np.ndarray, direction: np.ndarray) -> np.ndarray:
    outward = normalize(points - skull.center)
    return normalize(direction - outward * (direction * outward).sum(1, keepdims=True))


def _make_coils(
    scalp: SurfaceMesh, skull: _SkullHull, length: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return (count, 6, 3) small curls that fill a layer of `length` metres over the scalp."""
    roots, depth = _sample_roots(scalp, count, rng)
    height = (
        length * (0.25 + 0.75 * smoothstep(depth, 0, 3.5)) * (1 + 0.15 * make_noise(rng)(roots, 0.012, 0.012, 0.012))
    )
    centers = roots + normalize(roots - skull.center) * (height * rng.random(count) ** 0.35)[:, None]
    first, second = normalize(rng.normal(size=(2, count, 1, 3)))
    yaw = np.linspace(0, 5, 6)[:, None]
    return centers[:, None] + (0.002 + 0.06 * length) * (first * np.cos(yaw) + second * np.sin(yaw))


def _make_short_guides(roots: np.ndarray, depth: np.ndarray, skull: _SkullHull, rng: np.random.Generator) -> np.ndarray:
    """Return (N, 8, 3) guide strands: short at the sides, longer on top, and brushed away from a side parting."""
    x, y, z = (roots - skull.center).T
    crown = smoothstep(z, 0.025, 0.075)
    side = np.where(x > 0.04, 1, -1)
    direction = np.c_[side * crown, 0.55 - 0.2 * crown, crown * smoothstep(y, -0.02, -0.08) * 0.7 - (1 - crown) * 0.8]
    direction += rng.normal(0, 0.1, direction.shape)
    length = 0.018 + 0.05 * crown * np.where(side > 0, 0.5, 1) + 0.008 * smoothstep(depth, 0, 3)
    lift = (0.005 + crown * (0.007 + 0.011 * smoothstep(y, 0, -0.08))) * rng.uniform(0.5, 1.15, len(x))
    path = [roots]
    for t in np.linspace(0, 1, 8)[1:]:
        step = _project_to_tangent(skull, path[-1], direction) * length[:, None] / 7
        path.append(skull.project(path[-1] + step, lift * np.sin(2.2 * t) ** 0.7))
    return np.stack(path, 1)


def _make_bun_guides(roots: np.ndarray, skull: _SkullHull, rng: np.random.Generator) -> np.ndarray:
    """Return (N + 200, 16, 3) guide strands that are pulled back to a bun high on the head."""
    axis = normalize(np.array([0, 0.62, 0.8]))
    t = np.linspace(0, 1, 16)[:, None]
    rays = normalize(roots - skull.center)[:, None] * (1 - t) + axis * t
    pulled = skull.project(
        skull.center + rays, rng.uniform(0.003, 0.011, (len(roots), 1)) * smoothstep(t[:, 0], -0.02, 0.2)
    )
    pulled[:, 0] = roots
    spin = rng.uniform(0, 2 * np.pi, (200, 1, 1)) + 1.6 * t
    outward = np.cos(spin) * (1, 0, 0) + np.sin(spin) * np.cross(axis, (1, 0, 0))
    bun = outward * (0.022 - 0.022 * np.cos(5.6 * t + 0.6)) + axis * (0.022 - 0.027 * np.sin(5.6 * t + 0.6))
    return np.r_[pulled, skull.project(skull.center + axis, 0) + bun * rng.uniform(0.85, 1.05, (200, 1, 1))]


def _make_long_guides(
    roots: np.ndarray, depth: np.ndarray, skull: _SkullHull, body: Body, drop: float, rng: np.random.Generator
) -> np.ndarray:
    """Return (N, 27, 3) guide strands that avoid the face and end `drop` metres below the skull's centre."""
    shoulders = body.skin.select_faces(
        (body.skin["chart"][:, 2] < -10) & (body.skin.points[:, 2] > body.joints["chest"][2])
    )
    tree, steps = KDTree(shoulders.points), 26
    x, y, z = (roots - skull.center).T
    side, layer = np.where(x > 0.015, 1, -1), rng.random(len(x))
    height = 0.003 + 0.011 * smoothstep(z, -0.05, 0.08) + 0.006 * layer
    end = skull.center[2] - drop * (1 - 0.14 * rng.random(len(x)))
    stride = (roots[:, 2] - end + 0.09 * smoothstep(z, 0.02, 0.1)).clip(0.02) / steps
    spread = rng.normal(0, 0.13, len(x))
    path = [roots]
    for step in range(1, steps + 1):
        position = path[-1]
        x, y, z = (position - skull.center).T
        over_front = np.where(y < 0.025, -0.7, 0.6)
        over_face = smoothstep(y, -0.015, -0.06) * smoothstep(np.abs(x), 0.088, 0.06) * (z > -0.03)
        sideways = smoothstep(z, 0.03, 0.09) * smoothstep(y, 0.08, 0)
        direction = np.c_[
            side * (sideways + 1.3 * over_face), 0.25 * over_face + 0.4 * smoothstep(y, 0, 0.05), 0.5 * over_face - 0.9
        ]
        gravity_direction = np.c_[
            -2 * x * smoothstep(z, -0.04, -0.1) * smoothstep(z, -0.17, -0.11) + spread * smoothstep(z, -0.09, -0.16),
            0.75 * over_front * smoothstep(z, -0.05, -0.11) * smoothstep(z, -0.24, -0.17) * (drop > 0.2),
            -np.ones(len(x)),
        ]
        gravity_weight = smoothstep(z, 0.02, -0.02)[:, None]
        next_position = (
            position
            + normalize(
                _project_to_tangent(skull, position, direction) * (1 - gravity_weight)
                + normalize(gravity_direction) * gravity_weight
            )
            * stride[:, None]
        )
        on_hull = skull.project(next_position, height * min(step / 3, 1))
        penetrates = np.linalg.norm(next_position - skull.center, axis=1) < np.linalg.norm(
            on_hull - skull.center, axis=1
        )
        next_position = np.where((penetrates | (z > 0.02))[:, None], on_hull, next_position)
        nearest = tree.query(next_position)[1]
        normal = shoulders["normal"][nearest]
        clearance = ((next_position - shoulders.points[nearest]) * normal).sum(1)
        path.append(next_position + normal * (np.maximum(0.013 + 0.012 * layer - clearance, 0) * (z < -0.08))[:, None])
    guides = np.stack(path, 1)
    for _ in range(2):
        guides[:, 2:-1] = (guides[:, 1:-2] + 2 * guides[:, 2:-1] + guides[:, 3:]) / 4
    sample_noise, flat = make_noise(rng), guides.reshape(-1, 3)
    waves = np.stack([sample_noise(flat + shift, 0.04, 0.04, 0.035) for shift in (0, 0.3)] + [0 * flat[:, 0]], 1)
    return guides + (0.03 * drop * waves * smoothstep(flat[:, 2:] - skull.center[2], 0.03, -0.12)).reshape(guides.shape)


def _make_clumps(guides: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` consecutive strands around each guide, converging towards the tip."""
    strands = np.repeat(guides, count, axis=0)
    t = np.linspace(0, 1, guides.shape[1])[:, None]
    root, tip = rng.normal(size=(2, len(strands), 1, 3))
    return strands + 0.0028 * root * (1 - 0.6 * t) + 0.0018 * tip * t


def _make_ribbons(
    strands: np.ndarray, skull: _SkullHull, head: HeadAppearance, width: float, body: Body, rng: np.random.Generator
) -> MeshPrimitive:
    """Return (N, L, 3) `strands` as tapered triangle strips of `width` metres."""
    count, length, _ = strands.shape
    outward = strands - skull.center
    outward[..., 2] *= np.where(outward[..., 2] < 0, 0.15, 1)
    outward, tangent = normalize(outward), normalize(np.gradient(strands, axis=1))
    across = normalize(np.cross(tangent, outward))
    roll = rng.uniform(-1, 1, (count, 1, 1))
    taper = np.interp(np.linspace(0, 1, length), (0, 0.15, 0.75, 1), (0.4, 1, 1, 0.15))[:, None]
    half = (across * np.cos(roll) + outward * np.sin(roll)) * taper * width / 2
    # Normals that scatter across the strands, but not along them, stretch the highlight into a band.
    normal = normalize(outward + 0.45 * roll * across)
    shade = np.exp(rng.normal(0, 0.2, count) + np.repeat(rng.normal(0, 0.17, count), 10)[:count])
    points = np.stack([strands - half, strands + half], 2).reshape(-1, 3)
    chest_weight = smoothstep(points[:, 2:], body.joints["head"][2] - 0.02, body.joints["neck"][2] - 0.03)
    data = {
        "position": points,
        "normal": np.repeat(normal.reshape(-1, 3), 2, axis=0),
        "tint": np.outer(np.repeat(shade, 2 * length), parse_linear_rgb(head.hair)),
        "weights": chest_weight * make_rigid_weights("chest", 1) + (1 - chest_weight) * make_rigid_weights("head", 1),
    }
    faces = (make_grid_faces(length, 2) + 2 * length * np.arange(count)[:, None, None]).reshape(-1, 3)
    gloss = 0.015 if head.style in ("afro", "cropped") else 0.13
    return MeshPrimitive(SurfaceMesh(faces, data), Label.HAIR, material=SurfaceMaterial(gloss, shininess=45))
