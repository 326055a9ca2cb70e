"""A model's weights: a copy on each context, and the dicts on the CPU that `get_params` hands out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import ndarray
from .._core.context import CPU, Context, device_of
from .._core.dtypes import DTypeLike, as_dtype
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError, suggestion
from .._core.memory import untouched_zeros
from ..ndarray import NDArray
from ._checkpoints import Arrays

Spec = tuple[tuple[int, ...], DTypeLike]


def _zeros(shape: tuple[int, ...], dtype: DTypeLike, context: Context) -> NDArray:
    """They take no time until they are written."""
    return NDArray(untouched_zeros(shape, as_dtype(dtype), device_of(context)), context)


class Weights:
    """Modules that are bound with `shared_module` have one of these between them."""

    absent: Sequence[str] = ()  # those that a loaded file lacked

    def __init__(self) -> None:
        self.args: Any = None
        self.auxs: Any = None
        self.copies: dict[str, list[NDArray]] = {}
        self._grads: dict[str, list[NDArray]] = {}
        self.dirty = False  # the copies have changed since `args` and `auxs` were written

    def twin(self) -> Weights:
        """The same values, for a module that stops sharing."""
        self.gather()
        other = Weights()
        other.args, other.auxs = ({name: x.copy() for name, x in table.items()} for table in (self.args, self.auxs))
        other.absent = self.absent
        return other

    def allocate(
        self, args: Mapping[str, Spec], auxs: Mapping[str, Spec], places: Mapping[str, list[Context]], keep_values: bool
    ) -> None:
        """Make the copies. With `keep_values` they are filled from the dicts, as after loading or an earlier bind."""
        self.gather()
        specs = {**args, **auxs}
        known = {**(self.args or {}), **(self.auxs or {})} if keep_values else {}
        values = {name: _fitting(name, known[name], shape) for name, (shape, _) in specs.items() if name in known}
        self.absent = [name for name in specs if keep_values and (name not in known or name in self.absent)]
        blanks = {}
        for name, (shape, dtype) in specs.items():
            if name not in self.copies or (self.copies[name][0].shape, self.copies[name][0].dtype) != (shape, dtype):
                self.copies[name] = [_zeros(shape, dtype, context) for context in places[name]]
                self._grads.pop(name, None)
                blanks[name] = _zeros(shape, dtype, CPU)
        hosts = blanks | values
        self.args, self.auxs = ({name: self._host(name, hosts.get(name)) for name in names} for names in (args, auxs))
        self._spread(values)

    def _host(self, name: str, value: NDArray | None) -> NDArray:
        model = self.copies[name][0]
        return model.copyto(CPU) if value is None else value.as_in_context(CPU).astype(model.dtype, copy=False)

    def grads(self, name: str, stype: str = "default") -> list[NDArray]:
        """The gradient buffers. The first call decides their storage."""
        if name not in self._grads:
            self._grads[name] = [ndarray.zeros(x.shape, x.context, x.dtype, stype) for x in self.copies[name]]
        return self._grads[name]

    def assign(self, values: Mapping[str, object]) -> None:
        """Change some weights: all of them, or none if one does not fit."""
        arrays = {name: _fitting(name, value, self.copies[name][0].shape) for name, value in values.items()}
        self._spread(arrays)
        self.absent = [name for name in self.absent if name not in arrays]
        for name in arrays:
            self._publish(name, self.copies[name][0])

    def expect_values(self) -> None:
        """A program may have filled an absent weight through an executor's arrays."""
        self.absent = [name for name in self.absent if not self.copies[name][0].asnumpy().any()]
        if self.absent:
            raise UsageError(
                f"No values were loaded for {listed(self.absent)}. Give them with "
                "set_params(..., allow_missing=True) or, if they are inputs, name them in data_names or state_names."
            )

    def _spread(self, values: Arrays) -> None:
        for name, value in values.items():
            for copy in self.copies[name]:
                value.copyto(copy)

    def _publish(self, name: str, value: NDArray) -> None:
        value.copyto(self.auxs[name] if name in self.auxs else self.args[name])

    def gather(self) -> None:
        """Bring the dicts up to date. Copies that differ, as BatchNorm's statistics do, are averaged."""
        if not self.dirty:
            return
        for name, (first, *others) in self.copies.items():
            if others:  # by differences, so that equal copies come out exactly
                first = first + sum(copy.as_in_context(first.context) - first for copy in others) / (len(others) + 1)
            self._publish(name, first)
        self.dirty = False


def _fitting(name: str, value: object, shape: tuple[int, ...]) -> NDArray:
    if isinstance(value, np.ndarray):
        value = ndarray.array(value, ctx=CPU, dtype=value.dtype)
    if not isinstance(value, NDArray):
        raise ArgumentTypeError(f"The value for {name!r} must be an NDArray, got {type(value).__name__}.")
    if value.shape != shape:
        raise ArgumentError(
            f"The value for {name!r} has shape {value.shape}, but with these inputs the model needs {shape}. "
            "No weight was changed."
        )
    return value


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def check_complete(names: Sequence[str], given: Iterable[str], argument: str) -> None:
    if absent := [name for name in names if name not in given]:
        raise ArgumentError(
            f"{argument} has no value for {listed(absent)}.{suggestion(absent[0], set(given) - set(names))} "
            "Pass allow_missing=True to do without, or put inputs in data_names or label_names."
        )
