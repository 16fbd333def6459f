"""Skin, facial features and eyes. Features are placed on the body's chart, in cm, so they fit every face."""

import cv2
import numpy as np

from shature.rendering.body import Body
from shature.rendering.hair import compute_scalp_distance
from shature.rendering.looks import Appearance, HeadAppearance, parse_linear_rgb, parse_srgb
from shature.rendering.mesh import MeshPrimitive, SurfaceMaterial, SurfaceMesh, smoothstep
from shature.rendering.rig import sum_bone_weights
from shature.structures.labels import Label

_SKIN_MATERIAL = SurfaceMaterial(gloss=0.075, shininess=16, scatter=1)
_TEXTURE_SIZE, _TEXTURE_SPAN, _TEXTURE_TOP = (
    768,
    24.0,
    9.0,
)  # the face texture: pixels, cm across, and the height of its upper edge


def make_skin(body: Body, appearance: Appearance, visible: np.ndarray, rng: np.random.Generator) -> list[MeshPrimitive]:
    """Return the skin around the vertices in the (V,) mask `visible`, and the eyes."""
    skin = body.skin.select_faces(visible).subdivide().with_normals()
    x, y, z = skin["chart"].T
    # Behind the cheeks the front projection would repeat the face, so it slides to the plain margin.
    u = np.abs(x) + 12 * smoothstep(y, 4, 9) * (z > -14)
    tint = (
        1
        + (parse_linear_rgb(appearance.head.hair) / parse_linear_rgb(appearance.head.skin) - 1)
        * smoothstep(compute_scalp_distance(skin), -0.7, 0.7)[:, None]
    )
    ears = smoothstep(np.abs(x), 7.2, 8.2) * (z > -6) * (z < 1.5)
    tint *= 1 - np.outer(ears, (0.04, 0.2, 0.2))
    skin = skin.with_attributes(
        uv=np.c_[0.5 + u / _TEXTURE_SPAN, (_TEXTURE_TOP - z) / _TEXTURE_SPAN].clip(0.01, 0.99), tint=tint
    )

    texture = _paint_face(appearance.head, appearance.build.female, rng)
    head = (skin.points[:, 2] > body.joints["chest"][2]) & (sum_bone_weights(skin, "arm", "forearm") < 0.5)
    arms = sum_bone_weights(skin, "arm", "forearm") >= 0.5
    upper = skin.select_faces(head)
    meshes = [
        (upper.cut(-compute_scalp_distance(upper)), Label.FACE, _SKIN_MATERIAL),
        (upper.cut(compute_scalp_distance(upper)), Label.HAIR, SurfaceMaterial()),
        (skin.select_faces(arms), Label.ARMS, _SKIN_MATERIAL),
        (skin.select_faces(~head & ~arms), Label.LEGS, _SKIN_MATERIAL),
    ]
    primitives = [MeshPrimitive(mesh, label, texture, material) for mesh, label, material in meshes if len(mesh.faces)]
    return primitives + [_make_eye(eye, appearance.head, rng) for eye in body.eyes]


