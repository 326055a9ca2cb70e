"""The fused recurrent layer.

Its flat parameter vector holds every weight and then every bias. Both run by layer and then by direction:
input-to-hidden, hidden-to-hidden and, among the weights, the projection. Gates are in torch's order.
"""

import functools
import math
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import rnn as packing

from .._core.errors import ArgumentError
from .attributes import Shape
from .registry import AnyTensor, Attrs, Env, operator
from .support import clamped, expect_float, expect_shape

_GATES = {"lstm": 4, "gru": 3, "rnn_relu": 1, "rnn_tanh": 1}
_KERNELS: dict[str, Any] = {
    "lstm": torch.lstm,
    "gru": torch.gru,
    "rnn_relu": torch.rnn_relu,
    "rnn_tanh": torch.rnn_tanh,
}


class Stack(NamedTuple):
    mode: str
    hidden: int
    layers: int
    directions: int
    projection: int | None

    @property
    def width(self) -> int:
        """Of one direction's output."""
        return self.projection or self.hidden

    def shapes(self, batch: int, features: int) -> dict[str, Shape]:
        rows, cells = _GATES[self.mode] * self.hidden, self.layers * self.directions
        inputs = self.directions * (features + (self.layers - 1) * self.directions * self.width)
        return {
            "parameters": (rows * inputs + cells * (rows * (self.width + 2) + (self.projection or 0) * self.hidden),),
            "state": (cells, batch, self.width),
            "state_cell": (cells, batch, self.hidden),
            "sequence_length": (batch,),
        }


class _Clip(NamedTuple):
    low: float
    high: float
    nan: bool

    def __call__(self, cell: Tensor) -> Tensor:
        cell = clamped(cell, self.low, self.high)
        return cell.nan_to_num(self.low) if self.nan else cell


@functools.lru_cache(maxsize=256)
def cuts(stack: Stack, features: int) -> tuple[list[int], list[tuple[int, Shape]]]:
    """The sizes of the vector's pieces, and which piece in which shape each of torch's parameters is."""
    rows, cells = _GATES[stack.mode] * stack.hidden, stack.layers * stack.directions
    shapes: list[Shape] = []
    order = []
    per_cell = 3 if stack.projection else 2
    for cell in range(cells):
        first, bias = len(shapes), cells * per_cell + 2 * cell
        shapes += [(rows, features if cell < stack.directions else stack.directions * stack.width), (rows, stack.width)]
        order += [first, first + 1, bias, bias + 1]
        if stack.projection:
            shapes.append((stack.projection, stack.hidden))
            order.append(first + 2)
    shapes += [(rows,)] * (2 * cells)
    return [math.prod(shape) for shape in shapes], [(piece, shapes[piece]) for piece in order]


def _weights(stack: Stack, parameters: Tensor, features: int) -> list[Tensor]:
    sizes, order = cuts(stack, features)
    pieces = parameters.split_with_sizes(sizes)  # slices would each allocate a whole gradient
    return [pieces[piece].reshape(shape) if len(shape) > 1 else pieces[piece] for piece, shape in order]


def _fused(
    stack: Stack, data: Tensor, weights: list[Tensor], states: list[Tensor], lengths: Tensor | None, p: float
) -> tuple[Tensor, ...]:
    # oneDNN and cuDNN keep what a backward pass needs according to these two switches alone.
    keep = torch.is_grad_enabled() and any(x.requires_grad for x in (data, weights[0], *states))
    options = (weights, True, stack.layers, p, keep or p > 0, stack.directions == 2)
    kernel, is_lstm = _KERNELS[stack.mode], stack.mode == "lstm"
    with torch.set_grad_enabled(keep):
        if lengths is None:
            results: tuple[Tensor, ...] = kernel(data, states if is_lstm else states[0], *options, False)
            return results
        empty = (lengths < 1).unsqueeze(1)  # packing cannot hold these, so they run for a step on zeros
        data = data.masked_fill(empty, 0)
        packed = packing.pack_padded_sequence(data, lengths.clamp(1, len(data)).cpu(), enforce_sorted=False)
        first = [state[:, packed.sorted_indices] for state in states]
        output, *last = kernel(packed.data, packed.batch_sizes, first if is_lstm else first[0], *options)
    output, _ = packing.pad_packed_sequence(packed._replace(data=output), total_length=len(data))
    last = [torch.where(empty, old, new[:, packed.unsorted_indices]) for old, new in zip(states, last, strict=True)]
    return output.masked_fill(empty, 0), *last


