#!/usr/bin/env python3
"""Sweep Intel's IMB-MPI1, IMB-NBC and IMB-RMA over message sizes, on Tutti beside the peers.

The programs come with Intel MPI, prebuilt for MPICH's ABI, so Tutti runs them under --drop-in. Open MPI
takes part once they have been built for it, as bench/README.md says.

Each benchmark first runs once on every MPI, with the cores equally far apart. Some more time goes to
repeating those that look bad, worst first, as one short run is noisy; a figure is the least of its runs. Then
come each benchmark's geometric mean of ours over the best peer's, the stretches where a peer leads by more
than 10%, and our cliffs.
"""

import argparse
import csv
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import imb
from findings import Chart, Curve, Finding
from mpis import Mpi, drop_in, peers
from options import Options, choose, positive
from sampling import Case, Probe, Sample, comparable

HOPELESS = 30  # a peer whose barrier takes this many times the best peer's is left out
FIRST_TRIES = 3


def size_range(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)([KM]?)(?::(\d+)([KM]?))?", text.upper())
    if not found:
        raise argparse.ArgumentTypeError(f"{text} is not a size or a range, such as 512 or 8K:1M")
    shift = {"": 0, "K": 10, "M": 20}
    least = int(found[1]) << shift[found[2]]
    most = int(found[3]) << shift[found[4]] if found[3] else least
    if not least <= most <= 1 << 30:
        raise argparse.ArgumentTypeError(f"{text} must rise, and end by 1024M")
    return least, most


def command_line() -> Options:
    parser = Options(__doc__)
    parser.add_cases()
    parser.add_peers()
    parser.add_ranks()
    parser.add_rounds()
    parser.add_argument("--sizes", type=size_range, default="0:4M", help="in bytes (default: 0:4M)")
    parser.add_argument("--steps", type=positive, default=1, help="sizes for each doubling (default: 1)")
    parser.add_argument("--seconds", type=float, default=120, help="to spend on repeats (default: 120)")
    parser.add_argument("--figures", action="store_true", help="print the time of every size")
    parser.add_argument("--save", type=Path, metavar="FILE.csv", help="write the time of every size")
    return parser


