"""Arithmetic, comparisons, activations and casts."""

from collections.abc import Sequence

import torch

from ...._graph import Value
from ..table import Optional, Unwritable, Use, maker, spells, tidy
from .recurrent import lstm_step

_METHODS = (
    "abs sign ceil floor trunc square reciprocal sqrt rsqrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh erf"
)
_UNARY = {name: f"{{}}.{name}()" for name in _METHODS.split()} | {
    "negative": "-{}",
    "fix": "{}.trunc()",
    "round": "round_half_away({})",
    "rint": "({} - 0.5).ceil()",
    "cbrt": "cbrt({})",
    "rcbrt": "1 / cbrt({})",
    "arcsin": "{}.asin()",
    "arccos": "{}.acos()",
    "arctan": "{}.atan()",
    "arcsinh": "{}.asinh()",
    "arccosh": "{}.acosh()",
    "arctanh": "{}.atanh()",
    "degrees": "{}.rad2deg()",
    "radians": "{}.deg2rad()",
    "erfinv": "{}.erfinv()",
    "gammaln": "{}.lgamma()",
}
_EXACT = ("abs", "sign", "ceil", "floor", "trunc", "fix", "square", "negative")  # on integers too
_IN_NUMPY = {"absolute": "abs"} | {name: name for name in _UNARY if name not in ("abs", "round", "rint", "rcbrt")}
_ACTIVATIONS = {
    "relu": ("F.relu", "nn.ReLU"),
    "sigmoid": ("torch.sigmoid", "nn.Sigmoid"),
    "tanh": ("torch.tanh", "nn.Tanh"),
    "softrelu": ("F.softplus", "nn.Softplus"),
    "softsign": ("F.softsign", "nn.Softsign"),
    "gelu": ("F.gelu", "nn.GELU"),
    "selu": ("F.selu", "nn.SELU"),
}


def floats_only(use: Use) -> None:
    if not all(use.is_float(at) for at, value in enumerate(use.node.inputs) if value):
        raise Unwritable("of integers")


@spells(*_UNARY, *(f"_npi_{name}" for name in _IN_NUMPY.keys() - {"erf", "erfinv", "gammaln", "rsqrt"}))
def unary(use: Use, x: str) -> str:
    name = _IN_NUMPY.get(use.node.op.removeprefix("_npi_"), use.node.op)
    if name not in _EXACT:
        floats_only(use)
    return _UNARY[name].format(x)


def activate(use: Use, x: str, kind: str) -> str:
    function, module = _ACTIVATIONS[kind]
    use.module = maker(module)
    return f"{function}({x})"


@spells("Activation")
def activation(use: Use, x: str) -> str:
    return activate(use, x, use.attrs.act_type)


@spells("relu", "sigmoid", "tanh", "softsign", "_npi_tanh")
def named_activation(use: Use, x: str) -> str:
    if use.node.op != "relu":
        floats_only(use)
    return activate(use, x, use.node.op.removeprefix("_npi_"))


@spells("LeakyReLU")
def leaky_relu(use: Use, x: str, gamma: str | None = None) -> str:
    attrs = use.attrs
    if attrs.act_type == "leaky":
        use.module = maker("nn.LeakyReLU", slope=attrs.slope)
        return f"F.leaky_relu({x}, {use.number(attrs.slope, 'slope')})"
    if attrs.act_type == "elu":
        use.module = maker("nn.ELU", alpha=Optional(attrs.slope, 1))
        return f"F.elu({x})" if attrs.slope == 1 else f"F.elu({x}, {use.number(attrs.slope, 'alpha')})"
    if attrs.act_type == "rrelu":
        return f"{use.layer(maker('nn.RReLU', lower=attrs.lower_bound, upper=attrs.upper_bound))}({x})"
    if gamma is None:
        return activate(use, x, attrs.act_type)
    if use.rank(1) != 1 or (use.rank() == 1 and use.shape(1) != (1,)):
        spread = f"{gamma}[...{', None' * (use.rank() - use.rank(1))}]"
        return f"torch.where({x} > 0, {x}, {x} * {spread})"
    if tensors := use.weights("weight"):
        return f"{use.layer(maker('nn.PReLU', channels=use.shape(1)[0], dtype=use.layer_dtype()), tensors)}({x})"
    return f"F.prelu({x}, {gamma})"


@spells("hard_sigmoid")
def hard_sigmoid(use: Use, x: str) -> str:
    return f"({use.number(use.attrs.alpha, 'alpha')} * {x} + {use.number(use.attrs.beta, 'beta')}).clamp(0, 1)"


@spells("smooth_l1")
def smooth_l1(use: Use, x: str) -> str:
    floats_only(use)
    if isinstance(use.attrs.scalar, Value) or not use.attrs.scalar:
        raise Unwritable("with such a scalar")
    beta = use.number(1 / use.attrs.scalar**2, "beta")
    return f"F.smooth_l1_loss({x}, torch.zeros_like({x}), reduction='none', beta={beta})"


