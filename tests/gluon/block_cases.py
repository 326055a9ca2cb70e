"""The layers and losses that are compared with MXNet's. `record_blocks.py` writes what MXNet answered."""

import importlib
import operator

import numpy as np

from gluon.observe import Case, normal


def _cases(module, rows):
    """Each row is a class, its arguments, its inputs and perhaps options of the Case."""
    cases = {}
    for name, kwargs, inputs, *options in rows:
        label = "-".join([name, *(f"{key}={value}" for key, value in kwargs.items()), str(len(inputs))])

        def build(mx, name=name, kwargs=kwargs):
            return operator.attrgetter(f"{module}.{name}")(mx.gluon)(**kwargs)

        cases[label.replace(" ", "")] = Case(build, inputs, **(options[0] if options else {}))
    if len(cases) != len(rows):
        raise ValueError("Two rows have the same label.")
    return cases


def floats(*values):
    return np.array(values, "float32")


def chances(name, shape):
    return 1 / (1 + np.exp(-normal(name, shape)))


ROWS, LINE, IMAGE, VOLUME = [(3, 4)], [(2, 4, 5)], [(2, 4, 5, 4)], [(1, 2, 3, 4, 3)]
NO_GRAPH, PREDICTING = {"graph": False}, {"training": False}


def _stack(mx, kind):
    nn = mx.gluon.nn
    net = getattr(nn, kind)()
    with net.name_scope():
        net.add(
            nn.Conv2D(2, 3, activation="tanh"), nn.BatchNorm(), nn.MaxPool2D(2), nn.Dense(3), nn.Dense(2, "sigmoid")
        )
    return net


LAYERS = _cases(
    "nn",
    [
        ("Dense", {"units": 3}, LINE),
        ("Dense", {"units": 3, "activation": "relu", "use_bias": False, "flatten": False, "in_units": 5}, LINE),
        ("Dense", {"units": 2, "dtype": "float64"}, [normal("x", (3, 4)).astype("float64")]),
        ("Embedding", {"input_dim": 4, "output_dim": 3}, [floats([0, 3], [3, 1])]),
        ("Dropout", {"rate": 0}, ROWS),
        ("Dropout", {"rate": 0.3, "axes": (1,)}, ROWS, PREDICTING),
        ("Flatten", {}, LINE),
        ("ReflectionPad2D", {"padding": 2}, [(1, 1, 3, 4)]),
        ("ReflectionPad2D", {"padding": (0, 0, 0, 0, 1, 0, 2, 1)}, [(1, 1, 3, 4)]),
        ("HybridLambda", {"function": "tanh"}, ROWS),
        ("HybridLambda", {"function": "broadcast_mul"}, [(3, 4), (1, 4)]),
        ("Lambda", {"function": "exp"}, ROWS, NO_GRAPH),
        *[("Activation", {"activation": name}, ROWS) for name in ("relu", "sigmoid", "tanh", "softrelu", "softsign")],
        ("LeakyReLU", {"alpha": 0.1}, ROWS),
        ("PReLU", {}, LINE),
        ("PReLU", {"in_channels": 4}, LINE),
        ("ELU", {"alpha": 0.5}, ROWS),
        ("SELU", {}, [chances("x", (3, 4))]),  # below zero, MXNet had the wrong gradient
        ("GELU", {}, ROWS),
        ("Swish", {"beta": 2.0}, ROWS),
        ("BatchNorm", {}, LINE),
        ("BatchNorm", {"axis": -1, "momentum": 0.5, "epsilon": 0.1, "in_channels": 5}, LINE),
        ("BatchNorm", {"center": False, "use_global_stats": True}, LINE),
        ("BatchNormReLU", {}, IMAGE),
        ("InstanceNorm", {}, LINE),
        ("InstanceNorm", {"axis": 2, "scale": True, "center": False, "epsilon": 0.1}, LINE),
        ("LayerNorm", {}, LINE),
        ("LayerNorm", {"axis": 1, "scale": False, "in_channels": 4, "epsilon": 0.1}, LINE),
        ("GroupNorm", {"num_groups": 2, "epsilon": 0.1}, LINE),
        ("Conv1D", {"channels": 2, "kernel_size": 3, "strides": 2, "padding": 1}, LINE),
        ("Conv2D", {"channels": 2, "kernel_size": (3, 2), "activation": "relu"}, IMAGE),
        ("Conv2D", {"channels": 6, "kernel_size": 2, "dilation": 2, "groups": 2, "use_bias": False}, IMAGE),
        ("Conv2D", {"channels": 2, "kernel_size": 1, "groups": 2, "in_channels": 4, "strides": (2, 1)}, IMAGE),
        ("Conv3D", {"channels": 2, "kernel_size": 2, "padding": (1, 0, 0)}, VOLUME),
        ("Conv1DTranspose", {"channels": 2, "kernel_size": 3, "strides": 2, "output_padding": 1}, LINE),
        ("Conv2DTranspose", {"channels": 2, "kernel_size": 3, "padding": 1, "groups": 2, "in_channels": 4}, IMAGE),
        ("Conv2DTranspose", {"channels": 1, "kernel_size": 2, "strides": 2, "use_bias": False}, IMAGE),
        ("MaxPool1D", {}, LINE),
        ("MaxPool2D", {"pool_size": 3, "strides": 2, "ceil_mode": True}, IMAGE),
        ("MaxPool3D", {"padding": 1}, VOLUME),
        ("AvgPool1D", {"pool_size": 3, "padding": 1, "layout": "NWC"}, LINE),
        ("AvgPool2D", {"pool_size": (3, 2), "padding": 1, "count_include_pad": False}, IMAGE),
        ("AvgPool3D", {"strides": 1}, VOLUME),
        ("GlobalAvgPool2D", {"layout": "NHWC"}, IMAGE),
        *[(f"Global{kind}Pool{n}D", {}, x) for kind in ("Max", "Avg") for n, x in ((1, LINE), (2, IMAGE), (3, VOLUME))],
    ],
) | {kind: Case(lambda mx, kind=kind: _stack(mx, kind), IMAGE) for kind in ("Sequential", "HybridSequential")}

