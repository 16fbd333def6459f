import pytest

from shature import ShaTureError
from shature.data.identities import infer_person_id, resolve_identities
from shature.data.splits import select_test_photos

THIRTY_PHOTOS = [f"anna/{index:02}.jpg" for index in range(30)]


def test_in_shop_pairs_share_a_product_and_its_color(tmp_path, caplog):
    names = [f"img/MEN/Denim/id_00000094/{view}.jpg" for view in ("01_1_front", "01_3_back", "02_1_front")]
    identities = resolve_identities(tmp_path, names)
    assert identities.list_pairs() == [(names[0], names[1]), (names[1], names[0])]
    assert select_test_photos(identities.people, 0, required=names[:1]) == set(names)
    assert infer_person_id("fashionMENDenimid0000009402_1front.jpg") == infer_person_id(names[0]) == "id_00000094"
    assert not caplog.text


def test_assumed_identities_are_reported(tmp_path, caplog):
    identities = resolve_identities(tmp_path, ["anna/a.jpg", "anna/b.jpg", "mh01-gray.jpg", "mh01-red.jpg", "x.jpg"])
    assert len(identities.list_pairs()) == 2
    assert "each of 1 subdirectories, and 2 people in 3 photos" in caplog.text


def test_a_large_subdirectory_needs_a_declaration(tmp_path):
    with pytest.raises(ShaTureError, match=r"30 photos .* one person or many"):
        resolve_identities(tmp_path, THIRTY_PHOTOS)


@pytest.mark.parametrize("row", ["anna/*,Anna", "*,{directory}"])
def test_one_declared_person_is_never_split(tmp_path, row):
    (tmp_path / "identities.csv").write_text(f"photo,person\n{row}\n")
    identities = resolve_identities(tmp_path, THIRTY_PHOTOS)
    assert len(identities.list_pairs()) == 30 * 29
    assert len(select_test_photos(identities.people, 0.5)) in (0, 30)


@pytest.mark.parametrize("photo_count", [20, 30])
def test_a_declared_collection_has_no_pairs_and_is_split_by_photo(tmp_path, photo_count):
    (tmp_path / "identities.csv").write_text("photo,person\n*,\n")
    identities = resolve_identities(tmp_path, THIRTY_PHOTOS[:photo_count])
    assert identities.list_pairs() == []
    assert 3 < len(select_test_photos(identities.people, 0.5)) < photo_count - 3


def test_an_undeclared_photo_is_an_error(tmp_path):
    (tmp_path / "identities.csv").write_text("photo,person\nanna/*,Anna\n")
    with pytest.raises(ShaTureError, match=r"matches bert\.jpg"):
        resolve_identities(tmp_path, ["anna/a.jpg", "bert.jpg"])


def test_pairs_merge_people():
    people = {name: name for name in "abcd"}
    assert select_test_photos(people, 0, [("a", "b"), ("c", "b")], ["a"]) == set("abc")
