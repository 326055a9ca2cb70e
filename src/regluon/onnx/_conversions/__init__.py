"""ONNX's form of each operator, a file per family. `.._table` says what a conversion is."""

from . import (
    axes,
    boxes,
    brackets,
    creation,
    detectors,
    elementwise,
    indexing,
    layers,
    recurrent,
    reduction,
    regions,
    windows,
)
