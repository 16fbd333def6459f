"""Trousers, shorts, skirts and shoes."""

import numpy as np
from scipy.spatial import ConvexHull

from shature.rendering.body import Body
from shature.rendering.drape import Tube, displace, drape, make_noise, make_ridges
from shature.rendering.fabrics import draw_pockets, make_fabric_texture, make_panel
from shature.rendering.looks import LowerGarment, parse_linear_rgb
from shature.rendering.mesh import MeshPrimitive, SurfaceMaterial, SurfaceMesh, make_grid_faces, normalize, smoothstep
from shature.rendering.rig import SIDES, make_rigid_weights, sum_bone_weights
from shature.structures.labels import Label


def compute_bottom_coverage(mesh: SurfaceMesh, body: Body, bottom: LowerGarment) -> np.ndarray:
    """Return (V,) metres from each vertex to the nearer of hem and waist; negative outside the garment."""
    z = mesh.points[:, 2]
    return np.where(
        sum_bone_weights(mesh, "arm", "forearm") > 0.5,
        -1,
        np.minimum(z - _compute_hem_height(body, bottom), body.waist - z),
    )


def compute_shoe_coverage(mesh: SurfaceMesh, body: Body) -> np.ndarray:
    """Return (V,) metres below the shoes' opening; negative above it."""
    return body.joints["foot.L"][2] + 0.012 - mesh.points[:, 2]


def make_trousers(
    body: Body, bottom: LowerGarment, tucked: bool, rng: np.random.Generator, detail: int
) -> list[MeshPrimitive]:
    """Return four textured panels, and a belt if the top is `tucked`. `detail` is the subdivision count."""
    hem, crotch, knee = _compute_hem_height(body, bottom), body.crotch, body.joints["shin.L"][2]
    z, without_arms = body.skin.points[:, 2], sum_bone_weights(body.skin, "arm", "forearm") < 0.5
    skin = body.skin.select_faces(
        without_arms & (z < body.waist + 0.05) & (z > max(hem - 0.16, body.joints["foot.L"][2]))
    )
    x, _, z = skin.points.T
    legs = []
    for side, sign in SIDES:
        leg_points = skin.points[(sign * x > 0) & (z > body.joints["foot.L"][2] + 0.03)]
        tube = Tube.enclose(leg_points, body.joints["thigh" + side], body.joints["foot" + side])
        tube = tube.hang(0.2).hang(0.085 - 0.06 * bottom.width, start=0.3)
        legs.append(tube.expand(0.004 + (0.001 + 0.006 * bottom.width) * smoothstep(tube.levels, 0.1, 0.35)))
    tubes = [(_make_hip_tube(body, crotch).expand(0.007), smoothstep(z, crotch + 0.01, crotch + 0.09))]
    below = smoothstep(z, crotch + 0.03, crotch - 0.07)
    tubes += [(tube, below * (sign * x > 0)) for (_, sign), tube in zip(SIDES, legs, strict=True)]
    cloth = drape(skin, 0.006, tubes)
    x, _, z = cloth.points.T
    sag = 0.02 * np.exp(-((x / 0.035) ** 2) - ((z - crotch) / 0.06) ** 2)  # cloth hangs below the crotch
    cloth = cloth.with_attributes(position=cloth.points - np.outer(sag, (0, 0, 1))).subdivide(detail).with_normals()

    sample_noise, (x, y, z) = make_noise(rng), cloth.points.T
    bunched = 0.2 + 0.6 * np.exp(-(((z - knee) / 0.08) ** 2)) + smoothstep(z, 0.3, 0.14)
    folds = bunched * make_ridges(sample_noise(np.c_[x, y, z + 0.5 * y + 0.3 * np.abs(x)], 0.06, 0.06, 0.034))
    folds += (0.4 + bottom.width) * sample_noise(np.c_[x + 0.1 * z, y, z], 0.03, 0.03, 0.25)
    whiskers = make_ridges(sample_noise(np.c_[x, y, z - 0.4 * np.abs(x)], 0.14, 0.1, 0.02))
    folds = folds * smoothstep(z, crotch + 0.05, crotch - 0.1) + 0.5 * whiskers * np.exp(
        -(((z - crotch - 0.01) / 0.05) ** 2)
    )
    denim = bottom.fabric.pattern == "denim"
    wear = cloth["normal"][:, 1] ** 4 * np.exp(-(((z - crotch + 0.16) / 0.25) ** 2))
    fade = 1 + denim * (0.45 * wear + 0.25 * folds)
    cloth = displace(cloth, np.maximum(0.006 * folds, -0.002 - 0.03 * (z - hem).clip(0))).with_normals()
    center = np.where(x > 0, *(tube.coordinates(cloth.points)[0][:, 1] for tube in legs))
    cloth = cloth.with_attributes(tint=np.outer(fade, np.ones(3)), seam=np.c_[z - hem - 0.02, center])
    cloth = cloth.cut(np.minimum(z - hem, (body.waist if tucked else body.hem + 0.02) - z))

    plain, primitives = make_fabric_texture(bottom.fabric, rng), []
    for facing in (-1, 1):
        texture = draw_pockets(plain, facing < 0, denim)
        for (_, sign), tube in zip(SIDES, legs, strict=True):
            half = cloth.cut(sign * cloth.points[:, 0])
            half = half.cut(facing * half["seam"][:, 1])
            (across, depth), (x, _, z) = tube.coordinates(half.points)[0].T, half.points.T
            wrapped_u = sign * 0.12 + 0.07 * np.arctan2(across, np.abs(depth))
            seat = x + 0.3 * (wrapped_u - sign * 0.12) * smoothstep(sign * across, 0.03, 0.09)
            u = wrapped_u + (seat - wrapped_u) * smoothstep(z, crotch - 0.2, crotch)
            primitives.append(make_panel(half, u, body.waist - z, texture, Label.PANTS))
    return [*primitives, _make_belt(cloth, body)] if tucked else primitives


