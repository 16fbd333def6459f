"""A name means the same photo whether its accents are composed or decomposed."""

import unicodedata

import numpy as np
import pytest
from PIL import Image

from shature import ShaTureError
from shature.data.identities import resolve_identities
from shature.data.label_maps import index_label_maps
from shature.data.photos import AnnotatedPhotos
from shature.io.paths import match_unicode_form

NAME = "Zoë/café.jpg"


@pytest.mark.parametrize(("disk_form", "table_form"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_photos_annotations_labels_and_identities_match_in_either_form(tmp_path, disk_form, table_form):
    on_disk, in_table = (unicodedata.normalize(form, NAME) for form in (disk_form, table_form))
    label_map = (tmp_path / "labels" / in_table).with_suffix(".png")
    for path in (tmp_path / "photos" / on_disk, label_map):
        path.parent.mkdir(parents=True)
        Image.new("L", (32, 32)).save(path)
    (tmp_path / "poses.csv").write_text(f"{in_table}:{list(range(18))}:{list(range(18))}", "utf-8")
    (tmp_path / "photos/identities.csv").write_text(f"photo,person\n{in_table.split('/')[0]}/*,a\n", "utf-8")
    photos = AnnotatedPhotos(tmp_path / "photos", [tmp_path / "poses.csv"])
    for alias in (in_table, in_table.split("/")[1], f"./{in_table}", str(tmp_path / "photos" / in_table)):
        assert photos.find(alias) == on_disk
    assert match_unicode_form(tmp_path / "photos" / in_table).is_file()
    assert np.array_equal(photos.load(in_table)[1].points[:, 0], range(18))
    assert index_label_maps(tmp_path / "labels", photos.names).find(on_disk) == label_map
    assert resolve_identities(tmp_path / "photos", photos.names).people == {on_disk: "a"}


def test_an_unmatched_quote_in_the_identity_file_is_refused(tmp_path):
    (tmp_path / "identities.csv").write_text('photo,person\n"a.jpg,a\n' + "b.jpg,b\n" * 20_000)
    with pytest.raises(ShaTureError, match="Line 2"):
        resolve_identities(tmp_path, ["a.jpg"])
