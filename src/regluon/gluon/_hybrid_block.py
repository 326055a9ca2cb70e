"""HybridBlock: a block that can be compiled and exported."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from .. import ndarray, symbol
from .._compiler import backends
from .._core.errors import ArgumentTypeError, UnsupportedError, suggestion, warn
from .._core.modes import state, using
from .._core.sizes import pinned
from .._formats.files import Path
from .._frontend.numpy_methods import NumpyMethods
from .._hybrid import Cache
from ..ndarray import NDArray, _structure
from ..ndarray._interceptors import active, traced_by
from ..ndarray._numpy import DENSE
from ..symbol import Symbol
from . import _mistakes
from ._block import Block
from ._seal import Seal, is_single_layer, may_have_a_shortcut
from ._types import Operand
from .parameter import ParameterDict

# Ways to tune MXNet's executor. They never changed an answer, and regluon has no use for them.
_HINTS = (
    *("static_alloc", "static_shape", "inline_limit", "forward_bulk_size", "backward_bulk_size", "backend_opts"),
    *("data_indices", "param_indices", "is_dynamic"),
)


class HybridBlock(Block):
    """A block that gives the same answers imperatively and, after `hybridize()`, as a compiled graph.

    Define `hybrid_forward(self, F, x, ...)`, which also gets the block's own parameters by name, or `forward`.
    """

    _may_have_a_shortcut = _is_single_layer = False

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        cls._may_have_a_shortcut, cls._is_single_layer = may_have_a_shortcut(cls), is_single_layer(cls)

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None, **unknown: object) -> None:
        super().__init__(prefix, params, **unknown)
        self._active = False
        self._cache = Cache()

    def hybridize(
        self,
        active: bool = True,
        backend: str | None = None,
        clear: bool = True,
        static_alloc: bool = False,
        static_shape: bool = False,
        *,
        strict: bool = False,
        **hints: Any,
    ) -> None:
        """Compile the block from its next call on; or, without `active`, stop doing so.

        With `strict`, a block raises where its graph would break, as it does to give Python an array's values.
        `backend` may be "inductor" or "onnxruntime". MXNet's own backends and their options, `static_alloc` and its
        other settings for speed are accepted, and not needed.
        """
        chosen = backends.chosen(backend)
        if backend is None:
            for name in hints.keys() - set(_HINTS):
                warn(f"hybridize has no option {name!r}, and ignores it.{suggestion(name, (*_HINTS, 'strict'))}")
        self._active = bool(active)
        if clear or (strict, chosen) != (self._cache.strict, self._cache.backend):
            self._cache = Cache(strict, chosen)
        given = {"static_alloc": static_alloc, "static_shape": static_shape, "strict": strict, **hints}
        super().hybridize(active, **{name: given[name] for name in (*_HINTS, "strict") if given.get(name)})

    def optimize_for(
        self, x: object, *args: object, backend: str | None = None, clear: bool = False, **hints: Any
    ) -> None:
        """Hybridize the block and have it predict on such inputs, so that it is ready to export."""
        self.hybridize(True, backend, clear, **{"strict": self._cache.strict, **hints})
        with using(recording=False, training=False):
            self._call((x, *args), {})

    def _clear_cached_op(self) -> None:
        self._cache = Cache(self._cache.strict, self._cache.backend)

    def _given_graph(self) -> tuple[Symbol, _structure.Layout] | None:
        """See `_export.needs.Hybridized`."""
        return None

    def _compiled(self) -> Cache | None:
        return self._cache if self._active else None

    def _shortcuts(self) -> dict[Any, Any] | None:
        cache = self._cache
        if not self._may_have_a_shortcut or (self._is_single_layer and not self._children):
            return None
        if cache.seal is None:
            cache.seal = Seal()
        notes: dict[Any, Any] | None = cache.seal.notes(self)
        return notes

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        first = args[0] if args and type(args[0]) in DENSE else _first_operand(args, kwargs)
        if isinstance(first, Symbol):
            with using(in_block=False):
                return self.forward(*args, **kwargs)
        outer = state.context, state.in_block
        state.context, state.in_block = state.context if first is None else first._ctx, True
        try:
            tracer = active.tracer
            if tracer is None:
                if self._active and not state.inferring:
                    return self._cache.call(self, args, kwargs)
            elif self._may_have_a_shortcut and (self._children or not self._is_single_layer):
                return tracer.forward(self, args, kwargs)
            return self.forward(*args, **kwargs)
        finally:
            state.context, state.in_block = outer

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call `hybrid_forward` with the module that suits the inputs, and with the block's parameters."""
        first = args[0] if args and type(args[0]) in DENSE else _first_operand(args, kwargs)
        if isinstance(first, Symbol):
            variables = {name: param.var() for name, param in self._reg_params.items()}
            if isinstance(first, NumpyMethods):
                variables = {name: variable.as_np_ndarray() for name, variable in variables.items()}
            with self.name_scope():
                return self.hybrid_forward(symbol, *args, **kwargs, **variables)
        if first is None and args and hasattr(args[0], "__array__") and hasattr(args[0], "__len__"):
            kind = f"{type(args[0]).__module__}.{type(args[0]).__name__}"
            raise ArgumentTypeError(f"A block takes NDArrays, got a {kind}. Convert it with mx.nd.array().")
        if not state.in_block:  # the user has called this, and not the block
            if type(self).forward is HybridBlock.forward:
                return self._call(args, kwargs)
            with using(in_block=True):
                return HybridBlock.forward(self, *args, **kwargs)
        params = self._reg_params
        if type(self).infer_shape is not HybridBlock.infer_shape and any(p._deferred_init for p in params.values()):
            self._own_inference(args)
        ctx = None if first is None else first._ctx
        weights = {name: param.data(ctx) for name, param in params.items()} if params else {}
        try:
            return self.hybrid_forward(ndarray, *args, **kwargs, **weights)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # its body raised this, not the call itself
                raise
            raise _mistakes.misfit_call(self, error, weights) from None

    def hybrid_forward(self, F: ModuleType, *args: Any, **kwargs: Any) -> Any:
        """The computation. `F` is `mx.nd`, hybridized or not; it is `mx.sym` only if the inputs are Symbols."""
        raise UnsupportedError(f"{type(self).__name__} must define hybrid_forward() or forward().")

    def _own_inference(self, args: tuple[object, ...]) -> None:
        if id(self) not in state.inferring:
            with traced_by(None):
                self.infer_shape(*args)

    def infer_shape(self, *args: Any) -> Any:
        """Complete the parameters' shapes from these inputs, and return the output's shape.

        It runs the block once, in predict mode. Called from the block's own forward pass, it gives that
        run the inputs' shapes, as the output's is not known yet.
        """
        if id(self) in state.inferring:
            return _structure.map_arrays(lambda x: x.shape, args[0] if len(args) == 1 else args)
        _structure.map_arrays(lambda x: pinned(x.shape), args)  # an export cannot follow the answer
        with traced_by(None), using(inferring=(*state.inferring, id(self)), recording=False, training=False):
            return _structure.map_arrays(lambda x: x.shape, self._call(args, {}))

    def infer_type(self, *args: object) -> None:
        """Give the first input's type to parameters made with `dtype=None`, and check that all types fit the inputs."""
        first = _first_operand(args, {})
        for param in self.collect_params().values():
            if param.dtype is None and isinstance(first, NDArray):
                param.cast(first.dtype)
        HybridBlock.infer_shape(self, *args)

    def export(self, path: Path, epoch: int = 0, remove_amp_cast: bool = True) -> tuple[str, str]:
        """Write `path-symbol.json` and `path-0000.params`, which MXNet can load too, and return their names.

        Hybridize the block and call it once first. The files compute what the block does in predict mode.
        """
        from .._export import files

        return files.write(self, path, epoch, remove_amp_cast)


def _first_operand(args: tuple[object, ...], kwargs: dict[str, object]) -> Operand | None:
    leaves = _structure.flatten((args, kwargs))[0]
    return next((leaf for leaf in leaves if isinstance(leaf, (NDArray, Symbol))), None)
