"""The backend that serves a hybridized block's predictions with ONNX Runtime."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._compiler.backends import Unfit
from .._compiler.effects import memory_root, written_by
from .._compiler.passes.sums import sum_in_double
from .._core.errors import MXNetError
from .._core.lazy import optional
from .._core.writes import Watch
from .._graph import Graph
from ._model import Recording, model_of

_DROP_NAN = ("max", "min", "Pooling", "topk", "sort")  # in the names of operators whose ONNX Runtime kernels skip NaN


def check() -> None:
    for name in ("onnx", "onnxruntime"):
        optional(name, "backend='onnxruntime'", "regluon[onnx]")


def _obstacle(graph: Graph) -> str | None:
    values = [value for node in graph.nodes for value in node.outputs if value.shape is not None]
    if any(value.dtype is torch.float64 for value in values):
        return "it lacks many operators in float64"
    if any(value.ctx.device_type == "gpu" for value in values):
        return "regluon uses it on the CPU only"
    if any(memory_root(value) is not value for value in graph.outputs):
        return "the block returns a view"
    return None


class Runner:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._predicts = graph.copy(), not graph.taped and not any(map(written_by, graph.nodes))
        if self._predicts and (obstacle := _obstacle(graph)):
            raise Unfit(obstacle)
        sum_in_double(self._graph)
        self._compares = any(word in node.op for node in graph.nodes for word in _DROP_NAN)
        self._recorded = [value.shape for value in graph.inputs]
        self._names = [f"input{position}" for position in range(len(graph.inputs))]
        # A session for the recorded sizes, which it optimizes further, and one for all others.
        self._sessions: tuple[Watch, dict[bool, Any]] | None = None

    def _session(self, captured: Sequence[Tensor], dynamic: bool) -> Any:
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]

        current = self._sessions
        if current is None or current[0].stale:
            self._sessions = current = Watch(captured), {}
            if current[0].stale:
                raise Unfit("another library shares the weights, and could change them unnoticed")
        if dynamic not in current[1]:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
            try:
                model = model_of(
                    Recording(self._graph, captured), dynamic, input_names=self._names, notes=[]
                ).SerializeToString()
                current[1][dynamic] = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            except Exception as error:
                raise Unfit(str(error).split(". " if isinstance(error, MXNetError) else "\n")[0][:200]) from None
        return current[1][dynamic]

    def __call__(self, inputs: Sequence[object], captured: Sequence[Tensor]) -> list[Tensor] | None:
        if not self._predicts:
            return None
        arrays = [x.numpy() if isinstance(x, Tensor) else np.asarray(x) for x in inputs]
        # With NumPy, since torch's threads would go on spinning on the cores that the session needs.
        if self._compares and any(array.size and np.isnan(array.max()) for array in arrays):
            return None
        session = self._session(captured, [getattr(x, "shape", None) for x in inputs] != self._recorded)
        try:
            return list(map(torch.from_numpy, session.run(None, dict(zip(self._names, arrays, strict=True)))))
        except Exception:  # its errors share no base. regluon's own code then serves
            return None
