"""Runs whole regions of a float32 graph on the CPU in C, forwards and backwards."""

from ..._native import library as library
