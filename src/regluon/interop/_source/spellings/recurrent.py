"""Recurrent layers and cells. The gates of MXNet's own are in torch's order; those of hand-made cells may not be."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

import torch
from torch import Tensor

from ...._graph import Node, Value
from ...._ops.recurrent import Stack, cuts
from ....gluon import rnn
from ..calls import Visit, forward_of
from ..code import Source
from ..table import Optional, Unwritable, Use, derived, maker, spells

_KINDS = {"lstm": "LSTM", "gru": "GRU", "rnn_tanh": "RNN", "rnn_relu": "RNN"}
_GATES = {"LSTM": "the gates are i, f, g, o, as in MXNet", "GRU": "the gates are r, z, n, as in MXNet", "RNN": ""}
_NAMES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
_SUMS, _PRODUCTS = ("elemwise_add", "broadcast_add"), ("elemwise_mul", "broadcast_mul")
_PACKING = ("_rnn_param_concat", "Concat", "Reshape", "reshape_view")


def _piece(start: int, shape: tuple[int, ...], vector: Tensor) -> Tensor:
    return vector[start : start + shape[0] * (shape[1] if len(shape) > 1 else 1)].reshape(shape)


def _leaves(packed: Value) -> list[Value]:
    """The arrays whose elements the vector holds, one array after the other."""
    node = packed.node
    is_in_order = node.op in ("Reshape", "reshape_view") or (node.op in _PACKING and node.attrs.get("dim", 1) == 0)
    return [leaf for part in node.inputs for leaf in _leaves(part)] if is_in_order else [packed]


def _tensors(use: Use, stack: Stack, packed: Source) -> dict[str, Source]:
    """Where a piece is a weight of its own, it comes from that alone: it may be frozen or shared, unlike the rest."""
    sizes, order = cuts(stack, use.shape()[2])
    names = [
        f"{name}_l{layer}{side}"
        for layer in range(stack.layers)
        for side in ("", "_reverse")[: stack.directions]
        for name in _NAMES[: 5 if stack.projection else 4]
    ]
    leaves = _leaves(use.node.inputs[1])
    starts = itertools.accumulate((math.prod(leaf.shape or ()) for leaf in leaves), initial=0)
    placed = dict(zip(starts, leaves, strict=False))
    tensors = {}
    for name, (piece, shape) in zip(names, order, strict=True):
        leaf = placed.get(start := sum(sizes[:piece]))
        own = use.source(leaf, ()) if leaf is not None and leaf.shape == shape else None
        tensors[name] = own or derived(packed, name, functools.partial(_piece, start, shape))
    return tensors


def _swaps_time(node: Node | None) -> bool:
    return (
        node is not None and node.op == "SwapAxis" and {node.attrs.get("dim1", 0), node.attrs.get("dim2", 0)} == {0, 1}
    )


def _is_zero(value: Value | None) -> bool:
    while value is not None and value.node.op in ("broadcast_axis", "broadcast_to", "broadcast_like", "tile"):
        value = value.node.inputs[0]
    return value is None or value.node.op in ("_zeros", "zeros_like", "_npi_zeros")


@spells("RNN")
def recurrent_layer(use: Use, x: str, packed: str, *states: str | None) -> Sequence[str]:
    attrs, node = use.attrs, use.node
    kind, count = _KINDS[attrs.mode], 2 if attrs.mode == "lstm" else 1
    if attrs.lstm_state_clip_min is not None:
        raise Unwritable("with a clipped state")
    if (source := use.weight(1, _PACKING)) is None:
        raise Unwritable("with weights that are computed")
    stack = Stack(attrs.mode, attrs.state_size, attrs.num_layers, 1 + attrs.bidirectional, attrs.projection_size)
    before, after = node.inputs[0].node, use.only_reader(node.outputs[0])
    batch_first = all(_swaps_time(each) and use.is_near(each) for each in (before, after))
    made = maker(
        f"nn.{kind}",
        _GATES[kind],
        in_features=use.shape()[2],
        hidden_size=stack.hidden,
        num_layers=Optional(stack.layers, 1),
        **({"nonlinearity": Optional("relu", "tanh")} if attrs.mode == "rnn_relu" else {}),
        batch_first=Optional(batch_first, False),
        dropout=Optional(attrs.p if stack.layers > 1 else 0, 0),
        bidirectional=Optional(attrs.bidirectional, False),
        **({"proj_size": Optional(stack.projection, 0)} if stack.projection else {}),
        dtype=use.layer_dtype(),
    )
    if stack.projection and stack.projection >= stack.hidden:
        raise Unwritable("with a projection that is not smaller than the state")
    layer = use.layer(made, _tensors(use, stack, source))
    arguments = [use.text(before.inputs[0]) if batch_first else x]
    if attrs.use_sequence_length:
        arguments = [layer, *arguments, str(states[-1])]
    if not all(map(_is_zero, node.inputs[2 : 2 + count])):
        arguments.append(f"({states[0]}, {states[1]})" if count == 2 else str(states[0]))
    text = f"{'run_packed' if attrs.use_sequence_length else layer}({', '.join(arguments)})"
    results = use.unpack(text, ["output", "h", "c"][: 1 + count], pattern="$0, ($1, $2)" if count == 2 else "")
    if batch_first and after is not None:
        use.stand_for(after.outputs[0], results[0])
    return results


class _Step(NamedTuple):
    """What an LSTM's step is made of."""

    products: list[Node]  # of the input, and of the state
    order: list[int]  # the parts that hold i, f, g and o
    memory: Value
    output: Value


