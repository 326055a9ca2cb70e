"""Says a node from an old file the way that today's files do."""

from __future__ import annotations

from .._formats.symbol_json import Entry
from .._ops.attributes import parse_bool
from .._ops.numpy.extension import classic_name

_REVERSED = {"minus": "_rminus_scalar", "div": "_rdiv_scalar", "power": "_rpower_scalar"}


def upgraded(entry: Entry, version: int) -> Entry:
    op, attrs = classic_name(entry.op), dict(entry.attrs)
    if version < 905 and op in ("argmax", "argmin") and attrs.get("axis") == "-1":
        del attrs["axis"]  # it meant all axes
    if parse_bool(attrs.pop("scalar_on_left", False)):
        op = _REVERSED.get(op.lower().removesuffix("scalar").strip("_"), op)
    return entry._replace(op=op, attrs=attrs)
