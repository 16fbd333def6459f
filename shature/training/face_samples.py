"""Training samples of the face network: a head turned from one photo, and another photo of it as the target."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from shature.data.prepared import Pair, PreparedData
from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.geometry import linear_step
from shature.structures.labels import Label
from shature.structures.person import Person
from shature.structures.rig import BodyPart
from shature.training.degradation import Random, make_noise
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import PartTexture
from shature.warping.extraction.model import extract_parts
from shature.warping.view_synthesis import face, head_proxy
from shature.warping.view_synthesis.face import SIDE, FaceCrop
from shature.warping.view_synthesis.head import turn_head
from shature.warping.view_synthesis.head_proxy import ProxyPose

_MAX_VIEW = 10  # steps of the proxy's yaw
_MIN_OUTLINE_VIEW = 4  # from which the outline of nose and chin suffices to align a face with the proxy
_UNSEEN_PROBABILITY = 0.15  # that the source shows none of the face, like a photo from behind
_MAX_ALIGNMENT_SHIFT = 14  # pixels by which a crop's corner may move; a larger shift is a failed alignment
_ECC_CRITERIA = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-3


class Head(NamedTuple):
    texture: PartTexture
    materials: Materials
    pose: ProxyPose
    maps: np.ndarray  # (2·SIDE, 2·SIDE, 5) float16, at twice a crop's scale: relative color, matte and hair


class FaceSample(NamedTuple):
    """float16 maps of (SIDE, SIDE) pixels."""

    crop: FaceCrop
    target: np.ndarray  # 5 channels, as in `Head.maps`


def _extract_head(person: Person) -> Head:
    model = extract_parts(person)
    pose = head_proxy.fit_proxy(model.rig)
    to_frame = geometry.compose_affine(face.get_crop_to_frame(pose), geometry.make_scaling(0.5, (-0.25, -0.25)))
    to_photo = geometry.compose_affine(model.rig.frames[BodyPart.HEAD], to_frame)
    pixels, matte, hair = (
        geometry.warp_affine(array, to_photo, (2 * SIDE, 2 * SIDE), border_value=None)
        for array in (model.pixels, model.matte.pixels, (person.classes == Label.HAIR) * np.uint8(255))
    )
    maps = np.dstack([face.to_relative_color(pixels, model.materials.skin_color), matte / 255, hair / 255])
    return Head(model.textures[BodyPart.HEAD], model.materials, pose, maps.astype(np.float16))


def _warp_maps(head: Head, alignment: np.ndarray) -> np.ndarray:
    """Return `head.maps` on a crop's pixels. `alignment` is the affine map from those to an unaligned crop's."""
    to_maps = geometry.compose_affine(geometry.make_scaling(2, (0.5, 0.5)), alignment)
    maps = head.maps.astype(np.float32)
    return np.dstack([geometry.warp_affine(maps[..., i], to_maps, (SIDE, SIDE), border_value=None) for i in range(5)])


def align_heads(heads: Sequence[Head]) -> list[np.ndarray]:
    """Return each head's maps, aligned to the proxy and then to the mean of the heads with the same view.

    The joints locate a face too coarsely: without this step, the network would learn a blurred one.
    """

    def to_gray(maps: np.ndarray) -> np.ndarray:
        return np.minimum(maps[..., :3].mean(2), 1.3) * maps[..., 3] + maps[..., 3]

    identity, corners = np.eye(2, 3, dtype=np.float32), np.array([[0.2, 0.2], [0.8, 0.2], [0.5, 0.8]]) * SIDE
    views = [abs(head.pose.view) for head in heads]
    images, alignments = [to_gray(_warp_maps(head, identity)) for head in heads], [identity] * len(heads)
    proxies = {view: face.sample_crop_proxy(view) for view in set(views)}
    templates = {view: to_gray(np.dstack([proxy.shading, proxy.alpha])) for view, (proxy, _) in proxies.items()}
    for blur_size, min_view in ((9, _MIN_OUTLINE_VIEW), (5, 0), (3, 0)):
        for index, (view, image) in enumerate(zip(views, images, strict=True)):
            if view < min_view:
                continue
            mask = (proxies[view][1] * (1 - proxies[view][0].scalp) > 0.3).view(np.uint8)
            with suppress(cv2.error):  # no convergence
                _, alignment = cv2.findTransformECC(
                    templates[view], image, alignments[index].copy(), cv2.MOTION_AFFINE, _ECC_CRITERIA, mask, blur_size
                )
                if np.abs(geometry.transform_points(alignment, corners) - corners).max() < _MAX_ALIGNMENT_SHIFT:
                    alignments[index] = alignment
        aligned = [_warp_maps(head, alignment) for head, alignment in zip(heads, alignments, strict=True)]
        for view in templates:
            templates[view] = np.mean([to_gray(maps) for maps, v in zip(aligned, views, strict=True) if v == view], 0)
    return aligned


def generate_samples(dataset: PreparedData, pairs: Sequence[Pair], rng: Random) -> Iterator[FaceSample]:
    """Yield a sample for each pair whose target shows the face. The source's joints are jittered."""
    heads = {name: _extract_head(dataset.load_person(name)) for name in dict.fromkeys(np.ravel(pairs).tolist())}
    heads = {name: head for name, head in heads.items() if abs(head.pose.view) <= _MAX_VIEW}
    targets = dict(zip(heads, (maps.astype(np.float16) for maps in align_heads(list(heads.values()))), strict=True))
    for source_name, target_name in pairs:
        if source_name not in heads or target_name not in heads:
            continue
        source, texture = heads[source_name], heads[source_name].texture
        x, y = source.pose.offset + rng.normal(0, 0.01, 2)
        view = source.pose.view + int(rng.choice([-1, 0, 0, 1]))
        pose = ProxyPose(view, source.pose.scale * rng.uniform(0.93, 1.05), (x, y))
        color = texture.color.copy()
        lighting = np.exp(rng.uniform(0, 0.15) * make_noise(texture.size, 10, rng))[..., None]
        color[..., :3] = np.minimum(color[..., :3] * lighting, 255)
        color[..., 3] *= rng.random() > _UNSEEN_PROBABILITY
        target_pose = replace(heads[target_name].pose, scale=pose.scale)
        crop = face.encode_face(turn_head(replace(texture, color=color), source.materials, pose, target_pose))
        yield FaceSample(FaceCrop(*(np.atleast_3d(maps).astype(np.float16) for maps in crop)), targets[target_name])


