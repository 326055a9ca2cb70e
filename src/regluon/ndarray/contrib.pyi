# Written by tools/stubs.py from the operator registry. Run `make stubs` to bring it up to date.
from collections.abc import Callable, Sequence
from typing import Any, Literal
from .._core.context import Context
from .._frontend.argument_types import Number

from ._array import NDArray

def adamw_update(weight: NDArray, grad: NDArray, mean: NDArray, var: NDArray, rescale_grad: NDArray | Number, lr: float, eta: float, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0, clip_gradient: float = -1, out: NDArray | None = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of Adam with decoupled weight decay, times eta. Skipped if rescale_grad is 0 or not finite."""
def AdaptiveAvgPooling2D(data: NDArray | None = None, output_size: int | Sequence[int] = (), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Average NCHW data over a grid of `output_size` cells: one number or two, and 1 by default."""
def allclose(a: NDArray | None = None, b: NDArray | None = None, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A uint8 1 if |a - b| <= atol + rtol * |b| everywhere, and 0 otherwise."""
def arange_like(data: NDArray | None = None, start: float = 0.0, step: float = 1.0, repeat: int = 1, ctx: Any = None, axis: int | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Evenly spaced values in data's shape, or as many as data has along `axis`."""
def BatchNormWithReLU(data: NDArray | None = None, gamma: NDArray | None = None, beta: NDArray | None = None, moving_mean: NDArray | None = None, moving_var: NDArray | None = None, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, axis: int = 1, cudnn_off: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """BatchNorm, then relu."""
def BilinearResize2D(data: NDArray | None = None, like: NDArray | None = None, height: int = 1, width: int = 1, scale_height: float | None = None, scale_width: float | None = None, mode: Literal["size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"] | str = "size", align_corners: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Resize NCHW data by bilinear interpolation: to `height` and `width` or, if scale_height is given, by the two scales ("size"); by the scales, odd sizes corner to corner ("odd_scale"); like another array; or to a parity."""
def bipartite_matching(data: NDArray | None = None, is_ascend: bool = False, threshold: float = ..., topk: int = -1, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Pair the rows and columns of scores (..., rows, columns) greedily, while a score is above `threshold` (below, if `is_ascend`). Returns each row's column and each column's row, or -1. A positive `topk` allows topk + 1 pairs, as in MXNet."""
def boolean_mask(data: NDArray | None = None, index: NDArray | None = None, axis: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The slices of data along an axis for which the vector `index` is nonzero."""
def box_decode(data: NDArray | None = None, anchors: NDArray | None = None, std0: float = 1.0, std1: float = 1.0, std2: float = 1.0, std3: float = 1.0, clip: float = -1.0, format: Literal["center", "corner"] | str = "center", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The corners of the boxes to which offsets (batch, anchors, 4) lead from anchors (1, anchors, 4) in `format`. A positive `clip` caps the logarithm of a box's growth."""
def box_encode(samples: NDArray | None = None, matches: NDArray | None = None, anchors: NDArray | None = None, refs: NDArray | None = None, means: NDArray | None = None, stds: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Normalised offsets from anchors (batch, anchors, 4) to the boxes of refs that `matches` names, and a mask. Both are 0 where samples is not above 0.5. Boxes are given by their corners."""
def box_iou(lhs: NDArray | None = None, rhs: NDArray | None = None, format: Literal["center", "corner"] | str = "corner", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Intersection over union of every box in lhs with every box in rhs, of shape lhs.shape[:-1] + rhs.shape[:-1]."""
def box_nms(data: NDArray | None = None, overlap_thresh: float = 0.5, valid_thresh: float = 0.0, topk: int = -1, coord_start: int = 2, score_index: int = 1, id_index: int = -1, background_id: int = -1, force_suppress: bool = False, in_format: Literal["center", "corner"] | str = "corner", out_format: Literal["center", "corner"] | str = "corner", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Non-maximum suppression over rows (..., boxes, columns): the survivors by falling score, then rows of -1. The `topk` best rows that score above `valid_thresh` and are not background take part; topk=0 copies data. With an `id_index`, only boxes of one class suppress each other, unless `force_suppress`."""
box_non_maximum_suppression = box_nms
def calibrate_entropy(hist: NDArray | None = None, hist_edges: NDArray | None = None, num_quantized_bins: int = 255, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """From a histogram that is centred on zero, the threshold at which clipping and merging into so many bins loses the least, and that loss as a Kullback-Leibler divergence."""
def cond(pred: Any, then_func: Callable[[], object], else_func: Callable[[], object], name: str = "cond") -> Any:
    """What `then_func()` returns if the one element of `pred` is nonzero, and otherwise what `else_func()` does."""
def count_sketch(data: NDArray | None = None, h: NDArray | None = None, s: NDArray | None = None, out_dim: int = ..., processing_batch_size: int = 32, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Shorten the last axis to out_dim: element i, times the sign s[i], is added to element h[i] of the result."""
def ctc_loss(data: NDArray | None = None, label: NDArray | None = None, data_lengths: NDArray | None = None, label_lengths: NDArray | None = None, use_data_lengths: bool = False, use_label_lengths: bool = False, blank_label: Literal["first", "last"] | str = "first", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The CTC loss of each sequence, from scores of shape (time, batch, classes) before the softmax. A row of labels ends at its first 0, or at -1 if the blank is last. One that cannot be aligned has loss 0."""
CTCLoss = ctc_loss
def DeformableConvolution(data: NDArray | None = None, offset: NDArray | None = None, weight: NDArray | None = None, bias: NDArray | None = None, kernel: int | Sequence[int] = ..., stride: int | Sequence[int] = (), dilate: int | Sequence[int] = (), pad: int | Sequence[int] = (), num_filter: int = ..., num_group: int = 1, num_deformable_group: int = 1, workspace: int = 1024, no_bias: bool = False, layout: Literal["NCW", "NCHW", "NCDHW"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Convolve NCHW data with each tap of the kernel moved, at each output pixel, by a (y, x) pair of `offset`."""
def DeformablePSROIPooling(data: NDArray | None = None, rois: NDArray | None = None, trans: NDArray | None = None, spatial_scale: float = ..., output_dim: int = ..., group_size: int = ..., pooled_size: int = ..., part_size: int = 0, sample_per_part: int = 1, trans_std: float = 0.0, no_trans: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """PSROIPooling from bilinear samples, with each bin moved by `trans_std` times the region's size times the (x, y) offset that `trans` holds for its class and part."""
def dequantize(data: NDArray | None = None, min_range: NDArray | None = None, max_range: NDArray | None = None, out_type: Literal["float32"] | str = "float32", out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The floats that integers with this range stand for."""
def div_sqrt_dim(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Divide by the square root of the last axis's size. For integers the root and the quotient are truncated."""
def fft(data: NDArray | None = None, compute_size: int = 128, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The Fourier transform of the last axis, which doubles: real and imaginary parts alternate."""
def foreach(body: Callable[..., object], data: Any, init_states: Any, name: str = "foreach") -> tuple[Any, Any]:
    """Run `outputs, states = body(row, states)` for each row of data. Returns the stacked outputs and last states."""
def getnnz(data: NDArray | None = None, axis: int | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """How many values a matrix stores, in all or along `axis`. For a dense one, how many are not zero."""
def gradientmultiplier(data: NDArray | None = None, scalar: float = 1.0, is_int: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy whose gradient is multiplied by `scalar`. With -1, a gradient reversal layer."""
def group_adagrad_update(weight: NDArray | None = None, grad: NDArray | None = None, history: NDArray | None = None, lr: float = ..., rescale_grad: float = 1.0, clip_gradient: float = -1.0, epsilon: float = 1e-05, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A step of AdaGrad with one rate for each row of a matrix."""
def hawkesll(lda: NDArray | None = None, alpha: NDArray | None = None, beta: NDArray | None = None, state: NDArray | None = None, lags: NDArray | None = None, marks: NDArray | None = None, valid_length: NDArray | None = None, max_time: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """The log-likelihood of each sequence of marked events under a Hawkes process, and its state at max_time. Mark k has intensity lda[k] + alpha[k] * beta[k] * state[k]. Its state decays at rate beta[k], and grows by 1 at each of its events. `lags` holds the times between events. No gradient flows through either state."""
def ifft(data: NDArray | None = None, compute_size: int = 128, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The real part of the inverse of contrib.fft. It is not normalised: divide by the result's last size."""
def index_array(data: NDArray | None = None, axes: int | Sequence[int] | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each element's own position along `axes`, or along all of them, in a new last axis of int64."""
def index_copy(old_tensor: NDArray | None = None, index_vector: NDArray | None = None, new_tensor: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """A copy of old_tensor with the rows of new_tensor at index_vector."""
def interleaved_matmul_encdec_qk(queries: NDArray | None = None, keys_values: NDArray | None = None, heads: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each query's dot product with each key, over the root of their size: (batch * heads, queries, keys)."""
def interleaved_matmul_encdec_valatt(keys_values: NDArray | None = None, attention: NDArray | None = None, heads: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The values, weighted by attention: (queries, batch, heads * size)."""
def interleaved_matmul_selfatt_qk(queries_keys_values: NDArray | None = None, heads: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Each query's dot product with each key, over the root of their size: (batch * heads, length, length)."""
def interleaved_matmul_selfatt_valatt(queries_keys_values: NDArray | None = None, attention: NDArray | None = None, heads: int = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The values, weighted by attention: (length, batch, heads * size)."""
def isfinite(data: NDArray) -> NDArray:
    """1 where data is neither infinite nor NaN, and 0 elsewhere."""
def isinf(data: NDArray) -> NDArray:
    """1 where data is infinite, of either sign, and 0 elsewhere."""
def isnan(data: NDArray) -> NDArray:
    """1 where data is NaN and 0 elsewhere."""
def ModulatedDeformableConvolution(data: NDArray | None = None, offset: NDArray | None = None, mask: NDArray | None = None, weight: NDArray | None = None, bias: NDArray | None = None, kernel: int | Sequence[int] = ..., stride: int | Sequence[int] = (), dilate: int | Sequence[int] = (), pad: int | Sequence[int] = (), num_filter: int = ..., num_group: int = 1, num_deformable_group: int = 1, workspace: int = 1024, no_bias: bool = False, im2col_step: int = 64, layout: Literal["NCW", "NCHW", "NCDHW"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """DeformableConvolution with each moved tap also multiplied by `mask`."""
def mp_adamw_update(weight: NDArray, grad: NDArray, mean: NDArray, var: NDArray, weight32: NDArray, rescale_grad: NDArray | Number, lr: float, eta: float, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-08, wd: float = 0, clip_gradient: float = -1, out: NDArray | None = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """adamw_update on weight32, a float32 copy of the weight, which is updated too."""
def multi_adamw_update(weights: Sequence[NDArray], grads: Sequence[NDArray], mean: Sequence[NDArray], var: Sequence[NDArray], rescale_grad: NDArray | Number, lrs: Sequence[float], wds: Sequence[float], etas: Sequence[float], out: NDArray | Sequence[NDArray] | None = None, name: str | None = None, size: int = 0, **kwargs: Any) -> Any:
    """adamw_update for lists of arrays."""
def multi_lamb_update(weights: Sequence[NDArray], grads: Sequence[NDArray], mean: Sequence[NDArray], var: Sequence[NDArray], step_count: Sequence[int], lrs: Sequence[float], wds: Sequence[float], out: NDArray | Sequence[NDArray] | None = None, num_tensors: int = 0, **kwargs: Any) -> Any:
    """A step of LAMB for lists of arrays."""
def multi_mp_adamw_update(weights: Sequence[NDArray], grads: Sequence[NDArray], mean: Sequence[NDArray], var: Sequence[NDArray], weights32: Sequence[NDArray], rescale_grad: NDArray | Number, lrs: Sequence[float], wds: Sequence[float], etas: Sequence[float], out: NDArray | Sequence[NDArray] | None = None, name: str | None = None, size: int = 0, **kwargs: Any) -> Any:
    """mp_adamw_update for lists of arrays."""
def multi_mp_lamb_update(weights: Sequence[NDArray], grads: Sequence[NDArray], mean: Sequence[NDArray], var: Sequence[NDArray], weights32: Sequence[NDArray], step_count: Sequence[int], lrs: Sequence[float], wds: Sequence[float], out: NDArray | Sequence[NDArray] | None = None, num_tensors: int = 0, **kwargs: Any) -> Any:
    """multi_lamb_update on weights32, float32 copies of the weights, which are updated too."""
def MultiBoxDetection(cls_prob: NDArray | None = None, loc_pred: NDArray | None = None, anchor: NDArray | None = None, clip: bool = True, threshold: float = 0.01, background_id: int = 0, nms_threshold: float = 0.5, force_suppress: bool = False, variances: float | Sequence[float] = (0.1, 0.1, 0.2, 0.2), nms_topk: int = -1, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Rows (class, score, left, top, right, bottom) by falling score, for the anchors whose best class reaches `threshold`. A row that is suppressed or unused has class -1. Class 0 of cls_prob is background and not counted. With an `nms_threshold` outside (0, 1], rows are neither sorted nor suppressed."""
def MultiBoxPrior(data: NDArray | None = None, sizes: float | Sequence[float] = (1.0,), ratios: float | Sequence[float] = (1.0,), clip: bool = False, steps: float | Sequence[float] = (-1.0, -1.0), offsets: float | Sequence[float] = (0.5, 0.5), out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Corners (1, anchors, 4), in fractions of the image, of the anchors at each pixel of a feature map: every size at the first ratio, then the first size at the other ratios. `steps` and `offsets` are (y, x)."""
def MultiBoxTarget(anchor: NDArray | None = None, label: NDArray | None = None, cls_pred: NDArray | None = None, overlap_threshold: float = 0.5, ignore_label: float = -1.0, negative_mining_ratio: float = -1.0, negative_mining_thresh: float = 0.5, minimum_negative_samples: int = 0, variances: float | Sequence[float] = (0.1, 0.1, 0.2, 0.2), out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Each anchor's offsets to its object, their mask, and its class: 0 for background, else the object's plus 1. label's rows are (class, left, top, right, bottom, ...), up to the first of class -1. Each object takes its best free anchor, and each other anchor its best object above `overlap_threshold`. With a positive `negative_mining_ratio`, only the hardest of the rest are background, and the others get `ignore_label`."""
def MultiProposal(cls_prob: NDArray | None = None, bbox_pred: NDArray | None = None, im_info: NDArray | None = None, rpn_pre_nms_top_n: int = 6000, rpn_post_nms_top_n: int = 300, threshold: float = 0.7, rpn_min_size: int = 16, scales: float | Sequence[float] = (4.0, 8.0, 16.0, 32.0), ratios: float | Sequence[float] = (0.5, 1.0, 2.0), feature_stride: int = 16, output_score: bool = False, iou_loss: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Regions of interest in a batch of images: rows (image, left, top, right, bottom), and their scores if `output_score`. The best boxes that survive suppression are repeated as needed to give `rpn_post_nms_top_n` for an image."""
def Proposal(cls_prob: NDArray | None = None, bbox_pred: NDArray | None = None, im_info: NDArray | None = None, rpn_pre_nms_top_n: int = 6000, rpn_post_nms_top_n: int = 300, threshold: float = 0.7, rpn_min_size: int = 16, scales: float | Sequence[float] = (4.0, 8.0, 16.0, 32.0), ratios: float | Sequence[float] = (0.5, 1.0, 2.0), feature_stride: int = 16, output_score: bool = False, iou_loss: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """Regions of interest in one image: rows (image, left, top, right, bottom), and their scores if `output_score`. The best boxes that survive suppression are repeated as needed to give `rpn_post_nms_top_n` for an image."""
def PSROIPooling(data: NDArray | None = None, rois: NDArray | None = None, spatial_scale: float = ..., output_dim: int = ..., pooled_size: int = ..., group_size: int = 0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The mean in each bin of each region, read from the channels that belong to that part of a region (R-FCN)."""
def quadratic(data: NDArray | None = None, a: float = 0.0, b: float = 0.0, c: float = 0.0, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """a * data ** 2 + b * data + c."""
def quantize(data: NDArray | None = None, min_range: NDArray | None = None, max_range: NDArray | None = None, out_type: Literal["int8", "uint8"] | str = "uint8", out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Floats as 8-bit integers, with the range that those stand for. Values outside the range saturate."""
def quantize_asym(data: NDArray | None = None, min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Floats as uint8, `data * scale + shift`, so that 0 and 255 stand for the ends of the range."""
def quantize_v2(data: NDArray | None = None, out_type: Literal["auto", "int8", "uint8"] | str = "int8", min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Like quantize, for the calibrated range or else the data's own. "auto" is uint8 if the calibrated range has no negative values. Data that has 8 bits already is only given its range."""
def quantized_act(data: NDArray | None = None, min_data: NDArray | None = None, max_data: NDArray | None = None, act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"] | str = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """relu, which keeps the range."""
def quantized_batch_norm(data: NDArray | None = None, gamma: NDArray | None = None, beta: NDArray | None = None, moving_mean: NDArray | None = None, moving_var: NDArray | None = None, min_data: NDArray | None = None, max_data: NDArray | None = None, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, axis: int = 1, cudnn_off: bool = False, min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """BatchNorm by the moving statistics, with a result in int8 for the calibrated range or else its own."""
def quantized_concat(*data: NDArray, num_args: int = ..., dim: int = 1, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Join `num_args` arrays in a range that holds them all. The two ends of each one's range follow the arrays."""
def quantized_conv(data: NDArray | None = None, weight: NDArray | None = None, bias: NDArray | None = None, min_data: NDArray | None = None, max_data: NDArray | None = None, min_weight: NDArray | None = None, max_weight: NDArray | None = None, min_bias: NDArray | None = None, max_bias: NDArray | None = None, kernel: int | Sequence[int] = ..., stride: int | Sequence[int] = (), dilate: int | Sequence[int] = (), pad: int | Sequence[int] = (), num_filter: int = ..., num_group: int = 1, workspace: int = 1024, no_bias: bool = False, cudnn_tune: Literal["off", "limited_workspace", "fastest"] | str | None = None, cudnn_off: bool = False, layout: Literal["NCW", "NCHW", "NCDHW", "NHWC", "NDHWC"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Convolution, with a result in int32."""
def quantized_elemwise_add(lhs: NDArray | None = None, rhs: NDArray | None = None, lhs_min: NDArray | None = None, lhs_max: NDArray | None = None, rhs_min: NDArray | None = None, rhs_max: NDArray | None = None, min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """The sum: in 8 bits for a calibrated range, and otherwise in int32."""
def quantized_elemwise_mul(lhs: NDArray | None = None, rhs: NDArray | None = None, lhs_min: NDArray | None = None, lhs_max: NDArray | None = None, rhs_min: NDArray | None = None, rhs_max: NDArray | None = None, min_calib_range: float | None = None, max_calib_range: float | None = None, enable_float_output: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """The product: in float32 if that is enabled, in int8 for a calibrated range, and otherwise in int32."""
def quantized_embedding(data: NDArray | None = None, weight: NDArray | None = None, min_weight: NDArray | None = None, max_weight: NDArray | None = None, input_dim: int = ..., output_dim: int = ..., dtype: Any = ..., sparse_grad: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Rows of an int8 weight, with its range."""
def quantized_flatten(data: NDArray | None = None, min_data: NDArray | None = None, max_data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Join all axes but the first, and keep the range."""
def quantized_fully_connected(data: NDArray | None = None, weight: NDArray | None = None, bias: NDArray | None = None, min_data: NDArray | None = None, max_data: NDArray | None = None, min_weight: NDArray | None = None, max_weight: NDArray | None = None, min_bias: NDArray | None = None, max_bias: NDArray | None = None, num_hidden: int = ..., no_bias: bool = False, flatten: bool = True, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """FullyConnected, with a result in int32."""
def quantized_pooling(data: NDArray | None = None, min_data: NDArray | None = None, max_data: NDArray | None = None, kernel: int | Sequence[int] = (), pool_type: Literal["max", "avg", "sum", "lp"] | str = "max", global_pool: bool = False, cudnn_off: bool = False, pooling_convention: Literal["valid", "full", "same"] | str = "valid", stride: int | Sequence[int] = (), pad: int | Sequence[int] = (), p_value: int | None = None, count_include_pad: bool | None = None, layout: Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"] | str | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """Pooling by "max" or "avg", which keeps the range."""
def quantized_rnn(data: NDArray | None = None, parameters: NDArray | None = None, state: NDArray | None = None, state_cell: NDArray | None = None, data_scale: NDArray | None = None, data_shift: NDArray | None = None, state_size: int = ..., num_layers: int = ..., bidirectional: bool = False, mode: Literal["gru", "lstm", "rnn_relu", "rnn_tanh"] | str = ..., p: float = 0.0, state_outputs: bool = False, projection_size: int | None = None, lstm_state_clip_min: float | None = None, lstm_state_clip_max: float | None = None, lstm_state_clip_nan: bool = False, use_sequence_length: bool = False, out: Any = None, name: str | None = None, *, quantized: bool = True, **kwargs: Any) -> Any:
    """An LSTM on what quantize_asym gives. Its weights, states and results are floats."""
def rand_zipfian(true_classes: NDArray, num_sampled: int, range_max: int, ctx: Context | None = None) -> tuple[NDArray, NDArray, NDArray]:
    """Classes below range_max, drawn with replacement: class c in proportion to log((c + 2) / (c + 1)). Returns them, how often each of true_classes is expected among them, and how often each of them is."""
def requantize(data: NDArray | None = None, min_range: NDArray | None = None, max_range: NDArray | None = None, out_type: Literal["auto", "int8", "uint8"] | str = "int8", min_calib_range: float | None = None, max_calib_range: float | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> list[NDArray]:
    """int32 as 8-bit integers, for the calibrated range or else the data's own."""
def ROIAlign(data: NDArray | None = None, rois: NDArray | None = None, pooled_size: int | Sequence[int] = ..., spatial_scale: float = ..., sample_ratio: int = -1, position_sensitive: bool = False, aligned: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """The mean of bilinear samples in each bin of each region (image, x1, y1, x2, y2): `sample_ratio` along each axis, or about one per pixel. With `position_sensitive` each bin reads channels of its own."""
def round_ste(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """round(data), with the gradient passed straight through."""
def RROIAlign(data: NDArray | None = None, rois: NDArray | None = None, pooled_size: int | Sequence[int] = ..., spatial_scale: float = ..., sampling_ratio: int = -1, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """ROIAlign for regions (image, x, y, width, height, degrees) that are turned anticlockwise about their centre."""
def sign_ste(data: NDArray | None = None, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """sign(data), with the gradient passed straight through."""
def SparseEmbedding(data: NDArray | None = None, weight: NDArray | None = None, input_dim: int = ..., output_dim: int = ..., dtype: Any = ..., sparse_grad: bool = False, out: Any = None, name: str | None = None, **kwargs: Any) -> NDArray:
    """Embedding, with a row-sparse gradient whatever `sparse_grad` says."""
def SyncBatchNorm(data: NDArray | None = None, gamma: NDArray | None = None, beta: NDArray | None = None, moving_mean: NDArray | None = None, moving_var: NDArray | None = None, eps: float = 0.001, momentum: float = 0.9, fix_gamma: bool = True, use_global_stats: bool = False, output_mean_var: bool = False, ndev: int = 1, key: str = ..., out: Any = None, name: str | None = None, **kwargs: Any) -> Any:
    """BatchNorm_v1 by the statistics of the whole batch: over all workers, or over `ndev` threads with one `key`."""
def while_loop(cond: Callable[..., object], func: Callable[..., object], loop_vars: Any, max_iterations: Any = None, name: str = "while_loop") -> tuple[Any, Any]:
    """Run `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` holds, at most `max_iterations` times. Returns the outputs, stacked and padded with zeros to `max_iterations` rows, and the last loop_vars."""
