"""Printing the figures of several MPIs side by side, as Markdown."""

import statistics
from collections.abc import Callable

from findings import LEAD
from mpis import Mpi
from sampling import FAILED, Case, Sample, median

TITLES = {
    "mpich5": "MPICH 5",
    "mpich4": "MPICH 4",
    "mpich": "MPICH",
    "openmpi": "Open MPI",
    "intel": "Intel MPI",
    "ours": "Tutti",
}


def cell(samples: list[Sample]) -> str:
    if samples[0].is_left_out:
        return ""
    if median(samples) != FAILED:
        return f"{median(samples):,.0f}" if median(samples) >= 100 else f"{median(samples):#.3g}"
    return "timed out" if any(sample.timed_out for sample in samples) else "failed"


def ratio(own: list[Sample], others: list[list[Sample]]) -> float:
    """Our figure over the best peer's. One failed run of ours, or no peer to compare with, is a failure."""
    best = min(map(median, others))
    failed = any(sample.figure == FAILED for sample in own) or best in (0, FAILED)
    return FAILED if failed else median(own) / best


def print_row(label: str, cells: list[str]) -> None:
    print(f"| {label:30} |" + "".join(f" {text:>10} |" for text in cells), flush=True)


def print_head(title: str, columns: list[str]) -> None:
    print()
    print_row(title, columns)
    print(f"|{'-' * 32}|" + f"{'-' * 11}:|" * len(columns))


def table(
    title: str, cases: list[Case], mpis: list[Mpi], measure: Callable[[Case], list[list[Sample]]]
) -> dict[str, float]:
    """Prints a row for each case, and returns the ratios of the MPI under test, if there is one."""
    ratios = {}
    compared, has_line = mpis[-1].name == "ours", any(case.ranks == 2 for case in cases)
    if cases:
        print_head(
            title, ["Line"] * has_line + [TITLES.get(m.name, m.name) for m in mpis] + ["Ratio"] * compared
        )
    for case in cases:
        samples = measure(case)
        line = statistics.median(sample.line_before for own in samples for sample in own)
        cells = [f"{line:.2f}" if line else ""] * has_line + [cell(own) for own in samples]
        if compared:
            ratios[case.name] = ratio(samples[-1], samples[:-1])
            cells.append("none" if ratios[case.name] == FAILED else f"{ratios[case.name]:.2f}")
        print_row(f"`{case.name}`" + f" ({case.unit})" * (case.unit != "us"), cells)
    return ratios


def summarize(ratios: dict[str, float], most_mean: float = FAILED, most: float = FAILED) -> bool:
    """Prints what a table's ratios come to, and returns whether they are within the limits."""
    if not ratios:
        return True
    mean, (name, worst) = (
        statistics.geometric_mean(ratios.values()),
        max(ratios.items(), key=lambda it: it[1]),
    )
    behind = sum(ratio > LEAD for ratio in ratios.values())
    print(f"\nThe geometric mean of these {len(ratios)} ratios is {mean:.2f}.", end=" ")
    print(f"The worst is {worst:.2f} (`{name}`). Ratios above {LEAD}: {behind}.")
    return mean <= most_mean and worst <= most and worst != FAILED
