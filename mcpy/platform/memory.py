"""The amount of memory that a build may use."""

import os


def available(system: str = "/") -> int:
    """Return the bytes that this process may use: the machine's memory, or its tightest cgroup limit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for line in _lines(f"{system}proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            parts = group.split("/")
            for depth in range(1, len(parts) + 1):
                path = f"{system}sys/fs/cgroup/{controllers}{'/'.join(parts[:depth])}/{name}"
                limits += [int(text) for text in _lines(path) if text.isdigit()]
    return min(limits)


def _lines(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []
