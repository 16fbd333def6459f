"""A rectangle of a photo's plane, sampled at some scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.texture import Texture
from shature.structures.labels import BODY, select_labels
from shature.structures.person import Person
from shature.structures.pose import Pose
from shature.structures.rig import Rig


@dataclass(frozen=True, eq=False)
class Viewport:
    scale: float  # viewport pixels per photo pixel
    origin: np.ndarray  # the center of the viewport's first pixel, in the photo's pixels
    size: tuple[int, int]  # (width, height)

    @staticmethod
    def from_frame(frame: tuple[int, int], size: tuple[int, int]) -> Viewport:
        """Return all of a photo's `frame` at another `size`."""
        scale = size[1] / frame[1]
        return Viewport(scale, np.full(2, 0.5 / scale - 0.5), size)

    @staticmethod
    def from_scale(frame: tuple[int, int], scale: float) -> Viewport:
        """Return all of a photo's `frame` at about `scale`."""
        height = max(1, round(frame[1] * scale))
        return Viewport.from_frame(frame, (max(1, round(frame[0] * height / frame[1])), height))

    @property
    def to_photo(self) -> np.ndarray:
        return geometry.make_scaling(1 / self.scale, self.origin)

    def get_affine_to(self, other: Viewport) -> np.ndarray:
        """Return the affine map from this viewport's pixels to those of another on the same photo."""
        return geometry.compose_affine(geometry.invert_affine(other.to_photo), self.to_photo)

    def crop(self, corner: np.ndarray, size: tuple[int, int]) -> Viewport:
        """Return the window of `size` whose first pixel is this viewport's pixel `corner`."""
        return Viewport(self.scale, self.origin + corner / self.scale, size)

    def transform_pose(self, pose: Pose) -> Pose:
        return pose.transform(self.scale, -self.origin * self.scale, self.size)

    def transform_rig(self, rig: Rig) -> Rig:
        return Rig(self.transform_pose(rig.pose), rig.torso_length * self.scale)

    def sample_image(self, image: np.ndarray) -> np.ndarray:
        """Return this viewport's pixels of an `image` on the photo's grid."""
        x, y = self._make_photo_grid()
        return Texture(image).sample(x, y, self.scale)

    def sample_person(self, person: Person) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a person's pixels, labels and matte (float32, without bags) in this viewport."""
        matte = cv2.GaussianBlur(select_labels(person.classes, BODY).astype(np.float32), (0, 0), 0.45 / self.scale)
        return (
            self.sample_image(person.photo.pixels),
            geometry.warp_affine(person.classes, self.to_photo, self.size, nearest=True, border_value=None),
            cv2.remap(matte, *self._make_photo_grid(), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
        )

    def _make_photo_grid(self) -> list[np.ndarray]:
        axes = (np.arange(count) / self.scale + start for count, start in zip(self.size, self.origin, strict=True))
        return list(np.meshgrid(*(axis.astype(np.float32) for axis in axes)))


def fit_viewport_to_rig(rig: Rig, frame: tuple[int, int], size: tuple[int, int]) -> Viewport:
    """Return a viewport of `size` around the whole figure, as far as the photo's `frame` shows it."""
    low, high, scale = np.zeros(2), np.array(frame), 1.0
    if frame[1] != size[1] or frame[0] < size[0]:  # else it is a benchmark's own framing
        low = np.clip(rig.pose.points.min(0) - rig.torso_length * np.array([0.35, 0.4]), 0, np.array(frame) - 1)
        high = np.clip(rig.pose.points.max(0) + rig.torso_length * 0.35, low + 1, frame)
        scale = float((size / (high - low)).min())
    return Viewport(scale, (low + high - 1) / 2 - (np.array(size) - 1) / 2 / scale, size)
