"""What `hybridize()` does: runs a block's Python, puts off its operators, and computes them with compiled code."""

from .cache import Cache

__all__ = ["Cache"]
