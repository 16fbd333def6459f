import numpy as np

from shature.imageops import geometry
from shature.imageops.boundary import refine_boundary
from shature.imageops.filters import fill_push_pull
from shature.imageops.morphology import find_nearest_indices, remove_fragments

X, Y = np.meshgrid(np.arange(64), np.arange(48))


def test_affine_maps_compose_from_right_to_left_and_invert():
    rotation = geometry.make_affine(np.array([10, 0]), np.array([0, 1]), np.array([-1, 0]))
    matrix = geometry.compose_affine(rotation, geometry.make_scaling(2, (1, 0)))
    assert geometry.transform_points(matrix, np.array([3, 4])).tolist() == [2, 7]
    assert np.allclose(geometry.transform_points(geometry.invert_affine(matrix), np.array([2, 7])), [3, 4])


def test_minifying_a_checkerboard_does_not_alias():
    checkerboard = ((X + Y) % 2 * 255).astype(np.uint8)
    assert np.abs(geometry.warp_affine(checkerboard, geometry.make_scaling(4), (16, 12)) - 127.5).max() < 2


def test_push_pull_keeps_known_pixels_and_interpolates_between_them():
    pixels = np.dstack([np.where(X < 32, 40, 200)] * 3).astype(np.uint8)
    known = (X < 16) | (X >= 48)
    filled = fill_push_pull(pixels * known[..., None], known)
    assert np.allclose(filled[known], pixels[known], atol=0.1)
    assert 40 < filled[24, 24, 0] < filled[24, 32, 0] < filled[24, 40, 0] < 200


def test_a_boundary_moves_to_the_color_edge():
    pixels = np.dstack([np.where(X < 30, 200, 40)] * 3).astype(np.uint8)
    assert np.array_equal(refine_boundary(pixels, (33.5 - X) / 2, X < 26, X > 38, 31), X < 30)


def test_fragments_that_are_disconnected_from_keep_are_removed():
    mask = (X < 20) | (X > 40) | (Y == 24)
    cleaned = remove_fragments(mask, 2, keep=X < 3)
    assert cleaned[:, :20].all()
    assert not cleaned[:, 24:].any()


def test_nearest_indices_are_flat_indices():
    indices = find_nearest_indices((Y == 5) & np.isin(X, (10, 50)))
    assert (indices[40, 20], indices[0, 63]) == (5 * 64 + 10, 5 * 64 + 50)
