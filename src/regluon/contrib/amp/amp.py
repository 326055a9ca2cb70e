"""Training in mixed precision."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ... import autograd
from ..._core.dtypes import DTypeLike
from ..._core.errors import ArgumentTypeError, UnsupportedError, UsageError
from ..._ops.precision import LossScale
from ...gluon import Trainer
from ...ndarray import NDArray, _mixed
from ...ndarray._interceptors import Stage, install
from ._convert import convert_bucketing_module, convert_hybrid_block, convert_model, convert_symbol  # noqa: F401
from ._policies import (  # noqa: F401
    Conditions,
    list_conditional_fp32_ops,
    list_fp32_ops,
    list_loss_output_functions,
    list_lp16_fp32_ops,
    list_lp16_ops,
    list_lp16_use_fp32_params,
    list_widest_type_cast,
    policy_for,
)
from .loss_scaler import LossScaler

_amp_initialized = False  # GluonNLP reads this


def init(
    target_dtype: DTypeLike = "float16",
    target_precision_ops: Iterable[str] | None = None,
    conditional_fp32_ops: Conditions | None = None,
    fp32_ops: Iterable[str] | None = None,
) -> None:
    """From now on, in the whole process, convert operators' inputs as the lists say. Weights stay in float32."""
    global _amp_initialized
    install(Stage.CONVERSION, policy_for(target_dtype, target_precision_ops, fp32_ops, conditional_fp32_ops))
    _amp_initialized = True


class _UpdateIfFinite:
    """Takes the place of a trainer's `_update`. Workers have the same sums by then, so all skip the same steps."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer

    def __call__(self, ignore_stale_grad: bool = False) -> None:
        trainer = self._trainer
        if trainer._update_on_kvstore and trainer._kvstore.num_workers > 1:
            raise UnsupportedError("With this kvstore, loss scaling needs a Trainer with update_on_kvstore=False.")
        if trainer._amp_loss_scaler.has_overflow(trainer._params):
            for param in trainer._params:
                for weight in param._arrays.values():
                    weight._fresh_grad = False
        else:
            type(trainer)._update(trainer, ignore_stale_grad)
        _set_scale(trainer, 1.0)


def _set_scale(trainer: Any, scale: float) -> None:
    trainer._scale, LossScale.factor = trainer._amp_original_scale / scale, scale


def _trainer(call: str, given: object, prepared: bool = True) -> Any:
    if not isinstance(given, Trainer):
        raise ArgumentTypeError(f"amp.{call} takes a gluon.Trainer, got {type(given).__name__}.")
    if prepared and not hasattr(given, "_amp_loss_scaler"):
        raise UsageError(f"Call amp.init_trainer(trainer) before amp.{call}.")
    return given


def init_trainer(optimizer_or_trainer: Trainer) -> None:
    """Give a Trainer a loss scale. From now on it skips the steps in which a gradient is not finite."""
    trainer = _trainer("init_trainer", optimizer_or_trainer, prepared=False)
    if not _amp_initialized:
        raise UsageError("Call amp.init() before amp.init_trainer.")
    if not hasattr(trainer, "_amp_loss_scaler"):
        trainer._amp_loss_scaler, trainer._amp_original_scale = LossScaler(), trainer._scale
        trainer._update = _UpdateIfFinite(trainer)


@contextmanager
def scale_loss(loss: NDArray | Sequence[NDArray], optimizer_or_trainer: Trainer) -> Iterator[Any]:
    """Gives the loss, or a list of losses, times the scale. Differentiate that; the next step divides again."""
    trainer = _trainer("scale_loss", optimizer_or_trainer)
    several, scale = isinstance(loss, (list, tuple)), trainer._amp_loss_scaler.loss_scale
    losses: list[Any] = list(loss) if several else [loss]
    if not all(isinstance(each, NDArray) for each in losses):
        raise ArgumentTypeError(f"amp.scale_loss takes an NDArray or a list of them, got {type(loss).__name__}.")
    with autograd.record(autograd.is_training()):  # even after the block that recorded the loss has ended
        scaled = [(x.astype("float32") if x._data.dtype in _mixed.HALVES else x) * scale for x in losses]
    _set_scale(trainer, scale)
    yield scaled if several else scaled[0]


def unscale(optimizer_or_trainer: Trainer) -> None:
    """Divide the gradients by the loss scale now, so that they can be clipped or read before the step."""
    trainer = _trainer("unscale", optimizer_or_trainer)
    if trainer._scale != trainer._amp_original_scale:
        factor = trainer._scale / trainer._amp_original_scale
        with autograd.pause():
            for param in trainer._params:
                if param._learns and param._arrays:
                    for grad in param.list_grad():
                        grad *= factor
    _set_scale(trainer, 1.0)
