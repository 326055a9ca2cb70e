"""Ways to give parameters their first values. Also known as `mx.init`."""

from __future__ import annotations

import json
import logging
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from . import ndarray, registry
from ._core import checks
from ._core.catalogue import Catalogue, Class
from ._core.context import widest_float
from ._core.errors import ArgumentError, ArgumentTypeError, UnsupportedError, UsageError
from ._formats.files import Path
from ._frontend.argument_types import ArrayLike
from .ndarray import NDArray

# Which `_init_*` method fills an array, by the end of its name.
_ROLE_BY_SUFFIX = {
    "weight": "weight",
    "bias": "bias",
    "gamma": "gamma",
    "beta": "beta",
    "weight_quantize": "quantized_weight",
    "bias_quantize": "quantized_bias",
    **dict.fromkeys(("min", "moving_mean", "moving_inv_var", "moving_avg", "running_mean"), "zero"),
    **dict.fromkeys(("max", "moving_var", "running_var"), "one"),
}
# Names that are plain strings come from code older than InitDesc, which also went by how they begin.
_ROLE_BY_OLD_NAME = {"upsampling": "bilinear", "stn_loc.*weight$": "zero", "stn_loc.*bias$": "loc_bias"}


def register(klass: Class) -> Class:
    """A class decorator that lets an initializer be asked for by its name, in any case."""
    if not (isinstance(klass, type) and issubclass(klass, Initializer)):
        raise UsageError(f"register takes a subclass of Initializer, got {klass!r}.")
    return _catalogue.register(klass)


def alias(*aliases: str) -> Callable[[Class], Class]:
    """Like `register`, under further names."""
    return lambda klass: _catalogue.register(register(klass), *aliases)


def create(initializer: Any, *args: Any, **kwargs: Any) -> Initializer:
    """An initializer from its name and arguments, from what `dumps` wrote, or from an instance."""
    return _catalogue.create(initializer, *args, **kwargs)


Fill = Callable[["InitDesc", NDArray], object]  # an Initializer, a Mixed, a Load or a function like them


class InitDesc(str):
    """A parameter's name, with its variable's attributes and the initializer chosen for the whole model."""

    attrs: Mapping[str, Any]
    global_init: Fill | None

    def __new__(cls, name: str, attrs: Mapping[str, Any] | None = None, global_init: Fill | None = None) -> Self:
        self = super().__new__(cls, name)
        self.attrs, self.global_init = attrs or {}, global_init
        return self