def augment_sample(sample: FaceSample, rng: Random) -> list[np.ndarray]:
    """Return float32 (SIDE, SIDE, C) color, alpha, geometry and mask of the input, and the target.

    Studio portraits have no sunglasses, lipstick or hard light. Those are added to both sides, so that they are kept.
    Artifacts are added to the input alone, so that they are removed.
    """
    color, alpha, maps, mask, target = (array.astype(np.float32) for array in (*sample.crop, sample.target))
    x, y, z = cv2.split(maps[..., 2:5] / 4)
    is_observed = (maps[..., 0] * mask[..., 0]).sum() > 100

    def draw_ellipse(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
        return apply_gaussian_blur((np.hypot(dx, dy) < 1) & (z < -0.08), 0.7)[..., None]

    gain = np.exp(rng.uniform(0, 0.12) * make_noise((SIDE, SIDE), 60, rng))[..., None] * np.ones(3, np.float32)
    if is_observed and rng.random() < 0.25:
        lips = draw_ellipse(x / 0.05, (y - 0.1) / 0.02)
        gain *= 1 - lips * rng.uniform(0.3, 1) * np.array([0.15, 0.6, 0.5], np.float32)
    contrast = rng.uniform(0.9, 1.5)
    color, target[..., :3] = (np.maximum(each, 0.01) ** contrast * gain for each in (color, target[..., :3]))
    if is_observed and rng.random() < 0.2:
        lenses = draw_ellipse((np.abs(x) - 0.065) / 0.062, (y + 0.03) / rng.uniform(0.035, 0.055))
        tint = rng.uniform(0.12, 0.4)
        color += apply_gaussian_blur(lenses[..., 0], 1.2)[..., None] * (tint - color)
        target[..., :3] += lenses * (tint - target[..., :3])
    if rng.random() < 0.5:
        artifacts = linear_step(make_noise((SIDE, SIDE), rng.uniform(5, 10), rng), 1.0, 1.8) * maps[..., 0]
        color *= 1 + artifacts[..., None] * rng.uniform(-0.7, 0.3)
    return [np.asarray(array, np.float32) for array in (color, alpha, maps, mask, target)]
