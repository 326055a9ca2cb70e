"""Exports a Symbol, by dropping what only trains and recording the rest as a block."""

from __future__ import annotations

import contextlib
import numbers
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import symbol
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError, UnsupportedError
from .._formats.files import Path
from .._graph import Value
from ..context import cpu
from ..gluon import SymbolBlock
from ..gluon.parameter import Parameter, ParameterDict, named_arrays, without_kind
from ..ndarray import NDArray, array, zeros
from ..symbol import Symbol
from ..symbol._expansion import expanded
from ..symbol._heads import predicting
from ..symbol._matching import matched
from ..symbol._saved import read_graph
from ._blocks import checked_patterns, model_for
from ._files import LARGEST_FILE, save
from ._library import library
from ._model import Pattern, refuse_unsupported

Weights = Mapping[str, object] | ParameterDict  # arrays or parameters, by name


def export_model(
    sym: Symbol | Path,
    params: Path | Weights | Sequence[Weights],
    in_shapes: Sequence[int] | Sequence[Sequence[int]] | Mapping[str, Sequence[int]] | None = None,
    in_types: DTypeLike | Sequence[DTypeLike] | Mapping[str, DTypeLike] = np.float32,
    onnx_file_path: Path = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Pattern | Sequence[Pattern] | Mapping[str, Pattern] | None = None,
    run_shape_inference: bool = False,
    input_type: DTypeLike | Sequence[DTypeLike] | Mapping[str, DTypeLike] = None,
    input_shape: Sequence[int] | Sequence[Sequence[int]] | Mapping[str, Sequence[int]] | None = None,
) -> Path:
    """Write a Symbol and its weights as an ONNX file, and return `onnx_file_path`.

    `sym` is a Symbol or its JSON file. `params` is a .params file, a dict of arrays, or a list of such dicts.
    `in_shapes` and `in_types` have an entry for each input, in the order of `sym.list_inputs()` or by name.
    With `dynamic`, the axes that are None in `dynamic_input_shapes` stay open or, without those, all that can.
    Loss heads and the labels that only they need are dropped. `input_shape` and `input_type` are older spellings.
    """
    onnx = library()
    graph = Symbol(read_graph(sym).heads()) if isinstance(sym, (str, os.PathLike)) else sym
    if not isinstance(graph, Symbol):
        raise ArgumentTypeError(
            f"sym must be a Symbol or the name of its file, got {type(sym).__name__}. For a block, use export_block."
        )
    weights = matched(graph._values, _weights(params), "params")
    predictor = _predictor(graph, weights, _listed(in_shapes if input_shape is None else input_shape))
    refuse_unsupported(_operators(predictor._values))
    shapes = _by_name(graph, predictor, weights, in_shapes if input_shape is None else input_shape)
    dtypes = _for_each("in_types", in_types if input_type is None else input_type, shapes)
    used = predictor.list_inputs()
    names = [name for name in shapes if name in used]
    patterns: bool | Sequence[Pattern] = bool(dynamic)
    if dynamic_input_shapes is not None:
        if not dynamic:
            raise ArgumentError("dynamic_input_shapes needs dynamic=True.")
        given = _for_each("dynamic_input_shapes", _listed(dynamic_input_shapes), shapes)
        patterns = checked_patterns([given[name] for name in names], [shapes[name] for name in names])
    block = SymbolBlock(predictor, [symbol.var(name) for name in names])
    block.params.load_dict({name: weights[name] for name in block.params}, cpu(), cast_dtype=True, dtype_source="saved")
    examples = [zeros(shapes[name], cpu(), dtypes[name]) for name in names]
    try:
        model = model_for(block, examples, patterns, names, _output_names(predictor, names))
    except ArgumentTypeError as error:
        types = ", ".join(f"{name} as {np.dtype(x.dtype)}" for name, x in zip(names, examples, strict=True))
        error.advise(f"in_types gives {types}. Name the types that the model was made for, as in 'float32'.")
        raise
    if run_shape_inference:
        if sum(len(weight.raw_data) for weight in model.graph.initializer) > LARGEST_FILE:
            raise UnsupportedError("run_shape_inference needs a model below 2 GB. Leave it out; no runtime needs it.")
        model = onnx.shape_inference.infer_shapes(model)
    if verbose:
        print("\n".join(map(onnx.helper.printable_node, model.graph.node)))
    save(model, onnx_file_path)
    return onnx_file_path


