"""Fills `nd`, `sym` and their submodules with a function for every operator."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

from .._core.errors import UnknownNameError, suggestion
from .._ops.registry import LISTENERS, OPERATORS, Operator, left_out
from .methods import Methods
from .numpy_methods import NumpyMode

Maker = Callable[[Operator, str], Callable[..., Any]]  # makes the function that offers an operator under a name
View = Callable[[str, types.ModuleType], types.ModuleType]  # shows a module of NumPy mode under another name
Written = TypeVar("Written", bound=Callable[..., object])
SUBMODULES = ("op", "_internal", "contrib", "linalg", "image", "random")
_PREFIXES = {f"_{name}_": name for name in ("contrib", "linalg", "image", "random")}
_NUMPY_MODE = ("np", "numpy", "npx", "numpy_extension")
CONVENIENCES: dict[tuple[str, str], Callable[..., Any]] = {}  # by (submodule, name)


def builds_symbols(F: types.ModuleType) -> bool:
    """Whether a convenience was called through `sym`, rather than through `nd`."""
    return F.__name__.endswith(".symbol")


def convenience(*paths: str) -> Callable[[Written], Written]:
    """Offer a function of `(F, ...)` in both `nd` and `sym`, under paths such as "zeros" or "random.normal"."""

    def register(function: Written) -> Written:
        for path in paths:
            submodule, _, name = path.rpartition(".")
            CONVENIENCES[submodule, name] = function
        return function

    return register


def places(key: str) -> Iterator[tuple[str, str]]:
    """Where MXNet offers an operator's name or alias, as (submodule, name). The top module is ""."""
    if key.startswith("_np"):  # those belong to mx.np
        return
    for prefix, submodule in _PREFIXES.items():
        if key.startswith(prefix):
            if submodule == "random":
                yield "_internal", key
            if submodule != "random" or key.endswith("_like"):
                yield submodule, key.removeprefix(prefix)
            return
    if key.startswith("_"):
        yield "_internal", key
    else:
        yield "", key
        yield "op", key


_KWARGS = inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)


@functools.lru_cache(maxsize=None, typed=True)  # most recur, and making thousands would slow the import
def _parameter(name: str, kind: inspect._ParameterKind, default: Hashable) -> inspect.Parameter:
    return inspect.Parameter(name, kind, default=default)


@functools.cache
def _public_signature(op: Operator, trailing: tuple[str, ...]) -> inspect.Signature:
    """The signature that users call: inputs, then attributes, then what every operator takes."""
    Parameter = inspect.Parameter
    kind = Parameter.KEYWORD_ONLY if op.variadic else Parameter.POSITIONAL_OR_KEYWORD
    listed = [name for name in op.inputs if not op.variadic and name not in op.unlisted]
    parameters = [Parameter(op.inputs[-1], Parameter.VAR_POSITIONAL)] if op.variadic else []
    for names, how in (((*listed, *op.positional_attrs(), *trailing), kind), (op.unlisted, Parameter.KEYWORD_ONLY)):
        parameters += [_parameter(name, how, op.defaults.get(name)) for name in names]
    return inspect.Signature([*parameters, _KWARGS])


def presented(
    function: Callable[..., Any], op: Operator, name: str, module: str, kind: type[Methods]
) -> Callable[..., Any]:
    """The function, with the name, signature and text under which it offers an operator."""
    function.__signature__ = _public_signature(op, kind._TRAILING)  # type: ignore[attr-defined]
    function._operator = op  # type: ignore[attr-defined]  # for `regluon check`
    return _named(function, name, module, op.fn.__doc__)


def _bound(written: Callable[..., Any], name: str, module: str, top: types.ModuleType) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return written(top, *args, **kwargs)

    function.__signature__ = inspect.signature(functools.partial(written, top))  # type: ignore[attr-defined]
    return _named(function, name, module, written.__doc__)


def _named(function: Callable[..., Any], name: str, module: str, doc: str | None) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = module, doc
    return function


def populate(package: str, kind: type[Methods], make: Maker, view: View | None = None) -> None:
    """Put the functions into the modules' own dictionaries, where libraries look for them."""
    top = kind._namespace = sys.modules[package]
    modules = {"": top}
    for name in SUBMODULES:
        path = f"{package}.{name}"
        modules[name] = sys.modules.setdefault(path, types.ModuleType(path, f"The `{name}` operators."))
        setattr(top, name, modules[name])

    def offer(op: Operator) -> None:
        if op.internal:
            return
        for key in (op.name, *op.aliases):
            for submodule, name in places(key):
                setattr(
                    modules[submodule], name, presented(make(op, name), op, name, modules[submodule].__name__, kind)
                )

    for op in dict.fromkeys(OPERATORS.values()):
        offer(op)
    LISTENERS.append(offer)
    for (submodule, name), written in CONVENIENCES.items():
        setattr(modules[submodule], name, _bound(written, name, modules[submodule].__name__, top))
    for module in modules.values():
        module.__getattr__ = functools.partial(_missing, module, modules, view)  # type: ignore[method-assign]


def _missing(
    module: types.ModuleType, modules: dict[str, types.ModuleType], view: View | None, name: str
) -> types.ModuleType:
    problem = f"{module.__name__} has no {name!r}."
    if name.startswith("__"):
        raise AttributeError(problem)
    if name in _NUMPY_MODE and module is modules[""]:
        found = NumpyMode.load_np() if name in ("np", "numpy") else NumpyMode.load_npx()
        if view is not None:
            found = view(f"{module.__name__}.{name}", found)
        setattr(module, name, found)
        return found
    short = modules[""].__name__.rpartition(".")[2].replace("ndarray", "nd").replace("symbol", "sym")
    for submodule, other in modules.items():
        if name in vars(other):
            raise UnknownNameError(f"{problem} Use {'.'.join(filter(None, ('mx', short, submodule, name)))}.")
    reason = left_out(name)
    raise UnknownNameError(f"{problem} {reason}" if reason else problem + suggestion(name, vars(module)))
