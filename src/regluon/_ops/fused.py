"""The operators into which MXNet fused layers for oneDNN, and the float form of each fused or 8-bit operator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

import torch

from .._core.errors import ArgumentError, FormatError, MXNetError
from .._graph import VARIABLE, Node, Value, upstream
from .attributes import parse_bool, parse_float
from .quantization import WIDE_STEPS, as_floats, as_integers, dequantize_weight, range_of
from .quantized_layers import FLOAT_OPERATORS, RANGED_OUTPUTS, is_range
from .registry import OPERATORS, AnyTensor, Attrs, Env, operator

CONV, DENSE = FUSED = "_sg_mkldnn_conv", "_sg_mkldnn_fully_connected"
SCORES, VALUES = "_sg_mkldnn_selfatt_qk", "_sg_mkldnn_selfatt_valatt"
ATTENTION = {
    SCORES: "_contrib_interleaved_matmul_selfatt_qk",
    VALUES: "_contrib_interleaved_matmul_selfatt_valatt",
}
QUANTIZERS = ("_contrib_quantize", "_contrib_quantize_v2", "_contrib_quantize_asym")
CONVERSIONS = (*QUANTIZERS, "_contrib_requantize", "_contrib_dequantize")
HAVE_FLOAT_FORMS = frozenset((*FUSED, *ATTENTION, *CONVERSIONS, *FLOAT_OPERATORS))
WEIGHTS = ("weight", "bias")
_FIRST_LAYERS = {CONV: "Convolution", DENSE: "FullyConnected"}
_LATER_LAYERS = ("BatchNorm", "Activation", "LeakyReLU", "clip", "elemwise_add")
_Operand = TypeVar("_Operand")


class Fusion:
    """A fused node's one attribute: the chain of plain operators that it stands for, and the settings in its file."""

    def __init__(self, kind: str, head: Value, texts: Mapping[str, str]) -> None:
        self.head, self.texts = head, dict(texts)
        nodes = upstream([head])
        self.variables = [node.outputs[0] for node in nodes if node.op == VARIABLE]
        self.steps = [node for node in nodes if node.op != VARIABLE]
        if not self.steps or self.steps[0].op != _FIRST_LAYERS[kind]:
            raise FormatError(f"its subgraph must begin with {_FIRST_LAYERS[kind]}.")
        for step in self.steps[1:]:
            if len(step.outputs) > 1 or not (step.op in _LATER_LAYERS or OPERATORS[step.op].elementwise):
                raise FormatError(f"its subgraph cannot hold {step.op}.")
        self.quantized, self.float_output = self._flag("quantized"), self._flag("enable_float_output")
        self.low, self.high = (self._setting(f"{end}_calib_range", parse_float) for end in ("min", "max"))
        roles: dict[Value, str] = {}
        for step in self.steps:
            for role, value in zip(OPERATORS[step.op].inputs, step.inputs, strict=False):
                roles.setdefault(value, "sum" if role in ("lhs", "rhs") else role)
        self.names = [roles.get(value, "sum") for value in self.variables]
        if self.quantized:
            # A convolution, and a dense layer with a range for each channel, keep float weights.
            stored = WEIGHTS if kind == DENSE and not self._flag("channel_wise_quantize") else ()
            ranged = [name for name in self.names if name in ("data", "sum", *stored)]
            self.names += [f"{end}_{name}" for name in ranged for end in ("min", "max")]

    def _setting(self, name: str, parse: Callable[[str], Any]) -> Any:
        try:
            return None if self.texts.get(name, "None") == "None" else parse(self.texts[name])
        except MXNetError as error:
            raise FormatError(f"{name} {error}") from None

    def _flag(self, name: str) -> bool:
        return bool(self._setting(name, parse_bool))

    @property
    def dtype(self) -> torch.dtype | None:
        """That of its result, if it gives integers."""
        last = self.steps[-1]
        never_negative = last.attrs.get("act_type") in ("relu", "sigmoid", "softrelu") or last.attrs.get("a_min") == 0
        dtype = torch.uint8 if never_negative else torch.int8
        return _result_type(self.quantized and not self.float_output, self.low, self.high, dtype)


def _result_type(is_quantized: bool, low: float | None, high: float | None, dtype: torch.dtype) -> torch.dtype | None:
    if not is_quantized:
        return None
    return torch.int32 if low is None or high is None else dtype


def result_type(attrs: Attrs) -> torch.dtype | None:
    """The integers that a fused operator gives, or None for floats."""
    if hasattr(attrs, "fusion"):
        return _as_fusion(attrs.fusion).dtype
    is_quantized = attrs.quantized and not attrs.enable_float_output
    return _result_type(is_quantized, attrs.min_calib_range, attrs.max_calib_range, torch.int8)


def _as_fusion(value: Any) -> Fusion:
    if not isinstance(value, Fusion):
        raise ArgumentError("comes from a file, or from get_backend_symbol('MKLDNN_QUANTIZE').")
    return value


def fused_attributes(kind: str, texts: Mapping[str, str], bodies: Sequence[list[Value]], count: int) -> dict[str, Any]:
    """Those of a node in a file, which has `count` inputs."""
    if len(bodies) != 1 or len(bodies[0]) != 1:
        raise FormatError("it must have one subgraph, with one output.")
    fusion = Fusion(kind, bodies[0][0], texts)
    if len(fusion.names) != count:
        raise FormatError(f"it has {count} inputs, and needs {len(fusion.names)}: {', '.join(fusion.names)}.")
    return {"fusion": fusion}


