"""PyTorch's tensors, on either device, without importing PyTorch."""

import sys
from typing import Any


def is_tensor(data: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(data, torch.Tensor)


def plain_tensor(tensor: Any) -> Any:
    """One that NumPy and CuPy can view: with no record of gradients, and of a type they have."""
    tensor = tensor.detach()
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor
