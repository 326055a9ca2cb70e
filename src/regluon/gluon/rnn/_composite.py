"""Cells made of several cells. Their states are those of their parts, in one flat list."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from ..._core.errors import ArgumentTypeError, UnsupportedError, UsageError
from .._types import Operand
from ..nn._containers import Chain
from ._cell import ZEROS, HybridRecurrentCell, RecurrentCell, StateInfo, Stepped, Unrolled
from ._sequences import Series, States, Timeline, as_list, is_merged


def checked_cell(owner: RecurrentCell, cell: object) -> RecurrentCell:
    if not isinstance(cell, RecurrentCell):
        raise ArgumentTypeError(f"{type(owner).__name__} takes cells, such as LSTMCell, got {type(cell).__name__}.")
    return cell


class _Composite(RecurrentCell):
    def state_info(self, batch_size: int = 0) -> StateInfo:
        return [info for cell in self._cells() for info in cell.state_info(batch_size)]

    def begin_state(self, batch_size: int = 0, func: Callable[..., Operand] = ZEROS, **kwargs: Any) -> list[Operand]:
        options = {"batch_size": batch_size, "func": func, **kwargs}
        return [state for cell in self._cells() for state in cell.begin_state(**options)]

    def _dealt(self, states: States) -> list[tuple[RecurrentCell, list[Operand]]]:
        """Each part, with its share of the states."""
        given, sizes = as_list(states), [len(cell.state_info()) for cell in self._cells()]
        if len(given) < sum(sizes):
            raise UsageError(f"{type(self).__name__} takes a flat list of {sum(sizes)} states, got {len(given)}.")
        rest: Iterator[Operand] = iter(given)
        return [(cell, [next(rest) for _ in range(size)]) for cell, size in zip(self._cells(), sizes, strict=True)]


class _Stack(_Composite, Chain):
    def __repr__(self) -> str:
        lines = (f"({name}): {cell!r}".replace("\n", "\n  ") for name, cell in self._children.items())
        return f"{type(self).__name__}(\n" + "\n".join(lines) + "\n)"

    def add(self, cell: RecurrentCell) -> None:
        """Put a cell on top."""
        self.register_child(checked_cell(self, cell))

    def _one_step(self, inputs: Operand, states: States) -> Stepped:
        new_states: list[Operand] = []
        for cell, own in self._dealt(states):
            inputs, own = cell(inputs, own)
            new_states += as_list(own)
        return inputs, new_states

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Operand | None = None,
    ) -> Unrolled:
        """Run each cell over the whole sequence in turn. See `RecurrentCell.unroll`."""
        self.reset()
        time = Timeline(length, inputs, layout)
        parts = self._dealt(time.zero_states(self) if begin_state is None else begin_state)
        last_states: list[Operand] = []
        for number, (cell, own) in enumerate(parts, 1):
            merge = merge_outputs if number == len(parts) else None
            inputs, own = cell.unroll(
                length, inputs=inputs, begin_state=own, layout=layout, merge_outputs=merge, valid_length=valid_length
            )
            last_states += as_list(own)
        return inputs if parts else time.in_form(inputs, merge_outputs), last_states


class SequentialRNNCell(_Stack):
    """A stack of cells, each fed the output of the one below."""

    def forward(self, inputs: Operand, states: States) -> Stepped:
        return self._one_step(inputs, states)


class HybridSequentialRNNCell(_Stack, HybridRecurrentCell):
    """A SequentialRNNCell whose step `hybridize()` compiles as a whole."""

    def hybrid_forward(self, F: ModuleType, inputs: Operand, states: States) -> Stepped:
        return self._one_step(inputs, states)


class BidirectionalCell(_Composite, HybridRecurrentCell):
    """Runs `l_cell` forwards and `r_cell` backwards over a sequence, and joins their channels. It can only unroll."""

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self.register_child(checked_cell(self, l_cell), "l_cell")
        self.register_child(checked_cell(self, r_cell), "r_cell")
        self._output_prefix = output_prefix

    def __repr__(self) -> str:
        return type(self).__name__ + "(forward={l_cell}, backward={r_cell})".format_map(self._children)

    def forward(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError(
            "A BidirectionalCell needs the whole sequence, so it cannot take one step. Use unroll()."
        )

    def unroll(
        self,
        length: int,
        inputs: Series,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Operand | None = None,
    ) -> Unrolled:
        """Run both cells over the sequence. See `RecurrentCell.unroll`."""
        self.reset()
        time = Timeline(length, inputs, layout, valid_length)
        F, steps, name = time.F, time.steps(inputs), self._output_prefix
        turned = time.backwards(steps)
        (left, left_states), (right, right_states) = self._dealt(
            time.zero_states(self) if begin_state is None else begin_state
        )
        options: dict[str, Any] = {"layout": layout, "valid_length": valid_length}
        ahead, left_states = left.unroll(length, steps, left_states, merge_outputs=merge_outputs, **options)
        back, right_states = right.unroll(length, turned, right_states, merge_outputs=False, **options)
        back, merge = time.backwards(back), is_merged(ahead)
        if merge:
            joined = F.concat(
                ahead, time.merged(back), dim=layout.index("C") if "C" in layout else 2, name=name + "out"
            )
        else:
            joined = [
                F.concat(*pair, dim=1, name=f"{name}t{n}") for n, pair in enumerate(zip(ahead, back, strict=True))
            ]
        return time.masked(joined, merge), [*left_states, *right_states]
