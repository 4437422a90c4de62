"""How many cores this process may use.

joblib can tell a container's quota too, but not a service's, and takes 0.2 s to import.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress


def usable_cores(root: str = "/") -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_quotas(root)])


def _quotas(root: str) -> Iterator[int]:
    """Those of our control group and of all above it, in the files of cgroup v2 and v1."""
    for line in _words(f"{root}/proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        levels = group.rstrip("/").split("/")
        for depth in range(len(levels), 0, -1):
            folder = f"{root}/sys/fs/cgroup/{controllers}{'/'.join(levels[:depth])}"
            numbers = [word for name in files for word in _words(f"{folder}/{name}")]
            # No quota is spelled "max" or -1.
            if len(numbers) == 2 and all(map(str.isdigit, numbers)):
                yield math.ceil(int(numbers[0]) / int(numbers[1]))


def _words(path: str) -> list[str]:
    with suppress(OSError), open(path, errors="replace") as file:
        return file.read().split()
    return []
