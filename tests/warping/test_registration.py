"""The layout network, its training samples, and the registration of a warp to a layout."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from shature import Label
from shature.data.prepared import PreparedData
from shature.imageops import geometry
from shature.io.weights import Header
from shature.models.heads import BlendHead
from shature.models.layout import LayoutNetwork
from shature.models.signals import CONDITIONING_CHANNELS, Inputs
from shature.pipeline.scene import build_scene
from shature.resources import BUILTIN_DATA
from shature.structures.rig import BodyPart
from shature.training import layout_samples
from shature.training.layout import score_layout
from shature.training.supervised import save_new_weights
from shature.training.targets import transfer_pattern
from shature.warping import registration
from shature.warping.layout import LAYOUT_FILE, compute_label_fractions, predict_layout, render_layout_input
from shature.warping.rasterization.layer_stack import WarpedImage

TORSO_LENGTH, LAYOUT_SIZE = 96, (40, 48)
X, Y = np.meshgrid(np.arange(160), np.arange(192))
STRIPES = np.dstack([np.where(Y // 4 % 2, 200, 60)] * 3).astype(np.uint8)


def make_box(left, right, top=40, bottom=150):
    return (left <= X) & (right > X) & (top <= Y) & (bottom > Y)


def make_warp(mask, label=Label.UPPER, part=BodyPart.TOP, color=STRIPES):
    regions, confidence, labels = (mask * np.uint8(value) for value in (part, 255, label))
    return WarpedImage(color, mask.astype(np.float32), regions, confidence, labels, np.zeros(mask.shape, np.float32))


def make_layout(mask, label=Label.UPPER):
    return compute_label_fractions(mask * np.uint8(label), LAYOUT_SIZE)


def test_a_warp_that_matches_its_layout_has_no_flow():
    mask = make_box(48, 112, 40, 152)
    flow = registration._compute_flow(make_layout(mask), make_warp(mask), TORSO_LENGTH)
    assert np.abs(flow[make_box(52, 108, 44, 148)]).max() < 0.01


@pytest.mark.parametrize("shift", [-8, 4, 8])
def test_the_flow_points_from_the_layout_to_the_warp(shift):
    layout = make_layout(make_box(48 + shift, 112 + shift))
    flow = registration._compute_flow(layout, make_warp(make_box(48, 112)), TORSO_LENGTH)
    assert flow[96, [52 + shift, 108 + shift], 0] == pytest.approx(-shift, abs=1.5)


def test_registration_moves_only_novel_layers_toward_the_layout(pipe, man, monkeypatch):
    def predict_shifted_layout(network, stack, warped, viewport):
        return compute_label_fractions(np.roll(warped.labels, 2, 1), (viewport.size[0] // 2, viewport.size[1] // 2))

    monkeypatch.setattr(registration, "predict_layout", predict_shifted_layout)
    stack = build_scene(pipe.preprocessor.prepare_source(man), man.skeleton, {}, None).stack
    layers = [replace(posed, novelty=float(posed.layer.part != BodyPart.HEAD)) for posed in stack.layers]
    registered = registration.register_to_layout(replace(stack, layers=layers), man.photo.frame, None)
    shifts = {old.layer.part: new.vertices - old.vertices for old, new in zip(layers, registered.layers, strict=True)}
    expected = 2 / render_layout_input(stack, man.photo.frame)[1].scale
    assert np.median(shifts[BodyPart.TOP], 0) == pytest.approx((expected, 0), abs=0.3 * expected)
    assert not shifts[BodyPart.HEAD].any()


def test_the_shipped_network_keeps_the_silhouette_of_an_unchanged_pose(pipe, man):
    stack = build_scene(pipe.preprocessor.prepare_source(man), man.skeleton, {}, None).stack
    warped, viewport = render_layout_input(stack, man.photo.frame)
    layout = predict_layout(pipe.preprocessor.layout_network, stack, warped, viewport)
    labels = geometry.warp_affine(man.classes, viewport.to_photo, viewport.size, nearest=True)
    actual, expected = layout[..., 0] < 0.5, compute_label_fractions(labels, layout.shape[1::-1])[..., 0] < 0.5
    assert (actual & expected).sum() / (actual | expected).sum() > 0.92


def test_the_shipped_network_predicts_a_turn_better_than_an_untrained_one(tmp_path):
    """An untrained network dilates the warp, which already raises the IoU."""
    save_new_weights(untrained_path := tmp_path / "untrained.safetensors", LayoutNetwork(), Header("layout", {}, {}))
    datasets = [PreparedData.open(BUILTIN_DATA)]
    shipped, untrained = (score_layout(datasets, path)["builtin"] for path in (LAYOUT_FILE, untrained_path))
    assert shipped["layout"] > shipped["warp"] + 0.02
    assert shipped["layout"] > untrained["layout"] + 0.01


def test_single_photos_give_reconstruction_and_cross_identity_samples():
    data, rng = PreparedData.open(BUILTIN_DATA), np.random.default_rng(0)
    assert layout_samples.list_unpaired_photos([data]) == []
    unpaired = replace(data, train=replace(data.train, pairs=[]))
    photos = layout_samples.list_unpaired_photos([unpaired])[:3]  # front, three-quarter, back
    assert len(list(layout_samples.generate_reconstruction_samples(photos, rng))) == 6
    turns = [sample.turns[4] for sample in layout_samples.generate_cross_identity_samples(photos, rng)]
    assert len(turns) >= 3
    assert min(turns) > 0.1


def test_a_target_takes_the_pattern_of_the_warp_but_not_its_stain():
    whole, stain = make_box(0, 160, 0, 192), make_box(100, 140, 100, 140)
    warped = make_warp(whole, color=np.where(stain[..., None], np.uint8((255, 0, 0)), STRIPES))
    photo = np.roll(STRIPES, 4, 0)
    target = transfer_pattern(warped, photo, warped.labels, aligned=False).astype(int)
    assert np.abs(target - STRIPES)[make_box(20, 60)].max() < 6
    assert np.abs(target - photo)[make_box(110, 130, 110, 130)].max() < 1
    assert np.array_equal(transfer_pattern(warped, photo, warped.labels, aligned=True), photo)


def test_blend_head_fills_gated_pixels_from_the_same_garment():
    class GateClosedOnStain(torch.nn.Module):
        def forward(self, _):
            maps = torch.zeros(1, 5, 192, 160)
            maps[0, 3] = torch.from_numpy(np.where(stain, -9.0, 9.0))
            return maps

    stain, top, head = make_box(60, 76, 80, 96), Y < 96, BlendHead(8, 2, fills=True)
    head.maps = GateClosedOnStain()
    image = torch.from_numpy(np.where(stain, 1, np.where(top, -0.5, 0.8))).float().expand(1, 3, -1, -1)
    labels = torch.from_numpy(np.where(top, Label.UPPER, Label.PANTS))[None]
    inputs = Inputs(image, labels, None, None, torch.zeros(1, CONDITIONING_CHANNELS, 192, 160))
    assert head(torch.zeros(1, 8, 96, 80), inputs).image[0, 0, 82:92, 62:74].max() < -0.3


def test_a_long_skirt_is_not_split_between_the_legs():
    skirt = make_box(40, 120, 20, 170)
    layout = make_layout(skirt & ~make_box(70, 90, 90, 192), Label.SKIRT)
    closed = registration._close_leg_gap(layout, make_warp(skirt, Label.SKIRT, BodyPart.HIPS))
    assert closed[7:40, 12:28, Label.SKIRT].min() > 0.9
