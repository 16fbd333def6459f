"""Renders clothed adults: the app's examples and a multi-view training set.

Importing needs only SciPy on top of the core dependencies; `anny` and `moderngl` are imported on first use.
"""

from shature.rendering.dataset import render_dataset
from shature.rendering.examples import render_examples

__all__ = ["render_dataset", "render_examples"]
