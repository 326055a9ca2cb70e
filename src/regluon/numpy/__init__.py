"""NumPy's interface, on arrays that have a device and gradients. Also known as `mx.np`."""

from builtins import bool

from numpy import (
    bool_,
    dtype,
    e,
    finfo,
    float16,
    float32,
    float64,
    inf,
    int8,
    int32,
    int64,
    nan,
    newaxis,
    pi,
    set_printoptions,
    uint8,
)

from ..ndarray._numpy import ndarray
from . import _handed_over, linalg, random
from ._arithmetic import *  # noqa: F403
from ._creation import *  # noqa: F403
from ._editing import *  # noqa: F403
from ._elementwise import *  # noqa: F403
from ._joining import *  # noqa: F403
from ._ordering import *  # noqa: F403
from ._products import *  # noqa: F403
from ._reduction import *  # noqa: F403
from ._shapes import *  # noqa: F403

NAN = NaN = nan
PINF, NINF, PZERO, NZERO = inf, -inf, 0.0, -0.0

globals().update(_handed_over.FUNCTIONS)
