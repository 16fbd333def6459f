"""Conversion of layout samples to tensors, with and without augmentation."""

import cv2
import numpy as np
import torch
from torch import Tensor

from shature.imageops import geometry
from shature.structures.labels import Label
from shature.structures.pose import MIRRORED_JOINTS, J
from shature.training.degradation import make_noise
from shature.training.layout_samples import LayoutSample
from shature.training.targets import find_hidden_hands
from shature.warping.layout import compute_label_fractions, encode_layout_input

_CROP_SIZE = (112, 144)  # width and height, in pixels of the sample's maps
_MIRROR_SIGNS = np.array([1, -1, 1, -1, 1, 1, 1, 1], np.float32)  # a horizontal flip's effect on the yaw encoding
_BODY_ROTATION_INDEX = 4  # in the yaw encoding: how far the body is rotated from its source photo
_SHARED_DISPLACEMENT = 1.3  # maximum noise amplitude in pixels, of the warp and the target together
_MIN_WARP_DISPLACEMENT, _MAX_ROTATION_DISPLACEMENT = 0.4, 0.8  # pixels; their sum bounds the warp's own amplitude


def encode_sample(sample: LayoutSample) -> tuple[Tensor, ...]:
    """Return the fields of a `LayoutInput`, then (1, classes, h, w) target fractions that sum to 0 where unknown."""
    return _encode_maps(_decode_maps(sample), sample.points, sample.turns)


def encode_augmented_sample(sample: LayoutSample, rng: np.random.Generator) -> tuple[Tensor, ...]:
    """Return the tensors of `encode_sample` for a randomly rotated, scaled and mirrored crop.

    One elastic deformation of both the warp and the target simulates another body shape. A second one, of the warp
    alone, simulates warping errors.
    """
    maps, points = _decode_maps(sample), sample.points
    (width, height), mirror_sign, angle = _CROP_SIZE, rng.choice([-1, 1]), rng.normal(0, 0.04)
    y_axis = np.array([np.sin(angle), np.cos(angle)]) * np.exp(rng.normal(0, 0.04))
    x_axis = geometry.get_perpendicular(y_axis) * mirror_sign * np.exp(rng.normal(0, 0.05))
    top = np.clip(rng.uniform(-1, 1.2), 0, 1) * max(len(maps) - height, 0)
    top_center = np.array([points[[J.NECK, J.NECK, J.R_HIP, J.L_HIP], 0].mean(), top]) + rng.normal(0, (5, 2))
    to_sample = geometry.make_affine(top_center - x_axis * width / 2, x_axis, y_axis)

    def sample_displacement(cell_size: float, max_amplitude: float) -> np.ndarray:
        field = np.dstack([make_noise(_CROP_SIZE, cell_size, rng) for _ in range(2)])
        return field * np.float32(rng.uniform(0, max_amplitude))

    grid = np.dstack(np.broadcast_arrays(*geometry.make_grid(_CROP_SIZE)))
    target_grid = geometry.transform_points(to_sample, grid).astype(np.float32)
    target_grid += sample_displacement(36, _SHARED_DISPLACEMENT)
    warp_amplitude = _MIN_WARP_DISPLACEMENT + min(sample.turns[_BODY_ROTATION_INDEX], _MAX_ROTATION_DISPLACEMENT)
    warp_grid = target_grid + sample_displacement(rng.uniform(14, 36), warp_amplitude)
    target_maps, maps = (
        cv2.remap(maps, coordinates, None, cv2.INTER_NEAREST, borderValue=(0, 0, int(Label.BAG)))
        for coordinates in (target_grid, warp_grid)
    )
    maps[..., 2] = target_maps[..., 2]
    points = geometry.transform_points(geometry.invert_affine(to_sample), points)
    if mirror_sign < 0:
        return _encode_maps(maps, points[MIRRORED_JOINTS], sample.turns * _MIRROR_SIGNS)
    return _encode_maps(maps, points, sample.turns)


def _decode_maps(sample: LayoutSample) -> np.ndarray:
    """Return (H, W, 3) uint8: the warp's labels, the warp's parts, and the target labels."""
    return np.asarray(cv2.imdecode(sample.maps, cv2.IMREAD_COLOR))


def _encode_maps(maps: np.ndarray, points: np.ndarray, yaw_encoding: np.ndarray) -> tuple[Tensor, ...]:
    labels, parts, target_labels = cv2.split(maps)
    target_labels[find_hidden_hands(parts, target_labels, 5)] = Label.BAG  # the label for unknown
    fractions = compute_label_fractions(target_labels, (maps.shape[1] // 2, maps.shape[0] // 2))
    return *encode_layout_input(labels, parts, points, yaw_encoding), torch.from_numpy(fractions).movedim(2, 0)[None]
