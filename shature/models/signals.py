"""A generator's input and output types, and tensor operations on them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from shature.structures.labels import PUBLIC_COUNT

HEATMAP_SIGMA = 6.0  # pixels
CONDITIONING_CHANNELS = 12
COMPOSITE_CHANNELS = 15  # for a generator with `composite`
REPAINT_CHANNELS = 2  # for a generator with `repaint`
EDITABLE_CHANNEL = 12
ARM_CHANNEL = 3


class Inputs(NamedTuple):
    """For a generator with the warp, `image` and `labels` are already in the target pose."""

    image: Tensor  # I_s: (B, 3, H, W) in -1..1
    labels: Tensor  # M_s: (B, H, W) of the eight public labels
    source_pose: Tensor  # P_s: (B, 18, 2) in pixels, NaN where missing
    target_pose: Tensor  # P_t
    # (B, C, H, W), with no channels for a generator without the warp. 0: alpha, 1: confidence, 2: seams, 3-5: arm, leg
    # and position along the limb, 6-9: hair, bare limb, shoe and skirt, 10-11: cosines of body and head yaw.
    # With `composite` also 12: editable, 13: strain, 14: novelty. With `repaint`, 0 and 1 alone.
    conditioning: Tensor

    def to(self, device: torch.device) -> Inputs:
        return Inputs(*(tensor.to(device) for tensor in self))

    @staticmethod
    def join(items: Sequence[Inputs]) -> Inputs:
        return Inputs(*(torch.cat(tensors) for tensors in zip(*items, strict=True)))


class Blend(NamedTuple):
    """How the image is made from the warped one: `residual + detail_gate * warped(p + flow)`, under `matte`.

    Only the warped image carries fine detail, so the same blend serves one that is drawn at any size.
    """

    residual: Tensor  # (B, 3, H, W): the residual
    detail_gate: Tensor  # (B, 1, H, W) in 0..1: the detail gate
    flow: Tensor | None = None  # (B, 2, H, W) in pixels
    matte: Tensor | None = None  # (B, 1, H, W) logits, from a generator that sees the person alone


class Output(NamedTuple):
    image: Tensor  # I_g: (B, 3, H, W) in -1..1; meaningful only under a matte, if there is one
    blend: Blend | None = None
    matte: Tensor | None = None  # (B, 1, H, W) logits, from a generator with `repaint`


def render_heatmaps(points: Tensor, size: Sequence[int], stride: int = 1) -> Tensor:
    """Return (B, 18, H/stride, W/stride) Gaussians at the (B, 18, 2) `points` of an image of `size` (H, W)."""
    sigma = max(HEATMAP_SIGMA, 0.6 * stride)  # so that no joint falls between cells
    rows, columns = ((torch.arange(n // stride, device=points.device) + 0.5) * stride - 0.5 for n in size)
    x, y = points.nan_to_num(-1e4).mT[:, :, None].unbind(1)  # (B, 1, 18) each
    gaussian_x, gaussian_y = (
        torch.exp(-(((axis[:, None] - center) / sigma) ** 2 / 2).clamp(max=20))
        for axis, center in ((columns, x), (rows, y))
    )
    return (gaussian_y[:, :, None] * gaussian_x[:, None]).permute(0, 3, 1, 2)


def decompose_attributes(image: Tensor, labels: Tensor, stride: int = 1) -> Tensor:
    """Return A_s = I_s ⊙ M_s as (B, 3·8, H/stride, W/stride): `image` masked by each label."""
    # Each cell's pixels go on an axis of their own, (B, C, stride², h, w): planes multiply far faster than pixels.
    cells, cell_labels = (
        F.pixel_unshuffle(maps, stride).contiguous().unflatten(1, (-1, stride**2)) for maps in (image, labels[:, None])
    )
    masks = (cell_labels == torch.arange(PUBLIC_COUNT, device=labels.device)[:, None, None, None]).to(image.dtype)
    return (masks[:, :, None] * cells[:, None]).mean(3).flatten(1, 2)


def apply_flow(image: Tensor, flow: Tensor) -> Tensor:
    """Return `image` at p + flow(p), with the flow (B, 2, H, W) in pixels."""
    height, width = image.shape[2:]
    rows, columns = (torch.arange(n, device=flow.device) + 0.5 for n in (height, width))
    # Clamping replaces border padding, which MPS lacks.
    x, y = (columns + flow[:, 0]).clamp(0.5, width - 0.5), (rows[:, None] + flow[:, 1]).clamp(0.5, height - 0.5)
    return F.grid_sample(image.float(), torch.stack([x / width, y / height], 3) * 2 - 1, align_corners=False)


def upsample(features: Tensor, size: Sequence[int]) -> Tensor:
    return features if features.shape[2:] == tuple(size) else F.interpolate(features, tuple(size), mode="bilinear")
