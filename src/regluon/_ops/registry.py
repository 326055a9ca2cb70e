"""The one definition of each operator, from which `nd`, `sym`, the graph and the stubs are derived.

An operator is a function over torch tensors. Its positional parameters are its inputs and its
keyword-only parameters its attributes, both in MXNet's order and with MXNet's names and defaults.
Annotations choose the attribute parsers, so operator files must not postpone them.

A function may assume that its `Tensor` inputs share a dtype. It may not assume that they are
contiguous or on the CPU, and it changes none of them unless it says so with `writes` or `aux`.
It raises ArgumentError with the cause; the dispatcher adds the operator's name and its inputs.
"""

import inspect
import re
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import torch
from torch import Tensor

from .._core import moving
from .._core.context import Context
from .._core.errors import ArgumentError, ArgumentTypeError, MXNetError, UnsupportedError, suggestion, warn
from .._core.writes import own_copy, shares_memory
from .attributes import allows_none, is_real, parser_for

AnyTensor = Annotated[Tensor, "any dtype"]  # an input, such as indices, whose dtype is its own
Attrs = SimpleNamespace  # what rules receive: every attribute, defaults included
SHARED: Literal["shared"] = "shared"  # as an output's dtype: that of the inputs which are not AnyTensor
Dtypes = Sequence[torch.dtype | None]  # None is one that is not known yet
OutputDtypes = Sequence[torch.dtype | Literal["shared"] | None]
REQUIRED = inspect.Parameter.empty
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Env(NamedTuple):
    """The circumstances of a call, for an operator that declares a keyword-only `env`."""

    training: bool
    recording: bool
    device: torch.device
    node: int = 0  # in a graph, the node's serial number


