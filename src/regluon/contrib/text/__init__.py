"""Counting tokens, numbering them, and pretrained vectors for them."""

from . import embedding, utils, vocab
