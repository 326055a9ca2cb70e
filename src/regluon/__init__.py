"""MXNet 1.x on PyTorch's kernels. `import regluon as mx`, or see `install_as_mxnet`."""

from ._core.lazy import without_full_collection as _without_full_collection

with _without_full_collection():
    from . import (
        attribute,
        autograd,
        base,
        context,
        gluon,
        initializer,
        name,
        ndarray,
        operator,
        optimizer,
        random,
        symbol,
    )

from ._compat import install_as_mxnet
from ._compat.variables import obey_variables as _obey_variables
from ._core.forks import prepare_for_forks as _prepare_for_forks
from ._core.lazy import lazy_modules as _lazy_modules
from ._core.version import VERSION as __version__
from ._distributed.launch import exit_unless_worker as _exit_unless_worker
from ._wiring import connect as _connect
from .attribute import AttrScope
from .base import MXNetError
from .context import Context, cpu, cpu_pinned, current_context, gpu
from .util import is_np_array, is_np_shape, np_array, np_shape, set_np_shape, use_np, use_np_array, use_np_shape

_connect()
_exit_unless_worker()
_prepare_for_forks()

nd, sym, init, rnd = ndarray, symbol, initializer, random

__getattr__, __dir__ = _lazy_modules(
    __name__,
    """
    callback contrib engine error executor image interop io kvstore libinfo library log lr_scheduler metric model module
    monitor numpy numpy_extension onnx profiler recordio registry rnn rtc runtime test_utils util visualization
    """,
    img="image",
    kv="kvstore",
    mod="module",
    mon="monitor",
    np="numpy",
    npx="numpy_extension",
    viz="visualization",
)

_obey_variables()
