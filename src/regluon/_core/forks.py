"""Keeps a forked child able to compute."""

import functools
import os

import torch

from . import torch_private


def prepare_for_forks() -> None:
    """A child has none of its parent's OpenMP threads, and would wait for them for ever. So they end first.

    As in MXNet, a child starts with one thread, because its siblings need the other cores.
    """
    if hasattr(os, "register_at_fork"):
        one_thread = functools.partial(torch.set_num_threads, 1)
        os.register_at_fork(before=torch_private.end_idle_threads, after_in_child=one_thread)
