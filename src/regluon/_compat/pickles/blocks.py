"""Blocks. The built-in layers keep their settings under MXNet's names, so few need a translation of their own."""

from __future__ import annotations

import itertools
from typing import Any

from ..._hybrid import Cache
from ...gluon import Block, HybridBlock, SymbolBlock, nn
from ...gluon._block import HookHandle
from ...gluon._scope import NameScope
from ...gluon.block import _regroup
from ...ndarray import _structure
from .translation import State, drop, has, intercept, offer, translates

_is_mxnets = has("_empty_prefix", without="_op_hooks")


class _BlockScope:
    """Holds the state of a block's scope until the block is translated."""


offer("gluon.block._BlockScope", lambda _: _BlockScope)


@translates("gluon.block._BlockScope", has("_block"))
def _scope(scope: _BlockScope, state: State) -> None:
    """As a rule it comes before its block, whose class may have a `__setstate__` that does not call Block's."""
    intercept(type(state.pop("_block")))
    vars(scope).setdefault("_counter", {}).update(state.pop("_counter"))


@translates("gluon.Block", _is_mxnets)
def _block(_: Block, state: State) -> None:
    scope = NameScope(state["_prefix"], state["_params"], transparent=state.pop("_empty_prefix"))
    scope.children._counter = state["_scope"].__dict__.setdefault("_counter", {})  # which may be filled later
    state["_scope"] = scope
    state.setdefault("_op_hooks", {})
    for name in ("_forward_hooks", "_forward_pre_hooks"):
        state.setdefault(name, {})
    children = state["_children"]
    for name, child in children.items():
        if not isinstance(child, Block):  # MXNet let a function be a child, as of Compose
            children[name] = nn.Lambda(child, prefix="")


@translates("gluon.utils.HookHandle", has("_hooks_dict"), fields=("_hooks_dict", "_id"))
def _hook_handle(_: HookHandle, state: State) -> None:
    state["_hooks"], state["_key"] = state.pop("_hooks_dict"), state.pop("_id")


@translates("gluon.HybridBlock", _is_mxnets)
def _hybrid_block(_: HybridBlock, state: State) -> None:
    if (callback := state.pop("_callback", None)) is not None:
        HookHandle().attach(state.setdefault("_op_hooks", {}), (callback, state["_monitor_all"]))
    drop(state, "_cached_graph _cached_op _cached_op_args _flags _monitor_all _backend _backend_opts")
    drop(state, "_in_format _out_format")
    state.setdefault("_active", False)  # SparseEmbedding was a plain Block
    state.setdefault("_cache", Cache())


@translates("gluon.SymbolBlock", _is_mxnets)
def _symbol_block(block: SymbolBlock, state: State) -> None:
    inputs, state["_symbol"] = state["_cached_graph"]
    state["_input_names"] = [variable.name for variable in inputs]
    state["_layout"] = _structure.flatten(_regroup(itertools.repeat(0), state["_out_format"]))[1]
    state["_active"] = True
    vars(block).update(_in_format=state["_in_format"], _out_format=state["_out_format"])  # GluonTS saves them


@translates("gluon.nn.Lambda", _is_mxnets)
def _lambda(_: Block, state: State) -> None:
    state.setdefault("_func_name", getattr(state["_func_impl"], "__name__", "function"))


@translates("gluon.nn._convolution._Conv", _is_mxnets)
def _convolution(_: Block, state: State) -> None:
    state["_op_name"] = state["_op_name"].capitalize()  # NumPy mode had it in lower case


@translates("gluon.rnn._fused._RNNLayer", _is_mxnets)
def _recurrent_layer(_: Block, state: State) -> None:
    names = state["_reg_params"]
    state["_packing"] = tuple(name for kind in ("weight", "bias") for name in names if name.endswith(kind))
    drop(state, "skip_states _h2r_weight_initializer")
    drop(state, "_i2h_weight_initializer _h2h_weight_initializer _i2h_bias_initializer _h2h_bias_initializer")


@translates("gluon.contrib.nn.PixelShuffle1D", _is_mxnets)
def _pixel_shuffle(_: Block, state: State) -> None:
    state["_factors"] = (state.pop("_factor"),)


@translates("gluon.contrib.cnn._Deformable", _is_mxnets)
def _deformable(block: Any, state: State) -> None:
    state["_taps"] = state["_kwargs_offset"]["num_filter"] // block._maps_per_tap


@translates("gluon.data.vision.transforms._Jitter", _is_mxnets)
def _jitter(block: Block, state: State) -> None:
    names = {kind.__name__ for kind in type(block).__mro__}
    (quality,) = (each for each in ("Brightness", "Contrast", "Saturation", "Hue") if f"Random{each}" in names)
    state["_operator"] = f"random_{quality.lower()}"
