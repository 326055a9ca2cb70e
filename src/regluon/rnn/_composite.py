"""Cells made of other cells."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import symbol as sym
from .._core.errors import UnsupportedError, UsageError
from ..ndarray import NDArray
from ..symbol import Symbol
from ._cell import BaseRNNCell, RNNParams, StateInfo, Step, Unrolled, Weights, checked_cell
from ._sequences import arranged, time_axis


class _Container(BaseRNNCell):
    """Its variables and its states are those of its members, in order."""

    def __init__(self, params: RNNParams | None) -> None:
        self._cells: list[BaseRNNCell] = []
        super().__init__("", params)
        self._override_cell_params = params is not None

    def _adopt(self, name: str, cell: BaseRNNCell) -> None:
        checked_cell(self, name, cell)
        if self._override_cell_params:
            if not cell._own_params:
                raise UsageError(
                    f"{type(self).__name__} cannot give its params to a {type(cell).__name__}, which has made its "
                    "variables already. Pass params to that cell instead."
                )
            cell.params._params.update(self.params._params)
        self.params._params.update(cell.params._params)
        self._cells.append(cell)

    @property
    def state_info(self) -> list[StateInfo]:
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, func: Callable[..., Symbol] | None = None, **kwargs: Any) -> list[Symbol]:
        if self._modified:
            raise UsageError(f"This {type(self).__name__} is wrapped in a modifier cell. Use that cell in its place.")
        options = kwargs if func is None else kwargs | {"func": func}
        return [state for cell in self._cells for state in cell.begin_state(**options)]

    def _with_states(self, states: Sequence[Symbol]) -> Iterator[tuple[BaseRNNCell, list[Symbol]]]:
        self._check_states(states)
        remaining = iter(states)
        return ((cell, list(itertools.islice(remaining, len(cell.state_info)))) for cell in self._cells)

    def unpack_weights(self, args: Mapping[str, NDArray]) -> Weights:
        return unpacked(self._cells, args)

    def pack_weights(self, args: Mapping[str, NDArray]) -> Weights:
        return packed(self._cells, args)


def unpacked(cells: Sequence[BaseRNNCell], args: Mapping[str, NDArray]) -> Weights:
    for cell in cells:
        args = cell.unpack_weights(args)
    return dict(args)


def packed(cells: Sequence[BaseRNNCell], args: Mapping[str, NDArray]) -> Weights:
    for cell in cells:
        args = cell.pack_weights(args)
    return dict(args)


class SequentialRNNCell(_Container):
    """A stack of cells, each of which reads the output of the one before."""

    def __init__(self, params: RNNParams | None = None) -> None:
        super().__init__(params)

    def add(self, cell: BaseRNNCell) -> None:
        """Put a cell on top."""
        self._adopt("cell", cell)

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        self._counter += 1
        following = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            following += own
        return inputs, following

    def unroll(
        self,
        length: int,
        inputs: Symbol | Sequence[Symbol],
        begin_state: Sequence[Symbol] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        """Unroll one layer after the other, so that fused and bidirectional cells can be among them."""
        self.reset()
        last = []
        layers = self._with_states(self.begin_state() if begin_state is None else begin_state)
        for depth, (cell, own) in enumerate(layers, 1):
            merge = merge_outputs if depth == len(self._cells) else None
            inputs, own = cell.unroll(length, inputs=inputs, begin_state=own, layout=layout, merge_outputs=merge)
            last += own
        return arranged(inputs, length, layout, merge_outputs), last


class _NotSteppableError(UnsupportedError, UsageError):
    """MXNet raised NotImplementedError for a step of the cell, and AssertionError for a step of a stack with it."""


class BidirectionalCell(_Container):
    """`l_cell` reads forwards and `r_cell` backwards. Their outputs are joined, and their last states are two lists."""

    def __init__(
        self, l_cell: BaseRNNCell, r_cell: BaseRNNCell, params: RNNParams | None = None, output_prefix: str = "bi_"
    ) -> None:
        super().__init__(params)
        self._output_prefix = output_prefix
        self._adopt("l_cell", l_cell)
        self._adopt("r_cell", r_cell)

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        raise _NotSteppableError("A BidirectionalCell needs the whole sequence, not one step. Use unroll().")

    def unroll(
        self,
        length: int,
        inputs: Symbol | Sequence[Symbol],
        begin_state: Sequence[Symbol] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        self.reset()
        steps, axis = arranged(inputs, length, layout, merged=False), time_axis(layout)
        directions = self._with_states(self.begin_state() if begin_state is None else begin_state)
        results = [
            cell.unroll(length, inputs=order, begin_state=own, layout=layout, merge_outputs=merge_outputs)
            for (cell, own), order in zip(directions, (steps, steps[::-1]), strict=True)
        ]
        (ahead, back), states = (outputs for outputs, _ in results), [own for _, own in results]
        if isinstance(ahead, Symbol) and isinstance(back, Symbol):
            features = layout.index("C") if "C" in layout else 2
            back = sym.reverse(back, axis=axis)
            return sym.Concat(ahead, back, dim=features, name=self._output_prefix + "out"), states
        ahead, back = (
            list(sym.SliceChannel(x, axis=axis, num_outputs=length, squeeze_axis=True)) if isinstance(x, Symbol) else x
            for x in (ahead, back)
        )
        features = layout.replace("T", "").index("C") if "C" in layout else 1
        names = (f"{self._output_prefix}t{step}" for step in range(length))
        return [
            sym.Concat(a, b, dim=features, name=n) for a, b, n in zip(ahead, back[::-1], names, strict=True)
        ], states
