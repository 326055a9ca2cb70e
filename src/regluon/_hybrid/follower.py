"""Follows one call of a hybridized block: puts off each operator that can wait, and runs the others at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .._core import writes
from .._core.errors import user_location
from .._core.modes import state
from .._graph import Origin
from .._ops.attributes import parse_int
from .._ops.batch_norm import as_recorded
from .._ops.registry import OPERATORS
from ..ndarray import NDArray
from ..ndarray._control import is_true, run_foreach, run_while
from ..ndarray._dispatch import proceed
from ..ndarray._interceptors import Chain, ControlFlow, Network, OpCall, Tracer, Turn
from ..ndarray._tape import dtype_of
from .remarks import Remark, SymbolHabits
from .shortcuts import Shortcuts
from .stream import Batch, Stream, is_plain_torch, spec_of

_ASSIGN, _DROPOUT, _MASK, _TIMES = (OPERATORS[name] for name in ("assign", "Dropout", "dropout_mask", "broadcast_mul"))
_CAST, _SYNC_NORM = OPERATORS["Cast"], OPERATORS["_contrib_SyncBatchNorm"]
_LONGEST_STREAM = 20_000  # results. A stream keeps all that they read alive.


class Follower(Tracer):
    def __init__(
        self,
        root: Network,
        run: Callable[[Batch], list[NDArray]],
        on_break: Callable[[str], None],
        *,
        defers: bool,
        verbatim: bool,
    ) -> None:
        """Without `defers` all runs at once. With `verbatim` it notes where each operator comes from, which is slow."""
        self.stream, self.defers, self.verbatim = Stream(run), defers, verbatim
        self.values_matter = False  # whether the call could have gone another way on other values
        self.remarks: list[Remark] = []
        self._on_break = on_break
        self._in_own_code = False  # in a tree of built-in layers; kept only once weights have been lent
        self._shortcuts = Shortcuts(self.stream)
        if verbatim:
            self._habits = SymbolHabits(self.remarks)
            self._blocks: list[tuple[tuple[str, ...], str]] = [((root._label,), root.prefix)]

    # Operators.

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        op, stream, recording, outputs = call.op, self.stream, state.recording, None
        if self.defers and is_plain_torch(recording) and not stream.is_mid_step():
            if op is _DROPOUT and op.draws(call.attrs, state.training):
                return self._dropout(call, rest)
            if op is _ASSIGN:
                outputs = self._replace_values(call, rest)
            elif op is _CAST and recording and self._may_need_a_proxy(call):
                outputs = None
            elif op is not _SYNC_NORM or as_recorded(op, call.attrs, state.training) is op:
                with stream.lock:
                    stream.rest = rest
                    outputs = self._add_verbatim(call) if self.verbatim else stream.add(call, recording)
        if outputs is None:
            outputs = self._at_once(call, rest)
        elif stream.count > _LONGEST_STREAM:
            self.suspend()
        elif writes.anything_lent and not self._in_own_code:
            self._use_lent_weights()
        if self.verbatim:
            self._habits.look(call, outputs)
        return outputs

    def _may_need_a_proxy(self, call: OpCall) -> bool:
        """Only the dispatcher can pass a gradient through a cast to integers."""
        (source,) = call.inputs
        if source is None or call.attrs["dtype"].is_floating_point or not dtype_of(source).is_floating_point:
            return False
        self._shortcuts.spoil()
        with self.stream.lock:
            return self.stream.may_be_recorded(source)

    def _add_verbatim(self, call: OpCall) -> list[NDArray] | None:
        stream = self.stream
        stream.origins[len(stream.entries)] = Origin(user_location(), *self._blocks[-1])
        return stream.add(call, state.recording)

    def _at_once(self, call: OpCall, rest: Chain) -> list[NDArray]:
        """The stream goes on, unless the operator needs one of its results or could disturb it."""
        op, stream = call.op, self.stream
        self._shortcuts.spoil()
        self.values_matter |= op.opaque or op.sized_by_data or op.may_refuse(call.attrs) or _may_divide_integers(call)
        if op.opaque or op.writes or op.aux or (stream.updates_states and call.inputs):
            stream.compute()
        for array in call.inputs:
            if array is not None:
                array._compute()
        return proceed(call, rest)

    def _dropout(self, call: OpCall, rest: Chain) -> list[NDArray]:
        """The mask is drawn now, in its turn among all other draws. Only the product waits."""
        (data,) = call.inputs
        settings: dict[str, object] = {name: call.attrs[name] for name in ("p", "axes") if name in call.attrs}
        blank = None if data is None else NDArray(spec_of(data).blank(), call.ctx)
        drawing = OpCall(_MASK, [blank], settings, settings, call.ctx, None, NDArray)
        (mask,) = proceed(drawing, rest)
        self._shortcuts.drew(drawing, mask)
        return self.apply(OpCall(_TIMES, [data, mask], {}, {}, call.ctx, None, call.kind), rest)

    def _replace_values(self, call: OpCall, rest: Chain) -> list[NDArray] | None:
        """`y += 1` on an array whose memory nothing else can see makes that array wait for a new result."""
        target, stream = call.inputs[0], self.stream
        with stream.lock:
            position = None if target is None else stream.position_of(target)
            if target is None or position is None or state.recording or not stream.is_private(position):
                return None
            copying, stream.rest = replace(call, attrs={**call.attrs, "in_place": False}), rest
            outputs = self._add_verbatim(copying) if self.verbatim else stream.add(copying, False)
            if outputs is None:
                return None
            self._shortcuts.spoil()
            stream.move(stream.count - 1, target)
            return [target]

    # What else the block does.

    def enter(self, block: Network, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self._blocks.append(((*self._blocks[-1][0], block._label), block.prefix))

    def leave(self, result: object) -> None:
        self._blocks.pop()

    def forward(self, block: Network, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        if not writes.anything_lent or self._in_own_code or block._shortcuts() is None:
            return self._forward(block, args, kwargs)
        self._in_own_code = True
        try:
            return self._forward(block, args, kwargs)
        finally:
            self._in_own_code = False
            self._use_lent_weights()

    def _use_lent_weights(self) -> None:
        """Torch changes them unannounced, so they must be read before any of the user's Python runs."""
        if self.stream.reads_lent_weights():
            self.suspend()

    def _forward(self, block: Network, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        may_skip = self.defers and not (self.verbatim or kwargs or self.stream.is_mid_step())
        if may_skip and (notes := block._shortcuts()) is not None:
            return self._shortcuts.forward(block, notes, args)
        return block.forward(*args, **kwargs)

    def shape_of(self, array: NDArray) -> tuple[int, ...]:
        if array._weight is None:
            self._shortcuts.read_sizes()
        pending = array._pending
        return tuple(array._data.shape) if pending is None else pending[2].shape

    def size(self, array: NDArray, make: Callable[[], NDArray]) -> None:
        made = make()
        with self.stream.lock:
            if (position := self.stream.position_of(made)) is not None:
                self.stream.move(position, array)
                return
        array._adopt(made)

    def interrupt(self, reason: str) -> None:
        self.values_matter = True
        self.suspend()
        self._on_break(reason)

    def suspend(self) -> None:
        self._shortcuts.spoil()
        self.stream.compute()

    # Loops and branches. Each turn is computed by itself, so that one program serves any number of them.

    def control_flow(self) -> ControlFlow:
        return self

    def foreach(self, step: Turn, data: list[NDArray], states: list[NDArray]) -> list[NDArray]:
        return self._loop(lambda turn: run_foreach(turn(step), data, states))

    def while_loop(self, test: Turn, step: Turn, states: list[NDArray], limit: object) -> list[NDArray]:
        return self._loop(lambda turn: run_while(turn(test), turn(step), states, parse_int(limit)))

    def _loop(self, drive: Callable[[Callable[[Turn], Turn]], list[NDArray]]) -> list[NDArray]:
        """Taking the rows apart and stacking the outputs depend on the length, so they run at once."""
        defers, self.values_matter = self.defers, True

        def turn(step: Turn) -> Turn:
            def run(arrays: list[NDArray]) -> list[NDArray]:
                self.defers = defers
                results = step(arrays)
                self.stream.compute()
                self.defers = False
                return results

            return run

        self.suspend()
        self.defers = False
        try:
            return drive(turn)
        finally:
            self.defers = defers

    def cond(self, pred: NDArray, then_func: Callable[[], object], else_func: Callable[[], object]) -> object:
        self.values_matter = True
        self.suspend()
        return then_func() if is_true(pred) else else_func()


def _may_divide_integers(call: OpCall) -> bool:
    return call.op.elementwise and any(x is not None and not dtype_of(x).is_floating_point for x in call.inputs)
