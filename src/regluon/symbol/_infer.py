"""Shape inference: what each node tells of its inputs and outputs spreads through the graph, in both directions.

A node whose inputs' shapes are known is run on arrays without values. Until then its rule in `_ops/relations` speaks.
An operator without one is run with two trial values for the open sizes: what comes out the same both times is known,
and an output's size that grows with the trial value tells what the open size must be.

A node is visited again only when one of its values has gained a size or a rank, so the work is linear in the graph.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

import torch

from .._core.context import SHAPES_ONLY
from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError, suggestion, warn
from .._core.modes import state, using
from .._graph import VARIABLE, Node, Value, upstream
from .._ops.attributes import parse_shape
from .._ops.fused import HAVE_FLOAT_FORMS
from .._ops.registry import OPERATORS, Operator
from .._ops.relations import Pattern, has_rule, is_broadcast, relate
from ..ndarray import NDArray
from ..ndarray._interceptors import traced_by
from ._expansion import output_shapes
from ._node import run_node
from ._subgraph import COND, FOREACH, KINDS, Flow
from ._trials import Trials
from ._types import ShapeLike

Given = TypeVar("Given")

_TRIALS = (240, 720)  # they divide by the usual numbers of heads, groups and parts
_WIDE = 16  # a node with more inputs and outputs than this waits until the others have nothing to tell


def by_name(
    order: Sequence[str], args: Sequence[Given | None], kwargs: Mapping[str, Given | None], known: Sequence[str]
) -> dict[str, Given]:
    """What was given for a symbol's inputs, by position or by name."""
    if args and kwargs:
        raise ArgumentError("Give a symbol's inputs either by position or by name, not both.")
    if len(args) > len(order):
        raise ArgumentError(f"The symbol has {len(order)} arguments, and {len(args)} were given.")
    for name in kwargs.keys() - set(known):
        raise ArgumentError(f"The symbol has no input {name!r}.{suggestion(name, known)}")
    given = kwargs or dict(zip(order, args, strict=False))
    return {name: value for name, value in given.items() if value is not None}


def _declared(shape: Sequence[int]) -> Pattern | None:
    """MXNet writes 0 for an open size, and () if even the rank is open."""
    return tuple(size if size > 0 else None for size in shape) or None


def _agreed(first: Sequence[int], second: Sequence[int]) -> Pattern | None:
    return (
        tuple(a if a == b else None for a, b in zip(first, second, strict=True)) if len(first) == len(second) else None
    )


def _closed(pattern: Pattern, size: int) -> tuple[int, ...]:
    return tuple(size if own is None else own for own in pattern)


