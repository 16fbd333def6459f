"""Magnified region-of-interest (ROI) crops, which give faces, hands and feet more weight in the losses."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from shature.structures.pose import HEAD, J, Pose

_ROI_SIZE = 112  # pixels per side, after resampling
_ROI_EXTENT_RANGE = (0.5, 0.75)  # torso lengths per side
_ROI_JITTER = 0.04  # standard deviation of the center, in torso lengths
_MAX_ROI_SPACING = 0.7  # image pixels per ROI pixel
_MAX_SHIFT = 8  # pixels, of the full image
_CANDIDATE_JOINTS = [  # repeated in proportion to their sampling probability
    *(J.R_WRIST, J.L_WRIST) * 3,
    *(J.R_ANKLE, J.L_ANKLE) * 2,
    *(J.NECK, J.R_SHOULDER, J.L_SHOULDER, J.R_HIP, J.L_HIP),
]


def sample_rois(pose: Pose, torso_length: float, rng: np.random.Generator) -> Tensor:
    """Return (1, 3, 4): center x, center y, sample spacing (pixels) and rotation (radians) of the image and two ROIs.

    The first ROI is the head if it is inside the image. The second is rotated at random, since few photos show a raised
    hand. `torso_length` is in pixels.
    """
    assert pose.size is not None
    size = np.array(pose.size)
    joints = rng.permutation(pose.points[_CANDIDATE_JOINTS])
    candidates = np.vstack([pose.points[HEAD].mean(0), joints, size / 2, size / 2])
    centers = candidates[((candidates > 0) & (candidates < size)).all(1)][:2]
    centers = centers + rng.normal(0, _ROI_JITTER * torso_length, (2, 2))
    spacings = np.minimum(rng.uniform(*_ROI_EXTENT_RANGE, 2) * torso_length / _ROI_SIZE, _MAX_ROI_SPACING)
    half_extents = spacings[:, None] * _ROI_SIZE / 2
    rois = np.column_stack(
        [np.clip(centers, half_extents, size - half_extents), spacings, (0, rng.uniform(-np.pi, np.pi))]
    )
    # The shift keeps the generator from learning the stride grid of the feature network.
    image_center = size / 2 + rng.integers(-_MAX_SHIFT, _MAX_SHIFT + 1, 2)
    return torch.from_numpy(np.vstack([[*image_center, 1, 0], rois])[None]).float()


def extract_roi_crops(image: Tensor, rois: Tensor) -> tuple[Tensor, Tensor]:
    """Return the shifted (B, C, H, W) image, and the (2B, C, 112, 112) crops: all first ROIs, then all second ones.

    `rois` is (B, 3, 4), from `sample_rois`.
    """
    height, width = image.shape[2:]

    def resample_roi(roi: Tensor, row_count: int, column_count: int) -> Tensor:
        x, y, spacing, angle = roi[:, :, None, None].unbind(1)
        rows, columns = (torch.arange(n, device=image.device) + (1 - n) / 2 for n in (row_count, column_count))
        cos, sin, rows = spacing * angle.cos(), spacing * angle.sin(), rows[:, None]
        grid = (x + cos * columns - sin * rows) / width, (y + sin * columns + cos * rows) / height
        return F.grid_sample(image, torch.stack(grid, 3) * 2 - 1, padding_mode="reflection", align_corners=False)

    full_image_roi, *part_rois = rois.unbind(1)
    crops = torch.cat([resample_roi(roi, _ROI_SIZE, _ROI_SIZE) for roi in part_rois])
    return resample_roi(full_image_roi, height, width), crops
