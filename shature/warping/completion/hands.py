"""A template hand, fitted to a person's skin, light and forearm. Coordinates are torso lengths in the hand's frame."""

from dataclasses import replace

import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.structures.labels import Label
from shature.structures.pose import HandShape
from shature.structures.rig import ARM_LIMBS, BodyPart
from shature.warping.completion import templates
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import PartTexture, resample_texture

_FOREARM_LENGTH = ARM_LIMBS[0].lengths[1]
_WRIST_SAMPLE_LENGTH, _MIN_WRIST_AREA = 0.2, 0.008  # of the bare forearm whose color the hand continues
_FINGER_TINT = 0.5  # the fraction of the wrist's difference from the skin color that the fingers keep
_OVERHEAD_LIGHT, _MAX_SIDE_LIGHT = 0.22, 0.3  # relative change of brightness per unit of a normal's component
_PIXEL_SIGMA = 0.4  # blur of a photo, in its pixels


def estimate_light_direction(materials: Materials) -> np.ndarray:
    """Return (2,) toward the light in the image, times its strength. The face's two halves give x."""
    rows, columns = np.nonzero(materials.labels == Label.FACE)
    is_right = columns > columns.sum() / max(len(columns), 1)
    if not is_right.any():
        return np.array([0, -_OVERHEAD_LIGHT])
    brightness = materials.pixels[rows, columns].mean(1) + 1
    left, right = (np.median(brightness[half]) for half in (~is_right, is_right))
    return np.array([np.clip(np.log(right / left), -_MAX_SIDE_LIGHT, _MAX_SIDE_LIGHT), -_OVERHEAD_LIGHT])


def draw_hand(
    materials: Materials,
    torso_length: float,
    part: BodyPart,
    forearm: PartTexture,
    shape: HandShape,
    view: int,
    light: tuple[float, float],
    is_mirrored: bool,
) -> PartTexture:
    """Return `templates.make_hand`, continuing the skin of `forearm` or beneath its cuff.

    It is as sharp as a photo with `torso_length` pixels. If the arm `is_mirrored` when drawn, so is the result.
    """
    hand = templates.make_hand(part, materials, shape, view, light)
    hand = hand.mirror() if is_mirrored else hand
    (x, y), sigma = hand.coordinates, _PIXEL_SIGMA * hand.resolution / torso_length
    color = apply_gaussian_blur(hand.color, sigma)
    wrist = (forearm.labels == Label.ARMS) & (forearm.alpha > 0.9)
    wrist &= forearm.coordinates[1] > _FOREARM_LENGTH - _WRIST_SAMPLE_LENGTH
    if wrist.sum() > _MIN_WRIST_AREA * forearm.resolution**2:
        ratio = (np.median(forearm.color[wrist, :3], 0) + 1) / (materials.skin_color + 1)
        color[..., :3] *= ratio ** (1 - (1 - _FINGER_TINT) * geometry.linear_step(y, 0, 0.2))[..., None]

    cuff = resample_texture(forearm, x, y + _FOREARM_LENGTH, hand.to_frame)
    cloth = apply_gaussian_blur((cuff.labels == Label.UPPER) * cuff.alpha, 0.005 * hand.resolution)
    color[..., :3] *= 1 - 0.7 * apply_gaussian_blur(cloth, 0.025 * hand.resolution)[..., None]
    return replace(hand, color=color.round().clip(0, 255).astype(np.uint8)).multiply_alpha(1 - cloth)
