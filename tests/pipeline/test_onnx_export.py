from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from shature.io.checkpoints import load_generator, save_generator
from shature.models.example_inputs import make_example_inputs
from shature.models.registry import DEFAULT, build_generator
from tests.conftest import run_cli


def test_the_exported_graph_matches_pytorch(tmp_path):
    config = replace(DEFAULT, strides=(4, 2), widths=(4, 4), hidden=(4, 4), wiring="ST", fields=(3,))
    torch.manual_seed(0)
    generator = build_generator(config)
    for parameter in generator.parameters():  # some layers start at 0, which would hide the others
        torch.nn.init.normal_(parameter, std=0.2)
    save_generator(checkpoint := tmp_path / "a.safetensors", generator, {})
    assert run_cli("export", "--checkpoint", checkpoint, "--size", 32, 48, "--batch", 3, "-o", tmp_path / "a.onnx") == 0
    session, inputs = onnxruntime.InferenceSession(tmp_path / "a.onnx"), make_example_inputs(config, (32, 48), 3)
    feed = {name: getattr(inputs, name).numpy() for name in ("image", "labels", "target_pose", "conditioning")}
    image, detail_gate = session.run(["output", "detail_gate"], feed)
    with torch.no_grad():
        expected = load_generator(checkpoint)[0](inputs)
    assert np.allclose(image, expected.image, atol=1e-3)
    assert np.allclose(detail_gate, expected.blend.detail_gate, atol=1e-3)
    assert not np.allclose(image, inputs.image, atol=0.1)


@pytest.mark.parametrize(("name", "width", "cause"), [("a.onnx", 30, "multiples of 16"), ("a.pt", 32, ".onnx")])
def test_an_invalid_size_or_suffix_is_refused(tmp_path, capsys, name, width, cause):
    assert run_cli("export", "--size", width, 48, "-o", tmp_path / name) == 1
    assert cause in capsys.readouterr().err
