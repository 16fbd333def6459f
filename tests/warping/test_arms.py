"""Hand shapes, and the outline of an arm that leaves the torso."""

from dataclasses import replace

import numpy as np
import pytest

from shature import HandShape, Label
from shature.imageops import geometry
from shature.structures.gestures import apply_preset
from shature.structures.rig import BodyPart, Rig
from shature.structures.viewport import Viewport
from shature.warping.attribute_transfer import make_outfit
from shature.warping.completion.arm_outline import reshape_arm
from shature.warping.completion.part_texture import OBSERVED, PartTexture
from shature.warping.extraction.model import extract_parts
from shature.warping.posing import pose_outfit
from tests.warping.helpers import turn_body


@pytest.fixture(scope="module")
def model(man):
    return extract_parts(man)


def render_hand(model, pose, part=BodyPart.R_HAND):
    """Return the (N, 2) pixels of the hand `part` in its frame, and their colors and confidences."""
    rig = model.rig.with_pose(pose)
    warped = pose_outfit(model, make_outfit(model), rig).render(Viewport.from_scale(pose.size, 1))
    mask = warped.parts == part
    points = geometry.transform_points(geometry.invert_affine(rig.frames[part]), np.argwhere(mask)[:, ::-1])
    return points, warped.color[mask], warped.confidence[mask]


def count_fingers(points, y):
    return 1 + np.count_nonzero(np.diff(np.sort(points[np.abs(points[:, 1] - y) < 0.004, 0])) > 0.008)


def test_a_wave_has_an_editable_open_hand_in_the_persons_skin_color(man, model):
    pose = apply_preset("wave", man)
    assert pose.hands == (HandShape.OPEN, None)
    points, colors, confidences = render_hand(model, pose)
    assert count_fingers(points, 0.26) == 4
    assert confidences.max() < OBSERVED
    gains = np.median(colors, 0) / model.materials.skin_color
    assert np.ptp(gains) < 0.1  # the same hue
    assert 1 < gains.mean() < 1.4  # a palm is lighter than dark skin


def test_a_fist_is_shorter_than_a_pointing_hand_which_has_one_finger(man, model):
    pose = apply_preset("wave", man)
    fist, pointing = (render_hand(model, replace(pose, hands=(shape, None)))[0] for shape in ("fist", "pointing"))
    assert fist[:, 1].max() < 0.27 < 0.3 < pointing[:, 1].max()
    assert count_fingers(pointing, 0.29) == 1


@pytest.mark.parametrize("yaw", [0, 180])
@pytest.mark.parametrize("part", [BodyPart.R_HAND, BodyPart.L_HAND])
def test_the_thumb_of_a_raised_open_hand_points_toward_the_head(man, model, part, yaw):
    pose = turn_body(apply_preset("flex", man), yaw)
    points = render_hand(model, replace(pose, hands=("open", "open")), part)[0]
    thumb_x = max(points[points[:, 1] < 0.19, 0], key=abs)
    head_x = geometry.transform_points(geometry.invert_affine(Rig.from_pose(pose).frames[part]), pose.points[0])[0]
    assert thumb_x * head_x > 0


def test_a_hanging_hand_stays_the_photos_own_when_relaxed(man, model):
    confidences = render_hand(model, replace(man.skeleton, hands=("relaxed", "relaxed")))[2]
    assert np.median(confidences) == OBSERVED


def make_sleeve(half_widths, center):
    """Return a texture of 100 pixels per torso length whose 100 rows have `half_widths` around x = `center`."""
    alpha = (np.abs(np.arange(-30, 31) / 100 - center) < half_widths[:, None]).astype(np.float32)
    color, source_uv = np.full((100, 61, 4), 255, np.uint8), np.zeros((100, 61, 3), np.float32)
    color[alpha == 0] = 0
    labels = np.full(alpha.shape, Label.UPPER, np.uint8)
    return PartTexture(color, source_uv, alpha, labels, geometry.make_scaling(0.01, (-0.3, -0.2)))


def test_a_thin_ragged_sleeve_becomes_full_smooth_and_centered():
    sleeve = make_sleeve(np.where(np.arange(100) % 20 < 4, 0.13, 0.05), center=0.03)
    for texture in reshape_arm(sleeve, sleeve, (1, 1), keeps_wrist=False):
        x, y = texture.coordinates
        rows = (y[:, 0] > 0.25) & (y[:, 0] < 0.45)
        widths = texture.alpha[rows].sum(1) / 100
        assert widths.min() > 0.12
        assert np.abs(np.diff(widths)).max() < 0.005
        assert (texture.alpha * x)[rows].sum() == pytest.approx(0, abs=0.01)
        assert texture.color[rows][texture.alpha[rows] > 0.5].min() > 200
