"""NumPy's interface, on arrays that have a device and gradients. Also known as `mx.np`."""

from numpy import bool_, dtype, e, float16, float32, float64, inf, int8, int32, int64, nan, newaxis, pi, uint8

from ..ndarray._numpy import ndarray
from . import _protocols
from ._arithmetic import *  # noqa: F403
from ._creation import *  # noqa: F403
from ._reduction import *  # noqa: F403
from ._shapes import *  # noqa: F403