class Initializer:
    """The base of all initializers. Define `_init_weight(name, arr)`, and pass your arguments on by keyword."""

    # Defaults, for subclasses that do not call this constructor.
    _kwargs: dict[str, Any] = {}
    _verbose = False
    _print_func: Callable[[NDArray], str] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._kwargs.items())})"

    def set_verbosity(self, verbose: bool = False, print_func: Callable[[NDArray], str] | None = None) -> Self:
        """Log each array that is filled, with `print_func(array)`: by default its root mean square."""
        self._verbose, self._print_func = verbose, print_func
        return self

    def dumps(self) -> str:
        """The name and arguments as JSON, which `create` reads."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=_as_json)

    def __call__(self, desc: str, arr: NDArray) -> None:
        """Fill `arr`: by the initializer in the attribute `__init__` if there is one, else as its name suggests."""
        if not isinstance(desc, str) or not isinstance(arr, NDArray):
            raise ArgumentTypeError(
                f"An initializer takes a name and an NDArray, got {type(desc).__name__} and {type(arr).__name__}."
            )
        own = None
        if isinstance(desc, InitDesc):
            own, desc.global_init = desc.attrs.get("__init__"), desc.global_init or self
        role = own or _role(desc)
        fill = create(own)._init_weight if own else getattr(self, f"_init_{role}")
        fill(desc, arr)
        if self._verbose:
            logging.info("Initialized %s as %s: %s", desc, role, (self._print_func or _root_mean_square)(arr))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise UnsupportedError(f"{type(self).__name__} must define _init_weight(name, arr).")

    def _init_zero(self, name: str, arr: NDArray) -> None:
        arr[:] = 0

    def _init_one(self, name: str, arr: NDArray) -> None:
        arr[:] = 1

    _init_bias = _init_beta = _init_quantized_bias = _init_zero
    _init_gamma = _init_one

    def _init_quantized_weight(self, name: str, arr: NDArray) -> None:
        arr[:] = ndarray.random.randint(-127, 127, arr.shape).astype(arr.dtype)

    def _init_bilinear(self, name: str, arr: NDArray) -> None:
        if arr.ndim != 4:
            raise ArgumentError(f"A bilinear kernel has four axes, but {name!r} has shape {arr.shape}.")
        arr[:] = np.broadcast_to(np.outer(_tent(arr.shape[2]), _tent(arr.shape[3])), arr.shape).copy()

    def _init_loc_bias(self, name: str, arr: NDArray) -> None:
        if arr.shape != (6,):
            raise UsageError(f"{name!r} is an affine transform, so it must have shape (6,), got {arr.shape}.")
        arr[:] = np.eye(2, 3).ravel()

    def _init_default(self, name: str, arr: NDArray) -> None:
        raise ArgumentError(
            f"{type(self).__name__} cannot tell how to fill {name!r}, as the name does not end in weight, bias, gamma "
            "or beta. Give the variable an initializer of its own: mx.sym.var(name, init=...)."
        )


_PIECE = 1 << 16  # elements that are drawn at once
_catalogue: Catalogue[Initializer] = registry._catalogue_of(Initializer, "initializer")


def _role(name: str) -> str:
    if not isinstance(name, InitDesc):
        for pattern, role in _ROLE_BY_OLD_NAME.items():
            if re.match(pattern, name):
                return role
    return next((role for suffix, role in _ROLE_BY_SUFFIX.items() if name.endswith(suffix)), "default")


def _as_json(value: object) -> object:
    if isinstance(value, Initializer):
        return value.dumps()
    if isinstance(value, (NDArray, np.ndarray, np.generic)):
        return (value.asnumpy() if isinstance(value, NDArray) else value).tolist()
    raise ArgumentTypeError(f"An initializer's argument of type {type(value).__name__} cannot be written as JSON.")


def _root_mean_square(arr: NDArray) -> str:
    return f"{math.sqrt(arr.astype(widest_float(arr.context)).square().mean().asscalar()):.6g}"


def _tent(size: int) -> np.ndarray:
    """The weights of linear interpolation, for upsampling by half of `size`, rounded up."""
    factor = (size + 1) // 2
    peak = factor - (1 + factor % 2) / 2
    return 1 - np.abs(np.arange(size) - peak) / factor


def _draw(name: str, arr: NDArray, distribution: str, spread: float) -> None:
    """Fill with numbers around zero: uniform ones up to `spread`, or normal ones with that deviation."""
    if np.dtype(arr.dtype).kind in "iub":
        raise ArgumentError(f"{name!r} is {np.dtype(arr.dtype)}, and random weights are floats. Use init='zeros'.")
    pieces = [arr]
    if arr.size > _PIECE and arr.stype == "default" and arr.context.device_type == "cpu":
        flat = arr.reshape(-1)  # a temporary of each weight's size would leave holes in the heap
        pieces = [flat[start : start + _PIECE] for start in range(0, flat.size, _PIECE)]
    for piece in pieces:
        if distribution == "uniform":
            ndarray.random.uniform(-spread, spread, piece.shape, out=piece)
        else:
            ndarray.random.normal(0, spread, piece.shape, out=piece)


@alias("zeros")
class Zero(Initializer):
    """All zeros."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_zero


