"""The operators that have sparse forms, for symbols."""

import sys as _sys

from .._frontend.sparse import functions_of as _functions_of

globals().update(_functions_of(_sys.modules[__name__.rpartition(".")[0]]))
