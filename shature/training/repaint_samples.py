"""Samples for a generator with `repaint`: the person in the target pose as input, and as target on a uniform color.

Most inputs are the target itself, degraded. The others are real warps, of a pair or to another pose and back.
"""

from dataclasses import replace

import cv2
import numpy as np
import torch

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.tensors import to_tensor
from shature.models.layout import LayoutNetwork
from shature.pipeline.encoding import encode_warp, extract_foreground, fit_viewport_to_box, make_frame_mask
from shature.pipeline.prepared_source import PreparedSource
from shature.pipeline.scene import Scene, build_scene
from shature.pipeline.tensor_tree import map_tensors
from shature.structures.labels import LOWER, Label, select_labels
from shature.structures.person import Person
from shature.structures.photo import Photo
from shature.structures.pose import Pose
from shature.structures.rig import Rig
from shature.structures.viewport import Viewport
from shature.training.augmentation import scale_person
from shature.training.batch import Batch
from shature.training.degradation import Random, make_noise, render_source, sample_pose
from shature.training.roi_crops import sample_rois
from shature.warping.rasterization.warped_image import WarpedImage

_REPOSED_PROBABILITY = 0.35  # that a single photo is warped to another pose, which few photos show, as the target
_ROUND_TRIP_PROBABILITY = 0.08  # that it is warped to another pose and back as the input
_CROP_PROBABILITY, _MIN_CROP_FRACTION = 0.25, 0.4  # of cutting the person off below that fraction of their height
_RECOLORED_PARTS = (Label.UPPER,), LOWER, (Label.SHOES, Label.BAG)
_RECOLOR_PROBABILITY = 0.4  # of each
_MARGIN_RANGE = 0.03, 0.2  # fraction of the person's extent
_MAX_TORSO_LENGTH = 128  # pixels, of a photo that is warped
_MAX_JITTER = 0.3  # standard deviation of the input's displacement, in pixels


def make_repaint_sample(
    people: list[Person], other: Person, size: tuple[int, int], layout_network: LayoutNetwork, rng: Random
) -> Batch:
    """Return one sample of `size` from a pair or a single photo. `other` supplies a pose."""

    def warp_person(person: Person, pose: Pose) -> Scene:
        return build_scene(PreparedSource(person, with_background=False), pose, {}, layout_network)

    people = _recolor_parts(people, rng)
    target, scene, choice = people[-1], None, rng.random()
    if len(people) > 1 or choice < _REPOSED_PROBABILITY + _ROUND_TRIP_PROBABILITY:
        scale = min(1.0, _MAX_TORSO_LENGTH / Rig.from_pose(target.skeleton).torso_length)
        source, target = scale_person(people[0], scale), scale_person(target, scale)
        if len(people) > 1:
            scene = warp_person(source, target.skeleton)
        else:
            outward = warp_person(source, sample_pose(target.skeleton, other.skeleton, rng))
            if rendered := render_source(outward, target.photo.name, rng):
                if choice < _REPOSED_PROBABILITY:
                    target = replace(rendered, classes=outward.stack.render(outward.output, colors=False).labels)
                else:
                    scene = warp_person(rendered, target.skeleton)

    window, frame = _sample_window(target, size, rng)
    photo = _sample_foreground(target, window)
    warped = scene.stack.render(window) if scene else _degrade_image(photo, rng)
    matte = torch.from_numpy(photo.alpha * make_frame_mask(window, frame))[None, None]
    background = torch.from_numpy(rng.uniform(-1, 1, (1, 3, 1, 1))).float()
    torso_length = Rig.from_pose(target.skeleton).torso_length * window.scale
    return Batch(
        encode_warp(warped, target.skeleton, window, frame),
        torch.lerp(background, to_tensor(photo.color[None]), matte),
        torch.zeros(1, 3, 1, 1),
        matte,
        background,
        torch.ones(1, 1, 1, 1),
        sample_rois(window.transform_pose(target.skeleton), torso_length, rng),
        torch.ones(1),
    )


def crop_sample(sample: Batch, size: tuple[int, int], rng: Random) -> Batch:
    """Return a crop of at most `size` around a random pixel of the person. `rois` are not adjusted."""
    full_size = np.array(sample.target.shape[:1:-1])
    weights = sample.matte.flatten().double().numpy() + 1e-6
    row, column = divmod(rng.choice(len(weights), p=weights / weights.sum()), full_size[0])
    low = np.clip((column, row) - np.array(size) // 2, 0, np.maximum(full_size - size, 0))
    box = np.s_[..., low[1] : low[1] + size[1], low[0] : low[0] + size[0]]
    cropped = map_tensors(lambda maps: maps[box] if maps.shape[-2:] == sample.target.shape[-2:] else maps, sample)
    points = sample.inputs.target_pose - torch.from_numpy(low).float()
    return cropped._replace(inputs=cropped.inputs._replace(source_pose=points, target_pose=points))


def _recolor_parts(people: list[Person], rng: Random) -> list[Person]:
    """Return `people` with some parts shifted to a random mean color, since few photos have green or magenta."""
    images = [person.photo.pixels.copy() for person in people]
    for labels in _RECOLORED_PARTS:
        if rng.random() < _RECOLOR_PROBABILITY:
            masks = [select_labels(person.classes, labels).view(np.uint8) for person in people]
            offset = np.append(rng.uniform(10, 245, 3), 0) - cv2.mean(images[-1], masks[-1])
            for image, mask in zip(images, masks, strict=True):
                cv2.add(image, offset, image, mask)
    return [
        replace(person, photo=Photo(image, person.photo.frame, person.photo.name))
        for person, image in zip(people, images, strict=True)
    ]


def _sample_window(person: Person, size: tuple[int, int], rng: Random) -> tuple[Viewport, tuple[int, int]]:
    """Return a viewport of `size` around `person`, and the photo's frame, which is cropped from below at random."""
    (frame_width, frame_height), mask = person.photo.frame, (person.classes > 0).view(np.uint8)
    if rng.random() < _CROP_PROBABILITY:
        _, top, _, height = cv2.boundingRect(mask)
        frame_height = top + 1 + int(height * rng.uniform(_MIN_CROP_FRACTION, 1))
    low, extent = np.reshape(cv2.boundingRect(mask[:frame_height]), (2, 2))
    low = low + rng.uniform(-0.015, 0.015, 2) * extent
    return fit_viewport_to_box(low, low + extent, size, rng.uniform(*_MARGIN_RANGE)), (frame_width, frame_height)


def _sample_foreground(person: Person, window: Viewport) -> WarpedImage:
    """Return `person`, with carried objects, as a perfect warp into `window` would draw them."""
    labels = geometry.warp_affine(person.classes, window.to_photo, window.size, nearest=True, border_value=None)
    mask = apply_gaussian_blur(person.classes > 0, 0.45 / window.scale)
    alpha = geometry.warp_affine(mask, window.to_photo, window.size, border_value=None)
    color = extract_foreground(window.sample_image(person.photo.pixels), alpha)
    return WarpedImage(color, alpha, np.zeros_like(labels), np.full_like(labels, 255), labels, np.zeros_like(alpha))


def _degrade_image(image: WarpedImage, rng: Random) -> WarpedImage:
    """Return `image` with a smooth displacement, and with blurred patches of low confidence like completed texture."""
    size = image.alpha.shape[1], image.alpha.shape[0]
    x, y = (
        axis + make_noise(size, 24, rng) * np.float32(rng.uniform(0, _MAX_JITTER)) for axis in geometry.make_grid(size)
    )
    color = cv2.remap(image.color, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    is_synthesized = make_noise(size, 20, rng) > rng.uniform(0.8, 2.5)
    color = np.where(is_synthesized[..., None], cv2.GaussianBlur(color, (0, 0), rng.uniform(0.3, 1.5)), color)
    return replace(
        image, color=color, confidence=np.where(is_synthesized, np.uint8(rng.integers(200)), image.confidence)
    )
