"""Composes the parser's training images on the training device: re-posed people among neighbors and occluders."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from shature.data.ccp import IGNORE
from shature.perception.bone_maps import draw_bone_maps
from shature.perception.dino import PATCH_SIZE
from shature.structures.labels import DETAILS, LOWER, SKIN, Label
from shature.training import parser_scenes as scenes
from shature.training.parser_photometry import degrade_images, sample_uniform
from shature.training.parser_samples import CANVAS_SIZE, ParserSample
from shature.training.parser_targets import SEGMENT_COUNT, compute_targets

_TOKEN_GRIDS = (15, 29), (18, 24), (15, 29), (21, 21), (25, 18)  # columns and rows, in turn
_ANNOTATED_FRACTION = 0.88  # of the images, that come from photos with CCP's own labels
_SEGMENT_PARENTS = 0, 0, 1, 0, 3, 0, 5, 0, 7
_JOINT_RADII = 0, 0.1, 0.1, 0.1, 0.1, 0.2, 0.14, 0.2, 0.14  # torso lengths of a parent that move with a segment too
_SEGMENT_BONES = [1, 2, 3, 5, 6, 8, 9, 11, 12]  # the bone at whose start each segment is attached
# Probabilities
_NEW_BACKGROUND, _PLAIN_BACKGROUND = 0.45, 0.25
_NEIGHBOR, _NEIGHBOR_IN_FRONT, _IDENTICAL_NEIGHBOR = 0.35, 0.25, 0.2
_OBJECT_BEHIND, _OBJECT_IN_FRONT = 0.3, 0.22
_GARMENT_ALONE, _NO_SKELETON = 0.05, 0.08
_DARKER_SKIN, _RECOLORED_GARMENT = 0.3, 0.15


class ParserBatch(NamedTuple):
    image: Tensor  # (B, 3, H, W) in -1..1
    bones: Tensor  # (B, 8, H/7, W/7)
    classes: Tensor  # (B, H/2, W/2) `Label` ids, or IGNORE
    details: Tensor  # (B, H/2, W/2): 0, or 1 plus the index in `DETAILS`, or IGNORE


class ParserBatches:
    """An endless iterable. Every photo must fit CANVAS_SIZE, and is stored on `device`, in 1.8 MB."""

    def __init__(
        self, samples: Sequence[ParserSample], batch_size: int, device: torch.device, rng: np.random.Generator
    ) -> None:
        self._batch_size, self._device, self._rng = batch_size, device, rng
        self._geometries = [scenes.PhotoGeometry.from_pose(each.pose, each.labels.shape[::-1]) for each in samples]
        self._store = torch.zeros(len(samples), *CANVAS_SIZE[::-1], 10, dtype=torch.uint8, device=device)
        self._store[..., -1] = 255
        for index, maps in enumerate(map(compute_targets, tqdm(samples, "Targets"))):
            self._store[index, : maps.shape[0], : maps.shape[1]] = torch.from_numpy(maps).to(device)
        is_annotated = np.array([sample.ccp_ids is not None for sample in samples])
        weights = np.where(is_annotated, _ANNOTATED_FRACTION / is_annotated.sum(), 0)
        weights[~is_annotated] = (1 - _ANNOTATED_FRACTION) / max((~is_annotated).sum(), 1)
        self._weights, self._annotated = weights / weights.sum(), np.flatnonzero(is_annotated)
        # Backgrounds are tiled from the strip to the left of a person.
        self._strip_widths = np.array([(sample.labels > 0).any(0).argmax() for sample in samples]) - 3
        widths = np.maximum(self._strip_widths, 0.01) ** 3.0 * is_annotated
        self._background_weights = widths / widths.sum()

        self._detail_indices = torch.full((256,), IGNORE, device=device)
        self._detail_indices[[0, *map(int, DETAILS)]] = torch.arange(1 + len(DETAILS), device=device)
        self._parents = torch.tensor(_SEGMENT_PARENTS, device=device).view(1, -1, 1, 1)
        self._skin, self._lower = (torch.tensor(each, device=device) for each in (SKIN, LOWER))

    def __iter__(self) -> Iterator[ParserBatch]:
        while True:
            for columns, rows in _TOKEN_GRIDS:
                yield self._compose_batch((columns * PATCH_SIZE, rows * PATCH_SIZE))

    def _sample_scene(self, size: tuple[int, int]) -> dict[str, np.ndarray | float]:
        rng, photos = self._rng, self._geometries
        index, neighbor = rng.choice(len(photos), p=self._weights), rng.choice(self._annotated)
        if photos[index].is_whole_body and rng.random() < _IDENTICAL_NEIGHBOR:
            neighbor = index
        person = scenes.place_person(photos[index], size, rng)
        backgrounds = rng.choice(len(photos), 2, p=self._background_weights)
        is_garment = rng.random() < _GARMENT_ALONE and photos[index].is_whole_body and not person.is_moved.any()
        has_skeleton = rng.random() > (0.6 if is_garment else _NO_SKELETON)
        is_cluttered = has_skeleton and not is_garment
        has_new_background = is_garment or person.is_moved.any() or rng.random() < _NEW_BACKGROUND
        depth_order = rng.random(SEGMENT_COUNT // 2).repeat(2) + np.tile([0, 0.01], SEGMENT_COUNT // 2)
        return {
            "index": index,
            "size": photos[index].size,
            "to_photo": person.to_photo[:, :2],
            "priority": np.append(2.5, depth_order + 3 * person.is_moved[1:] + 1.2 * (np.arange(8) < 4)),
            "joints": photos[index].bones[_SEGMENT_BONES, 0],
            "joint_radii": np.multiply(_JOINT_RADII, photos[index].torso_length) * person.is_moved,
            "bones": scenes.perturb_bones(person, rng),
            "torso_length": person.torso_length,
            "has_skeleton": has_skeleton,
            "garment": is_garment * rng.integers(1, 3),  # 1 for the upper one, 2 for the lower one
            "has_new_background": has_new_background,
            "is_plain": has_new_background and (is_garment or rng.random() < _PLAIN_BACKGROUND),
            "backgrounds": backgrounds,
            "strip_widths": np.maximum(self._strip_widths[backgrounds], 1),
            "to_backgrounds": np.array([scenes.place_background(photos[each], size, rng)[:2] for each in backgrounds]),
            "background_heights": np.array([photos[each].size[1] - 1 for each in backgrounds]),
            "neighbor": neighbor,
            "to_neighbor": scenes.place_neighbor(photos[neighbor], person, rng)[:2],
            "has_neighbor": is_cluttered and rng.random() < _NEIGHBOR,
            "to_objects": np.array([scenes.place_object(person, rng)[:2] for _ in range(2)]),
            "has_objects": is_cluttered & (rng.random(2) < (_OBJECT_BEHIND, _OBJECT_IN_FRONT)),
        }

    def _sample_scenes(self, size: tuple[int, int]) -> dict[str, Tensor]:
        """Return the batched float32 values of `_sample_scene`, uploaded in one transfer."""
        rows = [self._sample_scene(size) for _ in range(self._batch_size)]
        arrays = {key: np.array([row[key] for row in rows], np.float32) for key in rows[0]}
        packed = torch.from_numpy(np.concatenate([array.ravel() for array in arrays.values()])).to(self._device)
        chunks = packed.split([array.size for array in arrays.values()])
        return {key: chunk.view(array.shape) for (key, array), chunk in zip(arrays.items(), chunks, strict=True)}

    def _transform_grid(self, matrices: Tensor, size: tuple[int, int], stride: int = 1) -> tuple[Tensor, Tensor]:
        """Return x and y, each (..., height/stride, width/stride), of the image's pixels under (..., 2, 3) maps."""
        x, y = (torch.arange((stride - 1) / 2, side, stride, device=self._device) for side in size)
        a, b, c, d, e, f = matrices.flatten(-2)[..., None, None].unbind(-3)
        return a * x + (b * y[:, None] + c), d * x + (e * y[:, None] + f)

    def _read_colors(self, indices: Tensor, channels: slice, x: Tensor, y: Tensor) -> Tensor:
        """Return (B, channels, H, W) in 0..1, sampled bilinearly at (B, H, W) coordinates; 0 outside the canvas."""
        photos = self._store[..., channels][indices.long()].permute(0, 3, 1, 2).contiguous() / 255
        grid = torch.stack([x * (2 / (CANVAS_SIZE[0] - 1)) - 1, y * (2 / (CANVAS_SIZE[1] - 1)) - 1], -1)
        return F.grid_sample(photos, grid, align_corners=True)

    def _read_ids(self, indices: Tensor, channel: int, x: Tensor, y: Tensor) -> Tensor:
        """Return the uint8 ids nearest to the coordinates, which have the shape (B, ...)."""
        columns, rows = (each.round().clamp(0, side - 1).long() for each, side in zip((x, y), CANVAS_SIZE, strict=True))
        return self._store[..., channel][indices.long().view(-1, *[1] * (x.dim() - 1)), rows, columns]

    def _find_front_segments(self, scene: dict[str, Tensor], size: tuple[int, int]) -> tuple[Tensor, Tensor]:
        """Return the (B, H/2, W/2) segment that is visible at each pixel, and the mask of pixels near any segment."""
        x, y = self._transform_grid(scene["to_photo"], size, 2)
        segments = self._read_ids(scene["index"], 9, x, y)
        joint_x, joint_y = scene["joints"][..., None, None].unbind(2)
        near_joint = torch.hypot(x - joint_x, y - joint_y) < scene["joint_radii"][..., None, None]
        is_member = segments == torch.arange(SEGMENT_COUNT, device=self._device).view(1, -1, 1, 1)
        is_member |= near_joint & (segments == self._parents)
        is_member &= (x > -1) & (y > -1) & (x < CANVAS_SIZE[0]) & (y < CANVAS_SIZE[1])
        is_opaque = self._read_ids(scene["index"], 6, x, y) > 127
        score, front = (is_member * (scene["priority"][..., None, None] + 1 + 10 * is_opaque)).max(1)
        return front, score > 0

    @torch.no_grad()
    def _compose_batch(self, size: tuple[int, int]) -> ParserBatch:
        scene, count = self._sample_scenes(size), self._batch_size

        def get_flag(name: str) -> Tensor:
            return scene[name].view(count, -1, 1, 1)

        def draw_flag(probability: float) -> Tensor:
            return sample_uniform(0, 1, (count, 1, 1, 1), self._device) < probability

        def draw_values(low: float, high: float, channels: int = 1) -> Tensor:
            return sample_uniform(low, high, (count, channels, 1, 1), self._device)

        def enlarge(maps: Tensor) -> Tensor:
            return maps.repeat_interleave(2, -1).repeat_interleave(2, -2)

        def soften(mask: Tensor) -> Tensor:
            return F.avg_pool2d(mask[:, None].float(), 3, 1, 1, count_include_pad=False)

        # The person
        front, is_covered = self._find_front_segments(scene, size)
        indices = enlarge(front).flatten(1)
        a, b, c, d, e, f = (
            each.gather(1, indices).view(count, size[1], size[0]) for each in scene["to_photo"].flatten(2).unbind(2)
        )
        columns, rows = (torch.arange(side, device=self._device) for side in size)
        x, y = a * columns + b * rows[:, None] + c, d * columns + e * rows[:, None] + f
        original, color, matte = self._read_colors(scene["index"], slice(7), x, y).split([3, 3, 1], 1)
        labels = self._read_ids(scene["index"], 7, x, y).long()
        is_in_photo = (x >= 0) & (y >= 0) & (x <= get_flag("size")[:, 0] - 1) & (y <= get_flag("size")[:, 1] - 1)
        is_upper, is_lower = labels == Label.UPPER, (labels[..., None] == self._lower).any(-1)
        garment = get_flag("garment")[:, 0]
        matte = matte * soften(enlarge(is_covered) & ((garment == 0) | torch.where(garment == 1, is_upper, is_lower)))
        is_kept = (get_flag("has_new_background") == 0) & is_in_photo[:, None]
        color = torch.where(is_kept, original, color)
        darker = color ** draw_values(1, 1.5) * draw_values(0.3, 0.8) * draw_values(0.93, 1.07, 3)
        color = color.lerp(darker, soften((labels[..., None] == self._skin).any(-1)) * matte * draw_flag(_DARKER_SKIN))
        for mask in (is_upper, is_lower):
            recolored = (color + draw_values(0.001, 0.04)) ** draw_values(0.35, 1.3) * draw_values(0.65, 1.1, 3)
            color = color.lerp(recolored, soften(mask) * matte * draw_flag(_RECOLORED_GARMENT))

        # The surroundings
        textures = []
        for layer in range(2):
            u, v = self._transform_grid(scene["to_backgrounds"][:, layer], size)
            u, v = (
                limit - (each.remainder(2 * limit) - limit).abs()
                for each, limit in (
                    (u, get_flag("strip_widths")[:, layer]),
                    (v, get_flag("background_heights")[:, layer]),
                )
            )
            textures.append(self._read_colors(scene["backgrounds"][:, layer], slice(3), u, v))
        plain = torch.where(draw_flag(0.6), draw_values(0.82, 1.05), draw_values(0.1, 0.9) * draw_values(0.6, 1.2, 3))
        image = torch.where(
            is_kept, color, textures[0].lerp(plain, get_flag("is_plain") * draw_values(0.9, 1.1).clamp(max=1))
        )
        u, v = self._transform_grid(scene["to_objects"], size)
        exponent = draw_values(2, 9, 2)
        objects = soften((u.abs() ** exponent + v.abs() ** exponent < 1).flatten(0, 1)).view_as(u)
        objects = objects * get_flag("has_objects")
        flat = draw_values(0, 0.9) * draw_values(0.7, 1.1, 3)
        object_color = textures[1].lerp(flat, draw_values(-0.5, 0.9).clamp(min=0))
        u, v = self._transform_grid(scene["to_neighbor"], size)
        neighbor_color, neighbor = self._read_colors(scene["neighbor"], slice(3, 7), u, v).split([3, 1], 1)
        neighbor, is_in_front = neighbor * get_flag("has_neighbor"), draw_flag(_NEIGHBOR_IN_FRONT)
        image = (
            image.lerp(object_color, objects[:, :1]).lerp(neighbor_color, neighbor * ~is_in_front).lerp(color, matte)
        )
        for layer_color, alpha in ((neighbor_color, neighbor * is_in_front), (object_color, objects[:, 1:])):
            image, matte = image.lerp(layer_color, alpha), matte * (1 - alpha)

        # The targets
        is_background = F.avg_pool2d(matte, 2)[:, 0] < 0.5
        details = self._detail_indices[self._read_ids(scene["index"], 8, x, y)[:, ::2, ::2].long()]
        return ParserBatch(
            2 * degrade_images(image) - 1,
            draw_bone_maps(scene["bones"], scene["torso_length"], size) * get_flag("has_skeleton"),
            labels[:, ::2, ::2].masked_fill(is_background, Label.BACKGROUND),
            details.masked_fill(is_background, IGNORE),
        )
