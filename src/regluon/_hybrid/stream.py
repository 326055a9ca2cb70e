"""The operators that a call has put off, in order, and the pending arrays that wait for them."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._core import torch_private, writes
from .._core.errors import MXNetError
from .._core.modes import state, using
from .._graph import Origin
from ..ndarray import NDArray, _dispatch
from ..ndarray._interceptors import Chain, OpCall
from ..ndarray._pending import Spec, Weight, spec_for
from ..ndarray._tape import live_step
from .forms import Form, form_of

# An operand is the position of an earlier result, ~position among the stream's inputs, a Weight, or None.
Operand = int | Weight | None
Entry = tuple[Any, ...]  # a Form, then its operands


def spec_of(array: NDArray) -> Spec:
    pending = array._pending
    if pending is not None:
        return pending[2]
    data = array._data
    return spec_for(data.shape, data.dtype, array._ctx)


def is_exposed(array: NDArray) -> bool:
    """Computes nothing. An array that is pending has no memory that others could see."""
    return writes.anything_exposed and (data := vars(array).get("_data")) is not None and writes.is_exposed(data)


def states_of(entry: Entry) -> list[NDArray]:
    """The parameters that an entry updates, such as BatchNorm's running statistics."""
    form, *operands = entry
    states = (operands[position] for position in form.op.aux_positions(form.attrs))
    return [array for each in states if isinstance(each, Weight) and (array := each.array()) is not None]


def is_plain_torch(recording: bool) -> bool:
    """Whether torch's own switches, which a block may set for some of its lines, leave an operator as it is."""
    return not torch_private.is_autocasting() and (not recording or torch.is_grad_enabled())


class Batch(NamedTuple):
    """A stream's contents, when they are to be computed."""

    entries: tuple[Entry, ...]
    wanted: tuple[int, ...]  # the results that Python still holds
    inputs: list[NDArray]
    origins: dict[int, Origin]  # by entry, if the call kept them
    sized_from: int | None  # the first entry after Python has asked for a shape
    rest: Chain  # the interceptors after the tracer


class _Lost:
    """Takes the place of a stream whose computation was cut short."""

    def __init__(self, cause: BaseException) -> None:
        self._cause = type(cause).__name__

    def compute(self) -> None:
        raise MXNetError(f"This array has no values: the hybridized call that made it ended with {self._cause}.")


