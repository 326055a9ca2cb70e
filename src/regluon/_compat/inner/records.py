"""Of `mxnet.recordio`: the layout of an image record's header, for `struct`."""

__all__ = ["_IR_FORMAT", "_IR_SIZE"]

_IR_FORMAT, _IR_SIZE = "IfQQ", 24
