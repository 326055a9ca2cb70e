"""Rewrites a float graph into MXNet's 8-bit operators, and writes calibrated ranges into such a graph."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..._core.errors import MXNetError
from ..._graph import VARIABLE, Node, Value, upstream
from ..._ops.fused import ATTENTION, CONV, DENSE, FUSED, WEIGHTS, Fusion, with_ranges
from ..._ops.quantized_layers import FLOAT_OPERATORS
from ..._ops.registry import OPERATORS
from ...symbol import Symbol
from ...symbol._infer import propagate

Range = tuple[float, float]
# MXNet's kernel for products of two arrays refuses uint8, which most layers give.
_QUANTIZED = {plain: name for name, plain in FLOAT_OPERATORS.items() if plain != "elemwise_mul"}
_COSTLY = ("Convolution", "FullyConnected", "RNN", *FUSED, *ATTENTION)
_GIVE_INT32 = ("Convolution", "FullyConnected", "elemwise_add", *FUSED, *ATTENTION)
_REQUIRED_TYPES = {"weight": "int8", "bias": "int8", "queries_keys_values": "int8", "attention": "uint8"}
_PREFIX = "quantized_"


class Settings(NamedTuple):
    excluded_names: Collection[str]
    excluded_operators: Collection[str]
    dtype: str
    smart: bool
    channel_wise: bool
    calibrates: bool


def mark_residual_sums(sym: Symbol, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """An export spells every `+` as a broadcast, and only a sum of equal shapes can be fused. Changes `sym`."""
    with contextlib.suppress(MXNetError):  # a model that takes only batches of one keeps its broadcasts
        # An axis of size 1 might be broadcast for other inputs.
        known = propagate(
            sym._values, {name: (max(shape[0], 2), *shape[1:]) for name, shape in shapes.items() if shape}
        )
        for node in upstream(sym._values):
            if node.op == "broadcast_add":
                left, right = (known.get(value, (None,)) for value in node.inputs)
                if left == right and {None, 1}.isdisjoint(left):
                    node.op = "elemwise_add"


def _can_quantize(node: Node, settings: Settings) -> bool:
    if node.op not in (*_QUANTIZED, *FUSED, *ATTENTION):
        return False
    parts = [node, *(node.attrs["fusion"].steps if node.op in FUSED else ())]
    if any(part.name in settings.excluded_names or part.op in settings.excluded_operators for part in parts):
        return False
    attrs = OPERATORS[node.op].complete(node.attrs)
    match node.op:
        case "Convolution":
            return len(attrs.kernel) > 1 and attrs.layout in (None, "NCHW", "NCDHW")
        case "Pooling":
            is_planar = len(attrs.kernel) != 1 and attrs.layout in (None, "NCHW", "NCDHW")
            return is_planar and attrs.pool_type in ("max", "avg")
        case "Activation":
            return bool(attrs.act_type == "relu")
        case "BatchNorm":
            return settings.calibrates and attrs.axis == 1 and not attrs.output_mean_var  # MXNet needs its range
        case "RNN":
            return attrs.mode == "lstm" and not attrs.use_sequence_length and attrs.projection_size is None
    return not getattr(getattr(attrs, "fusion", attrs), "quantized", False)


def _readers(nodes: Sequence[Node], heads: Sequence[Value]) -> dict[Node, list[Node | None]]:
    """None stands for the graph's caller."""
    readers: dict[Node, list[Node | None]] = collections.defaultdict(list)
    for reader, values in (*((node, node.operands()) for node in nodes), (None, heads)):
        for value in values:
            readers[value.node].append(reader)
    return readers


def _chosen(nodes: Sequence[Node], heads: Sequence[Value], settings: Settings) -> set[Node]:
    chosen = {node for node in nodes if _can_quantize(node, settings)}
    if not settings.smart:
        return chosen
    # A cheap layer is worth it only between two 8-bit ones, where it saves both conversions.
    cheap, readers = [node for node in nodes if node in chosen and node.op not in _COSTLY], _readers(nodes, heads)
    for node in cheap:
        if not any(value.node in chosen for value in node.operands()):
            chosen.remove(node)
    for node in reversed(cheap):
        if chosen.isdisjoint(readers[node]):
            chosen.discard(node)
    return chosen


def _added(op: str, inputs: Sequence[Value | None], attrs: dict[str, Any], name: str) -> list[Value]:
    node = Node(op, list(inputs), attrs, name)
    return [node.add_output() for _ in range(OPERATORS[op].output_count(attrs))]


def _with_settings(node: Node, **settings: Any) -> dict[str, Any]:
    if node.op not in FUSED:
        return node.attrs | settings
    fusion: Fusion = node.attrs["fusion"]
    texts = {name: "true" if value is True else str(value) for name, value in settings.items()}
    return {"fusion": Fusion(node.op, fusion.head, fusion.texts | texts)}


