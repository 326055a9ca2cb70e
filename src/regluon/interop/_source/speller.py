"""Turns a recorded graph into statements, each of which knows the call that it ran in."""

from __future__ import annotations

import collections
import re
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ..._compiler.effects import written_by
from ..._export.lowering import is_our_own
from ..._export.numbers import NUMBER_OPS
from ..._export.runs import Trace
from ..._graph import VARIABLE, Node, Value
from ..._ops.registry import OPERATORS
from ...gluon import Block, Parameter, SymbolBlock
from ...ndarray import NDArray
from . import spellings
from .calls import CallRecorder, Visit, form_of
from .code import Arg, Call, Form, Layer, Maker, Operand, Path, Source, Step, Var
from .table import SPELLINGS, Unwritable, Use, constant, maker

_WEIGHT_ENDING = re.compile(r"_?(weight|gamma|alpha|parameters)$")


class Draft(NamedTuple):
    root: Call
    inputs: list[Var]
    steps: list[Step]
    outputs: list[Operand]


class Speller:
    """One serves a block's recordings in both modes, which then share their layers."""

    def __init__(self, block: Block, dtype: torch.dtype | None) -> None:
        """`dtype` is that of all the model's floats, if they have one."""
        self.dtype = dtype
        self.parameters: dict[int, Parameter] = {
            id(array): each for each in block.collect_params().values() for array in each._arrays.values()
        }
        self._layers: dict[Hashable, Layer] = {}
        self._paths: dict[Block, dict[Block | Parameter, Path]] = {}

    def spell(self, trace: Trace, recorder: CallRecorder, is_training: bool, left_out: Collection[Node]) -> Draft:
        graph, self.is_training = trace.graph, is_training
        self.visits, self.readers = recorder.visits, graph.users()
        self.exact: dict[Value, tuple[Operand, torch.dtype, Node]] = {}
        self._arrays = dict(zip(graph.captured, trace.captured, strict=True))
        self._known: dict[Value, Operand] = {}
        self._calls: dict[Visit, Call] = {}
        self._steps: list[Step] = []
        inputs = [Var() for _ in graph.inputs]
        for value, variable in zip(graph.inputs, inputs, strict=True):
            self.bind(value, variable)
            variable.is_float &= not any(node and _reads_ids(node, value) for node in self.readers[value])
        for visit, nodes in _by_visit(graph.nodes, self.visits):
            if not spellings.whole_call(Use(self, nodes[0]), visit, nodes):
                for node in nodes:
                    if node not in left_out:
                        self._spell(node)
        root = self._call(recorder.root)
        outputs = [self._size(value) if value.shape is None else self.operand(value) for value in graph.outputs]
        for visit, call in self._calls.items():
            self._describe(visit, call)
        return Draft(root, inputs, self._steps, outputs)

    def _spell(self, node: Node) -> None:
        if node.outputs and all(value in self._known for value in node.outputs):
            return
        if node.op in NUMBER_OPS and not _is_needed_guard(node):
            return
        use, op = Use(self, node), OPERATORS[node.op]
        try:
            if node.op not in SPELLINGS:
                raise Unwritable
            if op.writes and written_by(node):
                raise Unwritable("of an array that something else can see")
            if node.op != "Dropout" and op.draws(node.attrs, node.training) != op.draws(node.attrs, self.is_training):
                raise Unwritable("in a mode of the block's own")
            result = SPELLINGS[node.op](use, *(value and use.text(value) for value in node.inputs))
            texts = [result] if isinstance(result, str) else result
            for value, text in zip(node.outputs, texts, strict=False):
                if node.paused and value.dtype.is_floating_point:
                    text = f"{use.emit(text)}.detach()"
                if value not in self._known:
                    self.bind(value, use.operand(text) or use.variable(text))
        except Unwritable as problem:
            title = " ".join(filter(None, [spellings.title_of(node), str(problem)]))
            inputs = [self.operand(value) for value in node.inputs if value is not None]
            targets = [Var() for _ in node.outputs]
            # A write counts although the graph shows nothing that reads its result.
            self.add(Step([] if op.writes else targets, "", inputs, comment=self._place(node), problem=title), node)
            self._known.update(zip(node.outputs, targets, strict=True))

    def _size(self, value: Value) -> Var:
        use = Use(self, value.node)
        return use.variable(use.number(value, "size"), "size")

    def _place(self, node: Node) -> str:
        """Where its user would look for a node."""
        if node.origin is None or isinstance(self.visits[node].block, SymbolBlock):
            return f"node {node.name!r}"
        return f"{node.origin.blocks[-1]} ({node.origin.location})"

    def add(self, step: Step, node: Node) -> None:
        step.call = self._call(self.visits[node])
        self._steps.append(step)

    def bind(self, value: Value, operand: Operand) -> None:
        self._known[value] = operand
        if isinstance(operand, Var):
            operand.is_float = value.dtype is self.dtype
            operand.hint = operand.hint or _hint(value)

    def is_known(self, value: Value) -> bool:
        return value in self._known

    def operand(self, value: Value) -> Operand:
        if value not in self._known:
            self._known[value] = self.whole(self._arrays[value])
        return self._known[value]

    # Weights.

    def whole(self, array: NDArray) -> Layer:
        parameter = self.parameters.get(id(array))
        return self.stored(self._itself(array), parameter.name if parameter else "constant")

    def _itself(self, array: NDArray) -> Source:
        if id(array) in self.parameters:
            return Source(id(self.parameters[id(array)]), (array,), lambda tensor: tensor)
        return constant(array._data)

    def source(self, value: Value, through: Collection[str]) -> Source | None:
        if value in self._arrays:
            return self._itself(self._arrays[value])
        node = value.node
        if node.op not in through or len(node.operands()) != len(node.inputs):
            return None
        parts = [part for each in node.inputs if (part := self.source(each, through))]
        if len(parts) != len(node.inputs):
            return None

        def make(*tensors: Tensor) -> Tensor:
            rest = iter(tensors)
            inputs = [part.make(*(next(rest) for _ in part.arrays)) for part in parts]
            result: Tensor = OPERATORS[node.op].fn(*inputs, **node.attrs)
            return result

        arrays = tuple(array for part in parts for array in part.arrays)
        return Source((node.op, repr(node.attrs), *(part.key for part in parts)), arrays, make)

    def stored(self, source: Source, name: str) -> Layer:
        """A tensor that no layer holds."""
        if source.key not in self._layers:
            tensor = source.make(*(array._data for array in source.arrays))
            learns = tensor.is_floating_point() and any(self.parameters[id(x)]._differentiable for x in source.arrays)
            sizes = [Arg("size", size) for size in tensor.shape or [()]]
            zeros = Maker("torch.zeros", (*sizes, Arg("dtype", tensor.dtype, torch.float32)))
            made = maker("nn.Parameter" if learns else "nn.Buffer", data=zeros)
            self._layers[source.key] = Layer(made, name, {"": source})
        return self._layers[source.key]

    def layer(self, made: Maker, tensors: Mapping[str, Source], node: Node) -> Layer:
        weights = [self.parameters[id(array)].name for source in tensors.values() for array in source.arrays]
        name = re.sub(r"_fwd$", "", node.name or "")
        if weights and (ending := _WEIGHT_ENDING.search(weights[0])) and node.op != "RNN":
            name = (weights[0][: ending.start()] or name).removesuffix("_i2h" if "Cell" in made.callee else "")
        # Layers without weights are told apart by name, except dropout, which every step of a cell names anew.
        key = (
            made,
            tuple(source.key for source in tensors.values()),
            "" if tensors or "Dropout" in made.callee else name,
        )
        layer = self._layers.setdefault(key, Layer(made, name, tensors))
        if not tensors and layer.name != name:
            layer.name = ""
        return layer

    # Calls.

    def _call(self, visit: Visit) -> Call:
        if visit not in self._calls:
            block, outer = visit.block, visit.parent
            path = self._paths_in(outer.block).get(block, (block._label,)) if outer else ()
            form = form_of(block)
            if outer is None and form is Form.LAYER:
                form = Form.BLOCK
            self._calls[visit] = Call(self._call(outer) if outer else None, type(block).__name__, block, path, form)
        return self._calls[visit]

    def _paths_in(self, block: Block) -> dict[Block | Parameter, Path]:
        if block not in self._paths:
            paths = self._paths[block] = {}
            pending: collections.deque[tuple[Path, Block]] = collections.deque([((), block)])
            while pending:
                path, holder = pending.popleft()
                for name, parameter in holder._reg_params.items():
                    paths.setdefault(parameter, (*path, name))
                for name, child in holder._children.items():
                    if child not in paths:
                        paths[child] = (*path, name)
                        pending.append((paths[child], child))
        return self._paths[block]

    def _describe(self, visit: Visit, call: Call) -> None:
        def variables(names: Mapping[Value, str]) -> dict[Var, str]:
            found: dict[Var, str] = {}
            for value, name in names.items():
                if isinstance(known := self._known.get(value), Var):
                    found.setdefault(known, name)
            return found

        call.arguments, call.names, call.lists = map(variables, (visit.arguments, visit.names, visit.lists))
        call.results = list(variables(dict.fromkeys(visit.results, "")))

    def name_members(self, steps: list[Step]) -> None:
        """Name each layer after the attribute in which its block has its weight."""
        for step in steps:
            call = step.call
            if call is None or not isinstance(call.key, Block) or isinstance(call.key, SymbolBlock):
                continue
            for layer in step.layers:
                arrays = [array for source in layer.tensors.values() for array in source.arrays]
                path = self._paths_in(call.key).get(self.parameters[id(arrays[0])], ()) if arrays else ()
                name = "_".join(path)
                if layer.is_module:
                    name = "" if call.form is Form.LAYER or len(arrays) > 4 else _WEIGHT_ENDING.sub("", name)
                call.paths[layer] = (name if name or layer.is_module else layer.name,)


