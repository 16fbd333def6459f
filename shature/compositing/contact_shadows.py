"""The shadows around a person's shoes, taken from the photo so that they can move with the feet."""

from typing import NamedTuple

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.morphology import dilate_mask
from shature.imageops.texture import apply_gain
from shature.structures.labels import Label
from shature.structures.rig import FEET, BodyPart, Rig
from shature.structures.viewport import Viewport

# In torso lengths.
SHADOW_RADII = 0.17, 0.09  # horizontal and vertical reach of a shadow from its shoe
_RESOLUTION = 128  # pixels per torso length
_LIFT_RANGE = 0.5, 0.2  # heights above the other foot between which a raised foot regains its shadow
_LOG_GAIN_RANGE = -1.6, 0.3


class _FootShadow(NamedTuple):
    log_gain: np.ndarray  # (h, w) float32
    to_photo: np.ndarray  # affine


class ContactShadows:
    def __init__(self, pixels: np.ndarray, empty: np.ndarray, labels: np.ndarray, rig: Rig) -> None:
        """A shadow is the brightness of `pixels` over that of the inpainted background `empty`."""
        self._rig, self._shadows = rig, dict[BodyPart, _FootShadow]()
        left, top, width, height = cv2.boundingRect((labels == Label.SHOES).view(np.uint8))
        if not width:
            return
        scale, margin = min(_RESOLUTION / rig.torso_length, 1), 1.6 * np.array(SHADOW_RADII) * rig.torso_length
        columns, rows = np.ceil((np.array([width, height]) + 2 * margin) * scale).astype(int).tolist()
        viewport = Viewport(scale, np.array([left, top]) - margin, (columns, rows))
        torso_length = rig.torso_length * scale
        labels = geometry.warp_affine(labels, viewport.to_photo, viewport.size, nearest=True)
        photo, background = (
            cv2.cvtColor(viewport.sample_image(image), cv2.COLOR_RGB2GRAY) + np.float32(12) for image in (pixels, empty)
        )
        is_ground = ~dilate_mask(labels > 0, 0.006 * torso_length)
        log_gain = np.clip(np.log(photo / apply_gaussian_blur(background, 3)), *_LOG_GAIN_RANGE)
        log_gain = np.where(is_ground, log_gain, fill_push_pull(cv2.merge([log_gain] * 3), is_ground)[..., 0])
        # A shadow is sharp at the sole. Farther out, fine detail is the ground's own texture, which stays.
        distance = cv2.distanceTransform(is_ground.view(np.uint8), cv2.DIST_L2, 3) / torso_length
        sharp, smooth = (apply_gaussian_blur(log_gain, sigma * torso_length) for sigma in (0.004, 0.018))
        log_gain = np.minimum(sharp + geometry.linear_step(distance, 0.01, 0.05) * (smooth - sharp), 0)

        x, y = geometry.make_grid(viewport.size)
        bones = [(np.array(rig.get_bone(foot)) - viewport.origin) * scale for foot in FEET]
        distances = [geometry.compute_segment_distance(x, y, *bone) / torso_length for bone in bones]
        ankle_y = np.where(distances[0] < distances[1], bones[0][0, 1], bones[1][0, 1])
        soles = (labels == Label.SHOES) & (y > ankle_y + 0.04 * torso_length)  # a boot's shaft casts none
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, [2 * round(r * torso_length) + 1 for r in SHADOW_RADII])
        log_gain *= apply_gaussian_blur(cv2.dilate(soles.view(np.uint8), kernel), 0.02 * torso_length)
        for foot, sign in zip(FEET, (1, -1), strict=True):
            weight = geometry.linear_step(sign * (distances[1] - distances[0]), -0.06, 0.06)
            self._shadows[foot] = _FootShadow((log_gain * weight).astype(np.float32), viewport.to_photo)

    def remove(self, pixels: np.ndarray) -> np.ndarray:
        """Return a copy of the photo's `pixels` without these shadows."""
        result, frame = pixels.copy(), pixels.shape[1::-1]
        for shadow in self._shadows.values():
            _apply_shadow(result, -shadow.log_gain, shadow.to_photo, Viewport.from_frame(frame, frame))
        return result

    def cast(self, image: np.ndarray, viewport: Viewport, target: Rig, strengths: np.ndarray) -> None:
        """Darken `image` in place beneath the feet of `target`. `strengths` (0..1) is indexed by `BodyPart`."""
        drops = {foot: target.frames[foot][1, 2] - self._rig.frames[foot][1, 2] for foot in FEET}
        for foot, shadow in self._shadows.items():
            lift = (max(drops.values()) - drops[foot]) / target.torso_length
            if not (strength := float(strengths[foot] * geometry.linear_step(lift, *_LIFT_RANGE))):
                continue
            # The ground does not rotate with the foot.
            scale = target.torso_length / self._rig.torso_length
            before, after = (np.mean(rig.get_bone(foot), 0) for rig in (self._rig, target))
            to_target = geometry.compose_affine(geometry.make_scaling(scale, after - scale * before), shadow.to_photo)
            _apply_shadow(image, strength * shadow.log_gain, to_target, viewport)


def _apply_shadow(image: np.ndarray, log_gain: np.ndarray, to_photo: np.ndarray, viewport: Viewport) -> None:
    """Multiply `image`, which covers `viewport`, in place by exp(`log_gain`), which `to_photo` positions."""
    to_image = geometry.compose_affine(geometry.invert_affine(viewport.to_photo), to_photo)
    corners = geometry.transform_points(to_image, np.array([(0, 0), log_gain.shape[::-1]]))
    low, high = np.clip(corners, 0, viewport.size).astype(int)
    if (high > low).all():
        to_shadow = geometry.compose_affine(geometry.invert_affine(to_image), geometry.make_scaling(1, low))
        box = np.s_[low[1] : high[1], low[0] : high[0]]
        image[box] = apply_gain(image[box], np.exp(geometry.warp_affine(log_gain, to_shadow, image[box].shape[1::-1])))
