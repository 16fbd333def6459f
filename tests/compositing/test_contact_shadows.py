import numpy as np
import pytest

from shature import Joint, Label
from shature.imageops.morphology import dilate_mask
from tests.warping.helpers import render_preview, replace_pixels, rotate_joints


def test_a_contact_shadow_moves_with_its_foot(pipe, man):
    shoes, x = man.classes == Label.SHOES, np.arange(man.photo.frame[0])
    pixels = np.where(man.classes[..., None] > 0, man.photo.pixels, 220)
    pixels[dilate_mask(shoes, 12) & (man.classes == 0)] = 110
    pose = rotate_joints(man.skeleton, [Joint.L_KNEE, Joint.L_ANKLE], Joint.L_HIP, 18)
    image = render_preview(pipe, replace_pixels(man, pixels), pose)

    def find_point_below(shoe):
        rows, columns = np.nonzero(shoe)
        return np.array([columns[rows == rows.max()].mean(), rows.max() + 6])

    def get_brightness(point):
        return image[round(point[1]), round(point[0]), 0]

    left, right = (find_point_below(shoes & (side * (x - man.skeleton.pelvis[0]) > 0)) for side in (1, -1))
    displacement = pose.points[Joint.L_ANKLE] - man.skeleton.points[Joint.L_ANKLE]
    assert get_brightness(left) == pytest.approx(220, abs=20)
    assert get_brightness(left + displacement) < 160
    assert get_brightness(right) == pytest.approx(110, abs=10)
