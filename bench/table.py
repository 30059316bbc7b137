"""Printing the figures of several MPIs side by side."""

import statistics
from collections.abc import Callable

from mpis import Mpi
from sampling import FAILED, TIME_LIMIT_S, Case, Sample, median


def cell(samples: list[Sample]) -> str:
    if median(samples) != FAILED:
        return f"{median(samples):.3f}"
    return "timed out" if any(sample.timed_out for sample in samples) else "failed"


def ratio(own: list[Sample], others: list[list[Sample]]) -> float:
    """Our figure over the best peer's. One failed run of ours, or no peer to compare with, is a failure."""
    best = min(map(median, others))
    failed = any(sample.figure == FAILED for sample in own) or best in (0, FAILED)
    return FAILED if failed else median(own) / best


def table(
    title: str, cases: list[Case], mpis: list[Mpi], measure: Callable[[Case], list[list[Sample]]]
) -> dict[str, float]:
    """Prints a row for each case, and returns the ratios of the MPI under test, if there is one."""
    ratios = {}
    compared = mpis[-1].name == "ours"
    if cases:
        print(
            f"{title:28}{'line':>7}" + "".join(f"{mpi.name:>14}" for mpi in mpis) + "  ours/best" * compared
        )
    for case in cases:
        samples = measure(case)
        line = statistics.median(sample.line_before for own in samples for sample in own)
        label = f"{case.name} ({case.unit})" if case.unit != "us" else case.name
        row = f"{label:28}{f'{line:.3f}' if line else '':>7}" + "".join(f"{cell(own):>14}" for own in samples)
        if compared:
            ratios[case.name] = ratio(samples[-1], samples[:-1])
            row += f"{'none':>11}" if ratios[case.name] == FAILED else f"{ratios[case.name]:11.3f}"
        print(row, flush=True)
        if any(sample.timed_out for own in samples for sample in own):
            print(f"  a run is ended after {TIME_LIMIT_S} s")
    return ratios
