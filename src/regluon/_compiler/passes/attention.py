"""On a CUDA device, attention is one kernel, which never stores the scores."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..._graph import Graph, Node, Value
from ..._ops.attention import by_head
from ..._ops.registry import OPERATORS, AnyTensor, operator
from ..._ops.softmax import softmax
from ..second_order import fused_or_plain
from .settings import Users, is_on_cuda, only_user

_SELF, _CROSS = "_contrib_interleaved_matmul_selfatt_", "_contrib_interleaved_matmul_encdec_"
_SCORES = {"batch_dot": "batch_dot", _SELF + "valatt": _SELF + "qk", _CROSS + "valatt": _CROSS + "qk"}
_SCALINGS = {"_mul_scalar": "factor", "_div_scalar": "divisor"}
_DTYPES = (torch.float16, torch.bfloat16, torch.float32)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, length: Tensor | None, scale: float) -> Tensor:
    def plain(queries: Tensor, keys: Tensor, values: Tensor) -> list[Tensor]:
        return [softmax(queries @ keys.mT * scale, length) @ values]

    def fused(*parts: Tensor) -> list[Tensor]:
        queries, keys, values = (x.flatten(0, -3).unsqueeze(0) for x in parts)  # the fast kernels want four axes
        mask = counts = None
        if length is not None:
            counts = length.detach().long().reshape(*queries.shape[:3], 1)
            mask = torch.arange(keys.shape[2], device=keys.device) < counts.clamp_min(1)
        result = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
        if counts is not None:
            result = result * (counts > 0)
        return [result.reshape(*parts[0].shape[:-1], values.shape[-1])]

    dtype = torch.promote_types(queries.dtype, values.dtype)  # they differ in mixed precision
    inputs = [x.to(dtype) for x in (queries, keys, values)]
    fits = scale > 0 and all(x.numel() for x in inputs)
    return (fused_or_plain(fused, plain, inputs) if fits else plain(*inputs))[0].to(values.dtype)


@operator("attention", internal=True)
def attention(
    queries: AnyTensor,
    keys: AnyTensor,
    values: AnyTensor,
    length: AnyTensor | None = None,
    *,
    form: Any,
    heads: int = 1,
    factor: float = 1.0,
    divisor: float = 1.0,
    temperature: float | None = None,
) -> Tensor:
    """`form` names the operator that made the scores, or is "transposed" for keys that lie along the last axis."""
    scale = factor / divisor / (temperature or 1) if divisor else math.nan
    if form in ("batch_dot", "transposed"):
        return _attend(queries, keys.mT if form == "transposed" else keys, values, length, scale)
    first, parts = (1, 3) if form == _SELF + "qk" else (0, 2)
    queries = by_head("queries", queries, heads, 3 if first else 1)[0]
    keys, values = by_head("keys", keys, heads, parts)[first], by_head("values", values, heads, parts)[first + 1]
    result = _attend(queries, keys, values, length, scale / math.sqrt(queries.shape[2]))
    rows, count, size = result.shape
    return result.transpose(0, 1).reshape(count, rows // heads, heads * size)


def _feeding(value: Value, reader: Node, users: Users) -> Node | None:
    """The node that makes a value for this reader alone. A graph's Dropout draws nothing, and so does nothing."""
    node = value.node
    if only_user(value, users) is not reader or (node.recording, node.reaches) != (reader.recording, reader.reaches):
        return None
    if node.op in ("Dropout", "amp_cast"):
        return _feeding(node.inputs[0], node, users)
    return node


def _is_over_keys(node: Node) -> bool:
    given, rank = OPERATORS[node.op].complete(node.attrs), len(node.outputs[0].shape or ())
    return given.axis in (-1, rank - 1) and given.dtype is None


def _fused(last: Node, users: Users) -> Node | None:
    if last.op not in _SCORES or not is_on_cuda(last) or last.outputs[0].dtype not in _DTYPES:
        return None
    if last.attrs.get("transpose_a") or last.attrs.get("transpose_b"):
        return None
    weights, values = last.inputs if last.op == "batch_dot" else last.inputs[::-1]
    normalized = _feeding(weights, last, users)
    if not normalized or normalized.op != "softmax" or not _is_over_keys(normalized):
        return None
    attrs = {"temperature": normalized.attrs.get("temperature")}
    scores = _feeding(normalized.inputs[0], normalized, users)
    if scores and scores.op in _SCALINGS:
        attrs[_SCALINGS[scores.op]] = scores.attrs.get("scalar", 1.0)
        scores = _feeding(scores.inputs[0], scores, users)
    if not scores or scores.op != _SCORES[last.op] or scores.attrs.get("transpose_a"):
        return None
    if scores.attrs.get("heads") != last.attrs.get("heads"):
        return None
    attrs["form"] = "transposed" if scores.op == "batch_dot" and not scores.attrs.get("transpose_b") else scores.op
    inputs = [scores.inputs[0], scores.inputs[-1], values, [*normalized.inputs, None][1]]
    return last.sibling("attention", inputs, last.outputs[0], heads=last.attrs.get("heads", 1), **attrs)


def fuse_attention(graph: Graph) -> None:
    users = graph.users()
    fused = {node: whole for node in graph.nodes if (whole := _fused(node, users))}
    graph.nodes = [fused.get(node, node) for node in graph.nodes]
    graph.replace({node.outputs[0]: whole.outputs[0] for node, whole in fused.items()})
