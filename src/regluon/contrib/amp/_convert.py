"""Rewrites a trained model for mixed precision, by putting amp_cast nodes into a copy of its graph."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from ... import symbol
from ..._core.context import Context, ContextLike
from ..._core.dtypes import FLAG, FROM_FLAG, NUMPY_TYPE, DTypeLike, name_of
from ..._core.errors import ArgumentTypeError, UsageError, suggestion
from ..._export import files
from ..._graph import VARIABLE, Node, Value, upstream
from ..._ops.dtype_rules import output_dtypes
from ..._ops.registry import OPERATORS, SHARED
from ...gluon import HybridBlock, SymbolBlock
from ...ndarray import NDArray, _structure
from ...ndarray._mixed import HALVES, Policy, conversions
from ...symbol import Symbol, _subgraph
from ._policies import Conditions, policy_for

if TYPE_CHECKING:
    from ...module import BucketingModule

Arrays = dict[str, NDArray]


class _Rewrite:
    """Follows dtypes through the graph, and converts just what `init` would at run time."""

    def __init__(self, policy: Policy, excluded: set[str], given: Mapping[str, torch.dtype]) -> None:
        self._policy, self._excluded, self._given = policy, excluded, given
        self._new: dict[Value, Value] = {}
        self._casts: dict[tuple[Value, torch.dtype], Value] = {}
        self._dtypes: dict[Value, torch.dtype] = {}  # of the new values

    def outputs(self, heads: list[Value]) -> list[Value]:
        for node in upstream(heads):
            self._copy(node)
        ends = [self._new[head] for head in heads]
        return [self._cast(end, torch.float32) if self._dtypes[end] in HALVES else end for end in ends]

    def _cast(self, value: Value, dtype: torch.dtype) -> Value:
        if (value, dtype) not in self._casts:
            name = f"{Symbol([value]).list_outputs()[0]}_amp_cast_{name_of(dtype)}"
            cast = self._casts[value, dtype] = Node("amp_cast", [value], {"dtype": dtype}, name).add_output()
            self._dtypes[cast] = dtype
        return self._casts[value, dtype]

    def _copy(self, node: Node) -> None:
        inputs = [value and self._new[value] for value in node.inputs]
        if node.op == VARIABLE:
            noted = FROM_FLAG.get(int(node.notes.get("__dtype__", 0)), torch.float32)
            results: list[Any] = [self._given.get(str(node.name), noted)]
        else:
            results = self._convert(node, inputs)
        twin = Node(node.op, inputs, dict(node.attrs), node.name, dict(node.notes))
        for old, dtype in zip(node.outputs, results, strict=False):
            self._new[old] = twin.add_output()
            self._dtypes[self._new[old]] = dtype

    def _convert(self, node: Node, inputs: list[Any]) -> list[Any]:
        """Changes `inputs`, and returns the outputs' dtypes."""
        op, policy = OPERATORS[node.op], self._policy
        if node.name in self._excluded or node.op in _subgraph.KINDS:  # a loop's body stays as it is
            policy = replace(policy, wide=frozenset([op]))
        for at, dtype in conversions(policy, op, node.attrs, [x and self._dtypes[x] for x in inputs]).items():
            inputs[at] = self._cast(inputs[at], dtype)
        dtypes = [x and self._dtypes[x] for x in inputs]
        bound = [dtype for at, dtype in enumerate(dtypes) if dtype and op.input_name(at) not in op.free_dtype]
        floats = [dtype for dtype in dtypes if dtype and dtype.is_floating_point]
        shared = bound[0] if bound else max(floats, key=lambda dtype: dtype.itemsize, default=torch.float32)
        special = [] if op.opaque else output_dtypes(op, op.complete(node.attrs), dtypes)
        return [shared if dtype in (None, SHARED) else dtype for dtype in [*special, *[None] * len(node.outputs)]]


def _rewritten(sym: object, policy: Policy, excluded: Iterable[str] | None, arrays: Mapping[str, NDArray]) -> Symbol:
    if not isinstance(sym, Symbol):
        raise ArgumentTypeError(f"AMP converts a Symbol, got {type(sym).__name__}. A block has convert_hybrid_block.")
    given = {name: array._data.dtype for name, array in arrays.items()}
    return type(sym)(_Rewrite(policy, set(excluded or ()), given).outputs(sym._values))


def _check_names(argument: str, names: Iterable[str] | None, symbols: Iterable[Any]) -> None:
    if names is None:
        return
    if not isinstance(names, (list, tuple, set)):
        raise UsageError(f"{argument} must be a list of names, got {names!r}.")
    known = {str(node.name) for sym in symbols for node in upstream(sym._values)}
    for name in names:
        if name not in known:
            raise UsageError(f"{argument} has {name!r}, which is not in the graph.{suggestion(name, known)}")


def _narrow_weights(symbols: Iterable[Symbol], names: Iterable[str], dtype: torch.dtype) -> set[str]:
    """Declare as 16-bit those of the named variables that are only ever read through a conversion to that."""
    chosen, variables = set(names), []
    for sym in symbols:
        chosen -= {str(head.node.name) for head in sym._values}
        for node in upstream(sym._values):
            if node.op == VARIABLE:
                variables.append(node)
            if node.op != "amp_cast" or node.attrs["dtype"] is not dtype:
                chosen -= {str(value.node.name) for value in node.operands() if value.node.op == VARIABLE}
    for node in variables:
        if node.name in chosen:
            node.notes["__dtype__"] = str(FLAG[dtype])
    return chosen & {str(node.name) for node in variables}


