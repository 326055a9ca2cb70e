"""Making symbols: variables, groups and the nodes that operators add."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from .. import ndarray
from .._core.dtypes import FLAG, DTypeLike, as_dtype
from .._core.errors import ArgumentError, ArgumentTypeError
from .._core.modes import state
from .._core.naming import next_name, scopes
from .._core.stored import STYPES, check_stype
from .._formats.deliveries import reading_part
from .._formats.files import Path
from .._frontend.binding import ONE_DRAW, arrange, bind
from .._frontend.numpy_methods import NumpyMethods
from .._graph import VARIABLE, Node, Value
from .._ops.attributes import parse_shape
from .._ops.registry import Operator
from ..ndarray import NDArray, _dispatch
from . import _json
from ._symbol import Symbol
from ._types import ShapeLike


def var(
    name: str,
    attr: dict[str, str] | None = None,
    shape: ShapeLike = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: DTypeLike = None,
    init: object = None,
    stype: str | None = None,
    **kwargs: object,
) -> Symbol:
    """A named input of a graph. Further keywords, spelt like `__this__`, are kept as attributes."""
    if not isinstance(name, str):
        raise ArgumentTypeError(f"A variable's name must be a string, got {type(name).__name__}.")
    for key in kwargs:
        if not (key.startswith("__") and key.endswith("__")):
            raise ArgumentError(f"var has no argument {key!r}. An attribute of your own is spelt __{key}__.")
    known = {
        "__shape__": None if shape is None else parse_shape(shape),
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else FLAG[as_dtype(dtype)],
        "__init__": init.dumps() if hasattr(init, "dumps") else init,
        "__storage_type__": None if stype is None else STYPES.index(check_stype(stype)),
    }
    notes = {**scopes.attributes[-1].get(attr), **known, **kwargs}
    node = Node(VARIABLE, name=name, notes={_json.note_name(k): str(v) for k, v in notes.items() if v is not None})
    return Symbol([node.add_output()])


def Group(symbols: Iterable[Symbol], create_fn: Callable[[list[Value]], Symbol] = Symbol) -> Symbol:
    """One symbol with the outputs of several."""
    members = list(symbols)
    if state.in_block and members and not isinstance(members[0], Symbol):
        return ndarray.Group(members)
    if not members or not all(isinstance(symbol, Symbol) for symbol in members):
        raise ArgumentTypeError("Group takes a list of one or more Symbols.")
    return create_fn([value for symbol in members for value in symbol._values])


def load(fname: Path) -> Symbol:
    """Read a `-symbol.json` file, or the graph in a model's archive."""
    with reading_part(fname, "graph") as (file, name):
        return Symbol(_json.parse(file.read(), name))


def function_for(op: Operator, spelling: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: call(op, args, kwargs, spelling)


def call(op: Operator, args: tuple[object, ...], kwargs: dict[str, Any], spelling: str) -> Any:
    """What a function such as `sym.relu` does."""
    operands = [value for value in (*args, *kwargs.values()) if isinstance(value, (Symbol, NDArray))]
    if isinstance(operands[0], NDArray) if operands else state.in_block:
        return _dispatch.call(op, args, kwargs)  # code written for MXNet's hybridize(), on a block's values
    return compose(op, args, kwargs, spelling)


def compose(op: Operator, args: tuple[object, ...], kwargs: dict[str, Any], spelling: str) -> Symbol:
    """Add a node. Its outputs are of NumPy mode if an input is."""
    inputs = bind(op, args, kwargs, Symbol)
    if kwargs.pop("out", None) is not None:
        raise ArgumentError(f"{op.name}: a symbol cannot be written into out.")
    name = next_name(kwargs.pop("name", None), spelling.lower())
    kwargs.pop("ctx", None)  # a graph runs where its inputs are
    if kwargs.get("shape") is ONE_DRAW:
        del kwargs["shape"]
    annotations = scopes.attributes[-1].get(kwargs.pop("attr", None))
    given, notes = _json.split_notes(op, kwargs)
    notes = {_json.note_name(key): str(value) for key, value in annotations.items()} | notes
    for position, symbol in enumerate(inputs):
        if symbol is not None and len(symbol) != 1:
            raise ArgumentError(f"{op.name}: {op.input_name(position)} has {len(symbol)} outputs. Choose one with [].")
    attrs = op.parse(given)
    notes |= {key: str(value) for key, value in given.items() if not (op.attrs or op.open_attrs)}  # spare ones
    values, missing = arrange(op, [None if symbol is None else symbol._values[0] for symbol in inputs], attrs)
    result = Symbol(_json.completed(op, Node(op.name, values, attrs, name, notes), missing, composing=True).outputs)
    return result.as_np_ndarray() if any(isinstance(symbol, NumpyMethods) for symbol in inputs) else result
