"""Inner functions, classes and tables of MXNet's that public programs import. Only the alias offers them."""

# For a module of MXNet's, the file here whose `__all__` it gains, and which is imported when one of those is asked for.
FILES = {
    "base": "basics",
    "ndarray.ndarray": "codes",
    "recordio": "records",
    "io.utils": "iterators",
    "model": "updates",
    "module.base_module": "inputs",
    "executor_manager": "loading",
    "gluon.rnn.rnn_cell": "cells",
    **{f"gluon.model_zoo.vision.{family}": "zoo" for family in ("densenet", "mobilenet", "resnet", "vgg")},
}

# For a module of MXNet's, the names that are regluon's own under another name or in another place.
NAMESAKES = {
    "gluon.nn.basic_layers": {"_BatchNorm": "gluon.nn._normalization:_BatchNorm"},
    "gluon.rnn.rnn_layer": {"_RNNLayer": "gluon.rnn._fused:_RNNLayer"},
    "gluon.data.dataset": {"_TransformFirstClosure": "gluon.data.dataset:_OnFirstField"},
}
