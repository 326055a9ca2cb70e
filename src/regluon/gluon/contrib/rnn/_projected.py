"""The LSTM cell with a projection."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType

from ...._core import checks
from ..._types import Init, Operand
from ...parameter import ParameterDict
from ...rnn._cell import StateInfo, Stepped
from ...rnn._gated import GatedCell
from ...rnn._sequences import States


def lstm_step(
    F: ModuleType, parts: Operand, memory: Operand, squash: Callable[..., Operand], step: str, name: str
) -> list[Operand]:
    """The new hidden state, under `name`, and the new memory. `parts` feed the gates i, f, c and o."""
    admit, retain, expose = (
        F.Activation(parts["ifco".index(letter)], act_type="sigmoid", name=step + letter) for letter in "ifo"
    )
    memory = F.elemwise_add(retain * memory, admit * squash(parts[2], name=step + "c"), name=step + "state")
    return [F.elemwise_mul(expose, squash(memory), name=step + name), memory]


class LSTMPCell(GatedCell):
    """An LSTM cell whose hidden state is multiplied by `h2r_weight`, down to `projection_size`.

    Its states are that projection and the memory. `input_size=0` is taken from the first input.
    """

    _kind, _gates, _state_count = "lstmp", 4, 2

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        h2r_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._hidden_size = hidden = checks.count(self, "hidden_size", hidden_size)
        self._projection_size = projected = checks.count(self, "projection_size", projection_size)
        self._input_size = checks.count(self, "input_size", input_size, least=0)
        get, rows = functools.partial(self.params.get, allow_deferred_init=True), self._gates * hidden
        self.i2h_weight = get("i2h_weight", shape=(rows, self._input_size), init=i2h_weight_initializer)
        self.h2h_weight = get("h2h_weight", shape=(rows, projected), init=h2h_weight_initializer)
        self.h2r_weight = get("h2r_weight", shape=(projected, hidden), init=h2r_weight_initializer)
        self.i2h_bias = get("i2h_bias", shape=(rows,), init=i2h_bias_initializer)
        self.h2h_bias = get("h2h_bias", shape=(rows,), init=h2h_bias_initializer)

    def __repr__(self) -> str:
        rows, columns = self.i2h_weight.shape or (0, 0)
        return f"{type(self).__name__}({columns or None} -> {rows} -> {self._projection_size})"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return [{"shape": (batch_size, n), "__layout__": "NC"} for n in (self._projection_size, self._hidden_size)]

    def hybrid_forward(
        self,
        F: ModuleType,
        inputs: Operand,
        states: States,
        i2h_weight: Operand,
        h2h_weight: Operand,
        h2r_weight: Operand,
        i2h_bias: Operand,
        h2h_bias: Operand,
    ) -> Stepped:
        (projection, memory), step = self._unpacked(states), self._step
        dense = functools.partial(F.FullyConnected, num_hidden=self._gates * self._hidden_size)
        fed = dense(inputs, i2h_weight, i2h_bias, name=step + "i2h")
        kept = dense(projection, h2h_weight, h2h_bias, name=step + "h2h")
        parts = F.SliceChannel(fed + kept, num_outputs=4, name=step + "slice")
        hidden, memory = lstm_step(F, parts, memory, functools.partial(F.Activation, act_type="tanh"), step, "hidden")
        projection = dense(hidden, h2r_weight, num_hidden=self._projection_size, no_bias=True, name=step + "out")
        return projection, [projection, memory]
