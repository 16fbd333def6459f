"""A clothed character, built once and posed many times."""

from dataclasses import dataclass, replace

import numpy as np

from shature.rendering.body import make_body
from shature.rendering.bottoms import (
    compute_bottom_coverage,
    compute_shoe_coverage,
    make_shoes,
    make_skirt,
    make_trousers,
)
from shature.rendering.hair import make_hair
from shature.rendering.looks import Appearance
from shature.rendering.mesh import MeshPrimitive, SurfaceMesh
from shature.rendering.rig import JointAngles, apply_skinning, compute_bone_transforms
from shature.rendering.skin import make_skin
from shature.rendering.tops import compute_top_coverage, make_top
from shature.structures.labels import Label

# Metres of skin that are kept inside each garment's openings.
_TOP_OVERLAP, _SKIRT_OVERLAP, _TROUSER_OVERLAP, _SHOE_OVERLAP = 0.035, 0.06, 0.025, 0.005
_HIDDEN_ABOVE_WAIST, _HIDDEN_BELOW_CROTCH = 0.1, 0.03  # metres; the pelvis's skin is always removed


@dataclass(frozen=True, eq=False)
class Character:
    primitives: list[MeshPrimitive]
    joints: dict[str, np.ndarray]
    keypoints: SurfaceMesh

    @classmethod
    def build(cls, appearance: Appearance, detail: int = 1) -> Character:
        """Return a character in the bind pose. `detail` is 1 for small images, or 2 for finer folds and hair."""
        shape_rng, rng = np.random.default_rng(appearance.seed).spawn(2)
        body = make_body(appearance.build, shape_rng)
        top = replace(appearance.top, tucked=appearance.top.tucked or appearance.bottom.skirt)
        primitives = make_top(body, top, rng, detail) + make_shoes(body, appearance.shoes, detail)
        if appearance.bottom.skirt:
            primitives += make_skirt(body, appearance.bottom, rng, detail)
        else:
            primitives += make_trousers(body, appearance.bottom, top.tucked, rng, detail)

        # Covered skin is left out, so it cannot show through the cloth in any pose.
        skin, z = body.skin, body.skin.points[:, 2]
        lower = compute_bottom_coverage(skin, body, appearance.bottom)
        hidden = compute_top_coverage(skin, body, top) > _TOP_OVERLAP
        hidden |= lower > (_SKIRT_OVERLAP if appearance.bottom.skirt else _TROUSER_OVERLAP)
        hidden |= compute_shoe_coverage(skin, body) > _SHOE_OVERLAP
        hidden |= (lower > -_HIDDEN_ABOVE_WAIST) & (z > body.crotch - _HIDDEN_BELOW_CROTCH)
        primitives += make_skin(body, appearance, ~hidden, rng) + make_hair(body, appearance.head, rng, detail)
        return cls(primitives, body.joints, body.keypoints)

    def pose(self, angles: JointAngles) -> tuple[list[MeshPrimitive], np.ndarray]:
        """Return the posed primitives, standing on the floor, and the (18, 3) OpenPose joints in metres."""
        transforms = compute_bone_transforms(angles, self.joints)
        shoes = [
            apply_skinning(primitive.mesh, transforms)
            for primitive in self.primitives
            if primitive.label == Label.SHOES
        ]
        transforms[:, 2, 3] -= min(shoe.points[:, 2].min() for shoe in shoes)
        primitives = [
            replace(primitive, mesh=apply_skinning(primitive.mesh, transforms)) for primitive in self.primitives
        ]
        return primitives, apply_skinning(self.keypoints, transforms).points
