"""All that an export needs of a block and of its parameters. Gluon is a higher layer, so it cannot be imported."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Protocol

from ..ndarray._interceptors import Network

if TYPE_CHECKING:
    from .._core.context import Context
    from .._hybrid import Cache
    from ..ndarray import NDArray
    from ..ndarray._structure import Layout
    from ..symbol import Symbol


class Recordable(Network, Protocol):
    """Any block, hybridized or not."""

    def _tree(self) -> Iterable[object]:
        """The block and its descendants. A recording watches their attributes, and puts them back."""


class Learned(Protocol):
    """A Parameter."""

    @property
    def name(self) -> str: ...
    @property
    def _arrays(self) -> Mapping[Context, NDArray]: ...
    def var(self) -> Symbol: ...
    def _reduce(self) -> NDArray:
        """The values to save, on the CPU."""


class Parameters(Protocol):
    """A ParameterDict."""

    def items(self) -> Iterable[tuple[str, Learned]]: ...
    def values(self) -> Iterable[Learned]: ...


class Hybridized(Recordable, Protocol):
    """A HybridBlock, which can be written as MXNet's files."""

    _active: bool
    _cache: Cache  # it has the latest call

    def collect_params(self) -> Parameters: ...
    def _given_graph(self) -> tuple[Symbol, Layout] | None:
        """The graph that a SymbolBlock was made from, and how its outputs are nested."""
