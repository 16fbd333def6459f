"""Re-pose a photo through the command line and the app of the installed package. Writes to the working directory."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from gradio_client import Client, handle_file
from PIL import Image

from demo.automation import start_app
from shature.resources import ASSETS

PHOTO = ASSETS / "examples/people/blue-shirt.jpg"
SCRIPTS = Path(sys.executable).parent


def assert_reposed(path: str) -> None:
    """The result has the photo's size, and some but not most of its pixels differ."""
    source, result = (np.asarray(Image.open(file).convert("RGB"), int) for file in (PHOTO, path))
    assert result.shape == source.shape, result.shape
    changed_fraction = (np.abs(result - source).max(2) > 40).mean()
    assert 0.005 < changed_fraction < 0.5, changed_fraction


assert ASSETS.is_relative_to(sys.prefix), f"{ASSETS} is not in the installed package"
subprocess.run([SCRIPTS / "shature", "transfer", PHOTO, "--pose", "wave", "-o", "result.png"], check=True)
assert_reposed("result.png")
with start_app(str(SCRIPTS / "shature-demo")) as app:
    assert_reposed(Client(app.url).predict(handle_file(PHOTO), pose="wave", api_name="/transfer"))
