"""`import mxnet` in a process that has not imported regluon: the alias puts this folder on its path."""

import importlib
import importlib.util
import os
import sys

if importlib.util.find_spec("regluon") and importlib.util.find_spec("torch"):
    del sys.modules[__name__]
    importlib.import_module("regluon._compat.alias").activate()
else:  # another environment's interpreter, which inherited the path and may have the real MXNet
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != os.path.dirname(os.path.abspath(__file__))]
    del sys.modules[__name__]
sys.modules[__name__] = importlib.import_module(__name__)
