"""From a scene, or a plain photo, to a generator's input."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

from shature.compositing.blend import Composite
from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.morphology import dilate_mask, erode_mask
from shature.imageops.tensors import to_tensor
from shature.models.config import Config, ShaTureConfig
from shature.models.signals import COMPOSITE_CHANNELS, CONDITIONING_CHANNELS, Inputs
from shature.pipeline.scene import Scene
from shature.structures.labels import Label, to_public_labels
from shature.structures.person import Person
from shature.structures.pose import Pose
from shature.structures.rig import HANDS, LIMB_OF, Rig
from shature.structures.viewport import Viewport, fit_viewport_to_rig
from shature.warping.posing import pose_outfit
from shature.warping.rasterization.warped_image import WarpedImage

# Pixels per torso length at which a generator works. Its maps are upsampled for a larger result.
MIN_TORSO_LENGTH = 64
MAX_TORSO_LENGTH = 160
_MAX_PIXELS = 640 * 448  # of the window that a generator with `composite` sees
_MAX_CUT_OUT_PIXELS = 256 * 192  # and one that sees the person alone
_CONTEXT = 0.15  # torso lengths around the editable region
_STRIDE = 16  # a window's sides are multiples of it


class GeneratorInput(NamedTuple):
    inputs: Inputs
    window: Viewport  # what `inputs.image` shows of the target frame
    composite: Composite | None  # at the scale of `window`; None for a generator that paints every pixel


def _make_part_table() -> np.ndarray:
    """Return for each region id: is it an arm, is it a leg, and how far down its limb it lies."""
    table = np.zeros((256, 3), np.float32)
    for part, (limb, index) in LIMB_OF.items():
        table[part] = limb.is_arm, not limb.is_arm, index / 2
    return table


_PART_TABLE = _make_part_table()
_LABEL_TABLE = np.array(
    [(n == Label.HAIR, n in (Label.ARMS, Label.LEGS), n == Label.SHOES, n == Label.SKIRT) for n in Label], np.float32
)


def select_composite_viewport(scene: Scene, config: Config) -> Viewport | None:
    """Return the whole frame at the generator's scale, or None for a generator that paints every pixel."""
    if config.repaint or not (isinstance(config, ShaTureConfig) and config.guide):
        return None
    low, high = np.clip(scene.stack.bounds, 0, scene.frame)
    torso_length = scene.stack.rig.torso_length
    max_pixels = _MAX_PIXELS if config.composite else _MAX_CUT_OUT_PIXELS
    scale = float(np.clip(scene.output.scale, MIN_TORSO_LENGTH / torso_length, MAX_TORSO_LENGTH / torso_length))
    scale = min(scale, np.sqrt(max_pixels / np.maximum(high - low, 1).prod()), 4 * max(scene.output.scale, 1))
    return scene.output if scale == scene.output.scale else Viewport.from_scale(scene.frame, scale)


def encode_scene(scene: Scene, config: Config) -> GeneratorInput:
    if config.repaint:
        low, high = np.clip(scene.stack.bounds, 0, scene.frame)
        window = fit_viewport_to_box(low, high, config.size)
        return GeneratorInput(
            encode_warp(scene.stack.render(window), scene.stack.rig.pose, window, scene.frame), window, None
        )
    if (viewport := select_composite_viewport(scene, config)) is None:
        return _encode_dressed_source(scene, config.size)
    assert isinstance(config, ShaTureConfig)
    composite = scene.composite(viewport, maps=True)
    region = composite.editable > 0.01 if config.composite else composite.warped.alpha > 0.01
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    margin = _CONTEXT * scene.stack.rig.torso_length * viewport.scale if config.composite else 4
    low = np.maximum(np.array([left, top]) - margin, 0).astype(int)
    extent = np.minimum(np.array([left + width, top + height]) + margin, viewport.size) - low
    columns, rows = np.maximum(np.ceil(extent / _STRIDE), 2).astype(int) * _STRIDE
    window = viewport.crop(low, (int(columns), int(rows)))
    return GeneratorInput(encode_composite(composite, window, config), window, composite)


def fit_viewport_to_box(low: np.ndarray, high: np.ndarray, size: tuple[int, int], margin: float = 0.04) -> Viewport:
    """Return a viewport of `size` centered on the box from `low` to `high`, enlarged by the fraction `margin`."""
    scale = float((size / np.maximum(high - low, 1)).min()) / (1 + margin)
    return Viewport(scale, (low + high - 1) / 2 - (np.array(size) - 1) / 2 / scale, size)


def make_frame_mask(window: Viewport, frame: tuple[int, int]) -> np.ndarray:
    """Return (H, W) bool: the pixels of `window` that overlap a photo of the size `frame`."""
    x, y = (
        np.abs(np.arange(count) / window.scale + start - (side - 1) / 2) < side / 2 + 1 / window.scale
        for count, start, side in zip(window.size, window.origin, frame, strict=True)
    )
    return y[:, None] & x


def encode_warp(warped: WarpedImage, pose: Pose, window: Viewport, frame: tuple[int, int]) -> Inputs:
    """Return the input of a generator with `repaint`. `warped` covers `window`, and `pose` is in pixels of `frame`."""
    in_frame = make_frame_mask(window, frame)
    alpha = warped.alpha * in_frame
    maps = np.stack([alpha, alpha * warped.confidence / 255], dtype=np.float32)
    image = np.where(alpha[..., None] > 0, warped.color, np.uint8(255))
    labels = torch.from_numpy(to_public_labels(warped.labels * in_frame))
    points = _to_point_tensor(window.transform_pose(pose.select_joints(pose.find_joints_inside(frame))))
    return Inputs(to_tensor(image[None]), labels[None], points, points, torch.from_numpy(maps[None]))


