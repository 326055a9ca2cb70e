import numpy as np

from ops.table import FLOATS, NUMBERS, Case, draws, integer, one_of, some_shape, values


@draws("SequenceMask", "SequenceLast", "SequenceReverse", count=8)
def padded(rng, function):
    shape, dtype = some_shape(rng, (2, 4)), one_of(rng, *NUMBERS)
    axis = 0 if function == "SequenceReverse" else integer(rng, 0, 1)
    attrs, inputs = {"axis": axis}, [values(rng, shape, dtype, -9, 9)]
    if function == "SequenceMask":
        attrs["value"] = one_of(rng, 0, 2.5, -3 if dtype in FLOATS else 3)
    if integer(rng, 0, 3):
        # MXNet reads outside the array for the last element of an empty sequence.
        shortest = int(function == "SequenceLast")
        lengths = rng.randint(shortest, shape[axis] + 1, shape[1 - axis])
        inputs.append(lengths.astype(one_of(rng, "float32", "int32", dtype)))
        attrs["use_sequence_length"] = True
    elif function == "SequenceLast":
        return Case(function, inputs, attrs, grad=False)  # MXNet's backward pass reads lengths that are not there
    return Case(function, inputs, attrs, grad=(0,))


@draws("RNN", count=24)
def rnn(rng, function):
    mode = one_of(rng, "lstm", "lstm", "gru", "rnn_tanh", "rnn_relu")
    time, batch, features = some_shape(rng, (3, 3))
    hidden, layers, directions = integer(rng, 2, 4), integer(rng, 1, 3), integer(rng, 1, 2)
    projection = one_of(rng, None, None, integer(rng, 1, hidden - 1)) if mode == "lstm" else None
    rows, width = {"lstm": 4, "gru": 3}.get(mode, 1) * hidden, projection or hidden
    widths = [features] + [directions * width] * (layers - 1)
    size = directions * sum(rows * (below + width + 2) + (projection or 0) * hidden for below in widths)
    shapes = [(time, batch, features), (size,), (layers * directions, batch, width)]
    shapes += [(layers * directions, batch, hidden)] * (mode == "lstm")
    attrs = {"state_size": hidden, "num_layers": layers, "bidirectional": directions == 2, "mode": mode}
    state_outputs = one_of(rng, True, False) or bool(projection)  # MXNet crashes on a projection without them
    attrs |= {"state_outputs": state_outputs, "projection_size": projection}
    dtype = one_of(rng, "float32", "float32", "float64")
    inputs = [values(rng, shape, dtype, -0.8, 0.8) for shape in shapes]
    if projection or not integer(rng, 0, 3):  # on the CPU, MXNet projects only in inference
        return Case(function, inputs, {**attrs, "p": 0.5}, grad=False)
    numeric = "MXNet's disagrees with finite differences" * (mode == "rnn_relu" and directions == 2)
    return Case(function, inputs, attrs, train=True, numeric=numeric)


@draws("CTCLoss", count=12)
def ctc(rng, function):
    batch, classes, longest, last = integer(rng, 1, 3), integer(rng, 2, 5), integer(rng, 1, 3), integer(rng, 0, 1)
    time = 2 * longest + integer(rng, 0, 2)
    counts = rng.randint(0, longest + 1, batch)
    counts[0] = longest  # if every label is empty, MXNet's results are uninitialised
    steps = rng.randint(np.maximum(2 * counts - 1, 1), time + 1)  # and so is the gradient of one that does not fit
    label = rng.randint(1, classes, (batch, longest)) - last
    flags = {"use_data_lengths": one_of(rng, False, True), "use_label_lengths": one_of(rng, False, True)}
    for row, count in zip(label, () if flags["use_label_lengths"] else counts, strict=False):
        row[count:] = -last
    lengths = [x.astype("float32") if used else None for x, used in zip((steps, counts), flags.values(), strict=True)]
    inputs = [values(rng, (time, batch, classes)), label.astype("float32"), *lengths]
    return Case(function, inputs, {**flags, "blank_label": ("first", "last")[last]}, grad=(0,))
