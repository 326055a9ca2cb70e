"""Kernels in C, and their build."""
