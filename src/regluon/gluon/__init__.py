"""Gluon: layers, losses, parameters and training."""

from . import block, parameter
from .block import Block, HybridBlock, SymbolBlock
from .parameter import Constant, DeferredInitializationError, Parameter, ParameterDict
