"""The rows of docs/differences.md that can change what a working program does, and how code shows that it meets one.

Most rows turn an error into a result, or garbage into the right answer. Those need no word.
"""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator, Mapping

from ... import autograd, ndarray, optimizer, symbol
from . import removed
from .findings import Finding
from .values import Method, Namespace, Real, Value


def _difference(problem: str, remedy: str) -> Finding:
    return Finding("difference", problem, remedy)


SEED = _difference("A seed gives other random numbers than on MXNet.", "Compare results over several seeds.")
EIGHT_BITS = _difference("8-bit models run in floats, at the float model's speed.", "See docs/quantization.md.")
_DRAWS = _difference(
    "A hybridized block draws this on every call. MXNet's graph kept the first draw.",
    "If it should stay fixed, draw it in __init__.",
)
_STATE = _difference(
    "A hybridized block updates this on every call. MXNet's did so once.",
    "If it should change only once, move it out of hybrid_forward.",
)
_MODE = _difference(
    "A hybridized block asks for the mode on every call. MXNet's graph kept the first answer.",
    "Only a program that changes modes without calling hybridize() again will notice.",
)
_SYMBOLS = _difference(
    "A hybridized block gets mx.nd and NDArrays, so its branch for Symbols does not run.",
    "Make sure that both branches compute the same.",
)
_ONE_DRAW = _difference(
    "Without a shape this draws one number. MXNet's graph drew one for each element.",
    "Say which with shape=x.shape or shape=1.",
)
_ONE_PART = _difference(
    "[0] of a split into one part is its first row. In MXNet's graph it was the whole part.", "Leave out the [0]."
)
_UPDATE = _difference(
    "This update() is called for each weight. MXNet's optimizer passed it by.", "Remove it, unless it should run."
)
_SYNC = _difference(
    "SyncBatchNorm on several devices needs a thread or a worker for each. A plain loop over them is an error.",
    "See docs/scaling.md.",
)
_COPY = _difference("With copy=False, NumPy 2 raises an error if it has to copy.", "Use np.asarray.")
_AUTO = _difference(
    'With mode="auto" a loss should fall. MXNet wanted every metric to rise.', 'Give mode="min" or mode="max".'
)
# By the function's name and a keyword that the call has.
_KEYWORDS = {
    ("SoftmaxOutput", "out_grad"): _difference(
        "SoftmaxOutput with out_grad multiplies by the head gradient. MXNet used its own output.",
        "Check the learning rate.",
    ),
    ("MultiBoxTarget", "minimum_negative_samples"): _difference(
        "MultiBoxTarget obeys minimum_negative_samples. MXNet ignored it.", "Leave it out for the same targets."
    ),
    ("DetRandomPadAug", "pad_val"): _difference(
        "A number as pad_val pads all channels. MXNet padded only the first.", "Give a value for each channel."
    ),
}
_GENERATORS = ("random.", "numpy.random.")


def _is_given(call: ast.Call, keyword: str) -> bool:
    """As a constant that switches something on."""
    values = (each.value for each in call.keywords if each.arg == keyword)
    return any(isinstance(value, ast.Constant) and bool(value.value) for value in values)


def of_call(callee: Value, call: ast.Call, arguments: Mapping[int | str, Value], hybrid: bool) -> Iterator[Finding]:
    """`hybrid` is whether the call is in a `hybrid_forward`."""
    if not isinstance(callee, (Real, Method)):
        return
    name = callee.name.rpartition(".")[2]
    if callee.name == "numpy.array" and removed.NEW_NUMPY and not removed.in_call(callee.name, call):
        copies = (each.value for each in call.keywords if each.arg == "copy")
        yield from (_COPY for value in copies if isinstance(value, ast.Constant) and value.value is False)
    if hybrid and callee.name.startswith(_GENERATORS):
        yield _DRAWS
    if not callee.name.startswith("mxnet."):
        return
    if callee.name.endswith("random.seed"):
        yield SEED
    if hybrid and callee in (Real("", autograd.is_training), Real("", autograd.is_recording)):
        yield _MODE
    if name.startswith("quantize_") and ".quantization." in callee.name:
        yield EIGHT_BITS
    if name == "SyncBatchNorm" and ("num_devices" in arguments or 1 in arguments):
        yield _SYNC
    watches = name == "EarlyStoppingHandler" or (name == "CheckpointHandler" and _is_given(call, "save_best"))
    if watches and "mode" not in arguments and len(call.args) < 4:
        yield _AUTO
    yield from (finding for (of, keyword), finding in _KEYWORDS.items() if of == name and _is_given(call, keyword))


def of_test(operands: list[Value]) -> Finding | None:
    """`F is mx.sym` or `isinstance(x, Symbol)`, in a `hybrid_forward`."""
    modes = (Real("", ndarray), Real("", symbol))
    compares = any(isinstance(each, Namespace) for each in operands) and any(each in modes for each in operands)
    return _SYMBOLS if compares or Real("", symbol.Symbol) in operands else None


def in_hybrid_forward(node: ast.AST, bound: Container[str]) -> Finding | None:
    """What shows in the shape of the code. `bound` has the names and attributes that the call has set so far."""
    match node:
        case ast.AugAssign(ast.Attribute(ast.Name("self"), name)) if f".{name}" not in bound:
            return _STATE
        case ast.Subscript(ast.Call(ast.Attribute(_, "split" | "SliceChannel"), _, keywords), ast.Constant(0)):
            counts = (each.value for each in keywords if each.arg == "num_outputs")
            return _ONE_PART if any(isinstance(each, ast.Constant) and each.value == 1 for each in counts) else None
        case ast.Call(ast.Attribute(ast.Attribute(ast.Name("F"), "random"), "uniform" | "normal"), args, keywords):
            shaped = len(args) > 2 or any(each.arg in ("shape", None) for each in keywords)
            numbers = all(
                isinstance(each, (ast.Constant, ast.UnaryOp)) for each in (*args, *(k.value for k in keywords))
            )
            return _ONE_DRAW if numbers and not shaped else None
    return None


def of_method(base: type, name: str) -> Finding | None:
    passed_by = (optimizer.SGD, optimizer.NAG, optimizer.LARS, optimizer.LAMB)
    return _UPDATE if name == "update" and issubclass(base, passed_by) else None
