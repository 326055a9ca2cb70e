"""Symbolic graphs, and a function for every operator. Also known as `mx.sym`."""

import sys as _sys

from .._frontend.namespaces import populate as _populate
from ._symbol import Symbol as Symbol
from ._symbol import load_json as load_json

# isort: split
from ._build import Group as Group
from ._build import function_for as _function_for
from ._build import load as load
from ._build import var as var

Variable = var

Symbol._F = _sys.modules[__name__]
_populate(__name__, _function_for, Symbol._TRAILING)
