"""Makes `import mxnet` resolve to regluon."""

from .alias import install_as_mxnet

__all__ = ["install_as_mxnet"]
