"""Completion of occluded cloth, and cleanup of mislabeled cloth."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from shature import Joint, Label
from shature.imageops import geometry
from shature.perception import parser
from shature.perception.analyser import Analyser
from shature.perception.background_gaps import find_background_gaps
from shature.structures.gestures import apply_preset
from shature.structures.rig import BodyPart
from shature.warping.arms import synthesize_arm_views
from shature.warping.attribute_transfer import make_outfit
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import OBSERVED, PartTexture, inpaint_texture
from shature.warping.deformation import Deformation
from shature.warping.extraction.mask_cleanup import resolve_lower_garment
from shature.warping.extraction.model import extract_parts
from shature.warping.view_synthesis.torso import rotate_cylinder
from tests.conftest import get_example_path
from tests.warping.helpers import get_swapped_texture, make_torso_grid, replace_pixels

X, Y = np.meshgrid(np.arange(100, dtype=np.float32), np.arange(120, dtype=np.float32))
HOLE = np.abs(X - 50 - 0.3 * (Y - 60)) < 9  # an arm across the body


@pytest.mark.parametrize(
    "pattern",
    [Y // 5 % 2, (X // 7 + Y // 5) % 2, np.hypot(X % 13 - 6, Y % 11 - 5) < 4, (X + Y) // 6 % 2],
    ids=["stripes", "checks", "dots", "diagonals"],
)
def test_a_pattern_is_continued_in_phase_and_keeps_its_source_coordinates(pattern):
    photo = (60 + 140 * pattern).astype(np.uint8)
    color = np.dstack([photo * ~HOLE] * 3 + [np.full_like(photo, OBSERVED)])
    texture = PartTexture(
        color, np.dstack([X, Y, ~HOLE]), np.ones_like(X), np.full_like(photo, 3), geometry.make_scaling(1 / 96)
    )
    filled = inpaint_texture(texture, ~HOLE, HOLE)
    assert (filled.color[..., 0] == photo)[HOLE].mean() > 0.95
    x, y, has_source = filled.source_uv[HOLE].T.astype(int)
    assert has_source.mean() > 0.6
    assert not HOLE[y, x][has_source > 0].any()


def test_the_mislabeled_rim_of_a_bag_is_removed_from_the_top(man):
    pixels, classes, points = man.photo.pixels.copy(), man.classes.copy(), man.skeleton.points
    x, y = (0.5 * points[Joint.NECK] + 0.5 * man.skeleton.pelvis).astype(int).tolist()
    cv2.circle(pixels, (x + 30, y + 40), 44, (0, 0, 255), -1)
    cv2.circle(classes, (x + 30, y + 40), 24, int(Label.BAG), -1)
    top = extract_parts(replace_pixels(man, pixels, classes=classes)).textures[BodyPart.TOP]
    red, _, blue = top.color[top.alpha > 0.5, :3].T.astype(int)
    assert (blue > red + 120).sum() < 10


def test_a_detached_bag_is_kept_only_below_a_hand(pipe, man, monkeypatch):
    (x, y), parsed = man.skeleton.points[Joint.L_WRIST].astype(int), man.classes.copy()
    parsed[y + 220 : y + 280, x + 10 : x + 70] = Label.BAG
    parsed[20:80, 10:70] = Label.BAG  # someone else's
    analyser = Analyser(pipe.device)
    monkeypatch.setattr(analyser, "_parser", lambda *_: (parsed, None))
    classes = analyser(man.photo).classes
    assert (classes[y + 250, x + 40], classes[50, 40]) == (Label.BAG, Label.BACKGROUND)


def render_back(pipe, man, cloth):
    """Return the center of a back view, with the T-shirt painted by `cloth(x, y)` in gray levels or RGB."""
    y, x = np.indices(man.classes.shape)
    pixels = np.where(man.classes[..., None] == Label.UPPER, np.atleast_3d(cloth(x, y)), man.photo.pixels)
    result = pipe.transfer(replace_pixels(man, pixels), "back", quality="fast")
    x, y = ((result.pose.points[Joint.NECK] + result.pose.pelvis) / 2).astype(int)
    return np.asarray(result.image)[y - 40 : y + 40, x - 30 : x + 30].astype(int)


def test_a_pinstripe_finer_than_the_texture_resolution_continues_on_the_back(pipe, man):
    back = render_back(pipe, man, lambda x, y: 150 + 50 * np.sin(2 * np.pi * x / 3.5))
    assert np.median(back[:, 26:34, 0].std(1)) > 10


def test_a_logo_on_a_check_pattern_is_absent_from_the_back(pipe, man):
    chest = (man.skeleton.points[Joint.NECK] + man.skeleton.pelvis) / 2

    def cloth(x, y):
        logo = np.hypot(x - chest[0], y - chest[1]) < 26
        return np.where(logo[..., None], (255, 0, 0), (70 + 120 * ((x // 12 + y // 12) % 2))[..., None])

    back = render_back(pipe, man, cloth)
    assert (back[..., 0] > back[..., 2] + 100).mean() < 0.005
    assert back.std() > 35


def test_a_half_turn_samples_the_source_coordinates_of_the_reverse_side():
    color, labels = np.zeros((*X.shape, 4), np.uint8), np.full(X.shape, 3, np.uint8)
    front = PartTexture(
        color, np.dstack([X, Y, np.ones_like(X)]), np.ones_like(X), labels, geometry.make_scaling(1 / 96)
    )
    turned = rotate_cylinder(front, replace(front, source_uv=front.source_uv + np.float32([500, 0, 0])), 0, np.pi)
    assert turned.source_uv[60, 50] == pytest.approx((550, 60, 1), abs=2)


def test_clasped_hands_keep_the_photo_texture_until_they_separate(pipe, man):
    points, depth = man.skeleton.points.copy(), man.skeleton.depth.copy()
    points[[Joint.R_WRIST, Joint.L_WRIST]] = man.skeleton.pelvis + np.array([[-18, -30], [18, -30]])
    depth[[Joint.R_WRIST, Joint.L_WRIST]] = depth[Joint.NECK] - 60
    pose, classes = replace(man.skeleton, points=points, depth=depth), man.classes.copy()
    cv2.ellipse(classes, man.skeleton.pelvis.astype(int).tolist(), (45, 45), 0, 0, 360, int(Label.ARMS), -1)
    model = extract_parts(replace(man, skeleton=pose, classes=classes))
    outfit = make_outfit(model)
    hand = outfit.worn[BodyPart.R_HAND][0]
    rest, parted = (
        synthesize_arm_views(model, outfit, Deformation(model.rig, rig, model.flare))[hand].texture
        for rig in (model.rig, model.rig.with_pose(replace(apply_preset("open-arms", man), hands=(None, None))))
    )
    assert rest is hand.texture
    assert not parted.source_uv[..., 2].any()


@pytest.mark.parametrize(("cloth", "opened"), [(60, True), (225, False)])
def test_a_background_gap_is_found_unless_the_cloth_matches_the_wall(cloth, opened):
    labels = np.zeros((240, 160), np.uint8)
    labels[40:200, 50:110] = Label.PANTS
    pixels = np.where(labels > 0, cloth, 240).astype(np.uint8)
    pixels[120:200, 78:82] = pixels[60:70, 70:80] = 240  # between the legs, and a white print
    found = find_background_gaps(np.dstack([pixels] * 3), labels)
    assert (found[120:200, 78:82].all(), found.sum()) == (opened, 320 * opened)


def test_a_pocket_is_absent_from_the_back(pipe, man):
    chest = (man.skeleton.points[Joint.NECK] + man.skeleton.pelvis) / 2

    def cloth(x, y):
        return 180 - 60 * (np.abs(np.maximum(np.abs(x - chest[0]), np.abs(y - chest[1])) - 24) < 1.5)

    assert np.percentile(render_back(pipe, man, cloth), 0.3) > 155


@pytest.mark.parametrize(("width", "gap", "skirt"), [(70, 0, True), (70, 6, False), (40, 0, False)])
def test_a_wide_unbroken_hem_resolves_mixed_labels_to_a_skirt(width, gap, skirt):
    labels = np.where((np.abs(X - 50) < width / 2) & ((np.abs(X - 50) >= gap) | (Y < 40)), Label.PANTS, 0)
    pixels = np.zeros((*X.shape, 3), np.uint8)
    assert Label.SKIRT not in resolve_lower_garment(Materials(pixels, labels, 96))
    labels[:20][labels[:20] > 0] = Label.SKIRT
    labels = resolve_lower_garment(Materials(pixels, labels, 96))
    assert set(labels[labels > 0]) == {Label.SKIRT if skirt else Label.PANTS}


def test_a_speck_on_the_legs_does_not_decide_the_hem():
    labels = np.zeros((200, 120), np.uint8)
    labels[:30, 20:100], labels[30:110, 20:100], labels[160:185, 45:65] = Label.PANTS, Label.SKIRT, Label.PANTS
    resolved = resolve_lower_garment(Materials(np.full((200, 120, 3), 90, np.uint8), labels, 96))
    assert (resolved[:110, 20:100] == Label.SKIRT).all()


def test_a_hand_on_the_other_sleeve_is_removed_from_its_texture(pipe):
    person = pipe.analyse(get_example_path("plaid-shirt"))
    pixels, classes = person.photo.pixels.copy(), person.classes.copy()
    center = person.skeleton.points[[Joint.L_SHOULDER, Joint.L_ELBOW]].mean(0).astype(int).tolist()
    cv2.circle(pixels, center, 11, (0, 255, 0), -1)
    cv2.circle(classes, center, 11, int(Label.ARMS), -1)
    arm = extract_parts(replace_pixels(person, pixels, classes=classes)).textures[BodyPart.L_UPPER_ARM]
    red, green, _ = arm.color[arm.alpha > 0.5, :3].T.astype(int)
    assert not (green > red + 120).any()


def test_swapping_in_lower_pants_extends_a_bare_waist(man):
    level, classes = make_torso_grid(man)[1], man.classes.copy()
    classes[(man.classes == Label.UPPER) & (level > 0.45)] = Label.LEGS
    classes[(man.classes == Label.UPPER) & (level > 0.58)] = Label.PANTS
    top = get_swapped_texture(replace(man, classes=classes), "pants", man, BodyPart.TOP)
    x, y = top.coordinates
    waist = (np.abs(x) < 0.1) & (y > 0.62) & (y < 0.8)
    assert (top.alpha[waist].min(), set(top.labels[waist])) == (pytest.approx(1, abs=0.05), {Label.LEGS})


def test_a_hand_mislabeled_as_a_bare_waist_is_not_extended(man):
    (offset, level), classes = make_torso_grid(man), man.classes.copy()
    classes[(man.classes == Label.UPPER) & (level > 0.6)] = Label.PANTS
    classes[(man.classes == Label.UPPER) & (np.abs(level - 0.6) < 0.08) & (np.abs(offset - 0.19) < 0.06)] = Label.LEGS
    top = get_swapped_texture(replace(man, classes=classes), "pants", man, BodyPart.TOP)
    assert top.alpha[top.labels == Label.LEGS].sum() > 0
    assert not (top.alpha > 0.5)[(top.labels == Label.LEGS) & (top.coordinates[0] < 0)].any()


def test_uncertain_labels_follow_color_edges_but_not_thin_stripes():
    """The parser puts a hem eight pixels too low, and the top has a thin dark stripe."""
    lower = geometry.linear_step(Y, 38, 98)
    scores = np.zeros((*Y.shape, len(Label)), np.float32)
    scores[..., Label.UPPER], scores[..., Label.PANTS] = 1 - lower, lower
    pixels = np.dstack([np.where((Y >= 60) | (np.abs(Y - 52.5) < 1), 30, 220).astype(np.uint8)] * 3)
    labels = parser._select_labels(scores, np.ones(Y.shape, bool), pixels)
    assert (set(labels[Y < 58]), set(labels[Y > 61])) == ({Label.UPPER}, {Label.PANTS})
