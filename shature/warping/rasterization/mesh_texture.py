"""The texture of one layer on the source photo's grid: its visible pixels, and beneath its neighbors the completion.

While a layer moves with its neighbors, it is exactly its region of the photo. As it separates from one, the pixels
along their boundary that belonged to that neighbor (a cuff, a cast shadow) give way to the completed texture.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask, find_nearest_indices
from shature.structures.labels import Label
from shature.structures.rig import BodyPart
from shature.warping.completion.part_texture import OBSERVED, PartTexture, resample_maps
from shature.warping.extraction.model import ArticulatedModel
from shature.warping.extraction.regions import OFF_FRAME
from shature.warping.rasterization.mesh import TriangleMesh

# In pixels of the model's grid.
_CELL_SIZE = 6
_MESH_MARGIN = 4
_OUTLINE_WIDTH = 2.5  # on either side of the person's outline, where the matte alone decides the opacity
_CONTACT_RANGE = 20, 13  # distances from a neighbor between which a visible pixel can be replaced
_PADDING = 8


class ShadedTexture(NamedTuple):
    """Maps on a `MeshTexture`'s grid. A pixel's opacity is `opacity[..., 0] * matte + opacity[..., 1]`."""

    color: np.ndarray  # (h, w, 4) uint8: RGB and confidence
    source_uv: np.ndarray  # (h, w, 3) float32, as in `PartTexture`
    opacity: np.ndarray  # (h, w, 2) float32
    labels: np.ndarray  # (h, w) uint8


@dataclass(frozen=True, eq=False)
class MeshTexture:
    """Maps are (h, w), on a crop of the model's grid."""

    to_photo: np.ndarray  # affine, from these pixels to the photo's
    mesh: TriangleMesh
    completed: PartTexture  # resampled to this grid
    completed_opacity: np.ndarray  # `completed.alpha`, widened across the outline for the matte to cut
    own: np.ndarray  # bool: the layer's visible region, and the background that is nearest to it
    overlap: np.ndarray  # bool: `own` and one pixel of its neighbors, which closes the seams
    neighbor: np.ndarray  # uint8: the id of the nearest other region
    contact: np.ndarray  # 0..1: how close that region is
    protrusion: np.ndarray  # 0..1: where the completed texture extends beyond the person's outline
    is_observed: np.ndarray  # bool: where the completed texture is the photo's own pixel
    photo_uv: np.ndarray  # (h, w, 2)

    @staticmethod
    def build(model: ArticulatedModel, region: int, texture: PartTexture | None) -> MeshTexture:
        """Combine a `region` of the photo with its completed `texture`. A carried object has none."""
        low, size = _find_crop(model, region, texture)
        # A template or a synthesized head is finer than the model's grid, and has no photo to take its detail from.
        zoom = 2 if texture is not None and texture.resolution > 1.2 * model.materials.resolution else 1
        to_grid, size = geometry.make_scaling(1 / zoom, low), (size[0] * zoom, size[1] * zoom)
        to_photo = geometry.compose_affine(model.to_photo, to_grid)
        ids = geometry.warp_affine(model.regions.ids, to_grid, size, nearest=True, border_value=OFF_FRAME)
        distance = geometry.warp_affine(model.regions.distance, to_grid, size, nearest=True, border_value=1e4)
        own = (ids == region) & (distance > -2 * _OUTLINE_WIDTH)
        photo_uv = geometry.transform_points(to_photo, np.dstack(np.broadcast_arrays(*geometry.make_grid(size))))
        photo_uv = photo_uv.astype(np.float32)
        if texture is None:
            color = np.full((*own.shape, 4), OBSERVED, np.uint8)
            source_uv, labels = np.dstack([photo_uv, np.ones_like(distance)]), np.full_like(ids, Label.BAG)
            completed = PartTexture(color, source_uv, own.astype(np.float32), labels, to_photo)
        else:
            completed = _resample_to_grid(texture, model.rig.frames[BodyPart(region)], to_photo, size)

        others = (ids != region) & (distance > 0) & (ids != OFF_FRAME)
        neighbor = ids.ravel()[find_nearest_indices(others)] if others.any() else ids
        neighbor_distance = cv2.distanceTransform((~others).view(np.uint8), cv2.DIST_L2, 3) / zoom
        on_outline = own & (distance < _OUTLINE_WIDTH)
        opacity = np.where(on_outline, cv2.dilate(completed.alpha, None, iterations=3 * zoom), completed.alpha)
        beyond = (completed.alpha > 0.5) & (distance < -_OUTLINE_WIDTH - 0.5)
        offset = np.abs(completed.source_uv[..., :2] - photo_uv)
        tolerance = 0.3 * geometry.get_scale(to_photo)
        return MeshTexture(
            to_photo,
            TriangleMesh.from_mask(
                dilate_mask(own | (completed.alpha > 0.02), _MESH_MARGIN * zoom), completed.alpha, _CELL_SIZE * zoom
            ),
            completed,
            opacity,
            own,
            own | dilate_mask(own, zoom) & (ids != OFF_FRAME),
            np.where(ids == region, neighbor, ids),
            geometry.linear_step(neighbor_distance, *_CONTACT_RANGE),
            apply_gaussian_blur(dilate_mask(beyond, 6 * zoom), 1.5 * zoom),
            (offset[..., 0] < tolerance) & (offset[..., 1] < tolerance) & (completed.source_uv[..., 2] > 0.99),
            photo_uv,
        )

    @property
    def rest_vertices(self) -> np.ndarray:
        """(V, 2) in the photo's pixels."""
        return geometry.transform_points(self.to_photo, self.mesh.uv)

    def shade(self, separations: np.ndarray, in_front: np.ndarray, minimum: float, replacement: float) -> ShadedTexture:
        """Return the maps to draw.

        `separations` (0..1) and `in_front` (bool) say for each region id how far this layer has moved relative to it,
        and whether it is drawn over this layer. The separation is at least `minimum` everywhere. `replacement` (0..1)
        is how far the completed texture has an outline of its own, which the matte does not cut.
        """
        completed = self.completed
        separation = np.maximum(cv2.blur(separations.take(self.neighbor), (5, 5)) * self.contact, np.float32(minimum))
        is_covered = in_front.take(self.neighbor) & ~self.own
        weight = np.maximum(separation, is_covered)
        opacity = np.maximum(self.completed_opacity * weight, self.overlap * (1 - separation))
        opacity = np.where(self.overlap, np.maximum(opacity, self.completed_opacity), opacity)
        uncut = np.maximum(self.protrusion, np.float32(replacement)) * separation

        # A visible pixel that the completion replaces fades to the coarse color, and from there to its new source.
        is_replaced = self.overlap & ~self.is_observed
        from_photo = is_replaced & (separation < 0.5)
        source_uv, color = completed.source_uv.copy(), completed.color.copy()
        source_uv[from_photo, :2], source_uv[from_photo, 2] = self.photo_uv[from_photo], 1
        source_uv[is_replaced, 2] *= np.abs(2 * separation[is_replaced] - 1)
        # Between two pixels with different sources, an interpolated coordinate would lead to a third.
        jumps = cv2.morphologyEx(from_photo.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        source_uv[jumps & ~from_photo & ~self.is_observed, 2] = 0
        extended = jumps & ~self.overlap
        source_uv[extended, :2], source_uv[extended, 2] = self.photo_uv[extended], 1 - separation[extended]
        color[is_replaced, 3] = OBSERVED - separation[is_replaced] * (OBSERVED - color[is_replaced, 3])
        return ShadedTexture(
            color, source_uv, cv2.merge([opacity * (1 - uncut), completed.alpha * uncut]), completed.labels
        )


def _find_crop(model: ArticulatedModel, region: int, texture: PartTexture | None) -> tuple[np.ndarray, tuple[int, int]]:
    """Return the origin and size, on the model's grid, of a box around a region and its texture."""
    left, top, width, height = cv2.boundingRect(
        ((model.regions.ids == region) & (model.regions.distance > 0)).view(np.uint8)
    )
    points = [(left, top), (left + width, top + height)] if width else []
    if texture is not None:
        to_photo = geometry.compose_affine(model.rig.frames[BodyPart(region)], texture.to_frame)
        to_grid = geometry.compose_affine(geometry.invert_affine(model.to_photo), to_photo)
        points += geometry.transform_points(to_grid, np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * texture.size).tolist()
    low = np.floor(np.min(points, 0)) - _PADDING
    width, height = (np.ceil(np.max(points, 0)) + _PADDING - low).astype(int).tolist()
    return low, (width, height)


def _resample_to_grid(
    texture: PartTexture, frame: np.ndarray, to_photo: np.ndarray, size: tuple[int, int]
) -> PartTexture:
    from_photo = geometry.invert_affine(geometry.compose_affine(frame, texture.to_frame))
    matrix = geometry.compose_affine(from_photo, to_photo)

    def resample(array: np.ndarray, interpolation: int, border: int) -> np.ndarray:
        return cv2.warpAffine(array, matrix, size, flags=interpolation | cv2.WARP_INVERSE_MAP, borderMode=border)

    return resample_maps(texture, resample, to_photo)
