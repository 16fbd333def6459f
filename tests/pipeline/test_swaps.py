"""Swaps and views, with references that are recolored or relabeled copies of one analyzed photo."""

import cv2
import numpy as np
import pytest

from shature import Joint, Label, ShaTureError
from shature.imageops.morphology import erode_mask
from shature.structures.labels import LOWER, SKIN
from shature.structures.views import list_views
from tests.conftest import get_example_path, get_median_color
from tests.warping.helpers import make_torso_grid, replace_pixels, turn_body

BLUE, MAGENTA = (20, 40, 230), (230, 20, 230)


def paint(person, mask, color, **changes):
    return replace_pixels(person, np.where(mask[..., None], color, person.photo.pixels), **changes)


def render(pipe, person, pose=None, **references):
    return np.asarray(pipe.transfer(person, pose, retarget=False, quality="fast", **references).image)


def find_color(image, color):
    return np.abs(image.astype(int) - color).max(2) < 45


def measure_lightness(image, mask):
    return np.median(cv2.cvtColor(image, cv2.COLOR_RGB2LAB)[erode_mask(mask, 3), 0]) / 2.55


@pytest.fixture(scope="module")
def blue(man):
    """`man` with blue clothes, shoes and hair."""
    return paint(man, np.isin(man.classes, (Label.UPPER, *LOWER, Label.SHOES, Label.HAIR)), BLUE)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"outfit": "blue"}, {Label.UPPER, Label.PANTS, Label.SHOES}),
        ({"outfit": "blue", "pants": "own"}, {Label.UPPER, Label.SHOES}),
        ({"shoes": "blue", "hair": "blue"}, {Label.SHOES, Label.HAIR}),
        ({"face": "blue", "hair": "own"}, set()),
    ],
)
def test_a_reference_gives_its_own_labels_and_no_others(pipe, man, blue, names, expected):
    references = {attribute: blue if name == "blue" else man for attribute, name in names.items()}
    is_blue = find_color(render(pipe, man, **references), BLUE)
    for label in (Label.FACE, Label.HAIR, Label.UPPER, Label.PANTS, Label.LEGS, Label.SHOES):
        assert is_blue[man.classes == label].mean() == pytest.approx(float(label in expected), abs=0.3), label


def test_a_face_keeps_its_complexion_and_the_skin_follows(pipe, man):
    face = pipe.reference(get_example_path("blonde-bob"), "face")
    expected, image = measure_lightness(face.photo.pixels, face.classes == Label.FACE), render(pipe, man, face=face)
    assert measure_lightness(man.photo.pixels, man.classes == Label.ARMS) < expected - 20
    for label in SKIN:
        assert measure_lightness(image, man.classes == label) == pytest.approx(expected, abs=8)


def test_pants_take_the_build_of_their_wearer(pipe, man, blue):
    width, height = man.photo.frame
    matrix = np.array([[1.35, 0, -0.35 * man.skeleton.pelvis[0]], [0, 1, 0]])
    pixels, classes = (
        cv2.warpAffine(each, matrix, (width, height), flags=0) for each in (man.photo.pixels, man.classes)
    )
    heavy = replace_pixels(man, pixels, classes=classes)
    row = int(man.skeleton.points[[Joint.L_HIP, Joint.L_KNEE], 1] @ (0.75, 0.25))
    assert find_color(render(pipe, heavy, pants=blue), BLUE)[row].sum() > 1.15 * (man.classes[row] == Label.PANTS).sum()


@pytest.mark.parametrize("is_cropped", [True, False])
def test_a_short_top_is_stretched_but_a_crop_top_leaves_the_waist_bare(pipe, man, is_cropped):
    (offset, level), is_top = make_torso_grid(man), man.classes == Label.UPPER
    classes = np.where(is_top & (level > 0.6), np.uint8(Label.PANTS), man.classes)
    classes[is_top & (np.abs(level - 0.55) < 0.05) & is_cropped] = Label.LEGS
    skin = np.median(man.photo.pixels[man.classes == Label.ARMS], 0)
    top = paint(paint(man, classes == Label.UPPER, BLUE, classes=classes), classes == Label.LEGS, skin)
    waist = find_color(render(pipe, man, upper=top), skin if is_cropped else BLUE)
    assert waist[(np.abs(offset) < 0.15) & (level > 0.6) & (level < 0.7)].mean() > 0.95


def test_the_belt_of_a_top_is_left_with_its_pants(pipe, man, blue):
    level = make_torso_grid(man)[1]
    belt = (man.classes == Label.UPPER) & (level > level[man.classes == Label.UPPER].max() - 0.12)
    belted = paint(blue, belt, MAGENTA, details=belt * np.uint8(Label.BELT))
    assert find_color(render(pipe, man, upper=belted), MAGENTA).sum() < 0.02 * belt.sum()


def test_pants_are_complete_where_a_long_coat_hid_them(pipe, man, blue):
    offset, level = make_torso_grid(man)
    coat = (np.abs(offset) < 0.3) & (level > 0.8) & (level < 1.3)
    classes = np.where(coat, np.uint8(Label.UPPER), man.classes)
    image = render(pipe, paint(man, coat, MAGENTA, classes=classes), upper=blue)
    is_pants = find_color(image, np.median(man.photo.pixels[man.classes == Label.PANTS], 0))
    assert is_pants[(np.abs(offset) < 0.22) & (np.abs(level - 1.08) < 0.03)].mean() > 0.95
    is_tinted = image[..., [0, 2]].min(2) > image[..., 1] + 40.0
    assert is_tinted[coat].sum() < 10  # no seam has the color of the coat


def test_each_pose_takes_the_view_that_faces_it(pipe, man, blue):
    behind = turn_body(man.skeleton, 180)
    back = replace_pixels(blue, blue.photo.pixels, skeleton=behind)
    person, chest = pipe.analyse(man, views=[back]), (man.skeleton.points[Joint.NECK] + man.skeleton.pelvis) / 2
    assert np.array_equal(render(pipe, person), man.photo.pixels)
    assert get_median_color(render(pipe, person, behind), chest) == pytest.approx(BLUE, abs=10)
    top = pipe.reference(paint(man, man.classes == Label.UPPER, MAGENTA), "upper", views=[back])
    for pose, expected in ((None, MAGENTA), (behind, BLUE)):
        assert get_median_color(render(pipe, man, pose, upper=top), chest) == pytest.approx(expected, abs=10)


def test_views_accumulate_up_to_the_limit(pipe, man, blue):
    person = pipe.analyse(pipe.analyse(man, views=[blue]), views=[man])
    assert list_views(person) == (man, blue, man)
    with pytest.raises(ShaTureError, match="9 views"):
        pipe.analyse(person, views=["unread.jpg"] * 7)
