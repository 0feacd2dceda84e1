"""How much memory a task may still take."""

from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    """What the machine has free, or less if a container's limit leaves this process less."""
    import psutil

    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    if limit.isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return int(free)
