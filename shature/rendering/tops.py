"""T-shirts, jumpers and shirts."""

from dataclasses import replace

import numpy as np

from shature.rendering.body import Body
from shature.rendering.drape import DIRECTIONS, Tube, displace, drape, make_noise, make_ridges
from shature.rendering.fabrics import draw_emblem, draw_placket, make_fabric_texture, make_panel
from shature.rendering.looks import UpperGarment
from shature.rendering.mesh import MeshPrimitive, SurfaceMesh, normalize, smoothstep
from shature.rendering.rig import SIDES, sum_bone_weights
from shature.structures.labels import Label


def compute_top_coverage(mesh: SurfaceMesh, body: Body, top: UpperGarment) -> np.ndarray:
    """Return approximate (V,) metres from each vertex to the top's nearest opening; negative outside the top."""
    return np.minimum(_compute_neckline_distance(mesh, body, top), _compute_hem_distance(mesh, body, top))


def make_top(body: Body, top: UpperGarment, rng: np.random.Generator, detail: int) -> list[MeshPrimitive]:
    """Return the textured panels of bodice and sleeves, and a collar if `top` is buttoned."""
    torso, sleeves = _make_tubes(body, top)
    cloth = _drape_top(body, top, torso, sleeves)
    cloth = cloth.select_faces(compute_top_coverage(cloth, body, top) > -0.03).subdivide(detail).with_normals()
    cloth = displace(cloth, _compute_fold_heights(cloth, body, top, rng)).with_normals()

    neck, hems = _compute_neckline_distance(cloth, body, top), _compute_hem_distance(cloth, body, top)
    x, y, z = (cloth.points - body.joints["arm.L"] * (0, 1, 1)).T
    armhole = np.abs(x) - body.joints["arm.L"][0] - 0.008 - 0.1 * z
    armhole = np.where(
        z > -0.09, armhole, armhole + (sum_bone_weights(cloth, "arm", "forearm") - 0.5) * (-0.09 - z) * 6
    )
    ribbing = 1 - 0.16 * smoothstep(neck, 0.018, 0.014)
    cloth = cloth.with_attributes(
        seam=np.c_[np.minimum(neck, hems) - 0.017, armhole], tint=np.outer(ribbing, np.ones(3))
    )
    cloth = cloth.cut(np.minimum(neck, hems))

    plain = front = make_fabric_texture(top.fabric, rng)
    if top.buttoned:
        front = draw_placket(front)
    if top.emblem:
        front = draw_emblem(front, top.emblem, 0.235)
    primitives, sleeve = [], make_fabric_texture(top.sleeve_fabric, rng) if top.sleeve_fabric else plain
    bodice, arms = cloth.cut(-cloth["seam"][:, 1]), cloth.cut(cloth["seam"][:, 1])
    for facing, texture in ((-1, front), (1, plain)):
        half = bodice.cut(facing * torso.coordinates(bodice.points)[0][:, 1])
        x, y = torso.coordinates(half.points)[0].T
        drop = body.joints["neck"][2] + 0.02 - half.points[:, 2]
        flat = smoothstep(drop, 0.24, 0.08)  # over the shoulders the cloth no longer runs around the trunk
        u = x + (1 - flat) * 0.085 * (np.arctan2(x, np.abs(y)) / (np.pi / 2)) ** 3
        primitives.append(
            make_panel(half, u, drop - 0.03 * flat * smoothstep(np.abs(y), 0.07, -0.03), texture, Label.UPPER)
        )
        for (_, sign), tube in zip(SIDES, sleeves, strict=True):
            half = arms.select_faces(sign * arms.points[:, 0] > 0)
            half = half.cut(facing * tube.coordinates(half.points)[0][:, 1])
            offset, level = tube.coordinates(half.points)
            u = 0.055 * np.arctan2(offset[:, 0], np.abs(offset[:, 1]))
            primitives.append(make_panel(half, u, level + 0.1, sleeve, Label.UPPER))
    return [*primitives, _make_collar(cloth, body, top, plain)] if top.buttoned else primitives


