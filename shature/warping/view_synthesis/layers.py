"""The layers of an outfit, and the choice of each one's texture for a target yaw."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.texture import Texture, apply_gain
from shature.structures.labels import Label, select_labels
from shature.structures.rig import FEET, HANDS, LIMB_OF, BodyPart, Rig
from shature.structures.skeleton import wrap_angle
from shature.warping.completion import templates
from shature.warping.completion.part_texture import PartTexture, resample_texture
from shature.warping.extraction.model import ArticulatedModel
from shature.warping.rasterization.mesh_texture import MeshTexture
from shature.warping.view_synthesis import face, head, head_proxy, torso

_YAW_NOISE = np.radians(12)  # a smaller turn is within the pose estimator's error
_MAX_SLIDE = np.radians(44)  # the largest turn that `head.slide_face` follows
_MAX_PHOTO_TURN = np.radians(66)  # up to this turn the photo's face is kept, although it lags behind the pose
_MIN_POINTING_YAW = np.radians(26)  # from which toes point sideways. No preset has this yaw: see `handover`.
_MIN_MIRROR_GAIN = np.radians(33)  # by which a mirrored head must be nearer. No preset has half of this yaw.
_PROFILE_YAW = np.radians(78)
_BACK_VIEW_YAW = np.radians(112)


class ViewChoice(NamedTuple):
    """The discrete part of a `TextureView`."""

    is_mirrored: bool
    is_proxy: bool = False


class TextureView(NamedTuple):
    """A layer's texture for one yaw."""

    texture: PartTexture | None  # None for a carried object, which is the photo's pixels alone
    is_mirrored: bool  # whether it is to be drawn mirrored across its bone
    change: float = 0.0  # 0..1: how far it differs from the photo, however the layer moves
    replacement: float = 0.0  # 0..1: how far its outline is not the photo's


