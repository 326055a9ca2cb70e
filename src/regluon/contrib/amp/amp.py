"""Whether automatic mixed precision is on."""

_amp_initialized = False  # GluonNLP reads this