@spells("clip", "_npi_clip")
def clip(use: Use, x: str) -> str:
    low, high = use.attrs.a_min, use.attrs.a_max
    if (low, high) == (0, 6) and use.is_float():
        use.module = maker("nn.ReLU6")
        return f"F.relu6({x})"
    return f"{x}.clamp({_scalar(use, low, 'low')}, {_scalar(use, high, 'high')})"


def _scalar(use: Use, number: object, hint: str) -> str:
    """MXNet's classic arrays cast a number to their own dtype."""
    if use.node.outputs[0].dtype.is_floating_point or number is None or use.node.op.startswith("_np"):
        return use.number(number, hint)
    if isinstance(number, Value):
        return use.number(number, hint) if isinstance(number.number, int) else f"int({use.number(number, hint)})"
    if use.node.inputs[0].dtype is torch.bool:
        return use.number(number, hint)
    limits = torch.iinfo(use.node.inputs[0].dtype)
    if not isinstance(number, (int, float)) or not limits.min <= number <= limits.max:
        raise Unwritable("with a number that its integers cannot hold")
    return use.number(int(number), hint)


# What each operation is called: in classic broadcasting, in its same-shape form, with a scalar, and in NumPy mode.
_ARITHMETIC = {
    "+": ("broadcast_add", "elemwise_add", "plus", "add"),
    "-": ("broadcast_sub", "elemwise_sub", "minus", "subtract"),
    "*": ("broadcast_mul", "elemwise_mul", "mul", "multiply"),
    "/": ("broadcast_div", "elemwise_div", "div", "true_divide"),
    "%": ("broadcast_mod", "_mod", "mod", "mod"),
    "pow": ("broadcast_power", "_power", "power", "power"),
    "maximum": ("broadcast_maximum", "_maximum", "maximum", "maximum"),
    "minimum": ("broadcast_minimum", "_minimum", "minimum", "minimum"),
}
_BINARY = {name: sign for sign, (wide, same, _, numpy) in _ARITHMETIC.items() for name in (wide, same, f"_npi_{numpy}")}
_WITH_SCALAR = {
    name: (sign, bool(side))
    for sign, (_, _, classic, numpy) in _ARITHMETIC.items()
    for side in (("", "r") if sign in ("-", "/", "%", "pow") else ("",))
    for name in (f"_{side}{classic}_scalar", f"_npi_{side}{numpy}_scalar")
}
_HINTS = {"+": "offset", "-": "offset", "*": "scale", "/": "divisor", "%": "period", "pow": "power"}


def _arithmetic(use: Use, sign: str, left: str, right: str) -> str:
    dtype = use.node.outputs[0].dtype
    if dtype is torch.bool:
        raise Unwritable("of booleans")
    if sign == "/" and not dtype.is_floating_point:
        return f"torch.div({left}, {right}, rounding_mode='trunc')"
    if sign == "pow" and not dtype.is_floating_point:
        raise Unwritable("of integers")
    if sign == "%" and use.node.inputs[1:]:
        return f"modulo({left}, {right})"
    return f"{left} {sign} {right}" if len(sign) == 1 else f"torch.{sign}({left}, {right})"


@spells(*_BINARY)
def binary(use: Use, left: str, right: str) -> str:
    sign = _BINARY[use.node.op]
    return (sign == "+" and lstm_step(use)) or _arithmetic(use, sign, left, right)


@spells(*_WITH_SCALAR)
def with_scalar(use: Use, x: str) -> str:
    sign, on_left = _WITH_SCALAR[use.node.op]
    number = _scalar(use, use.attrs.scalar, _HINTS.get(sign, "limit"))
    if use.is_float() and not isinstance(use.attrs.scalar, Value):
        if (sign, use.attrs.scalar) == ("+", 0):  # Python's sum() begins so
            return x
        if (sign, use.attrs.scalar) == ("*", -1):
            return f"-{x}"
    if sign in ("maximum", "minimum"):
        return f"{x}.clamp({'min' if sign == 'maximum' else 'max'}={number})"
    if sign == "pow" and not on_left and use.is_float():
        return f"{x}.square()" if use.attrs.scalar == 2 else f"{x}.pow({number})"
    if sign == "%" and (on_left or use.attrs.scalar == 0):
        constant = f"torch.full_like({x}, {number})"
        return f"modulo({constant}, {x})" if on_left else f"modulo({x}, {constant})"
    return _arithmetic(use, sign, *((number, x) if on_left else (x, number)))


@spells("broadcast_hypot", "_hypot")
def hypot(use: Use, left: str, right: str) -> str:
    floats_only(use)
    return f"torch.hypot({left}, {right})"


@spells("add_n")
def add_n(use: Use, *terms: str) -> str:
    return " + ".join(terms) if len(terms) < 5 else f"sum({use.several(terms)})"


_RELATIONS = {
    "equal": "==",
    "not_equal": "!=",
    "greater": ">",
    "greater_equal": ">=",
    "lesser": "<",
    "lesser_equal": "<=",
}
_COMPARISONS = {
    spelt: sign
    for name, sign in _RELATIONS.items()
    for stem in (f"_{name}", f"_npi_{name.replace('lesser', 'less')}")
    for spelt in (f"broadcast_{name}", stem, f"{stem}_scalar")
}
_LOGIC = {
    f"{start}_logical_{name}": sign
    for name, sign in (("and", "&"), ("or", "|"), ("xor", "^"))
    for start in ("broadcast", "")
}


