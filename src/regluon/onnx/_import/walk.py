"""Turns a model's graph into a Symbol, node by node."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._core.errors import FormatError, MXNetError, UnsupportedError
from ..._core.modes import using
from ..._formats.files import Path
from ..._graph import VARIABLE
from ...ndarray import NDArray
from ...symbol import Group, Symbol, var
from . import axes, elementwise, indexing, layers, recurrent, reduction, resizing, windows  # noqa: F401  (converters)
from .files import ModelFile, dtype_of, library
from .sizes import Inexact, Open, Size, op, product
from .table import CONVERTERS, FOLDERS, Node
from .values import Known, Value, Weights, stored

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto, ValueInfoProto

_SMALL = 4096  # elements of a constant that is worth computing now
_UNNAMED = ("", "?", "*", "None")  # what some writers call every open size
_DRAWING = ("Random", "Multinomial", "Dropout")


class Imported(NamedTuple):
    symbol: Symbol
    inputs: list[str]  # in the file's order
    weights: dict[str, NDArray]


def read(path: Path) -> Imported:
    with using(np_shape=False, np_array=False):
        return _Walk(ModelFile(path)).imported()


def _subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _names(graph: GraphProto) -> Iterator[str]:
    """Every name that a graph mentions."""
    yield from (value.name for value in (*graph.input, *graph.initializer, *graph.output))
    for node in graph.node:
        yield from (*node.input, *node.output)
        for inner in _subgraphs(node):
            yield from _names(inner)


def _needed(graph: GraphProto) -> tuple[list[NodeProto], set[str]]:
    """The nodes that the outputs depend on, each after those that it reads, and the names that are read."""
    makers = {name: index for index, node in enumerate(graph.node) for name in node.output if name}
    used = {value.name for value in graph.output}
    order, seen = [], set()
    stack = [(makers[value.name], False) for value in reversed(graph.output) if value.name in makers]
    while stack:
        index, ready = stack.pop()
        if ready:
            order.append(graph.node[index])
        elif index not in seen:
            seen.add(index)
            node = graph.node[index]
            names = [*node.input, *(name for inner in _subgraphs(node) for name in _names(inner))]
            used.update(names)
            stack += [(index, True), *((makers[name], False) for name in reversed(names) if name in makers)]
    return order, used - {""}


def _kind(node: NodeProto) -> str:
    return str(node.op_type) if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


class _Walk:
    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.weights = Weights(set(_names(file.model.graph)), {value.name for value in file.inputs()})
        self.values: dict[str, Value | None] = {}  # None after a node that cannot be imported
        self.problems: dict[str, list[str]] = collections.defaultdict(list)
        self.sizes: dict[str, Open] = {}  # by the names under which ONNX's inference sees them
        self.habits: set[str] = set()
        self.named: set[object] = set()

    def imported(self) -> Imported:
        graph, inputs = self.file.model.graph, self.file.inputs()
        if not all(isinstance(name, str) for name in _names(graph)):
            raise FormatError(f"{self.file.name} is damaged: a name in it is not text.")
        shared: dict[str, Open] = {}
        variables = {}
        for declared in inputs:
            self.values[declared.name] = None
            with self.reporting(f"The input {declared.name!r}"):
                variables[declared.name] = self.input(declared, shared)
        self.convert_graph(graph)
        outputs = []
        for declared in graph.output:
            if (value := self.find(declared.name)) is not None:
                with self.reporting(f"The output {declared.name!r}"):
                    outputs.append((value.sym, value))
        if self.problems:
            lines = [f"\n  {kind}: {'; '.join(reasons)}." for kind, reasons in sorted(self.problems.items())]
            raise UnsupportedError(
                f"{self.file.name} cannot be imported.{''.join(lines)}\nONNX Runtime can run such a model as it is."
            )
        heads = [head for head, _ in outputs]
        present = set(Group(heads).list_inputs())
        for name, variable in variables.items():
            if name not in present:  # its shape may be all that counted, and the caller will still pass it
                nothing = op("cast", op("zeros_like", op("size_array", variable)), dtype=outputs[0][1].stored)
                heads[0] = op("broadcast_add", heads[0], nothing)
        for at, (_, value) in enumerate(outputs):
            if value.dtype.kind == "b":
                heads[at] = op("cast", heads[at], dtype="bool")
        symbol = Group(heads)
        weights = {name: self.weights.arrays[name] for name in symbol.list_inputs() if name not in variables}
        return Imported(symbol, list(variables), weights)

    @contextlib.contextmanager
    def reporting(self, kind: str) -> Iterator[None]:
        try:
            yield
        except UnsupportedError as error:
            if (reason := str(error).rstrip(".")) not in self.problems[kind]:
                self.problems[kind].append(reason)

    def input(self, declared: ValueInfoProto, shared: dict[str, Open]) -> Symbol:
        if not declared.type.HasField("tensor_type"):
            raise UnsupportedError("it is not a tensor")
        tensor = declared.type.tensor_type
        dtype = dtype_of(tensor.elem_type)
        sizes = [max(size.dim_value, 0) for size in tensor.shape.dim]
        # MXNet's programs pass ids and masks as float32, so an input of integers takes any dtype.
        floating = stored(dtype) == dtype.name and dtype.kind == "f"
        variable = var(declared.name, shape=sizes or None, dtype=dtype if floating else None)
        shape: list[Size] = []
        for axis, size in enumerate(tensor.shape.dim):
            own = Open.of(variable, axis)
            shape.append(sizes[axis] or (own if size.dim_param in _UNNAMED else shared.setdefault(size.dim_param, own)))
        symbol = variable if floating else op("cast", variable, dtype=stored(dtype))
        self.values[declared.name] = Value(symbol, dtype, shape if tensor.HasField("shape") else None)
        return variable

    def find(self, name: str) -> Value | None:
        if name not in self.values:
            raise FormatError(f"{self.file.name} is damaged: nothing in it computes {name!r}.")
        return self.values[name]

    def convert_graph(self, graph: GraphProto) -> None:
        nodes, used = _needed(graph)
        for sparse in graph.sparse_initializer:
            self.values[sparse.values.name] = None
            self.problems["Sparse weights"] = ["they are not read"]
        for tensor in graph.initializer:
            if tensor.name in used:
                contents = self.file.array(tensor)
                learned = contents.dtype.kind == "f" and contents.ndim > 0
                self.values[tensor.name] = Known(contents, contents.dtype, self.weights, tensor.name, learned)
        for proto in nodes:
            inputs = [self.find(name) if name else None for name in proto.input]
            ready = all(value is not None for name, value in zip(proto.input, inputs, strict=True) if name)
            results: Sequence[Value | None] = ()
            with self.reporting(_kind(proto)):
                if _kind(proto) not in CONVERTERS and _kind(proto) != "If":
                    raise UnsupportedError("there is no such operator here")
                if ready:
                    results = self.checked(proto, inputs, used)
            if ready and not results:
                results = self.stand_ins(proto, inputs)
            self.values.update(dict.fromkeys(proto.output))
            self.values.update(zip(proto.output, results, strict=False))

    def checked(self, proto: NodeProto, inputs: list[Value | None], used: set[str]) -> Sequence[Value | None]:
        onnx = library()
        faults = onnx.checker.ValidationError, onnx.shape_inference.InferenceError, onnx.defs.SchemaError, MXNetError
        try:
            attrs = {attribute.name: self.file.attribute(attribute) for attribute in proto.attribute}
            wanted = [name in used for name in proto.output]
            node = Node(proto.op_type, self.file.opset, attrs, list(proto.output), wanted, self.weights, self.habits)
            return self.branch(node, *inputs) if node.kind == "If" else self.convert(proto, node, inputs)
        except (UnsupportedError, FormatError):
            raise
        except (*faults, ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise FormatError(
                f"{self.file.name}: the {proto.op_type} node {proto.name or proto.output[0]!r} is not valid: {error}"
            ) from error

    def branch(self, node: Node, condition: Any) -> Sequence[Value | None]:
        graph = node.attrs["then_branch" if node.contents(condition, "condition").item() else "else_branch"]
        outer = dict(self.values)
        self.convert_graph(graph)
        results = [self.find(value.name) for value in graph.output]
        self.values.update(outer)
        return results

    def convert(self, proto: NodeProto, node: Node, inputs: list[Value | None]) -> list[Value]:
        given = [value for value in inputs if value is not None]
        types = self.inferred(proto, inputs)
        learned = any(value.learned for value in given)
        constant = all(value.constant for value in given) and not node.kind.startswith(_DRAWING)
        if node.kind in FOLDERS and types[0] and all(x.known is not None for x in given) and not (learned and constant):
            with contextlib.suppress(Inexact):
                contents = FOLDERS[node.kind](node, *inputs)
                return [Known(contents, types[0][0], self.weights, node.outputs[0])]
        made = CONVERTERS[node.kind](node, *inputs)
        made = made if isinstance(made, list) else [made]
        if any(node.used[len(made) :]):
            raise UnsupportedError(f"only {len(made)} of its outputs can be computed")
        results = []
        for result, found, name in zip(made, types, node.outputs, strict=False):
            value = result if isinstance(result, Value) else self.typed(result, found or (given[0].dtype, None))
            if not isinstance(value, Known) and value not in given:
                value.constant, value.learned = constant, learned
                value = self.settled(value, name)
            results.append(value)
        if not isinstance(results[0], Known) and results[0] not in given:
            head = results[0].sym._values[0].node
            if proto.name and head.op != VARIABLE and head not in self.named:
                head.name = proto.name
        self.named.update(value.sym._values[0].node for value in results if not isinstance(value, Known))
        return results

    def settled(self, value: Value, name: str) -> Value:
        """A small constant is computed now, so that it can become an attribute."""
        count = None if value.declared is None else product(value.shape)
        if count == 0:
            return Known(np.zeros([x if isinstance(x, int) else 0 for x in value.shape]), value.dtype, self.weights)
        stored(value.dtype)
        if value.constant and not value.learned and isinstance(count, int) and count <= _SMALL:
            return Known(self.weights.contents(value), value.dtype, self.weights, name)
        return value

    def typed(self, symbol: Symbol, found: tuple[Any, Any]) -> Value:
        dtype, dims = found
        if dims is None:
            return Value(symbol, dtype, None)
        shape = [
            size.dim_value if size.HasField("dim_value") else self.sizes.get(size.dim_param) or Open.of(symbol, axis)
            for axis, size in enumerate(dims)
        ]
        if any(isinstance(size, int) and size < 0 for size in shape):
            raise ValueError("its input is too small for it")
        return Value(symbol, dtype, shape)

    def inferred(self, proto: NodeProto, inputs: list[Value | None]) -> list[tuple[Any, Any] | None]:
        """Each output's dtype and sizes, by ONNX's own rules. They check the node as well."""
        onnx, opset = library(), max(self.file.opset, 7)  # earlier operators have no rules
        kind = {"SpatialBN": "BatchNormalization"}.get(proto.op_type, proto.op_type)
        legacy = any(attribute.name == "broadcast" and attribute.i for attribute in proto.attribute) and kind != "Gemm"
        if kind == "FC" or legacy or (self.file.opset < 6 and kind in ("Reshape", "Cast", "Pad", "Concat")):
            return [None] * len(proto.output)
        schema = onnx.defs.get_schema(kind, opset) if self.file.opset > 8 else _earliest_schema(kind, opset)
        names = [f"x{at}" if value else "" for at, value in enumerate(inputs)]
        plain = onnx.helper.make_node(kind, names, [name and f"y{at}" for at, name in enumerate(proto.output)])
        for attribute in proto.attribute:
            if attribute.name in schema.attributes:
                plain.attribute.append(attribute)
        types, data = {}, {}
        for name, value in zip(names, inputs, strict=True):
            if value is None:
                continue
            self.sizes.update({size.name: size for size in value.declared or () if isinstance(size, Open)})
            dims = value.declared and [size.name if isinstance(size, Open) else int(size) for size in value.shape]
            types[name] = onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(value.dtype), dims)
            if value.known is not None and value.constant and value.known.size <= _SMALL and value.dtype != "int32":
                data[name] = onnx.numpy_helper.from_array(value.known, name)
        types[""] = onnx.TypeProto()
        found = onnx.shape_inference.infer_node_outputs(
            schema, plain, types, data, opset_imports=[onnx.helper.make_opsetid("", opset)]
        )
        tensors = [found[name].tensor_type if name in found else None for name in plain.output]
        return [
            (dtype_of(x.elem_type), x.shape.dim if x.HasField("shape") else None) if x and x.elem_type else None
            for x in tensors
        ]

    def stand_ins(self, proto: NodeProto, inputs: list[Value | None]) -> list[Value | None]:
        """Results for a node that failed, so that the problems of later nodes are found too."""
        try:
            types = self.inferred(proto, inputs) if _kind(proto) == proto.op_type else []
            return [self.typed(var("unknown"), x) if x and x[1] is not None else None for x in types]
        except Exception:  # the node is reported already
            return []


def _earliest_schema(kind: str, opset: int) -> Any:
    """Old writers used operators, such as Expand, a little before the opset that has them."""
    defs = library().defs
    for version in range(opset, 10):
        with contextlib.suppress(defs.SchemaError):
            return defs.get_schema(kind, version)
    return defs.get_schema(kind, opset)
