"""Benchmark the app over HTTP, in Chromium and under load: `python -m demo.bench --photo PATH`.

Prints one JSON object a line, with "name", "value" and "unit". `shature bench` includes them in its table.
"""

import argparse
import json
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from itertools import chain, cycle
from pathlib import Path
from typing import NamedTuple

from demo.automation import AppProcess, find_chromium, launch_browser, start_app
from demo.messages import Message, encode_image_url
from shature.evaluation.speed import FEATURE_HEIGHTS, POSES, load_resized, measure_median_seconds, read_megabytes

_CLIENT_COUNT, _REQUESTS_PER_CLIENT = 8, 25
_DRAG_STEP_COUNT = 25
_FLOOD_CONCURRENCY = 30
# Records the milliseconds from a pointer move to the frame after the new image was decoded.
_RECORD_LATENCIES_SCRIPT = """() => {
  window.latencies = [];
  let moveTime;
  document.addEventListener("pointermove", () => (moveTime = performance.now()), true);
  document.querySelector("#result").onload = () =>
    requestAnimationFrame(() => latencies.push(performance.now() - moveTime));
}"""


class Measurement(NamedTuple):
    name: str
    value: float
    unit: str = "s"


def _render_preview(app: AppProcess, scene: Message, session: str = "automation") -> str:
    return app.call("render_result", session=session, size="preview", quality="fast", **scene)["image"]


def _encode_resized(photo_path: Path, height: int) -> str:
    return encode_image_url(load_resized(photo_path, height)).partition(",")[2]


def _upload_person(app: AppProcess, content: str) -> str:
    return app.call("upload_photo", slot="person", name="photo.jpg", data=content)["key"]


def _create_scenes(app: AppProcess, **keys: str) -> list[Message]:
    """Return one set of `render_result` parameters for each of `POSES`, with the stored photos in `keys`."""
    return [{**keys, "pose": app.call("resolve_pose", person=keys["person"], preset=name)} for name in POSES]


def _measure_browser(app: AppProcess, start_time: float) -> Iterator[Measurement]:
    if not (find_chromium() and find_spec("playwright")):
        print("Skipped the browser measurements: they need Chromium and Playwright.", file=sys.stderr)
        return
    with launch_browser() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 800})
        page.set_default_timeout(300_000)
        page.goto(app.url)
        page.wait_for_selector(".shature.ready")
        yield Measurement("App: startup to a usable page, including the browser's", time.perf_counter() - start_time)
        page.click("#examples-person button")
        page.wait_for_selector("#result[aria-busy=false]")
        box = page.locator("#editor").get_by_label("left wrist").bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.evaluate(_RECORD_LATENCIES_SCRIPT)
        for step in range(1, _DRAG_STEP_COUNT + 1):
            page.mouse.move(x + 3 * step, y - 4 * step)
            page.wait_for_function(f"latencies.length >= {step}", polling=100)
        latencies_ms = page.evaluate("latencies")
        yield Measurement("App: a drag to its preview on screen", statistics.median(latencies_ms) / 1000)
        yield Measurement(f"App: the slowest of those {_DRAG_STEP_COUNT}", max(latencies_ms) / 1000)
        release_time = time.perf_counter()
        page.mouse.up()
        page.wait_for_selector("#result[data-quality=best][aria-busy=false]")
        yield Measurement("App: the end of a drag to the best result on screen", time.perf_counter() - release_time)


def _measure_uploads(app: AppProcess, photo_path: Path) -> Iterator[Measurement]:
    def upload_and_render(content: str) -> str:
        key = _upload_person(app, content)
        app.call("render_result", person=key, pose=app.call("resolve_pose", person=key, preset="wave"), size="view")
        return key

    def render_next_scene(scenes: Iterator[Message]) -> None:
        _render_preview(app, next(scenes))

    for height in (256, 4000):
        content = _encode_resized(photo_path, height)
        seconds = measure_median_seconds(partial(upload_and_render, content), 3)
        yield Measurement(f"App: an upload of {height} px to a best result", seconds)
        scenes = cycle(_create_scenes(app, person=upload_and_render(content)))
        seconds = measure_median_seconds(partial(render_next_scene, scenes), 10, len(POSES))
        yield Measurement(f"App: a preview of a new pose, {height} px, over HTTP", seconds)


