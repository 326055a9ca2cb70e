# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from collections.abc import Sequence
from typing import Any

from ._array import NDArray

def _adamw_update(weight: NDArray | None = None, grad: NDArray | None = None, mean: NDArray | None = None, var: NDArray | None = None, rescale_grad: NDArray | None = None, lr: float = ..., beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0.0, eta: float = ..., clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of Adam with decoupled weight decay, times eta. Skipped if rescale_grad is 0 or not finite."""
def _add(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs + rhs, for arrays of one shape."""
def _arange(start: float = ..., stop: float | None = None, step: float = 1.0, repeat: int = 1, infer_range: bool = False, ctx: Any = None, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Evenly spaced values in [start, stop), each `repeat` times. Without stop, those in [0, start); or, with `infer_range`, as many from start as the result's consumer needs."""
def _copy(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy."""
def _copyto(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy, on the context `ctx` if one is given."""
def _crop_assign(lhs: NDArray | None = None, rhs: NDArray | None = None, begin: int | Sequence[int | None] = ..., end: int | Sequence[int | None] = ..., step: int | Sequence[int | None] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy of lhs with rhs in place of a slice."""
def _crop_assign_scalar(data: NDArray | None = None, scalar: float = 0.0, begin: int | Sequence[int | None] = ..., end: int | Sequence[int | None] = ..., step: int | Sequence[int | None] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy of data with a slice set to one number."""
_CrossDeviceCopy = _copyto
def _cvcopyMakeBorder(src: NDArray | None = None, top: int = ..., bot: int = ..., left: int = ..., right: int = ..., type: int = 0, value: float = 0.0, values: float | Sequence[float] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Put a border around an HWC image. `type` is 0 (`value`, or `values` for each channel), 1 (the edge repeated), 2 (mirrored), 3 (wrapped around) or 4 (mirrored without repeating the edge)."""
def _cvimdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: Any = None, name: str | None = None) -> NDArray:
    """What `mx.image.imdecode` does."""
def _cvimread(filename: Any, flag: int = 1, to_rgb: bool = True, out: Any = None, name: str | None = None) -> NDArray:
    """What `mx.image.imread` does."""
def _cvimresize(src: NDArray | None = None, w: int = ..., h: int = ..., interp: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Resize an HWC image to `w` by `h`. `interp` is as in `image.resize`."""
def _div(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs / rhs, truncated for integers, for arrays of one shape."""
_Div = _div
def _div_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data / scalar, truncated for integers."""
_DivScalar = _div_scalar
def _equal(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs == rhs and 0 elsewhere, for arrays of one shape."""
_Equal = _equal
def _equal_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data == scalar and 0 elsewhere."""
_EqualScalar = _equal_scalar
def _eye(N: int = ..., M: int = 0, k: int = 0, ctx: Any = None, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """An N by M matrix (square if M is 0) with ones on the k-th diagonal."""
def _full(shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = ..., value: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """An array with one value everywhere."""
_grad_add = _add
def _greater(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs > rhs and 0 elsewhere, for arrays of one shape."""
_Greater = _greater
def _greater_equal(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs >= rhs and 0 elsewhere, for arrays of one shape."""
_Greater_Equal = _greater_equal
def _greater_equal_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data >= scalar and 0 elsewhere."""
def _greater_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data > scalar and 0 elsewhere."""
_GreaterEqualScalar = _greater_equal_scalar
_GreaterScalar = _greater_scalar
def _histogram(data: NDArray | None = None, bins: NDArray | None = None, bin_cnt: int | None = None, range: float | Sequence[float] | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """The int64 count in each bin, and the bins' edges: `bins`, or those of bin_cnt equal bins across `range`. A bin holds its left edge, and the last its right edge too."""
def _hypot(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """sqrt(lhs**2 + rhs**2), for arrays of one shape."""
_Hypot = _hypot
def _hypot_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """sqrt(data**2 + scalar**2)."""
_HypotScalar = _hypot_scalar
def _identity_with_attr_like_rhs(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy of lhs, which must have rhs's shape and dtype."""
def _lesser(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs < rhs and 0 elsewhere, for arrays of one shape."""
_Lesser = _lesser
def _lesser_equal(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs <= rhs and 0 elsewhere, for arrays of one shape."""
_Lesser_Equal = _lesser_equal
def _lesser_equal_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data <= scalar and 0 elsewhere."""
def _lesser_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data < scalar and 0 elsewhere."""
_LesserEqualScalar = _lesser_equal_scalar
_LesserScalar = _lesser_scalar
def _linspace(start: float = ..., stop: float = ..., num: int = ..., endpoint: bool = True, ctx: Any = None, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """`num` evenly spaced values from start to stop, which is among them if `endpoint`."""
def _logical_and(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs and rhs are both nonzero and 0 elsewhere, for arrays of one shape."""
_Logical_And = _logical_and
def _logical_and_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data and scalar are both nonzero and 0 elsewhere."""
def _logical_or(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs or rhs is nonzero and 0 elsewhere, for arrays of one shape."""
_Logical_Or = _logical_or
def _logical_or_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data or scalar is nonzero and 0 elsewhere."""
def _logical_xor(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where just one of lhs and rhs is nonzero and 0 elsewhere, for arrays of one shape."""
_Logical_Xor = _logical_xor
def _logical_xor_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where just one of data and scalar is nonzero and 0 elsewhere."""
_LogicalAndScalar = _logical_and_scalar
_LogicalOrScalar = _logical_or_scalar
_LogicalXorScalar = _logical_xor_scalar
def _maximum(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The larger of lhs and rhs, for arrays of one shape."""
_Maximum = _maximum
def _maximum_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The larger of data and scalar."""
_MaximumScalar = _maximum_scalar
def _minimum(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The smaller of lhs and rhs, for arrays of one shape."""
_Minimum = _minimum
def _minimum_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The smaller of data and scalar."""
_MinimumScalar = _minimum_scalar
def _minus(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs - rhs, for arrays of one shape."""
_Minus = _minus
def _minus_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data - scalar."""
_MinusScalar = _minus_scalar
def _mod(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs % rhs, and 0 where the divisor is 0, for arrays of one shape."""
_Mod = _mod
def _mod_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data % scalar, and 0 where the divisor is 0."""
_ModScalar = _mod_scalar
def _mp_adamw_update(weight: NDArray | None = None, grad: NDArray | None = None, mean: NDArray | None = None, var: NDArray | None = None, weight32: NDArray | None = None, rescale_grad: NDArray | None = None, lr: float = ..., beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0.0, eta: float = ..., clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """adamw_update on weight32, a float32 copy of the weight, which is updated too."""
def _mul(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs * rhs, for arrays of one shape."""
_Mul = _mul
def _mul_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data * scalar."""
_MulScalar = _mul_scalar
def _multi_adamw_update(*data: NDArray, lrs: float | Sequence[float] = ..., beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wds: float | Sequence[float] = ..., etas: float | Sequence[float] = ..., clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """adamw_update for several weights, with rescale_grad as the last input."""
def _multi_lamb_update(*data: NDArray, learning_rates: float | Sequence[float] = ..., beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-06, wds: float | Sequence[float] = ..., rescale_grad: float = 1.0, lower_bound: float = -1.0, upper_bound: float = -1.0, clip_gradient: float = -1.0, bias_correction: bool = True, step_count: int | Sequence[int] = ..., num_tensors: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Both phases of LAMB for several weights."""
def _multi_mp_adamw_update(*data: NDArray, lrs: float | Sequence[float] = ..., beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wds: float | Sequence[float] = ..., etas: float | Sequence[float] = ..., clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """mp_adamw_update for several weights, with rescale_grad as the last input."""
def _multi_mp_lamb_update(*data: NDArray, learning_rates: float | Sequence[float] = ..., beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-06, wds: float | Sequence[float] = ..., rescale_grad: float = 1.0, lower_bound: float = -1.0, upper_bound: float = -1.0, clip_gradient: float = -1.0, bias_correction: bool = True, step_count: int | Sequence[int] = ..., num_tensors: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Both phases of LAMB for several weights, each on its weight32, which is updated too."""
def _not_equal(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs != rhs and 0 elsewhere, for arrays of one shape."""
_Not_Equal = _not_equal
def _not_equal_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data != scalar and 0 elsewhere."""
_NotEqualScalar = _not_equal_scalar
def _onehot_encode(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The indices lhs as one-hot rows, in the shape and dtype of the matrix rhs."""
def _ones(shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """An array of ones."""
_plus = _add
_Plus = _add
def _plus_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data + scalar."""
_PlusScalar = _plus_scalar
def _power(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs ** rhs, for arrays of one shape."""
_Power = _power
def _power_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data ** scalar."""
_PowerScalar = _power_scalar
def _random_exponential(lam: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Exponential draws with rate lam."""
def _random_exponential_like(data: NDArray | None = None, lam: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Exponential draws with rate lam, in data's shape and dtype."""
def _random_gamma(alpha: float = 1.0, beta: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta."""
def _random_gamma_like(data: NDArray | None = None, alpha: float = 1.0, beta: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta, in data's shape and dtype."""
def _random_generalized_negative_binomial(mu: float = 1.0, alpha: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2."""
def _random_generalized_negative_binomial_like(data: NDArray | None = None, mu: float = 1.0, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2, in data's shape and dtype."""
def _random_negative_binomial(k: int = 1, p: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p."""
def _random_negative_binomial_like(data: NDArray | None = None, k: int = 1, p: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p, in data's shape and dtype."""
def _random_normal(loc: float = 0.0, scale: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean loc and standard deviation scale."""
def _random_normal_like(data: NDArray | None = None, loc: float = 0.0, scale: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean loc and standard deviation scale, in data's shape and dtype."""
def _random_pdf_dirichlet(sample: NDArray | None = None, alpha: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Dirichlet density of the points along the last axis, or its logarithm."""
def _random_pdf_exponential(sample: NDArray | None = None, lam: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The exponential density with rate lam, or its logarithm."""
def _random_pdf_gamma(sample: NDArray | None = None, alpha: NDArray | None = None, beta: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The gamma density, or its logarithm. Here beta is the rate, whereas the samplers take it as the scale."""
def _random_pdf_generalized_negative_binomial(sample: NDArray | None = None, mu: NDArray | None = None, alpha: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The probability of each count given mean mu and dispersion alpha, or its logarithm. Counts get no gradient."""
def _random_pdf_negative_binomial(sample: NDArray | None = None, k: NDArray | None = None, p: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The probability of each count of failures before k successes, or its logarithm. Counts get no gradient."""
def _random_pdf_normal(sample: NDArray | None = None, mu: NDArray | None = None, sigma: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The normal density with mean mu and standard deviation sigma, or its logarithm."""
def _random_pdf_poisson(sample: NDArray | None = None, lam: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Poisson probability of each count, or its logarithm. Counts get no gradient."""
def _random_pdf_uniform(sample: NDArray | None = None, low: NDArray | None = None, high: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The density of the uniform distribution between low and high, or its logarithm."""
def _random_poisson(lam: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam."""
def _random_poisson_like(data: NDArray | None = None, lam: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam, in data's shape and dtype."""
def _random_randint(low: int = ..., high: int = ..., shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform integers from [low, high), int32 unless dtype is int64."""
def _random_uniform(low: float = 0.0, high: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high)."""
def _random_uniform_like(data: NDArray | None = None, low: float = 0.0, high: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high), in data's shape and dtype."""
def _ravel_multi_index(data: NDArray | None = None, shape: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Turn coordinates, with one row for each axis of `shape`, into positions in the flattened array."""
def _rdiv_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """scalar / data, truncated for integers."""
_RDivScalar = _rdiv_scalar
def _rminus_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """scalar - data."""
_RMinusScalar = _rminus_scalar
def _rmod_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """scalar % data, and 0 where the divisor is 0."""
_RModScalar = _rmod_scalar
def _rnn_param_concat(*data: NDArray, num_args: int = ..., dim: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Join arrays along the existing axis `dim`."""
def _rpower_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """scalar ** data."""
_RPowerScalar = _rpower_scalar
def _sample_exponential(lam: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Exponential draws with rate lam: `shape` of them for each element."""
def _sample_gamma(alpha: NDArray | None = None, beta: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta: `shape` of them for each element."""
def _sample_generalized_negative_binomial(mu: NDArray | None = None, alpha: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2: `shape` of them for each element."""
def _sample_multinomial(data: NDArray | None = None, shape: int | Sequence[int] = (), get_prob: bool = False, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Indices drawn in proportion to the probabilities along data's last axis: `shape` of them for each row. With `get_prob`, also the logarithms of the drawn probabilities, which have a gradient."""
def _sample_negative_binomial(k: NDArray | None = None, p: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p: `shape` of them for each element."""
def _sample_normal(mu: NDArray | None = None, sigma: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean mu and standard deviation sigma: `shape` of them for each element."""
def _sample_poisson(lam: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam: `shape` of them for each element."""
def _sample_uniform(low: NDArray | None = None, high: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high): `shape` of them for each element."""
def _sample_unique_zipfian(range_max: int = ..., shape: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Rows of distinct classes below range_max, and the number of draws that each row took. A draw is round(range_max ** u) - 1 for a uniform u, which is close to Zipf's law."""
def _scatter_elemwise_div(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs / rhs, truncated for integers, for arrays of one shape."""
def _scatter_minus_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data - scalar."""
def _scatter_plus_scalar(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data + scalar."""
def _scatter_set_nd(lhs: NDArray | None = None, rhs: NDArray | None = None, indices: NDArray | None = None, shape: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy of lhs, with rhs at the places that gather_nd would read."""
def _set_value(src: float, out: NDArray | None = None, **kwargs: Any) -> NDArray:
    """Fill the array `out` with a number."""
def _sg_mkldnn_conv(*data: NDArray, fusion: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """A layer with what follows it, in floats or in 8 bits. Only a graph can hold one."""
def _sg_mkldnn_fully_connected(*data: NDArray, fusion: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """A layer with what follows it, in floats or in 8 bits. Only a graph can hold one."""
def _sg_mkldnn_selfatt_qk(*data: NDArray, heads: int = ..., quantized: bool = False, enable_float_output: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """A product of interleaved self-attention, in floats or in 8 bits."""
def _sg_mkldnn_selfatt_valatt(*data: NDArray, heads: int = ..., quantized: bool = False, enable_float_output: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """A product of interleaved self-attention, in floats or in 8 bits."""
def _shuffle(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data with its first axis in a random order."""
_slice_assign = _crop_assign
_slice_assign_scalar = _crop_assign_scalar
def _sparse_adagrad_update(weight: NDArray | None = None, grad: NDArray | None = None, history: NDArray | None = None, lr: float = ..., epsilon: float = 1e-07, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of AdaGrad."""
def _sparse_retain(data: NDArray | None = None, indices: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data with only the rows that `indices` name. The others are zero."""
def _split_v2(data: NDArray | None = None, indices: int | Sequence[int] = ..., axis: int = 1, squeeze_axis: bool = False, sections: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Cut an axis into `sections` parts that are as equal as can be, or else into parts that start at `indices`."""
def _square_sum(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum of squares over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
_sub = _minus
def _unravel_index(data: NDArray | None = None, shape: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Turn positions in a flattened array into coordinates, with one row for each axis of `shape`."""
def _zeros(shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """An array of zeros."""
_zeros_without_dtype = _zeros
