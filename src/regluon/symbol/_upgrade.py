"""Says a node from an old file the way that today's files do."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from .._formats.symbol_json import Entry
from .._graph import VARIABLE, Node, Value
from .._ops.attributes import parse_bool, parser_for
from .._ops.numpy.extension import classic_name
from .._ops.registry import OPERATORS, left_out
from . import _mxnet2

STATE_NOTE = "__regluon_state__"  # marks an auxiliary state that no operator reads as one
# Vendors' builds added attributes that only choose or tune a kernel.
_HINTS = ("cudnn_", "cublas_", "miopen_", "mkldnn_", "dnnl_", "onednn_", "workspace")

_REVERSED = {"minus": "_rminus_scalar", "div": "_rdiv_scalar", "power": "_rpower_scalar"}
# With NumPy's shapes, these classic operators could give results without axes, or empty ones.
_NUMPY_TWINS = {"take": "_npi_take", "tile": "_npi_tile", "_full": "_npi_full"}
_NUMPY_TWINS |= {"_random_randint": "_npi_random_randint", "_linalg_det": "_npi_det", "_linalg_slogdet": "_npi_slogdet"}
# MXNet wrote these functions of mx.np as Custom nodes.
_FALLBACKS = {f"{name}_fallback": f"_npi_{name}_fallback" for name in ("empty_like", "mvn", "resize", "unravel_index")}


def for_mxnet(entry: Entry) -> Entry:
    """A node as MXNet would have written it."""
    if entry.op not in _FALLBACKS.values():
        return entry
    return entry._replace(op="Custom", attrs={**entry.attrs, "op_type": entry.op.removeprefix("_npi_")})


def upgraded(entry: Entry, version: int, numpy: bool = False) -> Entry:
    op, attrs = classic_name(entry.op), dict(entry.attrs)
    if op == "Custom" and attrs.get("op_type") in _FALLBACKS:
        op = _FALLBACKS[attrs.pop("op_type")]
    elif numpy:
        op = _NUMPY_TWINS.get(op, op)
    if version >= _mxnet2.FIRST_VERSION and op != VARIABLE:
        op, attrs = _mxnet2.respelt(op, attrs)
    if op == "SoftmaxActivation" and "type" in attrs:
        attrs["mode"] = attrs.pop("type")
    if op in OPERATORS and not OPERATORS[op].open_attrs:
        attrs = {key: text for key, text in attrs.items() if key in OPERATORS[op].attrs or not key.startswith(_HINTS)}
    if version < 905 and op in ("argmax", "argmin") and attrs.get("axis") == "-1":
        del attrs["axis"]  # it meant all axes
    if parse_bool(attrs.pop("scalar_on_left", False)):
        op = _REVERSED.get(op.lower().removesuffix("scalar").strip("_"), op)
    return entry._replace(op=op, attrs=attrs)


def spelling_of(entry: Entry, version: int, inputs: Sequence[Value] = ()) -> Callable[..., Value] | None:
    """What makes several nodes in place of an upgraded one that has no operator of its own."""
    if entry.op == "CuDNNBatchNorm" and (len(inputs) < 5 or str(inputs[4].node.name).endswith("inv_var")):
        return functools.partial(_cudnn_batch_norm, entry.name)
    return _mxnet2.spelling_of(entry.op, entry.attrs) if version >= _mxnet2.FIRST_VERSION else None


def _cudnn_batch_norm(
    name: str, add: _mxnet2.Add, attrs: dict[str, str], x: Value, gamma: Value, beta: Value, *states: Value
) -> Value:
    """cuDNN 4 kept 1 / sqrt(variance + eps). BatchNorm cannot update that, so the statistics stay as they are."""
    made = [Node(VARIABLE, name=f"{name}_moving_{kind}").add_output() for kind in ("mean", "inv_var")]
    mean, inverse = [*states, *made[len(states) :]][:2]
    mean.node.notes.setdefault("__init__", '["zero", {}]')
    inverse.node.notes.update({STATE_NOTE: "1", "__init__": '["one", {}]'})
    eps = parser_for(float)(attrs.get("eps", "0.001"))
    variance = add("_minus_scalar", add("_power_scalar", inverse, scalar=-2), scalar=eps)
    return add("BatchNorm", x, gamma, beta, mean, variance, **(attrs | {"use_global_stats": "True"}))


def why_unsupported(entry: Entry, version: int) -> str | None:
    """Why an upgraded node cannot be run, if its operator is the cause."""
    if not getattr(OPERATORS.get(entry.op), "internal", True) or spelling_of(entry, version):
        return None
    if _mxnet2.is_left_out(entry.op):
        return f"The operator {entry.op!r} is one of MXNet 2.0's own, and is not supported."
    return left_out(entry.op) or (
        f"MXNet 1.9.1 has no operator {entry.op!r}: the file is from a fork or needs a plugin. "
        "Only that build knows what it computes."
    )
