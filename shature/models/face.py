"""A small U-Net that turns the head proxy, textured with what a photo shows of a face, into a person's face."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shature.models.stn import zero_initialize

GEOMETRY_CHANNELS = 6  # the photo's weight, the scalp, the surface point (3) and the cosine of its viewing angle
_FOLD = 2  # the finest level's stride


def _make_block(in_channels: int, out_channels: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 3, stride, 1),
        nn.GroupNorm(4, out_channels),
        nn.SiLU(),
        nn.Conv2d(out_channels, out_channels, 3, padding=1),
        nn.SiLU(),
    )


class FaceNetwork(nn.Module):
    """Untrained, it returns its input. It works on colors relative to the skin's, so that it keeps any complexion."""

    def __init__(self, widths: tuple[int, ...] = (32, 48, 80)) -> None:
        super().__init__()
        self.widths, steps = tuple(widths), list(pairwise(widths))
        self.stem = nn.Conv2d((4 + GEOMETRY_CHANNELS) * _FOLD**2, widths[0], 1)
        self.down = nn.ModuleList([_make_block(widths[0], widths[0]), *(_make_block(a, b, 2) for a, b in steps)])
        self.middle = _make_block(widths[-1], widths[-1])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in reversed(steps))
        self.up = nn.ModuleList(_make_block(a, a) for a, _ in reversed(steps))
        self.maps = nn.Sequential(zero_initialize(nn.Conv2d(widths[0], 8 * _FOLD**2, 1)), nn.PixelShuffle(_FOLD))

    def forward(self, color: Tensor, alpha: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor]:
        """Return the face's (B, 3, H, W) color, in multiples of the skin's like `color`, and its alpha's logits."""
        maps = F.pixel_unshuffle(torch.cat([2 * (color - 1) * alpha, 2 * alpha - 1, geometry], 1), _FOLD)
        features, levels = self.stem(maps.contiguous(memory_format=torch.channels_last)), []
        for down in self.down:
            features = down(features)
            levels.append(features)
        features = levels.pop() + self.middle(features)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(levels.pop() + F.interpolate(narrow(features), scale_factor=2, mode="bilinear"))
        painted, residual, gate, logits = self.maps(features).float().split([3, 3, 1, 1], 1)
        return torch.lerp(color + residual, 1 + painted, torch.sigmoid(4 * gate - 2)), 8 * (alpha - 0.5 + logits)