@alias("ones")
class One(Initializer):
    """All ones."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_one


@register
class Constant(Initializer):
    """A given number, or an array that broadcasts to the parameter's shape."""

    def __init__(self, value: ArrayLike) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        try:
            arr[:] = self.value
        except ArgumentError as error:
            raise ArgumentError(f"Constant cannot fill {name!r} of shape {arr.shape}: {error}") from None


@register
class Uniform(Initializer):
    """Draws from the interval [-scale, scale)."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = checks.number(self, "scale", scale)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(name, arr, "uniform", abs(self.scale))


@register
class Normal(Initializer):
    """Draws from a normal distribution with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = checks.number(self, "sigma", sigma, least=0)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(name, arr, "normal", self.sigma)


@register
class Orthogonal(Initializer):
    """A random matrix with orthonormal rows or columns, times `scale`. All axes after the first count as one."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale = checks.number(self, "scale", scale)
        self.rand_type = checks.choice(self, "rand_type", rand_type, ("uniform", "normal"))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        noise = ndarray.zeros((arr.shape[0], arr.size // arr.shape[0]), arr.context, widest_float(arr.context))
        _draw(name, noise, self.rand_type, 1)
        left, _, right = np.linalg.svd(noise.asnumpy().astype("float64"), full_matrices=False)
        arr[:] = (self.scale * left @ right).reshape(arr.shape)


@register
class Xavier(Initializer):
    """Glorot's scaling: draws up to (uniform) or with deviation (gaussian) `sqrt(magnitude / fan)`.

    The fan counts a unit's inputs, its outputs or the mean of both, as `factor_type` is "in", "out" or "avg".
    """

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = checks.choice(self, "rnd_type", rnd_type, ("uniform", "gaussian"))
        self.factor_type = checks.choice(self, "factor_type", factor_type, ("avg", "in", "out"))
        self.magnitude = float(checks.number(self, "magnitude", magnitude, least=0))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        if arr.ndim < 2:
            raise ArgumentError(
                f"{type(self).__name__} needs two or more axes, but {name!r} has shape {arr.shape}. "
                "Give that parameter an initializer of its own, such as init='zeros'."
            )
        outputs, inputs, *kernel = arr.shape
        fan = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[self.factor_type] * math.prod(kernel)
        _draw(name, arr, self.rnd_type, math.sqrt(self.magnitude / fan))


@register
class MSRAPrelu(Xavier):
    """He's scaling, for weights that feed a rectifier whose negative side has this `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + checks.number(self, "slope", slope) ** 2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Bilinear(Initializer):
    """The kernel with which a transposed convolution upsamples bilinearly."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_bilinear


@register
class LSTMBias(Initializer):
    """Zeros, except for an LSTM's forget gate, the second of its four."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = checks.number(self, "forget_bias", forget_bias)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        hidden = arr.shape[0] // 4
        arr[:] = 0
        arr[hidden : 2 * hidden] = self.forget_bias


_GATES = {"rnn_relu": [""], "rnn_tanh": [""], "lstm": ["_i", "_f", "_c", "_o"], "gru": ["_r", "_z", "_o"]}


