import numpy as np
import pytest

from shature import Label
from shature.warping.extraction.matting import estimate_foreground

FOREGROUND, BACKGROUND = np.array([200, 40, 30]), np.array([20, 120, 220])


@pytest.mark.parametrize("label_error", [-2, 0, 2])
def test_the_matte_follows_a_color_edge_and_the_colors_lose_the_background(label_error):
    x = np.tile(np.arange(160), (120, 1))
    alpha = np.clip((82 - x) / 4, 0, 1)  # 0.5 at x = 80
    pixels = (BACKGROUND + alpha[..., None] * (FOREGROUND - BACKGROUND)).round().astype(np.uint8)
    color, matte = estimate_foreground(pixels, (x <= 80 + label_error) * np.uint8(Label.UPPER), 400)
    assert np.abs(matte / 255 - alpha).max() < 0.12
    assert np.abs(color - FOREGROUND)[matte > 0].max() < 25
    assert np.array_equal(color[matte == 255], pixels[matte == 255])


def test_without_color_contrast_the_matte_follows_the_labels():
    labels = np.zeros((120, 160), np.uint8)
    labels[:, :80] = Label.UPPER
    matte = estimate_foreground(np.full((120, 160, 3), 128, np.uint8), labels, 400).matte
    assert np.array_equal(matte > 127, labels > 0)