def _paint_face(head: HeadAppearance, female: float, rng: np.random.Generator) -> np.ndarray:
    """Return the face's square uint8 RGB texture, a frontal projection of the chart."""
    steps = np.arange(_TEXTURE_SIZE, dtype=np.float32) * _TEXTURE_SPAN / _TEXTURE_SIZE
    x, z = np.abs(steps - _TEXTURE_SPAN / 2)[None], (_TEXTURE_TOP - steps)[:, None]
    skin, hair = parse_srgb(head.skin), np.minimum(parse_srgb(head.hair) * 0.75, parse_srgb(head.skin) * 0.5)
    image = np.tile(skin, (_TEXTURE_SIZE, _TEXTURE_SIZE, 1))

    def paint(color: np.ndarray, coverage: np.ndarray) -> None:
        image[:] += (color - image) * coverage[..., None]

    def make_gaussian(cx: float, cz: float, width: float, height: float) -> np.ndarray:
        return np.exp(-(((x - cx) / width) ** 2) - ((z - cz) / height) ** 2)

    grain = cv2.GaussianBlur(rng.standard_normal((_TEXTURE_SIZE, _TEXTURE_SIZE), np.float32), (0, 0), 0.8) * 2.8
    paint(
        skin * (0.97, 0.76, 0.76),
        (0.25 + 0.15 * female) * make_gaussian(4.4, -3.2, 2, 1.7) + 0.4 * make_gaussian(0, -3.4, 1.5, 1.2),
    )
    paint(skin * (0.72, 0.62, 0.62), (0.45 + 0.3 * head.lipstick) * make_gaussian(3.3, 0.4, 1.7, 0.9))
    cheek_line = np.interp(x, (0, 2, 3.2, 5, 7), (-4.9, -5.1, -5.9, -5, -2.5))
    beard = (
        smoothstep(z - cheek_line, 0.4, -0.6)
        * smoothstep(z, -13, -11)
        * smoothstep(x, 8.5, 7)
        * (1 - make_gaussian(0, -7.6, 2.8, 1.1))
    )
    paint(hair, beard * (0.08 * (1 - female) + 0.62 * head.beard) * (1 + 0.35 * grain).clip(0, 1.4))

    upper = np.interp(x, (0, 0.55, 1.5, 2.55), (-6.02, -5.87, -6.15, -6.72))
    lower = -6.75 - 1.15 * np.sqrt(np.clip(1 - (x / 2.45) ** 2, 0, 1)) ** 1.3
    lips = smoothstep(z - upper, 0.1, -0.1) * smoothstep(z - lower, -0.14, 0.14) * smoothstep(x, 2.7, 2.3)
    natural = skin * (0.88, 0.68, 0.7)
    paint(natural + (skin.mean() / 190 * parse_srgb("#b8404c") - natural) * 0.7 * head.lipstick, lips)
    paint(natural * 0.4, 0.7 * np.exp(-(((z + 6.73) / 0.09) ** 2)) * smoothstep(x, 2.8, 2.2))

    arch = np.interp(x, (1, 2.5, 4.1, 5.5), (1.55, 1.8, 1.85 + 0.1 * female, 1.35))
    thickness = np.interp(x, (1, 1.8, 4, 5.5), (0.3, 0.4, 0.32, 0.08)) * (1.1 - 0.38 * female)
    strands = cv2.filter2D(grain, -1, np.eye(7, dtype=np.float32)[::-1] / 4)
    brows = (
        smoothstep(np.abs(z - arch) - thickness + 0.06 * strands, 0.12, -0.12)
        * smoothstep(x, 0.8, 1.7)
        * smoothstep(x, 5.7, 5)
    )
    paint(hair, brows * (0.85 + 0.2 * strands).clip(0, 1))

    lid = np.interp(x, (1.7, 2.3, 2.9, 3.5, 4, 4.4, 4.8), (-0.1, 0.25, 0.43, 0.43, 0.3, 0.05, 0.1))
    lid_mask = smoothstep(x, 1.7, 2.3) * smoothstep(x, 4.6 + 0.3 * female, 4.3)
    paint(
        parse_srgb("#16100e"), smoothstep(np.abs(z - lid), 0.2 + 0.1 * female, 0.08) * lid_mask * (0.8 + 0.2 * female)
    )
    paint(skin * (0.55, 0.42, 0.42), 0.7 * make_gaussian(3.3, -0.42, 1.2, 0.2))
    image *= 1 + (0.012 * grain * smoothstep(x, 9, 7) * smoothstep(z, -13, -11))[..., None]
    return image.clip(0, 255).astype(np.uint8)


def _make_eye(eye: SurfaceMesh, head: HeadAppearance, rng: np.random.Generator) -> MeshPrimitive:
    x, z = np.meshgrid(*[np.linspace(-1.5, 1.5, 128)] * 2)
    radius = np.hypot(x, z)[..., None]
    fibers = rng.uniform(0.75, 1.25, 64)[((np.arctan2(z, x) + np.pi) * 10).astype(int), None]
    iris = (
        parse_srgb(head.eyes) * fibers * (0.4 + 0.75 * smoothstep(radius, 0.6, 0.46)) * smoothstep(radius, 0.18, 0.25)
    )
    white = parse_srgb("#d8cfc9") * (1 - smoothstep(radius, 0.8, 1.4) * (0.1, 0.24, 0.24))
    image = iris + (white - iris) * smoothstep(radius, 0.59, 0.66)
    eye = eye.subdivide(2).with_normals()
    offset = eye["chart"] - (eye["chart"].max(0) + eye["chart"].min(0)) / 2
    eye = eye.with_attributes(uv=0.5 + offset[:, [0, 2]] / 3)
    return MeshPrimitive(
        eye, Label.FACE, image.clip(0, 255).astype(np.uint8), SurfaceMaterial(gloss=1.6, shininess=300)
    )
