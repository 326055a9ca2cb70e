"""What the recorder does on regluon: it takes MXNet's arrays in place of its own."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator

import numpy as np

from .._core.modes import using
from .._core.version import VERSION
from .._core.writes import overwrite
from ..gluon import Block, Parameter
from ..ndarray import NDArray, array
from ..ndarray._dispatch import proceed
from ..ndarray._interceptors import Chain, OpCall, Stage, install, installed
from ..ndarray._tape import live_step
from ..ndarray._widening import in_float64
from .recorder.launch import Job
from .recorder.recording import Recording, Writer
from .recorder.side import Side


class _Widening:
    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        return proceed(call if call.op.writes else in_float64(call, rest), rest)


class OurSide(Side):
    name, leads = "regluon", False
    nudges = [4e-6, -4e-6]  # some tens of roundings. A value that close to a kink crosses it in one of the two

    def __init__(self, job: Job) -> None:
        super().__init__(Writer(os.path.join(job.scratch, "notes")))
        self._reference = Recording(job.reference)

    def version(self) -> str:
        return VERSION

    def follows(self, key: str, wanted: bool) -> bool:
        return key in self._reference.events

    def shared(self, name: str) -> np.ndarray | None:
        return self._reference.array(name)

    def exchange(self, name: str, values: np.ndarray) -> np.ndarray | None:
        theirs = self.shared(name)
        return theirs.reshape(values.shape) if theirs is not None and _fits(theirs, values) else None

    def align(self, name: str, target: NDArray, values: np.ndarray) -> bool:
        theirs = self.exchange(name, values)
        if theirs is None or np.array_equal(theirs, values):
            return theirs is not None
        with using(recording=False):
            source = array(theirs, target.context, target.dtype)
            if target.stype == "default":
                overwrite(target._data, source._data.reshape(values.shape))  # it keeps its place on the tape
            else:
                source.tostype(target.stype).copyto(target)
        return True

    def fill(self, name: str, parameter: Parameter) -> None:
        if parameter._deferred_init and (theirs := self.shared(name)) is not None:
            with using(recording=False), contextlib.suppress(ValueError):  # another shape shows in the report
                parameter.set_data(theirs)

    def on_tape(self, x: NDArray) -> bool:
        return bool(live_step(x))

    def forget_graphs(self, block: Block) -> None:
        """A hybridized block runs its Python on every call."""

    def redirect_files(self, place: Callable[[str, bool], str]) -> None:
        """regluon opens all its files through Python."""

    @contextlib.contextmanager
    def in_float64(self) -> Iterator[None]:
        earlier = installed(Stage.CONVERSION)
        install(Stage.CONVERSION, _Widening())
        try:
            yield
        finally:
            install(Stage.CONVERSION, earlier)


def _fits(theirs: np.ndarray, ours: np.ndarray) -> bool:
    return (theirs.shape or (1,)) == (ours.shape or (1,))
