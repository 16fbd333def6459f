"""Comparison of one device's results with the CPU's."""

from collections.abc import Iterator

import numpy as np

from shature.errors import ShaTureError
from shature.evaluation.speed import Row
from shature.pipeline import Pipeline
from shature.pipeline.pipeline import Subject

_MAX_LABEL_ERROR = 0.05  # fraction of the person's pixels
_MAX_IMAGE_ERROR = 0.5  # fraction of the generator's change to the composite; a generator without effect has 1
# Three inputs of one shape, so that on CUDA the generator runs eagerly, is captured, and is replayed on new values.
_BACKGROUNDS = "white", "black", "teal"


def check_device(pipeline: Pipeline, reference: Pipeline, photo: Subject) -> Iterator[Row]:
    """Yield the errors of `pipeline` against `reference`, then raise `ShaTureError` if one exceeds its limit."""
    person = reference.analyse(photo)
    label_error = np.count_nonzero(pipeline.analyse(photo).classes != person.classes) / np.count_nonzero(person.classes)

    def render(source: Pipeline, background: str, quality: str) -> np.ndarray:
        return np.asarray(source.transfer(person, "walk", background=background, quality=quality).image, np.int16)

    def measure_image_error(background: str) -> float:
        expected = render(reference, background, "best")
        change = np.abs(render(reference, background, "fast") - expected).sum()
        return np.abs(render(pipeline, background, "best") - expected).sum() / max(change, 1)

    image_error = max(map(measure_image_error, _BACKGROUNDS))
    name = f"Check: {pipeline.device} against {reference.device}"
    yield Row(f"{name}, labels that differ", 100 * label_error, "%")
    yield Row(f"{name}, the picture's error over the generator's change", 100 * image_error, "%")
    if label_error > _MAX_LABEL_ERROR or image_error > _MAX_IMAGE_ERROR:
        raise ShaTureError(
            f"The results on {pipeline.device} differ from those on {reference.device} by {label_error:.0%} in labels "
            f"and {image_error:.0%} in the picture: use --device cpu."
        )
