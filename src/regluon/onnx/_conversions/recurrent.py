"""The fused recurrent layer."""

from __future__ import annotations

import math
from typing import Any

from ..._core.errors import UnsupportedError
from ..._ops.registry import Attrs
from .._arrays import (
    clip,
    concat,
    narrow,
    reshape,
    select,
    stack,
    transpose,
    transposed,
    unsqueeze,
)
from .._control import Turned, loop
from .._library import INT32, INT64
from .._table import converts
from .._terms import Dim, Term, cast, op, ops, settle, where
from .axes import flipped

# ONNX's operator, and where each of its gates is among MXNet's: iofc from ifco, and zrh from rzh.
_KINDS = {
    "lstm": ("LSTM", (0, 3, 1, 2)),
    "gru": ("GRU", (1, 0, 2)),
    "rnn_relu": ("RNN", (0,)),
    "rnn_tanh": ("RNN", (0,)),
}


def _cells(a: Attrs, parameters: Term, x: Term) -> list[list[Term]]:
    """For each layer and direction: the input and hidden weights, any projection, and the two biases."""
    directions, rows = 1 + a.bidirectional, len(_KINDS[a.mode][1]) * a.state_size
    width, cells = a.projection_size or a.state_size, a.num_layers * directions
    settle(x.shape[2], parameters.shape[0])
    features = x.shape[2].seen if isinstance(x.shape[2], Term) and parameters.array is not None else x.shape[2]
    start: Dim = 0

    def piece(*shape: Dim) -> Term:
        nonlocal start
        start += math.prod(shape)
        return reshape(narrow(parameters, 0, start - math.prod(shape), math.prod(shape)), shape)

    found = []
    for cell in range(cells):
        found.append([piece(rows, features if cell < directions else directions * width), piece(rows, width)])
        found[-1] += [piece(width, a.state_size)] if a.projection_size else []
    return [[*weights, piece(rows), piece(rows)] for weights in found]


def _fused_layer(a: Attrs, x: Term, cells: list[list[Term]], states: list[Term], lengths: Term | None) -> list[Term]:
    (kind, order), size = _KINDS[a.mode], a.state_size
    cells = [[concat([narrow(part, 0, gate * size, size) for gate in order], 0) for part in cell] for cell in cells]
    weights = [stack([cell[at] for cell in cells], 0) for at in range(2)]
    biases = stack([concat(cell[2:], 0) for cell in cells], 0)
    attrs: dict[str, Any] = {"hidden_size": size, "direction": "bidirectional" if a.bidirectional else "forward"}
    if kind != "LSTM":
        attrs |= (
            {"linear_before_reset": 1} if kind == "GRU" else {"activations": [a.mode[4:].capitalize()] * len(cells)}
        )
    steps = None if lengths is None else cast(clip(lengths, 1, x.shape[0]), INT32)
    output, *last = ops(kind, 1 + len(states), x, *weights, biases, steps, *states, **attrs)
    output = reshape(transpose(output, (0, 2, 1, 3)), [*x.shape[:2], len(cells) * size])
    if lengths is None:
        return [output, *last]
    empty = unsqueeze(lengths < 1, 0, 2)  # ONNX does not say what becomes of these
    return [where(empty, 0, output), *(where(empty, old, new) for old, new in zip(states, last, strict=True))]


def _lstm_pass(
    a: Attrs, x: Term, cell: list[Term], states: list[Term], lengths: Term | None, backwards: bool
) -> list[Term]:
    to_gates, recurrent, *projection, bias, recurrent_bias = cell
    inputs, steps = x @ transposed(to_gates) + (bias + recurrent_bias), x.shape[0]

    def turn(number: Term, old: list[Term]) -> Turned:
        time = steps - 1 - number if backwards else number
        gates = select(inputs, 0, time) + old[0] @ transposed(recurrent)
        admit, keep, candidate, emit = ops("Split", 4, gates, axis=1, shape=old[1].shape)
        memory = op("Sigmoid", keep) * old[1] + op("Sigmoid", admit) * op("Tanh", candidate)
        if a.lstm_state_clip_min is not None:
            memory = where(op("IsNaN", memory), a.lstm_state_clip_min, memory) if a.lstm_state_clip_nan else memory
            memory = clip(memory, a.lstm_state_clip_min, a.lstm_state_clip_max)
        hidden = op("Sigmoid", emit) * op("Tanh", memory)
        hidden = hidden @ transposed(projection[0]) if projection else hidden
        running = True if lengths is None else unsqueeze(time < lengths, 1)
        new = [
            reshape(where(running, now, before), before.shape)
            for now, before in zip((hidden, memory), old, strict=True)
        ]
        return None, new, [where(running, new[0], 0)]

    last, (output,) = loop(steps, None, states, turn)
    return [flipped(output, [0] * backwards), *last]


def _looped_layer(a: Attrs, x: Term, cells: list[list[Term]], states: list[Term], lengths: Term | None) -> list[Term]:
    """ONNX's LSTM neither projects nor clips its memory."""
    passes = [
        _lstm_pass(a, x, cell, [select(state, 0, direction) for state in states], lengths, direction > 0)
        for direction, cell in enumerate(cells)
    ]
    outputs, *last = zip(*passes, strict=True)
    return [concat(outputs, 2), *(stack(parts, 0) for parts in last)]


@converts("RNN")
def rnn(
    a: Attrs, x: Term, parameters: Term, state: Term, cell: Term | None = None, lengths: Term | None = None
) -> list[Term]:
    if a.training and a.p > 0 and a.num_layers > 1:
        raise UnsupportedError("ONNX's recurrent layers have no dropout. Export it in predict mode.")
    directions, cells = 1 + a.bidirectional, _cells(a, parameters, x)
    lengths = None if lengths is None else cast(lengths, INT64)
    form = _looped_layer if a.projection_size or a.lstm_state_clip_min is not None else _fused_layer
    states, last = [state] if cell is None else [state, cell], []
    for each in states:
        settle(each.shape[0], len(cells))
        settle(each.shape[2], a.state_size)
    for start in range(0, len(cells), directions):
        first = [narrow(each, 0, start, directions) for each in states]
        x, *after = form(a, x, cells[start : start + directions], first, lengths)
        last.append(after)
    return [x, *(concat(parts, 0) for parts in zip(*last, strict=True))]
