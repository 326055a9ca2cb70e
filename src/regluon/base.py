"""The error classes and a few type groups that MXNet programs import."""

import numpy as np

from ._core.errors import HybridizeError, HybridizeWarning, MXNetError

__all__ = ["MXNetError", "HybridizeError", "HybridizeWarning", "numeric_types", "integer_types", "string_types"]

numeric_types = (float, int, np.generic)
integer_types = (int, np.int32, np.int64)
string_types = (str,)
mx_real_t = np.float32


def py_str(text: bytes | str) -> str:
    """A name that a callback was given, as a string."""
    return text.decode() if isinstance(text, bytes) else text
