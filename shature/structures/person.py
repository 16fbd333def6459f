"""The result of pose estimation and parsing for one person."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from shature.imageops.resampling import resize_labels
from shature.structures.labels import Label, select_labels, to_public_labels
from shature.structures.photo import Photo
from shature.structures.pose import Pose


@dataclass(frozen=True, eq=False)
class Person:
    """The properties `pose` and `labels` are in pixels of `photo.size`; the fields are in pixels of `photo.pixels`."""

    photo: Photo
    skeleton: Pose  # complete, with depth
    visibility: np.ndarray  # (18,) bool: joints that were detected, not inferred
    classes: np.ndarray  # (h, w) uint8 `Label` ids below CLASS_COUNT
    all_poses: tuple[Pose, ...] = ()  # all people in the photo, largest first
    details: np.ndarray | None = None  # (h, w) uint8: one of `DETAILS`, or 0

    @cached_property
    def fine_classes(self) -> np.ndarray:
        """(h, w) uint8: `classes`, with dresses, outer layers, belts and headwear if the parser made them."""
        if self.details is None:
            return self.classes
        return np.where((self.details > 0) & (self.classes > 0), self.details, self.classes)

    @cached_property
    def pose(self) -> Pose:
        """OpenPose-18 joints, NaN where missing."""
        return self.skeleton.select_joints(self.visibility).transform(self.photo.downscale_factor, size=self.photo.size)

    @cached_property
    def labels(self) -> np.ndarray:
        """(H, W) uint8 of the eight public labels."""
        return resize_labels(to_public_labels(self.classes), self.photo.size)

    def crop_labels(self, labels: tuple[Label, ...]) -> np.ndarray:
        """Return the (h, w, 3) uint8 pixels that have one of `labels`, on white, cropped to their bounding box."""
        mask = select_labels(self.classes, labels)
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = np.s_[top : top + height, left : left + width]
        return np.where(mask[box][..., None], self.photo.pixels[box], np.uint8(255))
