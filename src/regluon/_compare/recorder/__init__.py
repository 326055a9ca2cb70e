"""Follows a program, on MXNet or on regluon.

This package is also shipped alone, as one zip file, into containers that have only MXNet and NumPy. So it keeps to
Python 3.6 and imports nothing from the rest of regluon.
"""
