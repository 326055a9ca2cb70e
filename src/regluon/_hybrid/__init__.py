"""What `hybridize()` does: records a block's call, decides when the record still holds, and exports it."""

from .cache import Cache

__all__ = ["Cache"]
