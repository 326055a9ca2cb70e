"""Small programs for `regluon check`. `# !` marks the line that fails, with words of the finding; the others work.

test_check.py also runs each, so every mark here is known to be true. Running this file prints the lines that fail.
"""

import json
import os
import runpy
import sys
import traceback
import warnings

MX = "import mxnet as mx\n"
NP = "import numpy as np\n"
X = MX + "x = mx.nd.ones((2, 2))\n"


def block(body):
    lines = "".join(f"        {line}\n" for line in body.split("\n"))
    return f"{X}class B(mx.gluon.HybridBlock):\n    def hybrid_forward(self, F, x):\n{lines}B()(x)\n"


FAILING = [
    # Names, however they are reached.
    MX + "mx.nd.contrib.dgl_adjacency  # ! DGL itself runs on PyTorch",
    MX + "mx.sym.contrib.ProposalTarget  # ! Nor did MXNet 1.9.1",
    MX + "mx.gluon.nn.Conv2d  # ! Did you mean 'Conv2D'",
    MX + "(mx.gluon\n  .metric)  # ! mxnet.gluon.metric",
    "import mxnet.notebook.callback  # ! old Bokeh",
    "from mxnet import nd, misc  # ! lr_scheduler",
    "from mxnet.base import _LIB  # ! C interface",
    "from mxnet.recordio import *\nMXRecordIO\ncheck_call  # ! inner part",
    "from mxnet.nd import ones  # ! Write mxnet.ndarray",
    "from mxnet.ndarray import *\ncontrib.intgemm_maxabsolute  # ! float32 model",
    "from mxnet import symbol as S\nc = S.contrib\nc.edge_id  # ! DGL",
    "def f():\n    return mx.tvmop  # ! regluon has no mxnet.tvmop\nimport mxnet as mx\nf()",
    "import importlib\nm = importlib.import_module('mxnet')\ngetattr(m, 'tvmop')  # ! tvmop",
    "from shared import mx\nmx.tvmop  # ! tvmop",
    "from shared import *\nnd.contrib.edge_id  # ! DGL",
    "import shared\nshared.nd.contrib.edge_id  # ! DGL",
    "import horovod.mxnet as hvd\nhvd.elastic  # ! parts of Horovod",
    MX + "[mx.tvmop for _ in 'a']  # ! tvmop",
    MX + "f'{mx.tvmop}'  # ! tvmop",
    block("return F.contrib.dgl_subgraph(x)  # ! DGL"),
    block("return F.ChannelOperator(x)  # ! fork"),
    X + "def helper(F, x):\n    return F.ChannelOperator(x)  # ! fork\nhelper(mx.nd, x)",
    MX + "F = mx.nd if len('a') else mx.sym\nF.contrib.edge_id  # ! DGL",
    block("return self._cached_op  # ! HybridBlock has no _cached_op"),
    "from shared import Base\nclass B(Base):\n    def f(self):\n        self._get_graph  # ! _get_graph\nB().f()",
    MX + "t = mx.gluon.Trainer([], 'sgd')\nt._check_contexts()  # ! Trainer has no",
    "mx = None\ndef load():\n    global mx\n    import mxnet as mx\ndef f():\n    mx.tvmop  # ! tvmop\nload(), f()",
    "import pytest\nmx = pytest.importorskip('mxnet')\nmx.tvmop  # ! tvmop",
    MX + "nd, sym = mx.nd, mx.sym\nsym.contrib.edge_id  # ! DGL",
    "from listed import *\nmx.tvmop  # ! tvmop",
    MX + "def f(x: mx.tvmop): pass  # ! tvmop",
    MX + "lambda x=mx.tvmop: x  # ! tvmop",
    MX + "class B(mx.gluon.HybridBlock, object):\n    def f(self):\n        self._cached_op  # ! _cached_op\nB().f()",
    # Calls.
    MX + "mx.gluon.Trainer([], 'sgd', {}, 'dist_async')  # ! dist_sync",
    X + "mx.nd.softmax(x, dim=1)  # ! Did you mean 'axis'",
    X + "mx.nd.Activation(x, act_type='mish')  # ! Activation: act_type",
    X + "mx.npx.softmax(x, dim=1)  # ! softmax has no attribute",
    X + "mx.sym.Convolution(mx.sym.var('x'), kernel=(1, 1), num_filter=1, fork_only=1)  # ! fork_only",
    MX + "mx.rtc.CudaModule('')  # ! CuPy or Triton",
    MX + "mx.library.load('a.so')  # ! CustomOp",
    "from mxnet.libinfo import find_lib_path\nfind_lib_path()  # ! no libmxnet",
    "import horovod.mxnet as hvd\nhvd.start_timeline('t')  # ! mx.profiler",
    X + "import horovod.mxnet as hvd\nhvd.allreduce(x, op=hvd.Adasum)  # ! hvd.Average",
    MX + "kind = 'dist_async'\nmx.kv.create(kind)  # ! dist_sync",
    MX + "def f(kvstore):\n    return mx.kv.create(kvstore)  # fails\nf(kvstore='byteps')  # ! parameter servers",
    MX + "mx.profiler.set_state('run', profile_process='server')  # ! no parameter servers",
    MX + "n = mx.gluon.nn.Dense(1)\nn.initialize(device=mx.cpu())  # ! Dense.initialize has no device=",
    # What Python, NumPy and Pillow have removed.
    "import cPickle  # ! Use pickle",
    "from urllib import urlretrieve  # ! urllib.request.urlretrieve",
    "import sys\nsys.maxint  # ! sys.maxsize",
    "for i in xrange(3): pass  # ! Use range",
    "{}.has_key(1)  # ! dicts have no has_key",
    "open(__file__, 'rU')  # ! Leave out the U",
    "import json\njson.loads('1', encoding='utf-8')  # ! encoding",
    "import random\nrandom.shuffle([1], lambda: 0.5)  # ! no function",
    NP + "np.array([[1, 2], [3]])  # ! dtype=object",
    NP + "np.histogram([1], normed=True)  # ! normed=",
    "from PIL import Image\nImage.CUBIC  # ! BICUBIC",
    # What only looks like a guard.
    MX + "try:\n    mx.tvmop  # ! tvmop\nexcept ImportError:\n    pass",
    "try:\n    import mxnet.tvmop  # ! tvmop\nexcept ImportError:\n    raise SystemExit('needed')",
    "try:\n    import mxnet as mx\nexcept ImportError:\n    mx = None\nmx.tvmop  # ! tvmop",
    MX + "try:\n    mx.tvmop\nexcept AttributeError:\n    mx.misc  # ! misc",
    MX + "if hasattr(mx, 'gluon'):\n    mx.tvmop  # ! tvmop",
    MX + "if hasattr(mx, 'tvmop'):\n    pass\nelse:\n    mx.misc  # ! misc",
    MX + "if mx.__version__ < '1.4':\n    raise ValueError\nmx.misc  # ! misc",
    MX + "try:\n    def f():\n        mx.misc  # ! misc\nexcept AttributeError:\n    pass\nf()",
    # Python 2.
    "import os\nprint 'a'  # ! Port it to Python 3",
    "def f():\n    from os import *  # ! only allowed at module level",
    "import os\nfrom __future__ import division  # ! at the beginning",
    "def f(async=True): pass  # ! the rest was not read",
]
if int(__import__("numpy").__version__[0]) > 1:
    FAILING += [NP + "np.who()  # ! variable explorer", NP + "np.array([1], copy=False)  # ! np.asarray"]

