"""Training crops of a composite, each with its target and a real photo for the discriminators."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from shature.compositing.blend import Composite
from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.tensors import to_tensor
from shature.models.config import ShaTureConfig
from shature.pipeline.encoding import crop_to_window, encode_composite
from shature.pipeline.prepared_source import PreparedSource
from shature.structures.person import Person
from shature.structures.pose import J, Pose
from shature.structures.viewport import Viewport
from shature.training.batch import Batch
from shature.training.degradation import Random
from shature.training.roi_crops import sample_rois
from shature.training.targets import compute_loss_mask, transfer_pattern

_UNPAIRED_WEIGHT = 0.2  # of the losses that tie a result without ground truth to its input
_FOCUS_JOINTS = [J.NOSE, J.NOSE, J.NECK, J.R_WRIST, J.L_WRIST, J.R_ANKLE, J.L_ANKLE]
_FOCUS_PROBABILITY = 0.5  # that a crop lies on one of them, and not on a random editable pixel


class CropSource(NamedTuple):
    """Maps cover `composite.viewport`."""

    composite: Composite
    target: np.ndarray
    loss_mask: np.ndarray
    matte: np.ndarray
    photo: np.ndarray  # a real photo of the same person
    photo_pose: Pose  # their skeleton in it


def make_paired_source(composite: Composite, person: Person, prepared: PreparedSource, *, aligned: bool) -> CropSource:
    """Return crops' source for a `composite` whose ground truth is the photo of `person`."""
    viewport, warped = composite.viewport, composite.warped
    photo = viewport.sample_image(person.photo.pixels)
    labels = geometry.warp_affine(person.classes, viewport.to_photo, viewport.size, nearest=True, border_value=None)
    matte = viewport.sample_image(prepared.model.matte.pixels) / np.float32(255)
    if aligned:
        # What passes for the photo's own background was inpainted on the way out, and a real source has none of that.
        weight = (1 - warped.alpha) * (1 - composite.inpainted) * apply_gaussian_blur(cv2.dilate(matte, None) == 0, 0.7)
        change = (photo.astype(np.float32) - composite.background) * weight[..., None]
        composite = replace(composite, image=np.clip(composite.image + change + 0.5, 0, 255).astype(np.uint8))
    else:  # the target's hole would give away its outline
        composite = replace(composite, inpainted=np.zeros_like(matte), change=np.ones_like(matte))
    target = transfer_pattern(warped, photo, labels, aligned=aligned)
    loss_mask = compute_loss_mask(warped, labels, composite.stack.rig.torso_length * viewport.scale)
    return CropSource(composite, target, loss_mask, matte, photo, viewport.transform_pose(person.skeleton))


def make_unpaired_source(composite: Composite, person: Person) -> CropSource:
    """Return crops' source for a `composite` of `person` that has no ground truth."""
    viewport, alpha = composite.viewport, composite.warped.alpha
    photo, pose = viewport.sample_image(person.photo.pixels), viewport.transform_pose(person.skeleton)
    return CropSource(composite, composite.image, np.full_like(alpha, _UNPAIRED_WEIGHT), alpha, photo, pose)


def sample_crop(source: CropSource, size: tuple[int, int], config: ShaTureConfig, rng: Random) -> Batch:
    """Return a batch of one random crop of `size`."""
    composite, viewport = source.composite, source.composite.viewport
    rig = viewport.transform_rig(composite.stack.rig)
    center = _sample_center(composite, rig.pose, rng) + rng.normal(0, 0.12, 2) * size
    window = _place_window(viewport, center, size)
    nearest = np.linalg.norm(rig.pose.points - center, axis=1).argmin()
    photo_window = _place_window(viewport, center + source.photo_pose.points[nearest] - rig.pose.points[nearest], size)

    def crop(array: np.ndarray, window: Viewport = window) -> Tensor:
        array = crop_to_window(array, viewport, window)
        return to_tensor(array[None]) if array.ndim == 3 else torch.from_numpy(array)[None, None]

    target, photo = crop(source.target), crop(source.photo, photo_window)
    matte, background = torch.zeros(1, 1, 1, 1), torch.zeros(1, 3, 1, 1)
    if not config.composite:
        matte, background = crop(source.matte), crop(composite.background)
        target, photo = (torch.lerp(background, image, matte) for image in (target, photo))
    rois = sample_rois(window.transform_pose(composite.stack.rig.pose), rig.torso_length, rng)
    inputs = encode_composite(composite, window, config)
    return Batch(inputs, target, photo, matte, background, crop(source.loss_mask), rois, torch.ones(1))


def _sample_center(composite: Composite, pose: Pose, rng: Random) -> np.ndarray:
    joints = pose.points[_FOCUS_JOINTS][pose.find_joints_inside(composite.viewport.size)[_FOCUS_JOINTS]]
    if len(joints) and rng.random() < _FOCUS_PROBABILITY:
        return joints[rng.integers(len(joints))]
    editable = np.argwhere(composite.editable[::4, ::4] > 0.5)
    return 4.0 * editable[rng.integers(len(editable)), ::-1] if len(editable) else pose.pelvis


def _place_window(viewport: Viewport, center: np.ndarray, size: tuple[int, int]) -> Viewport:
    """Return the window of `size` that is nearest to `center` and within the frame, or around it if that is smaller."""
    room = np.subtract(viewport.size, size)
    return viewport.crop(np.clip(center - np.divide(size, 2), np.minimum(room, 0), np.maximum(room, 0)).round(), size)
