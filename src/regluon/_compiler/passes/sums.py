"""For other compilers, whose sums on the CPU run in one float, and so are 0.3% wrong on a large flat picture."""

import torch

from ..._graph import Graph, Node, Value
from ..._graph.graph import redirect
from .settings import is_cpu_float32, settings_of

_SUMMING = {
    *("sum", "mean", "nansum", "norm", "_np_sum", "_npi_mean", "_npi_var", "_npi_std"),
    *("L2Normalization", "InstanceNorm", "GroupNorm", "LayerNorm"),
}


def _as_a_sum(node: Node) -> None:
    """ONNX Runtime has no pooling in float64."""
    given = settings_of(node)
    if given and given.global_pool and given.pool_type in ("avg", "sum") and given.layout in (None, "NCW", "NCHW"):
        axes = tuple(range(2, len(node.inputs[0].shape)))
        node.op, node.attrs = "mean" if given.pool_type == "avg" else "sum", {"axis": axes, "keepdims": True}


def _names_a_dtype(node: Node) -> bool:
    return bool(node.attrs.get("dtype") or node.attrs.get("out_dtype"))


def _cast(node: Node, value: Value, dtype: torch.dtype) -> Node:
    cast = node.sibling("Cast", [value], value, dtype=dtype)
    cast.outputs[0].dtype = dtype
    return cast


def sum_in_double(graph: Graph) -> None:
    nodes: list[Node] = []
    narrowed: dict[Value, Value] = {}
    for node in graph.nodes:
        redirect(node, narrowed)
        if node.op == "Pooling" and is_cpu_float32(node):
            _as_a_sum(node)
        if node.op in _SUMMING and is_cpu_float32(node) and len(node.outputs) == 1 and not _names_a_dtype(node):
            widened = [_cast(node, value, torch.float64) for value in node.inputs]
            node.inputs, back = [cast.outputs[0] for cast in widened], _cast(node, node.outputs[0], torch.float32)
            node.outputs[0].dtype, narrowed[node.outputs[0]] = torch.float64, back.outputs[0]
            nodes += [*widened, node, back]
        else:
            nodes.append(node)
    graph.nodes, graph.outputs = nodes, [narrowed.get(value, value) for value in graph.outputs]
