"""A Symbol as a table of layers, or as a picture."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._core.dtypes import DTypeLike
from ._core.errors import ArgumentError, ArgumentTypeError
from ._core.lazy import optional
from ._graph import VARIABLE, Node, Value, upstream
from ._ops.registry import OPERATORS
from .gluon import Block
from .symbol import Symbol
from .symbol._infer import by_name, propagate
from .symbol._variables import is_label, weights_among

_INPUT_COLOR, _OTHER_COLOR = "#b7e4d5", "#f3d9ea"
_COLORS = {
    "#f6a192": ("Convolution", "Deconvolution", "FullyConnected", "Embedding", "RNN"),
    "#c9c3e6": ("BatchNorm", "LayerNorm", "InstanceNorm", "GroupNorm", "L2Normalization", "LRN"),
    "#fbf3b0": ("Activation", "LeakyReLU", "relu", "sigmoid", "tanh"),
    "#a5c8e4": ("Pooling", "UpSampling"),
    "#fbc98a": ("Concat", "Flatten", "Reshape", "SliceChannel", "transpose"),
    "#c4e39a": ("SoftmaxOutput", "SoftmaxActivation", "softmax", "log_softmax"),
}
_COLOR_OF = {op: color for color, ops in _COLORS.items() for op in ops}


def _checked(function: str, symbol: object, shape: object) -> tuple[list[Node], dict[Value, Any]]:
    """The nodes, and the shapes that follow from those given."""
    if not isinstance(symbol, Symbol):
        advice = " For a block, pass block(mx.sym.var('data'))." if isinstance(symbol, Block) else ""
        raise ArgumentTypeError(f"{function}: symbol must be a Symbol, got {type(symbol).__name__}.{advice}")
    if not isinstance(shape, Mapping | None):
        raise ArgumentTypeError(f"{function}: shape must be a dict, as in shape={{'data': (1, 3, 224, 224)}}.")
    given = by_name((), (), dict(shape or {}), symbol.list_inputs())
    return upstream(symbol._values), propagate(symbol._values, given)


def _sizes(shape: Sequence[int | None] | None, batched: bool = True) -> str:
    """Without the batch axis, if there is one."""
    sizes = shape or ()
    return "x".join("?" if size is None else str(size) for size in (sizes[1:] if batched else sizes))


class _Layer(NamedTuple):
    node: Node
    parameters: int | None  # None if a shape is unknown. A shared weight counts for its first user.
    sources: list[str]


def _layers(symbol: Symbol, nodes: list[Node], shapes: Mapping[Value, Any], weights: set[Node]) -> list[_Layer]:
    uncounted, layers = weights - set(symbol._variables()[1]), []
    for node in nodes:
        if node in weights or is_label(node):
            continue
        own = [shapes.get(x, (None,)) for x in dict.fromkeys(node.operands()) if x.node in uncounted]
        uncounted -= {x.node for x in node.operands()}
        count = None if any(None in shape for shape in own) else sum(map(math.prod, own))
        shown = [x.node for x in node.operands() if x.node not in weights]
        sources = [str(x.name) for x in shown if not is_label(x)]
        layers.append(_Layer(node, count, sources))
    return layers


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Sequence[int]] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer's output shape without the batch axis, its number of parameters, and what it reads.

    `shape` has the inputs' shapes by name. `positions` are where the columns end, in characters or shares of the line.
    """
    nodes, shapes = _checked("print_summary", symbol, shape)
    if len(positions) != 4:
        raise ArgumentError(f"print_summary: positions must hold the ends of four columns, got {positions!r}.")
    ends = [int(end * line_length if positions[-1] <= 1 else end) for end in positions]
    widths = [end - start for start, end in itertools.pairwise([0, *ends])]

    def row(*cells: str) -> str:
        return "".join(cell[: max(width - 1, 0)].ljust(width) for cell, width in zip(cells, widths, strict=True))

    layers = _layers(symbol, nodes, shapes, weights_among(nodes) - {x.node for x in _named(nodes, shape)})
    entries = []
    for node, count, sources in layers:
        outputs = ", ".join(dict.fromkeys(_sizes(shapes.get(value)) for value in node.outputs))
        first, *others = sources or [""]
        rows = [row(f"{node.name}({node.op})", outputs, "?" if count is None else str(count), first)]
        entries.append("\n".join(rows + [row("", "", "", source) for source in others]))
    total = sum(layer.parameters or 0 for layer in layers)
    gaps = " or more; pass shape= to count them all" if any(layer.parameters is None for layer in layers) else ""
    thin, thick = "_" * line_length, "=" * line_length
    heading = row("Layer (type)", "Output Shape", "Param #", "Previous Layer")
    print(thin, heading, thick, f"\n{thin}\n".join(entries), thick, f"Total params: {total}{gaps}", thin, sep="\n")