PAIR, WEIGHTS, CLASSES = [(3, 4), (3, 4)], floats([1], [0], [2.5]), floats(0, 3, 1)
BINARY, SIGNS = (normal("label", (3, 4)) > 0).astype("float32"), np.sign(normal("label", (3, 4)))
COUNTS = floats([1, 2, 5, 1], [3, 1, 1, 2], [7, 1, 2, 4])
WORDS = floats([0, 1, -1], [2, 2, 1])

LOSSES = _cases(
    "loss",
    [
        ("L2Loss", {}, [(3, 1), (3,)]),
        ("L2Loss", {"weight": 3, "batch_axis": 1}, [*PAIR, WEIGHTS]),
        ("L1Loss", {}, [(3,), (3,)]),
        ("L1Loss", {"weight": 3}, [*PAIR, WEIGHTS]),
        ("HuberLoss", {"rho": 0.7}, [*PAIR, WEIGHTS]),
        ("SigmoidBCELoss", {}, [floats([0, 90, -90, 1.5]), floats([1, 0, 1, 0])]),
        ("SigmoidBCELoss", {"weight": 2}, [(3, 4), BINARY, WEIGHTS, chances("w", (1, 4))]),
        ("SigmoidBCELoss", {"from_sigmoid": True}, [chances("p", (3, 4)), BINARY]),
        ("SigmoidBCELoss", {"from_sigmoid": True}, [chances("p", (3, 4)), BINARY, WEIGHTS, chances("w", (1, 4))]),
        ("LogisticLoss", {}, [(3, 4), SIGNS]),
        ("LogisticLoss", {"label_format": "binary"}, [(3, 4), BINARY, WEIGHTS]),
        ("SoftmaxCELoss", {}, [(3, 4), CLASSES]),
        ("SoftmaxCELoss", {"weight": 2}, [(3, 4), CLASSES.astype("int32"), WEIGHTS]),
        ("SoftmaxCELoss", {"axis": 1}, [(3, 2, 4), BINARY]),
        ("SoftmaxCELoss", {"sparse_label": False, "from_logits": True}, [(3, 4), chances("l", (3, 4))]),
        ("KLDivLoss", {}, [(3, 4), chances("l", (3, 4)), WEIGHTS]),
        ("KLDivLoss", {"from_logits": False, "axis": 0}, [(3, 4), chances("l", (3, 4))]),
        ("CTCLoss", {}, [(2, 5, 4), WORDS]),
        ("CTCLoss", {"layout": "TNC", "label_layout": "TN"}, [(5, 2, 4), WORDS.T]),
        ("CTCLoss", {"weight": 2}, [(2, 5, 4), abs(WORDS), floats(4, 5), floats(2, 2), floats(1, 3)]),
        ("HingeLoss", {"margin": 0.5}, [(3, 4), SIGNS, WEIGHTS]),
        ("SquaredHingeLoss", {}, [(3, 4), SIGNS]),
        ("TripletLoss", {"margin": 3, "weight": 2}, [(3, 4), *PAIR]),
        ("PoissonNLLLoss", {}, [(3, 4), COUNTS, WEIGHTS]),
        ("PoissonNLLLoss", {"from_logits": False}, [chances("p", (3, 4)), COUNTS]),
        ("CosineEmbeddingLoss", {"margin": -0.9, "weight": 2}, [*PAIR, floats(1, 1, -1), WEIGHTS], NO_GRAPH),
        ("CosineEmbeddingLoss", {}, [*PAIR, floats(-1, 1, -1)], NO_GRAPH),
        ("SDMLLoss", {"smoothing_parameter": 0.2}, PAIR, NO_GRAPH),
    ],
)

