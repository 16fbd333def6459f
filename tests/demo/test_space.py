"""`--write-space`. The `app` fixture also runs the app from an exported Space."""

import subprocess
import sys
from importlib.metadata import version

import pytest
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement

from demo import space
from demo.launch import main
from shature.resources import CHECKPOINTS


def test_space_has_its_configuration_requirements_and_every_bundled_checkpoint(tmp_path):
    (tmp_path / ".git").mkdir()
    assert main(["--write-space", str(tmp_path)]) == 0
    card = SpaceCard.load(tmp_path / "README.md").data
    assert (card.sdk, card.sdk_version) == ("gradio", version("gradio"))
    assert card.python_version == f"{sys.version_info.major}.{sys.version_info.minor}"
    assert (tmp_path / card.app_file).is_file()
    lines = [line.partition("#")[0].strip() for line in (tmp_path / "requirements.txt").read_text().splitlines()]
    assert {"torch", "gradio", "cachetools"} <= {Requirement(line).name for line in lines if line}
    bundled_names = {path.name for path in CHECKPOINTS.glob("*.safetensors")}
    assert {path.name for path in (tmp_path / "checkpoints").iterdir()} == bundled_names


@pytest.mark.parametrize("name", ["README.md", ".gitattributes", "app.py"])
def test_existing_file_is_not_overwritten(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["--write-space", str(tmp_path)]) == 1
    assert f"it contains {name}" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize("is_git_checkout", [True, False])
def test_files_that_the_user_added_are_not_published(tmp_path, monkeypatch, is_git_checkout):
    root = tmp_path / "checkout"
    shipped = ["checkpoints/default.safetensors", "assets/examples/people/a.jpg", "requirements.txt"]
    added = ["checkpoints/mine.safetensors", "checkpoints/run/generator.safetensors", "assets/.env"]
    if is_git_checkout:
        added += ["checkpoints/paper-patn.safetensors", "assets/examples/people/me.jpg"]
    for name in shipped + added:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    if is_git_checkout:
        for arguments in (["init", "-q"], ["add", *shipped]):
            subprocess.run(["git", *arguments], cwd=root, check=True)
    monkeypatch.setattr(space, "ASSETS", root / "assets")
    monkeypatch.setattr(space, "CHECKPOINTS", root / "checkpoints")
    space.write_space(tmp_path / "space")
    assert [name for name in shipped + added if (tmp_path / "space" / name).exists()] == shipped
