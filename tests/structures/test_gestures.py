import numpy as np
import pytest

from shature import Joint, Label, Person, Pose, ShaTureError
from shature.structures import skeleton
from shature.structures.frame_fitting import find_limb_extremities
from shature.structures.gestures import apply_preset, build_preset
from shature.structures.photo import Photo
from shature.structures.pose import ARMS, HEAD
from shature.structures.presets import load_gestures, load_presets
from shature.structures.retargeting import retarget_pose

RIGHT_ARM, LEFT_ARM = [Joint.R_ELBOW, Joint.R_WRIST], [Joint.L_ELBOW, Joint.L_WRIST]


def make_person(preset="stand", neck=(800, 600), size=(1600, 1600), roll_degrees=0):
    """Return a person whose torso length is 232 pixels, with the neck at `neck` in a frame of `size`."""
    pose, angle = load_presets()[preset], np.radians(roll_degrees)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    pose = Pose((pose.points - pose.points[Joint.NECK]) @ rotation + neck, size, pose.depth)
    photo = Photo(np.zeros((*size[::-1], 3), np.uint8), size, "photo")
    return Person(photo, pose, np.ones(18, bool), np.zeros(size[::-1], np.uint8))


def find_moved_joints(person, name):
    return np.flatnonzero((apply_preset(name, person).points_3d != person.skeleton.points_3d).any(1)).tolist()


def is_fingertip_inside(pose, arm):
    fingertip = find_limb_extremities(pose, arm)[0]
    return bool(((fingertip > -1) & (fingertip < np.add(pose.size, 1))).all())


@pytest.mark.parametrize("name", load_gestures())
def test_a_gesture_moves_only_the_arms_that_make_it(name):
    one_armed = {"wave": RIGHT_ARM, "think": RIGHT_ARM, "point": LEFT_ARM, "hand-on-hip": LEFT_ARM}
    assert find_moved_joints(make_person(), name) == one_armed.get(name, RIGHT_ARM + LEFT_ARM)
    assert set(find_moved_joints(make_person("sit"), name)) <= {*RIGHT_ARM, *LEFT_ARM}


@pytest.mark.parametrize("roll_degrees", [90, 180])
def test_a_gesture_rotates_with_the_body(roll_degrees):
    upright = apply_preset("wave", make_person(neck=(800, 800))).points @ (1, 1j) - (800 + 800j)
    rotated = apply_preset("wave", make_person(neck=(800, 800), roll_degrees=roll_degrees)).points @ (1, 1j)
    assert np.allclose(rotated - (800 + 800j), upright * np.exp(1j * np.radians(roll_degrees)))


def test_a_gesture_stays_outside_the_torso_in_a_back_view():
    points = apply_preset("wave", make_person("back")).points
    assert points[Joint.R_WRIST, 0] > points[Joint.R_SHOULDER, 0] > points[Joint.NECK, 0]


def test_the_other_arm_waves_if_the_right_one_has_no_room_or_holds_a_bag():
    assert find_moved_joints(make_person(neck=(130, 600)), "wave") == LEFT_ARM
    person = make_person()
    x, y = person.skeleton.points[Joint.R_WRIST].astype(int)
    person.classes[y + 20 : y + 120, x - 40 : x + 40] = Label.BAG
    assert find_moved_joints(person, "wave") == LEFT_ARM


def test_the_elbow_is_tucked_before_the_body_moves():
    person = make_person(neck=(160, 200), size=(320, 400))
    assert find_moved_joints(person, "wave") == RIGHT_ARM
    assert is_fingertip_inside(apply_preset("wave", person), ARMS[0])


@pytest.mark.parametrize(("width", "is_scaled"), [(1600, False), (600, True)])
def test_the_body_is_shifted_before_it_is_scaled(width, is_scaled):
    person = make_person(neck=(200, 600), size=(width, 1600))
    pose = apply_preset("t-pose", person)
    assert all(is_fingertip_inside(pose, arm) for arm in ARMS)
    assert (skeleton.estimate_size_ratio(pose.points, person.skeleton.points) < 0.999) == is_scaled


@pytest.mark.parametrize("name", ["stand", "walk+wave"])
@pytest.mark.parametrize(("roll_degrees", "neck"), [(90, (900, 250)), (180, (500, 650))])
def test_a_lying_or_inverted_person_keeps_the_head_in_the_frame(name, roll_degrees, neck):
    person = make_person(neck=neck, size=(1100, 800), roll_degrees=roll_degrees)
    assert apply_preset(name, person).find_joints_inside((1100, 800))[HEAD].all()


def test_a_stance_and_a_gesture_combine_in_either_order():
    person = make_person()
    walk, combined = (apply_preset(name, person).points for name in ("walk", "walk+wave"))
    assert np.flatnonzero((walk != combined).any(1)).tolist() == RIGHT_ARM
    assert combined[Joint.R_WRIST, 1] < combined[Joint.R_ELBOW, 1] - 80
    assert np.array_equal(apply_preset("wave + walk", person).points, combined)
    assert build_preset("walk+wave").points[Joint.R_WRIST, 1] < build_preset("walk").points[Joint.R_ELBOW, 1]


def test_stand_with_a_gesture_is_the_retargeted_preset():
    person = make_person("sit")
    expected = retarget_pose(load_presets()["wave"], person.skeleton)
    assert np.array_equal(apply_preset("stand+wave", person).points, expected.points)


@pytest.mark.parametrize(("name", "kind"), [("walk+run", "stance"), ("wave+flex", "gesture")])
def test_two_presets_of_one_kind_are_refused(name, kind):
    with pytest.raises(ShaTureError, match=f"more than one {kind}"):
        apply_preset(name, make_person())


def test_a_waving_hand_does_not_cover_the_face_in_a_side_view():
    points = apply_preset("wave", make_person("side")).points
    assert points[Joint.R_WRIST, 0] > points[Joint.NOSE, 0] + 40
