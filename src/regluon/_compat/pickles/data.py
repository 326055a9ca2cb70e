"""Data sets, loaders, iterators and record files."""

from __future__ import annotations

import os

import numpy as np

from .translation import State, drop, has, offer, translates

offer("gluon.data.dataset._SampledDataset", lambda module: module._Selection)
offer("gluon.data.dataset._FilteredDataset", lambda module: module._Selection)
offer("gluon.data.dataset._TransformFirstClosure", lambda module: module._OnFirstField)


@translates("gluon.data.dataloader.DataLoader", has("_worker_pool", without="_idle_workers"))
def _loader(_: object, state: State) -> None:
    """MXNet could pickle only a loader without workers."""
    from ...gluon.data import DataLoader

    drop(state, "_worker_pool _iter")
    for name, value in vars(DataLoader(state["_dataset"], batch_sampler=state["_batch_sampler"])).items():
        state.setdefault(name, value)


@translates("io.NDArrayIter", has("_cache_data", without="_carried"))
def _array_iterator(_: object, state: State) -> None:
    """MXNet kept the examples that roll over, where regluon keeps their places."""
    count, waiting = state["num_data"], state.pop("_cache_data")
    drop(state, "_cache_label data_list")
    rows = np.arange(count - len(waiting[0]) if waiting else count, count)
    if state["cursor"] >= 0:
        state["_left_over"], state["_carried"] = rows, rows[:0]
    else:  # the next epoch has begun, and the examples have been put into its order
        state["_left_over"], state["_carried"] = rows[:0], np.argsort(state["idx"])[rows]
    state["_stored_at"] = np.arange(count)


_is_mxnets_file = has("uri", without="_path")


@translates("recordio.MXRecordIO", _is_mxnets_file)
def _record_file(_: object, state: State) -> None:
    state["_path"] = os.path.abspath(state["uri"])
    # MXNet closed a file to pickle it, and a reader opened again when it was read. To open a writer would empty it.
    state["is_open"] = state["flag"] == "r"


@translates("recordio.MXIndexedRecordIO", _is_mxnets_file)
def _indexed_record_file(_: object, state: State) -> None:
    drop(state, "fidx")
    state["_index_path"] = os.path.abspath(state["idx_path"])
