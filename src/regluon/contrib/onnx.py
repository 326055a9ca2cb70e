"""ONNX import, and the export under its older name. See `mx.onnx`."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

from .. import onnx as _onnx
from .._core.context import ContextLike
from .._core.errors import ArgumentError, warn
from .._formats.files import Path
from ..gluon import SymbolBlock
from ..ndarray import NDArray
from ..onnx._files import get_model_metadata
from ..onnx._library import OPSET
from ..symbol import Symbol, var

__all__ = ["export_model", "get_model_metadata", "import_model", "import_to_gluon"]


def export_model(*args: Any, opset_version: int | None = None, **kwargs: Any) -> Any:
    """`mx.onnx.export_model`, with the `opset_version` that it had in MXNet 1.8."""
    if opset_version not in (None, OPSET):
        if not isinstance(opset_version, numbers.Integral):
            raise ArgumentError(f"opset_version must be an integer, such as {OPSET}, got {opset_version!r}.")
        warn(
            f"The model is written for opset {OPSET}, not {opset_version}. "
            "If its runtime needs another, use onnx.version_converter."
        )
    return _onnx.export_model(*args, **kwargs)


def import_model(model_file: Path) -> tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]:
    """An ONNX model as (sym, arg_params, aux_params). Its inputs and weights keep their names."""
    from ..onnx._import.walk import read

    symbol, _, weights = read(model_file)
    states = {name: weights.pop(name) for name in symbol.list_auxiliary_states()}
    return symbol, weights, states


def import_to_gluon(model_file: Path, ctx: ContextLike | Sequence[ContextLike] | None = None) -> SymbolBlock:
    """An ONNX model as a block on `ctx`. It takes the inputs in the file's order."""
    from ..onnx._import.walk import read

    symbol, inputs, weights = read(model_file)
    block = SymbolBlock(symbol, [var(name) for name in inputs])
    notes = symbol.attr_dict()
    for name, parameter in block.params.items():
        if notes[name].get("__lr_mult__") == "0":  # a constant
            parameter.grad_req = "null"
    block.params.load_dict(weights, ctx, cast_dtype=True, dtype_source="saved")
    return block
