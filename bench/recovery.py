#!/usr/bin/env python3
"""Time how soon survivors learn of a death, and how long revoke, agree and shrink take, beside Open MPI.

Each run is one job with one death. The survivors have waited for 2 ms by then, or for 200 ms, and so sleep.
"""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from mpis import Mpi, ours, peers
from options import Options, positive

WAITS_MS = (2, 200)
TIME_LIMIT = "5"


def once(mpi: Mpi, program: Path, ranks: int, wait: int) -> list[float]:
    """Both times, or none if the job has not come to print them."""
    launcher, *flags = mpi.launch(ranks)
    command = [
        "timeout",
        "-k",
        "2",
        TIME_LIMIT,
        launcher,
        "--with-ft",
        "ulfm",
        *flags,
        str(program),
        str(wait),
    ]
    job = subprocess.run(command, env=os.environ | mpi.env, capture_output=True, text=True, check=False)
    try:
        return [float(word) for word in job.stdout.split()]
    except ValueError:
        return []


def main() -> None:
    parser = Options(__doc__)
    parser.add_ranks("2,3,8")
    parser.add_argument("--runs", type=positive, default=9, help="jobs behind each figure (default: 9)")
    parser.add_argument("--tcp", action="store_true", help="over TCP on loopback, not shared memory")
    args = parser.parse_args()
    print("MPI      ranks  waited ms   µs to learn: median, worst   µs to recover: median, worst   failed")
    with tempfile.TemporaryDirectory() as scratch:
        for mpi in [ours(args.prefix, args.tcp), *peers(["openmpi"], args.tcp)]:
            program = mpi.build("recovery", Path(scratch))
            for ranks, wait in ((ranks, wait) for ranks in args.ranks for wait in WAITS_MS):
                runs = [times for _ in range(args.runs) if (times := once(mpi, program, ranks, wait))]
                columns = [f"{statistics.median(it):22.0f}{max(it):8.0f}" for it in zip(*runs, strict=True)]
                print(
                    f"{mpi.name:8}{ranks:6}{wait:11}{''.join(columns):60}{args.runs - len(runs):9}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
