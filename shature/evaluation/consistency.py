"""Metrics that need no paired photo: each result is analysed again, and compared with the request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import cv2
import numpy as np
from tqdm import tqdm

from shature.errors import NoPersonError
from shature.imageops import geometry
from shature.imageops.ssim import compute_ssim
from shature.io.images import load_photo
from shature.pipeline import Pipeline, Result
from shature.structures import skeleton
from shature.structures.labels import ATTRIBUTES, BODY, select_labels
from shature.structures.person import Person
from shature.structures.pose import LIMB_BONES, Pose
from shature.structures.presets import load_presets

_MIN_LIMB_ROTATION, _MAX_LIMB_ERROR = 25, 15  # degrees
_MIN_COLOR_CHANGE, _MAX_COLOR_ERROR = 20, 12  # CIE76 ΔE
_MIN_INPUT_GARMENT_AREA, _MIN_RESULT_GARMENT_AREA = 0.15, 0.01  # squared torso lengths
_SHIFT = 8  # pixels

type Observations = Iterator[tuple[str, float]]  # a metric's name, and one sample of it


def measure_consistency(pipeline: Pipeline, people: Sequence[Person]) -> dict[str, dict[str, float]]:
    """Return each metric's `mean` and sample `count`. docs/evaluation.md defines them."""
    samples, presets = defaultdict(list), list(load_presets())
    for index, person in enumerate(tqdm(people, "Checking", disable=None)):
        other, preset_result = people[index - 1], pipeline.transfer(person, presets[index % len(presets)])
        observations = chain(
            _check_limbs(pipeline, person, preset_result, "limbs_reached_preset"),
            _check_limbs(pipeline, person, pipeline.transfer(person, other), "limbs_reached_photo"),
            _check_round_trip(pipeline, person, preset_result),
            _check_shift(pipeline, person),
            _check_swap(pipeline, person, other, ("upper", "pants")[index % 2]),
        )
        for name, value in observations:
            samples[name].append(value)
    return {name: {"mean": round(float(np.mean(values)), 3), "count": len(values)} for name, values in samples.items()}


def _compute_bone_angle(first: Pose, second: Pose, bone: tuple[int, int]) -> float:
    """Return the angle between a bone's directions in two poses, in degrees."""
    u, v = (geometry.normalize_vector(pose.points[bone[1]] - pose.points[bone[0]]) for pose in (first, second))
    return float(np.degrees(np.arccos(np.clip(u @ v, -1, 1))))


def _check_limbs(pipeline: Pipeline, person: Person, result: Result, name: str) -> Observations:
    """Yield whether each limb that had to rotate is detected at its target angle. None is if nobody is detected."""
    try:
        detected = pipeline.analyser.find_people(load_photo(result.image))[0].skeleton
    except NoPersonError:
        detected = None
    for bone in LIMB_BONES:
        in_frame = result.pose.find_joints_inside(result.image.size)[list(bone)].all()
        if in_frame and _compute_bone_angle(person.skeleton, result.pose, bone) > _MIN_LIMB_ROTATION:
            yield name, detected is not None and _compute_bone_angle(detected, result.pose, bone) < _MAX_LIMB_ERROR


def _compute_body_ssim(image: np.ndarray, person: Person) -> float:
    return compute_ssim(image, person.photo.pixels, mask=select_labels(person.classes, BODY))


def _check_round_trip(pipeline: Pipeline, person: Person, result: Result) -> Observations:
    """Yield the SSIM of `result`, taken as a new photo and returned to the original pose; 0 if it shows nobody."""
    try:
        reposed = pipeline.analyser(load_photo(result.image), pose=result.pose)
    except NoPersonError:
        yield "ssim_same_pose", 0.0
    else:
        restored = pipeline.transfer(reposed, person.skeleton, retarget=False)
        yield "ssim_same_pose", _compute_body_ssim(np.asarray(restored.image), person)


def _check_shift(pipeline: Pipeline, person: Person) -> Observations:
    """Yield the SSIM of the same pose drawn _SHIFT pixels to the right, after shifting the image back."""
    pose = person.skeleton.transform(1, np.array([_SHIFT, 0]), person.photo.frame)
    image = np.asarray(pipeline.transfer(person, pose, retarget=False).image)
    yield "ssim_same_pose_redrawn", _compute_body_ssim(np.roll(image, -_SHIFT, 1), person)


def _compute_garment_color(person: Person, attribute: str, min_area: float) -> np.ndarray:
    """Return a garment's (3,) median CIELAB colour; NaN if it covers at most `min_area` squared torso lengths."""
    mask = select_labels(person.classes, ATTRIBUTES[attribute])
    if mask.sum() <= min_area * skeleton.estimate_torso_length(person.skeleton) ** 2:
        return np.full(3, np.nan)
    return np.median(cv2.cvtColor(person.photo.pixels[mask][None].astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0], 0)


def _check_swap(pipeline: Pipeline, person: Person, reference: Person, swapped: str) -> Observations:
    """Yield whether the garment `swapped` takes the reference's colour while the other garment keeps its own.

    Nothing is yielded unless all three garments are visible and the swapped ones differ in colour.
    """
    kept = "pants" if swapped == "upper" else "upper"
    expected = {
        attribute: _compute_garment_color(source, attribute, _MIN_INPUT_GARMENT_AREA)
        for attribute, source in ((swapped, reference), (kept, person))
    }
    change = geometry.get_length(expected[swapped] - _compute_garment_color(person, swapped, _MIN_INPUT_GARMENT_AREA))
    if np.isnan(expected[kept]).any() or not change > _MIN_COLOR_CHANGE:
        return
    image = pipeline.transfer(person, **{swapped: reference}).image  # type: ignore[arg-type]
    result = pipeline.analyser(load_photo(image), pose=person.skeleton)
    errors = (
        geometry.get_length(_compute_garment_color(result, attribute, _MIN_RESULT_GARMENT_AREA) - color)
        for attribute, color in expected.items()
    )
    yield "swaps_right", all(error < _MAX_COLOR_ERROR for error in errors)
