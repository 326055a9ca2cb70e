"""Elementwise operators. Their results have the storage types that they had in MXNet."""

from __future__ import annotations

import torch

from ..._core import stored as layouts
from ..._core.stored import Stored
from ._forms import Call, Outcome, form, on_stored_values

form(
    "abs arcsin arcsinh arctan arctanh cbrt ceil degrees expm1 fix floor log1p negative radians relu rint round sign "
    "sin sinh sqrt square tan tanh trunc _copy BlockGrad make_loss _contrib_round_ste _contrib_sign_ste "
    "_mul_scalar _div_scalar _scatter_plus_scalar _scatter_minus_scalar"
)(on_stored_values)


@form(
    "clip _plus_scalar _minus_scalar _contrib_quadratic _equal_scalar _not_equal_scalar _greater_scalar "
    "_greater_equal_scalar _lesser_scalar _lesser_equal_scalar"
)
def if_zero_stays(call: Call) -> Stored | None:
    return None if call.on(call.inputs[0]._stored.values.new_zeros(1)).any() else on_stored_values(call)


@form("zeros_like")
def _zeros_like(call: Call) -> Stored:
    like = call.inputs[0]._outline()
    return layouts.nothing(call.stypes[0], tuple(like.shape), like.dtype, like.device)


def _expect_one_shape(call: Call) -> None:
    if len({x.shape for x in call.inputs}) > 1:
        raise call.refusal("the inputs must have the same shape.")


def _on_either(call: Call) -> Stored:
    """Wherever any input stores something. A CSR result drops the zeros that come of it."""
    _expect_one_shape(call)
    parts: list[Stored] = [x._stored for x in call.inputs]
    keys = torch.cat([part.keys() for part in parts]).unique()
    values = call.on(*(part.at(keys) for part in parts))
    if call.stypes[0] == "csr":
        keys, values = keys[values != 0], values[values != 0]
    return layouts.from_keys(call.stypes[0], parts[0].shape, keys, values)


def _on_sparse_one(call: Call) -> Stored:
    """Where the one sparse input stores something."""
    _expect_one_shape(call)
    stored: Stored = next(x._stored for x in call.inputs if x.stype != "default")
    keys = stored.keys()
    operands = [
        layouts.by_key(stored.stype, x._data)[keys] if x.stype == "default" else stored.values for x in call.inputs
    ]
    return stored.holding(call.on(*operands))


@form("elemwise_add elemwise_sub add_n")
def _sum(call: Call) -> Outcome:
    stypes = set(call.stypes)
    if stypes == {"row_sparse"} or (stypes == {"csr"} and call.op.name != "add_n"):
        return _on_either(call)
    return _beside_dense(call)


@form("broadcast_add broadcast_sub where LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput")
def _beside_dense(call: Call) -> Outcome:
    """The result is dense and as large as the copy, so the conversion is nothing to warn of."""
    return call.densely() if "default" in call.stypes else None


@form("elemwise_mul")
def _product(call: Call) -> Stored | None:
    if "default" in call.stypes:
        return _on_sparse_one(call)
    return _on_either(call) if call.stypes[0] == call.stypes[1] else None


@form("_scatter_elemwise_div")
def _stored_quotient(call: Call) -> Stored | None:
    if call.stypes[0] != "row_sparse":
        return None
    _expect_one_shape(call)
    stored, other = call.inputs[0]._stored, call.inputs[1]
    divisors = other._stored.at(stored.indices) if other.stype == "row_sparse" else other._data[stored.indices]
    return stored.holding(call.on(stored.values, divisors))


@form("broadcast_mul broadcast_div")
def _scaled(call: Call) -> Stored | None:
    """A CSR matrix by a dense number, row, column or matrix."""
    if call.stypes != ("csr", "default"):
        return None
    stored, factors = call.inputs[0]._stored, call.inputs[1]._data
    if factors.ndim > 2 or any(n not in (1, m) for n, m in zip(factors.shape[::-1], stored.shape[::-1], strict=False)):
        return None
    return stored.holding(call.on(stored.values, factors.expand(stored.shape)[stored.rows(), stored.indices]))
