"""Optimizers and Trainers, metrics, and the older models."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np

from ...gluon import Trainer
from .translation import State, drop, has, offer, translates, unreadable


@translates("optimizer.Optimizer", has("_index_update_count", without="_device_id"))
def _optimizer(_: object, state: State) -> None:
    current = state["_index_update_count"]
    counts = state.setdefault("_all_index_update_counts", {0: current})
    state["_device_id"] = next(device for device, table in counts.items() if table is current)
    state.setdefault("aggregate_num", 0)
    state.setdefault("allow_np_array", False)


@translates("optimizer.Updater", has("states_synced", without="_loaded_counts"))
def _updater(_: object, state: State) -> None:
    state.update(_copy=None, _loaded_counts={}, states_synced=dict.fromkeys(state["states"], False))


@translates("gluon.Trainer", has("_contexts", without="_as_given"))
def _trainer(trainer: Trainer, state: State) -> None:
    """Every parameter that was ever trained brings its Trainer along. MXNet could not pickle one with a store."""
    params, optimizer, updaters = state["_params"], state["_optimizer"], state["_updaters"]
    names = list(state["_param2idx"])  # a parameter that is still blank cannot be asked for its name
    if len(params) != len(names):
        raise unreadable(trainer, "its own list of parameters was pickled apart from it")
    # MXNet counted steps by the device's number, and regluon's Trainer does by the position of the copy.
    counts = optimizer._all_index_update_counts
    by_copy = {copy: counts.get(context.device_id, {}) for copy, context in enumerate(state.pop("_contexts"))}
    optimizer._all_index_update_counts = by_copy
    optimizer._set_current_context(0)
    for copy, updater in enumerate(updaters):
        updater._copy = copy

    fresh = Trainer([], optimizer, compression_params=state["_compression_params"], **state["_kvstore_params"])
    if fresh._workers is not None:
        raise unreadable(trainer, "it was set up for several workers")
    scale = state["_scale"]
    drop(state, "_contains_sparse_weight _contains_sparse_grad _distributed _params_to_init")
    state.update(vars(fresh), _params=params, _as_given=list(params), _scale=scale)
    state.update(_param2idx={name: index for index, name in enumerate(names)}, _updaters=updaters or fresh._updaters)


class _BinaryClassificationMetrics:
    """Holds the counts of F1 or MCC until the metric is translated."""


offer("metric._BinaryClassificationMetrics", lambda _: _BinaryClassificationMetrics)


def _has_mxnets_counts(state: State) -> bool:
    return "_overall" not in state and hasattr(state.get("metrics") or state.get("_metrics"), "global_true_positives")


@translates("metric._classification._BinaryScore", _has_mxnets_counts)
def _binary_score(_: object, state: State) -> None:
    from ...metric._classification import _Outcomes

    if "_metrics" in state:  # MCC's names
        state["metrics"], state["average"] = state.pop("_metrics"), state.pop("_average")
    counts = vars(state["metrics"])
    for name, prefix in (("metrics", ""), ("_overall", "global_")):
        state[name] = outcomes = _Outcomes()
        vars(outcomes).update({count: counts[prefix + count] for count in vars(outcomes)})
    _note_average(state)


@translates("metric.PearsonCorrelation", has("sum_metric", without="_overall"))
def _correlation(_: object, state: State) -> None:
    from ...metric._regression import _Moments

    state["_recent"], state["_overall"] = _Moments(), _Moments()
    state.setdefault("average", "macro")
    if state["average"] == "micro" and state.get("_label_nums"):
        for name, total, batches in (
            ("_recent", "sum_metric", state["num_inst"]),
            ("_overall", "global_sum_metric", state["global_num_inst"]),
        ):
            if batches:
                moments, between = state[name], state["_conv"]
                moments.count = state["_label_nums"]
                moments.means = np.array([state["_mean_l"], state["_mean_p"]], float)
                moments.products = np.array([[state["_sse_l"], between], [between, state["_sse_p"]]], float)
                state[total] = moments.correlation() * batches
    drop(state, "_label_nums _pred_nums _mean_l _mean_p _sse_l _sse_p _conv")
    _note_average(state)


def _note_average(state: State) -> None:
    """MXNet left it out of `get_config`."""
    if state["average"] != "macro":
        state["_kwargs"] = {**state["_kwargs"], "average": state["average"]}


@translates("callback.Speedometer", has("last_count", without="_count_at_tic"))
def _speedometer(_: object, state: State) -> None:
    state.update(init=False, _count_at_tic=0)


@translates("model.FeedForward", has("_pred_exec"))
def _feed_forward(_: object, state: State) -> None:
    drop(state, "_pred_exec argument_checked")
    state.update(_predictor=None, _made_from=([], []))


@translates("module.BaseModule", has("_total_exec_bytes"))
def _module(module: Any, state: State) -> None:
    """MXNet could pickle only a module that was not bound, and that had a logger of its own."""
    from ...module import Module

    if not isinstance(module, Module):
        raise unreadable(module, "of the modules, only Module loads")
    options = "data_names label_names context work_load_list fixed_param_names state_names group2ctxs"
    given = {name: state[f"_{name}"] for name in [*options.split(), "compression_params"]}
    fresh = Module(state["_symbol"], logger=state.get("logger", logging), **given)
    fresh._arg_params, fresh._aux_params = state.pop("_arg_params"), state.pop("_aux_params")
    fresh.params_initialized, fresh._preload_opt_states = state["params_initialized"], state["_preload_opt_states"]
    drop(state, "_total_exec_bytes _params_dirty _optimizer _kvstore _update_on_kvstore _updater _grad_req")
    drop(state, "_data_shapes _label_shapes")
    state.update(vars(fresh))
