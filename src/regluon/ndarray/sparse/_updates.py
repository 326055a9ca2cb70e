"""Lazy updates: an optimizer's dense rule, applied to just the rows that a row-sparse gradient has."""

from __future__ import annotations

from ..._core import stored as layouts
from ..._core.writes import will_write, written
from ..._ops.registry import OPERATORS
from .. import _dispatch
from .._array import NDArray
from ._forms import IN_PLACE, Call, Outcome, densified, form, is_live


def in_full(array: NDArray) -> NDArray:
    """A dense view of a dense or row-sparse array. The latter stores every row from then on."""
    if array.stype == "default":
        return array
    if not array._stored.has_every_row:
        array._hold(layouts.every_row(array._data))
    return array._values()


def declare_row_sparse(weight: NDArray) -> None:
    """Note that a model holds densely what it declared as row-sparse."""
    vars(weight)["_declared_row_sparse"] = True


def counts_as_row_sparse(weight: NDArray) -> bool:
    """Ftrl's update is lazy for such weights only."""
    return weight.stype == "row_sparse" or "_declared_row_sparse" in vars(weight)


class Rows:
    """Copies of the rows that a gradient has, from a weight and its states, to be changed and then put back.

    For a rule that reads `everything`, as a norm does, the copies are whole, and still only those rows are put back.
    """

    def __init__(self, grad: NDArray, everything: bool = False) -> None:
        self.grad = densified(grad) if everything else grad._values()
        self._indices, self._everything = grad._stored.indices, everything
        self._copies: list[tuple[NDArray, NDArray]] = []

    def of(self, array: NDArray) -> NDArray:
        whole = in_full(array)
        rows = whole._data.clone() if self._everything else whole._data.index_select(0, self._indices)
        self._copies.append((whole, NDArray(rows, whole._ctx)))
        return self._copies[-1][1]

    def put_back(self) -> None:
        for whole, rows in self._copies:
            changed = rows._data[self._indices] if self._everything else rows._data
            will_write(whole._data)
            whole._data.data.index_copy_(0, self._indices, changed)
            written(whole._data)


def _is_lazy(call: Call) -> bool:
    if call.op.name == "ftrl_update" and not counts_as_row_sparse(call.inputs[0]):
        return False
    return call.stypes[1] == "row_sparse" and "csr" not in call.stypes and getattr(call.attrs, "lazy_update", True)


def _update_in_place(call: Call) -> bool:
    if not _is_lazy(call):
        return False
    weight, grad, *states = call.inputs
    if any(map(is_live, call.inputs)):
        raise _dispatch.write_refused()
    if grad.shape != weight.shape or any(state.shape[0] != weight.shape[0] for state in states):
        raise call.refusal("the gradient and the states must have the weight's shape.")
    rows = Rows(grad)
    part = rows.of(weight)
    _dispatch.write(part, _dispatch.invoke(call.op, [part, rows.grad, *map(rows.of, states)], call.given))
    rows.put_back()
    return True


_UPDATES = "sgd_update sgd_mom_update adam_update ftrl_update _sparse_adagrad_update _contrib_group_adagrad_update"
IN_PLACE.update({OPERATORS[name].name: _update_in_place for name in _UPDATES.split()})


@form(_UPDATES, records=True)
def _update(call: Call) -> Outcome:
    if not _is_lazy(call):
        return None if getattr(call.attrs, "lazy_update", True) else call.densely()
    weight = call.inputs[0].copy()
    _update_in_place(call._replace(inputs=[weight, *call.inputs[1:]]))
    return weight


@form("reset_arrays", records=True)
def _reset(call: Call) -> list[NDArray]:
    for array in call.inputs:
        array[:] = 0
    return []
