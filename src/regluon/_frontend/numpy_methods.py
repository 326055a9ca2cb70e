"""The methods and signs that `mx.np`'s arrays and symbols share. Each calls the function of `mx.np` by name."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentTypeError, UnsupportedError
from .argument_types import ArrayLike, Integers
from .methods import Methods, shape_argument

# A sign's name, and the ufunc behind it.
SIGNS = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "true_divide", "floordiv": "floor_divide"}
SIGNS |= {"mod": "mod", "pow": "power", "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"}
SIGNS |= {"matmul": "matmul"}
_COMPARISONS = {"eq": "equal", "ne": "not_equal", "gt": "greater", "ge": "greater_equal", "lt": "less"}
_COMPARISONS |= {"le": "less_equal"}
_UNARY = {"abs": "abs", "invert": "invert", "ceil": "ceil", "floor": "floor", "trunc": "trunc"}
# Methods whose arguments are those of the function, after the array.
_FLUENT = "argsort cumsum diagonal dot nonzero ravel repeat squeeze swapaxes take tile trace diag flip"
_OPERANDS = (int, float, Methods, np.number, np.bool_, np.ndarray, list, tuple)


class Overrides(Protocol):
    """What runs one of NumPy's own functions when it is given an array of ours."""

    def call_ufunc(self, ufunc: np.ufunc, method: str, inputs: Sequence[object], kwargs: dict[str, Any]) -> Any: ...
    def call_function(self, function: Callable[..., Any], args: Sequence[object], kwargs: dict[str, Any]) -> Any: ...


class NumpyMode:
    """`mx.np` and `mx.npx` lie above this package and are imported on first use. `_wiring.py` supplies the loaders."""

    load_np: ClassVar[Callable[[], ModuleType]]
    load_npx: ClassVar[Callable[[], ModuleType]]
    load_overrides: ClassVar[Callable[[], Overrides]]


@functools.cache
def functions() -> ModuleType:
    """The module `mx.np`."""
    return NumpyMode.load_np()


@functools.cache
def _overrides() -> Overrides:
    return NumpyMode.load_overrides()


