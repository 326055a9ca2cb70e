"""A tracer that shows every operator of a call to the blocks' hooks. Under it, all blocks run imperatively."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .._core.modes import using
from ..ndarray import NDArray
from ..ndarray._dispatch import proceed
from ..ndarray._interceptors import Chain, Network, OpCall, Tracer, traced_by


class Watcher(Tracer):
    def __init__(self) -> None:
        self._blocks: list[Any] = []
        self._unnamed: Counter[str] = Counter()

    def enter(self, block: Network, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self._blocks.append(block)

    def leave(self, result: object) -> None:
        self._blocks.pop()

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        op, outputs = call.op, proceed(call, rest)
        hooks = [hook for block in self._blocks for hook in block._op_hooks.values()]
        if not hooks or op.internal:
            return outputs
        node = self._blocks[-1].prefix + (call.name or op.name.lower())
        if not call.name:
            self._unnamed[node] += 1
            node += str(self._unnamed[node] - 1)
        input_names = [f"arg{n}" for n in range(len(call.inputs))] if op.variadic else op.inputs
        taken = [(label, x) for label, x in zip(input_names, call.inputs, strict=False) if x is not None]
        made = [(f"output{n if len(outputs) > 1 else ''}", y) for n, y in enumerate(outputs)]
        with traced_by(None), using(recording=False):
            for callback, with_inputs in hooks:
                for label, array in taken + made if with_inputs else made:
                    callback(f"{node}_{label}".encode(), op.name.encode(), array)
        return outputs
