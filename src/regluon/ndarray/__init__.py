"""Arrays, and a function for every operator. Also known as `mx.nd`."""

import sys as _sys
import typing as _typing

from .._core.context import synchronize as _synchronize
from .._frontend.namespaces import populate as _populate
from . import sparse as sparse
from ._array import NDArray as NDArray
from ._as_symbol import Group as Group
from ._codecs import imdecode as imdecode
from ._control import cond as _cond  # registers the three with `contrib`
from ._creation import array as array
from ._exchange import from_dlpack as from_dlpack
from ._exchange import from_numpy as from_numpy
from ._exchange import to_dlpack_for_read as to_dlpack_for_read
from ._exchange import to_dlpack_for_write as to_dlpack_for_write
from ._files import load as load
from ._files import load_frombuffer as load_frombuffer
from ._files import save as save
from ._keys import get_indexing_dispatch_code as get_indexing_dispatch_code
from ._keys import get_oshape_of_gather_nd_op as get_oshape_of_gather_nd_op
from ._keys import indexing_key_expand_implicit_axes as indexing_key_expand_implicit_axes
from ._shortcuts import function_for as _function_for
from .sparse import CSRNDArray as CSRNDArray
from .sparse import RowSparseNDArray as RowSparseNDArray

if _typing.TYPE_CHECKING:  # stubs for what `_populate` makes below
    from . import _internal as _internal
    from . import contrib as contrib
    from . import image as image
    from . import linalg as linalg
    from . import op as op
    from . import random as random
    from ._functions import *  # noqa: F403
    from ._namespace import Namespace as Namespace
else:
    Namespace = type(_sys)


def waitall() -> None:
    """Return once all that was asked of every device has been computed."""
    _synchronize()


_populate(__name__, NDArray, _function_for)
sparse._offer(_sys.modules[__name__])
