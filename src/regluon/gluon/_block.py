"""Block: a tree of layers and their parameters."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, Self, TypedDict

from .. import ndarray
from .._core.dtypes import DTypeLike
from .._core.errors import ArgumentTypeError, MXNetError, UnsupportedError, UsageError, warn
from .._core.modes import state
from .._formats.files import Path
from .._hybrid import Cache
from ..ndarray import NDArray
from ..ndarray._interceptors import active, not_compilable, traced_by
from . import _mistakes, _model_files, _summary
from ._scope import NameScope, scope_for_new_block
from ._types import Contexts, Init
from ._watcher import Watcher
from .parameter import Parameter, ParameterDict, load_into, named_arrays, without_kind


class Naming(TypedDict, total=False):
    """The keywords that a block's constructor passes on to Block's."""

    prefix: str | None
    params: ParameterDict | None


class HookHandle:
    """What registering a hook returns. `detach` it, or use it in a `with` block."""

    _key: int | None = None  # of its hook, if it came from MXNet's pickle; otherwise the handle is the key

    def __init__(self) -> None:
        self._hooks: dict[Any, Any] | None = None

    def attach(self, hooks_dict: dict[Any, Any], hook: object) -> None:
        if self._hooks is not None:
            raise UsageError("This handle already holds a hook.")
        self._hooks = hooks_dict
        hooks_dict[self] = hook

    def detach(self) -> None:
        if self._hooks is not None:
            self._hooks.pop(self._key or self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()


class Block:
    """The base of all layers and models. Assign children as attributes, and define `forward`."""

    _has_a_summary_row = True

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None, **unknown: object) -> None:
        if unknown:
            raise _mistakes.unknown_argument(self, next(iter(unknown)))
        if not isinstance(prefix, str | None) or not isinstance(params, ParameterDict | None):
            advice = " To put blocks into a container, call its add()." if isinstance(prefix, Block | list) else ""
            raise ArgumentTypeError(
                f"{type(self).__name__}: prefix must be a string and params a ParameterDict, "
                f"got {type(prefix).__name__} and {type(params).__name__}.{advice}"
            )
        self._scope = scope_for_new_block(prefix, params, self._alias())
        self._prefix, self._params = self._scope.prefix, self._scope.params
        self._name = self._prefix.removesuffix("_")
        self._children: dict[str, Block] = {}
        self._reg_params: dict[str, Parameter] = {}
        self._forward_hooks: dict[HookHandle, Callable[..., object]] = {}
        self._forward_pre_hooks: dict[HookHandle, Callable[..., object]] = {}
        self._op_hooks: dict[HookHandle, tuple[Callable[..., object], bool]] = {}

    def _alias(self) -> str:
        return type(self).__name__.lower()

    def __repr__(self) -> str:
        lines = (f"  ({name}): {child!r}".replace("\n", "\n  ") for name, child in self._children.items())
        return f"{type(self).__name__}(\n" + "\n".join(lines) + "\n)"

    def __setattr__(self, name: str, value: object) -> None:
        old = self.__dict__.get(name)
        for kind in (Block, Parameter):
            if isinstance(value, kind) and "_children" not in self.__dict__:
                raise UsageError(f"{type(self).__name__}.__init__ must call super().__init__() before it sets {name}.")
            if isinstance(old, kind) and not isinstance(value, kind):
                advice = f" To change its values, call {name}.set_data()." if kind is Parameter else ""
                raise ArgumentTypeError(
                    f"{name} is a {kind.__name__}, and cannot become a {type(value).__name__}.{advice}"
                )
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._reg_params[name] = value
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._children.pop(name, None)
        self._reg_params.pop(name, None)

    # Names and parts.

    @property
    def prefix(self) -> str:
        return self._prefix

    @property
    def name(self) -> str:
        return self._name

    @property
    def params(self) -> ParameterDict:
        """The block's own parameters, without its children's."""
        return self._params

    def name_scope(self) -> NameScope:
        """A `with` block in which new layers are named after this block."""
        return self._scope

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Add a child. Assigning a block to an attribute does this."""
        if isinstance(block, type):
            raise ArgumentTypeError(f"A block's child must be a Block, got a class. Call it: {block.__name__}(...).")
        if not isinstance(block, Block):
            advice = " To add several, unpack the list with *." if isinstance(block, (list, tuple)) else ""
            raise ArgumentTypeError(f"A block's child must be a Block, got {type(block).__name__}.{advice}")
        self._children[str(len(self._children)) if name is None else name] = block

    def _tree(self) -> Iterator[Block]:
        """The block and its descendants, parents first."""
        yield self
        for child in self._children.values():
            yield from child._tree()

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """The parameters of the block and its descendants; those whose names begin with a match of `select`."""
        collected, blocks = ParameterDict(self._params.prefix), list(self._tree())
        for block in blocks:
            own = dict(block.params.items())
            # A parameter that was made directly and assigned would otherwise never be initialized or trained.
            own.update((p.name, p) for p in block._reg_params.values() if p not in own.values())
            collected.update({name: param for name, param in own.items() if not select or re.match(select, name)})
        _warn_of_strays(blocks)
        return collected

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """The parameters by their place in the tree, such as "features.0.weight"."""
        path = prefix and prefix + "."
        places = {path + name: param for name, param in self._reg_params.items()}
        for name, child in self._children.items():
            places.update(child._collect_params_with_prefix(path + name))
        return places

    def apply(self, fn: Callable[[Block], object]) -> Self:
        """Call `fn` on every descendant, children first, and then on the block."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    # Settings for the whole tree.

    def initialize(
        self, init: Init = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """Initialize all parameters: each by its own initializer, else by `init` (Uniform by default)."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Hybridize every HybridBlock below this one."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def explain(self) -> str:
        """A report of what was compiled: the graphs, their generated code, and the lines at which they break."""
        from .._hybrid import explain

        names = {id(array): name for name, param in self.collect_params().items() for array in param._arrays.values()}
        caches = {id(cache): (block._label, cache) for block in self._tree() if (cache := block._compiled())}
        reports = [explain.report(label, cache, names) for label, cache in caches.values() if cache.calls]
        if reports:
            return "\n\n".join(reports)
        return f"{self._label} has not been {'called since hybridize()' if self._compiled() else 'hybridized'}."

    def _compiled(self) -> Cache | None:
        """What its calls go through, if it is hybridized."""
        return None

    def _shortcuts(self) -> dict[Any, Any] | None:
        """See `Network`."""
        return None

    def summary(self, *inputs: object) -> None:
        """Call the block once, and print each layer's output shape and number of parameters."""
        print(_summary.table(self, inputs))

    def cast(self, dtype: DTypeLike) -> None:
        """Change the element type of all parameters."""
        for child in self._children.values():
            child.cast(dtype)
        for param in self.params.values():
            param.cast(dtype)

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move all parameters to other contexts."""
        self.collect_params().reset_ctx(ctx)

    # Files.

    def save_parameters(self, filename: Path, deduplicate: bool = False) -> None:
        """Write the parameters, named by their place in the tree. With `deduplicate`, a shared one only once."""
        params = self._collect_params_with_prefix()
        if deduplicate:
            params = {name: param for param, name in {param: name for name, param in params.items()}.items()}
        ndarray.save(filename, {name: param._reduce() for name, param in params.items()})

    def load_parameters(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read what `save_parameters`, `save_params` or `export` wrote. A failed load changes no weight."""
        arrays = {without_kind(name): values for name, values in named_arrays(filename).items()}
        by_name = dict(self.collect_params().items())
        stripped = {name.removeprefix(self.prefix): param for name, param in by_name.items()}
        namings = self._collect_params_with_prefix(), stripped, by_name
        params = max(namings, key=lambda naming: len(naming.keys() & arrays.keys()))
        load_into(params, arrays, str(filename), ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)

    def save_params(self, filename: Path) -> None:
        """The older way to save: by the parameters' names, less the block's prefix."""
        self.collect_params().save(filename, strip_prefix=self.prefix)

    def load_params(
        self, filename: Path, ctx: Contexts = None, allow_missing: bool = False, ignore_extra: bool = False
    ) -> None:
        """The older name of `load_parameters`."""
        self.load_parameters(filename, ctx, allow_missing, ignore_extra)

    def save(self, prefix: Path) -> None:
        """Write the parameters to `prefix-model.params`, and which blocks are hybridized to `prefix-model.json`."""
        _model_files.save(self, prefix)

    def load(self, prefix: Path) -> None:
        """Read what `save` wrote, into a block that is built like the saved one. A failed load changes nothing."""
        _model_files.load(self, prefix)

    # Calling it.

    def register_forward_pre_hook(self, hook: Callable[[Block, tuple[Any, ...]], object]) -> HookHandle:
        """Have `hook(block, inputs)` called before each call."""
        handle = HookHandle()
        handle.attach(self._forward_pre_hooks, hook)
        return handle

    def register_forward_hook(self, hook: Callable[[Block, tuple[Any, ...], Any], object]) -> HookHandle:
        """Have `hook(block, inputs, output)` called after each call."""
        handle = HookHandle()
        handle.attach(self._forward_hooks, hook)
        return handle

    def register_op_hook(
        self, callback: Callable[[bytes, bytes, NDArray], object], monitor_all: bool = False
    ) -> HookHandle:
        """Have `callback(name, operator, array)` called on each operator's outputs; with `monitor_all`, inputs too.

        It replaces the block's earlier one. Until it is detached, the block runs imperatively.
        """
        self._op_hooks.clear()
        handle = HookHandle()
        handle.attach(self._op_hooks, (callback, monitor_all))
        return handle

    def _watched_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if isinstance(active.tracer, Watcher) or state.inferring:
            return self._call(args, kwargs)
        not_compilable(f"{self._label} has an operator hook")
        watcher = Watcher()
        watcher.enter(self, args, kwargs)
        with traced_by(watcher):
            return self._call(args, kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        tracer = active.tracer
        if tracer is not None and tracer.verbatim:
            tracer.enter(self, args, kwargs)
        result = None
        try:
            if self._forward_pre_hooks:
                for hook in list(self._forward_pre_hooks.values()):
                    hook(self, args)
            result = self._watched_call(args, kwargs) if self._op_hooks else self._call(args, kwargs)
            if self._forward_hooks:
                for hook in list(self._forward_hooks.values()):
                    hook(self, args, result)
            return result
        except MXNetError as error:
            error.leaving(self._label)
            raise
        finally:
            if tracer is not None and tracer.verbatim:
                tracer.leave(result)

    @property
    def _label(self) -> str:
        return self._name or type(self).__name__

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation, on NDArrays."""
        advice = ""
        if hasattr(self, "hybrid_forward"):
            advice = " For hybrid_forward() to be called, derive from HybridBlock."
        raise UnsupportedError(f"{type(self).__name__} must define forward().{advice}")


def _blocks_in(value: object) -> Iterator[Block]:
    if isinstance(value, Block):
        yield value
    elif isinstance(value, (list, tuple, dict)) and len(value) < 10_000:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _blocks_in(item)


def _warn_of_strays(blocks: list[Block]) -> None:
    """Layers kept in a plain list are neither initialized nor trained, which is easy to miss."""
    known = set(map(id, blocks))
    for block in blocks:
        for name, value in vars(block).items():
            if (
                name != "_children"
                and isinstance(value, (list, tuple, dict))
                and any(id(held) not in known for held in _blocks_in(value))
            ):
                warn(
                    f"{type(block).__name__}.{name} holds blocks that are not its children, so their parameters are "
                    "left out. Keep them in an nn.Sequential or nn.HybridSequential, or call register_child()."
                )
