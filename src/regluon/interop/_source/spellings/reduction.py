"""Reductions, softmax, sorting and products."""

import math
from collections.abc import Sequence

import torch

from ...._ops.ordering import SHORT_LINE
from ...._ops.reduction import reduced_axes
from ..table import Unwritable, Use, maker, spells
from .axes import dims, flattened
from .elementwise import floats_only

_METHODS = {
    **dict.fromkeys(("sum", "_np_sum"), "sum"),
    **dict.fromkeys(("mean", "_npi_mean"), "mean"),
    **dict.fromkeys(("max", "_np_max"), "amax"),
    **dict.fromkeys(("min", "_np_min"), "amin"),
    **dict.fromkeys(("prod", "_np_prod"), "prod"),
    "nansum": "nansum",
    "logsumexp": "logsumexp",
}


def _over(use: Use, start: str, axes: Sequence[int], keep: bool, more: str = "") -> str:
    """`start` is the text up to the argument for the axes."""
    text = f"{start}{dims(axes)}{', keepdim=True' if keep else ''}{more})"
    return use.with_an_axis(text, use.rank() if keep else use.rank() - len(axes))


def _axes(use: Use) -> Sequence[int]:
    given = use.attrs.axis
    if use.node.op.startswith("_np") and given == ():
        return ()
    axes = reduced_axes(given, use.rank(), getattr(use.attrs, "exclude", False))
    return given if given and len(given) == 1 and axes == (use.axis(given[0]),) else axes


@spells(*_METHODS)
def reduction(use: Use, x: str) -> str:
    method, axes, dtype = _METHODS[use.node.op], _axes(use), use.node.outputs[0].dtype
    if getattr(use.attrs, "initial", None) is not None or (method == "prod" and len(axes) > 1):
        raise Unwritable("with an initial value, or as a product over several axes")
    if method in ("mean", "nansum", "logsumexp") and not dtype.is_floating_point:
        raise Unwritable("of integers")
    if not axes:  # as in a loss that has one value for each sample already
        if method == "nansum" or dtype is not use.node.inputs[0].dtype:
            raise Unwritable("over no axis")
        return x
    is_widened = method in ("sum", "prod") and not dtype.is_floating_point and dtype is not torch.int64
    more = f", dtype={use.dtype(dtype)}" if is_widened or dtype is not use.node.inputs[0].dtype else ""
    return _over(use, f"{x}.{method}(", axes, use.attrs.keepdims, more)


@spells("norm")
def norm(use: Use, x: str) -> str:
    floats_only(use)
    if use.node.outputs[0].dtype is not use.node.inputs[0].dtype:
        raise Unwritable("with an out_dtype")
    return _over(use, f"torch.linalg.vector_norm({x}, {use.attrs.ord}, ", _axes(use), use.attrs.keepdims)


@spells("_npi_var", "_npi_std")
def variance(use: Use, x: str) -> str:
    floats_only(use)
    return _over(use, f"{x}.{use.node.op[5:]}(", _axes(use), use.attrs.keepdims, f", correction={use.attrs.ddof}")


@spells("moments")
def moments(use: Use, x: str) -> Sequence[str]:
    floats_only(use)
    axes, keep = reduced_axes(use.attrs.axes, use.rank()), use.attrs.keepdims
    return _over(use, f"{x}.mean(", axes, keep), _over(use, f"{x}.var(", axes, keep, ", correction=0")


@spells("_np_cumsum")
def cumulative_sum(use: Use, x: str) -> str:
    floats_only(use)
    return f"{x}.flatten().cumsum(0)" if use.attrs.axis is None else f"{x}.cumsum({use.attrs.axis})"


@spells("argmax", "argmin", "_npi_argmax", "_npi_argmin")
def position(use: Use, x: str) -> str:
    start, axis, keep = f"{x}.{use.node.op.removeprefix('_npi_')}(", use.attrs.axis, use.attrs.keepdims
    if axis is None:
        text = use.with_an_axis(start + ("keepdim=True)" if keep else ")"), use.rank() if keep else 0)
    else:
        text = _over(use, start, [axis], keep)
    return use.as_result(text, torch.int64, "ids")


def _lines(use: Use, x: str) -> tuple[str, int]:
    return (f"{x}.flatten()", 0) if use.attrs.axis is None else (x, use.attrs.axis)


@spells("sort", "argsort")
def sort(use: Use, x: str) -> str:
    x, axis = _lines(use, x)
    text = f"{x}.{use.node.op}(dim={axis}{'' if use.attrs.is_ascend else ', descending=True'}, stable=True)"
    return f"{text}.values" if use.node.op == "sort" else use.as_result(text, torch.int64, "order")


