"""The torso as a rotating cylinder: the texture of its reverse side, and its texture and outline at another yaw.

Angles are in radians, and coordinates are torso lengths in the torso's frame. An *azimuth* is an angle around the body,
0 toward the camera.
"""

from dataclasses import replace

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, compute_local_mean
from shature.imageops.histograms import compute_color_likelihoods
from shature.imageops.morphology import dilate_mask, erode_mask, fill_row_spans, find_nearest_indices
from shature.structures.labels import LOWER, Label, select_labels
from shature.structures.rig import Rig
from shature.warping.completion.part_texture import (
    PLAUSIBLE,
    TILED,
    PartTexture,
    fill_texture,
    inpaint_texture,
    limit_confidence,
    resample_texture,
)
from shature.warping.extraction.model import ArticulatedModel

# The default outline of neck and shoulders: y, the half-width in a front view, and x of back and chest in a profile.
_BUST_OUTLINE = np.array(
    [
        (-0.2, 0.095, 0.0, 0.17),
        (-0.15, 0.115, -0.06, 0.15),
        (-0.11, 0.2, -0.15, 0.14),
        (-0.06, 0.29, -0.19, 0.15),
        (0.02, 0.33, -0.225, 0.18),
        (0.15, 0.325, -0.25, 0.225),
        (0.35, 0.3, -0.245, 0.26),
    ]
).T
_SYNTHESIS_RANGE = np.radians([32, 58])  # turns between which `rotate_cylinder` takes over from the mesh
_PROFILE_RANGE = np.sin(np.radians([32, 58]))
_MIRROR_TURN = np.radians(93)  # not 90°, a common turn, which would fall into the cross-fade of `handover`
_AZIMUTHS = np.linspace(-np.pi / 2, np.pi / 2, 33)
# Quarter turns from a garment's midline.
_MIDDLE_END, _SIDE_START = 0.34, 0.51  # of the zones whose colors are compared
_RIM_START = 0.79  # beyond it, the reverse side keeps the photo's pixels
_MIN_KNOWN_FRACTION = 0.15  # of the reverse side that must be known to inpaint the rest


def synthesize_reverse_side(texture: PartTexture, model: ArticulatedModel, *, is_top: bool) -> PartTexture:
    """Return the side of a garment of `model` that faces away from the camera, on the same grid and not mirrored.

    It has the garment's pattern, but no logo, zipper or opening. Only a front side has a neckline.
    """
    (x, y), materials, sleeves, yaw = texture.coordinates, model.materials, model.sleeves, model.rig.yaw
    cloth = (texture.alpha > 0.5) & select_labels(texture.labels, (Label.UPPER,) if is_top else LOWER)
    if not cloth.any():
        return texture
    center, half_width = _measure_rows(texture)
    midline = np.arcsin(np.sin(_get_apparent_yaw(yaw))) * np.sign(np.cos(yaw))
    azimuth = np.interp((x - center) / half_width, _project_azimuth(_AZIMUTHS), _AZIMUTHS)
    quarter_turns = np.abs(azimuth - midline) * 2 / np.pi
    midline_distance = np.abs(x - center - half_width * _project_azimuth(midline))
    sides = erode_mask(cloth, 2) & (quarter_turns > _SIDE_START)
    one_sided = midline_distance < np.maximum(0.045, (0.17 - 0.35 * y) * is_top * (y > -0.09))  # zipper and neckline
    pixels = _suppress_pattern(texture.color[..., :3], cloth, sides)
    if is_top and sleeves.has_label(Label.UPPER, 0.1) and sides.any():  # of two layers, the outer one has the sleeves
        outer = sides & (np.abs(pixels - sleeves.estimate_color(Label.UPPER)).max(2) < 40)
        if outer.sum() > 0.35 * sides.sum() or (outer & (y > 0.3)).sum() > 0.2 * (sides & (y > 0.3)).sum():
            sides, materials = outer, sleeves
    if sides.sum() > 30:
        outliers = _find_color_outliers(pixels, sides, cloth & (quarter_turns < _MIDDLE_END))
        one_sided = one_sided | dilate_mask(outliers & erode_mask(cloth, 2), 0.05 * texture.resolution)
    if is_top:
        one_sided = one_sided | _find_trimmings(texture, cloth)
    shape = fill_row_spans(cloth) & (y > -0.17) if is_top else cloth
    known = erode_mask(cloth, 1.5) & ~(one_sided & (quarter_turns < _RIM_START))
    hole = shape & ~known & ((quarter_turns < _RIM_START) | ~cloth)
    label = Label(int(np.bincount(texture.labels[cloth]).argmax()))
    if known.sum() > _MIN_KNOWN_FRACTION * shape.sum():
        result = inpaint_texture(texture, known, hole, reflect=False)  # a reflection would repeat lapels and cords
    else:
        result = fill_texture(texture, hole, materials.tile_fabric(label, texture.size), TILED)
    result = replace(result, color=limit_confidence(result.color))
    alpha = np.maximum(texture.alpha, apply_gaussian_blur(shape, 0.7)) if is_top else texture.alpha
    labels = np.where(hole & ~cloth, label, texture.labels).astype(np.uint8)
    if is_top and np.cos(yaw) < -0.5:
        throat = np.hypot((x - np.interp(y, *model.rig.torso_profile[:2])) / 0.11, np.maximum(y + 0.12, 0) / 0.13) < 1
        result, labels[throat] = fill_texture(result, throat, 0.93 * model.materials.skin_color, PLAUSIBLE), Label.FACE
    return replace(result, alpha=alpha, labels=labels)


