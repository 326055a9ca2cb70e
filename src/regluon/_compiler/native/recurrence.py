"""The fused recurrent layers, in the canonical form: one product for all steps' inputs, and then one kernel."""

from __future__ import annotations

import functools
import math
from typing import Any

from ..._graph import Node
from ..._ops.recurrent import Stack, cuts
from ..._ops.registry import Attrs
from . import products
from .arrangement import as_matrix
from .table import Site, lowers
from .terms import Product, Shape, Term, bounds_along

_MODES = ("rnn_relu", "rnn_tanh", "gru", "lstm")  # mirrored in recurrence.c


def _rows(x: Term, start: Any, count: Any) -> Term:
    derive = x.builder.derive
    shape = derive(lambda shape, count: (count, *shape[1:]), x.shape, count)
    return x.slice(shape, derive(bounds_along, x.rank, 0, start))


def _row(x: Term, at: Any) -> Term:
    return _rows(x, at, 1).reshaped(lambda shape: shape[1:])


def _place(stack: Stack, data: Shape, number: int) -> tuple[int, Shape]:
    sizes, order = cuts(stack, data[2])
    piece, shape = order[number]
    return sum(sizes[:piece]), shape


def _parameter(stack: Stack, parameters: Term, data: Term, number: int) -> Term:
    derive = data.builder.derive
    place = derive(_place, stack, data.shape, number)
    start, size = derive(lambda place: place[0], place), derive(lambda place: math.prod(place[1]), place)
    return _rows(parameters, start, size).reshape(derive(lambda place: place[1], place))


def _direction(mode: str, inputs: Term, weight: Term, bias: Term, first: list[Term], backwards: bool) -> list[Term]:
    """The outputs of all steps, and the last states."""
    b, settings = inputs.builder, [_MODES.index(mode), backwards]
    parts, steps = 2 if mode in ("gru", "lstm") else 1, b.derive(lambda shape: shape[0], inputs.shape)
    shape = b.derive(lambda parts, steps, state: (parts, steps + 1, *state), parts, steps, first[0].shape)
    sources = [inputs, weight, bias, *first]
    wanted = [shape, inputs.shape] if any(source.learns for source in sources) else [shape]
    states, *gates = b.emit_several("recur", sources, wanted, settings)

    @functools.cache
    def gradients(g: Term) -> list[Term]:
        shapes = [b.derive(lambda shape: (shape[0], *shape[2:]), shape), *[inputs.shape] * (2 if mode == "gru" else 1)]
        return b.emit_several("recur_gradient", [g, weight, states, *gates], shapes, settings)

    def for_weight(g: Term) -> Product:
        before = _rows(_row(states, 0), int(backwards), steps)
        return Product(gradients(g)[-1].reshaped(as_matrix, 2), before.reshaped(as_matrix, 2))

    def for_first(part: int, g: Term) -> Term:
        return _row(gradients(g)[0], part)

    states.pulls(
        (inputs, lambda g: gradients(g)[1]),
        (weight, for_weight),
        (bias, lambda g: gradients(g)[-1]),
        *((state, functools.partial(for_first, part)) for part, state in enumerate(first)),
    )
    each = [_row(states, part) for part in range(len(first))]
    return [_rows(each[0], int(not backwards), steps), *(_row(part, 0 if backwards else steps) for part in each)]


def _suits(node: Node, attrs: Attrs) -> bool:
    """oneDNN has the LSTM alone."""
    is_plain = attrs.projection_size is None and attrs.lstm_state_clip_min is None and not attrs.use_sequence_length
    return is_plain and (attrs.mode != "lstm" or products.beats_torch())


@lowers("RNN", when=_suits, cost=2)
def recurrent_layers(site: Site, data: Term, parameters: Term, *first: Term | None) -> list[Term]:
    b, given = site.builder, site.attrs
    stack = Stack(given.mode, given.state_size, given.num_layers, 1 + given.bidirectional, None)
    cells = stack.layers * stack.directions
    weights = [_parameter(stack, parameters, data, number) for number in range(4 * cells)]
    results: list[list[Term]] = []
    for cell in range(cells):
        to_gates, recurrent, bias, recurrent_bias = weights[4 * cell : 4 * cell + 4]
        shape = b.derive(lambda data, weight: (*data[:2], weight[0]), data.shape, to_gates.shape)
        inputs = products.linear(data.reshaped(as_matrix, 2), to_gates, bias, shape)
        own = [_row(state, cell) for state in first if state is not None]
        results.append(_direction(given.mode, inputs, recurrent, recurrent_bias, own, cell % stack.directions == 1))
        if (cell + 1) % stack.directions == 0:
            data = b.join([result[0] for result in results[-stack.directions :]], 2)
    _, *last = zip(*results, strict=True)
    stacked = [b.join([state.reshaped(lambda shape: (1, *shape)) for state in kind], 0) for kind in last]
    return [data, *stacked][: len(site.shapes)]