def _measure_features(app: AppProcess, photo_path: Path) -> Iterator[Measurement]:
    """Time the requests behind the page's other controls, after one untimed request each."""
    example = next(iter(app.call("get_catalog")["examples"]["upper"]))
    upper = app.call("upload_photo", slot="upper", example=example)["key"]
    for height in FEATURE_HEIGHTS:
        person = _upload_person(app, _encode_resized(photo_path, height))
        call = partial(app.call, person=person, pose=app.call("resolve_pose", person=person, preset="walk"))
        calls = {
            "a new pose in another top": partial(call, "render_result", upper=upper),
            "a cut-out exported as PNG": partial(call, "export_image", format="png", background="transparent"),
        }
        for description, function in calls.items():
            yield Measurement(f"App: {description}, {height} px, over HTTP", measure_median_seconds(function, 2))


def _measure_concurrent_clients(app: AppProcess) -> Iterator[Measurement]:
    """Each client has a different outfit, and each response must equal the one that it gets without load."""
    examples = app.call("get_catalog")["examples"]

    def upload_example(slot: str, index: int) -> str:
        return app.call("upload_photo", slot=slot, example=list(examples[slot])[index % len(examples[slot])])["key"]

    scenes = [
        _create_scenes(app, person=upload_example("person", index), upper=upload_example("upper", index))
        for index in range(_CLIENT_COUNT)
    ]
    expected_images = [[_render_preview(app, scene) for scene in client_scenes] for client_scenes in scenes]
    memory_samples: list[float] = []

    def count_correct_responses(client_index: int) -> int:
        correct_count = 0
        for request_index in range(_REQUESTS_PER_CLIENT):
            scene_index = request_index % len(POSES)
            image = _render_preview(app, scenes[client_index][scene_index], f"client-{client_index}")
            correct_count += image == expected_images[client_index][scene_index]
            memory_samples.append(read_megabytes(Path(f"/proc/{app.process.pid}/status"), "VmRSS"))
        return correct_count

    start_time = time.perf_counter()
    with ThreadPoolExecutor(_CLIENT_COUNT) as executor:
        correct_count = sum(executor.map(count_correct_responses, range(_CLIENT_COUNT)))
    request_count = len(memory_samples)
    seconds = (time.perf_counter() - start_time) / request_count
    yield Measurement(f"App: {_CLIENT_COUNT} concurrent clients, time per request", seconds)
    yield Measurement("App: of their results, those that were correct", correct_count, f"of {request_count}")
    for count in (request_count // 4, request_count):
        yield Measurement(f"App: memory after {count} of those requests", memory_samples[count - 1], "MB")


def _measure_flooding(app: AppProcess) -> Iterator[Measurement]:
    """Compare one client's preview latency without load and beside a client that saturates the queue."""
    example = next(iter(app.call("get_catalog")["examples"]["person"]))
    scenes = _create_scenes(app, person=app.call("upload_photo", slot="person", example=example)["key"])
    stop_event = threading.Event()

    def measure_95th_percentile() -> float:
        durations = [measure_median_seconds(partial(_render_preview, app, scene), 1, 0) for scene in scenes * 8]
        return statistics.quantiles(durations, n=20)[-1]

    def send_requests() -> None:
        while not stop_event.is_set():
            _render_preview(app, scenes[0], "flood")

    _render_preview(app, scenes[0])
    yield Measurement("App: a preview's 95th percentile, alone", measure_95th_percentile())
    with ThreadPoolExecutor(_FLOOD_CONCURRENCY) as executor:
        try:
            for _ in range(_FLOOD_CONCURRENCY):
                executor.submit(send_requests)
            seconds = measure_95th_percentile()
        finally:
            stop_event.set()
    yield Measurement(f"App: the same, beside a client with {_FLOOD_CONCURRENCY} requests in flight", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photo", type=Path, required=True, help="a photo of one person")
    parser.add_argument("--device", help="cpu, cuda or mps (default: the fastest available)")
    parser.add_argument("--full", action="store_true", help="add the load tests")
    options = parser.parse_args()
    device_arguments = ["--device", options.device] if options.device else []
    start_time = time.perf_counter()
    with start_app("-c", "from demo.launch import main; main()", *device_arguments) as app:
        groups = [
            _measure_browser(app, start_time),
            _measure_uploads(app, options.photo),
            _measure_features(app, options.photo),
        ]
        groups += [_measure_concurrent_clients(app), _measure_flooding(app)] if options.full else []
        for measurement in chain(*groups):
            print(json.dumps(measurement._asdict()), flush=True)


if __name__ == "__main__":
    main()
