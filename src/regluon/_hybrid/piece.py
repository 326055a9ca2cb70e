"""A stream as a compiled program. It serves every stream with the same operators, whatever their sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._compiler import Program, Sizes
from .._compiler.effects import written_by
from .._compiler.native.table import LOWERINGS
from .._core.errors import MXNetError
from .._core.modes import state, using
from .._core.moving import Move
from .._core.writes import addresses_of
from .._graph import VARIABLE, Graph, Node, Origin, Value
from .._ops.failures import explained
from .._ops.registry import OPERATORS
from ..ndarray import NDArray
from ..ndarray._pending import Spec, Weight
from ..ndarray._tape import Step, live_step
from .forms import Form, numbers_in
from .stream import Batch, Entry, Operand
from .tape_plan import TapePlan

Place = tuple[int, str]  # an entry's position, and the name of one of its attributes

_AXES = {"axis", "axes", "axis1", "axis2", "dim", "dim1", "dim2", "source", "destination"}
_ACTIVATION_BOUNDS = ((0, 6), (0, 1), (-1, 1))
_USUAL_WINDOWS = ((), (1, 1), (2, 2), (3, 3))


def structure_of(batch: Batch) -> tuple[object, ...]:
    return batch.wanted, *[(entry[0].structure, *entry[1:]) for entry in batch.entries]


def likely_sizes(batch: Batch) -> set[Place]:
    """The numbers that may follow a size which Python has read. As inputs from the start, they spare a compilation."""
    if batch.sized_from is None:
        return set()
    forms = enumerate((entry[0] for entry in batch.entries[batch.sized_from :]), batch.sized_from)
    return {(at, name) for at, form in forms for name in form.numbers if not _is_a_setting(form, name)}


def _is_a_setting(form: Form, name: str) -> bool:
    """Whether an attribute is one that sizes do not go into, and that the passes want to know."""
    op, attrs = form.op, form.attrs
    if op.name == "clip":
        return (attrs["a_min"], attrs["a_max"]) in _ACTIVATION_BOUNDS
    if name in ("shape", "newshape"):
        return max(numbers_in(attrs[name])) <= 0  # only codes, as in (0, -1)
    if op.name == "Pooling":
        return tuple(attrs.get("kernel", ())) in _USUAL_WINDOWS
    if op.name == "Pad":
        return False
    lowering = LOWERINGS.get(op.name)
    return name in _AXES or (lowering is not None and name not in lowering.free)


class Piece:
    def __init__(self, batch: Batch, varying: set[Place], origins: dict[int, Origin], backend: str | None) -> None:
        """The numbers in the `varying` attributes are inputs of the program, and the others are constants."""
        self.varying, self.origins, self.runs = sorted(varying), origins, 0
        self._forms = [entry[0] for entry in batch.entries]
        self.graph, self._inputs, self.weights, self._first_uses = _graph_of(batch, varying, origins)
        arrays = self.graph.inputs[: len(self._inputs)] + self.graph.captured
        self._tape = TapePlan(self.graph, arrays) if self.graph.taped else None
        changed = {value for node in self.graph.nodes for value in written_by(node)}
        self._states = [at for at, value in enumerate(arrays) if value in changed]
        self.program = Program(self.graph, self.weights)
        if backend:
            self.program.use(backend)

    @property
    def is_orphaned(self) -> bool:
        """Whether one of its weights has been replaced."""
        return any(weight.array() is None for weight in self.weights)

    def misfits(self, entries: Sequence[Entry]) -> set[Place]:
        """The attributes that are constants here, and have other values in these entries."""
        found = {
            (at, name)
            for at, (own, entry) in enumerate(zip(self._forms, entries, strict=True))
            if own is not entry[0] and own.numbers != entry[0].numbers
            for name, number in own.numbers.items()
            if entry[0].numbers[name] != number
        }
        return found.difference(self.varying)

    def sizes(self, entries: Sequence[Entry]) -> Sizes:
        shapes = [entries[at][0].inputs[position].shape for at, position in reversed(self._first_uses)]
        numbers = [number for at, name in self.varying for number in numbers_in(entries[at][0].attrs[name])]
        return Sizes([spec.shape for entry in entries for spec in entry[0].outputs] + shapes, numbers)

    def run(self, given: Sequence[NDArray], sizes: Sizes) -> list[NDArray] | None:
        """None if an input is a view of statistics that the piece updates, which its passes could not know."""
        count = len(self._inputs)
        arrays: list[Any] = [given[at] for at in self._inputs] + [weight.array() for weight in self.weights]
        if self._states and _shares_states(arrays, count, self._states):
            return None
        if self._tape is None:
            outputs = self._call([x._data for x in arrays], sizes)
            return [NDArray(x, v.ctx) for x, v in zip(outputs, self.graph.outputs, strict=True)]
        steps = list(map(live_step, arrays))
        tensors = [x._data if step is None else x._tracked for x, step in zip(arrays, steps, strict=True)]
        moves: list[Move] = []
        if self._tape.norms:
            with using(moves=moves):
                outputs = self._call(tensors, sizes)
            if state.torchs_moves is not None:
                state.torchs_moves += moves
        else:
            outputs = self._call(tensors, sizes)
        made = self._tape.steps(steps, moves)
        return [_wrapped(x, v, made.get(v.node.reaches)) for x, v in zip(outputs, self.graph.outputs, strict=True)]

    def _call(self, tensors: list[Tensor], sizes: Sizes) -> list[Tensor]:
        count = len(self._inputs)
        try:
            outputs = self.program([*tensors[:count], *sizes.numbers], tensors[count:], sizes)
        except Exception as error:
            raise self._as_imperative(error) from None
        self.runs += 1
        return outputs

    def _as_imperative(self, error: Exception) -> Exception:
        """With its operator, block and line. The shapes are known to be right, so little but memory can be lacking."""
        culprit = self.program.culprit(error)
        if culprit is None:
            return error
        node, operands = culprit
        failure = explained(OPERATORS[node.notes.get("was", node.op)], error, operands)
        if isinstance(failure, MXNetError) and node.origin:
            failure.blocks, failure.location = node.origin.blocks[1:], node.origin.location
        return failure


def _shares_states(arrays: list[NDArray], inputs: int, states: list[int]) -> bool:
    others = addresses_of(array._data for at, array in enumerate(arrays[:inputs]) if at not in states)
    return not others.isdisjoint(addresses_of(arrays[at]._data for at in states))


def _wrapped(output: Tensor, value: Value, step: Step | None) -> NDArray:
    if step is None:
        return NDArray(output, value.ctx)
    array = NDArray(output.detach(), value.ctx)
    array._step, array._tracked = step, output
    return array


def _graph_of(
    batch: Batch, varying: set[Place], origins: dict[int, Origin]
) -> tuple[Graph, list[int], list[Weight], list[tuple[int, int]]]:
    """The graph, which of the batch's inputs it takes, the weights that it captures, and where each is first read.

    The results' places count from the start of a call's shapes, and those of the inputs and weights from the end.
    """
    first_uses: list[tuple[int, int]] = []
    graph = Graph(taped=any(entry[0].recording for entry in batch.entries))
    values: dict[Operand, Value | None] = {None: None}
    inputs: list[int] = []
    weights: list[Weight] = []
    numbers: list[Value] = []

    def as_input(attribute: object) -> object:
        if type(attribute) in (int, float):
            numbers.append(
                Node(VARIABLE, name=f"number{len(numbers)}").add_output(number=attribute, place=len(numbers))
            )
            return numbers[-1]
        return tuple(map(as_input, attribute)) if type(attribute) is tuple else attribute

    count = 0
    for at, (form, *operands) in enumerate(batch.entries):
        for position, (operand, spec) in enumerate(zip(operands, form.inputs, strict=True)):
            if operand in values:
                continue
            first_uses.append((at, position))
            values[operand] = value = _output(Node(VARIABLE, name=f"in{len(inputs)}"), spec, -len(first_uses))
            if isinstance(operand, Weight):
                graph.captured.append(value)
                weights.append(operand)
            else:
                graph.inputs.append(value)
                inputs.append(~operand)
        attrs = form.attrs | {name: as_input(form.attrs[name]) for name in sorted(form.attrs) if (at, name) in varying}
        node = Node(form.op.name, [values[operand] for operand in operands], attrs, origin=origins.get(at))
        node.training, node.recording, node.ctx = form.training, form.recording, form.ctx
        graph.nodes.append(node)
        for spec in form.outputs:
            values[count], count = _output(node, spec, count), count + 1
    graph.inputs += numbers
    graph.outputs = [output for position in batch.wanted if (output := values[position])]
    return graph, inputs, weights, first_uses


def _output(node: Node, spec: Spec, place: int) -> Value:
    return node.add_output(shape=spec.shape, dtype=spec.dtype, ctx=spec.ctx, place=place)
