import colorsys
import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shature import Joint
from shature.io.images import load_photo
from shature.io.pose_image import COLORS, decode_pose_image, draw_pose_image
from shature.structures import skeleton
from shature.structures.presets import load_presets
from tests.conftest import get_example_path

WAVE = load_presets()["wave"]


def compute_max_error(pixels, expected):
    """Return the largest joint distance in pixels, or NaN if a joint is missing."""
    return np.linalg.norm(decode_pose_image(np.asarray(pixels)).points - expected.points, axis=1).max()


@pytest.mark.parametrize("name", ["wave", "arms-crossed", "dance", "think"])
@pytest.mark.parametrize(("scale", "file_format"), [(1, "PNG"), (0.6, "PNG"), (1, "JPEG"), (1.5, "JPEG")])
def test_a_drawn_skeleton_is_decoded_within_three_pixels(name, scale, file_format):
    pose = load_presets()[name]
    size = round(pose.size[0] * scale), round(pose.size[1] * scale)
    draw_pose_image(pose).resize(size).save(content := io.BytesIO(), file_format, quality=85)
    assert compute_max_error(Image.open(content), pose.transform(scale)) < 3


def test_hands_a_face_and_a_smaller_person_are_ignored():
    other = load_presets()["stand"].transform(0.4, np.array([450, 550]), WAVE.size)
    pixels = np.maximum(draw_pose_image(WAVE), draw_pose_image(other))
    for wrist, direction in ((Joint.R_WRIST, -1), (Joint.L_WRIST, 1)):
        for edge in range(20):  # as ControlNet draws a hand: 20 hues, and blue joints
            angle = (edge // 4 - 2) * 0.3
            start, end = (
                np.int32(WAVE.points[wrist] + 14 * step * np.array([np.sin(angle), direction * np.cos(angle)])).tolist()
                for step in (edge % 4 + 1, edge % 4 + 2)
            )
            cv2.line(pixels, start, end, [255 * level for level in colorsys.hsv_to_rgb(edge / 20, 1, 1)], 2)
            cv2.circle(pixels, end, 4, (0, 0, 255), -1)
    for angle in np.linspace(0, np.pi, 17):
        center = WAVE.points[Joint.NOSE] + 35 * np.array([np.cos(angle), np.sin(angle)])
        cv2.circle(pixels, np.int32(center).tolist(), 3, (255, 255, 255), -1)
    assert compute_max_error(pixels, WAVE) < 3


def test_a_back_view_is_drawn_without_a_face_and_decoded_as_a_back_view():
    pixels = np.asarray(draw_pose_image(load_presets()["back"]))
    hidden = [joint for joint in Joint if not (pixels == COLORS[joint]).all(2).any()]
    assert hidden == [Joint.NOSE, Joint.R_EYE, Joint.L_EYE]
    assert abs(skeleton.estimate_head_yaw(skeleton.complete_pose(decode_pose_image(pixels)))) > np.radians(160)


@pytest.mark.parametrize("name", ["sunset-tee", "yellow-skirt", "plaid-shirt"])
def test_a_photo_is_not_a_skeleton_even_on_black(name):
    pixels = load_photo(get_example_path(name)).pixels
    assert decode_pose_image(pixels) is None
    assert decode_pose_image(np.pad(pixels[::2, ::2], ((256, 256), (256, 256), (0, 0)))) is None


POSITIONS = st.tuples(st.integers(0, 63), st.integers(0, 63))


@given(st.lists(st.tuples(POSITIONS, POSITIONS, st.sampled_from(COLORS), st.integers(1, 5)), max_size=8))
def test_arbitrary_strokes_give_no_pose_or_one_within_the_image(strokes):
    pixels = np.zeros((64, 64, 3), np.uint8)
    for stroke in strokes:
        cv2.line(pixels, *stroke)
    pose = decode_pose_image(pixels)
    assert pose is None or (pose.find_joints_inside((64, 64)) == pose.present).all()