class Quantization:
    """`heads` are the new graph's. `stored` names the weights that it expects as integers, each with a range."""

    def __init__(self, heads: Sequence[Value], weights: Collection[str], settings: Settings) -> None:
        self.stored: list[str] = []
        self._weights, self._settings = weights, settings
        self._floats: dict[Any, Any] = {None: None}
        self._integers: dict[Value, list[Value]] = {}  # each with the two ends of its range
        nodes = upstream(heads)
        chosen = _chosen(nodes, heads, settings)
        for node in nodes:
            if node in chosen:
                self._quantize(node)
            else:
                inputs = [self._floats[value] for value in node.inputs]
                twin = node if inputs == node.inputs else Node(node.op, inputs, node.attrs, node.name, node.notes)
                self._floats.update((value, value if twin is node else twin.add_output()) for value in node.outputs)
        self.heads = [self._floats[value] for value in heads]

    def _quantize(self, node: Node) -> None:
        name = f"{_PREFIX}{node.name}"
        if node.op == "RNN":
            data, *others = (self._floats[value] for value in node.operands())
            data, *scaling = _added("_contrib_quantize_asym", [data], {}, f"{node.name}_data_quantize")
            outputs = _added(_QUANTIZED["RNN"], [data, *others, *scaling], node.attrs, name)
            self._floats.update(zip(node.outputs, outputs, strict=True))
            return
        op, attrs = _QUANTIZED.get(node.op, node.op), dict(node.attrs)
        if node.op == DENSE and self._settings.channel_wise:
            attrs = _with_settings(node, quantized=True, channel_wise_quantize=True)
        elif op == node.op:
            attrs = _with_settings(node, quantized=True)
        elif node.op == "Concat":
            attrs["num_args"] = len(node.inputs)
        roles = OPERATORS[op].input_names(attrs, len(node.inputs))
        inputs: list[Value] = []
        ranges: list[Value] = []
        for (role, _, ends), value in zip(with_ranges(roles, roles), node.inputs, strict=True):
            own = self._as_integers(value, role) if ends and value is not None else [self._floats[value]]
            inputs.append(own[0])
            ranges += own[1:]
        absent = [None] * (len(roles) - len(inputs) - len(ranges))
        outputs = _added(op, [*inputs, *ranges, *absent], attrs, name)
        if node.op in _GIVE_INT32:
            outputs = _added(
                "_contrib_requantize", outputs, {"out_type": self._settings.dtype}, f"requantize_{node.name}"
            )
        self._integers[node.outputs[0]] = outputs
        (self._floats[node.outputs[0]],) = _added("_contrib_dequantize", outputs, {}, f"{node.name}_dequantize")

    def _as_integers(self, value: Value, role: str) -> list[Value]:
        if value not in self._integers:
            source = value.node
            name = f"{_output_name(value)}_quantize"
            if role in WEIGHTS and source.op == VARIABLE and source.name in self._weights:
                self.stored.append(str(source.name))
                self._integers[value] = [Node(VARIABLE, name=name + end).add_output() for end in ("", "_min", "_max")]
            else:
                attrs = {"out_type": _REQUIRED_TYPES.get(role, self._settings.dtype)}
                self._integers[value] = _added("_contrib_quantize_v2", [self._floats[value]], attrs, name)
        return self._integers[value]


def _output_name(value: Value) -> str:
    return Symbol([value]).list_outputs()[0]


def _watched(node: Node) -> str | None:
    """The output of the float graph whose range this node needs."""
    if node.op in ("_contrib_quantize_v2", "_contrib_quantize_asym"):
        source = node.inputs[0]
        if source.node.op == "_contrib_dequantize":
            return f"{str(source.node.name).removesuffix('_dequantize')}_output"
        is_renamed = source.node.op == _QUANTIZED["RNN"]
        return _output_name(source).removeprefix(_PREFIX if is_renamed else "")
    if node.op in ("_contrib_requantize", _QUANTIZED["BatchNorm"]):
        layer = node.inputs[0].node if node.op == "_contrib_requantize" else node
        return f"{str(layer.name).removeprefix(_PREFIX)}_output"
    return None


def watched_outputs(heads: Sequence[Value]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_watched, upstream(heads)))))


def calibrated(heads: Sequence[Value], ranges: Mapping[str, Range]) -> list[Value]:
    """A fused layer takes in the requantize that follows it and, except for a convolution, the dequantize too."""
    nodes = upstream(heads)
    readers = _readers(nodes, heads)
    twins: dict[Any, Any] = {None: None}
    for node in nodes:
        if node.outputs[0] in twins:
            continue
        inputs, found = [twins[value] for value in node.inputs], ranges.get(_watched(node) or "")
        if found is None:
            twin = node if inputs == node.inputs else Node(node.op, inputs, node.attrs, node.name, node.notes)
            twins.update((value, value if twin is node else twin.add_output()) for value in node.outputs)
            continue
        settings: dict[str, Any] = {"min_calib_range": float(found[0]), "max_calib_range": float(found[1])}
        layer, last = node, node
        if node.op == "_contrib_requantize" and inputs[0].node.op in (*FUSED, *ATTENTION):
            layer, inputs = inputs[0].node, inputs[0].node.inputs
            reader, *others = set(readers[node])
            if layer.op != CONV and reader is not None and reader.op == "_contrib_dequantize" and not others:
                settings, last = {"enable_float_output": True}, reader
        outputs = _added(layer.op, inputs, _with_settings(layer, **settings), str(layer.name))
        twins.update(zip(last.outputs, outputs, strict=True))
        if last is not node:
            twins.update(dict.fromkeys(node.outputs))
    return [twins[value] for value in heads]
