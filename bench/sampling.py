"""Running one case on several MPIs, so that their figures can be compared."""

import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from mpis import Mpi

TIME_LIMIT_S = 40
LINE_TOLERANCE = 1.6  # cache-line times within this factor come from the same core placement
LEAST_TCP_PACKETS = 1000
FAILED = math.inf


class Case(NamedTuple):
    """One row of the comparison."""

    name: str
    program: str
    ranks: int
    unit: str = "us"

    @property
    def is_startup(self) -> bool:
        """Whether the figure is the whole job's duration, timed from outside."""
        return self.name.startswith("startup-")


class Sample(NamedTuple):
    """One run's figure, and the time that a cache line took between its ranks before and after."""

    figure: float
    line_before: float = 0
    line_after: float = 0
    timed_out: bool = False


def loopback_packets() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_packets").read_text())


def run_once(mpi: Mpi, programs: Path, case: Case) -> Sample:
    job = [*mpi.launch(case.ranks), str(programs / mpi.name / case.program)]
    command = ["timeout", "-k2", str(TIME_LIMIT_S), *job, "startup" if case.is_startup else case.name]
    packets, start = loopback_packets(), time.perf_counter()
    run = subprocess.run(
        command,
        env=os.environ | mpi.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    seconds = time.perf_counter() - start
    if seconds >= TIME_LIMIT_S:
        return Sample(FAILED, timed_out=True)
    if run.returncode != 0:
        print(f"{mpi.name} {case.name}: exit {run.returncode} {run.stderr.strip()[:200]}", file=sys.stderr)
        return Sample(FAILED)
    if mpi.env.get("TUTTI_TRANSPORT") == "tcp" and loopback_packets() - packets < LEAST_TCP_PACKETS:
        print(f"{mpi.name} {case.name}: the messages did not cross loopback", file=sys.stderr)
        return Sample(FAILED)
    if case.is_startup:
        return Sample(seconds * 1e6)
    if case.program == "gauge":
        figure, line_before, line_after = map(float, run.stdout.split()[-3:])
        return Sample(figure, line_before, line_after)
    return Sample(float(run.stdout.split()[-1]))


def comparable(samples: list[list[Sample]]) -> list[list[Sample]]:
    """Each MPI's samples from the one core placement that all of them met most often."""

    def is_near(sample: Sample, line: float) -> bool:
        seen = sample.line_before, sample.line_after
        return sample.figure == FAILED or all(
            line / LINE_TOLERANCE <= s <= line * LINE_TOLERANCE for s in seen
        )

    lines = [sample.line_before for own in samples for sample in own]
    choices = ([[sample for sample in own if is_near(sample, line)] for own in samples] for line in lines)
    return max(choices, key=lambda kept: sorted(map(len, kept)))


def measure(mpis: list[Mpi], programs: Path, case: Case, rounds: int) -> list[list[Sample]]:
    """Runs the MPIs in turn until each has `rounds` comparable samples or has timed out."""
    samples: list[list[Sample]] = [[] for _ in mpis]
    kept: list[list[Sample]] = [[] for _ in mpis]
    for _ in range(4 * rounds):
        for mpi, own, usable in zip(mpis, samples, kept, strict=True):
            if len(usable) < rounds and not (own and all(sample.timed_out for sample in own)):
                own.append(run_once(mpi, programs, case))
        kept = comparable(samples)
    if all(kept):
        return kept
    print(f"{case.name}: no core placement was common to all; comparing mixed runs", file=sys.stderr)
    return samples
