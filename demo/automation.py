"""Run the app in a subprocess and control it over HTTP or with Chromium, for the benchmark and the tests."""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

_STARTUP_TIMEOUT_SECONDS = 600
_CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


@dataclass(frozen=True)
class AppProcess:
    url: str
    process: subprocess.Popen
    log_path: Path
    http: httpx.Client  # with `url` as its base

    def call(self, method: str, *, session: str = "automation", **parameters: Any) -> dict[str, Any]:
        """Call `method` as the page of `session` does, and return the JSON response."""
        body = {
            "data": {"method": method, **parameters},
            "component_id": 1,
            "session_hash": session,
            "fn_name": "handle_request",
        }
        return self.http.post("/gradio_api/component_server", json=body).raise_for_status().json()


@contextmanager
def start_app(*command: str, **popen_options: Any) -> Iterator[AppProcess]:
    """Run `python *command --port N` on a free loopback port until the `with` block exits."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory, (log_path := Path(directory) / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-u", *command, "--port", str(port)], stdout=log, stderr=log, **popen_options
        )
        try:
            deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
            while "Press Ctrl+C to stop" not in log_path.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The app did not start:\n{log_path.read_text()}")
                time.sleep(0.1)
            url = f"http://127.0.0.1:{port}"
            limits = httpx.Limits(max_keepalive_connections=0)  # the server may close an idle connection at any time
            with httpx.Client(base_url=url, timeout=300, limits=limits, trust_env=False) as http:
                yield AppProcess(url, process, log_path, http)
        finally:
            process.terminate()
            process.wait(60)


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def launch_browser() -> Iterator[Any]:
    """Yield a headless Playwright `Browser` with a simulated camera."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=_CHROMIUM_ARGUMENTS)
