"""Writes the source and its weights, once they have passed the check."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import numbers
import os
import pathlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ... import autograd, symbol
from ..._core.dtypes import name_of
from ..._core.errors import ArgumentError, ArgumentTypeError, FileError, warn
from ..._core.lazy import optional
from ..._export.runs import Trace
from ..._formats.files import Path, as_text, writing
from ..._graph import Value
from ...gluon import Block, SymbolBlock
from ...ndarray import NDArray, _structure
from ...symbol._heads import HEADS
from . import weights
from .check import Check, Verdict
from .lengths import program_of
from .module_text import module_text
from .names import identifier
from .open_states import with_open_states
from .optimizers import carried
from .program import Program

_LOSSES = {
    "SoftmaxOutput": "F.cross_entropy of the scores before the softmax, or F.nll_loss(output.log(), label)",
    "LinearRegressionOutput": "half of F.mse_loss",
    "MAERegressionOutput": "F.l1_loss",
    "LogisticRegressionOutput": "F.binary_cross_entropy",
    "SVMOutput": "F.relu(1 - sign * output).square(), where sign is 1 for the label's class and -1 for the others",
    "WarpCTC": "F.ctc_loss of output.log(), with blank=0",
    "CTCLoss": "F.ctc_loss of the log of the softmax",
    "smooth_l1": "F.smooth_l1_loss",
    "softmax_cross_entropy": "F.cross_entropy",
    "MakeLoss": "the sum of what that was given, on which you call backward()",
}


class Written(NamedTuple):
    files: list[pathlib.Path]  # the source first
    model: nn.Module
    outputs: list[str]  # their names, if the block is a graph
    verdict: Verdict
    remarks: list[str]


def export_source(
    block: Block, path: Path, *example_inputs: Any, trainer: Any = None, tolerance: float | None = None
) -> list[str]:
    """Write the block as a Python file that needs only PyTorch, with its weights beside it. Returns the files' names.

    The source is first run beside the block, and nothing is written unless outputs and gradients agree within
    `tolerance`, a share of the largest value. With `trainer`, the states of SGD or Adam come along.
    """
    if not isinstance(block, Block):
        raise ArgumentTypeError(
            f"export_source takes a Gluon block, got {type(block).__name__}. Wrap a Symbol in gluon.SymbolBlock."
        )
    if not isinstance(path, str | os.PathLike) or pathlib.Path(path).suffix != ".py":
        raise ArgumentError(f"export_source takes the name of a file that ends in .py, got {path!r}.")
    leaves = _structure.flatten(example_inputs)[0]
    if not any(isinstance(leaf, NDArray) for leaf in leaves) or any(isinstance(leaf, Tensor) for leaf in leaves):
        raise ArgumentTypeError("export_source needs example inputs, as NDArrays: export_source(block, path, x).")
    if any(isinstance(leaf, NDArray) and leaf.stype != "default" for leaf in leaves):
        raise ArgumentTypeError("export_source takes dense example inputs. Call tostype('default') on them.")
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and float(tolerance) >= 0):
        raise ArgumentError(f"tolerance must be a number, and not negative or NaN; got {tolerance!r}.")
    with tempfile.TemporaryDirectory() as folder, _float32_by_default():
        written = draft(block, pathlib.Path(folder, "model.py"), example_inputs, trainer=trainer, tolerance=tolerance)
        names = keep(written.files, pathlib.Path(path))
    for remark in (*written.remarks, *written.verdict.gaps):
        warn(remark)
    return names


def keep(drafts: Sequence[pathlib.Path], path: pathlib.Path) -> list[str]:
    """Copy the files to their places. If one cannot be written, none is replaced."""
    names = [os.fspath(path.with_suffix("".join(each.suffixes))) for each in drafts]
    for name in map(as_text, names):  # these would fail only when the first files are in place
        if os.path.isdir(name):
            raise FileError(f"Cannot write {name}: it is a folder. Nothing was written.")
        if os.path.exists(name) and not os.access(name, os.W_OK):
            raise FileError(f"Cannot write {name}: it is read-only. Nothing was written.")
    with contextlib.ExitStack() as stack:
        for each, name in zip(drafts, names, strict=True):
            target = stack.enter_context(writing(name))
            with open(each, "rb") as source:
                shutil.copyfileobj(source, target)
            target.flush()
    return names


def draft(
    block: Block,
    path: pathlib.Path,
    args: Sequence[Any],
    name: str | None = None,
    trainer: Any = None,
    tolerance: float | None = None,
) -> Written:
    """Write the files into a folder of drafts, and check them."""
    optional("safetensors.torch", "Writing PyTorch source", "regluon[safetensors]")
    args = _structure.map_arrays(NDArray.copy, tuple(args))  # one array may have been given for two inputs
    if not all(each._arrays for each in block.collect_params().values()):
        with autograd.pause():  # which sizes the deferred ones
            block(*_structure.map_arrays(NDArray.copy, args))
    block = _trainable(block)
    program = program_of(_opened(block, args), args, name)
    ties = program.ties
    last = [*ties.statements, *weights.freezing(program.slots, program.parameters, ties.repeats)]
    files = [path, path.with_suffix(".safetensors")]
    _save_weights(files[1], program, [slot for slot in program.slots if slot.name not in ties.left_out])
    more, remarks = "", list(program.remarks)

    def write(verdict: Verdict | None) -> None:
        doc = _documentation(block, program, args, verdict)
        text = module_text(program.classes, doc, last, bool(ties.left_out), more)
        path.write_text(text, encoding="utf-8", newline="\n")

    write(None)
    model = _loaded(path)
    if trainer is not None:
        names = dict(model.named_parameters())  # torch decides which of a shared weight's names counts
        more, states, notes = carried(
            trainer, [slot for slot in program.slots if slot.name in names], program.parameters
        )
        files.append(path.with_suffix(".optimizer.safetensors"))
        _save(files[2], states, {})
        remarks += notes
    verdict = Check(block, program, model, tolerance).run(args)
    write(verdict)
    return Written(files, _loaded(path), _output_names(block), verdict, remarks)


def _trainable(block: Block) -> Block:
    """A training graph blocks the gradient of what it only reports. Without its loss, that is what must learn."""
    if not isinstance(block, SymbolBlock) or not vars(block).get("_losses"):
        return block
    heads = []
    for head in block._symbol._values:
        while head.node.op in ("BlockGrad", "MakeLoss", "make_loss"):
            head = head.node.inputs[0]
        heads.append(head)
    return _with_heads(block, heads)


def _opened(block: Block, args: Sequence[object]) -> Block:
    if not isinstance(block, SymbolBlock):
        return block
    arrays = zip(block._input_names, _structure.flatten(args)[0], strict=False)
    inputs = {name: array.shape for name, array in arrays if isinstance(array, NDArray)}
    stored = {name: parameter.shape for name, parameter in block.params.items() if parameter.shape}
    heads = with_open_states(block._symbol._values, inputs, stored)
    return block if heads == list(block._symbol._values) else _with_heads(block, heads)


def _with_heads(block: SymbolBlock, heads: list[Value]) -> SymbolBlock:
    twin = SymbolBlock(symbol.Symbol(heads), [symbol.var(name) for name in block._input_names], block.params)
    twin._layout, twin._losses = block._layout, block._losses
    return twin


def _save(path: pathlib.Path, tensors: Mapping[str, Tensor], notes: Mapping[str, str]) -> None:
    sys.modules["safetensors.torch"].save_file(dict(tensors), path, {"format": "pt", **notes})


def _save_weights(path: pathlib.Path, program: Program, slots: Sequence[weights.Slot]) -> None:
    tensors, origins = {}, {}
    for name, source, *_ in slots:
        tensor = source.make(*(array._data.detach() for array in source.arrays))
        tensors[name] = tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
        origins[name] = [program.parameters[id(array)].name for array in source.arrays]
    _save(path, tensors, {"mxnet_names": json.dumps(origins)})


@contextlib.contextmanager
def _float32_by_default() -> Iterator[None]:
    """New layers take torch's default dtype, which the caller may have changed."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def _loaded(path: pathlib.Path) -> nn.Module:
    """As its user would load it, but without leaving a module or its bytecode behind."""
    spec = importlib.util.spec_from_file_location("converted", path)
    if spec is None or spec.loader is None:
        raise ArgumentError(f"{path} cannot be imported.")
    module = importlib.util.module_from_spec(spec)
    shutil.rmtree(path.with_name("__pycache__"), ignore_errors=True)
    spec.loader.exec_module(module)
    with torch.random.fork_rng([]):  # new layers draw their first weights
        model: nn.Module = module.load()
    return model