def _compute_arm_coordinate(mesh: SurfaceMesh, body: Body) -> np.ndarray:
    """Return (V,) metres from the shoulder along the arm on each vertex's side."""
    shoulder = body.joints["arm.L"]
    mirrored = np.c_[np.abs(mesh.points[:, 0]), mesh.points[:, 1:]]
    return (mirrored - shoulder) @ normalize(body.joints["wrist.L"] - shoulder)


def _compute_arm_length(body: Body) -> float:
    return float(np.linalg.norm(body.joints["wrist.L"] - body.joints["arm.L"]))


def _compute_hem_distance(mesh: SurfaceMesh, body: Body, top: UpperGarment) -> np.ndarray:
    cuff = top.sleeve * _compute_arm_length(body) - _compute_arm_coordinate(mesh, body)
    hem = mesh.points[:, 2] - (
        body.waist - 0.025 if top.tucked else max(body.hem - top.extra_length, body.crotch + 0.05)
    )
    return np.where(sum_bone_weights(mesh, "arm", "forearm") > 0.6, cuff, hem)


def _compute_neckline_distance(mesh: SurfaceMesh, body: Body, top: UpperGarment) -> np.ndarray:
    base = body.joints["neck"]
    ring = body.skin.points[np.abs(body.skin.points[:, 2] - base[2] - 0.02) < 0.008]
    ring = ring[np.abs(ring[:, 1] - base[1]) < 0.03]
    half_width = np.abs(ring[:, 0]).max() + 0.008 + 0.8 * max(top.neckline - 0.045, 0)
    x, y, z = (mesh.points - base).T
    depth = 0.012 + top.neckline * smoothstep(y, 0.05, -0.04)
    inside = (np.hypot(x / half_width, np.minimum(z - 0.005, 0) / depth) - 1) * np.minimum(half_width, depth + 0.015)
    return np.minimum(inside, 0.03 - z + 2 * np.maximum(np.abs(x) - half_width, 0) * (z < 0.04))


def _make_tubes(body: Body, top: UpperGarment) -> tuple[Tube, list[Tube]]:
    points, arm = body.skin.points, sum_bone_weights(body.skin, "arm", "forearm")
    start = body.joints["neck"] * (0, 1, 1)
    tight = Tube.enclose(points[arm < 0.25], start, np.array([0, start[1], body.crotch]))
    height = start[2] - tight.levels
    # The shoulders are wider than the chest, but the cloth below them hangs from the chest.
    chest = int(np.argmax(height < body.joints["arm.L"][2] - 0.12))
    support = tight.support.copy()
    support[:chest] = np.minimum(support[:chest], support[chest] + 0.004 + 0.04 * DIRECTIONS[:, 1] ** 2)
    tight = replace(tight, support=support)
    torso = tight.hang(0.32 - 14 * top.ease)
    if top.tucked:
        loose = smoothstep(height, body.waist - 0.005, body.waist + 0.07)
        torso = replace(torso, support=tight.support + (torso.support - tight.support) * loose[:, None])
        torso = torso.expand(0.001 + top.ease * loose)
    else:
        torso = torso.expand(top.ease + (0.018 - top.ease) * smoothstep(height, body.waist + 0.1, body.waist - 0.03))
    sleeves = []
    for side, sign in SIDES:
        arm_points = points[
            (arm > 0.6)
            & (sign * points[:, 0] > 0)
            & (_compute_arm_coordinate(body.skin, body) < _compute_arm_length(body))
        ]
        tube = Tube.enclose(arm_points, body.joints["arm" + side], body.joints["wrist" + side]).hang(0.1)
        sleeves.append(
            tube.expand(0.002 + 0.45 * top.ease * smoothstep(tube.levels / _compute_arm_length(body), 1, 0.8))
        )
    return torso, sleeves


