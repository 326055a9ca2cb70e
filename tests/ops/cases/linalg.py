import numpy as np

from ops.cases.axes import anything
from ops.table import Case, draws, integer, one_of, some_shape, values


def real(rng):
    return one_of(rng, "float32", "float64")


def flags(rng, *names):
    return {name: one_of(rng, False, True) for name in names}


def batch(rng):
    return some_shape(rng, (0, 2), (1, 2))


def transposed(x, wanted=True):
    return np.ascontiguousarray(x.swapaxes(-1, -2)) if wanted else x


def well_conditioned(rng, rows=None, columns=None):
    rows = rows or integer(rng, 1, 4)
    noise = values(rng, (*batch(rng), rows, columns or rows), real(rng), -0.5, 0.5)
    return noise + 2 * np.eye(rows, columns, dtype=noise.dtype)


@draws("dot", count=12)
def dot(rng, function):
    attrs, dtype, shared = flags(rng, "transpose_a", "transpose_b"), real(rng), some_shape(rng, (1, 1))
    left, right = some_shape(rng, (0, 2), (1, 3)), some_shape(rng, (0, 2), (1, 3))
    attrs = attrs if left or right else {}  # MXNet refuses to transpose two vectors
    lhs = shared + left if attrs.get("transpose_a") else left + shared
    rhs = right + shared if attrs.get("transpose_b") else shared + right
    return Case(function, [values(rng, lhs, dtype), values(rng, rhs, dtype)], attrs)


@draws("batch_dot", "linalg.gemm2", "linalg.gemm", count=6)
def product(rng, function):
    attrs, dtype, (n, k, m) = flags(rng, "transpose_a", "transpose_b"), real(rng), some_shape(rng, (3, 3), (1, 3))
    leading = some_shape(rng, (function == "batch_dot", 2), (1, 3))
    inputs = [
        transposed(values(rng, (*leading, n, k), dtype), attrs["transpose_a"]),
        transposed(values(rng, (*leading, k, m), dtype), attrs["transpose_b"]),
    ]
    if function == "linalg.gemm":
        inputs.append(values(rng, (*leading, n, m), dtype))
        attrs["beta"] = one_of(rng, 1.0, 0.0, -0.5)
    if function != "batch_dot":
        attrs |= {"alpha": one_of(rng, 1.0, 1.5), "axis": one_of(rng, -2, integer(rng, 0, len(leading)))}
        inputs = [np.ascontiguousarray(np.moveaxis(x, -2, attrs["axis"])) for x in inputs]
    return Case(function, inputs, attrs)


@draws("khatri_rao")
def khatri_rao(rng, function):
    columns, dtype = integer(rng, 1, 3), real(rng)
    matrices = [values(rng, (integer(rng, 1, 3), columns), dtype) for _ in range(integer(rng, 1, 3))]
    return Case(function, matrices, grad=False)


@draws("linalg.syrk")
def syrk(rng, function):
    data = values(rng, batch(rng) + some_shape(rng, (2, 2)), real(rng))
    return Case(function, [data], {**flags(rng, "transpose"), "alpha": one_of(rng, 1.0, -0.5)})


@draws("linalg.trmm", "linalg.trsm", count=10)
def triangular(rng, function):
    attrs, A = flags(rng, "transpose", "rightside", "lower"), well_conditioned(rng)
    B = transposed(values(rng, (*A.shape[:-1], integer(rng, 1, 3)), A.dtype), attrs["rightside"])
    return Case(function, [A, B], {**attrs, "alpha": one_of(rng, 1.0, 1.5)})


@draws("linalg.potrf", "linalg.potri", "linalg.sumlogdiag", "linalg.inverse", "linalg.det", "linalg.slogdet")
def square(rng, function):
    A = well_conditioned(rng)
    if function.endswith(("inverse", "det")):
        A = np.ascontiguousarray(A[..., rng.permutation(A.shape[-1]), :])
    return Case(function, [A])


@draws("linalg.syevd", count=4)
def syevd(rng, function):
    A = well_conditioned(rng)
    return Case(function, [A + np.diag(rng.permutation(A.shape[-1]) * 2 - 4).astype(A.dtype)])


@draws("linalg.gelqf", count=4)
def gelqf(rng, function):
    rows = integer(rng, 1, 3)
    return Case(function, [well_conditioned(rng, rows, rows + integer(rng, 0, 2)) * one_of(rng, 1, -1)])


@draws("linalg.extractdiag", "linalg.makediag", count=4)
@draws("linalg.extracttrian", "linalg.maketrian", count=8)
def packing(rng, function):
    side = integer(rng, 3, 5)
    attrs = {"offset": one_of(rng, 0, 0, 1, -1, 2, -2), **(flags(rng, "lower") if "trian" in function else {})}
    last = (side, side) if "extract" in function else (one_of(rng, 1, 3, 6, 10),)
    return Case(function, [anything(rng, batch(rng) + last, ("float32", "float64"))], attrs)
