"""Lets elementwise operators overwrite an input that nothing reads again. Fresh memory is what they cost most."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..._graph import Graph, Node, Value, values_in
from ..._ops.registry import OPERATORS, operator
from .exits import FORGET_THEIR_OUTPUT, is_fresh
from .hoist import steady_values

_UNARY = {name: getattr(Tensor, f"{name}_") for name in ("relu", "sigmoid", "tanh", "exp", "log", "sqrt", "abs")}
_UNARY |= {"square": Tensor.square_, "negative": Tensor.neg_, "erf": Tensor.erf_, "rsqrt": Tensor.rsqrt_}
_BINARY = {
    f"{form}_{name}": (getattr(Tensor, f"{name}_"), name in ("add", "mul"))
    for form in ("broadcast", "elemwise")
    for name in ("add", "sub", "mul", "div")
}
_SCALAR = {
    f"_{name}_scalar": getattr(Tensor, f"{method}_")
    for name, method in {"plus": "add", "minus": "sub", "mul": "mul", "div": "div"}.items()
}


@operator("overwrite", internal=True, elementwise=True)
def overwrite(data: Tensor, *, kernel: Any, arguments: Any = ()) -> Tensor:
    result: Tensor = kernel(data, *arguments)
    return result


@operator("overwrite_with", internal=True, elementwise=True)
def overwrite_with(data: Tensor, other: Tensor, *, kernel: Any, otherwise: Any) -> Tensor:
    result: Tensor = kernel(data, other) if data.shape == other.shape else otherwise(data, other)
    return result


def _in_place_kernel(node: Node) -> tuple[Callable[..., Tensor], tuple[object, ...]] | None:
    name = node.attrs["act_type"] if node.op == "Activation" else node.op
    if name in _UNARY:
        return _UNARY[name], ()
    if any(values_in(list(node.attrs.values()))):
        return None
    if name in _SCALAR:
        return _SCALAR[name], (torch.tensor(float(node.attrs.get("scalar", 1)), dtype=node.outputs[0].dtype),)
    return (Tensor.clamp_, (float(node.attrs["a_min"]), float(node.attrs["a_max"]))) if name == "clip" else None


class Spare:
    """Knows at which node each value's memory may be taken over."""

    def __init__(self, graph: Graph) -> None:
        self._users, self._steady = graph.users(), steady_values(graph)

    def __call__(self, value: Value, node: Node) -> bool:
        users = self._users[value]
        return (
            is_fresh(value)
            and value not in self._steady
            and users[-1] is node
            and all(user and not (OPERATORS[user.op].aliasing or OPERATORS[user.op].view) for user in users)
            and not any(user and user.op == "own" for user in users)
        )


def reuse_buffers(graph: Graph) -> None:
    spare, users, taped = Spare(graph), graph.users(), graph.taped
    for node in graph.nodes:
        data = node.inputs[0] if node.inputs else None
        if data is None or data.dtype not in (torch.float32, torch.float64):
            continue
        found = _in_place_kernel(node)
        node.notes = {"was": node.op, **node.notes}  # for the profiler
        if taped:  # torch keeps most inputs and some outputs for the backward pass
            alone = len(users[data]) == 1 and data.node.op in FORGET_THEIR_OUTPUT and data.node.recording
            found = found if found and found[0] is Tensor.relu_ and alone and node.recording else None
        if found and spare(data, node):
            node.op, node.attrs = "overwrite", {"kernel": found[0], "arguments": found[1]}
        elif node.op == "fused_convolution" and node.inputs[3] not in (None, data):
            node.attrs["reuse"] = spare(node.inputs[3], node)
        elif node.op in _BINARY and not taped:
            kernel, commutes = _BINARY[node.op]
            if commutes and not spare(data, node):
                node.inputs.reverse()
            if spare(node.inputs[0], node):
                node.op, node.attrs = "overwrite_with", {"kernel": kernel, "otherwise": OPERATORS[node.op].fn}
