"""Reads an ONNX model as a Symbol and its weights. `walk.py` is the place to start."""
