"""Export to ONNX. It needs the extra: `pip install 'regluon[onnx]'`."""

from __future__ import annotations

from .._core.errors import ArgumentError as _ArgumentError
from .._ops.registry import OPERATORS as _OPERATORS
from ._blocks import export_block
from ._library import OPSET as _OPSET
from ._model import unsupported as _unsupported
from ._symbols import export_model

__all__ = ["export_block", "export_model", "get_operator_support"]


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """The names, aliases included, of the operators that can be exported."""
    if opset_version is not None and not (isinstance(opset_version, int) and opset_version >= _OPSET):
        raise _ArgumentError(
            f"Models are written for opset {_OPSET}, so opset_version must be at least that, got {opset_version!r}."
        )
    offered = {name for name, op in _OPERATORS.items() if not op.internal}
    return sorted(offered.difference(_unsupported(offered)))
