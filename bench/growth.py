#!/usr/bin/env python3
"""Measure whether cost grows faster than the job: each case at a usual size and at ten times that.

Figures are microseconds for each item: a queued message or request, a communicator, a block of a datatype,
a rank or a pair of ranks. So a ratio near 1 is linear growth, and one near 10 is quadratic.
"""

import math
import sys
import tempfile
from pathlib import Path

from mpis import ours
from options import Options, choose
from sampling import FAILED, Case, contrast, listed, median

USUAL_ITEMS = 1000
STARTUP = Case("startup-ranks", "growth", 8)


def scaled(case: Case, factor: int) -> tuple[Case, int]:
    """The case at a multiple of its usual size, and how many items it then has."""
    if case.ranks <= 2:
        return case._replace(arguments=(USUAL_ITEMS * factor,)), USUAL_ITEMS * factor
    ranks = case.ranks * factor
    return case._replace(ranks=ranks), ranks * ranks if case.name.startswith("pairs-") else ranks


def main() -> int:
    parser = Options(__doc__)
    parser.add_cases()
    parser.add_rounds()
    parser.add_argument("--worst", type=float, default=math.inf, help="fail if any ratio is above this")
    args = parser.parse_args()
    mpi = ours(args.prefix, tcp=False)
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        cases = choose([*listed(mpi.build("growth", Path(scratch))), STARTUP], args.cases)
        print(f"{'us for each item':28}{'items':>8}{'usual':>12}{'ten times':>12}{'ratio':>8}")
        for case in cases:
            (small, few), (large, many) = scaled(case, 1), scaled(case, 10)
            before, after = map(median, contrast(mpi, Path(scratch), [small, large], args.rounds))
            ratios.append(FAILED if FAILED in (before, after) else after / many / (before / few))
            print(
                f"{case.name:28}{few:8}{before / few:12.4f}{after / many:12.4f}{ratios[-1]:8.2f}", flush=True
            )
    return int(max(ratios) > args.worst or FAILED in ratios)


if __name__ == "__main__":
    sys.exit(main())