def _shape(shape: Sequence[int], other: Sequence[int] | None, batch: int) -> str:
    """With N for the batch, where `other` is the shape for twice as many."""

    def size(own: int, doubled: int) -> str:
        if own == doubled:
            return str(own)
        if doubled != 2 * own or own % batch:
            return "..."
        return "N" if own == batch else f"{own // batch} * N"

    pairs = zip(shape, other if other is not None and len(other) == len(shape) else shape, strict=True)
    return f"({', '.join(size(*pair) for pair in pairs)}{',' if len(shape) == 1 else ''})"


def _documentation(block: Block, program: Program, args: Sequence[Any], verdict: Verdict | None) -> list[str]:
    resized = verdict.resized if verdict else None
    named = [
        (name if len(arrays) == 1 else f"{name}[{at}]", array)
        for name, argument in zip(program.input_names, args, strict=True)
        for arrays in [[leaf for leaf in _structure.flatten(argument)[0] if isinstance(leaf, NDArray)]]
        for at, array in enumerate(arrays)
    ]
    batch = max((*named[0][1].shape, 1)[0], 1)
    sizes = "except where require() fixes one" if program.fixes_sizes else "wherever the layers allow them"
    lines = [f"The shapes are examples: other sizes work {sizes}.", "Inputs:"]
    for name, array in named:
        doubled = (2 * array.shape[0], *array.shape[1:]) if resized and array.ndim else None
        lines.append(f"    {name}: {_shape(array.shape, doubled, batch)} {name_of(array._data.dtype)}")
    names = _output_names(block)
    for training, trace in program.traces.items():
        shapes = _output_shapes(trace, args)
        if training and shapes == _output_shapes(program.traces[False], args):
            break
        lines.append("Outputs in training mode, for the example:" if training else "Outputs:")
        for at, shape in enumerate(shapes):
            other = resized[at] if resized and not training and len(resized) == len(shapes) else None
            lines.append(f"    {f'{names[at]}: ' if names else ''}{_shape(shape, other, batch)}")
    ops = [node.op for node in program.traces[False].graph.nodes if node.op in (*HEADS, "MakeLoss")]
    losses = dict.fromkeys([*vars(block).get("_losses", ()), *ops])
    return lines + [f"It was trained with {loss}. In torch that is {_LOSSES[loss]}." for loss in losses]


def _output_names(block: Block) -> list[str]:
    names = block._symbol.list_outputs() if isinstance(block, SymbolBlock) else []
    return [identifier(name.removesuffix("_output").removesuffix("_fwd"), "output") for name in names]


def _output_shapes(trace: Trace, args: Sequence[Any]) -> list[tuple[int, ...]]:
    leaves = _structure.flatten(args)[0]
    results = (
        trace.graph.outputs[output] if output is not None else constant if argument is None else leaves[argument]
        for output, argument, constant in trace.results
    )
    shapes = (result.shape for result in results if isinstance(result, Value | NDArray))
    return [tuple(shape) for shape in shapes if shape is not None]
