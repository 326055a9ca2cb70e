"""Repeats a followed call: as the program made it, or layer by layer."""

import collections
import functools
from typing import Any, Dict, List, Tuple

import numpy as np

from .arrays import classic, has_fractions, leaves, like, mapped, members, mx, of_kind, paths_in
from .calls import Call, graph_of, title_of
from .graphs import Graph
from .patches import Patches
from .side import Side
from .trace import Trace, head_gradients

Values = Dict[str, np.ndarray]
_COMPILED_AT = 3  # the call by which regluon has compiled a graph


def as_compiled(side: Side, call: Call, values: Values) -> Trace:
    """Hybridized or fused, if the program's network is."""
    if not call.is_block:
        return bound_graph(side, call, graph_of(call.network)[0], values)
    for _ in range(1 if side.leads else _COMPILED_AT):
        trace = _run_block(call, values, Trace(side))
    return trace


def by_layers(side: Side, call: Call, values: Values, wide: bool, taps: bool) -> Trace:
    trace = Trace(side, taps, wide)
    if not call.is_block:
        return plain_graph(call, graph_of(call.network)[0], values, trace)
    with Patches() as patches:
        for member in members(call.network):
            if getattr(member, "_active", False):
                patches.set(member, "_active", False)
        patches.wrap(mx.gluon.Block, "__call__", _Watcher(call, trace))
        return _run_block(call, values, trace)


def _see_outputs(call: Call, trace: Trace, outputs: List[Any]) -> None:
    for position, x in enumerate(outputs):
        trace.see(f"output {position}", call.title, x)


def _run_block(call: Call, values: Values, trace: Trace) -> Trace:
    for name, array in call.weights().items():
        like(values[name], array).copyto(array)
    call.network.collect_params().zero_grad()
    call.restore_state()
    fresh = [like(values[name], x) for name, x in call.inputs().items()]
    for name, x, is_taped in zip(call.inputs(), fresh, call.taped):
        if call.recording and is_taped and x.stype == "default" and has_fractions(values[name]):
            x.attach_grad()
            trace.expect(name, call.title, functools.partial(getattr, x, "grad"))
    args, kwargs = mapped(call.arguments, lambda _: fresh.pop(0))
    with trace.running(call):
        outputs = leaves(call.network(*args, **kwargs))
    _see_outputs(call, trace, outputs)
    if call.recording:
        for name, gradient in call.gradients().items():  # those that no layer has claimed
            trace.expect(f"weight {name}", call.title, functools.partial(classic, gradient), at_the_end=True)
        trace.differentiate(outputs, call.training)
    return trace


class _Watcher:
    """Sees what enters and leaves each block. What goes wrong between two blocks is their parent's doing."""

    def __init__(self, call: Call, trace: Trace) -> None:
        self._trace, self._call = trace, call
        self._paths = paths_in(call.network)
        self._gradients = call.gradients() if call.recording else {}
        self._counts: Dict[str, int] = collections.Counter()
        self._parents = [call.title]

    def __call__(self, run: Any, block: Any, *args: Any, **kwargs: Any) -> Any:
        if id(block) not in self._paths or not leaves([args, kwargs]):
            return run(block, *args, **kwargs)
        path = self._paths[id(block)]
        self._counts[path] += 1
        key, title, parent = f"{path}#{self._counts[path]}", title_of(block, path), self._parents[-1]
        if not isinstance(block, mx.gluon.SymbolBlock):
            for parameter in block._reg_params.values():
                if parameter.name in self._gradients:
                    gradient = functools.partial(self._gradients.get, parameter.name)
                    self._trace.expect(f"weight {parameter.name}", title, gradient)
        args, kwargs = self._passing(f"{key} input", (args, kwargs), parent, title)
        self._parents.append(title)
        try:
            if isinstance(block, mx.gluon.SymbolBlock):
                result = self._run_graph(key, block, leaves(args))
            else:
                result = run(block, *args, **kwargs)
        finally:
            self._parents.pop()
        return self._passing(f"{key} output", result, title, parent)

    def _passing(self, key: str, arrays: Any, maker: str, user: str) -> Any:
        positions = iter(range(len(leaves(arrays))))

        def passed(x: Any) -> Any:
            own = f"{key} {next(positions)}"
            self._trace.see(own, maker, x)
            return self._trace.tap(own, user, x)

        return mapped(arrays, passed)

    def _run_graph(self, key: str, block: Any, inputs: List[Any]) -> Any:
        symbol, names = graph_of(block)
        weights = self._call.weights()
        arrays = {name: classic(x) for name, x in dict(weights, **dict(zip(names, inputs))).items()}
        outputs = Graph(symbol).run(arrays, self._trace, self._gradients, f"{key} ")
        outputs = [of_kind(x, inputs[0]) for x in outputs]
        return outputs[0] if len(outputs) == 1 else outputs


