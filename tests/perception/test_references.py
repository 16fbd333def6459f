"""References that show no whole person: legs only, and unworn garments."""

import cv2
import numpy as np
import pytest
from PIL import Image

from shature import Joint, Label
from shature.perception.outline import fit_pose_to_labels
from shature.structures import skeleton
from tests.conftest import get_example_path, get_median_color

J = Joint


def cut_out_garment(person, label):
    return Image.fromarray(np.pad(person.crop_labels((label,)), ((30,), (30,), (0,)), constant_values=255))


def make_labels(*boxes):
    labels = np.zeros((400, 300), np.uint8)
    for label, left, top, right, bottom in boxes:
        labels[top:bottom, left:right] = label
    return labels


@pytest.mark.parametrize(("reference_name", "sleeved"), [("sunset-tee", False), ("plaid-shirt", True)])
def test_an_unworn_top_keeps_its_sleeve_length(pipe, reference_name, sleeved):
    person, top = (
        pipe.analyse(get_example_path("dotted-blouse")),
        cut_out_garment(pipe.analyse(get_example_path(reference_name)), Label.UPPER),
    )
    labels = pipe.analyse(pipe.transfer(person, upper=top).image).labels
    x, y = person.skeleton.points[[J.L_ELBOW, J.L_ELBOW, J.L_WRIST]].mean(0).astype(int)
    assert labels[y, x] == (Label.UPPER if sleeved else Label.ARMS)


def test_unworn_shorts_expose_the_shins(pipe, man):
    person = pipe.analyse(get_example_path("striped-top"))
    image = pipe.transfer(person, pants=cut_out_garment(man, Label.PANTS)).image
    red, green, blue = get_median_color(image, person.skeleton.points[[J.L_KNEE, J.L_ANKLE]].mean(0))
    assert red > green + 15 > blue + 25


def test_the_shoulders_of_a_hooded_top_lie_below_its_hood():
    pose = fit_pose_to_labels(make_labels((Label.UPPER, 115, 30, 185, 110), (Label.UPPER, 50, 110, 250, 360)))
    assert pose.points[J.NECK] == pytest.approx((150, 126), abs=8)


@pytest.mark.parametrize("facing", [1, -1])
def test_legs_from_the_side_are_measured_by_their_length_and_face_where_the_toes_point(facing):
    labels = make_labels((Label.PANTS, 115, 10, 185, 340), (Label.SHOES, 120, 340, 240, 380))
    pose = skeleton.complete_pose(fit_pose_to_labels(labels[:, ::facing]))
    assert pose.points[[J.R_ANKLE, J.L_ANKLE], 1] == pytest.approx(340, abs=15)
    assert facing * skeleton.estimate_body_yaw(pose) > np.radians(60)


def test_each_leg_of_a_stride_gets_its_own_joints_and_a_hand_its_arm():
    labels = make_labels(
        (Label.PANTS, 90, 10, 210, 90), (Label.SHOES, 30, 345, 90, 380), (Label.SHOES, 175, 345, 215, 380)
    )
    for hip, ankle, width in ((120, 60, 50), (185, 195, 30)):
        cv2.line(labels, (hip, 80), (ankle, 330), int(Label.PANTS), width)
    labels[:100, 235:260] = Label.ARMS
    points = fit_pose_to_labels(labels).points
    assert points[[J.R_ANKLE, J.L_ANKLE, J.L_WRIST], 0] == pytest.approx((62, 195, 247), abs=8)
