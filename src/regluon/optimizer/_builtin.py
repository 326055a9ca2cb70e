"""What regluon's own optimizers share: one operator call updates any number of weights."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._core import modes
from .._core.errors import ArgumentError, ArgumentTypeError, UsageError
from .._ops.registry import OPERATORS
from ..ndarray import NDArray, _dispatch
from ..ndarray._interceptors import active
from ..ndarray._tape import outline
from ..ndarray.sparse._forms import densified, warn_once
from ..ndarray.sparse._updates import Rows, counts_as_row_sparse, in_full
from ._base import Index, Optimizer, by_dtype
from ._gathering import Gathered, can_gather, widened

# A subclass that replaces one of these expects to be called as MXNet called it.
_HOOKS = ("update", "update_multi_precision", "_update_impl", "_update_count", "_get_lr", "_get_wd")

# The rules that leave alone the rows which a row-sparse gradient lacks, and whether they read those rows.
_LAZY = dict.fromkeys(("sgd_step", "adam_step", "adagrad", "group_adagrad", "ftrl"), False)
_LAZY |= dict.fromkeys(("layerwise", "layerwise_momentum"), True)


class Batch(NamedTuple):
    """The weights of one call, with their rates and the numbers of the steps that they are about to take."""

    indices: Sequence[Index]
    weights: Sequence[NDArray]
    grads: Sequence[NDArray]
    states: Sequence[Any]
    lrs: Sequence[float]
    wds: Sequence[float]
    counts: Sequence[int]

    def columns(self) -> list[NDArray]:
        """The weights, their gradients, and then each kind of state that is not None."""
        kinds = zip(*self.states, strict=True) if isinstance(self.states[0], (list, tuple)) else [self.states]
        return [*self.weights, *self.grads, *(array for kind in kinds if kind[0] is not None for array in kind)]

    def rates(self) -> Iterable[tuple[float, float, int]]:
        return zip(self.lrs, self.wds, self.counts, strict=True)


class Builtin(Optimizer):
    """A subclass defines `_step`. Its `update` takes one weight, or lists."""

    _aggregates = True  # whether the result is the same however the weights are grouped
    _gathered: Gathered | None = None  # during a step on a GPU

    def _step(self, batch: Batch) -> None:
        raise NotImplementedError

    def _replaced(self, name: str) -> bool:
        return getattr(type(self), name) is not getattr(Builtin, name) or name in vars(self)

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        self._update_impl(index, weight, grad, state)

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        several = isinstance(index, (list, tuple))
        if self._replaced("update"):
            for row in zip(index, weight, grad, state, strict=True) if several else [(index, weight, grad, state)]:
                self._through_master(self.update, *row)
        else:
            mixed = self._needs_master(weight[0] if several else weight)
            self._update_impl(index, weight, grad, state, **({"multi_precision": True} if mixed else {}))

    def _update_impl(self, index: Any, weight: Any, grad: Any, state: Any, multi_precision: bool = False) -> None:
        if not isinstance(index, (list, tuple)):
            index, weight, grad, state = [index], [weight], [grad], [state]
        self._check(index, weight, grad, state)
        self._advance(index, weight, grad, state, multi_precision)

    def _update_all(
        self,
        indices: list[Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
        singly: bool = False,
    ) -> None:
        if any(map(self._replaced, _HOOKS)):
            super()._update_all(indices, weights, grads, states, singly)
            return
        self._check(indices, weights, grads, states)  # before the first weight changes
        if not can_gather(weights, grads):
            self._update_groups(indices, weights, grads, states, singly)
            return
        self._gathered = gathered = Gathered()
        try:
            self._update_groups(indices, weights, grads, states, singly)
        finally:
            del self._gathered
        gathered.make(_run_operator)

    def _update_groups(
        self,
        indices: list[Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
        singly: bool,
    ) -> None:
        # A weight that is behind the others in its count may meet an earlier point of the schedule.
        in_step = self.lr_scheduler is None or len(set(map(self._index_update_count.get, indices))) == 1
        if not (self._aggregates and in_step):
            super()._update_all(indices, weights, grads, states, singly)
        elif self.multi_precision:
            for keys, alike, their_grads, their_states in by_dtype(indices, weights, grads, states, len(indices)):
                self._advance(keys, alike, their_grads, their_states, self._needs_master(alike[0]))
        else:
            self._advance(indices, weights, grads, states, mixed=False)

    def _check(
        self, indices: Sequence[Index], weights: Sequence[NDArray], grads: Sequence[NDArray], states: Sequence[Any]
    ) -> None:
        for weight, grad in zip(weights, grads, strict=True):
            values, slopes = outline(weight), outline(grad)
            if values.shape != slopes.shape:
                raise ArgumentError(f"A weight of shape {weight.shape} cannot take a gradient of shape {grad.shape}.")
            if values.dtype is not slopes.dtype or not values.is_floating_point():
                kinds = (str(tensor.dtype).removeprefix("torch.") for tensor in (values, slopes))
                raise ArgumentTypeError(
                    f"A weight and its gradient must be floats of one dtype, got {' and '.join(kinds)}. Use astype()."
                )

    def _count_step(self, indices: Sequence[Index]) -> tuple[list[float], list[float]]:
        """Count a step for these weights, and return its learning rates and decays."""
        if self.aggregate_num <= 0 and len(indices) == 1:
            self._update_count(indices[0])
            return [self._get_lr(indices[0])], [self._get_wd(indices[0])]
        self._update_count(indices)
        return self._get_lrs(indices), self._get_wds(indices)

    def _advance(
        self,
        indices: Sequence[Index],
        weights: Sequence[NDArray],
        grads: Sequence[NDArray],
        states: Sequence[Any],
        mixed: bool,
    ) -> None:
        lrs, wds = self._count_step(indices)
        counts = [self._index_update_count[index] for index in indices]
        batch = Batch(indices, weights, grads, states, lrs, wds, counts)
        if mixed:
            self._step_mixed(batch)
        else:
            self._step(batch)

    def _step_mixed(self, batch: Batch) -> None:
        if not all(isinstance(state, (list, tuple)) and len(state) == 2 for state in batch.states):
            raise UsageError("With multi_precision, states must come from create_state_multi_precision.")
        if self._gathered is None:
            self._through_master(lambda *wide: self._step(Batch._make(wide + batch[4:])), *batch[:4])
            return
        masters = [pair[self._master_last] for pair in batch.states]
        states = [pair[not self._master_last] for pair in batch.states]
        self._step(batch._replace(weights=masters, grads=widened(batch.grads), states=states))
        self._gathered.copy_afterwards(masters, batch.weights)

    @property
    def _scaling(self) -> tuple[float, float]:
        """The factor of the gradient and its limit, which is negative if there is none."""
        return self.rescale_grad, self.clip_gradient or -1.0

    def _run(self, name: str, batch: Batch, **attrs: object) -> None:
        rescale, clip = self._scaling
        attrs |= {"wds": batch.wds, "rescale_grad": rescale, "clip_gradient": clip}
        self._invoke(name, name, batch, attrs)

    def _follow(self, rule: str, batch: Batch, settings: Iterable[tuple[object, ...]]) -> None:
        """Apply one of the rules in `_ops`, with each weight's settings."""
        self._invoke("rule_step", rule, batch, {"rule": rule, "settings": list(settings)})

    def _invoke(self, operator: str, rule: str, batch: Batch, attrs: dict[str, Any]) -> None:
        arrays, count, lazy = batch.columns(), len(batch.weights), []
        for place in sorted({at % count for at, array in enumerate(arrays) if array.stype != "default"}):
            weight, grad, *states = arrays[place::count]
            if "csr" in [array.stype for array in (weight, *states)]:
                raise ArgumentTypeError(
                    "An optimizer cannot update a CSR array. Use tostype('default') or 'row_sparse'."
                )
            wanted = counts_as_row_sparse(weight) if rule == "ftrl" else getattr(self, "lazy_update", True)
            if grad.stype == "row_sparse" and rule in _LAZY and wanted:
                lazy.append(rows := Rows(grad, everything=_LAZY[rule]))
                arrays[place::count] = rows.of(weight), rows.grad, *map(rows.of, states)
            else:
                arrays[place::count] = in_full(weight), self._dense_gradient(grad), *map(in_full, states)
        if self._gathered is not None and operator == "rule_step" and not lazy:
            self._gathered.add(rule, arrays, attrs["settings"])
            return
        _run_operator(operator, arrays, attrs)
        for rows in lazy:
            rows.put_back()

    def _dense_gradient(self, grad: NDArray) -> NDArray:
        if grad.stype != "default" and getattr(self, "lazy_update", True):
            name = type(self).__name__
            warn_once(
                name,
                f"{name} has no lazy update with these options, so it makes a {grad.stype} gradient dense and updates "
                "every row. SGD, Adam and AdaGrad touch only the gradient's rows.",
            )
        return densified(grad)

    def _moments(self, beta1: float, beta2: float, epsilon: float) -> tuple[float, float, float]:
        return self._number("beta1", beta1, 0, 1), self._number("beta2", beta2, 0, 1), self._number("epsilon", epsilon)


def _run_operator(name: str, arrays: list[NDArray], attrs: dict[str, Any]) -> None:
    if modes.state.recording or active.chain:
        _dispatch.invoke(OPERATORS[name], arrays, attrs)
    else:  # for a small model the dispatcher's work on each array would cost more than the step
        _dispatch.run_for_effect(OPERATORS[name], arrays, attrs)


def zeros(weight: NDArray, count: int) -> tuple[NDArray, ...]:
    return tuple(weight.zeros_like() for _ in range(count))
