"""The networks and the per-photo state that do not depend on the generator's checkpoint."""

import threading
from weakref import WeakKeyDictionary

import torch

from shature.compositing.background import Background
from shature.models.layout import LayoutNetwork
from shature.perception.analyser import Analyser
from shature.pipeline.prepared_source import PreparedSource
from shature.structures.person import Person
from shature.warping.layout import load_layout_for_inference


class Preprocessor:
    """Networks load on first use. Threads and pipelines may share one instance."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._lock = device, threading.Lock()
        self._analyser: Analyser | None = None
        self._layout_network: LayoutNetwork | None = None
        self._sources: WeakKeyDictionary[Person, PreparedSource] = WeakKeyDictionary()

    @property
    def analyser(self) -> Analyser:
        with self._lock:
            self._analyser = self._analyser or Analyser(self._device)
            return self._analyser

    @property
    def layout_network(self) -> LayoutNetwork:
        with self._lock:
            self._layout_network = self._layout_network or load_layout_for_inference()
            return self._layout_network

    def prepare_source(self, person: Person, *, with_background: bool = False) -> PreparedSource:
        """Return what depends on `person` alone. It is kept for as long as `person` lives."""
        if (source := self._sources.get(person)) is None:
            source = self._sources[person] = PreparedSource(person, with_background=with_background)
        elif with_background and source.background is None:
            source.background = Background(person)
        return source
