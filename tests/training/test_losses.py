"""The losses of the GPU preset, their ROI crops, and the feature network."""

import huggingface_hub
import numpy as np
import pytest
import timm
import torch

from shature import ShaTureError
from shature.structures.pose import HEAD
from shature.structures.presets import load_presets
from shature.training import features, losses
from shature.training.features import FeatureNetwork
from shature.training.roi_crops import extract_roi_crops, sample_rois


def test_the_first_roi_is_the_head_and_the_full_image_is_only_shifted():
    pose = load_presets()["stand"]
    pose = pose.transform(224 / pose.size[1], size=(160, 224))
    coordinates = torch.stack(torch.meshgrid(torch.arange(160.0), torch.arange(224.0), indexing="xy"))[None]
    shifted, crops = extract_roi_crops(coordinates, sample_rois(pose, 50, np.random.default_rng(0)))
    shift = (shifted - coordinates)[0, :, 10:-10, 10:-10].flatten(1)
    assert torch.allclose(shift, shift[:, :1].round(), atol=1e-3)
    assert crops[0].mean((1, 2)).numpy() == pytest.approx(pose.points[HEAD].mean(0), abs=6)


def test_a_sample_of_weight_zero_has_no_adversarial_loss_in_any_crop():
    logits = torch.tensor([0.0, -50, 0, -50]).view(4, 1, 1, 1)  # two crops of two samples
    assert losses.compute_generator_loss([logits], torch.tensor([1.0, 0])) == pytest.approx(np.log(2) / 2)


def test_the_detail_loss_favors_an_open_gate_only_where_the_target_has_the_detail():
    texture, mask = torch.randn(1, 3, 16, 16), torch.ones(1, 1, 16, 16)
    textured, uniform = (
        [losses.compute_detail_loss(gate * mask, texture, target, mask) for gate in (0, 1)]
        for target in (texture + 0.3, 0 * texture)
    )
    assert textured[1] < 1e-5 < 0.5 < textured[0]
    assert uniform[0] < 1e-5 < 0.5 < uniform[1]


def test_the_chroma_loss_ignores_brightness():
    image = torch.tensor([0.6, 0, 0]).view(1, 3, 1, 1)
    assert losses.compute_chroma_loss(image + 0.3, image) == pytest.approx(0, abs=1e-6)
    assert losses.compute_chroma_loss(image, 0 * image) == pytest.approx((0.4 + 0.2 + 0.2) / 3)


def test_vgg_features_are_relu1_2_relu3_2_and_relu4_2(monkeypatch):
    vgg = timm.create_model("vgg19", num_classes=0, mlp_ratio=0.01)
    monkeypatch.setattr(features, "load_timm_model", lambda *_: vgg)
    outputs = FeatureNetwork("vgg19", contextual=True)(torch.zeros(1, 3, 32, 32))
    assert [tuple(output.shape[1:]) for output in outputs.values()] == [(64, 32, 32), (256, 8, 8), (512, 4, 4)]
    assert all(output.min() >= 0 for output in outputs.values())


def test_a_failed_vgg_download_names_the_alternative(monkeypatch):
    def raise_offline_error(*_, **__):
        raise OSError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", raise_offline_error)
    with pytest.raises(ShaTureError, match="--features resnet18"):
        FeatureNetwork("vgg19", contextual=True)
