"""Stands for `mxnet.symbol.numpy` and its `_symbol`, so that they can be imported. `sym.np` has no file of its own."""

import functools

from .. import symbol

__path__: list[str] = []  # only a package may be imported from
__getattr__ = functools.partial(getattr, symbol.np)  # type: ignore[attr-defined]