@dataclass(eq=False)
class Layer:
    """One body part's texture. Derived textures are cached on the instance, since a drag repeats its requests."""

    part: BodyPart
    texture: PartTexture
    model: ArticulatedModel  # from which `texture` was extracted
    image: Texture  # what `texture.source_uv` refers to
    scale: float = 1.0  # at which it is drawn
    cuff: PartTexture | None = None  # of a hand or a foot: the forearm or shin, whose cloth may hang over it

    _latest_torso: tuple[object, PartTexture | None] = field(default=(None, None), init=False)

    @property
    def region(self) -> int:
        return self.part

    @cached_property
    def get_mesh_texture(self) -> Callable[[PartTexture | None], MeshTexture]:
        """Return the `MeshTexture` of one of this layer's views."""
        return lru_cache(4)(partial(MeshTexture.build, self.model, self.region))

    @cached_property
    def is_synthesized(self) -> bool:
        """Whether the photo shows none of it."""
        return not self.texture.source_uv[self.texture.alpha > 0.5, 2].any()

    @property
    def is_template_shoe(self) -> bool:
        """Such a shoe has a view for every yaw, so `Deformation.turn_foot` does not apply."""
        return self.part in FEET and self.is_synthesized

    @cached_property
    def pointing(self) -> float:
        """How far a foot points sideways in the photo, from -1 to 1."""
        (x, y), alpha = self.texture.coordinates, self.texture.alpha
        return float(np.clip((alpha * x * (y > 0.08)).sum() / ((alpha * (y > 0.08)).sum() + 1) / 0.1, -1, 1))

    @cached_property
    def _reverse_side(self) -> PartTexture:
        return torso.synthesize_reverse_side(self.texture, self.model, is_top=self.part == BodyPart.TOP)

    @cached_property
    def _make_template_shoe(self) -> Callable[[int], PartTexture]:
        return cache(lambda view: self._occlude_by_cuff(templates.make_shoe(self.part, self.model.materials, view)))

    @cached_property
    def _occluded_texture(self) -> PartTexture:
        """`texture` beneath `cuff`. If both are from the same photo, the cuff's occlusion is already in `texture`."""
        is_from_same_photo = self.cuff is self.model.textures.get(BodyPart(self.part - 1)) and not self.is_synthesized
        return self.texture if is_from_same_photo else self._occlude_by_cuff(self.texture)

    def _occlude_by_cuff(self, texture: PartTexture) -> PartTexture:
        """Return a hand's or foot's `texture`, hidden and shadowed by the cloth of `cuff`."""
        if self.cuff is None:
            return texture
        x, y = texture.coordinates
        cuff = resample_texture(self.cuff, x, y + LIMB_OF[self.part][0].lengths[1], texture.to_frame)
        cloth = apply_gaussian_blur(
            select_labels(cuff.labels, (Label.UPPER, Label.PANTS)) & (cuff.alpha > 0.9), 0.005 * texture.resolution
        )
        color = texture.color.copy()
        color[..., :3] = apply_gain(color[..., :3], 1 - 0.7 * apply_gaussian_blur(cloth, 0.025 * texture.resolution))
        return replace(texture, color=color).multiply_alpha(1 - cloth)

    @cached_property
    def _proxy_pose(self) -> head_proxy.ProxyPose:
        return head_proxy.fit_proxy(self.model.rig)

    @cached_property
    def _turn_head(self) -> Callable[[head_proxy.ProxyPose], PartTexture]:
        turn = partial(head.turn_head, self.texture, self.model.materials, self._proxy_pose)
        return lru_cache(8)(lambda pose: face.repaint_face(turn(pose), face.load_face_network()))

    def choose_view(self, yaw: float, head_yaw: float) -> ViewChoice:
        if self.part == BodyPart.HEAD:
            return (
                ViewChoice(False, True) if self.is_synthesized else _choose_head_view(self.model.rig.head_yaw, head_yaw)
            )
        turn = abs(wrap_angle(yaw - self.model.rig.yaw))
        if (
            self.part in FEET
            and turn > _MAX_SLIDE
            and abs(np.sin(yaw)) > np.sin(_MIN_POINTING_YAW)
            and abs(self.pointing) > 0.2
        ):
            return ViewChoice(bool(self.pointing * np.sin(yaw) < 0))  # toes follow the direction of the turn
        return ViewChoice(torso.shows_other_side(turn))

    def synthesize_view(self, rig: Rig) -> TextureView:
        """Return the texture as it looks on a body that is turned like `rig`."""
        mirrored, is_proxy = self.choose_view(rig.yaw, rig.head_yaw)
        if self.part == BodyPart.HEAD:
            return self._synthesize_head_view(rig, mirrored, is_proxy)
        angle = wrap_angle(rig.yaw - self.model.rig.yaw)
        profile, change = torso.get_profile_weight(angle), min(4 * torso.get_synthesis_weight(angle), 1)
        replacement = float(self.part in self.model.synthesized_parts | self.model.mirrored_parts)
        if self.is_template_shoe:
            return TextureView(self._make_template_shoe(templates.get_shoe_view(rig.yaw)), False, change, 1)
        if self.part in FEET + HANDS:
            return TextureView(self._occluded_texture, mirrored, change, replacement)
        if self.part in (BodyPart.TOP, BodyPart.HIPS) and change and self.texture.alpha.any():
            key = round(angle, 2), tuple(rig.torso_profile.round(2).ravel()) if profile else ()
            latest_key, texture = self._latest_torso
            if key != latest_key:
                texture = self._turn_torso(rig, angle)
                self._latest_torso = key, texture
            return TextureView(texture, mirrored, change, min(4 * profile, 1))
        if profile and self.part in (BodyPart.R_UPPER_ARM, BodyPart.L_UPPER_ARM):
            return TextureView(torso.round_shoulder(self.texture, profile), mirrored, change, replacement)
        return TextureView(self.texture, mirrored, change, replacement)

    def _turn_torso(self, rig: Rig, angle: float) -> PartTexture:
        texture = torso.rotate_cylinder(self.texture, self._reverse_side, self.model.rig.yaw, angle)
        if profile := torso.get_profile_weight(angle):
            texture = torso.center_hem(texture, self.model.rig, profile)
            if self.part == BodyPart.TOP and texture.alpha.any():
                texture = torso.reshape_shoulders(texture, self.model.rig, rig, torso.shows_other_side(angle), profile)
        return texture

    def _synthesize_head_view(self, rig: Rig, mirrored: bool, is_proxy: bool) -> TextureView:
        source_yaw, yaw = self.model.rig.head_yaw, rig.head_yaw
        if is_proxy:
            keeps_scale = abs(source_yaw) < _MAX_SLIDE and not self.is_synthesized
            pose = face.snap_view(head_proxy.fit_proxy(rig, self._proxy_pose.scale if keeps_scale else None))
            return TextureView(self._turn_head(pose), False, float(abs(yaw - source_yaw) > _YAW_NOISE), 1)
        angle = wrap_angle((-yaw if mirrored else yaw) - source_yaw)
        if abs(angle) <= _YAW_NOISE or abs(source_yaw) > _PROFILE_YAW:
            return TextureView(self.texture, mirrored, float(mirrored))
        slide = float(np.sign(angle) * (min(abs(angle), _MAX_SLIDE) - _YAW_NOISE))
        return TextureView(self._slide_face(round(slide, 2)), mirrored, max(float(mirrored), min(abs(slide) / 0.05, 1)))

    @cached_property
    def _slide_face(self) -> Callable[[float], PartTexture]:
        return lru_cache(2)(partial(head.slide_face, self.texture))


def _choose_head_view(source_yaw: float, yaw: float) -> ViewChoice:
    """Choose the photo's head, mirrored or with its face shifted, wherever possible, and else the head proxy."""
    direct_turn, mirrored_turn = abs(wrap_angle(yaw - source_yaw)), abs(wrap_angle(yaw + source_yaw))
    is_mirrored = mirrored_turn + (_MIN_MIRROR_GAIN if direct_turn < _MAX_PHOTO_TURN else 0) < direct_turn
    # Turning toward the camera needs the hidden cheek, whose mirror image seldom fits.
    toward_camera = abs(yaw) < abs(source_yaw) < _PROFILE_YAW or (
        _PROFILE_YAW - _MAX_SLIDE < abs(yaw) < abs(source_yaw) < _BACK_VIEW_YAW + 2 * _YAW_NOISE
    )
    max_turn = _MAX_PHOTO_TURN if max(abs(yaw), abs(source_yaw)) < _BACK_VIEW_YAW else _MAX_SLIDE
    if (mirrored_turn if is_mirrored else direct_turn) > max_turn and not toward_camera:
        return ViewChoice(False, True)
    return ViewChoice(bool(is_mirrored))


@dataclass(eq=False)
class CarriedLayer:
    """A bag or another object, which moves with the body part `part`."""

    part: BodyPart
    region: int
    model: ArticulatedModel
    image: Texture

    @cached_property
    def mesh_texture(self) -> MeshTexture:
        return MeshTexture.build(self.model, self.region, None)
