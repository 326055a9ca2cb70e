"""Says a recorded graph in MXNet's own operators, as a Symbol."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from .. import symbol
from .._compiler.effects import draws, written_by
from .._compiler.passes.cleanup import drop_dead_nodes
from .._core.errors import HybridizeError, Location, user_location
from .._core.naming import NameManager, Prefix
from .._core.sizes import PlainNumber
from .._graph import VARIABLE, Node, Value, substituted, upstream, values_in
from .._graph.graph import redirect
from .._ops.arithmetic import SCALAR_FORMS
from .._ops.registry import OPERATORS
from ..ndarray import NDArray
from ..symbol import Symbol, _build
from ..symbol._run import sizes_note
from . import lower_brackets, lower_numpy
from .control import CONTROL, Body
from .formulas import formula
from .lower_sizes import Inexpressible, SizeLowering, sizes_behind
from .needs import Learned
from .numbers import NUMBER_OPS
from .runs import Trace

F = symbol
RENAMED = {"reshape_view": "Reshape", "detach": "BlockGrad", "_copyto": "_copy", "view": "_copy"}


class Lowering:
    """`symbol` is the result, `arrays` its weights by name, and `frozen` the lines whose sizes it cannot follow."""

    def __init__(self, trace: Trace, arguments: list[int], parameters: Iterable[Learned]) -> None:
        self.arrays: dict[str, NDArray] = {}
        self.frozen: dict[Location, str] = {}
        self._graph = graph = replace(trace.graph)  # loops' bodies refer to its very values
        self._symbols: dict[Any, Any] = {None: None}
        self._sizes = SizeLowering(self._symbols)
        self._fixed: dict[Value, set[int]] = {}
        self._owners = {id(array): param for param in parameters for array in param._arrays.values()}
        self._named: dict[int, Symbol] = {}
        names = {at: f"data{number}" if len(arguments) > 1 else "data" for number, at in enumerate(arguments)}
        inputs = {position: symbol.var(name) for position, name in names.items()}
        self._symbols.update(
            (v, inputs[at]) for v, at in zip(graph.inputs, trace.positions, strict=True) if at in inputs
        )
        self._symbols.update((v, self._weight(array)) for v, array in zip(graph.captured, trace.captured, strict=True))
        drop_dead_nodes(graph)
        self._scopes: dict[str, NameManager] = {}
        self._lower_all(graph.nodes)
        self.symbol = symbol.Group(self._heads(trace, inputs))
        self._finish()

    def _weight(self, array: NDArray) -> Symbol:
        param = self._owners.get(id(array))
        key = id(param or array)
        if key not in self._named:
            name = param.name if param else f"constant{len(self._named)}"
            notes = param.var().list_attr() if param else {}
            self._named[key] = symbol.var(name, attr=notes, shape=array.shape, dtype=array.dtype)
            self.arrays[name] = param._reduce() if param else array
        return self._named[key]

    def _heads(self, trace: Trace, inputs: dict[int, Symbol]) -> list[Symbol]:
        heads = []
        for output, argument, constant in trace.results:
            if output is not None and self._graph.outputs[output].shape is not None:
                heads.append(self._symbols[self._graph.outputs[output]])
            elif argument in inputs or isinstance(constant, NDArray):
                with NameManager():
                    heads.append(F.identity(self._weight(constant) if argument is None else inputs[argument]))
            elif (output, argument, constant) != (None, None, None):
                raise HybridizeError("The block cannot be exported, because it returns something other than arrays.")
        if not heads:
            raise HybridizeError("The block cannot be exported, because it returns no array.")
        return heads

    def _lower_all(self, nodes: list[Node]) -> None:
        for node in nodes:
            prefix = node.origin.prefix if node.origin else ""
            with self._scopes.setdefault(prefix, Prefix(prefix)):
                self._lower(node)

    def _lower(self, node: Node) -> None:
        if node.op == "guard" and not is_our_own(node):
            self._freeze(node, [node.attrs["number"]], "the block's Python code")
        if node.op in NUMBER_OPS:
            return
        if node.op == CONTROL:
            self._symbols.update(zip(node.outputs, self._control(node), strict=True))
            return
        if node.op == "torch_module":
            raise cannot_export(node, "runs a torch module")
        if node.op == "function" or (node.op != "Custom" and OPERATORS[node.op].writes and written_by(node)):
            raise cannot_export(node, "uses an autograd.Function" if node.op == "function" else "writes in place")
        inputs = [self._symbols[value] for value in node.inputs]
        numbers = [number for attribute in node.attrs.values() for number in values_in(attribute)]
        attrs = {name: substituted(attribute, _if_constant) for name, attribute in node.attrs.items()}
        if node.training:
            node, attrs = replace(node, attrs=node.attrs | _as_in_training(node)), attrs | _as_in_training(node)
        try:
            result = self._translate(node, inputs, attrs)
        except Inexpressible:
            self._freeze(node, numbers, f"an argument of {RENAMED.get(node.op, node.op)}")
            recorded = {name: substituted(attribute, lambda v: v.number) for name, attribute in node.attrs.items()}
            result = self._translate(node, inputs, recorded)
        outputs = [F.stop_gradient(output) for output in result] if node.paused else result
        self._symbols.update(zip(node.outputs, outputs, strict=True))

    def _control(self, node: Node) -> list[Symbol]:
        kind, (rows, states) = node.attrs["kind"], node.attrs["counts"]
        if None in node.attrs["bodies"]:
            unseen = "a branch that was not taken could not be recorded" if kind == "cond" else "it made no turn"
            raise HybridizeError(
                f"The block's {kind} ({node.origin and node.origin.location}) cannot be exported, because {unseen}. "
                "Branches must return arrays of like rank and dtype, and a loop must turn in the latest call."
            )
        given = [self._symbols[value] for value in node.inputs[: rows + states]]
        first, *others = (functools.partial(self._body, body) for body in node.attrs["bodies"])
        if kind == "cond":
            return list(symbol._control.cond(given[0], lambda: first([]), lambda: others[0]([])))
        if kind == "foreach":
            return symbol._control.foreach(first, given[:rows], given[rows:])
        if isinstance(limit := node.attrs["limit"], Value):
            self._freeze(node, [limit], "max_iterations")
        return symbol._control.while_loop(
            lambda looped: first(looped) or [F.full(1, float(bool(node.attrs["bodies"][0].results[0])))],
            others[0],
            given,
            substituted(limit, lambda value: value.number),
        )

    def _body(self, body: Body, looped: list[Symbol]) -> list[Symbol]:
        self._symbols.update(zip(body.graph.inputs, looped, strict=True))
        self._lower_all(body.graph.nodes)
        return [self._symbols[result] for result in body.results if isinstance(result, Value)]

    def _translate(self, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Iterable[Symbol]:
        op = RENAMED.get(node.op, node.op)
        if op in ("constant", "_np_constant"):
            return self._weight(NDArray(attrs["value"], node.ctx))
        if rule := lower_numpy.binary if op in lower_numpy.BINARY else _COMPOSED.get(op):
            try:
                return rule(self._sizes, node, inputs, attrs)
            except lower_brackets.NoSuchOperator as problem:
                raise cannot_export(node, str(problem)) from None
        if any(values_in(list(attrs.values()))):
            rule = _scalar_operand if op in SCALAR_FORMS else _created if OPERATORS[op].unsized else _RESIZED.get(op)
            if rule is None:
                raise Inexpressible
            return rule(self._sizes, node, inputs, attrs)
        return emit(op, inputs, attrs, node.name)

    def _freeze(self, node: Node, numbers: list[Value], what: str) -> None:
        for array, axis in sizes_behind(numbers):
            self._fixed.setdefault(array, set()).update(range(len(array.shape or ())) if axis is None else [axis])
            self.frozen.setdefault(
                node.origin.location if node.origin else user_location(), f"{what} follows {formula(numbers[0])}"
            )

    def _finish(self) -> None:
        self._enforce_fixed_sizes()
        nodes = upstream(self.symbol._values)
        counts: Counter[str | None] = Counter(node.name for node in nodes if node.op == VARIABLE)
        for node in nodes:
            if node.op != VARIABLE:  # a block that is called twice names its nodes twice
                counts[node.name] += 1
                node.name = node.name if counts[node.name] == 1 else f"{node.name}_{counts[node.name]}"

    def _enforce_fixed_sizes(self) -> None:
        """regluon reads a note, and explains itself. MXNet gets two operators that fail on other sizes."""
        nodes = upstream(self.symbol._values)
        present = set(nodes)
        checked: dict[Value, Value] = {}
        if any(self._symbols[array]._values[0].node not in present for array in self._fixed):
            self._fixed.update((array, set(range(len(array.shape)))) for array in self._graph.inputs if array.shape)
        for array, axes in self._fixed.items():
            (value,) = self._symbols[array]._values
            sizes = tuple(size if axis in axes else None for axis, size in enumerate(array.shape or ()))
            value.node.notes = value.node.notes | {sizes_note(value): str(sizes)}
            if axes and value.node.name not in self.arrays:
                checked[value] = _only_with_sizes(Symbol([value]), sizes, f"size_check{len(checked)}")._values[0]
        for node in nodes:
            redirect(node, checked)
        self.symbol = Symbol([checked.get(value, value) for value in self.symbol._values]) if checked else self.symbol


def _only_with_sizes(array: Symbol, sizes: tuple[int | None, ...], name: str) -> Symbol:
    """Broadcasting refuses every other size but 1, and after that the result is too large to be reshaped."""
    shape = tuple(size or 0 for size in sizes)
    return emit("reshape_like", [emit("broadcast_to", [array], {"shape": shape}, f"{name}_spread"), array], {}, name)


def cannot_export(node: Node, does: str) -> HybridizeError:
    where = f" ({node.origin.location})" if node.origin else ""
    return HybridizeError(f"The block cannot be exported, because it {does}{where}, which MXNet's format cannot say.")


def _as_in_training(node: Node) -> dict[str, str]:
    """The attributes that keep a node in a train_mode() of the block's own behaving so when the export predicts."""
    op = OPERATORS[node.op]
    if node.op == "Dropout":
        return {"mode": "always"}
    uses_batch = op.aux and not node.attrs.get("use_global_stats")
    if uses_batch or op.opaque or (callable(op.random) and draws(node)):
        raise cannot_export(node, f"runs {node.op} in train mode even when it predicts")
    return {}


