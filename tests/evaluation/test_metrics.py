import io
import pickle
from fractions import Fraction
from importlib import resources

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch_fidelity import feature_extractor_inceptionv3
from torchmetrics.functional.image import lpips as torchmetrics_lpips
from torchmetrics.functional.image import structural_similarity_index_measure

from shature.evaluation import metrics
from shature.evaluation.inception import Inception
from shature.evaluation.lpips import Lpips, load_linear_weights
from shature.evaluation.pose_metrics import make_pose_mask, match_joints
from shature.evaluation.protocols import PROTOCOLS
from shature.imageops.ssim import compute_ssim
from shature.imageops.tensors import to_tensor
from shature.structures.pose import J, Pose
from tests.conftest import run_cli
from tests.evaluation.helpers import FID_FEATURE_COUNT, load_resized

CPU = torch.device("cpu")


@pytest.fixture
def images(benchmark):
    return [load_resized(benchmark, name) for pair in benchmark.pairs[::2] for name in pair]


@pytest.fixture
def random_alexnet(monkeypatch):
    """AlexNet's weights would have to be downloaded. LPIPS's own weights are the real ones."""
    network = torchvision.models.alexnet()
    monkeypatch.setattr(torchvision.models, "alexnet", lambda **_: network)


@pytest.fixture
def random_standard_inception(monkeypatch):
    def initialize(network, _):
        for parameter in network.parameters():
            if parameter.ndim == 4:
                torch.nn.init.kaiming_normal_(parameter)

    monkeypatch.setattr(feature_extractor_inceptionv3, "load_state_dict_from_url", lambda *_, **__: None)
    monkeypatch.setattr(feature_extractor_inceptionv3.FeatureExtractorInceptionV3, "load_state_dict", initialize)


def compute_reference_ssim(generated, target, data_range):
    tensors = (torch.from_numpy(image).permute(2, 0, 1)[None].double() for image in (generated, target))
    _, ssim_map = structural_similarity_index_measure(*tensors, data_range=float(data_range), return_full_image=True)
    return float(ssim_map[..., 5:-5, 5:-5].mean())


def compute_two_sample_fid(first, second):
    """With two samples a set, each covariance is d dᵀ / 2 for their difference d, so FID has a closed form."""
    first, second = first[:, :FID_FEATURE_COUNT].double(), second[:, :FID_FEATURE_COUNT].double()
    u, v = first[0] - first[1], second[0] - second[1]
    return float((first.mean(0) - second.mean(0)).square().sum() + (u @ u + v @ v) / 2 - (u @ v).abs())


def test_ssim_of_constant_images_is_the_luminance_term_within_the_mask():
    generated, target = np.full((2, 40, 40, 3), 100, np.uint8)
    target[:, 20:] = 50
    mask = np.broadcast_to(np.arange(40) > 30, (40, 40))
    expected = (2 * 100 * 50 + 2.55**2) / (100**2 + 50**2 + 2.55**2)
    assert compute_ssim(generated, target, mask=mask) == pytest.approx(expected)


def test_local_protocol_pads_and_takes_the_generated_range(images):
    generated, target = images[0] // 2 + 128, images[1]
    mask = np.broadcast_to(np.arange(176) < 90, (256, 176))
    scorer = metrics.Scorer(PROTOCOLS["local"], CPU)
    scores = scorer.add_pair(generated, target, mask)
    padded = [np.pad(image, ((0, 0), (40, 40), (0, 0)), constant_values=255) for image in (generated, target)]
    assert scores["ssim"] == pytest.approx(compute_reference_ssim(*padded, np.ptp(padded[0])), abs=1e-5)
    masked = [image * mask[..., None] for image in (generated, target)]
    assert scores["mask_ssim"] == pytest.approx(compute_reference_ssim(*masked, masked[0].max()), abs=1e-5)
    other_person = scorer.add_pair(images[2], target)
    assert other_person["likeness"] < scorer.add_pair(images[0], target)["likeness"] < 0.999


def test_is_and_mask_is_need_twenty_pairs(images):
    scorer = metrics.Scorer(PROTOCOLS["local"], CPU)
    scorer._compute_likeness = lambda *_: 0.0
    scorer._extract_features = lambda batch: metrics._ImageFeatures(
        torch.randn(len(batch), 2048), 50 * (batch.mean((1, 2, 3))[:, None] * torch.tensor([1, -1])), [batch]
    )
    for index in range(40):
        image = np.full((16, 16, 3), 255 * (index % 2), np.uint8)
        scorer.add_pair(image, image, np.zeros((16, 16), bool))
        if index == 18:
            assert set(scorer.compute_distribution_scores()) == {"fid"}
    scores = scorer.compute_distribution_scores()
    assert 1.4 < scores["is"] <= 2  # two confident classes
    assert scores["mask_is"] == pytest.approx(1)  # every masked image is black


