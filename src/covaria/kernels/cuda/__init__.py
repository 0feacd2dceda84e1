"""Kernels for NVIDIA GPUs, within what numba-cuda's simulator runs. CuPy holds their arrays."""
