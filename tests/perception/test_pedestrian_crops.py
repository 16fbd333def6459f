import numpy as np
import pytest
from PIL import Image, ImageFilter

from shature.perception.blazepose import BlazePose
from shature.perception.parser import Parser
from shature.perception.pedestrian_crops import fills_crop, is_pedestrian_crop
from shature.structures.pose import Pose
from shature.structures.skeleton import TEMPLATE


def test_only_small_tall_images_are_pedestrian_crops():
    assert [is_pedestrian_crop(frame) for frame in ((64, 128), (88, 128), (400, 800))] == [True, False, False]


@pytest.mark.parametrize(
    ("scale", "neck", "expected"),
    [(40, (32, 25), True), (-40, (32, 50), False), (15, (32, 25), False), (40, (2, 25), False)],
)
def test_an_inverted_small_or_off_center_skeleton_is_rejected(scale, neck, expected):
    assert fills_crop(Pose(TEMPLATE[:, :2] * scale + neck), (64, 128)) == expected


def test_a_crop_is_analysed_when_the_detector_and_the_parser_both_miss_the_person(pipe, man, monkeypatch):
    predict = Parser._predict

    def predict_background(parser, crop, pose):
        probabilities, details = predict(parser, crop, pose)
        return 0.01 * probabilities + 0.99 * (np.arange(probabilities.shape[2]) == 0).astype(np.float32), details

    monkeypatch.setattr(BlazePose, "detect", lambda *_: [])
    monkeypatch.setattr(Parser, "_predict", predict_background)
    width, height = man.photo.frame
    left = (width - height // 2) // 2
    crop = Image.fromarray(man.photo.pixels[:, left : left + height // 2]).resize((64, 128))
    person = pipe.analyse(crop.filter(ImageFilter.GaussianBlur(0.5)))
    assert np.abs(person.skeleton.points - (man.skeleton.points - (left, 0)) * 128 / height).mean() < 2
    expected = np.array(Image.fromarray(man.classes[:, left : left + height // 2]).resize((64, 128), Image.NEAREST)) > 0
    assert ((person.classes > 0) & expected).sum() / ((person.classes > 0) | expected).sum() > 0.6
