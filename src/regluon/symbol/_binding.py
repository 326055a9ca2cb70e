"""Gives each variable of a graph an array: what `bind` and `simple_bind` do before an Executor takes over."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .. import ndarray
from .._core.context import Context, as_context, device_of
from .._core.dtypes import DTypeLike, as_dtype
from .._core.errors import ArgumentError, ArgumentTypeError, suggestion
from .._core.memory import untouched_zeros
from .._core.modes import state
from .._graph import Node
from .._ops.attributes import parse_shape
from ..ndarray import NDArray
from ..ndarray._tape import GRAD_REQS
from ..ndarray.sparse._updates import counts_as_row_sparse
from . import _infer
from ._storage import output_types, storage_types
from ._types import BoundArrays, GradReq, Groups, ShapeLike

if TYPE_CHECKING:
    from ._symbol import Symbol


class Binding(NamedTuple):
    symbol: Symbol
    ctx: Context
    groups: Mapping[str, Context]  # where the nodes of each ctx_group run
    arrays: Mapping[str, NDArray]  # arguments and auxiliary states
    grads: Mapping[str, NDArray]
    reqs: Mapping[str, str]

    def context_of(self, node: Node) -> Context:
        return self.groups.get(node.notes.get("__ctx_group__", ""), self.ctx)

    def blank_outputs(self) -> list[NDArray]:
        """Zeros for each output. Working out their shapes and dtypes also checks that the arrays suit the graph."""
        heads = self.symbol._values
        shapes = _infer.propagate(heads, {name: array.shape for name, array in self.arrays.items()}, state.np_shape)
        dtypes = self.symbol.infer_type_partial(**{name: array.dtype for name, array in self.arrays.items()})[1]
        stypes = output_types(heads, {name: _stype_of(array) for name, array in self.arrays.items()})
        return [
            _zeros([size or 0 for size in shapes.get(head, (0,))], dtype, self.context_of(head.node), stype)
            for head, dtype, stype in zip(heads, dtypes, stypes, strict=True)
        ]


def _stype_of(array: NDArray) -> str:
    return "row_sparse" if counts_as_row_sparse(array) else array.stype


def _zeros(shape: Sequence[int], dtype: DTypeLike, ctx: Context, stype: str = "default") -> NDArray:
    if (stype == "row_sparse" and shape) or (stype == "csr" and len(shape) == 2):
        return ndarray.zeros(tuple(shape), ctx, dtype, stype)
    try:
        return NDArray(untouched_zeros(tuple(shape), as_dtype(dtype), device_of(ctx)), ctx)
    except (MemoryError, ValueError, RuntimeError):
        raise ArgumentError(f"There is not enough memory on {ctx} for an array of shape {tuple(shape)}.") from None


def resized(array: NDArray, shape: tuple[int, ...]) -> NDArray:
    """An array of another shape: a view of the start of this one if that is large enough, else zeros."""
    if array.stype != "default":
        return ndarray.zeros(shape, array.context, array.dtype, array.stype)
    if math.prod(shape) > array.size:
        return _zeros(shape, array.dtype, array.context)
    return NDArray(array._data.view(-1)[: math.prod(shape)].view(shape), array.context)


def _by_name(role: str, given: BoundArrays, names: Sequence[str], complete: bool) -> dict[str, NDArray]:
    if isinstance(given, Mapping):
        pairs = [(name, given.get(name)) for name in names]
    elif isinstance(given, (list, tuple)):
        if len(given) != len(names):
            raise ArgumentError(f"bind: {role} has {len(given)} arrays, and the graph needs {len(names)}: {names[:9]}.")
        pairs = list(zip(names, given, strict=True))
    else:
        raise ArgumentTypeError(f"bind: {role} must be a list or a dict of NDArrays, got {type(given).__name__}.")
    found: dict[str, NDArray] = {}
    for name, array in pairs:
        if array is None and complete:
            others = given.keys() - set(names) if isinstance(given, Mapping) else ()
            raise ArgumentError(f"bind: {role} has no array for {name!r}.{suggestion(name, others)}")
        if array is not None and not isinstance(array, NDArray):
            raise ArgumentTypeError(f"bind: {name} in {role} is a {type(array).__name__}. Use mx.nd.array().")
        if array is not None and found.setdefault(name, array) is not array:
            raise ArgumentError(f"bind: two variables are named {name!r}, and get different arrays. Rename one.")
    return found


def _requests(grad_req: GradReq, names: Sequence[str]) -> dict[str, str]:
    if isinstance(grad_req, str):
        reqs = dict.fromkeys(names, grad_req)
    elif isinstance(grad_req, Mapping):
        reqs = {name: grad_req.get(name, "null") for name in names}
    elif isinstance(grad_req, (list, tuple)) and len(grad_req) == len(names):
        reqs = dict(zip(names, grad_req, strict=True))
    else:
        raise ArgumentError(f"grad_req must be a string, a dict, or a list with {len(names)} items, got {grad_req!r}.")
    for req in set(reqs.values()) - set(GRAD_REQS):
        raise ArgumentError(f"grad_req must be 'write', 'add' or 'null', got {req!r}.")
    return reqs


def _placed(symbol: Symbol, ctx: Context, group2ctx: Groups) -> Binding:
    if not isinstance(ctx, Context):
        raise ArgumentTypeError(f"ctx must be a context such as mx.cpu(), got {type(ctx).__name__}.")
    groups = {group: as_context(context) for group, context in (group2ctx or {}).items()}
    for context in (ctx, *groups.values()):
        device_of(context)
    return Binding(symbol, ctx, groups, {}, {}, {})


def bind(
    symbol: Symbol,
    ctx: Context,
    args: BoundArrays,
    args_grad: BoundArrays | None,
    grad_req: GradReq,
    aux_states: BoundArrays | None,
    group2ctx: Groups,
) -> Binding:
    binding, names = _placed(symbol, ctx, group2ctx), symbol.list_arguments()
    arrays = _by_name("args", args, names, True)
    arrays |= _by_name("aux_states", aux_states or {}, symbol.list_auxiliary_states(), True)
    grads = {} if args_grad is None else _by_name("args_grad", args_grad, names, False)
    for name, array in arrays.items():
        if not binding.groups and device_of(array.context) != device_of(ctx):
            raise ArgumentError(f"bind: {name} is on {array.context}, not on {ctx}. Move it with as_in_context.")
        if name in grads and grads[name].shape != array.shape:
            raise ArgumentError(f"bind: {name} has shape {array.shape}, and its gradient {grads[name].shape}.")
    return binding._replace(arrays=arrays, grads=grads, reqs=_requests(grad_req, names))


def inferred_shapes(
    symbol: Symbol, given: Mapping[str, ShapeLike], fallback: Mapping[str, NDArray]
) -> dict[str, tuple[int, ...]]:
    """Every variable's shape. One that does not follow from the given shapes keeps that of its array in `fallback`."""
    variables = [node for group in symbol._variables() for node in group]
    shapes = {name: parse_shape(shape) for name, shape in given.items() if shape is not None}
    while True:
        known = _infer.propagate(symbol._values, shapes, state.np_shape)
        unknown = [str(node.name) for node in variables if None in known.get(node.outputs[0], (None,))]
        kept = next((name for name in unknown if name in fallback and name not in shapes), None)
        if kept is None:
            break
        shapes[kept] = fallback[kept].shape
    if unknown:
        strays = sorted(given.keys() - {node.name for node in variables})
        hint = f" The graph has no input {strays[0]!r}.{suggestion(strays[0], unknown)}" if strays else ""
        raise ArgumentError(
            f"Cannot work out the shapes of {', '.join(unknown[:10])}.{hint} "
            f"Give more of them, as in {unknown[0]}=(1, 10)."
        )
    return {str(node.name): known[node.outputs[0]] for node in variables}


