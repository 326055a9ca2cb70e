"""A realistic call of every operator, and a few more (NAME/variant) where models use one in very different ways.

Sizes come from real models: ResNet, BERT, SSD, Faster R-CNN, FlowNet, DeepAR. Never change one to improve a ratio.
"""

import numpy as np
from operator_inputs import (
    Call,
    Input,
    annotations,
    boxes,
    detections,
    distinct,
    distributions,
    given,
    integers,
    normal,
    positive_definite,
    regions,
    rotated_regions,
    triangular,
    uniform,
)

CASES = {}
# These are timed on regluon alone.
NO_REFERENCE = {
    "WarpCTC": "a plug-in that MXNet's wheels were built without",
    "logsumexp": "not in MXNet 1.9.1",
    "_square_sum": "MXNet takes only sparse input",
    "_contrib_group_adagrad_update": "MXNet takes only sparse gradients",
    "BatchNorm_v1": "MXNet's mx.nd function has no place for the auxiliary states",
    "IdentityAttachKLSparseReg": "MXNet's mx.nd function has no place for the auxiliary state",
    "_contrib_fft": "GPU only in MXNet",
    "_contrib_ifft": "GPU only in MXNet",
    "_contrib_count_sketch": "GPU only in MXNet",
}
NO_BACKWARD_REFERENCE = {
    **NO_REFERENCE,
    "_contrib_ModulatedDeformableConvolution": "GPU only in MXNet",
    "_contrib_SparseEmbedding": "MXNet writes only a sparse gradient",
}


def case(names, *inputs, prefix="", **options):
    for name in names.split():
        CASES[prefix + name] = Call(*inputs, **options)


def contrib(names, *inputs, **options):
    case(names, *inputs, prefix="_contrib_", **options)


def linalg(names, *inputs, **options):
    case(names, *inputs, prefix="_linalg_", **options)


HIDDEN = (8, 128, 768)  # a transformer's batch, tokens and features
X, UNIT, MASK = normal(*HIDDEN), uniform(*HIDDEN), integers(*HIDDEN, high=2)
MAPS, CHANNELS = normal(8, 64, 56, 56), uniform(64)
LOGITS, LABELS = normal(256, 1000), integers(256, high=1000)
SCORES = normal(96, 128, 128)  # attention weights
STEPS, LENGTHS = normal(128, 32, 256), integers(32, low=1, high=129)

# Elementwise.
case("abs sign negative square relu ceil floor trunc fix round rint cbrt exp expm1 sin cos tan arctan sinh cosh", X)
case("tanh arcsinh degrees radians erf sigmoid softsign hard_sigmoid _copy BlockGrad make_loss MakeLoss", X)
case("reciprocal sqrt rsqrt rcbrt log log2 log10 log1p arcsin arccos arctanh erfinv gamma gammaln", UNIT)
case("arccosh", uniform(*HIDDEN, low=1.1, high=9))
case("logical_not", MASK)
case("clip", X, a_min=0, a_max=6)
case("smooth_l1", X, scalar=1.0)
case("Cast amp_cast", X, dtype="float16")
case("amp_multicast", X, X, num_outputs=2)  # on a CPU, MXNet refuses float16 here
case("_copyto", X, X, into=slice(1, 2))
case("elemwise_add elemwise_sub elemwise_mul elemwise_div _mod _maximum _minimum _hypot", X, UNIT)
case("add sub mul div mod maximum minimum hypot", X, uniform(1, 1, 768), prefix="broadcast_")
case("_power", UNIT, X)
case("broadcast_power", UNIT, normal(1, 1, 768))
for name in ("plus", "minus", "rminus", "mul", "div", "mod", "rpower", "maximum", "minimum", "hypot"):
    case(f"_{name}_scalar", X, scalar=0.7, is_int=False)
case("_rdiv_scalar _rmod_scalar _power_scalar", UNIT, scalar=0.7, is_int=False)
for name in ("equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"):
    case(f"_{name}", X, X, backward=False)
    case(f"broadcast_{name}", X, normal(1, 1, 768), backward=False)
    case(f"_{name}_scalar", X, scalar=0.5, is_int=False, backward=False)
for name in ("logical_and", "logical_or", "logical_xor"):
    case(f"_{name}", MASK, MASK)
    case(f"broadcast_{name}", MASK, integers(8, 128, 1, high=2))
    case(f"_{name}_scalar", MASK, scalar=1)