def _converted(
    symbols: list[Any], args: Any, auxs: Any, policy: Policy, excluded: Iterable[str] | None, cast_params: bool
) -> tuple[list[Symbol], Arrays, Arrays]:
    if not all(isinstance(x, Mapping) and all(isinstance(y, NDArray) for y in x.values()) for x in (args, auxs)):
        raise ArgumentTypeError("arg_params and aux_params must be dicts of NDArrays.")
    results = [
        _rewritten(sym, policy, excluded if isinstance(excluded, Iterable) else (), {**args, **auxs}) for sym in symbols
    ]
    _check_names("excluded_sym_names", excluded, symbols)
    narrow = _narrow_weights(results, args, policy.dtype) if cast_params else ()
    return results, {name: x.astype(policy.dtype) if name in narrow else x for name, x in args.items()}, dict(auxs)


def convert_symbol(
    sym: Symbol,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: Iterable[str] | None = None,
    fp32_ops: Iterable[str] | None = None,
    conditional_fp32_ops: Conditions | None = None,
    excluded_sym_names: Iterable[str] | None = None,
    data_names: Iterable[str] | None = None,
    cast_optional_params: bool = False,
) -> Symbol:
    """A copy that computes in mixed precision, and returns float32. Excluded nodes run in float32.

    With `cast_optional_params`, arguments outside `data_names` that are read only in 16 bits are declared so.
    """
    policy = policy_for(target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops)
    (result,), _, _ = _converted([sym], {}, {}, policy, excluded_sym_names, False)
    _check_names("data_names", data_names, [sym])
    if cast_optional_params:
        _narrow_weights([result], set(sym.list_arguments()) - set(data_names or ["data"]), policy.dtype)
    return result


def convert_model(
    sym: Symbol,
    arg_params: Arrays,
    aux_params: Arrays,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: Iterable[str] | None = None,
    fp32_ops: Iterable[str] | None = None,
    conditional_fp32_ops: Conditions | None = None,
    excluded_sym_names: Iterable[str] | None = None,
    cast_optional_params: bool = False,
) -> tuple[Symbol, Arrays, Arrays]:
    """`convert_symbol`, with the weights to go with it. `cast_optional_params` keeps in 16 bits those that can be."""
    policy = policy_for(target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops)
    (result,), args, auxs = _converted([sym], arg_params, aux_params, policy, excluded_sym_names, cast_optional_params)
    return result, args, auxs


def convert_hybrid_block(
    block: HybridBlock,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: Iterable[str] | None = None,
    fp32_ops: Iterable[str] | None = None,
    conditional_fp32_ops: Conditions | None = None,
    excluded_sym_names: Iterable[str] | None = None,
    ctx: ContextLike | Sequence[ContextLike] = Context("gpu", 0),
    cast_optional_params: bool = False,
) -> SymbolBlock:
    """A new block on `ctx` that predicts in mixed precision. Hybridize `block` and call it once first."""
    policy = policy_for(target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops)
    if not isinstance(block, HybridBlock):
        raise ArgumentTypeError(f"convert_hybrid_block takes a HybridBlock, got {type(block).__name__}.")
    if block._cache.example is None or not block._active:
        raise UsageError(
            "Before convert_hybrid_block, call hybridize() and run the block once, so that it has a graph."
        )
    lowering = files.lower(block)
    (graph,), arrays, _ = _converted(
        [lowering.symbol], lowering.arrays, {}, policy, excluded_sym_names, cast_optional_params
    )
    count = len(block._cache.example.arrays)
    names = ["data"] if count == 1 else [f"data{at}" for at in range(count)]
    present, layout = _structure.flatten(lowering.results)
    outputs = _structure.rebuild(layout, list(graph)) if all(present) else graph
    result = SymbolBlock(outputs, [symbol.var(name) for name in names])
    for name, param in result.params.items():
        param.cast(NUMPY_TYPE[arrays[name]._data.dtype])
        param._load_init(arrays[name], ctx)
    return result


def convert_bucketing_module(
    bucketing_mod: BucketingModule,
    target_dtype: DTypeLike = "float16",
    target_dtype_ops: Iterable[str] | None = None,
    fp32_ops: Iterable[str] | None = None,
    conditional_fp32_ops: Conditions | None = None,
    excluded_sym_names: Iterable[str] | None = None,
    cast_optional_params: bool = False,
) -> BucketingModule:
    """A new BucketingModule with the same weights, which only needs binding. Buckets are converted as they come."""
    from ...module import BucketingModule

    old, policy = bucketing_mod, policy_for(target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops)
    if not isinstance(old, BucketingModule):
        raise ArgumentTypeError(f"convert_bucketing_module takes a BucketingModule, got {type(old).__name__}.")
    saved, (full, states) = {key: module.symbol for key, module in old._buckets.items()}, old.get_params()
    _, args, auxs = _converted(list(saved.values()), full, states, policy, excluded_sym_names, cast_optional_params)
    narrow = [name for name, x in args.items() if x is not full[name]]

    def sym_gen(key: Hashable) -> tuple[Any, ...]:
        sym, *names = old._sym_gen(key)
        result = _rewritten(saved.get(key, sym), policy, excluded_sym_names, args | auxs)
        _narrow_weights([result], narrow, policy.dtype)
        return result, *names

    names = "context", "work_load_list", "fixed_param_names", "state_names", "group2ctxs", "compression_params"
    options = {name: getattr(old, f"_{name}") for name in names}
    return BucketingModule.load_dict({}, sym_gen, old._default_bucket_key, args, auxs, logger=old.logger, **options)
