"""In inference on the CPU, a convolution packs its weight once, and adds a residual and applies an activation while
its result is still in registers. regluon's own kernel does that if it can, and otherwise oneDNN's."""

import math
from typing import Any

import torch
from torch import Tensor

from ..._core import torch_private
from ..._core.errors import ArgumentError
from ..._graph import Graph, Node, Value
from ..._ops.registry import OPERATORS, Attrs, operator
from ..._ops.windows import geometry, window_counts
from ..effects import draws
from ..native import convolution as native
from ..switches import native_kernels
from .cleanup import drop_dead_nodes
from .finite import keep_nan
from .hoist import steady_values
from .settings import is_cpu_float32, is_planar, layer_inputs, only_user, settings_of

_LAST = torch.channels_last
_NO_EPILOGUE: torch_private.Epilogue = ("none", [], "")


def _window(settings: Attrs) -> tuple[Any, ...]:
    return settings.kernel, *geometry(settings.kernel, settings.stride, settings.pad, settings.dilate)


class _OneDNN:
    def __init__(self, settings: Attrs, channels: int, epilogue: torch_private.Epilogue) -> None:
        _, stride, pad, dilate = self._window = _window(settings)
        self._geometry = list(pad), list(stride), list(dilate), settings.num_group
        self._channels, self._filters, self._epilogue = channels, settings.num_filter, epilogue
        self.hides_nan = epilogue[0] in ("relu", "hardtanh")

    @staticmethod
    def takes(epilogue: torch_private.Epilogue, after_sum: bool) -> bool:
        return not after_sum or epilogue[0] == "relu"

    def pack(self, weight: Tensor, input_shape: Any) -> Tensor:
        return torch_private.pack_convolution_weight(weight, self._geometry, input_shape)

    def __call__(
        self, data: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, reuse: bool
    ) -> Tensor:
        batch, channels, *sizes = data.shape
        if channels != self._channels:
            raise ArgumentError(f"data must have {self._channels} channels, got {channels}.")
        shape = batch, self._filters, *window_counts(sizes, *self._window)
        data = data.contiguous(memory_format=_LAST)
        if not batch:
            return data.new_empty(shape) if residual is None else data.new_empty(shape) + residual
        if residual is None:
            return torch_private.fused_convolution(data, weight, bias, self._geometry, self._epilogue)
        relu = self._epilogue is not _NO_EPILOGUE
        if residual.shape == shape:
            residual = residual.contiguous(memory_format=_LAST)
            if not reuse and residual.is_contiguous():  # one pixel or one channel: torch 2.11 adds those only in place
                residual, reuse = residual.clone(), True
            return torch_private.fused_convolution_add(data, weight, bias, residual, self._geometry, relu, reuse)
        total = torch_private.fused_convolution(data, weight, bias, self._geometry, _NO_EPILOGUE) + residual
        return total.relu_() if relu else total


class _Native:
    hides_nan = False

    def __init__(self, settings: Attrs, channels: int, epilogue: torch_private.Epilogue) -> None:
        name, numbers, _ = epilogue
        low, high = numbers if name == "hardtanh" else (0.0 if name == "relu" else -math.inf, math.inf)
        self._activation = low, high, numbers[0] if name == "leaky_relu" else 1.0
        form = native.WINOGRAD if settings.num_group == 1 else native.DEPTHWISE, channels, settings.num_filter
        self._form, self._window = form, _window(settings)

    @staticmethod
    def takes(epilogue: torch_private.Epilogue, after_sum: bool) -> bool:
        return epilogue[0] in ("relu", "hardtanh", "leaky_relu")

    def pack(self, weight: Tensor, input_shape: Any) -> Tensor:
        # Whole or equal weights count things, such as a mask's pixels, and the code may rely on an exact zero.
        first, (kind, channels, filters) = weight[:1].flatten(), self._form
        counts = kind == native.WINOGRAD and (first.equal(first.round()) or bool((first == first[:1]).all()))
        form = native.DIRECT if counts else kind, channels, filters
        self._whole = native.Window(*form, self._window, self._activation)
        self._bare = native.Window(*form, self._window)
        return self._whole.pack(weight)

    def __call__(
        self, data: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, reuse: bool
    ) -> Tensor:
        if residual is None:
            return self._whole(data, weight, bias, None)
        if residual.shape == self._whole.output_shape(data):
            return self._whole(data, weight, bias, residual.contiguous(memory_format=_LAST), reuse)
        low, high, slope = self._activation
        return torch.nn.functional.leaky_relu((self._bare(data, weight, bias, None) + residual).clamp(low, high), slope)


@operator("pack", internal=True)
def pack(weight: Tensor, *, layer: Any, input_shape: Any) -> Tensor:
    packed: Tensor = layer.pack(weight, input_shape)
    return packed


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
    repeatable = not any(map(draws, graph.nodes))  # a call that oneDNN meets a NaN in starts again, in its plain form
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
        epilogue = _epilogue(user) if repeatable or kernel is _Native else None
        if user and epilogue and kernel.takes(epilogue, residual is not None):
            last = user
        else:
            epilogue = _NO_EPILOGUE
        data, weight, bias = layer_inputs(node)
        layer = kernel(OPERATORS[node.op].complete(node.attrs), data.shape[1], epilogue)
        packing = node.sibling("pack", [weight], weight, layer=layer, input_shape=data.shape)
        inputs = [data, packing.outputs[0], bias, residual]
        whole = node.sibling("fused_convolution", inputs, last.outputs[0], layer=layer)
        fused[last], replacements[last.outputs[0]] = [packing, whole], whole.outputs[0]
    graph.nodes = [new for node in graph.nodes for new in fused.get(node, [node])]
    graph.replace(replacements)
    drop_dead_nodes(graph)
    keep_nan(graph)


def _same_shapes(add: Node) -> bool:
    return add.op == "broadcast_add" and bool(add.inputs[0].shape == add.inputs[1].shape)
