import base64
import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import pytest

from shature import ShaTureError
from shature.io import downloads
from tests.conftest import run_cli

MODELS = {"pose_detection.tflite": b"detector", "pose_landmark_full.tflite": b"landmarks"}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server in place of both sources. `routes` maps a path to a body or an HTTP status."""
    routes, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Authorization"]))
            response = routes.get(self.path, 404)
            self.send_response(200 if isinstance(response, bytes) else response)
            self.end_headers()
            self.wfile.write(response if isinstance(response, bytes) else b"")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,)).start()
        address = f"127.0.0.1:{http_server.server_port}"
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in MODELS.items()}
        monkeypatch.setattr(downloads, "BLAZEPOSE_SHA256", hashes)
        monkeypatch.setattr(downloads, "BLAZEPOSE_URL", f"http://{address}/assets/")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://ada:secret@{address}/simple")
        monkeypatch.setenv("SHATURE_MODELS", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield SimpleNamespace(routes=routes, requests=requests, url=f"http://{address}")
        http_server.shutdown()


def publish_wheel(server, link_prefix):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for name, model in MODELS.items():
            wheel.writestr(f"mediapipe/modules/pose/{name}", model)
    link = f"{link_prefix}/files/{downloads.MEDIAPIPE_WHEEL}#sha256=0"
    server.routes["/simple/mediapipe/"] = f'<a href="/other.whl">a</a><a href="{link}">b</a>'.encode()
    server.routes[f"/files/{downloads.MEDIAPIPE_WHEEL}"] = content.getvalue()


def download_models():
    return {path.name: path.read_bytes() for path in downloads.download_blazepose()}


def test_models_are_downloaded_once_and_again_when_corrupt(server, tmp_path):
    server.routes.update({f"/assets/{name}": content for name, content in MODELS.items()})
    assert download_models() == download_models() == MODELS
    assert len(server.requests) == 2
    (tmp_path / "pose_detection.tflite").write_bytes(b"truncated")
    assert download_models() == MODELS


@pytest.mark.parametrize("first_response", [403, b"a login page"])
@pytest.mark.parametrize("absolute_link", [False, True])
def test_the_wheel_is_the_second_source_and_gets_the_index_credentials(server, first_response, absolute_link):
    server.routes.update({f"/assets/{name}": first_response for name in MODELS})
    publish_wheel(server, server.url if absolute_link else "../..")
    assert download_models() == MODELS
    assert server.requests[-1][1] == f"Basic {base64.b64encode(b'ada:secret').decode()}"


def test_a_failure_is_one_line_with_each_cause_and_no_password(server, tmp_path, capsys):
    server.routes.update({f"/assets/{name}": b"other content" for name in MODELS} | {"/simple/mediapipe/": 401})
    assert run_cli("download") == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "SHA-256 mismatch" in message
    assert "HTTP 401" in message
    assert "secret" not in message
    assert not list(tmp_path.iterdir())


def test_an_unresponsive_server_times_out(server, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setattr(downloads, "BLAZEPOSE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}/")
        with pytest.raises(ShaTureError, match=r"Google: 127\.0\.0\.1 timed out after 0\.2 s"):
            downloads.download_blazepose()


def test_dino_is_requested_at_its_pinned_revision_and_a_failure_names_the_cause(tmp_path, monkeypatch):
    def refuse_request(url, timeout):
        raise ConnectionError(f"refused {url}")

    monkeypatch.setenv("SHATURE_MODELS", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", refuse_request)
    with pytest.raises(ShaTureError, match=r"refused .*/dinov2-small/resolve/[0-9a-f]{40}/model\.safetensors"):
        downloads.download_dino()
