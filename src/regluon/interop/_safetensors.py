"""Weights in the safetensors format, which other frameworks read and which holds no code."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import ModuleType

from .._core.context import CPU, as_context
from .._core.errors import ArgumentTypeError, FormatError
from .._core.lazy import optional
from .._formats.files import Path, reading, what_it_is, writing
from ..gluon import Block, Parameter, ParameterDict
from ..gluon._types import Contexts
from ..gluon.parameter import load_into
from ..ndarray import NDArray
from ._arrays import fits_an_array, named_parameters


def _library() -> ModuleType:
    optional("safetensors.torch", "The safetensors format", "regluon[safetensors]")
    return sys.modules["safetensors"]


def save_safetensors(
    filename: Path,
    weights: Block | ParameterDict | Mapping[str, NDArray | Parameter],
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write a block's parameters, named as in its torch module's state_dict; or a dict of arrays or parameters."""
    named = named_parameters(weights) if isinstance(weights, Block) else weights
    if not isinstance(named, (Mapping, ParameterDict)):
        raise ArgumentTypeError(f"save_safetensors takes a block or a dict of arrays, got {type(weights).__name__}.")
    tensors, seen = {}, set()
    for name, value in named.items():
        array = value._reduce() if isinstance(value, Parameter) else value
        if not isinstance(name, str) or not isinstance(array, NDArray):
            raise ArgumentTypeError(
                f"save_safetensors needs a name and an NDArray, got {name!r}: {type(value).__name__}."
            )
        tensor = array.tostype("default")._data if array.stype != "default" else array._data
        address = tensor.untyped_storage().data_ptr()
        tensors[name] = tensor.to("cpu", copy=address in seen)  # the format has no shared memory
        seen.add(address)
    notes = {"format": "pt", **(metadata or {})}
    if not all(isinstance(text, str) for pair in notes.items() for text in pair):
        raise ArgumentTypeError("save_safetensors: metadata must map strings to strings.")
    content = _library().torch.save(tensors, notes)
    with writing(filename) as file:
        file.write(content)


def load_safetensors(
    filename: Path,
    block: Block | None = None,
    ctx: Contexts = None,
    allow_missing: bool = False,
    ignore_extra: bool = False,
    cast_dtype: bool = False,
) -> dict[str, NDArray]:
    """The file's arrays by name. With `block` they also become its weights, as in `load_parameters`."""
    if block is not None and not isinstance(block, Block):
        raise ArgumentTypeError(f"load_safetensors: block must be a Gluon block, got {type(block).__name__}.")
    library = _library()
    with reading(filename) as file:
        content = file.read()
    try:
        tensors = library.torch.load(content)
    except (library.SafetensorError, KeyError) as error:
        raise FormatError(f"{filename} is not a safetensors file: {what_it_is(content[:64]) or error}.") from None
    for name, tensor in tensors.items():
        if not fits_an_array(tensor):
            raise FormatError(f"{filename}: {name!r} is {tensor.dtype}, which an NDArray cannot hold.")
    arrays = {name: NDArray(tensors[name].reshape(tensors[name].shape or 1), CPU) for name in sorted(tensors)}
    if block is not None:
        namings = named_parameters(block), block._collect_params_with_prefix(), dict(block.collect_params().items())
        params = max(namings, key=lambda naming: len(naming.keys() & arrays.keys()))
        load_into(params, arrays, str(filename), ctx, allow_missing, ignore_extra, cast_dtype, "current")
    elif ctx is not None:
        return {name: array.as_in_context(as_context(ctx)) for name, array in arrays.items()}
    return arrays
