"""The table that `Block.summary` prints."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..ndarray._interceptors import traced_by
from ._watcher import Watcher
from .parameter import Parameter

if TYPE_CHECKING:
    from ._block import Block


def _shapes(value: object, outermost: bool = True) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shapes(item, False)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        inner = ", ".join(_shapes(item, False) for item in value)
        return inner if outermost else f"[{inner}]"
    return str(tuple(value.shape)) if hasattr(value, "shape") else repr(value)


def _size(params: Iterable[Parameter]) -> int:
    return sum(math.prod(max(size, 0) for size in param.shape or (0,)) for param in params)


def table(root: Block, inputs: tuple[object, ...]) -> str:
    """A row for each call of a block, in the order in which the calls finish; then the totals."""
    rows: list[tuple[str, str, str]] = [("Input", _shapes(inputs), "0")]
    uses: list[Parameter] = []

    def note(block: Block, args: object, output: object) -> None:
        own = dict.fromkeys([*block._params.values(), *block._reg_params.values()])
        rows.append((f"{type(block).__name__}-{len(rows)}", _shapes(output), str(_size(own))))
        uses.extend(own)

    with contextlib.ExitStack() as hooks, traced_by(Watcher()):  # so that it is no call of a hybridized block
        for block in {id(block): block for block in root._tree()}.values():
            if block._has_a_summary_row:
                hooks.enter_context(block.register_forward_hook(note))
        root(*inputs)

    rows.insert(0, ("Layer (type)", "Output Shape", "Param #"))
    widths = [max(least, *(len(row[column]) for row in rows)) for column, least in enumerate((20, 42))]
    heading, *lines = (f"{name:>{widths[0]}}  {shape:>{widths[1]}} {count:>15}" for name, shape, count in rows)
    total, unique = _size(uses), _size(set(uses))
    learned = _size(param for param in uses if param.grad_req != "null")
    totals = [
        f"Total params: {total}",
        f"Trainable params: {learned}",
        f"Non-trainable params: {total - learned}",
        f"Shared params, counted more than once: {total - unique}",
        f"Unique parameters in model: {unique}",
    ]
    thin, thick = "-" * len(heading), "=" * len(heading)
    return "\n".join([thin, heading, thick, *lines, thick, *totals, thin])
