"""Export the app as a self-contained Hugging Face Gradio Space."""

import shutil
import subprocess
from importlib.metadata import requires, version
from pathlib import Path

import shature
from shature.errors import ShaTureError
from shature.models.registry import VARIANTS
from shature.resources import ASSETS, BUILTIN_DATA, CHECKPOINTS

_SOURCE_SUFFIXES = {".py", ".js", ".css", ".html"}
_AUXILIARY_CHECKPOINT_NAMES = ("parser", "layout", "face")
_APP_SCRIPT = "from demo.launch import main\n\nraise SystemExit(main())\n"
_README_TEMPLATE = """---
title: ShaTure
emoji: 🕺
sdk: gradio
sdk_version: {gradio_version}
python_version: "3.14"
app_file: app.py
license: apache-2.0
---

Re-pose and re-dress a photo of a person. The weights are offered for research and demonstration.
"""


def write_space(output_directory: Path) -> None:
    """Write the Space to `output_directory`, which must be new or contain nothing but `.git`."""
    try:
        existing_names = sorted({path.name for path in output_directory.iterdir()} - {".git"})
    except FileNotFoundError:
        existing_names = []
    except OSError as error:
        raise _create_write_error(output_directory, error) from error
    if existing_names:
        raise ShaTureError(
            f"{output_directory} is not empty (it contains {existing_names[0]}), and --write-space overwrites "
            "nothing: name a new directory."
        )
    generated_files = {
        "app.py": _APP_SCRIPT,
        "requirements.txt": "".join(f"{requirement}\n" for requirement in _read_requirements()),
        "README.md": _README_TEMPLATE.format(gradio_version=version("gradio")),
        ".gitattributes": "".join(
            f"*.{suffix} filter=lfs diff=lfs merge=lfs -text\n" for suffix in ("safetensors", "jpg", "png")
        ),
    }
    try:
        for relative_path, source in (_find_source_files() | _find_data_files()).items():
            (output_directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, output_directory / relative_path)
        for name, text in generated_files.items():
            (output_directory / name).write_text(text, "utf-8")
    except OSError as error:
        raise _create_write_error(output_directory, error) from error


def _create_write_error(output_directory: Path, error: OSError) -> ShaTureError:
    return ShaTureError(f"Can't write {output_directory} ({error.strerror or error}): use another path.")


def _read_requirements() -> list[str]:
    """Return the runtime dependencies: a checkout's, or else the installed distribution's."""
    if (requirements_path := ASSETS.parent / "requirements.txt").is_file():
        return requirements_path.read_text("utf-8").splitlines()
    return [requirement for requirement in requires("shature") or [] if "extra ==" not in requirement]


def _find_source_files() -> dict[Path, Path]:
    """Return the code of both packages, by path within the Space."""
    return {
        relative_path: path
        for package in (Path(shature.__file__).parent, Path(__file__).parent)
        for path in package.rglob("*")
        if path.suffix in _SOURCE_SUFFIXES
        and "bundled" not in (relative_path := path.relative_to(package.parent)).parts
    }


def _find_data_files() -> dict[Path, Path]:
    """Return the shipped weights and the app's assets, by path within the Space, without files that a user added."""
    root = ASSETS.parent
    paths = [CHECKPOINTS / f"{name}.safetensors" for name in (*VARIANTS, *_AUXILIARY_CHECKPOINT_NAMES)]
    paths += [path for path in ASSETS.rglob("[!.]*") if not path.is_relative_to(BUILTIN_DATA)]
    files = {path.relative_to(root): path for path in paths if path.is_file()}
    if not ((root / ".git").exists() and shutil.which("git")):
        return files
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=root, capture_output=True, encoding="utf-8")
    if listing.returncode:
        raise ShaTureError(f"git can't list the shipped files of {root}: {listing.stderr.strip()}")
    tracked_paths = set(map(Path, listing.stdout.split("\0")))
    return {relative_path: path for relative_path, path in files.items() if relative_path in tracked_paths}