class _ShapeInference:
    def __init__(self, nodes: list[Node], given: Mapping[str, ShapeLike], numpy: bool = False) -> None:
        """With `numpy`, the given shapes mark an open size with -1, and may be empty or hold a real 0."""
        self.known: dict[Value, Pattern] = {}
        self._learnt = 0
        self._answers: dict[Hashable, list[tuple[int, ...]]] = {}  # unrolled graphs ask the same again and again
        # Starting these afresh would double the work for each level of nesting.
        self._inner: dict[tuple[Node, int], _ShapeInference] = {}
        self._neighbours: dict[Value, list[Node]] = collections.defaultdict(list)
        self._clashes: dict[Node, str] = {}
        # The first round goes forwards through all nodes, so that a mistake is reported where it is made.
        self._queue = collections.deque(node for node in nodes if node.op != VARIABLE and not _is_unsized(node))
        self._wide_queue: collections.deque[Node] = collections.deque()
        self._broadcasts: collections.deque[Node] = collections.deque()  # guesses, for when all else has been said
        self._seen: set[Node] = set()  # those that are listed among their values' neighbours
        self._resting: set[Node] = set()  # neither queued nor finished
        for node in nodes:
            if node.op == VARIABLE and numpy and (node.name in given or node.notes.get("__shape__") == "()"):
                self._learn(node.outputs[0], tuple(size if size >= 0 else None for size in _shape_of(node, given)))
            elif node.op == VARIABLE:
                self._learn(node.outputs[0], _declared(_shape_of(node, given)))
            elif _is_unsized(node):
                self._learn(node.outputs[0], _declared((0,) if _is_open_range(node) else node.attrs.get("shape") or ()))

    def solve(self) -> None:
        while self._queue or self._wide_queue or self._broadcasts:
            if not self._queue and not self._wide_queue:
                self._guess_unsized(self._broadcasts.popleft())
                continue
            node, before = (self._queue or self._wide_queue).popleft(), self._learnt
            self._clashes.pop(node, None)
            if self._visit(node, OPERATORS[node.op]):
                continue
            if node not in self._seen:
                self._seen.add(node)
                if is_broadcast(OPERATORS[node.op]):
                    self._broadcasts.append(node)
                for value in (*node.operands(), *node.outputs):
                    self._neighbours[value].append(node)
            self._resting.add(node)
            if self._learnt != before:
                self._wake(node)
        # These waited in case the operator's own kernel, which explains more, could be run after all.
        for message in self._clashes.values():
            raise ArgumentError(message)

    def _wake(self, node: Node) -> None:
        if node in self._resting:
            self._resting.remove(node)
            (self._wide_queue if len(node.inputs) + len(node.outputs) > _WIDE else self._queue).append(node)

    def is_complete(self, value: Value) -> bool:
        return value in self.known and None not in self.known[value]

    def _learn(self, value: Value, pattern: Pattern | None) -> None:
        """Fill in open sizes. A size that disagrees is for the operator to complain of, when it runs."""
        own = self.known.get(value)
        if pattern is None or (own is not None and len(own) != len(pattern)):
            return
        merged = pattern if own is None else tuple(b if a is None else a for a, b in zip(own, pattern, strict=True))
        if merged != own:
            self.known[value] = merged
            self._learnt += 1
            for node in self._neighbours.get(value, ()):
                self._wake(node)

    def _visit(self, node: Node, op: Operator) -> bool:
        """Learn what one node can tell. True if it has no more to tell."""
        inputs = node.operands()
        if op.name in KINDS:
            self._enter(node, node.attrs["flow"])
            return all(map(self.is_complete, inputs))
        if op.shapes and not all(map(self.is_complete, inputs)):
            self._size_weights(node, op)
        # What draws numbers has no trial on zeros, and running it without values would import torch's compiler.
        draws = op.random is True
        if draws and op.unsized:
            return self._finish(node, [tuple(node.attrs["shape"])])
        if has_rule(op) and (draws or not all(map(self.is_complete, inputs))):
            self._relate(node, op)
            if draws and all(map(self.is_complete, (*inputs, *node.outputs))) and node not in self._clashes:
                return True
        if op.sized_by_data or not all(value in self.known for value in inputs):
            return False
        if not all(map(self.is_complete, inputs)):
            if not op.opaque and not has_rule(op):
                self._try_sizes(node)
            return False
        return self._finish(node, self._run(node, 0))

    def _finish(self, node: Node, shapes: list[tuple[int, ...]]) -> bool:
        for value, shape in zip(node.outputs, shapes, strict=True):
            self._learn(value, shape)
            if self.known[value] != shape:
                needed = _closed(self.known[value], 0)
                raise ArgumentError(f"{node.op} gives shape {shape} where {needed} is needed.\n  at node {node.name!r}")
        return True

    def _run(self, node: Node, trial: int) -> list[tuple[int, ...]]:
        shapes = tuple(value and _closed(self.known[value], trial) for value in node.inputs)
        question = node.op, repr(node.attrs), shapes
        if question not in self._answers:
            # Shapes do not depend on dtypes, which are not known here and so must not clash.
            blanks = [None if shape is None else _blank(shape) for shape in shapes]
            if node.op in HAVE_FLOAT_FORMS:
                return self._answers.setdefault(question, output_shapes(node, blanks))
            try:
                outputs = run_node(node, blanks)
            except ArgumentTypeError:
                if not OPERATORS[node.op].numpy:
                    raise
                outputs = run_node(node, [x if x is None else x.astype("int64") for x in blanks])  # as & needs
            self._answers[question] = [output.shape for output in outputs]
        return self._answers[question]

    def _enter(self, node: Node, flow: Flow) -> None:
        """Pass shapes into a loop's or a branch's subgraphs, and back out."""
        before = None
        while before != self._learnt:
            before = self._learnt
            for number, subgraph in enumerate(flow.subgraphs):
                # Each pair is a value inside, the value outside, and whether that has a further axis for the turns.
                pairs = [(v.outputs[0], node.inputs[at], at in flow.rows) for v, at in subgraph.feeds.items()]
                if subgraph is not flow.subgraphs[0] or node.op == FOREACH:
                    stacked = 0 if node.op == COND else flow.stacked
                    pairs += [(h, o, o.index < stacked) for h, o in zip(subgraph.heads, node.outputs, strict=True)]
                    pairs += [
                        (h, node.inputs[at], False)
                        for h, at in zip(subgraph.heads[stacked:], flow.states, strict=False)
                    ]
                if (node, number) not in self._inner:
                    self._inner[node, number] = _ShapeInference(upstream(subgraph.heads), {})
                self._exchange(self._inner[node, number], pairs, self._turns(node, flow))

    def _turns(self, node: Node, flow: Flow) -> int | None:
        lengths = (self.known.get(node.inputs[at], (None,))[0] for at in flow.rows)
        return next(filter(None, lengths), flow.limit or None)

    def _exchange(self, inner: _ShapeInference, pairs: list[tuple[Value, Value, bool]], turns: int | None) -> None:
        inner._answers = self._answers
        for within, outside, stacked in pairs:
            if outside in self.known:
                inner._learn(within, (self.known[outside][1:] or (1,)) if stacked else self.known[outside])
        inner.solve()
        for within, outside, stacked in pairs:
            if within in inner.known:
                self._learn(outside, (turns, *inner.known[within]) if stacked else inner.known[within])

    def _guess_unsized(self, node: Node) -> None:
        """The inputs of a broadcast may differ, but an unsized one takes the other's sizes, as it does when it runs."""
        inputs = node.operands()
        for target in inputs:
            if _is_unsized(target.node):
                for source in inputs:
                    self._learn(target, self.known.get(source))

    def _relate(self, node: Node, op: Operator) -> None:
        inputs, outputs = ([self.known.get(value) for value in values] for values in (node.inputs, node.outputs))
        try:
            found = relate(op, node.attrs, inputs, outputs)
        except ArgumentError as error:
            self._clashes[node] = (
                f"{op.name}: {error}\n  inputs: {_shown(inputs)}; outputs: {_shown(outputs)}\n  at node {node.name!r}"
            )
            return
        for value, pattern in zip((*node.inputs, *node.outputs), (*found[0], *found[1]), strict=True):
            if value is not None:
                self._learn(value, pattern)

    def _size_weights(self, node: Node, op: Operator) -> None:
        candidates = [
            value for value in node.inputs[: None if op.variadic and not op.members else 1] if value in self.known
        ]
        if not candidates or op.shapes is None:
            return
        source, attrs = next(filter(self.is_complete, candidates), candidates[0]), op.complete(node.attrs)
        if op.opaque and not self.is_complete(source):
            return
        # A user's rule may read the other inputs' shapes too.
        others = [self.known[value] if self.is_complete(value) else () for value in node.operands()[1:] if op.opaque]
        try:
            # An open size of 1 can change a rank, as that of a regression's label.
            trials = _TRIALS[:1] if self.is_complete(source) else (*_TRIALS, 1)
            answers = [op.shapes(attrs, _closed(self.known[source], trial), *others) for trial in trials]
        except (IndexError, ValueError, ZeroDivisionError):
            if not self.is_complete(source):
                return
            raise ArgumentError(
                f"{op.name}: {op.inputs[0]} of shape {self.known[source]} does not suit the attributes {node.attrs}."
                f"\n  at node {node.name!r}"
            ) from None
        for value, name in zip(node.inputs, op.input_names(node.attrs, len(node.inputs)), strict=False):
            found = [answer.get(name, ()) for answer in answers]
            if value is not None and len(set(map(len, found))) == 1:
                self._learn(
                    value, _declared([sizes[0] if len(set(sizes)) == 1 else 0 for sizes in zip(*found, strict=True)])
                )

    def _try_sizes(self, node: Node) -> None:
        unfinished = [value for value in dict.fromkeys(node.operands()) if not self.is_complete(value)]
        solvable = sum(self.known[value].count(None) for value in unfinished) == 1
        with contextlib.suppress(MXNetError):  # the trial values may not suit the operator
            for value, low, high in zip(node.outputs, *(self._run(node, trial) for trial in _TRIALS), strict=True):
                self._learn(value, _agreed(low, high))
                if solvable and (size := _solved(self.known.get(value, ()), low, high)):
                    for source in unfinished:
                        self._learn(source, _closed(self.known[source], size))


