"""Conversion to sRGB, by an image's ICC profile or by its HEIF `nclx` tags."""

import io
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageCms

# The CIE xy chromaticities of red, green and blue, by their code point in ITU-T H.273. All have a D65 white point.
_PRIMARIES = {
    1: ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)),  # sRGB
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
_SRGB_PRIMARIES = 1
_STRIP_HEIGHT = 256  # rows that are converted to float32 at a time
_D65 = (0.3127, 0.3290)
_HDR_TRANSFER_FUNCTIONS = (16, 18)  # PQ and HLG, which would need tone mapping


def convert_to_srgb(image: Image.Image, metadata: Mapping[Any, Any]) -> np.ndarray:
    """Return the (h, w, 3) uint8 sRGB pixels of an RGB or CMYK `image`; `metadata` is its file's `Image.info`.

    Raises `ImageCms.PyCMSError` if the ICC profile is corrupt.
    """
    profile = metadata.get("icc_profile")
    if profile and profile[16:20].strip() == image.mode.encode():  # the header field of the profile's color space
        return np.array(
            ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
        )
    pixels = np.array(image.convert("RGB"))
    tags = metadata.get("nclx_profile", {})
    primaries = tags.get("color_primaries")
    is_wide_gamut = primaries in _PRIMARIES and primaries != _SRGB_PRIMARIES
    if is_wide_gamut and tags.get("transfer_characteristics") not in _HDR_TRANSFER_FUNCTIONS:
        for top in range(0, len(pixels), _STRIP_HEIGHT):
            pixels[top : top + _STRIP_HEIGHT] = _convert_primaries(pixels[top : top + _STRIP_HEIGHT], primaries)
    return pixels


def _make_rgb_to_xyz(primaries: int) -> np.ndarray:
    """Return the (3, 3) matrix from linear RGB to CIE XYZ."""
    x, y = np.array([*_PRIMARIES[primaries], _D65]).T
    xyz = np.array([x, y, 1 - x - y]) / y
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])


def _convert_primaries(pixels: np.ndarray, primaries: int) -> np.ndarray:
    """Convert uint8 `pixels` with sRGB's transfer function (IEC 61966-2-1) to its primaries, clipping the gamut."""
    levels = np.arange(256, dtype=np.float32) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)[pixels]
    matrix = np.linalg.solve(_make_rgb_to_xyz(_SRGB_PRIMARIES), _make_rgb_to_xyz(primaries))
    linear = cv2.transform(linear, matrix).clip(0, 1)
    encoded = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return (encoded * 255).round().astype(np.uint8)
