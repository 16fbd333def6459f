"""Finds the file that a path from a table names."""

import os
import unicodedata
from pathlib import Path


def normalize_name(name: str) -> str:
    """Return `name` in Unicode's composed form. macOS writes decomposed file names, and spreadsheets composed ones."""
    return unicodedata.normalize("NFC", name)


def match_unicode_form(path: Path) -> Path:
    """Return `path` with each component composed or decomposed as it is on disk; unchanged where nothing matches."""
    matched = Path()
    for part in path.parts:
        forms = part, normalize_name(part), unicodedata.normalize("NFD", part)
        matched /= next((form for form in forms if part.isascii() or os.path.lexists(matched / form)), part)
    return matched
