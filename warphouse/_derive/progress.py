"""Saves a long build's index as it goes, so that a killed command loses little, and says how far it is."""

import logging
import threading
import time

from warphouse._derive.index import Built, Index, Shelf

_SECONDS_BETWEEN_SAVES = 2
_LOG = logging.getLogger("warphouse")


class Progress:
    """Any thread may use it."""

    def __init__(self, shelf: Shelf, index: Index, is_shown: bool) -> None:
        self._shelf, self._index, self._is_shown = shelf, index, is_shown
        self._saved_paths, self._saved_at = index.paths(), time.monotonic()
        self._lock = threading.Lock()

    def note(self, key: str, built: Built, how_far: str) -> None:
        """`built` is all that a derivation has so far."""
        with self._lock:
            self._index.built[key] = built
            if time.monotonic() - self._saved_at < _SECONDS_BETWEEN_SAVES:
                return
            self._index.complete_for = ""
            self._shelf.save(self._index, self._saved_paths)
            self._saved_paths, self._saved_at = self._index.paths(), time.monotonic()
            if self._is_shown:
                _LOG.info("Deriving tables: %s", how_far)
