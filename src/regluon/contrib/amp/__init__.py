"""Automatic mixed precision."""

from . import amp
