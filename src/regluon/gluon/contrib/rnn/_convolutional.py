"""Cells whose inputs and states are sequences, images or volumes, and whose gates are fed by convolutions."""

from __future__ import annotations

import functools
from types import ModuleType

from ...._core import checks
from ...._core.errors import UsageError
from ..._types import Init, Operand, Sizes
from ...parameter import ParameterDict
from ...rnn._cell import Nonlinearity, StateInfo, Stepped
from ...rnn._gated import GatedCell
from ...rnn._sequences import States
from ._projected import lstm_step


class _ConvCell(GatedCell):
    _axes: str

    def __init__(
        self,
        input_shape: tuple[int, ...],
        hidden_channels: int,
        i2h_kernel: Sizes,
        h2h_kernel: Sizes,
        i2h_pad: Sizes = 0,
        i2h_dilate: Sizes = 1,
        h2h_dilate: Sizes = 1,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        conv_layout: str | None = None,
        activation: Nonlinearity = "tanh",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        """`input_shape` is that of one sample at one step. The channels come first unless `conv_layout` ends in C.

        `h2h_kernel` must be odd, so that padding can keep the state's size.
        """
        super().__init__(prefix=prefix, params=params)
        rank, layouts = len(self._axes), (f"NC{self._axes}", f"N{self._axes}C")
        self._conv_layout = checks.choice(self, "conv_layout", conv_layout or layouts[0], layouts)
        self._channel_axis = self._conv_layout.index("C")
        self._activation = self._checked_activation("activation", activation)
        self._hidden_channels = checks.count(self, "hidden_channels", hidden_channels)
        self._input_shape = checks.counts(self, "input_shape", input_shape, rank + 1, least=0)
        self._i2h_kernel = checks.counts(self, "i2h_kernel", i2h_kernel, rank)
        self._i2h_pad = checks.counts(self, "i2h_pad", i2h_pad, rank, least=0)
        self._i2h_dilate = checks.counts(self, "i2h_dilate", i2h_dilate, rank)
        self._h2h_kernel = checks.counts(self, "h2h_kernel", h2h_kernel, rank)
        self._h2h_dilate = checks.counts(self, "h2h_dilate", h2h_dilate, rank)
        if not all(size % 2 for size in self._h2h_kernel):
            raise UsageError(f"{type(self).__name__}: h2h_kernel must be odd on every axis, got {h2h_kernel}.")
        self._h2h_pad = tuple(gap * (size // 2) for size, gap in zip(self._h2h_kernel, self._h2h_dilate, strict=True))
        sizes = list(self._input_shape)
        self._in_channels = sizes.pop(self._channel_axis - 1)
        self._state_shape = self._laid_out(self._hidden_channels, self._convolved(sizes))

        get, maps = functools.partial(self.params.get, allow_deferred_init=True), self._gates * self._hidden_channels
        fed = maps, *self._laid_out(self._in_channels, self._i2h_kernel)
        kept = maps, *self._laid_out(self._hidden_channels, self._h2h_kernel)
        self.i2h_weight = get("i2h_weight", shape=fed, init=i2h_weight_initializer)
        self.h2h_weight = get("h2h_weight", shape=kept, init=h2h_weight_initializer)
        self.i2h_bias = get("i2h_bias", shape=(maps,), init=i2h_bias_initializer)
        self.h2h_bias = get("h2h_bias", shape=(maps,), init=h2h_bias_initializer)

    def _laid_out(self, channels: int, sizes: tuple[int, ...]) -> tuple[int, ...]:
        return (channels, *sizes) if self._channel_axis == 1 else (*sizes, channels)

    def _convolved(self, sizes: list[int]) -> tuple[int, ...]:
        """What the input's convolution leaves of each size. An unknown size, 0, stays unknown."""
        left = []
        for size, kernel, pad, gap in zip(sizes, self._i2h_kernel, self._i2h_pad, self._i2h_dilate, strict=True):
            left.append(size and size + 2 * pad - gap * (kernel - 1))
            if size and left[-1] < 1:
                raise UsageError(
                    f"{type(self).__name__}: i2h_kernel={self._i2h_kernel} does not fit into "
                    f"input_shape={self._input_shape}. Raise i2h_pad."
                )
        return tuple(left)

    def __repr__(self) -> str:
        sizes = f"{self._in_channels or None} -> {self._gates * self._hidden_channels}"
        return f"{type(self).__name__}({sizes}, {self._activation}, {self._conv_layout})"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        shape = batch_size, *self._state_shape
        return [{"shape": shape, "__layout__": self._conv_layout} for _ in range(self._state_count)]

    def _split(self, F: ModuleType, maps: Operand, name: str) -> Operand:
        return F.SliceChannel(maps, num_outputs=self._gates, axis=self._channel_axis, name=self._step + name)

    def _next_states(self, F: ModuleType, fed: Operand, kept: Operand, states: list[Operand]) -> list[Operand]:
        raise NotImplementedError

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
        states, step = self._unpacked(states), self._step
        both = {"num_filter": self._gates * self._hidden_channels, "layout": self._conv_layout}
        on_input = {"kernel": self._i2h_kernel, "pad": self._i2h_pad, "dilate": self._i2h_dilate}
        on_state = {"kernel": self._h2h_kernel, "pad": self._h2h_pad, "dilate": self._h2h_dilate}
        fed = F.Convolution(inputs, i2h_weight, i2h_bias, **on_input, **both, name=step + "i2h")
        kept = F.Convolution(states[0], h2h_weight, h2h_bias, **on_state, **both, name=step + "h2h")
        states = self._next_states(F, fed, kept, states)
        return states[0], states


class _ConvRNNCell(_ConvCell):
    _kind, _gates = "conv_rnn", 1

    def _next_states(self, F: ModuleType, fed: Operand, kept: Operand, states: list[Operand]) -> list[Operand]:
        return [self._get_activation(F, fed + kept, self._activation, name=self._step + "out")]


class _ConvLSTMCell(_ConvCell):
    _kind, _gates, _state_count = "conv_lstm", 4, 2

    def _next_states(self, F: ModuleType, fed: Operand, kept: Operand, states: list[Operand]) -> list[Operand]:
        squash = functools.partial(self._get_activation, F, activation=self._activation)
        return lstm_step(F, self._split(F, fed + kept, "slice"), states[1], squash, self._step, "out")


class _ConvGRUCell(_ConvCell):
    _kind, _gates = "conv_gru", 3

    def _next_states(self, F: ModuleType, fed: Operand, kept: Operand, states: list[Operand]) -> list[Operand]:
        fed, kept, step = self._split(F, fed, "i2h_slice"), self._split(F, kept, "h2h_slice"), self._step
        reset, update = (
            F.Activation(fed[n] + kept[n], act_type="sigmoid", name=f"{step}{letter}_act")
            for n, letter in enumerate("rz")
        )
        candidate = self._get_activation(F, fed[2] + reset * kept[2], self._activation, name=step + "h_act")
        return [F.elemwise_add((1 - update) * candidate, update * states[0], name=step + "out")]


class Conv1DRNNCell(_ConvRNNCell):
    """An RNNCell over sequences, (N, C, W)."""

    _axes = "W"


class Conv2DRNNCell(_ConvRNNCell):
    """An RNNCell over images, (N, C, H, W)."""

    _axes = "HW"


class Conv3DRNNCell(_ConvRNNCell):
    """An RNNCell over volumes, (N, C, D, H, W)."""

    _axes = "DHW"


class Conv1DLSTMCell(_ConvLSTMCell):
    """An LSTMCell over sequences, (N, C, W)."""

    _axes = "W"


class Conv2DLSTMCell(_ConvLSTMCell):
    """An LSTMCell over images, (N, C, H, W)."""

    _axes = "HW"


class Conv3DLSTMCell(_ConvLSTMCell):
    """An LSTMCell over volumes, (N, C, D, H, W)."""

    _axes = "DHW"


class Conv1DGRUCell(_ConvGRUCell):
    """A GRUCell over sequences, (N, C, W)."""

    _axes = "W"


class Conv2DGRUCell(_ConvGRUCell):
    """A GRUCell over images, (N, C, H, W)."""

    _axes = "HW"


class Conv3DGRUCell(_ConvGRUCell):
    """A GRUCell over volumes, (N, C, D, H, W)."""

    _axes = "DHW"
