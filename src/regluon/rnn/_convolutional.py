"""Cells whose projections are convolutions, so that their states are images."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from .. import symbol as sym
from .._core import checks
from .._core.errors import UsageError
from ..initializer import Initializer
from ..symbol import Symbol
from ._cell import RNNParams, StateInfo, Step
from ._gated import GATES, Activation, ProjectingCell

_LAYOUTS = ("NCW", "NCHW", "NCDHW", "NHWC", "NDHWC")
_LEAKY = functools.partial(sym.LeakyReLU, act_type="leaky", slope=0.2)


class BaseConvRNNCell(ProjectingCell):
    """The two convolutions of a cell. `input_shape` is that of one step, in `conv_layout`, with any batch size."""

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Sequence[int],
        h2h_dilate: Sequence[int],
        i2h_kernel: Sequence[int],
        i2h_stride: Sequence[int],
        i2h_pad: Sequence[int],
        i2h_dilate: Sequence[int],
        i2h_weight_initializer: Initializer | str | None,
        h2h_weight_initializer: Initializer | str | None,
        i2h_bias_initializer: Initializer | str | None,
        h2h_bias_initializer: Initializer | str | None,
        activation: Activation,
        prefix: str = "",
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        super().__init__(
            num_hidden,
            prefix,
            params,
            i2h_weight=i2h_weight_initializer,
            h2h_weight=h2h_weight_initializer,
            i2h_bias=i2h_bias_initializer,
            h2h_bias=h2h_bias_initializer,
        )
        self._activation, self._conv_layout = activation, checks.choice(self, "conv_layout", conv_layout, _LAYOUTS)
        self._input_shape = checks.counts(self, "input_shape", input_shape, len(conv_layout), least=0)
        axes = functools.partial(checks.counts, self, length=len(conv_layout) - 2)
        self._i2h_kernel, self._i2h_dilate = axes("i2h_kernel", i2h_kernel), axes("i2h_dilate", i2h_dilate)
        self._i2h_stride, self._i2h_pad = axes("i2h_stride", i2h_stride), axes("i2h_pad", i2h_pad, least=0)
        self._h2h_kernel, self._h2h_dilate = axes("h2h_kernel", h2h_kernel), axes("h2h_dilate", h2h_dilate)
        if not all(size % 2 for size in self._h2h_kernel):
            raise UsageError(f"{type(self).__name__}: h2h_kernel must be odd to keep the size, got {h2h_kernel!r}.")
        self._h2h_pad = tuple(size // 2 * gap for size, gap in zip(self._h2h_kernel, self._h2h_dilate, strict=True))
        # Asking inference also spends the automatic name that MXNet spent here.
        probe = sym.Convolution(sym.var("data"), num_filter=self._num_hidden, **self._i2h_geometry())
        _, (shape,), _ = probe.infer_shape(data=(1, *self._input_shape[1:]))
        self._state_shape = (0, *shape[1:])

    @property
    def state_info(self) -> list[StateInfo]:
        return self._image_states(2)

    def _image_states(self, count: int) -> list[StateInfo]:
        return [{"shape": self._state_shape, "__layout__": self._conv_layout} for _ in range(count)]

    def _geometry(self, *sizes: tuple[int, ...]) -> dict[str, Any]:
        return dict(zip(("kernel", "stride", "pad", "dilate"), sizes, strict=True), layout=self._conv_layout)

    def _i2h_geometry(self) -> dict[str, Any]:
        return self._geometry(self._i2h_kernel, self._i2h_stride, self._i2h_pad, self._i2h_dilate)

    def _conv_forward(self, inputs: Symbol, states: Sequence[Symbol], name: str) -> tuple[Symbol, Symbol]:
        filters = self._num_gates * self._num_hidden
        same_size = self._geometry(self._h2h_kernel, (1,) * len(self._h2h_kernel), self._h2h_pad, self._h2h_dilate)
        return (
            sym.Convolution(inputs, self._iW, self._iB, num_filter=filters, name=name + "i2h", **self._i2h_geometry()),
            sym.Convolution(states[0], self._hW, self._hB, num_filter=filters, name=name + "h2h", **same_size),
        )


class ConvRNNCell(BaseConvRNNCell):
    """Elman's cell on images."""

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Sequence[int] = (3, 3),
        h2h_dilate: Sequence[int] = (1, 1),
        i2h_kernel: Sequence[int] = (3, 3),
        i2h_stride: Sequence[int] = (1, 1),
        i2h_pad: Sequence[int] = (1, 1),
        i2h_dilate: Sequence[int] = (1, 1),
        i2h_weight_initializer: Initializer | str | None = None,
        h2h_weight_initializer: Initializer | str | None = None,
        i2h_bias_initializer: Initializer | str | None = "zeros",
        h2h_bias_initializer: Initializer | str | None = "zeros",
        activation: Activation = _LEAKY,
        prefix: str = "ConvRNN_",
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        geometry = h2h_kernel, h2h_dilate, i2h_kernel, i2h_stride, i2h_pad, i2h_dilate
        initializers = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(input_shape, num_hidden, *geometry, *initializers, activation, prefix, params, conv_layout)

    @property
    def state_info(self) -> list[StateInfo]:
        return self._image_states(1)

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["elman"]

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        stem = self._next_step(states)
        return self._elman(stem, *self._conv_forward(inputs, states, stem))


