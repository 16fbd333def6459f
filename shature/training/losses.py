"""The terms of Eq. 8, the second paper's style loss, and the detail and chroma losses. Each is a scalar."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

_CONTEXTUAL_BANDWIDTH = 0.5  # h of Mechrez et al.
_MAX_CONTEXTUAL_POSITIONS = 48 * 32  # the contextual loss is quadratic in the number of feature positions
_COSINE_EPSILON = 1e-2  # makes two near-zero feature vectors similar


def compute_generator_loss(fake: Sequence[Tensor], weight: Tensor | float = 1.0) -> Tensor:
    """Eq. 9 for the generator, in its non-saturating form, averaged over the discriminator heads.

    `fake` holds each head's (kB, ...) logits, for k consecutive crops of the batch. `weight` is (B,), one per sample.
    """
    batch_size = len(weight) if isinstance(weight, Tensor) else 1
    sample_losses = [
        F.softplus(-logits.float()).unflatten(0, (-1, batch_size)).mean((0, *range(2, logits.ndim + 1)))
        for logits in fake
    ]
    return (torch.stack(sample_losses) * weight).mean()


def compute_discriminator_loss(real: Sequence[Tensor], fake: Sequence[Tensor], weight: Tensor | float = 1.0) -> Tensor:
    """Eq. 9, negated: −log D(real) − log(1 − D(fake)), averaged over the discriminator heads."""
    return compute_generator_loss(real, weight) + compute_generator_loss([-logits for logits in fake], weight)


def compute_chroma_loss(fake: Tensor, real: Tensor) -> Tensor:
    """The L1 distance of (B, 3, H, W) images without their brightness, which otherwise is learned long before hue."""
    difference = fake - real
    return (difference - difference.mean(1, keepdim=True)).abs().mean()


def compute_perceptual_loss(fake: Sequence[Tensor], real: Sequence[Tensor]) -> Tensor:
    """Eq. 10: the L1 distance of (B, C, H, W) features, averaged over the layers."""
    return torch.stack([F.l1_loss(*pair) for pair in zip(fake, real, strict=True)]).mean()


def compute_cosine_loss(fake: Sequence[Tensor], real: Sequence[Tensor]) -> Tensor:
    """The cosine distance of (B, C, H, W) features at each position, in 0..2, averaged over the layers.

    Unlike Eq. 10 it ignores feature magnitude, so dark and bright regions have equal weight.
    """

    def compute_dot(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(1, dtype=torch.float32) + _COSINE_EPSILON

    def compute_distance(first: Tensor, second: Tensor) -> Tensor:
        return (
            1 - (compute_dot(first, second) / (compute_dot(first, first) * compute_dot(second, second)).sqrt()).mean()
        )

    return torch.stack([compute_distance(*pair) for pair in zip(fake, real, strict=True)]).mean()


def compute_detail_loss(detail_gate: Tensor, warped_image: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """The L1 distance between the gated high frequencies of `warped_image` and those of `target`.

    At output resolution, all detail finer than the generator's input comes from `detail_gate * warped_image`. The
    finest band at training resolution is a proxy for it. The images are (B, 3, H, W); `detail_gate` and `mask` are
    (B, 1, H, W) in 0..1, and `mask` is eroded by the filter's radius of one pixel.
    """

    def apply_high_pass(image: Tensor) -> Tensor:
        return image - F.avg_pool2d(image, 3, 1, 1, count_include_pad=False)

    eroded_mask = -F.max_pool2d(-mask, 3, 1, 1)
    return ((detail_gate * apply_high_pass(warped_image) - apply_high_pass(target)).abs() * eroded_mask).mean()


def compute_style_loss(fake: Sequence[Tensor], real: Sequence[Tensor]) -> Tensor:
    """The L1 distance of the Gram matrices of (B, C, H, W) features, averaged over the layers."""
    return compute_perceptual_loss(list(map(_compute_gram_matrix, fake)), list(map(_compute_gram_matrix, real)))


def _compute_gram_matrix(features: Tensor) -> Tensor:
    vectors = features.flatten(2)
    return vectors @ vectors.mT / vectors[0].numel()


def compute_contextual_loss(fake: Tensor, real: Tensor) -> Tensor:
    """Eq. 11 for one layer's (B, C, H, W) features, with CX as Mechrez et al. define it."""
    while fake.shape[2] * fake.shape[3] > _MAX_CONTEXTUAL_POSITIONS:
        fake, real = F.avg_pool2d(fake, 2), F.avg_pool2d(real, 2)
    mean = real.float().mean((2, 3), keepdim=True)
    fake_vectors, real_vectors = (F.normalize((features - mean).flatten(2), dim=1) for features in (fake, real))
    distance = (1 - fake_vectors.mT @ real_vectors).clamp(min=0)  # (B, fake positions, real positions)
    relative_distance = distance / (distance.amin(2, keepdim=True) + 1e-5)
    similarity = torch.softmax((1 - relative_distance) / _CONTEXTUAL_BANDWIDTH, 2)
    return -similarity.amax(1).mean(1).log().mean()