def _lstm_pass(
    data: Tensor,
    weights: list[Tensor],
    hidden: Tensor,
    cell: Tensor,
    running: Tensor | None,
    clip: _Clip | None,
    backwards: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """One direction of one layer."""
    to_gates, recurrent, bias, recurrent_bias, *projection = weights
    inputs, recurrent = functional.linear(data, to_gates, bias + recurrent_bias).unbind(), recurrent.t()
    outputs = []
    for step in range(len(data))[:: -1 if backwards else 1]:
        admit, keep, candidate, emit = torch.addmm(inputs[step], hidden, recurrent).chunk(4, 1)
        new_cell = torch.addcmul(keep.sigmoid() * cell, admit.sigmoid(), candidate.tanh())
        new_cell = clip(new_cell) if clip else new_cell
        new_hidden = emit.sigmoid() * new_cell.tanh()
        new_hidden = functional.linear(new_hidden, projection[0]) if projection else new_hidden
        if running is None:
            hidden, cell = new_hidden, new_cell
        else:
            hidden, cell = new_hidden.where(running[step], hidden), new_cell.where(running[step], cell)
        outputs.append(hidden)
    output = torch.stack(outputs[::-1] if backwards else outputs)
    return output if running is None else output.where(running, 0), hidden, cell


def _stepwise_lstm(
    stack: Stack,
    data: Tensor,
    weights: list[Tensor],
    states: list[Tensor],
    lengths: Tensor | None,
    p: float,
    clip: _Clip | None,
) -> tuple[Tensor, ...]:
    running = None
    if lengths is not None:
        running = (torch.arange(len(data), device=data.device).unsqueeze(1) < lengths).unsqueeze(2)
        data = data.where(running, 0)  # NaN in the padding would reach the weights' gradients
    count, hiddens, cells = 5 if stack.projection else 4, list(states[0].unbind()), list(states[1].unbind())
    for layer in range(stack.layers):
        data, outputs = functional.dropout(data, p) if layer and p else data, []
        for direction in range(stack.directions):
            at = layer * stack.directions + direction
            own = weights[at * count : (at + 1) * count]
            output, hiddens[at], cells[at] = _lstm_pass(data, own, hiddens[at], cells[at], running, clip, direction > 0)
            outputs.append(output)
        data = torch.cat(outputs, 2) if len(outputs) > 1 else outputs[0]
    return data, torch.stack(hiddens), torch.stack(cells)


def _check(stack: Stack, data: Tensor, p: float, **others: Tensor | None) -> None:
    if data.ndim != 3 or not len(data):
        raise ArgumentError(f"data must have shape (time, batch, features) with time > 0, got {tuple(data.shape)}.")
    expect_float("data", data)
    if stack.hidden < 1 or stack.layers < 1:
        raise ArgumentError(f"state_size and num_layers must be positive, got {stack.hidden} and {stack.layers}.")
    if stack.projection is not None and (stack.mode != "lstm" or stack.projection < 1):
        raise ArgumentError(
            f"projection_size must be positive and mode 'lstm', got {stack.projection}, {stack.mode!r}."
        )
    if not 0 <= p <= 1:
        raise ArgumentError(f"p, the dropout rate, must lie in [0, 1], got {p}.")
    shapes = stack.shapes(data.shape[1], data.shape[2])
    for name, tensor in others.items():
        if tensor is not None:
            expect_shape(name, tensor, shapes[name])


def _clip(mode: str, low: float | None, high: float | None, nan: bool) -> _Clip | None:
    if low is None and high is None:
        return None
    if mode != "lstm":
        raise ArgumentError(f"lstm_state_clip_min and lstm_state_clip_max need mode 'lstm', got {mode!r}.")
    if low is None or high is None or not low <= high:
        raise ArgumentError(f"give lstm_state_clip_min <= lstm_state_clip_max, both or neither; got {low} and {high}.")
    return _Clip(low, high, nan)


def _shapes(attrs: Attrs, shape: Shape) -> dict[str, Shape]:
    _, batch, features = shape
    stack = Stack(attrs.mode, attrs.state_size, attrs.num_layers, 1 + attrs.bidirectional, attrs.projection_size)
    return stack.shapes(batch, features)


@operator(
    "RNN",
    outputs=lambda a: (3 if a.mode == "lstm" else 2) if a.state_outputs else 1,
    output_names=("output", "state_output", "statecell_output"),
    uses=lambda a: (
        (["state_cell"] if a.mode == "lstm" else []) + (["sequence_length"] if a.use_sequence_length else [])
    ),
    shapes=_shapes,
    random=lambda a, training: training and a.p > 0,
    fixed=("state_outputs", "use_sequence_length"),
    advice={"state_cell": "An LSTM has two states.", "sequence_length": "Pass it, or set use_sequence_length=False."},
)
def rnn(
    data: Tensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor | None = None,
    sequence_length: AnyTensor | None = None,
    *,
    state_size: int,
    num_layers: int,
    bidirectional: bool = False,
    mode: Literal["gru", "lstm", "rnn_relu", "rnn_tanh"],
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
    env: Env,
) -> Tensor | tuple[Tensor, ...]:
    """Stacked recurrent layers over data of shape (time, batch, features), with dropout `p` between them.

    Beyond a sequence's length the output is zero and the states stand still.
    """
    stack = Stack(mode, state_size, num_layers, 1 + bidirectional, projection_size)
    _check(stack, data, p, parameters=parameters, state=state, state_cell=state_cell, sequence_length=sequence_length)
    clip = _clip(mode, lstm_state_clip_min, lstm_state_clip_max, lstm_state_clip_nan)
    states = [state] if state_cell is None else [state, state_cell]
    if data.is_meta or not data.shape[1]:
        results = data.new_empty(*data.shape[:2], stack.directions * stack.width), *map(torch.empty_like, states)
    else:
        lengths = None if sequence_length is None else sequence_length.long()
        arguments = stack, data, _weights(stack, parameters, data.shape[2]), states, lengths, p * env.training
        # Torch cannot clip. On the CPU it projects no faster than this, and warns about it.
        stepwise = clip or (projection_size and (data.is_cpu or projection_size >= state_size))
        results = _stepwise_lstm(*arguments, clip) if stepwise else _fused(*arguments)
    return results if state_outputs else results[0]
