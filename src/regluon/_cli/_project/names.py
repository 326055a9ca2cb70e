"""Looks names up in the real modules, with the alias on. Nothing but regluon and what it needs is ever imported."""

from __future__ import annotations

import functools
import importlib
import importlib.resources
import importlib.util
import inspect
import json
import re
from collections.abc import Iterator
from types import CodeType, ModuleType

import numpy as np
import PIL

from ... import ndarray, symbol
from ..._compat import modules
from ..._compat.left_out import LEFT_OUT
from ..._core.errors import suggestion
from ..._core.homes import home_of
from . import removed
from .findings import Finding, from_error
from .values import Instance, Method, Namespace, Outcome, Real

MXNET = ("mxnet", "regluon", "horovod")
PACKAGES = {"numpy": f"NumPy {np.__version__}", "PIL": f"Pillow {PIL.__version__}"}
_SYSTEMS_OWN = ("os", "sys")  # what these lack here, they may have elsewhere
_INNER = "It is an inner part of MXNet. Use the public functions and classes instead."


def is_opened(module: str) -> bool:
    root = module.partition(".")[0]
    return root in (*MXNET, *PACKAGES, *_SYSTEMS_OWN, *removed.OPENED) or root in removed.SUCCESSORS


def is_regluons(name: str) -> bool:
    return name.partition(".")[0] in MXNET


def _path_of(owner: object) -> tuple[str, str]:
    """The module within the package, and for a class the start of its members' names."""
    if isinstance(owner, type):
        return owner.__module__.partition(".")[2], f"{owner.__name__}."
    return getattr(owner, "__name__", "").partition(".")[2], ""


def _mxnet_had(path: str, name: str) -> bool:
    served = modules.served_by().get(f"regluon.{path}".rstrip("."), ())
    records = [modules.records()[old] for old in served]
    return any(name in re.split(r"[ =]", f"{each['star']} {each['passed']} {each['classes']}") for each in records)


def _lack_of_regluons(owner: Real, name: str, error: Exception) -> Finding:
    path, prefix = _path_of(owner.value)
    problem = f"regluon has no {owner.name}.{name}."
    for pattern, _, reason in LEFT_OUT:
        if re.fullmatch(pattern, f"{path}:{prefix}{name}") or re.fullmatch(pattern, f"{path}.{name}:".lstrip(".")):
            return Finding("name", problem, re.sub(r"\[(.*?)\]\(.*?\)", r"\1", reason) + ".")
    advice = from_error("name", error, "").remedy
    if owner.name.startswith("horovod"):
        return Finding("name", problem, "docs/scaling.md lists the parts of Horovod that it has.")
    if advice and not advice.startswith("Did you mean"):
        return Finding("name", problem, advice)
    had = name in _former_members(owner.value) if isinstance(owner.value, type) else _mxnet_had(path, name)
    if had or name.startswith("_"):
        return Finding("name", problem, _INNER)
    nearest = suggestion(name, (each for each in dir(owner.value) if not each.startswith("_")))
    remedy = f"Nor did MXNet 1.9.1 offer it. If it is from a fork or another release, port it or remove it.{nearest}"
    return Finding("name", problem, remedy)


def _lack(owner: Real, name: str, error: Exception) -> Finding | None:
    root, whole = owner.name.partition(".")[0], f"{owner.name}.{name}"
    if root in MXNET:
        finding = _lack_of_regluons(owner, name, error)
    elif root in _SYSTEMS_OWN and whole not in removed.SUCCESSORS:
        return None
    else:
        successor = removed.SUCCESSORS.get(whole) or removed.SUCCESSORS.get(root)
        advice = from_error("removed", error, "").remedy if root == "numpy" else ""  # NumPy names the successor
        remedy = f"Use {successor}." if successor else advice or "Its release notes name what took its place."
        finding = Finding("removed", f"{PACKAGES.get(root, removed.PYTHON)} has no {whole}.", remedy)
    return finding._replace(raises=AttributeError, unless=f"lent:{name}")


