"""RNN, LSTM and GRU layers, which run all steps and layers in one operator.

`layer(x)` returns the outputs. `layer(x, states)` returns them with the last states, in a list.
`layout` is "TNC" or "NTC"; states are always (layers * directions, batch, channels). `dropout` acts between layers.
With `use_sequence_length=True`, pass each sample's length as `sequence_length`.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any, Unpack

from ..._core import checks
from ..._core.dtypes import DTypeLike
from ..._core.errors import UnsupportedError, UsageError, warn
from ..._core.sizes import hint
from ...ndarray import NDArray
from ...ndarray._numpy import in_mode
from .._block import Naming
from .._types import Init, Operand
from ..block import HybridBlock
from ..parameter import Parameter
from ._cell import ZEROS, RecurrentCell, StateInfo, Stepped
from ._composite import BidirectionalCell, HybridSequentialRNNCell
from ._gated import GRUCell, LSTMCell, RNNCell
from ._modifiers import DropoutCell
from ._sequences import States, as_list, settle_states

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


class _Options(Naming, total=False):
    use_sequence_length: bool


class _RNNLayer(HybridBlock):
    def __init__(
        self,
        mode: str,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        initializers: tuple[Init, ...],
        dtype: DTypeLike,
        projection_size: int | None = None,
        clip: tuple[float | None, float | None, bool] = (None, None, False),
        use_sequence_length: bool = False,
        **kwargs: Unpack[Naming],
    ) -> None:
        super().__init__(**kwargs)
        self._mode, self._gates, self._dir, self._dtype = mode, _GATES[mode], 2 if bidirectional else 1, dtype
        self._hidden_size = checks.count(self, "hidden_size", hidden_size)
        self._num_layers = checks.count(self, "num_layers", num_layers)
        self._input_size = checks.count(self, "input_size", input_size, least=0)
        self._projection_size = checks.count(self, "projection_size", projection_size) if projection_size else None
        self._layout = checks.choice(self, "layout", layout, ("TNC", "NTC"))
        self._dropout = checks.number(self, "dropout", dropout, 0, 1)
        self._lstm_state_clip_min, self._lstm_state_clip_max, self._lstm_state_clip_nan = clip
        self._use_sequence_length = use_sequence_length
        units = [(layer, side) for layer in range(self._num_layers) for side in "lr"[: self._dir]]
        for layer, side in units:
            for (part, shape), init in zip(self._shapes(layer).items(), initializers, strict=False):
                name = f"{side}{layer}_{part}"
                setattr(
                    self, name, self.params.get(name, shape=shape, init=init, dtype=dtype, allow_deferred_init=True)
                )
        # The operator takes one vector: all weights, then all biases.
        self._packing = tuple(name for kind in ("weight", "bias") for name in self._reg_params if name.endswith(kind))

    @property
    def _width(self) -> int:
        """The channels that one direction puts out."""
        return self._projection_size or self._hidden_size

    def _shapes(self, layer: int) -> dict[str, tuple[int, ...]]:
        rows = self._gates * self._hidden_size
        return {
            "i2h_weight": (rows, self._dir * self._width if layer else self._input_size),
            "h2h_weight": (rows, self._width),
            "i2h_bias": (rows,),
            "h2h_bias": (rows,),
            **({"h2r_weight": (self._width, self._hidden_size)} if self._projection_size else {}),
        }

    @property
    def _features(self) -> int:
        """The channels of the input, or 0 while they are unknown."""
        return (self._reg_params["l0_i2h_weight"].shape or (0, 0))[1]

    def __repr__(self) -> str:
        parts = {
            f"{self._features or None} -> {self._hidden_size}, {self._layout}": True,
            f"num_layers={self._num_layers}": self._num_layers > 1,
            f"dropout={self._dropout}": self._dropout > 0,
            "bidirectional": self._dir == 2,
        }
        return f"{type(self).__name__}({', '.join(part for part, shown in parts.items() if shown)})"

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Saved files name the parameters as if the layer were a stack of cells."""
        places = {}
        for name, param in self._reg_params.items():
            if name in self._packing:
                layer, _, part = name[1:].partition("_")
                name = f"_unfused.{layer}.{name[0]}_cell.{part}" if self._dir == 2 else f"_unfused.{layer}.{part}"
            places[f"{prefix}.{name}" if prefix else name] = param
        return places

    def cast(self, dtype: DTypeLike) -> None:
        super().cast(dtype)
        self._dtype = dtype

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """The `shape`, `__layout__` and `dtype` of each state."""
        widths = (self._width, self._hidden_size) if self._mode == "lstm" else (self._width,)
        stacked = self._num_layers * self._dir
        return [{"shape": (stacked, batch_size, n), "__layout__": "LNC", "dtype": self._dtype} for n in widths]

    def begin_state(self, batch_size: int = 0, func: Callable[..., Operand] = ZEROS, **kwargs: Any) -> list[Operand]:
        """The states before the first step, each made by `func(shape=..., name=..., **kwargs)`.

        A `batch_size` of 0 is taken from the first input.
        """
        infos = enumerate(self.state_info(batch_size))
        return [in_mode(func(name=f"{self.prefix}h0_{n}", **{**info, **kwargs})) for n, info in infos]

    def _unfuse(self) -> HybridSequentialRNNCell:
        """A stack of cells that shares the layer's weights. Programs use it to decode a step at a time."""
        if self._projection_size:
            raise UnsupportedError("An LSTM with a projection has no cells. Call the layer on one step at a time.")

        def cell(side: str, layer: int) -> RecurrentCell:
            options: dict[str, Any] = {"input_size": self._shapes(layer)["i2h_weight"][1], "prefix": f"{side}{layer}_"}
            if self._mode.startswith("rnn_"):
                return RNNCell(self._hidden_size, activation=self._mode.removeprefix("rnn_"), **options)
            return (LSTMCell if self._mode == "lstm" else GRUCell)(self._hidden_size, **options)

        stack = HybridSequentialRNNCell(prefix=self.prefix, params=self.params)
        with stack.name_scope():
            for layer in range(self._num_layers):
                stack.add(BidirectionalCell(cell("l", layer), cell("r", layer)) if self._dir == 2 else cell("l", layer))
                if self._dropout > 0 and layer < self._num_layers - 1:
                    stack.add(DropoutCell(self._dropout))
        return stack

    def _fit_to(self, inputs: NDArray) -> None:
        """Complete the weights' shapes, which the operator cannot do once they are packed."""
        shape = hint(inputs.shape)
        if len(shape) != 3 or self._features not in (-1, 0, shape[2]):
            channels = f" with C={self._features}" if self._features > 0 else ""
            raise UsageError(
                f"{type(self).__name__} takes inputs in layout {self._layout}{channels}, got shape {shape}."
            )
        for side in "lr"[: self._dir]:
            weight = self._reg_params[f"{side}0_i2h_weight"]
            if not weight._shape_is_known:
                weight.shape = (0, shape[2])

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        settle_states(args, self._layout.index("N"))
        return super()._call(args, kwargs)

    def forward(self, inputs: Operand, states: States | None = None, sequence_length: Operand | None = None) -> Any:
        if isinstance(inputs, NDArray):
            self._fit_to(inputs)
        if sequence_length is not None and not self._use_sequence_length:
            warn(f"{type(self).__name__} ignores sequence_length, unless it is made with use_sequence_length=True.")
            sequence_length = None
        return super().forward(inputs, states, sequence_length)

    def _first_states(self, F: ModuleType, states: States | None) -> list[Operand]:
        infos = self.state_info()
        if states is None:
            return [F.zeros(name=f"h0_{n}", **info) for n, info in enumerate(infos)]
        given = as_list(states)
        if len(given) != len(infos):
            raise UsageError(
                f"{type(self).__name__} takes a list of {len(infos)} state(s), got {len(given)}. "
                "Make them with begin_state(batch_size)."
            )
        return given

    def _time_major(self, F: ModuleType, x: Operand) -> Operand:
        return x if self._layout == "TNC" else F.swapaxes(x, 0, 1)

    def hybrid_forward(
        self,
        F: ModuleType,
        inputs: Operand,
        states: States | None = None,
        sequence_length: Operand | None = None,
        **weights: Operand,
    ) -> Operand | Stepped:
        outputs, *last_states = F.RNN(
            self._time_major(F, inputs),
            F._internal._rnn_param_concat(*[weights[name].reshape(-1) for name in self._packing], dim=0),
            *self._first_states(F, states),
            sequence_length=sequence_length,
            use_sequence_length=self._use_sequence_length,
            mode=self._mode,
            state_size=self._hidden_size,
            projection_size=self._projection_size,
            num_layers=self._num_layers,
            bidirectional=self._dir == 2,
            p=self._dropout,
            lstm_state_clip_min=self._lstm_state_clip_min,
            lstm_state_clip_max=self._lstm_state_clip_max,
            lstm_state_clip_nan=self._lstm_state_clip_nan,
            state_outputs=True,
        )
        outputs = self._time_major(F, outputs)
        return outputs if states is None else (outputs, last_states)


