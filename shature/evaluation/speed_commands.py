"""Times whole processes of the command line."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from shature.evaluation.speed import FEATURE_HEIGHTS, POSES, Row, load_resized, read_megabytes, write_large_photo


def time_commands(path: Path, directory: Path, device: torch.device, *, full: bool) -> Iterator[Row]:
    """Yield the rows for the photo at `path`. Files are written to `directory`. `full` adds the slow rows."""

    def run_command(*arguments: object, output: str) -> tuple[float, float]:
        return _run_python("-m", "shature", *arguments, "--device", device, "-o", directory / output)

    photos = {height: directory / f"{height}px.jpg" for height in FEATURE_HEIGHTS}
    for height, photo in photos.items():
        load_resized(path, height).save(photo)
    height, photo = min(photos.items())
    yield Row("CLI: `shature --help`", min(_run_python("-m", "shature", "--help")[0] for _ in range(3)))
    import_seconds = min(_run_python("-c", "import torch")[0] for _ in range(2))
    yield Row('CLI: `python -c "import torch"`', import_seconds)
    arguments = "transfer", photo, "--pose", "wave"
    seconds = min(run_command(*arguments, "--quality", "fast", output="out.jpg")[0] for _ in range(2))
    yield Row(f"CLI: `shature transfer`, fast, {height} px", seconds)
    yield Row("CLI: the same, against `import torch`", 100 * seconds / import_seconds, "%")
    yield Row(f"CLI: `shature transfer`, {height} px", run_command(*arguments, output="out.jpg")[0])
    for megapixels in (12, 48) if full else (12,):
        large_photo = write_large_photo(path, megapixels, directory)
        seconds, peak_megabytes = run_command("transfer", large_photo, "--pose", "wave", output="out.jpg")
        yield Row(f"CLI: `shature transfer`, {megapixels} megapixels", seconds)
        yield Row(f"CLI: its peak memory at {megapixels} megapixels", peak_megabytes, "MB")
    seconds, _ = run_command("animate", photo, "--poses", "wave", output="out.mp4")
    yield Row(f"CLI: `shature animate`, one second, {height} px", seconds)
    for height, photo in photos.items():
        seconds, _ = run_command("batch", "--people", photo, "--poses", *POSES, output="batch")
        yield Row(f"CLI: `shature batch`, {len(POSES)} poses, {height} px", seconds)
    if full:
        worker_count = max(1, (os.cpu_count() or 2) // 2)
        run_command("train", "builtin", "--steps", 40, "--save-every", 20, "--workers", worker_count, output="run")
        waiting_fraction = json.loads((directory / "run/log.jsonl").read_text().splitlines()[-1])["waiting"]
        yield Row("CLI: `shature train`, fraction of a step spent waiting for data", 100 * waiting_fraction, "%")


def _run_python(*arguments: object) -> tuple[float, float]:
    """Run Python with `arguments`, and return its seconds and its peak resident memory in MB (0 without /proc)."""
    start_time = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_megabytes, status_path = 0.0, Path(f"/proc/{process.pid}/status")
    while process.poll() is None:
        peak_megabytes = max(peak_megabytes, read_megabytes(status_path, "VmHWM"))
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start_time, peak_megabytes
