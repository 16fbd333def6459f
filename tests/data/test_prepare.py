"""Data sets in their published layouts, with one example person in every photo."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from shature import ShaTureError
from shature.data import prepared
from shature.data.benchmark import Benchmark
from shature.data.identities import resolve_identities
from shature.data.photos import AnnotatedPhotos
from shature.data.prepared import PreparedData
from shature.data.splits import select_test_photos
from shature.evaluation.held_out import list_test_photos
from shature.io.pose_files import write_pose
from shature.perception.blazepose import BlazePose
from shature.structures.pose import Pose
from tests.conftest import get_example_path, run_cli

IN_SHOP_PATH = "img/MEN/Tees_Tanks/id_0000009{}/0{}.jpg"
PATN_NAME = "fashionMENTees_Tanksid0000009{}0{}.jpg"


@pytest.fixture(scope="module")
def square_photo(pipe):
    """A 256×256 photo, its joints in the middle 176 columns, and its labels there as LIP ids."""
    photo = Image.new("RGB", (256, 256), "white")
    photo.paste(Image.open(get_example_path("sunset-tee")).resize((176, 256)), (40, 0))
    person = pipe.analyse(photo)
    return photo, person.skeleton.points - (40, 0), np.uint8([0, 13, 2, 5, 14, 9, 16, 18])[person.labels][:, 40:216]


def write_images(root, names, image):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / name)


def write_annotations(path, names, points):
    x, y = points.round().astype(int).T.tolist()
    path.write_text("name:keypoints_y:keypoints_x\n" + "".join(f"{name}: {y}: {x}\n" for name in names))
    return path


def test_in_shop_photos_are_found_by_the_names_in_patns_files(tmp_path, square_photo):
    photo, points, lip = square_photo
    views = [(person, view) for person in (4, 5) for view in ("1_1_front", "1_3_back")]
    names = [PATN_NAME.format(person, view[:3] + view[4:]) for person, view in views]
    write_images(tmp_path / "shop", [IN_SHOP_PATH.format(*each) for each in views], photo)
    write_images(tmp_path / "lip", [name.replace(".jpg", ".png") for name in names], Image.fromarray(lip))
    (tmp_path / "train.csv").write_text(f"from,to\n{names[0]},{names[1]}\n{names[0]},gone.jpg\n{names[3]},{names[2]}")
    (tmp_path / "test.csv").write_text(f"from,to\n{names[2]},{names[3]}\n")
    tables = [write_annotations(tmp_path / f"{n}.csv", names[n : n + 2], points) for n in (0, 2)]
    table_options = "--pairs", tmp_path / "train.csv", "--test-pairs", tmp_path / "test.csv", "--annotations", *tables
    labels = "--labels", tmp_path / "lip", "--label-ids", "lip"
    assert run_cli("prepare", "--images", tmp_path / "shop", *table_options, *labels, "-o", tmp_path / "data") == 0

    data = PreparedData.open(tmp_path / "data")
    assert data.train.pairs == [
        (IN_SHOP_PATH.format(*views[0]), IN_SHOP_PATH.format(*views[1]))
    ]  # not the test person's pair
    assert data.test.pairs == [(IN_SHOP_PATH.format(*views[2]), IN_SHOP_PATH.format(*views[3]))]
    assert list(data.skipped) == ["gone.jpg"]
    person = data.load_person(data.test.photos[0])
    assert np.allclose(person.pose.points, points.round() + np.array([40, 0]))
    assert np.array_equal(person.labels[:, 40:216] == 3, lip == 5)


def test_market_keeps_its_own_split_and_excludes_its_distractors(tmp_path):
    train = ["bounding_box_train/0002_c1s1_000451_03.jpg", "bounding_box_train/0002_c2s1_000301_01.jpg"]
    test = ["bounding_box_test/0001_c1s1_001051_03.jpg", "bounding_box_test/0003_c1s6_015971_02.jpg"]
    distractors = ["bounding_box_test/-1_c1s1_000401_03.jpg", "bounding_box_test/0000_c1s1_000151_01.jpg"]
    write_images(tmp_path, [*train, *test, *distractors, "query/0001_c1s1_001051_00.jpg"], Image.new("RGB", (64, 128)))
    photos = AnnotatedPhotos(tmp_path)
    assert photos.names == test + train
    identities = resolve_identities(tmp_path, photos.names)
    assert identities.list_pairs() == [tuple(train), tuple(train[::-1])]
    assert select_test_photos(identities.people, 0.5) == set(test)
    assert photos.find("0002_c1s1_000451_03.jpg") == train[0]


def test_an_ambiguous_name_and_an_unrelated_table_are_reported(tmp_path, square_photo):
    write_images(tmp_path, ["anna/front.jpg", "bert/front.jpg"], square_photo[0])
    with pytest.raises(ShaTureError, match=r"Several photos .* front\.jpg"):
        AnnotatedPhotos(tmp_path).find("front.jpg")
    with pytest.raises(ShaTureError, match=r"joints\.csv names none"):
        AnnotatedPhotos(tmp_path, [write_annotations(tmp_path / "joints.csv", ["other.jpg"], square_photo[1])])


def test_openpose_gives_the_joints_when_asked_for(tmp_path, monkeypatch, square_photo):
    photo, points, _ = square_photo
    joints = [SimpleNamespace(x=(x + 40) / 256, y=y / 256) for x, y in points[:17]] + [None]
    people = [SimpleNamespace(body=SimpleNamespace(keypoints=k, total_score=s)) for k, s in (([], 1), (joints, 9))]
    detector = SimpleNamespace(to=lambda _: detector, detect_poses=lambda _: people)
    library = SimpleNamespace(OpenposeDetector=SimpleNamespace(from_pretrained=lambda _: detector))
    monkeypatch.setitem(sys.modules, "controlnet_aux", library)
    write_images(tmp_path, ["in/a.jpg"], photo)
    assert run_cli("prepare", "--images", tmp_path / "in", "--pose-estimator", "openpose", "-o", tmp_path / "out") == 0
    pose = PreparedData.open(tmp_path / "out").load_person("a.jpg").pose
    assert np.allclose(pose.points[:17], points[:17] + np.array([40, 0]), atol=0.01)
    assert not pose.present[17]


def test_prepare_resumes_and_stops_at_a_write_error(tmp_path, square_photo, capsys):
    write_images(tmp_path, ["in/a.jpg"], square_photo[0])
    command = "prepare", "--images", tmp_path / "in", "-o"
    assert run_cli(*command, tmp_path / "out") == 0
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "out/people").rglob("*.*")}
    write_images(tmp_path, ["in/b.jpg"], square_photo[0])
    assert run_cli(*command, tmp_path / "out") == 0
    assert before == {path: path.stat().st_mtime_ns for path in before}
    (tmp_path / "blocked").write_text("a file in place of the output directory")
    assert run_cli(*command, tmp_path / "blocked") == 1
    assert "Can't write" in capsys.readouterr().err.splitlines()[-1]


def run_prepare(tmp_path, *options):
    return run_cli("prepare", "--images", tmp_path / "in", *options, "-o", tmp_path / "out")


def test_openpose_files_and_nested_label_maps_are_found_for_flat_photos(tmp_path, square_photo):
    photo, points, lip = square_photo
    name = PATN_NAME.format(4, "1_1front")
    write_images(tmp_path / "in", [name], photo)
    write_pose(Pose(points + np.array([43, 0])), tmp_path / "poses" / name.replace(".jpg", "_keypoints.json"))
    label_path = tmp_path / "labels" / IN_SHOP_PATH.format(4, "1_1_front").replace(".jpg", ".npy")
    label_path.parent.mkdir(parents=True)
    np.save(label_path, np.where(lip == 2, 13, lip))  # without hair, unlike the parser's
    options = "--annotations", tmp_path / "poses", "--labels", tmp_path / "labels", "--label-ids", "lip"
    assert run_prepare(tmp_path, *options) == 0
    person = PreparedData.open(tmp_path / "out").load_person(name)
    assert np.allclose(person.pose.points, points + np.array([43, 0]), atol=0.01)
    assert not (person.labels == 2).any()


@pytest.mark.parametrize(
    ("label_names", "scheme", "message"),
    [
        (["anna/front.png"], "lip", "no label map for bert/front.jpg"),
        (["front.png"], "lip", "matches both anna/front.jpg and bert/front.jpg"),
        (["anna/front.png", "bert/front.png"], "shature", "has id 18"),
    ],
)
def test_bad_label_maps_stop_the_run(tmp_path, square_photo, capsys, label_names, scheme, message):
    write_images(tmp_path / "in", ["anna/front.jpg", "bert/front.jpg"], square_photo[0])
    write_images(tmp_path / "labels", label_names, Image.fromarray(square_photo[2]))
    assert run_prepare(tmp_path, "--labels", tmp_path / "labels", "--label-ids", scheme) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_label_ids_of_another_scheme_stop_the_run(tmp_path, square_photo, capsys):
    to_adgan = np.zeros(20, np.uint8)
    to_adgan[[13, 2, 5, 14, 9, 16]] = 4, 2, 5, 6, 1, 7
    write_images(tmp_path, ["in/a.jpg"], square_photo[0])
    write_images(tmp_path, ["labels/a.png"], Image.fromarray(to_adgan[square_photo[2]]))
    assert run_prepare(tmp_path, "--labels", tmp_path / "labels") == 1
    assert "as adgan ids" in capsys.readouterr().err
    assert run_prepare(tmp_path, "--labels", tmp_path / "labels", "--label-ids", "adgan") == 0


def test_a_missing_pose_stops_prepare_and_a_benchmark(tmp_path, square_photo, capsys):
    write_images(tmp_path / "in", ["a.jpg", "b.jpg"], square_photo[0])
    joints = write_annotations(tmp_path / "joints.csv", ["a.jpg"], square_photo[1])
    assert run_prepare(tmp_path, "--annotations", joints) == 1
    assert "no pose for b.jpg" in capsys.readouterr().err
    (tmp_path / "pairs.csv").write_text("from,to\na.jpg,b.jpg\n")
    with pytest.raises(ShaTureError, match=r"targets, such as b\.jpg"):
        Benchmark.open(tmp_path / "in", tmp_path / "pairs.csv", [joints])


def test_a_new_parser_invalidates_prepared_labels(tmp_path, square_photo, monkeypatch, caplog):
    write_images(tmp_path, ["in/a.jpg"], square_photo[0])
    assert run_prepare(tmp_path) == 0
    label_path = prepared.get_record_path(tmp_path / "out", "a.jpg").with_suffix(".png")
    label_path.write_bytes(b"stale")
    monkeypatch.setattr(prepared, "PARSER_FILE", tmp_path / "in/a.jpg")
    PreparedData.open(tmp_path / "out")
    assert "another parser" in caplog.text
    assert run_prepare(tmp_path) == 0
    caplog.clear()
    assert PreparedData.open(tmp_path / "out").load_person("a.jpg").labels.any()
    assert not caplog.text


def test_a_tight_crop_is_padded_and_skipped_photos_are_counted(tmp_path, square_photo, monkeypatch, caplog):
    detect = BlazePose.detect
    monkeypatch.setattr(BlazePose, "detect", lambda self, pixels: detect(self, pixels) if len(pixels) > 256 else [])
    write_images(tmp_path, ["in/a.jpg"], square_photo[0])
    write_images(tmp_path, ["in/empty.jpg"], Image.new("RGB", (64, 64)))
    assert run_prepare(tmp_path) == 0
    assert "Skipped 1 of 2 photos." in caplog.text
    points = PreparedData.open(tmp_path / "out").load_person("a.jpg").skeleton.points
    assert np.abs(points - square_photo[1] - (40, 0)).mean() < 3


def test_check_holds_out_the_photos_that_prepare_does(tmp_path, man, monkeypatch):
    monkeypatch.setattr("shature.data.prepare.Analyser", lambda *_, **__: lambda *_, **__: man)
    names = [f"person{index}/{view}.jpg" for index in range(8) for view in ("back", "front")]
    write_images(tmp_path / "in", names, Image.new("RGB", (32, 32)))
    assert run_prepare(tmp_path, "--test-share", 0.4) == 0
    test_photos = PreparedData.open(tmp_path / "out").test.photos
    assert 0 < len(test_photos) < len(names)
    assert list_test_photos(tmp_path / "in", None, 0.4) == [tmp_path / "in" / name for name in test_photos]
