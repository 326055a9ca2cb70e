"""Matrix products, normalization and dropout."""

from __future__ import annotations

from typing import Any

from ..._core.errors import UnsupportedError
from ...symbol import Symbol
from .axes import expanded, in_shape, permuted
from .elementwise import add, div, mul, scaled, sub
from .sizes import Size, along, fixed, op, product, reshaped
from .table import Node, converts
from .values import Known, Value


@converts("Gemm")
def gemm(n: Node, a: Value, b: Value, c: Value | None = None) -> Symbol:
    alpha, beta, flipped = n.get("alpha", 1.0), n.get("beta", 1.0), bool(n.get("transB"))
    units = b.shape[0 if flipped else 1]
    if a.rank != 2:
        n.only(transA=0)
    if isinstance(units, int) and a.rank == 2 and flipped and not n.get("transA") and a.dtype.kind == "f":
        if c is not None and c.shape == (units,) and alpha == beta == 1:
            return op("FullyConnected", a.sym, b.sym, c.sym, num_hidden=units)
        result = op("FullyConnected", a.sym, b.sym, num_hidden=units, no_bias=True)
    else:
        result = op("dot", _floats(a), _floats(b), transpose_a=bool(n.get("transA")), transpose_b=flipped)
        result = _as_type(result, a)
    result = scaled(result, alpha)
    return result if c is None or beta == 0 else add(result, scaled(c.sym, beta))


@converts("FC")
def fully_connected(n: Node, x: Value, weight: Value, bias: Value) -> Value:
    """An experimental operator of ONNX's first releases."""
    n.only(axis=1, axis_w=1)
    units = fixed(weight.shape[0], "the number of units")
    matrix = weight.sym if weight.rank == 2 else op("flatten", weight.sym)
    return Value(op("FullyConnected", x.sym, matrix, bias.sym, num_hidden=units), x.dtype, (x.shape[0], units))


def _floats(x: Value) -> Symbol:
    """MXNet multiplies no matrices of integers."""
    return x.sym if x.dtype.kind == "f" else x.cast("float64")


def _as_type(result: Symbol, like: Value) -> Symbol:
    return result if like.dtype.kind == "f" else op("cast", result, dtype=like.stored)


@converts("MatMul")
def matmul(n: Node, a: Value, b: Value) -> Symbol:
    if b.rank == 2 or a.rank == b.rank == 1:
        return _as_type(op("dot", _floats(a), _floats(b)), a)
    left = in_shape(a, (1, *a.shape)) if a.rank == 1 else a
    right = in_shape(b, (*b.shape, 1)) if b.rank == 1 else b
    left, right = expanded(left, (*right.shape[:-2], 1, 1)), expanded(right, (*left.shape[:-2], 1, 1))
    result = _as_type(op("linalg_gemm2" if left.rank == 2 else "batch_dot", _floats(left), _floats(right)), a)
    if a.rank == 1 or b.rank == 1:
        return op("squeeze", result, axis=left.rank - (2 if a.rank == 1 else 1))
    return result


@converts("Einsum")
def einsum(n: Node, *operands: Value) -> Value:
    """As transposes and batched products, because MXNet has einsum only in NumPy mode."""
    given, arrow, wanted = n.attrs["equation"].replace(" ", "").partition("->")
    terms = given.split(",")
    spare = "0123456789"[: max(x.rank - len(term.replace("...", "")) for x, term in zip(operands, terms, strict=True))]
    if not arrow:
        wanted = "..." + "".join(sorted(letter for letter in set(given) - {",", "."} if given.count(letter) == 1))
    wanted = wanted.replace("...", spare)
    terms = [t.replace("...", spare[len(spare) - x.rank + len(t) - 3 :]) for x, t in zip(operands, terms, strict=True)]
    if any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("it takes a diagonal")

    def summed(x: Value, term: str, needed: str) -> tuple[Value, str]:
        axes = [axis for axis, letter in enumerate(term) if letter not in needed]
        shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
        return Value(op("sum", x.sym, axis=axes), x.dtype, shape) if axes else x, "".join(
            c for c in term if c in needed
        )

    def stacked(x: Value, term: str, groups: list[list[str]], sizes: dict[str, Size]) -> Symbol:
        order = [letter for group in groups for letter in group]
        full = expanded(permuted(x, [term.index(letter) for letter in order]), [sizes[letter] for letter in order])
        return _floats(in_shape(full, [product([sizes[letter] for letter in group]) for group in groups]))

    a, left = summed(operands[0], terms[0], wanted + "".join(terms[1:]))
    for at in range(1, len(terms)):
        later = wanted + "".join(terms[at + 1 :])
        b, right = summed(operands[at], terms[at], later + left)
        sizes = dict(zip(right, b.shape, strict=True))
        sizes |= {letter: size for letter, size in zip(left, a.shape, strict=True) if size != 1 or letter not in sizes}
        batch, inner = ([c for c in left if c in right and (c in later) == kept] for kept in (True, False))
        rows, columns = [c for c in left if c not in right], [c for c in right if c not in left]
        sides = stacked(a, left, [batch, rows, inner], sizes), stacked(b, right, [batch, inner, columns], sizes)
        left = "".join(batch + rows + columns)
        shape = [sizes[letter] for letter in left]
        a = Value(reshaped(_as_type(op("batch_dot", *sides), a), (), shape), a.dtype, shape)
    return permuted(a, [left.index(letter) for letter in wanted])


