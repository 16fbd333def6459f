"""Clients' analyzed photos, in memory only, each under a random key that only its client knows."""

import math
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from cachetools import TTLCache

from demo.scheduler import ClientId, find_largest_consumer
from shature.errors import ShaTureError
from shature.structures.person import Person
from shature.structures.photo import Photo

RETENTION_SECONDS = 50 * 60  # from the upload; with CLEANUP_INTERVAL_SECONDS, less than an hour
CLEANUP_INTERVAL_SECONDS = 5 * 60
MAX_PHOTO_COUNT = 96
_MAX_PIXEL_COUNT = 80_000_000


class PhotoExpiredError(ShaTureError):
    """The key is unknown, expired or evicted. The page responds by uploading its photos again."""


@dataclass
class _Entry:
    owner: ClientId
    value: Person | Photo  # a background is not analyzed

    @property
    def photo(self) -> Photo:
        return self.value if isinstance(self.value, Photo) else self.value.photo

    def get_size(self) -> int:
        """Return the pixel count, with a minimum that enforces `MAX_PHOTO_COUNT` too."""
        return max(math.prod(self.photo.frame), _MAX_PIXEL_COUNT // MAX_PHOTO_COUNT)


class _FairCache(TTLCache[str, _Entry]):
    def popitem(self) -> tuple[str, _Entry]:
        """Evict the oldest entry of the client that occupies the most space."""
        with self.timer:  # freezes the clock, so that no entry expires between these statements
            usage: Counter[ClientId] = Counter()
            for entry in self.values():
                usage[entry.owner] += entry.get_size()
            owner = find_largest_consumer(usage)
            key = next(key for key, entry in self.items() if entry.owner == owner)
            return key, self.pop(key)


class SessionStore:
    """Thread-safe. Keys passed to its methods are untrusted input."""

    def __init__(self, timer: Callable[[], float] = time.monotonic) -> None:
        self._entries = _FairCache(_MAX_PIXEL_COUNT, RETENTION_SECONDS, timer, _Entry.get_size)
        self._lock = threading.Lock()

    def add_entry(self, owner: ClientId, value: Person | Photo) -> str:
        """Store `value` and return its key."""
        key = secrets.token_urlsafe(24)
        with self._lock:
            self._entries[key] = _Entry(owner, value)
        return key

    def get_person(self, key: object) -> Person:
        if not isinstance(value := self._get_entry(key).value, Person):
            raise ShaTureError("That photo was uploaded as a background: upload it as a person or a reference.")
        return value

    def get_photo(self, key: object) -> Photo:
        return self._get_entry(key).photo

    def _get_entry(self, key: object) -> _Entry:
        with self._lock:
            entry = self._entries.get(str(key))
        if entry is None:
            raise PhotoExpiredError("That photo is no longer on the server: upload it again.")
        return entry

    def delete_entry(self, key: object) -> None:
        with self._lock:
            self._entries.pop(str(key), None)

    def remove_expired_entries(self) -> None:
        """Also copy the remaining people, which releases the reference pixels that the pipeline cached for them."""
        with self._lock, self._entries.timer:
            self._entries.expire()
            for entry in self._entries.values():
                entry.value = replace(entry.value)
