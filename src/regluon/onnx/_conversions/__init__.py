"""ONNX's form of each operator, a file per family. `.._table` says what a conversion is."""

from . import axes, brackets, creation, elementwise, indexing, layers, recurrent, reduction, windows
