from dataclasses import replace

import numpy as np
import pytest

from shature import Joint, Pipeline
from shature.compositing.inpainting import inpaint_background
from shature.compositing.wall_shadow import WallShadow, find_wall_shadow
from shature.structures import skeleton
from tests.conftest import get_example_path, get_median_color

X, Y = np.meshgrid(np.arange(200), np.arange(300))
PERSON = (np.abs(X - 100) < 25) & (Y > 40)


def measure_inpainting_error(scene, photo=None):
    """Return the mean absolute error of the inpainting under `PERSON`, in gray levels."""
    photo = np.where(PERSON, 0, scene if photo is None else photo).astype(np.uint8)
    filled = inpaint_background(np.dstack([photo] * 3), PERSON.astype(np.uint8), 64)[..., 0]
    assert np.array_equal(filled[:, :60], photo[:, :60])
    return np.abs(filled - scene)[PERSON].mean()


def test_a_wall_with_a_gradient_is_continued():
    assert measure_inpainting_error(180 + 0.2 * X - 0.1 * Y) < 1


def test_horizontal_bands_are_continued():
    assert measure_inpainting_error(128 + 60 * np.sin(Y / 4)) < 4


def test_a_shadow_on_a_wall_fades_behind_the_person():
    wall = np.full(X.shape, 240.0)
    assert measure_inpainting_error(wall, wall - 30 * np.exp(-(((X - 75) / 10) ** 2))) < 7


def test_a_wall_shadow_is_found_only_on_a_plain_wall():
    silhouette = (np.abs(X - 100) < 12 + 0.06 * Y) & (Y > 40)
    wall = 230 * WallShadow((0.3, 0.15), 0.06, 0.3).compute_light(silhouette.astype(np.float32), 64) - 0.05 * Y

    def find_shadow(scene):
        return find_wall_shadow(
            np.dstack([np.where(silhouette, 20, scene).astype(np.uint8)] * 3), silhouette.view(np.uint8), 64
        )

    assert (find_shadow(wall).shift[0], find_shadow(wall).depth) == pytest.approx((0.3, 0.3), abs=0.04)
    assert find_shadow(230 - 0.05 * Y) is None
    assert find_shadow(wall - 40 * (X // 5 % 2)) is None


def test_a_wall_shadow_follows_the_arm_and_is_kept_in_a_swap(pipe, man):
    shadow, torso_length = WallShadow((-0.3, 0.0), 0.06, 0.4), skeleton.estimate_torso_length(man.skeleton)
    wall = np.dstack([230 * shadow.compute_light((man.classes > 0).astype(np.float32), torso_length)] * 3).astype(
        np.uint8
    )
    pixels = np.where(man.classes[..., None] > 0, man.photo.pixels, wall)
    person = replace(man, photo=replace(man.photo, pixels=pixels))
    swapped = np.asarray(pipe.transfer(person, upper=get_example_path("zigzag-jumper")).image).astype(int)
    assert np.percentile((swapped - pixels)[man.classes == 0], 99.5) < 12
    result = pipe.transfer(person, "wave")
    before, after = (
        pose.points[[Joint.R_ELBOW, Joint.R_WRIST]].mean(0) - (0.3 * torso_length, 0)
        for pose in (man.skeleton, result.pose)
    )
    assert get_median_color(pixels, before)[0] < 195 < 218 < get_median_color(result.image, before)[0]
    assert get_median_color(result.image, after)[0] < 205 < 225 < get_median_color(pixels, after)[0]
    without_warp, beside_hip = (
        Pipeline.load("full").transfer(person, "wave"),
        man.skeleton.pelvis - (0.48 * torso_length, -0.3 * torso_length),
    )
    assert get_median_color(without_warp.image, beside_hip)[0] < 200


def test_inpainting_covers_person_pixels_just_outside_the_labels():
    photo = np.where((np.abs(X - 100) < 47) & (Y > 40), 30, 255).astype(np.uint8)
    labels = ((np.abs(X - 100) < 45) & (Y > 40)).astype(np.uint8)
    assert inpaint_background(np.dstack([photo] * 3), labels, 64).min() > 250


def test_an_oblique_line_continues_through_the_hole():
    rows, columns = np.mgrid[:320, :320]
    is_stripe = np.abs(rows - 40 - 0.75 * columns) < 12
    pixels = np.repeat(np.where(is_stripe, 230, 70).astype(np.uint8)[..., None], 3, 2)
    labels = np.zeros((320, 320), np.uint8)
    labels[30:290, 130:190] = 1
    photo = np.where(labels[..., None] > 0, np.uint8(0), pixels)
    is_bright = inpaint_background(photo, labels, 64)[..., 0] > 150
    assert (is_bright & is_stripe)[labels > 0].sum() > 0.85 * (is_bright | is_stripe)[labels > 0].sum()
