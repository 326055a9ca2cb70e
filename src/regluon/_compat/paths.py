"""MXNet's module paths that have no module of the same name here, and the module that serves each.

Paths are relative to `mxnet` and to `regluon`. Any other path is served by its namesake, if there is one.
"""

_SPLIT_UP = {
    "ndarray": "ndarray utils register",
    "symbol": "symbol register",
    "optimizer": "optimizer",
    "kvstore": "base kvstore kvstore_server",
    "io": "io utils",
    "image": "image detection det",
    "numpy": "arrayprint fallback function_base io multiarray stride_tricks utils _op",
    "numpy_extension": "_op",
    "onnx": "mx2onnx",
    "contrib.onnx": "mx2onnx onnx2mx",
    "rnn": "rnn rnn_cell io",
    "gluon.nn": "activations basic_layers conv_layers",
    "gluon.rnn": "rnn_cell rnn_layer",
    "gluon.contrib.nn": "basic_layers",
    "gluon.contrib.cnn": "conv_layers",
    "gluon.contrib.rnn": "rnn_cell conv_rnn_cell",
    "gluon.contrib.estimator": "estimator event_handler batch_processor utils",
}
_GENERATED = ("_internal", "contrib", "image", "linalg", "op", "random", "sparse")

OLD_PATHS = {f"{package}.{child}": package for package, children in _SPLIT_UP.items() for child in children.split()}
OLD_PATHS |= {
    **{f"ndarray.{path}": path for path in ("numpy", "numpy.linalg", "numpy.random", "numpy_extension")},
    **{f"ndarray.numpy_extension.{child}": f"numpy_extension.{child}" for child in ("image", "random")},
    "ndarray.numpy._op": "numpy",
    **{f"{F}.gen_{child}": f"{F}.{child}" for F in ("ndarray", "symbol") for child in _GENERATED},
    "numpy.fallback_linalg": "numpy.linalg",
    "symbol.numpy": "_compat.symbol_numpy",
    "symbol.numpy._symbol": "_compat.symbol_numpy",
    "kvstore_server": "kvstore",
    "contrib.onnx.mx2onnx.export_model": "contrib.onnx",
    "contrib.onnx.onnx2mx.import_model": "contrib.onnx",
    "contrib.onnx.onnx2mx.import_to_gluon": "contrib.onnx",
    "executor_manager": "module.executor_group",
    "gluon.data.dataloader": "_compat.dataloader",
}

# Paths that were gone by 1.9.1, so that modules.json does not have them.
EARLIER_PATHS = ("contrib.onnx.mx2onnx", "contrib.onnx.mx2onnx.export_model")

# Modules that MXNet's `mx.sym` had, and that are attributes without a file here.
ATTRIBUTES = (
    *(f"symbol.numpy.{child}" for child in ("linalg", "random")),
    *(f"symbol.numpy_extension{child}" for child in ("", ".image", ".random")),
)


def real_name(name: str) -> str:
    """The full name of the module that serves `mxnet` or one of its submodules."""
    path = name.removeprefix("mxnet").lstrip(".")
    return ".".join(filter(None, (__name__.partition(".")[0], OLD_PATHS.get(path, path))))
