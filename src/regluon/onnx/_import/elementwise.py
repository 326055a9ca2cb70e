"""Arithmetic, comparisons, activations and casts."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from ...symbol import Symbol
from .files import dtype_of, library
from .sizes import Inexact, Open, op, quotient
from .table import Node, converts, folds
from .values import Known, Value, stored

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_NAMESAKES = "Abs Ceil Cos Cosh Erf Exp Floor Log Reciprocal Relu Sigmoid Sign Sin Sinh Softsign Sqrt Tan Tanh"
_UNARY = {
    **{name: name.lower() for name in _NAMESAKES.split()},
    **{name: f"arc{name[1:]}" for name in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh")},
    "Neg": "negative",
    "Not": "logical_not",
}
# The operator for two arrays, and those for a number on the right and on the left.
_BINARY = {
    "Add": ("broadcast_add", "_plus_scalar", "_plus_scalar"),
    "Sub": ("broadcast_sub", "_minus_scalar", "_rminus_scalar"),
    "Mul": ("broadcast_mul", "_mul_scalar", "_mul_scalar"),
    "Div": ("broadcast_div", "_div_scalar", "_rdiv_scalar"),
    "Pow": ("broadcast_power", "_power_scalar", "_rpower_scalar"),
    "Max": ("broadcast_maximum", "_maximum_scalar", "_maximum_scalar"),
    "Min": ("broadcast_minimum", "_minimum_scalar", "_minimum_scalar"),
}
_TESTS = {
    "Equal": "broadcast_equal",
    "Greater": "broadcast_greater",
    "GreaterOrEqual": "broadcast_greater_equal",
    "Less": "broadcast_lesser",
    "LessOrEqual": "broadcast_lesser_equal",
    "And": "broadcast_logical_and",
    "Or": "broadcast_logical_or",
    "Xor": "broadcast_logical_xor",
}


def add(a: Symbol, b: Symbol) -> Symbol:
    return op("broadcast_add", a, b)


def sub(a: Symbol, b: Symbol) -> Symbol:
    return op("broadcast_sub", a, b)


def mul(a: Symbol, b: Symbol) -> Symbol:
    return op("broadcast_mul", a, b)


def div(a: Symbol, b: Symbol) -> Symbol:
    return op("broadcast_div", a, b)


def scaled(x: Symbol, factor: float) -> Symbol:
    return x if factor == 1 else op("_mul_scalar", x, scalar=factor)


@converts(" ".join(_UNARY))
def unary(n: Node, x: Value) -> Symbol:
    return op(_UNARY[n.kind], x.sym)


def _aligned(n: Node, a: Value, b: Value) -> Value:
    """Before opset 7, the right operand's axes could be matched with the left's from `axis` on."""
    if not n.get("broadcast") or "axis" not in n.attrs or b.scalar is not None:
        return b
    ones = (1,) * (a.rank - a.axis(n.attrs["axis"]) - b.rank)
    return Value(op("reshape", b.sym, shape=(-2, *ones)), b.dtype, b.shape + ones) if ones else b


def _combined(kind: str, a: Value, b: Value) -> Symbol:
    both, right, left = _BINARY[kind]
    for array, other, name in ((a, b, right), (b, a, left)):
        keeps_rank = other.declared == () or len(other.declared or ()) <= len(array.declared or ())
        if other.scalar is not None and math.isfinite(other.scalar) and keeps_rank and a.dtype.kind == "f":
            return op(name, array.cast(a.stored), scalar=other.scalar)
    return op(both, a.sym, b.cast(a.stored))


@converts("Add Sub Mul Div Pow")
def arithmetic(n: Node, a: Value, b: Value) -> Symbol | Value:
    if n.kind == "Pow" and a.dtype.kind != "f":
        return op("cast", op("broadcast_power", a.cast("float64"), b.cast("float64")), dtype=a.stored)
    result = _combined(n.kind, a, _aligned(n, a, b))
    return Value(result, a.dtype, a.declared) if n.get("broadcast") else result


@folds("Add Sub Mul Div")
def fold_arithmetic(n: Node, a: Known, b: Known) -> ArrayLike:
    if a.constant and b.constant:
        raise Inexact  # the operators themselves compute it

    def one(x: Any, y: Any) -> Any:
        if not isinstance(x, Open) and not isinstance(y, Open):
            if n.kind == "Div":
                return x / y if a.dtype.kind == "f" else int(x / y)
        elif n.kind == "Div":
            if isinstance(x, Open) and a.dtype.kind != "f":
                return x // y
            whole = all(isinstance(size, Open) or float(size).is_integer() for size in (x, y))
            exact = quotient(*(size if isinstance(size, Open) else int(size) for size in (x, y))) if whole else None
            if exact is None:
                raise Inexact
            return exact
        elif n.kind == "Sub" and not isinstance(x, Open):
            raise Inexact
        return getattr(operator, n.kind.lower())(x, y)

    return np.frompyfunc(one, 2, 1)(a.known.astype(object), b.known.astype(object))


@converts("Max Min Sum Mean")
def several(n: Node, first: Value, *others: Value) -> Symbol | Value:
    if not others:
        return first
    kind = n.kind if n.kind in _BINARY else "Add"
    result = _combined(kind, first, others[0])
    for other in others[1:]:
        result = op(_BINARY[kind][0], result, other.sym)
    return result / (1 + len(others)) if n.kind == "Mean" else result


@converts("Mod")
def mod(n: Node, a: Value, b: Value) -> Symbol:
    if n.get("fmod") and a.dtype.kind != "u":
        result = mul(op("sign", a.sym), op("broadcast_mod", op("abs", a.sym), op("abs", b.sym)))
    else:
        result = op("broadcast_mod", a.sym, b.sym)
    if a.dtype.kind != "f" or b.scalar:
        return result
    return div(result, b.sym != 0)  # NaN for a divisor of 0, where MXNet gives 0


def _truth(x: Symbol, like: Value) -> Symbol:
    return x if like.stored == "float32" else op("cast", x, dtype="float32")


@converts(" ".join(_TESTS))
def comparison(n: Node, a: Value, b: Value) -> Symbol | Value:
    result = _truth(op(_TESTS[n.kind], a.sym, _aligned(n, a, b).sym), a)
    return Value(result, bool, a.declared) if n.get("broadcast") else result


@folds("Equal")
def fold_equal(n: Node, a: Known, b: Known) -> ArrayLike:
    """PyTorch looks for -1 among the sizes that it expands to."""

    def one(x: Any, y: Any) -> bool:
        numbers = [size for size in (x, y) if not isinstance(size, Open)]
        if x != y and len(numbers) < 2 and not (numbers and numbers[0] < 0):
            raise Inexact
        return bool(x == y)

    if a.constant and b.constant:
        raise Inexact
    return np.frompyfunc(one, 2, 1)(a.known.astype(object), b.known.astype(object))


@converts("IsNaN")
def is_nan(n: Node, x: Value) -> Symbol:
    return _truth(op("broadcast_not_equal", x.sym, x.sym), x)


@converts("IsInf")
def is_inf(n: Node, x: Value) -> Symbol:
    largest = float(np.finfo(x.dtype).max)
    above, below = scaled(x.sym > largest, n.get("detect_positive", 1)), x.sym < -largest
    return _truth(above + scaled(below, n.get("detect_negative", 1)), x)


@converts("Where")
def where(n: Node, condition: Value, a: Value, b: Value) -> Symbol:
    operands = [condition.cast(a.stored), a.sym, b.sym]
    if not condition.shape == a.shape == b.shape:
        zeros = functools.reduce(add, (op("zeros_like", x) for x in operands))
        operands = [add(x, zeros) for x in operands]
    return op("where", *operands)


@folds("Where")
def fold_where(n: Node, condition: Known, a: Known, b: Known) -> ArrayLike:
    if not condition.constant:
        raise Inexact
    return np.where(condition.known, a.known, b.known)


@converts("Clip")
def clip(n: Node, x: Value, low: Value | None = None, high: Value | None = None) -> Symbol | Value:
    bounds: list[Any] = [
        n.get(name) if given is None else given.scalar for name, given in (("min", low), ("max", high))
    ]
    if None not in bounds and x.dtype.kind == "f" and -3e38 < bounds[0] <= bounds[1] < 3e38:
        return op("clip", x.sym, a_min=bounds[0], a_max=bounds[1])
    for kind, given, bound in (("Max", low, bounds[0]), ("Min", high, bounds[1])):
        if given is not None or bound is not None:
            x = Value(_combined(kind, x, given or n.constant(bound, x.dtype)), x.dtype, x.declared)
    return x


def rounded(x: Symbol) -> Symbol:
    """Halves go to the even neighbour, which none of MXNet's operators does."""
    low = op("floor", x)
    odd = low - op("floor", low * 0.5) * 2
    return low + (x - low > 0.5) + (x - low == 0.5) * odd


