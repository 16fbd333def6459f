"""Requests that the server must reject."""

import socket

import httpx
import pytest
from starlette.responses import PlainTextResponse

from demo.middleware import RequestFilterMiddleware
from demo.storage import FileStorage
from tests.demo.support import find_example, run_coroutine

RESULT_NAME = f"shature-result-{'0' * 32}.png"


@pytest.mark.parametrize("name", ["me.jpg", RESULT_NAME, f"../results/{RESULT_NAME}"])
def test_upload_is_not_served(app, name):
    files = {"files": (name, find_example("sunset-tee").read_bytes())}
    (path,) = app.http.post("/gradio_api/upload", files=files).json()
    for route in ("file=", "file/"):
        assert app.http.get(f"/gradio_api/{route}{path}").status_code == 403


@pytest.mark.parametrize(
    ("route", "expected_status"),
    [
        ("file={result}", 200),
        ("file=https://files.test/{name}", 403),
        ("file=https://files.test/file={result}", 403),
        ("proxy=https://files.test{result}", 403),
        ("file={results}/%2E%2E/abc/{name}", 403),
        ("file={results}/photo.jpg", 403),
        ("process_recording", 403),
    ],
)
def test_only_result_paths_reach_gradio(tmp_path, route, expected_status):
    storage = FileStorage(tmp_path)
    result = storage.create_result_path()
    transport = httpx.ASGITransport(RequestFilterMiddleware(PlainTextResponse("Gradio"), storage))
    path = route.format(result=result, results=result.parent, name=result.name)
    response = run_coroutine(httpx.AsyncClient(transport=transport).get(f"http://app.test/gradio_api/{path}"))
    assert response.status_code == expected_status


def test_oversized_request_is_rejected(app):
    response = app.http.post("/gradio_api/component_server", content=bytes(54_000_000))
    assert (response.status_code, response.text) == (413, "The file is over 40 MB: use a smaller copy.")


@pytest.mark.parametrize("route", ["upload", "component_server"])
def test_interrupted_upload_logs_nothing(app, route):
    log = app.log_path.read_text()
    with socket.create_connection(("127.0.0.1", httpx.URL(app.url).port)) as connection:
        connection.sendall(
            f"POST /gradio_api/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 100000\r\n"
            "Content-Type: multipart/form-data; boundary=x\r\n\r\n"
            '--x\r\nContent-Disposition: form-data; name="files"; filename="me.jpg"\r\n\r\nstart'.encode()
        )
        app.call("get_catalog")  # the server starts to read the body meanwhile
    app.call("get_catalog")
    assert app.log_path.read_text() == log
