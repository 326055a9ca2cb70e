"""Keeps a forked child able to compute."""

import functools
import os

import torch


def use_one_thread_after_fork() -> None:
    """A child has none of its parent's OpenMP threads, and would wait for them for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=functools.partial(torch.set_num_threads, 1))
