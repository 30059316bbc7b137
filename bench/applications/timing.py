"""Times a step of a Python program, as harness.h does one of a C program."""

import statistics
import time
from collections.abc import Callable

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
SECONDS = 0.5


def report(step: Callable[[], None]) -> None:
    """Prints the median microseconds that the slowest rank took for a step."""
    seconds: list[float] = []
    while sum(seconds) < SECONDS:
        WORLD.Barrier()
        start = time.perf_counter()
        step()
        seconds.append(WORLD.allreduce(time.perf_counter() - start, MPI.MAX))
    if WORLD.rank == 0:
        # The first step also warms up, so it counts only if there was no time for another.
        print(statistics.median(seconds[1:] or seconds) * 1e6)