class ConvLSTMCell(BaseConvRNNCell):
    """An LSTM on images."""

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Sequence[int] = (3, 3),
        h2h_dilate: Sequence[int] = (1, 1),
        i2h_kernel: Sequence[int] = (3, 3),
        i2h_stride: Sequence[int] = (1, 1),
        i2h_pad: Sequence[int] = (1, 1),
        i2h_dilate: Sequence[int] = (1, 1),
        i2h_weight_initializer: Initializer | str | None = None,
        h2h_weight_initializer: Initializer | str | None = None,
        i2h_bias_initializer: Initializer | str | None = "zeros",
        h2h_bias_initializer: Initializer | str | None = "zeros",
        activation: Activation = _LEAKY,
        prefix: str = "ConvLSTM_",
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        geometry = h2h_kernel, h2h_dilate, i2h_kernel, i2h_stride, i2h_pad, i2h_dilate
        initializers = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(input_shape, num_hidden, *geometry, *initializers, activation, prefix, params, conv_layout)

    @property
    def state_info(self) -> list[StateInfo]:
        return self._image_states(2)

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["lstm"]

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        stem = self._next_step(states)
        return self._lstm(stem, *self._conv_forward(inputs, states, stem), states[1], axis=self._conv_layout.index("C"))


class ConvGRUCell(BaseConvRNNCell):
    """A gated recurrent unit on images."""

    def __init__(
        self,
        input_shape: Sequence[int],
        num_hidden: int,
        h2h_kernel: Sequence[int] = (3, 3),
        h2h_dilate: Sequence[int] = (1, 1),
        i2h_kernel: Sequence[int] = (3, 3),
        i2h_stride: Sequence[int] = (1, 1),
        i2h_pad: Sequence[int] = (1, 1),
        i2h_dilate: Sequence[int] = (1, 1),
        i2h_weight_initializer: Initializer | str | None = None,
        h2h_weight_initializer: Initializer | str | None = None,
        i2h_bias_initializer: Initializer | str | None = "zeros",
        h2h_bias_initializer: Initializer | str | None = "zeros",
        activation: Activation = _LEAKY,
        prefix: str = "ConvGRU_",
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        geometry = h2h_kernel, h2h_dilate, i2h_kernel, i2h_stride, i2h_pad, i2h_dilate
        initializers = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(input_shape, num_hidden, *geometry, *initializers, activation, prefix, params, conv_layout)

    @property
    def state_info(self) -> list[StateInfo]:
        return self._image_states(1)

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES["gru"]

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        stem = self._next_step(states)
        axis: dict[str, Any] = {} if self._conv_layout[1] == "C" else {"axis": self._conv_layout.index("C")}
        return self._gru(stem, *self._conv_forward(inputs, states, stem), states[0], **axis)
