"""What NumPy lacks: neural-network operators, devices, files and the switch for NumPy mode. Also known as `mx.npx`."""

from ..context import Context, cpu, cpu_pinned, current_context, gpu, gpu_memory_info, num_gpus
from ..ndarray import waitall
from ..util import get_cuda_compute_capability, is_np_array, is_np_shape, reset_np, set_np
