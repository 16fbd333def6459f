"""What the benchmarks of `shature bench` share, and the app's rows from `demo.bench`."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image

from shature.errors import ShaTureError
from shature.io.images import load_photo

POSES = ("stand+wave", "stand+hands-on-hips", "walk", "three-quarter", "back")
FEATURE_HEIGHTS = 256, 1024  # pixels: the small and the large case of a feature


class Row(NamedTuple):
    """One measurement."""

    name: str
    value: float
    unit: str = "s"

    def format_markdown(self, pass_seconds: float) -> str:
        """Return a table row, which gives a duration also in reference passes of `pass_seconds`."""
        if self.unit != "s":
            return f"| {self.name} | {self.value:.0f} {self.unit} | |"
        return f"| {self.name} | {1000 * self.value:.0f} ms | {self.value / pass_seconds:.1f} |"


def measure_median_seconds(function: Callable[[], object], repeat_count: int, warmup_count: int = 1) -> float:
    """Return the median wall-clock duration of `repeat_count` calls, after `warmup_count` untimed calls."""
    durations = []
    for _ in range(warmup_count + repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations[warmup_count:])


def time_reference_pass() -> float:
    """Return the seconds of one CPU pass of ResNet-50 (eager, fp32, 1×3×256×176), a unit for comparing machines."""
    from torchvision.models import resnet50

    with torch.inference_mode():
        return measure_median_seconds(partial(resnet50().eval(), torch.zeros(1, 3, 256, 176)), 15, 3)


def load_resized(path: Path, height: int) -> Image.Image:
    """Return the photo at `path`, resized to `height` pixels."""
    photo = Image.fromarray(load_photo(path).pixels)
    return photo.resize((round(photo.width * height / photo.height), height))


def write_large_photo(path: Path, megapixels: int, directory: Path) -> Path:
    """Return the path of a JPEG in `directory`: the photo at `path`, resized to `megapixels`."""
    width, height = load_photo(path).size
    output = directory / f"{megapixels}mp.jpg"
    load_resized(path, round((1e6 * megapixels * height / width) ** 0.5)).save(output)
    return output


def time_app(photo_path: Path, device: str | None = None, *, full: bool = False) -> Iterator[Row]:
    """Yield the app's rows, which `demo.bench` prints as JSON lines. The library never imports the app."""
    command = [sys.executable, "-m", "demo.bench", "--photo", str(photo_path)]
    command += (["--device", device] if device else []) + (["--full"] if full else [])
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        yield from (Row(**json.loads(line)) for line in process.stdout if line.startswith("{"))
    if process.returncode:
        raise ShaTureError(f"The app's benchmark exited with status {process.returncode}: see the message above.")


def read_megabytes(status_path: Path, field: str) -> float:
    """Return a memory `field` of a /proc/PID/status file in MB; 0 if the file or the field is missing."""
    lines = status_path.read_text().splitlines() if status_path.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(field)), 0)