def _by_visit(nodes: list[Node], visits: Mapping[Node, Visit]) -> list[tuple[Visit, list[Node]]]:
    runs: list[tuple[Visit, list[Node]]] = []
    for node in nodes:
        if not runs or runs[-1][0] is not visits[node]:
            runs.append((visits[node], []))
        runs[-1][1].append(node)
    return runs


def _is_needed_guard(node: Node) -> bool:
    """Later statements were written for the rank that `squeeze()` gave."""
    if node.op != "guard":
        return False
    number = node.attrs["number"].node
    return not is_our_own(node) or (number.op == "rank" and number.inputs[0].node.op.endswith("squeeze"))


def _reads_ids(node: Node, value: Value) -> bool:
    """Such an input may be given as integers."""
    op = OPERATORS[node.op]
    return any(each is value and op.input_name(at) in op.free_dtype for at, each in enumerate(node.inputs))


def _hint(value: Value) -> str:
    node = value.node
    if node.op == VARIABLE:
        return ""
    # Steps of a cell are named t0_, t1_..., and operators without a name get their own with a number.
    name = re.sub(r"^(.*_)?t\d+_|_fwd$|_shares$", "", node.name or "")
    name = re.sub(r"_\d+$", "", name)  # an export numbers the later uses of one name
    is_automatic = not name or re.search(r"(^|_)(plus|minus|mul|div|scalar|add|sub|activation)\d+$", name)
    return "" if is_automatic else name
