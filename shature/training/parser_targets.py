"""The maps from which `parser_batches` composes images, and synthetic headscarves."""

from dataclasses import replace

import cv2
import numpy as np

from shature.data import ccp
from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask, fill_convex_hull, find_nearest_indices
from shature.imageops.resampling import resize_image, resize_labels
from shature.structures import skeleton
from shature.structures.labels import Label, select_labels
from shature.structures.pose import J
from shature.structures.rig import LEG_LIMBS, LIMBS, BodyPart, Rig
from shature.training.parser_samples import ParserSample
from shature.warping.extraction.matting import estimate_foreground
from shature.warping.extraction.segmentation import segment_parts

# A *segment* moves rigidly in `parser_batches`: 0 is the trunk, then come the upper and lower half of each of LIMBS.
SEGMENT_COUNT = 1 + 2 * len(LIMBS)
_SEGMENT_OF_PART = np.array([0, 0, 0, 0, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8, 8], np.uint8)
_PART_RESOLUTION = 96  # pixels per torso length at which parts are assigned
_SEGMENT_MARGIN = 0.03  # torso lengths


def compute_targets(sample: ParserSample) -> np.ndarray:
    """Return (H, W, 10) uint8: the photo's RGB, the foreground's RGB, matte, label, detail and segment.

    The labels continue beyond the silhouette. The segment is 255 farther than _SEGMENT_MARGIN from it.
    """
    torso_length, size = skeleton.estimate_torso_length(sample.pose), sample.labels.shape[::-1]
    color, matte = estimate_foreground(sample.pixels, sample.labels, torso_length)
    nearest = find_nearest_indices(sample.labels > 0)
    labels, details = sample.labels.ravel()[nearest], sample.details.ravel()[nearest]

    scale = min(1.0, _PART_RESOLUTION / torso_length)
    small = resize_labels(sample.labels, (round(size[0] * scale), round(size[1] * scale)))
    small = np.where(small == ccp.IGNORE, small.ravel()[find_nearest_indices(small != ccp.IGNORE)], small)
    rig = Rig(sample.pose.transform(scale), torso_length * scale)
    parts = segment_parts(resize_image(sample.pixels, small.shape[::-1]), small, rig).parts
    segments = _assign_segments(parts.ravel()[find_nearest_indices(parts > 0)] if parts.any() else parts, rig)
    segments[~dilate_mask(small > 0, _SEGMENT_MARGIN * rig.torso_length)] = 255
    return cv2.merge([sample.pixels, color, matte, labels, details, resize_labels(segments, size)])


def _assign_segments(parts: np.ndarray, rig: Rig) -> np.ndarray:
    """Return each pixel's segment. Skirts and coat tails move with the nearest leg."""
    segments = _SEGMENT_OF_PART[parts]
    y, x = np.nonzero((parts == BodyPart.TOP) | (parts == BodyPart.HIPS))
    below_hips = skeleton.compute_torso_coordinate(rig.pose, x, y) > 1.05
    y, x, leg_parts = y[below_hips], x[below_hips], [part for limb in LEG_LIMBS for part in limb.parts[:2]]
    distances = [geometry.compute_segment_distance(x, y, *rig.get_bone(part)) for part in leg_parts]
    segments[y, x] = _SEGMENT_OF_PART[leg_parts][np.argmin(distances, 0)]
    return segments


def add_headscarf(sample: ParserSample, donor: ParserSample, rng: np.random.Generator) -> ParserSample:
    """Return `sample` with hair and neck under a scarf of the cloth on `donor`'s chest. CCP has no headscarf."""
    rig, size = Rig.from_pose(sample.pose), sample.labels.shape[::-1]
    (a, b, c), (d, e, f) = geometry.invert_affine(rig.frames[BodyPart.HEAD]).tolist()
    columns, rows = geometry.make_grid(size)
    x, y = a * columns + b * rows + c, d * columns + e * rows + f  # torso lengths from between the ears
    nose_x = (a, b, c) @ np.append(sample.pose.points[J.NOSE], 1)
    face_width, face_height = rng.uniform(0.11, 0.14), rng.uniform(0.15, 0.19)
    face_distance = np.hypot((x - 0.75 * nose_x) / face_width, (y - 0.04) / face_height)
    head = select_labels(sample.labels, (Label.FACE, Label.HAIR))
    drape = np.hypot((x - rng.normal(0, 0.04)) / rng.uniform(0.2, 0.4), (y - 0.36) / rng.uniform(0.12, 0.42)) < 1
    drape &= dilate_mask(sample.labels > 0, 2)
    scarf = fill_convex_hull(head & (y < 0.3) & (np.abs(x) < 0.25) | drape & (np.abs(x) < 0.2)) | drape
    scarf = apply_gaussian_blur(scarf, 0.02 * rig.torso_length) > 0.35
    scarf |= (sample.labels == Label.HAIR) & (face_distance < 4)
    scarf &= ~(head & (face_distance < 1) & (np.cos(rig.head_yaw) > -0.2))
    scarf &= sample.labels != Label.ARMS

    chest = Rig.from_pose(donor.pose).frames[BodyPart.TOP]
    # The chest's folds, which run down, are bent around the face.
    u, v = 0.2 * np.sin(face_distance * rng.uniform(0.4, 0.8)), 0.5 + 0.3 * np.sin(x * rng.uniform(2, 4) + y)
    source = [(row[0] * u + row[1] * v + row[2]).astype(np.float32) for row in chest]
    cloth = cv2.remap(donor.pixels, *source, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT).astype(np.float32)
    cloth += rng.choice([0, 0.3, 0.7]) * (np.median(cloth[scarf], 0) * rng.uniform(0.6, 1.3, 3) - cloth)
    noise = cv2.resize(rng.normal(0, 1, (size[1] // 24 + 2, size[0] // 24 + 2)), size, interpolation=cv2.INTER_CUBIC)
    folds = np.abs(np.sin(face_distance * rng.uniform(3, 7) + x * rng.normal(0, 8) + noise)) ** 0.5
    roundness = apply_gaussian_blur(scarf, 0.04 * rig.torso_length)
    shading = (1 - rng.uniform(0, 0.4) * (1 - folds) * geometry.linear_step(y, -0.1, 0.25)) * (0.6 + 0.4 * roundness)
    alpha = apply_gaussian_blur(scarf, 0.8)[..., None]
    pixels = sample.pixels * (1 - alpha) + alpha * np.clip(cloth * shading[..., None], 0, 255)
    return replace(
        sample,
        pixels=pixels.astype(np.uint8),
        labels=np.where(scarf, np.uint8(Label.HAIR), sample.labels),
        details=np.where(scarf, np.uint8(Label.HEADWEAR), sample.details),
    )
