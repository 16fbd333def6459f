"""Bodies from NAVER's anny model, in the bind pose and bound to the renderer's skeleton."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from shature.errors import ShaTureError
from shature.rendering.looks import Build
from shature.rendering.mesh import SurfaceMesh, normalize
from shature.rendering.rig import (
    ARM_SPREAD,
    BONES,
    LEG_SPREAD,
    SIDES,
    apply_skinning,
    compose_bone_transforms,
    make_rotation,
)
from shature.structures.pose import Joint

SOLE_THICKNESS = 0.018  # metres

# The anny bone at which each of ours starts. Every other anny bone is merged into its parent.
_ANNY_BONES = {"pelvis": "root", "waist": "spine04", "chest": "spine02", "neck": "neck01", "head": "head"}
_LIMBS = {"clavicle": "clavicle", "arm": "upperarm01", "forearm": "lowerarm01"}
_LIMBS |= {"thigh": "upperleg01", "shin": "lowerleg01", "foot": "foot"}
_ANNY_BONES |= {ours + side: anny_bone + side for ours, anny_bone in _LIMBS.items() for side, _ in SIDES}

_RANDOM_FACE_CHANGES = ("nose-scale-horiz-incr", "nose-scale-vert-incr", "mouth-scale-horiz-incr", "chin-width-incr")
_HEAVY_BUILD_CHANGES = {
    "stomach-pregnant-incr": 0.6,
    "measure-waist-circ-incr": 2.8,
    "torso-scale-horiz-incr": 0.7,
    "head-fat-incr": 1.5,
}
_SMILE = {"mouthSmile": 0.55, "cheekSquint": 0.15, "eyeWide": 0.08}


@dataclass(frozen=True, eq=False)
class Body:
    """The skin also carries "chart": each vertex's position on anny's template, in cm from between the eyes."""

    skin: SurfaceMesh
    eyes: tuple[SurfaceMesh, ...]
    joints: dict[str, np.ndarray]  # the pivot of each bone, and "wrist.L" and "wrist.R"
    keypoints: SurfaceMesh  # the 18 OpenPose joints, without faces

    @property
    def crotch(self) -> float:
        """The crotch's height in metres."""
        x, _, z = self.skin.points.T
        return float(z[(np.abs(x) < 0.004) & (z > self.joints["shin.L"][2])].min())

    @property
    def waist(self) -> float:
        """The waistband's height in metres."""
        return float(self.joints["thigh.L"][2] + 0.1)

    @property
    def hem(self) -> float:
        """The height in metres at which an untucked top ends."""
        return self.crotch + 0.075


@cache
def load_anny() -> tuple[Any, np.ndarray]:
    """Return anny, and the (18, V) weights that regress the OpenPose joints from its vertices."""
    try:
        import anny
    except ImportError as error:
        raise ShaTureError("Rendering people needs anny: pip install 'shature[render]'.") from error
    model = anny.Anny(local_changes="default", facial_actions="all", phenotypes="all", skinning_method="lbs")
    model = model.to(dtype=torch.float32)
    coco = anny.KeypointsRegressor.coco(model)
    rows = dict(zip(coco.labels, coco.regression_weights.numpy(), strict=True))
    rows["neck"] = (rows["left_shoulder"] + rows["right_shoulder"]) / 2
    return model, np.stack([rows[j.name.replace("L_", "left_").replace("R_", "right_").lower()] for j in Joint])


def make_body(build: Build, rng: np.random.Generator) -> Body:
    """Return the body for `build`, with facial proportions sampled from `rng`."""
    model, regressor = load_anny()
    with torch.no_grad():
        rest = model(**_make_shape_arguments(build, rng))
    names, parents = list(model.bone_labels), [int(parent) for parent in model.bone_parents]
    pivots = rest["rest_bone_heads"][0].double().numpy()
    transforms = compose_bone_transforms(_compute_bind_pose(dict(zip(names, pivots, strict=True))), pivots, parents)
    weights = model.dense_vertex_bone_weights.numpy()
    mesh = SurfaceMesh(np.asarray(model.faces), {"position": rest["rest_vertices"][0].numpy(), "weights": weights})
    points = apply_skinning(mesh, transforms).points
    pivots = np.einsum("bij,bj->bi", transforms[:, :3, :3], pivots) + transforms[:, :3, 3]
    floor_offset = np.array([0, 0, SOLE_THICKNESS - points[:, 2].min()])

    ours = {anny_bone: BONES.index(bone) for bone, anny_bone in _ANNY_BONES.items()}
    bone_indices: list[int] = []
    for name, parent in zip(names, parents, strict=True):
        bone_indices.append(ours[name] if name in ours else bone_indices[parent])
    eye = model.template_bone_heads[names.index("eye.L")].numpy()
    chart = 100 * (model.template_vertices.numpy() - eye * (0, 1, 1))
    mesh = mesh.with_attributes(
        position=points + floor_offset, weights=weights @ np.eye(len(BONES))[bone_indices], chart=chart
    )

    _, components = connected_components(mesh.averaging_matrix, directed=False)
    skin = components == np.bincount(components).argmax()
    anny_bones = _ANNY_BONES | {"wrist.L": "wrist.L", "wrist.R": "wrist.R"}
    keypoints = {"position": regressor @ mesh.points, "weights": regressor @ mesh["weights"]}
    return Body(
        skin=mesh.select_faces(skin).with_normals(),
        eyes=tuple(mesh.select_faces(~skin & (chart[:, 2] > -2) & (sign * chart[:, 0] > 0)) for _, sign in SIDES),
        joints={bone: pivots[names.index(anny_bone)] + floor_offset for bone, anny_bone in anny_bones.items()},
        keypoints=SurfaceMesh(np.zeros((0, 3), int), keypoints),
    )


