"""Deformed layers, drawn back to front at any resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from shature.imageops import geometry
from shature.structures.rig import Rig
from shature.structures.viewport import Viewport
from shature.warping.rasterization.mesh import Fragments
from shature.warping.rasterization.mesh_texture import MeshTexture, ShadedTexture
from shature.warping.rasterization.outline import PredictedOutline
from shature.warping.rasterization.warped_image import WarpedImage
from shature.warping.view_synthesis.layers import CarriedLayer, Layer

_SAMPLE_DENSITY = 56  # texture coordinates per torso length that are rasterized exactly
_EDGE_GAIN = 1.8
_GRAIN_RESOLUTION = 40  # pixels per torso length: what an image of this scale lacks is the cloth's grain


@dataclass(frozen=True, eq=False)
class PosedLayer:
    layer: Layer | CarriedLayer
    texture: MeshTexture
    maps: ShadedTexture
    vertices: np.ndarray  # (V, 2) of `texture.mesh`, in the target frame's pixels
    motion: np.ndarray  # (V,) 0..1: how far each vertex differs from the photo
    novelty: float  # 0..1: how far its outline is a guess, because of a turn or a swap

    def sample_alpha(self, fragments: Fragments, scale: float) -> tuple[Fragments, np.ndarray] | None:
        """Return `fragments` without their transparent margin, and their opacity; None if all are transparent.

        The image has `scale` pixels for each of the source photo's.
        """
        cut, uncut = cv2.split(cv2.remap(self.maps.opacity, fragments.uv, None, cv2.INTER_LINEAR))
        total = cut + uncut
        is_visible = (total > 0.5 - 0.5 / _EDGE_GAIN) & fragments.coverage
        left, top, width, height = cv2.boundingRect(is_visible.view(np.uint8))
        if not width:
            return None
        box = np.s_[top : top + height, left : left + width]
        fragments, total = fragments.crop(*box), total[box]
        # The maps are coarser than the photo, so their edges are steepened.
        gain = np.clip((total - 0.5) * _EDGE_GAIN + 0.5, 0, 1) / (total + np.float32(1e-6))
        x, y = cv2.split(cv2.transform(fragments.uv, self.texture.to_photo))
        matte = self.layer.model.matte.sample(x, y, scale)
        return fragments, (cut[box] * matte * np.float32(1 / 255) + uncut[box]) * gain * fragments.coverage

    def sample_color(self, fragments: Fragments, scale: float) -> np.ndarray:
        """Return RGB from the photo itself wherever the texture has a source there, and else its coarse color."""
        x, y, weight = cv2.split(_remap(self.maps.source_uv, fragments))
        image, torso_length = self.layer.image, self.layer.model.rig.torso_length
        sharp = image.sample(x, y, scale)
        coarse = _remap(cv2.cvtColor(self.maps.color, cv2.COLOR_RGBA2RGB), fragments)
        if (
            scale * geometry.get_scale(self.texture.to_photo) > 1
            and (grainy := cv2.compare(weight, -0.3, cv2.CMP_LT)).any()
        ):
            grain = cv2.subtract(sharp, image.sample(x, y, _GRAIN_RESOLUTION / torso_length), dtype=cv2.CV_16S)
            cv2.add(coarse, grain, coarse, grainy, cv2.CV_8U)
        weight = np.maximum(weight, 0)
        return cv2.blendLinear(sharp, coarse, weight, 1 - weight)

    def sample_strain(self, fragments: Fragments, torso_length: float) -> np.ndarray:
        mesh, model = self.texture.mesh, self.layer.model
        pixel_size = geometry.get_scale(self.texture.to_photo) * torso_length / model.rig.torso_length
        cell_size = mesh.uv[mesh.triangles[0, 1], 0] - mesh.uv[mesh.triangles[0, 0], 0]
        columns, rows = np.round((mesh.uv + 0.5) / cell_size).astype(int).T
        grid = np.zeros((rows.max() + 1, columns.max() + 1), np.float32)
        grid[rows, columns] = mesh.compute_strain(self.vertices / pixel_size)
        return cv2.remap(grid, (fragments.uv + 0.5) / np.float32(cell_size), None, cv2.INTER_LINEAR)


@dataclass(frozen=True, eq=False)
class LayerStack:
    rig: Rig
    layers: Sequence[PosedLayer]  # back to front
    motions: np.ndarray  # (256,) 0..1 for each region id: how far it differs from the photo
    separations: np.ndarray  # (256, 256) 0..1 for each two region ids: how far they have moved apart
    outline: PredictedOutline | None = None
    handover: tuple[LayerStack, float] | None = None  # another view that is cross-faded in, and its weight

    @property
    def novelties(self) -> np.ndarray:
        """(256,): `PosedLayer.novelty` for each region id."""
        table = np.zeros(256, np.float32)
        np.maximum.at(table, [posed.layer.region for posed in self.layers], [posed.novelty for posed in self.layers])
        return table

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        points = np.vstack([layer.vertices for layer in self.layers])
        return points.min(0), points.max(0)

    def render(self, viewport: Viewport, *, maps: bool = True, colors: bool = True) -> WarpedImage:
        """Without `maps`, `confidence`, `labels` and `strain` stay 0. Without `colors`, `color` does."""
        shape = viewport.size[::-1]
        color, alpha, strain = np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        regions, confidence, labels = (np.zeros(shape, np.uint8) for _ in range(3))
        torso_length = self.rig.torso_length * viewport.scale
        step = max(1, int(torso_length / _SAMPLE_DENSITY))
        for posed in self.layers:
            vertices = (posed.vertices - viewport.origin) * viewport.scale
            fragments = posed.texture.mesh.rasterize(vertices, viewport.size, step)
            scale = torso_length / posed.layer.model.rig.torso_length
            if not (visible := fragments and posed.sample_alpha(fragments, scale)):
                continue
            fragments, cover = visible
            box = fragments.box
            in_front = (cover > 0.5) | (cover > alpha[box])
            regions[box][in_front] = posed.layer.region
            if maps:
                np.copyto(confidence[box], _remap(posed.maps.color[..., 3].copy(), fragments), where=in_front)
                np.copyto(labels[box], _remap(posed.maps.labels, fragments, cv2.INTER_NEAREST), where=in_front)
                np.copyto(strain[box], posed.sample_strain(fragments, self.rig.torso_length), where=in_front)
            behind = alpha[box] * (1 - cover)
            if colors:
                color[box] = cv2.blendLinear(
                    posed.sample_color(fragments, scale), color[box], cover * 100, behind * 100
                )
            alpha[box] = cover + behind
        is_opaque = alpha > 0.4
        warped = WarpedImage(color, alpha, *(array * is_opaque for array in (regions, confidence, labels, strain)))
        warped = self.outline.apply(warped, viewport, torso_length) if self.outline else warped
        if self.handover is None:
            return warped
        other, weight = self.handover
        return warped.cross_fade(other.render(viewport, maps=maps, colors=colors), weight)


def _remap(array: np.ndarray, fragments: Fragments, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.remap(array, fragments.uv, None, interpolation, borderMode=cv2.BORDER_REPLICATE)
