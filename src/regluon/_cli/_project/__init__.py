"""Reads a project without running it, for `regluon check`."""
