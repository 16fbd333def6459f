"""The `/transfer` and `/animate` endpoints and their documentation."""

import os
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import av
import gradio as gr
import httpx
import pytest
from gradio import processing_utils
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from demo.api_docs import SAMPLE_PHOTO_PATH, SAMPLE_PHOTO_ROUTE
from demo.gradio_overrides import limit_url_downloads
from shature import Pipeline
from shature.resources import CHECKPOINTS
from tests.demo.support import CREDENTIALS, expect, find_example, get_mean_difference, run_coroutine

PERSON_PATH = find_example("sunset-tee")


@pytest.fixture(scope="module")
def client(app, tmp_path_factory):
    client = Client(app.url, verbose=False, download_files=tmp_path_factory.mktemp("downloads"))
    yield client
    client.close()


def test_transfer_matches_the_library(client):
    pipeline, upper_path, pose_path = Pipeline.load(), find_example("star-tee"), find_example("yellow-skirt")
    person = pipeline.analyse(PERSON_PATH)
    path = client.predict(
        person=handle_file(PERSON_PATH), pose="wave", upper=handle_file(upper_path), api_name="/transfer"
    )
    assert get_mean_difference(Image.open(path), pipeline.transfer(person, "wave", upper=upper_path).image) < 0.05
    arguments = handle_file(PERSON_PATH), handle_file(pose_path), None, None, None, "default", "fast"
    path = client.predict(*arguments, api_name="/transfer")
    assert get_mean_difference(Image.open(path), pipeline.transfer(person, pose_path, quality="fast").image) < 0.05


def test_transfer_takes_a_background_a_frame_and_a_height_and_returns_the_mask(client):
    def transfer(**arguments):
        arguments |= {"pose": "t-pose", "frame": "expand", "height": 128, "quality": "fast"}
        return Image.open(client.predict(person=handle_file(PERSON_PATH), **arguments, api_name="/transfer"))

    cut_out = transfer(background="transparent")
    assert cut_out.height == 128 and cut_out.width > 128 * 704 / 1024
    mask = transfer(background=handle_file(find_example("daisies")), output="mask")
    assert get_mean_difference(mask, cut_out.getchannel("A")) == 0


def test_animate_passes_through_presets_and_follows_its_own_video(client):
    arguments = {"person": handle_file(PERSON_PATH), "fps": 4, "height": 256, "api_name": "/animate"}
    video_path = client.predict(poses=[None, "t-pose"], **arguments)
    animation = Image.open(client.predict(video=handle_file(video_path), format="webp", **arguments))
    assert (animation.format, animation.height, animation.n_frames) == ("WEBP", 256, 5)
    with pytest.raises(AppError, match="exactly one"):
        client.predict(**arguments)


def test_calls_of_a_disconnected_client_are_cancelled(app, client):
    """A call from the same session runs after them, so it would otherwise wait for all their results."""
    upload = app.http.post("/gradio_api/upload", files={"files": ("a.jpg", PERSON_PATH.read_bytes())})
    (path,) = upload.json()
    data = [{"path": path, "meta": {"_type": "gradio.FileData"}}, "t-pose", *[None] * 13]
    data[9] = 3000  # the height, so that each call is slow
    results_directory = Path(path).parents[1] / "results"
    initial_count = len(list(results_directory.glob("*")))
    body = {"data": data, "fn_index": client._infer_fn_index("/transfer", None), "session_hash": "leaving"}
    for _ in range(12):
        app.http.post("/gradio_api/queue/join", json=body).raise_for_status()
    with app.http.stream("GET", "/gradio_api/queue/data?session_hash=leaving") as response:
        starts = (line for line in response.iter_lines() if "process_starts" in line)
        assert len(list(islice(starts, 12))) == 12
    assert "key" in app.call("upload_photo", session="leaving", slot="person", example="sunset-tee")
    assert len(list(results_directory.glob("*"))) - initial_count < 6


@pytest.mark.parametrize(
    ("name", "value", "expected_message"),
    [
        ("pose", str(PERSON_PATH), "no such preset"),
        ("pose", {"path": str(PERSON_PATH)}, "must be uploaded|not in the cache"),
        ("checkpoint", str(CHECKPOINTS / "default.safetensors"), "no such checkpoint"),
        ("background", str(PERSON_PATH), "no such background"),
        ("height", 5, "height of 5 is out of range"),
        ("quality", "good", "choose best or fast"),
    ],
)
def test_transfer_rejects_server_paths_and_unknown_names(client, name, value, expected_message):
    with pytest.raises(AppError, match=expected_message):
        client.predict(person=handle_file(PERSON_PATH), **{name: value}, api_name="/transfer")


