"""Carries the states of SGD and Adam over to torch.optim."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import optimizer as rules
from ..._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from ...gluon import Parameter, Trainer
from ...module import Module
from ...ndarray import NDArray
from . import layout, weights
from .table import tidy

_START = '''\
def load_optimizer(model, states=WEIGHTS.with_suffix(".optimizer.safetensors")):
    """The optimizer where MXNet left off, for a loss that is {loss}."""
    saved = load_file(states)
    named = {{name: p for name, p in model.named_parameters() if p.requires_grad}}
{optimizer}
    state = optimizer.state_dict()
    for index, name in enumerate({order}):
        if f"{{name}}/{first}" in saved:
            state["state"][index] = {{key: saved[f"{{name}}/{{key}}"] for key in keys}}
    optimizer.load_state_dict(state)
    return optimizer'''
_GROUPS = """\
    groups = {}  # by the rates that MXNet's lr_mult and wd_mult gave
    for name in named:
        groups.setdefault(tuple(saved[f"{name}/rates"].tolist()), []).append(name)
    params = [
        {"params": [named[name] for name in names], "lr": lr, "weight_decay": decay}
        for (lr, decay), names in groups.items()
    ]"""


class Carried(NamedTuple):
    text: str  # of `load_optimizer`
    tensors: dict[str, Tensor]
    remarks: list[str]


def _updater_of(trainer: object) -> tuple[rules.Updater, dict[str, Any]]:
    """With the index of each weight, by name."""
    if isinstance(trainer, Trainer):
        if trainer._store_keeps_states():
            raise UnsupportedError("The optimizer's states are in the kvstore. Use update_on_kvstore=False.")
        return trainer._updaters[0], {parameter.name: at for at, parameter in enumerate(trainer._params)}
    if isinstance(trainer, Module) and trainer.optimizer_initialized:
        return trainer._updater, trainer._descent._first_index
    raise ArgumentTypeError(
        f"trainer must be a gluon.Trainer, or a Module with an optimizer; got {type(trainer).__name__}."
    )


def _arrays(optimizer: rules.Optimizer, state: Any, weight: NDArray) -> list[NDArray]:
    """Without the float32 copy that `multi_precision` keeps of a float16 weight."""
    if optimizer.multi_precision and weight._data.dtype is torch.float16 and state is not None:
        state = state[0] if isinstance(optimizer, rules.SGD) else state[1]
    return [] if state is None else [state] if isinstance(state, NDArray) else list(state)


def carried(trainer: Trainer | Module, slots: Sequence[weights.Slot], parameters: Mapping[int, Parameter]) -> Carried:
    updater, indices = _updater_of(trainer)
    optimizer: Any = updater.optimizer
    is_adam = type(optimizer) is rules.Adam
    if not is_adam and type(optimizer) not in (rules.SGD, rules.ccSGD):
        raise UnsupportedError(
            f"Only the states of SGD and Adam can come along, not {type(optimizer).__name__}'s. Leave out trainer."
        )
    keys = ("exp_avg", "exp_avg_sq", "step") if is_adam else ("momentum_buffer",)
    counts = updater._loaded_counts | optimizer._index_update_count
    tensors: dict[str, Tensor] = {}
    rates: dict[str, tuple[float, float]] = {}
    learning = [slot for slot in slots if slot.is_parameter and not weights.is_frozen(slot, parameters)]
    if not learning:
        raise ArgumentError("The block has no weights that learn, so there is no optimizer. Leave out trainer.")
    for slot in learning:
        own = [indices.get(parameters[id(array)].name) for array in slot.source.arrays]
        if None in own:  # the trainer never moved it
            rates[slot.name] = 0.0, 0.0
            continue
        rates[slot.name] = lr, _ = optimizer._get_lr(own[0]), optimizer._get_wd(own[0])
        states = [_arrays(optimizer, updater.states.get(at), x) for at, x in zip(own, slot.source.arrays, strict=True)]
        for key, column in zip(keys, zip(*states, strict=False), strict=False):
            state = slot.source.make(*(array.tostype("default")._data.cpu() for array in column))
            # MXNet's velocity is the step itself, and torch's is the step before the rate.
            tensors[f"{slot.name}/{key}"] = (state if is_adam else state * (-1 / lr if lr else 0)).contiguous().clone()
        if is_adam and all(states):
            tensors[f"{slot.name}/step"] = torch.tensor(float(counts.get(own[0], optimizer.num_update)))
    if not any(lr for lr, _ in rates.values()) and optimizer.learning_rate:
        raise ArgumentError("The trainer has none of the block's parameters.")
    factor = _loss_factor(trainer, optimizer)
    text = _text(optimizer, is_adam, keys, rates, factor)
    return Carried(text, tensors | _rates(rates), _remarks(optimizer, factor))


def _loss_factor(trainer: Trainer | Module, optimizer: rules.Optimizer) -> float:
    """What `rescale_grad` did to the gradient of the batch's mean. torch's optimizers have no such setting."""
    if isinstance(trainer, Trainer):
        return float(trainer._scale)
    store = trainer._descent.store
    return round(
        float(optimizer.rescale_grad * trainer._exec_group.batch_size * (store.num_workers if store else 1)), 9
    )


def _rates(rates: Mapping[str, tuple[float, float]]) -> dict[str, Tensor]:
    if len(set(rates.values())) == 1:
        return {}
    return {f"{name}/rates": torch.tensor(pair, dtype=torch.float64) for name, pair in rates.items()}


def _text(
    optimizer: Any, is_adam: bool, keys: Sequence[str], rates: Mapping[str, tuple[float, float]], factor: float
) -> str:
    settings = (
        {"betas": (tidy(float(optimizer.beta1)), tidy(float(optimizer.beta2))), "eps": optimizer.epsilon}
        if is_adam
        else {"momentum": optimizer.momentum}
    )
    is_uniform = len(set(rates.values())) == 1
    if is_uniform:
        lr, decay = next(iter(rates.values()))
        settings = {"lr": lr, **settings, **({"weight_decay": decay} if decay else {})}
    options = "".join(
        f", {name}={layout.literal(value if isinstance(value, tuple) else tidy(float(value)))}"
        for name, value in settings.items()
    )
    call = f"torch.optim.{'Adam' if is_adam else 'SGD'}({'named.values()' if is_uniform else 'params'}{options})"
    lines = [] if is_uniform else [_GROUPS]
    lines += layout.statement("optimizer = ", call, layout.INDENT)
    lines += layout.statement("keys = ", repr(list(keys)), layout.INDENT)
    order = "named" if is_uniform else "sum(groups.values(), [])"
    loss = "the batch's mean" if factor == 1 else f"{factor:g} * mean"
    return _START.format(optimizer="\n".join(lines), order=order, first=keys[0], loss=loss)


def _remarks(optimizer: rules.Optimizer, factor: float) -> list[str]:
    remarks = []
    if factor != 1:
        remarks.append(f"torch's optimizers have no rescale_grad. To train as before, multiply the loss by {factor:g}.")
    if optimizer.lr_scheduler is not None:
        remarks.append("The optimizer has the current learning rate. Its schedule does not come along.")
    if optimizer.clip_gradient is not None:
        remarks.append(f"To clip as before, call clip_grad_value_(model.parameters(), {optimizer.clip_gradient:g}).")
    return remarks