@register
class FusedRNN(Initializer):
    """For the one vector that holds a fused RNN's parameters. Each gate's matrix and bias is filled by itself.

    `init` fills them; if it is None, the initializer of the whole model does. An LSTM's forget gate gets `forget_bias`.
    """

    def __init__(
        self,
        init: Initializer | str | None,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        self._init = None if init is None else create(init)
        self._num_hidden = checks.count(self, "num_hidden", num_hidden)
        self._num_layers = checks.count(self, "num_layers", num_layers)
        self._mode, self._bidirectional = checks.choice(self, "mode", mode, _GATES), bidirectional
        self._forget_bias = checks.number(self, "forget_bias", forget_bias)
        sizes = {"num_hidden": num_hidden, "num_layers": num_layers}
        super().__init__(init=self._init, **sizes, mode=mode, bidirectional=bidirectional, forget_bias=forget_bias)

    def _parts(self, inputs: int) -> dict[str, tuple[int, ...]]:
        """The names and shapes of what the vector holds, in its order."""
        hidden, directions = self._num_hidden, "lr" if self._bidirectional else "l"
        columns = {
            f"{direction}{layer}_{source}{gate}": width
            for layer in range(self._num_layers)
            for direction in directions
            for source, width in (("i2h", len(directions) * hidden if layer else inputs), ("h2h", hidden))
            for gate in _GATES[self._mode]
        }
        weights: dict[str, tuple[int, ...]] = {f"{name}_weight": (hidden, width) for name, width in columns.items()}
        return weights | {f"{name}_bias": (hidden,) for name in columns}

    def _init_weight(self, desc: str, arr: NDArray) -> None:
        fixed, with_one_input = (sum(map(math.prod, self._parts(inputs).values())) for inputs in (0, 1))
        inputs, rest = divmod(arr.size - fixed, with_one_input - fixed)
        if inputs < 1 or rest:
            raise ArgumentError(f"{desc!r} has {arr.size} elements, which fits no input size of {self!r}.")
        overall = getattr(desc, "global_init", None)
        init = self._init or overall
        if init is None or init is self:
            raise UsageError(f"FusedRNN has nothing to fill {desc!r} with. Pass init, such as mx.init.Xavier().")
        parts = []
        for name, shape in self._parts(inputs).items():
            part = ndarray.zeros(shape, arr.context, arr.dtype)
            if name.endswith("_f_bias"):
                part[:] = self._forget_bias
            else:
                init(InitDesc(name, global_init=overall), part)
            parts.append(part.reshape(-1))
        arr[:] = ndarray.concat(*parts, dim=0).reshape(arr.shape)


class Mixed:
    """Hands each parameter to the initializer of the first regular expression that matches the start of its name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Fill | str]) -> None:
        if len(patterns) != len(initializers):
            raise UsageError(
                f"Mixed needs an initializer for each of {len(patterns)} patterns, got {len(initializers)}."
            )
        self.map = [(re.compile(pattern), create(init)) for pattern, init in zip(patterns, initializers, strict=True)]

    def __call__(self, name: str, arr: NDArray) -> None:
        chosen = next((init for pattern, init in self.map if pattern.match(name)), None)
        if chosen is None:
            raise ArgumentError(f"Mixed: no pattern matches {name!r}. End the list with '.*' to catch the rest.")
        chosen(name, arr)


class Load:
    """Copies arrays by name from a dictionary or a `.params` file. `default_init` fills those that it lacks."""

    def __init__(
        self, param: Path | Mapping[str, NDArray], default_init: Fill | str | None = None, verbose: bool = False
    ) -> None:
        arrays = ndarray.load(param) if isinstance(param, (str, os.PathLike)) else param
        if not isinstance(arrays, Mapping):
            raise UsageError(f"Load takes arrays by name, in a dictionary or a file, got a {type(arrays).__name__}.")
        self.param = {re.sub("^(arg|aux):", "", name): values for name, values in arrays.items()}
        self.default_init = None if default_init is None else create(default_init)
        self.verbose = verbose

    def __call__(self, name: str, arr: NDArray) -> None:
        saved = self.param.get(name)
        if saved is not None:
            if saved.shape != arr.shape:
                raise UsageError(
                    f"Load: {name!r} has shape {arr.shape}, and the saved array {saved.shape}. "
                    "To start that layer afresh, give it a new name, or remove it from the saved arrays."
                )
            arr[:] = saved
        elif self.default_init is not None:
            self.default_init(name, arr)
        else:
            raise UsageError(f"Load: there is no saved array for {name!r}. Pass default_init to fill it.")
        if self.verbose:
            logging.info("Initialized %s by %s", name, "default" if saved is None else "loading")
