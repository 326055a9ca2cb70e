"""Turns whatever went wrong inside an operator into one short error."""

import re
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._core.dtypes import name_of
from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError, OutOfRangeError, device_failure
from .registry import Operator

_TORCH_TYPES = {"Half": "float16", "Float": "float32", "Double": "float64", "BFloat16": "bfloat16", "Bool": "bool"}
_TORCH_TYPES |= {"Byte": "uint8", "Char": "int8", "Int": "int32", "Long": "int64"}
_SPELLINGS = {"_np_getitem": "getitem", "_np_mask_positions": "getitem", "reshape_view": "reshape"}
_SPELLINGS |= {"dropout_mask": "Dropout"}


def describe_inputs(op: Operator, tensors: Sequence[Any]) -> str:
    parts = [
        f"{op.input_name(position)}{f'[{position}]' if op.variadic else ''} "
        f"{name_of(tensor.dtype)} {tuple(tensor.shape)}" + ("" if tensor.is_cpu else f" on {tensor.device}")
        for position, tensor in enumerate(tensors)
        if isinstance(tensor, Tensor)
    ]
    shown = ", ".join(parts[:8]) + (f" and {len(parts) - 8} more" if len(parts) > 8 else "")
    return f"\n  inputs: {shown}" if parts else ""


def _in_our_words(error: Exception) -> tuple[type[MXNetError], str]:
    if failure := device_failure(error):
        return type(failure), str(failure)
    text = (str(error).strip().splitlines() or [type(error).__name__])[0][:300]
    if match := re.search(r"size of tensor a \((\d+)\) must match the size of tensor b \((\d+)\)", text):
        return ArgumentError, f"the shapes do not broadcast: an axis of size {match[1]} meets one of size {match[2]}."
    if match := re.search(r"not implemented for '(\w+)'", text):
        return (
            ArgumentTypeError,
            f"{_TORCH_TYPES.get(match[1], match[1])} is not supported here. Use astype('float32').",
        )
    if "same device" in text:
        return ArgumentError, "the inputs are on different devices. Move them with as_in_context()."
    if "allocate" in text or isinstance(error, MemoryError):
        return MXNetError, "there is not enough memory for the result."
    return (OutOfRangeError if isinstance(error, IndexError) else ArgumentError), text


def explained(op: Operator, error: Exception, tensors: Sequence[Any]) -> Exception:
    """The error to raise in place of `error`. The user's own errors, in their own operators, stay as they are."""
    if op.opaque or isinstance(error, Warning):  # one that the user has made an error
        return error
    if type(error).__module__ == "torch.utils.checkpoint":  # that is how it ends a recomputation
        return error
    kind, cause = (type(error), str(error)) if isinstance(error, MXNetError) else _in_our_words(error)
    return kind(f"{_shown_name(op)}: {cause}{describe_inputs(op, tensors)}")


def _shown_name(op: Operator) -> str:
    """The registered name, and the spelling that users know if that is another."""
    if op.name in _SPELLINGS:
        return _SPELLINGS[op.name]
    if op.name.startswith("_contrib_"):
        return op.name.replace("_contrib_", "contrib.")
    if op.numpy:
        return re.sub(r"^_np(x?)i?_", r"np\1.", op.name)
    familiar = next((alias for alias in op.aliases if alias[0].islower() and alias != op.name), None)
    return f"{op.name} ({familiar})" if familiar and not op.name[0].islower() else op.name


def check_dtypes(op: Operator, tensors: Sequence[Tensor | None]) -> None:
    """MXNet never promotes, where torch would."""
    first = None
    for position, tensor in enumerate(tensors):
        if tensor is None or (op.free_dtype and op.input_name(position) in op.free_dtype):
            continue
        if first is None:
            first = tensor
        elif tensor.dtype is not first.dtype:
            raise ArgumentTypeError(
                f"the inputs must share a dtype, got {name_of(first.dtype)} and {name_of(tensor.dtype)}. "
                "Convert one with astype(), or a block's parameters with cast()."
            )
