"""Elementwise operators in the canonical form.

A gradient reads the operand or the result just as torch's does, since a program may write to one before `backward`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from ..._graph import Node
from ..._ops.arithmetic import SCALAR_FORMS
from ..._ops.registry import Attrs
from .table import Site, lowers
from .terms import Number, Term

Function = Callable[[Term], Term]
_SELU_SCALE, _SELU_SLOPE = 1.0507009873554805, 1.6732632423543772


def _with_slope(value: Function, slope: Callable[[Term, Term, Term], Term]) -> Function:
    """`slope` is given the result's gradient, the operand and the result."""

    def function(x: Term) -> Term:
        y = value(x.constant())
        return y.pulls((x, lambda g: slope(g, x, y)))

    return function


def _primitive(name: str, slope: Callable[[Term, Term, Term], Term]) -> Function:
    return _with_slope(lambda x: x.apply(name), slope)


def filled(like: Term, number: Number) -> Term:
    return like.apply("constant", k=number)


def _is_positive(x: Term) -> Term:
    return x.apply("greater", filled(x, 0))


def _density(x: Term) -> Term:
    return (x * x * -0.5).apply("exp") * (2 * math.pi) ** -0.5


def _leaky(x: Term, slope: Number) -> Term:
    return x.apply("leaky", k=slope).pulls((x, lambda g: g.apply("sloped", x, k=slope)))


def _elu(x: Term, slope: float) -> Term:
    def curve() -> Term:
        return x.apply("clip", k=-math.inf, m=0).apply("exp")

    y = _is_positive(x).apply("select", x, x.apply("decay_less_one") * slope)
    return y.pulls((x, lambda g: _is_positive(x).apply("select", g, g * curve() * slope)))


def _softplus(x: Term) -> Term:
    return x.apply("clip", k=0, m=math.inf) + (-x.apply("abs")).apply("exp").apply("log1p")


FUNCTIONS: dict[str, Function] = {
    "negative": operator.neg,
    "square": lambda x: x * x,
    "abs": _primitive("abs", lambda g, x, y: g * (_is_positive(x) - _is_positive(-x))),
    "sqrt": _primitive("sqrt", lambda g, x, y: g / (y * 2)),
    "exp": _primitive("exp", lambda g, x, y: g * y),
    "log": _primitive("log", lambda g, x, y: g / x),
    "log1p": _primitive("log1p", lambda g, x, y: g / (x + 1)),
    "tanh": _primitive("tanh", lambda g, x, y: g * (1 - y * y)),
    "sigmoid": _primitive("sigmoid", lambda g, x, y: g * (1 - y) * y),
    "reciprocal": _with_slope(lambda x: 1 / x, lambda g, x, y: -g * (y * y)),
    "rsqrt": _with_slope(lambda x: 1 / x.apply("sqrt"), lambda g, x, y: g * -0.5 * (y * y * y)),
    "relu": _with_slope(lambda x: x.apply("clip", k=0, m=math.inf), lambda g, x, y: g.apply("rectified", y)),
    "erf": _primitive("erf", lambda g, x, y: g * (-x * x).apply("exp") * (4 / math.pi) ** 0.5),
    "softsign": _with_slope(
        lambda x: x / (x.apply("abs") + 1), lambda g, x, y: g / (x.apply("abs") + 1) / (x.apply("abs") + 1)
    ),
}
_ACTIVATIONS = FUNCTIONS | {"softrelu": _with_slope(_softplus, lambda g, x, y: g * x.apply("sigmoid"))}
_gelu = _with_slope(
    lambda x: x * x.apply("normal_share"), lambda g, x, y: g * x.mul_add(_density(x), x.apply("normal_share"))
)


def _apply_function(function: Function, site: Site, x: Term) -> Term:
    return function(x)


for _name, _function in FUNCTIONS.items():
    lowers(_name)(functools.partial(_apply_function, _function))
for _name in ("negative", "square", "sqrt", "exp", "log", "tanh"):
    lowers(f"_npi_{_name}")(functools.partial(_apply_function, FUNCTIONS[_name]))


@lowers("Activation")
def activation(site: Site, x: Term) -> Term:
    return _ACTIVATIONS[site.attrs.act_type](x)


def _slopes_line_up(node: Node, attrs: Attrs) -> bool:
    return attrs.act_type != "prelu" or len(node.inputs[1].shape) == 1 < len(node.inputs[0].shape)


@lowers("LeakyReLU", when=_slopes_line_up)
def leaky_relu(site: Site, x: Term, gamma: Term | None = None) -> Term:
    given = site.attrs
    if given.act_type == "leaky":
        return _leaky(x, given.slope)
    if gamma is not None:
        slopes = gamma.reshaped(lambda shape, rank: (*shape, *[1] * (rank - 2)), x.rank)
        y = _is_positive(x).apply("select", x, x.apply("mul", slopes))
        return y.pulls(
            (x, lambda g: _is_positive(x).apply("select", g, g * slopes)),
            (slopes, lambda g: _is_positive(x).apply("select", filled(g, 0), g * x)),
        )
    if given.act_type == "gelu":
        return _gelu(x)
    if given.act_type == "rrelu":
        return _leaky(x, (given.lower_bound + given.upper_bound) / 2)
    return _elu(x, given.slope) if given.act_type == "elu" else _elu(x, _SELU_SLOPE) * _SELU_SCALE


