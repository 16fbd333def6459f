"""The shipped parser's outputs, a checkpoint of release 0.4.0, and skeletons that contradict the labels."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from shature import Joint, Label
from shature.errors import NoPersonError
from shature.perception.analyser import Analyser
from shature.perception.contradictions import find_contradiction
from shature.perception.framing import compute_person_box
from shature.perception.parser import Parser
from shature.perception.people import DetectedPerson
from shature.structures.photo import Photo
from shature.structures.rig import Rig
from tests.conftest import ROOT, get_example_path


@pytest.fixture(scope="module")
def analyser():
    return Analyser(torch.device("cpu"))


def analyse_pixels(analyser, pixels, pose):
    size = pixels.shape[1::-1]
    return analyser(Photo(np.ascontiguousarray(pixels), size, "photo"), pose=replace(pose, size=size))


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_a_touching_neighbor_is_excluded(pipe, analyser, man):
    neighbor, shift = (
        pipe.analyse(get_example_path("plaid-shirt")),
        round(0.7 * Rig.from_pose(man.skeleton).torso_length),
    )
    neighbor_pixels, neighbor_classes = (np.roll(each, shift, 1) for each in (neighbor.photo.pixels, neighbor.classes))
    is_neighbor = (neighbor_classes > 0) & (man.classes == 0)
    person = analyse_pixels(analyser, np.where(is_neighbor[..., None], neighbor_pixels, man.photo.pixels), man.skeleton)
    assert (person.classes[is_neighbor] > 0).mean() < 0.08
    assert compute_iou(person.classes > 0, man.classes > 0) > 0.9


def test_a_lying_person_is_parsed_like_a_standing_one(analyser, man):
    points = man.skeleton.points[:, ::-1] * (1, -1) + (0, man.photo.frame[0] - 1)
    person = analyse_pixels(analyser, np.rot90(man.photo.pixels), replace(man.skeleton, points=points))
    assert (np.rot90(person.classes, -1) == man.classes)[man.classes > 0].mean() > 0.97


def test_a_checkpoint_of_release_0_4_0_opens(man):
    """Its weights are zero, except for the bias of UPPER."""
    box = left, top, right, bottom = compute_person_box(man.skeleton, man.photo.frame)
    parser = Parser(torch.device("cpu"), ROOT / "tests/stored/0.4.0/parser.safetensors")
    parsing = parser(man.photo.pixels, box, man.skeleton)
    assert (parsing.classes == Label.UPPER).sum() == (right - left) * (bottom - top)
    assert not parsing.details.any()


@pytest.mark.parametrize(
    ("scale", "offset", "cause"), [(1, (0, 0), ""), (0.2, (0, 0), "too small"), (1, (0, 250), "not on the face")]
)
def test_a_contradiction_names_its_cause(man, scale, offset, cause):
    nose = man.skeleton.points[Joint.NOSE]
    contradiction = find_contradiction(
        replace(man, skeleton=man.skeleton.transform(scale, nose * (1 - scale) + offset))
    )
    assert cause in contradiction if cause else contradiction is None


@pytest.mark.parametrize("is_retry_right", [True, False])
def test_a_body_detected_inside_a_face_is_detected_again_or_refused(analyser, man, monkeypatch, is_retry_right):
    nose = man.skeleton.points[Joint.NOSE]
    wrong = man.skeleton.transform(0.12, 0.88 * nose - (0, 20))

    def detect(photo, *, padded=False):
        return [DetectedPerson(man.skeleton if padded and is_retry_right else wrong, man.visibility)]

    monkeypatch.setattr(analyser.find_people, "detect", detect)
    if is_retry_right:
        assert analyser(man.photo).skeleton is man.skeleton
    else:
        with pytest.raises(NoPersonError, match="too small for the face"):
            analyser(man.photo)
