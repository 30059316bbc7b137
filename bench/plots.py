#!/usr/bin/env python3
"""Plot the gauge's ping-pong and stream by message size, for Tutti and every peer. It needs matplotlib.

Every point of a plot is a median of runs that saw the cores equally far apart.
"""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import matplotlib
from findings import Curve, size_name
from matplotlib.figure import Figure
from mpis import Mpi, ours, peers
from options import Options
from sampling import Case, Sample, comparable, median, parse, run_case

# Each colour has a contrast of at least 3 on both white and near-black. Markers tell the lines apart too.
INK = "#7d8590"
LINES = {
    "mpich5": ("MPICH 5", "#b8860b", "v"),
    "mpich4": ("MPICH 4", "#9a6fd8", "^"),
    "openmpi": ("Open MPI", "#1f9d74", "s"),
    "intel": ("Intel MPI", "#3987e5", "D"),
    "ours": ("Tutti", "#e5484d", "o"),
}
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tutti",
    "font.sans-serif": ["DejaVu Sans"],
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK),
    "axes.spines.top": False,
    "axes.spines.right": False,
}


class Plot(NamedTuple):
    """One picture, and the case of the gauge whose sizes it shows."""

    name: str
    case: str
    largest: int
    label: str

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(1 << power for power in range(3, self.largest.bit_length()))


PLOTS = [
    Plot("latency", "latency-8B", 4 << 20, "One way of a ping-pong, µs (less is better)"),
    Plot("bandwidth", "stream-8B", 1 << 20, "64 messages in flight, GB/s (more is better)"),
]


def curves(plot: Plot, mpis: list[Mpi], programs: Path, rounds: int) -> tuple[dict[str, Curve], float]:
    """Each MPI's figures, and the time of a cache line at which they were taken."""
    samples: dict[tuple[str, int], list[Sample]] = {(m.name, size): [] for m in mpis for size in plot.sizes}
    kept = samples
    for _ in range(5 * rounds):
        for mpi in mpis:
            if sizes := tuple(size for size in plot.sizes if len(kept[mpi.name, size]) < rounds):
                job = run_case(mpi, programs, Case(plot.case, "gauge", 2, arguments=sizes))
                for size, line in zip(sizes, job.output.splitlines(), strict=False):
                    samples[mpi.name, size].append(parse(line))
        kept = dict(zip(samples, comparable(list(samples.values())), strict=True))
    if not all(kept.values()):
        sys.exit(f"{plot.name}: no core placement was common to all points; try more --rounds")
    figures = {mpi.name: {size: median(kept[mpi.name, size]) for size in plot.sizes} for mpi in mpis}
    return figures, statistics.median(sample.line_before for own in kept.values() for sample in own)


def draw(plot: Plot, figures: dict[str, Curve], line: float) -> Figure:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, curve in figures.items():
        label, colour, marker = LINES[name]
        values = [micros if plot.name == "latency" else size / micros / 1e3 for size, micros in curve.items()]
        width = 2.4 if name == "ours" else 1.2
        axes.loglog(list(curve), values, label=label, color=colour, marker=marker, markersize=3.5, lw=width)
    axes.set_xticks(plot.sizes[1::2], map(size_name, plot.sizes[1::2]), fontsize=9)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(color=INK, alpha=0.2)
    axes.set_title(plot.label, loc="left", fontsize=11)
    axes.set_xlabel(f"Message size, on two ranks between which a cache line takes {line * 1e3:.0f} ns")
    axes.legend(frameon=False, reverse=True)
    return figure


def main() -> None:
    parser = Options(__doc__)
    parser.add_peers()
    parser.add_rounds()
    parser.add_argument("folder", type=Path, help="gets latency.svg and bandwidth.svg")
    parser.add_argument("--png", action="store_true", help="write each plot as PNG too")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    mpis = [*peers(args.peers, tcp=False), ours(args.prefix, tcp=False)]
    matplotlib.rcParams.update(STYLE)
    with tempfile.TemporaryDirectory() as scratch:
        for mpi in mpis:
            mpi.build("gauge", Path(scratch))
        for plot in PLOTS:
            figure = draw(plot, *curves(plot, mpis, Path(scratch), args.rounds))
            figure.savefig(args.folder / f"{plot.name}.svg", transparent=True, metadata={"Date": None})
            if args.png:
                figure.savefig(args.folder / f"{plot.name}.png", transparent=True)


if __name__ == "__main__":
    main()
