"""New tensors, and random draws. They take after a tensor of the model, so that they follow it to any device."""

from typing import Any

import torch

from ...._graph import Value
from ..table import Unwritable, Use, constant, spells
from .axes import as_tuple

_SPREADING = ("Reshape", "tile", "expand_dims", "Concat", "stack", "Cast")


def _size(use: Use, shape: Any) -> str:
    sizes = as_tuple(shape) or use.node.outputs[0].shape or ()
    return f"({use.numbers(sizes, 'size')}{',' if len(sizes) == 1 else ''})"


def _new(use: Use, kind: str, arguments: str) -> str:
    dtype = use.node.outputs[0].dtype
    own = f", dtype={dtype}" if use.dtype(dtype) == str(dtype) else ""
    return f"{use.like()}.new_{kind}({arguments}{own})"


@spells("_zeros", "_ones", "_npi_zeros", "_npi_ones")
def filled(use: Use) -> str:
    size = _size(use, use.attrs.shape)
    return _new(use, use.node.op.rpartition("_")[2], size[1:-1].rstrip(",") or size)


@spells("_full", "_npi_full")
def full(use: Use) -> str:
    return _new(use, "full", f"{_size(use, use.attrs.shape)}, {use.number(use.attrs.value, 'value')}")


@spells("zeros_like", "ones_like")
def filled_like(use: Use, x: str) -> str:
    return f"torch.{use.node.op}({x})"


@spells("_npi_full_like")
def full_like(use: Use, x: str) -> str:
    dtype = use.node.outputs[0].dtype
    own = "" if dtype is use.node.inputs[0].dtype else f", dtype={use.dtype(dtype)}"
    return f"torch.full_like({x}, {use.number(use.attrs.fill_value, 'value')}{own})"


@spells("constant", "_np_constant")
def literal(use: Use) -> str:
    return use.stored(constant(use.attrs.value), "constant")


def _repeated(use: Use, text: str) -> str:
    return text if use.attrs.repeat == 1 else f"{text}.repeat_interleave({use.number(use.attrs.repeat, 'repeats')})"


def _numbered_batch(use: Use, count: object) -> Value | None:
    """The array whose rows this range numbers for gather_nd. MXNet's graphs had to state their batch size there."""
    value = use.node.outputs[0]
    while (reader := use.only_reader(value)) is not None and reader.inputs[0] is value and reader.op in _SPREADING:
        if reader.op == "Reshape" and as_tuple(reader.attrs.get("shape", ()))[:1] not in ((-1,), (0,)):
            return None
        value = reader.outputs[0]
    if reader is None or reader.op != "gather_nd" or reader.inputs[1] is not value:
        return None
    data: Value = reader.inputs[0]
    return data if use.has_text(data) and data.shape and data.shape[0] == count else None


@spells("_arange", "_npi_arange")
def arange(use: Use) -> str:
    attrs = use.attrs
    bounds = [attrs.start] if attrs.stop is None else [attrs.start, attrs.stop]
    if attrs.step != 1:
        bounds = [0, *bounds, attrs.step][-3:]
    elif bounds[0] == 0:
        bounds = bounds[-1:]
    if not attrs.dtype.is_floating_point and any(not isinstance(n, Value) and n != int(n) for n in bounds):
        raise Unwritable("of integers, with fractions")
    extent = use.numbers(bounds, "count")
    if len(bounds) == 1 and (batch := _numbered_batch(use, bounds[0])):
        use.comment, extent = "the original had its batch size written here", f"{use.text(batch)}.shape[0]"
    positions = f"torch.arange({extent}, {use.placement(attrs.dtype)})"
    return _repeated(use, use.emit(positions, "positions"))


@spells("_contrib_arange_like")
def arange_like(use: Use, x: str) -> str:
    attrs = use.attrs
    if attrs.repeat != 1 or not (use.is_float() or (attrs.start, attrs.step) == (0, 1)):
        raise Unwritable("with such steps")
    count = f"{x}.numel()" if attrs.axis is None else f"{x}.shape[{attrs.axis}]"
    text = use.emit(f"torch.arange({count}, dtype={x}.dtype, device={x}.device)", "positions")
    if attrs.axis is None and use.rank() != 1:
        text += f".reshape_as({x})"
    if attrs.step != 1:
        text += f" * {use.number(attrs.step, 'step')}"
    return f"{text} + {use.number(attrs.start, 'start')}" if attrs.start else text


@spells("_eye")
def eye(use: Use) -> str:
    if use.attrs.k or use.attrs.dtype is torch.bool:
        raise Unwritable("off the diagonal")
    sizes = [use.attrs.N, use.attrs.M] if use.attrs.M else [use.attrs.N]
    return f"torch.eye({use.numbers(sizes, 'size')}, {use.placement(use.attrs.dtype)})"


@spells("shape_array", "size_array")
def sizes(use: Use, x: str) -> str:
    return f"torch.tensor({f'{x}.shape' if use.node.op == 'shape_array' else f'[{x}.numel()]'}, device={x}.device)"


def _spread(use: Use, draws: str) -> str:
    attrs = use.attrs
    if "normal" in use.node.op:
        start, width = attrs.loc, attrs.scale
    elif isinstance(attrs.low, Value) or isinstance(attrs.high, Value):
        raise Unwritable("with bounds that follow a size")
    else:
        start, width = attrs.low, attrs.high - attrs.low
    text = use.emit(draws, "noise")
    if width != 1:
        text = f"{use.number(width, 'scale')} * {text}"
    return f"{use.number(start, 'offset')} + {text}" if start else text


@spells("_random_normal", "_random_uniform")
def draws(use: Use) -> str:
    function = "torch.randn" if "normal" in use.node.op else "torch.rand"
    return _spread(use, f"{function}({_size(use, use.attrs.shape)}, {use.placement(use.node.outputs[0].dtype)})")


@spells("_npi_normal", "_npi_uniform")
def numpy_draws(use: Use, *parameters: str | None) -> str:
    if any(parameters):
        raise Unwritable("with arrays as its parameters")
    function = "torch.randn" if "normal" in use.node.op else "torch.rand"
    return _spread(use, f"{function}({_size(use, use.attrs.size or ())}, {use.placement(use.node.outputs[0].dtype)})")


@spells("_random_normal_like", "_random_uniform_like")
def draws_like(use: Use, x: str) -> str:
    return _spread(use, f"torch.{'randn' if 'normal' in use.node.op else 'rand'}_like({x})")


@spells("_sample_normal")
def sample_normal(use: Use, mean: str, std: str) -> str:
    if use.attrs.shape or use.node.outputs[0].dtype is not use.node.inputs[0].dtype:
        raise Unwritable("with a shape or a dtype")
    return f"torch.normal({mean}, {std}).detach()"