WORKING = [
    "import mxnet.gluon.nn.basic_layers as b\nfrom mxnet.ndarray.ndarray import NDArray\nb.Dense(1)",
    "import mxnet.contrib.amp.amp\nmxnet.contrib.amp.amp.init, mxnet.sym.np.zeros, mxnet.random.uniform",
    "from mxnet.test_utils import *\ntime.time(), assert_almost_equal, np.int",
    NP + "np.int, np.float_, np.NaN, np.product([1]), np.lib.arraysetops.unique, np.array([[1], [2]])",
    NP + "np.array([[1, 2], [3]], dtype=object), np.random.rand(), np.zeros(shape=1), np.sum([1], axis=0)",
    "import collections, inspect, time, imp\nfrom distutils.version import LooseVersion\ncollections.Iterable",
    "import xml.etree.ElementTree, urllib.request\nxml.etree.ElementTree.parse, urllib.request.urlopen",
    "from PIL import Image\nImage.ANTIALIAS",
    "import sys, os\nif getattr(sys, 'frozen', False):\n    sys._MEIPASS, os.startfile",
    MX + "mx.rtc, mx.rtc.CudaModule, mx.library.load",
    X + "mx.nd.relu(x, spare=1), mx.nd.sum(data=x, axis=None, name='s'), mx.nd.concat(x, x, dim='1')",
    MX + "mx.sym.FullyConnected(mx.sym.var('x'), num_hidden=1, lr_mult=2, weight_wd_mult=0, __note__='a', attr={})",
    MX + "mx.sym.concat(a=mx.sym.var('a'), b=mx.sym.var('b'), num_args=2), mx.kv.create('device')",
    block("if F is mx.symbol:\n    F.Variable('a')\nreturn F.np.exp(F.relu(x))"),
    # Guards.
    "try:\n    from mxnet.base import _LIB\nexcept ImportError:\n    _LIB = None",
    "try:\n    import cPickle as pickle\nexcept ImportError:\n    import pickle",
    "try:\n    import queue\nexcept ImportError:\n    import Queue as queue",
    "try:\n    unicode\nexcept NameError:\n    unicode = str\nunicode(1)",
    MX + "try:\n    mx.rtc.CudaModule('')\nexcept mx.MXNetError:\n    pass",
    MX + "try:\n    mx.tvmop\n    mx.rtc.CudaModule('')\nexcept:\n    pass\nelse:\n    mx.misc",
    MX + "try:\n    mx.tvmop\n    HAS = True\nexcept AttributeError:\n    HAS = False\nif HAS:\n    mx.tvmop",
    MX + "import contextlib\nwith contextlib.suppress(AttributeError):\n    mx.tvmop",
    MX + "if hasattr(mx, 'tvmop') and mx.tvmop.enabled:\n    mx.misc\ngetattr(mx, 'tvmop', None)",
    MX + "HAS = hasattr(mx.nd.contrib, 'edge_id')\nf = mx.nd.contrib.edge_id if HAS else None",
    MX + "def f():\n    if not hasattr(mx, 'tvmop'):\n        return\n    mx.tvmop\nf()",
    MX + "if 'tvmop' in dir(mx):\n    mx.tvmop",
    MX + "if int(mx.__version__[0]) >= 2:\n    from mxnet.gluon import metric\nelse:\n    from mxnet import metric",
    "import sys\nOLD = sys.version_info[0] == 2\nif OLD:\n    import urllib2\n    def f():\n        xrange",
    "import sys\nif sys.version.startswith('2'):\n    import urllib2",
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import mxnet.tvmop",
    block("if hasattr(F, 'ChannelOperator'):\n    return F.ChannelOperator(x)\nreturn x"),
    MX + "if getattr(mx, 'tvmop', None) is not None:\n    mx.tvmop",
    MX + "if 'tvmop' in mx.__dict__ or 'tvmop' in vars(mx):\n    mx.tvmop",
    MX + "if False:\n    mx.tvmop",
    "from __future__ import annotations\nimport mxnet as mx\ndef f(x: mx.tvmop): pass",
    # Names that mean something else.
    MX + "def f():\n    for i in (0, 1):\n        if i:\n            mx.imag\n        mx = i\nf()",
    "from mxnet import image\ndef f():\n    global image\n    image = 1\ndef g():\n    image.imag\nf(), g()",
    MX + "def f(mx):\n    return mx.imag\nf(1), (lambda mx: mx.imag)(1), [mx.imag for mx in [1]]",
    MX + "mx = max(1, 2)\nmx.imag",
    MX + "class A:\n    mx = 1\n    b = mx.imag\n    def f(self):\n        return mx.nd\nA().f()",
    MX + NP + "def epipolar(F):\n    return F.T, F.shape, F.sum(dtype=None, initial=0)\nepipolar(np.eye(3))",
    X + "import torch, torch.nn.functional as F\nF.softmax(torch.ones(2), dim=0)",
    MX + "mx.nd.own_helper = len\nmx.nd.own_helper('')",
    "from functools import reduce\nreduce(max, [1])\ndef f():\n    long = 1\n    return long\nf()",
    "import commands\ncommands.own",
    block("self._own = 1\nreturn x * self._own if hasattr(self, '_flags') or self._children == {} else x"),
]

# The project's other files.
BESIDE = {
    "shared.py": "import mxnet as mx\nfrom mxnet import nd\nclass Base(mx.gluon.HybridBlock):\n    pass\n",
    "listed.py": "import mxnet as mx\n__all__ = ['mx']\n",
    "commands.py": "own = 1\n",
}


def failing_line(path):
    try:
        runpy.run_path(path)
    except SyntaxError as error:
        return error.lineno
    except BaseException as error:
        frames = traceback.extract_tb((error.__context__ if isinstance(error, SystemExit) else error).__traceback__)
        return [frame.lineno for frame in frames if frame.filename == path and "# fails" not in frame.line][-1]
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.path.insert(0, os.getcwd())
    print(json.dumps({name: failing_line(name) for name in os.listdir() if name.endswith(".py")}))
