"""A single photo, warped to another pose and back, as a training sample."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from shature.data.prepared import PreparedData
from shature.models.registry import DEFAULT
from shature.resources import BUILTIN_DATA
from shature.training.samples import Samples


@pytest.mark.parametrize("index", range(3))
def test_a_round_trip_sample_is_aligned_with_the_photo(gpu_config, index):
    """Of all shifts by whole pixels, none matches the observed pixels to the photo clearly better than 0."""
    config = replace(gpu_config, pair_fraction=0, crops_per_sample=6)
    batch = Samples([PreparedData.open(BUILTIN_DATA)], DEFAULT, config)[index]
    has_ground_truth = (batch.target != batch.inputs.image).flatten(1).any(1)
    assert has_ground_truth.any()
    alpha, confidence = batch.inputs.conditioning[has_ground_truth, :2].numpy().swapaxes(0, 1)
    observed = np.stack([cv2.erode(mask.view(np.uint8), None) > 0 for mask in (alpha > 0.99) & (confidence > 0.99)])
    image = batch.inputs.image[has_ground_truth].numpy()
    for expected in (batch.target[has_ground_truth].numpy(), batch.photo[has_ground_truth].numpy()):
        errors = {
            (dy, dx): np.abs(np.roll(image, (dy, dx), (2, 3)) - expected).mean(1)[observed].mean()
            for dy in (-1, 0, 1)
            for dx in (-1, 0, 1)
        }
        assert errors[0, 0] < 1.05 * min(errors.values())
        assert errors[0, 0] < 8 / 127.5
