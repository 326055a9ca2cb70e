"""Datasets, and the means to load them."""

from . import vision
