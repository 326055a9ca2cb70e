"""Expressions that worked on Python 3.9 and NumPy 1.23, and that the alias restores.

`$MXNET_PYTHON tests/command/former_calls.py` records NumPy's answers in former_numpy.json.
"""

import io
import json
import math
import pathlib
import warnings

import numpy as np


def saved(value):
    np.save(file := io.BytesIO(), value)
    return np.load(io.BytesIO(file.getvalue()), allow_pickle=True)


GOLDEN = pathlib.Path(__file__).with_name("former_numpy.json")


def assigned():
    totals = np.zeros(2)
    totals[1] = np.array([3.0])
    return totals


def after_itemset(*args):
    table = np.zeros((2, 2))
    table.itemset(*args)
    return table


def imported():
    from numpy.compat import basestring
    from numpy.lib.arraysetops import in1d
    from numpy.lib.function_base import average
    from numpy.linalg.linalg import norm

    return basestring is str, in1d([1], [1]), average([1, 2]), norm([3, 4])


CALLS = {
    "numbers": lambda: [float(np.ones(1)), int(np.full((1, 1), 2.5)), complex(np.ones(1)).real, math.exp(np.zeros(1))],
    "format": lambda: "%.2f %d" % (np.ones(1), np.ones(1)),  # noqa: UP031
    "assigned": assigned,
    "masked": lambda: [float(np.ma.array([2.0])), float(np.mat([[2.0]]))],
    "constants": lambda: [np.infty, np.NINF, np.PINF, np.NZERO, np.NAN, np.MAXDIMS, np.CLIP, np.MAY_SHARE_EXACT],
    "types": lambda: [
        np.dtype(getattr(np, name)).char
        for name in "bool8 string_ cfloat complex_ float_ int0 uint0 unicode_ longfloat object int float str".split()  # noqa: SIM905
    ],
    "type names": lambda: [np.dtype("float_").char, np.zeros(1, "unicode_").dtype.kind, np.typeDict["int32"].__name__],
    "reductions": lambda: [np.alltrue([1, 0]), np.sometrue([1, 0]), np.product([2, 3]), np.cumproduct([2, 3])],
    "renamed": lambda: [np.round_(1.25, 1), np.trapz([1, 2], dx=2), np.row_stack([[1], [2]]), np.math.factorial(3)],
    "in1d": lambda: np.in1d([[1, 2], [3, 4]], [2], invert=True),
    "asfarray": lambda: [np.asfarray([1], kind).dtype.name for kind in ("int32", "float32")],
    "sorting": lambda: [np.msort([[2, 1], [0, 3]]), np.fastCopyAndTranspose(np.array([[1, 2]]))],
    "common": lambda: [
        str(np.find_common_type(*pair))
        for pair in ((["f4"], ["f8"]), (["i4"], ["f4"]), (["f4", "i4"], []), ([], ["i2"]), ([], []), (["u1"], ["i8"]))
    ],
    "scalar types": lambda: [
        *(np.issctype(np.int32), np.issctype(list), np.issctype(1.1), np.obj2sctype(np.ones(1)).__name__),
        *(np.sctype2char(np.int8), np.issubsctype(np.ones(1), np.floating), np.issubclass_(1, int)),
        *(np.maximum_sctype("i2").__name__, len(np.sctypes["uint"]), np.nbytes["f4"], np.cast["f"](1).dtype.name),
    ],
    "records": lambda: np.recfromcsv(["A,b", "1,2.5", "3,4"]).a,
    "fromstring": lambda: [np.fromstring(b"\1\2\3", np.uint8, 2), np.fromstring("1 2", sep=" ")],
    "ragged": lambda: [saved([np.ones(2), np.zeros(1)]).tolist(), saved([[1, 2], [3, 4]])],
    "writable": lambda: np.fromstring(b"\1", dtype="uint8").flags.writeable,
    "methods": lambda: [np.array([1, 5]).ptp(), list(np.int16(1).tostring()), np.ones(1, "i2").newbyteorder()],
    "tostring": lambda: list(np.array([[1, 2], [3, 4]], "u1").tostring("F")),
    "itemset": lambda: [after_itemset(3, 7), after_itemset((0, 1), 7), after_itemset(1, 0, 7)],
    "lib": lambda: [np.lib.pad([1], 1), np.lib.arraysetops.unique([2, 2]), np.lib.index_tricks.r_[1, 2]],
    "errors": lambda: [np.AxisError.__name__, np.VisibleDeprecationWarning.__name__, np.RankWarning.__name__],
    "imported": imported,
}


def answer(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return json.dumps(CALLS[name](), default=lambda value: value.tolist())


if __name__ == "__main__":
    GOLDEN.write_text(json.dumps({name: answer(name) for name in CALLS}, indent=0) + "\n")
