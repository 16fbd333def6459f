"""A small U-Net that predicts the labels in the target pose from those of the warp."""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shature.models.stn import zero_initialize
from shature.structures.labels import Label
from shature.structures.pose import BONES, JOINT_COUNT, J

CELLS_PER_TORSO_LENGTH = 24
STRIDE = 8  # of the coarsest level: height and width are multiples of it
LABEL_COUNT = int(Label.BAG)  # all labels but BAG
PART_TYPE_COUNT = 8  # head, trunk, and the three parts of an arm and of a leg
MAP_CHANNELS = LABEL_COUNT + PART_TYPE_COUNT
TURN_CHANNELS = 8
_SEGMENTS = torch.tensor([*BONES, *((joint, joint) for joint in range(JOINT_COUNT))])
_SEGMENT_RADII = torch.tensor([0.2] * len(BONES) + [0.09] * JOINT_COUNT)[:, None, None] * CELLS_PER_TORSO_LENGTH


class LayoutInput(NamedTuple):
    """A warp without its colors, from `warping.layout.encode_layout_input`."""

    maps: Tensor  # (B, MAP_CHANNELS, h, w): each label's fraction of a cell, then each part type's
    points: Tensor  # (B, 18, 2) in cells
    turns: Tensor  # (B, TURN_CHANNELS): see `warping.layout.encode_yaws`


def _make_conv_stack(*widths: int, stride: int = 1) -> nn.Sequential:
    layers: list[nn.Module] = []
    for index, (in_channels, out_channels) in enumerate(pairwise(widths)):
        layers += [
            nn.Conv2d(in_channels, out_channels, 3, 1 if index else stride, 1, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*layers)


class LayoutNetwork(nn.Module):
    """Untrained, it returns the labels of its input."""

    def __init__(self, widths: tuple[int, ...] = (32, 48, 80, 112)) -> None:
        super().__init__()
        self.widths, steps = tuple(widths), list(pairwise(widths))
        self.stem = nn.Conv2d(MAP_CHANNELS + len(_SEGMENTS) + 4, widths[0], 1)
        self.turns = nn.ModuleList(nn.Linear(TURN_CHANNELS, width) for width in widths)
        self.down = nn.ModuleList(
            [_make_conv_stack(widths[0], widths[0]), *(_make_conv_stack(a, b, b, stride=2) for a, b in steps)]
        )
        self.middle = _make_conv_stack(*[widths[-1]] * 3)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in reversed(steps))
        self.up = nn.ModuleList(_make_conv_stack(a, a, a) for a, _ in reversed(steps))
        self.logits = zero_initialize(nn.Conv2d(widths[0], LABEL_COUNT, 1))

    def forward(self, inputs: LayoutInput) -> Tensor:
        """Return (B, LABEL_COUNT, h, w) logits."""
        maps = torch.cat([inputs.maps, _render_skeleton_maps(inputs.points, *inputs.maps.shape[2:])], 1)
        features, levels = self.stem(maps.contiguous(memory_format=torch.channels_last)), []
        for down, turns in zip(self.down, self.turns, strict=True):
            features = down(features)
            features = features + turns(inputs.turns)[..., None, None]
            levels.append(features)
        features = levels.pop() + self.middle(features)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(levels.pop() + F.interpolate(narrow(features), scale_factor=2, mode="bilinear"))
        return 3 * (self.logits(features).float() + inputs.maps[:, :LABEL_COUNT])


def _render_skeleton_maps(points: Tensor, height: int, width: int) -> Tensor:
    """Return (B, 39, h, w): the proximity to each bone and joint in 0..1, and the offsets from neck and ears in ±1."""
    columns, rows = torch.arange(width, device=points.device), torch.arange(height, device=points.device)[:, None]
    x0, y0, x1, y1 = points[:, _SEGMENTS].flatten(2)[..., None, None].unbind(2)  # (B, 35, 1, 1) each
    x, y, dx, dy = columns - x0, rows - y0, x1 - x0, y1 - y0
    squared = dx * dx + dy * dy + 1e-6
    fraction = (x * (dx / squared) + y * (dy / squared)).clamp_(0, 1)
    distance = torch.addcmul(-x, fraction, dx).square_().add_(fraction.mul_(dy).sub_(y).square_()).sqrt_()
    proximity = distance.div_(-2 * _SEGMENT_RADII.to(points.device)).add_(1).clamp_(min=0).square_()
    origins = torch.stack([points[:, J.NECK], points[:, [J.R_EAR, J.L_EAR]].mean(1)], 1)[..., None, None]
    offsets = torch.broadcast_tensors(
        *(
            torch.tanh((axis - origins[:, :, i]) * (1.5 / CELLS_PER_TORSO_LENGTH))
            for i, axis in enumerate((columns, rows))
        )
    )
    return torch.cat([proximity, *offsets], 1)
