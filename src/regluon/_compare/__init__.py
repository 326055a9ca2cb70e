"""Runs a program on MXNet and on regluon, and says where they part. docs/architecture.md has the design."""
