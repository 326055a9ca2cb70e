"""Training with the mean of the workers' gradients. The arrays hold the sum, and `rescale_grad` divides it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ...._core import checks
from ...._core.errors import ArgumentError, ArgumentTypeError, warn
from ...._core.modes import using
from ....gluon import Parameter, ParameterDict, Trainer
from ....gluon._parameter import WHEN_PLACED
from ....kvstore._base import summed
from ....kvstore._distributed import _settle_sparse, assign
from ....ndarray import NDArray
from ....optimizer import Optimizer
from . import workers
from .collectives import broadcast, check_root, grouped_allreduce, grouped_allreduce_
from .compression import Compression, Compressor
from .transport import Together
from .workers import ProcessSet, global_process_set, transport_of

_tags = itertools.count()  # for parameters that the workers get at different times


def _share_of(owner: object, process_set: ProcessSet, predivide: float) -> float:
    """What turns the sum of the divided gradients into their mean."""
    transport_of(global_process_set)
    if not checks.number(owner, "gradient_predivide_factor", predivide) > 0:
        raise ArgumentError(f"gradient_predivide_factor must be positive, got {predivide}.")
    if process_set.process_set_id is None:
        transport_of(process_set)  # which says what is wrong
    return predivide / len(process_set.ranks)


class DistributedOptimizer(Optimizer):
    """Sums each gradient over the workers, and then lets `optimizer` update. Its attributes are that one's."""

    _OWN = ("_optimizer", "_predivide", "_share", "_process_set_id")

    def __init__(
        self,
        optimizer: Optimizer,
        gradient_predivide_factor: float = 1.0,
        num_groups: int = 0,
        process_set: ProcessSet = global_process_set,
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise ArgumentTypeError(f"DistributedOptimizer takes an Optimizer, got {optimizer!r}.")
        self._share = _share_of(self, process_set, gradient_predivide_factor)
        self._optimizer, self._predivide = optimizer, gradient_predivide_factor
        self._process_set_id = process_set.process_set_id or 0
        optimizer.rescale_grad *= self._share

    def __getattr__(self, name: str) -> Any:
        if name in self._OWN or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._optimizer, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._OWN:
            vars(self)[name] = value
        else:
            setattr(self._optimizer, name, value)

    def __getstate__(self) -> dict[str, object]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)

    def _do_allreduce(self, index: object, grad: Any) -> None:
        process_set = workers.process_sets[self._process_set_id]
        if process_set.included():
            grads = grad if isinstance(grad, (list, tuple)) else [grad]
            grouped_allreduce_(grads, False, str(index), prescale_factor=1 / self._predivide, process_set=process_set)

    def create_state(self, index: int | str, weight: NDArray) -> Any:
        return self._optimizer.create_state(index, weight)

    def create_state_multi_precision(self, index: int | str, weight: NDArray) -> Any:
        return self._optimizer.create_state_multi_precision(index, weight)

    def update(self, index: int | str, weight: NDArray, grad: NDArray, state: Any) -> None:
        self._do_allreduce(index, grad)
        self._optimizer.update(index, weight, grad, state)

    def update_multi_precision(self, index: int | str, weight: NDArray, grad: NDArray, state: Any) -> None:
        self._do_allreduce(index, grad)
        self._optimizer.update_multi_precision(index, weight, grad, state)

    def _update_all(self, indices: list[Any], weights: Any, grads: Any, states: Any, singly: bool = False) -> None:
        if type(self).update_multi_precision is not DistributedOptimizer.update_multi_precision:  # a subclass's
            super()._update_all(indices, weights, grads, states, singly)
            return
        self._do_allreduce(indices, grads)
        self._optimizer._update_all(indices, weights, grads, states, singly)

    def set_learning_rate(self, lr: float) -> None:
        self._optimizer.set_learning_rate(lr)

    def set_lr_mult(self, args_lr_mult: dict[Any, float]) -> None:
        self._optimizer.set_lr_mult(args_lr_mult)

    def set_wd_mult(self, args_wd_mult: dict[Any, float]) -> None:
        self._optimizer.set_wd_mult(args_wd_mult)


