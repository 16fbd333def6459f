"""Generators that paint every pixel, and the stages that replace the generator."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from shature import Pipeline
from shature.evaluation.ablation import compute_difference, measure_differences
from shature.models.registry import REPAINT, VARIANTS, build_generator
from shature.models.signals import Output
from shature.pipeline.decoding import paste_painted
from shature.pipeline.encoding import encode_scene
from shature.pipeline.inspection import inspect_transfer
from shature.pipeline.stages import STAGES, resolve_stage
from shature.warping.single_mesh import apply_moving_least_squares


@pytest.fixture(scope="module")
def scene(pipe, man):
    return pipe.warp(man, pipe.resolve_pose(man, "wave"), {}, height=256)


def test_a_generator_that_repaints_its_input_exactly_gives_the_warp(pipe, scene):
    request = encode_scene(scene, REPAINT)
    output = Output(request.inputs.image, matte=torch.logit(request.inputs.conditioning[:, :1], 1e-4))
    first, second = (paste_painted(scene, request, output, pipe.analyser) for _ in range(2))
    expected = STAGES["fast"].render(scene)
    assert compute_difference(first.image, expected.image, expected.matte > 0.99) < 5
    assert np.abs(first.matte - expected.matte).mean() < 0.01
    assert np.array_equal(first.image, second.image)  # the shadows did not darken the cached background


@pytest.mark.parametrize("name", ["full", "incarnation"])
def test_inspection_shows_the_warp_and_the_painting(pipe, man, name):
    pipeline = Pipeline(build_generator(VARIANTS[name].config), pipe.device, preprocessor=pipe.preprocessor)
    views = inspect_transfer(pipeline, man, pose="wave", height=128)
    assert list(views["Overview"]) == ["Labels", "Warp", "Painted", "Result"]
    assert len(views) == 3


def test_one_mesh_moves_the_arm_but_keeps_the_legs(scene):
    single, layered = (STAGES[name].render(scene) for name in ("single-mesh", "fast"))
    assert (single.matte[layered.matte > 0.99] > 0.5).mean() > 0.9
    assert np.abs(single.matte - layered.matte)[192:].mean() < np.abs(single.matte - layered.matte)[:128].mean()


def test_moving_least_squares_reproduces_a_rigid_motion():
    points, controls = np.random.default_rng(0).uniform(0, 100, (2, 20, 2))
    rotation = np.array([[0.6, 0.8], [-0.8, 0.6]])
    assert np.allclose(apply_moving_least_squares(points, controls, controls @ rotation + 5), points @ rotation + 5)


def test_a_stage_is_named_like_a_checkpoint():
    assert resolve_stage("fast") == ("default", STAGES["fast"])
    assert resolve_stage("no-stn") == ("no-stn", STAGES["best"])
    assert not STAGES.keys() & VARIANTS.keys()


def test_the_difference_is_in_levels_and_under_the_mask():
    image, reference = np.array([[[0, 10, 20], [0, 0, 0]], [[9, 10, 17], [255, 255, 255]]], np.uint8)[:, None]
    assert compute_difference(image, reference, np.array([[True, False]])) == 4


def test_each_row_is_measured_against_its_own_full_model():
    levels = {"full": 100, "no-shape": 93, "incarnation-no-transfer": 0, "mine": 5}
    images = {name: {("a", "b"): np.full((2, 2, 3), level, np.uint8)} for name, level in levels.items()}
    analyser = SimpleNamespace(parse_photo=lambda photo: np.eye(2))
    assert measure_differences(images, analyser) == {"no-shape": 7}
