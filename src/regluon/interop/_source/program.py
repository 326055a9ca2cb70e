"""From a block and example inputs to the classes of its source."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ..._core.errors import MXNetError, UnsupportedError
from ..._export.recorder import Obstacle
from ..._export.runs import Trace, record
from ...gluon import Block, SymbolBlock
from ...ndarray import NDArray, _structure
from . import flat_graphs, loops, nesting, variants, weights
from .calls import CallRecorder, argument_names
from .classes import Classes
from .code import Call, Code, Const, Layer, Operand, Role, Several, Step, Unit, Var, walk
from .names import RESERVED, class_name, identifier, unique
from .speller import Draft, Speller
from .ties import Ties
from .unrolled import in_time_order

_PLAIN_KINDS = ("Sequential", "HybridSequential", "SymbolBlock", "HybridLambda", "Lambda")


class Program:
    def __init__(self, block: Block, args: Sequence[Any], name: str | None, opens_loops: bool = False) -> None:
        """With `opens_loops`, nothing checks the length of a foreach or an unroll. See `lengths.py`."""
        self._block, self._args, self._opens_loops = block, args, opens_loops
        self.has_loops = False  # whose length follows an input's size
        self.remarks: list[str] = []
        self.records = False  # whether the trace for training was made under autograd.record()
        self.traces = self._record()
        self.dtype = _float_type(self.traces[False])
        self._speller = Speller(block, self.dtype)
        self.parameters = self._speller.parameters
        self._layers: dict[Hashable, Layer] = {}
        self.input_names = _distinct([identifier(each, "x") for each in argument_names(block, len(args))])
        drafts = {mode: self._draft(trace, mode) for mode, trace in self.traces.items()}
        self._refuse_problems(drafts)
        root = drafts[False].root
        self.root = Unit(root.kind, root.form)
        for training, draft in drafts.items():
            steps = self._structured(draft)
            nesting.Nesting(steps, training).add(self.root, draft.root, draft.inputs, steps)
        for unit in list(nesting.units_under(self.root)):
            nesting.finish(unit)
        units = list(nesting.units_under(self.root))
        variants.align(units[:-1])
        for unit in units:
            if unit.entries is None:
                for function in unit.methods:
                    loops.roll(unit, function)
        methods = (function for unit in units for function in unit.methods)
        self.fixes_sizes = any(step.template.startswith("require(") for each in methods for step in walk(each.body))
        self.slots = list(weights.slots(self.root))
        self._refuse_loose_ties()
        kind = name or ("Model" if root.kind in _PLAIN_KINDS else root.kind)
        classes = Classes(self.root, unique(class_name(kind), RESERVED))
        self.classes, self.ties = classes.all, Ties(self.root, classes.maker_of)

    def _record(self) -> dict[bool, Trace]:
        arrays = (leaf for leaf in _structure.flatten(self._args)[0] if isinstance(leaf, NDArray))
        ctx = next(arrays).context
        try:
            traces = {False: record(self._block, self._args, {}, ctx, kind=CallRecorder)}
        except Obstacle as obstacle:
            raise UnsupportedError(
                f"The block cannot be written as PyTorch source, because {obstacle.reason} ({obstacle.line}). "
                "interop.to_torch(block) runs any block as a module."
            ) from None
        attempts, reason = {}, ""
        for recording in (False, True):
            try:
                attempts[recording] = record(self._block, self._args, {}, ctx, True, (), recording, CallRecorder)
            except Obstacle as obstacle:
                reason = f"when it trains, {obstacle.reason}"
            except Exception as error:  # a detector may want its targets then
                reason = f"in training mode it raises {type(error).__name__} on these inputs"
        if not attempts:
            self.remarks.append(f"The source takes the block's path for predicting in both modes, because {reason}.")
            return traces
        # The recorder takes more for granted off the tape, so that is used unless the block asks `is_recording()`.
        self.records = len({tuple(node.op for node in each.graph.nodes) for each in attempts.values()}) > 1
        self.records |= False not in attempts
        return traces | {True: attempts[self.records]}

    def _draft(self, trace: Trace, training: bool) -> Draft:
        """With the statements that take the arguments apart and return the results, and without dead ones."""
        if not isinstance(trace.recorder, CallRecorder):
            raise MXNetError("Internal error: the block was recorded without its calls.")
        self.has_loops |= bool(trace.recorder.lengths)
        draft = self._speller.spell(
            trace, trace.recorder, training, trace.recorder.lengths if self._opens_loops else ()
        )
        by_position = dict(zip(trace.positions, draft.inputs, strict=True))
        params, prologue, count = [], [], itertools.count()
        for name, argument in zip(self.input_names, self._args, strict=True):
            leaves, layout = _structure.flatten(argument)
            own = [by_position.get(next(count)) for _ in leaves]
            if layout is None and own[0] is not None:
                params.append(own[0])
            elif any(own):
                params.append(Var())
                for at, var in enumerate(filter(None, own)):
                    var.hint = f"{name}_{at}"
                prologue += _unpacking(params[-1], layout, [var or Var() for var in own], draft.root)
            else:
                continue
            draft.root.arguments[params[-1]] = name

        def result(output: int | None, argument: int | None, constant: Any) -> Operand:
            if output is not None:
                return draft.outputs[output]
            if argument is not None:
                return by_position[argument]
            if isinstance(constant, NDArray):
                return self._speller.whole(constant)
            return Const(_plain(constant), "result")

        value = _nested(trace.layout, (result(*each) for each in trace.results))
        is_list = isinstance(value, Several) and not isinstance(
            self._block, SymbolBlock
        )  # else it is written as a tuple
        returned = Step([], "($0)" if is_list else "$0", [value], Role.RETURN, call=draft.root)
        steps = nesting.pruned([*prologue, *draft.steps, returned])
        self._speller.name_members(steps)
        return draft._replace(inputs=params, steps=steps)

    def _refuse_problems(self, drafts: dict[bool, Draft]) -> None:
        places: dict[str, dict[str, None]] = collections.defaultdict(dict)
        for draft in drafts.values():
            for step in draft.steps:
                if step.problem:
                    places[step.problem][step.comment] = None
        if places:
            lines = "".join(f"\n  {problem}: {_some(list(names))}" for problem, names in places.items())
            raise UnsupportedError(
                f"These operators cannot be written as PyTorch source:{lines}\n"
                "interop.to_torch(block) runs them as a module, and ONNX or a .pt2 program may have them."
            )

    def _structured(self, draft: Draft) -> list[Step]:
        nesting.dissolve_layers(draft.steps, self._layers)
        *body, returned = draft.steps
        steps: list[Step] = []
        for call, run in itertools.groupby(body, lambda step: step.call):
            own = list(run)
            if call is not None and isinstance(call.key, SymbolBlock):
                needed = {var for step in draft.steps[len(steps) + len(own) :] for var in step.reads}
                # A foreach has run in the order of time already.
                own = flat_graphs.structured(call, own if self.has_loops else in_time_order(own), needed)
            steps += own
        return [*steps, returned]

    def _refuse_loose_ties(self) -> None:
        """A weight that two layers hold in different forms would come apart in training."""
        forms = collections.defaultdict(set)
        for slot in self.slots:
            if slot.is_parameter:
                for array in slot.source.arrays:
                    forms[id(array)].add((slot.holders[-2], slot.source.key))
        for key, uses in forms.items():
            holders, sources = ({use[side] for use in uses} for side in (0, 1))
            if len(uses) != len(holders) * len(sources) and weights.learns(self.parameters[key]):
                raise UnsupportedError(
                    f"The weight {self.parameters[key].name!r} is shared by layers that torch stores in different "
                    "forms, so they could not stay tied. Use interop.to_torch(block)."
                )


def _plain(constant: object) -> object:
    """What stands in the source for a result that is no array."""
    value = constant.item() if isinstance(constant, np.generic) else constant
    return value if type(value) in (bool, int, float, str, type(None)) else str(value)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _distinct(names: Sequence[str]) -> list[str]:
    chosen: list[str] = []
    for name in names:
        chosen.append(unique(f"{name}_" if name in RESERVED else name, chosen))
    return chosen


def _float_type(trace: Trace) -> torch.dtype | None:
    values = [*trace.graph.inputs, *trace.graph.captured, *(v for node in trace.graph.nodes for v in node.outputs)]
    dtypes = {value.dtype for value in values if value.dtype is not None and value.dtype.is_floating_point}
    return dtypes.pop() if len(dtypes) == 1 else None


def _unpacking(whole: Var, layout: _structure.Layout, leaves: list[Var], call: Call) -> list[Step]:
    """Takes from the front of `leaves`."""
    if not layout:
        return []
    _, keys, parts = layout
    steps, targets = [], []
    for part in parts:
        targets.append(leaves.pop(0) if part is None else Var("states"))
        steps += [] if part is None else _unpacking(targets[-1], part, leaves, call)
    if keys is None and len(targets) > 1:
        return [Step(targets, "$0", [whole], call=call), *steps]
    indices = (Const(key, "key") for key in keys or range(len(targets)))
    return [*(Step([var], "$0[$1]", [whole, at], call=call) for var, at in zip(targets, indices, strict=True)), *steps]


def _nested(layout: _structure.Layout, leaves: Iterator[Operand]) -> Operand:
    if not layout:
        return next(leaves)
    kind, keys, parts = layout
    items = [_nested(part, leaves) for part in parts]
    if keys is not None:
        pairs = ", ".join(f"${2 * at}: ${2 * at + 1}" for at in range(len(items)))
        return Code(
            f"{{{pairs}}}", tuple(x for key, item in zip(keys, items, strict=True) for x in (Const(key, "key"), item))
        )
    if kind is list:
        return Several(tuple(items))
    return Code(f"({''.join(f'${at}, ' for at in range(len(items)))})", tuple(items))
