"""The onnx package, which is an extra, and what regluon assumes about it and about ONNX Runtime."""

from __future__ import annotations

from types import ModuleType

import torch

from .._core.lazy import optional

OPSET, IR_VERSION = 17, 8

BOOL, UINT8, INT8, INT32, INT64 = torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64
HALF, FLOAT, DOUBLE = torch.float16, torch.float32, torch.float64
ELEMENT_TYPES = {FLOAT: 1, UINT8: 2, INT8: 3, INT32: 6, INT64: 7, BOOL: 9, HALF: 10, DOUBLE: 11}
DTYPES = {number: dtype for dtype, number in ELEMENT_TYPES.items()}

_WITHOUT_DOUBLES = """Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh Det Elu Erf GRU
    GlobalAveragePool GlobalMaxPool GridSample HardSigmoid InstanceNormalization LRN LSTM LeakyRelu MaxRoiPool PRelu RNN
    Resize Selu Sinh Softplus Softsign Tan"""
_WITHOUT_BYTES = """Abs Add ArgMax ArgMin CumSum Div Equal Greater GreaterOrEqual Less LessOrEqual MatMul Max Min Mod
    Mul Neg ReduceL1 ReduceMax ReduceMin ReduceProd ReduceSum Sign Sub TopK Trilu Where"""
# The type to compute in, where ONNX or widely used releases of ONNX Runtime have no kernel for an operator's own.
STAND_INS = (
    {(name, DOUBLE): FLOAT for name in _WITHOUT_DOUBLES.split()}
    | {(name, dtype): INT32 for name in _WITHOUT_BYTES.split() for dtype in (BOOL, UINT8, INT8)}
    | {(name, HALF): FLOAT for name in ("CumSum", "Range")}
)


def library() -> ModuleType:
    return optional("onnx", "ONNX export", "regluon[onnx]")
