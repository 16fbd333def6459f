"""A cross-fade around each yaw at which a layer becomes its mirror image, or the head becomes the head proxy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shature.structures import skeleton
from shature.structures.rig import Rig
from shature.warping.view_synthesis.layers import Layer, ViewChoice

_HALF_WIDTH = np.radians(0.5)  # of a cross-fade. It is narrow, because a still picture within it shows both views.
_BISECTION_COUNT = 10


@dataclass(frozen=True, eq=False)
class _OffsetRig(Rig):
    """The same joints, with `yaw_offset` radians added to the yaws that select the textures."""

    yaw_offset: float

    @cached_property
    def yaw(self) -> float:
        return skeleton.wrap_angle(skeleton.estimate_body_yaw(self.pose) + self.yaw_offset)

    @cached_property
    def head_yaw(self) -> float:
        return skeleton.wrap_angle(skeleton.estimate_head_yaw(self.pose) + self.yaw_offset)


def find_handover(layers: Sequence[Layer], rig: Rig) -> tuple[Rig, float] | None:
    """Return `rig` as it is just beyond a nearby change of view, and that view's weight in 0..0.5; else None."""

    def choose_views(offset: float) -> list[ViewChoice]:
        return [layer.choose_view(rig.yaw + offset, skeleton.wrap_angle(rig.head_yaw + offset)) for layer in layers]

    current, offsets = choose_views(0), []
    for far in (-_HALF_WIDTH, _HALF_WIDTH):
        if choose_views(far) != current:
            near = 0.0
            for _ in range(_BISECTION_COUNT):
                middle = (near + far) / 2
                near, far = (middle, far) if choose_views(middle) == current else (near, middle)
            offsets.append(far)
    if not offsets:
        return None
    offset = min(offsets, key=abs)
    return _OffsetRig(rig.pose, rig.torso_length, offset), float(0.5 * (1 - abs(offset) / _HALF_WIDTH) ** 2)