def allocate(
    symbol: Symbol,
    ctx: Context,
    grad_req: GradReq,
    type_dict: Mapping[str, DTypeLike] | None,
    stype_dict: Mapping[str, str] | None,
    group2ctx: Groups,
    shared_names: Sequence[str] | None,
    shared: Binding | None,
    buffer: dict[str, NDArray] | None,
    given: Mapping[str, ShapeLike],
) -> Binding:
    """Zeros for each variable; but the named ones, and the auxiliary states, are those of `shared`."""
    binding, (arguments, states) = _placed(symbol, ctx, group2ctx), symbol._variables()
    shapes, reqs = inferred_shapes(symbol, given, {}), _requests(grad_req, symbol.list_arguments())
    dtypes = _inferred_dtypes(symbol, {name: dtype for name, dtype in (type_dict or {}).items() if name in shapes})
    inherited = {*(shared_names or ()), *(node.name for node in states)}

    stypes, grad_stypes = storage_types(symbol._values, stype_dict, any(req != "null" for req in reqs.values()))

    def provide(node: Node, key: str, theirs: Mapping[str, NDArray], sparse: Mapping[str, str]) -> NDArray:
        name = str(node.name)
        shape, dtype, context = shapes[name], dtypes[name], binding.context_of(node)
        if name in inherited and name in theirs:
            if (theirs[name].shape, theirs[name].dtype) != (shape, dtype):
                raise ArgumentError(
                    f"{name} cannot be shared: it must be {dtype.__name__} {shape} here, "
                    f"and is {theirs[name].dtype.__name__} {theirs[name].shape} in shared_exec."
                )
            return theirs[name]
        if name in sparse:
            return ndarray.zeros(shape, context, dtype, sparse[name])
        if buffer is None or name in inherited:
            return _zeros(shape, dtype, context)
        old = buffer.get(key)
        if old is None or old.size < math.prod(shape) or (old.dtype, old.context) != (dtype, context):
            buffer[key] = _zeros(shape, dtype, context)
        return buffer[key] if buffer[key].shape == shape else resized(buffer[key], shape)

    arrays = {str(n.name): provide(n, str(n.name), shared.arrays if shared else {}, stypes) for n in arguments + states}
    wanted = [node for node in arguments if reqs[str(node.name)] != "null"]
    grads = {str(n.name): provide(n, f"grad of {n.name}", shared.grads if shared else {}, grad_stypes) for n in wanted}
    return binding._replace(arrays=arrays, grads=grads, reqs=reqs)


def _inferred_dtypes(symbol: Symbol, given: dict[str, DTypeLike]) -> dict[str, type]:
    """A variable whose dtype does not follow from the others' is float32."""
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    for attempt in range(3):
        arguments, _, states = symbol.infer_type_partial(**given)
        found = dict(zip(names, arguments + states, strict=True))
        unknown = [name for name, dtype in found.items() if dtype is None]
        if not unknown:
            break
        # The first is usually the data, from which the rest follows.
        given = given | dict.fromkeys(unknown if attempt else unknown[:1], "float32")
    return found
