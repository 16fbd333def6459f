"""Structural similarity (Wang et al., 2004), with the options that pose-transfer papers use."""

import numpy as np
from skimage.metrics import structural_similarity


def compute_ssim(
    generated: np.ndarray, target: np.ndarray, data_range: float | None = 255, mask: np.ndarray | None = None
) -> float:
    """Return the SSIM of two (h, w, 3) uint8 images, with a Gaussian window of σ = 1.5.

    A `data_range` of None is the range of `generated`, as in PATN, GFLA and CFLD. With an (h, w) bool `mask`, only its
    pixels are averaged.
    """
    mean, ssim_map = structural_similarity(
        generated,
        target,
        data_range=data_range or max(1, int(np.ptp(generated))),
        channel_axis=2,
        gaussian_weights=True,
        use_sample_covariance=False,
        full=True,
    )
    return float(mean if mask is None else ssim_map[mask].mean())