def _is(node: Node | None, *kinds: str) -> TypeGuard[Node]:
    return node is not None and (node.attrs["act_type"] if node.op == "Activation" else node.op) in kinds


def _lstm_step(use: Use) -> _Step | None:
    """If this sum is an LSTM's new memory, and nothing else reads the gates."""
    gates: dict[str, Value] = {}
    memory = output = None
    for term in use.node.inputs:
        if not _is(term.node, *_PRODUCTS) or use.only_reader(term) is None:
            return None
        for gate, other in (term.node.inputs, term.node.inputs[::-1]):
            if _is(gate.node, "sigmoid") and _is(other.node, "tanh"):
                gates |= {"i": gate, "g": other}
            elif _is(gate.node, "sigmoid"):
                gates["f"], memory = gate, other
    for squash in use.readers(use.node.outputs[0]):
        if _is(squash, "tanh") and _is(product := use.only_reader(squash.outputs[0]), *_PRODUCTS):
            gates.update(("o", gate) for gate in product.inputs if _is(gate.node, "sigmoid"))
            output = product.outputs[0]
    if len(gates) < 4 or memory is None or output is None:
        return None
    parts = [gates[letter].node.inputs[0] for letter in "ifgo"]
    split = parts[0].node
    if split.op != "SliceChannel" or set(parts) != set(split.outputs) or not _is(split.inputs[0].node, *_SUMS):
        return None
    products = [term.node for term in split.inputs[0].node.inputs]
    inner = [*gates.values(), *parts, split.inputs[0], *split.inputs[0].node.inputs]
    if not all(use.only_reader(value) and use.is_near(value.node) and not value.node.paused for value in inner):
        return None
    if not all(node.op == "FullyConnected" and len(node.inputs[0].shape) == 2 for node in products):
        return None
    fits = products[1].inputs[0].shape == memory.shape == parts[0].shape and use.is_near(output.node)
    return _Step(products, [part.index for part in parts], memory, output) if fits else None


def _in_order(order: Sequence[int], tensor: Tensor) -> Tensor:
    return tensor.unflatten(0, (4, -1))[list(order)].flatten(0, 1)


def _cell(use: Use, kind: str, products: Sequence[Node], order: Sequence[int] = (), relu: bool = False) -> str | None:
    """None unless both products have weights and biases of their own."""
    given = [product.inputs[at] for at in (1, 2) for product in products if len(product.inputs) > at]
    sources = [value and use.source(value, ()) for value in given]
    tensors = {name: source for name, source in zip(_NAMES, sources, strict=False) if source}
    if len(tensors) < 4:
        return None
    comment = _GATES[kind]
    if list(order) != sorted(order):
        comment = "the rows of the weights were put into torch's order of gates: i, f, g, o"
        tensors = {
            name: derived(each, tuple(order), functools.partial(_in_order, order)) for name, each in tensors.items()
        }
    x, h = (product.inputs[0] for product in products)
    made = maker(
        f"nn.{kind}Cell",
        comment,
        in_features=x.shape[1],
        hidden_size=h.shape[1],
        **({"nonlinearity": Optional("relu", "tanh")} if relu else {}),
        dtype=Optional(x.dtype, torch.float32),
    )
    return use.layer(made, tensors)


def lstm_step(use: Use) -> str | None:
    """The new memory, if this sum belongs to a step that nn.LSTMCell can take."""
    step = _lstm_step(use)
    if step is None or (layer := _cell(use, "LSTM", step.products, step.order)) is None:
        return None
    x, h = (use.text(product.inputs[0]) for product in step.products)
    output, memory = use.unpack(f"{layer}({x}, ({h}, {use.text(step.memory)}))", ["h", "c"])
    use.stand_for(step.output, output)
    return memory


_CELLS = {
    (rnn.GRUCell.hybrid_forward, None): "GRU",
    (rnn.RNNCell.hybrid_forward, "tanh"): "RNN",
    (rnn.RNNCell.hybrid_forward, "relu"): "RNN",
}


def whole_call(use: Use, visit: Visit, nodes: Sequence[Node]) -> bool:
    """Spell the call of one of Gluon's cells with a single state. False for any other call."""
    activation = vars(visit.block).get("_activation")
    kind = _CELLS.get((forward_of(visit.block), activation)) if isinstance(activation, str | None) else None
    products = [node for node in nodes if node.op == "FullyConnected"]
    if kind is None or len(products) != 2 or nodes[-1].paused or len(products[0].inputs[0].shape) != 2:
        return False
    if (layer := _cell(use, kind, products, relu=activation == "relu")) is None:
        return False
    x, h = (use.text(product.inputs[0]) for product in products)
    use.stand_for(nodes[-1].outputs[0], use.emit(f"{layer}({x}, {h})", "h"))
    return True
