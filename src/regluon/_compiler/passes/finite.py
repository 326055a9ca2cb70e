"""oneDNN's fused relu and clip turn NaN into a number. A graph that uses them first makes sure that there is none.

Only what enters a run of convolutions is checked: finite inputs and weights give finite results, short of overflow.
"""

import math

from torch import Tensor

from ..._graph import Graph, Value
from ..._ops.registry import operator

_STAY_FINITE = (
    "fused_convolution",
    "pointwise_convolution",
    "pack",
    "Pooling",
    "Concat",
    "Activation",
    "relu",
    "clip",
    "broadcast_add",
    "elemwise_add",
    "broadcast_mul",
    "sigmoid",
    "UpSampling",
)


class NotFinite(Exception):
    """The call must take the graph's plain form."""


@operator("finite", internal=True, aliasing=True)
def finite(data: Tensor) -> Tensor:
    if not math.isfinite(data.sum()):
        raise NotFinite
    return data


def keep_nan(graph: Graph) -> None:
    if not any(node.op == "fused_convolution" and node.attrs["layer"].hides_nan for node in graph.nodes):
        return
    nodes, checked = [], set[Value | None]([None])
    for node in graph.nodes:
        for position, value in enumerate(node.inputs) if node.op in ("fused_convolution", "pack") else ():
            if value not in checked:
                nodes.append(node.sibling("finite", [value], value))
                node.inputs[position] = nodes[-1].outputs[0]
                checked.update((value, node.inputs[position]))
        if node.op in _STAY_FINITE and checked.issuperset(node.inputs):
            checked.update(node.outputs)
        nodes.append(node)
    graph.nodes = nodes