STEPS, LENGTHS = (3, 2, 4), floats(1, 3)  # time, batch, channels

FUSED = _cases(
    "rnn",
    [
        ("RNN", {"hidden_size": 2}, [STEPS]),
        ("RNN", {"hidden_size": 2, "activation": "tanh", "input_size": 4, "layout": "NTC"}, [STEPS, [(1, 3, 2)]]),
        ("GRU", {"hidden_size": 3}, [STEPS, (1, 2, 3)]),
        ("GRU", {"hidden_size": 2, "num_layers": 2, "bidirectional": True}, [STEPS, [(4, 2, 2)]]),
        ("LSTM", {"hidden_size": 2, "layout": "NTC"}, [STEPS]),
        ("LSTM", {"hidden_size": 2, "num_layers": 2, "bidirectional": True}, [STEPS, [(4, 2, 2), (4, 2, 2)]]),
    ],
)


def _stacked(rnn, kind, *cells):
    stack = getattr(rnn, kind)()
    with stack.name_scope():
        for cell in cells:
            stack.add(cell())
    return stack


_CELLS = {
    "rnn": lambda rnn: rnn.RNNCell(4),
    "lstm": lambda rnn: rnn.LSTMCell(2),
    "gru": lambda rnn: rnn.GRUCell(2, input_size=4),
    "dropout": lambda rnn: rnn.DropoutCell(0.5),
    "residual": lambda rnn: rnn.ResidualCell(rnn.GRUCell(4)),
    "zoneout": lambda rnn: rnn.ZoneoutCell(rnn.RNNCell(2), 0.3, 0.2),
    "both ways": lambda rnn: rnn.BidirectionalCell(rnn.RNNCell(2), rnn.GRUCell(1)),
    "stack": lambda rnn: _stacked(rnn, "SequentialRNNCell", lambda: rnn.RNNCell(2), lambda: rnn.LSTMCell(1)),
    "hybrid stack": lambda rnn: _stacked(
        rnn,
        "HybridSequentialRNNCell",
        lambda: rnn.RNNCell(2),
        lambda: rnn.DropoutCell(0.5),
        lambda: rnn.ResidualCell(rnn.RNNCell(2)),
    ),
}
_UNROLLS = {
    "as it comes": ([(2, 3, 4)], {}),
    "merged from steps": ([[(2, 4)] * 3], {"merge_outputs": True, "layout": "TNC"}),
    "padded, merged": ([STEPS, LENGTHS], {"merge_outputs": True, "layout": "TNC"}),
    "padded, as steps": ([(2, 3, 4), LENGTHS], {"merge_outputs": False}),
}


def _unrolled(make, inputs, options):
    def call(cell, sequence, lengths=None):
        return cell.unroll(3, sequence, valid_length=lengths, **options)

    return Case(lambda mx: make(mx.gluon.rnn), inputs, call, training=False)


CELLS = _cases(
    "rnn",
    [
        ("RNNCell", {"hidden_size": 2, "activation": "softrelu"}, [(3, 4), [(3, 2)]]),
        (
            "LSTMCell",
            {"hidden_size": 2, "activation": "softsign", "recurrent_activation": "relu"},
            [(3, 4), [(3, 2)] * 2],
        ),
        ("GRUCell", {"hidden_size": 2}, [(3, 4), [(3, 2)]]),
    ],
) | {f"{cell}, {way}": _unrolled(make, *unroll) for cell, make in _CELLS.items() for way, unroll in _UNROLLS.items()}


