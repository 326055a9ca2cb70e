"""Settings of MXNet's engine. They only ever affected speed, and regluon, which has no engine, just keeps them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from ._core import checks

__all__ = ["set_bulk_size", "bulk"]

_settings = threading.local()


def set_bulk_size(size: int) -> int:
    """Note how many operators may be run as one, and return the number before."""
    before, _settings.bulk_size = getattr(_settings, "bulk_size", 0), checks.count("engine", "size", size, least=0)
    return int(before)


@contextlib.contextmanager
def bulk(size: int) -> Iterator[None]:
    """A `with` block that has this bulk size. To save the cost of each call, hybridize."""
    before = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(before)
