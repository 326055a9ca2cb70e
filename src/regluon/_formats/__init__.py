"""MXNet's file formats, as plain readers and writers."""
