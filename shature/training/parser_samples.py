"""The parser's training data: labeled Clothing Co-Parsing (CCP) photos, and augmented crops of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from shature.data import ccp
from shature.data.prepared import PreparedData
from shature.data.splits import held_out
from shature.errors import ShaTureError
from shature.imageops import geometry
from shature.imageops.resampling import resize_image, resize_labels
from shature.io.images import load_photo
from shature.perception.framing import compute_person_box
from shature.perception.people import PoseFinder
from shature.structures.labels import LOWER, Label, select_labels
from shature.structures.pose import J, Pose

CANVAS_SIZE = 352, 512  # pixels; `parser_batches` stores photos at no more than this size
_MAX_PHOTOS_PER_DATASET = 50
_FULL_BODY_SIZE, _PARTIAL_BODY_SIZE = (210, 406), (252, 336)  # width and height: multiples of DINOv2's patch size
_MIN_GARMENT_AREA = 0.4  # squared torso lengths, for a crop of the garment alone
_PLAIN_BACKGROUND_PROBABILITY = {"full": 0.2, "half": 0.55, "head": 0.55, "legs": 0.55}


@dataclass(frozen=True, eq=False)
class ParserSample:
    pixels: np.ndarray  # (H, W, 3) uint8 RGB
    labels: np.ndarray  # (H, W) of `Label`, or `ccp.IGNORE` for foreground of no known class
    details: np.ndarray  # (H, W) of `DETAILS`, 0 or `ccp.IGNORE`
    pose: Pose  # complete
    ccp_ids: np.ndarray | None = None  # (H, W); None if the labels are a parser's

    @staticmethod
    def from_ccp(pixels: np.ndarray, ccp_ids: np.ndarray, pose: Pose) -> ParserSample:
        return ParserSample(pixels, ccp.to_labels(ccp_ids, pose), ccp.to_details(ccp_ids), pose, ccp_ids)

    @property
    def person_box(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, in pixels."""
        return compute_person_box(self.pose, self.labels.shape[::-1])

    def fit_to_canvas(self) -> ParserSample:
        """Return the sample, reduced if it is larger than CANVAS_SIZE. `ccp_ids` is left as it is."""
        frame = np.array(self.labels.shape[::-1])
        scale = min(1.0, *(CANVAS_SIZE / frame))
        size = int(frame[0] * scale), int(frame[1] * scale)
        labels, details = resize_labels(self.labels, size), resize_labels(self.details, size)
        return ParserSample(resize_image(self.pixels, size), labels, details, self.pose.transform(scale), self.ccp_ids)


def read_parser_samples(ccp_directory: Path, *, test: bool) -> list[ParserSample]:
    """Return the held-out or the training photos in which a person is detected."""
    paths = [pair for pair in ccp.list_labelled_photos(ccp_directory) if held_out(pair[0].name) == test]
    find_people, samples = PoseFinder(), []
    for photo_path, label_path in tqdm(paths, "Reading"):
        photo = load_photo(photo_path)
        if people := find_people.detect(photo):
            samples.append(ParserSample.from_ccp(photo.pixels, ccp.read_ids(label_path), people[0].skeleton))
    if not samples:
        raise ShaTureError(
            f"{ccp_directory} has no {'held-out' if test else 'training'} photo of a person: "
            "give a complete clone of the Clothing Co-Parsing repository."
        )
    return samples


def read_prepared_samples(datasets: Sequence[PreparedData]) -> list[ParserSample]:
    """Return evenly spaced training photos of each data set with their stored labels."""
    samples = []
    for data in datasets:
        names = data.train.photos
        for index in np.linspace(0, len(names) - 1, min(len(names), _MAX_PHOTOS_PER_DATASET)).round():
            person = data.load_person(names[int(index)])
            details = np.full_like(person.classes, ccp.IGNORE)
            samples.append(ParserSample(person.photo.pixels, person.classes, details, person.skeleton))
    return samples


def sample_crop(sample: ParserSample, framing: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the (h, w, 3) uint8 pixels and (h, w) labels of a randomly rotated, mirrored and recolored crop.

    CCP has only full-body street photos. `framing` simulates others: "full", "half", "head", "legs" or "garment".
    """
    pixels, labels, neck = sample.pixels, sample.labels, sample.pose.points[J.NECK]
    torso_length = geometry.get_length(sample.pose.pelvis - neck)
    left, top, right, bottom = sample.person_box
    center_x, foreground = (left + right) / 2, labels != Label.BACKGROUND
    if framing == "half":
        top, bottom = neck[1] - torso_length * rng.uniform(0.55, 0.95), neck[1] + torso_length * rng.uniform(1.0, 2.0)
    elif framing == "head":
        top, bottom = neck[1] - torso_length * rng.uniform(0.6, 0.95), neck[1] + torso_length * rng.uniform(0.15, 0.8)
        center_x = neck[0]
    elif framing == "legs":
        top = neck[1] + torso_length * rng.uniform(0.3, 0.8)
    elif framing == "garment":
        garment = select_labels(labels, LOWER if rng.random() < 0.5 else (Label.UPPER,))
        if garment.sum() > _MIN_GARMENT_AREA * torso_length**2:
            foreground, labels = garment, labels * garment
            x, y, width, height = cv2.boundingRect(garment.view(np.uint8))
            half_height = max(height, 1.35 * width) * 0.58
            center_x, top, bottom = x + width / 2, y + height / 2 - half_height, y + height / 2 + half_height
    if framing == "garment" or rng.random() < _PLAIN_BACKGROUND_PROBABILITY[framing]:
        pixels = _replace_background(pixels, foreground, rng)

    size = _FULL_BODY_SIZE if framing == "full" else _PARTIAL_BODY_SIZE
    angle = rng.normal(0, 0.04)
    y_axis = np.array([np.sin(angle), np.cos(angle)]) * (bottom - top) / size[1]
    x_axis = geometry.get_perpendicular(y_axis) * rng.choice([-1, 1]) * rng.uniform(0.9, 1.08)
    center = np.array([center_x + torso_length * rng.normal(0, 0.06), (top + bottom) / 2])
    to_photo = geometry.make_affine(center - x_axis * size[0] / 2 - y_axis * size[1] / 2, x_axis, y_axis)
    antialiased = cv2.GaussianBlur(pixels, (0, 0), 0.3 * geometry.get_length(y_axis))
    pixels = geometry.warp_affine(antialiased, to_photo, size, border_value=None)
    gamma = rng.uniform(0.7, 1.15) * rng.uniform(0.95, 1.05, 3)
    pixels = (255 * (pixels / 255) ** gamma).astype(np.uint8)
    return pixels, geometry.warp_affine(labels, to_photo, size, nearest=True, border_value=None)


def _replace_background(pixels: np.ndarray, foreground: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `pixels` composited on a uniform color, which is usually near white."""
    color = np.clip(rng.uniform(215, 265) if rng.random() < 0.7 else rng.uniform(30, 255, 3), 0, 255)
    alpha = cv2.GaussianBlur(foreground.astype(np.float32), (0, 0), 0.8)[..., None]
    return (pixels * alpha + color * (1 - alpha)).astype(np.uint8)
