"""Weights and data that are the same on regluon and on MXNet."""

import zlib

import mxnet as mx
import numpy as np


def normal(name, *shape):
    return np.random.RandomState(zlib.crc32(name.encode())).normal(size=shape).astype("float32")


class ByName(mx.init.Initializer):
    def _init_weight(self, name, arr):
        arr[:] = normal(name, *arr.shape) / np.sqrt(np.prod(arr.shape[1:]))
