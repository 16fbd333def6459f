import cv2
import numpy as np
import pytest

from shature.imageops import geometry
from shature.warping.rasterization.mesh import TriangleMesh

MESH = TriangleMesh.from_mask(np.ones((24, 36), bool), np.ones((24, 36)), 6)
TEXTURE_CENTER, HALF_EXTENT = np.array([17.5, 11.5]), np.array([18, 12])
SIZE = 96, 80


@pytest.mark.parametrize("step", [1, 2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_rasterizing_an_affine_image_of_a_mesh_inverts_that_map(seed, step):
    """The maps include shear, mirroring, and meshes that cross the image's border."""
    rng = np.random.default_rng(seed)
    linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2]
    linear = linear @ [[rng.choice([-1, 1]) * rng.uniform(1.5, 3), rng.uniform(-0.5, 0.5)], [0, rng.uniform(1.5, 3)]]
    to_image = np.column_stack([linear, rng.uniform(0.2, 0.8, 2) * SIZE - linear @ TEXTURE_CENTER])
    fragments = MESH.rasterize(geometry.transform_points(to_image, MESH.uv), SIZE, step)

    pixels = np.dstack(np.broadcast_arrays(*geometry.make_grid(SIZE)))
    expected_uv = geometry.transform_points(geometry.invert_affine(to_image), pixels)
    distance = (np.abs(expected_uv - TEXTURE_CENTER) - HALF_EXTENT).max(2)  # texture pixels, negative inside
    coverage = np.zeros(SIZE[::-1], bool)
    coverage[fragments.box] = fragments.coverage
    assert coverage[distance < -step].all()
    assert not coverage[distance > step].any()
    assert np.abs(fragments.uv - expected_uv[fragments.box])[fragments.coverage].max() < 0.01


def test_each_triangle_has_its_own_affine_map():
    vertices = MESH.uv + np.maximum(MESH.uv - TEXTURE_CENTER, 0) * (2, 0)  # the right half is three times as wide
    fragments = MESH.rasterize(vertices, SIZE, 1)
    assert fragments.uv[10, [5, 16, 19, 49], 0] == pytest.approx([5, 16, 18, 28], abs=0.01)


def test_a_mesh_outside_the_image_has_no_fragments():
    assert MESH.rasterize(MESH.uv - 100, SIZE, 1) is None
    assert MESH.rasterize(MESH.uv + SIZE + 1, SIZE, 1) is None