class DistributedTrainer(Trainer):
    """A Trainer that averages over the workers, so `step` takes the size of one worker's batch."""

    def __init__(
        self,
        params: Any,
        optimizer: str | Optimizer,
        optimizer_params: dict[str, Any] | None = None,
        compression: type[Compressor] = Compression.none,
        gradient_predivide_factor: float = 1.0,
        prefix: str | None = None,
        num_groups: int = 0,
        process_set: ProcessSet = global_process_set,
    ) -> None:
        share = _share_of(self, process_set, gradient_predivide_factor)
        if isinstance(optimizer, DistributedOptimizer):
            warn("DistributedTrainer averages by itself, so it takes the optimizer out of the DistributedOptimizer.")
            share, optimizer = share / optimizer._share, optimizer._optimizer
        super().__init__(params, optimizer, optimizer_params, kvstore=None)
        self._scale *= share
        self._compression, self._predivide, self._prefix = compression, gradient_predivide_factor, prefix
        self._process_set = process_set

    def _allreduce_grads(self) -> None:
        if len(self._process_set.ranks) == 1 and self._predivide == 1:
            return
        if not self._process_set.included():
            return
        learning = [param for param in self._as_given if param._learns and param._arrays]
        leaves: list[list[Any]] = [[weight._step for weight in param.list_data()] for param in learning]
        with using(recording=False):
            self._settle_unused(leaves)
            grads = [[leaf.grad for leaf in copies] for copies in leaves]
            packed = [self._compression.compress(summed(own, own[0]) if own[1:] else own[0]) for own in grads]
            totals = grouped_allreduce(
                [array for array, _ in packed],
                average=False,
                name=self._prefix,
                prescale_factor=1 / self._predivide,
                process_set=self._process_set,
            )
            for own, total, (_, note) in zip(grads, totals, packed, strict=True):
                for grad in own:
                    assign(grad, self._compression.decompress(total, note).as_in_context(grad.context))
        self._checked = None  # other workers may have used other parameters

    def _settle_unused(self, leaves: list[list[Any]]) -> None:
        """Where only other workers used a parameter, this one adds zero and takes their step. Or they would drift."""
        transport = transport_of(self._process_set)
        transport.agree(len(leaves), "have different parameters. Build and initialize the same network on each.")
        own = torch.tensor([0, *(any(leaf.fresh for leaf in copies) for copies in leaves)])
        for copies, used in zip(leaves, transport.reduce(own, "MAX")[1:].tolist(), strict=True):
            for leaf in copies:
                if used and not leaf.fresh:
                    leaf.grad[:], leaf.fresh = 0, True


def broadcast_parameters(params: Any, root_rank: int = 0, prefix: str | None = None) -> None:
    """Give every worker the values of the worker `root_rank`: now, or when a parameter has learnt its shape."""
    if not isinstance(params, (Mapping, ParameterDict)):
        raise ArgumentError(
            f"broadcast_parameters takes a dict of Parameters or NDArrays, got {type(params).__name__}."
        )
    check_root(root_rank, global_process_set)
    transport = transport_of(global_process_set)
    if not isinstance(transport, Together):
        return
    entries = _in_common_order(transport, params)
    copies = [list(each._arrays.values()) if isinstance(each, Parameter) else [each] for each in entries]
    everyone_has = transport.reduce(torch.tensor([1, *map(bool, copies)]), "MIN")[1:].tolist()
    later = []
    for entry, own, is_everywhere in zip(entries, copies, everyone_has, strict=True):
        if not is_everywhere:
            later.append((entry, own))
            continue
        values = broadcast(own[0], root_rank, prefix)
        with using(recording=False):
            for copy in own:
                assign(copy, values.as_in_context(copy.context))
    for entry, own in later:  # the root may be ahead, as when it alone has loaded a checkpoint
        hand_down = functools.partial(_hand_down, transport, next(_tags), root_rank)
        if own:
            hand_down(own)
        else:
            WHEN_PLACED[entry] = hand_down


def _in_common_order(transport: Together, params: Any) -> list[Any]:
    """By name. Gluon's counted names differ where one worker has built more blocks, and then the given order holds."""
    transport.agree(len(params.keys()), "have different parameters. Build the same network on each.")
    names = sorted(params.keys())
    return [params[name] for name in (params.keys() if transport.dissenters(names) else names)]


def _hand_down(transport: Together, tag: int, root: int, copies: Sequence[NDArray]) -> None:
    tensors = [copy._data for copy in copies]
    transport.hand_down(tag, tensors, root)
    _settle_sparse(list(copies), tensors)