def sizes_between(least: int, most: int, steps: int) -> list[int]:
    """Those between the powers of two are whole doubles, which every benchmark can send."""
    between = (int(2 ** (step / steps)) // 8 * 8 for step in range(31 * steps))
    return sorted(size for size in {least, most, 1, 2, 4, *between} if least <= size <= most)


class Contest:
    """The runs of one benchmark on several MPIs, of which ours is the last."""

    def __init__(self, case: Case, mpis: list[Mpi], run: Callable[[Mpi, Case], Sample]) -> None:
        self.case, self.mpis, self.run = case, mpis, run
        self.samples: list[list[Sample]] = [[run(mpi, case)] for mpi in mpis]
        self.repeats = 0
        for _ in range(FIRST_TRIES - 1):
            self.repeat([mpi for mpi, kept in zip(mpis, comparable(self.samples), strict=True) if not kept])

    def repeat(self, mpis: list[Mpi]) -> None:
        for mpi in mpis:
            self.samples[self.mpis.index(mpi)].append(self.run(mpi, self.case))

    def usable(self) -> list[list[Sample]]:
        kept = comparable(self.samples)
        return kept if all(kept) else self.samples

    def charts(self) -> list[Chart]:
        curves: dict[str, dict[str, Curve]] = defaultdict(lambda: defaultdict(dict))
        for mpi, samples in zip(self.mpis, self.usable(), strict=True):
            for mode, size in {key for sample in samples for key in sample.table}:
                times = [sample.table[mode, size] for sample in samples if (mode, size) in sample.table]
                curves[mode][mpi.name][size] = min(times)
        # If no MPI gave a figure, that must show too.
        modes = sorted(curves.items()) or [("failed", {})]
        name, ranks = self.case.name, self.case.ranks
        return [
            Chart(" ".join(f"{name} {mode} on {ranks}".split()), by_mpi.pop("ours", {}), by_mpi)
            for mode, by_mpi in modes
        ]

    def findings(self) -> list[Finding]:
        return [finding for chart in self.charts() for finding in chart.leads() + chart.cliffs()]

    def doubted(self, rounds: int) -> list[Mpi]:
        """The MPIs on whose figures a finding rests, and that have too few runs."""
        names = {name for finding in self.findings() for name in ("ours", finding.peer)}
        counts = zip(self.mpis, comparable(self.samples), self.samples, strict=True)
        return [
            m for m, kept, run in counts if m.name in names and len(kept) < rounds and len(run) < 3 * rounds
        ]

    def basis(self) -> str:
        """The cores' distance, and how many runs of ours were used."""
        own = self.usable()[-1]
        line = f"line {own[0].line_before:.2f}" if all(comparable(self.samples)) else "mixed lines"
        return f"{line}, {len(own)} run{'s' * (len(own) > 1)}"


def contenders(mpis: list[Mpi], ranks: int, run: Callable[[Mpi, Case], Sample]) -> list[Mpi]:
    if ranks <= 2:
        return mpis
    barriers = [run(peer, Case("Barrier", "IMB-MPI1", ranks)).figure for peer in mpis]
    kept = []
    for peer, micros in zip(mpis, barriers, strict=True):
        if micros <= HOPELESS * min(barriers):
            kept.append(peer)
        else:
            print(f"{peer.name} is left out on {ranks} ranks, where its barrier takes {micros:.0f} us")
    return kept


def confirm(contests: list[Contest], rounds: int, deadline: float) -> None:
    while time.monotonic() < deadline and (doubted := [c for c in contests if c.doubted(rounds)]):
        contest = min(doubted, key=lambda c: (c.repeats, -max(c.findings()).factor))
        contest.repeats += 1
        contest.repeat(contest.doubted(rounds))


def print_figures(chart: Chart) -> None:
    curves = chart.peers | {"ours": chart.own}
    print(f"\n{chart.title}\n{'bytes':>9}" + "".join(f"{name:>11}" for name in curves) + "  ours/best")
    for size, ratio in chart.ratios().items():
        cells = (f"{curve[size]:11.2f}" if size in curve else " " * 11 for curve in curves.values())
        print(f"{size:9}{''.join(cells)}{ratio:11.2f}")


def save(charts: list[Chart], path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["benchmark", "mpi", "bytes", "us"])
        for chart in charts:
            for name, curve in (chart.peers | {"ours": chart.own}).items():
                writer.writerows([chart.title, name, *point] for point in sorted(curve.items()))


def report(contests: list[Contest]) -> None:
    charts = [(chart, contest.basis()) for contest in contests for chart in contest.charts()]
    sections: dict[str, Callable[[Chart], list[Finding]]] = {
        "Geometric means of ours/best": lambda chart: [Finding(chart.mean(), chart.title)],
        "Where a peer leads (ours/best)": Chart.leads,
        "Cliffs (rise in time/rise in size, or fall in time)": Chart.cliffs,
    }
    for heading, find in sections.items():
        found = sorted(((finding, basis) for chart, basis in charts for finding in find(chart)), reverse=True)
        print(f"\n{heading}" + ": none" * (not found))
        for finding, basis in found:
            print(f"{finding.factor:7.2f}  {finding.text} ({basis})")


def main() -> None:
    args = command_line().parse_args()
    cases = choose([case for ranks in args.ranks for case in imb.benchmarks(ranks)], args.cases)
    own, others = drop_in(args.prefix, tcp=False), imb.able_to_run(peers(args.peers, tcp=False))
    least, most = args.sizes
    with tempfile.TemporaryDirectory() as scratch:
        probe, sizes = Probe(Path(scratch)), Path(scratch, "sizes")
        sizes.write_text("".join(f"{size}\n" for size in sizes_between(least, most, args.steps)))

        def run(mpi: Mpi, case: Case) -> Sample:
            return probe.around(lambda: imb.run(mpi, case, sizes))

        by_ranks = {ranks: contenders(others, ranks, run) for ranks in args.ranks}
        contests = []
        for number, case in enumerate(cases, 1):
            contests.append(Contest(case, [*by_ranks[case.ranks], own], run))
            means = ", ".join(f"{chart.title}: {chart.mean():.2f}" for chart in contests[-1].charts())
            print(f"{number}/{len(cases)} {means}", file=sys.stderr)
        confirm(contests, args.rounds, time.monotonic() + args.seconds)
    charts = [chart for contest in contests for chart in contest.charts()]
    for chart in charts if args.figures else []:
        print_figures(chart)
    report(contests)
    if args.save:
        save(charts, args.save)


if __name__ == "__main__":
    main()
