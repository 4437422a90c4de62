"""What a command or a running server costs in time and memory. Linux only."""

import compileall
import ctypes
import math
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

import click
import psutil

import spamnb
from bench.servers import Server
from spamnb.settings import MIB

GNU_TIME = Path("/usr/bin/time")
PR_SET_CHILD_SUBREAPER = 36

Figure = TypeVar("Figure")


class Cost(NamedTuple):
    wall: float
    cpu: float
    """User and system seconds, child processes included."""
    mebibytes: float
    """A command's largest process at its peak (NaN without GNU time), or a server's PSS."""

    def then(self, other: "Cost") -> "Cost":
        return Cost(
            self.wall + other.wall, self.cpu + other.cpu, max(self.mebibytes, other.mebibytes)
        )


def median_cost(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def take_turns(rounds: int, trials: Mapping[str, Callable[[], Figure]]) -> dict[str, list[Figure]]:
    """Run each trial once a round. The order alternates, so that none always has the warm cache."""
    figures: dict[str, list[Figure]] = {name: [] for name in trials}
    for number in range(rounds):
        for name in list(trials)[:: -1 if number % 2 else 1]:
            figures[name].append(trials[name]())
    return figures


def medians_in_turns(rounds: int, trials: Mapping[str, Callable[[], Cost]]) -> dict[str, Cost]:
    return {name: median_cost(costs) for name, costs in take_turns(rounds, trials).items()}


def prepare_to_measure() -> None:
    """Keep the user's settings out, and adopt orphans, so that their CPU is counted too."""
    for name in [name for name in os.environ if name.startswith(("SPAMNB_", "PYTHON"))]:
        del os.environ[name]
    # As pip does for an installed package.
    compileall.compile_dir(Path(spamnb.__file__).parent, quiet=2)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def run(
    command: Sequence[object], stdin: str = "", good_exits: Collection[int] = (0,)
) -> tuple[str, Cost]:
    """A command's output and cost. Raises ClickException if it fails."""
    with TemporaryDirectory() as folder:
        given, output, errors, peak = (Path(folder, name) for name in ("in", "out", "err", "peak"))
        given.write_text(stdin)
        # A child's peak starts from its parent's size, so a small parent must stand between.
        parent = [GNU_TIME, "--format=%M", f"--output={peak}"] if GNU_TIME.exists() else []
        with given.open() as fed, output.open("w") as out, errors.open("w") as err:
            started = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, [*parent, *command])),
                stdin=fed,
                stdout=out,
                stderr=err,
                process_group=0,
            )
            ended, cpu = _wait_for_group(process)
        if process.returncode not in good_exits:
            complaint = errors.read_text(errors="replace")[-2000:]
            raise click.ClickException(f"{command[0]} exited {process.returncode}: {complaint}")
        mebibytes = int(peak.read_text().split()[-1]) / 1024 if parent else math.nan
        return output.read_text(errors="replace"), Cost(ended - started, cpu, mebibytes)


def _wait_for_group(process: "subprocess.Popen[bytes]") -> tuple[float, float]:
    """When the process ended, and the CPU that it and its descendants used."""
    try:
        _, status, usage = os.wait4(process.pid, 0)
    except BaseException:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    ended, usages = time.perf_counter(), [usage]
    process.returncode = os.waitstatus_to_exitcode(status)
    with suppress(ChildProcessError):
        while True:
            usages.append(os.wait4(-process.pid, 0)[2])
    return ended, sum(usage.ru_utime + usage.ru_stime for usage in usages)


def cost_to(servers: Sequence[Server], work: Callable[[], Figure]) -> tuple[Figure, Cost]:
    """What some work gives, and what it costs the servers that do it."""

    def cpu() -> float:
        return _total(servers, lambda process: sum(process.cpu_times()[:4]))

    before, started = cpu(), time.perf_counter()
    figure = work()
    wall, used = time.perf_counter() - started, cpu() - before
    pss = _total(servers, lambda process: process.memory_full_info().pss)
    return figure, Cost(wall, used, pss / MIB)


def _total(servers: Sequence[Server], read: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for server in servers:
        for process in (server.process, *server.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += read(process)
    return total
