"""Decides, for each call of a hybridized block, whether to replay a graph, record one, or run imperatively."""

from __future__ import annotations

import functools
import threading
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from .._compiler import GuardFailure
from .._core.errors import HybridizeError, HybridizeWarning, warn
from ..ndarray import NDArray
from .call import Call, Example, is_number
from .describe import formula
from .recorder import Remark
from .snapshot import Snapshot
from .trace import Miss, Trace
from .tracing import Recording, definition_of

MOST_ENTRIES = 32
MOST_RETRACES = 16  # in a burst. Calls earn them back, so a setting that changes once an epoch never runs out.
_EARNED_BY_REPLAY, _EARNED_BY_WAITING = 1 / 8, 1 / 256
_MOST_PROOFS = 256
_MOST_UNSETTLED = 8  # sizes in a row; a block may fill a cache for each


@dataclass(eq=False)
class Entry:
    """What one recording found: a trace, or the obstacle to one; and the calls for which that holds."""

    key: Any
    details: Any  # of the call that was recorded
    constants: dict[int, Any]  # the details of the arguments that are neither arrays nor graph inputs
    snapshot: Snapshot
    weights: Snapshot
    trace: Trace | None
    obstacle: Remark | None
    replays: int = 0


class Cache:
    def __init__(self, strict: bool = False, backend: str | None = None) -> None:
        self.strict, self.backend = strict, backend
        self.entries: list[Entry] = []  # newest first; replaced, never changed, so that threads may read it
        self.retraces: deque[Remark] = deque(maxlen=MOST_RETRACES)
        self.told: set[Remark] = set()
        self.example: Example | None = None  # the latest call
        self._proven: dict[Any, Entry] = {}
        self._changing: set[tuple[Any, int]] = set()  # (key, position) of number arguments that have changed
        self._unsettled: dict[Any, set[Any]] = {}  # by key, the sizes whose recordings have left a mark on the block
        self._unsteady: Remark | None = None  # what used up the retraces
        self._fell_back = False
        self._allowance = float(MOST_RETRACES)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles of a block start afresh: the graphs refer to the original's arrays."""
        return Cache, (self.strict, self.backend)

    def call(self, block: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = Call(args, kwargs)
        if call.unsized:  # its first consumer has yet to size it, or it is sparse
            self.example = Example.of_sparse(call) or self.example
            return block.forward(*args, **kwargs)
        self.example = Example(call)
        signature = call.key, call.details
        proven = self._proven.get(signature)
        entries = self.entries
        misses: list[tuple[Entry, Miss]] = []
        for entry in entries if proven is None else (proven, *entries):
            if entry is not proven and (entry.key != call.key or _differing(entry, call)):
                continue
            if not entry.weights.holds() or not entry.snapshot.holds() or (misses and entry is misses[0][0]):
                continue
            if entry.trace is None:
                return self._imperatively(block, call, entry.obstacle)
            try:
                result = entry.trace.replay(call.leaves, proven=entry is proven)
            except Miss as miss:
                misses.append((entry, miss.with_traceback(None)))
                continue
            entry.replays += 1
            if entry is not proven:
                self._remember(signature, entry)
            if self._allowance < MOST_RETRACES:
                self._allowance += _EARNED_BY_REPLAY
            return result
        return self._record(block, call, entries, _why_not(block, call, entries, misses))

    def _remember(self, signature: Any, entry: Entry) -> None:
        if len(self._proven) >= _MOST_PROOFS:
            self._proven = {}
        self._proven[signature] = entry

    def _record(self, block: Any, call: Call, tried: list[Entry], why: Remark | None) -> Any:
        if why is not None and self._allowance < 1:
            return self._wait(block, call, why)
        alike = [entry for entry in tried if entry.key == call.key]
        with self._lock:
            changed = (at for entry in alike for at in _differing(entry, call) if is_number(call.leaves[at]))
            self._changing.update((call.key, at) for at in changed)
            changing = [position for position in range(len(call.leaves)) if (call.key, position) in self._changing]
        recording = Recording(block, call, changing, functools.partial(self._report, block))
        for remark in recording.remarks:
            self._tell(block, remark, remark.text)
        marked = self._unsettled.get(call.key, set())
        if recording.may_settle and call.details not in marked and len(marked) < _MOST_UNSETTLED:
            self._unsettled[call.key] = {*marked, call.details}
            return recording.result
        self._store(call, recording, changing, why if self.entries is tried else None)
        if recording.obstacle:
            self._report(block, recording.obstacle)
        return recording.result

    def _wait(self, block: Any, call: Call, why: Remark) -> Any:
        """The retraces are used up."""
        self._allowance += _EARNED_BY_WAITING
        known = next((entry.obstacle for entry in self.entries if entry.key == call.key and entry.obstacle), None)
        if known is None and self._unsteady is None:
            with self._lock:
                text = Counter(remark.text for remark in self.retraces).most_common(1)[0][0]
            self._unsteady = Remark(f"{text} keeps changing", why.location)
        return self._imperatively(block, call, known or self._unsteady, in_part=known is None)

    def _store(self, call: Call, recording: Recording, changing: list[int], why: Remark | None) -> None:
        fixed = [at for at, leaf in enumerate(call.leaves) if not isinstance(leaf, NDArray) and at not in changing]
        constants = {
            at: call.details[at] for at in fixed if recording.trace or isinstance(call.leaves[at], (bool, str))
        }
        if recording.trace:
            recording.trace.backend = self.backend
        # A block that changes its own state would never match a snapshot again.
        snapshot = Snapshot() if recording.obstacle and recording.changed_state else recording.snapshot
        entry = Entry(
            call.key, call.details, constants, snapshot, recording.weights, recording.trace, recording.obstacle
        )
        with self._lock:
            self._unsettled.pop(call.key, None)
            current = [old for old in self.entries if old.weights.holds()]  # the others hold replaced weights
            graphs_first = sorted([entry, *current], key=lambda each: each.trace is None)
            self.entries, self._proven = graphs_first[:MOST_ENTRIES], {}
            self._changing = {pair for pair in self._changing if any(pair[0] == kept.key for kept in self.entries)}
            if why is not None:
                self._allowance -= 1
                self.retraces.append(why)

    def _imperatively(self, block: Any, call: Call, obstacle: Remark | None, in_part: bool = False) -> Any:
        if obstacle is not None and (self.strict or obstacle not in self.told):
            self._report(block, obstacle, in_part)
        return block.forward(*call.args, **call.kwargs)

    def _report(self, block: Any, obstacle: Remark, in_part: bool = False) -> None:
        because = f"because {obstacle.text} ({obstacle.location})"
        if self.strict:
            raise HybridizeError(f"The block cannot be compiled, {because}.")
        if self._fell_back:  # once is enough; explain() has the other reasons
            self.told.add(obstacle)
        self._fell_back |= obstacle not in self.told
        runs = "runs imperatively on calls that it has no graph for" if in_part else "runs imperatively"
        self._tell(
            block, obstacle, f"{block._label} {runs}, {because}. Its answers are right, and explain() says more."
        )

    def _tell(self, block: Any, remark: Remark, message: str) -> None:
        """Warn once, and spare the user the same words from the blocks below."""
        if remark not in self.told:
            for member in block._tree():
                getattr(member, "_cache", self).told.add(remark)
            self.told.add(remark)
            warn(message, HybridizeWarning, remark.location)


def _differing(entry: Entry, call: Call) -> list[int]:
    return [position for position, detail in entry.constants.items() if call.details[position] != detail]


def _why_not(block: Any, call: Call, entries: list[Entry], misses: list[tuple[Entry, Miss]]) -> Remark | None:
    """What keeps the nearest entry from serving a call. None for the first call in a mode, which is no retrace."""
    here = definition_of(block)
    for entry, miss in misses:
        location = miss.node.origin.location if miss.node and miss.node.origin else here
        if entry.trace and miss.node and isinstance(miss.cause, GuardFailure):
            number = miss.node.attrs.get("number")
            return Remark(formula(number) if number else f"the path through its {miss.node.attrs['kind']}", location)
        if miss.cause is None:
            return Remark("which of its arrays are being recorded", here)
        return Remark(f"whether its graph can run ({' '.join(str(miss.cause).split())[:120]})", location)
    for entry in entries:
        if entry.key == call.key:
            changes = [f"argument {position}" for position in _differing(entry, call)]
            name = next(iter([*entry.weights.changes(), *entry.snapshot.changes(), *changes]), "its state")
            return Remark(name, entry.snapshot.lines.get(name, here))
    if any(entry.key[0] == call.key[0] for entry in entries):
        return Remark("the structure, rank or type of its arguments", here)
    return None
