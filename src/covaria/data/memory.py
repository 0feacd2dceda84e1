"""How much memory a task may still take."""

from covaria.basics import InputError

_ALWAYS_FITS = 1e8


def available_bytes() -> int:
    """Find what the machine has free, or less if a container's or a process's limit leaves less."""
    import proclimits
    import psutil

    free = psutil.virtual_memory().available
    if (budget := proclimits.get_memory_budget()) is not None:
        # Its own `available` counts files that were read twice as memory in use.
        free = min(free, max(budget.available, budget.limit - psutil.Process().memory_info().rss))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, max(limit - process.memory_info().vms, 0))
    return int(free)


def check_room(needed: float, subject: str, way_out: str) -> None:
    """Refuse at once what cannot fit, since the system might rather kill the process."""
    if needed > _ALWAYS_FITS and needed > (free := available_bytes()):
        sizes = f"{needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free"
        raise InputError(f"{subject} needs {sizes}; ", way_out)
