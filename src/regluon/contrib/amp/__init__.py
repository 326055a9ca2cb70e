"""Automatic mixed precision: convolutions and dense layers in 16 bits, and what needs range in float32."""

from . import amp, lists, loss_scaler
from ._convert import convert_bucketing_module, convert_hybrid_block, convert_model, convert_symbol
from ._policies import (
    list_conditional_fp32_ops,
    list_fp32_ops,
    list_loss_output_functions,
    list_lp16_fp32_ops,
    list_lp16_ops,
    list_lp16_use_fp32_params,
    list_widest_type_cast,
)
from .amp import init, init_trainer, scale_loss, unscale
from .loss_scaler import LossScaler