def make_skirt(body: Body, bottom: LowerGarment, rng: np.random.Generator, detail: int) -> list[MeshPrimitive]:
    """Return a pleated skirt that is skinned to the waist and the thighs."""
    hem = _compute_hem_height(body, bottom)
    tube = _make_hip_tube(body, hem).hang(0)
    tube = tube.expand(0.007 + 0.007 * smoothstep(tube.levels, 0.03, 0.2) + 0.13 * bottom.width * tube.levels**1.3)
    rows, columns = 30 * detail, 120 * detail
    level = np.repeat(np.linspace(0, body.waist - hem, rows), columns)
    angle = np.tile(np.linspace(0, 2 * np.pi, columns, endpoint=False), rows)
    cloth = SurfaceMesh(
        make_grid_faces(rows, columns, closed=True), {"position": tube.surface(angle, level)}
    ).with_normals()
    phase_noise = make_noise(rng)(np.c_[np.cos(angle), np.sin(angle), level], 0.3, 0.3, 0.5)
    pleats = (
        np.sin(15 * angle + 3.5 * phase_noise)
        * smoothstep(level, 0.03, 0.1)
        * (0.002 + 0.032 * level * (0.4 + bottom.width))
    )
    # Below the knee the skirt leaves room for a calf that swings back.
    cloth = displace(cloth, pleats + 0.03 * smoothstep(level, 0.35, 0.7)).with_normals()

    thigh_weight, left = 0.95 * smoothstep(level, 0.05, 0.4)[:, None], smoothstep(cloth.points[:, :1], -0.16, 0.16)
    thighs = left * make_rigid_weights("thigh.L", 1) + (1 - left) * make_rigid_weights("thigh.R", 1)
    waistband = body.skin["weights"][np.abs(body.skin.points[:, 2] - body.waist) < 0.02]
    waistband = waistband[
        waistband @ (make_rigid_weights("forearm.L", 1) + make_rigid_weights("forearm.R", 1))[0] < 0.01
    ].mean(0)
    seam = np.c_[level - 0.035, cloth.points[:, 2] - hem - 0.015]
    cloth = cloth.with_attributes(weights=thigh_weight * thighs + (1 - thigh_weight) * waistband, seam=seam)
    u = 0.2 * np.arcsin(np.cos(angle))
    return [make_panel(cloth, u, level, make_fabric_texture(bottom.fabric, rng), Label.SKIRT)]


