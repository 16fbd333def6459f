"""Validation of the page's requests, and the registries of checkpoints and examples."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from demo.checkpoints import CheckpointRegistry
from demo.examples import ExampleRegistry
from shature import ShaTureError
from shature.resources import CHECKPOINTS
from tests.demo.support import find_example


@pytest.fixture(scope="module")
def person_key(app):
    return app.call("upload_photo", slot="person", example="sunset-tee")["key"]


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"person": "guess"}, "no longer on the server"),
        ({"checkpoint": "../default"}, "no such checkpoint"),
        ({"quality": ["best"]}, "no such quality"),
        ({"size": "huge"}, "no such size"),
        ({"background": str(find_example("daisies"))}, "no such background"),
        ({"views": 3}, "not a list"),
        ({"strokes": [{"label": "hat", "radius": 5, "points": [[1, 2]]}]}, "invalid label"),
        ({"strokes": [{"label": "hair", "radius": 5, "points": []}]}, "invalid label"),
        ({"strokes": [{"label": "hair", "radius": 1e9, "points": [[1, 2]]}]}, "invalid label"),
        ({"strokes": [{"label": "hair", "radius": 5, "points": [[1, 2]] * 20_001}]}, "over 20000 points"),
        ({"pose": "wave"}, "does not have 18 joints"),
        ({"pose": {"points": [[1, 2]] * 5}}, "18 joints"),
        ({"pose": {"points": [[5, 5]] * 18}}, "too few"),
        ({"pose": {"points": [["a", {}]] * 18}}, "does not have 18 joints"),
        ({"pose": {"points": [[1e5, joint] for joint in range(18)]}}, "far outside the photo"),
    ],
)
def test_invalid_request_gets_a_specific_error(app, person_key, parameters, expected_message):
    assert expected_message in app.call("render_result", **{"person": person_key} | parameters)["error"]


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"keyPoses": [None, None]}, "would be a still"),
        ({"keyPoses": [None] * 61}, "from 1 to 60 key poses"),
        ({"keyPoses": [None] * 20, "secondsPerPose": 4}, "above the limit of 60"),
        ({"keyPoses": [None], "background": "transparent"}, "needs the suffix .webp"),
        ({"track": {"points": [], "times": [0, 1], "duration": 1}}, "motion is invalid"),
    ],
)
def test_invalid_animation_gets_a_specific_error(app, person_key, parameters, expected_message):
    response = task = app.call("start_animation", person=person_key, format="mp4", **parameters)
    while not response.keys() & {"error", "result"}:
        response = app.call("poll_task", **task)
    assert expected_message in response["error"]


@pytest.mark.parametrize(
    ("row", "checkpoints", "expected_message"),
    [({}, [], "from 1 to 64"), ({}, ["missing"], "no such checkpoint"), ({"focus": [2, 0]}, ["fast"], "not a point")],
)
def test_invalid_figure_gets_a_specific_error(app, person_key, row, checkpoints, expected_message):
    response = app.call("export_comparison", rows=[{"person": person_key} | row], checkpoints=checkpoints)
    assert expected_message in response["error"]


def test_unknown_method_gets_an_error(app):
    assert "no known method" in app.call("_get_catalog")["error"]


def test_requests_of_a_disconnected_client_are_discarded(app, person_key):
    """The abandoned requests would fill the queue, so that the server would reject the client's next ones."""
    pose = app.call("resolve_pose", person=person_key, preset="wave")
    data = {"method": "export_image", "format": "png", "person": person_key, "pose": pose}
    body = {"data": data, "component_id": 1, "session_hash": "automation", "fn_name": "handle_request"}

    def abandon_request(_):
        with suppress(httpx.TimeoutException):
            app.http.post("/gradio_api/component_server", json=body, timeout=1)

    with ThreadPoolExecutor(40) as executor:
        list(executor.map(abandon_request, range(40)))
        responses = list(executor.map(lambda _: app.call("export_pose", person=person_key, format="json"), range(20)))
    assert [response for response in responses if "error" in response] == []


def test_unreadable_checkpoint_is_reported_once(tmp_path, caplog):
    (tmp_path / "broken.safetensors").write_bytes(b"not weights")
    shutil.copy(CHECKPOINTS / "default.safetensors", tmp_path / "mine.safetensors")
    for name in ("parser", "layout", "face"):
        shutil.copy(CHECKPOINTS / f"{name}.safetensors", tmp_path)
    registry = CheckpointRegistry([tmp_path], "cpu")
    listing = registry.describe_checkpoints()
    names = [checkpoint["name"] for checkpoint in listing["checkpoints"]]
    assert "mine" in names and not {"broken", "parser"} & set(names)
    assert listing["unreadableCheckpoints"] == ["broken.safetensors"]
    (message,) = caplog.messages
    assert "broken.safetensors" in message
    with pytest.raises(ShaTureError, match="no such checkpoint"):
        registry.get_pipeline("broken")


def test_examples_with_the_same_stem_are_all_listed(tmp_path):
    for name in ("a.jpg", "a.jpeg", "a.jpg.jpg", "b.jpg"):
        shutil.copy(find_example("daisies"), tmp_path / name)
    assert list(ExampleRegistry(tmp_path).thumbnails["person"]) == ["a.jpeg", "a.jpg", "a.jpg.jpg", "b"]
