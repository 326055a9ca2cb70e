"""Collects events while the profiler runs. While it does not, nothing of it is in any operator's path."""

from __future__ import annotations

import bisect
import json
import os
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from .._compiler import codegen
from .._core.context import SHAPES_ONLY
from .._core.modes import state
from .._graph import Origin
from .._ops.registry import Operator
from ..ndarray import NDArray
from ..ndarray._dispatch import proceed
from ..ndarray._interceptors import Chain, OpCall, Stage, install
from ..ndarray._tape import outline
from ._statistics import Statistics

TraceEvent = dict[str, Any]  # in the format of a Chrome trace, with times in microseconds
_BACKWARD = "autograd::engine::evaluate_function: "
_MARK = "regluon::"
# What MXNet called the work that regluon's own operators do.
_FAMILIAR = {
    "fused_convolution": "Convolution",
    "pointwise_convolution": "Convolution",
    "dropout_mask": "Dropout",
    "reshape_view": "Reshape",
    "getitem": "slice",
    "setitem": "_slice_assign",
    "setitem_scalar": "_slice_assign_scalar",
    "assign": "_copyto",
    "sgd_step": "sgd_update",
    "adam_step": "adam_update",
}
_EPOCH = time.time_ns() - time.perf_counter_ns()


def now() -> float:
    """The time on torch's clock."""
    return (_EPOCH + time.perf_counter_ns()) / 1000


class Session:
    def __init__(self) -> None:
        self.events: list[TraceEvent] = []
        self.statistics = Statistics()
        self.modes = {"imperative": True, "symbolic": True}
        self._torch: Any = None
        self._lock = threading.Lock()

    @property
    def active(self) -> bool:
        return self._torch is not None

    def add(self, name: str, category: str, phase: str, start: float, **more: Any) -> None:
        event = {"name": name, "cat": category, "ph": phase, "ts": start, **more}
        self._keep({"pid": os.getpid(), "tid": threading.get_native_id(), **event})

    def _keep(self, event: TraceEvent) -> None:
        with self._lock:
            self.events.append(event)
            self.statistics.add(event)

    def start(self, memory: bool) -> None:
        if not self.active:
            os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or torch announces every start and stop
            profile = torch.profiler.profile(profile_memory=memory)
            with warnings.catch_warnings(action="ignore"):  # of schedules, which are not used here
                profile.start()
            self._torch = profile
            install(Stage.TIMING, self)
            codegen.wrap_kernels(self._timed_kernel)

    def stop(self) -> None:
        if self.active:
            profile, self._torch = self._torch, None
            install(Stage.TIMING, None)
            codegen.wrap_kernels(None)
            profile.stop()
            with tempfile.TemporaryDirectory() as folder:
                profile.export_chrome_trace(path := os.path.join(folder, "trace.json"))
                with open(path, encoding="utf-8", errors="replace") as file:
                    self._absorb(json.load(file, strict=False))

    def apply(self, call: OpCall, rest: Chain) -> list[NDArray]:
        """Time an imperative operator."""
        if not self.modes["imperative"] or state.context is SHAPES_ONLY:
            return proceed(call, rest)
        name = str(call.attrs["op_type"]) if call.op.name == "Custom" else call.op.name
        with self._timing(name, [outline(x) for x in call.inputs if x is not None], None):
            return proceed(call, rest)

    def _timed_kernel(self, op: Operator) -> Callable[..., Any]:
        """What compiled code calls in place of an operator's function."""

        def timed(*inputs: Any, **attrs: Any) -> Any:
            node = codegen.node_running_in(sys._getframe(1))
            if node is None or not self.modes["symbolic"]:
                return op.fn(*inputs, **attrs)
            with self._timing(node.notes.get("was", op.name), inputs, node.origin):
                return op.fn(*inputs, **attrs)

        return timed

    @contextmanager
    def _timing(self, name: str, inputs: Sequence[Any], origin: Origin | None) -> Iterator[None]:
        name = _FAMILIAR.get(name, name)
        with torch.profiler.record_function(_MARK + name.encode("unicode_escape").decode().replace('"', "'")):
            start = _when_idle()
            yield
            duration = _when_idle() - start
        details = {"shapes": [list(x.shape) for x in inputs if isinstance(x, torch.Tensor)]}
        where = {"block": " > ".join(origin.blocks)} if origin else {}
        self.add(name, "operator", "X", start, dur=duration, args=details | where)

    def _absorb(self, trace: dict[str, Any]) -> None:
        """Take torch's kernels and allocations, and name its backward steps after the operators that made them."""
        events = [event for event in trace["traceEvents"] if event.get("ph") in ("X", "i")]
        owners = _owners(events)
        for event in sorted(events, key=lambda event: event["ts"]):
            event["ts"] += trace.get("baseTimeNanoseconds", 0) / 1000
            name, details = event["name"], event.get("args", {})
            if name == "[memory]":
                device = "cpu/0" if details["Device Type"] == 0 else f"gpu/{details['Device Id']}"
                name = f"Memory: {device}"
                self.add(name, "Device Storage", "C", event["ts"], args={name: details["Total Allocated"]})
            elif name.startswith(_BACKWARD):
                owner = owners.get(details.get("Sequence number"), "other")
                self._keep({**event, "name": f"_backward_{owner}", "cat": "operator", "args": {"step": name}})
            elif event.get("cat") in ("cpu_op", "kernel", "gpu_memcpy", "gpu_memset"):
                self.events.append({**event, "args": {}})


def _owners(events: list[TraceEvent]) -> dict[Any, str]:
    """The operator that made each step of torch's tape. A step's number is shared by the kernels just before it."""
    marks = sorted((event for event in events if event["name"].startswith(_MARK)), key=lambda event: event["ts"])
    starts, owners = [mark["ts"] for mark in marks], {}
    for event in sorted(events, key=lambda event: event["ts"]):
        details = event.get("args", {})
        if "Sequence number" in details and not details.get("Fwd thread id"):
            before = bisect.bisect_right(starts, event["ts"]) - 1
            if before >= 0 and event["ts"] <= starts[before] + marks[before]["dur"]:
                owners[details["Sequence number"]] = marks[before]["name"].removeprefix(_MARK)
    return owners


def _when_idle() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return now()


session = Session()
