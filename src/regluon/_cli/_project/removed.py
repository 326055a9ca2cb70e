"""What took the place of things that Python has removed. Whether one is missing is asked of the running Python."""

from __future__ import annotations

import ast
import platform
import re

import numpy as np

from .findings import Finding

PYTHON = f"Python {'.'.join(platform.python_version_tuple()[:2])}"
NEW_NUMPY = not np.__version__.startswith("1.")

# The parts of Python's library that are looked into. They are the same on every system, and harmless to import.
OPENED = """
    array base64 cgi collections configparser contextlib copy datetime distutils fractions functools gettext html imp
    importlib inspect itertools json logging math operator pickle pipes pkgutil platform plistlib random re string
    threading unittest urllib xml
""".split()  # noqa: SIM905

SUCCESSORS = {
    "cPickle": "pickle",
    "cStringIO": "io",
    "StringIO": "io",
    "Queue": "queue",
    "ConfigParser": "configparser",
    "urllib2": "urllib.request",
    "urlparse": "urllib.parse",
    "httplib": "http.client",
    "commands": "subprocess",
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "HTMLParser": "html.parser",
    "Tkinter": "tkinter",
    "SocketServer": "socketserver",
    "BaseHTTPServer": "http.server",
    "thread": "threading",
    "sets": "set",
    "asyncore": "asyncio",
    "asynchat": "asyncio",
    "cgi": "html and urllib.parse",
    "imghdr": "Pillow",
    "imp": "importlib",
    "distutils": "setuptools",
    "sndhdr": "wave",
    "audioop": "the package audioop-lts",
    "sys.maxint": "sys.maxsize",
    "os.errno": "errno",
    "os.getcwdu": "os.getcwd",
    "cgi.escape": "html.escape",
    "sys.setdefaultencoding": "open(encoding=...)",
    "platform.linux_distribution": "the package distro",
    "itertools.izip": "zip",
    "itertools.imap": "map",
    "itertools.ifilter": "filter",
    "urllib.urlopen": "urllib.request.urlopen",
    "urllib.urlretrieve": "urllib.request.urlretrieve",
    "PIL.Image.LINEAR": "Image.BILINEAR",
    "PIL.Image.CUBIC": "Image.BICUBIC",
    "string.letters": "string.ascii_letters",
    "string.maketrans": "str.maketrans",
}
BUILTINS = {
    "xrange": "range",
    "unicode": "str",
    "basestring": "str",
    "long": "int",
    "unichr": "chr",
    "raw_input": "input",
    "reduce": "functools.reduce",
    "reload": "importlib.reload",
    "execfile": "runpy.run_path",
    "cmp": "(a > b) - (a < b)",
    "StandardError": "Exception",
}
_DICT_METHODS = {"iteritems": "items()", "iterkeys": "keys()", "itervalues": "values()", "has_key": "`in`"}


def builtin(name: str, file: str) -> Finding:
    return Finding("removed", f"Python 3 has no {name}.", f"Use {BUILTINS[name]}.", NameError, f"name:{file}:{name}")


def dict_method(call: ast.Call) -> Finding | None:
    if not isinstance(call.func, ast.Attribute) or (name := call.func.attr) not in _DICT_METHODS:
        return None
    if len(call.args) != (1 if name == "has_key" else 0):  # as in six.iteritems(d)
        return None
    problem = f"Python 3's dicts have no {name}."
    return Finding("removed", problem, f"Use {_DICT_METHODS[name]}.", AttributeError, f"word:{name}")


def _shape(node: ast.expr) -> tuple[int, ...] | None:
    """Of nested lists of constants. It raises ValueError if they are ragged."""
    if isinstance(node, (ast.Constant, ast.UnaryOp)):
        return ()
    if not isinstance(node, (ast.List, ast.Tuple)) or any(isinstance(part, ast.Starred) for part in node.elts):
        return None
    shapes = {_shape(part) for part in node.elts}
    if len(shapes - {None}) > 1:
        raise ValueError
    inner = shapes.pop() if len(shapes) == 1 else None
    return None if inner is None else (len(node.elts), *inner)


def in_call(name: str, call: ast.Call) -> Finding | None:
    """Old ways to call functions that are still there."""
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    match name, call.args, given:
        case ("builtins.open", [_, ast.Constant(str(mode)), *_], _) | (
            "builtins.open",
            _,
            {"mode": ast.Constant(str(mode))},
        ):
            if re.fullmatch("[rbt]*U[rbt]*", mode):
                return Finding("removed", f"{PYTHON} has no mode {mode!r}.", "Leave out the U.", ValueError)
        case "json.load" | "json.loads", _, {"encoding": _} if "cls" not in given:
            return Finding("removed", f"{name} takes no encoding in {PYTHON}.", "Leave it out.", TypeError)
        case "random.shuffle", [_, _], _:
            remedy = "Use random.Random(seed).shuffle."
            return Finding("removed", f"random.shuffle takes no function in {PYTHON}.", remedy, TypeError)
        case "numpy.array", [ast.List() | ast.ListComp(), *_], {"copy": ast.Constant(False)} if NEW_NUMPY:
            return Finding("removed", "NumPy 2 refuses copy=False for a list.", "Use np.asarray.", ValueError)
        case "numpy.array" | "numpy.asarray", [values], _ if not given:
            try:
                _shape(values)
            except ValueError:
                return Finding("removed", "NumPy refuses ragged lists.", "Add dtype=object.", ValueError)
    return None