def _shape_of(variable: Node, given: Mapping[str, ShapeLike]) -> tuple[int, ...]:
    shape = given.get(str(variable.name), variable.notes.get("__shape__", ()))
    try:
        return () if isinstance(shape, str) and shape == "None" else parse_shape(shape)
    except ArgumentError as error:
        raise ArgumentError(f"The shape of {variable.name!r} {error}") from None


def _shown(patterns: Sequence[Pattern | None]) -> str:
    return ", ".join(str(pattern).replace("None", "?") for pattern in patterns[:8])


def _blank(shape: tuple[int, ...]) -> NDArray:
    try:
        return NDArray(torch.empty(shape, device="meta"), SHAPES_ONLY)
    except (RuntimeError, TypeError):
        raise ArgumentError(f"No array can have the shape {shape}.") from None


def _solved(wanted: Pattern, low: Sequence[int], high: Sequence[int]) -> int | None:
    """The one input size for which an output has the wanted sizes, given its shapes for the trial values."""
    step = _TRIALS[1] - _TRIALS[0]
    if len(wanted) == len(low) == len(high):
        for size, a, b in zip(wanted, low, high, strict=True):
            if size is not None and b - a >= step:  # with a smaller slope, as with strides, several sizes would do
                offset, remainder = divmod((size - a) * step, b - a)
                if not remainder and _TRIALS[0] + offset > 0:
                    return int(_TRIALS[0] + offset)
    return None


