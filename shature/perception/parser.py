"""The human parser: small trained heads on frozen DINOv2 features and one skeleton."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch

from shature.imageops.boundary import refine_boundary
from shature.imageops.histograms import BINS, compute_histogram, quantize_colors
from shature.imageops.resampling import fit_size, resize_image, resize_labels
from shature.imageops.tensors import get_reduced_dtype, normalize_imagenet, to_tensor
from shature.io.files import PathLike
from shature.io.weights import load_weights
from shature.models.parser import BONE_MAP_COUNT, ParserHead
from shature.perception.background_gaps import find_background_gaps
from shature.perception.bone_maps import draw_bone_maps, list_bones
from shature.perception.dino import PATCH_SIZE, Dino
from shature.resources import CHECKPOINTS
from shature.structures import skeleton
from shature.structures.labels import DETAILS, LOWER, Label
from shature.structures.pose import Pose
from shature.structures.rig import Rig

PARSER_FILE = CHECKPOINTS / "parser.safetensors"
_PATCH_COUNT = 440  # DINOv2 patches for one crop, whatever its aspect ratio
_MIN_PATCH_COLUMNS, _MAX_PATCH_COLUMNS = 8, 44
_MAX_LABEL_SIDE = 768  # pixels; the head resolves no more than this

_FOREGROUND_LOG_ODDS, _BACKGROUND_LOG_ODDS = 2.2, -3.5  # between them, the boundary is refined by colour
_PRIOR_CORE_WEIGHT, _PRIOR_LOG_ODDS = 0.83, 4  # where a prior exceeds the first, the median is raised to the second
_REFINEMENT_RADIUS = 0.035  # fraction of the geometric mean of the crop's sides

_CONFIDENT_PROBABILITY = 0.8  # of a label, given that the pixel is foreground
_MIN_HISTOGRAM_PIXELS = 30  # a label with fewer confident pixels gets _UNIFORM_LIKELIHOOD for every colour
_UNIFORM_LIKELIHOOD = 0.05
_LIKELIHOOD_FLOOR, _LIKELIHOOD_EXPONENT = 0.003, 0.7
_MEDIAN_WINDOW = 7  # pixels
_MIN_PROBABILITY = 0.03  # colour never selects a label that the network rates below this

_MIN_GARMENT_FRACTION = 0.3  # of the upper clothes; a smaller patch of dress or outer layer is noise
_CLASSES_OF_DETAIL = {
    Label.DRESS: (Label.UPPER, *LOWER),
    Label.OUTER: (Label.UPPER,),
    Label.BELT: (Label.UPPER, *LOWER),
    Label.HEADWEAR: (Label.HAIR,),
}
# Indexed by the argmax of the detail logits and by the class
_DETAIL_TABLE = np.array(
    [[detail * (label in _CLASSES_OF_DETAIL.get(detail, ())) for label in Label] for detail in (Label(0), *DETAILS)],
    np.uint8,
)

Box = tuple[int, int, int, int]  # left, top, right, bottom in pixels


class Parsing(NamedTuple):
    """(h, w) uint8 maps, as in `Person`."""

    classes: np.ndarray
    details: np.ndarray


def compute_input_size(width: int, height: int) -> tuple[int, int]:
    """Return the (width, height) in pixels, of about _PATCH_COUNT patches, closest to a crop's aspect ratio."""
    column_count = round(math.sqrt(_PATCH_COUNT * width / height))
    column_count = min(max(column_count, _MIN_PATCH_COLUMNS), _MAX_PATCH_COLUMNS)
    return column_count * PATCH_SIZE, round(_PATCH_COUNT / column_count) * PATCH_SIZE


