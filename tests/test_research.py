import re
import runpy
from unittest import mock

import pytest

from shature import Pipeline, ShaTureError
from shature.models.config import REGISTERED_MODELS
from shature.models.registry import VARIANTS
from shature.research import ModelConfig, register_model, train
from tests.conftest import ROOT


def test_the_documented_program_registers_trains_and_evaluates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = re.search(r"```python\n(.*?)```", (ROOT / "docs/research-api.md").read_text(), re.S)[1]
    (tmp_path / "program.py").write_text(program)
    with mock.patch.dict(VARIANTS), mock.patch.dict(REGISTERED_MODELS):
        assert 0 < runpy.run_path("program.py")["report"].scores["ssim"] < 1
        assert train("runs/plain", training={"steps": 3}, validation_samples=1) == (3, True)
        assert Pipeline.load("runs/plain").generator.layers[0].out_channels == 8
    with pytest.raises(ShaTureError, match="'plain' is not registered"):
        Pipeline.load("runs/plain")


@pytest.mark.parametrize("name", ["default", "shature", "incarnation"])
def test_a_built_in_name_cannot_be_registered(name):
    with pytest.raises(ShaTureError, match="built-in"):
        register_model(type("Config", (ModelConfig,), {"model": name})(), object)
