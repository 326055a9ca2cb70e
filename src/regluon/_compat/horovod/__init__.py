"""Stands for the package `horovod`, where that is not installed. Only `horovod.mxnet` is here."""

__version__ = "0.28.1"  # the release whose interface it follows
