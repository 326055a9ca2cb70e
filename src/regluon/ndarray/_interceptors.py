"""The one way in which mixed precision, hybridized calls, exports, hooks and the profiler enter the dispatcher.

Each is an Interceptor in this thread's `active.chain`. A fast path may skip the dispatcher only while that is empty.
"""

from __future__ import annotations

import enum
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from .._core.context import Context
from .._ops.registry import Operator

if TYPE_CHECKING:
    from ._array import NDArray


@dataclass(slots=True, eq=False)
class OpCall:
    """One use of an operator on dense arrays."""

    op: Operator
    inputs: Sequence[NDArray | None]
    attrs: dict[str, Any]  # parsed; shared between calls, so never changed
    given: dict[str, Any]  # as the user wrote them, if a tracer is `verbatim`
    ctx: Context
    name: str | None
    kind: type[NDArray]  # the class of the results


class Stage(enum.IntEnum):
    """The order in which interceptors get a call. Each stage has one at most."""

    CONVERSION = 0
    TRACING = 1
    TIMING = 2


class Interceptor(Protocol):
    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        """The call's results. `_dispatch.proceed(call, rest)` hands it on."""


Chain = tuple[Interceptor, ...]
Turn = Callable[[list[Any]], list[Any]]  # a loop's body: from the rows and the states, the outputs and the new states


class ControlFlow(Protocol):
    """What runs `foreach`, `while_loop` and `cond` in place of the plain code."""

    def foreach(self, step: Turn, data: list[NDArray], states: list[NDArray]) -> list[NDArray]: ...
    def while_loop(self, test: Turn, step: Turn, states: list[NDArray], limit: object) -> list[NDArray]: ...
    def cond(self, pred: NDArray, then_func: Callable[[], object], else_func: Callable[[], object]) -> Any: ...


class Network(Protocol):
    """What a tracer needs of a block, or of an Executor's graph."""

    @property
    def _label(self) -> str: ...
    @property
    def prefix(self) -> str: ...
    def forward(self, *args: Any, **kwargs: Any) -> Any: ...
    def _shortcuts(self) -> dict[Any, Any] | None:
        """If only regluon's code would run: a place for notes on it, which is replaced when anything in it changes."""


class Tracer:
    """An interceptor that follows one call of a block, on one thread. It also hears what else the block does."""

    verbatim = True  # whether it needs operators' names, their attributes as given, and `enter` and `leave`
    keeps_literals = False  # whether `nd.array(...)` is an operator to it
    defers = False  # whether it may return arrays that are pending

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        raise NotImplementedError

    def parse(self, op: Operator, given: dict[str, Any]) -> dict[str, Any]:
        return op.parse(given)

    def control_flow(self) -> ControlFlow | None:
        return None

    def enter(self, block: Network, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        """A block is called."""

    def leave(self, result: object) -> None:
        """That call has ended. The result of one that failed is None."""

    def forward(self, block: Network, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        return block.forward(*args, **kwargs)

    def shape_of(self, array: NDArray) -> tuple[int, ...]:
        return tuple(array._data.shape)

    def size(self, array: NDArray, make: Callable[[], NDArray]) -> None:
        """Turn an array of open shape into the one that `make` returns."""
        array._adopt(make())

    def interrupt(self, reason: str) -> None:
        """The block is about to do something that no graph can hold."""

    def suspend(self) -> None:
        """Code is about to run that the tracer is not shown."""


_for_all_threads: dict[Stage, Interceptor] = {}


class _Active(threading.local):
    """A thread has a `chain` of its own only while it has a tracer. Otherwise the class's serves."""

    chain: Chain = ()
    tracer: Tracer | None = None


active = _Active()


def _chain_of(members: dict[Stage, Interceptor]) -> Chain:
    return tuple(members[stage] for stage in sorted(members))


def install(stage: Stage, interceptor: Interceptor | None) -> None:
    """Put an interceptor before the operators of every thread; or, with None, take it away."""
    if interceptor is None:
        _for_all_threads.pop(stage, None)
    else:
        _for_all_threads[stage] = interceptor
    _Active.chain = _chain_of(_for_all_threads)
    set_tracer(active.tracer)


def installed(stage: Stage) -> Interceptor | None:
    return _for_all_threads.get(stage)


def set_tracer(tracer: Tracer | None) -> None:
    active.tracer = tracer
    if tracer is None:
        vars(active).pop("chain", None)
    elif _for_all_threads:
        active.chain = _chain_of({**_for_all_threads, Stage.TRACING: tracer})
    else:
        active.chain = (tracer,)


@contextmanager
def traced_by(tracer: Tracer | None) -> Iterator[None]:
    """Put another tracer, or none, in the place of this thread's for the length of a `with` block."""
    outer = active.tracer
    if outer is not None:
        outer.suspend()
    try:
        set_tracer(tracer)
        yield
    finally:
        set_tracer(outer)


def not_compilable(reason: str) -> None:
    """Call this before anything that a graph cannot hold, such as handing an array's values to Python."""
    if active.tracer is not None:
        active.tracer.interrupt(reason)