@spells("topk")
def topk(use: Use, x: str) -> Sequence[str]:
    attrs = use.attrs
    if attrs.ret_typ == "mask":
        raise Unwritable("with ret_typ='mask'")
    x, axis = _lines(use, x)
    count = f"{x}.shape[{axis}]" if isinstance(attrs.k, int) and attrs.k < 1 else use.number(attrs.k, "k")
    text = f"{x}.topk({count}, {axis}{', largest=False' if attrs.is_ascend else ''})"
    size = math.prod(use.shape()) if attrs.axis is None else use.shape()[axis]
    if attrs.ret_typ != "value" and (size <= SHORT_LINE or (isinstance(attrs.k, int) and not 1 < attrs.k < size)):
        text = f"stable_topk({x}, {count}, {axis}{', largest=False' if attrs.is_ascend else ''})"
    if attrs.ret_typ == "value":
        return [f"{text}.values"]
    if attrs.ret_typ == "indices":
        return [use.as_result(f"{text}[1]", torch.int64, "ids")]
    values, ids = use.unpack(text, ["values", "ids"])
    return values, use.as_result(ids, torch.int64, "ids")


@spells("softmax", "log_softmax", "softmin")
def softmax(use: Use, x: str, lengths: str | None = None) -> str:
    attrs, plain = use.attrs, x
    if attrs.dtype not in (None, use.node.inputs[0].dtype):
        x = use.cast(x, attrs.dtype)
    if attrs.temperature not in (None, 1):
        x = f"{x} / {use.number(attrs.temperature, 'temperature')}"
    if lengths is not None:
        if use.rank() == 1:
            raise Unwritable("of a vector with a length")
        return f"masked_softmax({x}, {lengths}, {attrs.axis})"
    if x == plain and use.node.op != "softmin":
        use.module = maker("nn.Softmax" if use.node.op == "softmax" else "nn.LogSoftmax", dim=attrs.axis)
    return f"F.{use.node.op}({x}, {attrs.axis})"


@spells("SoftmaxActivation")
def softmax_activation(use: Use, x: str) -> str:
    return f"F.softmax({x}, {-1 if use.attrs.mode == 'instance' else 1})"


@spells("SoftmaxOutput")
def softmax_output(use: Use, x: str, label: str) -> str:
    if use.attrs.multi_output or use.attrs.preserve_shape or use.rank() == 2:
        return f"F.softmax({x}, {1 if use.attrs.multi_output else -1})"
    return f"F.softmax({use.emit(flattened(use, x))}, -1).reshape_as({x})"


@spells("LinearRegressionOutput", "MAERegressionOutput", "SVMOutput", "LogisticRegressionOutput")
def regression_output(use: Use, x: str, label: str) -> str:
    return f"torch.sigmoid({x})" if use.node.op == "LogisticRegressionOutput" else x


@spells("dot")
def dot(use: Use, left: str, right: str) -> str:
    attrs, ranks = use.attrs, (use.rank(), use.rank(1))
    if max(ranks) > 2:
        axes = [0 if attrs.transpose_a else -1], [-1 if attrs.transpose_b else 0]
        return f"torch.tensordot({left}, {right}, {axes})"
    left += ".T" if attrs.transpose_a and ranks[0] == 2 else ""
    right += ".T" if attrs.transpose_b and ranks[1] == 2 else ""
    return use.with_an_axis(f"({left} @ {right})", sum(ranks) - 2)


@spells("batch_dot", "_linalg_gemm2")
def batch_dot(use: Use, left: str, right: str) -> str:
    if use.axis(getattr(use.attrs, "axis", -2)) != use.rank() - 2:
        raise Unwritable("with another axis")
    text = f"{left}{'.mT' if use.attrs.transpose_a else ''} @ {right}{'.mT' if use.attrs.transpose_b else ''}"
    alpha = getattr(use.attrs, "alpha", 1)
    return text if alpha == 1 else f"{use.number(alpha, 'scale')} * ({text})"


@spells("_npi_matmul", "_np_dot")
def matmul(use: Use, left: str, right: str) -> str:
    if not use.rank() or not use.rank(1):
        return f"{left} * {right}"
    if use.node.op == "_np_dot" and use.rank(1) > 2:
        return f"torch.tensordot({left}, {right}, ([-1], [-2]))"
    return f"{left} @ {right}"


@spells("_npi_einsum")
def einsum(use: Use, *operands: str) -> str:
    return f"torch.einsum({use.number(use.attrs.subscripts, 'equation')}, {', '.join(operands)})"


_QKV = "_contrib_interleaved_matmul_"


@spells(f"{_QKV}selfatt_qk", f"{_QKV}encdec_qk")
def attention_scores(use: Use, first: str, second: str | None = None) -> str:
    heads = use.number(use.attrs.heads, "heads")
    if second is None:
        query, key, _ = use.unpack(f"split_heads({first}, {heads}, 3)", ["query", "key", ""])
    else:
        query = use.emit(f"split_heads({first}, {heads}, 1)[0]", "query")
        key = use.emit(f"split_heads({second}, {heads}, 2)[0]", "key")
    return use.emit(f"{query} @ {key}.mT / math.sqrt({query}.shape[-1])", "scores")


@spells(f"{_QKV}selfatt_valatt", f"{_QKV}encdec_valatt")
def attention_values(use: Use, projections: str, attention: str) -> str:
    heads = use.number(use.attrs.heads, "heads")
    value = use.emit(f"split_heads({projections}, {heads}, {3 if 'self' in use.node.op else 2})[-1]", "value")
    return f"merge_heads({attention} @ {value}, {heads})"