def make_shoes(body: Body, color: str, detail: int) -> list[MeshPrimitive]:
    """Return an upper and a sole for each foot, from the smoothed convex hull of the foot and its footprint."""
    rows, columns = 40 * detail, 48 * detail
    polar = np.repeat(np.linspace(0.01, np.pi - 0.01, rows), columns)
    angle = np.tile(np.linspace(0, 2 * np.pi, columns, endpoint=False), rows)
    rays = normalize(np.c_[np.sin(polar) * np.cos(angle), 2.4 * np.sin(polar) * np.sin(angle), np.cos(polar)])
    primitives = []
    for side, sign in SIDES:
        ankle = body.joints["foot" + side]
        foot = body.skin.points[(compute_shoe_coverage(body.skin, body) > -0.012) & (sign * body.skin.points[:, 0] > 0)]
        low = foot[foot[:, 2] < 0.05]
        hull = np.r_[foot, low * (1, 1, 0) + (0, 0, 0.004), low + np.array([0, -0.003, 0.003])]
        center = np.r_[low[:, :2].mean(0) * 0.5 + ankle[:2] * 0.5, 0.04]
        planes = ConvexHull(hull - center).equations
        radius = 1 / (rays @ planes[:, :3].T / (0.003 - planes[:, 3])).max(1)
        shoe = SurfaceMesh(make_grid_faces(rows, columns, closed=True), {"position": center + rays * radius[:, None]})
        shoe = shoe.with_attributes(
            position=shoe.smooth(shoe.points, 3 * detail**2), weights=make_rigid_weights("foot" + side, len(rays))
        )
        shoe = shoe.with_normals()
        x, y, z = (shoe.points - ankle * (1, 1, 0)).T
        tongue = np.minimum(0.021 - np.abs(x - (center - ankle)[0]), np.minimum(y + 0.135, z - 0.05))
        shoe = shoe.with_attributes(seam=np.c_[z - 0.027, np.where(y < -0.02, tongue, -0.02)])
        sole, upper = shoe.cut(0.027 - z), shoe.cut(np.minimum(z - 0.027, compute_shoe_coverage(shoe, body) + 0.012))
        laces = smoothstep(upper["seam"][:, 1], 0, 0.004) * smoothstep(np.sin(upper.points[:, 1] * 380), -0.2, 0.3)
        white = parse_linear_rgb("#e9e6df")
        tint = parse_linear_rgb(color) * (1 - 0.35 * smoothstep(upper["seam"][:, 1:], 0, 0.004))
        primitives.append(
            MeshPrimitive(
                upper.with_attributes(tint=tint + (white - tint) * laces[:, None]),
                Label.SHOES,
                material=SurfaceMaterial(0.1),
            )
        )
        primitives.append(MeshPrimitive(sole.with_attributes(tint=np.tile(white, (len(sole.points), 1))), Label.SHOES))
    return primitives


def _compute_hem_height(body: Body, bottom: LowerGarment) -> float:
    return body.crotch + bottom.length * (body.joints["foot.L"][2] + 0.012 - body.crotch)


def _make_hip_tube(body: Body, lowest: float) -> Tube:
    start = np.array([0, body.joints["pelvis"][1], body.waist])
    points = body.skin.points[sum_bone_weights(body.skin, "arm", "forearm") < 0.5]
    if lowest < body.crotch:  # a skirt hangs around legs that are closer together than in the dressing pose
        spread = 0.08 * np.maximum(body.joints["thigh.L"][2] - points[:, 2], 0)
        points = points - np.outer(np.sign(points[:, 0]) * spread, (1, 0, 0))
    return Tube.enclose(points, start, np.r_[start[:2], lowest])


def _make_belt(trousers: SurfaceMesh, body: Body) -> MeshPrimitive:
    belt = displace(trousers.cut(trousers.points[:, 2] - body.waist + 0.032), 0.003)
    x, y, _ = (belt.points - body.joints["pelvis"]).T
    buckle = (smoothstep(np.abs(x), 0.024, 0.02) * (y < 0))[:, None]
    tint = parse_linear_rgb("#3a2418") * (1 - buckle) + parse_linear_rgb("#a9a294") * buckle
    return MeshPrimitive(
        belt.with_attributes(tint=tint, seam=np.ones((len(x), 2))), Label.PANTS, material=SurfaceMaterial(0.15, 30)
    )