# Graphs.


def symbol_of(call: Call) -> Any:
    """A block's inputs are named as in `Call.inputs`."""
    if not call.is_block:
        return graph_of(call.network)[0]
    call.restore_state()
    names = iter(call.inputs())
    args, kwargs = mapped(call.arguments, lambda x: of_kind(mx.sym.var(next(names)), x))
    result = call.network(*args, **kwargs)
    while isinstance(result, (list, tuple)) and any(isinstance(each, (list, tuple)) for each in result):
        result = [item for each in result for item in (each if isinstance(each, (list, tuple)) else [each])]
    return mx.sym.Group([classic(each) for each in result]) if isinstance(result, (list, tuple)) else classic(result)


def _operands(call: Call, symbol: Any, values: Values) -> Tuple[Dict[str, Any], List[str]]:
    """New arrays for a graph's variables, and the names of those that are learnt."""
    models = dict(call.inputs(), **call.weights())
    arrays = {name: classic(like(values[name], models[name])) for name in symbol.list_inputs()}
    return arrays, [name for name in call.gradients() if name in arrays] if call.recording else []


def plain_graph(call: Call, symbol: Any, values: Values, trace: Trace) -> Trace:
    arrays, learnt = _operands(call, symbol, values)
    for name in learnt:
        arrays[name].attach_grad()
    with trace.running(call):
        outputs = Graph(symbol).run(arrays, trace, {name: arrays[name].grad for name in learnt})
    _see_outputs(call, trace, outputs)
    if learnt:
        trace.differentiate(outputs, call.training)
    return trace


def bound_graph(side: Side, call: Call, symbol: Any, values: Values) -> Trace:
    """In an Executor; or, for a block, in the CachedOp that hybridizing would use."""
    arrays, learnt = _operands(call, symbol, values)
    if call.is_block:
        compiled = mx.nd.CachedOp(symbol)
        for name in learnt:
            arrays[name].attach_grad()
        gradients = {name: arrays[name].grad for name in learnt}
    else:
        requests = {name: "write" if name in learnt else "null" for name in symbol.list_arguments()}
        dtypes = {name: arrays[name].dtype for name in requests}
        shapes = {name: arrays[name].shape for name in requests}
        executor = symbol.simple_bind(leaves(arrays)[0].context, requests, dtypes, **shapes)
        gradients = {name: executor.grad_dict[name] for name in learnt}
    for _ in range(1 if side.leads else _COMPILED_AT):
        trace = Trace(side)
        for name in learnt:
            trace.expect(f"weight {name}", name, functools.partial(gradients.get, name))
        if call.is_block:
            with trace.running(call):
                outputs = leaves(compiled(*[arrays[name] for name in symbol.list_inputs()]))
        else:
            for name, x in dict(executor.arg_dict, **executor.aux_dict).items():
                arrays[name].copyto(x)
            outputs = executor.forward(is_train=call.training)
        _see_outputs(call, trace, outputs)
        if learnt and call.is_block:
            trace.differentiate(outputs, call.training)
        elif learnt:
            pairs = zip(outputs, head_gradients(outputs))
            executor.backward([mx.nd.zeros_like(x) if head is None else head for x, head in pairs])
            trace.collect()
    return trace
