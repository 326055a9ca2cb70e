"""Several layers as one RNN operator, whose weights are one vector."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from .. import initializer
from .. import ndarray as nd
from .. import symbol as sym
from .._core import checks
from .._core.errors import ArgumentError, UnsupportedError
from ..ndarray import NDArray
from ..symbol import Symbol
from ._cell import BaseRNNCell, RNNParams, StateInfo, Step, Unrolled, Weights, take
from ._composite import BidirectionalCell, SequentialRNNCell
from ._gated import GATES, GRUCell, LSTMCell, RNNCell
from ._modifiers import DropoutCell
from ._sequences import arranged


class FusedRNNCell(BaseRNNCell):
    """A stack of layers that runs as one operator, which is much faster than steps. It can only be unrolled.

    `mode` is "lstm", "gru", "rnn_tanh" or "rnn_relu". `dropout` applies between layers. The last states are
    returned only with `get_next_state`.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        self._mode = checks.choice(self, "mode", mode, ("lstm", "gru", "rnn_tanh", "rnn_relu"))
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._num_hidden = checks.count(self, "num_hidden", num_hidden)
        self._num_layers = checks.count(self, "num_layers", num_layers)
        self._dropout = checks.number(self, "dropout", dropout, 0, 1)
        self._bidirectional, self._get_next_state = bool(bidirectional), bool(get_next_state)
        self._directions = ["l", "r"] if bidirectional else ["l"]
        start = initializer.FusedRNN(None, self._num_hidden, self._num_layers, mode, self._bidirectional, forget_bias)
        self._parameter = self.params.get("parameters", init=start)

    @property
    def state_info(self) -> list[StateInfo]:
        shape = (self._num_layers * len(self._directions), 0, self._num_hidden)
        return [{"shape": shape, "__layout__": "LNC"} for _ in range(2 if self._mode == "lstm" else 1)]

    @property
    def _gate_names(self) -> Sequence[str]:
        return GATES.get(self._mode, GATES["elman"])

    @property
    def _num_gates(self) -> int:
        return len(self._gate_names)

    def __call__(self, inputs: Symbol, states: Sequence[Symbol]) -> Step:
        raise UnsupportedError("A FusedRNNCell takes a whole sequence. Use unroll(), or take steps with its unfuse().")

    def unroll(
        self,
        length: int,
        inputs: Symbol | Sequence[Symbol],
        begin_state: Sequence[Symbol] | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        self.reset()
        batch_first = checks.choice(self, "layout", layout, ("NTC", "TNC")) == "NTC"

        def turned(sequence: Symbol) -> Symbol:
            return sym.swapaxes(sequence, dim1=0, dim2=1) if batch_first else sequence

        data = turned(arranged(inputs, length, layout, merged=True))
        first = self.begin_state() if begin_state is None else begin_state
        self._check_states(first)
        results = sym.RNN(
            data,
            self._parameter,
            first[0],
            first[1] if self._mode == "lstm" else None,
            state_size=self._num_hidden,
            num_layers=self._num_layers,
            bidirectional=self._bidirectional,
            mode=self._mode,
            p=self._dropout,
            state_outputs=self._get_next_state,
            name=self._prefix + "rnn",
        )
        output, *states = results
        if states:
            results._set_attr(__layout__="LNC")
        return arranged(turned(output), length, layout, merge_outputs), states

    def _pieces(self, features: int) -> dict[str, tuple[int, ...]]:
        """The name and the shape of each gate's array, in the order of the vector."""
        hidden, weights, biases = self._num_hidden, {}, {}
        for layer in range(self._num_layers):
            widths = {"i2h": hidden * len(self._directions) if layer else features, "h2h": hidden}
            for direction in self._directions:
                for source, width in widths.items():
                    for gate in self._gate_names:
                        stem = f"{self._prefix}{direction}{layer}_{source}{gate}"
                        weights[stem + "_weight"], biases[stem + "_bias"] = (hidden, width), (hidden,)
        return {**weights, **biases}

    def unpack_weights(self, args: Mapping[str, NDArray]) -> Weights:
        weights, name = dict(args), str(self._parameter.name)
        vector = take(weights, name).reshape(-1)
        fixed = sum(map(math.prod, self._pieces(0).values()))
        per_feature = len(self._directions) * self._num_gates * self._num_hidden
        features, rest = divmod(vector.size - fixed, per_feature)
        if features < 1 or rest:
            raise ArgumentError(
                f"{name} has {vector.size} elements, and this cell takes {fixed} and {per_feature} for each input "
                "feature. Check num_hidden, num_layers, mode and bidirectional."
            )
        end = 0
        for piece, shape in self._pieces(features).items():
            start, end = end, end + math.prod(shape)
            weights[piece] = vector[start:end].reshape(shape).copy()
        return weights

    def pack_weights(self, args: Mapping[str, NDArray]) -> Weights:
        weights = dict(args)
        features = take(dict(args), next(iter(self._pieces(0)))).shape[-1]
        flat = []
        for name, shape in self._pieces(features).items():
            piece = take(weights, name)
            if piece.shape != shape:
                raise ArgumentError(f"{name} has shape {piece.shape}, and this cell takes {shape}.")
            flat.append(piece.reshape(-1))
        weights[str(self._parameter.name)] = nd.concat(*flat, dim=0)
        return weights

    def _layer(self, prefix: str) -> BaseRNNCell:
        if self._mode.startswith("rnn_"):
            return RNNCell(self._num_hidden, self._mode.removeprefix("rnn_"), prefix)
        return (LSTMCell if self._mode == "lstm" else GRUCell)(self._num_hidden, prefix)

    def unfuse(self) -> SequentialRNNCell:
        """The same network as plain cells. Its weights are `stack.pack_weights(self.unpack_weights(args))`."""
        stack = SequentialRNNCell()
        for layer in range(self._num_layers):
            if layer and self._dropout:
                stack.add(DropoutCell(self._dropout, f"{self._prefix}_dropout{layer - 1}_"))
            cell, *backwards = (self._layer(f"{self._prefix}{direction}{layer}_") for direction in self._directions)
            if backwards:
                cell = BidirectionalCell(cell, backwards[0], output_prefix=f"{self._prefix}bi_l{layer}_")
            stack.add(cell)
        return stack
