"""The right hand of anny's template in each `HandShape`.

Its frame has the wrist at the origin, the fingers toward -z, the palm toward -y and the thumb toward -x, in metres.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from shature.rendering.body import load_anny
from shature.rendering.mesh import MeshPrimitive, SurfaceMaterial, SurfaceMesh, normalize, smoothstep
from shature.rendering.rig import apply_skinning, compose_bone_transforms, make_rotation
from shature.structures.labels import Label
from shature.structures.pose import HandShape

_FINGER_DIRECTION = np.array([0.0, 0, -1])
_FOREARM_LENGTH = 0.08  # metres that are kept above the wrist
_INFLATION = 0.0008  # metres; the template's fingers are thinner than most people's
_ALBEDO = 0.6, 0.4, 0.3  # linear RGB
_MATERIAL = SurfaceMaterial(gloss=0.07, shininess=14, scatter=1)
# The palm's three main creases as polylines, in fractions of the half-width and of the length up to the knuckles
_PALM_CREASES = (
    ((-1.2, 0.78), (-0.45, 0.62), (-0.1, 0.4), (-0.02, 0.12)),
    ((-1.2, 0.8), (-0.2, 0.72), (0.8, 0.52)),
    ((-0.5, 0.98), (0.2, 0.82), (1.4, 0.74)),
)


class _FingerAngles(NamedTuple):
    """Angles are in degrees, for the index, middle, ring and little finger."""

    spread: tuple[float, ...]  # toward the thumb
    flexion: tuple[tuple[float, float, float], ...]  # at each of a finger's joints
    thumb: tuple[tuple[float, float, float], ...]  # its bones' directions: (radial, palmar, distal)


_CURLED, _CLOSED_THUMB = (82, 100, 55), ((0.4, 0.5, 0.85), (-0.15, 0.4, 0.9), (-0.9, 0.1, 0.45))
_SHAPES = {
    HandShape.RELAXED: _FingerAngles(
        (-2, 0, 2, 3),
        ((14, 22, 12), (20, 30, 14), (24, 36, 16), (26, 40, 18)),
        ((0.45, 0.4, 0.85), (0.12, 0.25, 1), (0, 0.2, 1)),
    ),
    HandShape.OPEN: _FingerAngles(
        (6, 0, -6, -16),
        ((2, 6, 4), (5, 8, 5), (8, 10, 5), (7, 11, 6)),
        ((0.65, 0.3, 0.75), (0.5, 0.15, 0.9), (0.6, 0.05, 0.8)),
    ),
    HandShape.FIST: _FingerAngles((0,) * 4, (_CURLED,) * 4, _CLOSED_THUMB),
    HandShape.POINTING: _FingerAngles((2, 0, 0, 0), ((8, 5, 3), *(_CURLED,) * 3), _CLOSED_THUMB),
    HandShape.ON_HIP: _FingerAngles(
        (2, 0, -2, -6),
        ((8, 12, 6), (10, 14, 8), (12, 16, 8), (10, 18, 8)),
        ((0.3, 0.6, 0.7), (0, 0.6, 0.8), (-0.1, 0.6, 0.8)),
    ),
}


def make_hand(shape: HandShape) -> MeshPrimitive:
    """Return the hand and the end of its forearm. The mesh's "palm" is 1 on the palmar skin, and 0 on the dorsal."""
    model, _ = load_anny()
    names, parents = list(model.bone_labels), [int(parent) for parent in model.bone_parents]
    heads = model.template_bone_heads.double().numpy()
    wrist, elbow, index, middle, little = (
        heads[names.index(f"{name}.R")] for name in ("wrist", "lowerarm01", "finger2-1", "finger3-1", "finger5-1")
    )
    z = normalize(wrist - middle)
    y = normalize(np.cross(z, little - index))
    axes = np.column_stack([np.cross(y, z), y, z])
    pivots, points = (heads - wrist) @ axes, (model.template_vertices.numpy() - wrist) @ axes
    weights = model.dense_vertex_bone_weights.numpy()
    mesh = SurfaceMesh(np.asarray(model.faces), {"position": points, "weights": weights})
    distance = np.linalg.norm(points, axis=1)
    mesh = mesh.select_faces(
        (distance < _FOREARM_LENGTH) | (distance < 0.25) & (points[:, 2] < 0) & _is_arm(mesh, names)
    )
    mesh = mesh.subdivide().with_normals()
    mesh = mesh.with_attributes(position=mesh.points + _INFLATION * mesh["normal"])

    bones = {}  # the pivot and the unit direction of each finger bone
    for finger in range(1, 6):
        first, second, third = (names.index(f"finger{finger}-{joint}.R") for joint in (1, 2, 3))
        tip = points[weights[:, third] > 0.9].mean(0)
        for bone, end in ((first, pivots[second]), (second, pivots[third]), (third, tip)):
            bones[bone] = pivots[bone], normalize(end - pivots[bone])
    mesh = _paint_skin(mesh, bones, pivots[names.index("finger3-1.R")], pivots[names.index("finger2-1.R")])

    world = np.tile(np.eye(3), (len(names), 1, 1))
    for (bone, (_, direction)), (target, rotation) in zip(
        bones.items(), _list_bone_targets(_SHAPES[shape]), strict=True
    ):
        world[bone] = rotation @ _align(direction, target)
    forearm = [names.index(f"lowerarm0{number}.R") for number in (1, 2)]
    world[forearm], pivots[forearm] = _align((wrist - elbow) @ axes, _FINGER_DIRECTION), 0
    local = [
        world[parent].T @ rotation if parent >= 0 else rotation for rotation, parent in zip(world, parents, strict=True)
    ]
    mesh = apply_skinning(mesh, compose_bone_transforms(local, pivots, parents)).with_normals()
    return MeshPrimitive(mesh, Label.ARMS, material=_MATERIAL)


