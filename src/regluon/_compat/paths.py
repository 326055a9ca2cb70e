"""MXNet's module paths that have no module of the same name here, and the module that serves each.

Paths are relative to `mxnet` and to `regluon`. Any other path is served by its namesake, if there is one.
"""

_SPLIT_UP = {
    "ndarray": "ndarray utils",
    "symbol": "symbol",
    "optimizer": "optimizer",
    "kvstore": "base kvstore kvstore_server",
    "io": "io utils",
    "image": "image detection det",
    "numpy": "arrayprint fallback function_base io multiarray stride_tricks utils",
    "onnx": "mx2onnx",
    "contrib.onnx": "onnx2mx",
    "rnn": "rnn rnn_cell io",
    "gluon.nn": "activations basic_layers conv_layers",
    "gluon.rnn": "rnn_cell rnn_layer",
    "gluon.contrib.nn": "basic_layers",
    "gluon.contrib.cnn": "conv_layers",
    "gluon.contrib.rnn": "rnn_cell conv_rnn_cell",
    "gluon.contrib.estimator": "estimator event_handler batch_processor utils",
}

OLD_PATHS = {f"{package}.{child}": package for package, children in _SPLIT_UP.items() for child in children.split()}
OLD_PATHS |= {
    **{f"ndarray.{path}": path for path in ("numpy", "numpy.linalg", "numpy.random", "numpy_extension")},
    **{f"ndarray.numpy_extension.{child}": f"numpy_extension.{child}" for child in ("image", "random")},
    "numpy.fallback_linalg": "numpy.linalg",
    "symbol.numpy": "_compat.symbol_numpy",
    "symbol.numpy._symbol": "_compat.symbol_numpy",
    "kvstore_server": "kvstore",
    "executor_manager": "module.executor_group",
    "gluon.data.dataloader": "_compat.dataloader",
}
