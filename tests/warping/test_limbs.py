"""Where sleeves, hands, thighs and shoes end, and how they turn."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from shature import Joint, Label
from shature.imageops import geometry
from shature.perception.corrections import correct
from shature.structures import skeleton
from shature.structures.rig import FEET, BodyPart, Rig
from shature.warping.extraction.model import extract_parts
from tests.conftest import get_example_path, get_median_color
from tests.warping.helpers import make_torso_grid, render_warp, replace_pixels, turn_body

J = Joint


def test_a_vest_and_its_sleeves_keep_their_own_colors(pipe):
    person = pipe.analyse(get_example_path("plaid-shirt"))
    brightness = np.where(np.abs(make_torso_grid(person)[0]) < 0.3, 30, 235)[..., None]
    pixels = np.where(person.classes[..., None] == Label.UPPER, brightness, person.photo.pixels).astype(np.uint8)
    textures = extract_parts(replace_pixels(person, pixels)).textures
    for part, dark in ((BodyPart.TOP, 1), (BodyPart.R_UPPER_ARM, 0), (BodyPart.L_UPPER_ARM, 0)):
        texture = textures[part]
        cloth = texture.color[(texture.alpha > 0.5) & (texture.labels == Label.UPPER), 0]
        assert (cloth < 120).mean() == pytest.approx(dark, abs=0.02)


def test_a_strapless_top_has_no_sleeves(man):
    offset, level = make_torso_grid(man)
    bare = (man.classes == Label.UPPER) & ((level < 0.25) | (np.abs(offset) > 0.28))
    classes = np.where(bare, np.where(level < 0.25, Label.FACE, Label.ARMS), man.classes).astype(np.uint8)
    arm = extract_parts(replace(man, classes=classes)).textures[BodyPart.L_UPPER_ARM]
    assert Label.UPPER not in arm.labels[arm.alpha > 0.5]


def test_a_hand_on_the_other_bare_arm_counts_as_clasped(man):
    points, classes = man.skeleton.points.copy(), man.classes.copy()
    points[J.R_WRIST] = points[J.L_ELBOW] + (-35, 25)
    classes[(classes == Label.ARMS) & (np.indices(classes.shape)[1] < points[J.R_HIP, 0])] = 0
    cv2.line(classes, *points[[J.R_ELBOW, J.R_WRIST]].astype(int).tolist(), int(Label.ARMS), 40)
    model = extract_parts(replace(man, skeleton=replace(man.skeleton, points=points), classes=classes))
    assert model.clasps_hands
    assert not extract_parts(man).clasps_hands


def test_thighs_are_hidden_beside_a_long_top(pipe, man):
    level = make_torso_grid(man)[1]
    classes = np.where((man.classes == Label.PANTS) & (level < 1.25), np.uint8(Label.UPPER), man.classes)
    warped = render_warp(replace(man, classes=classes), pipe.resolve_pose(man, "relaxed"))
    hem = np.flatnonzero((warped.parts == BodyPart.TOP).sum(1) > 80)[-1]
    assert (warped.labels[: hem - 15] == Label.PANTS).sum() < 15


def test_a_hem_stays_as_sharp_as_in_the_photo_at_twice_the_size(pipe, man):
    def measure_edge_slope(image):
        x, y = 2 * man.skeleton.pelvis.astype(int)
        blue = image[y - 140 : y + 100, x - 100 : x + 100, 2].astype(int)
        return np.median(np.abs(np.diff(blue, axis=0)).max(0))

    warped = render_warp(man, pipe.resolve_pose(man, "wave"), 2)
    photo = cv2.resize(man.photo.pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    assert measure_edge_slope(warped.color) > 0.9 * measure_edge_slope(photo)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("has_shoes", [True, False])
def test_observed_and_template_shoes_point_in_the_direction_of_a_turn(pipe, man, side, has_shoes):
    person = man if has_shoes else replace(man, classes=man.classes * (man.classes != Label.SHOES))
    pose = turn_body(man.skeleton, side * 90)
    warped = render_warp(person, pose)
    toe_offset = np.nonzero(np.isin(warped.parts, FEET))[1].mean() - pose.points[[J.R_ANKLE, J.L_ANKLE], 0].mean()
    assert side * toe_offset > 0.03 * skeleton.estimate_torso_length(man.skeleton)


def test_dungarees_are_split_at_the_waist(man):
    offset, level = make_torso_grid(man)
    classes = np.where(
        (man.classes == Label.UPPER) & (np.abs(offset) < 0.2) & (level > 0.2), np.uint8(Label.PANTS), man.classes
    )
    correct(classes, man.skeleton)
    assert set(classes[(np.abs(offset) < 0.1) & (np.abs(level - 0.45) < 0.2)]) == {Label.UPPER}
    assert set(classes[(np.abs(offset) < 0.1) & (np.abs(level - 0.85) < 0.05)]) == {Label.PANTS}


def test_a_hand_mislabeled_as_a_leg_is_relabeled(man):
    wrist, elbow = man.skeleton.points[[J.L_WRIST, J.L_ELBOW]]
    y, x = np.indices(man.classes.shape)
    hand = (man.classes == Label.ARMS) & (
        geometry.compute_segment_distance(x, y, wrist, 1.5 * wrist - 0.5 * elbow) < 40
    )
    classes = np.where(hand, np.uint8(Label.LEGS), man.classes)
    correct(classes, man.skeleton)
    assert set(classes[hand]) == {Label.ARMS}
    assert np.array_equal(classes == Label.LEGS, man.classes == Label.LEGS)


@pytest.mark.parametrize(("pose", "tucked"), [("arms-crossed", 1), ("hands-on-hips", 0)])
def test_crossed_arms_draw_one_hand_under_the_other_arm(pipe, man, pose, tucked):
    get_index = Rig.from_pose(pipe.resolve_pose(man, pose)).draw_order.index
    assert (get_index(BodyPart.R_HAND) < get_index(BodyPart.L_UPPER_ARM)) + (
        get_index(BodyPart.L_HAND) < get_index(BodyPart.R_UPPER_ARM)
    ) == tucked


def test_a_shoe_below_a_long_skirt_stays_attached_to_its_leg(man):
    points, hem = man.skeleton.points.copy(), man.skeleton.points[J.L_ANKLE, 1]
    points[[J.R_ANKLE, J.L_ANKLE], 1] -= 0.16 * skeleton.estimate_torso_length(man.skeleton)
    covered = np.isin(man.classes, (Label.PANTS, Label.LEGS, Label.SHOES)) & (np.indices(man.classes.shape)[0] < hem)
    classes = np.where(covered, np.uint8(Label.SKIRT), man.classes)
    shoe = extract_parts(replace(man, skeleton=replace(man.skeleton, points=points), classes=classes)).textures[
        BodyPart.L_FOOT
    ]
    assert shoe.source_uv[..., 2].any()
    assert shoe.coordinates[1][(shoe.alpha > 0.5).any(1)].min() < 0.05


def test_a_hand_in_a_pocket_is_synthesized_when_the_pants_are_swapped(pipe, man):
    start, end = Rig.from_pose(man.skeleton).get_bone(BodyPart.L_HAND)
    pocket = geometry.compute_segment_distance(*np.indices(man.classes.shape)[::-1], (start + end) / 2, end) < 45
    pixels = np.where(pocket[..., None], np.uint8((0, 0, 255)), man.photo.pixels)
    classes = np.where(pocket, np.uint8(Label.PANTS), man.classes)
    person = replace_pixels(man, pixels, classes=classes)
    red, green, blue = get_median_color(
        pipe.transfer(person, pants=get_example_path("pale-jeans")).image, 0.6 * start + 0.4 * end
    )
    assert red > green > blue


def test_a_shoe_that_the_frame_truncates_is_completed_and_not_replaced(man):
    height = int(man.skeleton.points[J.L_ANKLE, 1] + 0.12 * skeleton.estimate_torso_length(man.skeleton))
    size = man.photo.frame[0], height
    person = replace_pixels(
        man,
        man.photo.pixels[:height],
        classes=man.classes[:height],
        details=None,
        skeleton=replace(man.skeleton, size=size),
    )
    shoe = extract_parts(person).textures[BodyPart.L_FOOT]
    assert shoe.source_uv[..., 2].any()
    assert shoe.coordinates[1][(shoe.alpha > 0.5).any(1)].max() > 0.22


def test_a_shoe_behind_the_other_takes_the_whole_ones_texture(man):
    points, classes = man.skeleton.points.copy(), man.classes * (man.classes != Label.SHOES)
    torso_length = skeleton.estimate_torso_length(man.skeleton)
    points[J.R_ANKLE] = points[J.L_ANKLE] - (0.14 * torso_length, 0)
    (left, top), (right, bottom) = (points[J.L_ANKLE] + np.array([[-0.16, 0], [0.12, 0.25]]) * torso_length).astype(int)
    classes[top:bottom, left:right] = Label.SHOES
    model = extract_parts(replace(man, skeleton=replace(man.skeleton, points=points), classes=classes))
    assert BodyPart.R_FOOT in model.mirrored_parts
    assert model.textures[BodyPart.R_FOOT].alpha.sum() == model.textures[BodyPart.L_FOOT].alpha.sum()
