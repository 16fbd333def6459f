import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

from shature import Pipeline
from shature.cli import main
from shature.resources import ASSETS

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"

ROOT = Path(__file__).parent.parent


def get_example_path(name):
    """Return the path of the bundled example photo `name`."""
    return next((ASSETS / "examples").glob(f"*/{name}.jpg"))


def run_cli(*arguments):
    """Run the command line in this process and return its exit status."""
    return main([str(argument) for argument in arguments])


def get_median_color(image, point):
    """Return the median color of the 13×13 pixels around `point` (x, y)."""
    x, y = np.round(point).astype(int)
    return np.median(np.asarray(image)[y - 6 : y + 7, x - 6 : x + 7].reshape(-1, 3), 0)


@pytest.fixture(scope="session")
def pipe():
    return Pipeline.load(device="cpu")


@pytest.fixture(scope="session")
def man(pipe):
    """An analyzed example: a white T-shirt with a round print, green shorts and dark skin."""
    return pipe.analyse(get_example_path("sunset-tee"))


# ATen operators that synchronize with the host, which a CUDA graph can't capture
HOST_SYNC_OPERATORS = {"lift_fresh", "_local_scalar_dense", "nonzero", "equal"}


class OperatorRecorder(torch.profiler.profile):
    """A context manager that records the ATen operators that run within it, including the backward pass."""

    def __init__(self):
        super().__init__(activities=[torch.profiler.ProfilerActivity.CPU])

    @property
    def used(self):
        return {event.name.removeprefix("aten::") for event in self.events()}
