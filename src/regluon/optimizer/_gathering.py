"""On a GPU a step is mostly the cost of launching kernels, so the updates of all weights are made together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._core.torch_private import for_each
from .._core.writes import will_write, written
from ..ndarray import NDArray


def can_gather(weights: Sequence[NDArray], grads: Sequence[NDArray]) -> bool:
    if not weights or weights[0].context.device_type != "gpu":
        return False
    return all(array.stype == "default" and array.context == weights[0].context for array in (*weights, *grads))


def widened(grads: Sequence[NDArray]) -> list[NDArray]:
    """Copies in float32."""
    copies = [torch.empty_like(grad._data, dtype=torch.float32) for grad in grads]
    for_each("copy_", copies, [grad._data for grad in grads])
    return [NDArray(copy, grad.context) for copy, grad in zip(copies, grads, strict=True)]


class Gathered:
    """The updates of one step that have been asked for and not yet made."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, int], tuple[list[Sequence[NDArray]], list[object]]] = {}
        self._narrow: list[NDArray] = []
        self._masters: list[NDArray] = []

    def add(self, rule: str, arrays: Sequence[NDArray], settings: Sequence[object]) -> None:
        """`arrays` are the weights, then their gradients, then each kind of state."""
        count = len(settings)
        rows, known = self._calls.setdefault((rule, len(arrays) // count), ([], []))
        rows += [arrays[index::count] for index in range(count)]
        known += settings

    def copy_afterwards(self, masters: Sequence[NDArray], weights: Sequence[NDArray]) -> None:
        self._masters += masters
        self._narrow += weights

    def make(self, run: Callable[[str, list[NDArray], dict[str, Any]], None]) -> None:
        for (rule, _), (rows, settings) in self._calls.items():
            arrays = [array for column in zip(*rows, strict=True) for array in column]
            run("rule_step", arrays, {"rule": rule, "settings": settings})
        if targets := [weight._data.data for weight in self._narrow]:
            will_write(*targets)
            for_each("copy_", targets, [master._data for master in self._masters])
            written(*targets)
