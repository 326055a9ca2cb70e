"""Records a block on example inputs, and writes the graph as an ONNX file."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .._core.context import Context
from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.modes import using
from .._export.contrary import record_contrary
from .._export.runs import Trace, record
from .._formats.files import Path
from .._graph import VARIABLE, Node
from ..gluon import Block
from ..ndarray import NDArray, _structure, array
from ..ndarray._interceptors import traced_by
from ._files import save
from ._library import library
from ._model import Pattern, Recording, model_of

if TYPE_CHECKING:
    from onnx import ModelProto


def export_block(
    block: Block,
    path: Path,
    *example_inputs: object,
    dynamic: bool | Sequence[Pattern] = True,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
) -> str:
    """Write what a block computes in predict mode as an ONNX file, and return the file's name.

    The block runs a few times on the example inputs. The arrays among them become the model's inputs, in order.
    With `dynamic`, the model takes any sizes that the block takes, and without it only those of the examples.
    It may also be a shape for each array, with None or a name for each axis that is open.
    """
    library()
    if not isinstance(block, Block):
        raise ArgumentTypeError(
            f"export_block takes a Block, got {type(block).__name__}. For a Symbol, use export_model."
        )
    if not isinstance(path, (str, os.PathLike)):
        raise ArgumentTypeError(f"export_block takes a file name before the example inputs, got {type(path).__name__}.")
    save(model_for(block, example_inputs, dynamic, input_names, output_names), path)
    return os.fspath(path)


def model_for(
    block: Block,
    examples: Iterable[object],
    dynamic: bool | Sequence[Pattern],
    input_names: Sequence[str] | None,
    output_names: Sequence[str] | None,
) -> ModelProto:
    leaves, layout = _structure.flatten(tuple(examples))
    leaves = [_own(leaf) for leaf in leaves]
    arrays = [leaf for leaf in leaves if isinstance(leaf, NDArray)]
    if not arrays:
        raise ArgumentError(
            "export_block needs example inputs, as in export_block(net, path, mx.nd.ones((1, 3, 32, 32)))."
        )
    patterns = dynamic if isinstance(dynamic, bool) else checked_patterns(dynamic, [x.shape for x in arrays])
    args, ctx = tuple(_structure.rebuild(layout, leaves)), arrays[0].context
    trace = _recorded(block, args, ctx)
    recording = _with_all_results(block, trace)
    if not recording.graph.outputs:
        raise ArgumentError("The block returns no array, so there is nothing to export.")
    inputs = _names("input_names", input_names or getattr(block, "_input_names", None), "data", len(arrays))
    outputs = _names("output_names", output_names, "output", len(recording.graph.outputs))
    if len({*inputs, *outputs}) < len(inputs) + len(outputs):
        raise ArgumentError(f"The inputs and outputs must have different names, got {inputs} and {outputs}.")

    def contrary(reversed_guards: Sequence[int]) -> Recording | None:
        if _has_deferred(block):  # a layer of the other side would be sized by an example that is not meant for it
            return None
        other = record_contrary(block, args, ctx, reversed_guards)
        return _with_all_results(block, other) if other and other.layout == trace.layout else None

    return model_of(recording, patterns, input_names=inputs, output_names=outputs, contrary=contrary)


def _with_all_results(block: Block, trace: Trace) -> Recording:
    """The arguments and the constants that the block returns become outputs too."""
    graph, captured = replace(trace.graph, captured=list(trace.graph.captured), outputs=[]), list(trace.captured)
    for output, argument, constant in trace.results:
        if output is not None:
            graph.outputs.append(trace.graph.outputs[output])
        elif argument is not None:
            graph.outputs.append(graph.inputs[trace.positions.index(argument)])
        elif isinstance(constant, (NDArray, numbers.Real)):
            captured.append(constant if isinstance(constant, NDArray) else np.asarray(constant))  # type: ignore[arg-type]
            graph.captured.append(Node(VARIABLE).add_output())
            graph.outputs.append(graph.captured[-1])
    names = {id(x): name for name, param in block.collect_params().items() for x in param._arrays.values()}
    tensors = [x._data if isinstance(x, NDArray) else torch.as_tensor(x) for x in captured]
    return Recording(graph, tensors, [names.get(id(x), "") for x in captured])


def _own(example: object) -> object:
    """A copy, since an array given twice must still be two inputs, and the block may write to it."""
    if isinstance(example, np.ndarray):
        return array(example, dtype=np.float32 if example.dtype == np.float64 else example.dtype)
    return example.detach().copy() if isinstance(example, NDArray) else example


def _names(what: str, given: Sequence[str] | None, stem: str, count: int) -> list[str]:
    if given is None:
        return [stem] if count == 1 else [f"{stem}{position}" for position in range(count)]
    names = [given] if isinstance(given, str) else list(given)
    if len(names) != count or not all(isinstance(name, str) and name for name in names):
        noun = "names" if count > 1 else "name"
        raise ArgumentError(f"{what} must hold {count} {noun}, got {given!r}.")
    return names


def checked_patterns(given: Any, shapes: Sequence[Sequence[int]]) -> list[Pattern]:
    """A shape for each input, in which None, -1 or a name marks an open axis."""
    sequences = (tuple, list)
    patterns = given if isinstance(given, sequences) and all(isinstance(x, sequences) for x in given) else [given]
    sizes: dict[str, int] = {}

    def fits(entry: object, size: int) -> bool:
        return sizes.setdefault(entry, size) == size if isinstance(entry, str) else entry in (None, -1, size)

    if len(patterns) != len(shapes) or not all(
        isinstance(pattern, sequences) and len(pattern) == len(shape) and all(map(fits, pattern, shape))
        for pattern, shape in zip(patterns, shapes, strict=True)
    ):
        raise ArgumentError(
            f"The dynamic shapes must be {list(shapes)} with None or a name for each open axis, got {given!r}. "
            "Axes with one name must have one size."
        )
    return [[None if entry == -1 else entry for entry in pattern] for pattern in patterns]


def _has_deferred(block: Block) -> bool:
    return any(param._deferred_init for param in block.collect_params().values())


def _recorded(block: Block, args: tuple[object, ...], ctx: Context) -> Trace:
    if _has_deferred(block):
        with traced_by(None), using(recording=False, training=False, in_block=True, context=ctx):
            block.forward(*args)
    return record(block, args, {}, ctx)
