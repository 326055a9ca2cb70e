"""Says a node from an old file the way that today's files do."""

from __future__ import annotations

from .._formats.symbol_json import Entry
from .._ops.attributes import parse_bool
from .._ops.numpy.extension import classic_name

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
    if version < 905 and op in ("argmax", "argmin") and attrs.get("axis") == "-1":
        del attrs["axis"]  # it meant all axes
    if parse_bool(attrs.pop("scalar_on_left", False)):
        op = _REVERSED.get(op.lower().removesuffix("scalar").strip("_"), op)
    return entry._replace(op=op, attrs=attrs)