@converts("Round")
def round_(n: Node, x: Value) -> Symbol:
    return op("where", op("abs", x.sym) > float(np.finfo(x.dtype).max), x.sym, rounded(x.sym))


def _target(n: Node, like: Value | None) -> np.dtype:
    if like is not None:
        return like.dtype
    to = n.attrs["to"]
    return dtype_of(library().TensorProto.DataType.Value(to.upper()) if isinstance(to, str) else to)


@converts("Cast CastLike")
def cast(n: Node, x: Value, like: Value | None = None) -> Value:
    dtype = _target(n, like)
    if dtype == x.dtype:
        return x
    if isinstance(x, Known) and x.constant and not x.learned:
        return n.constant(x.known, dtype)
    return Value(_truth(x.sym != 0, x) if dtype.kind == "b" else x.cast(stored(dtype)), dtype, x.declared)


@folds("Cast Floor Ceil")
def fold_cast(n: Node, x: Known) -> ArrayLike:
    whole = (
        all(isinstance(size, Open) or float(size).is_integer() for size in x.known.flat) if not x.constant else False
    )
    if not whole or (n.kind == "Cast" and _target(n, None).kind == "b"):
        raise Inexact
    return np.frompyfunc(lambda size: size if isinstance(size, Open) else int(size), 1, 1)(x.known)