def _imported(name: str) -> ModuleType | None:
    """It raises ImportError unless the module is merely absent."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if name.rpartition(".")[2] not in str(error.name).split("."):
            raise
    return None


@functools.cache
def module(name: str) -> Outcome:
    """What `import name` gives."""
    parent, _, child = name.rpartition(".")
    if "__main__" in name or (name.startswith("horovod.") and not name.startswith("horovod.mxnet")):
        return None
    owner = module(parent) if parent else None
    if parent and not isinstance(owner, Real):
        return owner
    if name in removed.SUCCESSORS and name not in removed.OPENED and not parent:
        if importlib.util.find_spec(name):
            return None
        found = None
    else:
        try:
            found = _imported(name)
        except ImportError:  # it needs a package that is not installed
            return None
    if found is not None:
        return Real(name, found)
    if not isinstance(owner, Real):
        return Finding("removed", f"{removed.PYTHON} has no {name}.", f"Use {removed.SUCCESSORS[name]}.", ImportError)
    if isinstance(nicknamed := vars(owner.value).get(child), ModuleType):
        real = nicknamed.__name__.replace("regluon", parent.partition(".")[0])
        return Finding("name", f"{name} is an attribute, not a path to import.", f"Write {real}.", ModuleNotFoundError)
    finding = _lack(owner, child, ImportError())
    return finding and finding._replace(raises=ModuleNotFoundError, unless=None)


def attribute(owner: Real, name: str) -> Outcome:
    is_module = isinstance(owner.value, ModuleType)
    if name.startswith("__") or not (is_module or isinstance(owner.value, type)):
        return None
    try:
        value = getattr(owner.value, name)
    except ImportError:
        return None
    except AttributeError as error:
        # Some other line may have imported it.
        if is_module and not isinstance(found := module(f"{owner.name}.{name}"), Finding):
            return found
        return _lack(owner, name, error)
    if isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in (*MXNET, owner.name.partition(".")[0]):
        return Real(value.__name__, value) if is_opened(value.__name__) else None  # one that the module had imported
    return Real(f"{owner.name}.{name}", value)


def star(source: Real) -> Iterator[tuple[str, Outcome]]:
    """What `from source import *` gives, and a finding for each name that it gave on MXNet and gives no more."""
    given = getattr(source.value, "__all__", None) or [name for name in vars(source.value) if name[0] != "_"]
    former = modules.records().get(source.name)
    for name in dict.fromkeys([*given, *(former["star"].split() if former else ())]):
        found = attribute(source, name)
        yield name, found._replace(raises=NameError) if isinstance(found, Finding) else found


def of_namespace(F: Namespace, name: str) -> Outcome:
    if F.origin != "hybrid_forward" and (hasattr(np.ndarray, name) or hasattr(ndarray.NDArray, name)):
        return None
    found = attribute(Real("mxnet.nd", ndarray), name)
    if not isinstance(found, Finding):
        return found
    if hasattr(symbol, name):
        return attribute(Real("mxnet.sym", symbol), name)
    return None if F.origin == "variable" else found


def _words(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _words(constant) if isinstance(constant, CodeType) else [str(constant)]


@functools.cache
def _mentioned_by(kind: type) -> set[str]:
    """Every name that a class's code uses, so also those that its instances get."""
    members = [member for base in kind.__mro__ for member in vars(base).values()]
    functions = [getattr(member, part, member) for member in members for part in ("fget", "fset", "__wrapped__")]
    return {word for function in filter(inspect.isfunction, functions) for word in _words(function.__code__)}


@functools.cache
def _recorded_members() -> dict[str, dict[str, str]]:
    return json.loads(importlib.resources.files("regluon._compat").joinpath("members.json").read_bytes())


@functools.cache
def _former_members(kind: type) -> set[str]:
    """What MXNet's class of that name and its instances had."""
    table = _recorded_members()
    line = [kind.__name__, *table.get(kind.__name__, {}).get("ancestors", "").split()]
    return {name for each in line if each in table for name in table[each]["names"].split()}


def of_instance(instance: Instance, name: str) -> Outcome:
    """Only what MXNet had is missed. Any other name may be a child's, or be set from outside."""
    kind = instance.kind
    member = inspect.getattr_static(kind, name, None)
    if inspect.isfunction(member) and instance.exact:
        return Method(f"{kind.__name__}.{name}", member)
    if name not in _former_members(kind) or hasattr(kind, name) or hasattr(kind, "__getattr__"):
        return None
    if name in _mentioned_by(kind):
        return None
    return Finding("name", f"regluon's {kind.__name__} has no {name}.", _INNER, AttributeError, f"word:{name}")


def is_regluons_class(kind: type) -> bool:
    return home_of(kind).startswith("regluon.")