contrib("round_ste sign_ste div_sqrt_dim", X)
contrib("gradientmultiplier", X, scalar=-0.5, is_int=False)
contrib("quadratic", X, a=0.5, b=2, c=1)
case("_identity_with_attr_like_rhs", X, X)
case("_scatter_elemwise_div", X, UNIT)
case("_scatter_plus_scalar _scatter_minus_scalar", X, scalar=0.7, is_int=False)
case("cast_storage", X, stype="default")
case("add_n", X, X, X, X)
case("where", MASK, X, X)

# Layers.
case("Activation", MAPS, act_type="relu")
for kind in ("sigmoid", "tanh", "softrelu"):
    case(f"Activation/{kind}", X, act_type=kind)
case("LeakyReLU", MAPS, slope=0.1)
case("LeakyReLU/prelu", MAPS, CHANNELS, act_type="prelu")
for kind in ("gelu", "elu", "selu"):
    case(f"LeakyReLU/{kind}", X, act_type=kind)
case("Dropout", X, p=0.1, training=True)
case("FullyConnected", normal(256, 768), normal(768, 768), normal(768), num_hidden=768)
WORDS, VOCABULARY = integers(32, 128, high=10000), normal(10000, 256)
case("Embedding _contrib_SparseEmbedding", WORDS, VOCABULARY, input_dim=10000, output_dim=256)
SAME = {"kernel": (3, 3), "pad": (1, 1)}
FEATURES, FILTERS = normal(2, 128, 28, 28), normal(128, 128, 3, 3)
case("Convolution Convolution_v1", FEATURES, FILTERS, normal(128), num_filter=128, **SAME)
case("Convolution/depthwise", MAPS, normal(64, 1, 3, 3), num_filter=64, num_group=64, no_bias=True, **SAME)
case("Convolution/1x1", normal(2, 512, 28, 28), normal(128, 512, 1, 1), kernel=(1, 1), num_filter=128, no_bias=True)
DOUBLING = {"kernel": (4, 4), "stride": (2, 2), "pad": (1, 1)}
case("Deconvolution", normal(8, 128, 16, 16), normal(128, 64, 4, 4), num_filter=64, **DOUBLING)
DEFORMED, OFFSETS = {"num_filter": 128, "no_bias": True, **SAME}, normal(2, 18, 28, 28)
contrib("DeformableConvolution", FEATURES, OFFSETS, FILTERS, **DEFORMED)
contrib("ModulatedDeformableConvolution", FEATURES, OFFSETS, uniform(2, 9, 28, 28), FILTERS, **DEFORMED)
case("im2col", FEATURES, **SAME)
case("col2im", normal(2, 128 * 9, 28 * 28), output_size=(28, 28), **SAME)
case("Pooling Pooling_v1", normal(4, 64, 112, 112), stride=(2, 2), **SAME)
case("Pooling/2x2", MAPS, kernel=(2, 2), stride=(2, 2))
case("Pooling/avg", normal(4, 192, 35, 35), pool_type="avg", **SAME)
case("Pooling/global", normal(8, 2048, 7, 7), pool_type="avg", global_pool=True)
contrib("AdaptiveAvgPooling2D", normal(1, 512, 60, 60), output_size=(6, 6))
NORMALIZED = (MAPS, CHANNELS, CHANNELS, *[uniform(64, learned=False)] * 2)
case("BatchNorm BatchNorm_v1 _contrib_BatchNormWithReLU", *NORMALIZED, fix_gamma=False)
contrib("SyncBatchNorm", *NORMALIZED, fix_gamma=False, key="benchmark")
case("LayerNorm", X, uniform(768), normal(768))
case("InstanceNorm", MAPS, CHANNELS, CHANNELS)
case("GroupNorm", MAPS, uniform(32), normal(32), num_groups=32)
case("L2Normalization", normal(1, 512, 38, 38), mode="channel")
case("LRN", normal(8, 96, 27, 27), nsize=5)
case("moments", MAPS, axes=(0, 2, 3))
contrib("BilinearResize2D", normal(1, 256, 32, 32), height=64, width=64)
case("UpSampling", normal(2, 256, 26, 26), scale=2, sample_type="nearest")
for name, mode, gates in (("RNN", "lstm", 4), ("RNN/gru", "gru", 3)):
    weights, states = normal(2 * gates * 200 * 402, scale=0.05), [normal(2, 32, 200)] * (gates - 2)
    case(name, normal(35, 32, 200), weights, *states, state_size=200, num_layers=2, mode=mode)