@lowers("clip", free=["a_min", "a_max"])
def clip(site: Site, x: Term) -> Term:
    low, high = site.attrs.a_min, site.attrs.a_max
    return x.apply("clip", k=low, m=high).pulls((x, lambda g: g.apply("within", x, k=low, m=high)))


@lowers("hard_sigmoid")
def hard_sigmoid(site: Site, x: Term) -> Term:
    line = x * site.attrs.alpha + site.attrs.beta
    return line.apply("clip", k=0, m=1).pulls((line, lambda g: g.apply("rectified", line).apply("rectified", 1 - line)))


@lowers("_power_scalar", when=lambda node, attrs: attrs.scalar in (2, 3))
def power(site: Site, x: Term) -> Term:
    return x * x if site.attrs.scalar == 2 else x * x * x


def _choice(name: str, a: Term, b: Term) -> Term:
    """At a tie the whole gradient goes to the left operand."""
    high, low = (a, b) if name == "maximum" else (b, a)
    pairs = (a, lambda g: g * high.apply("at_least", low)), (b, lambda g: g * low.apply("greater", high))
    return a.apply(name, b).pulls(*pairs)


_ARITHMETIC: dict[str, Callable[[Any, Any], Term]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}
_BINARY: dict[str, Callable[[Term, Term], Term]] = _ARITHMETIC | {
    "maximum": functools.partial(_choice, "maximum"),
    "minimum": functools.partial(_choice, "minimum"),
    "equal": lambda a, b: a.apply("equal", b),
    "not_equal": lambda a, b: 1 - a.apply("equal", b),
    "greater": lambda a, b: a.apply("greater", b),
    "greater_equal": lambda a, b: a.apply("at_least", b),
    "lesser": lambda a, b: b.apply("greater", a),
    "lesser_equal": lambda a, b: b.apply("at_least", a),
}


def _of_arrays(name: str, site: Site, a: Term, b: Term) -> Term:
    return _BINARY[name](a, b)


def _with_number(name: str, on_left: bool, site: Site, x: Term) -> Term:
    number = site.attrs.scalar
    if name not in _ARITHMETIC:
        return _BINARY[name](x, filled(x, number))
    return _ARITHMETIC[name](number, x) if on_left else _ARITHMETIC[name](x, number)


for _name in _BINARY:
    _same_shape = f"elemwise_{_name}" if _name in _ARITHMETIC else f"_{_name}"
    lowers(f"broadcast_{_name}", _same_shape)(functools.partial(_of_arrays, _name))
for _name, (_form, _on_left) in SCALAR_FORMS.items():
    if (_form := _form.removeprefix("broadcast_")) in _BINARY:
        lowers(_name, free=["scalar"])(functools.partial(_with_number, _form, _on_left))
for _form, _name in zip(_ARITHMETIC, ("add", "subtract", "multiply", "true_divide"), strict=True):
    lowers(f"_npi_{_name}")(functools.partial(_of_arrays, _form))
    lowers(f"_npi_{_name}_scalar", free=["scalar"])(functools.partial(_with_number, _form, False))
    if _form in ("sub", "div"):
        lowers(f"_npi_r{_name}_scalar", free=["scalar"])(functools.partial(_with_number, _form, True))


@lowers("add_n", free=["num_args"], when=lambda node, attrs: len(node.inputs) > 1)
def add_all(site: Site, *terms: Term) -> Term:
    return sum(terms[1:], terms[0])


@lowers("where", when=lambda node, attrs: len(node.inputs[0].shape) == len(node.inputs[1].shape))
def where(site: Site, condition: Term, x: Term, y: Term) -> Term:
    fails = condition.apply("equal", filled(condition, 0))
    return fails.apply("select", y, x).pulls(
        (x, lambda g: fails.apply("select", filled(g, 0), g)), (y, lambda g: fails.apply("select", g, filled(g, 0)))
    )


@lowers("_contrib_div_sqrt_dim")
def divide_by_root(site: Site, x: Term) -> Term:
    quotient: Term = x / site.builder.derive(lambda shape: math.sqrt(shape[-1]), x.shape)
    return quotient


@lowers("_zeros", "zeros_like", "_ones", "ones_like", "_full", free=["shape", "value"], shapes_only=[0])
def fill(site: Site, like: Term | None = None) -> Term:
    value = site.attrs.value if site.node.op == "_full" else int("ones" in site.node.op)
    return site.builder.emit("fill", [], site.shape, numbers=[value])
