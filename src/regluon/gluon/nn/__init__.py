"""The layers that networks are made of."""

from ..block import Block, HybridBlock, SymbolBlock
from ._activations import ELU, GELU, SELU, Activation, LeakyReLU, PReLU, Swish
from ._basic import Dense, Dropout, Embedding, Flatten, ReflectionPad2D
from ._containers import HybridLambda, HybridSequential, Lambda, Sequential
from ._convolution import Conv1D, Conv1DTranspose, Conv2D, Conv2DTranspose, Conv3D, Conv3DTranspose, _Conv
from ._normalization import BatchNorm, BatchNormReLU, GroupNorm, InstanceNorm, LayerNorm
from ._pooling import (
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    GlobalAvgPool1D,
    GlobalAvgPool2D,
    GlobalAvgPool3D,
    GlobalMaxPool1D,
    GlobalMaxPool2D,
    GlobalMaxPool3D,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
    _Pooling,
)
