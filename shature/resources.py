"""Paths of the bundled assets and checkpoints."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent  # a wheel, or a checkout
ASSETS = _ROOT / "assets"
BUILTIN_DATA = ASSETS / "builtin"
CHECKPOINTS = _ROOT / "checkpoints"
