"""Holds a converted model to the original's answers, and finds out which sizes it takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._core.errors import MXNetError
from .._graph import VARIABLE, upstream
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, array
from ..symbol._infer import propagate
from . import _detections
from ._detections import Table
from ._guess import Shapes
from ._model import Model

Runner = Callable[[Sequence[NDArray]], Sequence[Any]]
Axis = tuple[str, int]  # of the input with that name
_ROUND, _ODD, _SMALL = 32, 3, 8
_TRIES = 3  # inputs for a detector, on one of which no tie may decide what survives


class Differs(MXNetError):
    """The converted model gives another answer."""


def listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]


class Check:
    def __init__(self, model: Model, tolerance: float | None) -> None:
        self._model, self._tolerance = model, tolerance
        self.shapes = model.complete_shapes()
        self.block = model.block()
        self.block.hybridize(False)  # the yardstick is the plain run
        self.open_groups = self._open_groups()
        self._remarks: dict[str, None] = {}
        self._refuse_a_blind_check()

    # Sizes.

    def size(self, axis: Axis) -> int:
        return self.shapes[axis[0]][axis[1]]

    def _resized(self, sizes: Mapping[Axis, int]) -> Shapes | None:
        """Other shapes, if the original takes them."""
        shapes = {
            name: tuple(sizes.get((name, at), size) for at, size in enumerate(shape))
            for name, shape in self.shapes.items()
        }
        try:
            propagate(self._model.symbol._values, shapes | {n: x.shape for n, x in self._model.weights.items()})
        except MXNetError:
            return None
        return shapes

    def grown(self, groups: Sequence[Collection[Axis]], more: int = _ROUND) -> Shapes | None:
        """Larger along some axes. A small one, such as the batch's, grows by 2."""
        sizes = {axis: self.size(axis) for group in groups for axis in group}
        return self._resized({axis: size + (2 if size < _SMALL else more) for axis, size in sizes.items()})

    def _open_groups(self) -> list[list[Axis]]:
        """The axes along which the original takes other sizes, in groups that change together."""
        every = [(name, at) for name, shape in self.shapes.items() for at in range(len(shape))]
        alike = [[other for other in every if other[1] == axis[1]] for axis in every]
        equal = [[other for other in every if self.size(other) == self.size(axis)] for axis in every]
        both = [[axis for axis in first if axis in second] for first, second in zip(alike, equal, strict=True)]
        # Sequences and their states have the batch on different axes, beside others that happen to have its size.
        lasts = [list({axis[0]: axis for axis in group}.values()) for group in equal]
        groups: list[list[Axis]] = []
        tried = set()
        for candidate in (*both, *equal, *lasts, *([axis] for axis in every), *alike):
            group = [axis for axis in candidate if not any(axis in earlier for earlier in groups)]
            if group and tuple(group) not in tried:
                tried.add(tuple(group))
                if self.grown([*groups, group]):
                    groups.append(group)
        return groups

    def _least_sizes(self, run: Runner, groups: Sequence[list[Axis]]) -> dict[Axis, int]:
        """Where the new file needs more than the original. torch.export rules out inner sizes of 1, for example."""
        reached: dict[Axis, int] = {}
        limits: dict[Axis, int] = {}
        for group in groups:
            reached, is_limit = self._shrunk(run, group, reached)
            if is_limit:
                limits |= {axis: reached[axis] for axis in group}
        return limits

    def _shrunk(self, run: Runner, group: list[Axis], others: dict[Axis, int]) -> tuple[dict[Axis, int], bool]:
        """The least sizes at which the file is right, and whether the original takes smaller ones."""
        start = min(map(self.size, group))
        step = 1 if start < _SMALL or self.grown([group], _ODD) else _ROUND

        def at(size: int) -> dict[Axis, int]:
            return others | {axis: self.size(axis) - start + size for axis in group}

        possible = _least(range(start % step or step, start + 1, step), lambda size: bool(self._resized(at(size))))
        taken = _least(range(possible, start + 1, step), lambda size: self.agrees(run, self._resized(at(size))))
        return at(taken), taken > possible and self._answers(self._resized(at(taken - step)))

    def _answers(self, shapes: Shapes | None) -> bool:
        try:
            return shapes is not None and bool(self._original(self._model.sample(shapes)))
        except MXNetError:
            return False

    def agrees(self, run: Runner, shapes: Shapes | None) -> bool:
        try:
            return shapes is not None and self._error(run, shapes) is not None
        except Exception:  # each runtime refuses a size in its own way
            return False

    # Values.

    def _original(self, inputs: Sequence[NDArray]) -> list[NDArray]:
        return listed(self.block(*inputs))

    def _refuse_a_blind_check(self) -> None:
        if self._tolerance == math.inf:
            return
        outputs = self._original(self._model.sample(self.shapes, seed=1))
        for name, output in zip(self._model.symbol.list_outputs(), outputs, strict=True):
            values = np.asarray(output, np.float64)
            finite = np.isfinite(values)
            if not values.size:
                continue
            if not finite.any():
                broken = (key for key, x in self._model.weights.items() if not np.isfinite(np.asarray(x, float)).all())
                cause = next((f" The weight {key!r} is not finite." for key in broken), "")
                raise MXNetError(
                    f"The original gives only NaN or infinity in {name} on random input, so the conversion cannot be "
                    f"checked.{cause} Nothing was written. --tolerance inf converts without comparing values."
                )
            if not finite.all():
                self._remarks[f"{1 - finite.mean():.0%} of {name} is NaN or infinite, in the original too."] = None
            elif values.size > 1 and values.min() == values.max():
                self._remarks[f"All of {name} was {values.min():g} on that input, so the check says little of it."] = (
                    None
                )

    def _error(self, run: Runner, shapes: Shapes) -> float:
        """The largest error, which is within the tolerance. The input is not the one that the export saw."""
        for seed in range(1, _TRIES + 1):
            inputs = self._model.sample(shapes, seed)
            try:
                return self._compare(inputs, [np.asarray(output, np.float64) for output in run(inputs)])
            except _Unsettled as error:
                failure = error
        raise failure

    def _compare(self, inputs: Sequence[NDArray], actual: list[Table]) -> float:
        arrays, names = self._original(inputs), self._model.symbol.list_outputs()
        expected = [np.asarray(output, np.float64) for output in arrays]
        if len(actual) != len(expected):
            raise Differs(f"The converted model has {len(actual)} outputs, and the original {len(expected)}.")
        for name, got, want in zip(names, actual, expected, strict=True):
            if got.shape != want.shape:
                raise Differs(f"The converted model gives {name} the shape {got.shape}, not {want.shape}.")
        if self._tolerance == math.inf:
            return 0.0
        usual = [2e-2 if output._data.itemsize == 2 else 1e-3 for output in arrays]
        allowed = usual if self._tolerance is None else [self._tolerance] * len(usual)
        errors = list(map(_relative_error, actual, expected))
        unsettled: set[int] = set()
        for group in _detections.sorted_groups(self._model.symbol._values, expected):
            if not all(errors[at] <= allowed[at] for at in group):
                error, has_ties = self._error_of_rows(inputs, actual, expected, group, max(allowed[at] for at in group))
                unsettled.update(group if has_ties else ())
                if error is not None:
                    for at in group:
                        errors[at] = min(error or 0, allowed[at])
        for at in sorted(range(len(names)), key=unsettled.__contains__):
            if not errors[at] <= allowed[at]:
                raise (_Unsettled if at in unsettled else Differs)(
                    f"The converted model differs from the original in {names[at]}, by {errors[at]:.2g} of its "
                    f"largest value where --tolerance allows {allowed[at]:g}. Nothing was written.{self._draws(at)}"
                )
        return max(errors)

    def _draws(self, output: int) -> str:
        for node in upstream([self._model.symbol._values[output]]):
            if node.op != VARIABLE and OPERATORS[node.op].draws(node.attrs, False):
                return (
                    f" Its node {node.name!r} draws random numbers. --tolerance inf converts without comparing values."
                )
        return ""

    def _error_of_rows(
        self, inputs: Sequence[NDArray], actual: list[Table], expected: list[Table], group: list[int], allowed: float
    ) -> tuple[float | None, bool]:
        """The error when rows with near ties may change places, and whether such ties decide which rows there are."""

        def tables(outputs: Sequence[Any]) -> list[Table]:
            chosen = [np.asarray(outputs[at], np.float64) for at in group]
            if any(x.shape != expected[at].shape for x, at in zip(chosen, group, strict=True)):
                return []
            return _detections.tables(chosen, [_scale(expected[at]) for at in group])

        def closest(outputs: Sequence[Any]) -> tuple[int, float] | None:
            pairs = zip(tables(outputs), tables(expected), strict=False)
            return min(filter(None, (_detections.strays(got, want, allowed) for got, want in pairs)), default=None)

        found = closest(actual)
        if found is not None and not found[0]:
            self._remarks["Rows with nearly equal scores came in another order."] = None
            return found[1], False
        # The original shows how many rows rounding alone can replace.
        own = [closest(self._original(_nudged(inputs, seed))) for seed in range(_TRIES)]
        replaced = max((each[0] for each in own if each), default=0)
        if found is not None and found[0] <= 1.5 * replaced:
            remark = "Some rows with nearly equal scores were others. Rounding replaces as many in the original."
            self._remarks[remark] = None
            return found[1], True
        return None, found is not None or None in own or replaced > 0

    # The report.

    def report(
        self,
        run: Runner,
        groups: Sequence[list[Axis]],
        inputs: Sequence[str],
        outputs: Sequence[str],
        most: Mapping[Axis, int] | None = None,
    ) -> list[str]:
        """Check the file on the given shapes, and on others along its open axes. The names are the file's own."""
        round_step, odd_step = (self.grown(groups, more) if groups else None for more in (_ROUND, _ODD))
        others = [round_step] if odd_step == round_step else [round_step, odd_step]
        error = max(self._error(run, shapes) for shapes in (self.shapes, *others) if shapes)
        remarks = list(self._remarks)  # the search for limits may add some that are about other sizes
        least, most = self._least_sizes(run, groups), most or {}

        def described(axis: Axis) -> str:
            if not any(axis in group for group in groups):
                return str(self.size(axis))
            if axis in most:
                return f"{least.get(axis, 1)}..{most[axis]}"
            return f"{least[axis]}+" if axis in least else "any"

        sizes = (f"{name}={','.join(described((name, at)) for at in range(len(self.shapes[name])))}" for name in inputs)
        verdict = f"the largest relative error is {error:.1e}"
        if self._tolerance == math.inf:
            verdict = "the shapes agree, and the values were not compared"
        lines = [f"Checked on random {self._model.describe_inputs()}: {verdict}.", *remarks]
        lines.append(f"Inputs: {', '.join(sizes)}. Outputs: {', '.join(outputs)}.")
        if round_step and not odd_step:
            lines.append(f"Like the original, it takes only some sizes along the open axes, such as steps of {_ROUND}.")
        if self._model.guessed and list(groups) != self.open_groups:
            lines.append("Some sizes are fixed at a guess. --input chooses others.")
        return lines


class _Unsettled(Differs):
    """A near tie may be the cause, so another input can tell."""


def _least(sizes: range, holds: Callable[[int], bool]) -> int:
    """By bisection. It is known to hold for the last."""
    low, high = 0, len(sizes) - 1
    if high and holds(sizes[0]):
        return sizes[0]
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(sizes[middle]) else (middle, high)
    return sizes[high]


def _scale(values: Table) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0) or 1)


def _relative_error(got: Table, want: Table) -> float:
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    return float(np.abs(got[~same] - want[~same]).max(initial=0) / _scale(want))


def _nudged(inputs: Sequence[NDArray], seed: int) -> list[NDArray]:
    """Changed by a few roundings. Whole numbers may be ids, and stay."""
    random, nudged = np.random.RandomState(seed), []
    for x in inputs:
        values = x.asnumpy()
        if values.dtype.kind == "f" and (values % 1).any():
            x = array(values * (1 + 8 * np.finfo(values.dtype).eps * random.uniform(-1, 1, x.shape)), dtype=x.dtype)
        nudged.append(x)
    return nudged