def _is_open_range(node: Node) -> bool:
    return node.op == "_arange" and bool(node.attrs.get("infer_range")) and node.attrs.get("stop") is None


def _is_unsized(node: Node) -> bool:
    if _is_open_range(node):
        return True
    return node.op != VARIABLE and OPERATORS[node.op].unsized and min(node.attrs.get("shape") or (0,)) <= 0


def propagate(heads: Sequence[Value], given: Mapping[str, ShapeLike], numpy: bool = False) -> dict[Value, Pattern]:
    """All that follows from the shapes given for some variables, by name."""
    inference = _ShapeInference(upstream(heads), given, numpy)
    with traced_by(Trials()), using(recording=False, training=False, context=SHAPES_ONLY):
        inference.solve()
    return inference.known


def shapes(
    heads: Sequence[Value],
    arguments: list[Node],
    states: list[Node],
    args: Sequence[ShapeLike],
    kwargs: Mapping[str, ShapeLike],
    partial: bool,
) -> tuple[Any, Any, Any]:
    names = [str(node.name) for node in arguments + states]
    known = propagate(heads, by_name(names[: len(arguments)], args, kwargs, names), state.np_shape)
    groups = [node.outputs[0] for node in arguments], heads, [node.outputs[0] for node in states]
    unknown = [str(value.node.name) for group in groups for value in group if None in known.get(value, (None,))]
    if unknown and not partial:
        warn(f"Cannot work out the shapes of {', '.join(unknown[:10])}. Give the shapes of more inputs.")
        return None, None, None
    unknown_size, unknown_shape = (-1, None) if state.np_shape else (0, ())
    found = [[_closed(known[v], unknown_size) if v in known else unknown_shape for v in group] for group in groups]
    return found[0], found[1], found[2]