class NumpyMethods:
    """Comes before NDArray or Symbol among a class's bases."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **kwargs: Any) -> Any:
        return _overrides().call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: Collection[type], args: Sequence[object], kwargs: dict[str, Any]
    ) -> Any:
        return _overrides().call_function(function, args, kwargs)

    def __hash__(self) -> int:
        return id(self) // 16

    def __neg__(self) -> Self:
        return functions().multiply(self, -1)

    def __pos__(self) -> Self:
        return self

    def __round__(self, n: int = 0) -> Self:
        return self.round(n)

    @property
    def T(self) -> Self:
        """A copy with the axes reversed."""
        return self.transpose()

    def transpose(self, *axes: Integers | None) -> Self:
        """Permute the axes, given as a tuple or one by one; by default, reverse them."""
        one = len(axes) == 1 and (axes[0] is None or isinstance(axes[0], (tuple, list)))
        return functions().transpose(self, axes[0] if one else axes or None)

    def reshape(self, *sizes: Integers, order: str = "C", shape: Integers | None = None) -> Self:
        """A copy in another shape, in which one size may be -1."""
        return functions().reshape(self, shape_argument(sizes, shape), order)

    def flatten(self, order: str = "C") -> Self:
        """A copy with one axis."""
        return functions().reshape(self, -1, order)

    def sum(
        self, axis: Integers | None = None, dtype: DTypeLike = None, out: Methods | None = None, keepdims: bool = False
    ) -> Self:
        return functions().sum(self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def prod(
        self, axis: Integers | None = None, dtype: DTypeLike = None, out: Methods | None = None, keepdims: bool = False
    ) -> Self:
        return functions().prod(self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def mean(
        self, axis: Integers | None = None, dtype: DTypeLike = None, out: Methods | None = None, keepdims: bool = False
    ) -> Self:
        return functions().mean(self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def std(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike = None,
        out: Methods | None = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Self:
        return functions().std(self, axis=axis, dtype=dtype, out=out, ddof=ddof, keepdims=keepdims)

    def var(
        self,
        axis: Integers | None = None,
        dtype: DTypeLike = None,
        out: Methods | None = None,
        ddof: int = 0,
        keepdims: bool = False,
    ) -> Self:
        return functions().var(self, axis=axis, dtype=dtype, out=out, ddof=ddof, keepdims=keepdims)

    def max(self, axis: Integers | None = None, out: Methods | None = None, keepdims: bool = False) -> Self:
        return functions().max(self, axis=axis, out=out, keepdims=keepdims)

    def min(self, axis: Integers | None = None, out: Methods | None = None, keepdims: bool = False) -> Self:
        return functions().min(self, axis=axis, out=out, keepdims=keepdims)

    def all(self, axis: Integers | None = None, out: Methods | None = None, keepdims: bool = False) -> Self:
        return functions().all(self, axis=axis, out=out, keepdims=keepdims)

    def any(self, axis: Integers | None = None, out: Methods | None = None, keepdims: bool = False) -> Self:
        return functions().any(self, axis=axis, out=out, keepdims=keepdims)

    def argmax(self, axis: int | None = None, out: Methods | None = None) -> Self:
        return functions().argmax(self, axis=axis, out=out)

    def argmin(self, axis: int | None = None, out: Methods | None = None) -> Self:
        return functions().argmin(self, axis=axis, out=out)

    def clip(
        self, min: Methods | ArrayLike | None = None, max: Methods | ArrayLike | None = None, out: Methods | None = None
    ) -> Self:
        return functions().clip(self, min, max, out=out)

    def round(self, decimals: int = 0, out: Methods | None = None, **kwargs: object) -> Self:
        return functions().around(self, decimals, out=out, **kwargs)

    def broadcast_to(self, shape: Integers) -> Self:
        return functions().broadcast_to(self, shape)

    if TYPE_CHECKING:  # the rest is generated below

        def __getattr__(self, name: str) -> Any: ...


def check_order(order: str) -> None:
    if order != "C":
        raise UnsupportedError(f"Arrays are stored in C order only, got order={order!r}.")


def check_cast_options(order: str | None, casting: str, subok: bool) -> None:
    if order not in ("K", "C", None) or casting != "unsafe" or not subok:
        raise UnsupportedError("astype supports only order='K' or 'C', casting='unsafe' and subok=True.")


def _method(name: str, function: str) -> Callable[..., Any]:
    def method(self: NumpyMethods, *args: object, **kwargs: object) -> Any:
        return getattr(functions(), function)(self, *args, **kwargs)

    method.__name__, method.__qualname__, method.__doc__ = name, f"ndarray.{name}", f"See np.{function}."
    return method


def _sign(ufunc: str, reverse: bool = False) -> Callable[[NumpyMethods, object], Any]:
    def method(self: NumpyMethods, other: object) -> Any:
        if not isinstance(other, _OPERANDS):
            if ufunc not in ("equal", "not_equal") and isinstance(other, (str, type(None))):
                raise ArgumentTypeError(f"Cannot combine an array with a {type(other).__name__}.")
            return NotImplemented
        function = getattr(functions(), ufunc)
        return function(other, self) if reverse else function(self, other)

    return method


for _name in _FLUENT.split():
    setattr(NumpyMethods, _name, _method(_name, _name))
for _name, _ufunc in _UNARY.items():
    setattr(NumpyMethods, f"__{_name}__", _method(f"__{_name}__", _ufunc))
for _name, _ufunc in (SIGNS | _COMPARISONS).items():
    setattr(NumpyMethods, f"__{_name}__", _sign(_ufunc))
for _name, _ufunc in SIGNS.items():
    setattr(NumpyMethods, f"__r{_name}__", _sign(_ufunc, reverse=True))
