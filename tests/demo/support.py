"""Constants and the page object of the app's tests."""

import asyncio
import base64
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from shature.resources import ASSETS

REPOSITORY_ROOT = Path(__file__).parents[2]
CREDENTIALS = ("ada", "secret")
BROWSER_TIMEOUT_MS = 60_000
TUNNEL_URL = "https://tunnel.test"  # never contacted: the tests route it to the local server

_WAIT_FOR_IDLE_SCRIPT = """() => document.querySelector(".shature.ready") && !document.querySelector(".busy")
  && document.querySelector("#result").ariaBusy === "false\""""


def find_example(name):
    return next((ASSETS / "examples").glob(f"*/{name}.jpg"))


def decode_image_url(url):
    """Return the (H, W, 3) int pixels of a data URL."""
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1])))).astype(int)


def get_mean_difference(first, second):
    return np.abs(np.asarray(first).astype(int) - np.asarray(second)).mean()


def run_coroutine(coroutine):
    """Like `asyncio.run`, on another thread: Playwright's event loop occupies this one."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(asyncio.run, coroutine).result()


def expect(locator):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=BROWSER_TIMEOUT_MS)
    return sync_api.expect(locator)


class StudioPage:
    """Wraps a Playwright `page`. `requests` lists the messages that it has sent to the server."""

    def __init__(self, page):
        self.page, self.requests = page, []
        page.on("request", self._record_request)

    def _record_request(self, request):
        if "component_server" in request.url:
            self.requests.append(request.post_data_json["data"])

    def list_renders(self, *fields):
        """Return `fields` of each `render_result` request."""
        renders = [request for request in self.requests if request["method"] == "render_result"]
        return [tuple(request[field] for field in fields) for request in renders]

    def hold_requests(self, predicate):
        """Delay the messages that satisfy `predicate`, and return the function that releases them."""
        held_routes, is_released = [], False

        def handle_route(route):
            if not is_released and predicate(route.request.post_data_json["data"]):
                held_routes.append(route)
            else:
                route.continue_()

        def release_requests():
            nonlocal is_released
            is_released = True
            for route in held_routes:
                route.continue_()

        self.page.route(lambda url: "component_server" in url, handle_route)
        return release_requests

    def wait_until_idle(self):
        self.page.wait_for_function(_WAIT_FOR_IDLE_SCRIPT)

    def get_result(self):
        """Return the result's pixels once all actions and renders have finished."""
        self.wait_until_idle()
        return decode_image_url(self.page.get_attribute("#result", "src"))

    def click_and_wait(self, selector):
        self.page.click(selector)
        return self.get_result()

    def upload_example(self, slot, name):
        self.page.set_input_files(f"#file-{slot}", find_example(name))
        return self.get_result()

    def locate_joint(self, name):
        return self.page.locator("#editor").get_by_label(name, exact=True)

    def get_joint(self, name):
        """Return a joint's position in the photo's pixels."""
        return np.array([float(self.locate_joint(name).get_attribute(axis)) for axis in ("cx", "cy")])

    def get_screen_position(self, name):
        box = self.locate_joint(name).bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def drag_pointer(self, start, offset, *, release=True):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*np.add(start, offset, dtype=float))
        if release:
            self.page.mouse.up()

    def download_file(self, selector):
        with self.page.expect_download() as download:
            self.page.click(selector)
        return download.value.path()
