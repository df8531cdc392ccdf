"""Keeps ids whole in JSON, which JavaScript and many other readers parse into doubles."""

import re
from typing import Any

_LARGEST_EXACT = (1 << 53) - 1
_TIME = re.compile(r"(\b|_)ns\b")


def with_exact_ids(value: Any, name: str) -> Any:
    """The value of the column or key `name`, with each integer that a double would round as text.

    A query can give an id any name, so only times are exempt: people subtract those, and a rounded one is still near.
    """
    if isinstance(value, int):
        return str(value) if abs(value) > _LARGEST_EXACT and not _TIME.search(name) else value
    if isinstance(value, list):
        return [with_exact_ids(item, name) for item in value]
    if isinstance(value, dict):
        return {key: with_exact_ids(item, key) for key, item in value.items()}
    return value
