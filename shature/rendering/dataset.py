"""A multi-view training set: random people in several poses and yaws, with exact labels and joints."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from shature.data.photos import RENDERED_MARKER
from shature.errors import ShaTureError
from shature.rendering.camera import Camera
from shature.rendering.figure import Character
from shature.rendering.looks import sample_appearance
from shature.rendering.mesh import MeshPrimitive
from shature.rendering.rig import sample_joint_angles
from shature.rendering.studio import Lighting, Renderer
from shature.structures.pose import J, Pose

VIEW_YAWS = (0, 45, 180, 90, 0, 135, 60, 180)  # degrees to a random side; a person's views cycle through them


def render_dataset(
    output_directory: Path,
    people: int,
    views: int,
    seed: int = 0,
    size: tuple[int, int] = (352, 512),
    cropped: float = 0.0,
) -> None:
    """Write `photos/<person>/<view>.jpg`, `labels/<person>/<view>.png` and `poses/<person>/<view>.json`.

    `people` and `views` are counts, `size` is (width, height) in pixels, and `cropped` is the probability that a view
    ends at the thighs. A view depends only on `seed` and its two indices, so a larger set contains every smaller one.
    """
    if people < 1 or views < 1 or seed < 0:
        raise ShaTureError(f"people and views must be at least 1, and seed at least 0: got {people}, {views}, {seed}.")
    (output_directory / "photos").mkdir(parents=True, exist_ok=True)
    (output_directory / "photos" / RENDERED_MARKER).touch()
    with Renderer() as renderer:
        for person in range(people):
            rng = np.random.default_rng([seed, person])
            appearance = sample_appearance(rng)
            character = Character.build(appearance)
            lighting = Lighting(6, key_azimuth=rng.uniform(-45, 45), exposure=rng.uniform(0.9, 1.15))
            photos, labels, poses = (
                output_directory / kind / f"{person:04d}" for kind in ("photos", "labels", "poses")
            )
            for directory in (photos, labels, poses):
                directory.mkdir(parents=True, exist_ok=True)
            for view in range(views):
                yaw = VIEW_YAWS[view % len(VIEW_YAWS)] * rng.choice((-1, 1)) + rng.uniform(-15, 15)
                primitives, joints = character.pose(
                    sample_joint_angles(rng, yaw, stride=0.45 if appearance.bottom.skirt else 1)
                )
                camera = _sample_camera(primitives, joints, size, cropped, rng)
                output = renderer.render(primitives, camera, lighting)
                Image.fromarray(output.composite_over(1.0)).save(photos / f"{view:02d}.jpg", quality=95, subsampling=0)
                Image.fromarray(output.labels).save(labels / f"{view:02d}.png")
                (poses / f"{view:02d}.json").write_text(json.dumps(_serialize_pose(camera.pose(joints))))


def _sample_camera(
    primitives: list[MeshPrimitive], joints: np.ndarray, size: tuple[int, int], cropped: float, rng: np.random.Generator
) -> Camera:
    """Return a camera that frames the whole person, or with the probability `cropped` down to the thighs."""
    distance, height = rng.uniform(2.8, 5.5), rng.uniform(1.0, 1.5)
    x, y, z = np.concatenate([primitive.mesh.points for primitive in primitives]).T
    center, scale = (x.min() + x.max()) / 2, distance / (distance + y)
    level = height + (z - height) * scale
    low = level.min() if rng.random() < 1 - cropped else joints[J.L_HIP, 2] - rng.uniform(0.1, 0.35)
    half = max((level.max() - low) / 2, np.abs((x - center) * scale).max() * size[1] / size[0])
    top = level.max() + half * rng.uniform(0.03, 0.1)
    return Camera(size, top - 2.2 * half, top, center, distance, height)


def _serialize_pose(pose: Pose) -> dict[str, object]:
    assert pose.depth is not None and pose.size is not None
    person = {
        "pose_keypoints_2d": np.c_[pose.points, np.ones(len(pose.points))].round(2).ravel().tolist(),
        "pose_depth": pose.depth.round(2).tolist(),
    }
    return {"canvas_width": pose.size[0], "canvas_height": pose.size[1], "people": [person]}