def _is_arm(mesh: SurfaceMesh, names: list[str]) -> np.ndarray:
    return mesh["weights"] @ [name.startswith(("finger", "metacarpal", "wrist")) for name in names] > 0.01


def _align(direction: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the smallest (3, 3) rotation that takes `direction` to `target`."""
    return Rotation.align_vectors([target], [direction])[0].as_matrix()


def _list_bone_targets(angles: _FingerAngles) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for the 15 bones from the thumb on, the direction to align each with and a (3, 3) rotation after that."""
    targets = [(-np.array(direction), np.eye(3)) for direction in angles.thumb]
    for spread, flexion in zip(angles.spread, angles.flexion, strict=True):
        targets += [(_FINGER_DIRECTION, make_rotation("xy", -angle, spread)) for angle in np.cumsum(flexion)]
    return targets


def _paint_skin(
    mesh: SurfaceMesh, bones: dict[int, tuple[np.ndarray, np.ndarray]], middle: np.ndarray, index: np.ndarray
) -> SurfaceMesh:
    """Return `mesh` with "palm", and with creases, nails and flushed joints in "tint". It must be in the rest pose."""
    points, normal = mesh.points, mesh["normal"]
    palmar = smoothstep(-normal[:, 1], -0.3, 0.3)
    crease, flush, nail = np.zeros((3, len(points)))
    for number, (bone, (pivot, direction)) in enumerate(bones.items()):
        along, influence = (points - pivot) @ direction, smoothstep(mesh["weights"][:, bone], 0.05, 0.3)
        if number % 3:
            crease += influence * np.exp(-((along / 0.002) ** 2)) * (0.4 + 0.6 * palmar)
        flush += influence * np.exp(-((along / 0.008) ** 2)) * (1 - palmar)
        if number % 3 == 2:
            flush += influence * smoothstep(along, 0, 0.02)
            dorsal = normalize(np.cross(direction, np.cross((0, 1, 0), direction)))
            nail += influence * smoothstep(along, 0.009, 0.012) * smoothstep(normal @ dorsal, 0.5, 0.7)
    chart = np.array([2 * (middle[0] - index[0]) * 0.7, middle[2]])
    for line in _PALM_CREASES:
        samples = np.column_stack(
            [np.interp(np.linspace(0, len(line) - 1, 80), range(len(line)), a) for a in np.transpose(line)]
        )
        distance = np.linalg.norm(points[:, None, [0, 2]] - (samples * chart + (0.008, 0)), axis=2).min(1)
        crease += 0.8 * palmar * np.exp(-((distance / 0.002) ** 2))
    tint = (1 - np.outer(crease.clip(0, 1), (0.28, 0.42, 0.44))) * (1 - np.outer(flush.clip(0, 1), (0.03, 0.17, 0.16)))
    tint *= 1 + np.outer(nail, (0.15, 0.25, 0.35))
    return mesh.with_attributes(
        tint=tint * _ALBEDO, palm=np.maximum(palmar * smoothstep(points[:, 2], 0.005, -0.02), nail)
    )
