"""MXNet's public names that regluon leaves out. docs/compatibility.md and `regluon check` give these reasons."""

# Patterns for `module:name`, what they are, and why. A name that matches counts as left out even where it exists in
# order to raise an error, and a missing name that matches none stops tools/compatibility.py.
LEFT_OUT = [
    (r"\w+\.contrib:(dgl_.*|edge_id)", "`contrib.dgl_*`, `contrib.edge_id`", "DGL itself runs on PyTorch"),
    (r"\w+\.contrib:backward_.*", "`contrib.backward_*`", "Internals of MXNet's engine. Use `autograd`"),
    (
        r"base:(_LIB|MXCallbackList.*|c_.*|c2pyerror|check_call|ctypes2.*|get_last_ffi_error|mx_float_p)",
        "`base.check_call`, `c_array` and their kin",
        "There is no C interface. Use the Python functions, or write a `CustomOp`",
    ),
    (
        r"base:(add_fileline_to_docstring|build_param_doc|with_metaclass)",
        "`base.add_fileline_to_docstring`, `build_param_doc`, `with_metaclass`",
        "They served MXNet's generated docstrings, and Python 2",
    ),
    (
        r"(libinfo|library|rtc):.*",
        "`libinfo`'s paths, `library.load`, `rtc`",
        "They need MXNet's native library. Write a `CustomOp`, or hand arrays to CuPy or Triton through DLPack",
    ),
    (
        r"executor_manager:DataParallelExecutor.*",
        "`executor_manager`'s classes",
        "The machinery of `FeedForward`, which runs on [Module](module.md) here",
    ),
    (r"notebook.*", "`notebook`", "Live charts for an old Bokeh. Use a callback, or `contrib.tensorboard`"),
    (r"misc:.*", "`misc`", "An earlier form of `lr_scheduler`"),
    (
        r"metric:PearsonCorrelation\.update_(cov|variance)|runtime:Features\.instance"
        r"|contrib\.text\.embedding:\w+\.pretrained_archive_name_sha1|gluon\.rnn:SequentialRNNCell\.hybrid_forward",
        "`PearsonCorrelation.update_cov` and `update_variance`, `Features.instance`, the embeddings' "
        "`pretrained_archive_name_sha1`, `SequentialRNNCell.hybrid_forward`",
        "Inner parts of classes that are built differently here",
    ),
]
