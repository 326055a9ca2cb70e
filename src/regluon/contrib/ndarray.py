"""The operators of `mx.nd.contrib`, under their older path."""

import functools

from ..ndarray import contrib as _operators

__all__ = [name for name in dir(_operators) if not name.startswith("_")]
__getattr__, __dir__ = functools.partial(getattr, _operators), functools.partial(dir, _operators)
