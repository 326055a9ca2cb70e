"""Checks of a Symbol's outputs and gradients.

`location` holds its arguments and `aux_states` its auxiliary states, as lists in the symbol's order or as dictionaries.
NumPy arrays among them are cast to `dtype`, unless that is "asnumpy".
"""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import ndarray as nd
from .._core import checks
from .._core.context import ContextLike, as_context
from .._core.errors import UsageError, suggestion
from .._frontend.argument_types import ArrayLike
from ..executor import Executor
from ..ndarray import NDArray
from ..symbol import Symbol
from ._compare import NumpyDType, Tolerance, as_numpy, assert_almost_equal, default_numeric_eps, get_tolerance

Given = NDArray | Iterable[ArrayLike] | Mapping[str, ArrayLike]  # in the symbol's order, or by name


def _by_name(what: str, given: Any, names: Sequence[str], whole: bool = True) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        given = [given] if isinstance(given, NDArray) else list(given)
        if len(given) > len(names):
            raise UsageError(f"{what} has {len(given)} entries, for {list(names)}.")
        given = dict(zip(names, given, strict=False))
    for name in given.keys() - set(names):
        raise UsageError(f"{what} has {name!r}, which is not among {list(names)}.{suggestion(name, names)}")
    if whole and (missing := [name for name in names if name not in given]):
        raise UsageError(f"{what} lacks {', '.join(missing)}.")
    return dict(given)


def _for_outputs(what: str, given: Any, sym: Symbol) -> list[Any]:
    """By position, since outputs may share a name. A list may leave out the last ones."""
    if isinstance(given, Mapping):
        named = _by_name(what, given, sym.list_outputs())
        return [named[name] for name in sym.list_outputs()]
    return list(_by_name(what, given, [f"output {i}" for i in range(len(sym))], whole=False).values())


def _array(values: ArrayLike, ctx: ContextLike, dtype: NumpyDType) -> NDArray:
    if isinstance(values, NDArray):
        return values.as_in_context(as_context(ctx))
    keep = isinstance(dtype, str) and dtype == "asnumpy"
    return nd.array(values, ctx, np.asarray(values).dtype if keep else dtype)


