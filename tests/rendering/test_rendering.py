"""The renderer's geometry against known answers, and a small rendered set against its own labels and joints."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("scipy", reason="the render extra is not installed")

from shature.errors import ShaTureError
from shature.rendering import render_dataset
from shature.rendering.camera import Camera
from shature.rendering.drape import Tube
from shature.rendering.examples import EXAMPLES
from shature.rendering.fabrics import PIXELS_PER_METER, make_fabric_texture
from shature.rendering.looks import Build, Fabric, sample_appearance
from shature.rendering.mesh import MeshPrimitive, SurfaceMesh, make_grid_faces
from shature.rendering.rig import ARM_SPREAD, BONES, ArmAngles, JointAngles, compute_bone_transforms, make_rotation
from shature.rendering.studio import Lighting, Renderer
from shature.structures.labels import Label
from shature.structures.pose import Joint


def make_square(side: int = 5) -> SurfaceMesh:
    """The unit square in the plane y = 0, facing the camera."""
    x, z = np.meshgrid(np.linspace(0, 1, side), np.linspace(1, 0, side))
    return SurfaceMesh(
        make_grid_faces(side, side), {"position": np.c_[x.ravel(), np.zeros(x.size), z.ravel()]}
    ).with_normals()


def compute_facing_area(mesh: SurfaceMesh) -> float:
    a, b, c = mesh.points[mesh.faces.T]
    return -np.cross(b - a, c - a)[:, 1].sum() / 2


def create_renderer() -> Renderer:
    try:
        return Renderer()
    except ShaTureError as error:
        pytest.skip(str(error))


def test_a_cut_follows_the_zero_line_and_keeps_the_winding() -> None:
    mesh = make_square()
    corner = mesh.cut(0.6 - mesh.points[:, 0] - mesh.points[:, 2])
    assert compute_facing_area(corner) == pytest.approx(0.6**2 / 2)


def test_subdivision_keeps_an_open_border_in_place() -> None:
    mesh = make_square().subdivide(2)
    assert len(mesh.faces) == 16 * len(make_square().faces)
    assert compute_facing_area(mesh) == pytest.approx(1)


def test_hanging_cloth_bridges_a_waist() -> None:
    angle, z = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 2 * np.pi, 90), np.linspace(0, 1, 101)))
    radius = np.where(np.abs(z - 0.5) < 0.2, 0.1, 0.2)
    tube = Tube.enclose(np.c_[radius * np.cos(angle), radius * np.sin(angle), z], np.array([0, 0, 1.0]), np.zeros(3))
    inside = np.array([[0.03, 0.04, 0.5]])
    assert tube.project(inside)[0] == pytest.approx((0.06, 0.08, 0.5), abs=1e-3)
    assert tube.hang(0).project(inside)[0] == pytest.approx((0.12, 0.16, 0.5), abs=1e-3)


@pytest.mark.parametrize(
    ("arm", "expected"),
    [(ArmAngles(0, 0, 0, 0), (0, 0, -1)), (ArmAngles(90, 0, 0, 0), (1, 0, 0)), (ArmAngles(0, 0, 0, 90), (0, -1, 0))],
)
def test_arm_angles_give_the_expected_direction_on_both_sides(arm: ArmAngles, expected: tuple[int, int, int]) -> None:
    transforms = compute_bone_transforms(JointAngles(arms=(arm, arm)), dict.fromkeys(BONES, np.zeros(3)))
    for side, sign in ((".L", 1), (".R", -1)):
        forearm = (
            transforms[BONES.index("forearm" + side), :3, :3] @ make_rotation("y", -sign * ARM_SPREAD) @ (0, 0, -1)
        )
        assert forearm * (sign, 1, 1) == pytest.approx(expected, abs=1e-9)


def test_stripes_repeat_at_their_stated_size() -> None:
    column = make_fabric_texture(Fabric(("#ffffff", "#000000"), "stripes", 0.05), np.random.default_rng(0))[:, 0, 0]
    starts = np.flatnonzero(np.diff((column < 128).astype(int)) == 1)
    assert np.diff(starts) == pytest.approx(0.05 * PIXELS_PER_METER, abs=1)


def test_only_adults_can_be_described() -> None:
    with pytest.raises(ShaTureError, match="adults"):
        Build(female=0, years=17)
    assert min(sample_appearance(np.random.default_rng(seed)).build.years for seed in range(100)) >= 25


def test_an_empty_dataset_is_refused(tmp_path: Path) -> None:
    with pytest.raises(ShaTureError, match="at least 1"):
        render_dataset(tmp_path, people=0, views=4)


def test_importing_needs_neither_anny_nor_opengl() -> None:
    code = "import sys; sys.modules.update(anny=None, moderngl=None); import shature.rendering"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


def test_every_example_is_shipped() -> None:
    directory = Path(__file__).parents[2] / "assets" / "examples"
    assert [name for name in EXAMPLES if not (directory / f"{name}.jpg").is_file()] == []


def test_drawn_pixels_lie_where_the_camera_projects_them() -> None:
    camera = Camera((80, 60), bottom=-0.5, top=1.5)  # 30 pixels per metre, with x = 0 at column 40
    with create_renderer() as renderer:
        output = renderer.render([MeshPrimitive(make_square(), Label.SKIRT)], camera, Lighting(6))
    expected = np.zeros((60, 80), np.uint8)
    expected[15:45, 40:70] = Label.SKIRT
    assert (output.labels == expected).all()
    pose = camera.pose(np.tile((1.0, 0, 1), (18, 1)))
    assert pose.points[0] == pytest.approx((70, 15))


def test_a_rendered_set_agrees_with_its_labels_and_joints(tmp_path: Path) -> None:
    pytest.importorskip("anny", reason="the render extra is not installed")
    with create_renderer():
        pass
    render_dataset(tmp_path, people=1, views=3)
    for view, facing in (("00", 1), ("02", -1)):
        photo = np.array(Image.open(tmp_path / "photos" / "0000" / f"{view}.jpg"))
        labels = np.array(Image.open(tmp_path / "labels" / "0000" / f"{view}.png"))
        pose = json.loads((tmp_path / "poses" / "0000" / f"{view}.json").read_text())
        assert photo.shape[:2] == labels.shape == (pose["canvas_height"], pose["canvas_width"]) == (512, 352)
        assert photo[labels == Label.BACKGROUND].mean() > 253
        assert not labels[[0, -1]].any() and not labels[:, [0, -1]].any()
        assert {Label.FACE, Label.HAIR, Label.UPPER, Label.ARMS, Label.SHOES} <= set(np.unique(labels))

        x, y, _ = np.reshape(pose["people"][0]["pose_keypoints_2d"], (18, 3)).T.astype(int)
        depth = pose["people"][0]["pose_depth"]
        assert labels[y, x][Joint.NECK : Joint.R_EYE].all()
        assert labels[y, x][Joint.L_KNEE] in (Label.PANTS, Label.LEGS, Label.SKIRT)
        assert facing * (x[Joint.L_SHOULDER] - x[Joint.R_SHOULDER]) > 0
        assert facing * (depth[Joint.NECK] - depth[Joint.NOSE]) > 0
