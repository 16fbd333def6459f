"""From the last block's features to an image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shature.models.encoders import SLOPE
from shature.models.signals import ARM_CHANNEL, EDITABLE_CHANNEL, Blend, Inputs, Output, apply_flow, upsample
from shature.models.stn import zero_initialize
from shature.structures.labels import PUBLIC_COUNT

_FINE_CHANNELS = 3  # of the conditioning maps, which the head reads at full size: alpha, confidence and seams
_COMPOSITE_WIDTH = 48
_MAX_FLOW = 4.0  # pixels
_MATTE_GAIN = 4.0  # so that the logits saturate within a short training


class MatteHead(nn.Sequential):
    """Maps (B, `width`, h, w) features to the (B, 1, h·`stride`, w·`stride`) float32 logits of the person's opacity."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__(zero_initialize(nn.Conv2d(width, stride**2, 3, padding=1)), nn.PixelShuffle(stride))

    def forward(self, features: Tensor) -> Tensor:
        return _MATTE_GAIN * super().forward(features).float()


class ImageHead(nn.Module):
    """As published: every pixel is painted. The matte, which the paper lacks, puts the person on any background."""

    def __init__(self, width: int, stride: int, *, matte: bool) -> None:
        super().__init__()
        self.paint = nn.Sequential(nn.Conv2d(width, 3 * stride**2, 3, padding=1), nn.PixelShuffle(stride), nn.Tanh())
        self.matte = MatteHead(width, stride) if matte else None

    def forward(self, features: Tensor, inputs: Inputs) -> Output:
        return Output(self.paint(features), matte=self.matte(features) if self.matte else None)


class CompositeHead(nn.Module):
    """Repaints the editable region of a composite, by a gate on its detail and a residual.

    Untrained, it nearly returns the composite. Outside the editable region it returns it exactly.
    """

    def __init__(self, width: int, stride: int, *, fills: bool) -> None:
        super().__init__()
        self.stride, self.fills = stride, fills
        self.mix = nn.Sequential(
            nn.Conv2d(width + (3 + _FINE_CHANNELS) * stride**2, _COMPOSITE_WIDTH, 3, padding=1), nn.LeakyReLU(SLOPE)
        )
        self.maps = nn.Sequential(
            zero_initialize(nn.Conv2d(_COMPOSITE_WIDTH, 4 * stride**2, 3, padding=1)), nn.PixelShuffle(stride)
        )

    def forward(self, features: Tensor, inputs: Inputs) -> Output:
        smooth, fine = _split_frequencies(inputs, self.stride)
        residual, gate = self.maps(self.mix(torch.cat([features, fine], 1))).float().split([3, 1], 1)
        editable = inputs.conditioning[:, EDITABLE_CHANNEL, None]
        dropped = editable * torch.sigmoid(-2 * gate - 2)
        fill = _fill_by_material(inputs, 1 - dropped, smooth) if self.fills else smooth
        base = dropped * fill + editable * 0.25 * residual
        return Output(base + (1 - dropped) * inputs.image, Blend(base, 1 - dropped))


def _split_frequencies(inputs: Inputs, stride: int) -> tuple[Tensor, Tensor]:
    """Return the blurred image, and its detail and the finest conditioning maps folded to `stride`."""
    smooth = upsample(F.avg_pool2d(inputs.image, 8, 4, 2, count_include_pad=False), inputs.image.shape[2:])
    fine = torch.cat([2 * (inputs.image - smooth), inputs.conditioning[:, :_FINE_CHANNELS]], 1)
    return smooth, F.pixel_unshuffle(fine, stride)


class BlendHead(nn.Module):
    """For a warp of the person alone: predicts a detail gate, a residual, a final flow, and the matte.

    Untrained, it returns the warp.
    """

    def __init__(self, width: int, stride: int, *, fills: bool) -> None:
        super().__init__()
        self.stride, self.fills = stride, fills
        self.mix = nn.Sequential(
            nn.Conv2d(width + (3 + _FINE_CHANNELS) * stride**2, 32, 3, padding=1), nn.LeakyReLU(SLOPE)
        )
        self.maps = nn.Sequential(zero_initialize(nn.Conv2d(32, 5 * stride**2, 3, padding=1)), nn.PixelShuffle(stride))
        self.flow = zero_initialize(nn.Conv2d(width, 2, 3, padding=1))

    def forward(self, features: Tensor, inputs: Inputs) -> Output:
        size = inputs.image.shape[2:]
        smooth, fine = _split_frequencies(inputs, self.stride)
        mixed = self.mix(torch.cat([features, fine], 1))
        residual, keep, matte = self.maps(mixed).float().split([3, 1, 1], 1)
        flow = upsample(
            torch.tanh(0.25 * self.flow(F.avg_pool2d(features, 8 // self.stride)).float()) * _MAX_FLOW, size
        )
        warped, alpha = apply_flow(torch.cat([inputs.image, inputs.conditioning[:, :1]], 1), flow).split([3, 1], 1)
        keep = torch.sigmoid(4 * keep + 3)
        base = (1 - keep) * (_fill_by_material(inputs, keep, smooth) if self.fills else smooth) + 0.25 * residual
        return Output(base + keep * warped, Blend(base, keep, flow, 4 * matte + 8 * (alpha - 0.5)))


@torch.no_grad()
def _fill_by_material(inputs: Inputs, keep: Tensor, smooth: Tensor) -> Tensor:
    """Return (B, 3, H, W): the local mean of the pixels of the same material, weighted by the gate `keep`."""
    labels, on_arm = inputs.labels[:, ::2, ::2], inputs.conditioning[:, ARM_CHANNEL, ::2, ::2] > 0.5
    _, face, hair, upper, arms, pants, legs, shoes = (labels == label for label in range(PUBLIC_COUNT))
    masks = face | arms | legs, upper & on_arm, upper & ~on_arm, pants, hair | shoes
    materials = torch.stack(masks, 1)[:, :, None].float()
    weight = keep.float() ** 2 + 0.003
    kept = F.avg_pool2d(torch.cat([inputs.image * weight, weight], 1), 2)
    near = F.avg_pool2d((materials * kept[:, None]).flatten(1, 2), 2)  # (B, 5·4, H/4, W/4)
    far = upsample(F.avg_pool2d(F.avg_pool2d(near, 4), 3, 1, 1), near.shape[2:])
    sums = upsample(F.avg_pool2d(near, 3, 1, 1) + 0.1 * far, labels.shape[1:]).unflatten(1, (-1, 4))
    color, total = upsample((sums * materials).sum(1), keep.shape[2:]).split([3, 1], 1)
    return (color + 1e-4 * smooth) / (total + 1e-4)
