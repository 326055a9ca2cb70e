"""The Elman, LSTM and GRU cells. `input_size=0` is taken from the first input."""

from __future__ import annotations

import functools
from types import ModuleType

from ..._core import checks
from ..._core.errors import UsageError
from .._types import Init, Operand
from ..nn._activations import ACTIVATIONS
from ..parameter import ParameterDict
from ._cell import HybridRecurrentCell, Nonlinearity, StateInfo, Stepped
from ._sequences import States, as_list


class GatedCell(HybridRecurrentCell):
    """A cell whose gates are fed by two layers: one on the input, and one on the hidden state."""

    _kind: str
    _gates: int
    _state_count = 1

    def _alias(self) -> str:
        return self._kind

    def _checked_activation(self, name: str, activation: Nonlinearity) -> Nonlinearity:
        return activation if callable(activation) else checks.choice(self, name, activation, ACTIVATIONS)

    def _unpacked(self, states: States | None) -> list[Operand]:
        found = [] if states is None else as_list(states)
        if len(found) < self._state_count:
            raise UsageError(
                f"{type(self).__name__} takes a list of {self._state_count} state(s), got {len(found)}. "
                "Make the first ones with begin_state(batch_size)."
            )
        return found[: self._state_count]


class _DenseCell(GatedCell):
    """A cell whose two layers are dense."""

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix=prefix, params=params)
        self._hidden_size = checks.count(self, "hidden_size", hidden_size)
        self._input_size = checks.count(self, "input_size", input_size, least=0)
        get, rows = functools.partial(self.params.get, allow_deferred_init=True), self._gates * self._hidden_size
        self.i2h_weight = get("i2h_weight", shape=(rows, self._input_size), init=i2h_weight_initializer)
        self.h2h_weight = get("h2h_weight", shape=(rows, self._hidden_size), init=h2h_weight_initializer)
        self.i2h_bias = get("i2h_bias", shape=(rows,), init=i2h_bias_initializer)
        self.h2h_bias = get("h2h_bias", shape=(rows,), init=h2h_bias_initializer)

    def _sizes(self) -> str:
        rows, columns = self.i2h_weight.shape or (0, 0)
        return f"{columns or None} -> {rows}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._sizes()})"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return [{"shape": (batch_size, self._hidden_size), "__layout__": "NC"} for _ in range(self._state_count)]

    def _dense(self, F: ModuleType, name: str, x: Operand, weight: Operand, bias: Operand) -> Operand:
        return F.FullyConnected(x, weight, bias, num_hidden=self._gates * self._hidden_size, name=self._step + name)


class RNNCell(_DenseCell):
    """`h' = activation(W x + b + U h + c)`. The activation is a name or a block."""

    _kind, _gates = "rnn", 1

    def __init__(
        self,
        hidden_size: int,
        activation: Nonlinearity = "tanh",
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        initializers = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(hidden_size, *initializers, input_size, prefix, params)
        self._activation = self._checked_activation("activation", activation)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._sizes()}, {self._activation})"

    def hybrid_forward(
        self,
        F: ModuleType,
        inputs: Operand,
        states: States,
        i2h_weight: Operand,
        h2h_weight: Operand,
        i2h_bias: Operand,
        h2h_bias: Operand,
    ) -> Stepped:
        (hidden,), step = self._unpacked(states), self._step
        fed, kept = (
            self._dense(F, "i2h", inputs, i2h_weight, i2h_bias),
            self._dense(F, "h2h", hidden, h2h_weight, h2h_bias),
        )
        hidden = self._get_activation(
            F, F.elemwise_add(fed, kept, name=step + "plus0"), self._activation, name=step + "out"
        )
        return hidden, [hidden]


class LSTMCell(_DenseCell):
    """Long short-term memory: `c' = f * c + i * g` and `h' = o * activation(c')`, with the states `[h, c]`.

    The weights' rows hold i, f, g and o in this order. g goes through `activation`, the rest through
    `recurrent_activation`.
    """

    _kind, _gates, _state_count = "lstm", 4, 2

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
        activation: Nonlinearity = "tanh",
        recurrent_activation: Nonlinearity = "sigmoid",
    ) -> None:
        initializers = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(hidden_size, *initializers, input_size, prefix, params)
        self._activation = self._checked_activation("activation", activation)
        self._recurrent_activation = self._checked_activation("recurrent_activation", recurrent_activation)

    def hybrid_forward(
        self,
        F: ModuleType,
        inputs: Operand,
        states: States,
        i2h_weight: Operand,
        h2h_weight: Operand,
        i2h_bias: Operand,
        h2h_bias: Operand,
    ) -> Stepped:
        (hidden, memory), step = self._unpacked(states), self._step
        fed, kept = (
            self._dense(F, "i2h", inputs, i2h_weight, i2h_bias),
            self._dense(F, "h2h", hidden, h2h_weight, h2h_bias),
        )
        parts = F.SliceChannel(F.elemwise_add(fed, kept, name=step + "plus0"), num_outputs=4, name=step + "slice")
        admit, retain, candidate, expose = (
            self._get_activation(
                F, part, self._activation if letter == "c" else self._recurrent_activation, name=step + letter
            )
            for letter, part in zip("ifco", parts, strict=True)
        )
        old, new = (
            F.elemwise_mul(retain, memory, name=step + "mul0"),
            F.elemwise_mul(admit, candidate, name=step + "mul1"),
        )
        memory = F.elemwise_add(old, new, name=step + "state")
        hidden = F.elemwise_mul(expose, self._squashed(F, memory, step + "activation0"), name=step + "out")
        return hidden, [hidden, memory]

    def _squashed(self, F: ModuleType, memory: Operand, name: str) -> Operand:
        if isinstance(self._activation, str):
            return F.Activation(memory, act_type=self._activation, name=name)
        return self._get_activation(F, memory, self._activation, name=name)


class GRUCell(_DenseCell):
    """A gated recurrent unit: `h' = (1 - z) * n + z * h`, with `n = tanh(W x + b + r * (U h + c))`.

    The weights' rows hold r, z and n in this order.
    """

    _kind, _gates = "gru", 3

    def hybrid_forward(
        self,
        F: ModuleType,
        inputs: Operand,
        states: States,
        i2h_weight: Operand,
        h2h_weight: Operand,
        i2h_bias: Operand,
        h2h_bias: Operand,
    ) -> Stepped:
        (hidden,), step = self._unpacked(states), self._step
        fed = F.SliceChannel(
            self._dense(F, "i2h", inputs, i2h_weight, i2h_bias), num_outputs=3, name=step + "i2h_slice"
        )
        kept = F.SliceChannel(
            self._dense(F, "h2h", hidden, h2h_weight, h2h_bias), num_outputs=3, name=step + "h2h_slice"
        )

        def gate(index: int, recurrent: Operand, act_type: str) -> Operand:
            total = F.elemwise_add(fed[index], recurrent, name=f"{step}plus{index}")
            return F.Activation(total, act_type=act_type, name=f"{step}{'rzh'[index]}_act")

        reset, update = gate(0, kept[0], "sigmoid"), gate(1, kept[1], "sigmoid")
        candidate = gate(2, F.elemwise_mul(reset, kept[2], name=step + "mul0"), "tanh")
        rest = F.elemwise_sub(F.ones_like(update, name=step + "ones_like0"), update, name=step + "minus0")
        new, old = (
            F.elemwise_mul(rest, candidate, name=step + "mul1"),
            F.elemwise_mul(update, hidden, name=step + "mul20"),
        )
        hidden = F.elemwise_add(new, old, name=step + "out")
        return hidden, [hidden]