def test_lpips_equals_torchmetrics_implementation(random_alexnet, images):
    reference = torchmetrics_lpips._LPIPS(pretrained=False, net="alex", pnet_rand=True)
    path = resources.files("torchmetrics.functional.image") / "lpips_models/alex.pth"
    reference.load_state_dict(torch.load(path, map_location="cpu", weights_only=False), strict=False)
    pair = to_tensor(np.stack(images[:2]))
    assert float(Lpips()(pair)) == pytest.approx(float(reference(pair[:1], pair[1:])), rel=1e-3)


@pytest.mark.parametrize("zipped", [True, False])
def test_any_other_weights_file_goes_through_the_safe_loader(zipped):
    content = io.BytesIO()
    torch.save({"lin0.model.1.weight": Fraction(1, 2)}, content, _use_new_zipfile_serialization=zipped)
    with pytest.raises(pickle.UnpicklingError):
        load_linear_weights(content.getvalue())


@pytest.mark.usefixtures("random_alexnet", "random_standard_inception")
def test_padded_protocol_takes_fid_against_the_targets(images):
    scorer = metrics.Scorer(PROTOCOLS["padded"], CPU)
    lpips = [scorer.add_pair(generated, target)["lpips"] for generated, target in (images[:2], images[2:])]
    padded = np.pad(images, ((0, 0), (0, 0), (40, 40), (0, 0)), constant_values=255)
    features, _ = scorer._standard_inception(torch.from_numpy(padded).permute(0, 3, 1, 2))
    expected = compute_two_sample_fid(features[::2], features[1::2])
    assert scorer.compute_distribution_scores()["fid"] == pytest.approx(expected, rel=0.01)
    assert min(expected, *lpips) > 0


@pytest.mark.usefixtures("random_alexnet", "random_standard_inception")
def test_unpadded_protocol_follows_gfla(images):
    scorer = metrics.Scorer(PROTOCOLS["unpadded"], CPU)
    for image in images[2:]:
        scorer.add_reference(image)
    scorer.reset()
    generated = [images[0] // 2, images[1]]
    low_contrast, identical = (scorer.add_pair(*pair) for pair in zip(generated, images, strict=False))
    assert identical == {"ssim": pytest.approx(1), "lpips": 0}
    expected_ssim = compute_reference_ssim(generated[0], images[0], np.ptp(generated[0]))
    assert low_contrast["ssim"] == pytest.approx(expected_ssim, abs=1e-5)

    network = torchvision.models.inception_v3(aux_logits=False, init_weights=False, transform_input=True).eval()
    network.load_state_dict(Inception().network.state_dict())
    network.fc = torch.nn.Identity()
    batch = torch.from_numpy(np.stack(generated + images[2:])).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        features = network(F.interpolate(batch, (299, 299), mode="bilinear"))
    expected_fid = compute_two_sample_fid(features[:2], features[2:])
    assert scorer.compute_distribution_scores()["fid"] == pytest.approx(expected_fid, rel=0.01)


def test_failed_download_suggests_the_local_protocol(monkeypatch, tmp_path, capsys):
    def raise_offline(**_):
        raise OSError("no route to host")

    monkeypatch.setattr(torchvision.models, "alexnet", raise_offline)
    assert run_cli("evaluate", "--images", "builtin", "--protocol", "padded", "-o", tmp_path) == 1
    assert "--protocol local" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def make_pose(joints):
    points = np.full((18, 2), np.nan)
    points[list(joints)] = list(joints.values())
    return Pose(points, (64, 128))


def test_pckh_uses_half_of_the_head_box_on_each_axis():
    joints = {J.NECK: (30, 30), J.R_EAR: (26, 10), J.L_EAR: (34, 10), J.R_HIP: (25, 70), J.L_HIP: (35, 70)}
    target = make_pose(joints)  # the head box is 8 × 20 pixels
    detected = make_pose(joints | {J.NECK: (33, 39), J.R_HIP: (30, 70), J.L_HIP: (35, 81)})
    assert match_joints(target, detected)["pckh"].tolist() == [True, False, False, True, True]
    assert match_joints(target, None)["pckh"].tolist() == [False] * 5


def test_pose_mask_is_a_capsule_around_each_bone():
    mask = make_pose_mask(make_pose({J.R_HIP: (20.5, 40), J.R_KNEE: (20.5, 90)}))
    assert np.flatnonzero(mask[60]).tolist() == list(range(17, 25))
    assert np.flatnonzero(mask[:, 20])[[0, -1]].tolist() == [37, 93]
