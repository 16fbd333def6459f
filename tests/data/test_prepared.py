import json
import pickle
import shutil

import numpy as np
import pytest

from shature import ShaTureError
from shature.data.prepared import PreparedData, get_record_path, is_stored, store_person
from shature.resources import BUILTIN_DATA


def test_data_in_format_version_1_opens_whole():
    """The built-in data is as release 0.4.0 wrote it, apart from `is_rendered`."""
    assert json.loads((BUILTIN_DATA / "index.json").read_text())["format_version"] == 1
    data = pickle.loads(pickle.dumps(PreparedData.open(BUILTIN_DATA)))
    assert (len(data.train.photos), len(data.train.pairs), len(data.test.photos)) == (36, 180, 12)
    for name in data.train.photos + data.test.photos:
        record, person = json.loads(get_record_path(BUILTIN_DATA, name).read_text()), data.load_person(name)
        assert person.visibility.tolist() == record["seen"]
        assert person.skeleton.points.tolist() == record["points"]
        assert is_stored(BUILTIN_DATA, name, record["origin"])


def test_a_stored_person_round_trips_in_format_version_2(tmp_path):
    data = PreparedData.open(BUILTIN_DATA)
    person = data.load_person(data.train.photos[0])
    person.visibility[3] = False
    store_person(tmp_path, "a.jpg", "fingerprint", person)
    record = json.loads(get_record_path(tmp_path, "a.jpg").read_text())
    assert (record["format_version"], record["source_fingerprint"], record["visibility"][3]) == (
        2,
        "fingerprint",
        False,
    )
    restored = PreparedData(tmp_path, data.train, data.test, {}).load_person("a.jpg")
    assert np.array_equal(restored.visibility, person.visibility)
    assert np.array_equal(restored.classes, person.classes)
    assert not is_stored(tmp_path, "a.jpg", "another fingerprint")


def test_labels_that_release_0_4_0_parsed_are_reported(tmp_path, caplog):
    data = PreparedData.open(shutil.copytree(BUILTIN_DATA, tmp_path / "data"))
    assert not caplog.text
    path = get_record_path(data.root, data.train.photos[0])
    path.write_text(json.dumps(json.loads(path.read_text()) | {"origin": "shature blazepose [(39729, 1799)]"}))
    PreparedData.open(data.root)
    assert "another parser" in caplog.text


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "people").mkdir()
    (tmp_path / "index.json").write_text('{"format_version": 3}')
    with pytest.raises(ShaTureError, match="newer"):
        PreparedData.open(tmp_path)