def _make_shape_arguments(build: Build, rng: np.random.Generator) -> dict[str, dict[str, float]]:
    """Return anny's keyword arguments. Its age runs from 2/3, MakeHuman's 25 years, to 1, its 90."""
    phenotype = {"gender": build.female, "age": 2 / 3 + (build.years - 25) / 195, "height": build.height}
    phenotype |= {"weight": build.weight, "muscle": build.muscle, "proportions": 0.3, "firmness": 0.7}
    phenotype |= dict(zip(("african", "asian", "caucasian"), build.ancestry, strict=True))
    african = build.ancestry[0] / sum(build.ancestry)
    changes = {name: rng.uniform(-0.25, 0.2) for name in _RANDOM_FACE_CHANGES}
    changes |= {f"{side}-eye-scale-incr": 0.15 + 0.35 * build.female for side in "lr"}
    changes |= {"bulge-incr": -1.0, "breast-point-incr": -0.5, "mouth-angles-up": 0.25}
    changes |= {
        "chin-height-incr": -0.3 * build.female,
        "measure-neck-height-incr": -0.3,
        "chin-bones-incr": -0.3 * build.female,
    }
    changes |= {f"{side}-eye-height2-incr": 0.3 - 0.2 * build.female - 0.5 * african for side in "lr"}
    changes |= {name: fraction * max(build.weight - 0.65, 0) for name, fraction in _HEAVY_BUILD_CHANGES.items()}
    return {
        "phenotype_kwargs": {name: float(value) for name, value in phenotype.items()},
        "local_changes_kwargs": changes,
        "facial_actions": {name + side: value for name, value in _SMILE.items() for side in ("Left", "Right")},
    }


def _compute_bind_pose(pivots: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Return a (3, 3) rotation for each anny bone that straightens and spreads the limbs and relaxes the hands."""

    def align_bone(start: str, end: str, direction: np.ndarray) -> np.ndarray:
        return Rotation.align_vectors([direction], [pivots[end] - pivots[start]])[0].as_matrix()

    local = {name: np.eye(3) for name in pivots}
    for s, sign in SIDES:
        arm, leg = (make_rotation("y", -sign * spread) @ (0, 0, -1) for spread in (ARM_SPREAD, LEG_SPREAD))
        local["upperarm01" + s] = align_bone("upperarm01" + s, "lowerarm01" + s, arm)
        local["lowerarm01" + s] = align_bone("lowerarm01" + s, "wrist" + s, local["upperarm01" + s].T @ arm)
        local["upperleg01" + s] = align_bone("upperleg01" + s, "foot" + s, leg)
        local["foot" + s] = local["upperleg01" + s].T
        local["wrist" + s] = align_bone("wrist" + s, "finger3-1" + s, pivots["wrist" + s] - pivots["lowerarm01" + s])
        knuckles = normalize(pivots["finger2-1" + s] - pivots["finger5-1" + s])
        middle = normalize(pivots["finger3-2" + s] - pivots["finger3-1" + s])
        for finger in range(1, 6):
            first, second, third = (f"finger{finger}-{joint}{s}" for joint in (1, 2, 3))
            direction = normalize(pivots[second] - pivots[first])
            local[first] = align_bone(first, second, direction + middle * (0.8 if finger == 1 else 3))
            if finger > 1:
                curl = 0.2 + 0.05 * finger
                local[second] = local[third] = Rotation.from_rotvec(-sign * curl * knuckles).as_matrix()
    return list(local.values())
