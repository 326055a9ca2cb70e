"""In inference on the CPU, without the native kernels, oneDNN packs a convolution's weight once, and adds a residual
or applies an activation while its result is still in registers."""

from typing import Any

import torch
from torch import Tensor

from ..._core import torch_private
from ..._graph import Graph, Node, Value
from ..._ops.registry import OPERATORS, Attrs, operator
from ..._ops.windows import Sizes, geometry, window_counts
from .hoist import steady_values
from .settings import is_cpu_float32, is_planar, layer_inputs, only_user, settings_of

_LAST = torch.channels_last
_NO_EPILOGUE: torch_private.Epilogue = ("none", [], "")


def _window(settings: Attrs) -> tuple[Any, ...]:
    return settings.kernel, *geometry(settings.kernel, settings.stride, settings.pad, settings.dilate)


class _OneDNN:
    def __init__(self, settings: Attrs, input_shape: Sizes, epilogue: torch_private.Epilogue) -> None:
        _, stride, pad, dilate = self._window = _window(settings)
        self._geometry = list(pad), list(stride), list(dilate), settings.num_group
        self._input_shape, self._filters, self._epilogue = input_shape, settings.num_filter, epilogue

    def __repr__(self) -> str:
        return f"oneDNN{self._geometry}"

    def pack(self, weight: Tensor) -> Tensor:
        return torch_private.pack_convolution_weight(weight, self._geometry, self._input_shape)

    def __call__(
        self, data: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, reuse: bool
    ) -> Tensor:
        batch, _, *sizes = data.shape
        shape = batch, self._filters, *window_counts(sizes, *self._window)
        data = data.contiguous(memory_format=_LAST)
        if not batch:
            return data.new_empty(shape) if residual is None else data.new_empty(shape) + residual
        if residual is None:
            return torch_private.fused_convolution(data, weight, bias, self._geometry, self._epilogue)
        if residual.shape == shape:
            residual = residual.contiguous(memory_format=_LAST)
            if not reuse and residual.is_contiguous():  # one pixel or one channel: torch 2.11 adds those only in place
                residual, reuse = residual.clone(), True
            return torch_private.fused_convolution_add(data, weight, bias, residual, self._geometry, reuse)
        return torch_private.fused_convolution(data, weight, bias, self._geometry, _NO_EPILOGUE) + residual


@operator("pack", internal=True)
def pack(weight: Tensor, *, layer: Any) -> Any:
    """Layers with the same repr share the result."""
    return layer.pack(weight)


@operator("fused_convolution", internal=True)
def fused_convolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    layer: Any,
    reuse: bool = False,
) -> Tensor:
    output: Tensor = layer(data, weight, bias, residual, reuse)
    return output


def _epilogue(node: Node | None) -> torch_private.Epilogue | None:
    """oneDNN's relu and clip would turn NaN into a number."""
    if not node or node.op not in ("Activation", "LeakyReLU") or not (settings := settings_of(node)):
        return None
    kind = settings.act_type
    if kind == "leaky":
        return "leaky_relu", [settings.slope], ""
    return (kind, [], "") if kind in ("sigmoid", "tanh") else None


def _can_be_packed(node: Node, steady: set[Value]) -> bool:
    is_fixed = is_planar(node) and node.inputs[1] in steady and settings_of(node) is not None
    return is_fixed and is_cpu_float32(node) and all(node.inputs[0].shape) and torch_private.has_fused_convolution()


def fuse_convolutions(graph: Graph) -> None:
    if graph.taped:
        return
    users, steady = graph.users(), steady_values(graph)
    fused: dict[Node, list[Node]] = {}
    taken: set[Node] = set()
    replacements = {}
    for node in graph.nodes:
        if not _can_be_packed(node, steady):
            continue
        last, residual = node, None
        user = only_user(node.outputs[0], users)
        if user and user.op in ("broadcast_add", "elemwise_add") and user not in taken and _same_shapes(user):
            last, residual = user, user.inputs[user.inputs[0] is node.outputs[0]]
            taken.add(user)
            user = only_user(last.outputs[0], users)
        epilogue = _epilogue(user)
        if user and epilogue and residual is None:
            last = user
        else:
            epilogue = _NO_EPILOGUE
        data, weight, bias = layer_inputs(node)
        layer = _OneDNN(OPERATORS[node.op].complete(node.attrs), data.shape, epilogue)
        packing = node.sibling("pack", [weight], weight, layer=layer)
        inputs = [data, packing.outputs[0], bias, residual]
        whole = node.sibling("fused_convolution", inputs, last.outputs[0], layer=layer)
        fused[last], replacements[last.outputs[0]] = [packing, whole], whole.outputs[0]
    graph.nodes = [new for node in graph.nodes for new in fused.get(node, [node])]
    graph.replace(replacements)


def _same_shapes(add: Node) -> bool:
    return add.op == "broadcast_add" and bool(add.inputs[0].shape == add.inputs[1].shape)
