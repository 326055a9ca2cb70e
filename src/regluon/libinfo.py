"""The version of MXNet that regluon follows. There is no native library to find."""

from typing import NoReturn

from ._core.errors import UnsupportedError
from ._core.version import MXNET_VERSION as __version__

__all__ = ["__version__", "find_lib_path", "find_include_path", "find_conf_path"]


def _no_library(what: str) -> UnsupportedError:
    return UnsupportedError(f"regluon has no {what}, so extensions compiled against MXNet cannot be used with it.")


def find_lib_path(prefix: str = "libmxnet") -> NoReturn:
    """Not supported."""
    raise _no_library(prefix)


def find_include_path() -> NoReturn:
    """Not supported."""
    raise _no_library("C headers")


def find_conf_path(prefix: str = "tvmop") -> NoReturn:
    """Not supported."""
    raise _no_library(f"configuration for {prefix}")
