"""ONNX's form of each operator, a file per family. `.._table` says what a conversion is."""

from . import (
    axes,
    boxes,
    brackets,
    creation,
    detectors,
    draws,
    elementwise,
    indexing,
    layers,
    numpy_mode,
    quantization,
    recurrent,
    reduction,
    regions,
    windows,
)
