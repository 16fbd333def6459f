"""The simplest warp, as a baseline for the layers: one mesh over the whole person."""

import cv2
import numpy as np

from shature.structures.pose import J
from shature.structures.rig import LIMB_OF, Rig
from shature.warping.rasterization.mesh import TriangleMesh

_CELL_SIZE = 0.06  # torso lengths
_POINTS_PER_BONE = 6
_WEIGHT_EXPONENT = 4  # of the inverse distance to a control point


def warp_single_mesh(color: np.ndarray, alpha: np.ndarray, source: Rig, target: Rig) -> tuple[np.ndarray, np.ndarray]:
    """Return the (H, W, 3) uint8 `color` and (H, W) float32 `alpha` of a cut-out, deformed from `source` to `target`.

    Both rigs are in the pixels of the cut-out.
    """
    result_color, result_alpha = np.zeros_like(color), np.zeros_like(alpha)
    if not alpha.any():
        return result_color, result_alpha
    mesh = TriangleMesh.from_mask(alpha > 0, alpha, max(2, round(_CELL_SIZE * source.torso_length)))
    vertices = apply_moving_least_squares(mesh.uv, _get_control_points(source), _get_control_points(target))
    if (fragments := mesh.rasterize(vertices, (alpha.shape[1], alpha.shape[0]), 1)) is not None:
        result_color[fragments.box] = cv2.remap(color, fragments.uv, None, cv2.INTER_LINEAR)
        result_alpha[fragments.box] = cv2.remap(alpha, fragments.uv, None, cv2.INTER_LINEAR) * fragments.coverage
    return result_color, result_alpha


def apply_moving_least_squares(points: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the (N, 2) `points` under the rigid map of Schaefer et al. (2006) from `before` to `after`."""
    v, p, q = (array @ np.array([1, 1j]) for array in (points, before, after))
    weights = (np.abs(v[:, None] - p) + 1e-3) ** -_WEIGHT_EXPONENT
    weights /= weights.sum(1, keepdims=True)
    p_center, q_center = weights @ p, weights @ q
    covariance = (weights * (p - p_center[:, None]).conj() * (q - q_center[:, None])).sum(1)
    moved = q_center + (v - p_center) * np.exp(1j * np.angle(covariance))
    return np.column_stack([moved.real, moved.imag])


def _get_control_points(rig: Rig) -> np.ndarray:
    """Return (K, 2) points along the limbs, the sides of the torso, the spine and the neck."""
    points = rig.pose.points
    bones = [rig.get_bone(part) for part in LIMB_OF]
    bones += [(points[J.R_SHOULDER], points[J.R_HIP]), (points[J.L_SHOULDER], points[J.L_HIP])]
    bones += [(points[J.NECK], rig.pose.pelvis), (points[J.NECK], points[[J.R_EAR, J.L_EAR]].mean(0))]
    return np.vstack([np.linspace(start, end, _POINTS_PER_BONE) for start, end in bones])