def _requests(sym: Symbol, grad_req: str | Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    names = sym.list_arguments()
    given = (
        dict.fromkeys(names, grad_req) if isinstance(grad_req, str) else _by_name("grad_req", grad_req, names, False)
    )
    return {name: given.get(name, "null") for name in names}


class _Bound:
    """An executor whose gradient arrays start out as noise, which shows whether they are written or added to."""

    def __init__(
        self,
        sym: Symbol,
        location: Given,
        aux_states: Given | None,
        ctx: ContextLike,
        dtype: NumpyDType,
        requests: Any = (),
        stypes: Any = None,
    ) -> None:
        args, self.states = (
            {name: _array(values, ctx, dtype) for name, values in named.items()}
            for named in (
                _by_name("location", location, sym.list_arguments()),
                _by_name("aux_states", () if aux_states is None else aux_states, sym.list_auxiliary_states()),
            )
        )
        self.requests = dict(requests)
        self.noise = {name: np.random.normal(0, 0.1, args[name].shape).astype(args[name].dtype) for name in requests}
        self.grads = {name: _array(noise, ctx, "asnumpy") for name, noise in self.noise.items()}
        for name, stype in _by_name("The gradients' stypes", stypes or (), sym.list_arguments(), whole=False).items():
            if name in self.grads and stype is not None:
                self.grads[name] = self.grads[name].tostype(stype)
        self.executor: Executor = sym.bind(
            as_context(ctx), args, self.grads or None, self.requests or "null", self.states
        )

    def check_gradient(
        self, name: str, expected: Any, source: str, rtol: Tolerance, atol: Tolerance, equal_nan: bool
    ) -> None:
        found, request = self.grads[name].asnumpy(), self.requests[name]
        if request == "null":
            assert_almost_equal(self.noise[name], found, 0, 0, (f"untouched gradient of {name}", "after backward"))
            return
        found = found - self.noise[name] if request == "add" else found
        assert_almost_equal(expected, found, rtol, atol, (f"{source} gradient of {name}", "backward"), equal_nan)


def simple_forward(sym: Symbol, ctx: ContextLike = None, is_train: bool = False, **inputs: ArrayLike) -> Any:
    """The output for some NumPy arrays, as a NumPy array; or a list of the outputs."""
    executor = sym.bind(as_context(ctx), {name: _array(values, ctx, np.float32) for name, values in inputs.items()})
    outputs = [output.asnumpy() for output in executor.forward(is_train)]
    return outputs if len(outputs) != 1 else outputs[0]


def check_symbolic_forward(
    sym: Symbol,
    location: Given,
    expected: Given,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    aux_states: Given | None = None,
    ctx: ContextLike = None,
    equal_nan: bool = False,
    dtype: NumpyDType = np.float32,
) -> list[NDArray]:
    """Fail unless the outputs in predict mode are the `expected` ones. Returns them."""
    wanted = _for_outputs("expected", expected, sym)
    if not wanted:
        raise UsageError("check_symbolic_forward: expected is empty, so there is nothing to check.")
    outputs = _Bound(sym, location, aux_states, ctx, dtype).executor.forward(is_train=False)
    for name, right, output in zip(sym.list_outputs(), wanted, outputs, strict=False):
        assert_almost_equal(right, output, rtol, atol, (f"expected {name}", "forward"), equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: Given,
    out_grads: Given | None,
    expected: Given,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    aux_states: Given | None = None,
    grad_req: str | Sequence[str] | Mapping[str, str] = "write",
    ctx: ContextLike = None,
    grad_stypes: Mapping[str, str] | None = None,
    equal_nan: bool = False,
    dtype: NumpyDType = np.float32,
) -> dict[str, NDArray]:
    """Fail unless the arguments in `expected` get those gradients, in the way that `grad_req` asks. Returns them."""
    wanted, requests = _by_name("expected", expected, sym.list_arguments(), whole=False), _requests(sym, grad_req)
    if not wanted:
        raise UsageError("check_symbolic_backward: expected is empty, so there is nothing to check.")
    bound = _Bound(sym, location, aux_states, ctx, dtype, {name: requests[name] for name in wanted}, grad_stypes)
    outputs = bound.executor.forward(is_train=True)
    heads = _for_outputs("out_grads", () if out_grads is None else out_grads, sym)
    bound.executor.backward([_array(head, ctx, output.dtype) for head, output in zip(heads, outputs, strict=False)])
    for name, right in wanted.items():
        bound.check_gradient(name, right, "expected", rtol, atol, equal_nan)
    return bound.grads


def _slopes(target: NDArray, eps: float, measure: Callable[[], np.ndarray]) -> np.ndarray:
    """Central differences of `measure().sum()` by each element of an array, which is left as it was."""
    point, slopes = target.asnumpy(), np.zeros(target.shape)
    if point.dtype.kind != "f":
        return slopes
    for index in np.ndindex(*target.shape):
        centre, sides = point[index], []
        for step in (eps / 2, -eps / 2):
            point[index] = float(centre) + step
            target[:] = point
            sides.append((float(point[index]), measure()))
        point[index] = centre
        (right, high), (left, low) = sides
        if right == left:
            raise UsageError(f"A step of {eps:g} is lost in the {point.dtype} value {centre}. Take a larger one.")
        slopes[index] = (high - low).sum() / (right - left)  # the step as it was rounded
    target[:] = point
    return slopes


def _measure(executor: Executor, states: Mapping[str, ArrayLike], training: bool, weights: Sequence[Any]) -> np.ndarray:
    for name, values in states.items():
        executor.aux_dict[name][:] = values
    outputs = zip(executor.forward(is_train=training), weights, strict=False)
    return np.concatenate([np.ravel(output.asnumpy().astype(np.float64) * weight) for output, weight in outputs])


def numeric_grad(
    executor: Executor,
    location: Mapping[str, ArrayLike],
    aux_states: Mapping[str, ArrayLike] | None = None,
    eps: float = 0.0001,
    use_forward_train: bool = True,
    dtype: NumpyDType = np.float32,
) -> dict[str, np.ndarray]:
    """The gradients of the sum of an executor's first output at `location`, by central differences."""
    for name, values in location.items():
        executor.arg_dict[name][:] = values
    states = {name: as_numpy(values) for name, values in (aux_states or {}).items()}

    def measure() -> np.ndarray:
        return _measure(executor, states, use_forward_train, [1])

    return {name: _slopes(executor.arg_dict[name], eps, measure).astype(dtype) for name in location}


def check_numeric_gradient(
    sym: Symbol,
    location: Given,
    aux_states: Given | None = None,
    numeric_eps: float | None = None,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    grad_nodes: Iterable[str] | Mapping[str, str] | None = None,
    use_forward_train: bool = True,
    ctx: ContextLike = None,
    grad_stype_dict: Mapping[str, str] | None = None,
    dtype: NumpyDType = np.float32,
) -> None:
    """Fail unless `backward` agrees with finite differences, for a random weighting of the outputs.

    `grad_nodes` names the arguments to check, or maps them to a `grad_req`. By default it is all of them.
    """
    checks.choice("check_numeric_gradient", "dtype", np.dtype(dtype).name, ("float16", "float32", "float64"))
    if not isinstance(grad_nodes, Mapping):
        grad_nodes = dict.fromkeys(sym.list_arguments() if grad_nodes is None else grad_nodes, "write")
    requests = _by_name("grad_nodes", grad_nodes, sym.list_arguments(), whole=False)
    given = _by_name("location", location, sym.list_arguments())
    point = {name: _array(values, ctx, dtype).copy() for name, values in given.items()}  # one array may serve twice
    bound = _Bound(sym, point, aux_states, ctx, dtype, requests, grad_stype_dict)
    executor, states = bound.executor, {name: state.asnumpy() for name, state in bound.states.items()}
    outputs = executor.forward(is_train=use_forward_train)
    weights = [np.random.uniform(0.1, 1.1, output.shape).astype(output.dtype) for output in outputs]
    executor.backward([_array(weight, ctx, "asnumpy") for weight in weights], is_train=use_forward_train)

    def measure() -> np.ndarray:
        return _measure(executor, states, use_forward_train, weights)

    # The least precise array limits how small a step can be.
    floats = [x for x in (*executor.arg_arrays, *outputs) if np.dtype(x.dtype).kind == "f"]
    eps = max((get_tolerance(x, numeric_eps, default_numeric_eps()) for x in floats), default=0)
    for name, request in requests.items():
        argument = executor.arg_dict[name]
        slopes = None if request == "null" else _slopes(argument, eps, measure).astype(argument.dtype)
        if np.dtype(argument.dtype).kind == "f":
            bound.check_gradient(name, slopes, "numerical", rtol, atol, equal_nan=False)


def _pass(executor: Executor, sym: Symbol, training: bool) -> dict[str, NDArray]:
    """The outputs, and in training the gradients of half their squares."""
    results = {name: x.copy() for name, x in zip(sym.list_outputs(), executor.forward(training), strict=True)}
    if training:
        executor.backward([output.copy() for output in executor.outputs])
        results |= {name: grad for name, grad in executor.grad_dict.items() if grad is not None}
    return results


def check_consistency(
    sym: Symbol | Sequence[Symbol],
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: str | Sequence[str] | Mapping[str, str] = "write",
    arg_params: Mapping[str, ArrayLike] | None = None,
    aux_params: Mapping[str, ArrayLike] | None = None,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    raise_on_err: bool = True,
    ground_truth: Mapping[str, ArrayLike] | None = None,
    equal_nan: bool = False,
    use_uniform: bool = False,
    rand_type: NumpyDType = np.float64,
) -> Mapping[str, ArrayLike]:
    """Fail unless a symbol, or one for each entry, gives the same outputs and gradients in several settings.

    Each entry of `ctx_list` holds keywords of `simple_bind`. Arguments that `arg_params` lacks are random. The
    yardstick is `ground_truth`, or else the most precise setting, and is returned by name.
    """
    symbols = [sym] * len(ctx_list) if isinstance(sym, Symbol) else list(sym)
    if len(ctx_list) < 2 or len(symbols) != len(ctx_list):
        raise UsageError(f"check_consistency needs two or more settings and a symbol for each, got {len(ctx_list)}.")
    if len({(tuple(one.list_arguments()), tuple(one.list_outputs())) for one in symbols}) > 1:
        raise UsageError("check_consistency: the symbols' arguments and outputs must have the same names.")
    executors = [one.simple_bind(grad_req=grad_req, **setting) for one, setting in zip(symbols, ctx_list, strict=True)]
    values = {**(arg_params or {}), **(aux_params or {})}
    for name, array in executors[0].arg_dict.items():
        if name not in values:
            draw = np.random.uniform(-0.92, 0.92, array.shape) if use_uniform else np.random.normal(size=array.shape)
            values[name] = (scale * draw).astype(rand_type)
    for executor in executors:
        for name, array in (executor.arg_dict | executor.aux_dict).items():
            array[:] = values.get(name, 0)
    best = int(np.argmax([np.dtype(executor.outputs[0].dtype).itemsize for executor in executors]))
    for training in (False, True) if any(grad is not None for grad in executors[0].grad_arrays) else (False,):
        results = [_pass(executor, symbols[0], training) for executor in executors]
        truth = results[best] if ground_truth is None else ground_truth
        for position, result in enumerate(results):
            if result is truth:
                continue
            for name in result:
                label = f"{name} in setting {position} ({'training' if training else 'predicting'})"
                try:
                    assert_almost_equal(result[name], truth[name], rtol, atol, (label, "the yardstick"), equal_nan)
                except AssertionError as error:
                    if raise_on_err:
                        raise
                    logging.getLogger(__package__).warning("%s", error)
    return truth


def check_speed(
    sym: Symbol,
    location: Mapping[str, NDArray | np.ndarray] | None = None,
    ctx: ContextLike = None,
    N: int = 20,
    grad_req: str | Sequence[str] | Mapping[str, str] | None = None,
    typ: str = "whole",
    **kwargs: Any,
) -> float:
    """The seconds that a "forward" pass takes, or a "whole" one with backward. Give `location`, or shapes by name."""
    whole = checks.choice("check_speed", "typ", typ, ("whole", "forward")) == "whole"
    shapes: dict[str, Any] = kwargs | {name: values.shape for name, values in (location or {}).items()}
    executor = sym.simple_bind(as_context(ctx), grad_req=grad_req or "write", **shapes)
    for name, array in executor.arg_dict.items():
        array[:] = location[name] if location and name in location else np.random.normal(size=array.shape)

    def seconds(passes: int) -> float:
        start = time.perf_counter()
        for _ in range(passes):
            outputs = executor.forward(is_train=whole)
            if whole:
                executor.backward(outputs)
        nd.waitall()
        return time.perf_counter() - start

    seconds(2)  # the first pass records, and the second compiles
    return seconds(checks.count("check_speed", "N", N)) / N


def same_symbol_structure(sym1: Symbol, sym2: Symbol) -> bool:
    """Whether two graphs have the same operators in the same order. Names and attributes do not count."""
    first, second = ([node["op"] for node in json.loads(sym.tojson())["nodes"]] for sym in (sym1, sym2))
    return first == second
