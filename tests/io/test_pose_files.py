import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shature import Joint, Pose, ShaTureError
from shature.io import pose_files
from shature.io.pose_files import decode_pose, decode_poses, serialize_pose
from shature.structures.presets import load_presets

POINTS = load_presets()["wave"].points
CANVAS = {"canvas_width": 704, "canvas_height": 1024}
COCO_NAMES = ["NOSE"] + [
    f"{side}_{part}" for part in ("EYE", "EAR", "SHOULDER", "ELBOW", "WRIST", "HIP", "KNEE", "ANKLE") for side in "LR"
]
COCO = POINTS[[Joint[name] for name in COCO_NAMES]]
BODY_25 = np.vstack([POINTS[:8], POINTS[[Joint.R_HIP, Joint.L_HIP]].mean(0), POINTS[8:], np.zeros((6, 2))])
PADDED = np.vstack([POINTS, np.zeros((7, 2))])


def make_rows(points):
    return np.column_stack([points, points.any(1)]).tolist()


def make_triples(points):
    return np.ravel(make_rows(points)).tolist()


def make_frame(*people, **fields):
    return {"people": [{"pose_keypoints_2d": make_triples(points)} for points in people], **fields}


def decode_json(document, encoding="utf-8"):
    return decode_pose(json.dumps(document).encode(encoding), "pose.json")


