import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from shature import ShaTureError
from shature.evaluation.device_check import check_device
from shature.evaluation.speed import load_resized
from shature.pipeline.tensor_tree import map_tensors
from tests.conftest import get_example_path


@pytest.fixture(scope="module")
def person(pipe):
    return pipe.analyse(load_resized(get_example_path("sunset-tee"), 128))


def replace_outputs(pipe, function):
    """Return a pipeline that stands for another device: its generator's tensors pass through `function`."""
    other = copy.copy(pipe)
    other.runtime = lambda requests: map_tensors(function, pipe.runtime(requests))
    return other


def test_rounding_to_half_precision_passes(pipe, person):
    labels, image = check_device(replace_outputs(pipe, lambda tensor: tensor.half().float()), pipe, person)
    assert labels.value == 0
    assert 0 < image.value < 10


def test_an_overflow_fails_after_its_rows(pipe, person):
    rows = check_device(replace_outputs(pipe, lambda tensor: torch.full_like(tensor, torch.inf)), pipe, person)
    assert next(rows).value == 0
    assert next(rows).value > 100
    with pytest.raises(ShaTureError, match="use --device cpu"):
        next(rows)


def test_other_labels_fail(pipe, person):
    other = copy.copy(pipe)
    other.analyse = lambda photo: replace(person, classes=np.zeros_like(person.classes))
    other.transfer = pipe.transfer
    with pytest.raises(ShaTureError, match="100% in labels and 0% in the picture"):
        list(check_device(other, pipe, person))
