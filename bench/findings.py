"""What a sweep's figures show: stretches of sizes where a peer leads, and cliffs."""

import math
import statistics
from itertools import groupby, pairwise
from typing import NamedTuple

LEAD = 1.1
CLIFF = 1.3
RESOLUTION_US = 0.01  # of IMB's tables

Curve = dict[int, float]  # microseconds by size


class Finding(NamedTuple):
    """Something to look into. The greater its factor, the worse."""

    factor: float
    text: str
    peer: str = ""


def size_name(size: int) -> str:
    unit, name = next(pair for pair in ((1 << 20, "MiB"), (1 << 10, "KiB"), (0, "B")) if size >= pair[0])
    return f"{size / max(unit, 1):.4g} {name}"


def steepness(curve: Curve, small: int, large: int) -> float:
    """By what factor time rises more than size does, or else falls."""
    before, after = curve[small], curve[large]
    return max(after / (before + RESOLUTION_US) / (large / small), before / (after + RESOLUTION_US))


class Chart(NamedTuple):
    """One benchmark's figures, in one mode and on one number of ranks."""

    title: str
    own: Curve
    peers: dict[str, Curve]

    def best(self, size: int) -> tuple[float, str]:
        return min((curve[size], name) for name, curve in self.peers.items() if size in curve)

    def ratios(self) -> dict[int, float]:
        """Ours over the best peer's. It is infinite where only peers have a figure."""
        sizes = sorted({size for curve in self.peers.values() for size in curve})
        return {
            size: max(self.own.get(size, math.inf), RESOLUTION_US) / max(self.best(size)[0], RESOLUTION_US)
            for size in sizes
        }

    def mean(self) -> float:
        return statistics.geometric_mean(self.ratios().values() or [math.nan])

    def leads(self) -> list[Finding]:
        ratios = self.ratios()

        def is_behind(size: int) -> bool:
            return ratios[size] > LEAD and (ratios[size] - 1) * self.best(size)[0] > 1.5 * RESOLUTION_US

        findings = []
        for stretch in (list(sizes) for behind, sizes in groupby(ratios, is_behind) if behind):
            worst = max(stretch, key=ratios.__getitem__)
            theirs, peer = self.best(worst)
            span = " to ".join(map(size_name, sorted({stretch[0], stretch[-1]})))
            ours = f"{self.own[worst]:.2f}" if worst in self.own else "no figure"
            text = f"{self.title}, {span}: at {size_name(worst)}, {ours} against {theirs:.2f} us of {peer}"
            findings.append(Finding(ratios[worst], text, peer))
        return findings

    def cliffs(self) -> list[Finding]:
        """A step that the best of the peers take too is the hardware's, such as the end of a cache."""
        best = {size: self.best(size)[0] for size in self.ratios()}
        findings = []
        for small, large in pairwise(sorted(self.own.keys() - {0})):
            shared = steepness(best, small, large) if {small, large} <= best.keys() else 1
            if (factor := steepness(self.own, small, large)) > max(CLIFF, LEAD * shared):
                before, after = self.own[small], self.own[large]
                text = f"{before:.2f} us at {size_name(small)}, {after:.2f} at {size_name(large)}"
                findings.append(Finding(factor, f"{self.title}: {text}"))
        return findings
