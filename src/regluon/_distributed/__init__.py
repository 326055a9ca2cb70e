"""Work that is spread over processes, on torch.distributed, or over the threads of one. It knows only tensors."""
