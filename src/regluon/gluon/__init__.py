"""Gluon: layers, losses, parameters and training."""

from . import block, loss, nn, parameter
from .block import Block, HybridBlock, SymbolBlock
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict
from .trainer import Trainer
