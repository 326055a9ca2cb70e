"""Elman, LSTM and GRU cells.

A cell is a projection, dense or convolutional, of the input and the hidden state, and a rule that makes the next states
from the two. The order in which nodes are made decides their automatic names, which are MXNet's.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import initializer
from .. import symbol as sym
from .._core import checks
from ..initializer import Initializer
from ..symbol import Symbol
from ._cell import BaseRNNCell, RNNParams, StateInfo, Step

Activation = str | Callable[..., Symbol]
GATES = {"elman": ("",), "lstm": ("_i", "_f", "_c", "_o"), "gru": ("_r", "_z", "_o")}


class ProjectingCell(BaseRNNCell):
    """A cell with a weight and a bias for its input, and the same for its hidden state."""

    _activation: Activation = "tanh"

    def __init__(
        self, num_hidden: int, prefix: str, params: RNNParams | None, **initializers: Initializer | str | None
    ) -> None:
        super().__init__(prefix, params)
        self._num_hidden = checks.count(self, "num_hidden", num_hidden)
        self._iW, self._hW, self._iB, self._hB = (
            self.params.get(name, init=initializers.get(name))
            for name in ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias")
        )

    @property
    def _num_gates(self) -> int:
        return len(self._gate_names)

    def _next_step(self, states: Sequence[Symbol]) -> str:
        """How the names of the next step's nodes begin."""
        self._check_states(states)
        self._counter += 1
        return f"{self._prefix}t{self._counter}_"

    def _dense(self, inputs: Symbol, states: Sequence[Symbol], stem: str) -> tuple[Symbol, Symbol]:
        width = self._num_gates * self._num_hidden
        return (
            sym.FullyConnected(inputs, self._iW, self._iB, num_hidden=width, name=stem + "i2h"),
            sym.FullyConnected(states[0], self._hW, self._hB, num_hidden=width, name=stem + "h2h"),
        )

    def _elman(self, stem: str, i2h: Symbol, h2h: Symbol) -> Step:
        hidden = self._get_activation(i2h + h2h, self._activation, name=stem + "out")
        return hidden, [hidden]

    def _lstm(self, stem: str, i2h: Symbol, h2h: Symbol, memory: Symbol, **axis: Any) -> Step:
        parts = sym.SliceChannel(i2h + h2h, num_outputs=4, name=stem + "slice", **axis)
        i, f, c, o = (
            self._get_activation(part, self._activation if gate == "c" else "sigmoid", name=stem + gate)
            for part, gate in zip(parts, "ifco", strict=True)
        )
        memory = sym.elemwise_add(f * memory, i * c, name=stem + "state")
        hidden = sym.elemwise_mul(o, self._get_activation(memory, self._activation), name=stem + "out")
        return hidden, [hidden, memory]

    def _gru(self, stem: str, i2h: Symbol, h2h: Symbol, previous: Symbol, **axis: Any) -> Step:
        x = sym.SliceChannel(i2h, num_outputs=3, name=stem + "_i2h_slice", **axis)
        h = sym.SliceChannel(h2h, num_outputs=3, name=stem + "_h2h_slice", **axis)
        r, z = (self._get_activation(x[i] + h[i], "sigmoid", name=f"{stem}_{gate}_act") for i, gate in enumerate("rz"))
        candidate = self._get_activation(x[2] + r * h[2], self._activation, name=stem + "_h_act")
        hidden = sym.elemwise_add((1.0 - z) * candidate, z * previous, name=stem + "out")
        return hidden, [hidden]

    def _flat_states(self, count: int) -> list[StateInfo]:
        return [{"shape": (0, self._num_hidden), "__layout__": "NC"} for _ in range(count)]


class RNNCell(ProjectingCell):
    """Elman's cell. `activation` is the name of one, or a function of a Symbol that also takes `name`."""

    def __init__(
        self, num_hidden: int, activation: Activation = "tanh", prefix: str = "rnn_", params: RNNParams | None = None
    ) -> None:
        super().__init__(num_hidden, prefix, params)
        self._activation = activation

    @property
    def state_info(self) -> list[StateInfo]:
        return self._flat_states(1)

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["elman"]

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        stem = self._next_step(states)
        return self._elman(stem, *self._dense(inputs, states, stem))


class LSTMCell(ProjectingCell):
    """Long short-term memory. Its states are the output and the memory. The forget gate starts at `forget_bias`."""

    def __init__(
        self, num_hidden: int, prefix: str = "lstm_", params: RNNParams | None = None, forget_bias: float = 1.0
    ) -> None:
        super().__init__(num_hidden, prefix, params, i2h_bias=initializer.LSTMBias(forget_bias))

    @property
    def state_info(self) -> list[StateInfo]:
        return self._flat_states(2)

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["lstm"]

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        stem = self._next_step(states)
        return self._lstm(stem, *self._dense(inputs, states, stem), states[1])


class GRUCell(ProjectingCell):
    """A gated recurrent unit as in cuDNN: the reset gate applies after the hidden state's projection."""

    def __init__(self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None) -> None:
        super().__init__(num_hidden, prefix, params)

    @property
    def state_info(self) -> list[StateInfo]:
        return self._flat_states(1)

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["gru"]

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        stem = self._next_step(states)
        return self._gru(stem, *self._dense(inputs, states, stem + "_"), states[0])
