"""Dropout, and cells that change what another cell does."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from .. import symbol as sym
from .._core import checks
from .._core.errors import UsageError
from ..ndarray import NDArray
from ..symbol import Symbol
from ._cell import BaseRNNCell, RNNParams, StateInfo, Step, Unrolled, Weights, checked_cell
from ._composite import BidirectionalCell
from ._sequences import arranged


class DropoutCell(BaseRNNCell):
    """Dropout on the input, as a layer of a SequentialRNNCell. It has no states."""

    def __init__(self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None) -> None:
        super().__init__(prefix, params)
        self.dropout = checks.number(self, "dropout", dropout, 0, 1)

    @property
    def state_info(self) -> list[StateInfo]:
        return []

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        return sym.Dropout(inputs, p=self.dropout) if self.dropout else inputs, list(states)

    def unroll(
        self,
        length: int,
        inputs: Symbol | Sequence[Symbol],
        begin_state: Sequence[Symbol] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        sequence = arranged(inputs, length, layout, merge_outputs)
        if isinstance(sequence, Symbol):
            return self(sequence, [])
        return super().unroll(length, sequence, begin_state, layout)


class ModifierCell(BaseRNNCell):
    """The base of cells that wrap `base_cell`, and have its variables and states. Use the wrapper from then on."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__()
        self.base_cell = checked_cell(self, "base_cell", base_cell)
        base_cell._modified = True

    @contextlib.contextmanager
    def _unwrapped(self) -> Iterator[BaseRNNCell]:
        self.base_cell._modified = False
        try:
            yield self.base_cell
        finally:
            self.base_cell._modified = True

    @property
    def params(self) -> RNNParams:
        self._own_params = False
        return self.base_cell.params

    @property
    def state_info(self) -> list[StateInfo]:
        return self.base_cell.state_info

    def begin_state(self, init_sym: Callable[..., Symbol] = sym.zeros, **kwargs: Any) -> list[Symbol]:  # type: ignore[override]
        """The first states of the base cell. `init_sym` may be spelt `func`, as for other cells."""
        if self._modified:
            raise UsageError(f"This {type(self).__name__} is wrapped in a modifier cell. Use that cell in its place.")
        with self._unwrapped() as cell:
            return cell.begin_state(kwargs.pop("func", init_sym), **kwargs)

    def unpack_weights(self, args: Mapping[str, NDArray]) -> Weights:
        return self.base_cell.unpack_weights(args)

    def pack_weights(self, args: Mapping[str, NDArray]) -> Weights:
        return self.base_cell.pack_weights(args)


@runtime_checkable
class _Fused(Protocol):
    """FusedRNNCell, whose file imports this one."""

    def unfuse(self) -> BaseRNNCell: ...


def _whole_sequence_cell(cell: BaseRNNCell) -> BaseRNNCell | None:
    """A cell, here or further in, that cannot take single steps."""
    if isinstance(cell, (BidirectionalCell, _Fused)):
        return cell
    return next(filter(None, map(_whole_sequence_cell, getattr(cell, "_cells", ()))), None)


class ZoneoutCell(ModifierCell):
    """In training, each element of the output and of the states keeps its previous value with some probability."""

    def __init__(self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0) -> None:
        if obstacle := _whole_sequence_cell(base_cell):
            advice = "Use its unfuse()" if isinstance(obstacle, _Fused) else "Wrap the cell of each direction"
            raise UsageError(f"ZoneoutCell works step by step, which a {type(obstacle).__name__} cannot. {advice}.")
        self.zoneout_outputs = checks.number(self, "zoneout_outputs", zoneout_outputs, 0, 1)
        self.zoneout_states = checks.number(self, "zoneout_states", zoneout_states, 0, 1)
        super().__init__(base_cell)

    def reset(self) -> None:
        super().reset()
        self.prev_output: Symbol | None = None

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        output, following = self.base_cell(inputs, states)
        previous = sym.zeros((0, 0)) if self.prev_output is None else self.prev_output
        if self.prev_output is None and any(len(info["shape"]) > 2 for info in filter(None, self.state_info)):
            previous = sym.zeros_like(output)  # an image
        self.prev_output = output = _mixed(output, previous, self.zoneout_outputs)
        return output, [_mixed(new, old, self.zoneout_states) for new, old in zip(following, states, strict=False)]


def _mixed(new: Symbol, old: Symbol, rate: float) -> Symbol:
    return sym.where(sym.Dropout(sym.ones_like(new), p=rate), new, old) if rate else new


def _plus_input(output: Symbol, inputs: Symbol) -> Symbol:
    return sym.elemwise_add(output, inputs, name=f"{output.name}_plus_residual")


class ResidualCell(ModifierCell):
    """Adds the input to the output of the base cell."""

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        output, following = self.base_cell(inputs, states)
        return _plus_input(output, inputs), following

    def unroll(
        self,
        length: int,
        inputs: Symbol | Sequence[Symbol],
        begin_state: Sequence[Symbol] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        self.reset()
        with self._unwrapped() as cell:
            outputs, states = cell.unroll(
                length, inputs=inputs, begin_state=begin_state, layout=layout, merge_outputs=merge_outputs
            )
        inputs = arranged(inputs, length, layout, merged=isinstance(outputs, Symbol))
        if isinstance(outputs, Symbol):
            return _plus_input(outputs, inputs), states
        return [_plus_input(output, step) for output, step in zip(outputs, inputs, strict=True)], states
