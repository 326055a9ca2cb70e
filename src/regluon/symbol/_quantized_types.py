"""The dtypes around fused and 8-bit operators, which mix integers and floats."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from .._graph import VARIABLE, Node, Value, upstream
from .._ops.fused import ATTENTION, FUSED, HAVE_FLOAT_FORMS, QUANTIZERS, WEIGHTS, result_type, with_ranges
from .._ops.quantization import BYTES, chosen_type
from .._ops.quantized_layers import common_type
from .._ops.registry import OPERATORS


def _ranged(node: Node) -> list[tuple[str, Value]]:
    """The inputs that hold integers, by name."""
    names = OPERATORS[node.op].input_names(node.attrs, len(node.inputs))
    found = [(name, value) for name, value, ends in with_ranges(names, node.inputs) if ends]
    return [] if node.op in QUANTIZERS else found


def usual_types(node: Node) -> dict[Value, torch.dtype]:
    """Those of its inputs, where nothing else says."""
    integers = {"_contrib_requantize": torch.int32, "_contrib_quantized_rnn": torch.uint8}.get(node.op, torch.int8)
    return dict.fromkeys(node.operands(), torch.float32) | {value: integers for _, value in _ranged(node)}


def int8_weights(heads: Sequence[Value]) -> set[Node]:
    """The variables that hold weights which were quantized beforehand."""
    ranged = (pair for node in upstream(heads) if node.op in HAVE_FLOAT_FORMS for pair in _ranged(node))
    return {value.node for name, value in ranged if name in WEIGHTS and value.node.op == VARIABLE}


def output_types(node: Node, inputs: Sequence[torch.dtype]) -> list[torch.dtype]:
    return [_first_type(node, inputs), *[torch.float32] * (len(node.outputs) - 1)]


def _first_type(node: Node, inputs: Sequence[torch.dtype]) -> torch.dtype:
    attrs = OPERATORS[node.op].complete(node.attrs)
    low, high = node.attrs.get("min_calib_range"), node.attrs.get("max_calib_range")
    is_calibrated = low is not None and high is not None
    if node.op in FUSED or node.op in ATTENTION:
        return result_type(attrs) or (inputs[0] if inputs[0].is_floating_point else torch.float32)
    match node.op.removeprefix("_contrib_").removeprefix("quantized_"):
        case "quantize_v2" if inputs[0] in BYTES:
            return inputs[0]
        case "quantize" | "quantize_v2" | "requantize":
            return chosen_type(attrs.out_type, low)
        case "quantize_asym":
            return torch.uint8
        case "act" | "pooling" | "flatten":
            return inputs[0]
        case "embedding" | "batch_norm":
            return torch.int8
        case "concat":
            return common_type(inputs[: attrs.num_args])
        case "elemwise_add" if is_calibrated:
            return common_type(inputs[:2])
        case "elemwise_mul" if attrs.enable_float_output:
            return torch.float32
        case "elemwise_mul" if is_calibrated:
            return torch.int8
        case "dequantize" | "rnn":
            return torch.float32
    return torch.int32
