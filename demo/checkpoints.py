"""The checkpoints that clients may select. Clients refer to them by name, never by path."""

import logging
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from demo.comparison import describe_card, group_cards
from demo.messages import Message
from shature.errors import ShaTureError
from shature.io.checkpoints import describe_checkpoint, list_checkpoints
from shature.io.weights import read_header
from shature.pipeline import Pipeline
from shature.pipeline.stages import STAGES
from shature.resources import CHECKPOINTS

_MAX_LOADED_COUNT = 24
_logger = logging.getLogger(__name__)


class CheckpointRegistry:
    """The bundled checkpoints and those in `directories`, which are rescanned while the app runs."""

    def __init__(self, directories: Sequence[Path], device: str | None) -> None:
        for directory in directories:
            if not directory.is_dir():
                raise ShaTureError(f"--checkpoints {directory} is not a directory: check the path.")
        self._directories, self._scan_lock = directories, threading.Lock()
        self._unreadable_paths: dict[Path, Path] = {}  # each maps to its path within its directory
        self._default = Pipeline.load(device=device)  # every pipeline shares its analyser and prepared photos
        # The modification time is part of the cache key, so a run in progress is reloaded after each save.
        self._load_pipeline = lru_cache(_MAX_LOADED_COUNT)(lambda path, _mtime_ns: self._default.with_checkpoint(path))
        self._load_stage = cache(self._default.with_checkpoint)
        self._paths = self._scan_directories()

    def _scan_directories(self) -> dict[str, Path]:
        """Return the usable checkpoints by name, and log each unreadable file once."""
        paths = list_checkpoints(self._directories)
        with self._scan_lock:
            unreadable_paths = {}
            for directory in self._directories:
                candidates = {*directory.glob("*.safetensors"), *directory.glob("*/generator.safetensors")}
                for path in sorted(candidates - set(paths.values())):
                    try:
                        read_header(path, None)  # a parser or another network is intact, though it is not offered
                    except ShaTureError as error:
                        unreadable_paths[path] = path.relative_to(directory)
                        if path not in self._unreadable_paths:
                            _logger.warning("Skipped a checkpoint: %s", error)
            self._unreadable_paths = unreadable_paths
        return paths

    def describe_checkpoints(self) -> Message:
        """Rescan the directories. Return a card for each checkpoint and stage, their groups, and unreadable files."""
        self._paths = paths = self._scan_directories()
        origins = {CHECKPOINTS: ""}
        for number, directory in enumerate(self._directories, 1):
            origins.setdefault(directory, f", added directory {number}")
        cards_by_origin: dict[str, list[Message]] = {origin: [] for origin in origins.values()}
        for name, path in paths.items():
            origin = origins[path.parent if path.parent in origins else path.parent.parent]
            cards_by_origin[origin].append(describe_card(name, describe_checkpoint(path)))
        stage_cards: list[Message] = [
            stage.to_json() | {"scores": {}} for name, stage in STAGES.items() if name not in paths
        ]
        return {
            "checkpoints": [card for cards in (*cards_by_origin.values(), stage_cards) for card in cards],
            "checkpointGroups": group_cards(cards_by_origin),
            "unreadableCheckpoints": [path.as_posix() for path in self._unreadable_paths.values()],
        }

    def get_pipeline(self, name: object = None) -> Pipeline:
        """Return the pipeline of checkpoint `name`, by default "default". `name` is untrusted input."""
        name = name or "default"
        if isinstance(name, str) and name in STAGES and name not in self._paths:
            return self._load_stage(name)
        if isinstance(name, str) and name not in self._paths:
            self._paths = self._scan_directories()
        path = self._paths.get(name) if isinstance(name, str) else None
        if path is None or not path.is_file():
            raise ShaTureError(f"There is no such checkpoint: choose one of {', '.join(self._paths | STAGES)}.")
        try:
            return self._load_pipeline(path, path.stat().st_mtime_ns)
        except ShaTureError as error:  # its message contains a server path, which only the operator may see
            _logger.warning("%s", error)
            raise ShaTureError(f"The checkpoint {name} can't be loaded: choose another.") from error
