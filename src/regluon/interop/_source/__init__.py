"""Writes a block as PyTorch source. `docs/architecture.md` describes the stages, which `program.py` puts in order."""