@converts("Identity")
def identity(n: Node, x: Value) -> Symbol | Value:
    if isinstance(x, Known):  # PyTorch writes equal weights once, and the others as copies
        return Known(x.known, x.dtype, n.weights, n.outputs[0], x.learned)
    return op("identity", x.sym)


@converts("LeakyRelu")
def leaky_relu(n: Node, x: Value) -> Symbol:
    return op("LeakyReLU", x.sym, act_type="leaky", slope=n.get("alpha", 0.01))


@converts("Elu")
def elu(n: Node, x: Value) -> Symbol:
    return op("LeakyReLU", x.sym, act_type="elu", slope=n.get("alpha", 1.0))


@converts("Selu")
def selu(n: Node, x: Value) -> Symbol:
    return op("LeakyReLU", x.sym, act_type="elu", slope=n.get("alpha", 1.67326319)) * n.get("gamma", 1.05070102)


@converts("Celu")
def celu(n: Node, x: Value) -> Symbol:
    alpha = n.get("alpha", 1.0)
    return op("relu", x.sym) - op("relu", op("expm1", op("_minimum_scalar", x.sym, scalar=0) / alpha) * -alpha)


@converts("PRelu")
def prelu(n: Node, x: Value, slope: Value) -> Symbol:
    channels = (x.shape[1], *[1] * (x.rank - 2)) if x.rank > 1 else None
    # Before opset 7 a vector held a slope for each channel. MXNet's exporter went on writing that.
    legacy = x.rank > 2 and slope.shape == x.shape[1:2]
    if legacy and (n.opset < 7 or slope.shape not in (x.shape[-1:], (1,))):
        n.habits.add("channel slopes")
    legacy = legacy and "channel slopes" in n.habits
    if x.dtype.kind == "f" and channels and (legacy or slope.shape in (channels, (1, *channels))):
        gamma = slope.sym if slope.rank == 1 else op("reshape", slope.sym, shape=(-1,))
        return op("LeakyReLU", x.sym, gamma, act_type="prelu")
    return op("relu", x.sym) + mul(op("_minimum_scalar", x.sym, scalar=0), slope.sym)


@converts("ThresholdedRelu")
def thresholded_relu(n: Node, x: Value) -> Symbol:
    return op("where", x.sym > n.get("alpha", 1.0), x.sym, op("zeros_like", x.sym))


@converts("HardSigmoid")
def hard_sigmoid(n: Node, x: Value) -> Symbol:
    return op("hard_sigmoid", x.sym, alpha=n.get("alpha", 0.2), beta=n.get("beta", 0.5))


@converts("HardSwish")
def hard_swish(n: Node, x: Value) -> Symbol:
    return x.sym * op("hard_sigmoid", x.sym, alpha=1 / 6, beta=0.5)


@converts("Softplus")
def softplus(n: Node, x: Value) -> Symbol:
    return op("Activation", x.sym, act_type="softrelu")


@converts("Mish")
def mish(n: Node, x: Value) -> Symbol:
    return x.sym * op("tanh", softplus(n, x))


@converts("Swish")
def swish(n: Node, x: Value) -> Symbol:
    return x.sym * op("sigmoid", scaled(x.sym, n.get("alpha", 1.0)))


@converts("Gelu")
def gelu(n: Node, x: Value) -> Symbol:
    if n.get("approximate") == "tanh":
        return x.sym * 0.5 * (1 + op("tanh", (x.sym + x.sym**3 * 0.044715) * math.sqrt(2 / math.pi)))
    return x.sym * 0.5 * (1 + op("erf", x.sym * math.sqrt(0.5)))
