import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from shature import ShaTureError
from shature.data import ccp
from shature.data.label_maps import read_label_map
from shature.structures.labels import Label
from shature.structures.pose import J, Pose
from shature.structures.skeleton import TEMPLATE

# The neck is at y = 60 and the hips at y = 160, so the waist is at y = 132.
POSE = Pose(TEMPLATE[:, :2] * 100 + (100, 60), (200, 340))


@pytest.mark.parametrize(
    ("ccp_id", "expected"),
    [
        (14, [Label.UPPER, Label.SKIRT, Label.SKIRT]),  # a dress
        (35, [Label.UPPER, Label.PANTS, Label.PANTS]),  # a romper
        (46, [Label.UPPER, ccp.IGNORE, Label.PANTS]),  # a suit
        (25, [Label.PANTS] * 3),  # jeans
        (1, [ccp.IGNORE] * 3),  # accessories
    ],
)
def test_ccp_one_piece_garments_are_split_at_the_waist(ccp_id, expected):
    assert ccp.to_labels(np.full((340, 200), ccp_id, np.uint8), POSE)[[129, 135, 195], 100].tolist() == expected


def test_ccp_skin_takes_the_label_of_the_nearest_bone():
    x, y = POSE.points[[J.NOSE, J.L_WRIST, J.R_ELBOW, J.R_KNEE]].astype(int).T
    labels = ccp.to_labels(np.full((340, 200), 41, np.uint8), POSE)
    assert labels[y, x].tolist() == [Label.FACE, Label.ARMS, Label.ARMS, Label.LEGS]


def test_ccp_reader_takes_the_repositorys_mat_files_and_prefers_png_copies(tmp_path):
    with pytest.raises(ShaTureError, match="no pixel labels"):
        ccp.list_labelled_photos(tmp_path)
    ids = np.arange(58, dtype=np.uint8).reshape(2, 29)
    mat_path, png_path = tmp_path / "annotations/pixel-level/0007.mat", tmp_path / "labels/0007.png"
    for path, save in (
        (mat_path, lambda path: savemat(path, {"groundtruth": ids})),
        (png_path, Image.fromarray(ids).save),
    ):
        path.parent.mkdir(parents=True)
        save(path)
        assert ccp.list_labelled_photos(tmp_path) == [(tmp_path / "photos/0007.jpg", path)]
        assert np.array_equal(ccp.read_ids(path), ids)


@pytest.mark.parametrize(
    ("scheme", "label_id", "expected"),
    [
        ("lip", 6, [Label.UPPER, Label.SKIRT]),  # a dress
        ("lip", 10, [Label.UPPER, Label.PANTS]),  # a jumpsuit
        ("lip", 12, [Label.SKIRT, Label.SKIRT]),
        ("atr", 7, [Label.UPPER, Label.SKIRT]),  # a dress
    ],
)
def test_supplied_one_piece_garments_are_split_at_the_waist(tmp_path, scheme, label_id, expected):
    np.save(tmp_path / "labels.npy", np.full((170, 100), label_id))
    assert read_label_map(tmp_path / "labels.npy", scheme, POSE)[[129, 135], 100].tolist() == expected
