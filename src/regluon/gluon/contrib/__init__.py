"""Further layers, cells and data sets, and the Estimator. Each part is imported when first named."""

from ..._core.lazy import lazy_modules as _lazy_modules

__getattr__, __dir__ = _lazy_modules(__name__, "cnn data estimator nn rnn")
