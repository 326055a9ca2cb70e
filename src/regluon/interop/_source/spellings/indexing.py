"""Slices, look-ups and operators on padded sequences."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ...._graph import Value
from ...._ops.brackets import ARRAY, spelled_out
from ..table import Unwritable, Use, spells
from .axes import as_tuple
from .elementwise import converted


def _span(use: Use, start: Any, stop: Any, step: Any = None) -> str:
    if isinstance(step, Value) or (step or 1) < 0:
        raise Unwritable("with a step that is negative")
    ends = ("" if end is None else use.number(end, hint) for end, hint in ((start, "start"), (stop, "stop")))
    return ":".join(ends) + (f":{step}" if (step or 1) > 1 else "")


def indexed(x: str, entries: Sequence[str], rank: int) -> str:
    """Without the colons that say nothing."""
    entries = list(entries)
    while entries and entries[-1] == ":":
        entries.pop()
    if len(entries) == rank > 2 and set(entries[:-1]) == {":"} and entries[-1] != "None":
        entries = ["...", entries[-1]]
    return f"{x}[{', '.join(entries)}]" if entries else x


def _flipped(x: str, spans: Sequence[Any]) -> tuple[str, list[Any]]:
    """torch has no negative steps. On a flipped axis, position i is ~i."""
    backwards = [
        axis
        for axis, span in enumerate(entry for entry in spans if entry is not None)
        if type(span) is tuple and isinstance(span[2], int) and span[2] < 0
    ]

    def forwards(span: Any) -> Any:
        if type(span) is not tuple or not isinstance(span[2], int) or span[2] > 0:
            return span
        if any(isinstance(end, Value) for end in span):
            raise Unwritable("with a step that is negative")
        return *(None if end is None else ~end for end in span[:2]), -span[2]

    return f"{x}.flip({', '.join(map(str, backwards))})" if backwards else x, list(map(forwards, spans))


@spells("slice")
def slice_(use: Use, x: str) -> str:
    begin, end = as_tuple(use.attrs.begin), as_tuple(use.attrs.end)
    x, spans = _flipped(x, list(zip(begin, end, use.attrs.step or (None,) * len(begin), strict=True)))
    return indexed(x, [_span(use, start or None, stop, step) for start, stop, step in spans], use.rank())


@spells("slice_axis")
def slice_axis(use: Use, x: str) -> str:
    span = _span(use, use.attrs.begin, use.attrs.end)
    return indexed(x, [*[":"] * use.axis(use.attrs.axis), span], use.rank())


@spells("slice_like")
def slice_like(use: Use, x: str, like: str) -> str:
    axes, source = {use.axis(axis) for axis in use.attrs.axes or range(use.rank())}, use.node.inputs[1]
    if source.node.op in ("_mul_scalar", "zeros_like") and use.is_near(source.node):  # only its sizes matter
        like = use.text(source.node.inputs[0])
    return indexed(x, [f":{like}.shape[{axis}]" if axis in axes else ":" for axis in range(use.rank())], use.rank())


@spells("Crop")
def crop(use: Use, x: str, like: str | None = None) -> str:
    size = f"{like}.shape[2:]" if like else f"({use.numbers(use.attrs.h_w, 'size')})"
    offset = "" if use.attrs.center_crop else f", ({use.numbers(use.attrs.offset, 'offset')})"
    return f"crop({x}, {size}{offset})"


def _entries(use: Use, key: Sequence[Any], arrays: Iterator[int]) -> list[str]:
    if ARRAY in key and any(isinstance(entry, (int, Value)) for entry in key):
        raise Unwritable("with both arrays and numbers as indices")
    texts = []
    for entry in key:
        if type(entry) is tuple:
            texts.append(_span(use, *entry))
        elif entry == ARRAY:
            texts.append(use.exact(next(arrays), torch.int64))
        else:
            texts.append("None" if entry is None else use.number(entry, "index"))
    return texts


@spells("getitem", "_np_getitem")
def getitem(use: Use, x: str, *arrays: str) -> str:
    x, key = _flipped(x, spelled_out(use.attrs.key, use.rank()))
    text = indexed(x, _entries(use, key, iter(range(1, len(arrays) + 1))), use.rank())
    return use.with_an_axis(text, sum(not isinstance(entry, (int, Value)) for entry in key))


@spells("setitem", "setitem_scalar")
def setitem(use: Use, x: str, *others: str) -> str:
    has_source = use.node.op == "setitem"
    source = converted(use, 1, use.node.outputs[0].dtype) if has_source else use.number(use.attrs.scalar, "value")
    entries = _entries(use, spelled_out(use.attrs.key, use.rank()), iter(range(1 + has_source, len(others) + 1)))
    return f"replaced({x}, {indexed('At', entries, use.rank()) if set(entries) - {':'} else 'At[...]'}, {source})"


def _within(use: Use, position: int, size: str, mode: str) -> str:
    ids = use.exact(position, torch.int64)
    if mode == "raise":
        return ids
    return f"({ids} % {size})" if mode == "wrap" else f"{ids}.clamp(0, {size} - 1)"


@spells("take", "_npi_take")
def take(use: Use, x: str, indices: str) -> str:
    if use.attrs.axis is None:
        raise Unwritable("without an axis")
    axis = use.axis(use.attrs.axis)
    ids = use.emit(_within(use, 1, f"{x}.shape[{axis}]", use.attrs.mode), "ids")
    return indexed(x, [*[":"] * axis, ids], use.rank())


@spells("pick")
def pick(use: Use, x: str, index: str) -> str:
    axis = use.attrs.axis
    ids = _within(use, 1, f"{x}.shape[{axis}]", use.attrs.mode)
    ids = use.emit(f"{ids}.unsqueeze({axis})" if use.rank(1) < use.rank() else ids, "ids")
    if use.attrs.keepdims or use.rank() == 1:
        return f"{x}.gather({axis}, {ids})"
    return f"{x}.gather({axis}, {ids}).squeeze({axis})"


@spells("batch_take")
def batch_take(use: Use, x: str, indices: str) -> str:
    ids = use.emit(_within(use, 1, f"{x}.shape[-1]", "clip"), "ids")
    return f"{x}.gather(-1, {ids}.reshape_as({x}[..., :1])).reshape_as({indices})"


@spells("gather_nd")
def gather_nd(use: Use, x: str, indices: str) -> str:
    return f"{x}[{use.exact(1, torch.int64)}.unbind()]"


@spells("one_hot")
def one_hot(use: Use, indices: str) -> str:
    attrs = use.attrs
    classes = use.emit(f"torch.arange({use.number(attrs.depth, 'classes')}, device={indices}.device)", "classes")
    text = use.cast(use.emit(f"{use.exact(0, torch.int64)}[..., None] == {classes}", "mask"), attrs.dtype)
    if (attrs.on_value, attrs.off_value) == (1, 0):
        return text
    if not attrs.dtype.is_floating_point:
        raise Unwritable("of integers other than 0 and 1")
    on, off = use.number(attrs.on_value, "on_value"), use.number(attrs.off_value, "off_value")
    return f"{text} * ({on} - {off}) + {off}"


@spells("_contrib_boolean_mask")
def boolean_mask(use: Use, x: str, mask: str) -> str:
    return indexed(x, [*[":"] * use.axis(use.attrs.axis), use.exact(1, torch.bool)], use.rank())


@spells("diag")
def diagonal(use: Use, x: str) -> str:
    attrs = use.attrs
    return f"{x}.diag({attrs.k})" if use.rank() == 1 else f"{x}.diagonal({attrs.k}, {attrs.axis1}, {attrs.axis2})"


@spells("_npi_tril")
def lower_triangle(use: Use, x: str) -> str:
    if use.rank() < 2:
        raise Unwritable("of a vector")
    return f"{x}.tril({use.attrs.k or ''})"


@spells("SequenceMask")
def sequence_mask(use: Use, x: str, lengths: str | None = None) -> str:
    if lengths is None:
        return x
    value = f", value={use.number(use.attrs.value, 'value')}" if use.attrs.value else ""
    return f"mask_padding({x}, {lengths}, {use.attrs.axis}{value})"


@spells("SequenceLast")
def sequence_last(use: Use, x: str, lengths: str | None = None) -> str:
    if lengths is None:
        return f"{x}[:, -1]" if use.attrs.axis else f"{x}[-1]"
    return f"last_steps({x}, {lengths}, {use.attrs.axis})"


@spells("SequenceReverse")
def sequence_reverse(use: Use, x: str, lengths: str | None = None) -> str:
    return f"{x}.flip({use.attrs.axis})" if lengths is None else f"reverse_steps({x}, {lengths}, {use.attrs.axis})"
