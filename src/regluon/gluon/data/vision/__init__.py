"""Image data."""

from . import transforms
