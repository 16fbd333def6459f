"""The properties that the mesh warp has by construction: rigidity, and continuity in the pose."""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest

from shature import Joint, Label
from shature.imageops.morphology import erode_mask
from shature.structures.presets import load_presets
from shature.structures.rig import BodyPart, Rig
from shature.warping.attribute_transfer import make_outfit
from shature.warping.handover import find_handover
from tests.conftest import get_example_path
from tests.warping.helpers import render_preview, replace_pixels, rotate_joints, turn_body

J = Joint
# The pose at a progress in 0..1. Each range includes the whole transition that it is named for.
MOTIONS = {
    "arm separates": lambda pose, progress: rotate_joints(pose, [J.L_ELBOW, J.L_WRIST], J.L_SHOULDER, 28 * progress),
    "legs part": lambda pose, progress: rotate_joints(pose, [J.L_KNEE, J.L_ANKLE], J.L_HIP, 32 * progress),
    "turn begins": lambda pose, progress: turn_body(pose, 40 * progress),
}
STEP_COUNT, BISECTION_COUNT = 24, 6
MAX_JUMP = 20  # gray levels, as `measure_difference` returns them


@pytest.fixture(scope="module")
def people(pipe, man):
    return {"sunset-tee": man, "plaid-shirt": pipe.analyse(get_example_path("plaid-shirt"))}


@pytest.mark.parametrize("name", ["sunset-tee", "plaid-shirt"])
@pytest.mark.parametrize(("degrees", "shift"), [(0, (12, 0)), (0, (-40.5, 9)), (8, (0, 0)), (-20, (10, 0))])
def test_a_rigid_motion_of_the_skeleton_moves_the_pixels_rigidly(pipe, people, name, degrees, shift):
    person = people[name]
    matrix = cv2.getRotationMatrix2D(person.skeleton.pelvis.tolist(), degrees, 1)
    matrix[:, 2] += shift
    pose = replace(person.skeleton, points=person.skeleton.points @ matrix[:, :2].T + matrix[:, 2])
    expected = cv2.warpAffine(person.photo.pixels, matrix, person.photo.frame, flags=cv2.INTER_CUBIC)
    interior = erode_mask(cv2.warpAffine(person.classes, matrix, person.photo.frame, flags=cv2.INTER_NEAREST) > 0, 7)
    errors = np.abs(render_preview(pipe, person, pose) - expected).max(2)[interior]
    assert np.percentile(errors, 99.9) <= 3


def measure_difference(first, second):
    """Return the largest mean absolute difference within any 5×5 window."""
    return cv2.blur(np.abs(first - second).max(2).astype(np.float32), (5, 5)).max()


@pytest.mark.parametrize(
    ("motion", "name"), [("arm separates", "plaid-shirt"), ("legs part", "sunset-tee"), ("turn begins", "plaid-shirt")]
)
def test_the_image_is_continuous_in_the_pose(pipe, people, motion, name):
    """Bisect the first step and the two outliers: a difference from motion tends to 0, one from a jump does not."""
    person = people[name]

    def render_frame(progress):
        return progress, render_preview(pipe, person, MOTIONS[motion](person.skeleton, progress), height=256)

    def measure_step(step):
        return measure_difference(step[0][1], step[1][1])

    frames = [render_frame(progress) for progress in np.linspace(0, 1, STEP_COUNT + 1)]
    assert measure_step((frames[0], frames[-1])) > 3 * MAX_JUMP
    steps = list(pairwise(frames))
    totals = np.array([np.abs(end[1] - start[1]).sum() for start, end in steps], np.float32)
    excess = (totals - cv2.medianBlur(totals[None], 5)[0])[1:]
    for start, end in (steps[index] for index in [0, *np.argsort(excess)[-2:] + 1]):
        for _ in range(BISECTION_COUNT):
            middle = render_frame((start[0] + end[0]) / 2)
            start, end = max((start, middle), (middle, end), key=measure_step)
        assert measure_step((start, end)) < MAX_JUMP, f"at progress {start[0]:.4f}"


@pytest.mark.parametrize(("start", "end", "part"), [(50, 80, BodyPart.HEAD), (80, 105, BodyPart.R_SHIN)])
def test_a_change_of_view_is_cross_faded(pipe, man, start, end, part):
    layer = pipe.warp(man, man.skeleton, {}).outfit.worn[part][0]

    def choose_view(degrees):
        rig = Rig.from_pose(turn_body(man.skeleton, degrees))
        return layer.choose_view(rig.yaw, rig.head_yaw)

    assert choose_view(start) != choose_view(end)
    for _ in range(14):
        middle = (start + end) / 2
        start, end = (middle, end) if choose_view(middle) == choose_view(start) else (start, middle)
    scenes = [pipe.warp(man, turn_body(man.skeleton, degrees), {}, height=256) for degrees in (start, end)]
    abrupt = [replace(scene, stack=replace(scene.stack, handover=None)) for scene in scenes]
    with_fade, without_fade = (
        measure_difference(*(scene.composite(scene.output).image.astype(int) for scene in pair))
        for pair in (scenes, abrupt)
    )
    assert with_fade < MAX_JUMP < without_fade


@pytest.mark.parametrize("source_yaw", [-37.3, -27.7, 0.7, 39.7])
def test_no_preset_or_quarter_turn_falls_into_a_cross_fade(pipe, man, source_yaw):
    source = turn_body(load_presets()["stand"], source_yaw)
    outfit = make_outfit(replace(pipe.preprocessor.prepare_source(man).model, rig=Rig.from_pose(source)))
    layers = [outfit.worn[part][0] for part in (BodyPart.HEAD, BodyPart.R_SHIN, BodyPart.R_FOOT)]
    layers[-1].pointing = np.sign(source_yaw) / 2
    poses = load_presets() | {"quarter turn": turn_body(source, 90)}
    assert [name for name, pose in poses.items() if find_handover(layers, Rig.from_pose(pose))] == []


def test_a_carried_object_moves_with_its_hand_and_not_with_the_other(pipe, man):
    pixels, labels = man.photo.pixels.copy(), man.classes.copy()
    x, y = Rig.from_pose(man.skeleton).get_bone(BodyPart.L_HAND)[1].astype(int)
    pixels[y : y + 70, x - 10 : x + 50], labels[y : y + 70, x - 10 : x + 50] = (255, 0, 255), Label.BAG
    person = replace_pixels(man, pixels, classes=labels)

    def find_bag(joints, pivot, degrees):
        """Return the bag's displacement and area, and the left hand's displacement."""
        pose = rotate_joints(man.skeleton, joints, pivot, degrees)
        rows, columns = np.nonzero(np.abs(render_preview(pipe, person, pose) - (255, 0, 255)).max(2) < 60)
        before, after = (np.mean(Rig.from_pose(each).get_bone(BodyPart.L_HAND), 0) for each in (man.skeleton, pose))
        return np.array([columns.mean() - x - 19.5, rows.mean() - y - 34.5]), len(rows), after - before

    displacement, area, hand_displacement = find_bag([J.L_ELBOW, J.L_WRIST], J.L_SHOULDER, 22)
    assert np.hypot(*hand_displacement) > 80
    assert displacement == pytest.approx(hand_displacement, abs=15)  # it moves from the fingertips into the palm
    assert area == pytest.approx(70 * 60, rel=0.15)
    assert find_bag([J.R_ELBOW, J.R_WRIST], J.R_SHOULDER, -22)[0] == pytest.approx((0, 0), abs=1)