@dataclass(eq=False, repr=False)
class Operator:
    name: str
    fn: Callable[..., Any]
    aliases: tuple[str, ...] = ()

    # How it is wired.
    outputs: int | Callable[[Attrs], int] = 1
    output_names: Any = ()  # suffixes in Symbol.list_outputs(), or a rule for them; by default "output", or numbered
    uses: Callable[[Attrs], Sequence[str]] | None = None  # the optional inputs that these attributes call for
    count: str | None = None  # the attribute that MXNet fills with the number of variadic inputs
    members: Callable[[Attrs], tuple[Sequence[str], Sequence[str]]] | None = None  # variadic inputs' names: plain, aux
    renamed: Mapping[str, str] = field(default_factory=dict)  # earlier spellings of attributes
    lenient: bool = False  # ignores attributes that it does not know, as those without any do
    unlisted: tuple[str, ...] = ()  # inputs and attributes that had no place in MXNet's signature
    ctx_before: str | None = None  # the attribute that `ctx` precedes there; without inputs it is dtype
    advice: Mapping[str, str] = field(default_factory=dict)  # what to do when an input is missing
    # From the first input's shape, those of the others, by name. 0 leaves an axis open. Sizes may be symbolic.
    shapes: Callable[[Attrs, tuple[int, ...]], Mapping[str, Sequence[int]]] | None = None
    # The dtypes of the first outputs, or a rule for them, unless they are SHARED or follow the attribute `dtype`.
    dtypes: OutputDtypes | Callable[[Attrs, Dtypes], OutputDtypes] | None = None
    # From the first input's dtype, the usual ones of inputs that may have their own, by name.
    usual_dtypes: Callable[[Attrs, torch.dtype | None], Mapping[str, torch.dtype | None]] | None = None

    # What the compiler must know.
    elementwise: bool = False  # each output element depends on the same element of the broadcast inputs alone
    aliasing: bool = False  # may return an input's memory, which the dispatcher then copies
    view: bool = False  # may return its first input's memory, and the user sees that
    random: bool | Callable[[Attrs, bool], bool] = False  # draws numbers; a rule is given the training flag
    aux: tuple[str, ...] = ()  # auxiliary states, which it may update when training and recording
    offers_moves: bool = False  # it does so through `_core.moving`, so the update may wait for the backward pass
    writes: tuple[str, ...] = ()  # inputs that it changes, with _core.writes.overwrite
    in_place: str | None = None  # the operator that does the same faster when `out` is the first input
    opaque: bool = False  # runs the user's Python, with unknown effects
    checks_values: bool | Callable[[Attrs], bool] = False  # may refuse inputs of the right shapes, for their values
    sized_by_data: bool = False  # an output's shape depends on the inputs' values
    rank_varies: bool = False  # an output's rank depends on the inputs' sizes
    scalar: bool = False  # its result has no axes, where others get one of size 1
    fixed: tuple[str, ...] = ()  # attributes that set the number or rank of the outputs
    unsized: bool = False  # a 0 in `shape`, or no shape, is filled in by whatever consumes the result
    internal: bool = False  # regluon's own: not offered to users, and never written to a file

    def __post_init__(self) -> None:
        self.signature = inspect.signature(self.fn)
        inputs, self.attrs, self.variadic, self.open_attrs = [], {}, False, False
        for parameter in self.signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                self.open_attrs = True
            elif parameter.kind is not parameter.KEYWORD_ONLY:
                inputs.append(parameter)
                self.variadic |= parameter.kind is parameter.VAR_POSITIONAL
            elif parameter.name != "env":
                self.attrs[parameter.name] = parameter
        self.inputs = tuple(parameter.name for parameter in inputs)
        self.required_inputs = sum(p.default is REQUIRED and p.kind is not p.VAR_POSITIONAL for p in inputs)
        self.takes_env = "env" in self.signature.parameters
        self.defaults = {name: p.default for name, p in self.attrs.items() if p.default is not REQUIRED}
        self._required = [name for name in self.attrs if name not in self.defaults]
        self._parsers = {name: parser_for(p.annotation) for name, p in self.attrs.items()}
        self._nullable = {name for name, p in self.attrs.items() if allows_none(p.annotation)}
        self.numbers = tuple(name for name, p in self.attrs.items() if is_real(p.annotation))
        self.free_dtype = {p.name for p in inputs if AnyTensor in (p.annotation, *typing.get_args(p.annotation))}
        self.numpy = self.name.startswith("_np")  # of NumPy mode: it promotes, and is offered by `np` alone
        if self.numpy:
            self.free_dtype, self.scalar = set(self.inputs), True

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    def input_name(self, position: int) -> str:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def positional_attrs(self) -> list[str]:
        """What may follow the inputs by position, in order."""
        names = [name for name in self.attrs if name not in self.unlisted]
        if (follower := self.ctx_before or (None if self.inputs else "dtype")) in names:
            names.insert(names.index(follower), "ctx")
        return names

    def parse(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Check and convert attributes. Those that were not given stay out."""
        attrs = {}
        for name, value in given.items():
            parser = self._parsers.get(name) or self._parsers.get(name := self.renamed.get(name, name))
            if parser is None:
                if self.open_attrs:
                    attrs[name] = value
                elif not (name.startswith("__") and name.endswith("__")):
                    self._spare(name, value)
            elif value is not None or name in self._nullable:
                try:
                    attrs[name] = parser(value)
                except MXNetError as error:
                    raise type(error)(f"{self.name}: {name} {error}") from None
        for name in self._required:
            if name not in attrs:
                raise ArgumentError(f"{self.name}: the attribute {name} is required.")
        return attrs

    def parser(self, name: str) -> Callable[[Any], Any]:
        return self._parsers[name]

    def _spare(self, name: str, value: Any) -> None:
        """An operator without attributes ignores any that it is given, as in MXNet. Libraries rely on that."""
        if (self.lenient or not self.attrs) and not hasattr(value, "as_np_ndarray"):
            warn(f"{self.name} has no attribute {name!r}, and ignores it.{suggestion(name, self.attrs)}")
            return
        known = f"It takes {', '.join(self.attrs)}." if self.attrs else "It takes none."
        names = [*self.attrs, *self.inputs]
        nearest = suggestion(name, names) or suggestion({"axis": "dim", "dim": "axis"}.get(name, name), names)
        raise ArgumentTypeError(f"{self.name} has no attribute {name!r}.{nearest}\n  {known}")

    def complete(self, attrs: Mapping[str, Any]) -> Attrs:
        return Attrs(**{**self.defaults, **attrs})

    def output_count(self, attrs: Mapping[str, Any]) -> int:
        return self.outputs if isinstance(self.outputs, int) else self.outputs(self.complete(attrs))

    def draws(self, attrs: Mapping[str, Any], training: bool) -> bool:
        return self.random if isinstance(self.random, bool) else self.random(self.complete(attrs), training)

    def moves_later(self, ctx: Context) -> bool:
        """Whether, when training and recording, it leaves its auxiliary states for the backward pass to update."""
        return self.offers_moves and moving.waits_for_backward(ctx)

    def may_refuse(self, attrs: Mapping[str, Any]) -> bool:
        return self.checks_values if isinstance(self.checks_values, bool) else self.checks_values(self.complete(attrs))

    def input_names(self, attrs: Mapping[str, Any], count: int) -> Sequence[str]:
        """A name for each position among a call's inputs, and for any more that the attributes call for."""
        if self.members:
            plain, aux = self.members(self.complete(attrs))
            return [*plain, *aux]
        return [self.input_name(position) for position in range(count)] if self.variadic else self.inputs

    def aux_positions(self, attrs: Mapping[str, Any]) -> Sequence[int]:
        if self.members:
            plain, aux = self.members(self.complete(attrs))
            among = [position for position, name in enumerate(plain) if name in self.aux]
            return [*among, *range(len(plain), len(plain) + len(aux))]
        return [self.inputs.index(name) for name in self.aux]

    def inputs_in_use(self, attrs: Mapping[str, Any]) -> list[str]:
        """The names of the inputs that a call with these attributes has. Not for variadic operators."""
        wanted = self.uses(self.complete(attrs)) if self.uses else ()
        return [name for index, name in enumerate(self.inputs) if index < self.required_inputs or name in wanted]


def numbered(count: int) -> list[str]:
    """Names for `members` that have none of their own."""
    return ["data", *(f"arg{position}" for position in range(1, min(count, 1 << 16)))]


def _has_no_axes(source: Any) -> bool:
    return isinstance(source, Tensor) and not source.ndim


def as_output(op: Operator, tensor: Tensor, inputs: Sequence[Any]) -> Tensor:
    """MXNet's results have an axis if their first input does, are contiguous, and have memory of their own."""
    if not tensor.ndim and not op.elementwise and not op.scalar and not (inputs and _has_no_axes(inputs[0])):
        tensor = tensor.reshape(1)
    if not tensor.is_contiguous():
        return tensor.contiguous()
    if op.aliasing and any(source is not None and shares_memory(tensor, source) for source in inputs):
        return own_copy(tensor)
    return tensor


OPERATORS: dict[str, Operator] = {}  # by name and by alias
LISTENERS: list[Callable[[Operator], None]] = []  # told of operators that higher layers add, such as Custom

_USE_FLOAT = "Use the float32 model that they came from."
# A pattern for the start of a name without "_contrib_", what such operators are, and the way out.
_LEFT_OUT = (
    (r"intgemm_", "intgemm operators", _USE_FLOAT),
    (r"_sg_", "Fused operators from after MXNet 1.9", _USE_FLOAT),
    (r"dgl_|edge_id$", "DGL graph operators", "DGL itself runs on PyTorch."),
    (r"_(cvimread|(cv)?imdecode)$", "Decoders inside a graph", "Call mx.image.imdecode or imread beforehand."),
    (r"_(NDArray|Native)$", "The oldest Python operators", "Write a mx.operator.CustomOp."),
    (r"_CachedOp", "MXNet's engine internals", "Use gluon.SymbolBlock, or hybridize()."),
    (r"_?backward_|_\w+_backward$|_(CustomFunction|NoGradient)$", "MXNet's engine internals", "Use mx.autograd."),
)


def operator(name: str, *aliases: str, **traits: Any) -> Callable[[_Function], _Function]:
    """Register a function as the operator `name`. The traits are the fields of Operator."""

    def register(fn: _Function) -> _Function:
        op = Operator(name, fn, aliases, **traits)
        for key in (name, *aliases):
            if OPERATORS.setdefault(key, op) is not op:
                raise MXNetError(f"The operator {key} is defined twice.")
        for listener in LISTENERS:
            listener(op)
        return fn

    return register


def left_out(name: str) -> str | None:
    """Why regluon does not have one of MXNet's operators, if that is on purpose."""
    for pattern, family, way_out in _LEFT_OUT:
        if re.match(pattern, name.removeprefix("_contrib_")):
            return f"{family} such as {name} are not supported. {way_out}"
    return None


def lookup(name: str) -> Operator:
    """The operator that a file or a user names."""
    op = OPERATORS.get(name)
    if op is not None and not op.internal:
        return op
    offered = (key for key, op in OPERATORS.items() if not op.internal)
    raise UnsupportedError(left_out(name) or f"There is no operator {name!r}.{suggestion(name, offered)}")
