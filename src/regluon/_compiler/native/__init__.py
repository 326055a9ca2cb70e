"""CPU kernels of regluon's own, for where PyTorch's leave much of the machine unused. They need a C compiler."""
