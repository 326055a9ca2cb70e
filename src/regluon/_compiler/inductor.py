"""The backend that hands a graph's generated code, and its gradient, to `torch.compile`."""

from __future__ import annotations

import os
import shutil
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

from .._core import torch_private
from .._core.errors import UnsupportedError
from .._core.writes import written
from .._graph import Graph
from .backends import Unfit
from .effects import written_by
from .passes import PORTABLE_PASSES
from .passes.sums import sum_in_double
from .program import Optimized


def check() -> None:
    if not any(map(shutil.which, filter(None, (os.environ.get("CXX"), "g++", "clang++", "cl")))):
        raise UnsupportedError(
            "backend='inductor' needs a C++ compiler. Install g++ or clang++, or name one in $CXX; "
            "or leave the backend out."
        )


class Runner:
    def __init__(self, graph: Graph) -> None:
        self._form = Optimized(graph, True, graph.captured, [*PORTABLE_PASSES, sum_in_double])
        self._run = torch.compile(self._form.main.run)
        states = {value for node in graph.nodes for value in written_by(node)}
        self._states = [position for position, value in enumerate(graph.captured) if value in states]
        self._repeatable = not states

    def __call__(self, inputs: Sequence[Tensor | float], captured: Sequence[Tensor]) -> list[Tensor] | None:
        weights = self._form.weights(captured)
        try:
            with torch_private.compiling(), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about regluon's code, of which the user can change nothing
                outputs: list[Tensor] = self._run(*inputs, None, *weights)
        except Exception as error:
            if torch_private.is_compilers_failure(error):
                raise Unfit(" ".join(str(error).split())[:200]) from None
            if self._repeatable:  # regluon's own code then says what is wrong
                return None
            raise
        written(*(captured[position] for position in self._states))
        return outputs
