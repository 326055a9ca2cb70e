"""A hybridized block's compiled pieces, and the choice of when to compile another."""

from __future__ import annotations

import functools
import threading
from collections.abc import Hashable
from typing import Any

from .._compiler import Sizes
from .._core.errors import HybridizeError, HybridizeWarning, user_location, warn
from ..ndarray import NDArray, _structure
from ..ndarray._interceptors import Network, active, set_tracer
from ..ndarray._numpy import DENSE
from .example import Example, example_of
from .follower import Follower
from .piece import Piece, likely_sizes, structure_of
from .remarks import Remark
from .stream import Batch, one_by_one

_DENSE = frozenset(DENSE)
MOST_PIECES = 256
MOST_NOVELTIES = 64  # calls with operators never seen before, less those without, after which the user is told
_MOST_SIZES = 512  # streams, with their sizes and numbers, whose piece is found in one look
_CALLS_PER_EVICTION = 64  # so that a block with more paths than room does not compile for ever
_VERBATIM_CALLS = 4  # after a new stream, in the hope of meeting it again and learning its lines


@functools.cache
def _layout_of_arrays(count: int) -> _structure.Layout:
    return _structure.flatten(((None,) * count, {}))[1]


class _Outcome:
    """How one call's streams were computed."""

    __slots__ = ("compiled", "novel")

    def __init__(self) -> None:
        self.compiled, self.novel = True, False


class Cache:
    def __init__(self, strict: bool = False, backend: str | None = None) -> None:
        self.strict, self.backend = strict, backend
        self.example: Example | None = None  # the latest call
        self.pieces: dict[Hashable, Piece] = {}  # by structure, oldest first
        self.calls = self.replays = self.compilations = 0  # a replay is a call that compiled code has served
        self.breaks: dict[Remark, None] = {}
        self.told: dict[Remark, None] = {}
        self.seal: Any = None  # the block's, for `Network._shortcuts`
        self._fitted: dict[Hashable, tuple[Piece, Sizes]] = {}
        self._seen: dict[int, None] = {}  # the hashes of structures that have come once
        self._verbatim_until, self._evicted_at, self._novelties = 2, 0, 0
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[object, ...]:
        """Copies and pickles of a block start afresh: the pieces refer to the original's weights."""
        return Cache, (self.strict, self.backend)

    def call(self, block: Network, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
        """The first call runs at once, since it gives parameters their shapes and fills caches, unlike later ones."""
        if not kwargs and _DENSE.issuperset(map(type, args)):
            leaves, layout = list(args), _layout_of_arrays(len(args))
        else:
            leaves, layout = _structure.flatten((args, kwargs))
        example, outcome, earlier = example_of(leaves, layout), _Outcome(), self.calls
        self.calls += 1
        follower = Follower(
            block,
            lambda batch: self._compute(batch, outcome, is_second=earlier == 1),
            self._note_break,
            defers=earlier > 0,
            verbatim=earlier < self._verbatim_until,
        )
        outer = active.tracer
        try:
            try:
                set_tracer(follower)
                result = follower.forward(block, args, kwargs)
            finally:
                set_tracer(outer)
        finally:
            set_tracer(outer)  # again, since Ctrl-C may have come in the first
            follower.stream.compute()
        if example is not None:
            if follower.values_matter:
                example.keep_values(leaves)
            self.example = example
        self.replays += earlier > 0 and outcome.compiled
        for remark in follower.remarks:
            self._tell(remark, remark.text)
        self._count_novelty(block, outcome.novel)
        return result

    def _compute(self, batch: Batch, outcome: _Outcome, is_second: bool) -> list[NDArray]:
        key = batch.entries, batch.wanted
        fitted = self._fitted.get(key)
        if fitted is None and (piece := self._piece_for(batch, outcome, is_second)) is not None:
            if len(self._fitted) >= _MOST_SIZES:
                self._fitted = {}
            fitted = self._fitted[key] = piece, piece.sizes(batch.entries)
        results = fitted and fitted[0].run(batch.inputs, fitted[1])
        if results is None:
            outcome.compiled = False
            return one_by_one(batch)
        return results

    def _piece_for(self, batch: Batch, outcome: _Outcome, is_second: bool) -> Piece | None:
        """A stream is compiled when it comes for the second time, and again if one of its constants changes."""
        structure = structure_of(batch)
        with self._lock:
            piece = self.pieces.get(structure)
            if piece is not None:
                changed = piece.misfits(batch.entries)
                if not changed:
                    return piece
                varying, origins = {*piece.varying, *changed}, piece.origins
            elif not is_second and not self._has_come_before(hash(structure)):
                outcome.novel = True
                return None
            elif self._make_room():
                # Another backend may lack a form for a size as an input, so it gets constants until they change.
                varying, origins = set() if self.backend else likely_sizes(batch), batch.origins
            else:
                outcome.novel = True
                return None
            piece = self.pieces[structure] = Piece(batch, varying, origins, self.backend)
            self.compilations += 1
            self._fitted = {}
            return piece

    def _has_come_before(self, structure: int) -> bool:
        if structure in self._seen:
            return True
        if len(self._seen) >= 4 * MOST_PIECES:
            del self._seen[next(iter(self._seen))]
        self._seen[structure] = None
        if self._novelties < MOST_NOVELTIES:
            self._verbatim_until = self.calls + _VERBATIM_CALLS
        return False

    def _make_room(self) -> bool:
        self.pieces = {structure: piece for structure, piece in self.pieces.items() if not piece.is_orphaned}
        if len(self.pieces) < MOST_PIECES:
            return True
        if self.calls < self._evicted_at + _CALLS_PER_EVICTION:
            return False
        del self.pieces[min(self.pieces, key=lambda structure: self.pieces[structure].runs)]
        self._evicted_at = self.calls
        return True

    # What the user is told.

    def _note_break(self, reason: str) -> None:
        location = user_location()
        if self.strict:
            raise HybridizeError(f"The block cannot be compiled whole, because {reason} ({location}).")
        self.breaks[Remark(reason, location)] = None

    def _count_novelty(self, block: Network, novel: bool) -> None:
        if not novel:
            self._novelties = max(self._novelties - 1, 0)
            return
        self._novelties = min(self._novelties + 1, 2 * MOST_NOVELTIES)
        if self._novelties >= MOST_NOVELTIES:
            because = "because the operators that it runs keep changing"
            if self.strict:
                raise HybridizeError(f"The block cannot be compiled, {because}.")
            if not any(remark.text == because for remark in self.told):
                runs = f"{block._label} runs imperatively on calls that it has no graph for"
                self._tell(Remark(because, user_location()), f"{runs}, {because}. Its answers are right.")

    def _tell(self, remark: Remark, message: str) -> None:
        if remark not in self.told:
            self.told[remark] = None
            warn(message, HybridizeWarning, remark.location)
