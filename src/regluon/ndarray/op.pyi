# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from collections.abc import Sequence
from typing import Any, Literal

from ._array import NDArray

def abs(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The absolute value."""
def Activation(data: NDArray | None = None, act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"] | str = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Apply the named function to each element. softrelu is log(1 + exp(data))."""
def adam_update(weight: NDArray | None = None, grad: NDArray | None = None, mean: NDArray | None = None, var: NDArray | None = None, lr: float = ..., beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of Adam. The caller folds the bias correction into lr."""
def add_n(*args: NDArray, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum of arrays of one shape."""
def all_finite(data: NDArray | None = None, init_output: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A float32 1 if data holds no infinity or NaN, and 0 otherwise."""
def amp_cast(data: NDArray | None = None, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Convert floating-point data to dtype. Integers pass unchanged."""
def amp_multicast(*data: NDArray, num_outputs: int = ..., cast_narrow: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Widen the 16-bit inputs to the widest float type among all, or with cast_narrow narrow the float32 ones."""
def arccos(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of cos."""
def arccosh(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of cosh."""
def arcsin(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of sin."""
def arcsinh(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of sinh."""
def arctan(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of tan."""
def arctanh(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of tanh."""
def argmax(data: NDArray | None = None, axis: int | None = None, keepdims: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Where the first largest value lies along an axis, or in the flattened array. The result has data's dtype."""
def argmax_channel(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """argmax along axis 1."""
def argmin(data: NDArray | None = None, axis: int | None = None, keepdims: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Where the first smallest value lies along an axis, or in the flattened array. The result has data's dtype."""
def argsort(data: NDArray | None = None, axis: int | None = -1, is_ascend: bool = True, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The indices that sort an axis, or with axis=None the flattened array. Ties keep their order."""
def batch_dot(lhs: NDArray | None = None, rhs: NDArray | None = None, transpose_a: bool = False, transpose_b: bool = False, forward_stype: Literal["csr", "default", "row_sparse"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The products of the matrices in the last two axes. The leading axes must match."""
def batch_take(a: NDArray | None = None, indices: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """a[i, indices[i]] for each row i, in the shape of indices. They are clipped to the row."""
def BatchNorm(data: NDArray | None = None, gamma: NDArray | None = None, beta: NDArray | None = None, moving_mean: NDArray | None = None, moving_var: NDArray | None = None, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, axis: int = 1, cudnn_off: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Standardize each channel, by the batch when training and by the moving statistics otherwise, then scale by gamma (1 if `fix_gamma`) and add beta. `output_mean_var` adds the mean and 1 / sqrt(variance + eps)."""
def BatchNorm_v1(data: NDArray | None = None, gamma: NDArray | None = None, beta: NDArray | None = None, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, out: Any = None, name: str | None = None, *, moving_mean: NDArray | None = None, moving_var: NDArray | None = None, **kwargs: Any) -> Any:
    """BatchNorm over axis 1. Here `output_mean_var` adds the mean and the variance itself."""
def BilinearSampler(data: NDArray | None = None, grid: NDArray | None = None, cudnn_off: bool | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Read NCHW data at the (x, y) in grid's two channels. -1 and 1 are the first and last pixel; beyond lie zeros."""
def BlockGrad(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy through which no gradient flows."""
def broadcast_add(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs + rhs, with broadcasting."""
def broadcast_axes(data: NDArray | None = None, axis: int | Sequence[int] = (), size: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Repeat each of the given axes, which must have size 1, `size` times."""
broadcast_axis = broadcast_axes
def broadcast_div(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs / rhs, truncated for integers, with broadcasting."""
def broadcast_equal(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs == rhs and 0 elsewhere, with broadcasting."""
def broadcast_greater(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs > rhs and 0 elsewhere, with broadcasting."""
def broadcast_greater_equal(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs >= rhs and 0 elsewhere, with broadcasting."""
def broadcast_hypot(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """sqrt(lhs**2 + rhs**2), with broadcasting."""
def broadcast_lesser(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs < rhs and 0 elsewhere, with broadcasting."""
def broadcast_lesser_equal(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs <= rhs and 0 elsewhere, with broadcasting."""
def broadcast_like(lhs: NDArray | None = None, rhs: NDArray | None = None, lhs_axes: int | Sequence[int] | None = None, rhs_axes: int | Sequence[int] | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Broadcast lhs to rhs's shape, or only its `lhs_axes` to the sizes of rhs's `rhs_axes`."""
def broadcast_logical_and(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs and rhs are both nonzero and 0 elsewhere, with broadcasting."""
def broadcast_logical_or(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs or rhs is nonzero and 0 elsewhere, with broadcasting."""
def broadcast_logical_xor(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where just one of lhs and rhs is nonzero and 0 elsewhere, with broadcasting."""
def broadcast_maximum(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The larger of lhs and rhs, with broadcasting."""
def broadcast_minimum(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The smaller of lhs and rhs, with broadcasting."""
def broadcast_minus(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs - rhs, with broadcasting."""
def broadcast_mod(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs % rhs, and 0 where the divisor is 0, with broadcasting."""
def broadcast_mul(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs * rhs, with broadcasting."""
def broadcast_not_equal(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where lhs != rhs and 0 elsewhere, with broadcasting."""
broadcast_plus = broadcast_add
def broadcast_power(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs ** rhs, with broadcasting."""
broadcast_sub = broadcast_minus
def broadcast_to(data: NDArray | None = None, shape: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Repeat axes of size 1 to fill `shape`, in which 0 keeps data's size."""
def Cast(data: NDArray | None = None, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Convert to another element type. Floats become integers by truncation."""
cast = Cast
def cast_storage(data: NDArray | None = None, stype: Literal["csr", "default", "row_sparse"] | str = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy with the storage type `stype`."""
def cbrt(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The real cube root."""
def ceil(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Round up."""
def choose_element_0index(data: NDArray | None = None, index: NDArray | None = None, axis: int | None = -1, keepdims: bool = False, mode: Literal["clip", "wrap"] | str = "clip", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """One element from each line along `axis`. index has data's shape without that axis, or with 1 for it."""
def clip(data: NDArray | None = None, a_min: float = ..., a_max: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Limit values to [a_min, a_max]. The bounds themselves pass the gradient."""
def col2im(data: NDArray | None = None, output_size: int | Sequence[int] = ..., kernel: int | Sequence[int] = ..., stride: int | Sequence[int] = (), dilate: int | Sequence[int] = (), pad: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The transpose of im2col: add each column into its window of maps of size `output_size`."""
def Concat(*data: NDArray, num_args: int = ..., dim: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Join arrays along the existing axis `dim`."""
concat = Concat
def Convolution(data: NDArray | None = None, weight: NDArray | None = None, bias: NDArray | None = None, kernel: int | Sequence[int] = ..., stride: int | Sequence[int] = (), dilate: int | Sequence[int] = (), pad: int | Sequence[int] = (), num_filter: int = ..., num_group: int = 1, workspace: int = 1024, no_bias: bool = False, cudnn_tune: Literal["off", "limited_workspace", "fastest"] | str | None = None, cudnn_off: bool = False, layout: Literal["NCW", "NCHW", "NCDHW", "NHWC", "NDHWC"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Cross-correlate data with `num_filter` filters. The weight has the data's layout, with filters for the batch."""
def Convolution_v1(data: NDArray | None = None, weight: NDArray | None = None, bias: NDArray | None = None, kernel: int | Sequence[int] = ..., stride: int | Sequence[int] = (), dilate: int | Sequence[int] = (), pad: int | Sequence[int] = (), num_filter: int = ..., num_group: int = 1, workspace: int = 1024, no_bias: bool = False, cudnn_tune: Literal["off", "limited_workspace", "fastest"] | str | None = None, cudnn_off: bool = False, layout: Literal["NCW", "NCHW", "NCDHW", "NHWC", "NDHWC"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Cross-correlate data with `num_filter` filters. The weight has the data's layout, with filters for the batch."""
def Correlation(data1: NDArray | None = None, data2: NDArray | None = None, kernel_size: int = 1, max_displacement: int = 1, stride1: int = 1, stride2: int = 1, pad_size: int = 0, is_multiply: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Compare patches of data1, `stride1` apart, with displaced patches of data2, `stride2` apart: a channel for each displacement holds their mean product or, without `is_multiply`, their mean absolute difference."""
def cos(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The cosine of an angle in radians."""
def cosh(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The hyperbolic cosine."""
def crop(data: NDArray | None = None, begin: int | Sequence[int | None] = ..., end: int | Sequence[int | None] = ..., step: int | Sequence[int | None] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...], by Python's rules."""
def Crop(*data: NDArray, num_args: int = ..., offset: int | Sequence[int] = (0, 0), h_w: int | Sequence[int] = (0, 0), center_crop: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Crop NCHW images, at `offset` or in the centre, to the height and width of a second input or to h_w."""
def ctc_loss(data: NDArray | None = None, label: NDArray | None = None, data_lengths: NDArray | None = None, label_lengths: NDArray | None = None, use_data_lengths: bool = False, use_label_lengths: bool = False, blank_label: Literal["first", "last"] | str = "first", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The CTC loss of each sequence, from scores of shape (time, batch, classes) before the softmax. A row of labels ends at its first 0, or at -1 if the blank is last. One that cannot be aligned has loss 0."""
CTCLoss = ctc_loss
CuDNNBatchNorm = BatchNorm
def cumsum(a: NDArray | None = None, axis: int | None = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Running totals along an axis, or over all elements as a vector. They are summed in `dtype`, by default a's."""
def Custom(*data: NDArray, op_type: str = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Call the operator that `mx.operator.register` knows as `op_type`. Other attributes reach it as strings."""
def Deconvolution(data: NDArray | None = None, weight: NDArray | None = None, bias: NDArray | None = None, kernel: int | Sequence[int] = ..., stride: int | Sequence[int] = (), dilate: int | Sequence[int] = (), pad: int | Sequence[int] = (), adj: int | Sequence[int] = (), target_shape: int | Sequence[int] = (), num_filter: int = ..., num_group: int = 1, workspace: int = 512, no_bias: bool = True, cudnn_tune: Literal["off", "limited_workspace", "fastest"] | str | None = None, cudnn_off: bool = False, layout: Literal["NCW", "NCHW", "NCDHW", "NHWC", "NDHWC"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The transpose of Convolution. `pad` trims both ends of the output and `adj` extends the far end; `target_shape`, if given, sets both."""
def degrees(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Radians to degrees."""
def depth_to_space(data: NDArray | None = None, block_size: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Spread the channels of NCHW data over squares of pixels. The place in the square varies slowest in C."""
def diag(data: NDArray | None = None, k: int = 0, axis1: int = 0, axis2: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The k-th diagonal across two axes, as a new last axis. Given a vector, the matrix that has it there."""
def dot(lhs: NDArray | None = None, rhs: NDArray | None = None, transpose_a: bool = False, transpose_b: bool = False, forward_stype: Literal["csr", "default", "row_sparse"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Sum products over lhs's last axis and rhs's first. A transposed input offers the axis at its other end. `forward_stype` chooses the result's storage."""
def Dropout(data: NDArray | None = None, p: float = 0.5, mode: Literal["training", "always"] | str = "training", axes: int | Sequence[int] = (), cudnn_off: bool | None = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """When training, zero each element with probability p and scale the rest by 1 / (1 - p). One draw is shared along `axes`."""
ElementWiseSum = add_n
def elemwise_add(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs + rhs, for arrays of one shape."""
def elemwise_div(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs / rhs, truncated for integers, for arrays of one shape."""
def elemwise_mul(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs * rhs, for arrays of one shape."""
def elemwise_sub(lhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs - rhs, for arrays of one shape."""
def Embedding(data: NDArray | None = None, weight: NDArray | None = None, input_dim: int = ..., output_dim: int = ..., dtype: Any = ..., sparse_grad: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The row of weight for each index, clipped into range. `dtype` is that of a weight not yet created. With `sparse_grad`, the gradient of weight is computed for those rows alone."""
def erf(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Gauss error function."""
def erfinv(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of erf."""
def exp(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """e ** data."""
def expand_dims(data: NDArray | None = None, axis: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Insert an axis of size 1, so that it is the result's `axis`."""
def expm1(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """exp(data) - 1, accurate near zero."""
def fill_element_0index(lhs: NDArray | None = None, mhs: NDArray | None = None, rhs: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy of the matrix lhs with mhs[i] in row i, at column rhs[i]. A column outside the row changes nothing."""
def fix(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Round towards zero."""
def Flatten(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A matrix that keeps the first axis and joins all the others."""
flatten = Flatten
def flip(data: NDArray | None = None, axis: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Reverse the order of the elements along the given axes."""
def floor(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Round down."""
def ftml_update(weight: NDArray | None = None, grad: NDArray | None = None, d: NDArray | None = None, v: NDArray | None = None, z: NDArray | None = None, lr: float = ..., beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-08, t: int = ..., wd: float = 0.0, rescale_grad: float = 1.0, clip_grad: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Step number t of Follow the Moving Leader."""
def ftrl_update(weight: NDArray | None = None, grad: NDArray | None = None, z: NDArray | None = None, n: NDArray | None = None, lr: float = ..., lamda1: float = 0.01, beta: float = 1.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of proximal Follow the Regularized Leader, with L1 penalty lamda1."""
def FullyConnected(data: NDArray | None = None, weight: NDArray | None = None, bias: NDArray | None = None, num_hidden: int = ..., no_bias: bool = False, flatten: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data times the transposed weight, plus bias. With `flatten` all axes but the first form the features; without it the last axis does."""
def gamma(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The gamma function."""
def gammaln(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The logarithm of the gamma function's absolute value."""
def gather_nd(data: NDArray | None = None, indices: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data[indices[0], indices[1], ...]: each row of indices addresses one of data's leading axes."""
def GridGenerator(data: NDArray | None = None, transform_type: Literal["affine", "warp"] | str = ..., target_shape: int | Sequence[int] = (0, 0), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A grid for BilinearSampler: of `target_shape` from affine matrices (batch, 6), or from a flow in pixels (batch, 2, height, width), whose size it keeps."""
def GroupNorm(data: NDArray | None = None, gamma: NDArray | None = None, beta: NDArray | None = None, num_groups: int = 1, eps: float = 1e-05, output_mean_var: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Standardize each group of channels of each sample, then scale and shift by that group's gamma and beta. `output_mean_var` adds the mean and sqrt(variance + eps), which pass no gradient."""
def hard_sigmoid(data: NDArray | None = None, alpha: float = 0.2, beta: float = 0.5, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * data + beta, limited to [0, 1]."""
def identity(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy."""
def IdentityAttachKLSparseReg(data: NDArray | None = None, sparseness_target: float = 0.1, penalty: float = 0.001, momentum: float = 0.9, out: Any = None, name: str | None = None, *, moving_avg: NDArray | None = None, **kwargs: Any) -> NDArray:
    """data, a sigmoid's output. Its gradient gains that of the KL divergence between `sparseness_target` and the moving average of each unit on the last axis."""
def im2col(data: NDArray | None = None, kernel: int | Sequence[int] = ..., stride: int | Sequence[int] = (), dilate: int | Sequence[int] = (), pad: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Every window as a column: (batch, channels * window size, number of windows)."""
def InstanceNorm(data: NDArray | None = None, gamma: NDArray | None = None, beta: NDArray | None = None, eps: float = 0.001, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Standardize each channel of each sample, then scale by gamma and add beta."""
def khatri_rao(*args: NDArray, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Kronecker product of matrices, column by column."""
def L2Normalization(data: NDArray | None = None, eps: float = 1e-10, mode: Literal["instance", "channel", "spatial"] | str = "instance", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Divide by sqrt(sum of squares + eps), taken over each sample, across the channels, or over each channel."""
def lamb_update_phase1(weight: NDArray | None = None, grad: NDArray | None = None, mean: NDArray | None = None, var: NDArray | None = None, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-06, t: int = ..., bias_correction: bool = True, wd: float = ..., rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The direction of LAMB's step number t."""
def lamb_update_phase2(weight: NDArray | None = None, g: NDArray | None = None, r1: NDArray | None = None, r2: NDArray | None = None, lr: float = ..., lower_bound: float = -1.0, upper_bound: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """LAMB's step along g, scaled by the weight's norm r1 over g's norm r2. Bounds apply to r1 unless negative."""
def LayerNorm(data: NDArray | None = None, gamma: NDArray | None = None, beta: NDArray | None = None, axis: int = -1, eps: float = 1e-05, output_mean_var: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Standardize along one axis, then scale by gamma and add beta. `output_mean_var` adds the mean and sqrt(variance + eps), which pass no gradient."""
def LeakyReLU(data: NDArray | None = None, gamma: NDArray | None = None, act_type: Literal["leaky", "elu", "selu", "gelu", "prelu", "rrelu"] | str = "leaky", slope: float = 0.25, lower_bound: float = 0.125, upper_bound: float = 0.334, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Rectifiers that let negative values through. leaky and elu scale them by `slope` and prelu by gamma; rrelu draws each slope between the bounds when training, and otherwise takes their mean."""
def linalg_det(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The determinant of each matrix."""
def linalg_extractdiag(A: NDArray | None = None, offset: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each matrix's diagonal, or the one that lies `offset` above it."""
def linalg_extracttrian(A: NDArray | None = None, offset: int = 0, lower: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each matrix's lower triangle by rows, or upper by columns. With an offset, the one beyond that diagonal."""
def linalg_gelqf(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Q and L with L @ Q = A, where Q has orthonormal rows and L is lower triangular."""
def linalg_gemm(A: NDArray | None = None, B: NDArray | None = None, C: NDArray | None = None, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, beta: float = 1.0, axis: int = -2, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * A @ B + beta * C, with A or B transposed first. `axis` is that of the matrices' rows."""
def linalg_gemm2(A: NDArray | None = None, B: NDArray | None = None, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, axis: int = -2, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * A @ B, with either transposed first. `axis` is that of the matrices' rows."""
def linalg_inverse(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of each matrix."""
def linalg_makediag(A: NDArray | None = None, offset: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Matrices with A's last axis on the diagonal, or `offset` above it."""
def linalg_maketrian(A: NDArray | None = None, offset: int = 0, lower: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Triangular matrices filled from A's last axis: the inverse of extracttrian."""
def linalg_potrf(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Cholesky factor: the lower triangular L with L @ L.T = A. Only A's lower triangle is read."""
def linalg_potri(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The inverse of A @ A.T, where A is a Cholesky factor. Only its lower triangle is read."""
def linalg_slogdet(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """The sign of each determinant, and the logarithm of its absolute value."""
def linalg_sumlogdiag(A: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum of the logarithms of each matrix's diagonal."""
def linalg_syrk(A: NDArray | None = None, transpose: bool = False, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * A @ A.T, or with `transpose` alpha * A.T @ A."""
def linalg_trmm(A: NDArray | None = None, B: NDArray | None = None, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """alpha * A @ B, or alpha * B @ A if `rightside`. Only one triangle of A is read, and it may be transposed."""
def linalg_trsm(A: NDArray | None = None, B: NDArray | None = None, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """X in A @ X = alpha * B, or in X @ A = alpha * B if `rightside`. A is triangular, and may be transposed."""
def LinearRegressionOutput(data: NDArray | None = None, label: NDArray | None = None, grad_scale: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data, with the gradient of half the squared error, averaged over each sample's outputs."""
def log(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The natural logarithm."""
def log10(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The logarithm to base 10."""
def log1p(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """log(1 + data), accurate near zero."""
def log2(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The logarithm to base 2."""
def log_softmax(data: NDArray | None = None, axis: int = -1, temperature: float | None = None, dtype: Any = None, use_length: bool | None = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The logarithm of softmax, without its overflow."""
def logical_not(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 where data is zero and 0 elsewhere."""
def LogisticRegressionOutput(data: NDArray | None = None, label: NDArray | None = None, grad_scale: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """sigmoid(data), with the gradient of cross entropy, averaged over each sample's outputs."""
def logsumexp(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """log(sum(exp(data))), without overflow, over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
def LRN(data: NDArray | None = None, alpha: float = 0.0001, beta: float = 0.75, knorm: float = 2.0, nsize: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Divide by (knorm + alpha / nsize * S) ** beta, where S sums the squares of the channels at most (nsize - 1) // 2 away."""
def MAERegressionOutput(data: NDArray | None = None, label: NDArray | None = None, grad_scale: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data, with the gradient of the absolute error, averaged over each sample's outputs."""
def make_loss(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data, as a loss: each element's gradient is 1."""
def MakeLoss(data: NDArray | None = None, grad_scale: float = 1.0, valid_thresh: float = 0.0, normalization: Literal["null", "batch", "valid"] | str = "null", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data, as a loss. Each element's gradient is `grad_scale`, divided by the number of rows, which all axes but the last form ("batch"), or by the number of elements above `valid_thresh` ("valid")."""
def max(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The largest value over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
max_axis = max
def mean(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The mean over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
def min(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The smallest value over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
min_axis = min
def moments(data: NDArray | None = None, axes: int | Sequence[int] | None = None, keepdims: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """The mean and the biased variance over some axes; by default, all. Integers are truncated at each step."""
def mp_lamb_update_phase1(weight: NDArray | None = None, grad: NDArray | None = None, mean: NDArray | None = None, var: NDArray | None = None, weight32: NDArray | None = None, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-06, t: int = ..., bias_correction: bool = True, wd: float = ..., rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lamb_update_phase1 on weight32, a float32 copy of the weight. The result is float32."""
def mp_lamb_update_phase2(weight: NDArray | None = None, g: NDArray | None = None, r1: NDArray | None = None, r2: NDArray | None = None, weight32: NDArray | None = None, lr: float = ..., lower_bound: float = -1.0, upper_bound: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lamb_update_phase2 from weight32, in weight's dtype. Unlike the other mp updates, it leaves weight32 as it is."""
def mp_nag_mom_update(weight: NDArray | None = None, grad: NDArray | None = None, mom: NDArray | None = None, weight32: NDArray | None = None, lr: float = ..., momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """nag_mom_update on weight32, a float32 copy of the weight, which is updated too."""
def mp_sgd_mom_update(weight: NDArray | None = None, grad: NDArray | None = None, mom: NDArray | None = None, weight32: NDArray | None = None, lr: float = ..., momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """sgd_mom_update on weight32, a float32 copy of the weight, which is updated too."""
def mp_sgd_update(weight: NDArray | None = None, grad: NDArray | None = None, weight32: NDArray | None = None, lr: float = ..., wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """sgd_update on weight32, a float32 copy of the weight, which is updated too."""
def multi_all_finite(*data: NDArray, num_arrays: int = 1, init_output: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A float32 1 if no input holds an infinity or NaN, and 0 otherwise."""
def multi_lars(lrs: NDArray | None = None, weights_sum_sq: NDArray | None = None, grads_sum_sq: NDArray | None = None, wds: NDArray | None = None, eta: float = ..., eps: float = ..., rescale_grad: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Learning rates times the trust ratios of LARS. A layer whose weight or gradient is zero keeps its rate."""
def multi_mp_sgd_mom_update(*data: NDArray, lrs: float | Sequence[float] = ..., wds: float | Sequence[float] = ..., momentum: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """mp_sgd_mom_update for several weights."""
def multi_mp_sgd_update(*data: NDArray, lrs: float | Sequence[float] = ..., wds: float | Sequence[float] = ..., rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """mp_sgd_update for several weights."""
def multi_sgd_mom_update(*data: NDArray, lrs: float | Sequence[float] = ..., wds: float | Sequence[float] = ..., momentum: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """sgd_mom_update for several weights."""
def multi_sgd_update(*data: NDArray, lrs: float | Sequence[float] = ..., wds: float | Sequence[float] = ..., rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """sgd_update for several weights."""
def multi_sum_sq(*data: NDArray, num_arrays: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each input's sum of squares, in one float32 vector."""
def nag_mom_update(weight: NDArray | None = None, grad: NDArray | None = None, mom: NDArray | None = None, lr: float = ..., momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of gradient descent with Nesterov's momentum."""
def nanprod(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The product, with NaN counted as 1, over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
def nansum(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum, with NaN counted as 0, over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
def negative(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """-data."""
def norm(data: NDArray | None = None, ord: int = 2, axis: int | Sequence[int] | None = None, out_dtype: Any = None, keepdims: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum of absolute values (ord=1) or the Euclidean length (ord=2), over `axis` or over the whole array."""
def normal(loc: float = 0.0, scale: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean loc and standard deviation scale."""
def one_hot(indices: NDArray | None = None, depth: int = ..., on_value: float = 1.0, off_value: float = 0.0, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A new last axis of size `depth`, with on_value at each index. An index outside it sets nothing."""
def ones_like(data: NDArray | None = None, out: Any = None, name: str | None = None, *, dtype: Any = None, **kwargs: Any) -> NDArray:
    """Ones with data's shape and dtype. Saved graphs may name a dtype, which had no effect in MXNet either."""
def Pad(data: NDArray | None = None, mode: Literal["constant", "edge", "reflect"] | str = ..., pad_width: int | Sequence[int] = ..., constant_value: float = 0.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Pad the spatial axes of 4-D or 5-D data. pad_width holds (before, after) for every axis, one after another."""
pad = Pad
pick = choose_element_0index
def Pooling(data: NDArray | None = None, kernel: int | Sequence[int] = (), pool_type: Literal["max", "avg", "sum", "lp"] | str = "max", global_pool: bool = False, cudnn_off: bool = False, pooling_convention: Literal["valid", "full", "same"] | str = "valid", stride: int | Sequence[int] = (), pad: int | Sequence[int] = (), p_value: int | None = None, count_include_pad: bool | None = None, layout: Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Reduce each window, or with `global_pool` each whole channel, to one value. The number of windows is rounded down by "valid" and up by "full"; "same" starts one at every stride along a single axis."""
def Pooling_v1(data: NDArray | None = None, kernel: int | Sequence[int] = (), pool_type: Literal["max", "avg", "sum"] | str = "max", global_pool: bool = False, pooling_convention: Literal["valid", "full"] | str = "valid", stride: int | Sequence[int] = (), pad: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Early Pooling, for NCHW data. Its padding is zeros even for max, every tie for the maximum gets the gradient, and avg always divides by the kernel's area."""
def preloaded_multi_mp_sgd_mom_update(*data: NDArray, momentum: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """multi_mp_sgd_mom_update with lrs and wds as the last two inputs."""
def preloaded_multi_mp_sgd_update(*data: NDArray, rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """multi_mp_sgd_update with lrs and wds as the last two inputs."""
def preloaded_multi_sgd_mom_update(*data: NDArray, momentum: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """multi_sgd_mom_update with lrs and wds as the last two inputs."""
def preloaded_multi_sgd_update(*data: NDArray, rescale_grad: float = 1.0, clip_gradient: float = -1.0, num_weights: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """multi_sgd_update with lrs and wds as the last two inputs."""
def prod(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The product over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
def radians(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Degrees to radians."""
def random_exponential(lam: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Exponential draws with rate lam."""
def random_gamma(alpha: float = 1.0, beta: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta."""
def random_generalized_negative_binomial(mu: float = 1.0, alpha: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2."""
def random_negative_binomial(k: int = 1, p: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p."""
random_normal = normal
def random_pdf_dirichlet(sample: NDArray | None = None, alpha: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Dirichlet density of the points along the last axis, or its logarithm."""
def random_pdf_exponential(sample: NDArray | None = None, lam: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The exponential density with rate lam, or its logarithm."""
def random_pdf_gamma(sample: NDArray | None = None, alpha: NDArray | None = None, beta: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The gamma density, or its logarithm. Here beta is the rate, whereas the samplers take it as the scale."""
def random_pdf_generalized_negative_binomial(sample: NDArray | None = None, mu: NDArray | None = None, alpha: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The probability of each count given mean mu and dispersion alpha, or its logarithm. Counts get no gradient."""
def random_pdf_negative_binomial(sample: NDArray | None = None, k: NDArray | None = None, p: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The probability of each count of failures before k successes, or its logarithm. Counts get no gradient."""
def random_pdf_normal(sample: NDArray | None = None, mu: NDArray | None = None, sigma: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The normal density with mean mu and standard deviation sigma, or its logarithm."""
def random_pdf_poisson(sample: NDArray | None = None, lam: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Poisson probability of each count, or its logarithm. Counts get no gradient."""
def random_pdf_uniform(sample: NDArray | None = None, low: NDArray | None = None, high: NDArray | None = None, is_log: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The density of the uniform distribution between low and high, or its logarithm."""
def random_poisson(lam: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam."""
def random_randint(low: int = ..., high: int = ..., shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform integers from [low, high), int32 unless dtype is int64."""
def random_uniform(low: float = 0.0, high: float = 1.0, shape: int | Sequence[int] = (), ctx: Any = None, dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high)."""
def ravel_multi_index(data: NDArray | None = None, shape: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Turn coordinates, with one row for each axis of `shape`, into positions in the flattened array."""
def rcbrt(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 / cbrt(data)."""
def reciprocal(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 / data."""
def relu(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """max(data, 0)."""
def repeat(data: NDArray | None = None, repeats: int = ..., axis: int | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Repeat each element `repeats` times along an axis; without one, along the flattened array."""
def reset_arrays(*data: NDArray, num_arrays: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Fill the arrays with zeros."""
def Reshape(data: NDArray | None = None, shape: int | Sequence[int] = (), reverse: bool = False, target_shape: int | Sequence[int] = (), keep_highest: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The same elements in another shape, in which 0, -1, -2, -3 and -4 stand for sizes taken from data."""
reshape = Reshape
def reshape_like(lhs: NDArray | None = None, rhs: NDArray | None = None, lhs_begin: int | None = None, lhs_end: int | None = None, rhs_begin: int | None = None, rhs_end: int | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """lhs in rhs's shape. With the attributes, a run of rhs's axes takes the place of a run of lhs's."""
reverse = flip
def rint(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Round to the nearest integer, halves down."""
def rmsprop_update(weight: NDArray | None = None, grad: NDArray | None = None, n: NDArray | None = None, lr: float = ..., gamma1: float = 0.95, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, clip_weights: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of RMSProp, as Tieleman and Hinton give it."""
def rmspropalex_update(weight: NDArray | None = None, grad: NDArray | None = None, n: NDArray | None = None, g: NDArray | None = None, delta: NDArray | None = None, lr: float = ..., gamma1: float = 0.95, gamma2: float = 0.9, epsilon: float = 1e-08, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, clip_weights: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of centred RMSProp with momentum gamma2, as Graves gives it."""
def RNN(data: NDArray | None = None, parameters: NDArray | None = None, state: NDArray | None = None, state_cell: NDArray | None = None, sequence_length: NDArray | None = None, state_size: int = ..., num_layers: int = ..., bidirectional: bool = False, mode: Literal["gru", "lstm", "rnn_relu", "rnn_tanh"] | str = ..., p: float = 0.0, state_outputs: bool = False, projection_size: int | None = None, lstm_state_clip_min: float | None = None, lstm_state_clip_max: float | None = None, lstm_state_clip_nan: bool = False, use_sequence_length: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Stacked recurrent layers over data of shape (time, batch, features), with dropout `p` between them. Beyond a sequence's length the output is zero and the states stand still."""
def ROIPooling(data: NDArray | None = None, rois: NDArray | None = None, pooled_size: int | Sequence[int] = ..., spatial_scale: float = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The maximum in each bin of each region (image, x1, y1, x2, y2), whose corners are rounded to whole pixels."""
def round(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Round to the nearest integer, halves away from zero."""
def rsqrt(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 / sqrt(data)."""
def sample_exponential(lam: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Exponential draws with rate lam: `shape` of them for each element."""
def sample_gamma(alpha: NDArray | None = None, beta: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Gamma draws with concentration alpha and scale beta: `shape` of them for each element."""
def sample_generalized_negative_binomial(mu: NDArray | None = None, alpha: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts with mean mu and variance mu + alpha * mu**2: `shape` of them for each element."""
def sample_multinomial(data: NDArray | None = None, shape: int | Sequence[int] = (), get_prob: bool = False, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Indices drawn in proportion to the probabilities along data's last axis: `shape` of them for each row. With `get_prob`, also the logarithms of the drawn probabilities, which have a gradient."""
def sample_negative_binomial(k: NDArray | None = None, p: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Counts of failures before k successes, each of probability p: `shape` of them for each element."""
def sample_normal(mu: NDArray | None = None, sigma: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Normal draws with mean mu and standard deviation sigma: `shape` of them for each element."""
def sample_poisson(lam: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Poisson counts with mean lam: `shape` of them for each element."""
def sample_uniform(low: NDArray | None = None, high: NDArray | None = None, shape: int | Sequence[int] = (), dtype: Any = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Uniform draws from [low, high): `shape` of them for each element."""
def scatter_nd(data: NDArray | None = None, indices: NDArray | None = None, shape: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Zeros of `shape`, with data at the places that gather_nd would read. A repeated place keeps one value."""
def SequenceLast(data: NDArray | None = None, sequence_length: NDArray | None = None, use_sequence_length: bool = False, axis: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The last element of each sequence, or zeros for an empty one."""
def SequenceMask(data: NDArray | None = None, sequence_length: NDArray | None = None, use_sequence_length: bool = False, value: float = 0.0, axis: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data with `value` beyond the end of each sequence."""
def SequenceReverse(data: NDArray | None = None, sequence_length: NDArray | None = None, use_sequence_length: bool = False, axis: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each sequence backwards, with its padding left where it is."""
def sgd_mom_update(weight: NDArray | None = None, grad: NDArray | None = None, mom: NDArray | None = None, lr: float = ..., momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of gradient descent with momentum."""
def sgd_update(weight: NDArray | None = None, grad: NDArray | None = None, lr: float = ..., wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, lazy_update: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of gradient descent with weight decay."""
def shape_array(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data's shape, as an int64 array."""
def shuffle(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data with its first axis in a random order."""
def sigmoid(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """1 / (1 + exp(-data))."""
def sign(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """-1, 0 or 1, by sign."""
def signsgd_update(weight: NDArray | None = None, grad: NDArray | None = None, lr: float = ..., wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of lr against the gradient's sign, which scaling and clipping leave as it is."""
def signum_update(weight: NDArray | None = None, grad: NDArray | None = None, mom: NDArray | None = None, lr: float = ..., momentum: float = 0.0, wd: float = 0.0, rescale_grad: float = 1.0, clip_gradient: float = -1.0, wd_lh: float = 0.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of lr along the momentum's sign. wd passes through the momentum, and wd_lh does not."""
def sin(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sine of an angle in radians."""
def sinh(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The hyperbolic sine."""
def size_array(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The number of data's elements, as an int64 array of one."""
slice = crop
def slice_axis(data: NDArray | None = None, axis: int = ..., begin: int = ..., end: int | None = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The elements from begin up to end along one axis. Negative bounds count from its far end."""
def slice_like(data: NDArray | None = None, shape_like: NDArray | None = None, axes: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The leading corner of data that is as large as shape_like, along `axes` or along all of them."""
def SliceChannel(data: NDArray | None = None, num_outputs: int = ..., axis: int = 1, squeeze_axis: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Cut an axis into equal parts. If they have size 1, `squeeze_axis` drops that axis."""
def smooth_l1(data: NDArray | None = None, scalar: float = 1.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Huber function: quadratic within 1 / scalar**2 of zero, linear beyond."""
def Softmax(data: NDArray | None = None, label: NDArray | None = None, grad_scale: float = 1.0, ignore_label: float = -1.0, multi_output: bool = False, use_ignore: bool = False, preserve_shape: bool = False, normalization: Literal["null", "batch", "valid"] | str = "null", out_grad: bool = False, smooth_alpha: float = 0.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Softmax over each sample, over axis 1 (`multi_output`) or over the last axis (`preserve_shape`), with the gradient of cross entropy. Labels are classes, or probabilities of data's shape, to which only `grad_scale` and `out_grad` apply. `smooth_alpha` does not apply to `multi_output`."""
def softmax(data: NDArray | None = None, length: NDArray | None = None, axis: int = -1, temperature: float | None = None, dtype: Any = None, use_length: bool | None = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """exp(data / temperature), scaled to sum to 1 along an axis. With `use_length` each row has only `length` entries, and zeros after them."""
def softmax_cross_entropy(data: NDArray | None = None, label: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The cross entropy between the softmax of each row and its class, summed over the rows. A probability counts as at least 1e-8 in the value, but not in the gradient."""
def SoftmaxActivation(data: NDArray | None = None, mode: Literal["instance", "channel"] | str = "instance", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Softmax over the last axis, or over the channels at each position."""
SoftmaxOutput = Softmax
def softmin(data: NDArray | None = None, axis: int = -1, temperature: float | None = None, dtype: Any = None, use_length: bool | None = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """softmax(-data)."""
def softsign(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data / (1 + |data|)."""
def sort(data: NDArray | None = None, axis: int | None = -1, is_ascend: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The values in order along an axis; with axis=None, those of the flattened array. NaN counts as largest."""
def space_to_depth(data: NDArray | None = None, block_size: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Gather squares of pixels of NCHW data into channels: the inverse of depth_to_space."""
def SpatialTransformer(data: NDArray | None = None, loc: NDArray | None = None, target_shape: int | Sequence[int] = (0, 0), transform_type: Literal["affine"] | str = ..., sampler_type: Literal["bilinear"] | str = ..., cudnn_off: bool | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Resample NCHW data to `target_shape` through the affine matrix that `loc` holds for each image."""
split = SliceChannel
def sqrt(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The square root."""
def square(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data ** 2."""
def squeeze(data: NDArray | None = None, axis: int | Sequence[int] | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Drop the given axes, which must have size 1; by default, every axis of size 1."""
def stack(*data: NDArray, axis: int = 0, num_args: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Join arrays of one shape along a new axis."""
stop_gradient = BlockGrad
def sum(data: NDArray | None = None, axis: int | Sequence[int] | None = None, keepdims: bool = False, exclude: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The sum over `axis`, over all the other axes if `exclude`, or by default over the whole array."""
sum_axis = sum
def SVMOutput(data: NDArray | None = None, label: NDArray | None = None, margin: float = 1.0, regularization_coefficient: float = 1.0, use_linear: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """data, with the gradient of a one-against-all hinge loss over the last axis, squared unless `use_linear`."""
def swapaxes(data: NDArray | None = None, dim1: int = 0, dim2: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Exchange two axes."""
SwapAxis = swapaxes
def take(a: NDArray | None = None, indices: NDArray | None = None, axis: int = 0, mode: Literal["clip", "raise", "wrap"] | str = "clip", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The slices of `a` at `indices` along an axis. `mode` says what becomes of an index outside it."""
def tan(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The tangent of an angle in radians."""
def tanh(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The hyperbolic tangent."""
def tile(data: NDArray | None = None, reps: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Repeat the whole array `reps` times along each axis. The shorter of reps and the shape gains leading ones."""
def topk(data: NDArray | None = None, axis: int | None = -1, k: int = 1, ret_typ: Literal["both", "indices", "mask", "value"] | str = "indices", is_ascend: bool = False, dtype: Any = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """The k largest elements along an axis, or the smallest if `is_ascend`; all of them if k is below 1. `ret_typ` asks for their indices, their values, both (values first), or a mask in data's shape."""
def transpose(data: NDArray | None = None, axes: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Put the axes in the order `axes`; by default, reverse them."""
def trunc(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Round towards zero."""
uniform = random_uniform
def unravel_index(data: NDArray | None = None, shape: int | Sequence[int] = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Turn positions in a flattened array into coordinates, with one row for each axis of `shape`."""
def UpSampling(*data: NDArray, scale: int = ..., num_filter: int = 0, sample_type: Literal["nearest", "bilinear"] | str = ..., multi_input_mode: Literal["concat", "sum"] | str = "concat", num_args: int = ..., workspace: int = 512, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Enlarge NCHW data by a whole `scale`. "nearest" brings any further inputs to the same size and joins or sums them; "bilinear" is a Deconvolution of each channel with the second input."""
def WarpCTC(data: NDArray | None = None, label: NDArray | None = None, label_length: int = ..., input_length: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The softmax of data, of shape (time * batch, classes), with the summed CTC loss's gradient as its own. `label` holds label_length classes for each sequence, padded with 0, the blank. The head gradient is ignored."""
def where(condition: NDArray | None = None, x: NDArray | None = None, y: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """x where condition is nonzero and y elsewhere. A condition with one axis chooses whole rows."""
def zeros_like(data: NDArray | None = None, out: Any = None, name: str | None = None, *, dtype: Any = None, **kwargs: Any) -> NDArray:
    """Zeros with data's shape and dtype. Saved graphs may name a dtype, which had no effect in MXNet either."""
