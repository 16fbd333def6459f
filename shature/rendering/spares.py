"""Renders the template parts in assets/spares: limbs, hands, a shoe and a head, each grey and in its part's frame."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, fill_push_pull
from shature.imageops.morphology import erode_mask
from shature.rendering.camera import Camera
from shature.rendering.figure import Character
from shature.rendering.hands import make_hand
from shature.rendering.looks import Appearance, Build, Fabric, HeadAppearance, LowerGarment, UpperGarment
from shature.rendering.mesh import MeshPrimitive
from shature.rendering.rig import ArmAngles, JointAngles, LegAngles, make_rotation
from shature.rendering.studio import Lighting, Renderer
from shature.structures.labels import SKIN, Label
from shature.structures.pose import HandShape, J
from shature.structures.rig import Rig
from shature.warping.completion import templates
from shature.warping.view_synthesis import head_proxy

_TORSO_LENGTH = 0.5  # metres
_POSE = JointAngles(
    (ArmAngles(35, twist=55), ArmAngles(35, twist=55)), (LegAngles(9, twist=-16), LegAngles(9, twist=-16))
)


def render_spares(output_directory: Path) -> None:
    """Write limbs.png, hands.png, shoe.png and head.png to `output_directory`."""
    cloth, head = Fabric(("#808080",)), HeadAppearance("#c59a7d", "#c59a7d", "short")
    bare, dressed = (
        Character.build(Appearance(Build(0.6, 30), head, top, bottom, "#707070", 0), detail=2)
        for top, bottom in (
            (UpperGarment(cloth, sleeve=0.03), LowerGarment(cloth, 0.1)),
            (UpperGarment(cloth, sleeve=0.97, ease=0.012), LowerGarment(cloth, width=0.2)),
        )
    )
    with Renderer() as renderer:
        images = {
            "limbs": np.vstack(
                [
                    _render_limbs(renderer, bare, Label.ARMS, Label.LEGS),
                    _render_limbs(renderer, dressed, Label.UPPER, Label.PANTS),
                ]
            ),
            "hands": np.vstack([_render_hand(renderer, shape) for shape in HandShape]),
            "shoe": _render_shoe(renderer, bare),
            "head": _render_head(renderer, bare),
        }
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        Image.fromarray(image.clip(0, 255).round().astype(np.uint8)).save(
            output_directory / f"{name}.png", optimize=True
        )


def _neutralize_color(pixels: np.ndarray, shape: np.ndarray, contrast: float = 1.0) -> np.ndarray:
    """Return RGBA with the mask `shape` as alpha, and the colours extrapolated and scaled to a neutral grey."""
    color = fill_push_pull(pixels, erode_mask(shape, 1))
    color /= np.percentile(color[shape], 60, axis=0)
    return np.dstack([templates.NEUTRAL_GRAY * color * color.mean(2, keepdims=True) ** (contrast - 1), 255 * shape])


def _render_limbs(renderer: Renderer, character: Character, arm: Label, leg: Label) -> np.ndarray:
    """Return each of `templates.PARTS`, side by side. Pixels with neither the label `arm` nor `leg` are transparent."""
    primitives, joints = character.pose(_POSE)
    camera = Camera((880, 1024), -0.1, max(primitive.mesh.points[:, 2].max() for primitive in primitives) + 0.1)
    output, rig, images = (
        renderer.render(primitives, camera, Lighting(18, key_azimuth=-20)),
        Rig.from_pose(camera.pose(joints)),
        [],
    )
    for part, label in zip(templates.PARTS, (arm, arm, leg, leg), strict=True):
        to_output = geometry.compose_affine(rig.frames[part], templates.TO_FRAME)
        shape = geometry.warp_affine(output.labels, to_output, templates.SIZE, nearest=True) == label
        pixels = geometry.warp_affine(output.composite_over(0.5), to_output, templates.SIZE)
        images.append(_neutralize_color(pixels, shape, 1.2 if label in SKIN else 2.2))  # soft light flattens folds
    return np.hstack(images)


def _rotate_yaw(primitives: list[MeshPrimitive], center: np.ndarray, degrees: float) -> list[MeshPrimitive]:
    """Return `primitives` rotated about the vertical through `center`, which is moved to the origin."""
    yaw, level = make_rotation("z", degrees).T, center * (1, 1, 0)
    meshes = (
        p.mesh.with_attributes(position=(p.mesh.points - level) @ yaw, normal=p.mesh["normal"] @ yaw)
        for p in primitives
    )
    return [replace(primitive, mesh=mesh) for primitive, mesh in zip(primitives, meshes, strict=True)]


def _render_hand(renderer: Renderer, shape: HandShape) -> np.ndarray:
    """Return the right hand with one column for each roll: shading on top, the normal's x and y and the palm below."""
    hand, (width, height) = make_hand(shape), templates.HAND_SIZE
    palm = replace(hand, mesh=hand.mesh.cut(hand.mesh["palm"] - 0.5), label=Label.FACE)
    primitives = [replace(hand, mesh=hand.mesh.cut(0.5 - hand.mesh["palm"])), palm]
    _, step, top = templates.HAND_TO_FRAME[1] * _TORSO_LENGTH
    camera = Camera((2 * width, 2 * height), -top - height * step, -top, distance=3, height=-0.1)
    lighting, rolls = Lighting(24, key_azimuth=0), np.arange(templates.HAND_VIEWS) * 360 / templates.HAND_VIEWS
    outputs = [renderer.render(_rotate_yaw(primitives, np.zeros(3), roll), camera, lighting) for roll in rolls]
    color, alpha, depth, labels = (
        np.hstack([getattr(output, name) for output in outputs]) for name in ("color", "alpha", "depth", "labels")
    )
    color *= templates.NEUTRAL_GRAY / np.median(color[alpha > 0.99], axis=0)
    slope_y, slope_x = np.gradient(depth, step / 2)
    normals = np.dstack([slope_x, slope_y]) / np.sqrt(1 + slope_x**2 + slope_y**2)[..., None]
    surface = np.dstack([127.5 + 127.5 * normals, 255 * apply_gaussian_blur(labels == Label.FACE, 3)])
    known = erode_mask(alpha > 0.99, 1)
    rows = [
        np.dstack([fill_push_pull(row.clip(0, 255).astype(np.uint8), known), 255 * alpha]) for row in (color, surface)
    ]
    return cv2.resize(np.vstack(rows), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _render_shoe(renderer: Renderer, character: Character) -> np.ndarray:
    """Return the right shoe with one column for each yaw: the shoe in the top row, the ankle in the bottom row."""
    primitives, joints = character.pose(JointAngles(legs=(LegAngles(4, twist=-14),) * 2))
    ankle, half = joints[J.R_ANKLE], templates.SHOE_HALF_EXTENT * _TORSO_LENGTH
    right = (
        replace(p, mesh=p.mesh.cut(-p.mesh.points[:, 0])) for p in primitives if p.label in (Label.SHOES, Label.LEGS)
    )
    primitives = [primitive for primitive in right if len(primitive.mesh.faces)]
    camera = Camera((templates.SHOE_SIDE,) * 2, ankle[2] - half, ankle[2] + half)
    yaws = np.arange(templates.SHOE_VIEWS) * 360 / templates.SHOE_VIEWS
    outputs = [
        renderer.render(_rotate_yaw(primitives, ankle, yaw), camera, Lighting(12, key_azimuth=-20)) for yaw in yaws
    ]
    pixels, labels = (
        np.hstack([output.composite_over(0.5) for output in outputs]),
        np.hstack([output.labels for output in outputs]),
    )
    return np.vstack([_neutralize_color(pixels, labels == label) for label in (Label.SHOES, Label.LEGS)])


def _render_head(renderer: Renderer, character: Character) -> np.ndarray:
    """Return the head with one column for each yaw from 0° to 180°: colour on top, depth and scalp mask below."""
    primitives, joints = character.pose(_POSE)
    center, half = joints[[J.R_EAR, J.L_EAR]].mean(0), head_proxy.HALF * _TORSO_LENGTH
    camera = Camera((head_proxy.SIDE,) * 2, center[2] - half, center[2] + half, distance=30, height=center[2])
    primitives = [primitive for primitive in primitives if primitive.label in (Label.FACE, Label.HAIR)]
    yaws = np.linspace(0, 180, head_proxy.STEPS + 1)
    outputs = [
        renderer.render(_rotate_yaw(primitives, center, yaw), camera, Lighting(30, key_azimuth=0)) for yaw in yaws
    ]
    labels, alpha, depth = (
        np.hstack([getattr(output, name) for output in outputs]) for name in ("labels", "alpha", "depth")
    )
    color = fill_push_pull(np.hstack([output.composite_over(0.5) for output in outputs]), alpha > 0.95)
    for label in (Label.FACE, Label.HAIR):
        color[labels == label] *= templates.NEUTRAL_GRAY / np.percentile(color[labels == label], 60, axis=0)
    depth = 127.5 + 127.5 * depth / half
    shape = fill_push_pull(
        np.dstack([depth, 255 * (labels == Label.HAIR), 0 * depth]).clip(0, 255).astype(np.uint8), alpha > 0.7
    )
    color = np.where(labels[..., None] > 0, color, fill_push_pull(color.clip(0, 255).astype(np.uint8), labels > 0))
    return np.vstack([np.dstack([rows, 255 * alpha]) for rows in (color, shape)])
