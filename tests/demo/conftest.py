"""Two app processes and one browser, shared by all tests of this directory."""

import os
import socket

import pytest

from demo.automation import find_chromium, launch_browser, start_app
from demo.launch import main
from shature.io.checkpoints import save_generator
from shature.models.registry import DEFAULT
from shature.models.shature import ShaTure
from tests.demo.support import BROWSER_TIMEOUT_MS, CREDENTIALS, REPOSITORY_ROOT, TUNNEL_URL, StudioPage

_LAUNCH_COMMAND = str(REPOSITORY_ROOT / "tests/demo/launcher.py"), TUNNEL_URL, "--share"
_VIEWPORT = {"width": 1440, "height": 800}


@pytest.fixture(scope="package")
def app(tmp_path_factory):
    """The app with `--share`, an additional checkpoint and an unreadable one, run from an exported Space directory."""
    space, runs, temporary = (tmp_path_factory.mktemp(name) for name in ("space", "runs", "temporary"))
    assert main(["--write-space", str(space)]) == 0
    provenance = {"steps": 1, "minutes": 0, "device": "cpu"}
    save_generator(runs / "untrained/generator.safetensors", ShaTure(DEFAULT), provenance)
    (runs / "broken.safetensors").write_bytes(b"not weights")
    command = *_LAUNCH_COMMAND, "--checkpoints", str(runs)
    environment = os.environ | {"TMPDIR": str(temporary), "PYTHONPATH": str(space)}
    with start_app(*command, cwd=space, env=environment) as app:
        yield app
        assert "Traceback" not in app.log_path.read_text()
    assert list(temporary.glob("shature-*")) == []


@pytest.fixture(scope="package")
def app_with_login():
    """The app with `--share --auth`, and with an HTTP proxy that refuses all connections and exempts no host."""
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        environment = {
            name: value for name, value in os.environ.items() if name.lower() not in ("http_proxy", "no_proxy")
        } | {"HTTP_PROXY": f"http://127.0.0.1:{proxy.getsockname()[1]}", "PYTHONPATH": str(REPOSITORY_ROOT)}
        command = *_LAUNCH_COMMAND, "--auth", ":".join(CREDENTIALS)
        with start_app(*command, cwd=REPOSITORY_ROOT, env=environment) as app:
            yield app


@pytest.fixture(scope="package")
def browser():
    pytest.importorskip("playwright")
    if not find_chromium():
        pytest.skip("Chromium is not installed")
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="package")
def shared_context(browser):
    """A browser profile whose cache keeps Gradio's scripts from one test to the next."""
    return browser.new_context(viewport=_VIEWPORT)


@pytest.fixture
def create_page(browser, shared_context):
    """Return a factory of pages, each in a profile without stored work. None may raise or load from another host."""
    contexts, problems = [], []

    def create_page(*, shared_origin=None, **options):
        is_shared = shared_origin and not options and shared_context not in contexts
        contexts.append(shared_context if is_shared else browser.new_context(**{"viewport": _VIEWPORT} | options))
        contexts[-1].set_default_timeout(BROWSER_TIMEOUT_MS)
        page = contexts[-1].new_page()
        if is_shared:
            parameters = {"origin": shared_origin, "storageTypes": "indexeddb"}
            shared_context.new_cdp_session(page).send("Storage.clearDataForOrigin", parameters)
        page.on("pageerror", problems.append)
        own_prefixes = ("http://127.0.0.1:", TUNNEL_URL, "data:", "blob:")
        page.on("response", lambda response: response.url.startswith(own_prefixes) or problems.append(response.url))
        return page

    yield create_page
    for context in contexts:
        context.unroute_all(behavior="ignoreErrors")
        for closable in context.pages if context is shared_context else [context]:
            closable.close()
    assert problems == []


@pytest.fixture
def open_studio(app, create_page):
    """Return a function that opens the page as a new user and uploads the example `photo`, unless it is None."""

    def open_studio(photo="sunset-tee", **options):
        studio = StudioPage(create_page(shared_origin=app.url, **options))
        studio.page.goto(app.url)
        studio.page.wait_for_selector(".shature.ready")
        if photo:
            studio.upload_example("person", photo)
        return studio

    return open_studio
