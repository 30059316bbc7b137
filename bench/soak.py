#!/usr/bin/env python3
"""Soak Tutti in jobs of mixed calls, and fail on wrong data, growth, a hang or leftovers.

One job on shared memory and one on TCP run for the whole time. Their ranks and mpiexec must hold no more in
the last quarter than in the second. Beside them, short jobs follow one another, and in most a rank or mpiexec
is killed at a random moment. No job may leave a process, a temporary file or anything in /dev/shm.
The seed fixes the jobs, their calls and the kills, but not how they interleave.
The cases are the activities of soak.c.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from mpis import ours
from options import Options, choose, positive
from sampling import listed
from watched import PATIENCE_S, WatchedJob, usage

LONG_JOB_RANKS = 3
TICK_S = 0.2
SHARED_MEMORY = Path("/dev/shm")
# Pools, rings and the allocator take long to reach their full size. What is not named may not grow at all.
SLACK = {"heap KiB": 256, "resident KiB": 2048, "mappings": 4}

Series = dict[str, dict[int, list[int]]]  # amounts over time, by resource and pid


def verdict(job: WatchedJob, killed: bool) -> Iterator[str]:
    yield from job.finish()
    if (job.launcher.returncode != 0) != killed or "wrong value" in job.errors() or "panic" in job.errors():
        yield f"exit {job.launcher.returncode}: {job.errors()[:500]}"


def growth(series: Series) -> Iterator[str]:
    """Compares the least amounts, as a process holds more while a window or a message is open."""
    for resource, by_pid in series.items():
        floors = [(min(s[n : 2 * n]), min(s[3 * n : -1])) for s in by_pid.values() if (n := len(s) // 4) > 1]
        if not floors:
            yield f"too few samples of {resource}"
            continue
        before, after = max(floors, key=lambda pair: pair[1] - pair[0])
        print(f"  {resource:14}{before:8}{after:8}")
        if after > before + SLACK.get(resource, 0):
            yield f"{resource} grew from {before} to {after}"


def follow(job: WatchedJob) -> tuple[int, Series]:
    """Samples a job until it ends or falls silent. Gives the number of its activities too."""
    series: Series = defaultdict(lambda: defaultdict(list))
    done, last_heard = 0, time.monotonic()
    while job.launcher.poll() is None and time.monotonic() < last_heard + PATIENCE_S:
        reports = job.reports()
        for pid, count, heap in reports:
            series["heap KiB"][pid].append(heap >> 10)
            done, last_heard = count, time.monotonic()
        for pid in [job.launcher.pid, *series["heap KiB"]] if reports else []:
            for resource, amount in usage(pid).items():
                series[resource][pid].append(amount)
        time.sleep(TICK_S)
    return done, series


def kill(job: WatchedJob, victim: str, chance: random.Random) -> bool:
    """A third of the kills fall in the first 20 ms, while the job starts. False if it ended first."""
    time.sleep(chance.uniform(0, chance.choice([0.02, 0.3, 1])))
    how, which = chance.choice([signal.SIGKILL, signal.SIGTERM]), chance.random()
    deadline = time.monotonic() + PATIENCE_S
    while job.launcher.poll() is None and time.monotonic() < deadline:
        if pids := job.ranks() if victim == "a rank" else [job.launcher.pid]:
            os.kill(pids[int(which * len(pids))], how)
            job.name += f" ({how.name} to {victim})"
            return True
    return False


def short_jobs(
    start: Callable[[bool, int, float], WatchedJob], chance: random.Random, end: float
) -> Iterator[str]:
    victims: Counter[str] = Counter()
    while time.monotonic() < end:
        victim = chance.choice(["a rank", "a rank", "mpiexec", "nobody"])
        victims[victim] += 1
        # A job that outlives its kill must also outlive the wait for its end.
        job = start(
            chance.random() < 0.5, chance.randint(2, 8), 0.2 if victim == "nobody" else 3 * PATIENCE_S
        )
        killed = victim != "nobody" and kill(job, victim, chance)
        yield from (f"{job.name}: {fault}" for fault in verdict(job, killed))
    print("short jobs:", ", ".join(f"{count} that killed {victim}" for victim, count in victims.items()))


def main() -> int:
    parser = Options(__doc__)
    parser.add_cases()
    parser.add_argument("--seconds", type=positive, default=600, help="(default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="(default: %(default)s)")
    args = parser.parse_args()
    chance = random.Random(args.seed)
    shared_before = set(SHARED_MEMORY.iterdir())
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool, ExitStack() as cleanup:
        program = ours(args.prefix, tcp=False).build("soak", Path(scratch))
        activities = [case.name for case in choose(listed(program), args.cases)] * (args.cases != ["*"])

        def start(tcp: bool, ranks: int, seconds: float) -> WatchedJob:
            command = [str(program), str(chance.getrandbits(47)), str(seconds), *activities]
            job = WatchedJob(ours(args.prefix, tcp), ranks, command, Path(scratch))
            cleanup.callback(job.kill)
            return job

        jobs = {name: start(name == "TCP", LONG_JOB_RANKS, args.seconds) for name in ("shared memory", "TCP")}
        followed = pool.map(follow, jobs.values())
        faults = list(short_jobs(start, chance, time.monotonic() + args.seconds))
        for (name, job), (done, series) in zip(jobs.items(), followed, strict=True):
            print(f"{name}, {done} activities: the second and last quarter of the process that grew most")
            faults += [f"{job.name}: {fault}" for fault in (*verdict(job, killed=False), *growth(series))]
    faults += [f"{path} is new" for path in set(SHARED_MEMORY.iterdir()) - shared_before]
    print("\n".join(faults) or "no faults")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