def crop_to_window(array: np.ndarray, viewport: Viewport, window: Viewport) -> np.ndarray:
    """Return the pixels of `array`, which covers `viewport`, in a `window` of the same scale. Edges are repeated."""
    left, top = np.round(window.get_affine_to(viewport)[:, 2]).astype(int)
    rows = array.take(np.arange(top, top + window.size[1]), 0, mode="clip")
    return rows.take(np.arange(left, left + window.size[0]), 1, mode="clip")


def encode_composite(composite: Composite, window: Viewport, config: ShaTureConfig) -> Inputs:
    """Return the input for a `window` of `composite`. `Inputs.conditioning` describes the channels."""
    warped, rig = composite.warped, window.transform_rig(composite.stack.rig)

    def crop(array: np.ndarray) -> np.ndarray:
        return crop_to_window(array, composite.viewport, window)

    alpha, labels, regions = crop(warped.alpha), crop(warped.labels), crop(warped.regions)
    maps = np.empty((*alpha.shape, COMPOSITE_CHANNELS if config.composite else CONDITIONING_CHANNELS), np.float32)
    maps[..., 0], maps[..., 1], maps[..., 2] = alpha, crop(warped.confidence) / 255, crop(composite.seams)
    maps[..., 3:6], maps[..., 6:10] = _PART_TABLE.take(regions, 0), _LABEL_TABLE.take(labels, 0)
    maps[..., 10], maps[..., 11] = alpha * np.cos(rig.yaw), alpha * np.cos(rig.head_yaw)
    if config.composite:
        image = crop(composite.image)
        maps[..., 1] += (regions == 0) * (1 - crop(composite.inpainted))
        maps[..., 12], maps[..., 13] = crop(composite.editable), np.minimum(crop(warped.strain), 1)
        if not config.edits_faces_and_hands:
            is_protected = erode_mask(crop(warped.face), 1) | dilate_mask(np.isin(regions, HANDS), 2)
            maps[..., 12] *= 1 - apply_gaussian_blur(is_protected, 1)
        maps[..., 14] = crop(composite.novelty)
    else:
        color, is_opaque = crop(warped.color), alpha > 0.2
        image = np.where(is_opaque[..., None], color, fill_push_pull(color, is_opaque).astype(np.uint8))
        maps[..., 2] *= cv2.erode(regions, None) > 0  # seams within the person alone
    points = _to_point_tensor(rig.pose)
    conditioning = torch.from_numpy(maps[None]).permute(0, 3, 1, 2)
    return Inputs(
        to_tensor(image[None]), torch.from_numpy(to_public_labels(labels))[None], points, points, conditioning
    )


def _encode_dressed_source(scene: Scene, size: tuple[int, int]) -> GeneratorInput:
    """As published: the person goes in on white, in the source pose and the new outfit."""
    rigs = scene.model.rig, scene.stack.rig
    viewports = [fit_viewport_to_rig(rig, scene.frame, size) for rig in rigs]
    dressed = pose_outfit(scene.model, scene.outfit, rigs[0]).render(viewports[0])
    alpha = dressed.alpha * (dressed.labels != Label.BAG)
    poses = (
        viewport.transform_pose(rig.pose.select_joints(rig.pose.find_joints_inside(scene.frame)))
        for viewport, rig in zip(viewports, rigs, strict=True)
    )
    pixels = cv2.blendLinear(dressed.color, np.full_like(dressed.color, 255), alpha, 1 - alpha)
    return GeneratorInput(_encode_source(pixels, dressed.labels, *poses), viewports[1], None)


def encode_person(source: Person, target: Pose, *, on_white: bool) -> Inputs:
    """Return a photo as it is, for a generator without the warp. `target` is in that generator's pixels."""
    assert target.size is not None
    viewport = fit_viewport_to_rig(Rig.from_pose(source.skeleton), source.photo.frame, target.size)
    pixels, labels, matte = viewport.sample_person(source)
    if on_white:
        pixels = cut_out_on_white(pixels, matte)
    return _encode_source(
        pixels, labels, viewport.transform_pose(source.skeleton.select_joints(source.visibility)), target
    )


def extract_foreground(pixels: np.ndarray, matte: np.ndarray) -> np.ndarray:
    """Return `pixels` with the person's own colors continued over the edge, where the background mixes in."""
    core = matte > 0.93
    return np.where(core[..., None], pixels, fill_push_pull(pixels, core)).astype(np.uint8)


def cut_out_on_white(pixels: np.ndarray, matte: np.ndarray) -> np.ndarray:
    color = extract_foreground(pixels, matte)
    return cv2.blendLinear(color, np.full_like(color, 255), matte, 1 - matte)


def _encode_source(pixels: np.ndarray, labels: np.ndarray, source: Pose, target: Pose) -> Inputs:
    label_tensor, conditioning = torch.from_numpy(to_public_labels(labels))[None], torch.zeros(1, 0, *labels.shape)
    return Inputs(
        to_tensor(pixels[None]), label_tensor, _to_point_tensor(source), _to_point_tensor(target), conditioning
    )


def _to_point_tensor(pose: Pose) -> torch.Tensor:
    return torch.from_numpy(pose.points).float()[None]
