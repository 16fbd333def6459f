from dataclasses import replace

import pytest

from shature.data.prepared import PreparedData
from shature.models.registry import SMALL
from shature.resources import BUILTIN_DATA
from shature.training.config import PRESETS
from shature.training.samples import Samples


@pytest.fixture(scope="package")
def gpu_config():
    return replace(PRESETS["gpu"], features="pixels", crops_per_sample=2, warmup_steps=0)


@pytest.fixture(scope="package")
def samples(gpu_config):
    return Samples([PreparedData.open(BUILTIN_DATA)], SMALL, gpu_config)
