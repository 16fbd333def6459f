"""Random changes of color and image quality for the parser's training images, (B, 3, H, W) in 0..1."""

import torch
import torch.nn.functional as F
from torch import Tensor

_JPEG_BLOCK_SIZE = 8  # pixels
_GRAYSCALE_PROBABILITY, _JPEG_PROBABILITY = 0.1, 0.3
_DOWNSCALE_FACTORS = 1.5, 2, 3.5  # each is applied to _DOWNSCALE_PROBABILITY of the images
_DOWNSCALE_PROBABILITY = 0.06


def sample_uniform(low: float, high: float, shape: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.empty(shape, device=device).uniform_(low, high)


def degrade_images(images: Tensor) -> Tensor:
    """Return `images` with random exposure, white balance, saturation, noise, JPEG artifacts and resolution."""

    def draw(low: float, high: float, channels: int = 1) -> Tensor:
        return sample_uniform(low, high, (len(images), channels, 1, 1), images.device)

    gray = images.mean(1, keepdim=True)
    images = gray + (images - gray) * draw(0.6, 1.3)
    images = (
        images.clamp(0, 1) ** (draw(-0.45, 0.3).exp() * draw(0.92, 1.08, 3)) * draw(0.75, 1.15) * draw(0.92, 1.08, 3)
    )
    images = torch.where(draw(0, 1) < _GRAYSCALE_PROBABILITY, images.mean(1, keepdim=True), images)
    images = (images + torch.randn_like(images) * draw(-0.02, 0.025).clamp(min=0)).clamp(0, 1)
    images = torch.where(draw(0, 1) < _JPEG_PROBABILITY, _quantize_blocks(images, draw(0.01, 0.07)), images)
    selection = draw(0, 1) / _DOWNSCALE_PROBABILITY
    for index, factor in enumerate(_DOWNSCALE_FACTORS):
        small = F.interpolate(images, scale_factor=1 / factor, mode="area")
        images = torch.where(
            selection.floor() == index, F.interpolate(small, images.shape[2:], mode="bilinear"), images
        )
    return images.clamp(0, 1)


def _quantize_blocks(images: Tensor, step: Tensor) -> Tensor:
    """Round the cosine transform of each block as JPEG does, by (B, 1, 1, 1) `step`s that grow with frequency."""
    side, (height, width) = _JPEG_BLOCK_SIZE, images.shape[2:]
    index = torch.arange(side, device=images.device)
    basis = F.normalize(torch.cos(torch.pi / side * index[:, None] * (index + 0.5)), dim=1)
    basis = (basis[:, None, :, None] * basis[None, :, None, :]).reshape(side**2, side**2)
    padded = F.pad(images, (0, -width % side, 0, -height % side), mode="replicate")
    blocks = F.pixel_unshuffle(padded, side).unflatten(1, (3, side**2)).movedim(2, -1)
    steps = step[..., None] * (1 + (index[:, None] + index).flatten() / 2)
    blocks = ((blocks @ basis.T / steps).round() * steps) @ basis
    return F.pixel_shuffle(blocks.movedim(-1, 2).flatten(1, 2), side)[..., :height, :width]
