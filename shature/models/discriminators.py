"""Discriminators. Each returns a map of logits."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from shature.models.encoders import SLOPE, Residual


def _make_conv(in_channels: int, out_channels: int, kernel: int, stride: int = 1) -> nn.Module:
    return spectral_norm(nn.Conv2d(in_channels, out_channels, kernel, stride, (kernel - 1) // 2))


class PairDiscriminator(nn.Sequential):
    """D_s or D_c of Eq. 9: two strided convolutions and three blocks, on an image stacked with its condition."""

    def __init__(self, condition_channels: int, width: int) -> None:
        wide = 2 * width
        super().__init__(
            _make_conv(3 + condition_channels, width, 4, 2),
            nn.LeakyReLU(SLOPE),
            _make_conv(width, wide, 4, 2),
            *(
                Residual(nn.LeakyReLU(SLOPE), _make_conv(wide, wide, 3), nn.LeakyReLU(SLOPE), _make_conv(wide, wide, 3))
                for _ in range(3)
            ),
            nn.LeakyReLU(SLOPE),
            _make_conv(wide, 1, 1),
        )


class FeatureDiscriminator(nn.Module):
    """Small heads on the frozen features that the perceptual loss computes anyway: cheap, and stable on little data."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                _make_conv(n, width, 3, 2),
                nn.LeakyReLU(SLOPE),
                _make_conv(width, width, 3),
                nn.LeakyReLU(SLOPE),
                _make_conv(width, 1, 1),
            )
            for n in channels
        )

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        return [head(level) for head, level in zip(self.heads, features, strict=True)]
