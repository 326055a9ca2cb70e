"""Says the nodes of MXNet 2.0's exports with the operators of 1.9.1, so that all else need not know of them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Protocol

from .._core.errors import UnsupportedError
from .._graph import Value
from .._ops.attributes import parse_bool, parse_int, parse_shape
from .._ops.registry import OPERATORS

FIRST_VERSION = 20000
Attrs = dict[str, str]

_OPERATORS = {
    "_npx_deformable_convolution": "_contrib_DeformableConvolution",
    "_npx_modulated_deformable_convolution": "_contrib_ModulatedDeformableConvolution",
    "_npi_advanced_indexing_multiple": "gather_nd",
    "_npi_repeats": "_np_repeat",
}
_ATTRIBUTES = {"is_ascend_s": "is_ascend", "decimal": "decimals", "constant_values": "constant_value"}
_KINDS_OF_NUMBER = ("int", "uint", "double")  # by value_type


def respelt(op: str, attrs: Attrs) -> tuple[str, Attrs]:
    """A node that 1.9.1 had under another name, or with other attributes."""
    if op == "Custom":  # its attributes are the user's
        return op, attrs
    op, attrs = _OPERATORS.get(op, op), {_ATTRIBUTES.get(key, key): text for key, text in attrs.items()}
    if op not in OPERATORS and (older := op.replace("_npi_", "_np_")) in OPERATORS:
        op = older
    if op in ("Concat", "_npi_concatenate") and "dim" in attrs and (op != "Concat" or attrs["dim"] == "None"):
        op, attrs["axis"] = "_npi_concatenate", attrs.pop("dim")
    elif op == "_npi_hsplit":
        attrs["axis"] = "1"
    elif op == "_np_repeat" and len(counts := parse_shape(attrs.get("repeats", "()"))) == 1:
        attrs["repeats"] = str(counts[0])
    elif op == "_contrib_AdaptiveAvgPooling2D":  # it had all of Pooling's attributes, and read one
        attrs = {key: text for key, text in attrs.items() if key == "output_size" or key.startswith("__")}
    elif op in ("_npi_full", "_npi_linspace") and "value_type" in attrs:
        attrs = _with_plain_numbers(attrs)
    known = OPERATORS[op].attrs if op in OPERATORS else attrs
    unset = [key for key, text in attrs.items() if text == "None" and (key not in known or key == "target_shape")]
    return op, {key: text for key, text in attrs.items() if key not in unset}


def _with_plain_numbers(attrs: Attrs) -> Attrs:
    """A number is there in three types, of which value_type says the one that counts."""
    kind, plain = _KINDS_OF_NUMBER[parse_int(attrs.pop("value_type")) % 3], {}
    for key, text in attrs.items():
        words = key.split("_")
        if kind in words:
            plain["_".join(word for word in words if word != kind)] = text
        elif set(words).isdisjoint(_KINDS_OF_NUMBER):
            plain[key] = text
    return plain


class Add(Protocol):
    """Adds a node to the graph."""

    def __call__(self, op: str, /, *inputs: Value, **attrs: object) -> Value: ...


def _log_sigmoid(add: Add, attrs: Attrs, x: Value) -> Value:
    return add("negative", add("Activation", add("negative", x), act_type="softrelu"))


def _mish(add: Add, attrs: Attrs, x: Value) -> Value:
    return add("elemwise_mul", x, add("tanh", add("Activation", x, act_type="softrelu")))


def _masked(kind: str, filling: str) -> Callable[..., Value]:
    def softmax(add: Add, attrs: Attrs, x: Value, mask: Value) -> Value:
        lowest = add("_npi_where_rscalar", mask, x, scalar="-inf")
        any_kept = add("_np_any", mask, axis=attrs.get("axis", -1), keepdims=True)
        scores = add("_npi_where_rscalar", any_kept, lowest, scalar=0)  # a row of -inf would have NaN as its gradient
        shares = add(kind, scores, axis=attrs.get("axis", -1), temperature=attrs.get("temperature"))
        return add("_npi_where_rscalar", mask, shares, scalar=filling)

    return softmax


def _group_norm(add: Add, attrs: Attrs, x: Value, gamma: Value, beta: Value) -> Value:
    """It has a gamma and a beta for each channel, where 1.9.1's has them for each group."""
    if parse_bool(attrs.get("output_mean_var", False)):
        raise UnsupportedError("GroupNorm of MXNet 2.0 is not supported with output_mean_var.")
    groups = attrs.get("num_groups", "1")
    zeros = add("zeros_like", add("slice_axis", gamma, axis=0, begin=0, end=groups))
    rows, ones = add("Reshape", x, shape=(0, 0, -1)), add("ones_like", zeros)
    plain = add("GroupNorm", rows, ones, zeros, num_groups=groups, eps=attrs.get("eps", 1e-5))
    scaled = add("broadcast_mul", plain, add("Reshape", gamma, shape=(1, -1, 1)))
    return add("reshape_like", add("broadcast_add", scaled, add("Reshape", beta, shape=(1, -1, 1))), x)