def _drape_top(body: Body, top: UpperGarment, torso: Tube, sleeves: list[Tube]) -> SurfaceMesh:
    arm, z = sum_bone_weights(body.skin, "arm", "forearm"), body.skin.points[:, 2]
    on_arm = _compute_arm_coordinate(body.skin, body) < _compute_arm_length(body) + 0.01
    skin = body.skin.select_faces(
        np.where(arm > 0.6, on_arm, (z > body.crotch + 0.035) & (z < body.joints["neck"][2] + 0.04))
    )
    arm, (x, _, z) = sum_bone_weights(skin, "arm", "forearm"), skin.points.T
    shoulder = body.joints["arm.L"]
    start = shoulder[2] - 0.1 + 0.11 * smoothstep(np.abs(x) / shoulder[0], 0.9, 0.45)
    tubes = [(torso, smoothstep(z, start, start - 0.08) * smoothstep(arm, 0.45, 0.1))]
    sleeve = smoothstep(_compute_arm_coordinate(skin, body), 0.04, 0.14) * smoothstep(arm, 0.5, 0.85)
    tubes += [(tube, sleeve * (sign * x > 0)) for (_, sign), tube in zip(SIDES, sleeves, strict=True)]
    return drape(skin, 0.002 + 0.25 * top.ease, tubes)


def _compute_fold_heights(cloth: SurfaceMesh, body: Body, top: UpperGarment, rng: np.random.Generator) -> np.ndarray:
    """Return (V,) displacements along the normals, in metres."""
    sample_noise, points = make_noise(rng), cloth.points
    x, y, z = points.T
    arm, along = smoothstep(sum_bone_weights(cloth, "arm", "forearm"), 0.3, 0.8), _compute_arm_coordinate(cloth, body)
    shoulder = body.joints["arm.L"]
    low = smoothstep(z, shoulder[2] - 0.08, shoulder[2] - 0.33)
    hanging = sample_noise(np.c_[x + 0.15 * z, y, z], 0.028, 0.035, 0.22) * 0.008 * low
    pulled = make_ridges(sample_noise(np.c_[x, y, z - 1.1 * np.abs(x)], 0.13, 0.1, 0.04)) * smoothstep(
        np.abs(x), 0.03, 0.16
    )
    trunk = hanging + 0.005 * pulled * smoothstep(z, shoulder[2] + 0.02, shoulder[2] - 0.1)
    if top.tucked:
        gathers = 0.005 * sample_noise(points, 0.012, 0.014, 0.09) * smoothstep(z, body.waist + 0.13, body.waist + 0.02)
        trunk = (trunk + gathers) * smoothstep(z, body.waist - 0.005, body.waist + 0.025)
    else:
        trunk = np.maximum(trunk, -0.003 - 0.02 * smoothstep(z, body.hem + 0.04, body.waist))
    fraction = along / _compute_arm_length(body)
    bunched = (
        0.35 * smoothstep(fraction, 0, 0.2)
        + np.exp(-(((fraction - 0.55) / 0.13) ** 2))
        + 0.7 * smoothstep(fraction, 0.72, 0.88)
    )
    rings = make_ridges(sample_noise(np.c_[x, y, along + 0.4 * y], 0.08, 0.055, 0.026))
    return (1 - arm) * trunk + arm * 0.0055 * bunched * rings


def _make_collar(cloth: SurfaceMesh, body: Body, top: UpperGarment, texture: np.ndarray) -> MeshPrimitive:
    """Return a band of the shirt around the neckline, lifted at the fold and open at the front."""

    def compute_distances(mesh: SurfaceMesh) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = (mesh.points - body.joints["neck"]).T
        inside = _compute_neckline_distance(mesh, body, top)
        opening = np.where(y < 0, np.abs(x) - 0.002 - 0.7 * inside, 1)
        return inside, np.minimum.reduce([0.017 + 0.04 * smoothstep(y, -0.01, -0.09) - inside, opening, z + 0.14])

    inside, edge = compute_distances(cloth)
    band = displace(
        cloth,
        (0.003 + 0.007 * smoothstep(cloth.points[:, 1] - body.joints["neck"][1], 0, -0.06))
        * smoothstep(inside, -0.002, 0.012),
    )
    lift = 0.012 * smoothstep(inside, 0.016, 0) * smoothstep(np.abs(band.points[:, 0]) + band.points[:, 1], -0.09, 0.04)
    band = band.with_attributes(
        position=band.points + np.outer(lift, (0, 0, 1)), tint=np.ones_like(band.points)
    ).with_normals()
    band = band.with_attributes(seam=np.c_[edge - 0.001, np.ones_like(edge)], inside=inside).cut(edge)
    x, y, _ = (band.points - body.joints["neck"]).T
    return make_panel(band, 0.08 * np.arctan2(np.abs(x), -y), band["inside"] + 0.02, texture, Label.UPPER)
