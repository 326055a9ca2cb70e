"""Turns a recorded graph into an ONNX model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from .._core.errors import HybridizeWarning, Location, UnsupportedError, warn
from .._core.version import VERSION
from .._graph import VARIABLE, Graph
from .._ops.registry import OPERATORS
from ._library import ELEMENT_TYPES, IR_VERSION, OPSET, library
from ._numbers import dtype_of
from ._table import CONVERSIONS
from ._terms import DATA, Axis, Builder, Dim, Term, array_of, const
from ._walk import BUILT_IN, Walk, needed_nodes

if TYPE_CHECKING:
    from onnx import ModelProto

Pattern = Sequence[int | str | None]  # for each axis: an int if it is fixed, and otherwise None or a name


def unsupported(op_names: Iterable[str]) -> list[str]:
    """Those of the operators that have no conversion, sorted. Aliases and a Symbol's "null" are understood."""
    known = {*CONVERSIONS, *BUILT_IN, VARIABLE}
    return sorted({name for name in op_names if (OPERATORS[name].name if name in OPERATORS else name) not in known})


def refuse_unsupported(op_names: Iterable[str]) -> None:
    if missing := unsupported(op_names):
        raise UnsupportedError(
            f"ONNX export has no conversion for {', '.join(missing)}. Export the part of the model before "
            f"{'them' if len(missing) > 1 else 'it'}; mx.onnx.get_operator_support() lists what converts."
        )


def model_of(
    graph: Graph,
    captured: Sequence[Tensor],
    dynamic: bool | Sequence[Pattern] = False,
    *,
    input_names: Sequence[str] = (),
    output_names: Sequence[str] = (),
    weight_names: Sequence[str] = (),
    notes: list[str] | None = None,
) -> ModelProto:
    """An onnx.ModelProto with the graph's inputs and outputs, in order, and `captured` as its weights.

    `dynamic` leaves every axis of the inputs open, or none, or those that a pattern for each input marks.
    An axis that the graph pins is fixed all the same, with a warning; given `notes`, warnings go there instead.
    A number among the inputs or outputs is an int64, float64 or bool tensor without axes.
    Where the graph writes to an input, the model computes the same outputs and leaves the caller's array alone.
    """
    onnx = library()
    refuse_unsupported(node.op for node in needed_nodes(graph, nested=True))
    input_names = input_names or [f"input{position}" for position in range(len(graph.inputs))]
    output_names = output_names or [f"output{position}" for position in range(len(graph.outputs))]
    labels = _open_axes(graph, dynamic, input_names)
    said: dict[str, Location | None] = {}
    while True:  # a fixed axis makes other sizes constant, so the graph is converted again without it
        builder = Builder([*input_names, *output_names])
        with builder.active():
            inputs, sizes = _inputs(builder, graph, input_names, labels)
            weights = [
                builder.constant(array_of(tensor), name or "weight")
                for tensor, name in zip(captured, weight_names or [""] * len(captured), strict=True)
            ]
            walk = Walk(builder, dict(zip(graph.inputs + graph.captured, inputs + weights, strict=True)), graph)
            results = [const(result) for result in walk.outputs()]
            if not (builder.settled or walk.pins):
                builder.label = "output"
                body, constants = builder.subgraph(inputs, results, output_names, sizes)
                break
        for axis in builder.settled:
            del labels[axis]
        if not builder.settled:
            for axes, what, location in walk.pins:
                if fixed := [axis for axis in sorted(axes) if labels.pop(axis, None)]:
                    said[_pin_warning(graph, input_names, fixed, what, location)] = location
    for location in walk.checked:
        text = f"The block's Python decides something by a size ({location}). The ONNX model decides as it did for the"
        said[f"{text} examples, and stops with an error on inputs for which it would not."] = location
    if walk.narrowed:
        said[f"ONNX Runtime has no float64 form of {', '.join(walk.narrowed)}, so the model uses float32 there."] = None
    for message, place in said.items():
        if notes is None:
            warn(message, HybridizeWarning, place)
        else:
            notes.append(message)
    body.name = "model"
    model = onnx.helper.make_model(
        body,
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="regluon",
        producer_version=VERSION,
    )
    for term in reversed(constants):
        # Filled in place, since protobuf cannot copy a message of over 2 GB.
        weight = model.graph.initializer.add(name=term.name, dims=term.shape, data_type=ELEMENT_TYPES[term.dtype])
        weight.raw_data = term.array.astype(term.array.dtype.newbyteorder("<"), copy=False).tobytes()
    return model


def _open_axes(graph: Graph, dynamic: bool | Sequence[Pattern], names: Sequence[str]) -> dict[Axis, str]:
    """The name in the file of each axis that is open."""
    if isinstance(dynamic, bool):
        patterns: Sequence[Pattern] = [[None if dynamic else n for n in value.shape or ()] for value in graph.inputs]
    else:
        patterns = dynamic
    return {
        (position, axis): size or f"{names[position]}_{axis}"
        for position, pattern in enumerate(patterns)
        for axis, size in enumerate(pattern)
        if size is None or isinstance(size, str)
    }


def _inputs(
    builder: Builder, graph: Graph, names: Sequence[str], labels: dict[Axis, str]
) -> tuple[list[Term], dict[Term, str]]:
    """The inputs, and the labels of their open sizes. Axes with one label have one size."""
    inputs = []
    sizes: dict[str, Term] = {}
    for position, (value, name) in enumerate(zip(graph.inputs, names, strict=True)):
        builder.label = name
        if value.shape is None:
            inputs.append(builder.set_shape(Term(name, dtype_of(value.number), frozenset([DATA])), ()))
            inputs[-1].seen = value.number
            continue
        term = builder.set_shape(Term(name, value.dtype), [None] * len(value.shape))
        shape: list[Dim] = list(value.shape)
        for axis, seen in enumerate(value.shape):
            if label := labels.get((position, axis)):
                size = shape[axis] = sizes.setdefault(label, term.shape[axis])
                builder.axes.setdefault(size, []).append((position, axis))
                size.sources, size.seen = frozenset(builder.axes[size]), seen
        inputs.append(builder.set_shape(term, shape))
    return inputs, {size: label for label, size in sizes.items()}


def _pin_warning(graph: Graph, names: Sequence[str], axes: list[Axis], what: str, location: Location) -> str:
    shapes: Any = [value.shape for value in graph.inputs]
    fixed = ", ".join(f"axis {axis} of {names[position]} at {shapes[position][axis]}" for position, axis in axes)
    return f"The ONNX model fixes {fixed}, because {what} ({location}). Export it again for another size."
