"""Whether regluon takes a call: its operator's attributes, its keywords, and the values that it refuses."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping

from ..._compat.horovod.mxnet import collectives
from ..._core.errors import MXNetError, UnsupportedError, suggestion
from ..._ops.registry import Operator
from ...gluon import Trainer
from ...kvstore._create import create, refuse_servers
from ...profiler._control import _this_process
from ...symbol._json import split_notes
from . import names, removed
from .findings import Finding, from_error
from .values import Method, Real, Text, Value

_OF_EVERY_OPERATOR = ("name", "attr", "out", "ctx")
_UNKNOWN = object()


def _refusal(function: Callable[..., object], *args: object) -> Iterator[Finding]:
    try:
        function(*args)
    except UnsupportedError as error:
        yield from_error("call", error, "Remove the call, or the extension that needs it.")
    except MXNetError:  # a mistake that MXNet refused too
        return


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return _UNKNOWN


def _of_operator(op: Operator, call: ast.Call) -> Iterator[Finding]:
    given = {keyword.arg: _literal(keyword.value) for keyword in call.keywords if keyword.arg}
    for name, value in split_notes(op, given)[0].items():
        if name in (*op.inputs, *_OF_EVERY_OPERATOR, op.count) or (op.variadic and value is _UNKNOWN):
            continue
        try:
            if name not in op.attrs and name not in op.renamed:
                if not op.open_attrs:
                    op._spare(name, None)
            elif value is not _UNKNOWN and value is not None:
                op.parser(op.renamed.get(name, name))(value)
        except MXNetError as error:
            finding = from_error("call", error, "It may be from a fork of MXNet. Change the value.")
            is_value = not finding.problem.startswith(op.name)
            yield finding._replace(problem=f"{op.name}: {name} {finding.problem}") if is_value else finding


@functools.cache
def _keywords(function: Callable[..., object]) -> list[str] | None:
    """Those that it takes, or None for any. A function in C, or a wrapper, may take more than it says."""
    inner = function.__init__ if isinstance(function, type) else function  # type: ignore[misc]
    inner = getattr(inner, "_implementation", inner)  # of NumPy's functions
    if not inspect.isfunction(inner) or (isinstance(function, type) and function.__new__ is not object.__new__):
        return None
    parameters = inspect.signature(inner, follow_wrapped=False).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return [parameter.name for parameter in parameters]


def _of_signature(name: str, function: Callable[..., object], call: ast.Call, ours: bool) -> Iterator[Finding]:
    taken = _keywords(function)
    for keyword in call.keywords:
        if taken is not None and keyword.arg and keyword.arg not in taken:
            owner = "regluon" if ours else names.PACKAGES.get(name.partition(".")[0], removed.PYTHON)
            others = ", ".join(each for each in taken if each != "self") or "none"
            remedy = f"It takes {others}.{suggestion(keyword.arg, taken)}"
            yield Finding("call" if ours else "removed", f"{name} has no {keyword.arg}= in {owner}.", remedy, TypeError)


def _only_refuses(function: Callable[..., object]) -> Iterator[Finding]:
    """Such a function says so with NoReturn, and does nothing but raise."""
    inner = function.__init__ if isinstance(function, type) else function  # type: ignore[misc]
    if inspect.isfunction(inner) and "NoReturn" in str(inner.__annotations__.get("return")):
        parameters = inspect.signature(function).parameters.values()
        required = [each.name.upper() for each in parameters if each.default is each.empty and each.name != "kwargs"]
        yield from _refusal(function, *required)


def _of_values(function: object, arguments: Mapping[int | str, Value]) -> Iterator[Finding]:
    """These go by the keyword, since the Module or the Trainer that gets it is often not known."""
    stores = [arguments.get("kvstore")]
    if function is create:
        stores += [arguments.get(0), arguments.get("name")]
    if function is Trainer:
        stores.append(arguments.get(3))
    if isinstance(option := arguments.get(0), Text) and option.text.replace("_", "-") in ("--kv-store", "--kvstore"):
        stores.append(arguments.get("default"))
    for store in stores:
        if isinstance(store, Text):
            yield from _refusal(refuse_servers, store.text)
    if isinstance(process := arguments.get("profile_process"), Text):
        yield from _refusal(_this_process, "profile_process", process.text)
    if isinstance(op := arguments.get("op"), Real) and isinstance(op.value, collectives.Reduction):
        yield from _refusal(collectives._reduction, op.value, None)


def findings(callee: Value, call: ast.Call, arguments: Mapping[int | str, Value]) -> Iterator[Finding]:
    function = callee.value if isinstance(callee, Real) else callee.function if isinstance(callee, Method) else None
    yield from _of_values(function, arguments)
    if not isinstance(callee, (Real, Method)) or not callable(function):
        return
    ours = isinstance(callee, Method) or names.is_regluons(callee.name)
    if isinstance(op := getattr(function, "_operator", None), Operator):
        yield from _of_operator(op, call)
        return
    if ours:
        yield from _only_refuses(function)
    elif finding := removed.in_call(callee.name, call):
        yield finding
    if call.keywords:
        yield from _of_signature(callee.name, function, call, ours)
