"""Symbolic graphs, and a function for every operator. Also known as `mx.sym`."""

import typing as _typing

from .. import ndarray as _ndarray
from .._frontend.namespaces import populate as _populate
from ..ndarray._control import OnSymbols as _OnSymbols
from ._symbol import Symbol as Symbol
from ._symbol import load_json as load_json

# isort: split
from . import _control as _control
from ._build import Group as Group
from ._build import function_for as _function_for
from ._build import load as load
from ._build import var as var
from ._cached_op import CachedOp as _CachedOp
from ._composing import Composing as _Composing

if _typing.TYPE_CHECKING:  # stubs for what `_populate` makes below
    from . import _internal as _internal
    from . import contrib as contrib
    from . import image as image
    from . import linalg as linalg
    from . import op as op
    from . import random as random
    from ._functions import *  # noqa: F403

Variable = var

vars(_ndarray)["CachedOp"] = _CachedOp  # it has its name there, and needs Symbols
_OnSymbols.builder = _control
_populate(__name__, Symbol, _function_for, _Composing)

from . import sparse as sparse  # noqa: E402  (it offers some of the functions that have just been made)
