"""Conversion between NumPy images and tensors; selection of device and precision."""

import numpy as np
import torch
from torch import Tensor

from shature.errors import ShaTureError

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """Return the device `name`, or if it is None the first available of CUDA, MPS and the CPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=name)
        probe.cpu()  # fails on a device that holds no data, or that this build of PyTorch has no kernels for
        return probe.device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ShaTureError(f"The device {str(name)!r} is not available: use 'cpu', or omit the device.") from error


def get_reduced_dtype(device: torch.device) -> torch.dtype | None:
    """Return the 16-bit float type that `device` supports natively, or None: emulation is slower than float32."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else None


def reduced_precision(device: torch.device) -> torch.autocast:
    """Return an autocast context for `get_reduced_dtype(device)`, disabled if that is None."""
    dtype = get_reduced_dtype(device)
    return torch.autocast(
        "cuda" if device.type == "cuda" else "cpu", dtype, enabled=dtype is not None, cache_enabled=False
    )


def to_tensor(pixels: np.ndarray) -> Tensor:
    """Convert (..., H, W, 3) uint8 to (..., 3, H, W) float32 in [-1, 1]."""
    return torch.from_numpy(pixels).movedim(-1, -3) / 127.5 - 1


def to_pixels(image: Tensor) -> np.ndarray:
    """Convert (..., 3, H, W) in [-1, 1] to (..., H, W, 3) uint8."""
    levels = ((image.detach().float() + 1) * 127.5).round().clamp(0, 255).byte()
    return levels.movedim(-3, -1).cpu().contiguous().numpy()


def normalize_imagenet(image: Tensor) -> Tensor:
    """Standardize (B, 3, H, W) in [-1, 1] by ImageNet's statistics. The result is in channels-last layout."""
    # Python scalars per channel, because a CUDA graph can't capture the upload of a constant tensor.
    channels = [
        (channel + (1 - 2 * mean)) / (2 * std)
        for channel, mean, std in zip(image.unbind(1), _IMAGENET_MEAN, _IMAGENET_STD, strict=True)
    ]
    return torch.stack(channels, 3).permute(0, 3, 1, 2)
