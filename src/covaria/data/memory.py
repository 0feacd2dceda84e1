"""How much memory a task may still take."""


def available_bytes() -> int:
    """What the machine has free, or less if a container's or a job's limit leaves less."""
    import proclimits
    import psutil

    free = psutil.virtual_memory().available
    if (budget := proclimits.get_memory_budget()) is not None:
        # Its own `available` counts files that were read twice as memory in use.
        free = min(free, max(budget.available, budget.limit - psutil.Process().memory_info().rss))
    return int(free)