def _find_trimmings(texture: PartTexture, cloth: np.ndarray) -> np.ndarray:
    """Return the mask of buttons and of the edges of pockets and lapels. It is empty unless `cloth` is mostly plain."""
    gray, interior = cv2.cvtColor(texture.color, cv2.COLOR_RGBA2GRAY), erode_mask(cloth, 4)
    contrast = cv2.absdiff(gray, cv2.medianBlur(gray, 7)) / (0.5 + gray / np.float32(255))
    mask = interior & (contrast > 10)
    return dilate_mask(mask, 3) if mask.sum() < 0.12 * interior.sum() else np.zeros_like(cloth)


def _suppress_pattern(pixels: np.ndarray, cloth: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Return `pixels`, blurred if a pattern covers `sides`, so that its elements are not detected as logos."""
    blurred = (compute_local_mean(pixels, cloth, 3) + 0.5).astype(np.uint8)
    return blurred if sides.any() and np.median(cv2.absdiff(pixels, blurred)[sides]) > 7 else pixels


def _find_color_outliers(pixels: np.ndarray, sides: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """Return the mask of colors that are much rarer in `sides` than in `middle`, or far from the median of `sides`."""
    side_likelihood, middle_likelihood = compute_color_likelihoods(pixels, sides, middle)
    deviation = np.abs(pixels - np.median(pixels[sides], 0)).max(2)
    outliers = side_likelihood < np.maximum(0.04, 0.35 * middle_likelihood)
    outliers |= deviation > 12 + 4 * np.median(deviation[sides])
    return cv2.medianBlur(outliers.view(np.uint8), 3).view(bool)


def _measure_rows(texture: PartTexture) -> tuple[np.ndarray, np.ndarray]:
    """Return the (h, 1) center and half-width of each row, smoothed so that neck and hem do not shear a pattern."""
    spans = fill_row_spans(texture.alpha > 0.5)
    widths = spans.sum(1, keepdims=True).astype(np.float32)
    weight = widths**3 + 1e-6

    def smooth_rows(values: np.ndarray) -> np.ndarray:
        weighted = np.hstack([values * weight, weight]).astype(np.float32)
        blurred = cv2.GaussianBlur(weighted, (1, 0), sigmaX=0.1, sigmaY=0.2 * texture.resolution)
        return blurred[:, :1] / blurred[:, 1:]

    centers = (spans * texture.coordinates[0]).sum(1, keepdims=True) / np.maximum(widths, 1)
    return smooth_rows(centers), np.maximum(smooth_rows(widths / 2 / texture.resolution), 0.05)


def _project_azimuth(azimuth: np.ndarray) -> np.ndarray:
    """Return x in half-widths, -1..1. It is partly linear, since a pure sine would stretch the rim into streaks."""
    return 0.35 * np.sin(azimuth) + 0.65 * np.arcsin(np.sin(azimuth)) * 2 / np.pi


def _get_apparent_yaw(yaw: float) -> float:
    """Return the azimuth of the midline at `yaw`. It lags, because a torso is flatter than a cylinder."""
    return float(yaw - 0.22 * np.sin(2 * yaw))


def get_apparent_turn(yaw: float, angle: float) -> float:
    """Return the radians by which the texture of a torso at `yaw` slides around it in a turn by `angle`."""
    return _get_apparent_yaw(yaw + angle) - _get_apparent_yaw(yaw)


def shows_other_side(angle: float) -> bool:
    """Return whether a body that is turned by `angle` is drawn mirrored."""
    return bool(abs(angle) > _MIRROR_TURN)


def get_synthesis_weight(angle: float) -> float:
    """Return the fraction of a turn by `angle` that `rotate_cylinder` does. The mesh does the rest."""
    return float(geometry.linear_step(np.abs(angle), *_SYNTHESIS_RANGE))


def get_profile_weight(angle: float) -> float:
    """Return how far a turn by `angle` changes the outline of the shoulders, in 0..1."""
    return float(geometry.linear_step(np.abs(np.sin(angle)), *_PROFILE_RANGE))


def rotate_cylinder(front: PartTexture, back: PartTexture, yaw: float, angle: float) -> PartTexture:
    """Return a cylinder that was photographed at `yaw`, turned by `angle`. See `shows_other_side`."""
    is_mirrored, weight = shows_other_side(angle), get_synthesis_weight(angle)
    x, y = front.coordinates
    center, half_width = _measure_rows(front)
    offset = np.clip((x - center) / half_width, -1, 1)
    azimuth = np.interp(-offset if is_mirrored else offset, _project_azimuth(_AZIMUTHS), _AZIMUTHS)
    azimuth -= weight * get_apparent_turn(yaw, angle)
    strength = geometry.linear_step(y, -0.16, -0.02) * min(4 * weight, 1)  # the neck does not rotate
    # Samples are drawn toward the garment's middle, since its rim consists of seams, collar and shadow.
    near, far = (
        resample_texture(
            side, x + (center + half_width * _project_azimuth(azimuth) * extent - x) * strength, y, front.to_frame
        )
        for side, extent in ((front, 0.97), (back, 0.95 - 0.3 * np.sin(angle) ** 2))
    )
    # The reverse side also replaces the photo's rim, which is too foreshortened to be stretched.
    blend = (geometry.linear_step(np.cos(azimuth), 0.45, 0.15) * np.maximum(strength, is_mirrored)).astype(np.float32)
    known = np.where(blend < 0.5, near.alpha, far.alpha) > 0.5
    alpha = back.alpha if is_mirrored else front.alpha
    source_uv = np.where(blend[..., None] < 0.5, near.source_uv, far.source_uv)
    source_uv[..., 2] *= geometry.linear_step(np.abs(blend - 0.5), 0.1, 0.5)  # coordinates cannot be blended
    color, labels = (
        cv2.blendLinear(near.color, far.color, 1 - blend, blend),
        np.where(blend < 0.5, near.labels, far.labels),
    )
    # In a row that is narrower than its neighbors, samples fall outside the cloth.
    turned = PartTexture(color, source_uv, alpha, labels, front.to_frame)
    return inpaint_texture(turned, known, alpha > 0.01, textured=False)


def reshape_shoulders(texture: PartTexture, source: Rig, target: Rig, is_mirrored: bool, weight: float) -> PartTexture:
    """Return a top whose outline above the chest is blended by `weight` (0..1) to the default one for `target`."""
    known = erode_mask(texture.alpha > 0.9, 1)
    if not known.any():
        return texture
    x, y = texture.coordinates
    (old_center, old_width), (center, width) = (
        [np.interp(y, source.torso_profile[0], row) for row in rig.torso_profile[1:]] for rig in (source, target)
    )
    deformed_x = center + (x - old_center) * width / old_width * (-1 if is_mirrored else 1)  # as `Deformation` maps it
    half_width, back, chest = (np.interp(y, _BUST_OUTLINE[0], row) for row in _BUST_OUTLINE[1:])
    neck = target.torso_profile[1, 0] + 0.025 * np.sin(target.yaw)
    middle = neck + geometry.linear_step(y, -0.17, -0.02) * ((back + chest) / 2 * np.sin(target.yaw) - neck)
    half_width = np.hypot(half_width * np.cos(target.yaw), (chest - back) / 2 * np.sin(target.yaw))
    default = geometry.linear_step(np.abs(deformed_x - middle) - half_width, 0.008, -0.008) * (
        y > source.torso_profile[0, 0]
    )
    row_weights = weight * geometry.linear_step(y, 0.42, 0.22)
    shape = texture.alpha + row_weights * (default - texture.alpha) > 0.5
    alpha = geometry.linear_step(apply_gaussian_blur(shape, 1.5), 0.3, 0.7)
    alpha = np.where(row_weights > 0, alpha, texture.alpha).astype(np.float32)
    indices = np.where(texture.alpha > 0.5, np.arange(known.size).reshape(known.shape), find_nearest_indices(known))
    color, source_uv = (array.reshape(known.size, -1)[indices] for array in (texture.color, texture.source_uv))
    color[..., 3] = np.where(texture.alpha > 0.5, color[..., 3], TILED)
    source_uv[..., 2] *= known
    return PartTexture(color, source_uv, alpha, texture.labels.ravel()[indices], texture.to_frame)


def center_hem(texture: PartTexture, rig: Rig, weight: float) -> PartTexture:
    """Return a skirt or coat centered on the legs of `rig` by `weight` (0..1), since a turn hides its offset."""
    x, y = texture.coordinates
    shift = (
        (_measure_rows(texture)[0] - np.interp(y, *rig.torso_profile[:2])) * geometry.linear_step(y, 0.7, 1.1) * weight
    )
    return resample_texture(texture, x + shift, y, texture.to_frame) if np.abs(shift).max() > 0.04 else texture


def round_shoulder(texture: PartTexture, weight: float) -> PartTexture:
    """Return an upper arm without the back or chest that its texture includes, removed by `weight` (0..1)."""
    x, y = texture.coordinates
    distance = np.hypot(x, np.minimum(y - 0.06, 0)) - 0.115 - 0.25 * np.maximum(y - 0.06, 0) - 0.1 * (1 - weight)
    return texture.multiply_alpha(geometry.linear_step(distance, 0.008, -0.008))
