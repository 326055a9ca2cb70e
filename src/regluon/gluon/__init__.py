"""Gluon: layers, losses, parameters and training."""

from . import block, contrib, data, loss, model_zoo, nn, parameter, rnn, utils
from .block import Block, HybridBlock, SymbolBlock
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict, tensor_types
from .trainer import Trainer