for _name in ("residual, padded, as steps", "hybrid stack, padded, as steps"):  # MXNet failed on symbols
    CELLS[_name] = CELLS[_name]._replace(graph=False)


def _conv_cells():
    for kind, count in (("RNN", 1), ("LSTM", 2), ("GRU", 1)):
        for shape, state, options in (
            ((2, 5), (2, 3), {"i2h_kernel": 2, "i2h_dilate": 2, "h2h_kernel": 3, "h2h_dilate": 2}),
            (
                (1, 3, 2),
                (2, 3, 2),
                {"i2h_kernel": (3, 1), "i2h_pad": (1, 0), "h2h_kernel": (1, 3), "activation": "relu"},
            ),
            ((1, 2, 2, 3), (2, 1, 1, 2), {"i2h_kernel": 2, "h2h_kernel": 1, "activation": "softrelu"}),
        ):
            arguments = {"input_shape": shape, "hidden_channels": 2, **options}
            yield f"rnn.Conv{len(shape) - 1}D{kind}Cell", arguments, [(2, *shape), [(2, *state)] * count]


def _branches(mx, kind):
    net = getattr(mx.gluon.contrib.nn, kind)(axis=1)
    with net.name_scope():
        net.add(mx.gluon.nn.Dense(2), mx.gluon.contrib.nn.Identity())
    return net


def _looped(inputs, layout):
    def call(cell, sequence, states, lengths=None):
        contrib = importlib.import_module(type(cell).__module__.partition(".")[0] + ".gluon.contrib.rnn")
        unroll = getattr(contrib, "rnn_cell", contrib).dynamic_unroll
        return unroll(cell, sequence, states, layout=layout, valid_length=lengths)

    return Case(lambda mx: mx.gluon.rnn.LSTMCell(2, input_size=4), inputs, call, graph=False)


def _contrib_unrolled(make, inputs, options):
    return _unrolled(None, inputs, options)._replace(
        build=lambda mx: make(mx.gluon.rnn, mx.gluon.contrib.rnn), graph=False
    )


_CONTRIB_CELLS = {
    "projected": lambda rnn, more: more.LSTMPCell(3, 2),
    "variational": lambda rnn, more: more.VariationalDropoutCell(rnn.GRUCell(2), 0.1, 0, 0.2),
    "variational states": lambda rnn, more: more.VariationalDropoutCell(rnn.LSTMCell(2), 0.1, 0.3, 0.2),
}
_GROUPED = {"channels": 2, "kernel_size": (2, 1), "groups": 2, "num_deformable_group": 2, "activation": "tanh"}
_STRIDED = {"channels": 2, "kernel_size": 2, "strides": 2, "padding": 1, "dilation": 2, "offset_use_bias": False}

CONTRIB = {
    **_cases(
        "contrib",
        [
            ("nn.PixelShuffle1D", {"factor": 2}, LINE),
            ("nn.PixelShuffle2D", {"factor": (2, 3)}, [(2, 12, 2, 3)]),
            ("nn.PixelShuffle3D", {"factor": (2, 3, 2)}, [(1, 24, 2, 1, 3)]),
            ("nn.SyncBatchNorm", {"num_devices": 1, "momentum": 0.7}, IMAGE),
            ("nn.SyncBatchNorm", {"in_channels": 4, "num_devices": 1, "center": False}, IMAGE),
            ("rnn.LSTMPCell", {"hidden_size": 3, "projection_size": 2}, [(3, 4), [(3, 2), (3, 3)]]),
            *_conv_cells(),
            *[
                (f"cnn.{kind}DeformableConvolution", options, IMAGE, {"gradients": not kind})
                for kind in ("", "Modulated")
                for options in (_GROUPED, _STRIDED)
            ],
        ],
    ),
    "Concurrent": Case(lambda mx: _branches(mx, "Concurrent"), ROWS, graph=False),
    "HybridConcurrent": Case(lambda mx: _branches(mx, "HybridConcurrent"), ROWS),
    "loop": _looped([STEPS, [(2, 2)] * 2], "TNC"),
    "padded loop": _looped([(2, 3, 4), [(2, 2)] * 2, LENGTHS], "NTC"),
    **{
        f"{cell}, {way}": _contrib_unrolled(make, *unroll)
        for cell, make in _CONTRIB_CELLS.items()
        for way, unroll in _UNROLLS.items()
    },
}

FAMILIES = {"layers": LAYERS, "losses": LOSSES, "fused": FUSED, "cells": CELLS, "contrib": CONTRIB}