def emit(op: str, inputs: Sequence[Symbol | None], attrs: Mapping[str, object], name: str | None) -> Symbol:
    result: Symbol = _build.call(OPERATORS[op], tuple(inputs), {**attrs, "name": name}, op)
    return result


def _if_constant(number: Value) -> Value | PlainNumber:
    """A number that comes from the call's scalar arguments alone is a constant of the export."""
    return number if sizes_behind([number]) else number.number


def is_our_own(guard: Node) -> bool:
    """The recorder guards ranks, and that a new array's size is not 0. The exported operators need neither."""
    if guard.attrs["number"].node.op == "rank":
        return True
    test = guard.attrs["number"].node.attrs
    return guard.attrs["equals"] is False and test.get("operands", ())[1:] == (0,) and test["function"].__name__ == "eq"


def _static(attrs: dict[str, Any], *free: str) -> dict[str, Any]:
    """The attributes besides the `free` ones, none of which may follow the input."""
    rest = {name: attribute for name, attribute in attrs.items() if name not in free}
    if any(values_in(list(rest.values()))):
        raise Inexpressible
    return rest


def _scalar_operand(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    op, on_left = SCALAR_FORMS[node.op]
    scalar = F.cast(sizes.as_array(attrs["scalar"]), dtype=node.inputs[0].dtype)
    scalar = scalar if node.inputs[0].shape else lower_numpy.without_axes(scalar)
    return emit(op, [scalar, inputs[0]] if on_left else [inputs[0], scalar], {}, node.name)


def _created(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    rest, dtype = _static(attrs, "shape", "dtype"), node.outputs[0].dtype
    zeros = sizes.zeros(attrs["shape"], dtype)
    if (kind := node.op.removeprefix("_npi")) in ("_zeros", "_ones", "_full"):
        return zeros if kind == "_zeros" else zeros + rest.get("value", 1)
    if f"{node.op}_like" not in OPERATORS:
        raise Inexpressible
    return emit(f"{node.op}_like", [zeros], rest, node.name)


def _arange(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    start, stop = (0, attrs["start"]) if attrs.get("stop") is None else (attrs["start"], attrs["stop"])
    rest = _static(attrs, "start", "stop")
    if isinstance(start, Value) or start != 0 or rest.get("step", 1) != 1 or rest.get("repeat", 1) != 1:
        raise Inexpressible
    return F.contrib.arange_like(sizes.zeros(stop, node.outputs[0].dtype), axis=0)


def _resize(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    rest = _static(attrs, "height", "width")
    if rest.get("mode", "size") != "size" or rest.get("scale_height") or rest.get("scale_width"):
        raise Inexpressible
    like = sizes.zeros((1, 1, attrs.get("height", 1), attrs.get("width", 1)), node.outputs[0].dtype)
    return emit(node.op, [inputs[0], like], rest | {"mode": "like"}, node.name)


def _broadcast_to(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    shape = attrs["shape"] if isinstance(attrs["shape"], tuple) else (attrs["shape"],)
    zeros = sizes.zeros(
        tuple(size if isinstance(size, Value) else max(size, 1) for size in shape), node.outputs[0].dtype
    )
    return emit("broadcast_add", [inputs[0], zeros], {}, node.name)


def _reshape(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    shape = attrs["shape"] if isinstance(attrs["shape"], tuple) else (attrs["shape"],)
    if _static(attrs, "shape").get("reverse") or any(not isinstance(size, Value) and size < -1 for size in shape):
        raise Inexpressible
    codes = [0 if sizes.is_size_of(size, node.inputs[0], axis) else size for axis, size in enumerate(shape)]
    open_axes = [axis for axis, size in enumerate(codes) if isinstance(size, Value) or size == -1]
    if len(open_axes) <= 1:
        return emit("Reshape", inputs, {"shape": [-1 if isinstance(n, Value) else n for n in codes]}, node.name)
    data = node.inputs[0]
    added = len(shape) - len(data.shape)  # these axes are lined up from the last
    kept_last = [0 if sizes.is_size_of(size, data, axis - added) else size for axis, size in enumerate(shape)]
    if 0 not in shape and not any(values_in(kept_last)):
        return emit("Reshape", inputs, {"shape": kept_last, "reverse": True}, node.name)
    if sizes.is_product_of_first_two(shape[0], data) and 0 not in shape and not any(values_in(shape[1:])):
        return emit("Reshape", inputs, {"shape": (-3, *shape[1:])}, node.name)
    if 0 in shape or -1 in shape:
        raise Inexpressible
    return emit("reshape_like", [inputs[0], sizes.zeros(shape, node.outputs[0].dtype)], {}, node.name)


def _numpy_reshape(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    shape = attrs["newshape"] if isinstance(attrs["newshape"], tuple) else (attrs["newshape"],)
    if node.op == "_npx_reshape":
        shape = tuple(0 if size == -2 else None if size == 0 else size for size in shape)  # the same classic code
    elif 0 in shape:
        raise Inexpressible
    if None in shape or attrs.get("reverse"):
        raise Inexpressible
    return _reshape(sizes, node, inputs, {"shape": shape})


def _numpy_draws(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    if any(node.inputs):
        raise Inexpressible
    like = sizes.zeros(attrs["size"], node.outputs[0].dtype)
    return emit(f"{node.op.replace('_npi', '_random')}_like", [like], _static(attrs, "size", "dtype"), node.name)


def _logsumexp(sizes: SizeLowering, node: Node, inputs: list[Symbol], attrs: dict[str, Any]) -> Symbol:
    over, limit = _static(attrs, "keepdims"), torch.finfo(node.outputs[0].dtype).max
    limit = min(limit, torch.finfo(torch.float32).max)  # MXNet reads clip's bounds as float32
    top = F.stop_gradient(F.clip(F.max(inputs[0], keepdims=True, **over), -limit, limit))
    kept = F.log(F.sum(F.exp(F.broadcast_sub(inputs[0], top)), keepdims=True, **over)) + top
    return kept if attrs.get("keepdims") else F.sum(kept, **over)


Rule = Callable[[SizeLowering, Node, list[Symbol], dict[str, Any]], Iterable[Symbol]]
# For operators with an attribute that follows the input.
_RESIZED: dict[str, Rule] = {
    "Reshape": _reshape,
    "_arange": _arange,
    "_contrib_BilinearResize2D": _resize,
    "broadcast_to": _broadcast_to,
    "_npi_arange": _arange,
    **dict.fromkeys(("_npi_uniform", "_npi_normal"), _numpy_draws),
    **dict.fromkeys(("_np_reshape", "_npx_reshape"), _numpy_reshape),
    "_npi_broadcast_to": _broadcast_to,
    **dict.fromkeys(("_npi_zeros", "_npi_ones", "_npi_full"), _created),
}
# For operators that MXNet lacks.
_COMPOSED: dict[str, Rule] = {
    "logsumexp": _logsumexp,
    "getitem": lower_brackets.getitem,
    "_np_getitem": lower_brackets.getitem,
    "_np_mask_positions": lower_numpy.mask_positions,
    "setitem": lower_brackets.setitem,
    "setitem_scalar": lower_brackets.setitem,
    "assign": lower_brackets.assign,
}
