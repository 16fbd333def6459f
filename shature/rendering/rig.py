"""A 17-bone skeleton, poses given as joint angles, and linear blend skinning."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from shature.rendering.mesh import SurfaceMesh, normalize

SIDES = ((".L", 1), (".R", -1))  # suffix and sign of x
_LIMBS = {"clavicle": "chest", "arm": "clavicle", "forearm": "arm", "thigh": "pelvis", "shin": "thigh", "foot": "shin"}
PARENTS: dict[str, str | None] = {"pelvis": None, "waist": "pelvis", "chest": "waist", "neck": "chest", "head": "neck"}
PARENTS |= {bone + s: parent + s if parent in _LIMBS else parent for bone, parent in _LIMBS.items() for s, _ in SIDES}
BONES = tuple(PARENTS)

# The bind pose has straight limbs, spread by these degrees from the vertical.
ARM_SPREAD = 32.0
LEG_SPREAD = 6.0


@dataclass(frozen=True)
class ArmAngles:
    """Degrees from hanging straight down."""

    abduction: float = 15
    forward: float = -1
    twist: float = 15  # inwards; at -90 the elbow bends away from the body
    elbow: float = 16


@dataclass(frozen=True)
class LegAngles:
    """Degrees from standing straight."""

    abduction: float = 2.5
    forward: float = 0
    twist: float = -8  # inwards
    knee: float = 0


@dataclass(frozen=True)
class JointAngles:
    """Degrees. Limbs are (left, right); triples are (nod forwards, tilt to the left, turn to the left)."""

    arms: tuple[ArmAngles, ArmAngles] = (ArmAngles(), ArmAngles())
    legs: tuple[LegAngles, LegAngles] = (LegAngles(), LegAngles())
    chest: tuple[float, float, float] = (0, 0, 0)
    head: tuple[float, float, float] = (0, 0, 0)
    pelvis_tilt: float = 0  # tilt of the pelvis, which the legs and the chest do not follow
    yaw: float = 0  # of the whole person, to their left; 180 shows the back


def make_rotation(axes: str, *degrees: float) -> np.ndarray:
    """Return the (3, 3) matrix of extrinsic rotations about `axes`, in the order given."""
    return Rotation.from_euler(axes, degrees if len(axes) > 1 else degrees[0], degrees=True).as_matrix()


def sum_bone_weights(mesh: SurfaceMesh, *bones: str) -> np.ndarray:
    """Return each vertex's (V,) total skinning weight for `bones`; a name without a side means both."""
    return mesh["weights"] @ np.array([name in bones or name[:-2] in bones for name in BONES], float)


def make_rigid_weights(bone: str, count: int) -> np.ndarray:
    """Return (count, 17) skinning weights that bind every vertex to `bone`."""
    return np.tile(np.eye(len(BONES))[BONES.index(bone)], (count, 1))


def compose_bone_transforms(rotations: list[np.ndarray], pivots: np.ndarray, parents: list[int]) -> np.ndarray:
    """Return (B, 4, 4) world transforms of bones that rotate about their pivots.

    Parents precede their children, and the root's parent index is -1.
    """
    transforms = np.tile(np.eye(4), (len(parents), 1, 1))
    for bone, (rotation, pivot, parent) in enumerate(zip(rotations, pivots, parents, strict=True)):
        transforms[bone, :3] = np.c_[rotation, pivot - rotation @ pivot]
        if parent >= 0:
            transforms[bone] = transforms[parent] @ transforms[bone]
    return transforms