@spells(*_COMPARISONS)
def comparison(use: Use, left: str, right: str | None = None) -> str:
    other = right or _scalar(use, use.attrs.scalar, "threshold")
    return use.as_result(f"{left} {_COMPARISONS[use.node.op]} {other}", torch.bool, "mask")


@spells(*_LOGIC)
def logic(use: Use, left: str, right: str) -> str:
    text = f"{use.exact(0, torch.bool)} {_LOGIC[use.node.op]} {use.exact(1, torch.bool)}"
    return use.as_result(text, torch.bool, "mask")


@spells("logical_not", "_npi_logical_not")
def logical_not(use: Use, x: str) -> str:
    return use.as_result(f"{x} == 0", torch.bool, "mask")


@spells("where", "_npi_where")
def where(use: Use, condition: str, x: str, y: str) -> str:
    condition = use.exact(0, torch.bool)
    if use.node.op == "where" and use.rank() < use.rank(1):
        condition += f"[:{', None' * (use.rank(1) - 1)}]"
    return f"torch.where({condition}, {x}, {y})"


@spells("_npi_where_lscalar", "_npi_where_rscalar")
def where_with_a_number(use: Use, condition: str, x: str) -> str:
    if not use.is_float(1):
        raise Unwritable("of integers")
    number = use.number(use.attrs.scalar, "value")
    choices = f"{number}, {x}" if use.node.op == "_npi_where_lscalar" else f"{x}, {number}"
    return f"torch.where({use.exact(0, torch.bool)}, {choices})"


def converted(use: Use, position: int, dtype: torch.dtype) -> str:
    value = use.node.inputs[position]
    if dtype is torch.uint8 and use.is_float(position):
        return f"{use.text(value)}.int().to(torch.uint8)"
    if dtype in (torch.int64, torch.bool) or value.dtype is dtype:
        return use.exact(position, dtype)
    return use.cast(use.text(value), dtype)


@spells("Cast")
def cast(use: Use, x: str) -> str:
    is_narrowed = use.attrs.dtype is torch.float16 and use.node.inputs[0].dtype is not torch.float16
    if is_narrowed and use.feeds_half_weights():
        return f"{x}.to(half_dtype(self))"
    return converted(use, 0, use.attrs.dtype)


@spells("amp_cast", "amp_multicast")
def automatic_cast(use: Use, *inputs: str) -> Sequence[str]:
    return [converted(use, at, value.dtype) for at, value in enumerate(use.node.outputs)]


@spells("_copy", "_np_copy", "view", "_copyto", "make_loss", "MakeLoss", "_identity_with_attr_like_rhs")
def identity(use: Use, x: str, like: str | None = None) -> str:
    return x


@spells("assign")
def assign(use: Use, target: str, source: str) -> str:
    if use.rank(1) > use.rank():
        raise Unwritable("from an array with more axes")
    source = converted(use, 1, use.node.outputs[0].dtype)
    return f"{source}.expand_as({target})" if use.attrs.broadcast else source


@spells("BlockGrad", "detach")
def detach(use: Use, x: str) -> str:
    return f"{x}.detach()"


@spells("_contrib_gradientmultiplier")
def scale_gradient(use: Use, x: str) -> str:
    floats_only(use)
    return f"scale_gradient({x}, {use.number(use.attrs.scalar, 'scale')})"


@spells("_contrib_div_sqrt_dim")
def div_sqrt_dim(use: Use, x: str) -> str:
    floats_only(use)
    return f"{x} / math.sqrt({x}.shape[-1])"


@spells("_image_normalize")
def normalize(use: Use, x: str) -> str:
    floats_only(use)
    count = use.shape()[-3] if len({*use.attrs.mean}) > 1 or len({*use.attrs.std}) > 1 else 1
    mean, std = ([tidy(n) for n in (given * count)[:count]] for given in (use.attrs.mean, use.attrs.std))
    if count == 1:
        return f"({x} - {use.number(mean[0], 'mean')}) / {use.number(std[0], 'std')}"
    means, stds = (
        use.emit(f"{x}.new_tensor({each})[:, None, None]", hint) for each, hint in ((mean, "mean"), (std, "std"))
    )
    return f"({x} - {means}) / {stds}"


@spells("_image_to_tensor")
def to_tensor(use: Use, x: str) -> str:
    return f"{use.cast(f'{x}.movedim(-1, -3)', torch.float32)} / 255"


@spells("guard")
def guard(use: Use) -> Sequence[str]:
    number, equals = use.number(use.attrs.number, "size"), use.attrs.equals
    if isinstance(equals, bool):
        use.statement(f"require({number if equals else f'not {number}'})", [])
    else:
        use.statement(f"require({number} == {use.number(equals, 'size')})", [])
    return []
