"""Turns a recorded graph into an ONNX model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from .._core.errors import HybridizeWarning, Location, MXNetError, UnsupportedError, warn
from .._core.version import VERSION
from .._graph import VARIABLE, Graph, Node, Value
from .._ops.registry import OPERATORS
from ._library import ELEMENT_TYPES, IR_VERSION, OPSET, library
from ._numbers import dtype_of
from ._table import CONVERSIONS
from ._terms import DATA, Axis, Builder, Dim, Term, array_of, const
from ._walk import BUILT_IN, Walk, needed_nodes

if TYPE_CHECKING:
    from onnx import ModelProto

Pattern = Sequence[int | str | None]  # for each axis: an int if it is fixed, and otherwise None or a name
_MOST_ATTEMPTS = 15  # enough for four decisions in a row. Each side adds a copy of the graph to the file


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


class Recording(NamedTuple):
    graph: Graph
    captured: Sequence[Tensor]  # the weights behind graph.captured
    names: Sequence[str] = ()  # theirs, where they have one


Contrary = Callable[[Sequence[int]], Recording | None]  # the block again, with these of its guards reversed


class _Converted(NamedTuple):
    walk: Walk
    inputs: list[Term]
    sizes: dict[Term, str]  # the labels of the inputs' open sizes
    results: list[Term]

    @property
    def fixes_axes(self) -> bool:
        return bool(self.walk.builder.settled or self.walk.pins)

    @property
    def kinds(self) -> list[tuple[torch.dtype, int]]:
        return [(result.dtype, result.ndim) for result in self.results]


def model_of(
    recording: Recording,
    dynamic: bool | Sequence[Pattern] = False,
    *,
    input_names: Sequence[str] = (),
    output_names: Sequence[str] = (),
    contrary: Contrary | None = None,
    notes: list[str] | None = None,
) -> ModelProto:
    """An onnx.ModelProto with the graph's inputs and outputs, in order.

    `dynamic` leaves every axis of the inputs open, or none, or those that a pattern for each input marks.
    An axis that the graph pins is fixed all the same, with a warning; given `notes`, warnings go there instead.
    `contrary` records what happens where a guard fails, so that the model need not stop there.
    A number among the inputs or outputs is an int64, float64 or bool tensor without axes.
    Where the graph writes to an input, the model computes the same outputs and leaves the caller's array alone.
    """
    onnx, graph = library(), recording.graph
    input_names = input_names or [f"input{position}" for position in range(len(graph.inputs))]
    output_names = output_names or [f"output{position}" for position in range(len(graph.outputs))]
    labels = _open_axes(graph, dynamic, input_names)
    convert = functools.partial(_converted, input_names=input_names, output_names=output_names, labels=labels)
    said: dict[str, Location | None] = {}
    while (converted := convert(recording)).fixes_axes:  # that makes other sizes constant, so convert again
        for axis in converted.walk.builder.settled:
            del labels[axis]
        if not converted.walk.builder.settled:
            for axes, what, location in converted.walk.pins:
                if fixed := [axis for axis in sorted(axes) if labels.pop(axis, None)]:
                    said[_pin_warning(graph, input_names, fixed, what, location)] = location
    others, unanswered = _other_sides(converted, contrary or (lambda guards: None), convert)
    if others:
        converted = convert(recording, others)
    walk = converted.walk
    with walk.builder.active():
        walk.builder.label = "output"
        body, constants = walk.builder.subgraph(converted.inputs, converted.results, output_names, converted.sizes)
    for location in unanswered:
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


def _converted(
    recording: Recording,
    others: Mapping[Node, Recording] | None = None,
    *,
    input_names: Sequence[str],
    output_names: Sequence[str],
    labels: dict[Axis, str],
) -> _Converted:
    refuse_unsupported(node.op for node in needed_nodes(recording.graph, nested=True))
    builder, others = Builder([*input_names, *output_names]), others or {}
    with builder.active():
        inputs, sizes = _inputs(builder, recording.graph, input_names, labels)
        known: dict[Value, Term] = {}
        weights: dict[int, Term] = {}  # the sides share them
        for graph, captured, names in (recording, *others.values()):
            known.update(zip(graph.inputs, inputs, strict=True))
            for value, tensor, name in zip(graph.captured, captured, names or [""] * len(captured), strict=True):
                if id(tensor) not in weights:
                    weights[id(tensor)] = builder.constant(array_of(tensor), name or "weight")
                known[value] = weights[id(tensor)]
        walk = Walk(builder, known, recording.graph, {guard: other.graph for guard, other in others.items()})
        return _Converted(walk, inputs, sizes, [const(result) for result in walk.outputs()])


def _other_sides(
    first: _Converted, contrary: Contrary, convert: Callable[[Recording], _Converted]
) -> tuple[dict[Node, Recording], list[Location]]:
    """The other sides of decisions that fit into the same model, and the lines of the decisions that have none."""
    others: dict[Node, Recording] = {}
    unanswered: list[Location] = []
    paths: list[tuple[list[int], Walk]] = [([], first.walk)]  # each with the guards that were reversed to reach it
    attempts = 0
    for reversed_guards, walk in paths:
        guards = [node for node in walk.graph.nodes if node.op == "guard"]
        behind = guards[: max(reversed_guards, default=-1) + 1]  # these led here, so they hold
        for guard, location in walk.checked.items():
            if guard in behind:
                continue
            if guard in guards and type(guard.attrs["equals"]) is bool and attempts < _MOST_ATTEMPTS:
                attempts += 1
                path = [*reversed_guards, guards.index(guard)]
                if (other := contrary(path)) and (alone := _if_it_fits(other, first, convert)):
                    others[guard] = other
                    paths.append((path, alone.walk))
                    continue
            unanswered.append(location)
    return others, unanswered


def _if_it_fits(other: Recording, first: _Converted, convert: Callable[[Recording], _Converted]) -> _Converted | None:
    try:
        alone = convert(other)
    except MXNetError:
        return None
    return alone if not alone.fixes_axes and alone.kinds == first.kinds else None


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