class RNN(_RNNLayer):
    """Layers of RNNCell's recurrence, with the activation "relu" or "tanh"."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        input_size: int = 0,
        dtype: DTypeLike = "float32",
        **kwargs: Unpack[_Options],
    ) -> None:
        mode = "rnn_" + checks.choice(self, "activation", activation, ("relu", "tanh"))
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(
            mode, hidden_size, num_layers, layout, dropout, bidirectional, input_size, inits, dtype, **kwargs
        )


class LSTM(_RNNLayer):
    """Layers of LSTMCell's recurrence, with the states `[h, c]`.

    `projection_size` adds a linear map from h to that many channels. `state_clip_min` and `state_clip_max`
    bound c after each step; with `state_clip_nan`, a NaN in it is brought into those bounds too.
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Init = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: DTypeLike = "float32",
        **kwargs: Unpack[_Options],
    ) -> None:
        if (state_clip_min is None) != (state_clip_max is None):
            warn("LSTM clips its state only if it is given both state_clip_min and state_clip_max.")
            state_clip_min = state_clip_max = None
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        shape = hidden_size, num_layers, layout, dropout, bidirectional, input_size
        clip = state_clip_min, state_clip_max, state_clip_nan
        super().__init__("lstm", *shape, (*inits, h2r_weight_initializer), dtype, projection_size, clip, **kwargs)


class GRU(_RNNLayer):
    """Layers of GRUCell's recurrence."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Init = None,
        h2h_weight_initializer: Init = None,
        i2h_bias_initializer: Init = "zeros",
        h2h_bias_initializer: Init = "zeros",
        dtype: DTypeLike = "float32",
        **kwargs: Unpack[_Options],
    ) -> None:
        inits = i2h_weight_initializer, h2h_weight_initializer, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(
            "gru", hidden_size, num_layers, layout, dropout, bidirectional, input_size, inits, dtype, **kwargs
        )
