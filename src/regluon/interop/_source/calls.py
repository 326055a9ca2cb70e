"""Records which call of which block each operator ran in, and what the block's author called its arrays."""

from __future__ import annotations

import inspect
import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from ..._core.sizes import PlainNumber, Symbolic
from ..._export.control import Undo
from ..._export.recorder import Recorder
from ..._graph import Node, Value
from ...gluon import Block, SymbolBlock, nn
from ...gluon.rnn._sequences import Timeline
from ...ndarray import NDArray, _structure
from ...ndarray._control import run_foreach
from ...ndarray._interceptors import Chain, Network, OpCall
from .code import Form

_PACKAGE = __name__.partition(".")[0] + "."
_MODELS = (f"{_PACKAGE}gluon.model_zoo.", f"{_PACKAGE}gluon.loss")  # ours, yet written as a user would
_ON_THE_WAY = ("pinned", "__index__", "__int__", "__len__", "<listcomp>")  # from a loop to the guard on its length


@dataclass(eq=False)
class Visit:
    """One call of a block."""

    block: Block
    parent: Visit | None
    arguments: dict[Value, str] = field(default_factory=dict)
    given: list[Value] = field(default_factory=list)  # the arguments again, with any that were passed twice
    results: list[Value] = field(default_factory=list)
    names: dict[Value, str] = field(default_factory=dict)
    lists: dict[Value, str] = field(default_factory=dict)

    def is_within(self, other: Visit) -> bool:
        return self is other or (self.parent is not None and self.parent.is_within(other))


def forward_of(block: Block) -> Any:
    """The method in which the block's computation is written."""
    for kind in type(block).__mro__:
        for name in ("hybrid_forward", "forward"):
            if name in vars(kind):
                return vars(kind)[name]
    return Block.forward


def _is_ours(module: str) -> bool:
    return module.startswith(_PACKAGE) and not module.startswith(_MODELS)


def form_of(block: Block) -> Form:
    forward = forward_of(block)
    if forward in (nn.Sequential.forward, nn.HybridSequential.hybrid_forward):
        return Form.SEQUENCE
    is_single = all(isinstance(child, nn.Activation) for child in block._children.values())
    is_builtin = _is_ours(getattr(forward, "__module__", "")) and not isinstance(block, SymbolBlock)
    return Form.LAYER if is_builtin and is_single else Form.BLOCK


def argument_names(block: Block, count: int) -> list[str]:
    """For so many positional arguments."""
    if isinstance(block, SymbolBlock):
        return [*block._input_names, *["x"] * count][:count]
    forward = forward_of(block)
    parameters = list(inspect.signature(forward).parameters.values())[1:]
    if forward.__name__ == "hybrid_forward":
        parameters = parameters[1:]
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [*names, *["x"] * count][:count]


def _counts_steps(frame: FrameType | None) -> bool:
    """Whether a size is wanted by a loop of ours that would do the same for any length.

    Not so if the block gets the outputs as a list, since it may count them or take some.
    """
    frames = []
    while frame is not None and _is_ours(frame.f_globals.get("__name__", "")):
        frames.append(frame)
        frame = frame.f_back
    callers = [each.f_code for each in frames if each.f_code.co_name not in _ON_THE_WAY]
    if callers[:1] == [Timeline.steps.__code__]:
        unrolls = [each for each in frames if each.f_code.co_name == "unroll"]
        return bool(unrolls and unrolls[-1].f_locals.get("merge_outputs"))
    return callers[:1] == [run_foreach.__code__]


class CallRecorder(Recorder):
    def __init__(self, block: Any, undo: Undo) -> None:
        super().__init__(block, undo)
        self.root = self._visit = Visit(block, None)
        self.visits: dict[Node, Visit] = {}
        self.lengths: list[Node] = []  # the guards by which a foreach or an unroll has counted its steps

    def control_flow(self) -> None:  # type: ignore[override]
        """A foreach runs turn by turn, and `loops.py` finds the loop again."""

    def guard(self, number: Symbolic, equals: PlainNumber) -> None:
        is_new = number.value not in self._guarded
        super().guard(number, equals)
        if is_new and _counts_steps(sys._getframe(1)):
            self.lengths.append(self.graph.nodes[-1])
            self._guarded.remove(number.value)  # the block's own code may still act on this size

    def enter(self, block: Network, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().enter(block, args, kwargs)
        self._note_names(sys._getframe(2))
        self._visit = visit = Visit(block, self._visit)  # type: ignore[arg-type]
        for name, argument in (*zip(argument_names(visit.block, len(args)), args, strict=True), *kwargs.items()):
            for value in self._values_in(argument):
                visit.arguments.setdefault(value, name)
                visit.given.append(value)

    def leave(self, result: Any) -> None:
        super().leave(result)
        self._visit.results = self._values_in(result)
        self._visit = self._visit.parent or self.root

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        self._note_names(sys._getframe(1))
        return super().apply(call, rest)

    def _add(self, op: str, inputs: list[Any], attrs: dict[str, Any], **more: Any) -> Node:
        node = super()._add(op, inputs, attrs, **more)
        self.visits[node] = self._visit
        return node

    def _values_in(self, nested: Any) -> list[Value]:
        found = (self.made(leaf) for leaf in _structure.flatten(nested)[0] if isinstance(leaf, NDArray))
        return [value for value in found if value is not None]

    def _note_names(self, frame: FrameType | None) -> None:
        """Look at the variables of the current block's forward pass, if that is a user's code."""
        forward = forward_of(self._visit.block)
        code = getattr(inspect.unwrap(forward), "__code__", None)
        if code is None or _is_ours(forward.__module__):
            return
        while frame is not None and frame.f_code is not code:
            frame = frame.f_back
        if frame:
            for name, content in frame.f_locals.items():
                if isinstance(content, NDArray) and (value := self.made(content)):
                    self._visit.names.setdefault(value, name)
                elif type(content) is list:
                    for value in self._values_in(content[-1:]):
                        self._visit.lists.setdefault(value, name)
