"""`mx.nd.CachedOp`: a Symbol as a compiled function of arrays."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from .._core.context import ContextLike
from .._core.errors import ArgumentTypeError
from .._hybrid import Cache
from ..ndarray import NDArray
from ..ndarray._dispatch import write
from ..ndarray._interceptors import active
from ._run import evaluate
from ._symbol import Symbol


class CachedOp:
    """Call it with an array for each of the symbol's `list_inputs()`. `flags` were hints for speed, and are ignored."""

    _label, prefix = "the CachedOp", ""

    def __init__(self, sym: Symbol, flags: Sequence[tuple[str, object]] = (), thread_safe: bool = False) -> None:
        if not isinstance(sym, Symbol):
            raise ArgumentTypeError(f"CachedOp takes a Symbol, got {type(sym).__name__}.")
        self._symbol, self._names = sym, sym.list_inputs()
        self._cache = Cache(backend=sym._backend)
        self._notes: dict[Hashable, object] = {}

    def get_optimized_symbol(self) -> Symbol:
        return self._symbol

    def __call__(
        self, *inputs: NDArray, out: NDArray | Sequence[NDArray] | None = None, default_ctx: ContextLike = None
    ) -> Any:
        """One array, or a list of several."""
        if len(inputs) != len(self._names) or not all(isinstance(x, NDArray) for x in inputs):
            given = ", ".join(type(x).__name__ for x in inputs)
            raise ArgumentTypeError(f"The CachedOp takes an NDArray for each of {self._names}, and got ({given}).")
        results = self._cache.call(self, inputs, {}) if active.tracer is None else self.forward(*inputs)
        if out is None:
            return results[0] if len(results) == 1 else results
        targets = [out] if isinstance(out, NDArray) else list(out)
        if len(targets) != len(results):
            raise ArgumentTypeError(f"The CachedOp has {len(results)} outputs, but out holds {len(targets)}.")
        for target, result in zip(targets, results, strict=True):
            write(target, result)
        return out

    def forward(self, *inputs: NDArray) -> list[NDArray]:
        results = evaluate(self._symbol._values, dict(zip(self._names, inputs, strict=True)))
        return [result.copy() if any(result is x for x in inputs) else result for result in results]

    def _shortcuts(self) -> dict[Hashable, object]:
        return self._notes  # a Symbol never changes