class Stream:
    """Its owner holds `lock` while it adds to it, because another thread that needs a value computes it too."""

    def __init__(self, run: Callable[[Batch], list[NDArray]]) -> None:
        self.lock = threading.RLock()
        # True in a signal handler or a finalizer that has cut into the stream's own work, and must leave it alone.
        self.is_mid_step: Callable[[], bool] = self.lock._is_owned  # type: ignore[attr-defined]
        self.rest: Chain = ()
        self.sized_from: int | None = None
        self._run = run
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.entries: list[Entry] = []
        self.count = 0  # of the entries' results
        self.inputs: list[NDArray] = []
        self.weights: list[NDArray] = []
        self._weights_asked = 0
        self.origins: dict[int, Origin] = {}
        self.updates_states = False  # such as BatchNorm's statistics
        self._states: list[tuple[NDArray, Tensor]] = []  # pending until then, with their memory
        self._inputs_by_id: dict[int, tuple[int, Spec]] = {}
        self._held: dict[int, weakref.ref[NDArray]] = {}

    # Adding to it.

    def position_of(self, array: NDArray) -> int | None:
        """Which of the stream's results an array waits for, if any."""
        pending = array._pending
        return pending[1] if pending is not None and pending[0] is self and isinstance(pending[1], int) else None

    def known(self, array: NDArray) -> tuple[Operand, Spec] | None:
        """An array's operand and Spec, if the stream has made it or has it as an input."""
        pending = array._pending
        if pending is None:
            return self._inputs_by_id.get(id(array))
        return pending[1:] if pending[0] is self else None

    def admit(self, array: NDArray) -> tuple[int, Spec] | None:
        """Take an array as an input, unless it waits for another call, may change unannounced, or has a proxy."""
        if array._pending is not None or array._proxy is not None or writes.is_exposed(array._data):
            return None
        found = self._inputs_by_id[id(array)] = ~len(self.inputs), spec_of(array)
        self.inputs.append(array)
        return found

    def add(self, call: OpCall, recording: bool) -> list[NDArray] | None:
        """Pending results, or None if the operator must run at once. This is on every operator's path."""
        operands: list[Operand] = []
        specs: list[Spec | None] = []
        operand: Operand
        for array in call.inputs:
            if array is None:
                operand = spec = None
            elif (pending := array._pending) is not None and pending[0] is self:
                _, operand, spec = pending
            elif (weight := array._weight) and not (writes.anything_exposed and is_exposed(array)):
                operand, spec = weight, weight.spec
                self.weights.append(array)
            elif (found := self._inputs_by_id.get(id(array)) or self.admit(array)) is not None:
                operand, spec = found
            else:
                return None
            operands.append(operand)
            specs.append(spec)
        while specs and specs[-1] is None:  # the dispatcher may or may not name absent inputs
            del operands[-1], specs[-1]
        form = form_of(call, specs, recording)
        if form is None:
            return None
        if not self.entries:
            writes.READERS.add(self)
        self.entries.append((form, *operands))
        if form.updates_states:
            self.will_update(states_of(self.entries[-1]))
        outputs = []
        for spec in form.outputs:
            outputs.append(self.pending(call.kind, self.count, spec))
            self.count += 1
        return outputs

    def extend(self, entries: Sequence[Entry], results: int) -> None:
        if not self.entries:
            writes.READERS.add(self)
        self.entries += entries
        self.count += results

    def pending(self, kind: type[NDArray], position: int, spec: Spec) -> NDArray:
        array = object.__new__(kind)
        array._ctx, array._step, array._pending = spec.ctx, None, (self, position, spec)
        self._held[position] = weakref.ref(array)
        return array

    def will_update(self, states: list[NDArray]) -> None:
        """Make these parameters pending too, so that whoever looks at one, on any thread, gets its new values."""
        self.updates_states = True
        for array in states:
            weight = array._weight
            claim = self, weight, weight and weight.spec
            if vars(array).setdefault("_pending", claim) is claim:
                self._states += [(array, array._data)]  # no call, so no signal handler can run before the next line
                del array._data

    def move(self, position: int, target: NDArray) -> None:
        """Have `target` wait for a result, in place of the array that did."""
        source = self._held[position]()
        if (earlier := self.position_of(target)) is not None:
            del self._held[earlier]
        target._pending = None if source is None else source._pending
        self._held[position] = weakref.ref(target)

    def is_private(self, position: int) -> bool:
        """Whether a result has memory of its own that neither a view nor the tape can see."""
        end = self.count
        for form, *operands in reversed(self.entries):
            end -= len(form.outputs)
            if (end <= position or position in operands) and (form.op.view or form.recording):
                return False
            if end <= position:
                break
        return True

    def may_be_recorded(self, array: NDArray) -> bool:
        """Whether an array may be on the tape, as far as that can be told without computing it."""
        position = self.position_of(array)
        if position is None:
            return array._pending is not None or live_step(array) is not None
        sources: set[Operand] = {position}
        end = self.count
        for form, *operands in reversed(self.entries):
            end -= len(form.outputs)
            if form.recording and not sources.isdisjoint(range(end, end + len(form.outputs))):
                sources.update(operands)
        arrays = [source.array() for source in sources if isinstance(source, Weight)]
        arrays += [self.inputs[~source] for source in sources if isinstance(source, int) and source < 0]
        return any(each is not None and live_step(each) is not None for each in arrays)

    def reads_lent_weights(self) -> bool:
        """Whether one of the weights that it has taken since it was last asked is also a torch module's."""
        fresh, self._weights_asked = self.weights[self._weights_asked :], len(self.weights)
        return any(writes.is_lent(data) for array in fresh if (data := vars(array).get("_data")) is not None)

    # Computing it.

    def read_now(self, addresses: Collection[int]) -> None:
        tensors = [vars(array).get("_data") for array in (*self.inputs, *self.weights)]
        tensors += [tensor for _, tensor in self._states]
        if not writes.addresses_of(tensor for tensor in tensors if tensor is not None).isdisjoint(addresses):
            self.compute()

    def compute(self) -> None:
        if self.is_mid_step():
            self._release_states()
            return
        if self._states and len(writes.READERS) > 1:  # other threads may still need the old statistics
            with self.lock:
                self._release_states()
                writes.READERS.discard(self)
            writes.will_write(*(tensor for _, tensor in self._states))  # unlocked, or two streams could wait for ever
        with self.lock:
            if self.entries:
                self._compute()
            elif self.inputs:
                self._start_afresh()

    def _compute(self) -> None:
        held = {at: array for at, reference in self._held.items() if (array := reference()) is not None}
        batch = Batch(tuple(self.entries), tuple(sorted(held)), self.inputs, self.origins, self.sized_from, self.rest)
        outer = state.in_graph
        try:
            state.in_graph = True
            self._release_states()
            if is_plain_torch(True):
                results = self._run(batch)
            else:
                with torch.inference_mode(False), torch.autocast("cpu", enabled=False), _no_gpu_autocast():
                    results = self._run(batch)
            for position, result in zip(batch.wanted, results, strict=True):
                array = held[position]
                array._become(result)  # first: another thread that finds `_data` asks no further
                array._data = result._data
                del array._pending
        except BaseException as error:
            self._release_states()
            for array in held.values():
                if array._pending is not None:
                    array._pending = _Lost(error), *array._pending[1:]
            raise
        finally:
            state.in_graph = outer
            writes.READERS.discard(self)
            self.sized_from = None if self.sized_from is None else 0
            self._start_afresh()

    def _release_states(self) -> None:
        for array, tensor in self._states:
            array._data = tensor
            if (pending := array._pending) is not None and pending[0] is self:
                del array._pending


def _no_gpu_autocast() -> AbstractContextManager[object]:
    return torch.autocast("cuda" if torch.is_autocast_enabled() else "cpu", enabled=False)


def one_by_one(batch: Batch) -> list[NDArray]:
    """The wanted results, computed as the imperative block would have."""
    last_reader = {operand: at for at, entry in enumerate(batch.entries) for operand in entry[1:]}
    last_reader.update(dict.fromkeys(batch.wanted, len(batch.entries)))
    known: dict[Operand, Any] = {~at: array for at, array in enumerate(batch.inputs)}
    known[None], count = None, 0
    for at, (form, *operands) in enumerate(batch.entries):
        inputs = [x.array() if isinstance(x, Weight) else known[x] for x in operands]
        with using(recording=form.recording, training=form.training):
            known.update(enumerate(_dispatch.proceed(_call_of(form, inputs), batch.rest), count))
        for operand in (*operands, *range(count, count := count + len(form.outputs))):
            if operand is not None and last_reader.get(operand, at) == at:
                known.pop(operand, None)
    return [known[position] for position in batch.wanted]


def _call_of(form: Form, inputs: list[NDArray | None]) -> OpCall:
    return OpCall(form.op, inputs, form.attrs, form.attrs, form.ctx, None, NDArray)
