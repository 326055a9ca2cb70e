"""Gluon: layers, losses, parameters and training."""

import typing as _typing

from .._core.lazy import lazy_modules as _lazy_modules
from . import block, contrib, loss, model_zoo, nn, parameter, rnn, utils
from .block import Block, HybridBlock, SymbolBlock
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict, tensor_types
from .trainer import Trainer

if _typing.TYPE_CHECKING:
    from . import data
else:
    __getattr__, __dir__ = _lazy_modules(__name__, "data")
    __all__ = [name for name in __dir__() if not name.startswith("_")]
