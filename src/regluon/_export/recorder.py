"""Builds a graph out of what the dispatcher does while a block runs imperatively, with symbolic sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from .._compiler.effects import memory_root
from .._core.errors import HybridizeError, Location, user_location
from .._core.modes import state
from .._core.sizes import PlainNumber, Symbolic, hint, is_symbolic, pinned
from .._graph import VARIABLE, Graph, Node, Origin, Value
from .._ops.batch_norm import as_recorded
from .._ops.registry import Operator
from ..ndarray import NDArray
from ..ndarray._dispatch import proceed
from ..ndarray._interceptors import Chain, Network, OpCall, Tracer, active
from ..ndarray._tape import live_step
from ..ndarray._unsized import Unsized
from .control import ControlRecorder, Undo

_TRACED = "_traced"  # an array's attribute: (a recorder's token, the array's value in its graph)


class Obstacle(HybridizeError):
    """Something that a block does and a graph cannot."""

    def __init__(self, reason: str, location: Location | None) -> None:
        super().__init__(f"The block cannot be exported, because {reason} ({location}).")
        self.reason, self.line = reason, location


class Recorder(Tracer):
    keeps_literals = True

    def __init__(self, block: Network, undo: Undo) -> None:
        """`undo` collects the old values of the arrays that are written."""
        self.graph = self._current = Graph()  # the second changes inside loops and branches
        self.control = ControlRecorder(self, undo)
        self.captured: list[NDArray] = []  # the arrays behind graph.captured
        self.obstacle: Obstacle | None = None
        self._token = object()  # marks this recording's arrays, without keeping it alive
        self._blocks: list[tuple[tuple[str, ...], str]] = [((block._label,), block.prefix)]
        self._captured: dict[int, Value] = {}
        self._sizes: dict[tuple[Value, int], Value] = {}
        self._guarded: set[Value] = set()
        self._varying: set[Value] = set()  # values that depend on the call's arguments, or are sized by data
        self._shared: set[Value] = set()  # values whose memory something else can see
        self._branched = self._taped = False
        self._local: set[Value] = set()  # the values of the current graph
        self._closed: set[Value] = set()  # those of finished bodies

    # What the dispatcher and the blocks report.

    def parse(self, op: Operator, given: dict[str, Any]) -> dict[str, Any]:
        return op.parse({key: pinned(x) if _is_fixed(op, key) else hint(x) for key, x in given.items()})

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        op = call.op
        if op.writes or op.aux or op.opaque:
            op = as_recorded(op, call.attrs, state.training)
            self.control.before(op, call.inputs)
        try:
            outputs = proceed(call, rest)
        except Exception:
            if not self.control.exploring:  # if the block catches it, it has branched on something that no guard sees
                self.obstacle = Obstacle("it carries on after an operator has failed", user_location())
            raise
        self._record(op, call, outputs)
        return outputs

    def control_flow(self) -> ControlRecorder:
        return self.control

    def enter(self, block: Network, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self._blocks.append(((*self._blocks[-1][0], block._label), block.prefix))

    def leave(self, result: object) -> None:
        self._blocks.pop()

    def interrupt(self, reason: str) -> NoReturn:
        self.control.irreversible()
        self.obstacle = Obstacle(reason, user_location())
        raise self.obstacle

    def suspend(self) -> None:
        self.control.irreversible()

    def size(self, array: NDArray, make: Callable[[], NDArray]) -> None:
        self.control.irreversible()
        array._adopt(made := make())
        self._mark(array, self.value_of(made))

    def is_listening(self) -> bool:
        return active.tracer is self

    # Arrays.

    def add_input(self, argument: Any, name: str) -> Any:
        """The stand-in that the block gets for an array or a changing number."""
        node = Node(VARIABLE, name=name)
        if isinstance(argument, Unsized):
            self.interrupt("the shape of its loop's first state is open. Take the sizes from an input's shape")
        if isinstance(argument, NDArray):
            stand_in: Any = argument._alias()
            value = self._bind(stand_in, node)
            self._shared.add(value)
        else:
            stand_in = Symbolic(argument, value := node.add_output(number=argument), self)
        self._current.inputs.append(value)
        self._varying.add(value)
        return stand_in

    def _bind(self, array: NDArray, node: Node) -> Value:
        value = node.add_output(shape=tuple(array._data.shape), dtype=array._data.dtype, ctx=array._ctx)
        self._mark(array, value)
        self._local.add(value)
        return value

    def _mark(self, array: NDArray, value: Value) -> None:
        vars(array)[_TRACED] = self._token, value

    def made(self, array: NDArray) -> Value | None:
        """The place in the graph of an argument, or of an array that the call has made."""
        token, value = vars(array).get(_TRACED, (None, None))
        return value if token is self._token else None

    def value_of(self, array: NDArray) -> Value:
        """The array's place in the graph. One that the call did not make is captured by reference."""
        data = array._data  # settles an unsized array
        if value := self.made(array):
            return value
        if id(array) not in self._captured:
            value = Node(VARIABLE).add_output(shape=tuple(data.shape), dtype=data.dtype, ctx=array._ctx)
            value.node.origin = self._origin()
            self._captured[id(array)] = value
            self._shared.add(value)
            self.graph.captured.append(value)
            self.captured.append(array)
        return self._captured[id(array)]

    def _origin(self) -> Origin:
        return Origin(user_location(), *self._blocks[-1])

    def _add(self, op: str, inputs: list[Any], attrs: dict[str, Any], **more: Any) -> Node:
        node = Node(
            op, inputs, attrs, training=state.training, recording=state.recording, origin=self._origin(), **more
        )
        node.paused = state.paused
        self._current.nodes.append(node)
        self.check_open(node.operands())
        return node

    def _record(self, op: Operator, call: OpCall, outputs: list[NDArray]) -> None:
        inputs = call.inputs
        followed = {key: x for key, x in call.given.items() if is_symbolic(x) and not _is_fixed(op, key)}
        attrs = call.attrs | {op.renamed.get(key, key): self._linked(x) for key, x in followed.items()}
        operands = [x if x is None else self.value_of(x) for x in inputs]
        node = self._add(op.name, operands, attrs, name=call.name, ctx=call.ctx)
        values = [self._bind(output, node) for output in outputs]
        if op.sized_by_data or not self._varying.isdisjoint(node.operands()):
            self._varying.update(values)
        self._taped |= state.recording
        if op.writes:
            if state.recording and self._branched:  # whether that is allowed may depend on the path taken
                self.interrupt("it writes in place while recording, in or after a loop or cond")
            if "in_place" in op.attrs and inputs[0] is not None:
                self._note_write(node, inputs[0], outputs[0])
        if op.view or op.opaque or state.recording:  # the tape keeps a recorded operator's inputs
            self._shared.update(node.inputs[1:] if node.attrs.get("in_place") is False else node.inputs)
        if op.view or op.opaque:
            self._shared.update(values)
        if op.rank_varies and attrs.get("axis") is None and values[0] in self._varying:
            self.guard(self._number("rank", values[:1], {}, outputs[0].ndim), outputs[0].ndim)

    def _note_write(self, node: Node, target: NDArray, result: NDArray) -> None:
        """Where nobody else can see the target, the graph makes a new array instead, and stays free of writes."""
        before, after = node.inputs[0], node.outputs[0]
        off_the_tape = live_step(target) is None and not (self._branched and self._taped)
        if before in self._local and before not in self._shared and off_the_tape:
            node.attrs["in_place"] = False
        elif result._step is None:
            return
        elif before not in self._local or memory_root(before).node.op == VARIABLE:
            self.interrupt("it puts a recorded value into an array that outlives the call")
        else:
            self._shared.add(after)
        self._mark(target, after)

    # Loops and branches.

    @contextmanager
    def inner_graph(self) -> Iterator[Graph]:
        outer = self._current, self._local, self._sizes, self._guarded
        graph, self._branched = Graph(), True
        self._current, self._local, self._sizes, self._guarded = graph, set(), dict(self._sizes), set(self._guarded)
        try:
            yield graph
        finally:
            self._closed.update(graph.inputs, *(node.outputs for node in graph.nodes))
            self._current, self._local, self._sizes, self._guarded = outer

    def check_open(self, values: list[Value]) -> None:
        if self._closed and not self._closed.isdisjoint(values):
            self.interrupt("a value leaves the body of a loop or cond other than by being returned")

    def result_of(self, result: object) -> object:
        """The Value behind an array or a size that code returns; anything else as it is."""
        if isinstance(result, Unsized):
            self.interrupt("it returns an array whose shape is still open")
        if isinstance(result, NDArray):
            self.check_open([value := self.value_of(result)])
            return value
        return pinned(result)

    def record_control(
        self, op: str, inputs: list[Value], attrs: dict[str, object], results: list[NDArray]
    ) -> list[NDArray]:
        """The results may be arrays that the graph already knows, so the node's outputs are new objects."""
        node = self._add(op, inputs, {name: self._linked(attribute) for name, attribute in attrs.items()})
        outputs = [result._alias() for result in results]
        values = [self._bind(output, node) for output in outputs]
        self._varying.update(values)
        self._shared.update(inputs, values)
        return outputs

    # Numbers.

    def shape_of(self, array: NDArray) -> tuple[Any, ...]:
        value, shape = self.value_of(array), tuple(array._data.shape)
        if value not in self._varying:
            return shape
        for axis, size in enumerate(shape):
            if (value, axis) not in self._sizes:
                self._sizes[value, axis] = self._number("size", [value], {"axis": axis}, size).value
        return tuple(Symbolic(size, self._sizes[value, axis], self) for axis, size in enumerate(shape))

    def _number(self, op: str, inputs: list[Value], attrs: dict[str, object], number: PlainNumber) -> Symbolic:
        value = self._add(op, inputs, attrs).add_output(number=number)
        self._varying.add(value)
        return Symbolic(number, value, self)

    def _linked(self, attribute: Any) -> Any:
        if type(attribute) is Symbolic:
            return attribute.value if attribute.live else attribute.hint
        return tuple(map(self._linked, attribute)) if type(attribute) in (tuple, list) else attribute

    def arithmetic(
        self, function: Callable[..., PlainNumber], operands: tuple[object, ...], result: PlainNumber
    ) -> Symbolic:
        return self._number("arithmetic", [], {"function": function, "operands": self._linked(operands)}, result)

    def guard(self, number: Symbolic, equals: PlainNumber) -> None:
        """Make the graph valid only while the number has this value."""
        if number.value in self._guarded:
            return
        self._guarded.add(number.value)
        self._add("guard", [], {"number": number.value, "equals": equals})


def _is_fixed(op: Operator, attribute: str) -> bool:
    return op.opaque or attribute in op.fixed
