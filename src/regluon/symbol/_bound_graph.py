"""Puts an Executor's graph on the path of hybridized blocks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from .._graph import VARIABLE, Node
from .._hybrid import Cache
from .._ops.registry import OPERATORS
from ..ndarray import NDArray
from ..ndarray._pending import mark_as_weight
from ..ndarray._tape import make_leaf, outline
from ..operator import CustomOp, _keeping
from . import _run
from ._binding import Binding
from ._expansion import expanded
from ._node import output_name
from ._types import MonitorCallback

_WEIGHTS = ("weight", "bias", "gamma", "beta", "moving_mean", "moving_var", "parameters")


class _Network:
    """What a Cache needs of a block. It holds the weights, which are then folded and packed, and is given the rest."""

    _label, prefix = "the Executor", ""

    def __init__(self, binding: Binding, weights: dict[str, NDArray], fed: list[str]) -> None:
        self.binding, self.weights, self.fed = binding, weights, fed
        for array in weights.values():
            mark_as_weight(array)
        self._notes: dict[Hashable, object] = {}
        self.cache = Cache(backend=binding.symbol._backend)

    def _shortcuts(self) -> dict[Hashable, object]:
        return self._notes  # nothing in a binding changes

    def forward(self, *inputs: NDArray, observe: _run.Observer | None = None) -> list[NDArray]:
        arrays = self.weights | dict(zip(self.fed, inputs, strict=True))
        place = self.binding.context_of if self.binding.groups else None
        return _run.evaluate(self.binding.symbol._values, arrays, place, observe)


class BoundGraph:
    def __init__(self, binding: Binding, relative: BoundGraph | None) -> None:
        """It shares the compiled code of a `relative` that has the same graph and the same weights."""
        nodes = expanded(binding.symbol._values, binding.arrays).nodes
        ops = [(OPERATORS[node.op], node) for node in nodes if node.op != VARIABLE]
        self.repeatable = not any(op.opaque or op.writes or op.draws(node.attrs, False) for op, node in ops)
        self.has_gradients = any(_is_learned(binding, name) for name in binding.grads)
        if relative is not None and _same_weights(relative._network, binding):
            self._network: _Network = relative._network
        else:
            fed = _fed_variables(nodes, binding.arrays)
            weights = {name: _own(binding, name) for name in binding.arrays.keys() - set(fed)}
            self._network = _Network(binding, weights, fed)
        self._inputs = tuple(_own(binding, name) for name in self._network.fed)
        self._custom_operators: dict[tuple[str, int], CustomOp] = {}

    def run(self, monitor: MonitorCallback | None, inputs_too: bool) -> list[NDArray]:
        with _keeping(self._custom_operators):
            return self._run(monitor, inputs_too)

    def _run(self, monitor: MonitorCallback | None, inputs_too: bool) -> list[NDArray]:
        network = self._network
        if monitor is None:
            results: list[NDArray] = network.cache.call(network, self._inputs, {})
            return results

        def observe(node: Node, inputs: Sequence[NDArray | None], outputs: Sequence[NDArray]) -> None:
            named = _named_inputs(node, inputs) if inputs_too else []
            for name, array in (*named, *zip(map(output_name, node.outputs), outputs, strict=True)):
                monitor(name.encode(), NDArray(array._data, array._ctx) if array.stype == "default" else array.detach())

        return network.forward(*self._inputs, observe=observe)

    def sources(self) -> list[str]:
        return [piece.program.source for piece in self._network.cache.pieces.values()]


def _is_learned(binding: Binding, name: str) -> bool:
    return name in binding.grads and binding.reqs[name] != "null" and outline(binding.arrays[name]).is_floating_point()


def _own(binding: Binding, name: str) -> NDArray:
    """A bound array's memory with a place of its own on the tape, since the user's may be on it too."""
    bound = binding.arrays[name]
    array = NDArray(bound._data, bound._ctx) if bound.stype == "default" else bound.detach()
    if _is_learned(binding, name):
        make_leaf(array, binding.grads[name], binding.reqs[name])
    return array


def _fed_variables(nodes: Sequence[Node], names: Mapping[str, NDArray]) -> list[str]:
    """The variables that may change with every call. A wrong guess costs only time."""
    fed = {node.name for node in nodes[-1:] if node.op == VARIABLE}
    for node in nodes:
        if node.op not in (VARIABLE, "_rnn_param_concat", "dequantize_weight"):
            roles = OPERATORS[node.op].input_names(node.attrs, len(node.inputs))
            used = zip(node.inputs, roles, strict=False)
            fed.update(v.node.name for v, role in used if v and v.node.op == VARIABLE and role not in _WEIGHTS)
    return [name for name, array in names.items() if name in fed or array.stype != "default"]


def _same_weights(network: _Network, binding: Binding) -> bool:
    old = network.binding
    return (old.symbol._values, old.ctx, old.groups) == (binding.symbol._values, binding.ctx, binding.groups) and all(
        old.arrays[name] is binding.arrays[name]
        and old.grads.get(name) is binding.grads.get(name)
        and old.reqs.get(name) == binding.reqs.get(name)
        for name in network.weights
    )


def _named_inputs(node: Node, inputs: Sequence[NDArray | None]) -> list[tuple[str, NDArray]]:
    """A variable under its own name, and every input under the name that it has in this node."""
    op, named = OPERATORS[node.op], []
    for position, (value, array) in enumerate(zip(node.inputs, inputs, strict=True)):
        if value is not None and array is not None:
            role = op.input_names(node.attrs, len(inputs))[position]
            named += [(str(value.node.name), array)] if value.node.op == VARIABLE else []
            named.append((f"{node.name}_{f'arg{position}' if op.variadic and not op.members else role}", array))
    return named
