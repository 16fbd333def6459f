"""The skeleton as the parser receives it: one heat map for each bone."""

import numpy as np
import torch
from torch import Tensor

from shature.structures import skeleton
from shature.structures.pose import J
from shature.structures.rig import LIMB_OF, Rig

_STRIDE = 7  # pixels: half a patch of the backbone
_BONE_RADIUS = 0.14  # torso lengths, at which a heat map has fallen to 1/e


def list_bones(rig: Rig) -> np.ndarray:
    """Return the (14, 2, 2) end points in pixels of the neck, the spine, and the limb parts in `BodyPart` order."""
    neck = rig.pose.points[J.NECK]
    return np.array([(neck, skeleton.get_head_center(rig.pose)), (neck, rig.pose.pelvis), *map(rig.get_bone, LIMB_OF)])


def draw_bone_maps(bones: Tensor, torso_lengths: Tensor, size: tuple[int, int]) -> Tensor:
    """Return (B, 8, height/7, width/7) maps in 0..1 of (B, 14, 2, 2) `bones` in an image of `size` (width, height).

    A left and a right bone share one map. `torso_lengths` is (B,), in pixels.
    """
    x, y = (torch.arange((_STRIDE - 1) / 2, side, _STRIDE, device=bones.device) for side in size)
    start_x, start_y, end_x, end_y = bones.flatten(2)[..., None, None].unbind(2)
    x, y, dx, dy = x - start_x, y[:, None] - start_y, end_x - start_x, end_y - start_y
    fraction = ((x * dx + y * dy) / (dx * dx + dy * dy + 1e-3)).clamp(0, 1)
    squared_distance = (x - fraction * dx).square() + (y - fraction * dy).square()
    # The cut-off keeps denormal floats, which are slow on a CPU, out of the network.
    maps = (-(squared_distance / (_BONE_RADIUS * torso_lengths.view(-1, 1, 1, 1)).square()).clamp(max=12)).exp()
    return torch.cat([maps[:, :2], maps[:, 2:].unflatten(1, (2, 2, 3)).amax(2).flatten(1, 2)], 1)