MMPOSE = {"keypoints": COCO.tolist(), "keypoint_scores": [0.9] * 17, "bbox": [[0, 0, 704, 1024]]}
EDITOR = {"width": 704, "height": 1024, "keypoints": POINTS.tolist()}
DIALECTS = {
    "OpenPose 1.0": {"people": [{"pose_keypoints": make_triples(POINTS)}]},
    "BODY_25": make_frame(BODY_25),
    "nested BODY_25": {"people": [{"pose_keypoints_2d": make_rows(BODY_25)}]},
    "nested rows": {"people": [{"pose_keypoints_2d": make_rows(POINTS)}]},
    "zero-padded": make_frame(PADDED),
    "COCO-17": make_frame(COCO),
    "ControlNet": {"people": [{"pose_keypoints_2d": make_triples(POINTS), "face_keypoints_2d": None}], **CANVAS},
    "ComfyUI": [make_frame(POINTS / (704, 1024), **CANVAS), make_frame(POINTS * 2)],
    "two people": make_frame(POINTS / 3, POINTS),
    "AlphaPose": [
        {"image_id": image_id, "keypoints": make_triples(COCO * scale)}
        for image_id, scale in (("0.jpg", 0.5), ("0.jpg", 1), ("1.jpg", 2))
    ],
    "Halpe-26": [{"image_id": "0.jpg", "keypoints": make_triples(np.vstack([COCO, np.full((9, 2), 99)]))}],
    "MMPose": [MMPOSE],
    "MMPose image": {"meta_info": {}, "instance_info": [MMPOSE]},
    "MMPose video": {"instance_info": [{"frame_id": 1, "instances": [MMPOSE]}]},
    "editor": EDITOR,
    "editor with two people": EDITOR | {"keypoints": np.vstack([POINTS / 2, POINTS]).tolist()},
    "editor presets": {"wave": EDITOR},
    "named pack": {"version": 1, "wave": make_frame(POINTS, **CANVAS), "larger": make_frame(POINTS * 2)},
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_joints(dialect):
    assert np.allclose(decode_json(DIALECTS[dialect]).points, POINTS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_accepted(encoding):
    assert np.allclose(decode_json(make_frame(POINTS), encoding).points, POINTS)


@pytest.mark.parametrize("layout", [BODY_25, PADDED], ids=["BODY_25", "zero-padded"])
@pytest.mark.parametrize("last_joint", [Joint.L_SHOULDER, Joint.L_HIP, Joint.L_KNEE, Joint.L_ANKLE])
def test_25_joints_are_told_apart_in_a_cropped_pose_without_a_left_ear(layout, last_joint):
    def crop_points(points):
        is_visible = (points[:, 1] < POINTS[last_joint, 1] + 20) & (points != POINTS[Joint.L_EAR]).any(1)
        return np.where(is_visible[:, None], points, 0)

    assert np.allclose(np.nan_to_num(decode_json(make_frame(crop_points(layout))).points), crop_points(POINTS))


def test_a_pack_lists_its_poses_in_order():
    poses = decode_poses(json.dumps(DIALECTS["named pack"]).encode(), "pack.json")
    assert list(poses) == ["wave", "larger"]
    assert np.allclose(poses["larger"].points, POINTS * 2)


def test_a_keypoint_with_a_low_score_is_missing():
    pose = decode_json([MMPOSE | {"keypoint_scores": [0.9] * 16 + [0.05]}])
    assert np.flatnonzero(~pose.present).tolist() == [Joint.R_ANKLE]


def test_a_clamped_joint_keeps_its_direction_and_gets_a_full_bone():
    height = round(POINTS[Joint.L_HIP, 1]) + 60
    clamped = np.minimum(POINTS, (704, height))
    pose = decode_json(make_frame(clamped, canvas_width=704, canvas_height=height))
    assert np.flatnonzero(~pose.present).tolist() == [Joint.R_ANKLE, Joint.L_ANKLE]
    assert np.abs(pose.points - POINTS)[Joint.L_KNEE].max() < 5
    assert np.allclose(decode_json(serialize_pose(Pose(clamped, (704, height)))).points, clamped, atol=0.01)


@given(st.lists(st.none() | st.tuples(st.integers(4, 999), st.integers(4, 999)), min_size=18, max_size=18).filter(any))
def test_a_serialized_pose_round_trips(joints):
    pose = Pose(joints, (640, 480), np.arange(18.0), (None, "on-hip"))
    decoded = decode_json(serialize_pose(pose))
    assert np.array_equal(decoded.points, pose.points, equal_nan=True)
    assert (decoded.size, decoded.depth.tolist(), decoded.hands) == (pose.size, pose.depth.tolist(), pose.hands)


def make_hand(*bends):
    """Return 21 keypoints in a side view, in which each joint of the four fingers bends by its entry in degrees."""
    bones = [(9, 4, 2.5, 2) * np.exp(1j * np.radians(bend) * np.arange(4)) for bend in (0, *bends)]
    points = np.r_[0, np.cumsum(bones, 1).ravel()]
    return np.column_stack([points.real, points.imag]) + 50


@pytest.mark.parametrize(
    ("bends", "expected"),
    [((5,) * 4, "open"), ((30,) * 4, "relaxed"), ((85,) * 4, "fist"), ((10, 85, 85, 85), "pointing")],
)
def test_hand_keypoints_choose_the_shape(bends, expected):
    document, hand = make_frame(POINTS), make_hand(*bends)
    document["people"][0] |= {"hand_right_keypoints_2d": make_triples(hand), "hand_left_keypoints_2d": [0] * 63}
    assert decode_json(document).hands == (expected, None)
    assert decode_json(make_frame(np.vstack([COCO, np.zeros((95, 2)), hand]))).hands == (expected, None)


def test_a_pose_saved_without_hand_shapes_keeps_the_photos_hands():
    assert decode_json(make_frame(POINTS, shature_version=1)).hands == (None, None)


KEYS = st.sampled_from(["people", "keypoints", "pose_keypoints_2d", "instances", "width", "height", "shature_version"])
JSON_VALUES = st.recursive(
    st.none() | st.floats() | st.text(max_size=2),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(KEYS, children),
    max_leaves=12,
)


@given(JSON_VALUES)
def test_any_other_json_is_refused_with_the_file_name(document):
    with pytest.raises(ShaTureError, match=r"pose\.json"):
        decode_json(document)


@pytest.mark.filterwarnings("error")
@given(st.sampled_from(list(DIALECTS.values())), JSON_VALUES, st.data())
def test_replacing_any_value_raises_no_other_error(document, replacement, data):
    node = document = json.loads(json.dumps(document))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key]) or data.draw(st.integers(0, 3)) == 3:
            break
        node = node[key]
    node[key] = replacement
    with contextlib.suppress(ShaTureError):
        assert decode_json(document).present.any()


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (make_frame(POINTS, shature_version=2), "version 2 is newer"),
        (make_frame(POINTS[:16]), r"shape \(16, 3\)"),
        ({"animals": [[1, 2, 3]], **CANVAS}, "no person's skeleton"),
        (make_frame(*[POINTS] * 4), "more than 3 people"),
        ([[]] * 1000, "1000 JSON values"),
    ],
)
def test_an_error_names_its_cause(monkeypatch, document, cause):
    monkeypatch.setattr(pose_files, "MAX_POSE_COUNT", 3)
    monkeypatch.setattr(pose_files, "MAX_VALUE_COUNT", 1000)
    with pytest.raises(ShaTureError, match=cause):
        decode_json(document)
