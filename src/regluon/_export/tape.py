"""Says what the tape has recorded as a Symbol, for `autograd.get_symbol`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import torch

from .. import symbol
from .._core.errors import UnsupportedError
from .._core.modes import using
from .._graph import VARIABLE, Node
from ..ndarray import NDArray, _tape
from ..symbol import Symbol
from . import lower_brackets
from .lower_sizes import SizeLowering
from .lowering import RENAMED, emit

if TYPE_CHECKING:
    from ..ndarray._tape import Call


def symbol_of(array: NDArray) -> Symbol:
    array._compute()
    head, position, _ = _tape.source_of(array)
    made: dict[int, Symbol] = {}  # by the maker's id, since a weak reference whose array has gone has no hash
    counts: Counter[str] = Counter()
    waiting: list[object] = [head]
    with using(in_block=False):
        while waiting:
            if id(maker := waiting[-1]) in made:
                waiting.pop()
            elif (call := _call_of(maker)) is None:
                kind = "var" if isinstance(maker, _tape.Leaf) else "null"
                made[id(maker)] = symbol.var(f"{kind}{counts[kind]}")
                counts[kind] += 1
            elif missing := [source[0] for source in call[2] if source and id(source[0]) not in made]:
                waiting += reversed(missing)
            else:
                inputs = [source and _output(made[id(source[0])], source[1]) for source in call[2]]
                made[id(maker)] = _node(call, inputs)
    return _output(made[id(head)], position)


def _output(made: Symbol, position: int) -> Symbol:
    return made if len(made) == 1 else made[position]


def _call_of(maker: object) -> Call | None:
    """None for an array that the computation starts from."""
    if not isinstance(maker, _tape.Step) or not maker.parents:
        return None
    if (call := getattr(maker, "call", None)) is None:
        raise UnsupportedError(
            "get_symbol cannot look into a hybridized block or a recorded gradient. Call hybridize(False) before "
            "recording, or call the block on mx.sym.var('data')."
        )
    found: Call = call
    return found


def _node(call: Call, inputs: list[Any]) -> Symbol:
    op, attrs, sources = call
    if op.name == "assign":
        return emit("_copy", inputs[1:], {}, None)
    if op.name in ("getitem", "_np_getitem"):
        shapes = [source[2] for source in sources if source]
        values = [Node(VARIABLE).add_output(shape=tuple(shape), dtype=torch.float32) for shape in shapes]
        node = Node(op.name, values, attrs)
        node.add_output(shape=(1,))
        return lower_brackets.getitem(SizeLowering(dict(zip(values, inputs, strict=True))), node, inputs, attrs)
    if op.internal and op.name not in RENAMED:
        raise UnsupportedError(f"get_symbol: MXNet has no operator for {op.name}. Export a HybridBlock instead.")
    return emit(RENAMED.get(op.name, op.name), inputs, attrs, None)