def _select_labels(probabilities: np.ndarray, foreground: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return (h, w) uint8 labels for the pixels of the `foreground` mask, from (h, w, len(Label)) `probabilities`.

    An uncertain pixel is reweighted by the colour histogram of each label's confident pixels.
    """
    scores, bins = probabilities[foreground, 1:], quantize_colors(pixels)[foreground]
    best = scores.argmax(1)
    totals = scores @ np.ones(scores.shape[1], np.float32)
    confident = scores[np.arange(len(best)), best] > _CONFIDENT_PROBABILITY * totals
    samples = (bins[confident & (best == index)] for index in range(scores.shape[1]))
    histograms = [
        compute_histogram(sample) if len(sample) > _MIN_HISTOGRAM_PIXELS else np.full(BINS, _UNIFORM_LIKELIHOOD)
        for sample in samples
    ]
    likelihoods = (np.stack(histograms, 1) + _LIKELIHOOD_FLOOR) ** _LIKELIHOOD_EXPONENT
    uncertain, initial = np.flatnonzero(~confident), best[~confident]
    best[uncertain] = (scores[uncertain] * likelihoods[bins[uncertain]]).argmax(1)
    labels = np.zeros(foreground.shape, np.uint8)
    labels[foreground] = best + 1
    # The median filter keeps thin shadows and edges from taking the label of another garment of their colour.
    median = cv2.medianBlur(labels, _MEDIAN_WINDOW)[foreground][uncertain].astype(int) - 1
    best[uncertain] = np.where((median >= 0) & (scores[uncertain, median] > _MIN_PROBABILITY), median, initial)
    labels[foreground] = best + 1
    return labels


def _select_details(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return (h, w) uint8 `DETAILS` or 0 for (h, w) `labels`, from (rows, columns, 5) `logits`."""
    details = _DETAIL_TABLE[resize_labels(logits.argmax(2).astype(np.uint8), labels.shape[::-1]), labels]
    top = details[labels == Label.UPPER]
    for garment in (Label.DRESS, Label.OUTER):
        if np.count_nonzero(top == garment) < _MIN_GARMENT_FRACTION * top.size:
            details[details == garment] = 0
    return details


class Parser:
    def __init__(self, device: torch.device, path: PathLike = PARSER_FILE) -> None:
        weights, header = load_weights(path, "parser")
        self._head = ParserHead(**header.config)
        self._head.load_state_dict(weights)
        self._head.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._dtype = device, get_reduced_dtype(device) or torch.float32
        self._backbone = Dino().to(device, self._dtype)

    def __call__(
        self, pixels: np.ndarray, box: Box, pose: Pose | None = None, foreground_prior: np.ndarray | None = None
    ) -> Parsing:
        """Label the person with the complete skeleton `pose`, or else whoever fills `box`. All else is background.

        `foreground_prior`, (h, w) weights in 0..1, raises the foreground's odds until they are high where it is 1.
        """
        left, top, right, bottom = box
        size, crop = (right - left, bottom - top), pixels[top:bottom, left:right]
        probabilities, detail_logits = self._predict_upright(crop, pose and pose.transform(1, -np.array([left, top])))
        probabilities = cv2.resize(probabilities, fit_size(size, _MAX_LABEL_SIDE), interpolation=cv2.INTER_LINEAR)
        # The silhouette is decided first, so that uncertainty between two garments never yields background.
        log_odds = np.log((1.0001 - probabilities[..., 0]) / (probabilities[..., 0] + 1e-4))
        if foreground_prior is not None:
            weights = cv2.resize(foreground_prior[top:bottom, left:right], log_odds.shape[::-1])
            if (core := weights > _PRIOR_CORE_WEIGHT).any():
                log_odds += weights * max(0, _PRIOR_LOG_ODDS - np.median(log_odds[core]))
        crop = resize_image(crop, log_odds.shape[::-1])
        radius = _REFINEMENT_RADIUS * math.sqrt(log_odds.size)
        foreground = refine_boundary(
            crop, log_odds, log_odds > _FOREGROUND_LOG_ODDS, log_odds < _BACKGROUND_LOG_ODDS, radius
        )
        crop_labels = _select_labels(probabilities, foreground, crop)
        crop_labels[find_background_gaps(crop, crop_labels)] = Label.BACKGROUND
        details = _select_details(detail_logits, crop_labels)
        padding = (top, len(pixels) - bottom), (left, pixels.shape[1] - right)
        return Parsing(*(np.pad(resize_labels(each, size), padding) for each in (crop_labels, details)))

    def _predict_upright(self, crop: np.ndarray, pose: Pose | None) -> list[np.ndarray]:
        """Return the maps of `_predict`. A lying or inverted person is rotated by quarter turns for the network."""
        down = (0, 1) if pose is None else skeleton.get_spine_direction(pose)
        turn_count = -round(math.atan2(*down) / (math.pi / 2)) % 4  # counterclockwise
        for _ in range(turn_count):
            pose = pose and replace(pose, points=pose.points[:, ::-1] * (1, -1) + (0, crop.shape[1] - 1))
            crop = np.ascontiguousarray(np.rot90(crop))
        return [np.rot90(each, -turn_count) for each in self._predict(crop, pose)]

    @torch.inference_mode()
    def _predict(self, crop: np.ndarray, pose: Pose | None) -> list[np.ndarray]:
        """Return (h, w, CLASS_COUNT) probabilities and (h, w, 5) detail logits, at half of the network's input size."""
        size = compute_input_size(crop.shape[1], crop.shape[0])
        image = to_tensor(resize_image(crop, size))[None].to(self._device)
        features = self._backbone(normalize_imagenet(image).to(self._dtype)).float()
        logits = self._head(image, features)
        details = logits[:, :1]  # without a `SceneHead`, the argmax is always "no detail"
        if self._head.scene_head is not None:
            bone_maps = torch.zeros(1, BONE_MAP_COUNT, 2 * features.shape[2], 2 * features.shape[3])
            if pose is not None:
                rig, scale = Rig.from_pose(pose), np.divide(size, crop.shape[1::-1])
                bones = torch.from_numpy((list_bones(rig) + 0.5) * scale - 0.5)[None]
                bone_maps = draw_bone_maps(bones, torch.tensor([rig.torso_length * scale.mean()]), size).float()
            logits, details = self._head.scene_head(logits, features, bone_maps.to(self._device))
        return [each[0].permute(1, 2, 0).cpu().numpy() for each in (logits.softmax(1), details)]
