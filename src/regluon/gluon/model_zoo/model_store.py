"""Finds the files of pretrained weights."""

from __future__ import annotations

import glob
import os

from ..._core.errors import FileError, warn
from ..._formats.files import Path


def get_model_file(name: str, root: Path | None = None) -> str:
    """The path of `NAME.params` or `NAME-*.params` in `root`: by default `$MXNET_HOME/models` or `~/.mxnet/models`."""
    if root is None:
        root = os.path.join(os.environ.get("MXNET_HOME", os.path.join("~", ".mxnet")), "models")
    stem = os.path.join(os.path.expanduser(root), name)
    if os.path.isfile(stem + ".params"):
        return stem + ".params"
    versions = sorted(glob.glob(glob.escape(stem) + "-*.params"), key=os.path.getmtime)
    if not versions:
        raise FileError(
            f"There are no pretrained weights for {name}, and regluon does not download them.\n"
            f"  Put MXNet's file {name}-<hash>.params, or one named {name}.params, into {os.path.dirname(stem)}, "
            "or name its folder with root=."
        )
    if len(versions) > 1:
        warn(f"There are {len(versions)} files of weights for {name}. Using the newest, {versions[-1]}.")
    return versions[-1]
