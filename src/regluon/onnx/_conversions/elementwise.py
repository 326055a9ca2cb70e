"""Elementwise operators."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import torch

from ..._ops.arithmetic import SCALAR_FORMS
from ..._ops.registry import Attrs
from .._arrays import aligned, equal, floating, hypot, maximum, minimum, real, trunc, truth, widened
from .._library import BOOL, DOUBLE, INT64
from .._table import converts
from .._terms import Term, binary, cast, op, where

Unary = Callable[[Term], Term]


def _round_half_away(x: Term) -> Term:
    return trunc(x + op("Sign", x) * (0.5 - torch.finfo(x.dtype).eps / 4))


def _round_half_down(x: Term) -> Term:
    below = op("Floor", x)
    return below + cast(x - below > 0.5, x.dtype)


def _cbrt(x: Term) -> Term:
    return op("Sign", x) * binary("Pow", op("Abs", x), 1 / 3)


def _plain(kind: str) -> Unary:
    return lambda x: op(kind, x)


def _rounding(function: Unary) -> Unary:
    return lambda x: function(widened(x)) if x.dtype.is_floating_point else x


_EXACT: dict[str, Unary] = {
    "abs": _plain("Abs"),
    "sign _contrib_sign_ste": _plain("Sign"),
    "negative": _plain("Neg"),
    "square": lambda x: x * x,
    "relu": lambda x: op("Relu", x) if x.dtype.is_floating_point else maximum(x, 0),
    "ceil": _rounding(_plain("Ceil")),
    "floor": _rounding(_plain("Floor")),
    "trunc fix": _rounding(trunc),
    "round _contrib_round_ste": _rounding(_round_half_away),
    "rint": _rounding(_round_half_down),
    "logical_not": lambda x: ~truth(x),
}
_FLOATING: dict[str, Unary] = {
    **{name: _plain(name.capitalize()) for name in ("reciprocal", "sqrt", "exp", "log", "erf", "sigmoid", "softsign")},
    **{name: _plain(name.capitalize()) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": _plain(f"A{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "rsqrt": lambda x: op("Reciprocal", op("Sqrt", x)),
    "cbrt": _cbrt,
    "rcbrt": lambda x: op("Reciprocal", _cbrt(x)),
    "expm1": lambda x: op("Exp", cast(x, DOUBLE)) - 1,
    "log1p": lambda x: op("Log", cast(x, DOUBLE) + 1),
    "log2": lambda x: op("Log", cast(x, DOUBLE)) / math.log(2),  # in float32, a power of two may fall just short
    "log10": lambda x: op("Log", cast(x, DOUBLE)) / math.log(10),
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
}
for _names, _function in _EXACT.items():
    converts(_names)(lambda a, x, function=_function: function(x))
for _names, _function in _FLOATING.items():
    converts(_names)(lambda a, x, function=_function: function(floating(x)))


def _modulo(left: Term, right: Term) -> Term:
    return where(truth(right), left % where(truth(right), right, 1), 0)


BINARY: dict[str, Callable[[Term, Term], Term]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "mod": _modulo,
    "power": lambda x, y: op("Pow", floating(x), floating(y)),
    "maximum": maximum,
    "minimum": minimum,
    "hypot": hypot,
    "equal": equal,
    "not_equal": lambda x, y: ~equal(x, y),
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "lesser": operator.lt,
    "lesser_equal": operator.le,
    "logical_and": lambda x, y: truth(x) & truth(y),
    "logical_or": lambda x, y: truth(x) | truth(y),
    "logical_xor": lambda x, y: op("Xor", truth(x), truth(y)),
}


def _with_scalar(name: str, function: Callable[[Term, Term], Term], on_left: bool) -> None:
    @converts(name, live="scalar")
    def conversion(a: Attrs, x: Term) -> Term:
        x = cast(x, INT64) if x.dtype is BOOL and a.results[0].dtype is not BOOL else x
        scalar = cast(a.scalar, x.dtype)
        return function(scalar, x) if on_left else function(x, scalar)


for _name, _kernel in BINARY.items():
    converts(f"broadcast_{_name} _{_name}")(lambda a, x, y, function=_kernel: function(x, y))
for _name, (_form, _on_left) in SCALAR_FORMS.items():
    _with_scalar(_name, BINARY[_form.removeprefix("broadcast_")], _on_left)
converts("_scatter_elemwise_div")(lambda a, x, y: x / y)
_with_scalar("_scatter_plus_scalar", operator.add, False)
_with_scalar("_scatter_minus_scalar", operator.sub, False)


@converts(
    "_copy _copyto BlockGrad detach Cast amp_cast cast_storage _contrib_gradientmultiplier MakeLoss make_loss "
    "_identity_with_attr_like_rhs LinearRegressionOutput MAERegressionOutput SVMOutput IdentityAttachKLSparseReg"
)
def unchanged(a: Attrs, x: Term, *others: Term) -> Term:
    return x


@converts("amp_multicast")
def multicast(a: Attrs, *inputs: Term) -> list[Term]:
    return list(inputs)


@converts("add_n")
def add_n(a: Attrs, *inputs: Term) -> Term:
    return sum(inputs[1:], inputs[0])


@converts("clip", live="a_min a_max")
def clip(a: Attrs, x: Term) -> Term:
    low, high = a.a_min, a.a_max
    if x.dtype.is_floating_point:
        return op("Clip", x, cast(low, x.dtype), cast(high, x.dtype))
    limits = torch.iinfo(x.dtype)
    low, high = (cast(minimum(maximum(bound, limits.min), limits.max), x.dtype) for bound in (low, high))
    return minimum(maximum(x, low), high)


@converts("hard_sigmoid")
def hard_sigmoid(a: Attrs, x: Term) -> Term:
    return op("HardSigmoid", x, alpha=a.alpha, beta=a.beta)


@converts("smooth_l1")
def smooth_l1(a: Attrs, x: Term) -> Term:
    size, sharpness = op("Abs", floating(widened(x))), a.scalar**2
    reach = 1 / sharpness if sharpness else math.inf
    return where(size < reach, size * size * (sharpness / 2), size - reach / 2)


@converts("_contrib_quadratic")
def quadratic(a: Attrs, x: Term) -> Term:
    x = floating(x)
    return (x * a.a + a.b) * x + a.c


@converts("_contrib_div_sqrt_dim")
def div_sqrt_dim(a: Attrs, x: Term) -> Term:
    size = real(x.shape[-1])
    return x / cast(op("Sqrt", size) if isinstance(size, Term) else math.sqrt(size), x.dtype)


@converts("where")
def choose(a: Attrs, condition: Term, x: Term, y: Term) -> Term:
    return where(aligned(truth(condition), 0, x.ndim), x, y)


@converts("Activation")
def activation(a: Attrs, x: Term) -> Term:
    return op("Softplus" if a.act_type == "softrelu" else a.act_type.capitalize(), x)


@converts("LogisticRegressionOutput")
def logistic_head(a: Attrs, x: Term, label: Term) -> Term:
    return op("Sigmoid", x)
