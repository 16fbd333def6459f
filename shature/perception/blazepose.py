"""Google's BlazePose, run with LiteRT and read as OpenPose-18."""

import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from shature.imageops import geometry
from shature.io.downloads import download_blazepose
from shature.structures.pose import MIRRORED_JOINTS, J, Pose

_DETECTOR_SIZE, _CROP_SIZE = 224, 256  # input sides of the detector and the landmark network, in pixels
_LANDMARK_OF_JOINT = [0, 0, 12, 14, 16, 11, 13, 15, 24, 26, 28, 23, 25, 27, 5, 2, 8, 7]  # the neck is computed
_MAX_PEOPLE = 6
_DEPTH_SLOPE = 0.19  # BlazePose tilts upright people toward the camera by this slope
_MIN_DETECTOR_SCORE, _NMS_IOU = 0.4, 0.3
_MIN_PRESENCE, _MIN_HEATMAP_PEAK = 0.5, 0.5  # probabilities
_MIN_WINDOW_SIDE = 96  # pixels
_WINDOWS_PER_SIDE_LENGTH, _MAX_WINDOWS_PER_AXIS = 1.7, 9
_SMALL_EXTENT = 1 / 8  # fraction of the photo's longer side
_MIN_AGREEING_FRACTION = 0.7  # of the joints of two detections that are averaged
_WEAK_QUALITY_RATIO = 0.8  # to the quality of a better detection
# In multiples of `Detection.extent`:
_CROP_SIDE = 2.5
_MAX_JOINT_DISAGREEMENT = 0.12
_DUPLICATE_DISTANCE, _WEAK_DUPLICATE_DISTANCE = 0.15, 0.5


@dataclass(frozen=True, eq=False)
class Detection:
    """One person. BlazePose predicts every joint, also occluded ones."""

    guess: Pose  # all 18 joints with depth, in pixels
    visibility: np.ndarray  # (18,) in 0..1
    presence: float  # probability that there is a person
    region: np.ndarray  # (2, 2): the hip centre and a point above the head

    @property
    def extent(self) -> float:
        """The distance between the two points of `region`, in pixels."""
        return geometry.get_length(self.region[1] - self.region[0])

    @property
    def quality(self) -> float:
        """`presence` times the mean visibility of the nose, shoulders and hips, in 0..1."""
        return self.presence * float(self.visibility[[J.NOSE, J.R_SHOULDER, J.L_SHOULDER, J.R_HIP, J.L_HIP]].mean())

    def average_with(self, other: Detection) -> Detection:
        """Return the mean with another detection of this person. Joints on which they disagree are not moved."""
        points, other_points = self.guess.points_3d, other.guess.points_3d
        agrees = np.hypot(*(points - other_points)[:, :2].T) < _MAX_JOINT_DISAGREEMENT * self.extent
        if agrees.mean() < _MIN_AGREEING_FRACTION:
            return self
        mean = np.where(agrees[:, None], (points + other_points) / 2, points)
        mean[J.NECK] = (mean[J.R_SHOULDER] + mean[J.L_SHOULDER]) / 2
        return replace(self, guess=Pose(mean[:, :2], self.guess.size, mean[:, 2]))

    def is_duplicate_of(self, better: Detection) -> bool:
        """Return whether this is the same person as `better`. A weak detection may lie farther from it."""
        hip_distance = geometry.get_length(self.region[0] - better.region[0])
        nose_distance = geometry.get_length(self.guess.points[J.NOSE] - better.guess.points[J.NOSE])
        is_weak = self.quality < _WEAK_QUALITY_RATIO * better.quality
        max_distance = better.extent * (_WEAK_DUPLICATE_DISTANCE if is_weak else _DUPLICATE_DISTANCE)
        return min(hip_distance, nose_distance) < max_distance


class _LiteRtModel:
    def __init__(self, path: Path) -> None:
        self._interpreter = Interpreter(str(path), num_threads=min(4, os.cpu_count() or 1))
        # LiteRT announces its CPU delegate on the C-level stderr, where it would precede our one-line errors.
        stderr = os.dup(2)
        try:
            with Path(os.devnull).open("w") as null_device:
                os.dup2(null_device.fileno(), 2)
                self._interpreter.allocate_tensors()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]
        self._lock = threading.Lock()

    def __call__(self, image: np.ndarray) -> list[np.ndarray]:
        with self._lock:
            self._interpreter.set_tensor(self._input, image[None].astype(np.float32))
            self._interpreter.invoke()
            return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits, -60, 60)))


def _make_anchors() -> np.ndarray:
    """Return the (2254, 2) anchor centres, in pixels of the detector's input."""
    centers = []
    for grid_side, anchor_count in ((28, 2), (14, 2), (7, 6)):
        y, x = np.mgrid[:grid_side, :grid_side]
        centers.append(
            np.repeat(np.stack([x, y], -1).reshape(-1, 2) + 0.5, anchor_count, 0) * _DETECTOR_SIZE / grid_side
        )
    return np.concatenate(centers)


