"""Recurrent layers. Each direction is one RNN node, whose vector is joined from the file's own weights."""

from __future__ import annotations

from typing import Any

from ..._core.errors import UnsupportedError
from ...symbol import Symbol, contrib
from .axes import permuted
from .elementwise import add
from .indexing import cut
from .sizes import filled, fixed, op
from .table import Node, converts
from .values import Value

# For each of MXNet's gates, its place among ONNX's.
_GATES = {"LSTM": (0, 2, 3, 1), "GRU": (1, 0, 2), "RNN": (0,)}
_ACTIVATIONS = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}


def _mode(n: Node, direction: int) -> str:
    usual = _ACTIVATIONS[n.kind]
    own = [name.lower() for name in n.get("activations", ())][direction * len(usual) :][: len(usual)] or usual
    if own != usual and (n.kind, own) != ("RNN", ["relu"]):
        raise UnsupportedError(f"the activations {own} have no counterpart")
    return f"rnn_{own[0]}" if n.kind == "RNN" else n.kind.lower()


def _stepwise_gru(data: Symbol, state: Symbol, gates: list[list[Symbol]], units: int) -> Symbol:
    """ONNX's default GRU resets the state before its product, and MXNet's after."""
    inner, recurrent, inner_bias, recurrent_bias = gates
    fed = [
        op("FullyConnected", data, w, b, num_hidden=units, flatten=False)
        for w, b in zip(inner, inner_bias, strict=True)
    ]

    def step(inputs: list[Symbol], states: list[Symbol]) -> tuple[Symbol, list[Symbol]]:
        def gate(at: int, source: Symbol) -> Symbol:
            return inputs[at] + op("FullyConnected", source, recurrent[at], recurrent_bias[at], num_hidden=units)

        reset, update = op("sigmoid", gate(0, states[0])), op("sigmoid", gate(1, states[0]))
        new = (1 - update) * op("tanh", gate(2, reset * states[0])) + update * states[0]
        return new, [new]

    outputs: Symbol = contrib.foreach(step, fed, [op("squeeze", state, axis=0)])[0]
    return outputs


@converts("LSTM GRU RNN")
def recurrent(n: Node, x: Value, weight: Value, recurrence: Value, *optional: Value | None) -> list[Value]:
    bias, lengths, *initial, peepholes = (*optional, None, None, None, None, None)[:5]
    n.only(clip=None, input_forget=0)
    if peepholes is not None and (peepholes.known is None or peepholes.known.any()):
        raise UnsupportedError("peepholes have no counterpart")
    if n.get("layout"):
        x, initial = permuted(x, (1, 0, 2)), [state and permuted(state, (1, 0, 2)) for state in initial]
    (steps, batch, _), units, order = x.shape, fixed(recurrence.shape[2], "hidden_size"), _GATES[n.kind]
    if lengths is not None and lengths.known is not None and all(length == steps for length in lengths.known.flat):
        lengths = None
    ends = [] if lengths is None else [lengths.cast(x.stored)]
    ragged: dict[str, Any] = {"use_sequence_length": bool(ends)}
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[n.get("direction", "forward")]

    def pieces(array: Symbol, direction: int, count: int) -> list[Symbol]:
        own = op("squeeze", cut(array, 0, direction, direction + 1), axis=0)
        return list(op("split", own, num_outputs=count, axis=0))

    biases = filled((len(ways), 2 * len(order) * units), 0, x.stored) if bias is None else bias.sym
    results = []
    for direction, backwards in enumerate(ways):
        both = pieces(biases, direction, 2 * len(order))
        parts = [pieces(weight.sym, direction, len(order)), pieces(recurrence.sym, direction, len(order))]
        gates = [[part[at] for at in order] for part in (*parts, both[: len(order)], both[len(order) :])]
        zeros = filled((1, 1, units), 0, x.stored)
        zeros = op("broadcast_like", zeros, x.sym, lhs_axes=1, rhs_axes=1)
        states = [
            zeros if state is None else add(zeros, cut(state.sym, 0, direction, direction + 1))
            for state in initial[: 2 if n.kind == "LSTM" else 1]
        ]
        data, mode = op("SequenceReverse", x.sym, *ends, **ragged) if backwards else x.sym, _mode(n, direction)
        if mode == "gru" and not n.get("linear_before_reset"):
            outputs, last = _stepwise_gru(data, states[0], gates, units), []
        else:
            vector = op("concat", *(op("reshape", piece, shape=(-1,)) for part in gates for piece in part), dim=0)
            attrs = {"state_size": units, "num_layers": 1, "mode": mode, "state_outputs": True}
            # Only the last cell needs the kernel to know the lengths, which MXNet's did not on the CPU.
            told = ends if any(n.used[2:]) else []
            outputs, *last = op("RNN", data, vector, *states, *told, use_sequence_length=bool(told), **attrs)
        if ends or not last:
            last[:1] = [op("expand_dims", op("SequenceLast", outputs, *ends, **ragged), axis=0)]
        if ends:
            outputs = op("SequenceMask", outputs, *ends, **ragged)
        if backwards:
            outputs = op("SequenceReverse", outputs, *ends, **ragged)
        results.append([op("expand_dims", outputs, axis=1), *last])
    sequences, *finals = zip(*results, strict=True)
    values = [Value(op("concat", *sequences, dim=1), x.dtype, (steps, len(ways), batch, units))]
    values += [Value(op("concat", *final, dim=0), x.dtype, (len(ways), batch, units)) for final in finals]
    if n.get("layout"):
        return [permuted(values[0], (2, 0, 1, 3)), *(permuted(value, (1, 0, 2)) for value in values[1:])]
    return values
