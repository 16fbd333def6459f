import torch

from shature.pipeline.encoding import encode_scene
from shature.pipeline.runtime import GeneratorRuntime


def test_the_default_generator_does_not_overflow_in_the_half_precision_of_cuda(pipe, man, monkeypatch):
    """Its features reach thousands, whose squares exceed the range of float16."""
    scene = pipe.warp(man, pipe.resolve_pose(man, "wave"), {}, height=64)
    inputs = encode_scene(scene, pipe.generator.config).inputs
    images = []
    for dtype in (None, torch.float16):
        for module in ("shature.imageops.tensors", "shature.pipeline.runtime"):
            monkeypatch.setattr(f"{module}.get_reduced_dtype", lambda _, dtype=dtype: dtype)
        images.append(GeneratorRuntime(pipe.generator, pipe.device)([inputs])[0].image)
    assert 0 < 127.5 * (images[1] - images[0]).abs().max() < 1
