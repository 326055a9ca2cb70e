"""Builds a graph out of what the dispatcher does while a block runs imperatively."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from .._compiler.effects import memory_root
from .._core.context import Context
from .._core.errors import Location, user_location
from .._core.modes import state
from .._core.sizes import Symbolic, is_symbolic, pinned
from .._frontend.binding import ONE_DRAW
from .._graph import VARIABLE, Graph, Node, Origin, Value
from .._ops.registry import Operator
from ..ndarray import NDArray
from ..ndarray._tape import live_step
from ..ndarray._unsized import Unsized
from .control import ControlFlow
from .surroundings import Surroundings


class Remark(NamedTuple):
    """Something to tell the user about a line of a block."""

    text: str
    location: Location


class Recorder:
    def __init__(self, block: Any, surroundings: Surroundings, report: Callable[[Remark], None]) -> None:
        self.token = object()  # marks this recording's arrays and numbers, without keeping it alive
        self.graph = self._current = Graph()  # the second changes inside loops and branches
        self.control = ControlFlow(self)
        self.captured: list[NDArray] = []  # the arrays behind graph.captured
        self.parameters: dict[Any, None] = {}
        self.obstacle: Remark | None = None  # why the call cannot be compiled
        self.remarks: list[Remark] = []  # where MXNet's hybridize() meant something else
        self.made: list[weakref.ref[Any]] = []  # arrays and numbers that must not outlive the call
        self.writes = False
        self.drew_from = ""
        self.saw_open_parameter = False  # it read a shape that will be another on the next call
        self._surroundings, self._report = surroundings, report
        self._blocks: list[tuple[tuple[str, ...], str]] = [((block._label,), block.prefix)]
        self._captured: dict[int, Value] = {}
        self._sizes: dict[tuple[Value, int], Value] = {}
        self._guarded: set[Value] = set()
        self._varying: set[Value] = set()  # values that depend on the call's arguments, or are sized by data
        self._shared: set[Value] = set()  # values whose memory something else can see
        self._after_opaque: set[Value] = set()  # numbers that cannot be checked before the user's operators have run
        self._opaque = self._branched = self._taped = False
        self._local: set[Value] = set()  # the values of the current graph
        self._closed: set[Value] = set()  # those of finished bodies
        self._single_draws: dict[Value, Location] = {}

    # Blocks.

    def enter(self, block: Any) -> None:
        for hook in (*block._forward_pre_hooks.values(), *block._forward_hooks.values(), *block._op_hooks.values()):
            code = getattr(hook, "__code__", None)
            self.abandon(f"{block._label} has a hook", code and Location(code.co_filename, code.co_firstlineno))
        self._blocks.append(((*self._blocks[-1][0], block._label), block.prefix))

    def leave(self) -> None:
        self._blocks.pop()

    def abandon(self, reason: str, location: Location | None = None) -> None:
        """Give up on the graph. The call goes on, imperatively."""
        self.control.irreversible()
        self.obstacle = self.obstacle or Remark(reason, location or user_location())
        state.recorder = None
        self._report(self.obstacle)

    def failed(self) -> None:
        """An operator has raised. If the block catches that, it has branched on something that no guard sees."""
        self.control.irreversible()
        self.obstacle = Remark("it carries on after an operator has failed", user_location())
        state.recorder = None

    def note_draws(self) -> None:
        """Look whether the block's own code has drawn from Python's or NumPy's generators."""
        self.drew_from = self.drew_from or next(self._surroundings.generators.changes(), "")

    def knows(self, thing: Any) -> bool:
        return self._surroundings.knows(thing)

    # Arrays.

    def add_input(self, argument: Any, name: str) -> Any:
        """The stand-in that the block gets for an array or a changing number."""
        node = Node(VARIABLE, name=name)
        if isinstance(argument, Unsized):
            self.abandon("the shape of its loop's first state is open. Take the sizes from an input's shape")
            return argument
        if isinstance(argument, NDArray):
            stand_in: Any = argument._alias()
            value = self._bind(stand_in, node)
            self._shared.add(value)
        else:
            stand_in = self._symbolic(argument, value := node.add_output(number=argument))
        self._current.inputs.append(value)
        self._varying.add(value)
        return stand_in

    def _bind(self, array: NDArray, node: Node) -> Value:
        value = node.add_output(shape=tuple(array._data.shape), dtype=array._data.dtype, ctx=array._ctx)
        array._traced = self.token, value
        self._local.add(value)
        self.made.append(weakref.ref(array))
        return value

    def is_traced(self, array: NDArray) -> bool:
        return array._traced is not None and array._traced[0] is self.token

    def value_of(self, array: NDArray) -> Value:
        """The array's place in the graph. One that the call did not make is captured by reference."""
        data = array._data  # settles an unsized array
        if self.is_traced(array):
            value: Value = array._traced[1]
            return value
        if id(array) not in self._captured:
            value = Node(VARIABLE).add_output(shape=tuple(data.shape), dtype=data.dtype, ctx=array._ctx)
            value.node.origin = self._origin()
            self._captured[id(array)] = value
            self._shared.add(value)
            self.graph.captured.append(value)
            self.captured.append(array)
        return self._captured[id(array)]

    def same_array(self, array: NDArray, other: NDArray) -> None:
        array._traced = self.token, self.value_of(other)
        if self.is_traced(other):
            self.made.append(weakref.ref(array))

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

    def record(
        self,
        op: Operator,
        inputs: Sequence[NDArray | None],
        attrs: dict[str, Any],
        given: dict[str, Any],
        outputs: Sequence[NDArray],
        ctx: Context,
        name: str | None,
    ) -> None:
        attrs = attrs | {op.renamed.get(key, key): self._linked(v) for key, v in given.items() if is_symbolic(v)}
        node = self._add(op.name, [x if x is None else self.value_of(x) for x in inputs], attrs, name=name, ctx=ctx)
        values = [self._bind(output, node) for output in outputs]
        if op.sized_by_data or not self._varying.isdisjoint(node.operands()):
            self._varying.update(values)
        if op.opaque:
            self._opaque = True
            self._surroundings.generators.refresh()  # a graph runs the user's operators again, draws and all
        self._taped |= state.recording
        if op.writes:
            self.writes = True
            if state.recording and self._branched:  # whether that is allowed may depend on the path taken
                self.abandon("it writes in place while recording, in or after a loop or cond")
            if "in_place" in op.attrs and inputs[0] is not None:
                self._note_write(node, inputs[0], outputs[0])
        if op.view or op.opaque or state.recording:  # the tape keeps a recorded operator's inputs
            self._shared.update(node.inputs[1:] if node.attrs.get("in_place") is False else node.inputs)
        if op.view or op.opaque:
            self._shared.update(values)
        if op.rank_varies and attrs.get("axis") is None and values[0] in self._varying:
            self.guard(self._number("rank", values[:1], {}, outputs[0].ndim), outputs[0].ndim)
        self._follow_single_draws(op, node, given)

    def _note_write(self, node: Node, target: NDArray, result: NDArray) -> None:
        """Where nobody else can see the target, the graph makes a new array instead, and stays free of writes."""
        before, after = node.inputs[0], node.outputs[0]
        off_the_tape = live_step(target) is None and not (self._branched and self._taped)
        if before in self._local and before not in self._shared and off_the_tape:
            node.attrs["in_place"] = False
        elif result._step is None:
            return
        elif before not in self._local or memory_root(before).node.op == VARIABLE:
            self.abandon("it puts a recorded value into an array that outlives the call")
            return
        else:
            self._shared.add(after)
        target._traced = self.token, after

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
            self.abandon("a value leaves the body of a loop or cond other than by being returned")

    def result_of(self, result: Any) -> Any:
        """The Value behind an array or a size that code returns; anything else as it is."""
        if isinstance(result, Unsized):
            self.abandon("it returns an array whose shape is still open")
        elif isinstance(result, NDArray):
            self.check_open([value := self.value_of(result)])
            return value
        return pinned(result)

    def record_control(
        self, op: str, inputs: list[Value], attrs: dict[str, Any], results: list[NDArray]
    ) -> list[NDArray]:
        """The results may be arrays that the graph already knows, so the node's outputs are new objects."""
        node = self._add(op, inputs, {name: self._linked(attribute) for name, attribute in attrs.items()})
        outputs = [result._alias() for result in results]
        values = [self._bind(output, node) for output in outputs]
        self._varying.update(values)
        self._shared.update(inputs, values)
        return outputs

    # What meant something else in MXNet's hybridize().

    def _follow_single_draws(self, op: Operator, node: Node, given: dict[str, Any]) -> None:
        drawn = [self._single_draws[value] for value in node.inputs if value in self._single_draws]
        if given.get("shape") is ONE_DRAW:
            self._single_draws[node.outputs[0]] = user_location()
        elif drawn and op.elementwise and node.outputs[0].shape == (1,):
            self._single_draws[node.outputs[0]] = drawn[0]
        elif drawn and op.elementwise:
            text = "This draws one number for the whole array, as it does imperatively; MXNet's hybridize() drew one"
            self.remarks.append(Remark(f"{text} for each element. Say which with shape=x.shape or shape=1.", drawn[0]))

    def indexing(self, array: NDArray, key: Any) -> None:
        node = self.value_of(array).node if type(array) is NDArray and type(key) is int and key == 0 else None
        if node and node.op in ("SliceChannel", "_split_v2") and len(node.outputs) == 1:
            text = "A split into one part returns that part, so [0] takes its first row, as it does imperatively;"
            self.remarks.append(Remark(f"{text} in MXNet's hybridize() it took the whole part.", user_location()))

    # Numbers.

    def shape_of(self, array: NDArray) -> tuple[Any, ...]:
        value, shape = self.value_of(array), tuple(array._data.shape)
        if value not in self._varying:
            return shape
        for axis, size in enumerate(shape):
            if (value, axis) not in self._sizes:
                self._sizes[value, axis] = self._number("size", [value], {"axis": axis}, size).value
        return tuple(self._symbolic(size, self._sizes[value, axis]) for axis, size in enumerate(shape))

    def _symbolic(self, number: Any, value: Value) -> Symbolic:
        symbolic = Symbolic(number, value, self.token)
        self.made.append(weakref.ref(symbolic))
        return symbolic

    def _number(self, op: str, inputs: list[Value], attrs: dict[str, Any], number: Any) -> Symbolic:
        node = self._add(op, inputs, attrs)
        value = node.add_output(number=number)
        self._varying.add(value)
        if any(v in self._after_opaque for v in node.operands()) or (inputs and self._is_late(inputs[0])):
            self._after_opaque.add(value)
        return self._symbolic(number, value)

    def _is_late(self, array: Value) -> bool:
        return self._opaque and array.node.op != VARIABLE

    def _linked(self, attribute: Any) -> Any:
        if type(attribute) is Symbolic:
            return attribute.value if attribute.live else attribute.hint
        return tuple(map(self._linked, attribute)) if type(attribute) in (tuple, list) else attribute

    def arithmetic(self, function: Callable[..., Any], operands: tuple[Any, ...], result: Any) -> Symbolic:
        return self._number("arithmetic", [], {"function": function, "operands": self._linked(operands)}, result)

    def guard(self, number: Symbolic, equals: Any) -> None:
        """Make the graph valid only while the number has this value."""
        if number.value in self._guarded:
            return
        self._guarded.add(number.value)
        self._add("guard", [], {"number": number.value, "equals": equals})
        if number.value in self._after_opaque:
            self._pin_inputs()

    def _pin_inputs(self) -> None:
        """A graph that has run the user's own operators cannot be rolled back, so it must know beforehand."""
        for value in self.graph.inputs:
            if value.shape is None:
                self.guard(self._symbolic(value.number, value), value.number)
            for axis, size in enumerate(value.shape or ()):
                if (value, axis) not in self._sizes:
                    self._sizes[value, axis] = self._number("size", [value], {"axis": axis}, size).value
                self.guard(self._symbolic(size, self._sizes[value, axis]), size)
