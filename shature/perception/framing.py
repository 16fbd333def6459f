"""The crop of a photo that the parser receives."""

import numpy as np

from shature.imageops import geometry
from shature.perception.parser import Box
from shature.structures.pose import J, Pose

# Room for hair, hands, shoes and wide clothes: (x, y) in torso lengths.
_TOP_LEFT_MARGIN, _BOTTOM_RIGHT_MARGIN = np.array([0.5, 0.55]), np.array([0.5, 0.45])
_MIN_TORSO_LENGTH, _MIN_BOX_SIDE = 16, 8  # pixels


def compute_person_box(pose: Pose, frame: tuple[int, int]) -> Box:
    """Return the bounding box of a complete skeleton plus margins, clipped to `frame`, (width, height)."""
    torso_length = max(geometry.get_length(pose.pelvis - pose.points[J.NECK]), _MIN_TORSO_LENGTH)
    low = np.clip(pose.points.min(0) - torso_length * _TOP_LEFT_MARGIN, 0, np.array(frame) - _MIN_BOX_SIDE).astype(int)
    high = np.clip(pose.points.max(0) + torso_length * _BOTTOM_RIGHT_MARGIN, low + _MIN_BOX_SIDE, frame).astype(int)
    return int(low[0]), int(low[1]), int(high[0]), int(high[1])
