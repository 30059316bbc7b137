"""Running one case on several MPIs, so that their figures can be compared."""

import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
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
    arguments: tuple[int, ...] = ()

    @property
    def is_startup(self) -> bool:
        """Whether the figure is the whole job's duration, timed from outside."""
        return self.name.startswith("startup-")

    @property
    def words(self) -> list[str]:
        """What asks harness.h for it."""
        return ["startup"] if self.is_startup else [self.name, *map(str, self.arguments)]


class Sample(NamedTuple):
    """One run's figure, and the time that a cache line took between its ranks before and after."""

    figure: float
    line_before: float = 0
    line_after: float = 0
    timed_out: bool = False
    table: Mapping[tuple[str, int], float] = {}  # of a run with many figures: by variant and size
    is_left_out: bool = False  # since this MPI cannot run the case


class Job(NamedTuple):
    """How a job ended."""

    output: str
    seconds: float
    timed_out: bool
    failed: bool


def listed(program: Path) -> list[Case]:
    """The cases of a program that is built on harness.h."""
    listing = subprocess.check_output([program, "--list"], text=True).splitlines()
    return [Case(name, program.name, int(ranks)) for name, ranks in map(str.split, listing)]


def median(samples: list[Sample]) -> float:
    return statistics.median(sample.figure for sample in samples)


def loopback_packets() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_packets").read_text())


def run_job(mpi: Mpi, case: Case, command: Sequence[str | Path], limit_s: float = TIME_LIMIT_S) -> Job:
    start = time.perf_counter()
    run = subprocess.run(
        ["timeout", "-k2", str(limit_s), *mpi.launch(case.ranks), *command],
        env=os.environ | mpi.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    seconds = time.perf_counter() - start
    if run.returncode != 0 and seconds < limit_s:
        print(f"{mpi.name} {case.name}: exit {run.returncode} {run.stderr.strip()[:200]}", file=sys.stderr)
    return Job(run.stdout, seconds, timed_out=seconds >= limit_s, failed=run.returncode != 0)


def run_case(mpi: Mpi, programs: Path, case: Case) -> Job:
    return run_job(mpi, case, [programs / mpi.name / case.program, *case.words])


def parse(line: str) -> Sample:
    """A line that has a figure, and perhaps the two times of a cache line."""
    figure, line_before, line_after, *_ = *map(float, line.split()), 0, 0
    return Sample(figure, line_before, line_after)


def sample_of(job: Job) -> Sample:
    return Sample(FAILED, timed_out=job.timed_out) if job.failed else parse(job.output.splitlines()[-1])


def run_once(mpi: Mpi, programs: Path, case: Case) -> Sample:
    packets = loopback_packets()
    job = run_case(mpi, programs, case)
    if job.failed:
        return sample_of(job)
    if mpi.env.get("TUTTI_TRANSPORT") == "tcp" and loopback_packets() - packets < LEAST_TCP_PACKETS:
        print(f"{mpi.name} {case.name}: the messages did not cross loopback", file=sys.stderr)
        return Sample(FAILED)
    return Sample(job.seconds * 1e6) if case.is_startup else sample_of(job)


def run_together(mpi: Mpi, programs: Path, cases: list[Case]) -> list[Sample]:
    """Cases of one program, in one job. Those that it does not reach have failed."""
    command = [str(programs / mpi.name / cases[0].program), *(word for case in cases for word in case.words)]
    job = run_job(mpi, cases[0], command, TIME_LIMIT_S + 2 * len(cases))
    samples = [parse(line) for line in job.output.splitlines() if re.fullmatch(r"[\d.]+ [\d.]+ [\d.]+", line)]
    return samples + [Sample(FAILED, timed_out=job.timed_out)] * (len(cases) - len(samples))


class Probe:
    """Tells the cores' distance around a program that cannot tell it itself."""

    def __init__(self, scratch: Path) -> None:
        self.program = Mpi("plain", ["cc"], []).build("limits", scratch)

    def line(self) -> float:
        return float(subprocess.check_output([self.program, "--line"]))

    def around(self, run: Callable[[], Sample]) -> Sample:
        before = self.line()
        return run()._replace(line_before=before, line_after=self.line())


def comparable(samples: list[list[Sample]]) -> list[list[Sample]]:
    """Each MPI's samples from the one core placement that all of them met most often."""

    def is_near(sample: Sample, line: float) -> bool:
        seen = sample.line_before, sample.line_after
        return sample.figure == FAILED or all(
            line / LINE_TOLERANCE <= s <= line * LINE_TOLERANCE for s in seen
        )

    lines = sorted({sample.line_before for own in samples for sample in own})
    choices = ([[sample for sample in own if is_near(sample, line)] for own in samples] for line in lines)
    return max(choices, key=lambda kept: sorted(map(len, kept)))


def interleave(name: str, runs: Sequence[Callable[[], Sample]], rounds: int) -> list[list[Sample]]:
    """Takes the runs in turn until each has `rounds` comparable samples or has timed out."""
    samples: list[list[Sample]] = [[] for _ in runs]
    kept: list[list[Sample]] = [[] for _ in runs]
    for _ in range(4 * rounds):
        for run, own, usable in zip(runs, samples, kept, strict=True):
            if len(usable) < rounds and not (own and all(sample.timed_out for sample in own)):
                own.append(run())
        kept = comparable(samples)
    if all(kept):
        return kept
    print(f"{name}: no core placement was common to all; comparing mixed runs", file=sys.stderr)
    return samples


def measure(mpis: list[Mpi], programs: Path, case: Case, rounds: int) -> list[list[Sample]]:
    """One case on several MPIs."""
    return interleave(case.name, [partial(run_once, mpi, programs, case) for mpi in mpis], rounds)


def measure_together(
    mpis: list[Mpi], programs: Path, cases: list[Case], rounds: int
) -> dict[Case, list[list[Sample]]]:
    """As `measure` for each case, with one job for each MPI and round."""
    jobs = [[run_together(mpi, programs, cases) for mpi in mpis] for _ in range(rounds if cases else 0)]
    results = {}
    for row, case in enumerate(cases):
        samples = [[turn[column][row] for turn in jobs] for column in range(len(mpis))]
        results[case] = kept if all(kept := comparable(samples)) else samples
    return results


def contrast(mpi: Mpi, programs: Path, cases: list[Case], rounds: int) -> list[list[Sample]]:
    """Several cases on one MPI."""
    return interleave(cases[0].name, [partial(run_once, mpi, programs, case) for case in cases], rounds)