def compute_bone_transforms(angles: JointAngles, joints: dict[str, np.ndarray]) -> np.ndarray:
    """Return the (17, 4, 4) transforms from the bind pose to `angles`."""
    half_chest = make_rotation("xyz", *(np.array(angles.chest) - (0, 1.3 * angles.pelvis_tilt, 0)) / 2)
    half_head = make_rotation("xyz", *np.array(angles.head) / 2)
    local = {"pelvis": make_rotation("yz", angles.pelvis_tilt, angles.yaw), "waist": half_chest, "chest": half_chest}
    local |= {"neck": half_head, "head": half_head}
    for (side, sign), arm, leg in zip(SIDES, angles.arms, angles.legs, strict=True):
        unspread, clavicle_rotation = (
            make_rotation("y", sign * ARM_SPREAD),
            make_rotation("y", -sign * (0.22 * arm.abduction - 9)),
        )
        local["clavicle" + side] = clavicle_rotation
        local["arm" + side] = (
            clavicle_rotation.T
            @ make_rotation("zyx", -sign * arm.twist, -sign * arm.abduction, -arm.forward)
            @ unspread
        )
        local["forearm" + side] = unspread.T @ make_rotation("x", -arm.elbow) @ unspread
        unspread = make_rotation("y", sign * LEG_SPREAD)
        thigh = (
            make_rotation("zyx", -sign * leg.twist, -sign * leg.abduction - angles.pelvis_tilt, -leg.forward) @ unspread
        )
        local["thigh" + side] = thigh
        local["shin" + side] = unspread.T @ make_rotation("x", leg.knee) @ unspread
        level_rotation = (thigh @ local["shin" + side]).T @ make_rotation("z", -sign * leg.twist)
        local["foot" + side] = level_rotation @ make_rotation("x", 0.5 * max(leg.knee - leg.forward - 10, 0))
    parents = [BONES.index(parent) if parent else -1 for parent in PARENTS.values()]
    return compose_bone_transforms([local[bone] for bone in BONES], np.array([joints[bone] for bone in BONES]), parents)


def apply_skinning(mesh: SurfaceMesh, transforms: np.ndarray) -> SurfaceMesh:
    """Return `mesh` deformed by linear blend skinning with (B, 4, 4) `transforms`."""
    blend = (mesh["weights"] @ transforms[:, :3].reshape(-1, 12)).reshape(-1, 3, 4)
    skinned = mesh.with_attributes(position=np.einsum("vij,vj->vi", blend[..., :3], mesh.points) + blend[..., 3])
    if "normal" not in mesh.data:
        return skinned
    return skinned.with_attributes(normal=normalize(np.einsum("vij,vj->vi", blend[..., :3], mesh["normal"])))


# Each gesture's minimum and maximum degrees, in the order of ArmAngles' fields, and its probability.
_GESTURES = (
    ((6, -14, 0, 5), (16, 10, 30, 30), 0.45),  # hanging
    ((14, -28, 35, 35), (26, -12, 60, 60), 0.10),  # hand at the pocket
    ((10, -25, 0, 10), (24, 30, 20, 60), 0.11),  # swinging
    ((38, -18, 72, 70), (46, -10, 82, 85), 0.10),  # hand at the hip
    ((14, 18, 45, 75), (22, 35, 65, 100), 0.10),  # forearm across the body
    ((30, -5, -30, 5), (85, 25, 10, 45), 0.07),  # held out
    ((55, 0, -85, 30), (140, 15, -60, 100), 0.07),  # waving
)


def sample_joint_angles(rng: np.random.Generator, yaw: float, stride: float = 1.0) -> JointAngles:
    """Return a standing or walking pose at `yaw` degrees. `stride` scales the legs' movement, which a skirt limits."""
    gestures = rng.choice(len(_GESTURES), 2, p=[probability for _, _, probability in _GESTURES])
    if (gestures == 4).all():  # two forearms across the body would pass through each other
        gestures[rng.integers(2)] = 0
    left, right = (ArmAngles(*rng.uniform(*_GESTURES[gesture][:2])) for gesture in gestures)
    support = LegAngles(abduction=stride * rng.uniform(-1, 5), twist=rng.uniform(-16, 0))
    step = stride * rng.triangular(0, 3, 22)
    yaw_to_camera = -rng.uniform(0.3, 0.75) * np.clip((yaw + 180) % 360 - 180, -90, 90) if rng.random() < 0.4 else 0
    if rng.random() < 0.35:
        legs = replace(support, forward=step, knee=0.4 * step), replace(support, forward=-0.5 * step, knee=step)
    else:
        legs = support, replace(support, forward=0.7 * step, knee=1.2 * step)
    return JointAngles(
        arms=(left, right),
        legs=legs if rng.random() < 0.5 else (legs[1], legs[0]),
        chest=(rng.uniform(-9, 6), rng.uniform(-5, 5), rng.uniform(-14, 14)),
        head=(rng.uniform(-6, 16), rng.uniform(-8, 8), yaw_to_camera or rng.triangular(-40, 0, 40)),
        pelvis_tilt=rng.triangular(-7, 0, 7),
        yaw=yaw,
    )
