"""From the lists, and what a user gives in their place, to a Policy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from ..._core.dtypes import DTypeLike, as_dtype
from ..._core.errors import ArgumentTypeError, UsageError, suggestion
from ..._ops.registry import OPERATORS, Operator
from ...ndarray._mixed import HALVES, Policy
from .lists import symbol_bf16, symbol_fp16

Conditions = Iterable[tuple[str, str, Sequence[object]]]  # an operator, one of its attributes, and values of that


def _half(target_dtype: DTypeLike) -> torch.dtype:
    try:
        if (dtype := as_dtype(target_dtype)) in HALVES:
            return dtype
    except ArgumentTypeError:
        pass
    raise UsageError(f"target_dtype must be 'float16' or 'bfloat16', got {target_dtype!r}.")


def _list(target_dtype: DTypeLike, name: str) -> Any:
    module, prefix = (symbol_fp16, "FP16") if _half(target_dtype) is torch.float16 else (symbol_bf16, "BF16")
    return getattr(module, name.replace("LP16", prefix), None)


def list_lp16_ops(target_dtype: DTypeLike) -> list[str]:
    """The operators that run in 16 bits."""
    return _list(target_dtype, "LP16_FUNCS")


def list_fp32_ops(target_dtype: DTypeLike) -> list[str]:
    """The operators that run in float32."""
    return _list(target_dtype, "FP32_FUNCS")


def list_conditional_fp32_ops(target_dtype: DTypeLike) -> list[tuple[str, str, list[str]]]:
    """Triples of an operator, an attribute, and the values of it for which the operator runs in float32."""
    return _list(target_dtype, "CONDITIONAL_FP32_FUNCS")


def list_lp16_fp32_ops(target_dtype: DTypeLike) -> list[str]:
    """The operators that run in the precision of their input."""
    return _list(target_dtype, "LP16_FP32_FUNCS")


def list_widest_type_cast(target_dtype: DTypeLike) -> list[str]:
    """The operators that run in the precision of their widest input."""
    return _list(target_dtype, "WIDEST_TYPE_CASTS")


def list_loss_output_functions(target_dtype: DTypeLike) -> list[str]:
    """The operators that make a gradient of their own, to which the loss scale is applied."""
    return _list(target_dtype, "LOSS_OUTPUT_FUNCTIONS")


def list_lp16_use_fp32_params(target_dtype: DTypeLike) -> Any:
    """For bfloat16, the inputs that stay in float32 beside 16-bit data, by operator. For float16, None."""
    return _list(target_dtype, "LP16_USE_FP32_PARAMS")


def _operator(name: object) -> Operator:
    if not isinstance(name, str) or name not in OPERATORS:
        raise UsageError(f"AMP: there is no operator {name!r}.{suggestion(name, OPERATORS)}")
    return OPERATORS[name]


def _operators(names: Iterable[str] | None) -> frozenset[Operator]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise UsageError(f"AMP takes a list of operators' names, got {names!r}.")
    return frozenset(map(_operator, names))


def _conditions(triples: Conditions | None) -> dict[Operator, list[Any]]:
    found: dict[Operator, list[Any]] = {}
    for triple in triples if isinstance(triples, (list, tuple)) else [triples]:
        if not (isinstance(triple, (list, tuple)) and len(triple) == 3 and isinstance(triple[2], (list, tuple))):
            raise UsageError(
                f"conditional_fp32_ops is a list of such as ('Activation', 'act_type', ['softrelu']), got {triple!r}."
            )
        op, attribute = _operator(triple[0]), triple[1]
        if attribute not in op.attrs:
            raise UsageError(f"AMP: {op.name} has no attribute {attribute!r}.{suggestion(attribute, op.attrs)}")
        found.setdefault(op, []).append((attribute, [op.parser(attribute)(value) for value in triple[2]]))
    return found


def policy_for(
    target_dtype: DTypeLike,
    narrow_ops: Iterable[str] | None,
    wide_ops: Iterable[str] | None,
    conditional_ops: Conditions | None,
) -> Policy:
    """A list that is given replaces the usual one, and overrules the other usual ones."""
    narrow = _operators(list_lp16_ops(target_dtype) if narrow_ops is None else narrow_ops)
    wide = _operators(list_fp32_ops(target_dtype) if wide_ops is None else wide_ops)
    wide_if = _conditions(list_conditional_fp32_ops(target_dtype) if conditional_ops is None else conditional_ops)
    if narrow_ops is not None and wide_ops is None:
        wide -= narrow
    elif narrow_ops is not None and (both := narrow & wide):
        raise UsageError(f"AMP: {min(op.name for op in both)} cannot run both in 16 bits and in float32.")
    return Policy(_half(target_dtype), narrow, wide, wide_if, _operators(list_loss_output_functions(target_dtype)))
