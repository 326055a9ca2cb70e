"""A call of a network that was followed, with all that is needed to make it again."""

import functools
from typing import Any, Dict, List, Optional, Set, Tuple

import numpy as np

from .arrays import context_of, copies_of, gradients_of, leaves, mapped, members, mx, on_context


class Call:
    """Of a Gluon block, or of the Executor that a Module runs."""

    def __init__(self, key: str, network: Any, arguments: Any, training: bool, recording: bool) -> None:
        self.key, self.network, self.arguments = key, network, arguments
        self.training, self.recording = training, recording
        self.is_block = isinstance(network, mx.gluon.Block)
        self.context = context_of(leaves(arguments)[0]) if leaves(arguments) else mx.current_context()
        self.precision = 32
        self.taped: List[bool] = []  # for each input: whether a gradient is wanted of it
        self._state: List[Tuple[Any, Dict[str, Any]]] = []

    def keep_state(self) -> None:
        """A block may remember something from call to call, as a zoneout cell does its last output."""
        if self.is_block:
            for block in members(self.network):
                own = {name: value for name, value in vars(block).items() if name not in _machinery()}
                self._state.append((block, {name: value for name, value in own.items() if _is_state(value)}))

    def restore_state(self) -> None:
        for block, attributes in self._state:
            vars(block).update(mapped(attributes, lambda x: x.detach()))

    @property
    def title(self) -> str:
        return title_of(self.network) if self.is_block else "the graph of " + self.network._symbol.list_outputs()[0]

    def inputs(self) -> Dict[str, Any]:
        return {f"input {position}": x for position, x in enumerate(leaves(self.arguments))}

    def weights(self) -> Dict[str, Any]:
        """An Executor does not tell its weights from its inputs."""
        if not self.is_block:
            return dict(self.network.arg_dict, **self.network.aux_dict)
        found = {name: copies_of(parameter) for name, parameter in self.network.collect_params().items()}
        return {name: on_context(copies, self.context) for name, copies in found.items() if copies}

    def gradients(self) -> Dict[str, Any]:
        if not self.is_block:
            return {name: x for name, x in self.network.grad_dict.items() if x is not None}
        found = {name: gradients_of(parameter) for name, parameter in self.network.collect_params().items()}
        return {name: on_context(copies, self.context) for name, copies in found.items() if copies}


@functools.lru_cache(maxsize=None)
def _machinery() -> Set[str]:
    return set(vars(mx.gluon.HybridBlock(prefix="")))


def _is_state(value: Any) -> bool:
    return value is None or isinstance(value, (int, float, str)) or bool(leaves(value))


def title_of(block: Any, path: Optional[str] = None) -> str:
    kind = type(block).__name__
    return f"{block.name or path or kind} ({kind}{', at ' + path if path else ''})"


def precision_of(call: Call, arrays: List[Any]) -> int:
    """The bits of the narrowest numbers that it computes with."""
    symbol = graph_of(call.network)[0] if not call.is_block or isinstance(call.network, mx.gluon.SymbolBlock) else None
    if symbol is not None and "_contrib_quantize" in symbol.tojson():
        return 8
    return 16 if any(np.dtype(x.dtype) == np.float16 for x in arrays) else 32


def graph_of(network: Any) -> Any:
    """The symbol of an Executor or a SymbolBlock, and the names of the block's inputs."""
    if hasattr(network, "_symbol"):
        return network._symbol, getattr(network, "_input_names", [])
    inputs, symbol = network._cached_graph
    return symbol, [variable.name for variable in inputs]
