"""What all symbolic cells share: their variables, their states, and unrolling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import ndarray as nd
from .. import symbol as sym
from .._core.errors import ArgumentError, UnsupportedError, UsageError, suggestion
from ..ndarray import NDArray
from ..symbol import Symbol
from ._sequences import arranged

Weights = dict[str, NDArray]
StateInfo = dict[str, Any]  # a state's "shape" and "__layout__"
Step = tuple[Symbol, list[Any]]
Unrolled = tuple[Any, list[Any]]


class MissingWeightError(ArgumentError, KeyError):
    """A dictionary of weights lacks one that a cell needs."""


def take(weights: Weights, name: str) -> NDArray:
    """Remove an array from the dictionary, and return it."""
    if name not in weights:
        raise MissingWeightError(
            f"There is no weight {name!r}.{suggestion(name, weights)} Check the cell's prefix. "
            "pack_weights takes an array for each gate, and unpack_weights the arguments of the cell's symbol."
        )
    return weights.pop(name)


class RNNParams:
    """Variables by name. Cells that are given the same RNNParams share their weights."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Symbol] = {}

    def get(self, name: str, **kwargs: Any) -> Symbol:
        """The variable `prefix + name`. The first request makes it, and passes `kwargs` to `sym.var`."""
        key = f"{self._prefix}{name}"
        return self._params[key] if key in self._params else self._params.setdefault(key, sym.var(key, **kwargs))


class BaseRNNCell:
    """One step of a recurrent network. A subclass defines `state_info` and `__call__`."""

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        if params is not None and not isinstance(params, RNNParams):
            raise UsageError(
                f"{type(self).__name__}: params must be an RNNParams, such as another cell's .params, "
                f"got {type(params).__name__}."
            )
        self._prefix, self._params = prefix, params or RNNParams(prefix)
        self._own_params = params is None  # nothing else has seen them yet
        self._modified = False  # a ModifierCell wraps it
        self.reset()

    def reset(self) -> None:
        """Number steps and states from 0 again, to build another graph with the same names."""
        self._counter = self._init_counter = -1
        for cell in getattr(self, "_cells", ()):
            cell.reset()

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        """Add one step to the graph. Returns its output and the next states."""
        raise UnsupportedError(f"{type(self).__name__} must define __call__(inputs, states).")

    @property
    def params(self) -> RNNParams:
        self._own_params = False
        return self._params

    @property
    def state_info(self) -> list[StateInfo]:
        """For each state, the keywords that make it: `shape`, with 0 for the batch size, and `__layout__`."""
        raise UnsupportedError(f"{type(self).__name__} must define the property state_info.")

    @property
    def state_shape(self) -> list[tuple[int, ...]]:
        return [info["shape"] for info in self.state_info]

    @property
    def _gate_names(self) -> Sequence[str]:
        return ()

    def begin_state(self, func: Callable[..., Symbol] = sym.zeros, **kwargs: Any) -> list[Symbol]:
        """The first states. With `func=sym.var` they are inputs of the graph."""
        if self._modified:
            raise UsageError(f"This {type(self).__name__} is wrapped in a modifier cell. Use that cell in its place.")
        states = []
        for info in self.state_info:
            self._init_counter += 1
            states.append(func(name=f"{self._prefix}begin_state_{self._init_counter}", **(kwargs | (info or {}))))
        return states

    def unroll(
        self,
        length: int,
        inputs: Symbol | Sequence[Symbol],
        begin_state: Sequence[Symbol] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        """Apply the cell to each step of a sequence. Returns the outputs and the last states.

        `inputs` is one Symbol in `layout`, or a list of steps. The outputs are one Symbol if `merge_outputs` is True,
        a list if it is False, and whichever is cheaper for None.
        """
        self.reset()
        steps, outputs = arranged(inputs, length, layout, merged=False), []
        states: Any = self.begin_state() if begin_state is None else begin_state
        for step in steps:
            output, states = self(step, states)
            outputs.append(output)
        return arranged(outputs, length, layout, merge_outputs), states

    def _gate_groups(self) -> Iterator[tuple[str, list[str]]]:
        """The name of each variable that stacks the gates' arrays, and the names of those."""
        if not self._gate_names:
            return
        for source in ("i2h", "h2h"):
            for kind in ("weight", "bias"):
                stem = self._prefix + source
                yield f"{stem}_{kind}", [f"{stem}{gate}_{kind}" for gate in self._gate_names]

    def unpack_weights(self, args: Mapping[str, NDArray]) -> Weights:
        """A copy of `args` with an array for each gate, the form that fused and unfused cells have in common."""
        weights = dict(args)
        for name, gates in self._gate_groups():
            stacked = take(weights, name)
            rows, rest = divmod(len(stacked), len(gates))
            if rest or rows != getattr(self, "_num_hidden", rows):
                raise ArgumentError(f"{name} has shape {stacked.shape}, which does not suit this cell's num_hidden.")
            weights.update((gate, stacked[i * rows : (i + 1) * rows].copy()) for i, gate in enumerate(gates))
        return weights

    def pack_weights(self, args: Mapping[str, NDArray]) -> Weights:
        """The reverse of `unpack_weights`: a copy of `args` with the arrays that this cell's graph takes."""
        weights = dict(args)
        for name, gates in self._gate_groups():
            weights[name] = nd.concat(*[take(weights, gate) for gate in gates], dim=0)
        return weights

    def _get_activation(self, inputs: Symbol, activation: str | Callable[..., Symbol], **kwargs: Any) -> Symbol:
        if callable(activation):
            return activation(inputs, **kwargs)
        return sym.Activation(inputs, act_type=activation, **kwargs)

    def _check_states(self, states: object) -> None:
        count = len(self.state_info)
        if not isinstance(states, (list, tuple, Symbol)) or len(states) < count:
            got = len(states) if isinstance(states, (list, tuple, Symbol)) else type(states).__name__
            raise UsageError(f"{type(self).__name__} takes a list of {count} states, as from begin_state(), got {got}.")


def checked_cell(owner: object, name: str, cell: object) -> BaseRNNCell:
    if not isinstance(cell, BaseRNNCell):
        label = owner if isinstance(owner, str) else type(owner).__name__
        raise UsageError(f"{label}: {name} must be a cell of mx.rnn, got {type(cell).__name__}.")
    return cell


def rnn_unroll(
    cell: BaseRNNCell,
    length: int,
    inputs: Symbol | Sequence[Symbol] | None = None,
    begin_state: Sequence[Symbol] | None = None,
    input_prefix: str = "",
    layout: str = "NTC",
) -> Unrolled:
    """The older form of `cell.unroll`. Without inputs, the steps are variables named like `{input_prefix}t0_data`."""
    if inputs is None:
        inputs = [sym.var(f"{input_prefix}t{step}_data") for step in range(length)]
    return checked_cell("rnn_unroll", "cell", cell).unroll(length, inputs, begin_state=begin_state, layout=layout)
