"""Parameters. MXNet kept lists of arrays, gradients and contexts, where regluon has a dict of arrays by context."""

from __future__ import annotations

from ... import initializer
from ..._core.context import Context
from ..._core.modes import using
from ...gluon import Constant, Parameter
from ...ndarray import NDArray
from .arrays import available
from .translation import State, drop, has, translates


def _placed(array: NDArray, context: Context) -> NDArray:
    """A parameter holds all of its elements, whatever its storage type."""
    with using(recording=False):
        return (array if array.stype == "default" else array.tostype("default")).as_in_context(context)


@translates("gluon.Parameter", has("_ctx_list", without="_arrays"))
def _parameter(param: Parameter, state: State) -> None:
    values, grads, contexts = state.pop("_data"), state.pop("_grad"), state.pop("_ctx_list")
    drop(state, "_ctx_map _trainer")
    state.setdefault("_stype", "default")
    state.setdefault("_grad_stype", "default")
    for name in ("shape", "dtype"):  # plain attributes in early releases
        if name in state:
            state[f"_{name}"] = state.pop(name)
    if isinstance(param, Constant):  # its `init` names an initializer that only the pickling process had
        state.update(init=None, _differentiable=False)
    state["_var"], state["_grad_req"] = None, state["_grad_req"] or "null"

    if state["_deferred_init"]:
        init, contexts, default_init, *given = state["_deferred_init"]
        contexts = list(dict.fromkeys(map(available, contexts)))
        state["_deferred_init"] = initializer.create(init) if isinstance(init, str) else init, contexts, default_init
        if given and given[0] is not None:  # by set_data() or load_parameters(), before the first call
            values = [given[0].copy() for _ in contexts]
            state["_deferred_init"] = ()

    state["_arrays"], state["_saved_grads"] = {}, {}
    for position, array in enumerate(values or ()):
        context = available(contexts[position])
        if context not in state["_arrays"]:
            state["_arrays"][context] = _placed(array, context).astype(state["_dtype"], copy=False)
            state["_shape"] = array.shape
            if grads:
                state["_saved_grads"][context] = grads[position]
