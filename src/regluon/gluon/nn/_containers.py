"""Blocks made of other blocks, or of a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

from ... import ndarray
from ..._core.errors import ArgumentError, ArgumentTypeError, OutOfRangeError, UsageError, suggestion
from .._types import Operand
from ..block import Block, HybridBlock
from ..parameter import ParameterDict


class Chain(Block):
    """A block whose children can be counted, indexed and iterated like a list."""

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._children.values()))

    def __getitem__(self, key: int | slice) -> Any:
        """A child, or for a slice a new container that shares those children."""
        try:
            found = list(self._children.values())[key]
        except IndexError:
            raise OutOfRangeError(f"{type(self).__name__} has {len(self)} blocks, so none at index {key}.") from None
        except TypeError:
            raise ArgumentTypeError(f"{type(self).__name__} takes an integer or a slice in [], got {key!r}.") from None
        if isinstance(found, Block):
            return found
        part = self._empty()
        for block in found:
            part.register_child(block)
        return part

    def _empty(self) -> Chain:
        return type(self)(prefix=self._prefix)


class Sequential(Chain):
    """Calls its blocks one after another, each on the result of the last."""

    _has_a_summary_row = False

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=prefix, params=params)

    def add(self, *blocks: Block) -> None:
        """Append blocks, or functions of one array."""
        for block in blocks:
            self.register_child(Lambda(block) if inspect.isroutine(block) or type(block) is partial else block)

    def forward(self, x: Any) -> Any:
        for block in self._children.values():
            x = block(x)
        return x


class HybridSequential(Chain, HybridBlock):
    """A Sequential that `hybridize()` compiles as a whole."""

    _has_a_summary_row = False

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=prefix, params=params)

    def add(self, *blocks: Block) -> None:
        """Append blocks."""
        for block in blocks:
            self.register_child(block)

    def hybrid_forward(self, F: ModuleType, x: Any) -> Any:
        for block in self._children.values():
            x = block(x)
        return x


def _name_of(block: Block, function: object) -> str:
    if isinstance(function, str):
        if not callable(getattr(ndarray, function, None)):
            advice = suggestion(function, vars(ndarray))
            raise UsageError(f"{type(block).__name__}: mx.nd has no function {function!r}.{advice}")
        return function
    if not callable(function):
        raise ArgumentError(f"{type(block).__name__} takes a function or an operator's name, got {function!r}.")
    return getattr(function, "__name__", type(function).__name__)


class Lambda(Block):
    """A function of arrays as a block. A string names a function of `mx.nd`."""

    def __init__(self, function: str | Callable[..., object], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self._func_name = _name_of(self, function)
        self._func_impl = getattr(ndarray, function) if isinstance(function, str) else function

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"

    def forward(self, *args: object) -> Any:
        return self._func_impl(*args)


class HybridLambda(HybridBlock):
    """A function of `(F, x, ...)` as a block. A string names a function of `F`."""

    def __init__(self, function: str | Callable[..., object], prefix: str | None = None) -> None:
        super().__init__(prefix=prefix)
        self._func_name = _name_of(self, function)
        self._func = self._call_by_name if isinstance(function, str) else function

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"

    def _call_by_name(self, F: ModuleType, *args: object) -> Any:
        return getattr(F, self._func_name)(*args)

    def hybrid_forward(self, F: ModuleType, x: Any, *args: object) -> Any:
        return self._func(F, x, *args)


class HybridConcurrent(HybridSequential):
    """Calls each of its blocks on the same input, and joins the results along `axis`."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self.axis = axis

    def _empty(self) -> Chain:
        return type(self)(self.axis, prefix=self._prefix)

    def hybrid_forward(self, F: ModuleType, x: Any) -> Any:
        return F.concat(*[block(x) for block in self._children.values()], dim=self.axis)


class Identity(HybridBlock):
    """Returns its input, as a branch of a HybridConcurrent may need to."""

    def hybrid_forward(self, F: ModuleType, x: Operand) -> Operand:
        return x
