"""Runs a block under a Recorder until it does the same twice running, and takes back what those runs did."""

from __future__ import annotations

import contextlib
import enum
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .._core.context import Context, gpu_kind
from .._core.errors import Location, user_location
from .._core.modes import state, using
from .._core.sizes import Symbolic
from .._graph import Graph
from ..ndarray import NDArray, _structure
from ..ndarray._interceptors import traced_by
from ..ndarray._unsized import Unsized
from .control import Undo, agree, first_difference
from .drift import Counter, Drift, draws_by_itself, first_use
from .needs import Recordable
from .recorder import Obstacle, Recorder

_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, enum.Enum, np.generic, np.dtype, Context, type)
_MOST_RUNS = 3  # the first may fill a cache


class Result(NamedTuple):
    """A leaf of what the block returns: one of the graph's outputs, one of the call's arguments, or a constant."""

    output: int | None = None
    argument: int | None = None
    constant: Any = None


class Trace(NamedTuple):
    graph: Graph
    captured: list[NDArray]  # the arrays behind graph.captured
    positions: list[int]  # which of the call's leaves are the graph's inputs
    results: list[Result]
    layout: _structure.Layout  # of the results
    recorder: Recorder


def record(
    block: Recordable,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    ctx: Context | None,
    training: bool = False,
    changing: Collection[int] = (),
    recording: bool = False,
    kind: Callable[[Recordable, Undo], Recorder] = Recorder,
) -> Trace:
    """Raises Obstacle unless one graph can stand for the block. `changing` has the leaves that are number inputs.

    A graph freezes what the block's Python has read. If that changes by itself, as a counter or a draw from NumPy does,
    two runs differ. Where they happen not to, `drift` finds it.
    """
    leaves, layout = _structure.flatten((args, kwargs))
    gpus = [ctx.device_id] if ctx is not None and ctx.device_type == "gpu" else []
    modes = using(recording=recording, training=training, paused=False, in_block=True, context=ctx)
    with attributes_kept(block), modes, _rng_kept(gpus):
        run = functools.partial(_run, kind, block, leaves, layout, changing)
        earlier = run()
        for _ in range(_MOST_RUNS - 1):
            drift = Drift(block)
            trace = run()
            location = _where_they_differ(earlier, trace, block)
            if location is None:
                if drift.has_drawn() and draws_by_itself(block, run):
                    raise Obstacle("it draws random numbers from Python or NumPy", definition_of(block))
                if counters := drift.counters():
                    run(counters)
                return trace
            earlier = trace
    raise Obstacle(
        "it does something else on each call, as with a counter, a kept state or NumPy's random numbers", location
    )


def _rng_kept(gpus: list[int]) -> contextlib.AbstractContextManager[None]:
    return torch.random.fork_rng(gpus, device_type=gpu_kind())


@contextlib.contextmanager
def attributes_kept(block: Recordable) -> Iterator[None]:
    attributes = [(member, dict(vars(member))) for member in block._tree()]
    try:
        yield
    finally:
        for member, before in attributes:
            vars(member).update(before)
            for name in vars(member).keys() - before.keys():
                del vars(member)[name]


def _run(
    kind: Callable[[Recordable, Undo], Recorder],
    block: Recordable,
    leaves: list[object],
    layout: _structure.Layout,
    changing: Collection[int],
    counters: Sequence[Counter] = (),
) -> Trace:
    """The block gets stand-ins, so that an argument is told from the same array reached some other way.

    The `counters` become symbolic, to see whether the block acts on one.
    """
    undo = Undo()
    recorder = kind(block, undo)
    given, positions = list(leaves), []
    stand_ins: dict[int, object] = {}
    for position, leaf in enumerate(leaves):
        if position in changing or (isinstance(leaf, NDArray) and id(leaf) not in stand_ins):
            given[position] = stand_ins[id(leaf)] = recorder.add_input(leaf, f"arg{position}")
            positions.append(position)
        elif isinstance(leaf, NDArray):
            given[position] = stand_ins[id(leaf)]
    counted = {}
    for attributes, name in counters:
        attributes[name] = recorder.add_input(attributes[name], name)
        counted[attributes[name].value] = name
    args, kwargs = _structure.rebuild(layout, given)
    modes = state.recording, state.training
    try:
        with traced_by(recorder):
            result = block.forward(*args, **kwargs)
    finally:
        undo()
    if recorder.obstacle is not None:  # the block has caught it
        raise recorder.obstacle
    if modes != (state.recording, state.training):
        raise Obstacle("it leaves autograd in another mode", definition_of(block))
    if use := first_use(recorder.graph, counted):
        raise Obstacle(f"it reads and changes {use[0]} on every call", use[1])
    returned, result_layout = _structure.flatten(result)
    results = [_result(leaf, recorder, positions, block) for leaf in returned]
    recorder.check_open(recorder.graph.outputs)
    return Trace(recorder.graph, recorder.captured, positions, results, result_layout, recorder)


def _result(leaf: object, recorder: Recorder, positions: list[int], block: Recordable) -> Result:
    graph = recorder.graph
    if isinstance(leaf, Unsized):
        raise Obstacle("it returns an array whose shape is still open", definition_of(block))
    if isinstance(leaf, NDArray):
        value = recorder.value_of(leaf)
    elif type(leaf) is Symbolic and leaf.owner is recorder:
        value = leaf.value
    elif isinstance(leaf, _CONSTANTS):
        return Result(constant=leaf.hint if type(leaf) is Symbolic else leaf)
    else:
        raise Obstacle(f"it returns a {type(leaf).__name__}, which a graph cannot rebuild", definition_of(block))
    if value in graph.captured:
        return Result(constant=recorder.captured[graph.captured.index(value)])
    if value in graph.inputs[: len(positions)]:
        return Result(argument=positions[graph.inputs.index(value)])
    if value not in graph.outputs:
        graph.outputs.append(value)
    return Result(output=graph.outputs.index(value))


def _where_they_differ(first: Trace, second: Trace, block: Recordable) -> Location | None:
    same = {
        value: other
        for value, other, array, twin in zip(
            first.graph.captured, second.graph.captured, first.captured, second.captured, strict=False
        )
        if array is twin
    }
    node = first_difference(first.graph, second.graph, same)
    if node is not None:
        return node.origin.location if node.origin else definition_of(block)
    outputs_agree = agree(first.graph.outputs, second.graph.outputs, same)
    if outputs_agree and list(map(_outline, first.results)) == list(map(_outline, second.results)):
        return None
    return definition_of(block)


def _outline(result: Result) -> tuple[object, ...]:
    return *result[:2], id(result.constant) if isinstance(result.constant, NDArray) else repr(result.constant)


def definition_of(block: Recordable) -> Location:
    """Where a block's forward pass is written or, for one of regluon's, where it is called."""
    for name in ("forward", "hybrid_forward"):
        function = getattr(type(block), name, definition_of)
        if not function.__module__.startswith(__name__.partition(".")[0] + ".") and hasattr(function, "__code__"):
            return Location(function.__code__.co_filename, function.__code__.co_firstlineno)
    return user_location()
