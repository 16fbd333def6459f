"""The ablation family: which module carries which part of the warp, and what each row says about itself."""

import json

import pytest
import torch

from shature.models.registry import SHIPPED_ABLATIONS, VARIANTS, build_generator
from shature.models.signals import Inputs
from shature.structures.labels import Label


def compute_color_gradient(name, label):
    """Return the gradient of a row's image with respect to the colors of a warp that is all `label`."""
    torch.manual_seed(0)
    image, points = torch.rand(1, 3, 64, 48, requires_grad=True), torch.rand(1, 18, 2) * 48
    inputs = Inputs(image, torch.full((1, 64, 48), label), points, points, torch.ones(1, 2, 64, 48))
    return torch.autograd.grad(build_generator(VARIANTS[name].config)(inputs).image.square().sum(), image)[0]


def test_without_shape_modules_only_face_and_clothes_reach_the_image():
    assert compute_color_gradient("no-shape", Label.UPPER).any()
    assert not compute_color_gradient("no-shape", Label.HAIR).any()
    assert compute_color_gradient("full", Label.HAIR).any()


def test_only_texture_modules_tell_neighboring_pixels_apart():
    full, no_texture = (compute_color_gradient(name, Label.UPPER) for name in ("full", "no-texture"))
    assert no_texture.any()
    assert torch.equal(no_texture[..., ::2], no_texture[..., 1::2])
    assert not torch.equal(full[..., ::2], full[..., 1::2])


@pytest.mark.parametrize("name", SHIPPED_ABLATIONS)
def test_a_shipped_row_has_at_most_2_megabytes_of_weights(name):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in build_generator(VARIANTS[name].config).parameters()) <= 10**6


def test_each_row_names_its_full_model_and_its_published_scores():
    rows = {row["name"]: row for row in json.loads(json.dumps([each.to_json() for each in VARIANTS.values()]))}
    names = "default", "full", "no-stn", "paper-no-stn", "market-incarnation-no-style"
    assert [rows[name]["ablation_of"] for name in names] == [None, None, "full", "paper", "market-incarnation"]
    assert (rows["no-shape"]["table"], rows["no-shape"]["published"]["scores"]["fid"]) == ("Table IV", 22.245)
    assert rows["full-second-seed"]["published"] is None
    assert all(row["removes"] and row["look_for"] for row in rows.values() if row["ablation_of"])
