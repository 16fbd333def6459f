import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from shature.data.prepared import PreparedData, Split
from shature.evaluation.consistency import measure_consistency
from shature.evaluation.held_out import list_test_photos
from shature.evaluation.realism import compute_kid, extract_crops, measure_realism
from shature.pipeline import Result
from shature.resources import BUILTIN_DATA
from shature.structures.pose import J
from tests.conftest import get_example_path, run_cli


class PhotoReturningPipeline:
    """Ignores the requested pose and references, and returns the photo after `degrade`."""

    def __init__(self, pipeline, degrade=lambda pixels: pixels):
        self._pipeline, self._degrade = pipeline, degrade

    def __getattr__(self, name):
        return getattr(self._pipeline, name)

    def transfer(self, person, pose=None, *, retarget=True, **_):
        target = self._pipeline.resolve_pose(person, pose, retarget=retarget)
        return Result(Image.fromarray(self._degrade(person.photo.pixels)), target)


def load_small(name):
    return Image.open(get_example_path(name)).resize((264, 384))


@pytest.fixture(scope="module")
def people(pipe):
    return [pipe.analyse(load_small(name)) for name in ("sunset-tee", "plaid-shirt")]


def test_check_measures_every_metric(tmp_path, capsys):
    for name in ("sunset-tee", "plaid-shirt"):
        load_small(name).save(tmp_path / f"{name}.png")
    assert run_cli("check", "--images", tmp_path, "--test-share", 1, "--realism") == 0
    results = json.loads(capsys.readouterr().out)
    assert results["ssim_same_pose"]["count"] == results["kid_half_way"]["count"] == 2
    assert 0.3 < results["ssim_same_pose"]["mean"] < 1
    assert results["ssim_same_pose_redrawn"]["mean"] > 0.6
    assert results["swaps_right"]["mean"] > 0
    assert set(results["kid_whole"]) == {"mean", "count", "neck", "elbows", "hands", "knees", "feet"}


def test_a_pipeline_that_changes_nothing_fails_the_checks(pipe, people, monkeypatch):
    monkeypatch.setattr("shature.evaluation.consistency.load_presets", lambda: ["wave"])
    results = measure_consistency(PhotoReturningPipeline(pipe), people)
    assert results["limbs_reached_preset"]["mean"] == results["swaps_right"]["mean"] == 0
    assert results["ssim_same_pose_redrawn"]["mean"] < 0.6


def test_blur_raises_kid(pipe, people):
    sharp = measure_realism(PhotoReturningPipeline(pipe), people)
    blurred = measure_realism(PhotoReturningPipeline(pipe, lambda pixels: cv2.blur(pixels, (15, 15))), people)
    assert blurred["kid_shifted"]["mean"] > sharp["kid_shifted"]["mean"] + 20


def test_kid_leaves_out_crops_of_one_photo():
    x, y = np.eye(2)
    assert compute_kid([(0, x), (1, x)], [(0, y), (1, y)]) == 8 + 8 - 2 * 1
    assert compute_kid([(0, x), (1, y)], [(0, x), (1, y)]) == 0
    assert compute_kid([(0, x), (0, y)], [(0, x), (1, y)]) is None


def test_crops_cover_seven_tenths_of_a_torso_around_joints_in_the_image():
    image, points = np.zeros((200, 200, 3), np.uint8), np.full((18, 2), np.nan)
    image[45:55] = 255
    points[[J.NECK, J.R_HIP, J.R_WRIST]] = (100, 50), (100, 150), (-5, 50)
    ((region, crop),) = extract_crops(image, points)
    assert (region, crop.mean() / 255) == ("neck", pytest.approx(10 / 70, abs=0.01))


def test_check_takes_the_stored_test_split(tmp_path):
    (tmp_path / "data/people").mkdir(parents=True)
    (tmp_path / "c").mkdir()
    for name in ("a.jpg", "b.jpg", "c/d.jpg"):
        (tmp_path / name).touch()
    split = {"train": Split(["a.jpg"], []), "test": Split(["b.jpg", "c/d.jpg"], [])}
    replace(PreparedData.open(BUILTIN_DATA), root=tmp_path / "data", parser_fingerprint="other", **split).save()
    assert list_test_photos(tmp_path, tmp_path / "data") == [tmp_path / "b.jpg", tmp_path / "c/d.jpg"]
    records = [json.loads(path.with_suffix(".json").read_text()) for path in list_test_photos(BUILTIN_DATA)]
    assert {record["name"][:4] for record in records} == {"0002", "0007"}
