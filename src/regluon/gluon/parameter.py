"""Parameters, and dictionaries of them."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any, TypedDict, Unpack

import numpy as np

from .. import initializer, ndarray
from .._core.context import Context
from .._core.dtypes import DTypeLike, as_dtype
from .._core.errors import ArgumentError, DeferredInitializationError, UsageError, suggestion
from .._formats.files import Path
from .._frontend.argument_types import ArrayLike
from ..ndarray import NDArray
from ..symbol import Symbol
from ._parameter import Constant, Parameter, context_list
from ._types import Contexts, Init, Sizes

__all__ = ["Parameter", "Constant", "ParameterDict", "DeferredInitializationError"]

tensor_types = (Symbol, NDArray)


class _Settings(TypedDict, total=False):
    """The arguments of a Parameter, after its name."""

    grad_req: str
    shape: Sizes | None
    dtype: DTypeLike
    lr_mult: float
    wd_mult: float
    init: Init
    allow_deferred_init: bool
    differentiable: bool
    stype: str
    grad_stype: str


class ParameterDict:
    """Parameters by their full names. `get` looks in `shared` before it makes a new one."""

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}

    @property
    def prefix(self) -> str:
        return self._prefix

    def __repr__(self) -> str:
        return f"{self._prefix + ' ' if self._prefix else ''}(\n" + "".join(f"  {p}\n" for p in self.values()) + ")"

    def __getitem__(self, name: str) -> Parameter:
        if name not in self._params:
            raise KeyError(f"There is no parameter {name!r}.{suggestion(name, self._params)}")
        return self._params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __contains__(self, name: object) -> bool:
        return name in self._params

    def keys(self) -> KeysView[str]:
        return self._params.keys()

    def values(self) -> ValuesView[Parameter]:
        return self._params.values()

    def items(self) -> ItemsView[str, Parameter]:
        return self._params.items()

    def _find(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)

    def get(self, name: str, **kwargs: Unpack[_Settings]) -> Parameter:
        """The parameter `prefix + name`, made with these arguments if it is new, and checked against them if not."""
        name = self._prefix + name
        param = self._find(name)
        if param is None:
            return self._params.setdefault(name, Parameter(name, **kwargs))
        for key, value in kwargs.items():
            existing = getattr(param, key, None)
            if value is None:
                continue
            if key == "shape" or (existing is None and hasattr(param, key)):
                setattr(param, key, value)
            elif existing is not None and not _same_setting(key, existing, value):
                raise UsageError(f"Parameter {name!r} already has {key}={existing!r}, so it cannot have {value!r}.")
        return param

    def get_constant(self, name: str, value: ArrayLike | None = None) -> Parameter:
        """The Constant `prefix + name`, made from `value` if it is new."""
        name = self._prefix + name
        param = self._find(name)
        if param is None:
            if value is None:
                raise KeyError(f"There is no constant {name!r}. Give a value to make one.")
            return self._params.setdefault(name, Constant(name, value))
        if value is not None:
            if not isinstance(param, Constant):
                raise UsageError(f"{name!r} is already a parameter, not a constant.")
            if not np.array_equal(param.value.asnumpy(), np.asarray(value, param.value.dtype)):
                raise UsageError(f"The constant {name!r} already has another value.")
        return param

    def update(self, other: ParameterDict | Mapping[str, Parameter]) -> None:
        """Take in another dictionary's parameters."""
        for name, param in other.items():
            if self._params.get(name, param) is not param:
                raise UsageError(f"Two different parameters are both named {name!r}. Give their blocks other prefixes.")
        self._params.update(other.items())

    def initialize(
        self, init: Init = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """Initialize every parameter: by its own initializer if it has one, else by `init` (Uniform by default)."""
        contexts = context_list(ctx)
        init = initializer.Uniform() if init is None else initializer.create(init) if isinstance(init, str) else init
        if verbose:
            init.set_verbosity(verbose=True)  # type: ignore[attr-defined]
        for param in self.values():
            param.initialize(None, contexts, init, force_reinit)

    def zero_grad(self) -> None:
        for param in self.values():
            param.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move every parameter to other contexts."""
        for param in self.values():
            param.reset_ctx(ctx)

    def list_ctx(self) -> list[Context]:
        return list(dict.fromkeys(context for param in self.values() for context in param.list_ctx()))

    def setattr(self, name: str, value: object) -> None:
        """Set an attribute, such as grad_req or lr_mult, on every parameter."""
        for param in self.values():
            setattr(param, name, value)

    def save(self, filename: Path, strip_prefix: str = "") -> None:
        """Write the values under their full names, less `strip_prefix`."""
        for name in self:
            if not name.startswith(strip_prefix):
                raise ArgumentError(f"Cannot strip {strip_prefix!r} from {name!r}. Make layers inside name_scope().")
        ndarray.save(filename, {name.removeprefix(strip_prefix): param._reduce() for name, param in self.items()})

    def load(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read values by their full names, from a saved dictionary or an export."""
        arrays = named_arrays(filename)
        self.load_dict(arrays, ctx, allow_missing, ignore_extra, restore_prefix, filename, cast_dtype, dtype_source)

    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: Path | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Like `load`, from arrays in memory."""
        arrays = {restore_prefix + without_kind(name): values for name, values in param_dict.items()}
        source = "the dictionary" if filename is None else str(filename)
        load_into(self._params, arrays, source, ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)


def _same_setting(key: str, a: Any, b: Any) -> bool:
    if key == "dtype":
        return as_dtype(a) is as_dtype(b)
    if key == "init" and a is not b:
        a, b = (initializer.create(init) if isinstance(init, str) else init for init in (a, b))
        return type(a) is type(b) and a.dumps() == b.dumps()
    return bool(a == b)


def without_kind(name: str) -> str:
    """A parameter's name without the mark that an export puts before it."""
    return name[4:] if name.startswith(("arg:", "aux:")) else name


def named_arrays(filename: Path) -> dict[str, NDArray]:
    return by_name(ndarray.load(filename), filename)


def by_name(arrays: list[NDArray] | dict[str, NDArray], filename: Path) -> dict[str, NDArray]:
    """Arrays that have just been read from a file."""
    if isinstance(arrays, list) and arrays:
        raise UsageError(f"{filename} holds a list of arrays without names, so it cannot fill parameters.")
    named: dict[str, NDArray] = dict(arrays)  # type: ignore[arg-type]
    for array in named.values():
        vars(array)["_unclaimed"] = True  # a parameter may keep it, so that loading needs the memory only once
    return named


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def load_into(
    params: Mapping[str, Parameter],
    arrays: Mapping[str, NDArray],
    source: str,
    ctx: Contexts,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """Check everything first, so that a failed load changes no weight."""
    found = {name: param for name, param in params.items() if name in arrays}
    filled = set(found.values())  # a shared parameter has several names, and one is enough
    missing = [name for name, param in params.items() if param not in filled]
    extra = [name for name in arrays if name not in params]
    if missing and not allow_missing:
        advice = "Check that the block is built as the saved one was, or pass allow_missing=True."
        if extra and not found and "." in missing[0] and not any("." in name for name in extra):
            advice += (
                "\n  The file goes by the parameters' own names, as export() writes them. "
                "Give the block the prefix that it had then, or use SymbolBlock.imports."
            )
        raise UsageError(
            f"Parameter {_some(missing)} is missing in {source}, which holds {_some(extra or list(arrays)) or 'none'}. "
            + advice
        )
    if extra and not ignore_extra:
        raise UsageError(
            f"{source} holds {_some(extra)}, which the block lacks. To skip those, pass ignore_extra=True."
        )
    if ctx is not None:
        context_list(ctx)
    for name, param in found.items():
        try:
            param._check_load(arrays[name], ctx, cast_dtype, dtype_source)
        except UsageError as error:
            raise UsageError(f"Cannot load {name!r} from {source}: {error}") from None
    for name, param in found.items():
        param._load_init(arrays[name], ctx, cast_dtype, dtype_source)