def _named(nodes: Sequence[Node], shape: Mapping[str, Any] | None) -> list[Value]:
    return [node.outputs[0] for node in nodes if node.op == VARIABLE and node.name in (shape or ())]


def _details(node: Node) -> str:
    """The attributes that tell one layer from another of its kind."""
    if node.op == VARIABLE:
        return ""
    attrs = OPERATORS[node.op].defaults | node.attrs
    window = "x".join(map(str, attrs.get("kernel") or ()))
    if window and max(attrs.get("stride") or (1,)) > 1:
        window += "/" + "x".join(map(str, attrs["stride"]))
    parts = [attrs.get(name) for name in ("act_type", "pool_type")]
    parts += [attrs.get("mode") if node.op == "RNN" else None, "global" if attrs.get("global_pool") else window]
    parts += [attrs.get(name) for name in ("num_filter", "num_hidden", "state_size", "output_dim", "op_type")]
    return ", ".join(str(part) for part in parts if part)


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Sequence[int]] | None = None,
    dtype: Mapping[str, DTypeLike] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """A `graphviz.Digraph` of the graph. A notebook shows it; its `render` and `view` write it as `save_format`.

    With the inputs' `shape` and `dtype` by name, the edges are labelled. `node_attrs` are Graphviz's.
    """
    nodes, shapes = _checked("plot_network", symbol, shape)
    graphviz = optional("graphviz", "plot_network", "regluon[viz]")
    if save_format not in graphviz.FORMATS:
        raise ArgumentError(f"plot_network: Graphviz has no format {save_format!r}. Use 'pdf', 'svg' or 'png'.")

    def text(*lines: object) -> Any:
        """Graphviz gives a meaning to backslashes, to entities, and to angle brackets around a label."""
        plain = (str(line).replace("\\", "\\\\").replace("&", "&amp;") for line in lines if line)
        return graphviz.nohtml("\\n".join("".join(c if c.isprintable() else " " for c in line) for line in plain))

    internals = Symbol([value for node in nodes for value in node.outputs])
    types = dict(zip(internals._values, internals.infer_type(**dtype)[1] or (), strict=False)) if dtype else {}
    weights = weights_among(nodes) - {x.node for x in (*_named(nodes, shape), *symbol._values)}
    hidden = weights if hide_weights else set()
    name = graphviz.nohtml(str(title).replace("\\", "\\\\"))  # MXNet pins a graphviz that lacks `escape`
    picture = graphviz.Digraph(name, filename=f"{title}.gv", format=save_format)
    picture.attr(rankdir="BT")
    picture.attr("edge", fontname="Helvetica", fontsize="10")
    ids = _identifiers(nodes)
    for node in nodes:
        if node in hidden:
            continue
        given = node.op == VARIABLE
        color = _INPUT_COLOR if given else _COLOR_OF.get(node.op, _OTHER_COLOR)
        style = {"shape": "oval" if given else "box", "style": "filled", "fillcolor": color, "width": "1.3"}
        style |= {"fontname": "Helvetica", "fontsize": "11"}
        style |= {name: str(value) for name, value in (node_attrs or {}).items()}
        style["label"] = text(node.name) if given else text(node.name, node.op, _details(node))
        picture.node(ids[node], _attributes=style)
        for value in node.operands():
            if value.node not in hidden:
                kind = f"({np.dtype(types[value]).name})" if types.get(value) else ""
                label = (_sizes(shapes.get(value), value.node not in weights) if shape else "") + kind
                picture.edge(ids[value.node], ids[node], f" {label}" if label else None)
    return picture


def _identifiers(nodes: Sequence[Node]) -> dict[Node, str]:
    """A node's own name where that is plain and its alone, since Gluon's layers often repeat theirs."""
    ids: dict[Node, str] = {}
    taken: set[str] = set()
    for position, node in enumerate(nodes):
        name = str(node.name)
        ids[node] = name if name.isascii() and name.isidentifier() and name not in taken else f"node {position}"
        taken.add(name)
    return ids
