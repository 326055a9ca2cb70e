"""Other compilers that a user can ask for. Where one cannot serve a graph or a call, regluon's own does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from .._core.errors import UnsupportedError, suggestion
from .._graph import Graph

# MXNet's, which promised the same answers.
_HINTS = ("mkldnn", "mkldnn_quantize", "onednn", "tensorrt", "default", "none")


class Unfit(Exception):
    """A backend cannot run a graph, for the reason given."""


class Runner(Protocol):
    def __call__(self, inputs: Sequence[Tensor | float], captured: Sequence[Tensor]) -> list[Tensor] | None:
        """The outputs; or None, having changed nothing, for a call that is not for this backend."""


class Backend(NamedTuple):
    check: Callable[[], None]  # raises if something is not installed
    runner: Callable[[Graph], Runner]


LOADERS: dict[str, Callable[[], Backend]] = {}  # filled by `_wiring.py`


def chosen(backend: object) -> str | None:
    """The backend that a user's word names, once it is known to be installed. None is regluon's own compiler."""
    name = str(backend or "default").lower()
    if name in _HINTS:
        return None
    if name not in LOADERS:
        raise UnsupportedError(
            f"There is no backend {backend!r}.{suggestion(name, LOADERS)} "
            f"Leave it out for regluon's own compiler, or choose {' or '.join(map(repr, LOADERS))}."
        )
    LOADERS[name]().check()
    return name