def _triu(add: Add, attrs: Attrs, x: Value) -> Value:
    below = add("_npi_tril", add("ones_like", x), k=parse_int(attrs.get("k", "0")) - 1)
    return add("_npi_where", below, add("zeros_like", x), x)


def _tri(add: Add, attrs: Attrs) -> Value:
    rows = parse_int(attrs.get("N"))
    columns = rows if attrs.get("M", "None") == "None" else parse_int(attrs["M"])
    return add("_npi_tril", add("_npi_ones", shape=(rows, columns), dtype=attrs.get("dtype")), k=attrs.get("k", 0))


def _rollaxis(add: Add, attrs: Attrs, x: Value) -> Value:
    axis, start = parse_int(attrs.get("axis")), parse_int(attrs.get("start", "0"))
    if start and (axis < 0) != (start < 0):
        raise UnsupportedError("rollaxis of MXNet 2.0 is not supported with an axis and a start of different signs.")
    return add("_np_moveaxis", x, source=axis, destination=start - 1 if start and axis < start else start)


def _logical(op: str) -> Callable[..., Value]:
    def combine(add: Add, attrs: Attrs, x: Value, y: Value) -> Value:
        return add(op, add("Cast", x, dtype="bool"), add("Cast", y, dtype="bool"))

    return combine


# Each takes the node's inputs after `add` and its attributes.
_SPELT_OUT: dict[str, Callable[..., Value]] = {
    "log_sigmoid": _log_sigmoid,
    "mish": _mish,
    "masked_softmax": _masked("softmax", "0"),
    "masked_log_softmax": _masked("log_softmax", "-inf"),
    "GroupNorm": _group_norm,
    "_npi_triu": _triu,
    "_npi_tri": _tri,
    "_npi_rollaxis": _rollaxis,
    **{f"_npi_logical_{kind}": _logical(f"_npi_bitwise_{kind}") for kind in ("and", "or", "xor")},
}
_LEFT_OUT = re.compile(
    r"(_npi_|_npx_|_contrib_|_image_|_random_|_sample_)?r?(advanced_indexing|bitwise_(left|right)_shift|cross|digamma"
    r"|dynamic_reshape|fill_diagonal|fmax|fmin|fmod|gcd|index_add|index_update|interp|kron|laplace|logaddexp|lstsq"
    r"|logical_(and|or|xor)|matrix_rank\w*|qr|sldwin_atten_\w+|tril_indices|unravel_index|binomial|categorical"
    r"|random_(resized_)?crop)(_scalar)?"
)


def spelling_of(op: str, attrs: Attrs) -> Callable[..., Value] | None:
    """What makes several of 1.9.1's nodes in place of one that it lacked."""
    if op == "Activation" and attrs.get("act_type") in ("mish", "log_sigmoid"):
        return _SPELT_OUT[attrs["act_type"]]
    return _SPELT_OUT.get(op)


def is_left_out(op: str) -> bool:
    """Whether it is one of the operators that only 2.0 had."""
    return bool(_LEFT_OUT.fullmatch(op))