class BlazePose:
    def __init__(self) -> None:
        self._detector, self._landmarks = map(_LiteRtModel, download_blazepose())
        self._anchors = _make_anchors()

    def detect(self, pixels: np.ndarray) -> list[Detection]:
        """Return every person in an (h, w, 3) uint8 image, largest first."""
        height, width = pixels.shape[:2]
        longer_side = max(height, width)
        people = self.detect_in_regions(
            pixels, self._propose_regions(pixels, np.array([width, height]) / 2, longer_side)
        )
        # The detector's input is too coarse for a small person: retry in overlapping windows.
        for side in (min(longer_side // divisor, height, width) for divisor in (2, 4)):
            if not people and side >= _MIN_WINDOW_SIDE:
                columns, rows = (
                    np.linspace(
                        side / 2, n - side / 2, min(_MAX_WINDOWS_PER_AXIS, round(_WINDOWS_PER_SIDE_LENGTH * n / side))
                    )
                    for n in (width, height)
                )
                windows = (self._propose_regions(pixels, np.array([x, y]), side) for x in columns for y in rows)
                people = self.detect_in_regions(pixels, [region for regions in windows for region in regions])
        if people and people[0].extent < _SMALL_EXTENT * longer_side:  # imprecise at this size: zoom in
            zoomed = (self._propose_regions(pixels, each.region.mean(0), _CROP_SIDE * each.extent) for each in people)
            people = self.detect_in_regions(pixels, [region for regions in zoomed for region in regions]) or people
        return people

    def _propose_regions(self, pixels: np.ndarray, center: np.ndarray, side: float) -> list[np.ndarray]:
        """Return a `Detection.region` for each person in the square window of `side` pixels around `center`."""
        to_photo = geometry.make_scaling(side / _DETECTOR_SIZE, center - side / 2)
        raw, logits = self._detector(geometry.warp_affine(pixels, to_photo, (_DETECTOR_SIZE,) * 2) / 127.5 - 1)
        corners = raw[:, :2] + self._anchors - raw[:, 2:4] / 2
        boxes = np.hstack([corners, raw[:, 2:4]])
        indices = cv2.dnn.NMSBoxes(boxes, _sigmoid(logits[:, 0]), _MIN_DETECTOR_SCORE, _NMS_IOU)[:_MAX_PEOPLE]
        return [geometry.transform_points(to_photo, raw[i, 4:8].reshape(2, 2) + self._anchors[i]) for i in indices]

    def detect_in_regions(self, pixels: np.ndarray, regions: list[np.ndarray]) -> list[Detection]:
        """Return the people in `regions` without duplicates, largest first."""
        people: list[Detection] = []
        candidates = filter(None, (self._detect_in_region(pixels, region) for region in regions[: 2 * _MAX_PEOPLE]))
        for candidate in sorted(candidates, key=lambda each: -each.quality):
            if not any(candidate.is_duplicate_of(other) for other in people):
                people.append(candidate)
        return sorted(people, key=lambda person: -person.extent)

    def _detect_in_region(self, pixels: np.ndarray, region: np.ndarray) -> Detection | None:
        """Return the person in `region`, averaged with a mirrored prediction, or None if there is none."""
        first = self._predict_landmarks(pixels, region)
        if first.presence < _MIN_PRESENCE:
            return None
        second = self._predict_landmarks(
            pixels, first.region
        )  # the network's own region is more exact than the detector's
        if second.presence < _MIN_PRESENCE:
            return first
        return second.average_with(self._predict_landmarks(pixels, second.region, mirrored=True))

    def _predict_landmarks(self, pixels: np.ndarray, region: np.ndarray, *, mirrored: bool = False) -> Detection:
        down = (region[0] - region[1]) * _CROP_SIDE / _CROP_SIZE
        right = geometry.get_perpendicular(down) * (-1 if mirrored else 1)
        landmarks = np.take(_LANDMARK_OF_JOINT, MIRRORED_JOINTS) if mirrored else _LANDMARK_OF_JOINT
        to_photo = geometry.make_affine(region[0] - (down + right) * _CROP_SIZE / 2, right, down)
        crop = geometry.warp_affine(pixels, to_photo, (_CROP_SIZE,) * 2, border_value=None)
        raw, presence, _, heatmaps, world = self._landmarks(crop / 255)
        raw, world = raw.reshape(39, 5), world.reshape(39, 3)[landmarks]
        points = geometry.transform_points(to_photo, _refine_points(raw[landmarks, :2], heatmaps[..., landmarks]))
        visibility = _sigmoid(raw[landmarks, 3])
        for values in (points, world, visibility):
            values[J.NECK] = (values[J.R_SHOULDER] + values[J.L_SHOULDER]) / 2
        extent_in_pixels, extent_in_meters = (
            geometry.get_length((each - each.mean(0)).ravel()) for each in (points, world[:, :2])
        )
        pixels_per_meter = extent_in_pixels / max(extent_in_meters, 1e-6)
        depth = (world[:, 2] - world[J.NECK, 2]) * pixels_per_meter
        depth -= _DEPTH_SLOPE * (points - points[J.NECK]) @ geometry.normalize_vector(down)
        pose = Pose(points, (pixels.shape[1], pixels.shape[0]), depth)
        return Detection(pose, visibility, float(presence[0]), geometry.transform_points(to_photo, raw[33:35, :2]))


def _refine_points(points: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Return (18, 2) `points` moved to the centroid of the 7×7 heatmap cells around each, where those are confident."""
    cell_size = _CROP_SIZE / logits.shape[0]
    refined = points.copy()
    for joint, (x, y) in enumerate(np.floor(points / cell_size).astype(int)):
        if 0 <= x < logits.shape[1] and 0 <= y < logits.shape[0]:
            left, top = max(0, x - 3), max(0, y - 3)
            weights = _sigmoid(logits[top : y + 4, left : x + 4, joint])
            if weights.max() >= _MIN_HEATMAP_PEAK:
                xs, ys = geometry.make_grid((weights.shape[1], weights.shape[0]))
                refined[joint] = (
                    np.array([(weights * (xs + left)).sum(), (weights * (ys + top)).sum()]) / weights.sum() * cell_size
                )
    return refined
