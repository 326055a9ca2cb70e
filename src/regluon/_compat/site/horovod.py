"""`import horovod.mxnet` before `import mxnet`: the alias answers for both."""

import importlib
import os
import sys

del sys.modules[__name__]
if "mxnet" not in sys.modules:
    importlib.import_module("mxnet")
if sys.modules["mxnet"].__name__ != "regluon":  # another environment's interpreter, as in mxnet.py
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != os.path.dirname(os.path.abspath(__file__))]
sys.modules[__name__] = importlib.import_module(__name__)
