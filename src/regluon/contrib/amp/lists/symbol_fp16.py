"""The lists for float16."""

from . import _groups

FP16_FUNCS = _groups.narrow()
FP32_FUNCS = _groups.wide()
CONDITIONAL_FP32_FUNCS = _groups.wide_if()
LOSS_OUTPUT_FUNCTIONS = _groups.heads()
# These only describe: any operator that is in no list above takes what it is given, or the wider of two dtypes.
FP16_FP32_FUNCS = _groups.others(combining=False)
WIDEST_TYPE_CASTS = _groups.others(combining=True)