def subgraph_of(node: Node) -> Value | None:
    """The plain operators that a file lists inside a fused node. MXNet needs them for attention too."""
    if node.op in FUSED:
        return _as_fusion(node.attrs["fusion"]).head
    if node.op not in ATTENTION:
        return None
    plain = OPERATORS[ATTENTION[node.op]]
    inputs = [Node(VARIABLE, name=name).add_output() for name in plain.inputs]
    return Node(plain.name, inputs, {"heads": node.attrs["heads"]}, node.name).add_output()


def with_ranges(names: Sequence[str], inputs: Sequence[_Operand]) -> list[tuple[str, _Operand, list[_Operand]]]:
    """The inputs that a float operator would take too, each with its name and the two that scale it, if any."""
    ends = {name: x for name, x in zip(names, inputs, strict=True) if is_range(name) and x is not None}
    found = []
    for name, x in zip(names, inputs, strict=True):
        if not is_range(name):
            own = [end for key, end in ends.items() if name in (key[4:], key.rpartition("_")[0]) or "range" in key]
            found.append((name, x, own))
    return found


def float_form(
    name: str, attrs: Mapping[str, Any], operands: list[Any], call: Callable[[Node, list[Any]], list[Any]]
) -> list[Any]:
    """What an operator computes from floats, without ranges. `call` applies a plain node's operator to operands."""
    if name in CONVERSIONS:
        return operands[:1]
    if name in FUSED:
        fusion: Fusion = attrs["fusion"]
        known: dict[Any, Any] = dict(zip((None, *fusion.variables), (None, *operands), strict=True))
        for step in fusion.steps:
            known[step.outputs[0]] = call(_predicting(step.op, step.attrs), [known[value] for value in step.inputs])[0]
        return [known[fusion.head]]
    plain = OPERATORS[ATTENTION.get(name) or FLOAT_OPERATORS[name]]
    absent = [None] * (len(plain.inputs) - len(operands))
    shared = {key: value for key, value in attrs.items() if key in plain.attrs}
    return call(_predicting(plain.name, shared), [*operands, *absent])


def _predicting(op: str, attrs: dict[str, Any]) -> Node:
    """These operators never learn from a batch."""
    if op == "BatchNorm":
        attrs = {**attrs, "use_global_stats": True, "output_mean_var": False}
    return Node(op, attrs=attrs)


def _on_tensors(node: Node, inputs: list[Any]) -> list[Any]:
    op = OPERATORS[node.op]
    env = {"env": Env(False, False, inputs[0].device)} if op.takes_env else {}
    return [op.fn(*inputs, **node.attrs, **env)]


def _compute(name: str, inputs: Sequence[Any], attrs: dict[str, Any], low: float | None, high: float | None) -> Any:
    op, operands = OPERATORS[name], []
    for role, x, ends in with_ranges(op.input_names(attrs, len(inputs)), inputs):
        if ends and role in WEIGHTS:
            x = dequantize_weight(x, *ends)
        elif ends:
            x = as_floats(x, ends[0], ends[1], WIDE_STEPS)
        operands.append(x)
    (result,) = float_form(name, attrs, operands, _on_tensors)
    dtype = result_type(op.complete(attrs))
    if dtype is None:
        return result
    return as_integers(result, *range_of(result, low, high), dtype, WIDE_STEPS[dtype])


def _count(attrs: Attrs) -> int:
    return 3 if result_type(attrs) else 1


def _shapes(attrs: Attrs, shape: tuple[int, ...]) -> dict[str, Sequence[int]]:
    first = attrs.fusion.steps[0]
    op = OPERATORS[first.op]
    weights = op.shapes(op.complete(first.attrs), shape) if op.shapes else {}
    statistics = dict.fromkeys(("gamma", "beta", "moving_mean", "moving_var"), weights["bias"])
    return {**weights, **statistics, **dict.fromkeys(filter(is_range, attrs.fusion.names), (1,))}


def _fused(kind: str, output_names: Sequence[str]) -> None:
    def fused(*data: AnyTensor, fusion: Annotated[Fusion, _as_fusion]) -> Any:
        """A layer with what follows it, in floats or in 8 bits. Only a graph can hold one."""
        return _compute(kind, data, {"fusion": fusion}, fusion.low, fusion.high)

    operator(
        kind,
        outputs=_count,
        output_names=output_names,
        members=lambda attrs: (attrs.fusion.names, ()),
        aux=("moving_mean", "moving_var"),
        shapes=_shapes,
    )(fused)


def _attention(kind: str, *operands: str) -> None:
    ranges = [f"{end}_{name}" for name in operands for end in ("min", "max")]

    def attention(
        *data: AnyTensor,
        heads: int,
        quantized: bool = False,
        enable_float_output: bool = False,
        min_calib_range: float | None = None,
        max_calib_range: float | None = None,
    ) -> Any:
        """A product of interleaved self-attention, in floats or in 8 bits."""
        attrs: dict[str, Any] = {"heads": heads, "quantized": quantized, "enable_float_output": enable_float_output}
        attrs |= {"min_calib_range": min_calib_range, "max_calib_range": max_calib_range}
        return _compute(kind, data, attrs, min_calib_range, max_calib_range)

    operator(
        kind,
        outputs=_count,
        output_names=RANGED_OUTPUTS,
        members=lambda attrs: ([*operands, *ranges] if attrs.quantized else operands, ()),
        shapes=lambda attrs, shape: dict.fromkeys(ranges, (1,)),
    )(attention)


_fused(CONV, ("output", "output_min", "output_max"))
_fused(DENSE, RANGED_OUTPUTS)
_attention(SCORES, "queries_keys_values")
_attention(VALUES, "queries_keys_values", "attention")
