"""Pose files: the JSON of OpenPose, ControlNet, ComfyUI, AlphaPose, MMPose and the web editors."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shature.errors import ShaTureError
from shature.io.files import PathLike, atomic_write, read_bytes
from shature.io.keypoints import classify_hand, convert_keypoints, parse_keypoints, unclamp_pose
from shature.structures.pose import JOINT_COUNT, Pose

FORMAT_VERSION = 1
MAX_BYTES = 20_000_000
MAX_VALUE_COUNT = 2_000_000  # JSON values; each takes up to 100 bytes once parsed
MAX_POSE_COUNT = 2000  # people in the first frame, or in all entries of a pack

_MAX_CANVAS_SIDE = 100_000  # pixels
_MIN_DETECTOR_CONFIDENCE = 0.3  # AlphaPose and MMPose report every joint, whereas OpenPose zeroes the missing ones
_PEOPLE_KEYS = ("people", "instance_info", "instances")  # OpenPose; MMPose for an image, and for a video frame


def read_pose(path: PathLike, name: str | None = None) -> Pose:
    """Return the largest person of a file's first frame or first named pose. Errors use `name`, or else the path."""
    return decode_pose(read_bytes(path, MAX_BYTES, name), name or str(path))


def decode_pose(content: bytes, name: str) -> Pose:
    """Return the first pose of `decode_poses`."""
    return next(iter(decode_poses(content, name).values()))


def decode_poses(content: bytes, name: str) -> dict[str, Pose]:
    """Return the poses of a named pack in file order, or `{name: pose}` for any other pose file. Never empty."""
    if len(content) > MAX_BYTES or sum(map(content.count, (b",", b"[", b"{"))) > MAX_VALUE_COUNT:
        raise ShaTureError(
            f"{name} exceeds {MAX_BYTES // 10**6} MB or {MAX_VALUE_COUNT} JSON values: export a single frame."
        )
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ShaTureError(f"{name} is not valid JSON ({error}): export the pose again.") from error
    try:
        poses = _parse_document(document, name)
    except (AttributeError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ShaTureError(f"{name} is not OpenPose JSON: export the pose in that format.") from error
    except (ValueError, ShaTureError) as error:
        cause = str(error).partition(":")[0]
        raise ShaTureError(f"{name} is not a usable skeleton ({cause}): export it again.") from error
    if not poses:
        raise ShaTureError(f"{name} holds no person's skeleton: export a pose that has one.")
    return poses


def _parse_document(document: Any, name: str) -> dict[str, Pose]:
    """Return the largest person of each entry of a pack, or of the document itself under `name`."""
    if isinstance(document, dict) and not _is_frame(document):
        entries = {key: value for key, value in document.items() if isinstance(value, dict | list)}
    else:
        entries = {name: document}
    poses: dict[str, Pose] = {}
    pose_count = 0
    for key, entry in entries.items():
        people = []
        for pose in _parse_frame(_get_first_frame(entry)):
            if (pose_count := pose_count + 1) > MAX_POSE_COUNT:
                raise ValueError(f"it has more than {MAX_POSE_COUNT} people")
            if pose.present.any():
                people.append(pose)
        if people:
            poses[key] = max(people, key=lambda pose: np.hypot(*np.ptp(pose.points[pose.present], axis=0)))
    return poses


def _is_frame(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in ("keypoints", "shature_version", *_PEOPLE_KEYS))


def _get_first_frame(entry: Any) -> dict[str, Any]:
    """Unwrap a list of frames, or group a list of detections (AlphaPose, MMPose) by the first one's image."""
    if not isinstance(entry, list):
        return entry
    if not entry or not isinstance(first := entry[0], dict):
        return {}
    if "keypoints" in first and not {"width", "canvas_width"} & first.keys():
        return {"people": [person for person in entry if person.get("image_id") == first.get("image_id")]}
    return first


def _parse_canvas_size(frame: dict[str, Any]) -> tuple[int, int] | None:
    width, height = (frame.get(f"canvas_{side}") or frame.get(side) for side in ("width", "height"))
    size = (round(float(width)), round(float(height))) if width and height else None
    if size and not all(0 < side <= _MAX_CANVAS_SIDE for side in size):
        raise ValueError(f"its canvas is not between 1 and {_MAX_CANVAS_SIDE} pixels a side")
    return size


def _parse_frame(frame: dict[str, Any]) -> Iterator[Pose]:
    """Yield every person of `frame`."""
    if (version := frame.get("shature_version", 1)) > FORMAT_VERSION:
        raise ValueError(f"its format version {version} is newer than this ShaTure")
    size = _parse_canvas_size(frame)
    people = [frame] if "keypoints" in frame else next(filter(None, map(frame.get, _PEOPLE_KEYS)), [])
    if people and "instances" in people[0]:  # MMPose's video frames under `instance_info`
        people = people[0]["instances"]
    for person in people:
        for pose in _parse_person(person, size):
            yield pose if "shature_version" in frame else unclamp_pose(pose)


def _parse_person(person: dict[str, Any], size: tuple[int, int] | None) -> Iterator[Pose]:
    """Yield one pose, or several for fkunn1326's editor, which concatenates the [x, y] rows of its people."""
    if values := person.get("pose_keypoints_2d") or person.get("pose_keypoints"):
        pose = convert_keypoints(parse_keypoints(values), size, 0)
        right, left = (classify_hand(person.get(f"hand_{side}_keypoints_2d")) for side in ("right", "left"))
        hands = person.get("hand_shapes", (right or pose.hands[0], left or pose.hands[1]))
        yield replace(pose, depth=person.get("pose_depth"), hands=hands)
    elif values := person.get("keypoints"):
        is_concatenated = isinstance(values[0], list) and len(values[0]) == 2 and len(values) % JOINT_COUNT == 0
        step = JOINT_COUNT if is_concatenated else len(values)
        for start in range(0, len(values), step):
            rows = parse_keypoints(values[start : start + step], person.get("keypoint_scores"))
            yield convert_keypoints(rows, size, _MIN_DETECTOR_CONFIDENCE)


def serialize_pose(pose: Pose) -> dict[str, Any]:
    """Return ControlNet's JSON form, in pixels. Other readers ignore `pose_depth`, `hand_shapes` and the version."""
    rows = np.column_stack([np.nan_to_num(pose.points).round(2), pose.present])
    person = {"pose_keypoints_2d": rows.ravel().tolist()}
    if pose.depth is not None:
        person["pose_depth"] = pose.depth.round(2).tolist()
    if any(pose.hands):
        person["hand_shapes"] = [shape and shape.value for shape in pose.hands]
    canvas = {"canvas_width": pose.size[0], "canvas_height": pose.size[1]} if pose.size else {}
    return {"shature_version": FORMAT_VERSION, **canvas, "people": [person]}


def write_pose(pose: Pose, path: PathLike) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(serialize_pose(pose)) + "\n")