def _predictor(graph: Symbol, weights: Mapping[str, NDArray], shapes: object) -> Symbol:
    """An output that needs a label stays only if `shapes` has one for that label."""
    labelled = Symbol(list(predicting(graph._values, graph.list_inputs()).values()))
    if isinstance(shapes, (tuple, list)) and len(shapes) >= len(set(labelled.list_inputs()) - weights.keys()):
        return labelled
    given = [*weights, *shapes] if isinstance(shapes, Mapping) else list(weights)
    return Symbol(list(predicting(graph._values, given).values()))


def _output_names(graph: Symbol, inputs: list[str]) -> list[str]:
    """As in MXNet's exports, an output has its node's name, and a number if the node has several."""
    taken = list(inputs)
    for listed in graph.list_outputs():
        name = re.sub(r"_output(\d*)$", r"\1", listed)
        while name in taken:
            name += "_output"
        taken.append(name)
    return taken[len(inputs) :]


def _operators(heads: Sequence[Value]) -> Iterator[str]:
    for node in expanded(heads, {}).nodes:
        yield node.op
        for subgraph in getattr(node.attrs.get("flow"), "subgraphs", ()):
            yield from _operators(subgraph.heads)


def _weights(params: Path | Weights | Sequence[Weights]) -> dict[str, NDArray]:
    given = named_arrays(params) if isinstance(params, (str, os.PathLike)) else params
    parts = given if isinstance(given, Sequence) else [given]
    if not all(hasattr(part, "items") for part in parts):
        raise ArgumentTypeError(
            f"params must be a file name, a dict of arrays or a list of those, got {type(params).__name__}."
        )

    def plain(x: object) -> NDArray:
        return x if isinstance(x, NDArray) else x._reduce() if isinstance(x, Parameter) else array(x)

    return {without_kind(name): plain(x) for part in parts for name, x in part.items()}


def _listed(shapes: object) -> object:
    """A lone shape as a list of one."""
    lone = isinstance(shapes, (tuple, list)) and shapes and not isinstance(shapes[0], (tuple, list))
    return [shapes] if lone else shapes


def _by_name(
    graph: Symbol, predictor: Symbol, weights: Mapping[str, NDArray], given: object
) -> dict[str, tuple[int, ...]]:
    """The inputs' shapes. Those of dropped labels may be among them."""
    order, used = list(dict.fromkeys(graph.list_inputs())), set(predictor.list_inputs())
    free = [name for name in order if name not in weights]
    needed = [name for name in free if name in used]
    saved = [name for name in order if name in needed or name == "data"]  # some checkpoints hold a batch
    shapes = _listed(given)
    if isinstance(shapes, (tuple, list)):
        names = next((names for names in (needed, saved, free) if len(names) == len(shapes)), None)
        shapes = names and _paired(predictor, weights, names, shapes)
    if not shapes or not isinstance(shapes, Mapping) or not set(needed) <= set(shapes) <= set(order):
        listed = ", ".join(needed[:8])
        if len(needed) > 8:
            listed += f" and {len(needed) - 8} more"
        raise ArgumentError(
            f"in_shapes must have a shape for each of the model's inputs ({listed}), got {given!r}. "
            "If some of those are weights, params does not belong to this graph."
        )
    for name, shape in shapes.items():
        if not isinstance(shape, (tuple, list)) or not all(isinstance(n, numbers.Integral) and n > 0 for n in shape):  # type: ignore[operator]
            raise ArgumentError(
                f"The shape of {name} must hold positive sizes, got {shape!r}. Mark open axes in dynamic_input_shapes."
            )
    return {name: tuple(shape) for name, shape in shapes.items()}


def _paired(graph: Symbol, weights: Mapping[str, NDArray], names: list[str], shapes: Sequence[Any]) -> dict[str, Any]:
    """In the graph's order or, if only that fits, by name: a block's data2 may be read before its data0."""
    pairings = [dict(zip(order, shapes, strict=True)) for order in (names, sorted(names, key=lambda n: (len(n), n)))]
    if pairings[0] == pairings[1]:
        return pairings[0]
    for pairing in pairings:
        known = {name: x.shape for name, x in weights.items()} | pairing
        with contextlib.suppress(MXNetError):
            graph.infer_shape_partial(**{name: known[name] for name in graph.list_inputs()})
            return pairing
    return pairings[0]


def _for_each(what: str, given: object, inputs: Mapping[str, object]) -> Mapping[str, Any]:
    if not isinstance(given, (tuple, list, Mapping)):
        return dict.fromkeys(inputs, given)
    if given.keys() != inputs.keys() if isinstance(given, Mapping) else len(given) != len(inputs):
        raise ArgumentError(f"{what} must have an entry for each of {', '.join(inputs)}, got {given!r}.")
    return given if isinstance(given, Mapping) else dict(zip(inputs, given, strict=True))
