"""Takes the recorder's place to see every operator of a call. It builds no graph, so all blocks run imperatively."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from .._core.modes import using
from .._ops.registry import Operator
from ..ndarray import NDArray
from ..ndarray._control import Step, is_true, run_foreach, run_while


def _nothing(*args: Any) -> None:
    """What only a graph would need to know."""


class _PlainControlFlow:
    before = irreversible = _nothing

    def foreach(self, step: Step, data: list[NDArray], states: list[NDArray], code: Any) -> list[NDArray]:
        return run_foreach(step, data, states)

    def while_loop(self, test: Step, step: Step, states: list[NDArray], limit: int, code: Any) -> list[NDArray]:
        return run_while(test, step, states, limit)

    def cond(self, pred: NDArray, then_func: Callable[[], Any], else_func: Callable[[], Any]) -> Any:
        return then_func() if is_true(pred) else else_func()


class Watcher:
    """Calls the operator hooks of the blocks that are running."""

    abandon = failed = indexing = same_array = knows = _nothing
    control, token = _PlainControlFlow(), object()

    def __init__(self) -> None:
        self.parameters: dict[Any, None] = {}
        self._blocks: list[Any] = []
        self._unnamed: Counter[str] = Counter()

    def enter(self, block: Any) -> None:
        self._blocks.append(block)

    def leave(self) -> None:
        self._blocks.pop()

    def shape_of(self, array: NDArray) -> tuple[int, ...]:
        return tuple(array._data.shape)

    def record(
        self,
        op: Operator,
        inputs: Sequence[NDArray | None],
        attrs: dict[str, Any],
        given: dict[str, Any],
        outputs: Sequence[NDArray],
        ctx: Any,
        name: str | None,
    ) -> None:
        hooks = [hook for block in self._blocks for hook in block._op_hooks.values()]
        if not hooks or op.internal:
            return
        node = self._blocks[-1].prefix + (name or op.name.lower())
        if not name:
            self._unnamed[node] += 1
            node += str(self._unnamed[node] - 1)
        input_names = [f"arg{n}" for n in range(len(inputs))] if op.variadic else op.inputs
        taken = [(label, x) for label, x in zip(input_names, inputs, strict=False) if x is not None]
        made = [(f"output{n if len(outputs) > 1 else ''}", y) for n, y in enumerate(outputs)]
        with using(recorder=None, recording=False):
            for callback, with_inputs in hooks:
                for label, array in taken + made if with_inputs else made:
                    callback(f"{node}_{label}".encode(), op.name.encode(), array)