contrib("interleaved_matmul_selfatt_qk", normal(128, 8, 2304), heads=12)
contrib("interleaved_matmul_selfatt_valatt", normal(128, 8, 2304), SCORES, heads=12)
contrib("interleaved_matmul_encdec_qk", normal(128, 8, 768), normal(128, 8, 1536), heads=12)
contrib("interleaved_matmul_encdec_valatt", normal(128, 8, 1536), SCORES, heads=12)
case("SequenceMask SequenceLast SequenceReverse", STEPS, LENGTHS, use_sequence_length=True)
case("Custom", X, op_type="benchmark_double")

# Losses.
case("softmax softmin", SCORES)
case("log_softmax SoftmaxActivation", LOGITS)
case("softmax_cross_entropy SoftmaxOutput SVMOutput", LOGITS, LABELS)
case("LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput", LOGITS, integers(256, 1000, high=2))
case("IdentityAttachKLSparseReg", uniform(256, 1000), uniform(1000, learned=False))
case("CTCLoss", normal(80, 32, 37), integers(32, 12, low=1, high=37))
case("WarpCTC", normal(80 * 32, 37), integers(32 * 12, low=1, high=37), label_length=12, input_length=80)

# Shapes and indices.
case("Flatten shape_array size_array zeros_like ones_like", MAPS)
case("Reshape", X, shape=(0, 0, 12, -1))
case("reshape_like", X, normal(1024, 768, learned=False))
case("expand_dims", X, axis=1)
case("squeeze", normal(8, 1, 128, 768), axis=1)
case("transpose", normal(8, 128, 12, 64), axes=(0, 2, 1, 3))
case("transpose/nhwc", MAPS, axes=(0, 2, 3, 1))
case("transpose/matrix", normal(1024, 768))
case("SwapAxis", X, dim1=0, dim2=1)
case("broadcast_to", normal(8, 1, 768), shape=HIDDEN)
case("broadcast_axis", normal(8, 1, 768), axis=1, size=128)
case("broadcast_like", normal(8, 1, 768), X)
case("Concat", MAPS, normal(8, 32, 56, 56), dim=1)
case("_rnn_param_concat", *[normal(800 * 200)] * 4, *[normal(800)] * 4, dim=0)
case("stack", *[normal(32, 650)] * 35)
case("SliceChannel", X, num_outputs=3, axis=2)
case("_split_v2", X, indices=(0, 256, 512), axis=2)
case("tile", normal(1, 128, 768), reps=(8, 1, 1))
case("repeat", normal(2, 128, 768), repeats=4, axis=0)
case("reverse", STEPS, axis=0)
for name, mode in (("Pad", "reflect"), ("Pad/constant", "constant")):
    case(name, MAPS, mode=mode, pad_width=(0, 0, 0, 0, 1, 1, 1, 1))
case("depth_to_space space_to_depth", MAPS, block_size=2)
case("diag", normal(1024, 1024))
case("slice", X, begin=(None, 1, 0), end=(None, 128, 512))
case("slice_axis", X, axis=2, begin=0, end=384)
case("slice_like", MAPS, normal(8, 64, 50, 50, learned=False), axes=(2, 3))
case("Crop", MAPS, h_w=(50, 50), center_crop=True)
case("_slice_assign", X, normal(8, 64, 768), begin=(0, 32), end=(8, 96), backward=False)
case("_slice_assign_scalar", X, begin=(0, 32), end=(8, 96), backward=False)
case("take", VOCABULARY, WORDS)
case("pick", LOGITS, LABELS)
case("batch_take", LOGITS, integers(256, high=1000, dtype="int32"), backward=False)
case("one_hot", LABELS, depth=1000)
case("_onehot_encode", LABELS, LOGITS, backward=False)
case("fill_element_0index", LOGITS, normal(256), LABELS, backward=False)
POSITIONS = Input(lambda rng: np.stack(np.divmod(rng.permutation(1024)[:160], 128)), learned=False)  # masked tokens
case("gather_nd", X, POSITIONS)
case("scatter_nd", normal(160, 768), POSITIONS, shape=HIDDEN)
case("_scatter_set_nd", X, normal(160, 768), POSITIONS, shape=HIDDEN, into=slice(1))
contrib("boolean_mask", normal(1024, 768), integers(1024, high=2))
contrib("index_copy", normal(1024, 768), distinct(160, 1024), normal(160, 768))
contrib("index_array", normal(8, 128, 128), backward=False)
case("_ravel_multi_index", integers(3, 100000, high=80), shape=(80, 128, 128))
case("_unravel_index", integers(100000, high=80 * 128 * 128), shape=(80, 128, 128))
case("_zeros _ones", shape=HIDDEN)
case("_full", shape=HIDDEN, value=0.5)
case("_arange", start=0, stop=100000)
case("_linspace", start=0, stop=1, num=100000)
case("_eye", N=512)
contrib("arange_like", X, axis=1, backward=False)