@converts("Det")
def determinant(n: Node, x: Value) -> Symbol:
    return op("linalg_det", x.sym)


@converts("BatchNormalization SpatialBN")
def batch_norm(n: Node, x: Value, *parts: Value) -> Symbol:
    """It keeps to the file's statistics in training too, as the file says."""
    n.only(training_mode=0)
    scale, bias, mean, variance = parts
    eps = n.get("epsilon", 1e-5)
    if isinstance(mean, Known) and isinstance(variance, Known) and x.rank > 1 and all(p.rank == 1 for p in parts):
        dtype = x.wide
        states = [n.weights.variable(part.name, part.known.astype(dtype), learned=True) for part in (mean, variance)]
        attrs: dict[str, Any] = {"eps": eps, "momentum": n.get("momentum", 0.9), "fix_gamma": False}
        return op("BatchNorm", x.sym, scale.cast(dtype), bias.cast(dtype), *states, use_global_stats=True, **attrs)
    gamma, beta, center, spread = (
        op("reshape", part.cast(x.stored), shape=(-2, *[1] * (x.rank - 1 - part.rank))) for part in parts
    )
    return add(mul(sub(x.sym, center), gamma / op("sqrt", spread + eps)), beta)


@converts("InstanceNormalization")
def instance_norm(n: Node, x: Value, scale: Value, bias: Value) -> Symbol:
    return op("InstanceNorm", x.sym, scale.sym, bias.sym, eps=n.get("epsilon", 1e-5))


def _standardized(x: Symbol, axes: list[int], eps: float) -> tuple[Symbol, Symbol, Symbol]:
    mean = op("mean", x, axis=axes, keepdims=True)
    centered = sub(x, mean)
    factor = op("rsqrt", op("mean", op("square", centered), axis=axes, keepdims=True) + eps)
    return mul(centered, factor), mean, factor


@converts("LayerNormalization")
def layer_norm(n: Node, x: Value, scale: Value, bias: Value | None = None) -> list[Symbol]:
    axis, eps = x.axis(n.get("axis", -1)), n.get("epsilon", 1e-5)
    if axis == x.rank - 1 and scale.shape == (bias or scale).shape == x.shape[-1:] and not any(n.used[1:]):
        return [op("LayerNorm", x.sym, scale.sym, op("zeros_like", scale.sym) if bias is None else bias.sym, eps=eps)]
    result, *statistics = _standardized(x.cast(x.wide), list(range(axis, x.rank)), eps)
    result = mul(x.narrowed(result), scale.sym)
    return [result if bias is None else add(result, bias.sym), *(op("cast", s, dtype="float32") for s in statistics)]


@converts("RMSNormalization")
def rms_norm(n: Node, x: Value, scale: Value) -> Symbol:
    wide, axes = x.cast(x.wide), list(range(x.axis(n.get("axis", -1)), x.rank))
    root = op("sqrt", op("mean", op("square", wide), axis=axes, keepdims=True) + n.get("epsilon", 1e-5))
    return mul(op("cast", div(wide, root), dtype=scale.stored), scale.sym)


@converts("GroupNormalization")
def group_norm(n: Node, x: Value, scale: Value, bias: Value) -> Value:
    groups = op("reshape", x.cast(x.wide), shape=(0, n.attrs["num_groups"], -1))
    result = op("cast", _standardized(groups, [2], n.get("epsilon", 1e-5))[0], dtype=x.stored)
    result = op("reshape", result, shape=(0, fixed(scale.shape[0], "the number of channels"), -1))  # or of groups
    result = add(mul(result, along(scale.sym, 1, 3)), along(bias.sym, 1, 3))
    return Value(op("reshape_like", result, x.sym), x.dtype, x.shape)


@converts("LRN")
def local_response_norm(n: Node, x: Value) -> Symbol:
    size, alpha, beta, bias = n.attrs["size"], n.get("alpha", 1e-4), n.get("beta", 0.75), n.get("bias", 1.0)
    if size % 2 and x.rank == 4 and x.stored == "float32":
        return op("LRN", x.sym, nsize=size, alpha=alpha, beta=beta, knorm=bias)
    wide = x.cast(x.wide)
    squares = op("reshape", op("square", wide), shape=(0, -4, 1, -1, -2))
    squares = op("reshape", squares, shape=(0, 0, 0, -1))
    squares = op("pad", squares, mode="constant", pad_width=(0, 0, 0, 0, (size - 1) // 2, size // 2, 0, 0))
    means = op("reshape_like", op("Pooling", squares, kernel=(size, 1), pool_type="avg"), x.sym)
    return x.narrowed(wide / (means * alpha + bias) ** beta)


@converts("Dropout")
def dropout(n: Node, x: Value, ratio: Value | None = None, training: Value | None = None) -> list[Symbol | Value]:
    rate = n.get("ratio", 0.5) if ratio is None else n.contents(ratio, "ratio").item()
    always = training is not None and n.contents(training, "training_mode").item()
    attrs = {"p": rate, "mode": "always" if always else "training"}
    if not any(n.used[1:]):
        return [op("Dropout", x.sym, **attrs)]
    factors = op("Dropout", op("ones_like", x.sym), **attrs)
    dtype = x.dtype if n.opset < 10 else bool
    mask = op("cast", factors != 0, dtype=x.stored if n.opset < 10 else "float32")
    return [x.sym * factors, Value(mask, dtype, x.declared)]
