"""Private names of MXNet's that libraries use, as views of regluon's own state. Only the alias adds them."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

from .. import ndarray, symbol
from .._core.context import Context
from .._core.errors import UsageError
from ..gluon import HybridBlock, Parameter, SymbolBlock
from ..ndarray import NDArray, _structure
from .surroundings.hooks import when_imported
from .surroundings.lending import look_further

_PACKAGE = __name__.partition(".")[0]
Nesting = int | list["Nesting"] | tuple["Nesting", ...]  # MXNet's description of a block's inputs or outputs


class _Copies(list[NDArray]):
    """A parameter's array on each context. MXFusion assigns an item, to run a block on weights that it has drawn."""

    def __init__(self, arrays: dict[Context, NDArray]) -> None:
        super().__init__(arrays.values())
        self._arrays = arrays

    def __setitem__(self, index: Any, array: Any) -> None:
        self._arrays[list(self._arrays)[index]] = array
        super().__setitem__(index, array)


class _Gradients(list[NDArray]):
    pass


def _follows_data(self: Parameter, value: object) -> None:
    """GluonNLP copies these one by one after `_data`, and here they have come with it."""


class _ParameterNames(Parameter):
    _trainer = None

    @property
    def _data(self) -> _Copies | None:
        return _Copies(self._arrays) if self._arrays else None

    @_data.setter
    def _data(self, arrays: list[NDArray] | None) -> None:
        self._arrays.clear()
        self._arrays.update({array.context: array for array in arrays or ()})

    def _gradients(self) -> _Gradients | None:
        return _Gradients(self.list_grad()) if self._arrays and self._learns else None

    def _positions(self) -> list[list[int | None]] | None:
        """Where each context's array is in `_data`: for GPUs and then for CPUs, by device number."""
        table: list[list[int | None]] = [[], []]
        for position, context in enumerate(self._arrays):
            row = table[context.device_typeid % 2]
            row += [None] * (context.device_id + 1 - len(row))
            row[context.device_id] = position
        return table if self._arrays else None

    _grad = property(_gradients, _follows_data)
    _ctx_map = property(_positions, _follows_data)
    _ctx_list = property(lambda self: list(self._arrays) or None, _follows_data)

    def _check_and_get(
        self, arr_list: list[NDArray] | None, ctx: Context | type[list[NDArray]] | None
    ) -> NDArray | list[NDArray]:
        """The class `list` as `ctx` asks for all copies."""
        if isinstance(arr_list, _Gradients):
            return arr_list if isinstance(ctx, type) else self.grad(ctx)
        return self.list_data() if isinstance(ctx, type) else self._array(ctx)


def _nesting(value: object) -> Nesting:
    """As `gluon.block._flatten` describes it, from nested lists that say where there is an array and where None."""
    if isinstance(value, dict):
        raise UsageError("MXNet's formats of inputs and outputs cannot describe a dict. Use a list.")
    return list(map(_nesting, value)) if isinstance(value, (list, tuple)) else 0 if value else -1


def _layout_of(nesting: Nesting) -> _structure.Layout:
    """The other way round. A positive number stands for a list of that many arrays."""
    if isinstance(nesting, (list, tuple)):
        return list, None, tuple(map(_layout_of, nesting))
    if nesting < 0:
        return _structure.NOTHING
    return (list, None, (None,) * nesting) if nesting else None


class _HybridBlockNames(HybridBlock):
    """GluonTS saves the formats beside an exported graph, and gives them to the SymbolBlock that it loads."""

    @property
    def _in_format(self) -> Nesting | None:
        example = self._cache.example
        if "_in_format" in vars(self) or example is None:
            return vars(self).get("_in_format")
        positional, _ = _structure.rebuild(example.layout, [leaf is not None for leaf in example.leaves])
        return _nesting(positional)

    @_in_format.setter
    def _in_format(self, nesting: Nesting | None) -> None:
        vars(self)["_in_format"] = nesting

    @property
    def _out_format(self) -> Nesting | None:
        if "_out_format" in vars(self) or self._cache.example is None:
            return vars(self).get("_out_format")
        from .._export import files

        return _nesting(files.lower(self).results)

    @_out_format.setter
    def _out_format(self, nesting: Nesting | None) -> None:
        vars(self)["_out_format"] = nesting
        if isinstance(self, SymbolBlock) and nesting is not None:
            self._layout = _layout_of(nesting)
            self._clear_cached_op()

    @property
    def _cached_graph(self) -> tuple[list[symbol.Symbol], symbol.Symbol] | tuple[()]:
        """The input variables and the output of a hybridized block, as Symbols, once it has been called."""
        if isinstance(self, SymbolBlock):
            return list(map(symbol.var, self._input_names)), self._symbol
        if not self._active or self._cache.example is None:
            return ()
        from .._export import files

        graph, weights, *_ = files.lower(self)
        return [symbol.var(name) for name in graph.list_inputs() if name not in weights], graph


def _lend(names: type, kind: type) -> None:
    for name, value in vars(names).items():
        if not name.startswith("__"):
            setattr(kind, name, value)


def _offer_loaders_parts(module: ModuleType) -> None:
    """For `from mxnet.gluon.data import dataloader`, which finds regluon's own module without asking the alias."""

    def find(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(f"{__package__}.dataloader"), name)

    look_further(module, find)


def install() -> None:
    _lend(_ParameterNames, Parameter)
    _lend(_HybridBlockNames, HybridBlock)
    ndarray.__name__, symbol.__name__ = "mxnet.ndarray", "mxnet.symbol"  # blocks tell them apart by `F.__name__`
    when_imported(f"{_PACKAGE}.gluon.data.dataloader", _offer_loaders_parts)