# Reductions, orderings and products.
case("sum mean nansum max min logsumexp _square_sum norm", X, axis=-1)
case("_np_cumsum", X, axis=1)
case("sum/channels", MAPS, axis=(0, 2, 3))
case("prod nanprod", uniform(*HIDDEN, low=0.9, high=1.1), axis=-1)
case("argmax argmin argsort", LOGITS, axis=1, backward=False)
case("argmax_channel", LOGITS, backward=False)
case("sort", LOGITS, axis=1)
case("topk", LOGITS, k=5, backward=False)
case("_histogram", X, bin_cnt=256, range=(-4, 4), backward=False)
contrib("allclose", X, X, backward=False)
case("dot", normal(256, 768), normal(768, 768))
case("batch_dot", normal(96, 128, 64), normal(96, 128, 64), transpose_b=True)
case("khatri_rao", normal(128, 32), normal(128, 32), backward=False)
contrib("fft", normal(256, 1024))
contrib("ifft", normal(256, 2048))
SIGNS = Input(lambda rng: rng.choice([-1, 1], (1, 512)), learned=False)
contrib("count_sketch", normal(784, 512), integers(1, 512, high=8000), SIGNS, out_dim=8000)
MATRICES, COVARIANCES, FACTORS = normal(32, 64, 64), positive_definite(32, 64), triangular(32, 64)
linalg("gemm2", MATRICES, MATRICES)
linalg("gemm", MATRICES, MATRICES, MATRICES)
linalg("syrk gelqf extractdiag extracttrian", MATRICES)
linalg("trmm trsm", FACTORS, MATRICES)
linalg("potrf inverse det slogdet syevd", COVARIANCES)
linalg("potri sumlogdiag", FACTORS)
linalg("makediag", normal(32, 64))
linalg("maketrian", normal(32, 64 * 65 // 2))

# Detection and warping.
ANCHORS, BACKBONE, ROIS = boxes(1, 8732), normal(1, 256, 38, 50), regions(128, 600)
NMS = {"overlap_thresh": 0.45, "valid_thresh": 0.01, "topk": 400, "id_index": 0}
contrib("box_nms", detections(4, 8732, 20), **NMS)
contrib("box_iou", boxes(8732), boxes(40))
contrib("bipartite_matching", uniform(1, 8732, 20), threshold=1e-12, backward=False)
MATCHES = (integers(4, 512, low=-1, high=2), integers(4, 512, high=20), boxes(4, 512), boxes(4, 20))
contrib("box_encode", *MATCHES, given([0] * 4), given([0.1, 0.1, 0.2, 0.2]))
contrib("box_decode", normal(4, 8732, 4), ANCHORS, std0=0.1, std1=0.1, std2=0.2, std3=0.2, backward=False)
contrib("MultiBoxPrior", normal(1, 512, 38, 38), sizes=(0.1, 0.141), ratios=(1, 2, 0.5), backward=False)
contrib("MultiBoxTarget", ANCHORS, annotations(4, 20, 20), normal(4, 21, 8732), negative_mining_ratio=3, backward=False)
CLASSES = distributions(4, 21, 8732, axis=1)
contrib("MultiBoxDetection", CLASSES, normal(4, 8732 * 4), ANCHORS, nms_threshold=0.45, nms_topk=400, backward=False)
for name, batch in (("Proposal", 1), ("MultiProposal", 2)):
    proposed = (uniform(batch, 24, 38, 50), normal(batch, 48, 38, 50, scale=0.2), given([[600, 800, 1]] * batch))
    contrib(name, *proposed, backward=False)
case("ROIPooling", BACKBONE, ROIS, pooled_size=(7, 7), spatial_scale=1 / 16)
POOLED = {"pooled_size": (7, 7), "spatial_scale": 1 / 16}
contrib("ROIAlign", BACKBONE, ROIS, sample_ratio=2, **POOLED)
contrib("RROIAlign", BACKBONE, rotated_regions(128, 600), sampling_ratio=2, backward=False, **POOLED)
SENSITIVE, PARTS = normal(1, 21 * 49, 38, 50), {"spatial_scale": 1 / 16, "output_dim": 21, "pooled_size": 7}
contrib("PSROIPooling", SENSITIVE, ROIS, group_size=7, **PARTS)
SHIFTED = {"group_size": 7, "part_size": 7, "sample_per_part": 4, "trans_std": 0.1}
contrib("DeformablePSROIPooling", SENSITIVE, ROIS, normal(128, 2, 7, 7), **SHIFTED, **PARTS)
AFFINE = Input(lambda rng: np.array([1, 0, 0, 0, 1, 0]) + 0.1 * rng.standard_normal((8, 6)))
case("BilinearSampler", MAPS, uniform(8, 2, 56, 56, low=-1, high=1))
case("GridGenerator", AFFINE, transform_type="affine", target_shape=(224, 224))
case("SpatialTransformer", MAPS, AFFINE, target_shape=(56, 56), transform_type="affine", sampler_type="bilinear")
case("Correlation", normal(1, 64, 48, 64), normal(1, 64, 48, 64), max_displacement=4, pad_size=4)

# Images, as a data loader sees them.
PHOTO, CROP = integers(375, 500, 3, high=256, dtype="uint8"), integers(224, 224, 3, high=256, dtype="uint8")
case("_image_resize", PHOTO, size=(256,), keep_ratio=True)
case("_image_crop", PHOTO, x=100, y=50, width=224, height=224)
case("to_tensor flip_left_right flip_top_bottom random_flip_left_right random_flip_top_bottom", CROP, prefix="_image_")
case("_image_normalize", uniform(3, 224, 224), mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
case("brightness contrast saturation hue", CROP, prefix="_image_random_", min_factor=0.6, max_factor=1.4)
case("_image_random_color_jitter", CROP, brightness=0.4, contrast=0.4, saturation=0.4, hue=0.1)
case("_image_adjust_lighting", CROP, alpha=(0.05, -0.02, 0.1))
case("_image_random_lighting", CROP, alpha_std=0.1)

# Random numbers and densities: 100 paths for each of 1024 forecasts.
DRAWS = (1024, 100)
RATES, CHANCES, COUNTS = uniform(1024, low=1, high=9), uniform(1024), integers(1024, low=1, high=9)
for name, attrs, parameters, sample in (
    ("uniform", {}, (uniform(1024, low=-1, high=0), RATES), uniform(*DRAWS)),
    ("normal", {}, (CHANCES, RATES), normal(*DRAWS)),
    ("gamma", {"alpha": 2.5, "beta": 0.5}, (RATES, CHANCES), uniform(*DRAWS)),
    ("exponential", {"lam": 2}, (RATES,), uniform(*DRAWS)),
    ("poisson", {"lam": 4}, (RATES,), integers(*DRAWS, high=12)),
    ("negative_binomial", {"k": 3, "p": 0.4}, (COUNTS, CHANCES), integers(*DRAWS, high=12)),
    ("generalized_negative_binomial", {"mu": 4, "alpha": 0.3}, (RATES, CHANCES), integers(*DRAWS, high=12)),
):
    case(f"_random_{name}", shape=DRAWS, **attrs)
    case(f"_random_{name}_like", normal(*DRAWS), backward=False, **attrs)
    case(f"_sample_{name}", *parameters, shape=100, backward=False)
    case(f"_random_pdf_{name}", sample, *parameters, is_log=True)
case("_random_pdf_dirichlet", distributions(*DRAWS, 8), uniform(1024, 8, low=0.5, high=3), is_log=True)
case("_random_randint", low=0, high=10000, shape=DRAWS)
case("_sample_multinomial", distributions(32, 10000), backward=False)
case("_sample_unique_zipfian", range_max=793471, shape=(1, 8192))
case("_shuffle", normal(1024, 768), backward=False)
PROCESS = (uniform(32, 10), uniform(10), uniform(10), uniform(32, 10, learned=False))
EVENTS = (uniform(32, 200, learned=False), integers(32, 200, high=10, dtype="int32"), integers(32, low=100, high=201))
contrib("hawkesll", *PROCESS, *EVENTS, given([200] * 32))

# Optimizers, on one of a transformer's matrices, or on the parameters of a residual block.
WEIGHT, HALF, STATE = normal(768, 768), normal(768, 768, dtype="float16"), uniform(768, 768)
ONE, STEP = given([1]), {"lr": 0.001, "wd": 0.0001, "into": slice(1)}
for name, states, attrs in (
    ("sgd", 0, {}),
    ("sgd_mom", 1, {"momentum": 0.9}),
    ("nag_mom", 1, {"momentum": 0.9}),
    ("signsgd", 0, {}),
    ("signum", 1, {"momentum": 0.9}),
    ("rmsprop", 1, {}),
    ("ftml", 3, {"t": 10}),
    ("ftrl", 2, {}),
    ("adam", 2, {}),
):
    case(f"{name}_update", WEIGHT, WEIGHT, *[STATE] * states, **attrs, **STEP)
    if name in ("sgd", "sgd_mom", "nag_mom"):
        case(f"mp_{name}_update", HALF, HALF, *[STATE] * states, WEIGHT, **attrs, **STEP)
case("rmspropalex_update", WEIGHT, WEIGHT, uniform(768, 768, low=1, high=2), STATE, STATE, **STEP)
contrib("group_adagrad_update", WEIGHT, WEIGHT, uniform(768, 1), lr=0.001, into=slice(1))
case("_adamw_update", WEIGHT, WEIGHT, STATE, STATE, ONE, eta=1, **STEP)
case("_mp_adamw_update", HALF, HALF, STATE, STATE, WEIGHT, ONE, eta=1, **STEP)
case("lamb_update_phase1", WEIGHT, WEIGHT, STATE, STATE, t=10, wd=0.01, backward=False)
case("mp_lamb_update_phase1", HALF, HALF, STATE, STATE, WEIGHT, t=10, wd=0.01, backward=False)
case("lamb_update_phase2", WEIGHT, WEIGHT, ONE, ONE, lr=0.001, into=slice(1))
case("mp_lamb_update_phase2", HALF, WEIGHT, ONE, ONE, WEIGHT, lr=0.001, into=slice(1))
BLOCK, EACH = [(256, 256, 3, 3), (256,), (256,), (256, 1024, 1, 1)], (0.001,) * 4
for mp, dtype in (("", "float32"), ("mp_", "float16")):
    for states, name, extra, attrs in (
        (0, "multi_{}sgd", (), {"lrs": EACH, "wds": EACH}),
        (1, "multi_{}sgd_mom", (), {"lrs": EACH, "wds": EACH, "momentum": 0.9}),
        (0, "preloaded_multi_{}sgd", [given(EACH)] * 2, {}),
        (1, "preloaded_multi_{}sgd_mom", [given(EACH)] * 2, {"momentum": 0.9}),
        (2, "_multi_{}adamw", [ONE], {"lrs": EACH, "wds": EACH, "etas": (1,) * 4}),
        (2, "_multi_{}lamb", (), {"learning_rates": EACH, "wds": EACH, "step_count": (10,) * 4}),
    ):
        groups = [[normal(*shape, dtype=dtype)] * 2 + [uniform(*shape)] * (states + bool(mp)) for shape in BLOCK]
        flat, count = [spec for group in groups for spec in group], "num_tensors" if "lamb" in name else "num_weights"
        case(
            f"{name.format(mp)}_update", *flat, *extra, into=slice(0, len(flat), len(groups[0])), **attrs, **{count: 4}
        )
case("multi_sum_sq multi_all_finite reset_arrays", *[normal(*shape) for shape in BLOCK], num_arrays=4, backward=False)
case("all_finite", WEIGHT, backward=False)
case("multi_lars", *[uniform(161)] * 4, eta=0.001, eps=1e-8, backward=False)
