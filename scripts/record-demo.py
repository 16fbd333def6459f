"""Record docs/app.webp: the app at work on the rendered examples, with the bundled weights.

Each frame is a screenshot that is taken once the page is idle, so the animation does not show the app's speed.
"""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from demo.automation import launch_browser, start_app

OUTPUT_PATH = Path(__file__).parents[1] / "docs/app.webp"
MAX_BYTES = 1_500_000
VIEWPORT = {"width": 1440, "height": 800}
_CURSOR_OUTLINE = np.array([(0, 0), (0, 22), (5, 17), (9, 26), (13, 24), (9, 16), (16, 16)])
_MOVE_FRAME_COUNT, _FRAME_MILLISECONDS = 6, 50
_IS_IDLE_SCRIPT = (
    """() => !document.querySelector(".busy") && document.querySelector("#result").ariaBusy === "false\""""
)


class Recorder:
    """Operates the Playwright `page`, and draws the pointer on its screenshots."""

    def __init__(self, page: Any) -> None:
        self.page, self.frames, self.durations = page, list[Image.Image](), list[int]()
        self._position, self._screenshot = np.array([760.0, 420.0]), Image.new("RGB", (1, 1))

    def capture_frame(self, milliseconds: int) -> None:
        self._screenshot = Image.open(io.BytesIO(self.page.screenshot())).convert("RGB")
        self._add_frame(milliseconds)

    def wait_until_idle(self) -> None:
        self.page.wait_for_function(_IS_IDLE_SCRIPT)

    def move_to(self, selector: str) -> None:
        box = self.page.locator(selector).bounding_box()
        target = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        for position in np.linspace(self._position, target, _MOVE_FRAME_COUNT + 1)[1:]:
            self._position = position
            self._add_frame(_FRAME_MILLISECONDS)
        self.page.mouse.move(*target)

    def click(self, selector: str, milliseconds: int = 900) -> None:
        self.move_to(selector)
        self.page.click(selector)
        self.wait_until_idle()
        self.capture_frame(milliseconds)

    def drag_joint(self, name: str, offsets: np.ndarray) -> None:
        """Drag the joint through the (n, 2) screen `offsets` from its position."""
        self.move_to(f"#editor [aria-label='{name}']")
        self.page.mouse.down()
        for position in self._position + offsets:
            previous_source, self._position = self.page.get_attribute("#result", "src"), position
            self.page.mouse.move(*position)
            self.page.wait_for_function("old => document.querySelector('#result').src !== old", arg=previous_source)
            self.capture_frame(80)
        self.page.mouse.up()
        self.wait_until_idle()
        self.capture_frame(700)

    def play_timeline(self) -> None:
        self.move_to("#play")
        self.page.click("#play")
        self.page.get_by_role("button", name="Pause").wait_for()
        for index in range(int(self.page.get_attribute("#playback-position", "max")) + 1):
            self.page.fill("#playback-position", str(index))
            self.capture_frame(83)

    def _add_frame(self, milliseconds: int) -> None:
        frame = self._screenshot.copy()
        ImageDraw.Draw(frame).polygon((_CURSOR_OUTLINE + self._position).ravel().tolist(), "black", "white", 2)
        self.frames.append(frame)
        self.durations.append(milliseconds)


def record_session(recorder: Recorder) -> None:
    recorder.page.click("#examples-person [data-example=dotted-blouse]")
    recorder.wait_until_idle()
    recorder.capture_frame(900)
    recorder.click("#add-key-pose", 300)
    angles = np.linspace(0, 2.4, 13)[1:]
    recorder.drag_joint("left wrist", np.column_stack([28 * np.sin(angles), -70 * (1 - np.cos(angles))]))
    recorder.click("#add-key-pose", 300)
    recorder.click("#reference-upper [data-example=green-diamonds]")
    recorder.click("#reference-pants [data-example=tartan-skirt]")
    recorder.click("[data-preset=walk]", 600)
    recorder.click("[data-preset=hands-on-hips]")
    recorder.click("#add-key-pose", 300)
    recorder.play_timeline()
    recorder.move_to("#background-kind")
    recorder.page.select_option("#background-kind", "transparent")
    recorder.wait_until_idle()
    recorder.capture_frame(1600)


def main() -> None:
    with start_app("-c", "from demo.launch import main; main()") as app, launch_browser() as browser:
        page = browser.new_page(viewport=VIEWPORT)
        page.set_default_timeout(300_000)
        page.goto(app.url)
        page.wait_for_selector(".shature.ready")
        page.add_style_tag(content="#result-status { visibility: hidden; }")  # timings would vary with the machine
        record_session(recorder := Recorder(page))
    first, *others = recorder.frames
    options = {"duration": recorder.durations, "quality": 92, "kmin": 0, "kmax": 0}
    first.save(content := io.BytesIO(), "WEBP", save_all=True, append_images=others, **options)
    if content.tell() > MAX_BYTES:
        raise SystemExit(f"The animation has {content.tell()} bytes, above the limit of {MAX_BYTES}: shorten it.")
    OUTPUT_PATH.write_bytes(content.getvalue())
    print(f"Wrote {OUTPUT_PATH}: {len(recorder.frames)} frames, {content.tell()} bytes.")


if __name__ == "__main__":
    main()
