"""In inference on the CPU, a convolution packs its weight once, and adds a residual and applies an activation while
its result is still in registers. regluon's own kernel does that if it can, and otherwise oneDNN's."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..._core import torch_private
from ..._graph import Graph, Node, Value
from ..._ops.registry import OPERATORS, Attrs, operator
from ..._ops.windows import Sizes, geometry, window_counts
from ..native import convolution as native
from ..switches import native_kernels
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

    @staticmethod
    def takes(epilogue: torch_private.Epilogue, after_sum: bool) -> bool:
        return not after_sum and epilogue[0] not in ("relu", "hardtanh")  # those two turn NaN into a number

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


@dataclass
class _Packed:
    values: Tensor
    counts: bool  # whole or equal weights count things, such as a mask's pixels, and the code may rely on exact results


class _Native:
    def __init__(self, settings: Attrs, input_shape: Sizes, epilogue: torch_private.Epilogue) -> None:
        name, numbers, _ = epilogue
        low, high = numbers if name == "hardtanh" else (0.0 if name == "relu" else -math.inf, math.inf)
        self._activation = low, high, numbers[0] if name == "leaky_relu" else 1.0
        self._layer = input_shape[1], settings.num_filter, _window(settings)
        dense = settings.num_group == 1
        self._quick = native.Window(native.WINOGRAD if dense else native.DEPTHWISE, *self._layer, self._activation)
        self._exact = native.Window(native.DIRECT if dense else native.DEPTHWISE, *self._layer, self._activation)

    def __repr__(self) -> str:
        return f"native{self._quick.kind, *self._layer}"

    @staticmethod
    def takes(epilogue: torch_private.Epilogue, after_sum: bool) -> bool:
        return epilogue[0] in ("relu", "hardtanh", "leaky_relu")

    def pack(self, weight: Tensor) -> _Packed:
        first = weight[:1].flatten()
        may_round = self._quick.kind == native.WINOGRAD
        counts = may_round and (first.equal(first.round()) or bool((first == first[:1]).all()))
        return _Packed(self._quick.pack(weight), counts)

    def __call__(
        self, data: Tensor, weight: _Packed, bias: Tensor | None, residual: Tensor | None, reuse: bool
    ) -> Tensor:
        window = self._exact if weight.counts else self._quick
        if residual is None:
            return window(data, weight.values, bias, None)
        if residual.shape == window.output_shape(data):
            return window(data, weight.values, bias, residual.contiguous(memory_format=_LAST), reuse)
        low, high, slope = self._activation
        total = native.Window(window.kind, *self._layer)(data, weight.values, bias, None) + residual
        return torch.nn.functional.leaky_relu(total.clamp(low, high), slope)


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
    if not node or node.op not in ("relu", "Activation", "LeakyReLU", "clip") or not (settings := settings_of(node)):
        return None
    kind = getattr(settings, "act_type", node.op)
    if kind == "clip" and settings.a_min <= settings.a_max:
        return "hardtanh", [float(settings.a_min), float(settings.a_max)], ""
    if kind == "leaky":
        return "leaky_relu", [settings.slope], ""
    return (kind, [], "") if kind in ("relu", "sigmoid", "tanh") else None


def _kernel_for(node: Node, steady: set[Value]) -> type[_Native | _OneDNN] | None:
    if not (is_planar(node) and is_cpu_float32(node) and node.inputs[1] in steady and all(node.inputs[0].shape)):
        return None
    if (settings := settings_of(node)) is None:
        return None
    if native_kernels() and (
        settings.num_group == 1 or settings.num_group == settings.num_filter == node.inputs[0].shape[1]
    ):
        return _Native
    return _OneDNN if torch_private.has_fused_convolution() else None


def fuse_convolutions(graph: Graph) -> None:
    if graph.taped:
        return
    users, steady = graph.users(), steady_values(graph)
    fused: dict[Node, list[Node]] = {}
    taken: set[Node] = set()
    replacements = {}
    for node in graph.nodes:
        if (kernel := _kernel_for(node, steady)) is None:
            continue
        last, residual = node, None
        user = only_user(node.outputs[0], users)
        if user and user.op in ("broadcast_add", "elemwise_add") and user not in taken and _same_shapes(user):
            last, residual = user, user.inputs[user.inputs[0] is node.outputs[0]]
            taken.add(user)
            user = only_user(last.outputs[0], users)
        epilogue = _epilogue(user)
        if user and epilogue and kernel.takes(epilogue, residual is not None):
            last = user
        else:
            epilogue = _NO_EPILOGUE
        data, weight, bias = layer_inputs(node)
        layer = kernel(OPERATORS[node.op].complete(node.attrs), data.shape, epilogue)
        packing = node.sibling("pack", [weight], weight, layer=layer)
        inputs = [data, packing.outputs[0], bias, residual]
        whole = node.sibling("fused_convolution", inputs, last.outputs[0], layer=layer)
        fused[last], replacements[last.outputs[0]] = [packing, whole], whole.outputs[0]
    graph.nodes = [new for node in graph.nodes for new in fused.get(node, [node])]
    graph.replace(replacements)


def _same_shapes(add: Node) -> bool:
    return add.op == "broadcast_add" and bool(add.inputs[0].shape == add.inputs[1].shape)