def test_url_that_is_not_public_gets_the_download_limits(app, client):
    with pytest.raises(AppError, match="must be public, at most 40 MB"):
        client.predict(person=handle_file(app.url + SAMPLE_PHOTO_ROUTE), api_name="/transfer")


def test_url_download_stops_at_the_upload_limit(monkeypatch, tmp_path):
    sent_megabytes = 0

    async def generate_content(megabyte_count):
        nonlocal sent_megabytes
        for _ in range(megabyte_count):
            sent_megabytes += 1
            yield bytes(10**6)

    def download_file(megabyte_count):
        url = f"https://files.test/{megabyte_count}"
        return run_coroutine(processing_utils.async_ssrf_protected_download(url, str(tmp_path)))

    transport = httpx.MockTransport(
        lambda request: httpx.Response(200, content=generate_content(int(request.url.path[1:])))
    )
    monkeypatch.setattr(processing_utils, "async_transport", transport)
    monkeypatch.setattr(processing_utils, "async_ssrf_protected_get", processing_utils.async_ssrf_protected_get)
    limit_url_downloads()
    with pytest.raises(gr.Error, match="at most 40 MB"):
        download_file(100)
    assert sent_megabytes == 41
    download_file(2)
    assert [path.stat().st_size for path in tmp_path.glob("*/*")] == [2 * 10**6]


def test_api_tab_shows_descriptions_names_and_the_tested_samples(app, open_studio):
    page = open_studio(None).page
    page.click("button[data-tab=api]")
    names = ["person", "pose", "face", "upper", "pants", "checkpoint", "quality", "background", "frame", "height"]
    names += ["output", "outfit", "hair", "shoes", "views"]
    expect(page.locator("#api tbody th")).to_have_text(names)
    for text in ("upper garment replaces", "hands-on-hips", "untrained"):
        expect(page.locator("#api")).to_contain_text(text)
    samples = app.http.get("/gradio_api/info?page=").json()["named_endpoints"]["/transfer"]["code_snippets"]
    for language in ("python", "bash", "javascript"):
        assert page.inner_text(f"pre[data-language={language}]") == samples[language]


@pytest.mark.parametrize("app_fixture", ["app", "app_with_login"])
@pytest.mark.parametrize("language", ["python", "bash", "javascript"])
@pytest.mark.parametrize("endpoint", ["/transfer", "/animate"])
def test_code_sample_runs_as_printed(request, tmp_path, app_fixture, language, endpoint):
    app = request.getfixturevalue(app_fixture)
    with httpx.Client(base_url=app.url, trust_env=False) as http:
        http.post("/login", data=dict(zip(("username", "password"), CREDENTIALS, strict=True)))
        sample = http.get("/gradio_api/info?page=").json()["named_endpoints"][endpoint]["code_snippets"][language]
    command = {
        "python": [sys.executable, "-c"],
        "bash": ["bash", "-ec"],
        "javascript": ["node", "--input-type=module", "-e"],
    }[language]
    if not shutil.which(command[0]) or (language == "bash" and not shutil.which("curl")):
        pytest.skip(f"The {language} sample's programs are not installed")
    if language == "javascript":
        (tmp_path / "node_modules").symlink_to(request.getfixturevalue("node_modules_path"))
    environment = os.environ | dict(zip(("SHATURE_USER", "SHATURE_PASSWORD"), CREDENTIALS, strict=True))
    subprocess.run(
        [*command, sample], cwd=tmp_path, env=environment | {"TMPDIR": str(tmp_path)}, check=True, timeout=300
    )
    if endpoint == "/transfer":
        image = Image.open(tmp_path / "result.png")
    else:
        with av.open(tmp_path / "result.mp4") as video:
            first, *others, image = (frame.to_image() for frame in video.decode(video=0))
        assert (len(others), image.height) == (11, 384) and get_mean_difference(first, image) > 1
    assert 1 < get_mean_difference(image, Image.open(SAMPLE_PHOTO_PATH).resize(image.size)) < 20


@pytest.fixture(scope="module")
def node_modules_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("npm")
    command = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", directory, "@gradio/client"]
    if not shutil.which("npm") or subprocess.run(command, capture_output=True, timeout=300).returncode:
        pytest.skip("npm can't install @gradio/client")
    return directory / "node_modules"
