"""MXNet's module paths that have no module of the same name here, and the module that serves each.

Paths are relative to `mxnet` and to `regluon`. Any other path is served by its namesake, if there is one.
"""

_SPLIT_UP = {
    "ndarray": "ndarray utils",
    "symbol": "symbol",
    "optimizer": "optimizer",
    "gluon.nn": "activations basic_layers conv_layers",
    "gluon.rnn": "rnn_cell rnn_layer",
}

OLD_PATHS = {f"{package}.{child}": package for package, children in _SPLIT_UP.items() for child in children.split()}
