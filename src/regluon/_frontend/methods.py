"""The methods and arithmetic that NDArray and Symbol share, so that the two cannot drift apart."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from .._core.errors import UsageError
from .._ops.registry import OPERATORS, Operator
from .argument_types import ArrayLike, Integers

if TYPE_CHECKING:  # the signatures of the methods in FLUENT
    from ._fluent import Fluent
else:
    Fluent = object

# Methods that are the function of the same name, with `self` as its first argument.
FLUENT = """
    abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort broadcast_axes cbrt ceil
    clip cos cosh degrees depth_to_space diag exp expand_dims expm1 fix flatten flip floor log log10 log1p log2
    log_softmax logsumexp max mean min nanprod nansum norm one_hot ones_like pad pick prod radians rcbrt reciprocal
    relu repeat reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array slice slice_axis slice_like
    softmax softmin sort space_to_depth split split_v2 sqrt square squeeze sum swapaxes take tan tanh tile topk
    trunc zeros_like broadcast_like broadcast_to
""".split()  # noqa: SIM905


class Arithmetic(NamedTuple):
    """The operators behind one sign, such as `-`."""

    broadcast: Operator
    same_shape: Operator
    scalar: Operator  # array - number
    reverse: Operator  # number - array


def _forms(*names: str) -> Arithmetic:
    return Arithmetic(*(OPERATORS[name] for name in names))


def _symmetric(name: str, mirror: str = "") -> Arithmetic:
    return _forms(f"broadcast_{name}", f"_{name}", f"_{name}_scalar", f"_{mirror or name}_scalar")


ARITHMETIC = {
    "add": _forms("broadcast_add", "elemwise_add", "_plus_scalar", "_plus_scalar"),
    "sub": _forms("broadcast_sub", "elemwise_sub", "_minus_scalar", "_rminus_scalar"),
    "mul": _symmetric("mul"),
    "truediv": _symmetric("div", "rdiv"),
    "mod": _symmetric("mod", "rmod"),
    "pow": _symmetric("power", "rpower"),
    "eq": _symmetric("equal"),
    "ne": _symmetric("not_equal"),
    "gt": _symmetric("greater", "lesser"),
    "ge": _symmetric("greater_equal", "lesser_equal"),
    "lt": _symmetric("lesser", "greater"),
    "le": _symmetric("lesser_equal", "greater_equal"),
    **{name: _symmetric(name) for name in ("maximum", "minimum", "hypot", "logical_and", "logical_or", "logical_xor")},
}


class Methods(Fluent):
    """A subclass defines `_arithmetic`, and `populate` gives it the module whose functions its methods call."""

    __slots__ = ()
    __array_priority__ = 1000.0  # makes `numpy_scalar * array` come to __rmul__
    _namespace: ClassVar[ModuleType]
    _TRAILING: ClassVar[tuple[str, ...]]  # the arguments that follow every operator's attributes

    def as_nd_ndarray(self) -> Self:
        """Itself, as it is of the classic kind."""
        return self

    def _arithmetic(self, forms: Arithmetic, other: Any, reverse: bool = False) -> Any:
        raise NotImplementedError

    def __neg__(self) -> Self:
        return self._arithmetic(ARITHMETIC["mul"], -1.0)

    def __abs__(self) -> Self:
        return self._namespace.abs(self)

    def __hash__(self) -> int:
        return id(self) // 16

    def transpose(self, *axes: Integers | None, **kwargs: object) -> Self:
        """Permute the axes, given as a tuple or one by one; by default, reverse them."""
        if axes:
            kwargs["axes"] = axes[0] if len(axes) == 1 else axes
        return self._namespace.transpose(self, **kwargs)

    if TYPE_CHECKING:  # the rest is generated below

        def __getattr__(self, name: str) -> Any: ...
        def __add__(self, other: Methods | ArrayLike) -> Self: ...
        def __radd__(self, other: Methods | ArrayLike) -> Self: ...
        def __sub__(self, other: Methods | ArrayLike) -> Self: ...
        def __rsub__(self, other: Methods | ArrayLike) -> Self: ...
        def __mul__(self, other: Methods | ArrayLike) -> Self: ...
        def __rmul__(self, other: Methods | ArrayLike) -> Self: ...
        def __truediv__(self, other: Methods | ArrayLike) -> Self: ...
        def __rtruediv__(self, other: Methods | ArrayLike) -> Self: ...
        def __mod__(self, other: Methods | ArrayLike) -> Self: ...
        def __rmod__(self, other: Methods | ArrayLike) -> Self: ...
        def __pow__(self, other: Methods | ArrayLike) -> Self: ...
        def __rpow__(self, other: Methods | ArrayLike) -> Self: ...
        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...
        def __gt__(self, other: Methods | ArrayLike) -> Self: ...
        def __ge__(self, other: Methods | ArrayLike) -> Self: ...
        def __lt__(self, other: Methods | ArrayLike) -> Self: ...
        def __le__(self, other: Methods | ArrayLike) -> Self: ...


def namespace_of(operand: Methods) -> ModuleType:
    """`nd` for an array and `sym` for a symbol: what a block gets as `F`."""
    return operand._namespace


def shape_argument(sizes: tuple[Any, ...], keyword: Any) -> Any:
    """The shape in `reshape(2, 3)`, `reshape((2, 3))` or `reshape(shape=(2, 3))`."""
    if bool(sizes) == (keyword is not None):
        raise UsageError("reshape takes one shape, as in reshape(2, 3), reshape((2, 3)) or reshape(shape=(2, 3)).")
    return keyword if not sizes else sizes[0] if len(sizes) == 1 else sizes


def _fluent(name: str) -> Callable[..., Any]:
    def method(self: Methods, *args: object, **kwargs: object) -> Any:
        return getattr(self._namespace, name)(self, *args, **kwargs)

    method.__name__, method.__qualname__ = name, f"Methods.{name}"
    method.__doc__ = OPERATORS[name].fn.__doc__ if name in OPERATORS else f"See the function {name}."
    return method


def _sign(forms: Arithmetic, reverse: bool) -> Callable[[Methods, Any], Any]:
    return lambda self, other: self._arithmetic(forms, other, reverse)


for _name in FLUENT:
    setattr(Methods, _name, _fluent(_name))
for _name in ("add", "sub", "mul", "truediv", "mod", "pow"):
    setattr(Methods, f"__r{_name}__", _sign(ARITHMETIC[_name], True))
for _name in ("add", "sub", "mul", "truediv", "mod", "pow", "eq", "ne", "gt", "ge", "lt", "le"):
    setattr(Methods, f"__{_name}__", _sign(ARITHMETIC[_name], False))
