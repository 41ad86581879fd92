"""The statistics behind `reliability` and `compare`. docs/queries.md states each."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, fsum, lgamma, log, sqrt

Z_95 = 1.959963984540054  # For a two-sided 95% interval.


def pass_k(tasks: Sequence[tuple[int, int]]) -> list[tuple[float, int]]:
    """For k from 1: the mean of C(successes, k) / C(trials, k) over the tasks with k trials, and how many those are."""
    chances: list[list[float]] = [[] for _ in range(max((trials for _, trials in tasks), default=0))]
    for successes, trials in tasks:
        chance = 1.0
        for drawn in range(trials):
            chance *= max(successes - drawn, 0) / (trials - drawn)
            chances[drawn].append(chance)
    return [(fsum(each) / len(each), len(each)) for each in chances]


def wilson(rate: float, size: int) -> tuple[float, float]:
    centre, spread = rate + Z_95**2 / (2 * size), Z_95 * sqrt(rate * (1 - rate) / size + Z_95**2 / (4 * size**2))
    scale = 1 + Z_95**2 / size
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Agresti and Min's: half a task is added to each of the four outcomes, so that a few that agree prove little."""
    size = len(differences) + 2
    mean = fsum(differences) / size
    variance = (fsum(each**2 for each in differences) + 1) / size - mean**2
    spread = Z_95 * sqrt(variance / size)
    return max(-1.0, mean - spread), min(1.0, mean + spread)


def sign_test(better: int, worse: int) -> float:
    """The two-sided chance of so uneven a split, if a task were as likely to go either way."""
    flips = better + worse
    logs = (lgamma(flips + 1) - lgamma(k + 1) - lgamma(flips - k + 1) for k in range(min(better, worse) + 1))
    return min(1.0, 2 * fsum(exp(each - flips * log(2)) for each in logs))
